"""A source: a matrix that can be visited again, block by block, wherever its blocks live."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from pcakit.kernels.host import Array, Backend
from pcakit.kernels.memory import Budget

Result = TypeVar("Result")

#: Blocks of whole rows, or of whole columns.
ROWS, COLUMNS = 0, 1

#: Called with what is being done ("reading", "pass 2") and the share of it that is finished.
Progress = Callable[[str, float], None]


class Block(NamedTuple):
    """Part of a matrix, and where it lies."""

    values: Array
    rows: slice
    columns: slice

    def tiles(self, axis: int, length: int) -> Iterator["Block"]:
        """This block in nearly equal parts of at most `length` rows or columns."""
        size, first = self.values.shape[axis], self[1 + axis].start
        if size <= length:
            yield self
            return
        for part in cuts(size, -(-size // length)):
            place = slice(first + part.start, first + part.stop)
            if axis == ROWS:
                yield Block(self.values[part], place, self.columns)
            else:
                yield Block(self.values[:, part], self.rows, place)


def cuts(size: int, count: int, grain: int = 1) -> list[slice]:
    """`range(size)` in at most `count` nearly equal parts, cut at multiples of `grain`."""
    grains = -(-size // grain)
    count = max(1, min(count, grains))
    return [slice(grains * i // count * grain, min(grains * (i + 1) // count * grain, size)) for i in range(count)]


@dataclass(frozen=True)
class Sweep:
    """How a pass would like to cut the matrix."""

    axis: int
    #: The rows or columns that suit one step. A step may be given fewer.
    length: int
    #: The bytes of what a step returns.
    result_bytes: int = 0
    #: Whether a step makes a sparse block dense.
    densifies: bool = False
    #: Whether a step is one large product of the block as it lies, which BLAS's own threads share out best.
    one_product: bool = False


@dataclass
class Job:
    """What all passes of one call share."""

    budget: Budget = field(default_factory=Budget)
    progress: Progress | None = None
    passes: int = 0

    def report(self, share: float) -> None:
        if self.progress is not None:
            self.progress(f"pass {self.passes}", share)


class Source(ABC):
    """Subclasses say where the blocks live; `backend` says what a block is."""

    shape: tuple[int, int]
    #: The stored type, which sets the accuracy promise. Mapped blocks may be in a wider one.
    dtype: np.dtype
    backend: Backend
    job: Job
    #: Seconds that each pass spends fetching an entry, beyond what it would spend on one in memory.
    fetch_time = 0.0
    #: Applied in order to each block, before a step sees it.
    maps: tuple[Callable[[Block], Array], ...] = ()

    @abstractmethod
    def fold(self, sweep: Sweep, step: Callable[[Block], Result], merge: Callable[[Result, Result], Result]) -> Result:
        """The results of `step` on all blocks, merged in order. `merge` is associative, and may reuse its first."""

    @abstractmethod
    def scan(self, sweep: Sweep, step: Callable[[Block], Result], consume: Callable[[Result], None]) -> None:
        """Hand the result of `step` on each block to `consume`, in order, in this thread."""

    @abstractmethod
    def _stored_sample(self, count: int) -> Array:
        """Up to `count` rows as they are stored, spread over the matrix where that is cheap."""

    def sample(self, count: int, columns: int | None = None) -> np.ndarray:
        """A few rows on the host, in float64, to guess from; at most so many `columns`. It is not a pass."""
        values = self._stored_sample(count)
        if self.maps:
            block = Block(values, slice(0, values.shape[0]), slice(0, self.shape[1]))
            values = next(visit(block, Sweep(ROWS, count), self.maps, lambda tile: tile.values))
        if columns is not None:
            values = values[:, :: -(-self.shape[1] // columns)]
        return np.asarray(self.backend.get(self.backend.dense(values)), float)

    def turn(self) -> AbstractContextManager[Any]:
        """Hold the cores that passes over this source use, between passes too."""
        return nullcontext()

    def mapped(self, change: Callable[[Block], Array], backend: Backend | None = None) -> Self:
        """This source with the values of each block changed as it is visited."""
        other = copy.copy(self)
        other.maps = (*self.maps, change)
        other.backend = backend or self.backend
        return other


def visit(
    chunk: Block, sweep: Sweep, maps: tuple[Callable[[Block], Array], ...], step: Callable[[Block], Result]
) -> Iterator[Result]:
    """The result of `step` on each tile of a chunk."""
    for tile in chunk.tiles(sweep.axis, sweep.length):
        # Steps find NaN and infinity from their sums, and say more than NumPy's warning would.
        with np.errstate(all="ignore"):
            for change in maps:
                tile = tile._replace(values=change(tile))
            result = step(tile)
        yield result
