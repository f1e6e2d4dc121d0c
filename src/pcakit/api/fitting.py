"""`pcakit.fit`: from any input to a model. The estimator, the MATLAB functions and the command all come here."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pcakit.api import arguments, notes
from pcakit.api.faults import UnsquarableError, locating_bad_cells
from pcakit.api.inputs import Input, open_input
from pcakit.api.model import Model, Run, require_something_left
from pcakit.api.preparing import Prepared, by_class, without_gaps
from pcakit.api.settings import Settings
from pcakit.errors import DataError, OptionError
from pcakit.kernels.memory import Budget
from pcakit.passes.source import Job, Progress
from pcakit.passes.units import in_own_units
from pcakit.passes.view import CentredView
from pcakit.solvers.decompose import Decomposition, decompose
from pcakit.solvers.goal import Goal
from pcakit.stats import outliers
from pcakit.stats.running import Running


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


class Fitted(NamedTuple):
    model: Model
    view: CentredView
    decomposition: Decomposition


def fit_input(opened: Input, settings: Settings, weights: Any = None, classes: Any = None) -> Fitted:
    source = opened.source
    arguments.fitted_choice(settings.choice, *source.shape)
    if settings.column_weights is not None:
        ordered = arguments.by_label(settings.column_weights, opened.dataset.feature_names)
        checked = arguments.checked_weights(ordered, source.shape[1], "The column weights", "column")
        settings = replace(settings, column_weights=checked)
    if settings.limits and classes is not None:
        raise OptionError("Outlier limits describe rows, so they cannot be found for a fit of class means.")
    given = arguments.row_weights(weights, opened)
    numbered = None if classes is None else arguments.row_classes(classes, opened)[1]
    weighted = given is not None and numbered is None and given.min() < given.max()

    def fitted(opened: Input) -> Fitted:
        with source.turn(), locating_bad_cells(opened, settings.missing != "error"):
            rows = without_gaps(opened, settings, given)
            if numbered is not None:
                rows = by_class(rows, numbered, settings.center)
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
    rows = Prepared(opened.source, weights, (state.shift, state.offset), centred_already=True)
    with opened.source.turn():
        return _decomposed(rows, settings, opened, stored, weighted).model


def _decomposed(rows: Prepared, settings: Settings, opened: Input, stored: np.dtype, weighted: bool) -> Fitted:
    source, weights = rows.source, rows.weights
    choice = arguments.fitted_choice(
        settings.choice, weights.count, source.shape[1], "class mean" if rows.of_class_means else "row"
    )
    view = settings.view(source, weights, bool(settings.center) and not rows.centred_already)
    goal = Goal(view, choice, settings.promise(stored), settings.seed)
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
        label_names=tuple(name for name in opened.dataset.labels.names if name not in opened.unlisted),
        n_samples=weights.count,
        divisor=float(weights.divisor),
        centered=bool(settings.center),
        scaled=bool(settings.scale),
        whiten=bool(settings.whiten),
        run=Run(found.solver, found.reason, opened.source.job.passes, found.residual),
        weighted=bool(weighted),
        of_class_means=rows.of_class_means,
        column_weights=settings.column_weights,
        missing=settings.missing,
        filler=rows.filler,
        sources=tuple(path.resolve() for path in opened.dataset.paths),
    )
    remarks = [*opened.frame_notes, *rows.notes, *notes.constant_columns(model, (moments.squares == 0).nonzero()[0])]
    remarks += ["The rule found no component that stands out, so one was kept."] * found.found_nothing
    if remarks := remarks + notes.on_the_variances(model):
        model = replace(model, notes=tuple(remarks))
    return Fitted(_with_limits(model, goal, settings, rows.imputed_share) if settings.limits else model, view, found)


def _with_limits(model: Model, goal: Goal, settings: Settings, imputed_share: float) -> Model:
    require_something_left(model)
    view = goal.view
    shift = view.moments.shift if view.moments.shift.any() else None
    limits = outliers.find_limits(
        str(settings.limits),
        goal,
        model.n_components,
        lambda rows: settings.view(view.source, rows, view.center, shift),
    )
    if imputed_share:
        limits = limits.for_complete_rows(model.n_features, model.n_components, imputed_share)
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
