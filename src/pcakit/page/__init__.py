"""The HTML report."""

from pcakit.page.building import report

__all__ = ["report"]
