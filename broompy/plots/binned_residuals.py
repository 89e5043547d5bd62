"""Gelman and Hill's binned residuals, for responses whose single residuals show nothing."""

import math
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from broompy.arguments import check_count, strict
from broompy.frames.typing import Floats
from broompy.numerics.bins import rank_bins
from broompy.plots.canvas import GUIDE, NEUTRAL, label_axes, panel, set_note
from broompy.plots.marks import draw_band, draw_legend, draw_points
from broompy.plots.observed_predicted import read_pairs
from broompy.plots.series import COLOURS, ColumnNames, SeriesSplit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@strict
def binned_residuals(
    fit: object,
    x: Hashable = None,
    *,
    truth: Hashable = None,
    estimate: Hashable = ".fitted",
    by: ColumnNames = None,
    bins: int | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw mean residuals in bins of the fitted value or the predictor `x`, as `arm::binnedplot`.

    A residual is the observed less the fitted value, on the scale of the response. The band is
    two standard errors of each mean, and a good model leaves about 1 in 20 outside it. There are
    as many `bins` as the square root of the rows, and 10 for under 100 rows.

    `fit` may be several fits, or a frame with `truth`, `estimate` and `by` as for
    `observed_predicted`. In a frame, `x` may be a column that the model doesn't have.

    Examples
    --------
    >>> from broompy import datasets, glm
    >>> fit = glm("sex ~ body_mass_g", datasets.penguins(), family="binomial")
    >>> binned_residuals(fit).get_title("left")
    '9 of 18 bins lie outside two standard errors'
    """
    bins = None if bins is None else check_count("bins", bins)
    rows, split, _ = read_pairs(fit, truth, estimate, by, "binned_residuals", along=x)
    is_binary = truth is not None and rows["observed"].dropna().isin([0, 1]).all()
    if is_binary and (rows["predicted"] - 0.5).abs().max() > 0.5:
        raise ValueError(
            f"`{truth}` has two outcomes, but `{estimate}` is not a probability. For a GLM, use "
            '`augment(type_predict="response")`.'
        )
    along = rows["predicted" if x is None else "along"].to_numpy()
    residuals = (rows["observed"] - rows["predicted"]).to_numpy()
    if not (known := np.isfinite(along + residuals)).any():
        raise ValueError("No row has both an observed and a fitted value.")
    along, residuals, split = along[known], residuals[known], split.take(known)
    parts = {
        s: _binned(along[r], residuals[r], bins)
        for s, r in enumerate(split.members)
        if len(along[r])
    }
    centres, means, margins = pd.concat(parts.values()).to_numpy().T
    codes = np.repeat([*parts], [len(part) for part in parts.values()])
    split = SeriesSplit(codes, split.labels, split.title)

    axes = panel(ax, (6.4, 4))
    axes.axhline(0, **GUIDE)
    for series, own in enumerate(split.members if len(split) <= len(COLOURS) else []):
        colour = split.colour(series) if len(split) > 1 else NEUTRAL
        draw_band(axes, centres[own], -margins[own], margins[own], colour)
    draw_points(axes, centres, means, split)
    label_axes(axes, "Mean fitted value" if x is None else f"Mean {x}", "Mean residual")
    draw_legend(axes, split, lines=False, place=None if ax is None else "best")
    outside = (np.abs(means) > margins).sum()
    set_note(axes, f"{outside:,} of {len(means):,} bins lie outside two standard errors")
    return axes


def _binned(along: Floats, residuals: Floats, bins: int | None) -> pd.DataFrame:
    count = len(along)
    usual = math.isqrt(count) if count >= 100 else 10 if count > 10 else max(count // 2, 1)
    codes = rank_bins(along, min(bins or usual, count))
    grouped = pd.DataFrame({"centre": along, "mean": residuals}).groupby(codes)
    return grouped.mean().assign(margin=2 * grouped["mean"].sem())
