"""The formulas of an xlsx sheet that have no stored value, as programs other than spreadsheets write them."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

# A formula whose value is empty text has the type "str".
_UNCOMPUTED = re.compile(
    rb'<c r="([A-Z]{1,3})(\d+)"(?![^<>]*t="str")[^<>]*><f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_SHEETS, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"


def uncomputed_cells(path: Path, sheet: str) -> Iterator[tuple[str, int, int]]:
    """Each one's address, and its row and column from 1."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if (member := _member(archive, sheet)) is None:
            return
        with archive.open(member) as file:
            carried = b""
            while data := file.read(2**22):
                if b"<f" in (data := carried + data):
                    for letters, row in _UNCOMPUTED.findall(data):
                        yield (letters + row).decode(), int(row), column_number(letters)
                carried = data[-9000:]  # a formula has at most 8,192 characters


def column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _member(archive: zipfile.ZipFile, sheet: str) -> str | None:
    members = archive.namelist()
    if _SHEETS not in members or _LINKS not in members:
        return None
    entries = (entry for entry in ElementTree.fromstring(archive.read(_SHEETS)).iterfind("*/{*}sheet"))
    ids = [
        value for entry in entries if entry.get("name") == sheet for key, value in entry.items() if key.endswith("}id")
    ]
    targets = (link.get("Target", "") for link in ElementTree.fromstring(archive.read(_LINKS)) if link.get("Id") in ids)
    names = (target[1:] if target.startswith("/") else f"xl/{target}" for target in targets)
    return next((name for name in names if name in members), None)
