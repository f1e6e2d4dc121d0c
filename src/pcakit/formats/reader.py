"""From paths to a dataset. A file's format is told from its content."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from pcakit.errors import DataError, FileError, OptionError
from pcakit.formats.container import Format, Probe, Variable, read_container, sibling_labels
from pcakit.formats.damage import Watched, changed, reading
from pcakit.formats.dataset import Dataset, Note
from pcakit.formats.doubts import refuse_doubtful
from pcakit.formats.options import ReadOptions, version_of
from pcakit.formats.selection import stacked, transposed, with_columns, with_rows, without_empty_columns
from pcakit.formats.streams import is_gzipped, seekable
from pcakit.formats.unread import refuse_unread
from pcakit.passes.matrix import ArrayMatrix

PathLike = str | os.PathLike[str]


@cache
def formats() -> tuple[Format, ...]:
    """The first that recognises a file reads it. Text, the last, takes what is left."""
    from pcakit.formats.arrays import hdf5, mat5, matrix_market, npy, octave, trs
    from pcakit.formats.tables import feather, json_lines, parquet, text, workbook

    return (
        npy.NPY,
        hdf5.HDF5,
        octave.OCTAVE,
        matrix_market.MATRIX_MARKET,
        parquet.PARQUET,
        feather.FEATHER,
        workbook.WORKBOOK,
        npy.NPZ,
        mat5.MAT4,
        mat5.MAT5,
        trs.TRS,
        json_lines.JSON_LINES,
        text.TEXT,
    )


def read_files(paths: Sequence[PathLike], options: ReadOptions) -> Dataset:
    if not paths:
        raise OptionError("No file was given.")
    parts = [_read_one(Path(path), options) for path in paths]
    for part, version in zip(parts, options.versions, strict=False):
        with reading(part.paths[0]):
            if version_of(part.paths[0]) != version:
                raise changed()
    dataset = without_empty_columns(stacked(parts, options), options)
    refuse_doubtful(dataset, parts, options)
    with reading(dataset.paths[0]):
        dataset = with_rows(dataset, options)
    return replace(
        dataset, notes=tuple(sorted(dataset.notes, key=lambda note: isinstance(note, Note) and note.routine))
    )


def list_variables(path: PathLike, options: ReadOptions) -> list[Variable]:
    """What a file holds. The one table or array of a plain file has no name."""
    path = Path(path)
    with reading(path):
        return _format(path).variables(path, replace(options, variable=None)) if path.is_file() else []


def _read_one(path: Path, options: ReadOptions) -> Dataset:
    with reading(path), seekable(path) as file, Watched(path).reading():
        kind = _format(file)
        variables = kind.variables(file, options)
        dataset = read_container(variables, options)
        if dataset.dtype.kind not in "biuf":
            raise DataError(f"It holds {dataset.dtype} values. Save their real part or their magnitude.")
        if options.transpose:
            header = dataset.file_columns
            dataset = transposed(without_empty_columns(dataset, options))
            options = options.without_names(header, dataset.feature_names or ())
        # A table has chosen its own columns, so that words in the others do no harm. Transposed, those are rows.
        if options.transpose or not dataset.is_table:
            dataset = replace(dataset, labels=dataset.labels.beside(sibling_labels(variables, dataset, options)))
            dataset = with_columns(dataset, options)
        if file != path and not kind.is_text:
            dataset = _detached(dataset, options)
        return replace(dataset, paths=(path,))


def _format(path: Path) -> Format:
    probe = Probe(path)
    if not probe.start:
        raise FileError("It is empty.")
    kind = next(kind for kind in formats() if kind.recognises(probe))
    if kind is formats()[-1]:
        refuse_unread(probe)
    if not kind.is_text and is_gzipped(path):
        raise FileError("Only text can be read gzipped. Unpack it first.")
    return kind


def _detached(dataset: Dataset, options: ReadOptions) -> Dataset:
    """In memory, since the temporary copy is about to go."""
    size = (dataset.matrix.nonzeros or dataset.shape[0] * dataset.shape[1]) * dataset.dtype.itemsize
    options.budget.require(size, "A binary file from a pipe", "Give the file's path instead.")
    rows = list(dataset.labels.rows()) if dataset.labels else []
    return replace(dataset, matrix=ArrayMatrix(dataset.load()), labels=replace(dataset.labels, rows=lambda: iter(rows)))
