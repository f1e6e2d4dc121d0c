"""Hotelling's T² and the residual Q of rows, and their limits."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from pcakit.errors import DataError
from pcakit.kernels.host import HOST
from pcakit.passes.source import Block, Source
from pcakit.passes.view import CentredView, OutOfRangeError
from pcakit.passes.weights import RowWeights
from pcakit.solvers.decompose import decompose
from pcakit.solvers.goal import Choice, Count, Goal
from pcakit.stats.meaning import largest, ratio
from pcakit.stats.projection import Centring, Residuals

CROSS_VALIDATED, JACKSON_MUDHOLKAR = METHODS = ("cross-validated", "jackson-mudholkar")

_FOLDS = 10
#: Up to this many rows, each is left out in turn.
_LEAVE_ONE_OUT = 64


@dataclass(frozen=True)
class Limits:
    """What the limit of Q for new rows is worked out from, at any confidence."""

    method: str
    #: Cross-validated: the mean and standard deviation of Q.
    #: Jackson–Mudholkar: θ₁, θ₂/θ₁² and θ₃/θ₁³, for θᵢ the sum of the i-th powers of the variances left out.
    parameters: tuple[float, ...]

    def for_complete_rows(self, columns: int, components: int, gap_share: float) -> "Limits":
        """An imputed cell leaves next to nothing out, so rows with gaps show only part of a complete row's Q."""
        growth = (columns - components) / max(columns * (1 - gap_share) - components, 1)
        first, *rest = self.parameters
        return Limits(self.method, (growth * first, *([growth * rest[0]] if self.method == CROSS_VALIDATED else rest)))

    def q(self, confidence: float) -> float:
        from scipy.special import ndtri

        if self.method == CROSS_VALIDATED:
            mean, deviation = self.parameters
            return matched_chi2_limit(mean, deviation, confidence)
        total, second, third = self.parameters
        # h₀ keeps its sign: with its magnitude instead, a negative one gives the lower tail.
        power = 1 - 2 * third / (3 * second**2) or 1e-12
        step = power * (ndtri(confidence) * np.sqrt(2 * second) + second * (power - 1))
        if step <= -1:
            raise DataError("The Jackson–Mudholkar limit does not exist for these variances. Fit with limits=True.")
        return float(total * np.exp(np.log1p(step) / power))


class Distances(NamedTuple):
    t2: np.ndarray
    q: np.ndarray
    #: The squared length of each row's scores.
    kept: np.ndarray


def distances(source: Source, residuals: Residuals, variances: np.ndarray) -> Distances:
    source.job.budget.require(48 * source.shape[0], "T² and Q of every row", "Check fewer rows at a time (--rows).")
    inverse = ratio(np.ones(1), variances)
    parts: list[np.ndarray] = []
    source.scan(residuals.sweep, partial(_distances, residuals, inverse), parts.append)
    return Distances(*np.concatenate(parts, axis=1))


def _distances(residuals: Residuals, inverse: np.ndarray, block: Block) -> np.ndarray:
    backend = residuals.backend
    scores, left = residuals(block.values)
    squares = backend.get(scores) ** 2
    q = backend.get(backend.xp.einsum("ij,ij->i", left, left))
    return np.stack([squares @ inverse, q, squares.sum(axis=1)])


def q_shares(residuals: Residuals, values: np.ndarray) -> np.ndarray:
    """Each column's share of each row's Q."""
    squares = residuals.backend.get(residuals(values)[1]) ** 2
    return ratio(squares, squares.sum(axis=1, keepdims=True))


def leading_columns(
    residuals: Residuals, variances: np.ndarray, rows: np.ndarray, by_t2: np.ndarray, most: int, block: Block
) -> dict[int, list[tuple[int, float]]]:
    """For those of the rising `rows` that are in the block, the columns with the largest shares of Q or of T²."""
    here, backend = slice(*np.searchsorted(rows, (block.rows.start, block.rows.stop))), residuals.backend
    if here.start == here.stop:
        return {}
    local = rows[here] - block.rows.start
    scores, left = map(backend.get, residuals(block.values[backend.put(local, local.dtype)]))
    within = ratio(scores, np.sqrt(variances)) @ backend.get(residuals.axes)
    squares = np.where(by_t2[here, None], within, left) ** 2
    shares = ratio(squares, squares.sum(axis=1, keepdims=True))
    return {
        int(row): [(int(column), float(share[column])) for column in largest(share, most)]
        for row, share in zip(rows[here], shares, strict=True)
    }


