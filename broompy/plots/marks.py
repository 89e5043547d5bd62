"""Points, lines and legends, at a cost that barely grows with the number of rows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from broompy.frames.typing import Floats, Integers
from broompy.plots.canvas import AS_TEXT, NEUTRAL, Look, ink, shortened
from broompy.plots.series import Split

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 10_000
CELLS_ACROSS = 160


def draw_points(
    ax: "Axes", x: Floats, y: Floats, split: Split, colour: str | None = None, fade: float = 1
) -> None:
    """Draw the rows that have both values, in their series' colours or all in `colour`."""
    if not (known := np.isfinite(x) & np.isfinite(y)).all():
        x, y, split = x[known], y[known], split.take(known)
    if len(x) > MOST_POINTS:
        _draw_cloud(ax, x, y, split, colour)
        return
    # Marks shrink and fade as there are more of them.
    size, alpha = (
        np.interp(len(x), [30, 400, 5000], ends) for ends in ([26, 15, 6], [0.85, 0.6, 0.35])
    )
    for series, rows in enumerate(split.distinct_members):
        look: Look = {"color": colour or split.colour(series), "marker": split.marker(series)}
        ax.scatter(x[rows], y[rows], s=size, alpha=alpha * fade, linewidths=0, zorder=2, **look)


def _draw_cloud(ax: "Axes", x: Floats, y: Floats, split: Split, colour: str | None) -> None:
    """Draw one row for each occupied cell of a fine grid, stronger the more rows it stands for.

    Unlike a sample, this keeps every outlier.
    """
    from matplotlib.colors import to_rgba_array

    cells = _cell(x) * CELLS_ACROSS + _cell(y)
    # Choosing at random keeps the last series from hiding the others.
    order = np.random.default_rng(0).permutation(len(x)) if len(split) > 1 else np.arange(len(x))
    chosen = np.full(CELLS_ACROSS**2, -1)
    chosen[cells[order]] = order
    rows = chosen[chosen >= 0]
    counts = np.bincount(cells)[cells[rows]]
    palette = to_rgba_array([colour or split.colour(series) for series in range(len(split))])
    colours = palette[split.codes[rows]]
    colours[:, 3] = np.interp(np.sqrt(counts), [1, max(np.sqrt(counts.max()), 3)], [0.3, 1])
    ax.scatter(x[rows], y[rows], s=5, c=colours, linewidths=0, zorder=2, rasterized=True)


def _cell(values: Floats) -> Integers:
    share = (values - values.min()) / (np.ptp(values) or 1)
    return np.minimum(share * CELLS_ACROSS, CELLS_ACROSS - 1).astype(np.intp)


def draw_lines(ax: "Axes", x: Floats, y: Floats, split: Split, outlined: bool = False) -> None:
    """Join each series' rows in order. An outline keeps a line visible over its own points."""
    from matplotlib.collections import LineCollection
    from matplotlib.patheffects import withStroke

    if split.is_crowd:
        corners = np.column_stack([x, y])
        alpha = max(2 / np.sqrt(len(split)), 0.03)
        faint: Look = {"colors": split.colour(0), "linewidths": 0.8, "alpha": alpha, "zorder": 3}
        ax.add_collection(LineCollection([corners[rows] for rows in split.members], **faint))
        ax.autoscale_view()
        return
    effects = [withStroke(linewidth=3.6, foreground=ax.get_facecolor())] if outlined else []
    for series, rows in enumerate(split.members):
        look: Look = {"color": split.colour(series), "linestyle": split.dashes(series)}
        ax.plot(x[rows], y[rows], linewidth=1.8, zorder=3, path_effects=effects, **look)


def draw_intervals(
    ax: "Axes", places: Floats, values: Floats, split: Split, upright: bool = False
) -> None:
    """Draw dots with intervals. `values` has the low, middle and high ends as its rows."""
    low, middle, high = values
    size, width, alpha = (2, 0.5, 0.4) if split.is_crowd else (6, 1.8, 1)
    for series, rows in enumerate(split.distinct_members):
        look: Look = {"color": split.colour(series), "alpha": alpha, "zorder": 3}
        dots = (places[rows], middle[rows]) if upright else (middle[rows], places[rows])
        bars = ax.vlines if upright else ax.hlines
        bars(places[rows], low[rows], high[rows], linewidth=width, **look)
        edge: Look = {"markeredgecolor": ink() if upright else "none", "markeredgewidth": 0.8}
        if split.is_crowd or (upright and len(split) == 1):  # These lie on their own colour.
            look["color"] = ink()
        ax.plot(*dots, split.marker(series), markersize=size, **edge, **look)


def side_by_side(split: Split, width: float) -> Floats:
    """Return each row's offset when the series share `width` around one position."""
    return (split.codes - (len(split) - 1) / 2) * width / len(split)


def draw_legend(
    owner: Any,
    split: Split,
    *,
    points: bool = True,
    lines: bool = True,
    place: str | None = None,
    labels: Sequence[str] | None = None,
) -> None:
    """Name the series on an Axes or a Figure, at `place` or else beside the panel."""
    from matplotlib.lines import Line2D

    if labels is None and len(split) == 1:
        return
    labels = labels or [shortened(label, 30) for label in split.labels]
    if split.is_crowd:
        labels = [f"{len(split):,} shown"]
    handles = [
        Line2D(
            [],
            [],
            color=split.colour(series),
            marker=split.marker(series) if points else "none",
            linestyle=split.dashes(series) if lines else "none",
        )
        for series in range(len(labels))
    ]
    where = {"loc": place} if place else {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    # Given as labels, names that start with an underscore would be left out.
    legend = owner.legend(handles, [" "] * len(handles), fontsize="small", **where)
    legend.set_title(shortened(split.title, 30), {"size": "small", "weight": "bold"})
    legend.set_alignment("left")
    legend.get_frame().set(edgecolor=NEUTRAL, linewidth=0)
    legend.get_title().set(**AS_TEXT)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **AS_TEXT)
