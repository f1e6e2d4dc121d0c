"""Octave's default text format, for its dense real matrices."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path

import numpy as np

from pcakit.data.matrix import Matrix
from pcakit.errors import FileError
from pcakit.formats.container import Variable, array_variable, folded
from pcakit.formats.options import ReadOptions
from pcakit.formats.raw import Spool

_REMEDY = "In Octave, save it with save -v7."
_DTYPES = {"matrix": "float64", "float matrix": "float32", "bool matrix": "uint8"} | {
    f"{sign}int{bits} matrix": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
_BATCH_BYTES = 2**22


def variables(path: Path, options: ReadOptions) -> list[Variable]:
    found = []
    for fields, place in _headers(path):
        name, kind = fields["name"], fields.get("type", "unknown")
        if kind not in _DTYPES:
            found.append(Variable(name, (), kind, remedy=_REMEDY))
            continue
        # With "ndims" the numbers come column by column; with "rows" and "columns", row by row.
        column_major = "ndims" in fields
        shape = tuple(map(int, fields["sizes"].split() if column_major else (fields["rows"], fields["columns"])))
        dtype = np.dtype(_DTYPES[kind])
        stored = partial(_numbers, path, place, shape[::-1] if column_major else shape, dtype)
        found.append(array_variable(name, shape, dtype, stored, column_major))
    return found


def _headers(path: Path) -> Iterator[tuple[dict[str, str], int]]:
    """Each variable's "# key: value" lines, and where its numbers start."""
    fields: dict[str, str] = {}
    with path.open("rb") as file:
        while line := file.readline():
            if line.startswith(b"# "):
                key, _, value = line[2:].decode(errors="replace").partition(":")
                fields[key] = value.strip()
                if key == "ndims":
                    fields["sizes"] = file.readline().decode(errors="replace")
            elif fields:
                if "name" in fields:
                    yield fields, file.tell() - len(line)
                fields = {}


def _numbers(
    path: Path, place: int, shape: tuple[int, ...], dtype: np.dtype, split: int, options: ReadOptions
) -> Matrix:
    spool = Spool(options.budget)
    with path.open("rb") as file:
        file.seek(place)
        while lines := file.readlines(_BATCH_BYTES):
            own = list(takewhile(lambda line: not line.startswith(b"#"), lines))
            spool.append(np.array(b"".join(own).replace(b"NA", b"nan").split(), bytes).astype(dtype))
            if len(own) < len(lines):
                break
    if spool.size != math.prod(shape) * dtype.itemsize:
        raise FileError(f"It is damaged or cut short: the numbers from byte {place:,} do not fill their matrix.")
    return spool.matrix(folded(shape, split), dtype)
