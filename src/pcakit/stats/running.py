"""The state of a fit that sees each row once: a weight, a mean and an R factor, all of which merge exactly."""

from dataclasses import dataclass

import numpy as np

from pcakit.kernels import lapack
from pcakit.passes.source import ROWS, Source
from pcakit.passes.view import CentredView
from pcakit.passes.weights import RowWeights


@dataclass(frozen=True)
class Running:
    rows: int
    #: Σw, and Σ wᵢ·wⱼ over i ≠ j as a share of its square, which could overflow.
    weight: float
    pairs: float
    #: The mean is shift + offset, to keep its digits.
    shift: np.ndarray
    offset: np.ndarray
    #: FᵀF is the weighted, centred cross-product. Unlike that product, F keeps the small variances.
    factor: np.ndarray

    @classmethod
    def of(cls, source: Source, weights: np.ndarray | None) -> "Running":
        """Of one batch, which has some positive weight."""
        rows = RowWeights.of(weights, source.shape[0])
        view = CentredView(source, weights=rows)
        with source.turn():
            factor = source.backend.get(view.triangular(ROWS))
        total = float(source.shape[0] if weights is None else weights.sum())
        unit, moments = total / rows.count, view.moments
        factor = factor * (np.sqrt(unit) * (moments.squares > 0))
        return cls(rows.count, total, rows.divisor / rows.count, moments.shift, moments.offset, factor)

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
        return Running(self.rows + other.rows, total, pairs, shift, (self.shift - shift) + offset, factor)

    def normalised(self) -> tuple[np.ndarray, RowWeights]:
        """The factor for weights that sum to the number of rows, with a row for each component that may be kept."""
        unit, columns = self.weight / self.rows, self.factor.shape[1]
        spare = max(0, min(self.rows, columns) - len(self.factor))
        factor = np.vstack([self.factor / np.sqrt(unit), np.zeros((spare, columns))])
        return factor, RowWeights(self.rows, self.pairs * self.rows)
