"""Passes that measure the columns as they go, so that centring and scaling cost no pass of their own."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pcakit.kernels.host import DOUBLE, SINGLE, Array
from pcakit.passes.kernels import Kernels, OutOfRangeError, Part
from pcakit.passes.moments import HARMLESS_OFFSET, Moments, centred_squares, column_factors, shift_from
from pcakit.passes.source import COLUMNS, ROWS, Block, Source, Sweep
from pcakit.passes.weights import RowWeights

#: A tile of this many entries stays in a core's own cache.
CACHED_ENTRIES = 2**17
_SAMPLE_ENTRIES, _SAMPLE_ROWS = 2**17, 16


class _Range(NamedTuple):
    """What the arithmetic of a type can bear."""

    #: The square of an offset, in variances, beyond which a pass is repeated with a better shift.
    offset: float
    #: The mean squares that neither underflow nor overflow.
    least: float
    most: float


_RANGES = {SINGLE: _Range(32, 1e-24, 1e24), DOUBLE: _Range(1e3, 1e-280, 1e290)}


class MeasuredSource:
    """A source with what is known of its columns, and the kernels that follow from that.

    The first pass also measures the columns, and is repeated if it shows that its shift or its precision would not do.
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
            sweep = Sweep(axis, max(16, CACHED_ENTRIES // self.order(axis)))
            self._fold(sweep, DOUBLE, lambda kernels: (kernels.measure, kernels.add))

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
            elif not thin and dtype == SINGLE and backend.shifts_freely and not self._moments.shift.any():
                # A float32 cross-product has no digits to spare for an offset that earlier passes could bear.
                self._moments = self._moments.reshifted(True, self.source.dtype)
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
