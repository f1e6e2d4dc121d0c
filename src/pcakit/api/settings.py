"""`fit`'s arguments, checked as far as they can be without the data."""

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from pcakit.api import arguments
from pcakit.errors import OptionError
from pcakit.passes.source import Source
from pcakit.passes.view import CentredView
from pcakit.passes.weights import RowWeights
from pcakit.solvers.goal import Choice, Promise
from pcakit.solvers.plan import SOLVERS
from pcakit.stats import outliers
from pcakit.stats.gaps import MISSING


@dataclass
class Settings:
    n_components: Any = None
    center: bool = True
    scale: bool = False
    whiten: bool = False
    column_weights: Any = None
    missing: str = "error"
    limits: bool | str = False
    solver: str = "auto"
    tol: float | None = None
    seed: int = 0
    #: Whether an iteration on float64 data goes on past the promise, nearly to rounding.
    exhaustive: bool = False
    choice: Choice | None = field(init=False)

    def __post_init__(self) -> None:
        arguments.one_of("solver", self.solver, ("auto", *SOLVERS))
        arguments.one_of("missing", self.missing, MISSING)
        for name in ("center", "scale", "whiten"):
            if not isinstance(getattr(self, name), bool | np.bool_ | int):
                raise OptionError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        if self.limits:
            self.limits = outliers.CROSS_VALIDATED if isinstance(self.limits, bool | np.bool_) else self.limits
            arguments.one_of("limits", self.limits, outliers.METHODS)
        if self.tol is not None and not (isinstance(self.tol, Real) and 0 <= float(self.tol) < 1):
            raise OptionError(f"tol must be a relative error from 0 to below 1, such as 1e-3, not {self.tol!r}.")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise OptionError(f"seed must be a whole number from 0, not {self.seed!r}.")
        self.choice = self.n_components if isinstance(self.n_components, Choice) else None
        self.choice = self.choice or arguments.parse_choice(self.n_components, self.seed)

    def promise(self, stored: np.dtype) -> Promise:
        promise = Promise.for_input(stored, self.tol)
        return promise._replace(residual=1e-12) if self.exhaustive and not promise.allows_single else promise

    def view(self, source: Source, weights: RowWeights, center: bool, shift: np.ndarray | None = None) -> CentredView:
        return CentredView(
            source, center=center, scale=self.scale, weights=weights, column_weights=self.column_weights, shift=shift
        )
