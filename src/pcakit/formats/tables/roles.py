"""Which of a table's columns are data and which are labels. One set of rules serves every kind of table."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pcakit.errors import DataError
from pcakit.formats.dataset import Dataset, Labels, note, unique_names
from pcakit.formats.options import ReadOptions, Selection, positions, spelled, terms
from pcakit.formats.patterns import is_count, is_ordered, is_stepped, is_whole
from pcakit.messages import listing, option
from pcakit.passes.matrix import Matrix

_UNNAMED = re.compile(r"(Unnamed: ?[\d.]+|__index_level_\d+__)?")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_THINGS = "sample|subj(ect)?|patient|participant|respondent|case|serial|gene|entrez|probe|user|item|row|record|obs"
# These three are matched against a name in lower case, with a space between its words.
#: Names that can only identify or classify.
_IDENTIFIES = re.compile(
    rf"(.+ )?(uu?)?ids?|id .+|({_THINGS}|[a-z]+er|class|group) ?(id|no|nr|num(ber)?|index|#)|(.+ )?code( number)?"
    r"|(?!.* (per|of|in) )(.+ )?(class|labels?)|classes|classification|target|category|cluster|index|idx"
    r"|year|yr|month|day|date|time ?stamp|jahr|monat|ann[ée]e|mois|año"
    r"|.*(编号|序号|編號|序號|学号|代码|编码|类别|類別|标签)|年份?|年度|月份?|日期?|分类|组别"
)
#: Names that are also those of measurements: NO is a gas, and a cell number a count. Their values must agree.
_MAY_IDENTIFY = re.compile(rf"(.+ )?(no|nr|num|number|nummer|n°)|#|{_THINGS}|run|trial|week")
_MAY_CLASSIFY = re.compile(
    r"(.+ )?(group|type|segment|category|cluster)|species|variety|cultivar|outcome|diagnosis|region|batch|quarter"
    r"|rep(licate)?|classe|klasse|gruppe|类型"
)
#: What a further header row may say of a column.
_MARKS = ("meta", "class", "label", "target", "ignore")
#: In a table as wide as one of genes or words, a name in the middle is no more than a name.
_EDGE = 50


@dataclass(frozen=True)
class _Column:
    """A numeric column of a file, as the rules see it."""

    name: str
    #: Gives its first values, and those of the numeric columns after it.
    values: Callable[[], np.ndarray]
    following: Callable[[], np.ndarray]
    #: Whether only labels come before it, and whether only columns without a name do.
    leads: bool
    is_unnamed: bool
    is_first_number: bool
    marks: Sequence[str]
    transposed: bool


def _names_the_variables(column: _Column) -> bool:
    """Whether it is strictly ordered, and unlike the columns after it in its steps, its place or its spread."""
    if not (column.transposed and column.leads and len(values := column.values()) >= 5 and is_ordered(values)):
        return False
    if not len(others := column.following()):
        return False
    if is_stepped(values, 0.5 if len(values) >= 8 and is_ordered(others).mean() < 0.5 else 0.01):
        return True
    low, high = np.fmin.reduce(others, axis=1), np.fmax.reduce(others, axis=1)
    apart = (high < values.min() - np.ptp(values)) | (low > values.max() + np.ptp(values))
    other_spread = (np.ptp(values) > 10 * (high - low)) | (10 * np.ptp(values) < high - low)
    elsewhere = len(values) >= 12 and not ((low < np.median(values)) & (np.median(values) < high)).any()
    return bool((apart | other_spread).mean() > 0.5 or (elsewhere and not is_ordered(others).any()))


def _counts_the_rows(column: _Column) -> bool:
    if not column.is_first_number or len(values := column.values()) < 3:
        return False
    counts = is_count(values) or (len(values) >= 10 and is_whole(values) and is_count(values - values[0]))
    # Of two columns, one that counts is the x of a textbook example.
    return counts and len(column.following()) > 1


def _is_named_as_label(column: _Column) -> bool:
    words = _WORD_BREAK.sub(" ", column.name).strip().casefold() or column.name
    if column.transposed and not column.leads:  # there the header names samples
        return False
    if _IDENTIFIES.fullmatch(words):
        return is_whole(column.values())
    if _MAY_IDENTIFY.fullmatch(words) and is_whole(values := column.values()):
        return bool((np.diff(values) >= 0).all()) or (column.leads and len(np.unique(values)) == len(values))
    if _MAY_CLASSIFY.fullmatch(words) and is_whole(values := column.values()):
        return len(np.unique(values)) <= min(12, len(values) // 2)
    return False


#: Each makes a label of a column of numbers. With it stands the reason that the user is given.
LABEL_RULES: tuple[tuple[Callable[[_Column], bool], str], ...] = (
    (lambda column: column.is_unnamed, "for having no name"),
    (_is_named_as_label, "by name"),
    (_counts_the_rows, "for counting the rows"),
    (_names_the_variables, "as an axis"),
    (lambda column: any(mark.casefold() in _MARKS for mark in column.marks), "by a mark in the header"),
)


class Roles(NamedTuple):
    data: list[int]
    labels: list[int]
    feature_names: tuple[str, ...] | None
    label_names: tuple[str, ...]
    notes: list[str]
    all_names: tuple[str, ...]

    def dataset(
        self, matrix: Matrix, labels: Labels, notes: Sequence[str] = (), lists: Mapping[int, int] | None = None
    ) -> Dataset:
        """`lists` gives the length of the lists in each column that holds them."""
        names = self.feature_names
        if names and lists:
            named = zip(self.data, names, strict=True)
            spread = ([f"{name}[{j}]" for j in range(lists[i])] if i in lists else [name] for i, name in named)
            names = tuple(name for group in spread for name in group)
        return Dataset(matrix, names, labels, (*self.notes, *notes), file_columns=self.all_names, is_table=True)


def assign_roles(
    names: Sequence[str] | None,
    numeric: Sequence[bool],
    options: ReadOptions,
    first_values: Callable[[int], np.ndarray] | None = None,
    marks: Sequence[Sequence[str]] = (),
    index_is_label: bool = True,
    declared: Mapping[str, str] | None = None,
    lists: Collection[int] = (),
) -> Roles:
    """`names` is None without a header, and `marks` are the header's further rows.

    `first_values` gives the start of a numeric column, with a row for each place if it holds lists. Without it, or
    without `index_is_label`, nothing is guessed: the caller chose a dataframe's columns, and it has its own index.
    `declared` gives the reason for each column of numbers that the file itself calls a label. `lists` hold embeddings.
    """
    width = len(numeric)
    unique = unique_names(name or f"column {i + 1}" for i, name in enumerate(names or [""] * width))
    known = set(unique)
    if options.transpose:
        options = options.only_names(unique)

    def select(selection: Selection | None) -> list[int]:
        return positions(selection, width, unique if names or options.transpose else None, "column").tolist()

    columns = options.columns
    if columns is None and names is not None and options.expected:
        # A feature such as "embedding[7]" comes from a column of lists.
        wanted = list(dict.fromkeys(name if name in known else name.rpartition("[")[0] for name in options.expected))
        columns = wanted if known.issuperset(wanted) else None
    excluded, asked_labels = set(select(options.exclude)), set(select(options.labels))
    chosen = range(width) if columns is None else select(columns)
    guessed: dict[int, str] = {}
    if lists or (first_values and index_is_label):
        modelled = set(options.expected or ())
        settled = excluded | asked_labels | {i for i, name in enumerate(unique) if name in modelled}
        if first_values and index_is_label:
            guessed = _guess_labels(names, numeric, options, first_values, marks, settled)
        embeds = any(i in chosen for i in set(lists) - excluded - asked_labels)
        for i in (i for i in range(width) if numeric[i] and i not in settled and i not in lists):
            if why := (declared or {}).get(unique[i]) or guessed.get(i) or "for standing beside lists" * embeds:
                guessed[i] = why
        guessed = {i: why for i, why in guessed.items() if columns is None or i not in chosen}
    labels = [i for i in range(width) if i in asked_labels or i in guessed or not (numeric[i] or i in excluded)]
    set_aside = excluded.union(labels)
    data = [i for i in chosen if i not in set_aside]

    carried = set(options.carried)
    shown = {i for i, name in enumerate(unique) if name == options.shown or (name in carried and i not in excluded)}
    labels = sorted(shown.difference(data).union(labels))

    named = set(terms(columns, known))
    if text := [unique[i] for i in labels if unique[i] in named and not numeric[i] and i not in asked_labels]:
        raise DataError(f"Column {listing(text)} holds text, so it cannot be analysed. Leave it out of the columns.")
    notes: list[str] = []
    if guessed and columns is None:
        every = sorted([*data, *guessed])
        selection = f"{unique[every[0]]}-{unique[every[-1]]}" if options.transpose else spelled(every, unique, False)
        reasons = {why: [unique[i] for i in guessed if guessed[i] == why] for why in guessed.values()}
        fact = "; ".join(f"{listing(some)} {why}" for why, some in reasons.items())
        notes.append(note(f"Numbers taken as labels: {fact}", f"{option('columns', selection)} makes them data"))
    if not data and not options.categories:
        check = f"Check {option('columns')}, {option('exclude')} and {option('separator')} for a mistake."
        check += f" To analyse categories, add {option('categories', True)}." * (len(labels) > 1)
        raise DataError(f"No column of numbers is left. {notes[0] if notes else check}")
    if labels:
        notes.append(f"Set aside as labels: {listing([unique[i] for i in labels])}.")
    if left_out := sorted(set(range(width)).difference(data, labels)):
        notes.append(f"Left out: {listing([unique[i] for i in left_out])}.")
    feature_names = None if names is None else tuple(unique[i] for i in data)
    unnamed = index_is_label and names is not None and _UNNAMED.fullmatch(names[0])
    nameless = [i for i in labels if (unnamed and not i) or unique[i] == "__index_level_0__"][:1]
    label_names = tuple("label" if i in nameless and "label" not in known else unique[i] for i in labels)
    return Roles(data, labels, feature_names, label_names, notes, unique)


def _guess_labels(
    names: Sequence[str] | None,
    numeric: Sequence[bool],
    options: ReadOptions,
    first_values: Callable[[int], np.ndarray],
    marks: Sequence[Sequence[str]],
    settled: set[int],
) -> dict[int, str]:
    """The numeric columns that a rule makes labels, each with its reason."""
    numbers = [i for i, is_number in enumerate(numeric) if is_number]
    first_name = next((i for i, name in enumerate(names) if not _UNNAMED.fullmatch(name)), 1) if names else 0
    transposed = options.transpose and options.header is not False
    found, leads = {}, True
    for rank, i in enumerate(numbers):
        if i in settled or len(numeric) == 1 or _EDGE <= rank < len(numbers) - _EDGE:
            continue

        def values(i: int = i) -> np.ndarray:
            own = first_values(i)
            return own if own.ndim == 1 else np.full(1, np.nan)

        def following(after: Sequence[int] = numbers[rank + 1 : rank + 8]) -> np.ndarray:
            return np.vstack([first_values(j) for j in after]) if after else np.empty((0, 0))

        name, below = names[i] if names else "", [row[i] for row in marks]
        column = _Column(name, values, following, leads, i < first_name, rank == 0, below, transposed)
        with np.errstate(all="ignore"):
            if why := next((why for rule, why in LABEL_RULES if rule(column)), None):
                found[i] = why
        leads = leads and i in found
    return found


def stray_word(word: object, place: str, column: str) -> DataError:
    shown = repr(word if len(str(word)) <= 40 else f"{str(word)[:40]}…")
    return DataError(
        f"{shown} in {place}, column {column!r}, is not a number. Correct it, leave the cell empty if the value is "
        f"missing, or set the column aside with {option('labels', column)} or {option('exclude', column)}."
    )
