"""R's .rds and .RData files: data frames and matrices, also within lists. No R code is run."""

import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pcakit.formats.container import MOST_DEPTH, Format, Probe, Variable, array_variable, folded
from pcakit.formats.dataset import Dataset, Labels, unique_names
from pcakit.formats.extras import library
from pcakit.formats.options import ReadOptions
from pcakit.formats.tables.arrow import HeldTable, read_arrow
from pcakit.messages import option
from pcakit.passes.matrix import ArrayMatrix

if TYPE_CHECKING:
    import pyarrow as pa

#: How many times its size a compressed file is taken to need.
_GROWTH = 12
_SIGNATURE = re.compile(rb"RD[ABX][23]\n|X\n\x00\x00\x00|A\n[23]\n\d{6}\n")
_REMEDY = "In R, save a data frame or a numeric matrix."


class _Frame(NamedTuple):
    """A data frame. Unlike those of pandas, a column may be a matrix, as spectra often are."""

    columns: Mapping[str, Any]
    row_names: Any


def _recognises(probe: Probe) -> bool:
    is_packed = probe.start.startswith((b"BZh", b"\xfd7zXZ")) and probe.suffix in (".rds", ".rda", ".rdata")
    return is_packed or bool(_SIGNATURE.match(probe.start))


def _variables(path: Path, options: ReadOptions) -> list[Variable]:
    rdata = library("rdata", "Reading an R data file", "stats")
    remedy = f"Raise {option('memory')} or save the table as Parquet."
    options.budget.require(_GROWTH * path.stat().st_size, "Reading an R data file", remedy)
    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "data.frame": lambda columns, attributes: _Frame(columns, attributes.get("row.names")),
        "Date": lambda days, _: _numbers(days).astype("datetime64[D]"),
        "POSIXct": lambda seconds, _: _numbers(seconds).astype("datetime64[s]"),
        "ts": lambda values, _: values,
    }
    with warnings.catch_warnings():  # about each class that is taken as its plain contents
        warnings.simplefilter("ignore")
        parsed = rdata.parser.parse_file(path)
        content = rdata.conversion.convert(parsed, classes, default_encoding=options.encoding or "utf-8")
    return list(_listed("", content, 0))


R_DATA = Format(_recognises, _variables, is_text=True)


def _listed(name: str, item: Any, depth: int) -> Iterator[Variable]:
    if isinstance(item, dict) and depth < MOST_DEPTH:
        for key, inner in item.items():
            yield from _listed(f"{name}.{key}" if name else str(key), inner, depth + 1)
    elif isinstance(item, _Frame) and isinstance(item.columns, dict) and item.columns:
        rows = len(next(iter(item.columns.values())))
        yield Variable(name, (rows, len(item.columns)), "data frame", partial(_table, item), default=depth < 2)
    elif not hasattr(item, "shape"):
        yield Variable(name, (), "not numeric", remedy=_REMEDY)
    elif len(item.shape) == 2 and hasattr(item, "coords") and item.dtype.kind in "biuf":  # a matrix with names
        yield Variable(name, item.shape, item.dtype.name, partial(_named_matrix, item), default=depth < 2)
    else:
        values = _numbers(item) if np.ma.is_masked(item) and item.dtype.kind in "biuf" else np.asarray(item)
        plain = array_variable(
            name, values.shape, values.dtype, lambda split, _: ArrayMatrix(values.reshape(folded(values.shape, split)))
        )
        yield replace(plain, default=depth < 2 and plain.is_matrix)


def _numbers(values: Any) -> np.ndarray:
    """R's integers and logicals come with a mask for NA."""
    return np.ma.filled(np.ma.asarray(values).astype(float), np.nan)


def _names(matrix: Any, axis: int) -> list[str] | None:
    dim = matrix.dims[axis] if hasattr(matrix, "dims") else None
    return None if dim is None or dim not in matrix.coords else list(map(str, matrix[dim].values))


def _named_matrix(matrix: Any, _: ReadOptions) -> Dataset:
    rows, columns = _names(matrix, 0), _names(matrix, 1)
    labels = Labels.of({"label": rows}) if rows else Labels()
    return Dataset(ArrayMatrix(matrix.values), unique_names(columns) if columns else None, labels)


def _table(frame: _Frame, options: ReadOptions) -> Dataset:
    import pyarrow as pa

    columns = [pair for name, values in frame.columns.items() for pair in _columns(str(name), values)]
    dataset = read_arrow(
        HeldTable(pa.table([values for _, values in columns], [name for name, _ in columns])), None, options
    )
    if getattr(frame.row_names, "dtype", np.dtype(int)).kind not in "UO":  # R only counted the rows
        return dataset
    labels = Labels.of({"label": list(map(str, frame.row_names))}).beside(dataset.labels)
    return replace(dataset, labels=replace(labels, names=unique_names(labels.names)))


def _columns(name: str, values: Any) -> Iterator[tuple[str, "pa.Array"]]:
    import pyarrow as pa

    if isinstance(values, _Frame):
        for key, inner in values.columns.items():
            yield from _columns(f"{name}.{key}", inner)
    elif getattr(values, "ndim", 1) == 2:
        names = _names(values, 1) or range(1, values.shape[1] + 1)
        for own, column in zip(names, np.asanyarray(values).T, strict=True):
            yield from _columns(f"{name}.{own}", column)
    elif isinstance(values, list | dict):
        yield name, pa.array(list(map(str, values))).dictionary_encode()
    else:
        yield name, pa.array(values, from_pandas=True)
