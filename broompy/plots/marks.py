"""Points, lines, named rows of dots and legends, at a cost that barely grows with the rows."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from broompy.frames.typing import Floats, Integers
from broompy.plots.canvas import (
    AS_TEXT,
    GUIDE,
    NEUTRAL,
    Look,
    finished,
    ink,
    label_axes,
    name_ticks,
    panels,
    set_heading,
    shortened,
    width_of,
)
from broompy.plots.series import COLOURS, MARKERS, SeriesSplit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 10_000
CELLS_ACROSS = 160
MOST_NAMES = 150
FITTED_LINE: Look = {"color": COLOURS[1], "linewidth": 1.5, "zorder": 3}

_NAMES_OF_A_CROWD = 30
_MOST_BAND_CORNERS = 2000


def draw_points(
    ax: "Axes", x: Floats, y: Floats, split: SeriesSplit, colour: str | None = None, fade: float = 1
) -> None:
    """Draw the rows that have both values, in their series' colours or all in `colour`."""
    if not (known := np.isfinite(x) & np.isfinite(y)).all():
        x, y, split = x[known], y[known], split.take(known)
    if len(x) > MOST_POINTS:
        _draw_cloud(ax, x, y, split, colour)
        return
    # Marks shrink and fade as there are more of them.
    size = np.interp(len(x), [30, 400, 5000], [26, 15, 6])
    alpha = np.interp(len(x), [30, 400, 5000], [0.85, 0.6, 0.35])
    for series, rows in enumerate(split.distinct_members):
        look: Look = {"color": colour or split.colour(series), "marker": split.marker(series)}
        ax.scatter(x[rows], y[rows], s=size, alpha=alpha * fade, linewidths=0, zorder=2, **look)


def _draw_cloud(ax: "Axes", x: Floats, y: Floats, split: SeriesSplit, colour: str | None) -> None:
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


def draw_lines(
    ax: "Axes", x: Floats, y: Floats, split: SeriesSplit, outlined: bool = False
) -> None:
    """Join each series' rows in order. An outline keeps a line visible over its own points."""
    from matplotlib.patheffects import withStroke

    if split.is_crowd:
        corners = np.column_stack([x, y])
        alpha = np.clip(2 / np.sqrt(len(split)), 0.03, 1)
        faint: Look = {"colors": split.colour(0), "linewidths": 0.8, "alpha": alpha, "zorder": 3}
        draw_paths(ax, [corners[rows] for rows in split.members], **faint)
        ax.autoscale_view()
        return
    effects = [withStroke(linewidth=3.6, foreground=ax.get_facecolor())] if outlined else []
    for series, rows in enumerate(split.members):
        look: Look = {"color": split.colour(series), "linestyle": split.dashes(series)}
        ax.plot(x[rows], y[rows], linewidth=1.8, zorder=3, path_effects=effects, **look)


def draw_paths(ax: "Axes", paths: Sequence[Floats], **look: Any) -> None:
    """Draw many lines that look alike, at the cost of one."""
    from matplotlib.collections import LineCollection

    ax.add_collection(LineCollection(paths, **look))


def draw_each_line(
    ax: "Axes", lines: Mapping[int, Any], split: SeriesSplit, outlined: bool = False
) -> None:
    """Draw lines that are given apart, as the x and the y of each series that has one."""
    if lines:
        x, y = np.hstack([*lines.values()])
        codes = np.repeat([*lines], [len(line[0]) for line in lines.values()])
        draw_lines(ax, x, y, SeriesSplit(codes, split.labels), outlined)


def draw_intervals(
    ax: "Axes", places: Floats, values: Floats, split: SeriesSplit, upright: bool = False
) -> None:
    """Draw dots with intervals. `values` has the low, middle and high ends as its rows."""
    low, middle, high = values
    size, width, alpha = (2, 0.5, 0.4) if split.is_crowd or len(places) > 150 else (6, 1.8, 1)
    for series, rows in enumerate(split.distinct_members):
        look: Look = {"color": split.colour(series), "alpha": alpha, "zorder": 3}
        dots = (places[rows], middle[rows]) if upright else (middle[rows], places[rows])
        bars = ax.vlines if upright else ax.hlines
        bars(places[rows], low[rows], high[rows], linewidth=width, **look)
        edge: Look = {"markeredgecolor": ink() if upright else "none", "markeredgewidth": 0.8}
        if alpha < 1:  # These lie on their own colour.
            look["color"] = ink()
        ax.plot(*dots, split.marker(series), markersize=size, **edge, **look)


def draw_joined(ax: "Axes", x: Floats, values: Floats, split: SeriesSplit) -> None:
    """Draw upright intervals along a scale, joining each series' dots with a faint line."""
    draw_intervals(ax, x, values, split, upright=True)
    for series, rows in enumerate([] if split.is_crowd else split.members):
        look: Look = {"color": split.colour(series), "linestyle": split.dashes(series)}
        order = np.argsort(x[rows], kind="stable")
        ax.plot(x[rows][order], values[1, rows][order], linewidth=1, alpha=0.6, **look)


def draw_band(ax: "Axes", x: Floats, low: Floats, high: Floats, colour: str) -> None:
    if np.isfinite([low, high]).any():
        corners = np.linspace(0, len(x) - 1, min(len(x), _MOST_BAND_CORNERS)).round().astype(int)
        look: Look = {"color": colour, "alpha": 0.2, "linewidth": 0, "zorder": 2.5}
        ax.fill_between(x[corners], low[corners], high[corners], **look)


