"""A fit and its data along one predictor."""

import itertools
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.arguments import check_choice, check_level, listing, strict, suggest
from broompy.formula.recipe import OFFSET
from broompy.frames.columns import as_numbers, kind_of
from broompy.frames.sources import column
from broompy.frames.tables import table
from broompy.generics import augment
from broompy.plots.canvas import NEUTRAL, Look, label_axes, name_ticks, panel, set_note
from broompy.plots.grids import describe_held, has_levels, prediction_grid
from broompy.plots.marks import draw_intervals, draw_legend, draw_lines, draw_points, side_by_side
from broompy.plots.observations import (
    Observations,
    check_has_one_mean,
    observations_of,
    one_response,
    predicted_means,
    takes_option,
)
from broompy.plots.series import (
    COLOURS,
    Rows,
    Split,
    as_names,
    is_frame,
    key_names,
    named_models,
    split_frame,
    stack,
)
from broompy.resampling.bootstrap import Bootstrap

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_RESAMPLES = 100

_BAND = (".lower", ".fitted", ".upper")
_MOST_BAND_CORNERS = 2000


class Layers(NamedTuple):
    """One model's `points` (columns `x` and `y`) and `lines` (`x` and those of the band)."""

    points: Rows
    lines: Rows
    x_name: str
    y_name: str
    is_discrete: bool
    held: list[str]


