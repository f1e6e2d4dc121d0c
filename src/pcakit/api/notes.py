"""What the reader of a fit's results should be told."""

import numpy as np

from pcakit.api.model import Model
from pcakit.messages import counted, listing

_NAMED = 8


def constant_columns(model: Model, constant: np.ndarray) -> list[str]:
    if not len(constant):
        return []
    names = model.feature_names
    shown = listing([names[column] if names else column + 1 for column in constant[:_NAMED]])
    more = f" and {len(constant) - _NAMED:,} more" if len(constant) > _NAMED else ""
    kind = ("Constant" if model.centered else "Zero") + (" columns" if len(constant) > 1 else " column")
    return [f"{kind} {shown}{more}: weight 0 in every component with variance."]


def on_the_variances(model: Model) -> list[str]:
    """What a reader of the table of variances would wonder about."""
    notes, variances = [], model.column_variance
    if (rank := int(np.count_nonzero(model.explained_variance))) < model.n_components:
        if model.centered and rank == model.n_samples - 1:
            why = f"{model.n_samples:,} centred rows span at most {counted(rank, 'direction')}, the rank of the data"
        else:
            why = f"the rank of the data is {rank:,}, as some columns or rows are constant or combinations of others"
        notes.append(f"From PC{rank + 1} on the variance is 0: {why}.")
    if len(variances) >= 3 and not model.scaled and (share := variances.max() / (variances.sum() or 1)) > 0.5:
        column = int(variances.argmax())
        notes.append(
            f"Column {listing([model.feature_names[column] if model.feature_names else column + 1])} alone holds "
            f"{share:.0%} of the variance. If the columns have different units, scale them (--scale); if it is no "
            "measurement, leave it out (--exclude)."
        )
    return notes
