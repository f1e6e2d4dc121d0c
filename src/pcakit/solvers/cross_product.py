"""The covariance solver and the Gram solver: eigenvectors of ZᵀZ, and of ZZᵀ."""

import contextlib
from collections.abc import Iterator

import numpy as np

from pcakit.kernels.host import DOUBLE, SINGLE, Array
from pcakit.kernels.lapack import Keep
from pcakit.passes.moments import EPS
from pcakit.solvers.goal import RANK_FLOOR, Abandoned, Goal, Promise, Solution
from pcakit.solvers.lanczos import Lanczos, Pace
from pcakit.solvers.rounding import squaring_error, unsquared_residual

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
    view, backend, promise = goal.view, goal.view.backend, goal.promise
    product, precision = view.cross_product(axis, rough)
    removed = view.removed_squares(axis)
    diagonal = backend.put(removed) + product.diagonal()

    def keep(values: np.ndarray) -> int:
        """The vectors that are wanted, and those that a second pass might need beside them."""
        count = goal.needed(values)
        worst = squaring_error(values, float(diagonal.max()), removed, view.total, precision)
        if not count or worst < promise.variance * values[count - 1]:
            return count
        least_gap = 16 * worst * (worst / promise.variance) / max(values[count - 1], worst)
        if (apart := values[count - 1] - values[count:] > least_gap).any():
            return count + int(np.argmax(apart)) + 1
        return len(values) if precision == DOUBLE else count

    for values, vectors, solving in _eigenpairs(goal, product, precision, keep):
        count = goal.needed(values)
        if not count:
            return Solution(values, vectors, 0.0)
        kept, leading = values[:count], vectors[:count]
        loads = np.abs(backend.get(backend.xp.einsum("ij,ij,j->i", leading, leading, diagonal)))
        forming = squaring_error(values, loads, removed, view.total, precision)
        errors = forming + solving
        if (errors < promise.variance * kept).all():
            return Solution(values, leading, float((errors / kept).max()), precision)
        if not (forming < promise.variance * kept).all():
            break
    del product

    size = vectors.shape[0]
    if size == view.order(axis) and precision == DOUBLE:
        return _refined(goal, axis, vectors)
    # Of a basis that stops short, an error e leaves e in the residuals, but only e² / gap in the eigenvalues.
    gaps = kept - values[size] if size < len(values) else 0 * kept
    floor = 25 * float(np.finfo(promise.dtype).eps) * values[0]
    if (
        (errors * (errors / values[0]) < promise.variance / 2 * kept * (gaps / values[0]))
        & (errors < promise.residual * kept + floor)
    ).all():
        solution = _refined(goal, axis, vectors)
        if solution.vectors.shape[0] == count:
            return solution._replace(
                values=np.append(solution.values, values[size:]), residual=float((errors / kept).max())
            )
    raise Abandoned(f"squaring the data in {precision} lost the smallest variances", imprecise=True)


def _eigenpairs(
    goal: Goal, product: Array, precision: np.dtype, keep: Keep
) -> Iterator[tuple[np.ndarray, Array, Array]]:
    """Ever more careful solutions, each with a bound on what it adds to the eigenvalues' errors."""
    view, backend, order = goal.view, goal.view.backend, product.shape[0]
    if iterates(order, goal.choice.fixed):
        # These products are cheap, so the iteration goes far enough to leave nearly all the allowance to rounding.
        tight = Promise(goal.promise.variance * 1e-2, goal.promise.residual * 1e-2, DOUBLE)
        rates, ritz = backend.rates, None
        pace = Pace(2 * _BLOCK * order**2 / rates.basis_flops, 8 * order / rates.basis_flops, rates.eigen * order**3)
        random = np.random.default_rng(goal.seed)
        lanczos = Lanczos(lambda rows: rows @ product, order, backend, view.budget, goal.needed, tight, random, pace)
        with contextlib.suppress(Abandoned), backend.all_cores(order):
            ritz = lanczos.from_random(_BLOCK)
        if ritz is not None:
            yield ritz.values, ritz.vectors, np.minimum(ritz.residuals, tight.variance * ritz.values)
    if precision == SINGLE:
        values, vectors = backend.eigen(product, keep, rough=True, expected=goal.choice.fixed)
        yield values, vectors, _sampled_error(product, values, vectors, goal.promise)
    yield *backend.eigen(product, keep), 0.0


def _sampled_error(product: np.ndarray, values: np.ndarray, vectors: np.ndarray, promise: Promise) -> float:
    """The error of a float32 reduction, with a margin, as measured on the last vectors.

    It is spread evenly over the eigenvalues, so it weighs most on those.
    """
    last = slice(max(len(vectors) - 2 * _BLOCK, 0), len(vectors))
    residuals = vectors[last] @ product - values[last, None] * vectors[last]
    of_values = np.abs(np.einsum("ij,ij->i", residuals, vectors[last])).max(initial=0)
    of_vectors = np.linalg.norm(residuals, axis=1).max(initial=0) * promise.variance / promise.residual
    return float(max(4 * of_values, 2 * of_vectors))


def _refined(goal: Goal, axis: int, basis: Array) -> Solution:
    """A second pass, in the basis just found. There the product is nearly diagonal, and each entry errs only in
    proportion to its own row and column, so the small variances survive."""
    view, backend = goal.view, goal.view.backend
    product = view.cross_product_in(axis, basis)
    lengths = np.sqrt(backend.get(product.diagonal()))
    inverse = backend.put(1 / np.where(lengths > 0, lengths, 1))
    product *= inverse
    product *= inverse[:, None]
    overlaps, directions = backend.eigen(product, len)
    directions *= backend.put(np.sqrt(np.maximum(overlaps, 0)))[:, None]
    directions *= backend.put(lengths)
    singular_values, mixtures = backend.singular(directions)
    values = singular_values**2
    count = goal.needed(values)
    kept, floor = singular_values[:count], RANK_FLOOR * singular_values[0]
    errors = 8 * EPS * overlaps[0] * (backend.get(mixtures[:count]) ** 2 @ lengths**2)
    if not (errors < goal.promise.variance / 2 * kept**2 + floor * (kept + floor / 2)).all():
        raise Abandoned("squaring the data lost the smallest variances", imprecise=True)
    remark = "a second pass won back the smallest variances"
    return Solution(values, mixtures[:count] @ basis, unsquared_residual(kept), remark=remark)
