"""Rows of cells, from text or a workbook, into a matrix and its labels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from pcakit.errors import DataError
from pcakit.formats.cells import Kind, either_number, holds_numbers, is_percentage, number_style
from pcakit.formats.dataset import Dataset, Labels, LabelSpool
from pcakit.formats.options import ReadOptions
from pcakit.formats.raw import Spool
from pcakit.formats.tables.layout import Row, find_layout, name_of
from pcakit.formats.tables.roles import assign_roles, counts_rows, stray_word
from pcakit.formats.tables.totals import MOST_SEARCHED_CELLS, refuse_sums
from pcakit.kernels.host import DOUBLE
from pcakit.messages import counted, listing

#: The layout and the columns' kinds are judged from the first rows: this many cells, or this many rows if more.
_HEAD_CELLS, _HEAD_ROWS = 20_000, 8
#: The first subtotal is looked for in so many rows.
_LABELLED_ROWS = 2000


class Batch(NamedTuple):
    numbers: np.ndarray
    labels: Sequence[Sequence[Any]]


def take_head(rows: Iterator[Row]) -> list[Row]:
    """Enough rows to judge a table by, past any titles."""
    head: list[Row] = []
    cells = widest = wide_rows = 0
    for row in rows:
        head.append(row)
        cells += row.filled
        wide_rows = 1 if row.filled > 2 * widest else wide_rows + 1
        widest = max(widest, row.filled)
        if cells >= _HEAD_CELLS and wide_rows >= _HEAD_ROWS:
            break
    return head


class Table:
    """Decides from the first rows how all are to be read, then collects them."""

    def __init__(self, head: Sequence[Row], options: ReadOptions, noun: str, separator: str | None = None) -> None:
        layout = find_layout(head, options, noun)
        body = [row for row in head[layout.start :] if not row.is_remark]
        if not body:
            raise DataError("It has a header but no rows of data.")
        self.noun, self.width = noun, layout.width
        #: Where the data start, and how many cells that row has.
        self.first_row, self.row_length = body[0].number, len(body[0].cells)
        sample = list(zip(*((row.cells + [""] * self.width)[: self.width] for row in body), strict=True))
        # Blank columns are not counted, so that they do not change what "column 3" means.
        places = [i for i in range(self.width) if (layout.names and layout.names[i]) or set(sample[i]) != {""}]
        numeric = [holds_numbers(sample[i]) for i in places]
        first = np.array([either_number(cell) for cell in sample[places[0]]], float)
        first_counts = numeric[0] and counts_rows(first, options)
        names = layout.names and [layout.names[i] for i in places]
        self.roles = assign_roles(names, numeric, options, first_counts)

        self.data = [places[i] for i in self.roles.data]
        self.labels = [places[i] for i in self.roles.labels]
        self._numeric_labels = [numeric[i] for i in self.roles.labels]
        self.blank = sorted(set(range(self.width)).difference(places))
        self.style = number_style((sample[i] for i in self.data), options.decimal, separator)
        #: The positions among the data of the columns that are written in per cent.
        self.percentages = [position for position, i in enumerate(self.data) if any(map(is_percentage, sample[i]))]
        self.notes = layout.notes
        if self.style.decimal == "," and options.decimal is None:
            self.notes.append("The decimal mark is a comma (--decimal says otherwise).")
        elif separator == ";" and not self.style.certain:
            self.notes.append("A point is taken as the decimal mark (--decimal says otherwise).")
        self._subheaders = {
            str(row.cells[0]): [name_of(row.cells[i]) for i in self.data]
            for row in layout.subheaders
            if len(row.cells) >= self.width and row.cells[0] and row.filled > 1
        }
        self._rows_with_notes: list[int] = []
        self._numbers = Spool(options.budget)
        self._label_spool = LabelSpool(self.roles.label_names)
        self._rows = 0
        self._may_hide_sums = options.footer and options.rows is None and not options.transpose

    def convert(self, rows: Sequence[Row]) -> Batch:
        rows = [row for row in rows if row.number >= self.first_row and not row.is_remark]
        numbers = np.empty((len(rows), len(self.data)))
        for row, out in zip(rows, numbers, strict=True):
            self._check_length(row)
            values = self.style.parse_all([row.cells[i] for i in self.data])
            if None in values:
                raise self._stray(row, values.index(None))
            out[:] = values
            for position in self.percentages:
                # A share such as 0.15 stands beside 12% where a spreadsheet's cell lacks the format.
                if abs(out[position]) > 1 and not is_percentage(cell := row.cells[self.data[position]]):
                    raise DataError(
                        f"{name_of(cell)!r} in {self.noun} {row.number}, column {self._name(position)!r}, lacks the % "
                        "that other cells there have. Write it in all of them or in none."
                    )
        return Batch(numbers, [[name_of(row.cells[i]) for i in self.labels] for row in rows])

    def append(self, batch: Batch) -> None:
        self._numbers.append(batch.numbers)
        labels = batch.labels
        if any(self._numeric_labels):
            kinds = self._numeric_labels
            labels = [[self._as_number(c) if n else c for c, n in zip(row, kinds, strict=True)] for row in labels]
        self._label_spool.append(labels)
        self._rows += len(batch.numbers)

    def finish(self, notes: Sequence[str]) -> Dataset:
        matrix = self._numbers.matrix((self._rows, len(self.data)), DOUBLE)
        labels = self._label_spool.finish()
        if self._may_hide_sums and self._rows * len(self.data) <= MOST_SEARCHED_CELLS:
            refuse_sums(matrix.whole(), islice(labels.rows(), _LABELLED_ROWS))
        if beside := sorted(self._rows_with_notes):
            self.notes.append(f"Ignored: what stands beside the table in {self.noun} {listing(beside)}.")
        dataset = self.roles.dataset(matrix, labels, (*notes, *self.notes))
        return replace(dataset, column_labels=Labels.of(self._subheaders))

    def _as_number(self, text: str) -> str | float | None:
        """A cell of a numeric label. Serial numbers that would lose zeros or digits stay text."""
        number = self.style.parse(text)
        if number is None or (text.isdigit() and text != f"{number:.15g}"):
            return text
        return None if math.isnan(number) else int(number) if number.is_integer() and abs(number) < 1e15 else number

    def _check_length(self, row: Row) -> None:
        cells = row.cells
        # A sheet's rows are all of one length, as are those of a CSV saved from it. Words in the spare cells are
        # remarks, as is anything past a blank column.
        padded = len(cells) == self.row_length > self.width
        if padded and row.extent > self.width and (cells[self.width] == "" or row.kinds[self.width] is Kind.WORD):
            self._rows_with_notes.append(row.number)
        elif len(cells) < self.width or row.extent > self.width:
            length = len(cells) if len(cells) < self.width else row.extent
            raise DataError(
                f"{self.noun.capitalize()} {row.number} has {counted(length, 'cell')}, but the table has "
                f"{self.width:,} columns. Mend that {self.noun}"
                + (", or check separator= (--separator)." if self.noun == "line" else ".")
            )
        for i in self.blank:
            if cells[i] != "":
                raise DataError(
                    f"{self.noun.capitalize()} {row.number} has {cells[i]!r} in column {i + 1}, which has no name and "
                    "is empty in the first rows. Name the column, or remove the cell."
                )

    def _name(self, position: int) -> str:
        names = self.roles.feature_names
        return names[position] if names else str(self.roles.data[position] + 1)

    def _stray(self, row: Row, position: int) -> DataError:
        place = self.data[position]
        error = stray_word(row.cells[place], f"{self.noun} {row.number}", self._name(position))
        if either_number(row.cells[place]) is not None:
            return DataError(f"{error} If its decimal mark is the file's, name that with --decimal.")
        if row.number == self.first_row:
            return DataError(f"{error} If the {self.noun} is a header or a title, use --header or --skip.")
        return error
