"""The Krylov solver: a few leading components, from products with a few vectors at a time."""

from dataclasses import replace
from functools import partial

import numpy as np

from pcakit.kernels.host import DOUBLE, SINGLE
from pcakit.passes.moments import EPS
from pcakit.solvers.goal import RANK_FLOOR, Abandoned, Goal, Promise, Solution
from pcakit.solvers.lanczos import DOUBLE_NOISE, Lanczos, Pace, Ritz

_SINGLE_EPS = float(np.finfo(SINGLE).eps)
#: float32 pays for the float64 pass that must follow it only on a matrix of this many entries.
_SINGLE_ENTRIES = 1e6
#: Where the variances span too much for one iteration, those within this share of the largest are set aside.
_LOCKED_SHARE = 1e-2


def solve(goal: Goal, axis: int, block: int, pace: Pace) -> Solution:
    """Iterate in float32, then check and finish in float64 unless float32 is known to keep the promise."""
    view = goal.view
    view.measure(axis)
    precise = Lanczos(
        partial(view.product, axis, rough=False),
        view.order(axis),
        view.backend,
        view.budget,
        goal.needed,
        goal.promise,
        np.random.default_rng(goal.seed),
        pace,
    )
    removed = view.removed_squares(axis).sum()
    if view.shape[0] * view.shape[1] * view.backend.density < _SINGLE_ENTRIES:
        return _finish(goal, precise, precise.from_random(block), block, removed)

    rough = replace(precise, apply=partial(view.product, axis, rough=True), noise=_SINGLE_EPS / 16)
    ritz = rough.from_random(block)
    if not len(ritz.values):
        return Solution(ritz.values, ritz.vectors, 0.0)
    error = 4 * _SINGLE_EPS * (ritz.values[0] + removed)
    if view.backend.single_is_faithful and error < goal.promise.variance / 2 * ritz.values[-1]:
        return Solution(ritz.values, ritz.vectors, float(((ritz.residuals + error) / ritz.values).max()), SINGLE)
    if ritz.values[-1] < 10 * error:  # float32 saw nothing of the smallest
        return _finish(goal, precise, precise.from_random(block), block, removed)
    return _finish(goal, precise, precise.from_start(ritz.vectors, ritz.gaps), block, removed)


def _finish(goal: Goal, lanczos: Lanczos, ritz: Ritz, block: int, removed: float) -> Solution:
    """Accept the pairs, or set the largest aside and iterate on the rest, whose rounding is then far smaller."""
    xp = goal.view.backend.xp
    if not len(ritz.values) or not ritz.values[0]:
        return Solution(ritz.values, ritz.vectors, 0.0)
    largest = ritz.values[0]
    norm, floor = np.sqrt(largest + removed), RANK_FLOOR * np.sqrt(largest)
    values, vectors, leaked = ritz.values[:0], ritz.vectors[:0], 0.0
    while True:
        errors = leaked + 8 * EPS * norm * np.sqrt(ritz.values[0] + (0 if len(values) else removed))
        allowed = goal.promise.variance / 2 * ritz.values + floor * np.sqrt(ritz.values)
        if (errors < allowed).all() or ritz.values[0] < floor**2:
            real = ritz.values > floor**2
            residual = float(((ritz.residuals + errors)[real] / ritz.values[real]).max(initial=0))
            return Solution(np.append(values, ritz.values), xp.concat([vectors, ritz.vectors]), residual, DOUBLE)
        count = int(np.count_nonzero(ritz.values >= _LOCKED_SHARE * ritz.values[0]))
        if not errors < allowed[count - 1]:
            raise Abandoned("the Krylov iteration could not resolve the smallest variances", imprecise=True)
        top = _polished(lanczos, ritz, count)
        leaked += ((DOUBLE_NOISE * top.values[0]) ** 2 / top.values).max()
        values, vectors = np.append(values, top.values), xp.concat([vectors, top.vectors])
        lanczos = replace(lanczos, locked=vectors, needed=partial(_needed_after, goal, values))
        ritz = lanczos.from_random(block)
        if not len(ritz.values):
            return Solution(values, vectors, DOUBLE_NOISE / _LOCKED_SHARE)


def _polished(lanczos: Lanczos, ritz: Ritz, count: int) -> Ritz:
    """The first pairs, as accurate as rounding allows: their errors leak into all that follow."""
    exact = replace(lanczos, needed=lambda _: count, promise=Promise(0, 0, DOUBLE))
    return exact.from_start(ritz.vectors[:count], ritz.gaps)


def _needed_after(goal: Goal, locked: np.ndarray, values: np.ndarray) -> int:
    return max(0, goal.needed(np.append(locked, values)) - len(locked))
