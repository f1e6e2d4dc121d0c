"""Column means and sums of squares that do not cancel.

Every pass works on X − shift, for a shift near the mean. The small offset that is left is measured in the same
pass and removed by algebra, so centring costs no pass of its own and sparse data stay sparse.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pcakit.kernels.host import DOUBLE, Array

EPS = float(np.finfo(DOUBLE).eps)
#: An offset whose square is within this many variances costs under one digit, and is left alone.
HARMLESS_OFFSET = 4.0


@dataclass(frozen=True)
class Moments:
    shift: np.ndarray
    #: The mean of X − shift.
    offset: np.ndarray
    #: Weighted sums of squares about the mean; exactly 0 for a constant column.
    squares: np.ndarray
    weight: float

    @property
    def mean(self) -> np.ndarray:
        return self.shift + self.offset

    def far_columns(self, variances: float) -> np.ndarray:
        """Where the square of the offset exceeds so many variances."""
        return self.weight * self.offset**2 > variances * self.squares

    def unshifted(self) -> "Moments":
        return Moments(np.zeros_like(self.shift), self.mean, self.squares, self.weight)

    def reshifted(self, columns: np.ndarray | bool, stored: np.dtype) -> "Moments":
        """The same moments, with the shift of some columns moved to their mean."""
        shift = np.where(columns, storable(np, self.mean, stored), self.shift)
        return Moments(shift, (self.shift - shift) + self.offset, self.squares, self.weight)


def centred_squares(sums: Array, squares: Array, weight: float) -> Array:
    """Sums of squares about the mean, from those about the shift. What is only the subtraction's rounding is 0."""
    centred = squares - sums * (sums / weight)
    return centred * (centred > 16 * EPS * squares)


def shift_from(xp: Any, sample: Array, stored: np.dtype) -> Array:
    """A shift near the mean of some float64 rows, and equal to the value of a column that is constant in them."""
    return storable(xp, sample[0] + (sample - sample[0]).sum(0) / sample.shape[0], stored)


def storable(xp: Any, shift: Array, stored: np.dtype) -> Array:
    """The nearest values that can be subtracted from the stored type without widening it first."""
    if stored.kind != "f":
        return xp.round(shift)
    return shift if stored.itemsize >= 8 else xp.astype(xp.astype(shift, xp.float32), xp.float64)


def column_factors(xp: Any, squares: Array, divisor: float | None, weight_roots: Array | None) -> Array | None:
    """What each centred column is multiplied by; None for nothing. A `divisor` asks for scaling to variance 1."""
    if divisor is None:
        return weight_roots
    factors = (squares > 0) / xp.sqrt(squares / divisor + (squares <= 0))
    return factors if weight_roots is None else factors * weight_roots
