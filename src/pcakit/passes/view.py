"""The centred view: Z = √weights · (X − mean) · factors, which is all that a solver sees and is never formed."""

from functools import partial

import numpy as np

from pcakit.kernels.host import DOUBLE, SINGLE, Array
from pcakit.passes.kernels import OutOfRangeError
from pcakit.passes.measured import CACHED_ENTRIES, MeasuredSource
from pcakit.passes.source import COLUMNS, ROWS, Sweep

__all__ = ["COLUMNS", "ROWS", "CentredView", "OutOfRangeError"]

#: A cross-product's tile is long enough to outweigh adding it up, and short enough for its float32 sums.
_CROSS_LENGTH = 4096
#: float32 pays only on a cross-product at least this wide, and of this many operations.
_SINGLE_WIDTH, _SINGLE_FLOPS = 48, 2e8


class CentredView(MeasuredSource):
    """Each product is one pass, over blocks of rows or of columns.

    Over ROWS the products are p-sized (ZᵀZ); over COLUMNS they are the n-sized ones of Zᵀ (ZZᵀ).
    """

    def sampled_shares(self) -> np.ndarray:
        """The falling shares of variance of a small sample of rows and columns. It is not a pass."""
        sample = self.source.sample(max(2, min(150, self.budget.cap(2**26, 0.1) // (8 * self.shape[1]))), 600)
        with np.errstate(all="ignore"):
            sample = sample - sample.mean(axis=0) * self.center
            sample = np.nan_to_num(sample / np.abs(sample).max(axis=0 if self.scale else None), posinf=0, neginf=0)
        values = np.linalg.eigvalsh(sample @ sample.T)[::-1]
        return values / (values.sum() or 1)

    def gains_from_single(self, axis: int) -> bool:
        """Whether a cross-product in float32 would be faster, and round as the error bounds assume."""
        order = self.order(axis)
        large = order >= _SINGLE_WIDTH and order * self.shape[0] * self.shape[1] >= _SINGLE_FLOPS
        return large and self.backend.single_is_faithful and self.backend.shifts_freely and self._single_in_range

    def has_exact_single(self, axis: int) -> bool:
        """Whether tiles are small whole numbers, whose float32 products are exact."""
        unscaled = axis == ROWS or not (self.scale or self.column_weights is not None)
        small = self.source.dtype.itemsize == 1 and self._row_roots is None
        return small and unscaled and self.gains_from_single(axis)

    def cross_product(self, axis: int, rough: bool) -> tuple[Array, np.dtype]:
        """ZᵀZ or ZZᵀ in float64, and the type whose rounding it bears: float32 only if `rough`."""
        order, backend = self.order(axis), self.backend
        exact = self.has_exact_single(axis)
        dtype = SINGLE if exact or rough else DOUBLE
        length = min(max(CACHED_ENTRIES // order, 8 * order), _CROSS_LENGTH if order > 32 or rough else 2**30)
        if exact:
            length = min(length, self._exact_length(axis))
        product = self._fold(
            Sweep(axis, length, 8 * order**2), dtype, lambda kernels: (kernels.cross, kernels.add), exact
        )
        product = backend.put(product)
        if axis == COLUMNS:
            self._centre_gram(product)
        else:
            if self.center:
                offset = backend.put(self.moments.offset)
                _subtract_outer(product, offset * self.moments.weight, offset)
            if self.factors is not None:
                factors = backend.put(self.factors)
                product *= factors
                product *= factors[:, None]
        return product, SINGLE if dtype == SINGLE and self._single_in_range and not exact else DOUBLE

    def triangular(self, axis: int) -> Array:
        """A matrix R of at most `order(axis)` rows, with RᵀR = ZᵀZ or ZZᵀ, found without squaring."""
        order = self.order(axis)
        sweep = Sweep(axis, max(CACHED_ENTRIES // order, 6 * order), 24 * order**2, densifies=True)
        factor = self._fold(sweep, DOUBLE, lambda kernels: (kernels.triangular, kernels.stack), careful=True)
        if axis == COLUMNS:
            return factor
        if self.center:
            if self.backend.get(factor[1:, 0]).any():  # stacked factors that were never merged
                factor = self.backend.triangular(factor)
            factor = factor[1:, 1:]
        return factor if self.factors is None else factor * self.backend.put(self.factors)

    def cross_product_in(self, axis: int, basis: Array) -> Array:
        """B·ZᵀZ·Bᵀ or B·ZZᵀ·Bᵀ for a basis as rows, multiplied by the basis before it is squared."""
        self.measure(axis)
        order, kernels = self.order(axis), self._kernels(axis, DOUBLE, measuring=False)
        step = partial(kernels.cross_of_scores, *self._operands(axis, basis, DOUBLE))
        sweep = Sweep(
            axis,
            min(max(CACHED_ENTRIES // order, 4 * basis.shape[0]), _CROSS_LENGTH),
            16 * basis.shape[0] ** 2,
            densifies=True,
        )
        return self.source.fold(sweep, step, kernels.add).result

    def product(self, axis: int, vectors: Array, rough: bool) -> Array:
        """vectors·ZᵀZ or vectors·ZZᵀ, for vectors as rows; if `rough`, in float32 where the range allows."""
        self.measure(axis)
        backend, order, count = self.backend, self.order(axis), vectors.shape[0]
        dtype = SINGLE if rough and self._single_in_range else DOUBLE
        kernels = self._kernels(axis, dtype, measuring=False, thin=True)
        step = partial(kernels.product, *self._operands(axis, vectors, dtype))
        sweep = Sweep(axis, max(2 * CACHED_ENTRIES // order, 8 * count), 8 * order * count)
        part = self.source.fold(sweep, step, kernels.add)
        images = backend.put(part.result).T
        if axis == COLUMNS:
            return self._centred(images)
        if self.center:
            images -= part.drift[:, None] * backend.put(self.moments.offset)
        return self._times_factors(images)

    def map_back(self, left: Array, dtype: np.dtype) -> np.ndarray:
        """left·Z on the host: for left singular vectors over their singular values, the axes."""
        axes = np.empty((left.shape[0], self.shape[1]), dtype)

        def place(part: tuple[slice, np.ndarray]) -> None:
            axes[:, part[0]] = part[1]

        kernels = self._kernels(COLUMNS, dtype, measuring=False, thin=len(axes) < 64)
        step = partial(kernels.map_back, self.backend.put(self._centred(left), dtype))
        self.source.scan(Sweep(COLUMNS, max(4 * CACHED_ENTRIES // self.shape[0], 2 * len(axes))), step, place)
        return axes

    def removed_squares(self, axis: int) -> np.ndarray:
        """What centring by algebra takes off the diagonal of a product, which still bears its rounding."""
        offset = self.moments.offset if self.factors is None else self.moments.offset * self.factors
        removed = self.moments.weight * offset**2
        return removed if axis == ROWS else np.full(self.shape[0], removed.sum() / self.shape[0])

    def _exact_length(self, axis: int) -> int:
        """The longest tile whose sums of squares are likely to stay exact. The backend checks that they did."""
        sample = self._sample()
        squares = (sample - sample.mean(axis=0) * self.center) ** 2
        return int(0.6 * 2**24 / (squares.mean(axis=axis).max() + 1))

    def _operands(self, axis: int, vectors: Array, dtype: np.dtype) -> tuple[Array, Array | None]:
        """Rows of vectors as the columns that tiles are multiplied by, and what centres the result."""
        backend, centre = self.backend, None
        vectors = self._centred(vectors) if axis == COLUMNS else self._times_factors(vectors)
        if axis == ROWS and self.center:
            centre = backend.put(vectors @ backend.put(self.moments.offset), dtype)
        # Flattening lays the columns out row by row, which BLAS and SciPy's sparse products take fastest.
        return backend.put(vectors, dtype).T.reshape(-1).reshape(vectors.shape[::-1]), centre

    def _unit_roots(self) -> Array:
        """The unit vector that centring removes from every column."""
        roots = self.backend.ones(self.shape[0]) if self._row_roots is None else self.backend.put(self._row_roots)
        return roots / self.weights.count**0.5

    def _centred(self, vectors: Array) -> Array:
        if not self.center:
            return vectors
        unit = self._unit_roots()
        return vectors - (vectors @ unit)[:, None] * unit

    def _centre_gram(self, gram: Array) -> None:
        if self.center:
            unit = self._unit_roots()
            image = gram @ unit
            image -= unit * (unit @ image / 2)
            _subtract_outer(gram, unit, image)
            _subtract_outer(gram, image, unit)

    def _times_factors(self, vectors: Array) -> Array:
        return vectors if self.factors is None else vectors * self.backend.put(self.factors)


def _subtract_outer(matrix: Array, column: Array, row: Array) -> None:
    """In place and by bands, since the matrix may be the largest thing in memory."""
    band = max(CACHED_ENTRIES // len(row), len(row) // 64)
    for start in range(0, len(column), band):
        matrix[start : start + band] -= column[start : start + band, None] * row
