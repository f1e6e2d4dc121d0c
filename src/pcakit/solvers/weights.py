"""How much each row counts."""

from collections import Counter
from typing import NamedTuple

import numpy as np


class RowWeights(NamedTuple):
    #: The rows whose weight is not zero.
    rows: int
    #: What a sum of squares is divided by to give a variance: Σw − Σw²/Σw, which is n − 1 for equal weights.
    divisor: float
    #: One for each row, summing to `rows`; None where all are 1, or where the rows are gone.
    values: np.ndarray | None = None
    #: Where the rows are gone, as after `partial_fit`: what `weight_histogram` gave for them.
    histogram: Counter[int] | None = None

    @classmethod
    def of(cls, weights: np.ndarray | None, rows: int) -> "RowWeights":
        """From weights that are not negative, of which at least one is positive; None for equal ones."""
        if weights is None or weights.min() == weights.max():
            return cls(rows, rows - 1)
        weights = weights / weights.max()
        count = int(np.count_nonzero(weights))
        weights *= count / weights.sum()
        # The divisor as 2·Σᵢ₍ⱼ wᵢ·wⱼ / Σw, which does not cancel where one weight outweighs the rest.
        return cls(count, 2 * float(weights[1:] @ np.cumsum(weights[:-1])) / count, weights)

    @property
    def effective_rows(self) -> float:
        return effective_rows(self.rows, self.divisor)

    def groups(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows in groups of nearly equal weight, heaviest first: each group's relative weight, and its size."""
        histogram = self.histogram or weight_histogram(self.values, self.rows)
        levels, sizes = np.array(sorted(histogram.items(), reverse=True)).T
        return 2.0 ** ((levels - levels[0]) / 2), sizes


def effective_rows(rows: int, divisor: float) -> float:
    """Kish's (Σw)² / Σw²: the number of equally weighted rows that would be as informative."""
    return rows / (rows - divisor)


def weight_histogram(weights: np.ndarray | None, rows: int) -> Counter[int]:
    """How many rows have a weight near each power of √2."""
    if weights is None:
        return Counter({0: rows})
    levels, sizes = np.unique(np.rint(2 * np.log2(weights[weights > 0])).astype(int), return_counts=True)
    return Counter(dict(zip(levels.tolist(), sizes.tolist(), strict=True)))