def kept_and_left(source: Source, residuals: Residuals, skip_gaps: bool) -> tuple[float, float]:
    """The sums of squares inside and outside the components, over all rows."""

    def step(block: Block) -> np.ndarray:
        squares = _distances(residuals, np.zeros(residuals.axes.shape[0]), block)[:0:-1]
        return (np.nansum if skip_gaps else np.sum)(squares, axis=1)

    kept, left = source.fold(residuals.sweep, step, HOST.add)
    if not np.isfinite(left):
        raise OutOfRangeError("The data hold NaN or infinity.")
    return float(kept), float(left)


def t2_limit(rows: float, components: int, confidence: float, training: bool) -> float:
    """Beta for the rows that were fitted, F for new ones."""
    from scipy.special import betaincinv, fdtri

    if not components:
        return 0.0
    if training:
        return float((rows - 1) ** 2 / rows * betaincinv(components / 2, (rows - components - 1) / 2, confidence))
    scale = components * (rows**2 - 1) / (rows * (rows - components))
    return float(scale * fdtri(components, rows - components, confidence))


def matched_chi2_limit(mean: float, deviation: float, confidence: float) -> float:
    """The quantile of the scaled χ² that has this mean and standard deviation."""
    from scipy.special import gammaincinv

    if deviation <= 1e-9 * mean:
        return mean * (1 + 1e-8)
    shape = (mean / deviation) ** 2
    return float(mean * gammaincinv(shape, confidence) / shape)


def mean_and_deviation(q: np.ndarray, weights: RowWeights) -> tuple[float, float]:
    mean = float(np.average(q, weights=weights.values))
    spread = np.average((q / (mean or 1) - 1) ** 2, weights=weights.values) * weights.count / weights.divisor
    return mean, mean * float(np.sqrt(spread))


def find_limits(method: str, goal: Goal, count: int, view_with: Callable[[RowWeights], CentredView]) -> Limits:
    """For a fit that kept `count` components. `view_with` gives the fit's view under other row weights."""
    if method == JACKSON_MUDHOLKAR:
        left = decompose(Goal(goal.view, _ValuesOnly(), goal.promise)).spectrum[count:] / goal.view.weights.divisor
        total = float(left.sum())
        return Limits(method, (total, float(((left / total) ** 2).sum()), float(((left / total) ** 3).sum())))

    rows = goal.view.weights.count
    if rows < count + 3:
        raise DataError(f"Cross-validating {count} components needs {count + 3} rows. Keep fewer components (-k).")
    # Each fold must leave enough rows to fit the components.
    folds = rows if rows <= _LEAVE_ONE_OUT else max(_FOLDS, -(-2 * rows // (rows - count - 1)))
    mean, deviation, fitted = _held_out_q(goal, count, view_with, min(folds, rows))
    if folds < rows and mean - fitted > deviation / 2:
        # A model of fewer rows leaves more out, by an amount in proportion to 1 / rows, which on wide data is as
        # large as the spread of Q. Folds twice the size measure that amount, and it is taken off.
        coarse = _held_out_q(goal, count, view_with, folds // 2)[0]
        corrected = mean - max(coarse - mean, 0) / (folds - 1) / (1 / (folds // 2 - 1) - 1 / (folds - 1))
        corrected = max(corrected, (mean + fitted) / 2)
        mean, deviation = corrected, deviation * corrected / mean
    return Limits(method, (mean, deviation))


def _held_out_q(
    goal: Goal, count: int, view_with: Callable[[RowWeights], CentredView], folds: int
) -> tuple[float, float, float]:
    """The mean and deviation of Q for rows that a model has not seen, and its mean for those that it has."""
    weights, source = goal.view.weights, goal.view.source
    values = np.ones(source.shape[0]) if weights.values is None else weights.values
    fold = np.full(len(values), -1)
    fold[values > 0] = np.random.default_rng(goal.seed).permutation(weights.count) % folds
    held_out, fitted = np.zeros(len(values)), 0.0
    for number in range(folds):
        others = values * (fold != number)
        view = view_with(RowWeights.proportional_to(others))
        found = decompose(Goal(view, Count(count), goal.promise, goal.seed))
        residuals = Residuals.of(Centring.of(view), found.axes[found.values > 0], source.backend, source.dtype)
        q = distances(source, residuals, found.values[found.values > 0]).q
        held_out[fold == number] = q[fold == number]
        fitted += float(np.average(q, weights=others)) / folds
    return *mean_and_deviation(held_out, weights), fitted


class _ValuesOnly(Choice):
    whole_spectrum = True

    def count(self, values: np.ndarray, view: CentredView) -> int:
        return 1
