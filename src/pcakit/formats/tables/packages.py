"""The files of SPSS, Stata and SAS. Their declared missing values are gaps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from pcakit.formats.container import Format, one_table
from pcakit.formats.damage import damaged, validating
from pcakit.formats.dataset import Dataset, Label
from pcakit.formats.extras import library
from pcakit.formats.options import ReadOptions
from pcakit.formats.tables.arrow import HeldTable, read_arrow
from pcakit.messages import option

#: What a cell takes as a Python number in a list, and then in Arrow.
_CELL_BYTES = 48
#: A SAS transport file is made of punched cards.
_CARD_BYTES = 80


def _read(kind: str, reader: str, path: Path, options: ReadOptions) -> Dataset:
    import pyarrow as pa

    read = getattr(library("pyreadstat", f"Reading {kind}", "stats"), reader)
    read = partial(read, str(path), output_format="dict", encoding=options.encoding)
    if reader == "read_xport" and path.stat().st_size % _CARD_BYTES:  # it does not state its rows
        raise damaged(f"its length is no multiple of {_CARD_BYTES} bytes")
    with validating(path):
        about = read(metadataonly=True)[1]
        cells = (about.number_rows or 0) * about.number_columns or path.stat().st_size // 8
        options.budget.require(_CELL_BYTES * cells, f"Reading {kind}", f"Raise {option('memory')} or save it as CSV.")
        columns, about = read()
        table = pa.table({name: pa.array(values, from_pandas=True) for name, values in columns.items()})
    # Where only some values have words, such as 99 for "no answer" or the ends of a scale, the numbers are meant.
    words = {
        name: own
        for name, own in about.variable_value_labels.items()
        if (used := {cell for cell in columns.get(name, ()) if cell is not None and cell == cell}) and used <= set(own)
    }
    dataset = read_arrow(HeldTable(table), None, options, dict.fromkeys(words, "for their value labels"))
    coded = dataset.labels

    def rows() -> Iterator[Sequence[Label]]:
        own = [words.get(name, {}) for name in coded.names]
        return ([known.get(cell, cell) for known, cell in zip(own, row, strict=True)] for row in coded.rows())

    types = {name: kind for name, kind in coded.types.items() if name not in words}
    return replace(dataset, labels=replace(coded, rows=rows, types=types))


def _format(signature: bytes, kind: str, reader: str) -> Format:
    return Format(lambda probe: bool(re.match(signature, probe.start)), one_table(partial(_read, kind, reader)))


SPSS = _format(rb"\$FL[23]@", "an SPSS file", "read_sav")
STATA = _format(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00", "a Stata file", "read_dta")
SAS = _format(rb"\x00{12}\xc2\xea\x81\x60", "a SAS file", "read_sas7bdat")
SAS_TRANSPORT = _format(rb"HEADER RECORD\*{7}", "a SAS transport file", "read_xport")
