"""A fit and its data along one predictor."""

from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.arguments import check_level, listing, strict, suggest
from broompy.dispatch import takes_option
from broompy.frames.columns import as_numbers, kind_of
from broompy.frames.levels import match_levels
from broompy.frames.tables import column, table
from broompy.generics import augment
from broompy.models.base import Interval
from broompy.models.observed import ObservedRows, observed_rows
from broompy.plots.canvas import NEUTRAL, label_axes, name_levels, panel, set_note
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
from broompy.plots.grids import describe_held, few_values, has_levels, prediction_grid, split_lines
from broompy.plots.labels import name_ends
from broompy.plots.marks import (
    draw_band,
    draw_intervals,
    draw_legend,
    draw_lines,
    draw_points,
    side_by_side,
)
from broompy.plots.series import (
    COLOURS,
    MARKERS,
    ColumnNames,
    SeriesRows,
    SeriesSplit,
    as_names,
    is_frame,
    named_models,
    split_frame,
    stack,
)
from broompy.resampling.replicates import Replicates

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_RESAMPLES = 100
MOST_NAMED = 50

_BAND = (".lower", ".fitted", ".upper")
_MOST_GIVEN = 1000


class Layers(NamedTuple):
    """One model's `points` (columns `x` and `y`) and `lines` (`x` and those of the band).

    `held` has the values of the other predictors, and `undone` the response that was turned back.
    """

    points: SeriesRows
    lines: SeriesRows
    x_name: str
    y_name: str
    is_discrete: bool
    held: pd.DataFrame
    undone: str = ""


