"""What `analyse` is asked for beside the fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from pcakit.errors import OptionError
from pcakit.fitting.settings import one_of
from pcakit.messages import option
from pcakit.stats.bootstrap import require_draws
from pcakit.stats.rotation import METHODS

_DRAWS = 1000


@dataclass
class Options:
    """`analyse` describes these."""

    rotate: str | None = None
    describe: bool = False
    adequacy: bool = False
    coefficients: bool = False
    supplementary: Any = None
    supplementary_rows: Any = None
    composite: bool = False
    reverse: Any = None
    standardised: bool = True
    cross_validate: bool | int = False
    bootstrap: bool | int = False
    outliers: bool = False
    confidence: float = 0.95
    covariance: bool = False
    n_samples: int | None = None
    axes: Sequence[int] = ()
    color: Any = None
    marker: Any = None
    image_shape: Sequence[int] | None = None
    image_order: str | None = None
    title: str | None = None

    def __post_init__(self) -> None:
        if self.rotate is not None:
            one_of("rotate", self.rotate, tuple(METHODS))
        self.bootstrap = _DRAWS if self.bootstrap is True else self.bootstrap
        require_draws(_DRAWS if self.bootstrap is False else self.bootstrap, self.confidence)
        self.axes = (self.axes,) if isinstance(self.axes, int) else tuple(self.axes or ())
        if not all(isinstance(number, Integral) and number > 0 for number in self.axes):
            raise OptionError(f"{option('axes')} takes the numbers of components, from 1; not {self.axes}.")
        for name, given, needed in (
            ("n_samples", self.n_samples is not None, "covariance"),
            ("reverse", self.reverse is not None, "composite"),
            ("standardised", not self.standardised, "composite"),
        ):
            if given and not getattr(self, needed):
                raise OptionError(f"{option(name)} goes with {option(needed, True)}.")
