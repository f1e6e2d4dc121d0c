"""Weka's ARFF files. Nominal attributes are labels."""

import io
import re
from pathlib import Path

import numpy as np

from pcakit.errors import FileError
from pcakit.formats.container import Format, one_table
from pcakit.formats.dataset import Dataset
from pcakit.formats.options import ReadOptions
from pcakit.formats.tables.arrow import HeldTable, read_arrow
from pcakit.formats.tables.text import read_lines
from pcakit.messages import option

#: How many times its size a file takes as lines, and then as Python's numbers.
_GROWTH = 16
_START = re.compile(rb"(?i)(\s*%[^\r\n]*)*+\s*@relation\s")


def _read(path: Path, options: ReadOptions) -> Dataset:
    import pyarrow as pa
    import scipy.io.arff

    options.budget.require(
        _GROWTH * path.stat().st_size, "Reading ARFF", f"Raise {option('memory')} or save it as CSV."
    )
    # SciPy would take a space before a comma for part of a value.
    lines = [
        line if "'" in line or '"' in line else re.sub(r"(?<!\s)\s+(?=[,}])", "", line) for line in read_lines(path)
    ]
    if any(line.startswith("{") for line in lines):
        raise FileError("It is sparse ARFF, which SciPy does not read. Save it from Weka as CSV.")
    # SciPy holds nominal values as ASCII, so other characters go through it as escapes.
    records, about = scipy.io.arff.loadarff(io.StringIO("\n".join(lines).encode("ascii", "xmlcharrefreplace").decode()))

    def column(values: np.ndarray) -> "pa.Array":
        if values.dtype.kind != "S":
            return pa.array(values.astype("datetime64[s]") if values.dtype.kind == "M" else values, from_pandas=True)
        return pa.array([None if cell == b"?" else _plain(cell.decode()) for cell in values]).dictionary_encode()

    return read_arrow(HeldTable(pa.table({_plain(name): column(records[name]) for name in about})), None, options)


def _plain(text: str) -> str:
    return re.sub(r"&#(\d{3,6});", lambda match: chr(int(match[1])), text)


ARFF = Format(lambda probe: probe.suffix == ".arff" or bool(_START.match(probe.start)), one_table(_read), is_text=True)
