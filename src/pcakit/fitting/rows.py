"""The rows that a fit decomposes: less the gross ones, with their gaps treated, or as the means of their classes."""

from typing import NamedTuple

import numpy as np

from pcakit.fitting.imputation import imputation
from pcakit.fitting.robust import gross_rows
from pcakit.fitting.settings import Settings
from pcakit.inputs.adapter import Input
from pcakit.inputs.faults import refuse_bad_cells
from pcakit.messages import counted, listing, option
from pcakit.passes.blockwise import Treatment
from pcakit.passes.census import Census, observed_means, take_census
from pcakit.passes.centred import Origin
from pcakit.passes.class_means import class_means
from pcakit.passes.local import LocalSource
from pcakit.passes.matrix import ArrayMatrix
from pcakit.passes.source import Job, Source
from pcakit.solvers.choice import Choice, Count, Share
from pcakit.solvers.weights import RowWeights
from pcakit.steps.empty_columns import EmptyColumns
from pcakit.steps.gaps import DropGaps, FillGaps
from pcakit.steps.step import Step

_NO_ROWS = np.empty(0, np.int64)
_NAMED = 8


class Rows(NamedTuple):
    source: Source
    #: As they were given, with 0 for the rows that take no part.
    given: np.ndarray | None = None
    #: What made the source's rows of the input's, and what the reader should know of that.
    steps: tuple[Step, ...] = ()
    notes: tuple[str, ...] = ()
    left_out: np.ndarray = _NO_ROWS
    of_class_means: bool = False
    #: Where the source only stands for the input's rows: what was subtracted, and the weights of those rows.
    origin: Origin | None = None
    weights: RowWeights | None = None
    #: Where gaps were filled: the source before that, the gaps in each row, and the count that a rule then keeps.
    unfilled: Source | None = None
    gaps: np.ndarray | None = None
    choice: Choice | None = None

    def row_weights(self) -> RowWeights:
        return self.weights or RowWeights.of(self.given, self.source.shape[0])

    def without(self, positions: np.ndarray, note: str) -> "Rows":
        given = np.ones(self.source.shape[0]) if self.given is None else self.given.copy()
        given[positions] = 0
        return self._replace(given=given, notes=(*self.notes, note))


def without_empty_columns(rows: Rows, opened: Input, census: Census) -> Rows:
    if not len(empty := census.empty):
        return rows
    if len(empty) == rows.source.shape[1]:
        raise opened.error("The data have no values, only NaN.")
    step = EmptyColumns.fit(census)
    names = [opened.column_name(column) for column in empty[:_NAMED]]
    more = f" and {len(empty) - _NAMED:,} more" * (len(empty) > _NAMED)
    note = f"With no values, {listing(names)}{more} took no part in the fit."
    return rows._replace(source=step.applied(rows.source), steps=(*rows.steps, step), notes=(*rows.notes, note))


def treated(rows: Rows, opened: Input, settings: Settings, treatment: Treatment) -> Rows:
    """Gross rows are found before gaps are filled, since they would spoil the filling."""
    how, census, means = settings.missing, None, None
    if how != "error":
        census, means = _surveyed(rows, opened, settings)
        if len(census.empty):
            rows = without_empty_columns(rows, opened, census)
            census, means = _surveyed(rows, opened, settings)
    if how == "drop" and census:
        rows = _complete(rows, opened, census)
    if settings.robust:
        rows = _without_gross(
            rows, opened, settings, treatment, gappy=bool(how != "drop" and census and census.first_gap)
        )
        if len(rows.left_out) and means is not None:
            census, means = _surveyed(rows, opened, settings)
    return rows if census is None or means is None else _filled(rows, settings, treatment, census, means)


def by_class(rows: Rows, classes: np.ndarray, center: bool) -> Rows:
    weights = rows.row_weights().values
    means, origin = class_means(rows.source, classes, weights)
    if not (present := np.bincount(classes, weights) > 0).all():
        means = means[present]
    if not center:
        means, origin = means + origin, np.zeros_like(origin)
    return Rows(
        LocalSource(ArrayMatrix(means), Job(rows.source.job.budget)),
        steps=rows.steps,
        notes=(*rows.notes, f"The axes are those of the means of {len(means):,} classes."),
        left_out=rows.left_out,
        of_class_means=True,
        origin=Origin(origin, 0.0, rows.source.stored),
    )


def _surveyed(rows: Rows, opened: Input, settings: Settings) -> tuple[Census, np.ndarray | None]:
    weights = rows.row_weights().values
    if settings.missing == "drop":
        census, means = take_census(rows.source, weights, list_rows=True), None
    else:
        census, means = observed_means(rows.source, weights, list_rows=bool(settings.limits))
    refuse_bad_cells(opened, census, gaps_allowed=True)
    return census, means


def _complete(rows: Rows, opened: Input, census: Census) -> Rows:
    rows = rows._replace(steps=(*rows.steps, DropGaps()))
    if not census.first_gap:
        return rows
    dropped = np.flatnonzero(census.gaps_by_row(rows.source.shape[0]))
    rows = rows.without(
        dropped, f"{counted(len(dropped), 'row')} with gaps took no part in the fit; their scores are NaN."
    )
    if np.count_nonzero(rows.given) < 2:
        raise opened.error(f"Fewer than 2 rows have no gaps. Use {option('missing', 'impute')}, or leave columns out.")
    # A weight of 0 does not cancel NaN.
    return rows._replace(source=FillGaps.of_means(np.zeros(rows.source.shape[1])).applied(rows.source))


def _without_gross(rows: Rows, opened: Input, settings: Settings, treatment: Treatment, gappy: bool) -> Rows:
    gross = gross_rows(rows.source, treatment, rows.given, settings.choice, settings.seed, gappy)
    if not len(gross):
        return rows
    more = f" and {len(gross) - _NAMED:,} more" * (len(gross) > _NAMED)
    note = (
        f"Left out of the fit as grossly outlying, and still scored: {listing(opened.row_names(gross[:_NAMED]))}{more}."
    )
    return rows.without(gross, note)._replace(left_out=gross)


def _filled(rows: Rows, settings: Settings, treatment: Treatment, census: Census, means: np.ndarray) -> Rows:
    source, weights = rows.source, rows.row_weights()
    choice, imputes = settings.choice_for(weights.rows, source.shape[1]), settings.missing == "impute"
    step, way, decided = FillGaps.of_means(means), "their columns' means", None
    # A rule that assumes even noise would take the errors of the means for components.
    if imputes or (census.first_gap and choice.assumes_even_noise):
        gap_share = float(1 - census.totals[1].mean() / weights.rows)
        filler, count = imputation(source, means, gap_share, choice, treatment, weights)
        if census.first_gap and choice.selects:
            decided = Share(choice.share, least=count) if isinstance(choice, Share) else Count(max(count, 1))
        if imputes:
            step, way = filler, f"regularised iterative PCA with {counted(len(filler.axes), 'component')}"
    rows = rows._replace(steps=(*rows.steps, step))
    if not census.first_gap:
        return rows
    return rows._replace(
        source=step.applied(source, by_columns=source.shape[1] > source.shape[0] or settings.solver == "gram"),
        notes=(*rows.notes, f"{counted(int(census.gaps.sum()), 'gap')} filled by {way}."),
        unfilled=source,
        gaps=census.gaps_by_row(source.shape[0]) if settings.limits else None,
        choice=decided,
    )
