"""Rows that sum up a table's other rows, and would swamp its variance."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pcakit.errors import DataError

_SUMS = r"(grand |sub-?)?totals?|sum|(zwischen)?summe|gesamt|合计|总计|小计|合計|總計|小計"
_OTHERS = (
    r"mean|average|avg|median|variance|st(andar)?d?[ .]*dev(iation)?|m(in|ax)imum|mittelwert|平均值?|标准差|最[大小]值"
)
SUMMARY = re.compile(rf"({_SUMS}|{_OTHERS})[.\s]*[:：]?", re.IGNORECASE)
#: These also name people, places and samples, so alone they prove nothing.
MAYBE_SUMMARY = re.compile(r"(s\.?d|std|sem?|rsd|cv|var|min|max|count|n)[.\s%]*[:：]?", re.IGNORECASE)
_NAMES_A_SUM = re.compile(rf"\b({_SUMS})\b", re.IGNORECASE)
#: Tables with totals are made for people to read, so larger ones are not searched.
MOST_SEARCHED_CELLS = 10**6
#: A row that is not named as a sum must add up so many rows, to be no accident.
_UNNAMED_TERMS = 5
#: Sums are often of figures that were rounded afterwards.
_ROUNDING = 2e-3


def refuse_sums(values: np.ndarray, labels: Iterable[Sequence[Any]]) -> None:
    """Refuse a table whose first or last row is the sum of the others, or that has subtotals."""
    last = len(values) - 1
    named = next((i for i, row in enumerate(labels) if i > 1 and _NAMES_A_SUM.search(" ".join(map(str, row)))), None)
    suspects = [(0, values[1:]), (last, values[:last])] if last >= _UNNAMED_TERMS else []
    for row, terms in suspects + ([] if named is None else [(named, values[:named])]):
        with np.errstate(all="ignore"):
            adds_up = np.isclose(values[row], np.nansum(terms, axis=0), _ROUNDING, 0)
        telling = adds_up & (np.abs(values[row]) > np.fmax.reduce(np.abs(terms)))
        if telling.sum() >= max(2, len(telling) // 2 + 1):
            raise DataError(
                f"Row {row + 1:,} of the data is the sum of the rows {'above' if row else 'below'} it. Remove the "
                "totals or choose the other rows (--rows), or analyse them too with footer=False (--no-footer)."
            )
