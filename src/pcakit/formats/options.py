"""How a file is to be read, and which of its rows and columns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral

import numpy as np

from pcakit.errors import DataError, OptionError
from pcakit.kernels.memory import Budget
from pcakit.messages import listing
from pcakit.passes.source import Progress

#: Names and 1-based numbers or ranges ("mass,3-11"), a list of those, or a Python slice.
Selection = str | int | slice | Iterable[str | int | slice]

FLATTEN = ("images", "cube")
_RANGE = re.compile(r"(\d+)\s*-\s*(\d*)")


@dataclass(frozen=True)
class ReadOptions:
    """`pcakit.read` describes these."""

    variable: str | None = None
    columns: Selection | None = None
    exclude: Selection | None = None
    labels: Selection | None = None
    rows: Selection | None = None
    transpose: bool = False
    flatten: str | None = None
    header: bool | None = None
    footer: bool = True
    skip: int = 0
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    #: A model's columns. A table that has them all is read for those alone.
    expected: Sequence[str] | None = None
    #: The labels of a model's rows. A table that has them keeps them as labels, though they may hold numbers.
    carried: Sequence[str] = ()
    #: A column that is wanted for display: it is kept as a label unless it is analysed.
    shown: str | None = None
    budget: Budget = field(default_factory=Budget)
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.flatten not in (None, *FLATTEN):
            raise OptionError(f"flatten must be 'images' or 'cube', not {self.flatten!r}.")
        if self.decimal not in (None, ".", ","):
            raise OptionError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        try:
            "".encode(self.encoding or "ascii")
        except LookupError:
            raise OptionError(f"{self.encoding!r} is not an encoding. Try 'utf-8', 'gbk' or 'cp1252'.") from None

    @property
    def wanted_labels(self) -> list[str | int | slice]:
        return terms(self.labels) + ([] if self.shown is None else [self.shown])

    def also_labelled(self, names: Sequence[str]) -> "ReadOptions":
        return replace(self, labels=[*terms(self.labels), *names]) if names else self


def terms(selection: Selection | None, names: Iterable[str] = ()) -> list[str | int | slice]:
    """The separate terms of a selection. A name in `names` stays whole though it holds a comma."""
    if selection is None:
        return []
    if isinstance(selection, str):
        return [selection] if selection in names else [term.strip() for term in selection.split(",") if term.strip()]
    if isinstance(selection, slice | Integral | int):
        return [selection]
    return list(selection)


def positions(selection: Selection | None, size: int, names: Sequence[str] | None, noun: str) -> np.ndarray:
    """The 0-based positions of a selection, in the order given and without repeats."""
    by_name = {name: position for position, name in enumerate(names or ())}
    found = [_term_positions(term, size, by_name, noun) for term in terms(selection, by_name)]
    if len(found) == 1:
        return found[0]
    joined = np.concatenate([np.empty(0, int), *found])
    return joined[np.sort(np.unique(joined, return_index=True)[1])]


def _term_positions(term: str | int | slice, size: int, by_name: dict[str, int], noun: str) -> np.ndarray:
    if isinstance(term, slice):
        return np.arange(*term.indices(size))
    if term in by_name:
        return np.array([by_name[str(term)]])
    text = str(term)
    if match := _RANGE.fullmatch(text):
        first, last = int(match[1]), int(match[2] or size)
        if not 1 <= first <= last <= size and match[1] in by_name and match[2] in by_name:  # wavelengths: 900-1100
            first, last = sorted((by_name[match[1]] + 1, by_name[match[2]] + 1))
    elif text.isdecimal():
        first = last = int(text)
    else:
        known = f"The names are {listing(list(by_name), 12)}." if by_name else f"The {noun}s have only numbers."
        raise DataError(f"There is no {noun} named {text!r}. {known}")
    if not 1 <= first <= last <= size:
        raise DataError(f"There is no {noun} {text}: the {noun}s are numbered from 1 to {size:,}.")
    return np.arange(first - 1, last)