def dot_panels(
    headings: Sequence[str],
    names: Sequence[Sequence[str]],
    series: int,
    ax: "Axes | None",
    least_row: float = 0,
) -> list["Axes"]:
    """Make a panel under each heading, with rows that close up as there are more of them."""
    count = max(len(own) if len(own) <= MOST_NAMES else _NAMES_OF_A_CROWD for own in names)
    roomy = min(0.24 + 0.09 * series, 0.9) * count
    height = 1.1 + min(max(roomy, 0.6), 0.8 + 0.17 * count * (1 + (series > 1)))
    height = max(height, 1.1 + min(least_row * count, 5))
    margin = width_of(shortened(name) for own in names for name in own[:MOST_NAMES]) / 72
    is_shared = len(names) < 4 and all(list(own) == list(names[0]) for own in names)
    width = 5.6 if len(names) == 1 else 2.9 + margin * (not is_shared)
    axes = panels(len(names), (width, height), ax, margin * is_shared + (series > 1))
    for each, heading, own in zip(axes, headings, names, strict=True):
        each.set_ylim(len(own) - 0.5, -0.5)
        name_ticks(each.yaxis, own, MOST_NAMES if len(own) <= MOST_NAMES else _NAMES_OF_A_CROWD)
        if is_shared and each is not axes[0]:
            each.tick_params(labelleft=False)
        if heading:
            set_heading(each, heading)
    return axes


def label_dots(ax: "Axes", quantity: str, rows: str) -> None:
    """Say what the `rows` are only on a panel that shows their names."""
    label_axes(ax, quantity, rows * ax.yaxis.majorTicks[0].label1.get_visible())


def spread(rows: Integers) -> Floats:
    """Place the dots that share a row evenly around its line."""
    counts = np.bincount(rows, minlength=1)
    ranks = pd.Series(rows).groupby(rows).cumcount().to_numpy()
    return rows + (ranks - (counts[rows] - 1) / 2) * min(0.7 / max(counts.max(), 1), 0.25)


def draw_dots(
    ax: "Axes",
    places: Floats,
    values: Floats,
    split: SeriesSplit,
    null: float | None,
    is_log: bool = False,
) -> None:
    """`values` has the low, middle and high ends as its rows. `null` gets a dashed line."""
    from broompy.plots.ticks import tick_ratios

    values = np.where(np.isfinite(values) & (values > 0 if is_log else True), values, np.nan)
    if is_log:
        ax.set_xscale("log")
    if null is not None:
        ax.axvline(null, **GUIDE)
    rows = ax.get_ylim()
    draw_intervals(ax, places, np.where(np.isnan(values), values[1], values), split)
    if null is not None:  # matplotlib counts the line only if it lay outside the first limits.
        ax.update_datalim([(null, 0)], updatey=False)
        ax.autoscale_view()
    ax.set_ylim(rows)
    _mark_gaps(ax, places, values, split)
    if is_log:
        tick_ratios(ax.xaxis)


def _mark_gaps(ax: "Axes", places: Floats, values: Floats, split: SeriesSplit) -> None:
    """Run an interval with only one limit off the panel, and say where there is no estimate."""
    edges = ax.set_xlim(ax.get_xlim())
    is_missing = np.isnan(values)
    for end, edge in zip((0, 2), edges, strict=True):
        if len(rows := np.flatnonzero(is_missing[end] & ~is_missing[2 - end])):
            colours = [split.colour(series) for series in split.codes[rows]]
            ax.hlines(places[rows], values[1, rows], edge, colors=colours, linestyles=":")
    for row in [] if split.is_crowd else np.flatnonzero(is_missing[1])[:MOST_NAMES]:
        colour = split.colour(split.codes[row]) if len(split) > 1 else NEUTRAL
        look: Look = {"color": colour, "fontsize": "x-small", "va": "center"}
        ax.text(0.01, places[row], "not estimable", transform=ax.get_yaxis_transform(), **look)


def side_by_side(split: SeriesSplit, width: float) -> Floats:
    """Return each row's offset when the series share `width` around one position."""
    return (split.codes - (len(split) - 1) / 2) * width / len(split)


def with_legend(
    axes: Sequence["Axes"], split: SeriesSplit, place: str | None, **options: Any
) -> Any:
    """Return a lone panel with its legend at `place`, or the Figure with its legend beside."""
    place = "outside right upper" if axes[1:] else place
    draw_legend(finished(axes), split, place=place, **options)
    return finished(axes)


def draw_legend(
    owner: Any,
    split: SeriesSplit,
    *,
    points: bool = True,
    lines: bool = True,
    place: str | None = None,
    labels: Sequence[str] | None = None,
) -> None:
    """Name the series on an Axes or a Figure, at `place`, "above" the panel or else beside it."""
    from matplotlib.lines import Line2D

    if labels is None and len(split) == 1:
        return
    labels = labels or [shortened(label, 30) for label in split.labels]
    if split.is_crowd:
        labels = [f"{len(split):,} shown"]
    handles = []
    for series in range(len(labels)):
        marker = split.marker(series) if points else "none"
        dashes: Any = split.dashes(series) if lines else "none"
        handles.append(Line2D([], [], color=split.colour(series), marker=marker, linestyle=dashes))
    where: Look = {"loc": place} if place else {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    columns = 1 + (len(handles) - 1) // len(MARKERS)
    if place == "above":
        where = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0}
        columns = max(min(len(handles), 36 // (max(map(len, labels)) + 6)), 1)
    # Given as labels, names that start with an underscore would be left out.
    legend = owner.legend(handles, [" "] * len(handles), fontsize="small", ncols=columns, **where)
    legend.set_title(shortened(split.title, 30), {"size": "small", "weight": "bold"})
    legend.set_alignment("left")
    legend.get_frame().set(edgecolor=NEUTRAL, linewidth=0)
    legend.get_title().set(**AS_TEXT)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **AS_TEXT)
