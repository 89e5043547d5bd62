"""Coefficients as dots and intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from broompy.arguments import check_level, listing, strict, suggest
from broompy.frames.columns import as_numbers
from broompy.frames.sources import as_frame, column
from broompy.frames.tables import table
from broompy.frames.typing import Floats
from broompy.generics import tidy
from broompy.plots.canvas import GUIDE, NEUTRAL, Look, label_axes, name_ticks, panel, shortened
from broompy.plots.marks import draw_intervals, draw_legend
from broompy.plots.observations import takes_option
from broompy.plots.series import (
    Rows,
    Split,
    as_names,
    columns_before,
    is_frame,
    named_models,
    stack_models,
)
from broompy.resampling.bootstrap import Bootstrap

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TERMS = 150

_USUAL_LEVEL = 0.95
_VALUES = ["conf.low", "estimate", "conf.high"]


@strict
def coefficients(
    x: Any,
    *,
    terms: Any = None,
    intercept: bool = False,
    conf_int: bool = True,
    conf_level: float = 0.95,
    exponentiate: bool = False,
    ratios: bool = False,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw each coefficient as a dot with its interval, in a colour for each model or group.

    `x` is anything that `tidy` takes, or a frame from `tidy`, whose columns before `term` say
    which model a row is from. A bootstrap shows its percentile intervals. The intercept is left
    out unless `intercept=True`, and `terms` chooses and orders the rows. `exponentiate=True`
    draws ratios, on a log scale around 1; `ratios=True` does that for a frame that holds them.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> cars = datasets.mtcars()
    >>> ax = coefficients({"weight": lm("mpg ~ wt", cars), "both": lm("mpg ~ wt + am", cars)})
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['wt', 'am']
    """
    level = check_level(conf_level)
    models = [model for _, model in named_models(x)]
    has_frames = any(map(is_frame, models))
    if has_frames and (exponentiate or level != _USUAL_LEVEL):
        raise TypeError(
            "A frame is drawn as it stands, so pass `conf_level` and `exponentiate` to `tidy`. "
            "For a frame that is exponentiated, pass `ratios=True` here."
        )
    options: dict[str, Any] = {"exponentiate": True} if exponentiate else {}
    if conf_int:
        options |= {"conf_int": True, "conf_level": level}
    rows, split = stack_models(x, lambda model: _read(model, options))
    names = _chosen_terms(rows["term"].unique().tolist(), terms, intercept)
    positions = pd.Index(names).get_indexer(rows["term"])
    shown = np.flatnonzero(positions >= 0)
    if split.is_crowd:  # With no colour to identify them, estimates are easier to read in order.
        shown = shown[np.argsort(rows["estimate"].to_numpy()[shown])]
    values, split, positions = (
        rows[_VALUES].to_numpy()[shown].T,
        split.take(shown),
        positions[shown],
    )
    is_log = exponentiate or ratios
    if is_log and (values[1] < 0).any():
        raise ValueError("Some estimates are negative, so they are not ratios. Use `exponentiate`.")

    axes = panel(ax, _size(names, np.bincount(positions).max()))
    if is_log:
        axes.set_xscale("log")
        values = np.where(values > 0, values, np.nan)
    values[np.isinf(values)] = np.nan
    axes.axvline(1 if is_log else 0, **GUIDE)
    places = positions + _offsets(positions)
    draw_intervals(axes, places, np.where(np.isnan(values), values[1], values), split)
    _mark_gaps(axes, places, values, split)
    if is_log:
        _tick_ratios(axes)
    axes.set_ylim(len(names) - 0.5, -0.5)
    name_ticks(axes.yaxis, names, most=MOST_TERMS)
    quantity = "Ratio" if is_log else "Estimate"
    if np.isfinite(values[[0, 2]]).any():
        is_known = not has_frames and all(takes_option(tidy, m, "conf_int") for m in models)
        quantity += f" and {level * 100:g}% interval" if is_known else " and interval"
    label_axes(axes, quantity + " (log scale)" * is_log, "Term")
    draw_legend(axes, split, place=None if ax is None else "best")
    return axes


