"""Components as images."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from pcakit.errors import OptionError
from pcakit.model.model import Model, model_of
from pcakit.plot import style


def images(
    model: Model, shape: Sequence[int] | None = None, *, order: str = "C", count: int = 12, ax: Axes | None = None
) -> Axes:
    """The first `count` components as images of this height and width (by default, square).

    `order` is "C" if a row of the data runs along each image's rows, and "F" if down its columns, as in MATLAB.
    """
    model = model_of(model)
    shape = tuple(shape or (math.isqrt(model.n_features),) * 2)
    if len(shape) not in (2, 3) or math.prod(shape) != model.n_features or order not in ("C", "F"):
        raise OptionError(
            f"{model.n_features:,} columns are not images of {' × '.join(map(str, shape))} in order {order!r}. "
            "Give their height and width (--image-shape 32x32), and the order 'C' or 'F'."
        )
    places = style.chosen(model, range(1, min(count, model.n_components) + 1))
    ax = style.prepared(ax)
    (height, width), across = (
        shape[:2],
        min(len(places), max(1, round(math.sqrt(1.4 * len(places) * shape[0] / shape[1])))),
    )
    step_x, step_y = 1.06 * width, height + 0.24 * max(height, width / 2)
    for place in places:
        image = model.components[place].reshape(shape, order=order)
        image = image.mean(axis=2) if image.ndim == 3 else image
        left, top, peak = place % across * step_x, place // across * step_y, np.abs(image).max() or 1
        ax.imshow(image, cmap="gray", vmin=-peak, vmax=peak, extent=(left, left + width, top + height, top))
        ax.text(
            left + width / 2,
            top - 0.02 * height,
            style.axis_title(model, place),
            ha="center",
            va="bottom",
            size=style.SMALL,
        )
    ax.set(xlim=(0, across * step_x), ylim=((math.ceil(len(places) / across) - 1) * step_y + height, height - step_y))
    ax.set_axis_off()
    return ax
