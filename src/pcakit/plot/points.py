"""Rows as points: their scores, their names, and what to colour them by."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pcakit.formats.selection import in_order
from pcakit.inputs.adapter import Input
from pcakit.inputs.per_row import per_row
from pcakit.model.model import Model
from pcakit.passes.source import Job

#: More groups than this cannot be told apart; the smallest are put together.
MOST_GROUPS = 12


class Colouring(NamedTuple):
    title: str
    #: Numbers, or each row's place in `groups`.
    values: np.ndarray
    groups: list[str] | None

    @classmethod
    def of(cls, title: str, column: np.ndarray) -> "Colouring":
        if column.dtype.kind in "iuf":
            levels = np.unique(column)
            if len(levels) > min(MOST_GROUPS, len(column) / 3) or (levels % 1 != 0).any():
                return cls(title, column.astype(float), None)
            return cls(title, np.searchsorted(levels, column), [str(int(level)) for level in levels])
        places: dict[str, int] = {}
        codes = np.array([places.setdefault(str(cell) or "(none)", len(places)) for cell in column])
        names = list(places)
        largest = np.argsort(-np.bincount(codes), kind="stable")
        kept = sorted(largest if len(names) <= MOST_GROUPS else largest[: MOST_GROUPS - 1], key=names.__getitem__)
        renumbered = np.full(len(names), len(kept))
        renumbered[kept] = np.arange(len(kept))
        rest = [f"{len(names) - len(kept):,} others"] if len(kept) < len(names) else []
        return cls(title, renumbered[codes], [names[code] for code in kept] + rest)


@dataclass(frozen=True)
class Points:
    opened: Input
    #: On the first few components.
    scores: np.ndarray

    @classmethod
    def of(cls, model: Model, data: Any, components: int, color: Any = None, aside: Sequence[str] = ()) -> "Points":
        if isinstance(data, Points):
            return data
        transformer = model.leading(components).transformer
        opened = transformer.open(data, Job(), aside, shown=color if isinstance(color, str) else None)
        size = 24 * opened.source.shape[0] * components
        opened.source.job.budget.require(size, "Drawing every row", "Draw fewer rows.")
        return cls(opened, transformer.scores(opened).whole(float))

    @cached_property
    def grouping_labels(self) -> list[str]:
        """The labels that sort the rows into a few groups."""
        return [
            name
            for name, count in self.opened.dataset.labels.variety().items()
            if count <= min(MOST_GROUPS, len(self.scores) / 2)
        ]

    def colouring(self, color: Any) -> Colouring | None:
        """By values, or by a column's name. None picks the first label that makes groups, and False nothing."""
        dataset = self.opened.dataset
        if color is None:
            found = (self.colouring(name) for name in self.grouping_labels)
            return next(
                (colouring for colouring in found if colouring and 1 < len(colouring.groups or ()) < MOST_GROUPS), None
            )
        if color is False:
            return None
        if not isinstance(color, str):
            column = per_row(color, self.opened, "color")
            return Colouring.of(
                str(color.columns[0] if hasattr(color, "columns") else getattr(color, "name", None) or ""), column
            )
        if color in (dataset.feature_names or ()) and dataset.feature_names:
            return Colouring.of(
                color, np.asarray(in_order(dataset, np.array([dataset.feature_names.index(color)]))).ravel()
            )
        return Colouring.of(color, dataset.label_column(color))
