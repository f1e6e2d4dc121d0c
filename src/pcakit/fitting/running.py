"""The state of a fit that sees each row once: a weight, a mean and an R factor, all of which merge exactly."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from pcakit.fitting.fit import fit_rows
from pcakit.fitting.rows import Rows
from pcakit.fitting.settings import Settings
from pcakit.inputs.opening import open_input
from pcakit.kernels import lapack
from pcakit.kernels.host import ROWS
from pcakit.model.model import Model
from pcakit.passes.blockwise import Treatment
from pcakit.passes.centred import Centred, Origin
from pcakit.passes.source import Job, Source
from pcakit.solvers.weights import RowWeights, weight_histogram


class Running(NamedTuple):
    rows: int
    #: Σw, and Σ wᵢ·wⱼ over i ≠ j as a share of its square, which could overflow.
    weight: float
    pairs: float
    #: The mean is shift + offset, to keep its digits.
    shift: np.ndarray
    offset: np.ndarray
    #: FᵀF is the weighted, centred cross-product. Unlike that product, F keeps the small variances.
    factor: np.ndarray
    #: The widest type of the batches, and the `weight_histogram` of their rows.
    stored: np.dtype
    histogram: dict[int, int]
    weighted: bool

    @classmethod
    def of(cls, source: Source, weights: np.ndarray | None) -> "Running":
        """Of one batch, which has some positive weight."""
        rows = RowWeights.of(weights, source.shape[0])
        with source.turn():
            operator, factor = Centred(source, weights=rows).triangular(ROWS)
        moments = operator.moments
        assert moments is not None
        total = float(source.shape[0] if weights is None else weights.sum())
        factor = source.backend.get(factor) * (np.sqrt(total / rows.rows) * (moments.squares > 0))
        histogram, pairs = dict(weight_histogram(weights, rows.rows)), rows.divisor / rows.rows
        return cls(
            rows.rows,
            total,
            pairs,
            moments.shift,
            moments.offset,
            factor,
            source.stored,
            histogram,
            weights is not None,
        )

    def merged(self, other: "Running") -> "Running":
        total = self.weight + other.weight
        apart = (other.shift - self.shift) + (other.offset - self.offset)
        factor = np.vstack([self.factor, other.factor, apart * np.sqrt(self.weight / total * other.weight)])
        # A few spare rows save factorising again for every single row.
        if len(factor) > factor.shape[1] + max(8, factor.shape[1] // 8):
            factor = lapack.triangular(factor)
        offset = self.offset + apart * (other.weight / total)
        shift = self.shift + offset
        own, others = self.weight / total, other.weight / total
        pairs = self.pairs * own**2 + other.pairs * others**2 + 2 * own * others
        return Running(
            self.rows + other.rows,
            total,
            pairs,
            shift,
            (self.shift - shift) + offset,
            factor,
            np.promote_types(self.stored, other.stored),
            dict(Counter(self.histogram) + Counter(other.histogram)),
            self.weighted or other.weighted,
        )

    def model(self, settings: Settings) -> Model:
        """Of all the rows so far. The factor stands for them, with a row for each component that may be kept."""
        columns = self.factor.shape[1]
        spare = np.zeros((max(0, min(self.rows, columns) - len(self.factor)), columns))
        opened = open_input(np.vstack([self.factor / np.sqrt(self.weight / self.rows), spare]), Job())
        weights = RowWeights(self.rows, self.pairs * self.rows, histogram=Counter(self.histogram))
        rows = Rows(opened.source, origin=Origin(self.shift, self.offset, self.stored, is_mean=True), weights=weights)
        with opened.source.turn():
            return fit_rows(rows, settings, Treatment(False, settings.scale), opened, self.weighted).model
