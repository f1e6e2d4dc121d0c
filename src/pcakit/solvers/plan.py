"""The plan: from shape, type, k and budget to a solver and a reason. It reads no data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcakit.backend.host import Rates
from pcakit.backend.memory import Budget
from pcakit.data.view import COLUMNS, ROWS
from pcakit.solvers.cross_product import iterates
from pcakit.solvers.lanczos import basis_rows

SOLVERS = ("covariance", "gram", "svd", "krylov")

#: Krylov's cost is a guess where a direct solver's is known, so it must promise this much less to be chosen.
_KRYLOV_MARGIN = 0.8
#: The count that a share of variance or a rule is assumed to need, until the iteration shows otherwise.
_GUESSED_COUNT = 40
#: Weighing the solvers would take longer than a problem of so few operations.
_TRIVIAL_FLOPS = 1e5


@dataclass(frozen=True)
class Problem:
    shape: tuple[int, int]
    #: The components wanted; None where the data will decide.
    count: int | None
    #: Whether a cross-product can run in float32.
    single: bool
    rates: Rates
    #: Seconds that a pass spends reading an entry from a file or a cluster.
    fetch_time: float
    budget: Budget


class Route(NamedTuple):
    solver: str
    axis: int
    seconds: float
    memory: float
    reason: str = ""
    #: For Krylov: the vectors in a product, and how many vectors cost as much as the next route.
    block: int = 0
    patience: float = np.inf


def plan(problem: Problem, solver: str = "auto", excluded: frozenset[str] = frozenset()) -> Route:
    """The cheapest solver that fits the budget and is not excluded, or the one that is named."""
    rows, columns = problem.shape
    short = ROWS if columns <= rows else COLUMNS
    names = [solver] if solver != "auto" else ["covariance" if short == ROWS else "gram", "krylov", "svd"]
    if rows * columns * min(rows, columns) < _TRIVIAL_FLOPS and not excluded:
        del names[1:]
    routes = [_route(problem, name, short) for name in names if name not in excluded]
    fitting = sorted((route for route in routes if problem.budget.allows(route.memory)), key=_expected_seconds)
    if not fitting:
        least = min(routes, key=lambda route: route.memory)
        remedy = "Raise memory (--memory)" + (", or let the solver be 'auto'." if solver != "auto" else ".")
        if problem.count is None or problem.count > 20:
            remedy = "Ask for a smaller count of components (-k). Or: " + remedy.lower()
        problem.budget.require(least.memory, f"The {least.solver} solver on {rows:,} × {columns:,}", remedy)
    best = fitting[0]
    if solver != "auto":
        return best._replace(reason="it was asked for")
    if best.solver == "krylov" and len(fitting) > 1:
        per_vector = best.seconds / _krylov_vectors(problem, best.block)
        best = best._replace(patience=fitting[1].seconds / per_vector)
    cheapest = min(routes, key=_expected_seconds)
    if cheapest.solver != best.solver:
        return best._replace(reason=f"the {cheapest.solver} solver would not fit in memory")
    return best._replace(reason=_REASONS[best.solver].format(rows=rows, columns=columns))


_REASONS = {
    "covariance": "with no more columns than rows, the {columns:,} × {columns:,} covariance matrix is cheapest",
    "gram": "with more columns than rows, the {rows:,} × {rows:,} Gram matrix is cheapest",
    "krylov": "for a few components of a large matrix, iterating is cheapest",
    "svd": "the SVD keeps variances of very different sizes",
}


def _expected_seconds(route: Route) -> float:
    return route.seconds / _KRYLOV_MARGIN if route.solver == "krylov" else route.seconds


def _route(problem: Problem, solver: str, short: int) -> Route:
    axis = {"covariance": ROWS, "gram": COLUMNS}.get(solver, short)
    rates, order = problem.rates, problem.shape[1 - axis]
    entries = float(problem.shape[0]) * problem.shape[1]
    count = min(_GUESSED_COUNT, order) if problem.count is None else problem.count
    one_pass = rates.pass_overhead + entries * (1 / rates.entries + problem.fetch_time)
    # The axes with their working copy, and the vectors of column statistics.
    results = 8 * problem.shape[1] * (2 * count + 12)

    if solver == "krylov":
        # As many vectors a pass as cost what the pass itself does.
        per_vector = 4 * entries / rates.thin_single_flops
        block = 8 * min(max(round((one_pass - rates.pass_overhead) / per_vector / 8), 1), 6)
        block = max(block, 8 * (count // 64))
        vectors = _krylov_vectors(problem, block)
        basis = min(basis_rows(count, block), vectors)
        bookkeeping = vectors * (8 * order * basis / Rates.double_flops + Rates.eigen * basis**3 / block)
        seconds = (vectors / block + 3) * one_pass + (vectors + 2 * count) * per_vector + bookkeeping
        memory = 12 * order * min(order, basis_rows(count, block) + 4 * block)
        return Route(solver, axis, seconds, memory + results, block=block)
    if solver == "svd":
        seconds = one_pass + 8 * entries * order / Rates.double_flops + 6 * rates.eigen * order**3
        return Route(solver, axis, seconds, 8 * 9 * order**2 + results)
    eigen = rates.eigen * order**3
    if iterates(order, problem.count):
        eigen = min(eigen, (6 * count + 200) * 4 * order**2 / Rates.thin_double_flops)
    forming = entries * order / (rates.single_flops if problem.single else rates.double_flops)
    return Route(solver, axis, one_pass + forming + eigen, 8 * 3.2 * order**2 + results)


def _krylov_vectors(problem: Problem, block: int) -> float:
    """The products that a spectrum with a fair rate of decay takes."""
    count = _GUESSED_COUNT * 2 if problem.count is None else problem.count
    return min(3 * count + 64 + 5 * block, min(problem.shape) + block)
