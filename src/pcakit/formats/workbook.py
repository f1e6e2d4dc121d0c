"""xlsx, xls and ods workbooks. Each sheet is a variable."""

import datetime
import re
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
from pcakit.formats.layout import Row, without_footer
from pcakit.formats.options import ReadOptions
from pcakit.formats.table import Table, take_head

#: The most that a workbook may unpack to: about 50 million cells.
MOST_UNPACKED = 2 * 10**9
#: What calamine holds for each cell of the rectangle around a sheet's filled cells.
_CELL_BYTES = 80
_BATCH_CELLS, _TAIL_ROWS = 200_000, 20
_FILLED_CELL = re.compile(rb'c\s[^<>]*?\br="([A-Z]{1,3})(\d+)"[^<>]*(?<!/)>')
_REMEDY = "Save the sheet as CSV, which is read in blocks."


def variables(path: Path, options: ReadOptions) -> list[Variable]:
    if zipfile.is_zipfile(path):
        _check_size(path, options)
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


def _check_size(path: Path, options: ReadOptions) -> None:
    """Refuse what calamine could not hold, since it would end the process instead of raising."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > MOST_UNPACKED:
            raise FileError(f"It unpacks to {unpacked:,} bytes, over the limit of {MOST_UNPACKED:,}. {_REMEDY}")
        options.budget.require(2 * unpacked, "Reading this workbook", _REMEDY)
        for member in archive.namelist():
            if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                rows, columns = _extent(archive, member)
                job = f"A sheet with filled cells as far as row {rows:,} and column {columns:,}"
                options.budget.require(rows * columns * _CELL_BYTES, job, f"Delete any stray cell. Or: {_REMEDY}")


def _extent(archive: zipfile.ZipFile, member: str) -> tuple[int, int]:
    """From the cells themselves: the size that a sheet declares may be far larger, or false."""
    rows, letters, carried = 0, b"", b""
    with archive.open(member) as file:
        while data := file.read(2**22):
            if cells := _FILLED_CELL.findall(carried + data):
                columns, numbers = zip(*cells, strict=True)
                rows = max(rows, *map(int, set(numbers)))
                letters = max(letters, *set(columns), key=lambda name: (len(name), name))
            carried = data[-200:]
    return rows, sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
