"""Turns whatever a parser raises on a bad file into one message that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pcakit.errors import FileError, MemoryBudgetError, PCAError
from pcakit.messages import printable


@contextmanager
def reading(path: Path) -> Iterator[None]:
    name = "standard input" if str(path) == "-" else printable(path)
    try:
        yield
    except PCAError as error:
        if str(error).startswith(name):
            raise
        raise type(error)(f"{name}: {error}") from None
    except MemoryError:
        raise MemoryBudgetError(f"{name}: There is not enough memory to read it, or it is damaged.") from None
    except (KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException as error:  # a Rust parser's panic is no Exception
        if isinstance(error, OSError) and error.errno and error.strerror:
            raise FileError(f"{name}: {error.strerror}.") from error
        detail = printable(" ".join(str(error).split())[:200] or type(error).__name__)
        raise FileError(f"{name}: It is damaged or cut short ({detail}). Save or copy it again.") from error


def require_bytes(claimed: int, held: int, what: str) -> None:
    if claimed > held:
        raise FileError(
            f"It is damaged or cut short: {what} should take {claimed:,} bytes, but only {max(held, 0):,} are there. "
            "Save or copy it again."
        )
