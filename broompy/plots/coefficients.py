"""Coefficients as dots and intervals."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from broompy.arguments import strict
from broompy.plots.estimates import (
    LIMITS,
    MOST_ROWS,
    EstimateOptions,
    check_row_count,
    estimates_of,
    interval_of,
    limits_of,
    null_of,
    quantity_of,
    shown_rows,
)
from broompy.plots.marks import dot_panels, draw_dots, label_dots, spread, with_legend
from broompy.plots.series import MARKERS, SeriesRows, SeriesSplit, joined
from broompy.tables.estimates import ModelEstimates
from broompy.tables.options import ChosenNames, OneOrEach
from broompy.tables.term_rows import TermRow, context_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_TERM_PANELS = 6


@strict
def coefficients(
    x: object,
    *,
    terms: ChosenNames = None,
    intercept: bool = False,
    labels: Mapping[str, str] | None = None,
    conf_int: OneOrEach[bool] = True,
    ax: "Axes | None" = None,
    **options: Unpack[EstimateOptions],
) -> "Axes | Figure":
    """Draw each estimate as a dot with its interval, in a colour for each model or group.

    Past 12 models or groups, each is named in a row of its own, and each term has a panel. Ratios
    beside other estimates have a panel too. With several panels the Figure is returned.

    Parameters
    ----------
    x
        Anything whose `tidy` table has estimates, such as a fit, a bootstrap, marginal means,
        their contrasts or average slopes. Or such a table, or a list or a dict of any of these.
    terms, intercept, labels
        Choose, order and name the rows, as in `model_table`. The intercept and a mixed model's
        variance components are left out by default.
    conf_int, conf_level, vcov, cluster, tidy_options
        The intervals, as in `model_table`. All but `conf_level` may be a list or a dict by model.
    exponentiate, ratios
        Draw ratios, on a log scale around 1. A table of ratios is recognised by its `statistic`
        and `std.error`. For one that lacks them, pass `ratios=True`.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> cars = datasets.mtcars()
    >>> ax = coefficients({"weight": lm("mpg ~ wt", cars), "both": lm("mpg ~ wt + am", cars)})
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['wt', 'am']
    """
    models = estimates_of(x, conf_int, stacks_groups=True, **options)
    shown = shown_rows(models, terms, intercept, labels=labels, reference_rows=False)
    dots, split = _dots(models, shown)
    check_row_count(dots["row"].nunique())
    dots, split, title = _arranged(dots.assign(heading=""), split, ax is not None)
    facets = SeriesSplit.by(dots, ["is_ratio", "heading"], sort=False)
    parts = [dots.iloc[members] for members in facets.members]
    rows = [pd.factorize(part["row"], sort=True) for part in parts]
    names = [part["name"].groupby(part["row"]).first().tolist() for part in parts]
    axes = dot_panels([part["heading"].iloc[0] for part in parts], names, len(split), ax)
    for each, part, members, (codes, _) in zip(axes, parts, facets.members, rows, strict=True):
        own = [models[position] for position in part["model"].unique()]
        is_log, values = own[0].is_ratio, part[[*LIMITS]].to_numpy().T
        draw_dots(each, spread(codes), values, split.take(members), null_of(own), is_log)
        quantity = " and ".join(filter(None, [quantity_of(own), interval_of(own)]))
        label_dots(each, quantity + " (log scale)" * (is_log and len(axes) == 1), title)
    return with_legend(axes, split, None if ax is None else "best")


def _dots(models: Sequence[ModelEstimates], rows: Sequence[TermRow]) -> SeriesRows:
    """Make a series of each model and each value of its keys, and number their rows."""
    numbers: dict[tuple[str, ...], int] = {}
    numbered = [(numbers.setdefault((row.label, *row.names), len(numbers)), row) for row in rows]
    parts = []
    for position, model in enumerate(models):
        own = [(at, n, row) for n, row in numbered if (at := row.positions[position]) >= 0]
        own.sort(key=lambda found: found[0])
        part = pd.DataFrame(limits_of(model)[[at for at, _, _ in own]], columns=LIMITS)
        part["row"], part["name"] = [n for _, n, _ in own], [row.label for _, _, row in own]
        part["series"] = [
            joined(model.name if models[1:] else "", *row.context) for _, _, row in own
        ]
        parts.append(part.assign(model=position, is_ratio=model.is_ratio))
    dots = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    codes, labels = pd.factorize(dots["series"])
    title = joined("model" * (len(models) > 1), *map(str, context_names(models)))
    return dots, SeriesSplit(codes, [label or "(missing)" for label in labels], title)


def _arranged(
    dots: pd.DataFrame, split: SeriesSplit, is_one_panel: bool
) -> tuple[pd.DataFrame, SeriesSplit, str]:
    """Give each of many series a named row, since colours can't tell them apart."""
    if len(split) <= len(MARKERS):
        return dots, split, "Term"
    count, names = dots["row"].nunique(), np.array(split.labels, object)[split.codes]
    if len(split) <= MOST_ROWS and count <= (1 if is_one_panel else _MOST_TERM_PANELS):
        order = np.argsort(dots["row"].to_numpy(), kind="stable")
        dots = dots.assign(heading=dots["name"], row=split.codes, name=names).take(order)
    elif len(dots) <= MOST_ROWS:
        rows = dots["row"] * len(split) + split.codes
        dots = dots.assign(row=rows, name=dots["name"] + ": " + names)
    else:  # With nothing to identify them, estimates are easier to read in order.
        order = np.argsort(dots["estimate"].to_numpy())
        return dots.take(order), split.take(order), "Term"
    return dots, SeriesSplit.whole(len(dots)), split.title
