"""How columns that took no part in a fit relate to its scores."""

import numpy as np


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """top / bottom in float64, and 0 where the bottom is 0."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the largest values, largest first, without sorting them all."""
    top = np.sort(np.argpartition(-values, count)[:count]) if count < len(values) else np.arange(len(values))
    return top[np.argsort(-values[top], kind="stable")]


def correlation(column: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """With each component, over the rows where the column has a value."""
    present = np.isfinite(column) & (weights > 0)
    if not present.any():
        return np.full(scores.shape[1], np.nan)
    both, weights = np.column_stack([column, scores])[present], weights[present]
    both -= both[0]
    both -= np.average(both, axis=0, weights=weights)
    lengths = np.sqrt(weights @ both**2)
    return ratio((weights * both[:, 0]) @ both[:, 1:], lengths[0] * lengths[1:])


def categories(
    classes: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each category's mean scores and test values, and each component's correlation ratio η²."""
    sizes, total = np.bincount(classes, weights)[:, None], weights.sum()
    means = ratio(np.column_stack([np.bincount(classes, weights * column) for column in scores.T]), sizes)
    centre = np.average(scores, axis=0, weights=weights)
    variance = np.average((scores - centre) ** 2, axis=0, weights=weights)
    # The standard error of a mean of rows drawn without replacement.
    error = np.sqrt(ratio(variance * np.maximum(total - sizes, 0), sizes * (total - 1)))
    return means, ratio(means - centre, error), ratio((sizes * (means - centre) ** 2).sum(axis=0) / total, variance)