@strict
def fit_line(
    fit: Any,
    x: Hashable = None,
    *,
    y: Hashable = None,
    by: Any = None,
    at: Mapping[Hashable, Any] | None = None,
    interval: str | None = "confidence",
    conf_level: float = 0.95,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the data, and the fit with its band, along the predictor `x` (by default the first).

    There is a line for each model, each group and each value of the predictors in `by`. That
    defaults to the model's other factor if it has just one, of up to six levels; `by=[]` turns
    it off. Remaining predictors are held at their values in `at`, or else at their median or
    commonest level, and a note says so. A GLM is drawn on the scale of its response.

    `fit` may be a frame from `augment`, with `y` naming its response. Its `.fitted`, `.lower`
    and `.upper` are then drawn as they stand.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> ax = fit_line(lm("body_mass_g ~ flipper_length_mm * species", datasets.penguins()))
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['Adelie', 'Chinstrap', 'Gentoo']
    """
    check_choice("interval", interval, ("confidence", "prediction", "none", None))
    band = {"interval": interval, "conf_level": check_level(conf_level)}
    band = {} if interval in (None, "none") else band
    parts = []
    for name, model in named_models(fit):
        if is_frame(model):
            if at or interval == "prediction" or conf_level != 0.95:
                raise TypeError(
                    "A frame is drawn as it stands. Choose rows and bands in `augment`."
                )
            parts.append((name, _frame_layers(model, x, y, by, bool(band))))
        elif y is not None:
            raise TypeError("`y` names the response in a frame. A fit knows its own.")
        else:
            parts.append((name, _fit_layers(model, x, by, at or {}, band)))
            x = parts[0][1].x_name if x is None else x
    y_name = one_response([part.y_name for _, part in parts])
    first = parts[0][1]
    lines, line_split = stack([(name, part.lines) for name, part in parts])
    # Data that several lines share belongs to none of them, so it is drawn once, in grey.
    is_shared = len(line_split) > len(first.points[1]) and all(
        part.points[0].equals(first.points[0]) for _, part in parts
    )
    if is_shared:
        points, point_split = first.points[0], Split.whole(len(first.points[0]))
    else:
        points, point_split = stack([(name, part.points) for name, part in parts])

    axes = panel(ax, (6.4, 4))
    draw = _draw_levels if any(part.is_discrete for _, part in parts) else _draw_curves
    grey = NEUTRAL if is_shared or line_split.is_crowd else None
    draw(axes, (points, point_split), (lines, line_split), grey)
    label_axes(axes, first.x_name + " (days)" * (kind_of(points["x"]) == "duration"), y_name)
    draw_legend(axes, line_split, points=not grey, place=None if ax is None else "best")
    if held := dict.fromkeys(phrase for _, part in parts for phrase in part.held):
        set_note(axes, f"At {listing(held, most=8, form='{}')}")
    return axes


def _frame_layers(data: Any, x: Hashable, y: Hashable, by: Any, has_band: bool) -> Layers:
    if x is None or y is None:
        raise TypeError('For a frame, name both columns, as in `fit_line(df, "wt", y="mpg")`.')
    frame, split = split_frame(data, by)
    along = column(frame, x)
    points = table({"x": along.array, "y": as_numbers(column(frame, y), y)})
    lines = _line_rows(frame if has_band else column(frame, ".fitted").to_frame(), along)
    known = lines["x"].notna() & lines[".fitted"].notna()
    lines = lines[known].assign(series=split.codes[known]).drop_duplicates().sort_values("x")
    line_split = Split(lines.pop("series").to_numpy(), split.labels, split.title)
    return Layers((points, split), (lines, line_split), str(x), str(y), has_levels(along), [])


def _line_rows(predicted: pd.DataFrame, along: pd.Series) -> pd.DataFrame:
    column(predicted, ".fitted")
    absent = np.full(len(predicted), np.nan)
    band = {n: as_numbers(predicted[n], n) if n in predicted else absent for n in _BAND}
    return table({"x": along.array} | band)


def _fit_layers(
    fit: Any, x: Hashable, by: Any, at: Mapping[Hashable, Any], band: dict[str, Any]
) -> Layers:
    check_has_one_mean(fit)
    seen, keys = observations_of(fit), key_names(fit)
    frame, own_keys = seen.frame, [] if isinstance(fit, Bootstrap) else keys
    if not seen.predictors:
        raise ValueError("This model has no predictor to draw it along.")
    x = seen.predictors[0] if x is None else x
    by = [
        name
        for name in as_names(_default_by(seen, x, at) if by is None else by)
        if name not in keys
    ]
    _check_roles(seen, [x, *by, *own_keys], at)
    held = [name for name in frame if name not in (x, *by, *own_keys)]
    lines, is_discrete = Split.by(frame, own_keys + by), _is_discrete(seen, x)
    grid = prediction_grid(frame, x, is_discrete, lines, Split.by(frame, own_keys), held, at)
    predicted = _predict(fit, grid, band)
    return Layers(
        (table({"x": frame[x].array, "y": seen.response}), lines),
        (_line_rows(predicted, predicted[x]), Split.by(predicted, keys + by)),
        str(x),
        seen.response_name,
        is_discrete,
        describe_held(grid, held),
    )


def _predict(fit: Any, grid: pd.DataFrame, band: dict[str, Any]) -> pd.DataFrame:
    if isinstance(fit, Bootstrap):
        # The spread of the lines is the band, and more of them would only fill it in.
        resamples = itertools.islice(fit.items(), MOST_RESAMPLES)
        return pd.concat(_predict(one, grid, {}).assign(replicate=key) for key, one in resamples)
    options = dict(band) if takes_option(augment, fit, "interval") else {}
    if OFFSET in grid and takes_option(augment, fit, "offset"):
        options["offset"] = OFFSET
    predicted = predicted_means(fit, newdata=grid, **options)
    # A mixed model predicts new rows from its fixed effects alone.
    return predicted if ".fitted" in predicted else predicted.rename(columns={".fixed": ".fitted"})


def _is_discrete(seen: Observations, name: Hashable) -> bool:
    return has_levels(seen.frame[name]) or seen.is_made_factor(name)


def _default_by(seen: Observations, x: Hashable, at: Mapping[Hashable, Any]) -> list[Hashable]:
    others = [name for name in seen.predictors if name != x and name not in at]
    factors = [name for name in others if _is_discrete(seen, name)]
    return factors if len(factors) == 1 and seen.frame[factors[0]].nunique() <= len(COLOURS) else []


def _check_roles(seen: Observations, varied: list[Hashable], at: Mapping[Hashable, Any]) -> None:
    names = [*varied, *at]
    for position, name in enumerate(names):
        if name not in seen.frame:
            hint = suggest(name, seen.frame) or f" It has {listing(seen.predictors, most=10)}."
            raise ValueError(f"The model has no predictor `{name}`.{hint}")
        if name in names[:position]:
            raise ValueError(f"`{name}` can be only one of `x`, `by`, `at` and the group keys.")
    for name, value in at.items():
        if np.ndim(value) or pd.isna(value):
            raise ValueError(f"`at` needs one value for `{name}`, not {value!r}.")


def _draw_curves(ax: "Axes", points: Rows, lines: Rows, grey: str | None) -> None:
    from matplotlib.dates import ConciseDateFormatter

    if kind_of(points[0]["x"]) == "date":
        ax.xaxis_date()
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    draw_points(ax, as_numbers(points[0]["x"], "x"), points[0]["y"].to_numpy(), points[1], grey)
    along, split = as_numbers(lines[0]["x"], "x"), lines[1]
    low, middle, high = (lines[0][name].to_numpy() for name in _BAND)
    draw_lines(ax, along, middle, split, outlined=True)
    for series, rows in enumerate([] if split.is_crowd else split.members):
        band = np.array([along[rows], low[rows], high[rows]])
        if np.isfinite(band[1:]).any():
            count = band.shape[1]
            corners = np.linspace(0, count - 1, min(count, _MOST_BAND_CORNERS)).round().astype(int)
            look: Look = {
                "color": split.colour(series),
                "alpha": 0.2,
                "linewidth": 0,
                "zorder": 2.5,
            }
            ax.fill_between(*band[:, corners], **look)


def _draw_levels(ax: "Axes", points: Rows, lines: Rows, grey: str | None) -> None:
    """Spread each level's data a little sideways, under a dot and an interval."""
    both = pd.concat([points[0][["x"]], lines[0][["x"]]])
    levels, count = Split.by(both, ["x"]), len(points[0])
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, count) / len(points[1])
    places = levels.codes[:count] + side_by_side(points[1], 0.8) + jitter
    draw_points(ax, places, points[0]["y"].to_numpy(), points[1], grey, fade=0.55)
    places = levels.codes[count:] + side_by_side(lines[1], 0.8)
    draw_intervals(ax, places, lines[0][list(_BAND)].to_numpy().T, lines[1], upright=True)
    ax.set_xlim(-0.5, len(levels) - 0.5)
    name_ticks(ax.xaxis, levels.labels)
