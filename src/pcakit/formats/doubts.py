"""Rows and columns that may be no measurements. Where a rule finds one, reading stops and gives both readings.

The rules see a dataset after any reader, and of a large one only the top left corner. An option that already says
which rows or columns are meant answers the question, and so does a saved model.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from pcakit.errors import UndecidedError
from pcakit.formats.cells import NAMES_A_SUM
from pcakit.formats.dataset import Dataset
from pcakit.formats.options import ReadOptions, Selection, spelled, terms
from pcakit.formats.patterns import is_far, is_ordered, is_whole
from pcakit.formats.selection import SAMPLE_CELLS
from pcakit.messages import in_each, listing, option

_CORNER_COLUMNS, _MOST_FILES = 1000, 20
#: So many rows or columns at an edge are suspected.
_EDGE = 3
#: A code has at most so many values, unless all its blocks are of one length.
_FEW = 12
#: So many numbers in order are no accident, nor is a row that adds up so many others.
_ORDERED_RUN, _SUMMED_ROWS = 8, 5
#: Sums are often of figures that were rounded afterwards.
_SUM_ROUNDING = 2e-3


class Sample:
    """As much of a dataset as can be looked at without a pass over it."""

    def __init__(self, dataset: Dataset, options: ReadOptions, share: float = 1) -> None:
        self.dataset, self.options = dataset, options
        self._cells = int(share * options.budget.cap(8 * SAMPLE_CELLS, 0.1) / 8)
        self.is_whole = math.prod(dataset.shape) <= self._cells

    @cached_property
    def values(self) -> np.ndarray:
        (rows, columns), matrix = self.dataset.shape, self.dataset.matrix
        if not self.is_whole:
            columns = min(columns, _CORNER_COLUMNS)
            rows = min(rows, max(self._cells // 10 // columns, 20))
        # A chunk is unpacked whole, however little of it is wanted.
        if max(rows, matrix.grain[0]) * max(columns, matrix.grain[1]) > 8 * SAMPLE_CELLS:
            rows = 0
        return np.asarray(matrix.read(slice(0, rows), slice(0, columns)), float)

    @cached_property
    def some_columns(self) -> np.ndarray:
        """Evenly spread, and enough to judge a row by."""
        return self.values[:, :: 1 + self.values.shape[1] // 100]

    @cached_property
    def labels(self) -> list[list[str]]:
        return [list(map(str, row)) for row in islice(self.dataset.labels.rows(), min(len(self.values), 2000))]

    def column(self, place: int) -> np.ndarray:
        """All of it where that costs no reading."""
        matrix = self.dataset.matrix
        if self.is_whole or not matrix.in_memory:
            return self.values[:, place]
        return np.asarray(matrix.read(slice(0, matrix.shape[0]), slice(place, place + 1)), float).ravel()

    def as_data(self) -> str:
        """The option that says that all these columns are data."""
        own, every = self.dataset.feature_names, self.dataset.file_columns
        if not every:
            return option("columns", "1-")
        wanted = set(own) if own else set(every).difference(self.dataset.labels.names)
        return option("columns", spelled([i for i, name in enumerate(every) if name in wanted], every, by_name=False))


def _axis_rows(sample: Sample) -> Iterable[int]:
    """First rows that are strictly ordered where the others are not, and their repeats further down."""
    values = sample.values[:2000]
    if sample.options.for_model or values.shape[1] < _ORDERED_RUN or not is_ordered(values[:_EDGE]).any():
        return ()
    ordered = np.flatnonzero(is_ordered(values))
    if len(values) - len(ordered) < 2:
        return ()
    if ordered[-1] >= _EDGE:  # an instrument may write the axis again beside each spectrum
        repeated = len(ordered) > 1 and np.allclose(values[ordered], values[ordered[0]], 1e-3, 0)
        return ordered if repeated and 2 * len(ordered) >= len(values) - 1 else ()
    # Among rows that mostly rise, as growth does, one that always rises is no surprise.
    steps = np.sign(np.nan_to_num(np.diff(np.delete(values, ordered, 0))))
    trend = np.median(np.abs(steps.mean(axis=1)))
    surprising = trend < 0.5 and ((1 + trend) / 2) ** steps.shape[1] < 1e-3
    return ordered if surprising or is_far(values, ordered).all() else ()


def _far_rows(sample: Sample) -> Iterable[int]:
    """First rows that lie far from all the others in most columns. A file's last columns may annotate it too."""
    values = sample.some_columns[:2000]
    if sample.options.for_model or values.shape[1] < 2:
        return ()
    has_end = sample.options.transpose and len(values) == sample.dataset.shape[0]
    return [*_far_first(values), *(len(values) - 1 - _far_first(values[::-1]) if has_end else ())]


