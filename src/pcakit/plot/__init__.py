"""Figures of a model. Each function takes `ax=`, and returns the matplotlib axes."""

from pcakit.plot.grids import images
from pcakit.plot.rows import biplot, outliers, scores
from pcakit.plot.variables import correlation_circle, loadings, scree

__all__ = ["biplot", "correlation_circle", "images", "loadings", "outliers", "scores", "scree"]
