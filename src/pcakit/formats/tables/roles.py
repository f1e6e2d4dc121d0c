"""Which of a table's columns are data and which are labels. One set of rules serves every kind of table."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcakit.errors import DataError
from pcakit.formats.dataset import Dataset, Labels, unique_names
from pcakit.formats.options import ReadOptions, Selection, positions, terms
from pcakit.messages import listing
from pcakit.passes.matrix import Matrix

_UNNAMED = re.compile(r"(Unnamed: ?\d+|__index_level_\d+__)?")


class Roles(NamedTuple):
    data: list[int]
    labels: list[int]
    feature_names: tuple[str, ...] | None
    label_names: tuple[str, ...]
    notes: list[str]
    all_names: tuple[str, ...]

    def dataset(self, matrix: Matrix, labels: Labels, notes: Sequence[str] = ()) -> Dataset:
        return Dataset(matrix, self.feature_names, labels, (*notes, *self.notes), file_columns=self.all_names)


def is_count(values: np.ndarray) -> bool:
    """Whether they run 0, 1, 2… or 1, 2, 3…"""
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def counts_rows(column: np.ndarray, options: ReadOptions) -> bool:
    """Whether it runs 1, 2, 3… or, in a table that is to be transposed, in nearly even steps as wavelengths do."""
    if len(column) < 3 or not np.isfinite(column).all():
        return False
    steps = np.diff(column)
    if options.transpose and options.header is not False and len(column) >= 5 and steps[0]:
        evenness = 2 if len(column) >= 8 else 1.01
        if 0 < (steps / steps[0]).max() <= evenness * (steps / steps[0]).min():
            return True
    return is_count(column)


def assign_roles(
    names: Sequence[str] | None,
    numeric: Sequence[bool],
    options: ReadOptions,
    first_counts: bool = False,
    wide: bool = False,
    index_is_label: bool = True,
) -> Roles:
    """`names` is None without a header.

    `first_counts` says that the first column runs 0, 1, 2… or 1, 2, 3…, and `wide` that a column stands for many.
    A dataframe has an index of its own, so without `index_is_label` its first column is like any other.
    """
    width = len(numeric)
    unique = unique_names(name or f"column {i + 1}" for i, name in enumerate(names or [""] * width))

    def select(selection: Selection | None) -> list[int]:
        return positions(selection, width, None if names is None else unique, "column").tolist()

    columns = options.columns
    if columns is None and names is not None and options.expected and set(options.expected) <= set(unique):
        columns = options.expected
    excluded, asked_labels = set(select(options.exclude)), set(select(options.labels))
    chosen = range(width) if columns is None else select(columns)
    unnamed = index_is_label and names is not None and bool(_UNNAMED.fullmatch(names[0]))
    # Of two columns, one that counts is the x of a textbook example.
    is_index = (
        numeric[0]
        and (unnamed or (first_counts and (wide or sum(numeric) > 2)))
        and (columns is None or 0 not in chosen)
    )
    labels = [
        i for i in range(width) if i in asked_labels or (i not in excluded and (not numeric[i] or (is_index and not i)))
    ]
    set_aside = excluded.union(labels)
    data = [i for i in chosen if i not in set_aside]

    carried = set(options.carried)
    wanted = {i for i, name in enumerate(unique) if name == options.shown or (name in carried and i not in excluded)}
    labels = sorted(wanted.difference(data).union(labels))

    named = set(terms(columns, unique))
    if text := [unique[i] for i in labels if unique[i] in named and not numeric[i] and i not in asked_labels]:
        raise DataError(f"Column {listing(text)} holds text, so it cannot be analysed. Leave it out of the columns.")
    if not data:
        raise DataError("No column of numbers is left. Check columns=, exclude= and separator= (--columns, …).")
    notes = []
    if is_index and 0 in labels and 0 not in asked_labels:
        why = "has no name" if unnamed else "counts the rows"
        notes.append(
            "The first column is taken as the names of the variables."
            if options.transpose
            else f"The first column {why}, so it is a label (--columns 1-{width} makes it data)."
        )
    if labels:
        notes.append(f"Set aside as labels: {listing([unique[i] for i in labels])}.")
    if left_out := sorted(set(range(width)).difference(data, labels)):
        notes.append(f"Left out: {listing([unique[i] for i in left_out])}.")
    feature_names = None if names is None else tuple(unique[i] for i in data)
    nameless = [i for i in labels if (unnamed and not i) or unique[i] == "__index_level_0__"][:1]
    label_names = tuple("label" if i in nameless and "label" not in unique else unique[i] for i in labels)
    return Roles(data, labels, feature_names, label_names, notes, unique)


def stray_word(word: object, place: str, column: str) -> DataError:
    shown = repr(word if len(str(word)) <= 40 else f"{str(word)[:40]}…")
    return DataError(
        f"{shown} in {place}, column {column!r}, is not a number. Correct it, leave the cell empty if the value is "
        "missing, or set the column aside with labels= or exclude= (--labels, --exclude)."
    )
