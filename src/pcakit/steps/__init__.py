"""What is done to rows before they are projected. A step is fitted once, kept in the model, and applied to any rows."""

from pcakit.steps.empty_columns import EmptyColumns
from pcakit.steps.gaps import DropGaps, FillGaps
from pcakit.steps.step import Step

#: Those that a model file may name. Scaling, which is always last, is saved beside them.
STEPS: dict[str, type[Step]] = {kind.name: kind for kind in (EmptyColumns, DropGaps, FillGaps)}
