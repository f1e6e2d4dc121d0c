"""Regularised iterative PCA (Josse and Husson, 2012): fit, fill the gaps from the fit, and again until it settles."""

from collections.abc import Callable

import numpy as np

from pcakit.errors import ConvergenceError
from pcakit.kernels.host import DOUBLE
from pcakit.passes.source import Source
from pcakit.passes.view import CentredView
from pcakit.solvers.decompose import decompose
from pcakit.solvers.goal import Choice, Count, Goal, Promise
from pcakit.stats.gaps import Filler
from pcakit.stats.rules import GavishDonoho, Kaiser, Minka

MOST_ROUNDS = 1000
#: Settled: no axis, variance or mean moves by more than this share in a round.
_SETTLED = 1e-6
#: Each fit must be steadier than the test for settling.
_PROMISE = Promise(1e-9, 1e-8, DOUBLE)
#: Some noise is always assumed, so that a row with few cells has a unique filling.
_LEAST_NOISE = 1e-10


def fit_filler(source: Source, means: np.ndarray, choice: Choice, view_of: Callable[[Source], CentredView]) -> Filler:
    """`view_of(source)` centres, scales and weighs the filled data as the final fit will."""
    filler = Filler.of_means(means)
    view = view_of(filler.applied(source))
    if not isinstance(choice, Minka):
        return _settled(source, filler, _count(view, choice), view_of)
    # Minka's rule takes the errors of a poor filling for signal, and a filling by too many components confirms
    # itself. So the count grows from a cautious one, until the rule asks for no more.
    count = min(_count(view, Kaiser()), _count(view, GavishDonoho()))
    while True:
        filler = _settled(source, filler, count, view_of)
        if (wanted := _count(view_of(filler.applied(source)), choice)) <= count:
            return filler
        count = min(wanted, count + 1 + count // 10)


def _settled(source: Source, filler: Filler, count: int, view_of: Callable[[Source], CentredView]) -> Filler:
    wide, before = source.shape[1] > source.shape[0], None
    for _ in range(MOST_ROUNDS):
        view = view_of(filler.applied(source, wide))
        found = decompose(Goal(view, Count(count + 1), _PROMISE))
        values, axes = found.values[:count], found.axes[:count]
        noise = max(_noise(view, found.values, count), _LEAST_NOISE * found.values[0], np.finfo(float).tiny)
        signal = 1 - noise / np.maximum(values, noise)
        factors = np.ones(source.shape[1]) if view.factors is None else view.factors
        filler = Filler(view.moments.mean, factors, axes * np.sqrt(signal)[:, None])
        if before is not None:
            turned = np.linalg.norm(signal[:, None] * (axes - (axes @ before[0].T) @ before[0]))
            spread = np.sqrt(view.moments.squares / view.weights.divisor)
            moved = np.abs(filler.mean - before[2]) - 2 * np.spacing(np.abs(filler.mean)) > _SETTLED * spread
            if turned <= _SETTLED and np.allclose(values, before[1], _SETTLED, 0) and not moved.any():
                return filler
        before = axes, values, filler.mean
    raise ConvergenceError(
        f"The imputation with {count} components did not converge in {MOST_ROUNDS:,} rounds. Use fewer components, "
        "leave out the columns with most gaps, or use missing='mean' (--missing mean)."
    )


def _count(view: CentredView, choice: Choice) -> int:
    """The components that fill the gaps. All of them would fit any filling, so Kaiser's rule then stands in."""
    count = choice.fixed
    if count is None:
        count = len(decompose(Goal(view, choice, _PROMISE)).values)
    view.measure(int(view.shape[1] > view.shape[0]))
    if count >= view.rank_bound:
        count = len(decompose(Goal(view, Kaiser(), _PROMISE)).values)
    return max(0, min(count, view.rank_bound - 1))


def _noise(view: CentredView, values: np.ndarray, count: int) -> float:
    """The noise in each eigenvalue: what is left over its degrees of freedom, and no more than the next eigenvalue."""
    rows, columns = view.weights.count, int(np.count_nonzero(view.squares))
    freedom = max((rows - 1 - count) * (columns - count), 1)
    left = view.total - values[:count].sum()
    return float(min(left * rows * columns / max(view.rank_bound, 1) / freedom, values[count]))
