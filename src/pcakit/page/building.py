"""`pcakit.report`: one HTML file that works offline."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from plotly.offline import get_plotlyjs

from pcakit.formats.reader import PathLike
from pcakit.formats.writers.output import check_outputs, replacing
from pcakit.inputs.per_row import named_columns
from pcakit.model.model import Model, leaves_something_out, model_of
from pcakit.page.figures import figures, outlier_figure
from pcakit.plot import style
from pcakit.plot.points import Points
from pcakit.stats.check import Check, check
from pcakit.stats.choose import SHARES
from pcakit.stats.describe import leading_variables

#: The components that are listed and can be explored, and the outlying rows that are listed.
_COMPONENTS, _OUTLIERS = 10, 15
#: The explorer shows at most this many rows, colourings and characters of a label, which bounds the file's size.
_EXPLORED_ROWS, _COLOURINGS, _LABEL_LENGTH = 10_000, 8, 60
#: Where a model leaves nothing out, outliers are judged against the components that hold this share.
_OUTLIER_SHARE = 0.9


def report(
    model: Model,
    data: Any,
    path: PathLike,
    *,
    color: Any = None,
    weights: Any = None,
    image_shape: Sequence[int] | None = None,
    image_order: str = "C",
    title: str | None = None,
) -> None:
    """Write a page on the model and the rows that it was fitted on.

    `color` is that of `plot.scores`, and `weights` that of `check`. With `image_shape`, the components are also
    shown as images (`plot.images`).
    """
    model = model_of(model)
    points = Points.of(model, data, min(model.n_components, _COMPONENTS), color, named_columns(weights))
    dataset, listed = points.opened.dataset, model.leading(_COMPONENTS)
    check_outputs([Path(path)], (*dataset.paths, *model.sources))
    judged, found = _outliers(model, points, weights)
    shares = listed.explained_variance_ratio
    worst = found.worst_first[:_OUTLIERS] if found else np.empty(0, int)
    drivers = found.drivers(worst) if found else {}

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    here = files("pcakit.page")
    page = environment.from_string((here / "report.html").read_text("utf-8")).render(
        title=title or f"PCA of {', '.join(path.name for path in dataset.paths[:3]) or 'the data'}",
        model=model,
        dataset=dataset,
        notes=[note for note in model.notes if note not in dataset.notes],
        variances=list(zip(listed.component_names, listed.explained_variance, shares, np.cumsum(shares), strict=True)),
        reaching=[(share, count) for share in SHARES if (count := model.components_for(share))],
        figures=figures(model, points, color, image_shape or dataset.image_shape, image_order),
        leading=leading_variables(listed),
        check=found,
        judged=judged,
        flagged=0 if found is None else int(np.count_nonzero(found.outlier)),
        checked=0 if found is None else int(np.count_nonzero(~np.isnan(found.q))),
        outlier_figure=found and outlier_figure(found),
        outliers=[
            (name, np.asarray(found.t2)[row], np.asarray(found.q)[row], drivers[row][:3])
            for row, name in zip(worst, found.row_names(worst), strict=True)
        ]
        if found
        else [],
        explorer=_explorer(listed, points, color, np.asarray(worst, int)) if model.n_components else None,
        css=(here / "report.css").read_text("utf-8"),
        script=(here / "explorer.js").read_text("utf-8"),
        plotly=get_plotlyjs(),
    )
    with replacing(path) as draft:
        draft.write_text(page, "utf-8", errors="backslashreplace")


def _outliers(model: Model, points: Points, weights: Any) -> tuple[int, Check | None]:
    count = model.n_components
    if not leaves_something_out(model):
        count = min(model.components_for(_OUTLIER_SHARE) or count, int(np.count_nonzero(model.explained_variance)) - 1)
    if count < 1 or not leaves_something_out(model.leading(count)):
        return 0, None
    return count, check(model.leading(count), points.opened, training=True, weights=weights)


def _explorer(model: Model, points: Points, color: Any, worst: np.ndarray) -> dict[str, Any]:
    rows = present = np.flatnonzero(np.isfinite(points.scores).all(axis=1))
    if len(rows) > _EXPLORED_ROWS:
        others = np.random.default_rng(0).choice(np.setdiff1d(rows, worst), _EXPLORED_ROWS - len(worst), replace=False)
        rows = np.union1d(others, worst)
    dataset = points.opened.dataset
    variables = dataset.feature_names if dataset.feature_names and dataset.shape[1] <= _COLOURINGS else ()
    names = [name for name in (*dataset.labels.names, *variables) if name != points.opened.naming_label][:_COLOURINGS]
    first = points.colouring(color)
    colourings = [first] * (first is not None) + [
        points.colouring(name) for name in names if not first or name != first.title
    ]
    return {
        "total": len(present),
        "shown": len(rows),
        "axes": [style.axis_title(model, component) for component in range(model.n_components)],
        "scores": [_rounded(column) for column in points.scores[rows].T],
        "names": [name[:_LABEL_LENGTH] for name in points.opened.row_names(rows)],
        "colourings": [
            {
                "title": colouring.title[:_LABEL_LENGTH] or "colour",
                "values": _rounded(colouring.values[rows]),
                "groups": colouring.groups and [style.short(group) for group in colouring.groups],
            }
            for colouring in colourings
            if colouring
        ],
        "coloured": first is not None,
        "palette": style.COLOURS,
    }


def _rounded(values: np.ndarray) -> list[float | None]:
    return [float(f"{value:.6g}") if np.isfinite(value) else None for value in values.tolist()]
