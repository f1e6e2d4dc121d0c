"""What is done to rows before they are projected. A step is fitted once, kept in the model, and applied to any rows."""

import re
from collections.abc import Sequence

from pcakit.errors import OptionError
from pcakit.messages import option
from pcakit.steps.cellwise import Log, Log1p, Sqrt
from pcakit.steps.empty_columns import EmptyColumns
from pcakit.steps.gaps import DropGaps, DropRows, FillGaps
from pcakit.steps.rowwise import Clr, Msc, Snv, Total, Unit
from pcakit.steps.savgol import Savgol
from pcakit.steps.step import Preparation, Step
from pcakit.steps.top import KeepColumns, Top

_ALL = (
    Log,
    Log1p,
    Sqrt,
    Total,
    Unit,
    Clr,
    Snv,
    Msc,
    Savgol,
    Top,
    KeepColumns,
    EmptyColumns,
    DropGaps,
    DropRows,
    FillGaps,
)
#: Those that a model file may name. Scaling, which is always last, is saved beside them.
STEPS: dict[str, type[Step]] = {kind.name: kind for kind in _ALL}
PREPARATIONS = {name: kind for name, kind in STEPS.items() if issubclass(kind, Preparation)}


def parse_steps(prepare: str | Sequence[str] | None) -> tuple[Preparation, ...]:
    """From "snv,savgol:11:2:1" or a list of such strings."""
    texts = [prepare] if isinstance(prepare, str) else () if prepare is None else prepare
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise OptionError(f"{option('prepare')} takes steps as text, such as 'snv,savgol:11:2:1', not {prepare!r}.")
    return tuple(_parsed(part.strip()) for text in texts for part in re.split("[,，]", text) if part.strip())


def _parsed(text: str) -> Preparation:
    name, *words = re.split("[:：]", text)
    if (kind := PREPARATIONS.get(name.strip().lower())) is None:
        raise OptionError(f"There is no step {name!r}. The steps are {', '.join(PREPARATIONS)}.")
    try:
        numbers = [float(word) for word in words]
    except ValueError:
        raise kind.misuse() from None
    return kind.parse(numbers)
