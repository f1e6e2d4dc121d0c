"""`pcakit.rotate`: components turned so that each is about a few variables."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pcakit.api.mapping import Mapping
from pcakit.api.model import Model, model_of
from pcakit.formats.reader import PathLike
from pcakit.passes.source import Job
from pcakit.stats.rotation import rotation_matrix


@dataclass(frozen=True, eq=False)
class Rotation:
    method: str
    #: p × k: the model's loadings times `rotation`. For promax they are the pattern loadings.
    loadings: np.ndarray = field(repr=False)
    rotation: np.ndarray = field(repr=False)
    #: Each rotated component's sum of squared loadings, and its share of the total variance.
    explained_variance: np.ndarray
    explained_variance_ratio: np.ndarray
    #: Between the rotated components: the identity, except for promax.
    correlation: np.ndarray = field(repr=False)
    feature_names: tuple[str, ...] | None = field(repr=False)
    mapping: Mapping = field(repr=False)

    @property
    def component_names(self) -> list[str]:
        return self.mapping.score_names

    def transform(self, data: Any, *, to: PathLike | None = None) -> Any:
        """The rotated scores, of variance 1, so that ``scores @ loadings.T`` rebuilds the centred, scaled data."""
        return self.mapping.transform(data, Job(), to)


def rotate(model: Model, method: str = "varimax") -> Rotation:
    """Rotate the loadings of the components with variance by "varimax", "quartimax" or "promax".

    Rows are normalised as Kaiser proposed, and the rotation runs to convergence. The rotated components come
    largest first.
    """
    model = model_of(model)
    real = model.explained_variance > 0
    axes, deviations = model.components[real].astype(float), np.sqrt(model.explained_variance[real], dtype=float)
    loadings = axes.T * deviations
    rotation = rotation_matrix(loadings, method)
    loadings = loadings @ rotation
    inverse, variances = np.linalg.inv(rotation), (loadings**2).sum(axis=0)
    scoring = (inverse @ (axes / deviations[:, None])).astype(model.components.dtype)
    mapping = replace(model.mapping, axes=scoring, variances=deviations**2, whiten=False, prefix="RC")
    ratios = variances / model.total_variance
    return Rotation(method, loadings, rotation, variances, ratios, inverse @ inverse.T, model.feature_names, mapping)
