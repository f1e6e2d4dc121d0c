"""What reading gives: a lazy matrix, its labels, and a record of how it was read."""

import json
import re
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from pcakit.errors import DataError
from pcakit.formats.options import Selection, positions, terms
from pcakit.messages import counted, listing, printable
from pcakit.passes.matrix import Matrix

#: Labels beyond this many bytes wait in a temporary file.
_LABEL_MEMORY = 2**23
VARIETY_ROWS = 5000


@dataclass(frozen=True)
class Labels:
    """Columns that describe the rows and are not analysed. A cell is text, a number, or None."""

    names: tuple[str, ...] = ()
    #: Gives the rows' cells anew on each call.
    rows: Callable[[], Iterator[Sequence[Any]]] = lambda: iter(())

    def __bool__(self) -> bool:
        return bool(self.names)

    @classmethod
    def of(cls, columns: dict[str, Any]) -> "Labels":
        """From sequences of equal length."""
        lists = [column.tolist() if hasattr(column, "tolist") else column for column in columns.values()]
        return cls(tuple(columns), lambda: zip(*lists, strict=True))

    def column(self, name: str) -> np.ndarray:
        """One label: as float64 if it is a column of numbers, else as text."""
        if name not in self.names:
            raise DataError(f"There is no label column {name!r}. The labels are: {listing(self.names) or 'none'}.")
        position = self.names.index(name)
        cells = [row[position] for row in self.rows()]
        if any(isinstance(cell, str) for cell in cells):
            return np.array(["" if cell is None else str(cell) for cell in cells], object)
        return np.array(cells, float)

    def variety(self) -> dict[str, int]:
        """How many different cells each label has in its first rows."""
        columns = zip(*islice(self.rows(), VARIETY_ROWS), strict=True)
        return {name: len(set(column)) for name, column in zip(self.names, columns, strict=False)}

    def beside(self, other: "Labels") -> "Labels":
        if not (self and other):
            return self or other
        return Labels(
            self.names + other.names, lambda: ((*a, *b) for a, b in zip(self.rows(), other.rows(), strict=True))
        )

    def only(self, names: Sequence[str]) -> "Labels":
        kept = [self.names.index(name) for name in names]
        return Labels(tuple(names), lambda: ([row[i] for i in kept] for row in self.rows()))

    def taken(self, positions: np.ndarray) -> "Labels":
        """The rows at these rising positions."""

        def rows() -> Iterator[Sequence[Any]]:
            numbered = enumerate(self.rows())
            return (next(row for number, row in numbered if number == position) for position in positions)

        return Labels(self.names, rows) if self else self

    @staticmethod
    def stacked(parts: Sequence["Labels"]) -> "Labels":
        """The rows of all, under every name that any has; a part that lacks a name leaves it empty."""
        names = tuple(dict.fromkeys(name for part in parts for name in part.names))

        def padded(part: Labels) -> Iterator[Sequence[Any]]:
            places = [part.names.index(name) if name in part.names else None for name in names]
            return ([None if place is None else row[place] for place in places] for row in part.rows())

        return Labels(names, lambda: chain.from_iterable(map(padded, parts)))


class LabelSpool:
    """Collects labels as a file is read, without holding them all in memory."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._file = tempfile.SpooledTemporaryFile(_LABEL_MEMORY)  # noqa: SIM115 - it lives as long as the labels
        weakref.finalize(self, self._file.close)

    def append(self, rows: Iterable[Sequence[Any]]) -> None:
        if self.names:
            self._file.write(json.dumps(list(rows), default=str).encode() + b"\n")

    def finish(self) -> Labels:
        return Labels(self.names, self._rows)

    def _rows(self) -> Iterator[Sequence[Any]]:
        place = 0
        while True:
            self._file.seek(place)
            if not (line := self._file.readline()):
                return
            place += len(line)
            yield from json.loads(line)


@dataclass(frozen=True)
class Dataset:
    """A matrix whose rows are observations. Its numbers are read when they are needed."""

    matrix: Matrix
    feature_names: tuple[str, ...] | None = None
    labels: Labels = field(default_factory=Labels)
    #: What was read, and each guess that was made.
    notes: tuple[str, ...] = ()
    paths: tuple[Path, ...] = ()
    variable: str | None = None
    #: Each row's 1-based number in the file, where only some rows were chosen.
    row_numbers: np.ndarray | None = None
    #: The height and width of a row, where rows are flattened images.
    image_shape: tuple[int, ...] | None = None
    #: All the columns there were, by which labels can be asked for by number.
    file_columns: tuple[str, ...] = ()
    #: Rows of words below the header, which label the observations once the table is transposed.
    column_labels: Labels = field(default_factory=Labels)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def dtype(self) -> np.dtype:
        return self.matrix.dtype

    def label_names(self, selection: Selection | None) -> list[str]:
        """Of labels that are given by name, or by their columns' numbers in the file."""
        names, columns = [], self.file_columns
        for term in terms(selection, self.labels.names):
            if term in self.labels.names or not columns:
                names.append(str(term))
            else:
                names += [columns[i] for i in positions([term], len(columns), columns, "column")]
        return names

    def label_column(self, name: str) -> np.ndarray:
        return self.labels.column(self.label_names([name])[0])

    def load(self) -> Any:
        """All the numbers, as a NumPy array or, from a sparse file, a SciPy sparse array."""
        return self.matrix.whole()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        values = self.load()
        return np.array(values if self.matrix.nonzeros is None else values.toarray(), dtype, copy=copy)

    def headline(self) -> str:
        kind = f"{self.dtype}" if self.matrix.nonzeros is None else f"sparse {self.dtype}"
        origin = listing([path.name for path in self.paths], 3) + (f" ({self.variable})" if self.variable else "")
        return f"{origin or 'data'}: {counted(self.shape[0], 'row')} × {counted(self.shape[1], 'column')}, {kind}"

    @property
    def record(self) -> list[str]:
        """What was read, for a reader who is not at the command line and has no use for its options."""
        return [f"{self.headline()}.", *(re.sub(r" \(--[^)]*\)", "", note) for note in self.notes)]

    def __repr__(self) -> str:
        return "\n".join(map(printable, (self.headline(), *(f"  {note}" for note in self.notes))))


def unique_names(names: Iterable[str]) -> tuple[str, ...]:
    """Repeats get a suffix, as in pandas: a, a.1, a.2."""
    repeats: dict[str, int] = {}
    for name in names:
        unique = name
        while unique in repeats:
            repeats[name] += 1
            unique = f"{name}.{repeats[name]}"
        repeats[unique] = 0
    return tuple(repeats)
