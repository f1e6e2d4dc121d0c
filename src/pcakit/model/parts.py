"""The parts of a model, beside its steps and its limits."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pcakit.saving import Saved, array, require


@dataclass(frozen=True, eq=False)
class Columns(Saved):
    """Those of the data, before any step."""

    n_features: int
    feature_names: tuple[str, ...] | None = None
    #: The columns that labelled the rows. They follow new rows into the outputs too.
    label_names: tuple[str, ...] = ()

    def verify(self, sizes: Mapping[str, int]) -> None:
        names = self.feature_names
        require(names is None or len(set(names)) == len(names) == self.n_features, "feature_names")


@dataclass(frozen=True, eq=False)
class Projection(Saved):
    whiten: bool
    #: Orthonormal rows.
    components: np.ndarray = array("kp")
    explained_variance: np.ndarray = array("k", least=0)

    @property
    def has_unit_axes(self) -> bool:
        return np.allclose(np.linalg.norm(self.components, axis=1), 1, atol=1e-3)

    def verify(self, sizes: Mapping[str, int]) -> None:
        require(self.has_unit_axes, "components")


@dataclass(frozen=True)
class Run(Saved):
    """How a fit was made."""

    #: The solver that gave the answer, and why it ran.
    solver: str
    reason: str
    #: The times that the data were gone through.
    passes: int
    #: An estimate from above of the largest ‖Cv − λv‖ / λ among the components.
    residual: float


@dataclass(frozen=True, eq=False)
class Summary(Saved):
    """What was fitted and how. Applying the model needs none of it."""

    n_samples: int
    #: What sums of squares were divided by: n − 1, unless rows were weighted.
    divisor: float
    weighted: bool
    #: Whether the samples were the means of classes, so that the variances are not those of the rows.
    of_class_means: bool
    run: Run
    #: What the reader of the results should know.
    notes: tuple[str, ...]
    #: The kept variances, followed by the others where the solver came by them. Only the kept are under the promise.
    spectrum: np.ndarray = array("*", least=0)
    #: The positions of the rows that a robust fit left out.
    left_out: np.ndarray = array("*", kind="i", least=0)

    def verify(self, sizes: Mapping[str, int]) -> None:
        require(0 < self.divisor < self.n_samples, "divisor")
