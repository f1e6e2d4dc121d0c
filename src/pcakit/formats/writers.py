"""Tables of results, written a block at a time."""

import csv
import io
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from pcakit.backend.memory import Budget
from pcakit.errors import FileError, printable
from pcakit.formats.dataset import Labels, unique_names
from pcakit.formats.output import check_format, replacing

SHEET_ROWS, SHEET_COLUMNS = 1_048_576, 16_384
_MAT_BYTES = 2**31 - 2**10
_TEXT_ENTRIES = 2**18
_GROUP_BYTES = 2**24

Consume = Callable[[np.ndarray], None]


@dataclass(frozen=True)
class Result:
    """A table whose numbers are produced as they are written."""

    #: What it is called inside a workbook, HDF5 or MATLAB file.
    title: str
    columns: Sequence[str]
    rows: int
    dtype: np.dtype
    #: Hands over the numbers, in blocks of rows.
    produce: Callable[[Consume], None]
    labels: Labels = field(default_factory=Labels)

    @classmethod
    def of(cls, title: str, columns: Sequence[str], values: np.ndarray, labels: Labels | None = None) -> "Result":
        return cls(title, columns, len(values), values.dtype, lambda consume: consume(values), labels or Labels())

    @property
    def header(self) -> tuple[str, ...]:
        return unique_names((*self.labels.names, *self.columns))

    def whole(self, dtype: Any = None) -> np.ndarray:
        values, done = np.empty((self.rows, len(self.columns)), dtype or self.dtype), 0

        def place(block: np.ndarray) -> None:
            nonlocal done
            values[done : done + len(block)] = block
            done += len(block)

        self.produce(place)
        return values

    def each(self, consume: Callable[[np.ndarray, list[Sequence[Any]]], None]) -> None:
        """Hand over small blocks, each with its rows' labels."""
        labels, step = self.labels.rows(), max(1, _TEXT_ENTRIES // max(len(self.header), 1))

        def split(block: np.ndarray) -> None:
            for start in range(0, len(block), step):
                part = block[start : start + step]
                consume(part, list(islice(labels, len(part))) if self.labels else [()] * len(part))

        self.produce(split)


def check_capacity(path: Path, rows: int, columns: int, budget: Budget) -> None:
    """Refuse, before the long work, a table that its format cannot hold."""
    suffix, remedy = path.suffix.lower(), "Write it as .npy, .parquet or .h5 instead."
    if suffix == ".xlsx" and (rows >= SHEET_ROWS or columns > SHEET_COLUMNS):
        raise FileError(
            f"{printable(path)} cannot hold {rows:,} × {columns:,} cells: a sheet has at most {SHEET_ROWS:,} rows "
            f"and {SHEET_COLUMNS:,} columns. {remedy}"
        )
    if suffix == ".mat":
        if 8 * rows * columns > _MAT_BYTES:
            raise FileError(f"{printable(path)} cannot hold {rows:,} × {columns:,} doubles, over 2 GB. {remedy}")
        budget.require(16 * rows * columns, f"Writing {printable(path)}", remedy)


def write_table(path: Path, result: Result, budget: Budget) -> None:
    writer = TABLE_WRITERS[check_format(path, TABLE_WRITERS)]
    check_capacity(path, result.rows, len(result.header), budget)
    with replacing(path) as draft:
        writer(draft, result)


def write_workbook(path: Path, results: Sequence[Result]) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="pcakit-", ignore_cleanup_errors=True) as folder, path.open("wb") as file:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        for result in results:
            _write_sheet(book, result)
        book.close()


def write_mat(path: Path, variables: Mapping[str, Any]) -> None:
    import scipy.io

    with path.open("wb") as file:
        scipy.io.savemat(file, variables, oned_as="column")


def label_cells(labels: Labels) -> dict[str, np.ndarray]:
    """Labels as MATLAB cell arrays of text, with the labels' names."""
    if not labels:
        return {}
    cells = np.array([[_label_text(cell) for cell in row] for row in labels.rows()], object)
    return {"labels": cells, "label_names": np.array([labels.names], object)}


def _write_text(path: Path, result: Result, separator: str) -> None:
    # Excel reads UTF-8 only behind a byte-order mark, which other programs are spared where there is no need.
    texts = chain(result.header, (str(cell) for row in result.labels.rows() for cell in row))
    with path.open("w", encoding="utf-8" if all(map(str.isascii, texts)) else "utf-8-sig", newline="") as file:

        def quoted(rows: Sequence[Sequence[Any]]) -> Iterator[str]:
            for row in rows:
                line = io.StringIO()
                csv.writer(line, delimiter=separator).writerow(map(_spreadsheet_safe, row))
                yield line.getvalue()[:-2]

        def write(block: np.ndarray, labels: list[Sequence[Any]]) -> None:
            text = _number_lines(block, separator)
            if result.labels:
                joint = separator if block.shape[1] else ""
                text = "".join(f"{a}{joint}{b}" for a, b in zip(quoted(labels), text.splitlines(True), strict=True))
            file.write(text)

        file.write(next(quoted([result.header])) + "\n")
        result.each(write)


