"""`pcakit.fit`."""

import inspect
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pcakit.errors import DataError, OptionError
from pcakit.fitting.limits import find_limits
from pcakit.fitting.notes import notes_on
from pcakit.fitting.rows import Rows, by_class, treated, without_empty_columns
from pcakit.fitting.settings import Settings
from pcakit.inputs.adapter import Data, Input
from pcakit.inputs.faults import refuse_bad_cells, unsquarable
from pcakit.inputs.opening import open_input
from pcakit.inputs.per_row import named_columns, row_classes, row_weights, weights_of_columns
from pcakit.kernels.host import SINGLE
from pcakit.kernels.memory import Budget
from pcakit.messages import option
from pcakit.model.model import Model
from pcakit.model.parts import Columns, Projection, Run, Summary
from pcakit.passes.blockwise import Treatment
from pcakit.passes.census import take_census
from pcakit.passes.centred import Centred
from pcakit.passes.moments import OutOfRangeError
from pcakit.passes.source import Job, Progress
from pcakit.solvers.decompose import Decomposition, decompose
from pcakit.solvers.goal import Goal
from pcakit.steps.scaling import Scaling
from pcakit.steps.units import Units, in_stored_units


def fit(
    data: Data,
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
    robust: bool | None = None,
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
    robust : bool, optional
        Leave grossly outlying rows out of the fit. By default, only with ``limits=True``.
    solver : {"auto", "covariance", "gram", "svd", "krylov"}
        One that cannot keep the accuracy promise hands over to one that can.
    tol : float, optional
        A relative error to accept in the variances and residuals, where it is looser than the promise.
    seed : int
        For the Krylov start, parallel analysis and the search for outlying rows.
    memory : str or int, optional
        A budget such as ``"2GB"``. By default, three quarters of what the process can still get.
    device : str, optional
        ``"cuda"`` sends host data or a file through the GPU.
    progress : callable, optional
        Called with a stage (``"pass 1"``) and the share of it that is done.
    **reading
        For a path, the options of `read`. `columns` and `exclude` serve arrays and dataframes too.
    """
    settings = Settings(n_components, center, scale, whiten, column_weights, missing, limits, robust, solver, tol, seed)
    aside = named_columns(weights, class_means)
    opened = open_input(data, Job(Budget(memory), progress), aside=aside, device=device, reading=reading)
    return fit_input(opened, settings, weights, class_means).model


def opened_for_fit(data: Data, options: dict[str, Any]) -> tuple[Input, dict[str, Any]]:
    """For several calls of `fit` with these keywords: the data, opened once, and the keywords that are left."""
    own = inspect.signature(fit).parameters
    reading = {name: value for name, value in options.items() if name not in own}
    job = Job(Budget(options.get("memory")), options.get("progress"))
    aside = named_columns(options.get("weights"), options.get("class_means"))
    opened = open_input(data, job, aside=aside, device=options.get("device"), reading=reading)
    return opened, {name: value for name, value in options.items() if name in own}


class Fitted(NamedTuple):
    model: Model
    decomposition: Decomposition


def fit_input(opened: Input, settings: Settings, weights: Any = None, classes: Any = None) -> Fitted:
    source = opened.source
    settings.choice_for(*source.shape)
    if settings.limits and classes is not None:
        raise OptionError("Outlier limits describe rows, so they cannot be found for a fit of class means.")
    by_column = None if settings.column_weights is None else weights_of_columns(settings.column_weights, opened)
    treatment = Treatment(bool(settings.center), bool(settings.scale), by_column)
    start = Rows(source, row_weights(weights, opened), notes=() if opened.dataset.paths else opened.dataset.notes)
    numbered = None if classes is None else row_classes(classes, opened)
    weighted = start.given is not None and numbered is None and bool(start.given.min() < start.given.max())

    # Sound data are not searched for bad cells beforehand. The first pass stops at one, and only then is it looked for.
    while True:
        try:
            with source.turn():
                rows = (
                    start
                    if settings.missing == "error" and not settings.robust
                    else treated(start, opened, settings, treatment)
                )
                rows = rows if numbered is None else by_class(rows, numbered, treatment.center)
                return fit_rows(rows, settings, treatment, opened, weighted)
        except OutOfRangeError:
            pass
        start = _mended(start, opened, settings)


def _mended(rows: Rows, opened: Input, settings: Settings) -> Rows:
    """The rows with one more step, where one makes them fit to analyse. Otherwise it raises the reason."""
    census = take_census(rows.source, rows.row_weights().values)
    if len(census.empty) and not census.first_infinity:
        return without_empty_columns(rows, opened, census)
    refuse_bad_cells(opened, census, gaps_allowed=settings.missing != "error")
    if not settings.scale or any(isinstance(step, Units) for step in rows.steps):
        raise unsquarable(opened)
    step = Units.fit(rows.source)
    return rows._replace(source=step.applied(rows.source), steps=(*rows.steps, step))


def fit_rows(rows: Rows, settings: Settings, treatment: Treatment, opened: Input, weighted: bool) -> Fitted:
    source, weights, dataset = rows.source, rows.row_weights(), opened.dataset
    of_class_means = rows.of_class_means
    choice = settings.choice_for(weights.rows, source.shape[1], "class mean" if of_class_means else "row")
    promise = settings.promise(source.stored if rows.origin is None else rows.origin.stored)
    goal = Goal(Centred(source, treatment, weights, rows.origin), rows.choice or choice, promise, settings.seed)
    found = decompose(goal, settings.solver)
    operator = found.solution.operator
    assert isinstance(operator, Centred)

    scaling, spectrum = Scaling.fit(operator), found.spectrum / weights.divisor
    variances = spectrum[: len(found.values)]
    notes = (*rows.notes, *notes_on(found, operator, scaling, opened, rows.steps))
    run = Run(found.solver, found.reason, opened.source.job.passes, found.residual)
    labels = tuple(name for name in dataset.labels.names if name not in opened.unlisted)
    model = Model(
        Columns(opened.source.shape[1], dataset.feature_names, labels),
        rows.steps,
        scaling,
        Projection(bool(settings.whiten), found.axes, _in_single(variances) if promise.dtype == SINGLE else variances),
        Summary(weights.rows, float(weights.divisor), weighted, of_class_means, run, notes, spectrum, rows.left_out),
        sources=tuple(path.resolve() for path in dataset.paths),
    )
    if settings.limits:
        limits = find_limits(str(settings.limits), model, rows, goal.on(operator))
        summary = replace(model.summary, run=replace(run, passes=opened.source.job.passes))
        model = replace(model, limits=limits, summary=summary)
    if rows.steps:
        steps, scaling = in_stored_units(model.steps, scaling)
        model = replace(model, steps=steps, scaling=scaling)
    return Fitted(model, found)


def _in_single(variances: np.ndarray) -> np.ndarray:
    real = variances[: np.count_nonzero(variances)]
    if len(real) and not 1.2e-38 < real[-1] <= real[0] < 3.4e38:
        raise DataError(
            f"The variances, from {real[-1]:.1e} to {real[0]:.1e}, do not fit float32. "
            f"Convert the data to float64, change their units, or use {option('scale', True)}."
        )
    return variances.astype(SINGLE)
