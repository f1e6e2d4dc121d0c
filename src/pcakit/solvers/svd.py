"""The SVD solver. It never squares the data, so it keeps variances that are far below the largest."""

from pcakit.solvers.goal import Goal, Solution
from pcakit.solvers.rounding import unsquared_residual


def solve(goal: Goal, axis: int) -> Solution:
    singular_values, vectors = goal.view.backend.singular(goal.view.triangular(axis))
    values = singular_values**2
    count = goal.needed(values)
    return Solution(values, vectors[:count], unsquared_residual(singular_values[:count]))
