"""The rows that a fit decomposes: with their gaps treated, or replaced by the means of their classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pcakit.api import arguments
from pcakit.api.faults import refuse_bad_cells
from pcakit.api.inputs import Input
from pcakit.api.settings import Settings
from pcakit.messages import counted
from pcakit.passes.local import LocalSource
from pcakit.passes.matrix import ArrayMatrix
from pcakit.passes.source import Job, Source
from pcakit.passes.weights import RowWeights
from pcakit.stats.class_means import class_means as means_by_class
from pcakit.stats.gaps import Filler, observed_means, take_census
from pcakit.stats.imputation import fit_filler


@dataclass(frozen=True)
class Prepared:
    """The rows that are decomposed. They may stand for the input's: its class means, or its R factor."""

    source: Source
    weights: RowWeights
    #: What was subtracted from the input to give these rows, as a value and its remainder.
    origin: tuple[Any, Any] = (0.0, 0.0)
    centred_already: bool = False
    of_class_means: bool = False
    filler: Filler | None = None
    notes: tuple[str, ...] = ()
    #: The share of the cells that were filled from the components.
    imputed_share: float = 0.0


def without_gaps(opened: Input, settings: Settings, weights: np.ndarray | None) -> Prepared:
    source, how = opened.source, settings.missing
    row_count = source.shape[0]
    if how == "drop":
        census = take_census(source, list_rows=True)
        refuse_bad_cells(opened, census, gaps_allowed=True)
        if not census.first_gap:
            return Prepared(source, RowWeights.of(weights, row_count))
        weights = np.ones(row_count) if weights is None else weights.copy()
        dropped = np.unique(np.concatenate(census.incomplete))
        weights[dropped] = 0
        if np.count_nonzero(weights) < 2:
            raise opened.error("Fewer than 2 rows have no gaps. Use missing='mean' or 'impute', or leave columns out.")
        note = f"{counted(len(dropped), 'row')} with gaps took no part in the fit; their scores are NaN."
        source = Filler.of_means(np.zeros(source.shape[1])).applied(source)
        return Prepared(source, RowWeights.of(weights, row_count), notes=(note,))

    row_weights = RowWeights.of(weights, row_count)
    if how == "error":
        return Prepared(source, row_weights)
    census, means = observed_means(source, row_weights.values)
    refuse_bad_cells(opened, census, gaps_allowed=True)
    filler, way = Filler.of_means(means), "their columns' means"
    if how == "impute":
        choice = arguments.fitted_choice(settings.choice, row_weights.count, source.shape[1])
        filler = fit_filler(source, means, choice, lambda filled: settings.view(filled, row_weights, center=True))
        way = f"regularised iterative PCA with {counted(len(filler.axes), 'component')}"
    if not census.first_gap:
        return Prepared(source, row_weights, filler=filler)
    filled = filler.applied(source, by_columns=source.shape[1] > row_count or settings.solver == "gram")
    note = f"{counted(int(census.gaps.sum()), 'gap')} filled by {way}."
    share = float(1 - census.totals[1].mean() / row_weights.count) if how == "impute" else 0.0
    return Prepared(filled, row_weights, filler=filler, notes=(note,), imputed_share=share)


def by_class(rows: Prepared, classes: np.ndarray, center: bool) -> Prepared:
    means, origin = means_by_class(rows.source, classes, rows.weights.values)
    if not (present := np.bincount(classes, rows.weights.values) > 0).all():
        means = means[present]
    if not center:
        means, origin = means + origin, np.zeros_like(origin)
    note = f"The axes are those of the means of {len(means):,} classes."
    source = LocalSource(ArrayMatrix(means), Job(rows.source.job.budget))
    return Prepared(
        source,
        RowWeights.equal(len(means)),
        (origin, 0.0),
        of_class_means=True,
        filler=rows.filler,
        notes=(*rows.notes, note),
    )
