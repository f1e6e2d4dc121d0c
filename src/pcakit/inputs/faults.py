"""Messages for cells that cannot be analysed. A pass only notices them; a second one, here, says where they are."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pcakit.errors import DataError
from pcakit.inputs.adapter import Input
from pcakit.messages import counted, listing, option
from pcakit.passes.census import Census, take_census
from pcakit.passes.moments import OutOfRangeError
from pcakit.passes.source import Source


@contextmanager
def locating_bad_cells(opened: Input, gaps_allowed: bool = False, source: Source | None = None) -> Iterator[None]:
    """`source` is the input's after any step that makes some cells harmless."""
    try:
        yield
    except OutOfRangeError:
        refuse_bad_cells(opened, take_census(source or opened.source), gaps_allowed)
        raise unsquarable(opened) from None


def unsquarable(opened: Input) -> DataError:
    return opened.error(
        "Some values are too large or too small to be squared (beyond 1e±140). Change their units, or scale."
    )


def refuse_bad_cells(opened: Input, census: Census, gaps_allowed: bool) -> None:
    if census.first_infinity:
        raise opened.error(
            f"The value in {opened.cell_name(*census.first_infinity)} is infinity. "
            f"Correct it, or make it NaN and choose a way to treat gaps with {option('missing')}."
        ) from None
    if census.first_gap and not gaps_allowed:
        by_column = [f"{opened.column_name(column)}: {census.gaps[column]:,}" for column in np.flatnonzero(census.gaps)]
        raise opened.error(
            f"The data have {counted(int(census.gaps.sum()), 'missing value')} (NaN), the first in "
            f"{opened.cell_name(*census.first_gap)}. By column: {listing(by_column, 12)}. The choice changes the "
            f"result, so fit with {option('missing', 'drop')}, 'mean' or 'impute'."
        ) from None