@strict
def fit_line(
    fit: object,
    x: Hashable = None,
    *,
    y: Hashable = None,
    by: ColumnNames = None,
    at: Mapping[Any, object] | None = None,
    interval: Interval | None = "confidence",
    conf_level: float = 0.95,
    type: ResponseType = None,
    points: bool = True,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the data, and the fit with its band, along the predictor `x` (by default the first).

    Parameters
    ----------
    fit
        A fit, a collection or a dict, with a line for each model. A GLM is drawn on the scale of
        its response, and a mixed model by its fixed effects. Or a frame from `augment`, with `y`
        naming its response, whose `.fitted`, `.lower` and `.upper` are drawn as they stand.
    by
        Predictors whose values each get a line, or a mixed model's groups. A number with over six
        values is drawn near its 10th, 50th and 90th percentiles. The default is the model's other
        factor if it has just one, of up to six levels, and `[]` turns that off.
    at
        A value to hold a predictor at, or a list of values that each get a line. The default is
        the median or the commonest level, and a note says so.
    interval, conf_level
        The band.
    type
        "response" undoes a response such as `log(y)`.
    points
        Whether to draw the data.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> ax = fit_line(lm("body_mass_g ~ flipper_length_mm * species", datasets.penguins()))
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['Adelie', 'Chinstrap', 'Gentoo']
    """
    band = {"interval": interval, "conf_level": check_level(conf_level)}
    band = {} if interval in (None, "none") else band
    models, given, parts = named_models(fit), _read_at(at), []
    for each in models:
        if is_frame(each.model):
            if at or type or interval == "prediction" or conf_level != 0.95:
                raise TypeError(
                    "A frame is drawn as it stands. Choose rows and bands in `augment`."
                )
            parts.append(_frame_layers(each.model, x, y, by, bool(band)))
        elif y is not None:
            raise TypeError("`y` names the response in a frame. A fit knows its own.")
        else:
            parts.append(_fit_layers(each.model, x, by, given, band, type))
            x = parts[0].x_name if x is None else x
    y_name = one_response(part.y_name for part in parts)
    lines, split = stack([(each, part.lines) for each, part in zip(models, parts, strict=True)])
    data = stack([(each, part.points) for each, part in zip(models, parts, strict=True)])
    # Data that several lines share belongs to none of them, so it is drawn once, in grey.
    first = parts[0].points[0]
    if parts[1:] and all(_is_same(part.points[0], first) for part in parts[1:]):
        data = first, SeriesSplit.whole(len(first))
    if is_grey := list(data[1].labels) != list(split.labels) or split.is_crowd:
        data = data[0], SeriesSplit.whole(len(data[0]))
    if not points:
        data = data[0][:0], data[1].take(slice(0))

    is_discrete = any(part.is_discrete for part in parts)
    names_ends = len(MARKERS) < len(split) <= MOST_NAMED and not (split.alike or is_discrete)
    axes = panel(ax, (7, max(4, 1 + 0.15 * len(split))) if names_ends else (6.4, 4))
    draw = _draw_levels if is_discrete else _draw_curves
    draw(axes, data, (lines, split), NEUTRAL if is_grey else None)
    label_axes(axes, parts[0].x_name + " (days)" * (kind_of(lines["x"]) == "duration"), y_name)
    if names_ends:
        name_ends(axes, as_numbers(lines["x"], "x"), lines[".fitted"].to_numpy(), split)
    else:
        has_marks = is_discrete or (points and not is_grey)
        draw_legend(axes, split, points=has_marks, place=None if ax is None else "best")
    if note := _note(parts):
        set_note(axes, note)
    return axes


def _read_at(at: object) -> dict[Hashable, list[Any]]:
    if not isinstance(at, Mapping | None):
        raise TypeError(f'`at` must be a dict such as `{{"x": [1, 2]}}`, not {type(at).__name__}.')
    given = {}
    for name, value in (at or {}).items():
        values = pd.Series(list(value) if pd.api.types.is_list_like(value) else [value])
        if values.empty or values.hasnans:
            raise ValueError(f"`at` needs one value or more for `{name}`, with none missing.")
        given[name] = values.drop_duplicates().tolist()
    if (count := np.prod([*map(len, given.values())], dtype=float)) > _MOST_GIVEN:
        raise ValueError(f"`at` asks for {count:,.0f} lines, and {_MOST_GIVEN:,} is the most.")
    return given


def _is_same(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    """A response that was turned back differs from the original by rounding."""
    return first["x"].equals(second["x"]) and np.allclose(first["y"], second["y"], 1e-12, 0, True)


def _note(parts: list[Layers]) -> str:
    held = describe_held(pd.concat([part.held.drop_duplicates() for part in parts]))
    undone = dict.fromkeys(part.undone for part in parts if part.undone)
    notes = [f"At {listing(held, most=8, form='{}')}"] * bool(held)
    return ". ".join(notes + [f"Turned back from {listing(undone, form='{}')}"] * bool(undone))


def _frame_layers(data: Any, x: Hashable, y: Hashable, by: Any, has_band: bool) -> Layers:
    if x is None or y is None:
        raise TypeError('For a frame, name both columns, as in `fit_line(df, "wt", y="mpg")`.')
    frame, split = split_frame(data, by)
    along = column(frame, x)
    points = table({"x": along.array, "y": as_numbers(column(frame, y), y)})
    lines = _line_rows(frame if has_band else column(frame, ".fitted").to_frame(), along)
    known = lines["x"].notna() & lines[".fitted"].notna()
    lines = lines[known].assign(series=split.codes[known]).drop_duplicates().sort_values("x")
    line_split = SeriesSplit(lines.pop("series").to_numpy(), split.labels, split.title)
    drawn = (points, split), (lines, line_split)
    return Layers(*drawn, str(x), str(y), has_levels(along), pd.DataFrame())


def _line_rows(predicted: pd.DataFrame, along: pd.Series) -> pd.DataFrame:
    column(predicted, ".fitted")
    absent = np.full(len(predicted), np.nan)
    band = {n: as_numbers(predicted[n], n) if n in predicted else absent for n in _BAND}
    return table({"x": along.array} | band)


def _fit_layers(
    fit: object,
    x: Hashable,
    by: ColumnNames,
    at: Mapping[Hashable, list[Any]],
    band: dict[str, Any],
    type: ResponseType,
) -> Layers:
    check_rows(whole := unresampled(fit), "fit_line")
    seen, keys = observed_rows(whole, "fit_line"), key_names(whole)
    if not seen.predictors:
        raise ValueError("This model has no predictor to draw it along.")
    x = seen.predictors[0] if x is None else x
    named = [n for n in as_names(_default_by(seen, x, at) if by is None else by) if n not in keys]
    _check_roles(seen, [x, *keys, *named, *(name for name in at if name not in named)])
    for name in [name for name in at if _is_discrete(seen, name)]:
        _check_levels(seen.frame[name], at[name])
    many = (n for n in named if n not in at and _has_many_values(seen, n))
    at = {name: few_values(seen.frame[name]) for name in many} | dict(at)
    named += [name for name in at if name not in named and len(at[name]) > 1]

    # A mixed model has its random effects only if its groups are named.
    is_conditional = not {x, *named, *at}.isdisjoint(seen.conditions)
    if is_conditional and (lacking := [n for n in seen.conditions if n not in (x, *named, *at)]):
        raise ValueError(f"The random effects need {listing(lacking)} too. Add it to `by` or `at`.")
    frame, options = seen.frame, {}
    if not is_conditional:
        frame = frame.drop(columns=[*set(seen.conditions) - {*keys}])
        options = _fixed_options(whole, {} if isinstance(fit, Replicates) else band)
    owners = SeriesSplit.by(frame, keys + [name for name in named if name not in at])
    held, is_discrete = [n for n in frame if n not in (x, *keys, *named)], _is_discrete(seen, x)
    grid = prediction_grid(frame, x, is_discrete, owners, SeriesSplit.by(frame, keys), held, at)
    predicted = _predict(fit, grid, options)
    lines, response = _line_rows(predicted, predicted[x]), seen.response
    if scale := scale_to_undo(whole, type):
        low, middle, high = (lines[name].to_numpy() for name in _BAND)
        lines[".lower"], lines[".upper"] = scale.undo_interval(middle, low, high)
        lines[".fitted"], response = scale.undo(middle)[0], scale.undo(response)[0]
    amounts = [name for name in named if not _is_discrete(seen, name)]
    split = split_lines(predicted[key_names(fit) + named], amounts)
    return Layers(
        (table({"x": frame[x].array, "y": response}), owners),
        (lines, replace(split, alike=isinstance(fit, Replicates))),
        str(x),
        response_name(seen, scale),
        is_discrete,
        grid[held],
        scale.name if scale else "",
    )


def _fixed_options(fit: object, band: dict[str, Any]) -> dict[str, Any]:
    """Ask for the band of a model that has one, and for no random effects."""
    options = dict(band) if takes_option(augment, fit, "interval") else {}
    return options | ({"re_form": "~0"} if takes_option(augment, fit, "re_form") else {})


def _predict(fit: Any, grid: pd.DataFrame, options: dict[str, Any]) -> pd.DataFrame:
    if isinstance(fit, Replicates):
        # The spread of the lines is the band, and more of them would only fill it in.
        (name,), lines = key_names(fit), []
        for key in fit.keys()[:MOST_RESAMPLES]:
            with suppress(ValueError):  # A resample may have failed, or lack one of the levels.
                lines.append(_predict(fit[key], grid, options).assign(**{str(name): key}))
        if not lines:
            _predict(fit.original, grid, options)  # This gives the reason, if it lies in the grid.
        return pd.concat(lines)
    predicted = predicted_means(fit, newdata=grid, **options)
    return predicted if ".fitted" in predicted else predicted.rename(columns={".fixed": ".fitted"})


def _is_discrete(seen: ObservedRows, name: Hashable) -> bool:
    return has_levels(seen.frame[name]) or name in (*seen.factors, *seen.conditions)


def _has_many_values(seen: ObservedRows, name: Hashable) -> bool:
    return not _is_discrete(seen, name) and seen.frame[name].nunique() > len(COLOURS)


def _default_by(
    seen: ObservedRows, x: Hashable, at: Mapping[Hashable, list[Any]]
) -> list[Hashable]:
    if any(len(values) > 1 for values in at.values()):
        return []
    others = [name for name in seen.predictors if name != x and name not in at]
    factors = [name for name in others if _is_discrete(seen, name)]
    return factors if len(factors) == 1 and seen.frame[factors[0]].nunique() <= len(COLOURS) else []


def _check_roles(seen: ObservedRows, names: list[Hashable]) -> None:
    for position, name in enumerate(names):
        if name not in seen.frame:
            hint = suggest(name, seen.frame) or f" It has {listing(seen.predictors, most=10)}."
            raise ValueError(f"The model has no predictor `{name}`.{hint}")
        if name in names[:position]:
            raise ValueError(f"`{name}` can be only one of `x`, a group key, and `by` or `at`.")


def _check_levels(values: pd.Series, given: list[Any]) -> None:
    known = values.drop_duplicates().tolist()
    if (unknown := match_levels(given, known) < 0).any():
        raise ValueError(
            f"`at` gives `{values.name}` the level `{given[unknown.argmax()]}`, which the model "
            f"didn't see. It has {listing(known, most=10)}."
        )


def _draw_curves(ax: "Axes", points: SeriesRows, lines: SeriesRows, grey: str | None) -> None:
    from matplotlib.dates import ConciseDateFormatter

    if kind_of(lines[0]["x"]) == "date":
        ax.xaxis_date()
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    draw_points(ax, as_numbers(points[0]["x"], "x"), points[0]["y"].to_numpy(), points[1], grey)
    along, split = as_numbers(lines[0]["x"], "x"), lines[1]
    low, middle, high = (lines[0][name].to_numpy() for name in _BAND)
    draw_lines(ax, along, middle, split, outlined=True)
    if not split.alike and len(split) <= len(MARKERS):
        for series, rows in enumerate(split.members):
            draw_band(ax, along[rows], low[rows], high[rows], split.colour(series))


def _draw_levels(ax: "Axes", points: SeriesRows, lines: SeriesRows, grey: str | None) -> None:
    """Spread each level's data a little sideways, under a dot and an interval."""
    both = pd.concat([points[0][["x"]], lines[0][["x"]]])
    levels, count = SeriesSplit.by(both, ["x"]), len(points[0])
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, count) / len(points[1])
    places = levels.codes[:count] + side_by_side(points[1], 0.8) + jitter
    draw_points(ax, places, points[0]["y"].to_numpy(), points[1], grey, fade=0.55)
    places = levels.codes[count:] + side_by_side(lines[1], 0.8)
    draw_intervals(ax, places, lines[0][list(_BAND)].to_numpy().T, lines[1], upright=True)
    name_levels(ax, levels.labels)
