"""Observed against predicted values."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from broompy.arguments import strict
from broompy.frames.columns import as_numbers
from broompy.frames.sources import column
from broompy.frames.tables import table
from broompy.frames.typing import Floats
from broompy.plots.canvas import ink, label_axes, panel
from broompy.plots.marks import draw_legend, draw_points
from broompy.plots.observations import (
    check_has_one_mean,
    observations_of,
    one_response,
    predicted_means,
    unresampled,
)
from broompy.plots.series import Split, is_frame, key_names, named_models, split_frame, stack

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@strict
def observed_predicted(
    x: Any,
    truth: Hashable = None,
    estimate: Hashable = ".fitted",
    *,
    by: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw observed against predicted values, on equal scales, with the line where they agree.

    `x` is a fit or several, drawn on their training rows and the scale of the response. Or it
    is a frame with the columns `truth` and `estimate`, coloured by `by` or by its groups.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> observed_predicted(lm("mpg ~ wt + hp", datasets.mtcars())).get_ylabel()
    'Observed mpg'
    """
    parts, names = [], []
    observed: Floats
    for name, model in named_models(x):
        if is_frame(model):
            if truth is None:
                raise TypeError("For a frame, name the column of observed values as `truth`.")
            frame, split = split_frame(model, by)
            observed, label = as_numbers(column(frame, truth), truth), str(truth)
        elif truth is not None or by is not None or estimate != ".fitted":
            raise TypeError(
                "`truth`, `estimate` and `by` name columns. Pass a frame from `augment`."
            )
        else:
            fit = unresampled(model)
            check_has_one_mean(fit)
            seen, frame = observations_of(fit), predicted_means(fit)
            observed, label, split = (
                seen.response,
                seen.response_name,
                Split.by(frame, key_names(fit)),
            )
        predicted = as_numbers(column(frame, estimate), estimate)
        parts.append((name, (table({"x": predicted, "y": observed}), split)))
        names.append(label)
    response = one_response(names)
    rows, split = stack(parts)
    axes = panel(ax, (4.6 if len(split) == 1 else 6, 4.4))
    _draw_agreement(axes, rows["x"].to_numpy(), rows["y"].to_numpy(), split)
    label_axes(axes, f"Predicted {response}", f"Observed {response}")
    draw_legend(axes, split, lines=False, place=None if ax is None else "upper left")
    return axes


def _draw_agreement(ax: "Axes", predicted: Floats, observed: Floats, split: Split) -> None:
    draw_points(ax, predicted, observed, split)
    ends = [*ax.get_xlim(), *ax.get_ylim()]
    limits = min(ends), max(ends)
    ax.plot(limits, limits, color=ink(), linewidth=0.8, linestyle="--", zorder=3)
    ax.set(xlim=limits, ylim=limits, aspect="equal")
