"""What the reader of a fit's results should be told."""

import copy

import numpy as np

from pcakit.inputs.adapter import Input
from pcakit.messages import counted, listing, option
from pcakit.passes.centred import Centred
from pcakit.passes.projection import Residuals
from pcakit.passes.source import Job
from pcakit.solvers.decompose import Decomposition
from pcakit.steps.empty_columns import empty_columns
from pcakit.steps.scaling import Scaling
from pcakit.steps.step import Step

_NAMED = 8
#: With fewer rows, one of them often holds most of the variance.
_LEAST_ROWS = 10
#: A component is all one row's doing only if the squared scores of most others are under this share of its variance.
_TYPICAL_SHARE = 0.1


def notes_on(
    found: Decomposition, operator: Centred, scaling: Scaling, opened: Input, steps: tuple[Step, ...]
) -> list[str]:
    totals, names, notes = operator.totals, opened.dataset.feature_names, []
    if totals.columns < len(totals.squares) and operator.moments:
        constant = np.setdiff1d(np.flatnonzero(operator.moments.squares == 0), empty_columns(steps))
        if len(constant):
            shown = listing([names[column] if names else column + 1 for column in constant[:_NAMED]])
            more = f" and {len(constant) - _NAMED:,} more" if len(constant) > _NAMED else ""
            kind = ("Constant" if totals.centred else "Zero") + (" columns" if len(constant) > 1 else " column")
            notes.append(f"{kind} {shown}{more}: weight 0 in every component with variance.")
    if found.found_nothing:
        notes.append("The rule found no component that stands out, so one was kept.")
    if (rank := int(np.count_nonzero(found.values))) < len(found.values):
        if totals.centred and rank == totals.weights.rows - 1:
            why = (
                f"{totals.weights.rows:,} centred rows span at most {counted(rank, 'direction')}, the rank of the data"
            )
        else:
            why = f"the rank of the data is {rank:,}, as some columns or rows are constant or combinations of others"
        notes.append(f"From PC{rank + 1} on the variance is 0: {why}.")
    if not (rank and found.values[0] > totals.trace / 2):  # no column or row can hold more than the first component
        return notes
    column = int(totals.squares.argmax())
    if len(totals.squares) >= 3 and not totals.scaled and (share := totals.squares[column] / totals.trace) > 0.5:
        name = names[column] if names else column + 1
        notes.append(
            f"Column {listing([name])} alone holds {share:.0%} of the variance. If it is no measurement, leave it out "
            f"({option('exclude', name)}). If it is one, in other units than the rest, scale ({option('scale', True)})."
        )
    return notes + _dominant_row(found, operator, scaling, opened)


def _dominant_row(found: Decomposition, operator: Centred, scaling: Scaling, opened: Input) -> list[str]:
    """Finding it takes a pass, which is made only if a sample of the rows suggests that there is one."""
    totals, centring = operator.totals, scaling.centring
    if operator.origin is not None or totals.weights.rows < _LEAST_ROWS:
        return []
    axis = found.axes[0] if centring.factors is None else found.axes[0] * centring.factors
    scores = np.abs((operator.rows - centring.mean) @ axis)
    scores.sort()
    # Centring alone gives every other row a squared score of λ / n.
    if (
        scores[len(scores) // 2] ** 2
        > (_TYPICAL_SHARE + 1 / totals.weights.rows) * found.values[0] / totals.weights.divisor
    ):
        return []
    source = copy.copy(operator.source)
    source.job = Job(source.job.budget)
    if not source.job.budget.allows(48 * source.shape[0]):
        return []
    squares = Residuals(source, centring, found.axes[:0]).distances(source, np.empty(0)).q
    squares *= 1 if totals.weights.values is None else totals.weights.values
    if (share := squares.max() / totals.trace) <= 0.5:
        return []
    row = squares.argmax(keepdims=True)
    name = f"Row {opened.row_number(row[0])}" + (f" ({listing(opened.row_names(row))})" if opened.naming_label else "")
    return [
        f"{name} alone holds {share:.0%} of the variance. If it is a fault, leave it out ({option('robust', True)})."
    ]
