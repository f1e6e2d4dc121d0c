"""The mean row of each class, in one pass and classes × p memory."""

from functools import partial

import numpy as np

from pcakit.kernels.host import DOUBLE, ROWS, Backend
from pcakit.passes.moments import OutOfRangeError, shift_from
from pcakit.passes.source import Block, Source

#: The sums of the classes that a part has met, by class and first column.
Sums = dict[tuple[int, int], np.ndarray]


def class_means(
    source: Source, classes: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The means less an origin, and that origin, which keeps their digits under a large mean.

    `classes` numbers each row's class from 0. A class of weight 0 gets the origin.
    """
    columns, count = source.shape[1], int(classes.max()) + 1
    source.job.budget.require(24 * count * columns, f"The means of {count:,} classes")
    origin = np.zeros(columns)
    if not source.backend.sparse:
        with np.errstate(all="ignore"):
            sample = source.sample(max(1, min(16, 2**20 // columns)))
            origin = np.nan_to_num(shift_from(np, sample, source.dtype), posinf=0, neginf=0)
    sweep = source.plain_sweep()
    sweep = sweep._replace(length=4 * sweep.length, result_bytes=8 * count * columns * (sweep.axis == ROWS))
    sums = source.fold(sweep, partial(_sums, source.backend, classes, weights, origin), _merge)
    means = np.zeros((count, columns))
    while sums:
        (group, start), part = sums.popitem()
        means[group, start : start + len(part)] = part
    if not np.isfinite(means).all():
        raise OutOfRangeError("The data hold NaN or infinity.")
    means /= np.maximum(np.bincount(classes, weights), np.finfo(float).tiny)[:, None]
    return means, origin


def _sums(backend: Backend, classes: np.ndarray, weights: np.ndarray | None, origin: np.ndarray, block: Block) -> Sums:
    tile = backend.shifted(block.values, backend.put(origin[block.columns]), DOUBLE, writable=weights is not None)
    if weights is not None:
        tile = backend.scaled(tile, backend.put(weights[block.rows]), ROWS)
    present, groups = np.unique(classes[block.rows], return_inverse=True)
    sums = backend.get(backend.group_sums(tile, groups, len(present)))
    return {(group, block.columns.start): row.copy() for group, row in zip(present.tolist(), sums, strict=True)}


def _merge(total: Sums, part: Sums) -> Sums:
    for key, row in part.items():
        total[key] = total[key] + row if key in total else row
    return total
