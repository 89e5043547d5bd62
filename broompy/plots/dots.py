"""Named rows of dots and intervals."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from broompy.frames.typing import Floats, Integers
from broompy.plots.canvas import (
    GUIDE,
    NEUTRAL,
    Look,
    label_axes,
    name_ticks,
    panels,
    set_heading,
    shortened,
    width_of,
)
from broompy.plots.marks import draw_intervals
from broompy.plots.series import SeriesSplit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMES = 150
_NAMES_OF_A_CROWD = 30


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
