"""Put names on a panel: at a few points, where they cover least, or at the ends of lines."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from broompy.display.cells import label_of
from broompy.frames.typing import Floats
from broompy.plots.canvas import AS_TEXT, NEUTRAL, ink, shortened
from broompy.plots.series import SeriesSplit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Sizes as shares of a panel, which is not laid out until it is shown.
_LINE_HEIGHT, _LETTER_WIDTH, _GAP = 0.06, 0.022, 0.025
_POINTS_AVOIDED = 200
_ALONG = np.linspace(0.2, 0.9, 5)[:, None]
# Each place for a name: left or right of its point, and so many lines up.
_SIDES, _STEPS = (grid.ravel() for grid in np.meshgrid([1, -1], [0, 1, -1, 2, -2, 3, -3, 4, -4]))


def name_largest(
    ax: "Axes", x: Floats, y: Floats, index: pd.Index, rank: Floats, count: int
) -> None:
    """Label the `count` drawn rows of highest `rank` with their index."""
    drawn = np.flatnonzero(np.isfinite(x + y + rank))
    top = drawn[np.argpartition(-rank[drawn], count)[:count]] if len(drawn) > count else drawn
    top = top[np.lexsort((top, -rank[top]))]
    rows = np.concatenate([top, drawn[:: len(drawn) // _POINTS_AVOIDED + 1]])
    across, up = _share(x[rows], ax.get_xlim()), _share(y[rows], ax.get_ylim())
    # What a name may cover: left, right, middle height, reach up and down, and the cost.
    costs = np.where(np.arange(len(rows)) < len(top), 40, 1)
    covered = np.array([across - _GAP / 2, across + _GAP / 2, up, 0.7 + 0 * up, costs])
    for position, row in enumerate(top):
        name = shortened(label_of(index[row]), 24)
        near = across[position] + _SIDES * _GAP * (1 + (_STEPS != 0))
        left, right = np.sort([near, near + _SIDES * _LETTER_WIDTH * len(name)], axis=0)
        height = up[position] + _STEPS * _LINE_HEIGHT
        is_beside = (left[:, None] < covered[1]) & (covered[0] < right[:, None])
        is_level = np.abs(height[:, None] - covered[2]) < covered[3] * _LINE_HEIGHT
        is_outside = (left < 0) | (right > 1) | (np.abs(height - 0.5) > 0.48)
        # Points along each pointer, which must not cross a name.
        path_x = across[position] + _ALONG * (near - across[position])
        path_y = up[position] + _ALONG * (height - up[position])
        starts, ends, levels = covered[:3, len(rows) :, None, None]
        crosses = (starts < path_x) & (path_x < ends) & (abs(path_y - levels) < _LINE_HEIGHT / 2)
        cost = (is_beside & is_level) @ covered[4] + 20 * crosses.any(axis=(0, 1))
        best = np.argmin(cost + 0.6 * np.abs(_STEPS) + 50 * is_outside)
        covered = np.column_stack([covered, [left[best], right[best], height[best], 0.82, 30]])
        if _STEPS[best]:
            dots = np.broadcast_arrays(path_x[:, best], path_x[:, best], path_y[:, best], 0.5, 10)
            covered = np.hstack([covered, dots])
        pointer = {"arrowstyle": "-", "color": ink(), "linewidth": 0.5, "shrinkA": 0}
        ax.annotate(
            name,
            (x[row], y[row]),
            (near[best], height[best]),
            textcoords="axes fraction",
            arrowprops=pointer | {"relpos": (_SIDES[best] < 0, 0.5)} if _STEPS[best] else None,
            ha="left" if _SIDES[best] > 0 else "right",
            va="center",
            fontsize="small",
            bbox={"facecolor": ax.get_facecolor(), "alpha": 0.6, "linewidth": 0, "pad": 0.5},
            zorder=4,
            **AS_TEXT,
        )


def name_ends(ax: "Axes", x: Floats, y: Floats, split: SeriesSplit) -> None:
    """List the lines beside the panel, in the order of their ends, and lead each to its name."""
    known = np.isfinite(x + y)
    ends = pd.DataFrame({"x": x, "y": y, "series": split.codes})[known]
    ends = ends.sort_values("x").groupby("series").last().sort_values("y")
    for place, (series, end) in enumerate(ends.iterrows()):
        pointer = {"arrowstyle": "-", "color": NEUTRAL, "linewidth": 0.5, "relpos": (0, 0.5)}
        ax.annotate(
            shortened(split.labels[series], 24),
            (end["x"], end["y"]),
            (1.06, (place + 0.5) / len(ends)),
            textcoords="axes fraction",
            arrowprops=pointer | {"linestyle": ":", "shrinkB": 0},
            color=split.colour(series),
            va="center",
            fontsize="small",
            **AS_TEXT,
        )


def _share(values: Floats, limits: tuple[float, float]) -> Floats:
    return (values - limits[0]) / (limits[1] - limits[0])
