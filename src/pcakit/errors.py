"""The errors that pcakit raises. Each message says what is wrong, where, and what to do."""

import unicodedata
from collections.abc import Sequence


class PCAError(ValueError):
    """The base of every error that bad input causes."""


class DataError(PCAError):
    """The values cannot be analysed as they are."""


class UndecidedError(DataError):
    """A sound file does not say which of its arrays is the matrix, or how to flatten it."""


class OptionError(PCAError):
    """An argument is wrong, whatever the data."""


class FileError(PCAError):
    """A file cannot be read or written."""


class MemoryBudgetError(PCAError):
    """The job needs more memory than it may use."""


class ConvergenceError(PCAError):
    """An iteration did not settle."""


def printable(text: object) -> str:
    """Users' text with its control characters spelled out, so that it cannot drive a terminal."""
    return "".join(
        ascii(character)[1:-1] if unicodedata.category(character) in ("Cc", "Cf", "Cs", "Zl", "Zp") else character
        for character in str(text)
    )


def listing(items: Sequence[object], most: int = 8) -> str:
    """The first few items, separated by commas, and how many more there are."""
    shown = ", ".join(printable(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(number: int, noun: str) -> str:
    """A number with its noun: '1 row', '2,000 rows'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
