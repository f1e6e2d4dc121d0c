"""Figures of the rows: scores, the biplot, and T² against Q."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse

from pcakit.model.model import Model, model_of
from pcakit.plot import style
from pcakit.plot.placing import place_labels
from pcakit.plot.points import Colouring, Points
from pcakit.plot.variables import draw_arrows, leading_arrows
from pcakit.stats.check import Check, check

#: More rows than this are drawn as a density, and up to this many are named.
DENSITY_ROWS, _NAMED_ROWS = 20_000, 60
_NAMED_OUTLIERS = 10
#: The radius of the ellipse that holds 95% of a normal group: √(−2 ln 0.05).
_ELLIPSE_RADIUS = 2.4477
_DENSITY = LinearSegmentedColormap.from_list("density", ["#C6DBEF", "#4292C6", "#08306B"])


def scores(
    model: Model,
    data: Any,
    components: Sequence[int] | None = None,
    *,
    color: Any = None,
    ellipses: bool = True,
    labels: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The rows on two components, numbered from 1; with only one, its scores in the rows' order.

    Parameters
    ----------
    color
        A column's name, or a group or number for each row. By default, the first label that makes a few groups;
        False for none.
    ellipses
        Around each group, the ellipse that would hold 95% of it if it were normal.
    labels
        Whether to name the rows. By default they are named if they are few and have names.
    """
    model = model_of(model)
    pair = style.chosen(model, components or range(1, min(model.n_components, 2) + 1))[:2]
    points = Points.of(model, data, max(pair) + 1, color)
    ax = style.prepared(ax)
    if len(pair) == 2:
        xy = points.scores[:, pair]
        style.component_plane(ax, model, pair)
    else:
        xy = np.column_stack([np.arange(1, len(points.scores) + 1), points.scores[:, pair[0]]])
        ax.set(xlabel="Row", ylabel=style.axis_title(model, pair[0]))
    present = _draw_rows(ax, xy, points.colouring(color), ellipses and len(pair) == 2)
    if labels or (labels is None and len(xy) <= _NAMED_ROWS and points.opened.naming_label):
        ax.margins(0.09)
        outermost = present[np.argsort(-np.hypot(*(xy[present] / (xy[present].std(axis=0) + 1e-300)).T))][
            : 3 * _NAMED_ROWS
        ]
        place_labels(ax, xy[outermost], points.opened.row_names(outermost))
    return ax


