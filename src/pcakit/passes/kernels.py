"""What each pass of the centred view does to one block. These travel to Dask's workers, so they hold no source."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcakit.errors import DataError
from pcakit.kernels.host import DOUBLE, Array, Backend
from pcakit.passes.moments import centred_squares, column_factors, shift_from
from pcakit.passes.source import COLUMNS, ROWS, Block

#: A block of columns takes its shift from at least this many rows, and at least this share of them.
_SHIFT_ROWS, _SHIFT_SHARE = 32, 1 / 16


class OutOfRangeError(DataError):
    """A sum overflowed, underflowed or met NaN. The caller finds the cells at fault."""


class Part(NamedTuple):
    """The result of a step, or of several merged."""

    result: Array | None
    #: While measuring, arrays of (shift, sums, squares) × columns: one in all for blocks of rows, else one a block.
    measured: list[Array]
    #: Of a product over rows, the weighted sums of the scores: 0 but for rounding, which the view then removes.
    drift: Array = 0


class _Tile(NamedTuple):
    """√weights · (X − shift) on a block."""

    values: Array
    shift: Array | None
    roots: Array | None


@dataclass(frozen=True)
class Kernels:
    backend: Backend
    axis: int
    #: The type of the arithmetic, and of the stored values.
    dtype: np.dtype
    stored: np.dtype
    center: bool
    weight: float
    row_roots: Array | None
    shift: Array | None
    #: Whether the moments are still to be found, and whether each block of columns chooses its own shift.
    measuring: bool
    finds_shift: bool
    #: The arguments of `column_factors`; `squares` is None while measuring.
    squares: Array | None
    scale_divisor: float | None
    column_roots: Array | None
    #: Whether tiles hold small whole numbers, whose products can be exact.
    whole_numbers: bool = False

    def measure(self, block: Block) -> Part:
        return Part(None, self._measured(self._tile(block)))

    def cross(self, block: Block) -> Part:
        """The block's part of TᵀT (rows) or TTᵀ (columns), for T the shifted matrix."""
        backend = self.backend
        multiply = backend.whole_number_cross if self.whole_numbers else backend.cross
        if self.axis == COLUMNS:
            tile, measured = self._scaled_columns(block)
            return Part(multiply(tile.T), measured)
        if self.row_roots is None and (exact := backend.byte_cross(block.values, self.shift)):
            return Part(exact[0], self._pack(self.shift, exact[1], exact[0].diagonal()))
        shifted = self._tile(block)
        product = multiply(shifted.values)
        return Part(product, self._measured(shifted, product.diagonal()))

    def triangular(self, block: Block) -> Part:
        """The block's R factor: of [√weights, T] (rows), or of the centred Tᵀ (columns)."""
        backend, xp = self.backend, self.backend.xp
        if self.axis == COLUMNS:
            tile, measured = self._scaled_columns(block)
            tile = backend.dense(tile)
            if self.center:
                roots = self._roots_or_ones(block)
                tile = tile - roots[:, None] * (roots @ tile / self.weight)
            return Part(backend.triangular(tile.T), measured)
        shifted = self._tile(block)
        tile = backend.dense(shifted.values)
        if self.center:
            # Eliminating this leading column is what centres the others.
            tile = xp.concat([self._roots_or_ones(block)[:, None], tile], axis=1)
        return Part(backend.triangular(tile), self._measured(shifted))

    def product(self, vectors: Array, centre: Array | None, block: Block) -> Part:
        """The block's part of Tᵀ(TV − centre) (rows) or T·factors²·TᵀV (columns), while the tile is in cache."""
        tile, scores = self._scores(vectors, centre, block)
        if self.axis == COLUMNS:
            if (factors := self._factors(block, [])) is not None:
                scores *= factors[:, None]
            return Part(tile @ scores, [])
        drift = 0 if centre is None else self.backend.put(self._roots_or_ones(block)) @ self.backend.put(scores)
        return Part(tile.T @ scores, [], drift)

    def cross_of_scores(self, vectors: Array, centre: Array | None, block: Block) -> Part:
        scores = self._scores(vectors, centre, block)[1]
        return Part(scores.T @ scores, [])

    def map_back(self, left: Array, block: Block) -> tuple[slice, np.ndarray]:
        """A block of columns of left·T·factors, on the host."""
        axes = left @ self._tile(block).values
        if (factors := self._factors(block, [])) is not None:
            axes *= factors
        return block.columns, self.backend.get(axes)

    def add(self, first: Part, second: Part) -> Part:
        result = None if first.result is None else self.backend.add(first.result, second.result)
        return Part(result, self._join(first.measured, second.measured), first.drift + second.drift)

    def stack(self, first: Part, second: Part) -> Part:
        stacked = self.backend.xp.concat([first.result, second.result], axis=0)
        # Factorising again pays only once there are rows to be rid of.
        result = self.backend.triangular(stacked) if stacked.shape[0] > stacked.shape[1] else stacked
        return Part(result, self._join(first.measured, second.measured))

    def _scores(self, vectors: Array, centre: Array | None, block: Block) -> tuple[Array, Array]:
        """The tile, and the block's part of ZV (rows) or ZᵀV (columns)."""
        tile = self._tile(block)
        if self.axis == ROWS:
            scores = tile.values @ vectors
            if centre is not None:
                scores -= centre if tile.roots is None else tile.roots[:, None] * centre
        else:
            scores = tile.values.T @ vectors
            if (factors := self._factors(block, [])) is not None:
                scores *= factors[:, None]
        return tile.values, scores

    def _join(self, first: list[Array], second: list[Array]) -> list[Array]:
        if self.axis == COLUMNS:
            first += second
        elif first:
            first[0][1:] += second[0][1:]
        return first

    def _tile(self, block: Block, writable: bool = False) -> _Tile:
        backend = self.backend
        shift = None if self.shift is None else self.shift[block.columns]
        if self.finds_shift:
            rows = block.values.shape[0]
            sample = block.values[:: max(1, int(rows / max(_SHIFT_ROWS, rows * _SHIFT_SHARE)))]
            shift = shift_from(backend.xp, backend.put(sample), self.stored)
        values = backend.shifted(block.values, shift, self.dtype, writable or self.row_roots is not None)
        if self.row_roots is None:
            return _Tile(values, shift, None)
        roots = self.row_roots[block.rows]
        return _Tile(backend.scaled(values, roots, ROWS), shift, roots)

    def _scaled_columns(self, block: Block) -> tuple[Array, list[Array]]:
        """A block of columns holds all their rows, so it can be scaled in the pass that measures it."""
        tile = self._tile(block, writable=self.scale_divisor is not None or self.column_roots is not None)
        measured = self._measured(tile)
        factors = self._factors(block, measured)
        return tile.values if factors is None else self.backend.scaled(tile.values, factors, COLUMNS), measured

    def _factors(self, block: Block, measured: list[Array]) -> Array | None:
        if self.scale_divisor is None and self.column_roots is None:
            return None
        if self.squares is None:
            squares = centred_squares(measured[0][1] * self.center, measured[0][2], self.weight)
        else:
            squares = self.squares[block.columns]
        roots = None if self.column_roots is None else self.column_roots[block.columns]
        return self.backend.put(column_factors(self.backend.xp, squares, self.scale_divisor, roots), self.dtype)

    def _roots_or_ones(self, block: Block) -> Array:
        if self.row_roots is None:
            return self.backend.ones(block.values.shape[0])
        return self.row_roots[block.rows]

    def _measured(self, tile: _Tile, squares: Array | None = None) -> list[Array]:
        if not self.measuring:
            return []
        sums = self.backend.column_sums(tile.values, tile.roots)
        # Asking a device would make the host wait for every block.
        if self.backend.on_host and not np.isfinite(sums).all():
            raise OutOfRangeError("The data hold NaN or infinity.")
        return self._pack(tile.shift, sums, self.backend.column_squares(tile.values) if squares is None else squares)

    def _pack(self, shift: Array | None, sums: Array, squares: Array) -> list[Array]:
        if not self.measuring:
            return []
        rows = (0 * sums if shift is None else shift), sums, self.backend.put(squares, DOUBLE)
        return [self.backend.xp.concat(rows).reshape(3, -1)]
