"""Exact changes of unit, for columns whose squares float64 cannot hold."""

from functools import partial

import numpy as np

from pcakit.kernels.host import DOUBLE, Array, Backend
from pcakit.passes.source import COLUMNS, ROWS, Block, Source, Sweep


def in_own_units(source: Source) -> tuple[Source, np.ndarray]:
    """The source with each column divided by a power of two near its largest magnitude, and those powers."""
    sweep = Sweep(ROWS, max(1, 2**20 // source.shape[1]), densifies=True)
    peaks = source.fold(sweep, partial(_peaks, source.backend), lambda a, b: np.fmax(a, b))
    units = np.ldexp(1.0, np.clip(np.frexp(np.nan_to_num(peaks))[1], -1000, 1000))
    return source.mapped(partial(_divided, source.backend, units)), units


def _peaks(backend: Backend, block: Block) -> np.ndarray:
    return np.fmax.reduce(np.abs(backend.get(backend.dense(block.values))))


def _divided(backend: Backend, units: np.ndarray, block: Block) -> Array:
    tile = backend.shifted(block.values, None, DOUBLE, writable=True)
    return backend.scaled(tile, backend.put(1 / units[block.columns]), COLUMNS)
