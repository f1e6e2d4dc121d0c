"""`pcakit.fit`: from any input to a model. The estimator, the MATLAB functions and the command all come here."""

from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from pcakit.api import arguments, notes
from pcakit.api.faults import UnsquarableError, locating_bad_cells, refuse_bad_cells
from pcakit.api.inputs import Input, open_input
from pcakit.api.model import Model, Run, require_something_left
from pcakit.backend.memory import Budget
from pcakit.data.local import LocalSource
from pcakit.data.matrix import ArrayMatrix
from pcakit.data.source import Job, Progress, Source
from pcakit.data.view import CentredView
from pcakit.data.weights import RowWeights
from pcakit.errors import DataError, OptionError, counted
from pcakit.solvers.decompose import Decomposition, decompose
from pcakit.solvers.goal import Choice, Goal, Promise
from pcakit.solvers.plan import SOLVERS
from pcakit.stats import outliers
from pcakit.stats.class_means import class_means as means_by_class
from pcakit.stats.gaps import MISSING, Filler, observed_means, take_census
from pcakit.stats.imputation import fit_filler
from pcakit.stats.running import Running
from pcakit.data.units import in_own_units


def fit(
    data: Any,
    n_components: int | float | str | None = None,
    *,
    center: bool = True,
    scale: bool = False,
    whiten: bool = False,
    weights: Any = None,
    column_weights: Any = None,
    missing: str = "error",
    class_means: Any = None,
    limits: bool | str = False,
    solver: str = "auto",
    tol: float | None = None,
    seed: int = 0,
    memory: str | int | None = None,
    device: Any = None,
    progress: Progress | None = None,
    **reading: Any,
) -> Model:
    """The principal components of `data`, whose rows are observations. The data are never modified.

    Parameters
    ----------
    data
        An array, memmap or nested list; a pandas, Polars or Arrow table; a SciPy sparse matrix; a PyTorch or CuPy
        array; a Dask array or dataframe; a path or a list of paths; or what `read` returns.
    n_components : int, float or str, optional
        A count; a share of variance (``0.9``, ``"90%"``); or a rule: ``"kaiser"``, ``"parallel"``,
        ``"gavish-donoho"``, ``"mle"``. By default, all.
    center, scale, whiten : bool
        Subtract the column means; divide by the standard deviations; give the scores variance 1.
    weights : array or str, optional
        For each row, or the name of a column. Only their proportions matter.
    column_weights : array, optional
        A weight v multiplies its centred, scaled column by √v.
    missing : {"error", "drop", "mean", "impute"}
        What to do with gaps, now and in `transform`.
    class_means : array, str or path, optional
        A label for each row, or the column or file that has them. The axes then come from the classes' means.
    limits : bool or {"cross-validated", "jackson-mudholkar"}
        Also find the outlier limits that `check` needs for new rows. This costs further passes.
    solver : {"auto", "covariance", "gram", "svd", "krylov"}
        One that cannot keep the accuracy promise hands over to one that can.
    tol : float, optional
        A relative error to accept in the variances and residuals, where it is looser than the promise.
    seed : int
        For the Krylov start, parallel analysis and cross-validation.
    memory : str or int, optional
        A budget such as ``"2GB"``. By default, three quarters of what the process can still get.
    device : str, optional
        ``"cuda"`` sends host data or a file through the GPU.
    progress : callable, optional
        Called with a stage (``"pass 1"``) and the share of it that is done.
    **reading
        For a path, the options of `read`.
    """
    settings = Settings(n_components, center, scale, whiten, column_weights, missing, limits, solver, tol, seed)
    aside = arguments.named_columns(weights, class_means)
    opened = open_input(data, Job(Budget(memory), progress), aside=aside, device=device, reading=reading)
    return fit_input(opened, settings, weights, class_means).model


@dataclass
class Settings:
    """`fit`'s arguments, checked as far as they can be without the data."""

    n_components: Any = None
    center: bool = True
    scale: bool = False
    whiten: bool = False
    column_weights: Any = None
    missing: str = "error"
    limits: bool | str = False
    solver: str = "auto"
    tol: float | None = None
    seed: int = 0
    choice: Choice | None = field(init=False)

    def __post_init__(self) -> None:
        arguments.one_of("solver", self.solver, ("auto", *SOLVERS))
        arguments.one_of("missing", self.missing, MISSING)
        for name in ("center", "scale", "whiten"):
            if not isinstance(getattr(self, name), bool | np.bool_ | int):
                raise OptionError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        if self.limits:
            self.limits = outliers.CROSS_VALIDATED if self.limits is True else self.limits
            arguments.one_of("limits", self.limits, outliers.METHODS)
        if self.tol is not None and not (isinstance(self.tol, Real) and 0 <= float(self.tol) < 1):
            raise OptionError(f"tol must be a relative error from 0 to below 1, such as 1e-3, not {self.tol!r}.")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise OptionError(f"seed must be a whole number from 0, not {self.seed!r}.")
        self.choice = self.n_components if isinstance(self.n_components, Choice) else None
        self.choice = self.choice or arguments.parse_choice(self.n_components, self.seed)


