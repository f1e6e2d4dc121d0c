"""Messages for cells that cannot be analysed. A pass only notices them; a second one, here, says where they are."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pcakit.api.inputs import Input
from pcakit.errors import DataError
from pcakit.messages import counted, listing
from pcakit.passes.view import OutOfRangeError
from pcakit.stats.gaps import Census, take_census

#: A column whose values have this share of the rows' weight has none but rounding.
_NO_WEIGHT = 1e-13


class UnsquarableError(DataError):
    """The values are finite, but their squares overflow or underflow."""


@contextmanager
def locating_bad_cells(opened: Input, gaps_allowed: bool = False) -> Iterator[None]:
    try:
        yield
    except OutOfRangeError:
        refuse_bad_cells(opened, take_census(opened.source), gaps_allowed)
        message = "Some values are too large or too small to be squared (beyond 1e±140). Change their units, or scale."
        raise UnsquarableError(*opened.error(message).args) from None


def refuse_bad_cells(opened: Input, census: Census, gaps_allowed: bool) -> None:
    if census.first_infinity:
        raise opened.error(
            f"The value in {opened.cell_name(*census.first_infinity)} is infinity. "
            "Correct it, or make it NaN and choose a way to treat gaps with missing= (--missing)."
        ) from None
    if not census.first_gap:
        return
    observed = census.totals[1]
    empty = np.flatnonzero(observed <= _NO_WEIGHT * observed.max())
    if len(empty) and opened.source.shape[0] > 1 and (gaps_allowed or len(empty) < len(observed)):
        names = listing([opened.column_name(column) for column in empty])
        raise opened.error(
            f"There are no values (only NaN) in {names}. Leave that out of the fit with exclude= (--exclude)."
        ) from None
    if not gaps_allowed:
        by_column = [f"{opened.column_name(column)}: {census.gaps[column]:,}" for column in np.flatnonzero(census.gaps)]
        raise opened.error(
            f"The data have {counted(int(census.gaps.sum()), 'missing value')} (NaN), the first in "
            f"{opened.cell_name(*census.first_gap)}. By column: {listing(by_column, 12)}. The choice changes the "
            "result, so fit with missing='drop', 'mean' or 'impute' (--missing drop, mean or impute)."
        ) from None
