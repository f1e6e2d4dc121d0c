"""The covariance solver and the Gram solver: eigenvectors of ZᵀZ, and of ZZᵀ."""

import contextlib

import numpy as np

from pcakit.backend.host import SINGLE, Array
from pcakit.solvers.goal import Abandoned, Goal, Promise, Solution
from pcakit.solvers.lanczos import Lanczos
from pcakit.solvers.rounding import squaring_error

_BLOCK = 16


def solve(goal: Goal, axis: int) -> Solution:
    if tries_single(goal, axis):
        with contextlib.suppress(Abandoned):
            return _attempt(goal, axis, rough=True)
    return _attempt(goal, axis, rough=False)


def tries_single(goal: Goal, axis: int) -> bool:
    """The smallest of all components would rarely survive float32, so the attempt would be wasted."""
    view, choice = goal.view, goal.choice
    leading_only = not choice.whole_spectrum and (choice.fixed or 0) < 0.9 * min(view.shape)
    return leading_only and goal.promise.allows_single and view.gains_from_single(axis)


def iterates(order: int, count: int | None) -> bool:
    """Whether so few eigenvectors are wanted that iterating on the product beats decomposing it."""
    return count is not None and order >= 500 + 12 * count


def _attempt(goal: Goal, axis: int, rough: bool) -> Solution:
    view, backend = goal.view, goal.view.backend
    product, precision = view.cross_product(axis, rough)
    removed = view.removed_squares(axis)
    diagonal = backend.put(removed) + product.diagonal()
    values, vectors, residuals = _eigenpairs(goal, product)
    kept = values[: vectors.shape[0]]
    if not len(kept):
        return Solution(values, vectors, 0.0)
    loads = np.abs(backend.get(backend.xp.einsum("ij,ij,j->i", vectors, vectors, diagonal)))
    errors = squaring_error(values, loads, removed, view.squares.sum(), precision)
    if not (errors < goal.promise.variance * kept).all():
        raise Abandoned(f"squaring the data in {precision} lost the smallest variances", imprecise=True)
    return Solution(values, vectors, float(((errors + residuals) / kept).max()), precision)


def _eigenpairs(goal: Goal, product: Array) -> tuple[np.ndarray, Array, np.ndarray | float]:
    view, order = goal.view, product.shape[0]
    if iterates(order, goal.choice.fixed):
        # These products are cheap, so the iteration goes far enough to leave the whole allowance to rounding.
        tight = Promise(goal.promise.variance * 1e-3, goal.promise.residual * 1e-3, SINGLE)
        random = np.random.default_rng(goal.seed)
        lanczos = Lanczos(lambda rows: rows @ product, order, view.backend, view.budget, goal.needed, tight, random)
        lanczos.patience = order / 2
        with contextlib.suppress(Abandoned), view.backend.all_cores():
            return lanczos.from_random(_BLOCK)[:3]
    return *view.backend.eigen(product, goal.needed), 0.0
