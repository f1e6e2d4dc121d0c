"""How far rounding may have moved the eigenvalues of a product that squares the data."""

import numpy as np

from pcakit.backend.host import Array
from pcakit.data.moments import EPS

# Multiples of eps. tests/test_promise.py holds them against data chosen to round badly.
_OF_LARGEST, _OF_OWN_COLUMNS, _OF_ALL_COLUMNS = 8, 32, 0.5


def squaring_error(values: np.ndarray, loads: np.ndarray, removed: np.ndarray, trace: float, dtype: np.dtype) -> Array:
    """An estimate, for each eigenvalue, of its error and of its residual.

    Entry (i, j) of a product errs by about eps·√(dᵢ·dⱼ), for d the diagonal before centring. A vector v meets those
    errors through its load, Σ v²·d. The float64 eigensolver adds a multiple of eps times the largest eigenvalue.
    """
    removed_in_all = removed.sum()
    forming = _OF_OWN_COLUMNS * loads + _OF_ALL_COLUMNS * np.sqrt(trace + removed_in_all) * np.sqrt(loads)
    return float(np.finfo(dtype).eps) * (forming + 2 * removed_in_all) + _OF_LARGEST * EPS * values[0]
