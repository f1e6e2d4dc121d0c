"""A fit and what follows from it, each worked out when an output first needs it."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pcakit.formats.dataset import Labels
from pcakit.formats.writers.result import Result
from pcakit.inputs.adapter import Input
from pcakit.model.model import Model
from pcakit.stats.describe import Description, describe
from pcakit.stats.rotation import Rotation, rotate

#: The components that are described and shown.
SHOWN = 10


@dataclass(frozen=True)
class Findings:
    model: Model
    options: argparse.Namespace
    #: All the rows that were read, those that were fitted, and the supplementary ones.
    everything: Input
    active: Input
    supplementary: Input | None

    @cached_property
    def rotation(self) -> Rotation | None:
        return rotate(self.model, self.options.rotate) if self.options.rotate else None

    @cached_property
    def description(self) -> Description:
        return describe(
            self.model.leading(SHOWN),
            self.active,
            weights=self.options.weights,
            supplementary=self.options.supplementary,
            supplementary_rows=self.supplementary,
        )

    def scores(self, rotated: bool = True) -> Result:
        return ((rotated and self.rotation) or self.model).transformer.scores(self.everything)

    def loadings(self, rotated: bool = True) -> Result:
        chosen = (rotated and self.rotation) or self.model
        return self.by_variable("loadings", chosen.component_names, chosen.loadings)

    def by_variable(self, title: str, columns: Sequence[str], values: np.ndarray) -> Result:
        names = self.model.feature_names
        return Result.of(title, columns, values, Labels.of({"variable": names}) if names else None)
