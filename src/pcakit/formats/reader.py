"""From paths to a dataset. A file's format is told from its content, and its module is loaded only then."""

import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from pcakit.errors import DataError, FileError, OptionError
from pcakit.formats.container import OCTAVE_REMEDY, Variable, read_container, sibling_labels
from pcakit.formats.damage import reading
from pcakit.formats.dataset import Dataset
from pcakit.formats.options import ReadOptions
from pcakit.formats.selection import stacked, transposed, with_columns, with_rows
from pcakit.formats.streams import is_gzipped, open_bytes
from pcakit.passes.matrix import ArrayMatrix

PathLike = str | os.PathLike[str]

_HDF5 = b"\x89HDF\r\n\x1a\n"
#: For each kind of container, the function that lists its variables.
_CONTAINERS = {
    "npy": "arrays.npy.npy_variables",
    "npz": "arrays.npy.npz_variables",
    "mat4": "arrays.mat5.version_4_variables",
    "mat5": "arrays.mat5.variables",
    "octave": "arrays.octave.variables",
    "hdf5": "arrays.hdf5.variables",
    "mtx": "arrays.matrix_market.variables",
    "trs": "arrays.trs.variables",
    "workbook": "tables.workbook.variables",
}
_SIGNATURES = {
    b"\x93NUMPY": "npy",
    b"MATLAB 5": "mat5",
    b"# Created by Octave": "octave",
    b"%%MatrixMarket": "mtx",
    b"\xd0\xcf\x11\xe0": "workbook",
    b"PAR1\x15": "parquet",
    b"ARROW1": "feather",
}
_UNREAD = {
    (b"Octave-1-",): f"It is in Octave's own binary format. {OCTAVE_REMEDY}",
    (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a"): "It is compressed. Unpack it first.",
    (b"<html", b"<HTML", b"<!DOCTYPE", b"<?xml", b"<table"): "It is HTML or XML. Save it as .xlsx or CSV.",
}
_BINARY_SUFFIXES = {".npy", ".npz", ".xlsx", ".ods", ".parquet", ".feather", ".h5", ".hdf5", ".h5ad"}


def read_files(paths: Sequence[PathLike], options: ReadOptions) -> Dataset:
    if not paths:
        raise OptionError("No file was given.")
    dataset = stacked([_read_one(Path(path), options) for path in paths])
    with reading(dataset.paths[0]):
        return with_rows(dataset, options)


def list_variables(path: PathLike, options: ReadOptions) -> list[Variable]:
    """What a container holds; nothing for a plain table."""
    path = Path(path)
    with reading(path):
        if not path.is_file() or (kind := _format(path)) not in _CONTAINERS:
            return []
        return _lister(kind)(path, replace(options, variable=None))


def _read_one(path: Path, options: ReadOptions) -> Dataset:
    with reading(path), _seekable(path) as file:
        kind = _format(file)
        # Tables choose their own columns, so that words in the others do no harm. Transposed, those are rows.
        chooses = kind in ("text", "workbook", "parquet", "feather") and not options.transpose
        own = (
            options
            if not options.transpose
            else replace(options, columns=None, exclude=None, labels=None, expected=None)
        )
        variables = _lister(kind)(file, own) if kind in _CONTAINERS else []
        dataset = read_container(variables, own) if kind in _CONTAINERS else _read_table(kind, file, own)
        if dataset.dtype.kind not in "biuf":
            raise DataError(f"It holds {dataset.dtype} values. Save their real part or their magnitude.")
        if options.transpose:
            dataset = transposed(dataset)
        if not chooses:
            dataset = replace(dataset, labels=dataset.labels.beside(sibling_labels(variables, dataset, options)))
            dataset = with_columns(dataset, options)
        if file != path and kind != "text":
            dataset = _detached(dataset, options)
        return replace(dataset, paths=(path,))


def _read_table(kind: str, path: Path, options: ReadOptions) -> Dataset:
    if options.variable is not None:
        raise DataError("It holds one table and no variables. Choose columns with columns= (--columns).")
    if kind == "text":
        from pcakit.formats.tables.text import read_text

        return read_text(path, options)
    from pcakit.formats.tables.arrow import read_arrow

    return read_arrow(path, options, parquet=kind == "parquet")


def _lister(kind: str) -> Callable[[Path, ReadOptions], list[Variable]]:
    module, function = _CONTAINERS[kind].rsplit(".", 1)
    return getattr(import_module(f"pcakit.formats.{module}"), function)


def _format(path: Path) -> str:
    with open_bytes(path) as file:
        start = file.read(2056)
    kind = _format_of(start, path)
    if kind not in ("text", "mtx") and is_gzipped(path):
        raise FileError("Only text can be read gzipped. Unpack it first.")
    return kind


def _format_of(start: bytes, path: Path) -> str:
    suffix = path.suffix.lower()
    if not start:
        raise FileError("It is empty.")
    if any(start.startswith(_HDF5, offset) for offset in (0, 512, 1024, 2048)):
        return "hdf5"
    for signature, kind in _SIGNATURES.items():
        if start.startswith(signature):
            return kind
    for signatures, remedy in _UNREAD.items():
        if start.startswith(signatures):
            raise FileError(remedy)
    if start.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
        if {"metadata.npy", "components.npy", "explained_variance.npy"} <= set(members):
            raise FileError("It is a saved model, not data. Use it with pcakit transform, or pcakit.load.")
        if any(member.startswith("xl/") or member == "content.xml" for member in members):
            return "workbook"
        if any(member.endswith(".npy") for member in members):
            return "npz"
        raise FileError("It is a zip archive, but not a workbook or NumPy's. Unpack it first.")
    if suffix == ".trs":
        return "trs"
    if suffix == ".mat" and b"\0" in start:
        return "mat4" if 0 in start[:4] else "mat5"
    if suffix in _BINARY_SUFFIXES or start.startswith(b"\x80"):
        raise FileError(f"It is damaged, or not a {suffix or 'data'} file. Pickles are never loaded.")
    return "text"


@contextmanager
def _seekable(path: Path) -> Iterator[Path]:
    """The file itself, or a temporary copy of standard input or a pipe."""
    if str(path) != "-" and (path.is_file() or path.is_dir() or not path.exists()):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="pcakit-", ignore_cleanup_errors=True) as folder:
        copy = Path(folder, "input")
        with copy.open("wb") as target:
            if str(path) == "-":
                shutil.copyfileobj(sys.stdin.buffer, target)
            else:
                with path.open("rb") as pipe:
                    shutil.copyfileobj(pipe, target)
        yield copy


def _detached(dataset: Dataset, options: ReadOptions) -> Dataset:
    """In memory, since the temporary copy is about to go."""
    size = (dataset.matrix.nonzeros or dataset.shape[0] * dataset.shape[1]) * dataset.dtype.itemsize
    options.budget.require(size, "A binary file from a pipe", "Give the file's path instead.")
    rows = list(dataset.labels.rows()) if dataset.labels else []
    return replace(dataset, matrix=ArrayMatrix(dataset.load()), labels=replace(dataset.labels, rows=lambda: iter(rows)))
