"""Run the plan, taking a more careful route where one falls short, and apply the conventions once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pcakit.kernels import lapack
from pcakit.kernels.host import DOUBLE, SINGLE
from pcakit.passes.view import COLUMNS, ROWS
from pcakit.solvers import cross_product, krylov, svd
from pcakit.solvers.goal import RANK_FLOOR, Abandoned, Goal, Solution
from pcakit.solvers.plan import Problem, Route, plan

#: Entries of an axis that differ by less than this share are tied for its sign.
_SIGN_TIE = {SINGLE: 1e-6, DOUBLE: 1e-7}
#: Mapping back from the Gram side magnifies errors; beyond this one the axes are made orthonormal again.
_ORTHOGONALITY = 1e-11


class Decomposition(NamedTuple):
    #: The sums of squares of the kept components; 0 past the rank.
    values: np.ndarray
    axes: np.ndarray
    #: The kept values, followed by the others where the solver came by them.
    spectrum: np.ndarray
    solver: str
    reason: str
    residual: float
    #: Whether a rule kept nothing, so that one component was kept regardless.
    found_nothing: bool
    #: The weighted rows' scores on the components with variance (k × n), where the solver came by them.
    scores: Callable[[], np.ndarray] | None


def decompose(
    goal: Goal, solver: str = "auto", origin: np.ndarray | float = 0.0, stored_eps: float = 0.0
) -> Decomposition:
    """The principal components of a view.

    `stored_eps` is the rounding of the stored values, and `origin` what was subtracted from them before the view.
    """
    view, choice = goal.view, goal.choice
    route, solution = _solve(goal, solver)
    values = solution.values[: view.rank_bound]
    values = np.where(values > RANK_FLOOR**2 * values[:1], values, 0.0)
    chosen = choice.count(values, view)
    count = min(chosen if choice.fixed is not None else max(chosen, 1), min(view.shape))
    rank = int(np.count_nonzero(values[:count]))

    view.budget.require(
        2 * count * view.shape[1] * goal.promise.dtype.itemsize,
        f"A model of {count:,} components",
        "Ask for fewer (-k), or raise memory (--memory).",
    )
    axes = _axes(goal, route.axis, solution, values[:rank])
    if stored_eps and rank:
        axes = axes[: _rank_above_stored_rounding(goal, axes, values, origin, stored_eps)]
    if len(axes) < rank:
        values[len(axes) :] = 0
    if choice.fixed is None:
        count = min(count, max(len(axes), 1))
    rank = len(axes)
    axes = _completed(axes, count).astype(goal.promise.dtype, copy=False)
    signs = flip_to_positive_peaks(axes)

    def scores() -> np.ndarray:
        return view.backend.get(solution.vectors[:rank]) * (signs[:rank] * np.sqrt(values[:rank]))[:, None]

    known = len(solution.values) >= view.rank_bound or not values[-1:].all()
    spectrum = np.zeros(min(view.shape) if known else max(count, len(values)))
    spectrum[: len(values)] = values
    return Decomposition(
        values=spectrum[:count],
        axes=axes,
        spectrum=spectrum,
        solver=route.solver,
        reason=route.reason,
        residual=solution.residual,
        found_nothing=choice.fixed is None and not chosen,
        scores=scores if route.axis == COLUMNS and route.solver != "krylov" else None,
    )


def flip_to_positive_peaks(axes: np.ndarray) -> np.ndarray:
    """Make each row's entry of largest magnitude (the first, if tied) positive, in place. Returns the signs used."""
    if not axes.size:
        return np.ones(len(axes))
    highest, lowest = np.maximum.reduce(axes, 1).tolist(), np.minimum.reduce(axes, 1).tolist()
    signs, tie = np.ones(len(axes)), 1 - _SIGN_TIE[axes.dtype]
    for row, (high, low) in enumerate(zip(highest, lowest, strict=True)):
        threshold = max(high, -low) * tie
        if -low >= threshold and (high < threshold or axes[row, np.argmax(np.abs(axes[row]) >= threshold)] < 0):
            np.subtract(0, axes[row], out=axes[row])  # not negation, which would leave −0
            signs[row] = -1
    return signs


def _solve(goal: Goal, solver: str) -> tuple[Route, Solution]:
    view, choice = goal.view, goal.choice
    short = ROWS if view.shape[1] <= view.shape[0] else COLUMNS
    problem = Problem(
        view.shape,
        min(view.shape) if choice.whole_spectrum else choice.likely(view),
        view.has_exact_single(short) or cross_product.tries_single(goal, short),
        view.backend.rates,
        view.source.fetch_time,
        view.budget,
        guessed=choice.fixed is None,
    )
    excluded: frozenset[str] = frozenset()
    history: list[str] = []
    while True:
        route = plan(problem, solver, excluded)
        try:
            if route.solver == "krylov":
                solution = krylov.solve(goal, route.axis, route.block, route.pace)
            else:
                solution = (svd if route.solver == "svd" else cross_product).solve(goal, route.axis)
            return route._replace(reason="; ".join(filter(None, (*history, route.reason, solution.remark)))), solution
        except Abandoned as stop:
            history.append(str(stop))
            excluded |= {route.solver, "covariance", "gram"} if stop.imprecise else {route.solver}
            solver = "auto"


def _axes(goal: Goal, axis: int, solution: Solution, values: np.ndarray) -> np.ndarray:
    view = goal.view
    vectors = solution.vectors[: len(values)]
    if axis == ROWS:
        axes = np.ascontiguousarray(view.backend.get(vectors))
    elif len(values):
        dtype = SINGLE if solution.precision == goal.promise.dtype == SINGLE else DOUBLE
        axes = view.map_back(vectors / view.backend.put(np.sqrt(values))[:, None], dtype)
        if solution.residual > _ORTHOGONALITY:
            with view.backend.all_cores(4 * len(axes)):
                axes = np.ascontiguousarray(lapack.orthonormalised(axes))
    else:
        axes = np.empty((0, view.shape[1]))
    if not view.squares.all():
        axes[:, view.squares == 0] = 0
    return axes


def _rank_above_stored_rounding(
    goal: Goal, axes: np.ndarray, values: np.ndarray, origin: np.ndarray | float, stored_eps: float
) -> int:
    """Trailing components that are no more than the rounding of the stored values are past the rank."""
    view, moments = goal.view, goal.view.moments
    mean = stored_eps * (moments.mean + origin)
    if view.factors is not None:
        mean *= view.factors
    mean *= view.squares > 0
    squared_rounding = mean * mean + view.squares * (stored_eps**2 / moments.weight)
    rank = len(axes)
    while rank and values[rank - 1] <= view.weights.divisor * (axes[rank - 1] ** 2 @ squared_rounding):
        rank -= 1
    return rank


def _completed(axes: np.ndarray, count: int) -> np.ndarray:
    """The axes, and after them orthonormal ones up to `count`: the same ones whichever solver ran."""
    if len(axes) == count:
        return axes
    extra = np.random.default_rng(0).standard_normal((count - len(axes), axes.shape[1]))
    for _ in range(2):
        extra = lapack.orthonormalised(extra - (extra.astype(axes.dtype) @ axes.T) @ axes)
    return np.concatenate([axes, extra], dtype=axes.dtype, casting="same_kind")
