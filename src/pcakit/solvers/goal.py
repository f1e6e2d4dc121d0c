"""What a solver is asked for, and what it gives back. Eigenvalues here are sums of squares: variance × divisor."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcakit.kernels.host import DOUBLE, SINGLE, Array
from pcakit.passes.moments import EPS
from pcakit.passes.view import CentredView

#: A singular value at most this share of the largest is past the rank.
RANK_FLOOR = 50 * EPS
#: Below this order a direct solver wins whatever the count.
_SAMPLED_ORDER = 500


class Choice(ABC):
    """A way to decide how many components to keep, from the leading eigenvalues."""

    #: The count, where it is known before the data are seen.
    fixed: int | None = None
    #: Whether it needs every eigenvalue.
    whole_spectrum = False

    @abstractmethod
    def count(self, values: np.ndarray, view: CentredView) -> int:
        """The components to keep. Past the end of `values`, it is an estimate."""

    def likely(self, view: CentredView) -> int:
        """A guess at the count before any pass, for the plan."""
        return min(view.shape) // 3 if self.fixed is None else self.fixed

    def needed(self, values: np.ndarray, view: CentredView) -> int:
        """How many leading eigenvalues must be accurate for `count` to be right."""
        return min(view.shape) if self.whole_spectrum else self.count(values, view)


class Count(Choice):
    def __init__(self, count: int) -> None:
        self.fixed: int = count

    def count(self, values: np.ndarray, view: CentredView) -> int:
        return self.fixed


class Share(Choice):
    """The fewest components that exceed a share of the variance."""

    def __init__(self, share: float) -> None:
        self.share = share
        self.whole_spectrum = share == 1

    def likely(self, view: CentredView) -> int:
        """A sample shows a small count well, and of a large one only that it is large."""
        shares = view.sampled_shares() if min(view.shape) >= _SAMPLED_ORDER else np.empty(0)
        count = int(np.searchsorted(np.cumsum(shares), self.share)) + 1
        return count + count // 2 if count <= len(shares) / 5 else super().likely(view)

    def count(self, values: np.ndarray, view: CentredView) -> int:
        if self.whole_spectrum or not len(values):
            return max(1, int(np.count_nonzero(values)))
        # A sum that equals the target but for rounding does not exceed it.
        target = self.share * view.total * (1 + 1e-12)
        reached = np.cumsum(values)
        if reached[-1] > target:
            return int(np.argmax(reached > target)) + 1
        # The values to come lie between those just found and the mean of all that are left.
        left = max(view.total - reached[-1], 0) / max(view.rank_bound - len(values), 1)
        typical = max(np.sqrt(values[len(values) // 2]) * np.sqrt(left), EPS * target, np.finfo(float).tiny)
        return len(values) + 1 + int(min((target - reached[-1]) / typical, min(view.shape)))


class Promise(NamedTuple):
    """The relative errors allowed in a variance and in ‖Cv − λv‖, and the type of the results."""

    variance: float
    residual: float
    dtype: np.dtype

    @classmethod
    def for_input(cls, stored: np.dtype, tol: float | None = None) -> "Promise":
        single = stored.kind == "f" and stored.itemsize <= 4
        variance, residual = (1e-4, 1e-3) if single else (1e-9, 1e-6)
        return cls(max(variance, tol or 0), max(residual, tol or 0), SINGLE if single else DOUBLE)

    @property
    def allows_single(self) -> bool:
        return self.variance >= 1e-5


@dataclass(frozen=True)
class Goal:
    view: CentredView
    choice: Choice
    promise: Promise
    seed: int = 0

    def needed(self, values: np.ndarray) -> int:
        return min(self.choice.needed(values, self.view), self.view.rank_bound)


class Solution(NamedTuple):
    """Leading eigenpairs of ZᵀZ or ZZᵀ, within the promise."""

    #: Falling. Those beyond the vectors are outside the promise, and are given only where all of them are known.
    values: np.ndarray
    #: As rows.
    vectors: Array
    #: An estimate of the largest ‖Cv − λv‖ / λ.
    residual: float
    #: The type of the arithmetic that sufficed.
    precision: np.dtype = DOUBLE
    #: What it took beyond the plan.
    remark: str = ""


class Abandoned(Exception):
    """A solver stops, because it cannot keep the promise or another would be faster."""

    def __init__(self, why: str, *, imprecise: bool) -> None:
        super().__init__(why)
        self.imprecise = imprecise
