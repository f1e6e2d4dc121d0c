"""The plan: from shape, type, k and budget to a solver and a reason. It reads no data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcakit.kernels.host import Rates
from pcakit.kernels.memory import Budget
from pcakit.passes.view import COLUMNS, ROWS
from pcakit.solvers.cross_product import iterates
from pcakit.solvers.lanczos import PROBE_STEPS, Pace, basis_rows

SOLVERS = ("covariance", "gram", "svd", "krylov")

#: Krylov's cost is a guess where a direct solver's is known, so it must promise this much less to be chosen.
_KRYLOV_MARGIN = 0.8
#: It is also tried where finding out how fast it converges costs no more than this share of the other solver.
_PROBE_SHARE = 0.35
#: Past so many blocks of components, even a steep spectrum leaves too much work for that to pay.
_PROBED_BLOCKS = 4
#: Weighing the solvers would take longer than a problem of so few operations.
_TRIVIAL_FLOPS = 1e5


@dataclass(frozen=True)
class Problem:
    shape: tuple[int, int]
    #: The components wanted, or a guess where the data will decide.
    count: int
    #: Whether a cross-product can run in float32.
    single: bool
    rates: Rates
    #: Seconds that a pass spends reading an entry from a file or a cluster.
    fetch_time: float
    budget: Budget
    guessed: bool = False


class Route(NamedTuple):
    solver: str
    axis: int
    seconds: float
    memory: float
    reason: str = ""
    #: For Krylov: the vectors in a product, what a step costs, and the seconds before it can tell how it is doing.
    block: int = 0
    pace: Pace = Pace(0, 0)
    probe: float = np.inf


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
        if problem.guessed or problem.count > 20:
            remedy = "Ask for a smaller count of components (-k). Or: " + remedy.lower()
        problem.budget.require(least.memory, f"The {least.solver} solver on {rows:,} × {columns:,}", remedy)
    best = fitting[0]
    if solver != "auto":
        return best._replace(reason="it was asked for")
    if best.solver == "krylov" and len(fitting) > 1:
        best = best._replace(pace=best.pace._replace(rival=fitting[1].seconds))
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
    return (
        min(route.seconds / _KRYLOV_MARGIN, route.probe / _PROBE_SHARE) if route.solver == "krylov" else route.seconds
    )


def _route(problem: Problem, solver: str, short: int) -> Route:
    axis = {"covariance": ROWS, "gram": COLUMNS}.get(solver, short)
    rates, order = problem.rates, problem.shape[1 - axis]
    entries = float(problem.shape[0]) * problem.shape[1]
    # No job is refused on a guess: its memory is checked again once the count is known.
    count, certain = problem.count, 1 if problem.guessed else problem.count
    one_pass = rates.pass_overhead + entries * (1 / rates.entries + problem.fetch_time)
    # The axes with their working copy, and the vectors of column statistics.
    results = 8 * problem.shape[1] * (2 * certain + 12)

    if solver == "krylov":
        # As many vectors a pass as cost what the pass itself does.
        per_vector = 4 * entries / rates.thin_single_flops
        block = 8 * min(max(round((one_pass - rates.pass_overhead) / per_vector / 8), 1), 6)
        block = max(block, 8 * min(count // 64, 4 if problem.guessed else 16))
        pace = Pace(one_pass + block * per_vector, 8 * order / rates.basis_flops)
        # What a spectrum with a fair rate of decay takes, with the pass that measures and the one that checks.
        vectors = min(3 * count + 64 + 5 * block, order + block)
        size = min(vectors / 2, 0.7 * basis_rows(count, block))
        seconds = pace.run(vectors, block, size) + 2 * one_pass + 2 * count * per_vector
        least = max(PROBE_STEPS * block, 2 * count + 2 * block)
        memory = 12 * order * min(order, basis_rows(certain, block) + 4 * block)
        probe = one_pass + pace.run(least, block, least / 2) if count <= _PROBED_BLOCKS * block else np.inf
        return Route(solver, axis, seconds, memory + results, "", block, pace, probe)
    if solver == "svd":
        seconds = one_pass + 8 * entries * order / Rates.double_flops + 6 * rates.eigen * order**3
        return Route(solver, axis, seconds, 8 * 9 * order**2 + results)
    eigen = rates.eigen * order**3
    if iterates(order, None if problem.guessed else count):
        eigen = min(eigen, (6 * count + 200) * 4 * order**2 / Rates.thin_double_flops)
    forming = entries * order / (rates.single_flops if problem.single else rates.double_flops)
    return Route(solver, axis, one_pass + forming + eigen, 8 * 3.2 * order**2 + results)
