"""A forest plot: a model's table, with its estimates drawn beside the numbers."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np
import pandas as pd

from broompy.arguments import strict
from broompy.display.cells import NumberFormat
from broompy.frames.typing import Floats
from broompy.plots.canvas import AS_TEXT, NEUTRAL, Look, ink, label_axes, panel, shortened, width_of
from broompy.plots.estimates import (
    LIMITS,
    EstimateOptions,
    check_row_count,
    estimates_of,
    interval_of,
    limits_of,
    null_of,
    quantity_of,
    shown_rows,
)
from broompy.plots.marks import draw_dots, draw_legend
from broompy.plots.series import SeriesSplit, joined
from broompy.tables.estimates import CrudeRows, ModelEstimates
from broompy.tables.options import ChosenNames, OneOrEach, number_formats
from broompy.tables.term_rows import ABSENT, REFERENCE, TermRow, context_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INCHES_PER_LINE = 0.21
_INDENT = "\N{NO-BREAK SPACE}" * 4
_NONE = np.full(4, np.nan)
# In lines.
_PADDING = 0.3
# In points.
_GAP = 12


class ForestRow(NamedTuple):
    """A row's name, and a line for each of its `entries`: a model, and a position in its table.

    A reference level that `is_shared` by all models has one line.
    """

    name: str
    entries: Sequence[tuple[int, int]] = ()
    depth: int = 0
    is_shared: bool = False

    @property
    def height(self) -> float:
        return max(len(self.entries), 1) + _PADDING


@strict
def forest(
    models: object,
    *,
    terms: ChosenNames = None,
    intercept: bool = False,
    labels: Mapping[str, str] | None = None,
    reference_rows: bool = True,
    crude: OneOrEach[bool] = False,
    crude_rows: CrudeRows = "same",
    p_value: bool = False,
    digits: int | None = None,
    signif: int | None = None,
    big_mark: str | None = None,
    ax: "Axes | None" = None,
    **options: Unpack[EstimateOptions],
) -> "Axes":
    """Draw the rows of `model_table` as dots and intervals, with the numbers beside them.

    Levels are indented under their variable, and a reference level has a hollow dot. The options
    are those of `model_table` and `coefficients`. Numbers have two decimals by default, and a comma
    between thousands unless `big_mark` says otherwise.

    Examples
    --------
    >>> from broompy import datasets, glm
    >>> fit = glm("vs ~ factor(am)", datasets.mtcars(), family="binomial")
    >>> [text.get_text() for text in forest(fit, exponentiate=True).texts]
    ['Odds ratio (95% interval)', 'Reference', '2.00 (0.48, 8.76)']
    """
    read = estimates_of(models, True, crude=crude, crude_rows=crude_rows, **options)
    if len({model.is_ratio for model in read}) > 1:
        raise ValueError(
            "A forest plot has one scale, and only some of these estimates are ratios. Draw the "
            "models separately, or with `coefficients`."
        )
    shown = shown_rows(read, terms, intercept, labels=labels, reference_rows=reference_rows)
    rows = list(_forest_rows(shown, [str(name) for name in context_names(read)]))
    check_row_count(sum(len(row.entries) for row in rows))
    tops = np.cumsum([0, *(row.height for row in rows)])
    lines = _lines(rows, tops, read)
    if big_mark is None:  # Without thousands, a comma is free to stand between the limits.
        big_mark = "," * bool((lines[[*LIMITS]].abs() >= 999.5).any(axis=None))
    (form,) = number_formats(["estimate"], "statistic", digits, signif, big_mark, None)
    form = NumberFormat(2, True, form.signif, big_mark) if digits is None else form
    quantity, interval = quantity_of(read), interval_of(read)
    columns = {quantity + f" ({interval})" * bool(interval): _interval_cells(lines, form)}
    if p_value:
        columns["p-value"] = NumberFormat(3).p_value_cells(lines["p.value"].to_numpy())

    names = [_INDENT * row.depth + shortened(row.name) for row in rows]
    left = width_of(names, weight="bold") + _GAP
    widths = [width_of([head, *cells], weight="bold") + _GAP for head, cells in columns.items()]
    height = 0.9 + 0.3 * (len(read) > 1) + _INCHES_PER_LINE * tops[-1]
    axes = panel(ax, (3.2 + (left + sum(widths)) / 72, height))
    axes.set_ylim(tops[-1], 0)
    split = SeriesSplit(lines["model"].to_numpy(), [model.name for model in read])
    colours = [ink() if own.is_shared else split.colour(own.model) for own in lines.itertuples()]
    places, is_dot = lines["place"].to_numpy(), ~lines["is_reference"].to_numpy()
    null, is_log, values = null_of(read), read[0].is_ratio, lines[[*LIMITS]].to_numpy()
    draw_dots(axes, places[is_dot], values[is_dot].T, split.take(is_dot), null, is_log)
    for at in np.flatnonzero(~is_dot):
        axes.plot(null or 0, places[at], "o", color=colours[at], mfc=axes.get_facecolor(), zorder=3)
    _name_rows(axes, rows, names, tops, left)
    _shade(axes, rows, tops)
    for offset, (head, cells) in zip(np.cumsum([_GAP, *widths]), columns.items(), strict=False):
        _write(axes, head, (offset, 4), 0, va="bottom", weight="bold")
        for place, text, colour in zip(places, cells, colours, strict=True):
            _write(axes, text, (offset, 0), place, va="center", color=colour)
    label_axes(axes, quantity + " (log scale)" * is_log, "")
    draw_legend(axes, split, place="above")
    return axes


def _forest_rows(rows: Sequence[TermRow], keys: Sequence[str]) -> Iterator[ForestRow]:
    for context, own in itertools.groupby(rows, lambda row: row.context):
        if has_heading := any(context):
            said = (f"{key} = {value}" for key, value in zip(keys, context, strict=True) if value)
            yield ForestRow(joined(*said))
        for row in own:
            entries = [entry for entry in enumerate(row.positions) if entry[1] != ABSENT]
            is_shared = bool(entries) and all(at == REFERENCE for at in row.positions)
            entries = entries[:1] if is_shared else entries
            yield ForestRow(row.label, entries, row.is_indented + has_heading, is_shared)


def _lines(
    rows: Sequence[ForestRow], tops: Floats, models: Sequence[ModelEstimates]
) -> pd.DataFrame:
    """Return each line's place and numbers. A lone model has no need of a colour for them."""
    numbers = [np.column_stack([limits_of(model), model.numbers("p.value")]) for model in models]
    lines = []
    for row, top in zip(rows, tops, strict=False):
        for line, (model, at) in enumerate(row.entries):
            place, own = top + 0.5 + _PADDING / 2 + line, numbers[model][at] if at >= 0 else _NONE
            lines.append((place, model, at == REFERENCE, row.is_shared or len(models) == 1, *own))
    return pd.DataFrame(
        lines, columns=["place", "model", "is_reference", "is_shared", *LIMITS, "p.value"]
    )


