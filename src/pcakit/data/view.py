"""The centred view: Z = √weights · (X − mean) · factors, which is all that a solver sees and is never formed."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from pcakit.backend.host import DOUBLE, SINGLE, Array
from pcakit.data.kernels import Kernels, OutOfRangeError, Part
from pcakit.data.moments import HARMLESS_OFFSET, Moments, centred_squares, column_factors, shift_from
from pcakit.data.source import COLUMNS, ROWS, Block, Source, Sweep
from pcakit.data.weights import RowWeights

__all__ = ["COLUMNS", "ROWS", "CentredView", "OutOfRangeError"]

#: A tile of this many entries stays in a core's own cache.
_CACHED_ENTRIES = 2**17
#: A cross-product's tile is long enough to outweigh adding it up, and short enough for its float32 sums.
_CROSS_LENGTH = 4096
_SAMPLE_ENTRIES, _SAMPLE_ROWS = 2**17, 16
#: float32 pays only on a cross-product at least this wide, and of this many operations.
_SINGLE_WIDTH, _SINGLE_FLOPS = 48, 2e8


class _Range(NamedTuple):
    """What the arithmetic of a type can bear."""

    #: The square of an offset, in variances, beyond which a pass is repeated with a better shift.
    offset: float
    #: The mean squares that neither underflow nor overflow.
    least: float
    most: float


_RANGES = {SINGLE: _Range(32, 1e-24, 1e24), DOUBLE: _Range(1e3, 1e-280, 1e290)}


class CentredView:
    """Each product is one pass, over blocks of rows or of columns.

    Over ROWS the products are p-sized (ZᵀZ); over COLUMNS they are the n-sized ones of Zᵀ (ZZᵀ). The first pass also
    measures the columns, and is repeated if it shows that its shift or its precision would not do.
    """

    def __init__(
        self,
        source: Source,
        *,
        center: bool = True,
        scale: bool = False,
        weights: RowWeights | None = None,
        column_weights: np.ndarray | None = None,
        shift: np.ndarray | None = None,
    ) -> None:
        self.source = source
        self.shape = source.shape
        self.backend = source.backend
        self.budget = source.job.budget
        self.center = center
        self.scale = scale
        self.weights = weights or RowWeights.equal(source.shape[0])
        self.column_weights = column_weights
        self._row_roots = None if self.weights.values is None else np.sqrt(self.weights.values)
        self._column_roots = None if column_weights is None else np.sqrt(column_weights)
        self._shift = shift if center else None
        self._moments: Moments | None = None
        self._measured_in = SINGLE
        self._single_in_range = True
        #: Set with the moments: each column's multiplier, and its sum of squares in Z.
        self.factors: np.ndarray | None = None
        self.squares = np.empty(0)
        #: Their sum, and the most components that can have variance.
        self.total = 0.0
        self.rank_bound = 0

    def order(self, axis: int) -> int:
        """The size of the products over this axis."""
        return self.shape[1 - axis]

    @property
    def moments(self) -> Moments:
        assert self._moments is not None, "no pass has been made"
        return self._moments

    def measure(self, axis: int) -> None:
        """Find the moments, to float64 accuracy, if no pass has yet."""
        if self._moments is None or self._measured_in != DOUBLE:
            sweep = Sweep(axis, max(16, _CACHED_ENTRIES // self.order(axis)))
            self._fold(sweep, DOUBLE, lambda kernels: (kernels.measure, kernels.add))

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
        length = min(max(_CACHED_ENTRIES // order, 8 * order), _CROSS_LENGTH if order > 32 or rough else 2**30)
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
        sweep = Sweep(axis, max(_CACHED_ENTRIES // order, 6 * order), 24 * order**2, densifies=True)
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
            min(max(_CACHED_ENTRIES // order, 4 * basis.shape[0]), _CROSS_LENGTH),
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
        sweep = Sweep(axis, max(2 * _CACHED_ENTRIES // order, 8 * count), 8 * order * count)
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
        self.source.scan(Sweep(COLUMNS, max(4 * _CACHED_ENTRIES // self.shape[0], 2 * len(axes))), step, place)
        return axes

    def removed_squares(self, axis: int) -> np.ndarray:
        """What centring by algebra takes off the diagonal of a product, which still bears its rounding."""
        offset = self.moments.offset if self.factors is None else self.moments.offset * self.factors
        removed = self.moments.weight * offset**2
        return removed if axis == ROWS else np.full(self.shape[0], removed.sum() / self.shape[0])

    def _fold(
        self,
        sweep: Sweep,
        dtype: np.dtype,
        choose: Callable[[Kernels], tuple[Callable[[Block], Part], Callable[[Part, Part], Part]]],
        exact: bool = False,
        careful: bool = False,
    ) -> Array:
        while True:
            dtype = dtype if self._single_in_range else DOUBLE
            accuracy = DOUBLE if exact else dtype
            measuring = self._moments is None or accuracy.itemsize > self._measured_in.itemsize
            kernels = self._kernels(sweep.axis, dtype, measuring, exact and dtype == SINGLE)
            try:
                part = self.source.fold(sweep, *choose(kernels))
                if not measuring or self._accept(part.measured, accuracy, careful):
                    return part.result
            except OutOfRangeError:
                if dtype == DOUBLE:
                    raise
                self._single_in_range = False

    def _kernels(
        self, axis: int, dtype: np.dtype, measuring: bool, whole_numbers: bool = False, thin: bool = False
    ) -> Kernels:
        backend = self.backend
        guesses = self.center and backend.shifts_freely and self._row_roots is None
        if self._moments is not None:
            self._moments = self._reshifted(self._moments)
            if thin and not (unshifted := self._moments.unshifted()).far_columns(HARMLESS_OFFSET).any():
                self._moments = unshifted  # shifting would cost a product with few vectors as much as its arithmetic
            self._shift = self._moments.shift if self._moments.shift.any() else None
        elif self._shift is None and guesses and axis == ROWS:
            self._shift = self._guess_shift(dtype)

        def put(array: np.ndarray | None, dtype: np.dtype = DOUBLE) -> Array | None:
            return None if array is None else backend.put(array, dtype)

        return Kernels(
            backend=backend,
            axis=axis,
            dtype=dtype,
            stored=self.source.dtype,
            center=self.center,
            weight=self.weights.count,
            row_roots=put(self._row_roots, dtype),
            shift=put(self._shift),
            measuring=measuring,
            finds_shift=guesses and axis == COLUMNS and self._moments is None and self._shift is None,
            squares=None if measuring or axis == ROWS else put(self.moments.squares),
            scale_divisor=self.weights.divisor if self.scale else None,
            column_roots=put(self._column_roots),
            whole_numbers=whole_numbers,
        )

    def _sample(self) -> np.ndarray:
        return self.source.sample(min(256, max(_SAMPLE_ROWS, _SAMPLE_ENTRIES // self.shape[1])))

    def _guess_shift(self, dtype: np.dtype) -> np.ndarray | None:
        sample = self._sample()
        with np.errstate(all="ignore"):
            shift = shift_from(np, sample, self.source.dtype)
            # With no shift BLAS reads the data where they lie. Only float64 has digits to spare for that.
            saves_copy = dtype == DOUBLE and len(sample) < self.shape[0] // 16
            return None if saves_copy and (shift**2 < HARMLESS_OFFSET * sample.var(axis=0)).all() else shift

    def _exact_length(self, axis: int) -> int:
        """The longest tile whose sums of squares are likely to stay exact. The backend checks that they did."""
        sample = self._sample()
        squares = (sample - sample.mean(axis=0) * self.center) ** 2
        return int(0.6 * 2**24 / (squares.mean(axis=axis).max() + 1))

    def _reshifted(self, moments: Moments) -> Moments:
        far = moments.far_columns(HARMLESS_OFFSET)
        return moments.reshifted(far | self.backend.shifts_freely, self.source.dtype) if far.any() else moments

    def _accept(self, measured: list[Array], accuracy: np.dtype, careful: bool) -> bool:
        """Take the moments of a pass, and say whether the pass itself can stand."""
        joined = measured[0] if len(measured) == 1 else self.backend.xp.concat(measured, axis=1)
        shift, sums, squares = self.backend.get(joined)
        weight = self.weights.count
        if not self._in_range(shift, sums, squares, SINGLE):
            self._single_in_range = False
            if accuracy == SINGLE or not self._in_range(shift, sums, squares, DOUBLE):
                raise OutOfRangeError("The squares of the values overflow or underflow.")
        sums = sums * self.center
        moments = Moments(shift, sums / weight, centred_squares(sums, squares, weight), weight)
        if moments.far_columns(4 * HARMLESS_OFFSET if careful else _RANGES[accuracy].offset).any():
            better = self._reshifted(moments).shift
            if (better != shift).any():
                self._shift, self._moments = better, None
                return False
        self._moments, self._measured_in = moments, accuracy
        divisor = self.weights.divisor if self.scale else None
        self.factors = column_factors(np, moments.squares, divisor, self._column_roots)
        self.squares = moments.squares if self.factors is None else moments.squares * self.factors * self.factors
        self.total = float(self.squares.sum())
        self.rank_bound = min(weight - self.center, int(np.count_nonzero(self.squares)))
        return True

    def _in_range(self, shift: np.ndarray, sums: np.ndarray, squares: np.ndarray, dtype: np.dtype) -> bool:
        _, least, most = _RANGES[dtype]
        mean_squares = squares / self.weights.count
        if not mean_squares.max() < most:
            return False
        if mean_squares.min() > least:
            return True
        # Squares that underflowed to 0 look like a constant column's, but leave a trace in the sum or the shift.
        lost = (mean_squares <= least) & ((sums != 0) | (squares > 0) | ((shift != 0) & (np.abs(shift) < least**0.5)))
        negligible = dtype == DOUBLE and not self.scale and mean_squares.max() > least * 1e40
        return negligible or not lost.any()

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
    band = max(_CACHED_ENTRIES // len(row), len(row) // 64)
    for start in range(0, len(column), band):
        matrix[start : start + band] -= column[start : start + band, None] * row
