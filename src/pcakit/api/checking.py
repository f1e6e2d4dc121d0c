"""`pcakit.check`: which rows are odd, and because of which columns."""

from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np

from pcakit.api import arguments
from pcakit.api.faults import locating_bad_cells
from pcakit.api.inputs import Input
from pcakit.api.model import Model, model_of, require_something_left
from pcakit.api.results import like_input
from pcakit.errors import DataError, OptionError
from pcakit.formats.writers.result import Result
from pcakit.kernels.host import DOUBLE
from pcakit.messages import counted
from pcakit.passes.source import Block, Job
from pcakit.passes.view import OutOfRangeError
from pcakit.passes.weights import RowWeights
from pcakit.stats import outliers
from pcakit.stats.projection import Residuals

_DRIVERS = 5
_MATCHED = "χ² matched to these rows"


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """T², Q and their limits. With a pandas frame in, the values for rows are series with its index."""

    #: Σ score² / variance: how far out a row lies within the components.
    t2: Any
    #: The squared length of what the components leave of a row.
    q: Any
    #: Whether either is over its limit.
    outlier: Any
    t2_limit: float
    q_limit: float
    t2_method: str
    q_method: str
    confidence: float
    _model: Model
    _opened: Input

    @cached_property
    def q_share(self) -> Any:
        """n × p: each column's share of each row's Q. It is worked out when first asked for."""
        mapping, source = self._model.mapping, self._opened.source
        source.job.budget.require(8 * source.shape[0] * source.shape[1], "Every share of Q", "Use .drivers() instead.")
        residuals = mapping.residuals(source)
        produce = partial(mapping.treated(self._opened).scan, residuals.sweep, partial(_shares, residuals))
        values = Result("shares", mapping.column_names, source.shape[0], DOUBLE, produce).whole()
        return like_input(self._opened, values, mapping.feature_names)

    @property
    def worst_first(self) -> np.ndarray:
        """The positions of the outlying rows, by how many times over a limit they are."""
        excess = np.maximum(np.asarray(self.t2) / (self.t2_limit or 1), np.asarray(self.q) / self.q_limit)
        flagged = np.flatnonzero(self.outlier)
        return flagged[np.argsort(-excess[flagged], kind="stable")]

    def row_names(self, rows: Any) -> list[str]:
        """What the rows at these positions are called: their label, or their number in the file."""
        return self._opened.row_names(np.asarray(rows, int))

    def drivers(self, rows: Any = None) -> dict[int, list[tuple[str, float]]]:
        """For the outlying rows, or those at `rows`: the columns that add most to the statistic that is further
        over its limit, each with its share of it."""
        opened, mapping = self._opened, self._model.mapping
        wanted = np.unique(self.worst_first if rows is None else np.asarray(rows, int))
        by_t2 = np.asarray(self.t2)[wanted] * self.q_limit > np.asarray(self.q)[wanted] * self.t2_limit
        found: dict[int, list[tuple[int, float]]] = {}
        if len(wanted):
            residuals = mapping.residuals(opened.source)
            step = partial(outliers.leading_columns, residuals, mapping.variances, wanted, by_t2, _DRIVERS)
            mapping.treated(opened).scan(residuals.sweep, step, found.update)
        return {row: [(opened.column_name(column), share) for column, share in top] for row, top in found.items()}

    def __repr__(self) -> str:
        unchecked = int(np.count_nonzero(np.isnan(self.q)))
        return (
            f"{np.count_nonzero(self.outlier):,} of {counted(len(self.t2) - unchecked, 'row')} "
            f"over a {100 * self.confidence:g}% limit: "
            f"T² {self.t2_limit:.4g} ({self.t2_method}), Q {self.q_limit:.4g} ({self.q_method})"
        ) + (f"; {counted(unchecked, 'row')} with gaps could not be checked" if unchecked else "")


def check(model: Model, data: Any, confidence: float = 0.95, training: bool = False, *, weights: Any = None) -> Check:
    """Hotelling's T² and the residual Q of each row, against limits that good rows each pass with this `confidence`.

    New rows need a model fitted with ``limits=True``. With `training`, the rows are those that were fitted, and
    the limits come from them, under the fit's `weights` if those are given. A row that the model drops for its
    gaps gets NaN, and is not an outlier.
    """
    model = model_of(model)
    require_limits(model, confidence, training)
    count = int(np.count_nonzero(model.explained_variance))
    opened = model.mapping.open(data, Job(), aside=arguments.named_columns(weights, None))
    given = arguments.row_weights(weights, opened)
    t2, q, _ = row_distances(model, opened)
    if training or model.limits is None:
        q_limit, q_method = _matched_limit(q, given, confidence, opened), _MATCHED
    else:
        q_limit, q_method = model.limits.q(confidence), model.limits.method
    if model.of_class_means:  # rows scatter far more than the means whose variances T² divides by
        t2_limit, t2_method = _matched_limit(t2, given, confidence, opened), _MATCHED
    else:
        t2_limit = outliers.t2_limit(model.effective_samples, count, confidence, training)
        t2_method = "beta" if training else "F"
    per_row = {"t2": t2, "q": q, "outlier": (t2 > t2_limit) | (q > q_limit)}
    if hasattr(opened.frame, "index"):
        per_row = {name: like_input(opened, values[:, None], [name])[name] for name, values in per_row.items()}
    t2, q, outlier = per_row.values()
    return Check(t2, q, outlier, t2_limit, q_limit, t2_method, q_method, confidence, model, opened)


def _matched_limit(statistic: np.ndarray, weights: np.ndarray | None, confidence: float, opened: Input) -> float:
    fitted = ~np.isnan(statistic) & (True if weights is None else weights > 0)
    if (count := int(np.count_nonzero(fitted))) < 2:
        raise opened.error("training=True needs the rows that were fitted, and there are fewer than 2.")
    shares = RowWeights.of(None if weights is None else weights[fitted], count)
    return outliers.matched_chi2_limit(*outliers.mean_and_deviation(statistic[fitted], shares), confidence)


def require_limits(model: Model, confidence: float, training: bool) -> None:
    if not (isinstance(confidence, Real) and 0 < confidence < 1):
        raise OptionError(f"confidence must be between 0 and 1, such as 0.95, not {confidence!r}.")
    require_something_left(model)
    if not training and model.of_class_means:
        raise DataError(
            "A model of class means has no limits for new rows. To judge these rows against each other, pass "
            "training=True (--training)."
        )
    if not training and model.limits is None:
        raise DataError(
            "This model has no limits for new rows. Fit it with limits=True (--limits), or, if these are the rows "
            "that it was fitted on, pass training=True (--training)."
        )


def row_distances(model: Model, opened: Input) -> outliers.Distances:
    mapping = model.mapping
    with locating_bad_cells(opened, model.missing != "error"):
        found = outliers.distances(mapping.treated(opened), mapping.residuals(opened.source), mapping.variances)
        if model.missing != "drop" and not np.isfinite(found.q).all():
            raise OutOfRangeError("The data hold NaN or infinity.")
    return found


def kept_share(model: Model, data: Any) -> float:
    """The share of the data's variance, about the model's mean, that its components keep."""
    mapping = model.mapping
    opened = mapping.open(data, Job())
    with locating_bad_cells(opened, model.missing != "error"):
        kept, left = outliers.kept_and_left(
            mapping.treated(opened), mapping.residuals(opened.source), model.missing == "drop"
        )
    return kept / (kept + left) if kept + left else 1.0


def _shares(residuals: Residuals, block: Block) -> np.ndarray:
    return outliers.q_shares(residuals, block.values)
