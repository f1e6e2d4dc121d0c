"""The SVD solver. It never squares the data, so it keeps variances that are far below the largest."""

import numpy as np

from pcakit.data.moments import EPS
from pcakit.solvers.goal import RANK_FLOOR, Goal, Solution


def solve(goal: Goal, axis: int) -> Solution:
    singular_values, vectors = goal.view.backend.singular(goal.view.triangular(axis))
    values = singular_values**2
    count = goal.needed(values)
    kept = singular_values[:count]
    kept = kept[kept > RANK_FLOOR * singular_values[:1]]
    return Solution(values, vectors[:count], float(8 * EPS * np.max(kept[:1] / kept, initial=0)))
