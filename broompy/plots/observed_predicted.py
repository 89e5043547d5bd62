"""Observed against predicted values."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from broompy.arguments import strict
from broompy.frames.columns import as_numbers, unsorted_factor
from broompy.frames.levels import level_label
from broompy.frames.tables import column, modelled_levels, table
from broompy.frames.typing import Floats
from broompy.models.observed import observed_rows
from broompy.plots.canvas import frame_square, ink, label_axes, panel
from broompy.plots.fits import (
    ResponseType,
    check_rows,
    key_names,
    one_response,
    predicted_means,
    response_name,
    scale_to_undo,
    unresampled,
)
from broompy.plots.marks import draw_legend, draw_points
from broompy.plots.series import (
    ColumnNames,
    SeriesSplit,
    is_frame,
    named_models,
    split_frame,
    stack,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@strict
def observed_predicted(
    x: object,
    truth: Hashable = None,
    estimate: Hashable = ".fitted",
    *,
    by: ColumnNames = None,
    type: ResponseType = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw observed against predicted values, on equal scales, with the line where they agree.

    `x` is a fit or several, drawn on their training rows and the scale of the response. Or it
    is a frame with the columns `truth` and `estimate`, coloured by `by` or by its groups.
    `type="response"` undoes a response such as `log(y)`.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> observed_predicted(lm("mpg ~ wt + hp", datasets.mtcars())).get_ylabel()
    'Observed mpg'
    """
    rows, split, response = read_pairs(x, truth, estimate, by, "observed_predicted", type)
    axes = panel(ax, (4.6 if len(split) == 1 else 6, 4.4))
    draw_points(axes, rows["predicted"].to_numpy(), rows["observed"].to_numpy(), split)
    ends = [*axes.get_xlim(), *axes.get_ylim()]
    frame_square(axes, min(ends), max(ends))
    axes.lines[-1].set(color=ink(), zorder=3)
    label_axes(axes, f"Predicted {response}", f"Observed {response}")
    draw_legend(axes, split, lines=False, place=None if ax is None else "upper left")
    return axes


def read_pairs(
    models: object,
    truth: Hashable,
    estimate: Hashable,
    by: ColumnNames,
    purpose: str,
    type: ResponseType = None,
    along: Hashable = None,
) -> tuple[pd.DataFrame, SeriesSplit, str]:
    """Return `observed` and `predicted` values, any column `along`, and the response's name."""
    parts, names = [], []
    predicted: Floats
    for each in named_models(models):
        if is_frame(each.model):
            if truth is None:
                raise TypeError("For a frame, name the column of observed values as `truth`.")
            if type:
                raise TypeError("A frame is drawn as it stands. Turn its columns back first.")
            frame, split = split_frame(each.model, by)
            observed = _observed_in(frame, truth)
            predicted = as_numbers(column(frame, estimate), estimate)
            names.append(str(truth))
        elif truth is not None or by is not None or estimate != ".fitted":
            raise TypeError(
                "`truth`, `estimate` and `by` name columns. Pass a frame from `augment`."
            )
        else:
            check_rows(fit := unresampled(each.model), purpose)
            seen, scale = observed_rows(fit, purpose), scale_to_undo(fit, type)
            frame, split = seen.frame, SeriesSplit.by(seen.frame, key_names(fit))
            observed, predicted = seen.response, predicted_means(fit)[".fitted"].to_numpy()
            if scale:
                observed, predicted = scale.undo(observed)[0], scale.undo(predicted)[0]
            if seen.weights is not None:  # A row of no weight is not part of the fit.
                observed = np.where(seen.weights > 0, observed, np.nan)
            names.append(response_name(seen, scale))
        columns = {"observed": observed, "predicted": predicted}
        if along is not None:
            if along not in frame and not is_frame(each.model):
                raise ValueError(
                    f"The model has no predictor `{along}`. For another column, pass the frame "
                    'from `augment(data=..., type_predict="response")`, and name its `truth`.'
                )
            columns["along"] = as_numbers(column(frame, along), along)
        parts.append((each, (table(columns), split)))
    return *stack(parts), one_response(names)


def _observed_in(frame: pd.DataFrame, truth: Hashable) -> Floats:
    """A frame from `augment` says which of two classes its `.fitted` is the chance of."""
    values = column(frame, truth)
    if (event := modelled_levels(frame).get(str(truth))) is None:
        return as_numbers(values, truth)
    classes = unsorted_factor(values)
    is_event = [level_label(level) == event for level in classes.levels]
    return np.array([*is_event, np.nan])[classes.codes]
