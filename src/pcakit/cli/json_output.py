"""`--json`. Long lists are written a part at a time, since as text they take many times their numbers' memory."""

import json
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

_PART = 2000


def show_json(values: dict[str, Any]) -> None:
    """An array or an iterator among the values is a list."""
    write = sys.stdout.write
    for place, (name, value) in enumerate(values.items()):
        write(f"{', ' if place else '{'}{_text(name)}: ")
        if isinstance(value, np.ndarray | Iterator):
            write("[")
            for number, part in enumerate(_parts(value)):
                write(f"{', ' if number else ''}{_text(part)[1:-1]}")
            write("]")
        else:
            write(_text(value))
    write("}\n")


def _parts(items: np.ndarray | Iterator[Any]) -> Iterator[Any]:
    if isinstance(items, np.ndarray):
        return (items[start : start + _PART] for start in range(0, len(items), _PART))
    return iter(lambda: list(islice(items, _PART)), [])


def _text(value: Any) -> str:
    return json.dumps(value, default=_listed, allow_nan=False)


def _listed(array: np.ndarray) -> Any:
    """JSON has no NaN."""
    return np.where(np.isnan(array), np.array(None), array).tolist()
