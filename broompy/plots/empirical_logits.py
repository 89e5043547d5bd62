"""The log odds of an event in bins of a predictor."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from broompy.arguments import strict
from broompy.frames.columns import as_numbers, kind_of
from broompy.frames.tables import as_frame
from broompy.frames.typing import ColumnLike, FrameLike, Grouped
from broompy.inference import empirical_logits as logits
from broompy.plots.canvas import label_axes, name_levels, panel
from broompy.plots.estimates import LIMITS
from broompy.plots.marks import draw_each_line, draw_intervals, draw_legend, side_by_side
from broompy.plots.series import SeriesSplit, columns_before, is_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@strict
def empirical_logits(
    formula: str | FrameLike | Grouped,
    data: FrameLike | Grouped | str | None = None,
    *,
    bins: int | Sequence[float] | None = None,
    weights: str | ColumnLike | None = None,
    conf_level: float | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the log odds in bins of a predictor, to see whether a logistic model's line suits.

    Call it as `broompy.empirical_logits`, or pass the table that it returns. For a numeric
    predictor, each group gets the least-squares line through its dots.

    Examples
    --------
    >>> from broompy import datasets
    >>> empirical_logits("am ~ wt", datasets.mtcars(), bins=4).get_xlabel()
    'wt'
    """
    given: dict[str, Any] = {"bins": bins, "weights": weights, "conf_level": conf_level}
    given = {name: value for name, value in given.items() if value is not None}
    is_made = data is None and not given and is_frame(formula)
    frame = as_frame(formula) if is_made else logits.empirical_logits(formula, data, **given)
    if not {"n", "n.event", *LIMITS} <= {*frame} or frame.empty:
        raise ValueError('This is no table of empirical logits. Pass a formula too, as in "y ~ x".')
    *keys, x = columns_before(frame, "x.min" if "x.min" in frame else "n")
    split, values = SeriesSplit.by(frame, keys, sort=False), frame[[*LIMITS]].to_numpy(float).T

    axes = panel(ax, (6.4, 4))
    if kind_of(frame[x]) == "number" and "x.min" in frame:
        places = as_numbers(frame[x], x)
        draw_intervals(axes, places, values, split, upright=True)
        ends = {
            series: np.polynomial.Polynomial.fit(places[rows], values[1, rows], 1).linspace(2)
            for series, rows in enumerate(split.members)
            if np.ptp(places[rows])
        }
        draw_each_line(axes, ends, split)
    else:
        levels = SeriesSplit.by(frame, [x])
        draw_intervals(axes, levels.codes + side_by_side(split, 0.5), values, split, upright=True)
        name_levels(axes, levels.labels)
    label_axes(axes, str(x), "Empirical log odds")
    draw_legend(axes, split, place=None if ax is None else "best")
    return axes
