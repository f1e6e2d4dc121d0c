"""How far rounding may have moved a solver's eigenvalues."""

import numpy as np

from pcakit.kernels.host import Array
from pcakit.passes.moments import EPS
from pcakit.solvers.goal import RANK_FLOOR

# Multiples of eps. tests/test_promise.py holds them against data chosen to round badly.
_OF_LARGEST, _OF_OWN_COLUMNS, _OF_ALL_COLUMNS = 8, 32, 0.5


def squaring_error(values: np.ndarray, loads: Array, removed: np.ndarray, trace: float, dtype: np.dtype) -> Array:
    """An estimate, for each eigenvalue, of its error and of its residual.

    Entry (i, j) of a product errs by about eps·√(dᵢ·dⱼ), for d the diagonal before centring. A vector v meets those
    errors through its load, Σ v²·d. The float64 eigensolver adds a multiple of eps times the largest eigenvalue.
    """
    removed_in_all = removed.sum()
    forming = _OF_OWN_COLUMNS * loads + _OF_ALL_COLUMNS * np.sqrt(trace + removed_in_all) * np.sqrt(loads)
    return float(np.finfo(dtype).eps) * (forming + 2 * removed_in_all) + _OF_LARGEST * EPS * values[0]


def unsquared_residual(singular_values: np.ndarray) -> float:
    """The largest relative error among singular values that were found without squaring, up to the rank."""
    real = singular_values[singular_values > RANK_FLOOR * singular_values[:1]]
    return float(_OF_LARGEST * EPS * real[0] / real[-1]) if len(real) else 0.0