def biplot(
    model: Model,
    data: Any,
    components: Sequence[int] = (1, 2),
    *,
    color: Any = None,
    top: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """The rows' scores, with arrows for the loadings of the `top` leading variables on axes of their own."""
    model = model_of(model)
    pair = style.chosen(model, components, 2)
    points = Points.of(model, data, max(pair) + 1, color)
    ax = style.prepared(ax)
    style.component_plane(ax, model, pair)
    xy = points.scores[:, pair]
    xy = xy[_draw_rows(ax, xy, points.colouring(color), ellipses=False, faded=True)]
    loadings = model.leading(max(pair) + 1).loadings[:, pair]
    shown = leading_arrows(loadings, top)
    # One stretch and one scale for both directions, or the angles between arrows would mean nothing.
    stretch = 0.8 * np.abs(xy).max() / (np.abs(loadings).max() or 1) or 1
    tips = loadings[shown] * stretch
    ax.update_datalim(1.3 * tips)
    ax.autoscale_view()
    ax.set_aspect("equal", adjustable="datalim")
    upper = ax.secondary_xaxis("top", functions=(lambda x: np.divide(x, stretch), lambda x: np.multiply(x, stretch)))
    part = "" if len(shown) == model.n_features else f" ({len(shown)} leading variables of {model.n_features:,})"
    upper.set_xlabel(f"Loading{part}", fontsize=style.SMALL + 1)
    upper.tick_params(labelsize=style.SMALL)
    names = model.variable_names
    draw_arrows(ax, tips, [names[column] for column in shown], style.INK, xy)
    return ax


def outliers(
    model: Model | Check,
    data: Any = None,
    confidence: float = 0.95,
    *,
    training: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """T² against Q with their limits, from the result of `check` or from its arguments.

    Unless `training` says otherwise, the rows count as new if the model has limits for new rows.
    """
    if isinstance(model, Check):
        found = model
    else:
        model = model_of(model)
        found = check(model, data, confidence, model.limits is None if training is None else training)
    ax = style.prepared(ax)
    xy, flagged = np.column_stack([found.t2, found.q]), np.asarray(found.outlier)
    if len(xy) > DENSITY_ROWS:
        _draw_rows(ax, xy, None, ellipses=False)
    else:
        for rows, colour, marker in ((~flagged, style.BLUE, "o"), (flagged, style.ACCENT, "^")):
            _scatter(ax, xy[rows], len(xy), color=colour, marker=marker)
    ax.axvline(found.t2_limit, color=style.INK, linestyle="--", linewidth=0.9)
    ax.axhline(found.q_limit, color=style.INK, linestyle="--", linewidth=0.9)
    ax.margins(0.08)
    ax.set(xlabel="T²: distance within the components", ylabel="Q: squared distance from them")
    ax.set_xlim(left=max(0, ax.get_xlim()[0]))
    ax.set_ylim(bottom=max(0, ax.get_ylim()[0]))
    title = f"Dashed: {100 * found.confidence:g}% limits (T²: {found.t2_method}; Q: {found.q_method})"
    ax.set_title(title, fontsize=style.SMALL + 0.5, loc="left")
    if len(worst := found.worst_first[:_NAMED_OUTLIERS]):
        place_labels(ax, xy[worst], found.row_names(worst), avoid=xy[~np.isnan(xy[:, 0])])
    return ax


def _draw_rows(
    ax: Axes, xy: np.ndarray, colouring: Colouring | None, ellipses: bool, faded: bool = False
) -> np.ndarray:
    """Returns the positions of the rows that have a place: those dropped for their gaps have none."""
    present = np.flatnonzero(np.isfinite(xy).all(axis=1))
    xy, count = xy[present], len(present)
    values = None if colouring is None else colouring.values[present]
    fade = {"alpha": 0.55} if faded else {}
    if count > DENSITY_ROWS:
        _draw_density(ax, xy, colouring, values)
    elif colouring is None:
        _scatter(ax, xy, count, color=style.BLUE, **fade)
    elif colouring.groups is None:
        _colour_bar(ax, _scatter(ax, xy, count, c=values, cmap=_numbers(), plotnonfinite=True, **fade), colouring.title)
    if colouring is not None and colouring.groups is not None:
        handles = []
        for number in range(len(colouring.groups)):
            look: dict[str, Any] = {
                "color": style.COLOURS[number % len(style.COLOURS)],
                "marker": style.MARKERS[number % len(style.MARKERS)],
            }
            members = xy[values == number]
            if count <= DENSITY_ROWS:
                _scatter(ax, members, count, **look, **fade)
            elif len(members):
                ax.plot(*members.mean(axis=0), markeredgecolor="white", markersize=8, zorder=4, **look)
            if (ellipses or count > DENSITY_ROWS) and len(members) > 3:
                _draw_ellipse(ax, members, look["color"])
            handles.append(Line2D([], [], linestyle="", markersize=5, **look))
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "handletextpad": 0.1, "borderaxespad": 0.2}
        style.legend(ax, handles, [*map(style.short, colouring.groups)], style.short(colouring.title), **place)
    return present


def _scatter(ax: Axes, xy: np.ndarray, total: int, **look: Any) -> Any:
    size = float(np.clip(300 / np.sqrt(total), 3, 24))
    look = {"alpha": 0.9 if total < 1000 else 0.6, **look}
    return ax.scatter(xy[:, 0], xy[:, 1], s=size, linewidths=0, rasterized=total > 2000, zorder=2, **look)


def _draw_density(ax: Axes, xy: np.ndarray, colouring: Colouring | None, values: Any) -> None:
    x, y = xy.T
    counts, *edges = np.histogram2d(x, y, bins=(170, 130))
    if colouring is not None and colouring.groups is None:
        known = np.isfinite(values)
        sums, counts = (
            np.histogram2d(x[known], y[known], bins=edges, weights=weights)[0] for weights in (values[known], None)
        )
        mesh = ax.pcolormesh(*edges, (sums / np.ma.masked_equal(counts, 0)).T, cmap="viridis", rasterized=True)
        _colour_bar(ax, mesh, f"Mean {colouring.title}")
    else:
        shades = _DENSITY if colouring is None else LinearSegmentedColormap.from_list("grey", ["#E3E3E3", "#555555"])
        mesh = ax.pcolormesh(*edges, np.ma.masked_equal(counts, 0).T, cmap=shades, norm=LogNorm(), rasterized=True)
        if colouring is None:
            _colour_bar(ax, mesh, f"Rows in each cell, of {len(xy):,}")
    ax.use_sticky_edges = False


def _numbers() -> Any:
    import matplotlib

    return matplotlib.colormaps["viridis"].with_extremes(bad=style.FAINT)


def _colour_bar(ax: Axes, drawn: Any, title: str) -> None:
    bar = ax.figure.colorbar(drawn, ax=ax, aspect=30, pad=0.02)
    bar.set_label(style.short(title) if len(title) > 40 else title, **style.literal([title]))
    bar.ax.tick_params(labelsize=style.SMALL)
    bar.ax.spines[:].set_visible(False)


def _draw_ellipse(ax: Axes, members: np.ndarray, colour: str) -> None:
    variances, directions = np.linalg.eigh(np.cov(members.T))
    height, width = 2 * _ELLIPSE_RADIUS * np.sqrt(np.maximum(variances, 0))
    angle = np.degrees(np.arctan2(directions[1, 1], directions[0, 1]))
    look = {"facecolor": (colour, 0.07), "edgecolor": colour, "linewidth": 1, "zorder": 1.5}
    ax.add_patch(Ellipse(members.mean(axis=0), width, height, angle=angle, **look))
    ax.autoscale_view()
