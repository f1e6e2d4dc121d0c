"""The figures that suit a data set, drawn for the page."""

import base64
import io
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from pcakit import plot
from pcakit.model.model import Model
from pcakit.plot.points import Points
from pcakit.plot.style import new_figure
from pcakit.plot.variables import curve_positions
from pcakit.stats.check import Check

#: With more variables than this, a circle of correlations says no more than the biplot.
_CIRCLE_VARIABLES = 60


class Picture(NamedTuple):
    title: str
    caption: str
    address: str


def figures(
    model: Model, points: Points, color: Any, image_shape: Sequence[int] | None, image_order: str
) -> list[Picture]:
    if not model.n_components:
        return []
    grouped = model.n_components > 1 and getattr(points.colouring(color), "groups", None)
    alike = "Rows that lie close together are alike." + " An ellipse holds about 95% of its group." * bool(grouped)
    pictures = [
        _picture("Scree", "How much each component holds, and how that adds up.", partial(plot.scree, model)),
        _picture("Scores", alike, partial(plot.scores, model, points, color=color)),
    ]
    if image_shape:
        draw = partial(plot.images, model, image_shape, order=image_order)
        return [
            *pictures,
            _picture("Components as images", "Light pixels raise a score, and dark ones lower it.", draw),
        ]
    caption = "How far each variable moves when a component moves by one standard deviation."
    pictures.append(_picture("Loadings", caption, partial(plot.loadings, model)))
    if model.n_components > 1 and curve_positions(model) is None:
        caption = "A row that lies in an arrow's direction is high on that variable."
        pictures.append(_picture("Biplot", caption, partial(plot.biplot, model, points, color=color)))
        if model.n_features <= _CIRCLE_VARIABLES:
            caption = "A variable whose arrow reaches the circle is fully described by these two components."
            pictures.append(_picture("Correlation circle", caption, partial(plot.correlation_circle, model)))
    return pictures


def outlier_figure(found: Check) -> Picture:
    caption = "Rows to the right are extreme in the usual ways; rows above break the usual pattern."
    return _picture("T² and Q", caption, partial(plot.outliers, found))


def _picture(title: str, caption: str, draw: Callable[..., Any]) -> Picture:
    figure, file = new_figure(), io.BytesIO()
    draw(ax=figure.add_subplot())
    figure.savefig(file, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    # As an image, nothing in the drawing can run or clash with the page.
    return Picture(title, caption, f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}")
