"""pandas, Polars and Arrow tables, in and out."""

from collections.abc import Iterator, Sequence
from typing import Any

import narwhals as nw
import numpy as np

from pcakit.api.kinds import column_names
from pcakit.errors import DataError
from pcakit.formats.dataset import Dataset, Labels
from pcakit.formats.options import ReadOptions
from pcakit.formats.tables.roles import assign_roles
from pcakit.formats.tables.typed import SAMPLE_ROWS, TextNumbers, refuse_rounding
from pcakit.messages import listing
from pcakit.passes.matrix import ArrayMatrix, Matrix


class _ColumnsMatrix(Matrix):
    """A frame's columns where they lie. Only a block at a time is put side by side."""

    in_memory = True

    def __init__(self, columns: list[np.ndarray]) -> None:
        self._columns = columns
        self.shape = len(columns[0]), len(columns)
        self.dtype = np.result_type(*{column.dtype for column in columns})

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return np.array([column[rows] for column in self._columns[columns]], self.dtype).T


def is_pandas(frame: Any) -> bool:
    return hasattr(frame, "iloc")


def as_eager_table(frame: Any) -> Any:
    if type(frame).__name__ == "RecordBatch":
        import pyarrow as pa

        return pa.table(frame)
    return frame.collect() if type(frame).__name__ == "LazyFrame" else frame


def frame_dataset(frame: Any, options: ReadOptions) -> Dataset:
    """Numeric and Boolean columns are data; text, categories and dates are labels."""
    own_names = column_names(frame)
    names = [str(name) for name in own_names]
    if len(set(names)) < len(names):
        repeated = sorted({name for name in names if names.count(name) > 1})
        raise DataError(f"Several columns are named {listing(repeated)}. Give each its own name.")
    named = own_names != list(range(len(names))) or set(options.expected or ()) == set(names)
    if not names or not len(frame):
        return Dataset(ArrayMatrix(np.empty((len(frame), len(names)))))
    chooses = options.labels or (options.expected and list(options.expected) != names)
    if not chooses and _is_one_array(frame):
        return Dataset(ArrayMatrix(frame.to_numpy()), tuple(names) if named else None)

    series = list(nw.from_native(frame, eager_only=True).iter_columns())
    needed = set(options.expected or names)
    for column in series:
        if column.dtype in (nw.List, nw.Array, nw.Struct) and column.name in needed:
            raise DataError(f"Column {column.name!r} holds lists. Pass them as a 2-D array, or leave the column out.")
    roles = assign_roles(names if named else None, list(map(_holds_numbers, series)), options, index_is_label=False)

    def label_rows() -> Iterator[Sequence[Any]]:
        return zip(*(_label_cells(series[i]) for i in roles.labels), strict=True)

    matrix = _ColumnsMatrix(columns := [_numbers(series[i]) for i in roles.data])
    if matrix.dtype.kind == "f":
        for i, column in zip(roles.data, columns, strict=True):
            if column.dtype.kind in "iu" and column.itemsize == 8:
                refuse_rounding(names[i], int(column.min()), int(column.max()))
    return roles.dataset(matrix, Labels(roles.label_names, label_rows))


def like_rows(frame: Any, values: np.ndarray, columns: Sequence[Any]) -> Any:
    """A frame of the same library with a row for each of `frame`'s, and its index."""
    if is_pandas(frame):
        return _pandas(frame)(values, index=frame.index, columns=list(columns), copy=False)
    return nw.from_dict(
        dict(zip(map(str, columns), values.T, strict=True)), backend=nw.get_native_namespace(frame)
    ).to_native()


def with_row_names(frame: Any, values: np.ndarray, columns: Sequence[str], title: str, names: Sequence[str]) -> Any:
    """A frame of the same library whose rows are named: by an index in pandas, else by a first column."""
    if is_pandas(frame):
        return _pandas(frame)(values, index=list(names), columns=list(columns)).rename_axis(title)
    table = {title: list(names), **dict(zip(columns, values.T, strict=True))}
    return nw.from_dict(table, backend=nw.get_native_namespace(frame)).to_native()


def with_columns_replaced(frame: Any, values: dict[Any, np.ndarray]) -> Any:
    """Columns of whole numbers without gaps stay as they are, with their type and all their digits."""
    table = nw.from_native(frame, eager_only=True)
    backend, types = nw.get_native_namespace(table), table.schema
    whole = {name for name in values if types[name].is_integer() or types[name] == nw.Boolean}
    changed = [name for name in values if name not in whole or table.get_column(name).null_count()]
    columns = [nw.new_series(name, values[name], backend=backend) for name in changed]
    return (table.with_columns(columns) if columns else table.clone()).to_native()


def index_labels(frame: Any) -> Labels:
    """A pandas index that says more than the row's position."""
    if not is_pandas(frame) or (frame.index.dtype.kind == "i" and np.array_equal(frame.index, np.arange(len(frame)))):
        return Labels()
    return Labels((str(frame.index.name or "index"),), lambda: ((str(label),) for label in frame.index))


def _pandas(frame: Any) -> Any:
    return nw.get_native_namespace(frame.iloc[:0, :0]).DataFrame


def _is_one_array(frame: Any) -> bool:
    """Whether pandas holds the whole frame as one array of numbers, which it can then hand over without a copy."""
    if not is_pandas(frame):
        return False
    first_row = frame.iloc[:1].to_numpy()
    return first_row.dtype.kind in "biuf" and np.may_share_memory(first_row, frame.iloc[:1, 0].to_numpy())


def _holds_numbers(series: Any) -> bool:
    if series.dtype.is_numeric() or series.dtype == nw.Boolean:
        return True
    if series.dtype not in (nw.String, nw.Object, nw.Unknown):
        return False
    sample = series.head(SAMPLE_ROWS).to_list()
    if any(isinstance(cell, complex) for cell in sample):
        raise DataError(f"Column {series.name!r} holds complex numbers. Use their real part or their magnitude.")
    return TextNumbers.suits(sample)


def _numbers(series: Any) -> np.ndarray:
    if series.dtype in (nw.String, nw.Object):
        cells = series.to_list()
        return TextNumbers(str(series.name), cells[:SAMPLE_ROWS]).parse(cells)
    values = (series.cast(nw.Int64) if series.dtype in (nw.Int128, nw.UInt128) else series).to_numpy()
    return values if values.dtype.kind in "biuf" else series.cast(nw.Float64).to_numpy()


def _label_cells(series: Any) -> list[Any]:
    cells = zip(series.to_list(), series.is_null().to_list(), strict=True)
    numbers = () if series.dtype == nw.Categorical else (int, float)
    return [None if null else cell if isinstance(cell, numbers) else str(cell) for cell, null in cells]
