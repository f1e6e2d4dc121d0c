"""Missing values: finding them, and filling them as blocks go by."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pcakit.kernels.host import DOUBLE, Array, Backend
from pcakit.passes.moments import HARMLESS_OFFSET
from pcakit.passes.source import COLUMNS, ROWS, Block, Source, Sweep
from pcakit.passes.view import OutOfRangeError
from pcakit.stats.projection import Centring, Scorer

MISSING = ("error", "drop", "mean", "impute")
Cell = tuple[int, int]


class Census(NamedTuple):
    """What one pass finds out about the cells that are not numbers."""

    #: For each column: its gaps, the weight of its other cells, and their weighted sum about the pivot.
    totals: np.ndarray
    #: Arrays of the rows that have gaps; collected only on request.
    incomplete: list[np.ndarray]
    first_gap: Cell | None
    first_infinity: Cell | None

    @property
    def gaps(self) -> np.ndarray:
        return self.totals[0].astype(int)

    def means(self, pivot: np.ndarray) -> np.ndarray:
        return pivot + self.totals[2] / np.maximum(self.totals[1], np.finfo(float).tiny)

    def merge(self, other: "Census") -> "Census":
        firsts = (min(filter(None, pair), default=None) for pair in zip(self[2:], other[2:], strict=True))
        self.incomplete.extend(other.incomplete)
        return Census(self.totals + other.totals, self.incomplete, *firsts)


def take_census(
    source: Source, weights: np.ndarray | None = None, pivot: np.ndarray | None = None, list_rows: bool = False
) -> Census:
    rows, columns = source.shape
    axis = ROWS if columns <= rows else COLUMNS
    sweep = Sweep(axis, max(16, 2**20 // source.shape[1 - axis]), 24 * columns)
    return source.fold(sweep, partial(_count, source.backend, columns, weights, pivot, list_rows), Census.merge)


def observed_means(source: Source, weights: np.ndarray | None) -> tuple[Census, np.ndarray]:
    """The census, and each column's mean over the cells that it has: exact for a constant column."""
    sample = source.sample(max(1, min(64, 2**20 // source.shape[1])))
    pivot = np.nan_to_num(np.fmax.reduce(sample), posinf=0, neginf=0)
    if not source.backend.shifts_freely:  # a shift fills a sparse column, and only a full one can be constant
        pivot *= sample.all(axis=0)
    census = take_census(source, weights, pivot)
    if (unseen := np.isnan(sample).all(axis=0)).any() and not census.first_infinity:
        # The sample had no value of some column, so its mean is found again about the first estimate.
        pivot = np.where(unseen, census.means(pivot), pivot)
        census = take_census(source, weights, pivot)
    return census, census.means(pivot)


def _count(
    backend: Backend, width: int, weights: np.ndarray | None, pivot: np.ndarray | None, list_rows: bool, block: Block
) -> Census:
    rows, columns, values = backend.unusable(block.values)
    pivot = None if pivot is None else pivot[block.columns]
    weights = np.ones(block.values.shape[0]) if weights is None else weights[block.rows]
    tile = backend.filled(block.values, rows, columns, np.zeros(len(rows)) if pivot is None else pivot[columns])
    tile = backend.shifted(tile, None if pivot is None else backend.put(pivot), DOUBLE)
    gap, own_width = np.isnan(values), block.values.shape[1]
    totals = np.zeros((3, width))
    totals[:, block.columns] = (
        np.bincount(columns[gap], minlength=own_width),
        weights.sum() - np.bincount(columns, weights[rows], own_width),
        backend.get(backend.column_sums(tile, backend.put(weights))),
    )
    cells = rows + block.rows.start, columns + block.columns.start

    def first(which: np.ndarray) -> Cell | None:
        return (int(cells[0][which][0]), int(cells[1][which][0])) if which.any() else None

    return Census(totals, [np.unique(cells[0][gap])] if list_rows else [], first(gap), first(~gap))


@dataclass(frozen=True)
class Filler:
    """Gives each gap its expected value, given the other cells of its row, under probabilistic PCA.

    That is the fixed point of regularised iterative PCA for the row. With no axes it is the column's mean.
    """

    mean: np.ndarray
    factors: np.ndarray
    #: k × p: each axis times the root of the share of its variance that is not noise.
    axes: np.ndarray
    #: n × k. A block of columns lacks the rest of its rows, so it needs these worked out beforehand.
    latents: np.ndarray | None = None

    @classmethod
    def of_means(cls, mean: np.ndarray) -> "Filler":
        return cls(mean, np.ones(len(mean)), np.empty((0, len(mean))))

    def applied(self, source: Source, by_columns: bool = False) -> Source:
        """The source with its gaps filled."""
        filler = self
        if by_columns and len(self.axes):
            parts: list[np.ndarray] = []
            sweep = Sweep(ROWS, max(16, 2**20 // source.shape[1]))
            source.scan(sweep, partial(self._latents, source.backend), parts.append)
            filler = replace(self, latents=np.concatenate(parts))
        return source.mapped(partial(filler.fill, source.backend))

    def fill(self, backend: Backend, block: Block) -> Array:
        rows, columns = _gaps(backend, block.values)
        if not len(rows):
            return block.values
        places = columns + block.columns.start
        numbers = self.mean[places]
        if len(self.axes):
            whole_rows = self.latents is None or block.values.shape[1] == len(self.mean)
            latents = self._latents(backend, block) if whole_rows else self.latents[block.rows]  # type: ignore[index]
            expected = sum(latents[rows, i] * axis[places] for i, axis in enumerate(self.axes))
            numbers = numbers + expected / np.where(self.factors > 0, self.factors, 1)[places]
        return backend.filled(block.values, rows, columns, numbers)

    def _latents(self, backend: Backend, block: Block) -> np.ndarray:
        """For each row with gaps at m, the u of (I − AₘAₘᵀ)·u = A·z, where z is 0 at the gaps."""
        rows, columns = _gaps(backend, block.values)
        far = (self.mean * self.factors) ** 2 > HARMLESS_OFFSET
        centring = Centring(self.mean, np.zeros_like(self.mean), self.factors, far | backend.shifts_freely)
        at_means = backend.filled(block.values, rows, columns, self.mean[columns])
        latents = backend.get(Scorer.of(centring, self.axes, backend, DOUBLE).of_rows(at_means))
        counts, k = np.bincount(rows, minlength=len(latents)), len(self.axes)
        starts = np.cumsum(counts) - counts
        for count in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == count)
            for part in np.array_split(alike, min(len(alike), 1 + len(alike) * k * max(k, count) // 2**21)):
                at_gaps = self.axes.T[columns[starts[part, None] + np.arange(count)]]
                system = np.eye(k) - at_gaps.mT @ at_gaps
                latents[part] = np.linalg.solve(system, latents[part, :, None])[..., 0]
        return latents


def without_infinity(backend: Backend, block: Block) -> Array:
    """The block as it is, once it is known to hold nothing worse than gaps."""
    _gaps(backend, block.values)
    return block.values


def _gaps(backend: Backend, values: Array) -> tuple[np.ndarray, np.ndarray]:
    rows, columns, found = backend.unusable(values)
    if not np.isnan(found).all():
        raise OutOfRangeError("The data hold infinity.")
    return rows, columns
