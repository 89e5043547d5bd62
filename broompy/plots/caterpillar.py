"""A mixed model's random effects, in order of size."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from broompy.arguments import check_level, strict
from broompy.dispatch import method_for, takes_option
from broompy.frames.tables import as_frame
from broompy.generics import tidy
from broompy.plots.estimates import LIMITS
from broompy.plots.fits import unresampled
from broompy.plots.marks import dot_panels, draw_dots, label_dots, spread, with_legend
from broompy.plots.series import (
    SeriesRows,
    SeriesSplit,
    as_names,
    columns_before,
    is_frame,
    named_models,
    stack_models,
)
from broompy.tables.options import check_known

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LABELS = ["group", "level", "term"]


@strict
def caterpillar(
    fit: object,
    *,
    group: str | Sequence[str] | None = None,
    terms: str | Sequence[str] | None = None,
    conf_level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes | Figure":
    """Draw each group's random effects with their conditional intervals, as lme4's `dotplot`.

    `fit` is a mixed model, several, or the frame from `tidy(fit, effects="ran_vals")`. Each term of
    each grouping factor has a panel, and `group` and `terms` choose among them. The levels are in
    the order of their first term. With several panels the Figure is returned.

    Examples
    --------
    >>> from broompy import datasets, lmer
    >>> ax = caterpillar(lmer("mpg ~ wt + (1 | cyl)", datasets.mtcars()))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['4', '6', '8']
    """
    level = check_level(conf_level)
    has_frames = any(is_frame(each.model) for each in named_models(fit))
    if has_frames and level != 0.95:
        raise TypeError("A frame is drawn as it stands, so pass `conf_level` to `tidy`.")
    effects, split = stack_models(fit, lambda model: _read(unresampled(model), level))
    for option, name, chosen in [("group", "group", group), ("terms", "term", terms)]:
        if wanted := as_names(chosen):
            check_known(option, wanted, dict.fromkeys(effects[name]), "not in the random effects")
            kept = effects[name].isin(wanted).to_numpy()
            effects, split = effects[kept], split.take(kept)
    facets = SeriesSplit.by(effects, ["group", "term"], sort=False)
    parts = [effects.iloc[members] for members in facets.members]
    orders: dict[str, pd.Index] = {}
    for part in parts:
        sizes = part.groupby("level", sort=False)["estimate"].mean()
        ranked = sizes.sort_values(ascending=False, kind="stable").index
        name = part["group"].iloc[0]
        orders[name] = orders.get(name, ranked).append(ranked).unique()
    levels = [orders[part["group"].iloc[0]] for part in parts]
    axes = dot_panels([part["term"].iloc[0] for part in parts], levels, len(split), ax)
    interval = " and interval" if has_frames else f" and {100 * level:g}% interval"
    for each, part, members, own in zip(axes, parts, facets.members, levels, strict=True):
        values = part[[*LIMITS]].to_numpy(float).T
        draw_dots(each, spread(own.get_indexer(part["level"])), values, split.take(members), 0)
        quantity = "Random effect" + interval * bool(np.isfinite(values[0]).any())
        label_dots(each, quantity, part["group"].iloc[0])
    return with_legend(axes, split, None if ax is None else "best")


def _read(fit: Any, level: float) -> SeriesRows:
    if is_frame(fit):
        frame = as_frame(fit)
    elif method_for(tidy, fit) and takes_option(tidy, fit, "effects"):
        frame = tidy(fit, effects="ran_vals", conf_int=True, conf_level=level)
    else:
        raise TypeError(
            f"`caterpillar` needs a fit from `lmer` or `glmer`, not {type(fit).__name__}. For "
            "fixed effects, use `coefficients`."
        )
    if not {"effect", *_LABELS} <= {*frame} or not (frame["effect"] == "ran_vals").any():
        raise ValueError('This frame has no random effects. Make it with `effects="ran_vals"`.')
    frame = frame[frame["effect"] == "ran_vals"]
    split = SeriesSplit.by(frame, columns_before(frame, "effect"), sort=False)
    return frame.reindex(columns=[*_LABELS, *LIMITS]).astype(dict.fromkeys(_LABELS, str)), split
