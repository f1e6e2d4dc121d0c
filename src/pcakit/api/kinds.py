"""Recognises the kinds of array and frame that users pass. No library is imported to find that out."""

import sys
from functools import cache
from typing import Any

import numpy as np

from pcakit.errors import DataError
from pcakit.kernels.host import Backend
from pcakit.passes.matrix import ArrayMatrix


def library_of(data: Any) -> str:
    """The package of the nearest class that is one of the known containers: "pandas", "torch", … or ""."""
    return _library_of_class(data.__class__)


@cache
def _library_of_class(own: type) -> str:
    packages = (kind.__module__.partition(".")[0] for kind in own.__mro__)
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow", "torch", "cupy", "dask")), "")


def is_frame(data: object) -> bool:
    return library_of(data) in ("pandas", "polars", "pyarrow") and hasattr(data, "columns")


def column_names(data: object) -> list[Any]:
    """Those of a frame; an array has none."""
    return list(getattr(data, "column_names" if library_of(data) == "pyarrow" else "columns", ()))


def is_sparse(data: object) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(data)


def host_vector(values: Any) -> np.ndarray:
    """A list, series, tensor or row vector as a flat NumPy array."""
    if library_of(values) == "torch":
        values = (values.double() if values.is_floating_point() else values).detach().cpu()
    array = np.asarray(values.get() if library_of(values) == "cupy" else _unmasked(values))
    return array.ravel() if array.ndim == 2 and 1 in array.shape else array


def check_layout(shape: tuple[int, ...], dtype: np.dtype) -> None:
    if len(shape) != 2:
        remedy = (
            "Reshape your data with .reshape(-1, 1) for one column or .reshape(1, -1) for one row."
            if len(shape) < 2
            else "Make a row of each observation, as with .reshape(len(data), -1)."
        )
        raise DataError(f"The data must be a 2-D matrix, but their shape is {tuple(shape)}. {remedy}")
    if dtype.kind == "c":
        raise DataError("Complex data not supported. Use the real part, the magnitude, or both parts as columns.")
    if dtype.kind not in "biuf":
        raise DataError(f"The data must be numbers, not {dtype}. Convert them, or pass a dataframe to keep labels.")


def as_array(data: Any) -> Any:
    if is_sparse(data):
        from pcakit.kernels.sparse import canonical

        check_layout(data.shape, data.dtype)
        return canonical(data)
    data = _unmasked(data)
    try:
        array = data if isinstance(data, np.memmap) else np.asarray(data)
        if array.dtype.kind in "OSU" and array.ndim == 2:
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise DataError(f"The data must be rows of real numbers, all of one length ({error}).") from None
    check_layout(array.shape, array.dtype)
    return array


def _unmasked(data: Any) -> Any:
    """Masked numbers become gaps."""
    if isinstance(data, np.ma.MaskedArray) and data.dtype.kind in "biuf":
        return np.ma.filled(data.astype(data.dtype if data.dtype.kind == "f" else float), np.nan)
    return data


def device_matrix(data: Any, library: str) -> tuple[Backend, ArrayMatrix]:
    from pcakit.kernels.device import CupyBackend, TorchBackend

    if library == "cupy":
        check_layout(data.shape, data.dtype)
        return CupyBackend(data.device.id), ArrayMatrix(data)
    if "strided" not in str(data.layout):
        raise DataError("Sparse tensors are not supported. Pass a SciPy sparse matrix, with device='cuda' if wanted.")
    # NumPy has no bfloat16; float16 stands for it, with the same size and the same promise.
    name = str(data.dtype).removeprefix("torch.").replace("bfloat16", "float16")
    dtype = np.dtype(name if name in np.sctypeDict else "complex64" if data.is_complex() else "V1")
    check_layout(tuple(data.shape), dtype)
    return TorchBackend(data.device), ArrayMatrix(data.detach(), dtype)
