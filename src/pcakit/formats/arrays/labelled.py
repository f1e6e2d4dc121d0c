"""What xarray opens: its own objects, classic NetCDF files and zarr stores."""

import json
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from pcakit.errors import FileError
from pcakit.formats.arrays.conventions import coordinate_axis, packing, with_main_field
from pcakit.formats.arrays.sliced import SlicedMatrix
from pcakit.formats.container import MOST_DEPTH, Format, Variable, array_variable
from pcakit.formats.damage import Watched, validating
from pcakit.formats.extras import library
from pcakit.formats.folders import ZARR_METADATA
from pcakit.formats.grid import Axis
from pcakit.formats.options import ReadOptions

Guard = Callable[[], AbstractContextManager[None]]


def field_variable(name: str, field: Any, guard: Guard = nullcontext, is_netcdf: bool = False) -> Variable:
    """A DataArray, which is read a block at a time. Gaps and packing that xarray has not undone are undone here."""
    axes = [axis_of(field, dim) for dim in field.dims]
    packed = packing(field.attrs, field.dtype.newbyteorder("="), is_netcdf) if field.dtype.kind in "iuf" else None
    preferred = field.encoding.get("preferred_chunks", {})
    chunks = [sizes[0] for sizes in field.chunks] if field.chunks else [preferred.get(dim, 1) for dim in field.dims]

    def stored(split: int, _: ReadOptions) -> SlicedMatrix:
        return SlicedMatrix(field.variable, split, chunks, guard, packed)

    return array_variable(name, field.shape, field.dtype, stored, axes=axes, notes=packed.notes() if packed else ())


def axis_of(field: Any, dim: Hashable) -> Axis:
    if dim not in field.coords:
        return Axis(field.sizes[dim], str(dim))
    return coordinate_axis(str(dim), field[dim].values, field[dim].attrs)


def _fields(fields: Any, guard: Guard, is_netcdf: bool) -> list[Variable]:
    found = [field_variable(str(name), fields[name], guard, is_netcdf) for name in fields.variables]
    return with_main_field(found, (variable.attrs for variable in fields.variables.values()))


def _classic(path: Path, options: ReadOptions) -> list[Variable]:
    xarray, file = library("xarray", "Reading a classic NetCDF file", "grids"), Watched(path)
    with validating(path):
        fields = xarray.open_dataset(path, engine="scipy", decode_cf=False, cache=False)

    @contextmanager
    def guard() -> Iterator[None]:
        # SciPy maps the file, and mapped pages would count against the budget. xarray opens it again when it must.
        with file.reading(), fields:
            yield

    with guard():
        return _fields(fields, guard, is_netcdf=True)


def _zarr(path: Path, options: ReadOptions) -> list[Variable]:
    zarr, guard = library("zarr", "Reading a zarr store", "grids"), Watched(path).reading
    _refuse_pickles(path)
    store = zarr.open(zarr.storage.LocalStore(path, read_only=True), mode="r")
    members = store.members(max_depth=MOST_DEPTH) if isinstance(store, zarr.Group) else [("", store)]
    arrays = {name: item for name, item in sorted(members) if isinstance(item, zarr.Array)}
    if arrays and all(name and "/" not in name and _has_dims(array) for name, array in arrays.items()):
        xarray = library("xarray", "Reading a zarr store", "grids")
        fields = xarray.open_zarr(store.store, chunks=None, consolidated=False, decode_cf=False)
        return _fields(fields, guard, is_netcdf=False)
    return [array_variable(name, own.shape, own.dtype, partial(_chunked, own, guard)) for name, own in arrays.items()]


def _chunked(array: Any, guard: Guard, split: int, _: ReadOptions) -> SlicedMatrix:
    return SlicedMatrix(array, split, array.chunks, guard)


def _has_dims(array: Any) -> bool:
    return "_ARRAY_DIMENSIONS" in array.attrs or bool(
        getattr(array.metadata, "dimension_names", None) or not array.ndim
    )


def _refuse_pickles(folder: Path, depth: int = 0) -> None:
    """A store names the codecs of its chunks, and pickle may be among them."""

    def check(entry: dict[str, Any]) -> dict[str, Any]:
        if any(str(entry.get(key)).removeprefix("numcodecs.") == "pickle" for key in ("id", "name")):
            raise FileError("It holds a pickle, which pcakit never loads, since it can run code. Save plain numbers.")
        return entry

    if depth > MOST_DEPTH:
        raise FileError(f"Its groups nest more than {MOST_DEPTH} deep. Save the matrix nearer the top.")
    found = [folder / name for name in (*ZARR_METADATA, ".zmetadata") if (folder / name).is_file()]
    for file in found:
        json.loads(file.read_bytes(), object_hook=check)
    for inner in folder.iterdir() if found else ():
        if inner.is_dir():
            _refuse_pickles(inner, depth + 1)


CLASSIC_NETCDF = Format(lambda probe: probe.start.startswith((b"CDF\x01", b"CDF\x02")), _classic)
ZARR = Format(lambda probe: probe.path.is_dir(), _zarr)
