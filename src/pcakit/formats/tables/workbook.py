"""xlsx, xls and ods workbooks. Each sheet is a variable."""

import datetime
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from pcakit.errors import FileError
from pcakit.formats.cells import Cell, Kind
from pcakit.formats.container import Variable
from pcakit.formats.dataset import Dataset
from pcakit.formats.options import ReadOptions
from pcakit.formats.tables.layout import Row, without_footer
from pcakit.formats.tables.table import Table, take_head
from pcakit.formats.tables.workbook_size import check_size

_BATCH_CELLS, _TAIL_ROWS = 200_000, 20


def variables(path: Path, options: ReadOptions) -> list[Variable]:
    if zipfile.is_zipfile(path):
        check_size(path, options.budget)
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
    except PasswordError:
        raise FileError("It is protected by a password. Save a copy without one.") from None
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    named = [sheet for sheet in sheets if sheet.name == options.variable]
    visible = [sheet for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    return [_variable(workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)) for sheet in named or visible]


def _variable(sheet: Any) -> Variable:
    counts = [row.kinds.count(Kind.NUMBER) for row in islice(_rows(sheet, 0), 200)]
    if not any(counts):
        return Variable(sheet.name, (sheet.height, sheet.width), "cells, no numbers")
    holds_table = sum(count > 1 for count in counts) > 1
    return Variable(sheet.name, (sheet.height, sheet.width), "cells", partial(_read, sheet), default=holds_table)


def _read(sheet: Any, options: ReadOptions) -> Dataset:
    rows = _rows(sheet, options.skip)
    held = take_head(rows)
    table = None
    while True:
        wanted = 2 * _TAIL_ROWS + _BATCH_CELLS // sheet.width
        held += (more := list(islice(rows, wanted)))
        is_last = len(more) < wanted
        ready, footer = without_footer(held, options, "row") if is_last else (held[:-_TAIL_ROWS], [])
        table = table or Table(take_head(iter(ready)), options, "row")
        table.append(table.convert(ready))
        if is_last:
            return table.finish(footer)
        held = held[-_TAIL_ROWS:]


def _rows(sheet: Any, skip: int) -> Iterator[Row]:
    if not sheet.width:
        return
    for number, values in enumerate(sheet.iter_rows(), 1):
        cells = [value if type(value) is float else _cell(value) for value in values]
        if number > skip and cells.count("") < len(cells):
            yield Row(number, cells)


def _cell(value: Any) -> Cell:
    if type(value) is int:
        return float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value).strip()
