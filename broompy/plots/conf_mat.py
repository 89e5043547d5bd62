"""The confusion matrix as a heat map."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from broompy import metrics
from broompy.arguments import strict
from broompy.display.cells import label_of
from broompy.metrics.engine.request import MetricData, NameOrValues
from broompy.plots.canvas import finished, label_axes, name_ticks, panels, set_heading, shortened
from broompy.plots.series import SeriesSplit, columns_before

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_CLASSES_WITH_COUNTS = 15


@strict
def conf_mat(
    data: MetricData | metrics.ConfusionMatrix = None,
    truth: NameOrValues = None,
    estimate: NameOrValues = None,
    *,
    case_weights: NameOrValues = None,
    ax: "Axes | None" = None,
) -> "Axes | Figure":
    """Draw a confusion matrix, with predictions in rows and the truth in columns.

    Call it as `metrics.conf_mat`, or pass what that returns. Each group has a panel, on one
    colour scale, and then the Figure is returned. Past 15 classes a colour bar replaces the
    printed counts.

    Examples
    --------
    >>> ax = conf_mat(["a", "a", "b", "b"], ["a", "b", "b", "b"])
    >>> [count.get_text() for count in ax.texts]
    ['1', '0', '1', '2']
    """
    made: Any = data
    is_made = isinstance(data, metrics.ConfusionMatrix) or (
        isinstance(data, pd.DataFrame) and "conf_mat" in data
    )
    if not is_made or any(given is not None for given in (truth, estimate, case_weights)):
        made = metrics.conf_mat(made, truth, estimate, case_weights=case_weights)
    if isinstance(made, metrics.ConfusionMatrix):
        matrices, headings = [made], [""]
    else:
        groups = SeriesSplit.by(made, columns_before(made, "conf_mat"), sort=False)
        matrices = made["conf_mat"].tolist()
        headings = [f"{groups.title}: {groups.labels[code]}" for code in groups.codes]
    if not matrices:
        raise ValueError("There is no matrix to draw, because the data has no rows.")
    classes = len(matrices[0].table)
    longest = max(len(shortened(label_of(name))) for name in matrices[0].table.index)
    side = min(2.2 + 0.35 * classes, 7 if len(matrices) == 1 else 4.5)
    axes = panels(len(matrices), (side + 0.07 * longest, side + 0.03 * longest), ax)
    tables = [matrix.table for matrix in matrices]
    highest = max(counts.to_numpy().max() for counts in tables) or 1
    for each, counts, heading in zip(axes, tables, headings, strict=True):
        image = each.imshow(counts, "Blues", vmin=0, vmax=highest, origin="upper", aspect="auto")
        _label(each, counts)
        if heading:
            set_heading(each, heading)
        if classes <= MOST_CLASSES_WITH_COUNTS:
            _print_counts(each, counts.to_numpy(), highest)
    if classes > MOST_CLASSES_WITH_COUNTS:
        axes[0].figure.colorbar(image, ax=axes, label="Count", shrink=0.7)
    return finished(axes)


def _label(ax: "Axes", counts: pd.DataFrame) -> None:
    for axis in (ax.xaxis, ax.yaxis):
        name_ticks(axis, map(label_of, counts.index))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    label_axes(ax, counts.columns.name, counts.index.name)


def _print_counts(ax: "Axes", counts: Any, highest: float) -> None:
    """The lettering contrasts with the cell, whose colour is the same in every style."""
    form = ",.0f" if highest >= 1000 or (counts == counts.round()).all() else ".3g"
    cell_points = 72 * ax.bbox.width / ax.figure.dpi / len(counts)
    size = min(11, 1.3 * cell_points / len(format(highest, form)))
    for (row, place), count in np.ndenumerate(counts):
        colour = "white" if count > 0.6 * highest else "black"
        ax.text(place, row, format(count, form), color=colour, size=size, ha="center", va="center")