class Fitted(NamedTuple):
    model: Model
    view: CentredView
    decomposition: Decomposition


@dataclass(frozen=True)
class _Rows:
    """The rows that are decomposed. They may stand for the input's: its class means, or its R factor."""

    source: Source
    weights: RowWeights
    #: What was subtracted from the input to give these rows, as a value and its remainder.
    origin: tuple[Any, Any] = (0.0, 0.0)
    centred_already: bool = False
    noun: str = "row"
    filler: Filler | None = None
    notes: tuple[str, ...] = ()


def fit_input(opened: Input, settings: Settings, weights: Any = None, classes: Any = None) -> Fitted:
    source = opened.source
    arguments.fitted_choice(settings.choice, *source.shape)
    if settings.column_weights is not None:
        checked = arguments.checked_weights(settings.column_weights, source.shape[1], "The column weights", "column")
        settings = replace(settings, column_weights=checked)
    if settings.limits and classes is not None:
        raise OptionError("Outlier limits describe rows, so they cannot be found for a fit of class means.")
    given = arguments.row_weights(weights, opened)
    numbered = None if classes is None else arguments.row_classes(classes, opened)[1]
    weighted = given is not None and numbered is None and given.min() < given.max()

    def fitted(opened: Input) -> Fitted:
        with source.turn(), locating_bad_cells(opened, settings.missing != "error"):
            rows = _without_gaps(opened, settings, given)
            if numbered is not None:
                rows = _by_class(rows, numbered, settings.center)
            return _decomposed(rows, settings, opened, source.dtype, weighted)

    try:
        return fitted(opened)
    except UnsquarableError:
        if not settings.scale:
            raise
    # Scaling makes units irrelevant, so the columns are fitted in units of their own size.
    in_units, units = in_own_units(source)
    result = fitted(replace(opened, source=in_units))
    return result._replace(model=_from_units(result.model, units))


def fit_running(state: Running, settings: Settings, stored: np.dtype, weighted: bool) -> Model:
    """The model of all the rows that a running state has seen."""
    factor, weights = state.normalised()
    opened = open_input(factor, Job())
    rows = _Rows(opened.source, weights, (state.shift, state.offset), centred_already=True)
    with opened.source.turn():
        return _decomposed(rows, settings, opened, stored, weighted).model


def _view(
    source: Source, settings: Settings, weights: RowWeights, shift: np.ndarray | None, center: bool
) -> CentredView:
    return CentredView(
        source,
        center=center,
        scale=settings.scale,
        weights=weights,
        column_weights=settings.column_weights,
        shift=shift,
    )


def _without_gaps(opened: Input, settings: Settings, weights: np.ndarray | None) -> _Rows:
    source, how = opened.source, settings.missing
    row_count = source.shape[0]
    if how == "drop":
        census = take_census(source, list_rows=True)
        refuse_bad_cells(opened, census, gaps_allowed=True)
        if not census.first_gap:
            return _Rows(source, RowWeights.of(weights, row_count))
        weights = np.ones(row_count) if weights is None else weights.copy()
        dropped = np.unique(np.concatenate(census.incomplete))
        weights[dropped] = 0
        if np.count_nonzero(weights) < 2:
            raise opened.error("Fewer than 2 rows have no gaps. Use missing='mean' or 'impute', or leave columns out.")
        note = f"{counted(len(dropped), 'row')} with gaps took no part in the fit; their scores are NaN."
        source = Filler.of_means(np.zeros(source.shape[1])).applied(source)
        return _Rows(source, RowWeights.of(weights, row_count), notes=(note,))

    row_weights = RowWeights.of(weights, row_count)
    if how == "error":
        return _Rows(source, row_weights)
    census, means = observed_means(source, row_weights.values)
    refuse_bad_cells(opened, census, gaps_allowed=True)
    filler, way = Filler.of_means(means), "their columns' means"
    if how == "impute":
        choice = arguments.fitted_choice(settings.choice, row_weights.count, source.shape[1])
        filler = fit_filler(source, means, choice, lambda filled: _view(filled, settings, row_weights, None, True))
        way = f"regularised iterative PCA with {counted(len(filler.axes), 'component')}"
    if not census.first_gap:
        return _Rows(source, row_weights, filler=filler)
    filled = filler.applied(source, by_columns=source.shape[1] > row_count or settings.solver == "gram")
    return _Rows(
        filled, row_weights, filler=filler, notes=(f"{counted(int(census.gaps.sum()), 'gap')} filled by {way}.",)
    )


