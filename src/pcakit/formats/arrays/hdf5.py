"""HDF5 under any extension, and MATLAB 7.3 files, which are HDF5. Links to other files are not followed."""

import math
import re
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from pcakit.errors import FileError
from pcakit.formats.arrays import single_cell
from pcakit.formats.arrays.compressed import compressed
from pcakit.formats.arrays.mat5 import OPAQUE_REMEDY
from pcakit.formats.container import MOST_DEPTH, OCTAVE_REMEDY, Variable, array_variable, folded
from pcakit.formats.damage import reading
from pcakit.formats.dataset import Dataset
from pcakit.formats.options import ReadOptions
from pcakit.passes.matrix import Matrix

_MATLAB_NUMBERS = {"double", "single", "logical"} | {f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}
_PANDAS_BLOCK = re.compile(r"/block\d+_values$")
#: No filter packs tighter than this, so a larger dataset was never written.
_MOST_PACKING = 1e5


class _Hdf5Matrix(Matrix):
    """A dataset whose first `split` axes count the rows: the first alone, or all but the last."""

    def __init__(self, path: Path, array: h5py.Dataset, split: int, _: ReadOptions) -> None:
        if array.nbytes > max(2**20, _MOST_PACKING * array.id.get_storage_size()):
            raise FileError(f"{array.name} claims {array.nbytes:,} bytes that the file does not hold.")
        self._path, self._array, self._split = path, array, split
        self.shape = folded(array.shape, split)
        self.dtype = array.dtype.newbyteorder("=")
        if array.chunks and 0 < split < array.ndim:
            self.grain = array.chunks[0] * self._inner(0), array.chunks[split] * self._inner(1)

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        array, split = self._array, self._split
        with reading(self._path):
            if not 0 < split < array.ndim:
                return np.asarray(array[()], self.dtype).reshape(self.shape)[rows, columns]
            # Whole steps of each side's leading axis are read, and the surplus is cut off.
            covering, exact, sizes = [slice(None)] * array.ndim, [], []
            for side, (wanted, axis) in enumerate(((rows, 0), (columns, split))):
                inner = max(self._inner(side), 1)
                first, stop = wanted.start // inner, -(-wanted.stop // inner)
                covering[axis] = slice(first, stop)
                exact.append(slice(wanted.start - first * inner, wanted.stop - first * inner))
                sizes.append((stop - first) * inner)
            return np.asarray(array[tuple(covering)], self.dtype).reshape(sizes)[tuple(exact)]

    def _inner(self, side: int) -> int:
        shape = self._array.shape
        return math.prod(shape[1 : self._split] if side == 0 else shape[self._split + 1 :])


def variables(path: Path, options: ReadOptions) -> list[Variable]:
    file = h5py.File(path, "r")
    # Visiting follows hard links only. Everything is looked up here afterwards, never in the file.
    objects: dict[str, Any] = {}
    file.visititems(objects.__setitem__)
    objects = {name: item for name, item in objects.items() if not _lies_elsewhere(item)}
    if any(name.count("/") > MOST_DEPTH for name in objects):
        raise FileError(f"Its groups nest more than {MOST_DEPTH} deep. Save the matrix nearer the top.")
    if any("MATLAB_class" in item.attrs for item in objects.values()):
        named = (name for name in objects if not name.startswith("#"))
        return [variable for name in named if (variable := _matlab(path, name, objects))]
    if saved := [name for name, item in objects.items() if "OCTAVE_NEW_FORMAT" in item.attrs]:
        return [_octave(path, name, objects) for name in saved if not _lies_in_cell(name, objects)]
    found = [variable for name in objects if (variable := _plain(path, name, objects))]
    blocks = [variable for variable in found if variable.open and _PANDAS_BLOCK.search(variable.name)]
    if options.variable is None and len(blocks) > len({block.name.rpartition("/")[0] for block in blocks}):
        raise FileError("pandas has split its table by the columns' types. Save the dataframe with to_parquet instead.")
    return single_cell.annotated(found, objects)


def _lies_elsewhere(item: Any) -> bool:
    return isinstance(item, h5py.Dataset) and bool(item.is_virtual or item.external)


def _plain(path: Path, name: str, objects: dict[str, Any]) -> Variable | None:
    item = objects[name]
    if isinstance(item, h5py.Dataset):
        if _is_sparse(name.rpartition("/")[0], objects):
            return None
        return array_variable(name, item.shape or (), item.dtype, partial(_Hdf5Matrix, path, item))
    if not _is_sparse(name, objects):
        return None
    arrays = [objects[f"{name}/{part}"] for part in ("data", "indices", "indptr")]
    if f"{name}/shape" in objects:  # 10x: genes × cells by columns, which is cells × genes by rows
        shape, by_rows = objects[f"{name}/shape"][:2][::-1], True
    else:
        shape = item.attrs.get("shape", item.attrs.get("h5sparse_shape"))
        by_rows = "csr" in str(item.attrs.get("encoding-type", item.attrs.get("h5sparse_format")))
    kind = f"sparse {arrays[0].dtype.name}"
    return Variable(name, tuple(shape), kind, lambda _: Dataset(compressed(path, shape, *arrays, by_rows=by_rows)))


def _is_sparse(group: str, objects: dict[str, Any]) -> bool:
    return all(f"{group}/{part}" in objects for part in ("data", "indices", "indptr"))


def _octave(path: Path, name: str, objects: dict[str, Any]) -> Variable:
    """A group with a type and a value, which is transposed."""
    kind, value, dotted = objects[f"{name}/type"][()].decode(), objects[f"{name}/value"], name.replace("/value/", ".")
    if not (isinstance(value, h5py.Dataset) and kind.endswith("matrix")):
        return Variable(dotted, (), kind, remedy=OCTAVE_REMEDY)
    return array_variable(dotted, value.shape[::-1], value.dtype, partial(_Hdf5Matrix, path, value), column_major=True)


def _lies_in_cell(name: str, objects: dict[str, Any]) -> bool:
    holder = name.rpartition("/value/")[0]
    return bool(holder) and (objects[f"{holder}/type"][()] != b"scalar struct" or _lies_in_cell(holder, objects))


def _matlab(path: Path, name: str, objects: dict[str, Any]) -> Variable | None:
    item, dotted = objects[name], name.replace("/", ".")
    kind = np.asarray(item.attrs.get("MATLAB_class", "")).astype(str).item()
    if kind in ("", "struct"):
        return None
    if "MATLAB_sparse" in item.attrs:
        starts = objects[f"{name}/jc"]
        shape = int(item.attrs["MATLAB_sparse"]), len(starts) - 1
        data, indices = objects.get(f"{name}/data", np.empty(0)), objects.get(f"{name}/ir", np.empty(0, int))
        return Variable(
            dotted, shape, "sparse", lambda _: Dataset(compressed(path, shape, data, indices, starts, by_rows=False))
        )
    if item.attrs.get("MATLAB_empty"):
        return Variable(dotted, (0, 0), "empty")
    if kind not in _MATLAB_NUMBERS:
        size = item.shape[::-1] if kind in ("char", "cell") else ()
        return Variable(dotted, size, "text" if kind == "char" else kind, remedy=OPAQUE_REMEDY)
    return array_variable(dotted, item.shape[::-1], item.dtype, partial(_Hdf5Matrix, path, item), column_major=True)
