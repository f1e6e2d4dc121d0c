"""Figures of a model alone: its variances, and what its components are made of."""

import re
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.ticker import MaxNLocator, PercentFormatter

from pcakit.kernels.host import largest
from pcakit.model.model import Model, model_of
from pcakit.plot import style
from pcakit.plot.placing import place_labels
from pcakit.stats.describe import correlations

_MOST_BARS = 40
#: With more columns than this, unnamed or numbered ones are points along a curve.
_CURVE_COLUMNS = 30
_NUMBERED = re.compile(r"\D*(\d+(?:\.\d+)?)\D*")


def scree(model: Model, *, ax: Axes | None = None) -> Axes:
    """Each component's share of the variance, the cumulative share, and how many were kept."""
    model = model_of(model)
    ax = style.prepared(ax)
    kept, known = model.n_components, int(np.count_nonzero(model.spectrum)) or 1
    shown = min(known, max(15, int(1.3 * kept)))
    shares = 100 * model.spectrum[:shown] / (model.total_variance or 1)
    numbers, reached = np.arange(1, len(shares) + 1), np.cumsum(shares)
    colours = [style.BLUE if number <= kept else style.FAINT for number in numbers]
    each = ax.bar(
        numbers, shares, 0.75 if shown <= _MOST_BARS else 1, color=colours, snap=False, rasterized=shown > 200
    )
    (line,) = ax.plot(numbers, reached, color=style.ACCENT, marker="o" if shown <= _MOST_BARS else "", markersize=3.5)
    handles, labels = [each, line], ["Each component", "Cumulative"]
    if 0 < kept < known or (kept and reached[-1] < 99.95):
        handles.append(ax.axvline(kept + 0.5, color=style.INK, linestyle="--", linewidth=0.9))
        labels.append(f"{kept:,} kept: {model.explained_variance_ratio.sum():.1%}")
    ax.set(xlabel="Component", ylabel="Share of variance", ylim=(0, 104), xlim=(0.4, shown + 0.9))
    ax.xaxis.set_major_locator(
        MaxNLocator(16 if shown <= 16 else "auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    )
    ax.yaxis.set_major_formatter(PercentFormatter(decimals=0))
    ax.grid(axis="y", color=style.FAINT, linewidth=0.5)
    ax.set_axisbelow(True)
    style.legend(
        ax, handles, labels, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0, columnspacing=1.2
    )
    return ax


def correlation_circle(
    model: Model, components: Sequence[int] = (1, 2), *, top: int = 20, ax: Axes | None = None
) -> Axes:
    """The correlations of the `top` best-represented variables with two components."""
    model = model_of(model)
    pair = style.chosen(model, components, 2)
    ax = style.prepared(ax)
    style.component_plane(ax, model, pair)
    tips = correlations(model.leading(max(pair) + 1))[:, pair]
    shown = leading_arrows(tips, top)
    if len(shown) < len(tips):
        ax.scatter(tips[:, 0], tips[:, 1], s=4, color=style.FAINT, linewidths=0, rasterized=len(tips) > 2000)
        ax.set_title(f"Arrows: {len(shown)} leading variables of {len(tips):,}", fontsize=style.SMALL + 0.5, loc="left")
    ax.add_patch(Circle((0, 0), 1, fill=False, color=style.GREY, linewidth=0.8))
    ticks = [-1, -0.5, 0, 0.5, 1]
    ax.set(xlim=(-1.45, 1.45), ylim=(-1.15, 1.15), aspect="equal", xticks=ticks, yticks=ticks)
    names = model.variable_names
    draw_arrows(ax, tips[shown], [names[column] for column in shown], style.BLUE)
    return ax


def loadings(
    model: Model, components: int | Sequence[int] | None = None, *, top: int = 20, ax: Axes | None = None
) -> Axes:
    """Loadings of components numbered from 1: curves for traces and spectra, else bars for the `top` variables."""
    model = model_of(model)
    places = style.chosen(model, range(1, min(model.n_components, 3) + 1) if components is None else components)
    ax = style.prepared(ax)
    values = model.leading(max(places) + 1).loadings[:, places]
    colours = [style.COLOURS[number % len(style.COLOURS)] for number in range(len(places))]
    if (along := curve_positions(model)) is not None:
        handles = _draw_curves(ax, along, values, colours)
        ax.set_xlabel("Column" if model.feature_names is None else "Variable")
    else:
        handles = _draw_bars(ax, model, values, colours, top)
    titles = [style.axis_title(model, place) for place in places]
    style.legend(
        ax, handles, titles, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0, columnspacing=1.2
    )
    return ax


def curve_positions(model: Model) -> np.ndarray | None:
    """Where the columns lie along a trace or a spectrum; None if they are separate variables."""
    if model.n_features <= _CURVE_COLUMNS:
        return None
    if model.feature_names is None:
        return np.arange(1, model.n_features + 1)
    # Wavelengths and sample numbers are often written as "X900", "900 nm" or "t_12".
    found = [_NUMBERED.fullmatch(name) for name in model.feature_names]
    positions = np.array([float(match[1]) if match else np.nan for match in found])
    steps = np.diff(positions[~np.isnan(positions)])
    in_order = (steps > 0).all() or (steps < 0).all()
    return positions if in_order and len(steps) >= 0.95 * model.n_features - 1 else None


def leading_arrows(tips: np.ndarray, top: int) -> np.ndarray:
    """The longest arrows. Of many variables, those that would lie on top of a longer one are passed over."""
    lengths = np.hypot(*tips.T)
    if len(tips) <= top:
        return largest(lengths, top)
    shown: list[int] = []
    remaining = lengths.copy()
    while len(shown) < top and remaining.max() > 0.3 * lengths.max():
        shown.append(int(remaining.argmax()))
        remaining[np.hypot(*(tips - tips[shown[-1]]).T) <= (0.12 * lengths.max() if len(tips) > 5 * top else 0)] = 0
    return np.array(shown, int)


def draw_arrows(ax: Axes, tips: np.ndarray, names: Sequence[str], colour: str, avoid: np.ndarray | None = None) -> None:
    for tip in tips:
        look = {"arrowstyle": "-|>", "mutation_scale": 8, "linewidth": 0.9, "shrinkA": 0, "shrinkB": 0, "zorder": 3}
        ax.add_artist(FancyArrowPatch((0, 0), tuple(tip), color=colour, **look))  # type: ignore[arg-type]
    if len(tips):
        place_labels(ax, tips, [name.removeprefix("column ") for name in names], arrows=True, avoid=avoid)


def _draw_curves(ax: Axes, along: np.ndarray, values: np.ndarray, colours: list[str]) -> list[object]:
    """Curves that swing too fast to be told apart are stacked, each about a zero line of its own."""
    jagged = len(along) > 1000 or np.abs(np.diff(values, axis=0)).mean() > 0.5 * np.abs(values).mean()
    levels = np.zeros(values.shape[1])
    if jagged and len(levels) > 1:
        gaps = np.maximum(values[:, 1:].max(axis=0), 0) - np.minimum(values[:, :-1].min(axis=0), 0)
        levels[1:] = -np.cumsum(1.05 * gaps)
        tick = float(f"{0.6 * np.abs(values).max(axis=0).min():.1g}")
        ax.set_yticks((levels[:, None] + [-tick, 0, tick]).ravel(), [f"−{tick:g}", "0", f"{tick:g}"] * len(levels))
    for level in set(levels):
        ax.axhline(level, color=style.FAINT, linewidth=0.8, zorder=0)
    ax.set_ylabel("Loading")
    ax.margins(x=0)
    width = 0.4 if len(along) > 1000 else 1.1
    for curve, colour in zip((values + levels).T, colours, strict=True):
        ax.plot(along, curve, color=colour, linewidth=width, rasterized=len(along) > 20_000)
    return [Line2D([], [], color=colour, linewidth=2) for colour in colours]


def _draw_bars(ax: Axes, model: Model, values: np.ndarray, colours: list[str], top: int) -> list[object]:
    shown = np.arange(len(values)) if len(values) <= top else largest(np.abs(values).max(axis=1), top)
    thickness = 0.8 / len(colours)
    bars: list[object] = [
        ax.barh(
            np.arange(len(shown)) - 0.4 + (number + 0.5) * thickness, values[shown, number], thickness, color=colour
        )
        for number, colour in enumerate(colours)
    ]
    all_names = model.variable_names
    names = [style.short(all_names[column]) for column in shown]
    ax.set_yticks(np.arange(len(shown)), names, **style.literal(names))
    part = "" if len(shown) == len(values) else f" ({len(shown)} leading variables of {len(values):,})"
    ax.set(xlabel=f"Loading{part}", ylim=(len(shown) - 0.5, -0.5))
    ax.axvline(0, color=style.INK, linewidth=0.8)
    for boundary in np.arange(len(shown) - 1) + 0.5:
        ax.axhline(boundary, color=style.FAINT, linewidth=0.4, zorder=0)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return bars
