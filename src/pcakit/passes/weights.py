"""How much each row counts."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class RowWeights:
    #: The rows whose weight is not zero.
    count: int
    #: What a sum of squares is divided by to give a variance: n − 1 for equal weights.
    divisor: float
    #: One for each row, summing to `count`; None where all are 1.
    values: np.ndarray | None = None

    @classmethod
    def equal(cls, rows: int) -> "RowWeights":
        return cls(rows, rows - 1)

    @classmethod
    def of(cls, weights: np.ndarray | None, rows: int) -> "RowWeights":
        return cls.equal(rows) if weights is None else cls.proportional_to(weights)

    @classmethod
    def proportional_to(cls, weights: np.ndarray) -> "RowWeights":
        """From non-negative weights, of which at least one is positive."""
        if weights.min() == weights.max():
            return cls.equal(len(weights))
        weights = weights / weights.max()
        count = int(np.count_nonzero(weights))
        weights *= count / weights.sum()
        # Σw − Σw²/Σw, in a form that does not cancel where one weight outweighs the rest.
        return cls(count, 2 * float(weights[1:] @ np.cumsum(weights[:-1])) / count, weights)

    @property
    def effective_count(self) -> float:
        """The number of equally weighted rows that would be as informative."""
        return self.count / (self.count - self.divisor)