def _by_class(rows: _Rows, classes: np.ndarray, center: bool) -> _Rows:
    means, origin = means_by_class(rows.source, classes, rows.weights.values)
    if not (present := np.bincount(classes, rows.weights.values) > 0).all():
        means = means[present]
    if not center:
        means, origin = means + origin, np.zeros_like(origin)
    note = f"The axes are those of the means of {len(means):,} classes."
    source = LocalSource(ArrayMatrix(means), Job(rows.source.job.budget))
    return _Rows(
        source, RowWeights.equal(len(means)), (origin, 0.0), False, "class mean", rows.filler, (*rows.notes, note)
    )


def _decomposed(rows: _Rows, settings: Settings, opened: Input, stored: np.dtype, weighted: bool) -> Fitted:
    source, weights = rows.source, rows.weights
    choice = arguments.fitted_choice(settings.choice, weights.count, source.shape[1], rows.noun)
    view = _view(source, settings, weights, None, bool(settings.center) and not rows.centred_already)
    goal = Goal(view, choice, Promise.for_input(stored, settings.tol), settings.seed)
    with source.turn():
        stored_eps = float(np.finfo(stored).eps) if stored.kind == "f" else 0.0
        found = decompose(goal, settings.solver, rows.origin[0], stored_eps)
    variances = found.values / weights.divisor
    _check_representable(variances, goal.promise.dtype)

    moments = view.moments
    base, rest = moments.shift + rows.origin[0], moments.offset + rows.origin[1]
    rest = rest + ((rows.origin[0] - base) + moments.shift)
    mean = base + rest
    scale = np.sqrt(np.where(moments.squares > 0, moments.squares / weights.divisor, 1)) if settings.scale else None
    model = Model(
        components=found.axes,
        explained_variance=variances.astype(goal.promise.dtype, copy=False),
        mean=mean,
        scale=np.ones(len(mean)) if scale is None else scale,
        mean_remainder=(base - mean) + rest,
        column_variance=view.squares / weights.divisor,
        spectrum=found.spectrum / weights.divisor,
        feature_names=opened.dataset.feature_names,
        n_samples=weights.count,
        divisor=float(weights.divisor),
        centered=bool(settings.center),
        scaled=bool(settings.scale),
        whiten=bool(settings.whiten),
        run=Run(found.solver, found.reason, opened.source.job.passes, found.residual),
        weighted=bool(weighted),
        column_weights=settings.column_weights,
        missing=settings.missing,
        filler=rows.filler,
        sources=tuple(path.resolve() for path in opened.dataset.paths),
    )
    remarks = [*opened.frame_notes, *rows.notes, *notes.constant_columns(model, (moments.squares == 0).nonzero()[0])]
    remarks += ["The rule found no component that stands out, so one was kept."] * found.found_nothing
    if remarks := remarks + notes.on_the_variances(model):
        model = replace(model, notes=tuple(remarks))
    return Fitted(_with_limits(model, goal, settings) if settings.limits else model, view, found)


def _with_limits(model: Model, goal: Goal, settings: Settings) -> Model:
    require_something_left(model)
    view = goal.view
    shift = view.moments.shift if view.moments.shift.any() else None
    limits = outliers.find_limits(
        str(settings.limits),
        goal,
        model.n_components,
        lambda rows: _view(view.source, settings, rows, shift, view.center),
    )
    return replace(model, limits=limits, run=replace(model.run, passes=view.source.job.passes))


def _from_units(model: Model, units: np.ndarray) -> Model:
    filler = model.filler and replace(
        model.filler, mean=model.filler.mean * units, factors=model.filler.factors / units
    )
    scale = np.where(model.column_variance > 0, model.scale * units, 1)
    return replace(
        model, mean=model.mean * units, mean_remainder=model.mean_remainder * units, scale=scale, filler=filler
    )


def _check_representable(variances: np.ndarray, dtype: np.dtype) -> None:
    limits, real = np.finfo(dtype), variances[variances > 0]
    if len(real) and not float(limits.tiny) < real[-1] <= real[0] < float(limits.max):
        raise DataError(
            f"The variances, from {real[-1]:.1e} to {real[0]:.1e}, do not fit {dtype}. "
            "Convert the data to float64, change their units, or use scale=True."
        )
