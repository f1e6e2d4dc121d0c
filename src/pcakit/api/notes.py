"""What the reader of a fit's results should be told."""

import numpy as np

from pcakit.api.inputs import Input
from pcakit.data.view import CentredView
from pcakit.errors import counted, listing
from pcakit.solvers.decompose import Decomposition

_NAMED = 8


def notes_on(view: CentredView, found: Decomposition, opened: Input, centered: bool) -> list[str]:
    notes = []
    if not view.moments.squares.all():
        constant = np.flatnonzero(view.moments.squares == 0)
        names = listing([opened.column_name(column) for column in constant[:_NAMED]])
        more = f" and {len(constant) - _NAMED:,} more" if len(constant) > _NAMED else ""
        kind = "constant column" if centered else "zero column"
        notes.append(f"No weight in any component with variance goes to the {counted(len(constant), kind)}: {names}{more}.")
    if found.found_nothing:
        notes.append("The rule found no component that stands out, so one was kept.")
    if (rank := int(np.count_nonzero(found.values))) < len(found.values):
        rows = view.weights.count
        if centered and rank == rows - 1:
            why = f"{rows:,} centred rows span at most {counted(rank, 'direction')}"
        else:
            why = f"the rank of the data is {rank:,}, as some columns or rows are constant or combinations of others"
        notes.append(f"From PC{rank + 1} on the variance is 0: {why}.")
    if len(view.squares) >= 3 and not view.scale and (share := view.squares.max() / (view.squares.sum() or 1)) > 0.5:
        notes.append(
            f"{opened.column_name(int(view.squares.argmax()))} alone holds {share:.0%} of the variance. If the columns "
            "have different units, use scale=True (--scale); if it is no measurement, leave it out (--exclude)."
        )
    return notes
