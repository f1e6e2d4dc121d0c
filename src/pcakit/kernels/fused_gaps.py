"""The compiled filling of gaps, where NumPy would gather and solve a small system for every row."""

import numpy as np

from pcakit.kernels.compiled.cache import Routine
from pcakit.kernels.fused import Fused, aligned_zeros
from pcakit.kernels.host import DOUBLE, ROWS, Backend, ratio
from pcakit.kernels.reference import PROJECT, Task

#: With more components, LAPACK solves the systems as fast.
_MOST_COMPONENTS = 64


def pays(backend: Backend, shape: tuple[int, int], count: int) -> bool:
    task = Task(PROJECT, backend, shape, ROWS, DOUBLE, DOUBLE)
    return not backend.sparse and count <= _MOST_COMPONENTS and Fused.pays(task, 5e-8)


def filled(values: np.ndarray, mean: np.ndarray, factors: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """A float64 copy with the gaps filled."""
    out, (count, columns) = np.array(values, DOUBLE, order="C"), axes.shape
    size = -(-count // 8) * 8
    across, system = aligned_zeros((columns + 1, size), DOUBLE), aligned_zeros((count + 1, size), DOUBLE)
    across[:-1, :count] = axes.T
    vectors = (np.ascontiguousarray(vector, DOUBLE) for vector in (mean, factors, ratio(1, factors)))
    scratch = np.zeros(columns + 1), system[-1], system, np.zeros(columns + 1, np.int64)
    Routine("gaps", ())(out, *out.shape, count, size, *vectors, across, *scratch)
    return out
