"""Figures as files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pcakit.formats.writers.output import replacing

FORMATS = (".png", ".svg", ".pdf")


def save_figure(drawer: Callable[..., Any], path: Path) -> None:
    from pcakit.plot.style import new_figure

    figure = new_figure()
    drawer(ax=figure.add_subplot())
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=300)
