"""`--plot` and `--report`. matplotlib is loaded only when one of them is asked for."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pcakit.cli.findings import Findings
from pcakit.cli.parser import PLOTS
from pcakit.errors import OptionError
from pcakit.formats.writers.output import replacing
from pcakit.stats.check import check

FORMATS = (".png", ".svg", ".pdf")


def requested(pairs: Sequence[Sequence[str]]) -> list[tuple[str, Path]]:
    for kind, _ in pairs:
        if kind not in PLOTS:
            raise OptionError(f"--plot takes a kind and a file, and the kinds are {', '.join(PLOTS)}; not {kind!r}.")
    return [(kind, Path(path)) for kind, path in pairs]


def draw(findings: Findings, plots: Sequence[tuple[str, Path]]) -> None:
    model, options, dataset = findings.model, findings.options, findings.everything.dataset
    if not (plots or options.report):
        return
    from pcakit import plot

    # MATLAB's users flatten an image column by column, unless pcakit did the flattening.
    by_columns = not dataset.image_shape and dataset.paths[0].suffix.lower() == ".mat"
    shape, order = options.image_shape or dataset.image_shape, options.image_order or ("F" if by_columns else "C")
    drawers: dict[str, Callable[..., Any]] = {
        "scree": partial(plot.scree, model),
        "scores": partial(plot.scores, model, findings.everything, color=options.color),
        "biplot": partial(plot.biplot, model, findings.everything, color=options.color),
        "circle": partial(plot.correlation_circle, model),
        "loadings": partial(plot.loadings, model),
        "images": partial(plot.images, model, shape, order=order),
        "outliers": lambda ax: plot.outliers(
            check(model, findings.active, training=True, weights=options.weights), ax=ax
        ),
    }
    for kind, path in plots:
        save_figure(drawers[kind], path)
    if options.report:
        from pcakit.page import report

        report(
            model,
            findings.active,
            options.report,
            color=options.color,
            weights=options.weights,
            image_shape=shape,
            image_order=order,
        )


def save_figure(drawer: Callable[..., Any], path: Path) -> None:
    from pcakit.plot.style import new_figure

    figure = new_figure()
    drawer(ax=figure.add_subplot())
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=300)
