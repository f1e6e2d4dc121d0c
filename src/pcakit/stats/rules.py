"""Rules for the number of components."""

from abc import abstractmethod

import numpy as np

from pcakit.errors import DataError
from pcakit.passes.view import CentredView
from pcakit.solvers.goal import Choice

_DRAWS, _PERCENTILE = 100, 95
#: Parallel analysis decomposes a hundred matrices; past this many operations it would run for hours.
_MOST_PARALLEL_FLOPS = 2e14


class Rule(Choice):
    def check(self, shape: tuple[int, int]) -> None:
        """Refuse, before any pass, a shape that the rule cannot serve."""


class _Threshold(Rule):
    """Keeps the leading values, up to the first that is not above its threshold."""

    @abstractmethod
    def thresholds(self, view: CentredView) -> np.ndarray:
        """One for each rank."""

    def count(self, values: np.ndarray, view: CentredView) -> int:
        # A value that equals its threshold but for rounding is not above it.
        above = values > self.thresholds(view)[: len(values)] * (1 + 1e-12)
        return len(values) if above.all() else int(np.argmin(above))

    def needed(self, values: np.ndarray, view: CentredView) -> int:
        return self.count(values, view) + 1


class Kaiser(_Threshold):
    """Variances above the mean variance of a varying column."""

    def thresholds(self, view: CentredView) -> np.ndarray:
        return np.full(max(view.shape), view.total / (np.count_nonzero(view.squares) or 1))


class Parallel(_Threshold):
    """Horn: variances above those of independent normal columns with the data's own variances."""

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed
        self._found: tuple[CentredView, np.ndarray] | None = None

    def check(self, shape: tuple[int, int]) -> None:
        if _DRAWS * min(shape) ** 2 * (shape[1] + 6 * min(shape)) > _MOST_PARALLEL_FLOPS:
            raise DataError(
                f"Parallel analysis of {shape[0]:,} × {shape[1]:,} would take hours. "
                "Use 'gavish-donoho', 'kaiser' or a share of variance."
            )

    def thresholds(self, view: CentredView) -> np.ndarray:
        if self._found is None or self._found[0] is not view:
            squares = view.squares[view.squares > 0]
            freedom = max(1, round(view.weights.effective_count) - view.center)
            random = np.random.default_rng(self._seed)
            with view.backend.all_cores(4 * min(freedom, len(squares))):
                draws = [_noise_spectrum(squares, freedom, random) for _ in range(_DRAWS)]
            levels = np.percentile(draws, _PERCENTILE, axis=0)
            self._found = view, np.pad(levels, (0, max(view.shape) - len(levels)), constant_values=np.inf)
        return self._found[1]


