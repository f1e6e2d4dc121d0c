"""Labels beside points, placed so that none overlaps another."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text

from pcakit.plot.style import GREY, INK, SMALL, literal, shortened

#: Distances from the point, in points, and turns away from the preferred direction, that are tried in order.
_REACHES = (4, 11, 20, 31, 44, 60)
_TURNS = np.radians([0, 30, -30, 60, -60, 90, -90, 135, -135, 180])
_PADDING = 1.2
#: A label could be taken for that of another point within this distance.
_CROWDED = 12
#: Where along the line to a label it is tested against other labels.
_ALONG = np.linspace(0.15, 0.9, 10)


def place_labels(
    ax: Axes,
    points: np.ndarray,
    labels: Sequence[str],
    colours: Sequence[str] | None = None,
    arrows: bool = False,
    avoid: np.ndarray | None = None,
    modest: bool = False,
) -> None:
    """Label the points, most important first. A label that finds no room is left out.

    With `arrows`, the points are the tips of arrows from the origin, and the labels keep off those too. A `modest`
    label takes only a place that is close to its point and covers nothing.
    """
    figure = ax.get_figure(root=True)
    assert figure is not None
    figure.draw_without_rendering()  # settles the layout, on which the distances depend
    unit, labels = figure.dpi / 72, shortened(labels)
    anchors, origin = ax.transData.transform(points), ax.transData.transform((0, 0))
    marks = anchors if avoid is None else np.vstack([anchors, ax.transData.transform(avoid[:2000])])
    if arrows:
        marks = np.vstack([marks, *(origin + (anchors - origin) * share for share in np.linspace(0.1, 0.97, 40))])
    taken = [Text.get_window_extent(text).extents for text in ax.texts if text.get_text()]
    properties, frame = literal(), np.asarray(ax.bbox.extents)
    for point, anchor, label, colour in zip(points, anchors, labels, colours or [INK] * len(labels), strict=True):
        text = ax.text(0, 0, label, fontsize=SMALL, **properties)
        half = np.asarray(text.get_window_extent().size) / 2 + _PADDING * unit
        text.remove()
        outward = np.arctan2(*(anchor - origin)[::-1]) if arrows else np.pi / 2
        reach, angle = (grid.ravel() for grid in np.meshgrid(_REACHES, outward + _TURNS, indexing="ij"))
        direction = np.column_stack([np.cos(angle), np.sin(angle)])
        offsets = direction * (reach[:, None] - _PADDING) * unit + half * np.clip(1.5 * direction, -1, 1)
        boxes = np.hstack([anchor + offsets - half, anchor + offsets + half])
        free = (boxes[:, :2] >= frame[:2]).all(axis=1) & (
            boxes[:, 2:] <= np.minimum(frame[2:] + 8 * unit, figure.bbox.max)
        ).all(axis=1)
        lines = anchor + offsets[:, None] * _ALONG[:, None]
        for box in taken:
            free &= (boxes[:, :2] > box[2:]).any(axis=1) | (boxes[:, 2:] < box[:2]).any(axis=1)
            free &= (reach == _REACHES[0]) | ~((lines > box[:2]) & (lines < box[2:])).all(axis=2).any(axis=1)
        covered = ((marks > boxes[:, None, :2] - unit) & (marks < boxes[:, None, 2:] + unit)).all(axis=2).sum(axis=1)
        if modest:
            free &= (covered == 0) & (reach <= _REACHES[1])
        if not free.any():
            continue
        misleading = _face_neighbours(direction, anchors - anchor, _CROWDED * unit)
        cost = np.arange(len(boxes)) + 14 * np.minimum(covered, 4) + 60 * misleading
        best = int(np.argmin(np.where(free, cost, np.inf)))
        taken.append(boxes[best])
        if reach[best] > _REACHES[0]:
            marks = np.vstack([marks, lines[best], lines[best]])
        leader = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 2}
        ax.annotate(
            label,
            point,
            offsets[best] / unit,
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=SMALL,
            color=colour,
            arrowprops=leader if reach[best] > _REACHES[0] else None,
            **properties,
        ).set_in_layout(False)


def _face_neighbours(directions: np.ndarray, to_others: np.ndarray, crowded: float) -> np.ndarray:
    """Which directions lead to the side on which a close point lies."""
    distances = np.hypot(*to_others.T)
    close = (distances > 0) & (distances < crowded)
    return (directions @ (to_others[close] / distances[close, None]).T > -0.2).any(axis=1)
