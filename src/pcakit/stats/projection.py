"""The map from rows of data to their scores, and back."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcakit.kernels.host import DOUBLE, Array, Backend
from pcakit.passes.moments import HARMLESS_OFFSET, storable
from pcakit.passes.source import COLUMNS, ROWS, Block, Sweep
from pcakit.passes.view import CentredView


class Centring(NamedTuple):
    """How a row of data becomes a row of Z: (x − mean − remainder) · factors."""

    mean: np.ndarray
    #: What float64 could not hold of the mean.
    remainder: np.ndarray
    factors: np.ndarray | None
    #: The columns whose mean is so large, beside their spread, that it must be subtracted before any product.
    far: np.ndarray

    @classmethod
    def of(cls, view: CentredView) -> "Centring":
        moments = view.moments
        mean = moments.mean
        far = moments.weight * mean**2 > HARMLESS_OFFSET * moments.squares
        factors = None if view.factors is None else np.where(moments.squares > 0, view.factors, 1.0)
        return cls(mean, (moments.shift - mean) + moments.offset, factors, far)

    def split(self, backend: Backend, stored: np.dtype) -> tuple[np.ndarray | None, np.ndarray]:
        """A shift to subtract from each block, if any is needed, and the rest of the mean."""
        if not self.far.any():
            return None, self.mean + self.remainder
        shift = storable(np, self.mean, stored) * (self.far | backend.shifts_freely)
        return shift, (self.mean - shift) + self.remainder

    def restored(self, backend: Backend, standardised: Array) -> Array:
        """Rows of Z as rows of data. A column of weight 0 comes back as its mean."""
        if self.factors is not None:
            spread = np.divide(1, self.factors, out=np.zeros(len(self.mean)), where=self.factors > 0)
            standardised = standardised * backend.put(spread)
        return standardised + backend.put(self.mean)


@dataclass(frozen=True)
class Scorer:
    """Scores of a block of rows; of a block of columns, its term in their sum."""

    backend: Backend
    dtype: np.dtype
    shift: Array | None
    #: p × k, with the factors folded in.
    weights: Array
    offset: Array
    bias: Array
    gains: Array | None

    @classmethod
    def of(
        cls,
        centring: Centring,
        axes: np.ndarray,
        backend: Backend,
        stored: np.dtype,
        dtype: np.dtype = DOUBLE,
        gains: np.ndarray | None = None,
    ) -> "Scorer":
        shift, offset = centring.split(backend, stored)
        weights = backend.operand(backend.put(axes if centring.factors is None else axes * centring.factors, dtype))
        offset = backend.put(offset, dtype)
        shift, gains = (None if array is None else backend.put(array) for array in (shift, gains))
        return cls(backend, dtype, shift, weights, offset, offset @ weights, gains)

    def __call__(self, block: Block) -> Array:
        if block.values.shape[1] == self.weights.shape[0]:
            return self.of_rows(block.values)
        shift = None if self.shift is None else self.shift[block.columns]
        weights = self.weights[block.columns]
        return self._product(block.values, shift, weights, self.offset[block.columns] @ weights)

    def sweep(self, axis: int, shape: tuple[int, int], stored: np.dtype) -> Sweep:
        """Tiles that stay in cache if they are copies, and are long enough to outweigh going through the axes."""
        in_place, count = self.shift is None and stored == self.dtype, self.weights.shape[1]
        fills_in = self.shift is not None and bool(self.backend.xp.count_nonzero(self.shift) > 0.01 * shape[1])
        result_bytes = 8 * shape[0] * count * (axis == COLUMNS)
        length = max((2**21 if in_place else 2**17) // shape[1 - axis], 8 * count, 64)
        return Sweep(axis, length, result_bytes, fills_in, one_product=in_place and count > 128)

    def of_rows(self, values: Array) -> Array:
        return self._product(values, self.shift, self.weights, self.bias)

    def _product(self, values: Array, shift: Array | None, weights: Array, bias: Array) -> Array:
        scores = self.backend.shifted(values, shift, self.dtype) @ weights
        scores -= bias
        if self.gains is not None:
            scores *= self.gains
        return scores


@dataclass(frozen=True)
class Residuals:
    """The scores of a block of rows, and what they leave of it, in float64."""

    backend: Backend
    shift: Array | None
    offset: Array
    factors: Array | None
    axes: Array

    @classmethod
    def of(cls, centring: Centring, axes: np.ndarray, backend: Backend, stored: np.dtype) -> "Residuals":
        arrays = (*centring.split(backend, stored), centring.factors, axes)
        return cls(backend, *(None if array is None else backend.put(array) for array in arrays))

    @property
    def sweep(self) -> Sweep:
        return Sweep(ROWS, max(2**17 // self.axes.shape[1], 2 * self.axes.shape[0], 16), densifies=True)

    def __call__(self, values: Array) -> tuple[Array, Array]:
        rows = self.backend.dense(self.backend.shifted(values, self.shift, DOUBLE)) - self.offset
        if self.factors is not None:
            rows *= self.factors
        scores = rows @ self.axes.T
        rows -= scores @ self.axes
        return scores, rows
