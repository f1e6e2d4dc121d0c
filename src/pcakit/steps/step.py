"""The interface of a step."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import partial
from typing import ClassVar

import numpy as np

from pcakit.kernels.host import Array, Backend
from pcakit.passes.source import Block, Source
from pcakit.saving import Saved


class Step(Saved, ABC):
    """A frozen dataclass whose fields are what it has learnt, with a class method `fit` that learns them."""

    #: What the model file calls it.
    name: ClassVar[str]
    #: Whether a sparse block stays sparse. Before a step that does not keep zeros, blocks are made dense.
    keeps_zeros: ClassVar[bool] = True
    #: The type of the blocks that it gives, if that is not the type that it takes.
    dtype: ClassVar[np.dtype | None] = None

    @property
    def whole_rows(self) -> bool:
        """Whether it needs all of a row at once. The plan then keeps to blocks of rows."""
        return False

    def width(self, columns: int) -> int:
        """The columns that it makes of so many."""
        return columns

    @abstractmethod
    def apply(self, backend: Backend, block: Block) -> Array:
        """The block's new values. The block itself is not changed."""

    def invert(self, backend: Backend, rows: Array) -> Array:
        """Dense, floating rows with the step undone, as far as it can be. They may be changed in place."""
        return rows

    def applied(self, source: Source, by_columns: bool = False) -> Source:
        """The source after this step. One that can serve blocks of columns at a price pays it if `by_columns`."""
        source = source if self.keeps_zeros else source.densified()
        change = partial(self.apply, source.backend)
        return source.mapped(change, whole_rows=self.whole_rows, width=self.width(source.shape[1]), dtype=self.dtype)


def applied(steps: Iterable[Step], source: Source, by_columns: bool = False) -> Source:
    for step in steps:
        source = step.applied(source, by_columns)
    return source
