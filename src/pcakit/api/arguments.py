"""Checks of `fit`'s arguments, made before any long work."""

import re
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from pcakit.api.inputs import Input
from pcakit.api.kinds import host_vector
from pcakit.api.reading import read
from pcakit.errors import DataError, OptionError
from pcakit.formats.patterns import is_count
from pcakit.messages import counted, printable
from pcakit.solvers.goal import Choice, Count, Share
from pcakit.stats.rules import Rule, rules

_PERCENT = re.compile(r"\s*(\d+\.?\d*)\s*%\s*")
_NUMBERED = re.compile(r'"?(\d+)"?[,;\t ]([^,;\t]*)')


def one_of(name: str, value: object, allowed: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in allowed:
        raise OptionError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")


def parse_choice(n_components: object, seed: int = 0) -> Choice | None:
    """None stands for all the components, whose number the data decide."""
    value = n_components
    if value is None:
        return None
    if isinstance(value, str):
        if value in (known := rules(seed)):
            return known[value]
        value = float(match[1]) / 100 if (match := _PERCENT.fullmatch(value)) else None
    if isinstance(value, Integral):
        if int(value) >= 0 and not isinstance(value, bool):
            return Count(int(value))
    elif isinstance(value, Real) and 0 < float(value) <= 1:
        return Share(float(value))
    raise OptionError(
        f"n_components (-k) must be a count (10), a share of variance above 0 and up to 1 (0.9 or '90%'), or one of "
        f"{', '.join(map(repr, rules()))}; not {n_components!r}."
    )


def fitted_choice(choice: Choice | None, rows: int, columns: int, noun: str = "row") -> Choice:
    """The choice, once it is known to suit so many rows (or classes) and columns."""
    if rows < 2:
        raise DataError(
            f"PCA needs at least 2 {noun}s to find a variance, but there {'is 1 sample' if rows else 'are 0 samples'}. "
            "If the observations are in columns, transpose the data (--transpose)."
        )
    if not columns:
        raise DataError("The data have no columns.")
    most = min(rows, columns)
    if choice is None:
        return Count(most)
    if isinstance(choice, Rule):
        choice.check((rows, columns))
    elif (choice.fixed or 0) > most:
        raise DataError(
            f"n_components={choice.fixed} must be between 0 and min(n_samples, n_features)={most}: "
            f"{counted(rows, noun)} of {counted(columns, 'column')} span no more directions. "
            f"Ask for at most {most} (-k)."
        )
    return choice


def checked_weights(values: Any, size: int, name: str, noun: str) -> np.ndarray:
    try:
        weights = host_vector(values)
        weights = weights.astype(float, casting="same_kind" if weights.dtype.kind == "c" else "unsafe")
    except (TypeError, ValueError):
        raise DataError(f"{name} must be real numbers, one for each {noun}.") from None
    if weights.shape != (size,):
        raise DataError(
            f"{name} must have one number for each of the {size:,} {noun}s, but its shape is {weights.shape}."
        )
    if len(bad := np.flatnonzero(~((weights >= 0) & np.isfinite(weights)))):
        raise DataError(
            f"{name} must be finite and not negative, but that of {noun} {bad[0] + 1:,} is {weights[bad[0]]}."
        )
    if not weights.any():
        raise DataError(f"{name} are all zero. At least one weight must be positive.")
    return weights


def by_label(values: Any, labels: Any) -> Any:
    """A pandas series in the order of `labels`, where its index holds just those. Anything else goes by position."""
    if labels is None or not hasattr(values, "iloc") or values.index.equals(labels) or not values.index.is_unique:
        return values
    index = values.index.map(str) if isinstance(labels, tuple) else values.index  # a model's names are text
    places = index.get_indexer_for(list(labels))
    return values.iloc[places] if len(places) == len(values) and (places >= 0).all() else values


def row_weights(weights: Any, opened: Input) -> np.ndarray | None:
    """From numbers, or from the name of a column."""
    if weights is None:
        return None
    values = opened.dataset.label_column(weights) if isinstance(weights, str) else weights
    values = by_label(values, getattr(opened.frame, "index", None))
    return checked_weights(values, opened.source.shape[0], "The weights", "row")


def _names_a_column(value: object) -> bool:
    """Whether `class_means` is a column's name, and not labels or the path of a file of them."""
    return isinstance(value, str) and not Path(value).is_file()


def named_columns(weights: object, class_means: object) -> list[str]:
    """The columns that must be set aside for these arguments."""
    return [str(weights)] * isinstance(weights, str) + [str(class_means)] * _names_a_column(class_means)


def row_classes(labels: Any, opened: Input) -> tuple[np.ndarray, np.ndarray]:
    """The distinct labels and each row's number among them, from labels, a column's name or a file."""
    rows, numbers = opened.source.shape[0], opened.dataset.row_numbers
    if _names_a_column(labels):
        labels = opened.dataset.label_column(labels)
    elif isinstance(labels, str | Path):
        labels = _labels_in_file(Path(labels), rows)
        if numbers is not None and len(labels) != rows and len(labels) >= numbers[-1]:
            labels = labels[numbers - 1]
    labels = host_vector(by_label(labels, getattr(opened.frame, "index", None)))
    if labels.shape != (rows,):
        raise DataError(
            f"There must be one class label for each of the {rows:,} rows, but their shape is {labels.shape}."
        )
    if labels.dtype.kind == "O":
        labels = np.array(
            ["" if label is None or str(label) in ("nan", "<NA>", "NaT") else str(label) for label in labels]
        )
    absent = labels == "" if labels.dtype.kind == "U" else labels != labels
    if absent.any():
        raise DataError(f"Row {np.argmax(absent) + 1:,} has no class label. Give it one, or leave the row out.")
    return np.unique(labels, return_inverse=True)


def _labels_in_file(path: Path, rows: int) -> np.ndarray:
    """A vector in an array file, or text with a label on each line and perhaps a heading."""
    if path.suffix.lower() not in (".txt", ".csv", ".tsv"):
        return host_vector(read(path))
    from pcakit.formats.tables.text import read_lines

    lines = read_lines(path)
    lines = lines[1:] if len(lines) == rows + 1 and lines[0] not in lines[1:] else lines
    if len(set(lines)) == len(lines) > 2:
        # pandas and R write each row's number before its label.
        pairs = [match.groups() for line in lines if (match := _NUMBERED.fullmatch(line))]
        if len(pairs) < len(lines) or not is_count(np.array([float(number) for number, _ in pairs])):
            raise DataError(
                f"No two lines of {printable(path)} are alike, so they are not classes. "
                "Keep only the column of classes in it."
            )
        lines = [label for _, label in pairs]
    return np.array(lines)