def _interval_cells(lines: pd.DataFrame, form: NumberFormat) -> list[str]:
    spelt = (form.cells(lines[name].to_numpy()) for name in LIMITS)
    between, cells = " to " if form.big_mark == "," else ", ", []
    for is_reference, low, middle, high in zip(lines["is_reference"], *spelt, strict=True):
        limits = f" ({low or '?'}{between}{high or '?'})" * bool(low or high)
        cells.append("Reference" if is_reference else middle + limits)
    return cells


def _name_rows(
    ax: "Axes", rows: Sequence[ForestRow], names: Sequence[str], tops: Floats, width: float
) -> None:
    """Set the names flush left, so that indents show."""
    ax.set_yticks((tops[1:] + tops[:-1]) / 2, names, ha="left", **AS_TEXT)
    ax.tick_params(axis="y", length=0, pad=width)
    ax.yaxis.grid(False)
    ax.spines["left"].set_visible(False)
    has_headings = not all(row.entries for row in rows)
    for label, row in zip(ax.get_yticklabels(), rows, strict=True):
        label.set_fontweight("bold" if has_headings and not row.depth else "normal")


def _shade(ax: "Axes", rows: Sequence[ForestRow], tops: Floats) -> None:
    """Band every other variable, from its name to its numbers, if the figure has no other panel."""
    starts = [*(top for top, row in zip(tops, rows, strict=False) if not row.depth), tops[-1]]
    reach = 10 * (len(ax.figure.axes) == 1)
    look: Look = {"color": NEUTRAL, "alpha": 0.1, "linewidth": 0, "zorder": 0, "in_layout": False}
    for top, bottom in zip(starts[::2], starts[1::2], strict=False):
        ax.axhspan(top, bottom, -reach, 1 + reach, clip_on=False, **look)


def _write(ax: "Axes", text: str, offset: tuple[float, float], place: float, **look: Any) -> None:
    """Put text right of the panel, `offset` points from its edge."""
    where: Look = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
    ax.annotate(text, (1, place), offset, annotation_clip=False, **where, **AS_TEXT, **look)