def _far_first(values: np.ndarray) -> np.ndarray:
    # Several such rows would hide one another, so each is first held against the rows after all of them.
    for count in range(min(_EDGE + 1, len(values) - 3), 0, -1):
        first = np.arange(count)
        if is_far(values[:16], first).any():  # a few rows clear nearly every table, and quickly
            far = first[is_far(values, first)]
            if len(far) and is_far(values, far).all():
                return far
    return np.empty(0, int)


def _sum_rows(sample: Sample) -> Iterable[int]:
    """A first or last row that is the sum of the others, and subtotals."""
    if not _may_hold_summaries(sample):
        return ()
    values, last = sample.some_columns, len(sample.values) - 1

    def adds_up(row: int, others: np.ndarray) -> bool:
        equal = np.isclose(values[row], np.nansum(others, axis=0), _SUM_ROUNDING, 0)
        telling = equal & (np.abs(values[row]) > np.fmax.reduce(np.abs(others))) if equal.any() else equal
        return bool(telling.sum() >= max(2, len(telling) // 2 + 1))

    named = [i for i, row in enumerate(sample.labels) if NAMES_A_SUM.search(" ".join(row))]
    subtotal = next((i for i in named if i > 1), None)
    found = named if subtotal and adds_up(subtotal, values[:subtotal]) else []
    if last >= _SUMMED_ROWS:
        found += [row for row, others in ((0, values[1:]), (last, values[:last])) if adds_up(row, others)]
    return found


def _mean_rows(sample: Sample) -> Iterable[int]:
    """A closing row that is the mean of those above it, with any further statistics below it."""
    if not _may_hold_summaries(sample):
        return ()
    values = sample.some_columns
    gapless = np.isfinite(values)
    filled = np.where(gapless, values, 0)
    for row in range(max(len(values) - _EDGE, 3), len(values)):
        counts = gapless[:row].sum(axis=0)
        known = gapless[row] & (counts > 1)
        own, means = values[row, known], filled[:row].sum(axis=0)[known] / counts[known]
        # Each figure may be off by one in its last digit.
        digits = np.arange(9)[:, None]
        shown = np.isclose(np.round(own * 10.0**digits), own * 10.0**digits, 1e-12, 1e-9).cumsum(axis=0) == 0
        rounding = np.maximum(10.0 ** -shown.sum(axis=0), 1e-7 * np.abs(own))
        equal = np.abs(own - means) <= rounding
        if len(own) > 1 and equal.mean() >= 0.9:
            # The chance that a sample lies so near. Coarse figures, such as answers from 1 to 5, prove nothing.
            above = values[:row, known]
            near = (np.abs(above - own) <= rounding).mean(axis=0)
            chance = np.maximum(near, rounding / np.nanstd(above, axis=0))[equal]
            if np.log10(chance[chance < 0.15]).sum() < -4:
                return range(row, len(values))
    return ()


def _may_hold_summaries(sample: Sample) -> bool:
    """Tables with totals are made for people to read, so they are small."""
    return sample.dataset.is_table and sample.options.footer and sample.is_whole


#: Each finds rows. With it stand what it saw, and what such a row would be.
ROW_RULES: tuple[tuple[Callable[[Sample], Iterable[int]], str, str], ...] = (
    (_sum_rows, "is the sum of other rows", "a total"),
    (_mean_rows, "is the mean of the rows above it", "a summary"),
    (_axis_rows, "is strictly ordered, as the others are not", "an axis"),
    (_far_rows, "lies far from all the others in most columns", "an axis or an annotation"),
)


def _spectrum_in_each_file(sample: Sample, parts: Sequence[Sample]) -> str | None:
    options, axis = sample.options, int(not sample.options.transpose)

    def first_column(part: Sample) -> list[str]:
        if part.dataset.shape[axis] == 2:
            return list(map(str, part.values.take(0, axis)[:20]))
        narrow = axis and part.dataset.shape[1] == 1 and len(part.dataset.labels.names) == 1
        return [row[0] for row in part.labels[:20]] if narrow else []

    if len(parts) < 2 or options.for_model or (options.columns if axis else options.rows) is not None:
        return None
    first = first_column(parts[0])
    if len(set(first)) < max(len(first), 5) or any(first_column(part) != first for part in parts[1:]):
        return None
    seen = f"Each file has two columns, and the first is the same in all ({listing(first, 3)})."
    if axis:
        return (
            f"{seen} If each holds one observation, such as a spectrum, add {option('transpose', True)}. "
            f"If their rows are to be stacked, add {sample.as_data()}."
        )
    others = spelled(range(1, sample.dataset.shape[0], 2))
    return f"{seen} If it is an axis, add {option('rows', others)}. If it is a sample, add {option('rows', '1-')}."


def _covariance_matrix(sample: Sample, parts: Sequence[Sample]) -> str | None:
    dataset, options = sample.dataset, sample.options
    if not (dataset.is_table and dataset.shape[0] == dataset.shape[1] > 1) or _columns_are_given(options):
        return None
    square = sample.values[:, : len(sample.values)]
    mirrored = np.isclose(square, square.T, 1e-6, 0) | np.isnan(square) | np.isnan(square.T)
    names = list(dataset.feature_names or ())[: len(square)]
    same_names = any(list(column) == names for column in zip(*sample.labels, strict=True))
    variances = len(square) > 2 and (square.diagonal() > 0).all() and not is_whole(square)
    if not (mirrored.all() and (same_names or variances)):
        return None
    return (
        "The table is symmetric, as a covariance or correlation matrix is. If it is one, "
        f"{in_each('use pcakit.fit_covariance', 'add --covariance')}. "
        f"If its rows are observations, add {sample.as_data()}."
    )


def _odd_rows(sample: Sample, parts: Sequence[Sample]) -> str | None:
    """All that the rules for rows find, in all files, since one answer ends these questions."""
    options, dataset = sample.options, sample.dataset
    if options.rows is not None:
        return None
    found: set[int] = set()
    seen, kinds, start = [], [], 0
    for part in parts:
        for rule, sign, kind in ROW_RULES:
            if rows := sorted({start + int(row) for row in rule(part)} - found):
                own = rows[0] - start
                cells = [*(part.labels[own : own + 1] or [[]])[0][:1], *(f"{v:g}" for v in part.values[own, :3])]
                more = f", and {listing([row + 1 for row in rows[1:]])} may be alike" if rows[1:] else ""
                what = "Observation {}, a column of the file," if options.transpose else "Row {} of the data"
                seen.append(f"{what.format(rows[0] + 1)} {sign} ({listing([*filter(None, cells), '…'])}){more}.")
                found.update(rows)
                kinds.append(kind)
        start += part.dataset.shape[0]
    if not found:
        return None
    remedy = option("rows", spelled(np.delete(np.arange(dataset.shape[0]), sorted(found))))
    if options.transpose and len(parts) == 1 and dataset.labels.names[:1] == ("label",):
        names = [sample.labels[row][0] for row in sorted(found) if row < len(sample.labels)]
        if len(names) == len(found) and all(name[0].isalpha() and "," not in name for name in names):
            remedy = _adding("exclude", options.exclude, ",".join(names))
    return (
        f"{' '.join(seen[:3])} If that is {' or '.join(dict.fromkeys(kinds))}, leave it out with {remedy}. "
        f"If it is a sample, add {option('rows', '1-')}."
    )


def _adding(name: str, given: Selection | None, more: str) -> str:
    """An option with what it said already, since it can be given only once."""
    return option(name, ",".join([*(str(term) for term in terms(given) if isinstance(term, str | int)), more]))


def _class_codes(sample: Sample, parts: Sequence[Sample]) -> str | None:
    """Columns at either edge that hold a few whole numbers in blocks or in a cycle, among measurements."""
    dataset, options = sample.dataset, sample.options
    if _columns_are_given(options) or len(sample.values) < 6:
        return None
    values, width = sample.values[:2000], dataset.shape[1]
    edges = sorted({*range(min(_EDGE, width)), *range(max(width - _EDGE, 0), width)})
    seen_whole = [i for i in edges if (is_whole(values[:, i]) if i < values.shape[1] else dataset.matrix.in_memory)]
    codes = [i for i in seen_whole if _is_code(sample.column(i))]
    if not codes:
        return None
    others = np.delete(values, [i for i in codes if i < values.shape[1]], 1)
    spread = np.fmax.reduce(others) - np.fmin.reduce(others)
    measured = (others % 1 > 0).any(axis=0) | (spread > 2 * _FEW)
    if width < 3 or not measured.any() or measured[spread > 0].mean() < 0.5:
        return None
    every = dataset.file_columns or dataset.feature_names or ()
    data = dataset.feature_names or [name for name in every if name not in dataset.labels.names]
    places = [every.index(data[i]) for i in codes] if every else codes
    names = spelled(places, every, by_name=bool(dataset.feature_names))
    called = [data[i] for i in codes] if dataset.feature_names else [place + 1 for place in places]
    shown = listing([f"{value:g}" for value in dict.fromkeys(sample.column(codes[0])[:10_000].tolist())], 5)
    return (
        f"A few whole numbers ({shown}) stand in blocks or in a cycle in column {listing(called)}. If they are class "
        f"codes, add {_adding('labels', options.labels, names)}. If they are data, add {sample.as_data()}."
    )


def _serial_numbers(sample: Sample, parts: Sequence[Sample]) -> str | None:
    """Without a header, no name tells that a first column of long whole numbers identifies the rows."""
    dataset, options = sample.dataset, sample.options
    if not dataset.is_table or dataset.feature_names or options.transpose or _columns_are_given(options):
        return None
    values = sample.values[:2000]
    if min(values.shape) < 3 or not is_whole(first := values[:, 0]) or "column 1" in dataset.labels.names:
        return None
    distinct = len(np.unique(first)) >= max(0.8 * len(first), 8)
    if options.exclude or not distinct or not np.median(first) > 100 * np.fmax.reduce(np.abs(values[:, 1:]), None):
        return None
    return (
        f"Column 1 holds whole numbers far larger than any others, such as {first[0]:.0f}. If they "
        f"identify the rows, add {_adding('labels', options.labels, '1')}. If they are data, add {sample.as_data()}."
    )


def _is_code(column: np.ndarray) -> bool:
    """Whether the same values in a random order would seldom show such blocks or such a cycle."""
    if not is_whole(column := column[np.isfinite(column)]):
        return False
    starts = np.flatnonzero(np.diff(column, prepend=np.nan) != 0)
    runs, size = column[starts], len(column)
    if len(runs) < 2:
        return False
    if not len(again := np.flatnonzero(runs[1:] == runs[0])):
        lengths = np.diff(starts, append=size)
        few = len(runs) <= min(_FEW, size // 3) or not np.ptp(lengths)
        if not few or np.sort(lengths)[-2] < 2 or len(np.unique(runs)) < len(runs):
            return False
        orders = math.log(2) if is_ordered(runs) else math.lgamma(len(runs) + 1)
        return orders + sum(map(math.lgamma, lengths + 1)) - math.lgamma(size + 1) < math.log(0.01)
    # Replicates are counted from the start in each group, and groups may differ in size.
    counts_on, restarts = np.diff(column) == 1, column[1:] == column[0]
    if size >= 15 and 2 <= np.ptp(column) < _FEW and (counts_on | restarts).all() and counts_on.mean() > 0.6:
        return True
    period = int(starts[again[0] + 1])
    if 2 * period > size or (column[period:] != column[:-period]).any():
        return False
    shares = np.unique(column[:period], return_counts=True)[1] / period
    return len(shares) <= 2 * _FEW and (size - period) * math.log(shares @ shares) < math.log(0.002)


def _columns_are_given(options: ReadOptions) -> bool:
    return options.columns is not None or options.for_model


#: Each gives a question, or None. They see the stacked files, and each file.
RULES: tuple[Callable[[Sample, Sequence[Sample]], str | None], ...] = (
    _spectrum_in_each_file,
    _covariance_matrix,
    _odd_rows,
    _serial_numbers,
    _class_codes,
)


def refuse_doubtful(dataset: Dataset, parts: Sequence[Dataset], options: ReadOptions) -> None:
    # Pixels, sparse counts and arrays whose format names their columns hold nothing but measurements.
    plain_array = dataset.matrix.nonzeros is None and not (options.flatten or dataset.grid or dataset.feature_names)
    if not (dataset.is_table or plain_array) or 0 in dataset.shape or options.covariance:
        return
    sample, parts = Sample(dataset, options), parts[:_MOST_FILES]
    samples = [sample] if len(parts) == 1 else [Sample(part, options, 1 / len(parts)) for part in parts]
    with np.errstate(all="ignore"):
        for rule in RULES:
            if question := rule(sample, samples):
                raise UndecidedError(f"{listing(dataset.paths, 3)}: {question}")