def _noise_spectrum(squares: np.ndarray, freedom: int, random: np.random.Generator) -> np.ndarray:
    """The eigenvalues of one draw, in time and memory that do not grow with the number of rows."""
    columns = len(squares)
    order = min(freedom, columns)
    product = np.zeros((order, order))
    step = max(1, 2**21 // max(order, 1))
    for start in range(0, columns, step):
        # Bartlett: the R factor of normal noise has χ on its diagonal and normal noise above it.
        place = np.arange(start, min(start + step, columns))
        factor = np.triu(random.standard_normal((order, len(place))), 1 - start)
        diagonal = place[place < order]
        factor[diagonal, diagonal - start] = np.sqrt(random.chisquare(freedom - diagonal))
        factor *= np.sqrt(squares[place] / np.einsum("ij,ij->j", factor, factor))
        product += factor @ factor.T
    return np.linalg.eigvalsh(product)[::-1]


class GavishDonoho(Rule):
    """Singular values above ω(β) times their median: the best hard threshold under noise of unknown level."""

    whole_spectrum = True

    def count(self, values: np.ndarray, view: CentredView) -> int:
        sides = view.weights.count, int(np.count_nonzero(view.squares))
        if not min(sides):
            return 0
        singular_values = np.sqrt(np.pad(values, (0, min(sides) - len(values))))
        return int(np.count_nonzero(singular_values > omega(min(sides) / max(sides)) * np.median(singular_values)))


def omega(ratio: float) -> float:
    """Gavish and Donoho's λ(β) over the root of the Marchenko–Pastur median."""
    optimal = 2 * (ratio + 1) + 8 * ratio / (ratio + 1 + np.sqrt(ratio**2 + 14 * ratio + 1))
    # With x = 1 + β − 2√β·cos θ, the density is proportional to sin²θ / x, which is smooth.
    edges = np.linspace(0, np.pi, 4001)
    middles = (edges[1:] + edges[:-1]) / 2
    mass = np.cumsum(np.sin(middles) ** 2 / (1 + ratio - 2 * np.sqrt(ratio) * np.cos(middles)))
    median = 1 + ratio - 2 * np.sqrt(ratio) * np.cos(np.interp(mass[-1] / 2, mass, edges[1:]))
    return float(np.sqrt(optimal / median))


class Minka(Rule):
    """The rank of greatest evidence under probabilistic PCA, by Laplace's approximation (Minka, 2000)."""

    whole_spectrum = True

    def check(self, shape: tuple[int, int]) -> None:
        if shape[0] < shape[1]:
            raise DataError(
                f"n_components='mle' is only supported if n_samples >= n_features, but the data are {shape[0]:,} × "
                f"{shape[1]:,}. Use 'parallel', 'gavish-donoho', 'kaiser' or a share of variance."
            )

    def count(self, values: np.ndarray, view: CentredView) -> int:
        from scipy.special import gammaln

        rows, columns = view.weights.effective_count, int(np.count_nonzero(view.squares))
        rank = int(np.count_nonzero(values))
        if rank < min(columns, view.rank_bound) or rank < 2:
            return rank  # no noise at all is left beyond it, which has unbounded evidence
        columns = rank
        values = values[:rank] / values[0]
        ranks = np.arange(1, columns)
        noise = np.cumsum(values[::-1])[::-1][1:] / (columns - ranks)
        halves = (columns - ranks + 1) / 2
        prior = np.cumsum(gammaln(halves) - np.log(np.pi) * halves - np.log(2))
        likelihood = -rows / 2 * (np.cumsum(np.log(values[:-1])) + (columns - ranks) * np.log(noise))
        parameters = columns * ranks - ranks * (ranks + 1) / 2

        # The Hessian's determinant is a product over pairs of components, built up one rank at a time.
        curvature, pairs = np.empty(columns - 1), 0.0
        with np.errstate(divide="ignore", invalid="ignore"):
            for last in range(columns - 1):
                pairs += np.log(values[last] - values[last + 1 :]).sum()
                pairs += np.log(1 / values[last] - 1 / values[:last]).sum()
                with_noise = np.log(1 / noise[last] - 1 / values[: last + 1]).sum()
                curvature[last] = pairs + (columns - last - 1) * with_noise + parameters[last] * np.log(rows)
        evidence = (
            prior + likelihood + (parameters + ranks) / 2 * np.log(2 * np.pi) - (curvature + ranks * np.log(rows)) / 2
        )
        # The approximation fails from the first tie on, where the Hessian is singular.
        distinct = np.logical_and.accumulate(values[:-1] - values[1:] > 1e-10 * values[:-1])
        if 0 < distinct.sum() < len(distinct) and np.ptp(values[distinct.sum() :]) <= 1e-10 * values[-1]:
            return int(distinct.sum())  # what follows is perfectly even noise
        return int(np.argmax(evidence[distinct])) + 1 if distinct.any() else 0


def rules(seed: int = 0) -> dict[str, Rule]:
    return {"kaiser": Kaiser(), "parallel": Parallel(seed), "gavish-donoho": GavishDonoho(), "mle": Minka()}