def _number_lines(block: np.ndarray, separator: str) -> str:
    """The shortest digits that read back exactly. pyarrow writes them, as one long column, ten times faster."""
    if block.size < 20_000:
        return "".join(separator.join(row) + "\n" for row in block.astype(str).tolist()).replace("nan", "NaN")
    import pyarrow.csv

    sink = io.BytesIO()
    pyarrow.csv.write_csv(
        pyarrow.table({"": _arrow(block.ravel())}), sink, pyarrow.csv.WriteOptions(include_header=False)
    )
    text = np.frombuffer(sink.getbuffer(), np.uint8)
    text[np.flatnonzero(text == ord("\n")).reshape(block.shape)[:, :-1]] = ord(separator)
    return text.tobytes().decode().replace("nan", "NaN")


def _arrow(values: np.ndarray) -> Any:
    """pyarrow.array would load pandas."""
    import pyarrow as pa

    values = np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def _label_text(cell: Any) -> str:
    return "" if cell is None else str(cell)


def _spreadsheet_safe(cell: Any) -> str:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    text = _label_text(cell)
    is_number = text[1:].replace(".", "", 1).isdecimal() or not isinstance(cell, str)
    return (
        f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not (is_number and text[0] in "+-") else text
    )


def _write_npy(path: Path, result: Result) -> None:
    with path.open("wb") as file:
        header = {"descr": result.dtype.str, "fortran_order": False, "shape": (result.rows, len(result.columns))}
        np.lib.format.write_array_header_1_0(file, header)

        def write(block: np.ndarray) -> None:
            file.write(np.ascontiguousarray(block, result.dtype).data)

        result.produce(write)


def _write_parquet(path: Path, result: Result) -> None:
    import pyarrow as pa
    import pyarrow.parquet

    types = [pa.string()] * len(result.labels.names) + [pa.from_numpy_dtype(result.dtype)] * len(result.columns)
    schema = pa.schema(zip(result.header, types, strict=True))
    waiting: list[pa.Table] = []
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=False) as writer:

        def write(block: np.ndarray, labels: list[Sequence[Any]]) -> None:
            texts = [pa.array([*map(_label_text, column)], pa.string()) for column in zip(*labels, strict=True)]
            waiting.append(pa.table([*texts, *map(_arrow, block.T)], schema=schema))
            if len(waiting) * block.nbytes > _GROUP_BYTES:
                writer.write_table(pa.concat_tables(waiting))
                waiting.clear()

        result.each(write)
        if waiting:
            writer.write_table(pa.concat_tables(waiting))


def _write_hdf5(path: Path, result: Result) -> None:
    import h5py

    with path.open("w+b") as raw, h5py.File(raw, "w") as file:
        values = file.create_dataset(result.title, (result.rows, len(result.columns)), result.dtype)
        file["columns"] = np.array(result.columns, h5py.string_dtype())
        names = unique_names(name.replace("/", "_").strip(".") or "label" for name in result.labels.names)
        texts = [file.create_dataset(f"labels/{name}", result.rows, h5py.string_dtype()) for name in names]
        done = 0

        def write(block: np.ndarray, labels: list[Sequence[Any]]) -> None:
            nonlocal done
            place = slice(done, done := done + len(block))
            values[place] = block
            for text, column in zip(texts, zip(*labels, strict=True), strict=True):
                text[place] = [_label_text(cell).replace("\0", "") for cell in column]

        result.each(write)


def _write_sheet(book: Any, result: Result) -> None:
    sheet = book.add_worksheet(result.title.capitalize())
    heading = book.add_format({"bold": True, "bottom": 1, "align": "right"})
    label_heading = book.add_format({"bold": True, "bottom": 1})
    decimals, scientific = book.add_format({"num_format": "0.000"}), book.add_format({"num_format": "0.00E+00"})
    lead = len(result.labels.names)
    first_rows = list(islice(result.labels.rows(), 200))
    for place, name in enumerate(result.header):
        sheet.write_string(0, place, name, label_heading if place < lead else heading)
        texts = [name, *(_label_text(row[place]) for row in first_rows if place < lead)]
        sheet.set_column(
            place, place, min(110, max(11, 2 + max(len(text.encode("gb18030", "replace")) for text in texts)))
        )
    sheet.freeze_panes(1, min(lead, 1))
    line, formats = 0, []

    def write(block: np.ndarray, labels: list[Sequence[Any]]) -> None:
        nonlocal line
        if not formats:
            for column in np.abs(np.nan_to_num(block)).T:
                formats.append(None if (column % 1 == 0).all() else scientific if column.max() < 0.01 else decimals)
        for numbers, cells in zip(block.tolist(), labels, strict=True):
            line += 1
            for place, (cell, style) in enumerate(zip((*cells, *numbers), [None] * lead + formats, strict=True)):
                if isinstance(cell, str):  # never `write`, which would make formulas and links
                    sheet.write_string(line, place, cell)
                elif cell is not None and np.isfinite(cell):
                    sheet.write_number(line, place, cell, style)

    result.each(write)


TABLE_WRITERS: dict[str, Callable[[Path, Result], None]] = {
    ".csv": lambda path, result: _write_text(path, result, ","),
    ".tsv": lambda path, result: _write_text(path, result, "\t"),
    ".npy": _write_npy,
    ".parquet": _write_parquet,
    ".xlsx": lambda path, result: write_workbook(path, [result]),
    ".h5": _write_hdf5,
    ".hdf5": _write_hdf5,
    ".mat": lambda path, result: write_mat(path, {result.title: result.whole(float), **label_cells(result.labels)}),
}
