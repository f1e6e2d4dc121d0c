"""A source: a matrix that can be visited again, block by block, wherever its blocks live."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Self, TypeVar

import numpy as np

from pcakit.kernels.host import CACHED_ENTRIES, COLUMNS, HOST, ROWS, Array, Backend
from pcakit.kernels.memory import Budget

Result = TypeVar("Result")

#: Called with what is being done ("reading", "pass 2") and the share of it that is finished.
Progress = Callable[[str, float], None]


class Block(NamedTuple):
    """Part of a matrix, and where it lies."""

    values: Array
    rows: slice
    columns: slice

    @classmethod
    def of(cls, values: Array) -> "Block":
        """A whole matrix."""
        return cls(values, slice(0, values.shape[0]), slice(0, values.shape[1]))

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


class Sweep(NamedTuple):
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
    #: A step's arithmetic for each entry.
    flops: int = 0


#: Gives the new values of a block.
BlockMap = Callable[[Block], Array]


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

    #: After the maps.
    shape: tuple[int, int]
    #: A type that holds the values of its blocks, and the input's type, which sets the accuracy promise.
    dtype: np.dtype
    stored: np.dtype
    backend: Backend
    job: Job
    #: Seconds that each pass spends fetching an entry, beyond what it would spend on one in memory.
    fetch_time = 0.0
    #: Applied in order to each block, before a step sees it.
    maps: tuple[BlockMap, ...] = ()
    #: Those along which it may be cut. A map that needs whole rows leaves only ROWS.
    axes: tuple[int, ...] = (ROWS, COLUMNS)

    def fold(self, sweep: Sweep, step: Callable[[Block], Result], merge: Callable[[Result, Result], Result]) -> Result:
        """The results of `step` on all blocks, merged in order. `merge` is associative, and may reuse its first."""
        return self._fold(self._started(sweep), step, merge)

    def scan(self, sweep: Sweep, step: Callable[[Block], Result], consume: Callable[[Result], None]) -> None:
        """Hand the result of `step` on each block to `consume`, in order, in this thread."""
        self._scan(self._started(sweep), step, consume)

    def gather(self, sweep: Sweep, step: Callable[[Block], Result]) -> list[Result]:
        """The result of `step` on each block, in order."""
        results: list[Result] = []
        self.scan(sweep, step, results.append)
        return results

    def collect(self, sweep: Sweep, step: Callable[[Block], Array], width: int, dtype: np.dtype) -> Array:
        """The new rows that `step` makes of each block of rows, as one array where the blocks lie."""
        values, done = self.backend.empty((self.shape[0], width), dtype), 0

        def place(rows: Array) -> None:
            nonlocal done
            values[done : done + rows.shape[0]] = rows
            done += rows.shape[0]

        self.scan(sweep, step, place)
        return values

    def plain_sweep(self, axis: int | None = None, densifies: bool = False) -> Sweep:
        """For steps that go through a block once or twice. By default it cuts the longer side, where it may."""
        if axis is None:
            axis = COLUMNS if self.shape[1] > self.shape[0] and COLUMNS in self.axes else ROWS
        return Sweep(axis, max(16, 2 * CACHED_ENTRIES // max(self.shape[1 - axis], 1)), densifies=densifies, flops=40)

    def sample(self, rows: int, columns: int | None = None) -> np.ndarray:
        """A few rows on the host, in float64, to guess from; at most so many `columns`. It is not a pass."""
        values = self._stored_sample(rows)
        if self.maps:
            values = next(visit(Block.of(values), Sweep(ROWS, rows), self.maps, lambda tile: tile.values))
        if columns is not None:
            values = values[:, :: -(-self.shape[1] // columns)]
        return np.asarray(self.backend.get(self.backend.dense(values)), float)

    def rows_at(self, positions: np.ndarray) -> Array:
        """The rows at these rising positions, on the host. Sparse ones stay sparse."""
        parts = self.gather(self.plain_sweep(ROWS), partial(_picked, self.backend, positions))
        return self.backend.stacked([part for part in parts if part is not None])

    def turn(self) -> AbstractContextManager[None]:
        """Hold the cores that passes over this source use, between passes too."""
        return nullcontext()

    def mapped(
        self,
        change: BlockMap,
        *,
        whole_rows: bool = False,
        width: int | None = None,
        dtype: np.dtype | None = None,
        backend: Backend | None = None,
    ) -> Self:
        """This source with the values of each block changed as it is visited. A new `width` needs whole rows."""
        other = copy.copy(self)
        other.maps = (*self.maps, change)
        other.backend, other.dtype = backend or self.backend, self.dtype if dtype is None else dtype
        other.shape = self.shape[0], self.shape[1] if width is None else width
        other.axes = (ROWS,) if whole_rows or other.shape != self.shape else self.axes
        return other

    def densified(self) -> Self:
        return self.mapped(partial(_dense, self.backend), backend=HOST) if self.backend.sparse else self

    def _started(self, sweep: Sweep) -> Sweep:
        assert sweep.axis in self.axes, "a map that needs whole rows would be given blocks of columns"
        self.job.passes += 1
        return sweep

    @abstractmethod
    def _fold(
        self, sweep: Sweep, step: Callable[[Block], Result], merge: Callable[[Result, Result], Result]
    ) -> Result: ...

    @abstractmethod
    def _scan(self, sweep: Sweep, step: Callable[[Block], Result], consume: Callable[[Result], None]) -> None: ...

    @abstractmethod
    def _stored_sample(self, count: int) -> Array:
        """Up to `count` rows as they are stored, spread over the matrix where that is cheap."""


def visit(chunk: Block, sweep: Sweep, maps: tuple[BlockMap, ...], step: Callable[[Block], Result]) -> Iterator[Result]:
    """The result of `step` on each tile of a chunk."""
    for tile in chunk.tiles(sweep.axis, sweep.length):
        # Steps find NaN and infinity from their sums, and say more than NumPy's warning would.
        with np.errstate(all="ignore"):
            for change in maps:
                values = change(tile)
                tile = Block(values, tile.rows, slice(tile.columns.start, tile.columns.start + values.shape[1]))
            result = step(tile)
        yield result


def within(positions: np.ndarray, part: slice) -> slice:
    """Which of these rising positions lie in a part."""
    return slice(*np.searchsorted(positions, (part.start, part.stop)).tolist())


def rows_of(backend: Backend, block: Block, positions: np.ndarray) -> Array:
    """The block's rows at these positions in the matrix."""
    return block.values[backend.put(positions - block.rows.start, np.dtype(np.int64))]


def _dense(backend: Backend, block: Block) -> Array:
    return backend.dense(block.values)


def _picked(backend: Backend, positions: np.ndarray, block: Block) -> Array:
    here = positions[within(positions, block.rows)]
    return backend.get(rows_of(backend, block, here)) if len(here) else None