def _read(model: Any, options: dict[str, Any]) -> Rows:
    if is_frame(model):
        frame = as_frame(model)
    elif isinstance(model, Bootstrap):
        frame = model.conf_int(**{name: v for name, v in options.items() if name != "conf_int"})
    elif takes_option(tidy, model, "conf_int") or options.get("conf_level") != _USUAL_LEVEL:
        frame = tidy(model, **options)
    else:  # It has no intervals, or always has them.
        frame = tidy(model, **{name: v for name, v in options.items() if name == "exponentiate"})
    keys, names = columns_before(frame, "term"), frame["term"].astype(str)
    if "contrast" in frame:
        names = names + ": " + frame["contrast"].astype(str)
    if keys[-2:] == ["effect", "group"]:  # A mixed model's, which belong to the term's name.
        keys, names = keys[:-2], names + (" (" + frame["group"].astype("string") + ")").fillna("")
    present = [n for n in _VALUES if n == "estimate" or (n in frame and "conf_int" in options)]
    columns = dict.fromkeys(_VALUES, np.full(len(frame), np.nan))
    columns |= {name: as_numbers(column(frame, name), name) for name in present}
    return table({"term": names.array, **columns}), Split.by(frame, keys, sort=False)


def _chosen_terms(known: list[str], terms: Any, intercept: bool) -> list[str]:
    chosen = list(dict.fromkeys(map(str, as_names(terms))))
    for name in chosen:
        if name not in known:
            hint = suggest(name, known) or f" The terms are {listing(known, most=10)}."
            raise ValueError(f"There is no term `{name}`.{hint}")
    chosen = chosen or [name for name in known if intercept or name != "(Intercept)"] or known
    if not 0 < len(chosen) <= MOST_TERMS:
        raise ValueError(
            f"There are {len(chosen):,} terms, and a plot can show from 1 to {MOST_TERMS}. "
            "Choose some with `terms=`."
        )
    return chosen


def _size(terms: list[str], models: int) -> tuple[float, float]:
    """Make room for the longest name, and for rows that close up as there are more of them."""
    width = 5.6 + 0.07 * max(len(shortened(name)) for name in terms)
    roomy = min(0.24 + 0.09 * models, 0.9) * len(terms)
    return width, 1.1 + min(max(roomy, 0.6), 2.5 + 0.17 * len(terms))


def _offsets(positions: Any) -> Floats:
    """Spread the rows that share a term evenly around its line."""
    counts = np.bincount(positions)
    ranks = pd.Series(positions).groupby(positions).cumcount().to_numpy()
    return (ranks - (counts[positions] - 1) / 2) * min(0.7 / counts.max(), 0.25)


def _tick_ratios(ax: "Axes") -> None:
    """Tick a log scale in plain numbers, more finely the fewer powers of ten it covers."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

    decades = np.ptp(np.log10(ax.get_xlim()))
    steps = (1, 2, 5) if decades < 3 else (1,)
    ax.xaxis.set_major_locator(
        MaxNLocator(6) if decades < 1 else LogLocator(subs=steps, numticks=6)
    )
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(NullLocator())


def _mark_gaps(ax: "Axes", places: Floats, values: Floats, split: Split) -> None:
    """Run an interval with only one limit off the panel, and say where there is no estimate."""
    edges = ax.set_xlim(ax.get_xlim())
    is_missing = np.isnan(values)
    for end, edge in zip((0, 2), edges, strict=True):
        if len(rows := np.flatnonzero(is_missing[end] & ~is_missing[2 - end])):
            colours = [split.colour(series) for series in split.codes[rows]]
            ax.hlines(places[rows], values[1, rows], edge, colors=colours, linestyles=":")
    for row in [] if split.is_crowd else np.flatnonzero(is_missing[1]):
        colour = split.colour(split.codes[row]) if len(split) > 1 else NEUTRAL
        look: Look = {"color": colour, "fontsize": "x-small", "va": "center"}
        ax.text(0.01, places[row], "not estimable", transform=ax.get_yaxis_transform(), **look)
