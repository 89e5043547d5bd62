"""Figures, axes and text. Backgrounds and lettering follow the caller's matplotlib style."""

import functools
import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Look = dict[str, Any]

# Keywords that keep matplotlib from reading users' text as mathematics or as LaTeX.
AS_TEXT: Look = {"parse_math": False, "usetex": False}
# A grey that shows on white and on black.
NEUTRAL = "#8a8a8a"
GUIDE: Look = {"color": NEUTRAL, "linewidth": 0.9, "linestyle": "--", "zorder": 1}
MOST_PANELS = 16
# Smaller numbers have no separator, as they may be years.
LEAST_SEPARATED = 10_000

_LONGEST_LABEL = 40
_LETTERS_PER_INCH = 10


def pyplot() -> Any:
    try:
        import matplotlib.pyplot
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib, which comes with broompy's extra `plot`. "
            "Install it with `pip install matplotlib`."
        ) from error
    return matplotlib.pyplot


def ink() -> Any:
    """Return the colour of text in the current style."""
    return pyplot().rcParams["text.color"]


def panel(ax: "Axes | None", size: tuple[float, float]) -> "Axes":
    """Return the caller's axes as they are, or new ones."""
    return panels(1, size, ax)[0]


def panels(
    count: int, size: tuple[float, float], ax: "Axes | None" = None, margin: float = 0
) -> list["Axes"]:
    """Return `count` axes of `size` inches each, on one figure with a `margin` for row names."""
    plt = pyplot()
    if ax is not None:
        if not isinstance(ax, plt.Axes):
            raise TypeError(f"`ax` must be one matplotlib Axes, not {type(ax).__name__}.")
        if count > 1:
            raise ValueError(f"This plot has {count} panels, so it can't go on one `ax`.")
        return [ax]
    if count > MOST_PANELS:
        raise ValueError(
            f"This plot would have {count:,} panels, and {MOST_PANELS} is the most. "
            "Plot fewer terms, groups or classes at a time."
        )
    across = count if count < 4 else math.ceil(math.sqrt(count))
    down = math.ceil(count / across)
    inches = size[0] * across + margin, size[1] * down
    figure = plt.figure(figsize=inches, layout="constrained")
    figure._repr_mimebundle_ = functools.partial(_show_once, figure)
    axes = [figure.add_subplot(down, across, place + 1) for place in range(count)]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.grid(color=NEUTRAL, alpha=0.15, linewidth=0.6)
        each.set_axisbelow(True)
    return axes


def _show_once(figure: "Figure", **formats: Any) -> None:
    """A notebook shows a cell's value and then every open figure, which would be this one twice."""
    if "inline" in pyplot().get_backend():
        pyplot().close(figure)


def finished(axes: Sequence["Axes"]) -> Any:
    """Return a lone panel's Axes, or else the Figure."""
    return axes[0] if len(axes) == 1 else axes[0].figure


def frame_square(ax: "Axes", low: float, high: float) -> None:
    """Put both axes on one scale, with the line where they agree."""
    ax.plot([low, high], [low, high], **GUIDE)
    limits = low - 0.02 * (high - low), high + 0.02 * (high - low)
    ax.set(xlim=limits, ylim=limits, aspect="equal")


def shortened(text: str, most: int = _LONGEST_LABEL) -> str:
    """Cut the middle from a long label, since terms that start alike differ at the end."""
    text = " ".join(text.split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def separated(number: str) -> str:
    """Put commas between the thousands of a number that is already spelt."""
    return re.sub(r"(?<![.\d])\d{4,}", lambda whole: f"{int(whole[0]):,}", number)


def width_of(texts: Iterable[str], **font: Any) -> float:
    """Return the width in points of the widest text."""
    library = pyplot().matplotlib
    measure = library.textpath.text_to_path.get_text_width_height_descent
    face = library.font_manager.FontProperties(**font)
    longest = sorted(set(texts), key=lambda text: (len(text), text))[-10:]
    return max((measure(text, face, ismath=False)[0] for text in longest), default=0)


def label_axes(ax: "Axes", x: str, y: str) -> None:
    """Name both axes, and give their numbers room."""
    from broompy.plots.ticks import tick_numbers

    for axis in (ax.xaxis, ax.yaxis):
        tick_numbers(axis)
    ax.set_xlabel(shortened(x, 60), **AS_TEXT)
    ax.set_ylabel(shortened(y, 50), **AS_TEXT)


def set_heading(ax: "Axes", text: str) -> None:
    ax.set_title(shortened(text), fontsize="medium", **AS_TEXT)


def set_note(ax: "Axes", text: str) -> None:
    """Put small print above the panel, leaving the centre title to the caller."""
    letters = max(int(12 * ax.bbox.width / ax.figure.dpi), 30)
    lines = textwrap.wrap(text, letters, max_lines=3, placeholder=" …")
    ax.set_title("\n".join(lines), loc="left", fontsize="small", **AS_TEXT)


def name_levels(ax: "Axes", names: Sequence[str]) -> None:
    """Make the horizontal axis one of levels, at 0, 1, 2 and so on."""
    ax.set_xlim(-0.5, len(names) - 0.5)
    name_ticks(ax.xaxis, names)


def name_ticks(axis: Any, names: Iterable[str], most: int = 30) -> None:
    """Name the positions 0, 1, 2 and so on, or evenly spaced ones if there are over `most`."""
    names = list(names)
    places = np.arange(0, len(names), math.ceil(len(names) / most))
    is_across = axis.axis_name == "x"
    shown = [shortened(names[place], 20 if is_across else _LONGEST_LABEL) for place in places]
    room = _LETTERS_PER_INCH * axis.axes.bbox.width / axis.figure.dpi
    is_tight = is_across and max(map(len, shown)) * len(shown) > room
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_tight else {}
    axis.set_ticks(places, shown, **slant, **AS_TEXT)
    axis.grid(False)
