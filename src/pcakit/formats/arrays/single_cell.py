"""The names of cells and genes in AnnData (.h5ad) and 10x Genomics (.h5) files."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pcakit.errors import FileError
from pcakit.formats.container import Variable
from pcakit.formats.dataset import Dataset, Labels, unique_names
from pcakit.formats.options import ReadOptions

Objects = dict[str, Any]


def annotated(variables: list[Variable], objects: Objects) -> list[Variable]:
    """The variables of an HDF5 file, with labels and a default where the file is of one of these kinds."""
    result = []
    for variable in variables:
        name = variable.name
        if variable.open and f"{name}/barcodes" in objects:
            variable = replace(variable, open=partial(_open_10x, variable.open, name, objects), default=True)
        elif variable.open and "obs" in objects and (name in ("X", "raw/X") or name.startswith(("layers/", "obsm/"))):
            variable = replace(variable, open=partial(_open_anndata, variable.open, name, objects), default=name == "X")
        result.append(variable)
    return result


def with_names(dataset: Dataset, cells: dict[str, Any], genes: Any | None) -> Dataset:
    if any(len(column) != dataset.shape[0] for column in cells.values()) or (
        genes is not None and len(genes) != dataset.shape[1]
    ):
        raise FileError("It is damaged: the names of its cells or genes do not match the matrix.")
    names = None if genes is None else unique_names(map(str, genes))
    return replace(dataset, feature_names=names, labels=Labels.of(cells))


def _open_10x(
    open_plain: Callable[[ReadOptions], Dataset], group: str, objects: Objects, options: ReadOptions
) -> Dataset:
    genes = _column(f"{group}/features/name", objects) or _column(f"{group}/gene_names", objects)
    dataset = with_names(open_plain(options), {"barcode": _column(f"{group}/barcodes", objects)}, genes)
    return replace(dataset, notes=("10x stores genes × cells; the cells were taken as rows.",))


def _open_anndata(
    open_plain: Callable[[ReadOptions], Dataset], name: str, objects: Objects, options: ReadOptions
) -> Dataset:
    genes = None if name.startswith("obsm/") else _index("raw/var" if name == "raw/X" else "var", objects)
    cells = {"cell": _index("obs", objects)}
    for column in map(str, objects["obs"].attrs.get("column-order", ())):
        values = _column(f"obs/{column}", objects)
        if values and (isinstance(values[0], str) or column in options.wanted_labels):
            cells[column] = values
    return with_names(open_plain(options), {label: values for label, values in cells.items() if values}, genes)


def _index(frame: str, objects: Objects) -> list[Any] | None:
    return _column(f"{frame}/{objects[frame].attrs.get('_index')}", objects) if frame in objects else None


def _column(name: str, objects: Objects) -> list[Any] | None:
    if f"{name}/codes" in objects:
        categories = [*map(str, _column(f"{name}/categories", objects) or ()), ""]  # code −1 is a gap
        return [categories[code] for code in objects[f"{name}/codes"][:]]
    array: Any = objects.get(f"{name}/values", objects.get(name))
    if len(getattr(array, "shape", None) or ()) != 1:
        return None
    return np.asarray(array.asstr("utf-8", "replace")[:] if array.dtype.kind in "SO" else array[:]).tolist()
