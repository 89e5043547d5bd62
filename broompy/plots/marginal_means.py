"""Marginal means, as an interaction plot."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from broompy.arguments import check_level, strict
from broompy.frames.columns import as_numbers, kind_of
from broompy.inference.marginal_means import MarginalMeans
from broompy.models.responses import describe_success
from broompy.plots.canvas import GUIDE, label_axes, name_levels, panel, set_note
from broompy.plots.fits import one_response
from broompy.plots.marks import draw_joined, draw_legend, side_by_side
from broompy.plots.series import SeriesRows, SeriesSplit, columns_before, named_models, stack
from broompy.tables.estimates import heading_of
from broompy.tables.options import check_known

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@strict
def marginal_means(
    means: object, x: Hashable = None, *, conf_level: float = 0.95, ax: "Axes | None" = None
) -> "Axes":
    """Draw the result of `emmeans` or `emtrends` along the variable `x`, by default its first.

    Each combination of the other variables has a line, as in `emmeans::emmip`, and so has each
    result in a dict or a collection. For contrasts, use `coefficients`.

    Examples
    --------
    >>> from broompy import datasets, emmeans, lm
    >>> fit = lm("body_mass_g ~ species * sex", datasets.penguins())
    >>> ax = marginal_means(emmeans(fit, "~ species | sex"))
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['female', 'male']
    """
    results, level = named_models(means), check_level(conf_level)
    tables = [_table(each.model, level) for each in results]
    heading = str(heading_of(tables[0]))
    x = tables[0].columns.drop("y.level", errors="ignore")[0] if x is None else x
    rows, split = stack([(each, _read(own, x)) for each, own in zip(results, tables, strict=True)])
    quantity = one_response(map(_quantity, (each.model for each in results), tables))

    axes = panel(ax, (6.4, 4))
    levels = SeriesSplit.by(rows, ["x"], sort=False)
    first = results[0].model
    if kind_of(rows["x"]) == "number" and not first._estimates.model.inputs.get(x):
        places = as_numbers(rows["x"], x)
        steps = np.diff(np.unique(places))
        places = places + side_by_side(split, 0.2 * min(steps, default=0))
    else:
        places = levels.codes + side_by_side(split, min(0.15 * len(split), 0.7))
        name_levels(axes, levels.labels)
    draw_joined(axes, places, rows.iloc[:, 1:].to_numpy().T, split)
    if heading.endswith(".trend"):
        axes.axhline(0, **GUIDE)
    label_axes(axes, str(x), quantity)
    draw_legend(axes, split, place=None if ax is None else "best")
    notes = [note for note in first._notes if all(note in each.model._notes for each in results)]
    set_note(axes, " ".join([f"{100 * level:g}% intervals.", *notes]).replace("`", ""))
    return axes


def _table(means: object, level: float) -> pd.DataFrame:
    if isinstance(means, MarginalMeans):
        frame = means.tidy(conf_int=True, conf_level=level)
        if "null.value" not in frame:
            return frame
    raise TypeError(
        "`marginal_means` draws what `emmeans` or `emtrends` returns. For contrasts, or a "
        "frame from `tidy`, use `coefficients`."
    )


def _read(frame: pd.DataFrame, x: Hashable) -> SeriesRows:
    *variables, heading = columns_before(frame, "std.error")
    check_known("x", [x], variables, "no variable of these means")
    rows = frame[[x, "conf.low", heading, "conf.high"]].set_axis(["x", 0, 1, 2], axis=1)
    return rows, SeriesSplit.by(frame, [name for name in variables if name != x], sort=False)


def _quantity(means: MarginalMeans, frame: pd.DataFrame) -> str:
    """The table doesn't name the response or its scale, so those come from the model."""
    if (heading := str(heading_of(frame))).endswith(".trend"):
        return f"Slope of {heading.removesuffix('.trend')}"
    model = means._estimates.model
    name = (chance := describe_success(model.design)) or model.design.response.column_name
    if model.outcomes:
        return "Probability"
    if not means._scale and model.link.name != "identity":
        return f"{name}, on the {model.link.name} scale"
    return name if chance else f"Mean {getattr(means._scale, 'column', None) or name}"
