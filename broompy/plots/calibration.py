"""How often events happen, against how likely they were said to be."""

import functools
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from broompy.arguments import check_count, check_level, strict
from broompy.classical.prop_test import wilson_limit
from broompy.frames.tables import table
from broompy.frames.typing import Floats
from broompy.metrics.curves import Curve, curve_function
from broompy.metrics.engine.arithmetic import NEVER_TRUE
from broompy.metrics.engine.classes import EventLevel
from broompy.metrics.engine.ranking import Steps
from broompy.metrics.engine.request import NameOrValues
from broompy.numerics.bins import quantile_bins
from broompy.numerics.distributions import critical_value
from broompy.plots.canvas import frame_square, label_axes
from broompy.plots.curves import class_panels, legend_place, read_curves
from broompy.plots.marks import draw_joined, with_legend
from broompy.plots.series import SeriesRows, SeriesSplit, columns_before

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLUMNS = ["predicted", "low", "observed", "high"]


@strict
def calibration(
    data: object = None,
    truth: NameOrValues = None,
    *columns: NameOrValues,
    estimate: NameOrValues = None,
    event: Hashable = None,
    event_level: EventLevel | None = None,
    case_weights: NameOrValues = None,
    bins: int = 10,
    conf_level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes | Figure":
    """Draw the share of events against the mean predicted probability, in `bins` of equal count.

    Call it as `roc_curve`: with predictions, a fit to classes, or a dict of these. Tied
    probabilities stay in one bin. The intervals are Wilson's, and need weights that are counts.

    Examples
    --------
    >>> ax = calibration([0, 0, 1, 0, 1, 1], [0.1, 0.2, 0.3, 0.7, 0.8, 0.9], bins=2)
    >>> ax.lines[0].get_xydata().round(2).tolist()
    [[0.2, 0.33], [0.8, 0.67]]
    """
    read = functools.partial(_read, bins=check_count("bins", bins), level=check_level(conf_level))
    rows, split = read_curves(
        _running_counts,
        read,
        (data, truth, *columns),
        estimate=estimate,
        event=event,
        event_level=event_level,
        case_weights=case_weights,
    )
    split, parts = class_panels(rows, split, ax)
    for each, members in parts:
        values = rows[_COLUMNS].to_numpy()[members].T
        draw_joined(each, values[0], values[1:], split.take(members))
        # Rare events would otherwise fill only a corner.
        frame_square(each, 0, min(np.ceil(np.nanmax(values) * 20) / 20, 1) or 1)
        label_axes(each, "Mean predicted probability", "Observed share of events")
    return with_legend([each for each, _ in parts], split, legend_place(split, "upper left", ax))


def _counts(steps: Steps) -> Curve:
    """Return the rows and the events at or above each falling `.threshold`."""
    columns = {".threshold": steps.threshold, ".n": steps.events + steps.others}
    columns[".n_events"] = steps.events
    return Curve(columns, steps.runs.sizes, np.zeros(len(steps.runs.sizes), bool))


# As a curve, this reads classes, events, weights and groups by the metrics' rules.
_counts.__name__ = calibration.__name__
_running_counts = curve_function(NEVER_TRUE, skips_zero_weights=True)(_counts)


def _read(curve: pd.DataFrame, bins: int, level: float) -> SeriesRows:
    if not {".threshold", ".n", ".n_events"} <= {*curve}:
        raise TypeError("For a frame, name the `truth` column and then the probability columns.")
    counts = curve[[".threshold", ".n", ".n_events"]].to_numpy(float).T
    if len(curve) and not 0 <= counts[0].min() <= counts[0].max() <= 1:
        raise ValueError(
            f"Calibration needs probabilities, but these run from {counts[0].min():.3g} to "
            f'{counts[0].max():.3g}. For a GLM, use `augment(type_predict="response")`.'
        )
    keys = columns_before(curve, ".threshold")
    lines = SeriesSplit.by(curve, keys, sort=False)
    binned = [_binned(counts[:, rows], bins, level) for rows in lines.members if len(curve)]
    firsts = np.unique(lines.codes, return_index=True)[1].repeat([len(part) for part in binned])
    owners = curve[keys].take(firsts)
    rows = table(dict(zip(_COLUMNS, np.vstack([np.empty((0, 4)), *binned]).T, strict=True)))
    if ".level" in keys:
        rows["class"] = owners.pop(".level").array
    return rows, SeriesSplit.by(owners, owners.columns.tolist(), sort=False)


def _binned(counts: Floats, bins: int, level: float) -> Floats:
    """The rows of `counts` are falling chances, and running totals of rows and of events."""
    chances, (totals, events) = counts[0, ::-1], np.diff(counts[1:], prepend=0)[:, ::-1]
    codes = quantile_bins(chances, totals, bins)
    sizes, observed, expected = (np.bincount(codes, v) for v in (totals, events, totals * chances))
    z = critical_value(level, np.inf)
    low, high = (
        np.vectorize(wilson_limit, [float])(observed / sizes, sizes, z, s) for s in (-1, 1)
    )
    if not np.allclose(totals, totals.round()):
        low = high = np.full(len(sizes), np.nan)
    return np.column_stack([expected / sizes, low, observed / sizes, high])
