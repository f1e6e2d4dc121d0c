"""What all figures share: colours, axes, and text that is shown as it was written."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font

from pcakit.errors import OptionError
from pcakit.messages import counted, option, printable
from pcakit.model.model import Model

#: Okabe and Ito's colours, which colour-blind readers can tell apart; shapes back them up.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#B8A800")
MARKERS = ("o", "s", "^", "D", "v", "P", "X")
BLUE, ACCENT, GREY, FAINT, INK = COLOURS[0], COLOURS[5], "#8A8F98", "#D5D8DD", "#22262B"
SMALL = 8

_SIZE = (5.6, 4.3)
_LONGEST_LABEL = 28


def new_figure() -> Figure:
    """A figure that pyplot does not track."""
    return Figure(_SIZE, layout="constrained")


def prepared(ax: Axes | None) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=_SIZE, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=SMALL + 1)
    return ax


def chosen(model: Model, components: int | Sequence[int], count: int | None = None) -> list[int]:
    """The 0-based places of components that are numbered from 1."""
    numbers = [components] if isinstance(components, int) else list(components)
    if not numbers or len(numbers) != (count or len(numbers)) or not all(1 <= n <= model.n_components for n in numbers):
        raise OptionError(
            f"This figure needs {counted(count or 1, 'component')}, numbered from 1, but {numbers} was asked of "
            f"a model with {model.n_components}. Keep more ({option('n_components')}), or choose others."
        )
    return [number - 1 for number in numbers]


def axis_title(model: Model, component: int) -> str:
    share = model.explained_variance_ratio[component]
    return f"PC{component + 1} ({share:.1%})" if not 0 < share < 5e-4 else f"PC{component + 1} ({100 * share:.1g}%)"


def component_plane(ax: Axes, model: Model, pair: Sequence[int]) -> None:
    ax.set(xlabel=axis_title(model, pair[0]), ylabel=axis_title(model, pair[1]))
    ax.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
    ax.axvline(0, color=FAINT, linewidth=0.8, zorder=0)


def short(label: object) -> str:
    text = printable(label)
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 9]}…{text[-8:]}"


def literal(texts: Iterable[str]) -> dict[str, Any]:
    """Text properties under which these texts are not mathematics, and have fonts for all their characters."""
    wanted = frozenset(character for text in texts for character in text if not character.isascii())
    families = [
        *matplotlib.rcParams["font.family"],
        *_fonts_for(wanted, font_manager.findfont(font_manager.FontProperties())),
    ]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], title: str = "", **place: Any) -> None:
    # The texts go in afterwards, since a legend drops labels that start with an underscore.
    box = ax.legend(
        handles, ["-"] * len(labels), title="-" if title else None, frameon=False, fontsize=SMALL + 0.5, **place
    )
    properties = literal([*labels, title])
    for text, label in zip([*box.get_texts(), box.get_title()], [*labels, title], strict=True):
        text.set(text=label, **properties)
    box.get_title().set_fontsize(SMALL + 1)
    box.set_alignment("left")


@cache
def _fonts_for(characters: frozenset[str], default: str) -> tuple[str, ...]:
    missing = characters - _covered(default, characters)
    families = []
    upright = [
        font for font in font_manager.fontManager.ttflist if font.style == "normal" and "Last Resort" not in font.name
    ]
    for font in sorted(upright, key=_preference):
        if not missing:
            break
        if covered := _covered(font.fname, missing):
            families.append(font.name)
            missing -= covered
    return tuple(families)


def _preference(font: Any) -> tuple[bool, bool, bool, bool, str]:
    sans = any(word in font.name for word in ("Sans", "Hei", "Gothic", "PingFang")) and "Mono" not in font.name
    return font.weight not in (400, "normal"), not sans, not font.name.endswith("SC"), len(font.name) > 20, font.name


def _covered(file: str, characters: frozenset[str]) -> frozenset[str]:
    try:
        font = FT2Font(file)
    except (OSError, RuntimeError):  # matplotlib's list of fonts may be out of date
        return frozenset()
    return frozenset(character for character in characters if font.get_char_index(ord(character)))
