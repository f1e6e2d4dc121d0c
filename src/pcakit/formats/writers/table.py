"""Writing a result in the format that its path names, and the formats that need only a few lines."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pcakit.errors import FileError
from pcakit.formats.dataset import Label, Labels, unique_names
from pcakit.formats.writers.mat import label_cells, write_mat
from pcakit.formats.writers.output import check_format, replacing
from pcakit.formats.writers.result import Result, as_arrow, label_text
from pcakit.formats.writers.text import write_text
from pcakit.formats.writers.workbook import write_workbook
from pcakit.kernels.memory import Budget
from pcakit.messages import printable

if TYPE_CHECKING:
    import pyarrow as pa

SHEET_ROWS, SHEET_COLUMNS = 1_048_576, 16_384
_MAT_BYTES = 2**31 - 2**10
_GROUP_BYTES, _GROUP_LABELS = 2**25, 2**17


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

    label_types = _label_types(result.labels)
    types = label_types + [pa.from_numpy_dtype(result.dtype)] * len(result.columns)
    schema = pa.schema(zip(result.header, types, strict=True))
    blocks: list[np.ndarray] = []
    labels: list[Sequence[Label]] = []
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=False) as writer:

        def write_group() -> None:
            cells = map(_label_array, zip(*labels, strict=True), label_types)
            writer.write_table(pa.table([*cells, *map(as_arrow, np.concatenate(blocks).T)], schema=schema))
            del blocks[:], labels[:]

        def add(block: np.ndarray, block_labels: list[Sequence[Label]]) -> None:
            blocks.append(block)
            labels.extend(block_labels)
            if len(blocks) * block.nbytes > _GROUP_BYTES or len(labels) > _GROUP_LABELS:
                write_group()

        result.each(add)
        if blocks:
            write_group()


def _label_types(labels: Labels) -> list["pa.DataType"]:
    """The type that each had in its file, or else the one that holds all its cells."""
    import pyarrow as pa

    seen: list[set[type]] = [set() for _ in labels.names]
    for row in labels.rows() if labels else ():
        for kinds, cell in zip(seen, row, strict=True):
            if cell is not None:
                kinds.add(str if isinstance(cell, int) and not -(2**63) <= cell < 2**63 else type(cell))
    plain: list[tuple[set[type], pa.DataType]] = [
        ({bool}, pa.bool_()),
        ({int}, pa.int64()),
        ({int, float}, pa.float64()),
    ]
    kept = (pa.types.is_integer, pa.types.is_floating, pa.types.is_date, pa.types.is_timestamp, pa.types.is_decimal)

    def fitting(name: str, kinds: set[type]) -> "pa.DataType":
        if (own := labels.types.get(name)) is not None and any(test(own) for test in kept):
            return own
        found = next((kind for holds, kind in plain if kinds and kinds <= holds), pa.string())
        return pa.dictionary(pa.int32(), found) if own is not None and pa.types.is_dictionary(own) else found

    return list(map(fitting, labels.names, seen))


def _label_array(cells: Sequence[Label], kind: "pa.DataType") -> "pa.Array":
    """By way of text, which is how dates are held, and which Arrow parses into every one of these types."""
    import pyarrow as pa

    texts = pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
    return texts.cast(kind.value_type).dictionary_encode() if pa.types.is_dictionary(kind) else texts.cast(kind)


def _write_hdf5(path: Path, result: Result) -> None:
    import h5py

    with path.open("w+b") as raw, h5py.File(raw, "w") as file:
        values = file.create_dataset(result.title, (result.rows, len(result.columns)), result.dtype)
        file["columns"] = np.array(result.columns, h5py.string_dtype())
        names = unique_names(name.replace("/", "_").strip(".") or "label" for name in result.labels.names)
        texts = [file.create_dataset(f"labels/{name}", result.rows, h5py.string_dtype()) for name in names]
        done = 0

        def write(block: np.ndarray, labels: list[Sequence[Label]]) -> None:
            nonlocal done
            place = slice(done, done := done + len(block))
            values[place] = block
            for text, column in zip(texts, zip(*labels, strict=True), strict=True):
                text[place] = [label_text(cell).replace("\0", "") for cell in column]

        result.each(write)


TABLE_WRITERS: dict[str, Callable[[Path, Result], None]] = {
    ".csv": lambda path, result: write_text(path, result, ","),
    ".tsv": lambda path, result: write_text(path, result, "\t"),
    ".npy": _write_npy,
    ".parquet": _write_parquet,
    ".xlsx": lambda path, result: write_workbook(path, [result]),
    ".h5": _write_hdf5,
    ".hdf5": _write_hdf5,
    ".mat": lambda path, result: write_mat(path, {result.title: result.whole(float), **label_cells(result.labels)}),
}
