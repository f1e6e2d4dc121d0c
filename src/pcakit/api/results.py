"""Results in the form that the input had."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pcakit.api.inputs import Input
from pcakit.api.kinds import column_names
from pcakit.formats.writers.output import check_outputs
from pcakit.formats.writers.result import Consume, Result
from pcakit.formats.writers.table import write_table
from pcakit.kernels.host import Array
from pcakit.passes.source import Source


def collect(
    source: Source, produce: Callable[[Consume], None], width: int, dtype: np.dtype, fresh: bool = True
) -> Array:
    """Blocks of rows as one array, where the source's blocks lie. `fresh` blocks are new, and in `dtype`."""
    rows = source.shape[0]
    source.job.budget.require(
        rows * width * dtype.itemsize,
        f"A result of {rows:,} × {width:,}",
        "Write it to a file with to='result.npy', or take fewer rows at a time.",
    )
    values, done = source.backend.empty((rows, width), dtype), 0

    def place(block: Array) -> None:
        nonlocal values, done
        if fresh and block.shape[0] == rows:
            values = block
        else:
            values[done : done + block.shape[0]] = block
        done += block.shape[0]

    produce(place)
    return values


def write_rows(path: Path, result: Result, opened: Input) -> None:
    check_outputs([path], opened.dataset.paths)
    write_table(path, result, opened.source.job.budget)


def like_input(opened: Input, values: Array, columns: Sequence[str] | None, names_from_frame: bool = True) -> Any:
    """A table with a row for each of the input's: a frame with its index if the input was one."""
    if opened.frame is None:
        return values
    from pcakit.api import frames

    own = {str(name): name for name in column_names(opened.frame)} if names_from_frame else {}
    fallback = (names_from_frame and opened.dataset.feature_names) or range(values.shape[1])
    names = fallback if columns is None else columns
    return frames.like_rows(opened.frame, values, [own.get(name, name) for name in names])  # type: ignore[arg-type]


def labelled(opened: Input, values: np.ndarray, columns: Sequence[str], title: str, names: Sequence[str]) -> Any:
    """A table whose rows are not the input's: a frame with those rows named if the input was one."""
    if opened.frame is None:
        return values
    from pcakit.api import frames

    return frames.with_row_names(opened.frame, values, columns, title, names)
