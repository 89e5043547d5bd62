"""The four panels that R draws for `plot(fit)`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from broompy.arguments import check_count, listing, plural, strict
from broompy.conditions import quietly
from broompy.display.cells import label_of
from broompy.frames.columns import as_numbers
from broompy.frames.tables import column, table
from broompy.frames.typing import Floats
from broompy.generics import augment, glance
from broompy.models.observed import observed_rows
from broompy.models.verbs import Fitted, model_of
from broompy.plots.canvas import (
    AS_TEXT,
    GUIDE,
    NEUTRAL,
    Look,
    finished,
    label_axes,
    name_ticks,
    panels,
    set_heading,
    shortened,
)
from broompy.plots.fits import check_rows, key_names, unresampled
from broompy.plots.grids import has_levels
from broompy.plots.labels import name_largest
from broompy.plots.marks import FITTED_LINE, draw_each_line, draw_legend, draw_points
from broompy.plots.series import (
    SeriesRows,
    SeriesSplit,
    is_frame,
    named_models,
    split_frame,
    stack,
)
from broompy.plots.smoothing import lowess

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NEEDED = (".fitted", ".resid", ".std.resid", ".hat", ".cooksd")
_LINEAR_LABELS = ("Fitted value", "Residual", "Standardised residual")
_GENERALIZED_LABELS = ("Linear predictor", "Pearson residual", "Std. Pearson residual")
_COOK_LEVELS = (0.5, 1)
_MOST_SMOOTHED = 40_000


@strict
@quietly
def diagnostics(x: object, *, id_n: int = 3, smooth: bool = True) -> "Figure":
    """Draw R's four panels: residuals, normal Q-Q, scale-location and leverage.

    `x` is a fit, several fits, or a frame from `augment`. The `id_n` rows with the largest
    residuals are labelled by their index, and in the last panel those with the largest Cook's
    distance. `smooth` adds R's lowess line. As in R, a GLM shows Pearson residuals against the
    linear predictor, and a half-normal plot of its deviance residuals. A model that has no
    leverage, such as `nls`, gets the first three panels.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> figure = diagnostics(lm("mpg ~ wt + hp", datasets.mtcars()))
    >>> [label.get_text() for label in figure.axes[0].texts]
    ['Toyota Corolla', 'Fiat 128', 'Chrysler Imperial']
    """
    check_count("id_n", id_n, 0)
    models = [each._replace(model=unresampled(each.model)) for each in named_models(x)]
    kinds = {_is_generalized(each.model) for each in models}
    if len(kinds) > 1:
        raise ValueError("Linear models and GLMs have different residuals. Plot them separately.")
    (is_glm,) = kinds
    rows, split = stack([(each, _read(each.model, is_glm)) for each in models])
    fitted, resid, standard, leverage, cook = (rows[name].to_numpy() for name in _NEEDED)
    if not np.isfinite(standard).any():
        raise ValueError(
            "No row has a standardised residual, as happens when a fit is exact or robust. "
            "Try `observed_predicted`."
        )
    has_leverage = np.isfinite(leverage).any()
    axes = panels(4, (3.9, 3.1)) if has_leverage else panels(3, (3.2, 3.1))

    def draw(ax: "Axes", x: Floats, y: Floats, rank: Floats, smoothed: bool = smooth) -> None:
        draw_points(ax, x, y, split)
        ax.margins(y=0.08)
        if smoothed:
            _draw_smooth(ax, x, y, split, iterations=0 if is_glm else 3)
        name_largest(ax, x, y, rows.index, rank, id_n)

    along, residual, scaled = _GENERALIZED_LABELS if is_glm else _LINEAR_LABELS
    draw(axes[0], fitted, resid, np.abs(resid))
    axes[0].axhline(0, **GUIDE)
    _describe(axes[0], "Residuals against fitted", along, residual)

    sample = np.abs(rows["deviance"].to_numpy()) if is_glm else standard
    quantile = _half_normal if is_glm else scipy.special.ndtri
    draw(axes[1], _quantiles(sample, split, quantile), sample, np.abs(sample), smoothed=False)
    _draw_quartile_line(axes[1], sample, quantile)
    shape, height = ("Half-normal", "|Std. deviance residual|") if is_glm else ("Normal", scaled)
    _describe(axes[1], f"{shape} Q-Q", "Theoretical quantile", height)

    draw(axes[2], fitted, np.sqrt(np.abs(standard)), np.abs(standard))
    axes[2].set_ylim(bottom=0)
    _describe(axes[2], "Scale and location", along, f"√|{scaled}|")

    if "cell" in rows and len(models) == 1:
        axes[3].axhline(0, **GUIDE)
        cells = rows["cell"].array
        axes[3].set_xlim(-0.5, len(cells.categories) - 0.5)
        draw(axes[3], cells.codes.astype(float), standard, cook, smoothed=False)
        name_ticks(axes[3].xaxis, cells.categories, most=12)
        _describe(axes[3], "Constant leverage: residuals by level", "Factor levels", scaled)
    elif has_leverage:
        axes[3].axhline(0, **GUIDE)
        axes[3].set_xlim(0, 1.05 * np.nanmax(leverage[np.isfinite(standard)]) or 1)
        draw(axes[3], leverage, standard, cook)
        _draw_cook_contours(axes[3], standard**2 * leverage / (1 - leverage) / cook)
        _describe(axes[3], "Residuals against leverage", "Leverage", scaled)

    figure = finished(axes)
    draw_legend(figure, split, lines=False, place="outside right upper")
    if len(exact := rows.index[leverage >= 1]):
        names = listing((shortened(label_of(name), 20) for name in exact), most=3, form="{}")
        note = f"{plural(len(exact), 'row')} of leverage 1, in the first panel only: {names}"
        figure.supxlabel(note, fontsize="small", **AS_TEXT)
    return figure


def _is_generalized(fit: object) -> bool:
    if is_frame(fit):
        return False
    check_rows(fit, "diagnostics")
    has_link = isinstance(fit, Fitted) and model_of(fit, "diagnostics").link.name != "identity"
    return has_link or "null.deviance" in glance(fit)


def _read(fit: object, is_glm: bool) -> SeriesRows:
    """Return the diagnostics of the rows that count in the fit."""
    if is_frame(fit):
        frame, split = split_frame(fit, None)
    else:
        frame = _standardised(fit, type_residuals="pearson") if is_glm else _standardised(fit)
        split = SeriesSplit.by(frame, key_names(fit))
    if lacking := [name for name in _NEEDED if name not in frame]:
        raise ValueError(
            f"These panels need {listing(lacking)}, which `augment` gives for the training rows "
            f"of a linear model or a GLM. Try {'the fit itself, or ' * is_frame(fit)}"
            "`observed_predicted`."
        )
    columns: dict[str, Any] = {name: as_numbers(column(frame, name), name) for name in _NEEDED}
    if is_glm:
        columns["deviance"] = _standardised(fit)[".std.resid"].to_numpy()
    leverage = columns[".hat"]
    if not is_frame(fit) and len(split) == 1 and np.ptp(leverage) < 1e-10 * leverage.mean():
        columns |= _cells(frame)
    rows = table(columns, frame.index)
    weightless = ~(leverage > 0) & np.isnan(columns[".std.resid"])
    return (rows[~weightless], split.take(~weightless)) if weightless.any() else (rows, split)


def _standardised(fit: object, **options: Any) -> pd.DataFrame:
    """Return `augment`'s table. Where it lacks standardised residuals, `sigma` gives them."""
    frame = augment(fit, **options)
    if ".std.resid" in frame or ".resid" not in frame or "sigma" not in (summary := glance(fit)):
        return frame
    scaled = frame[".resid"].to_numpy() / summary["sigma"].item()
    if (weights := observed_rows(fit, "diagnostics").weights) is not None:
        # A generalized model's residuals have their weights in them.
        scaled *= np.where(weights > 0, 1 if _is_generalized(fit) else weights**0.5, np.nan)
    absent = {name: np.nan for name in (".hat", ".cooksd") if name not in frame}
    scaled /= np.sqrt(1 - np.asarray(frame.get(".hat", 0)))
    return frame.assign(**absent, **{".std.resid": scaled})


def _cells(model_frame: pd.DataFrame) -> dict[str, Any]:
    """In a balanced design leverage says nothing, so R shows the factors' levels instead."""
    factors = [name for name, values in model_frame.iloc[:, 1:].items() if has_levels(values)]
    cells = SeriesSplit.by(model_frame, factors)
    return {"cell": pd.Categorical.from_codes(cells.codes, cells.labels)} if factors else {}


def _describe(ax: "Axes", heading: str, x: str, y: str) -> None:
    set_heading(ax, heading)
    label_axes(ax, x, y)


def _draw_smooth(ax: "Axes", x: Floats, y: Floats, split: SeriesSplit, iterations: int) -> None:
    known = np.isfinite(x + y)
    x, y, split = x[known], y[known], split.take(known)
    # As in R, the points alone set the limits.
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    if split.is_crowd or len(split) == 1:
        ax.plot(*lowess(x, y, iterations, _MOST_SMOOTHED), **FITTED_LINE)
        return
    most = _MOST_SMOOTHED // len(split)
    lines = {s: lowess(x[r], y[r], iterations, most) for s, r in enumerate(split.members) if len(r)}
    draw_each_line(ax, lines, split, outlined=True)


def _half_normal(share: Floats) -> Floats:
    return scipy.special.ndtri((share + 1) / 2)


def _quantiles(values: Floats, split: SeriesSplit, quantile: Callable[[Floats], Floats]) -> Floats:
    """Return where each value would fall in its series, by R's `ppoints`."""
    shares = np.full(len(values), np.nan)
    positions = np.arange(len(values))
    for members in split.distinct_members:
        count = np.isfinite(values[members]).sum()
        ranked = positions[members][np.argsort(values[members])[:count]]
        shift = 3 / 8 if count <= 10 else 1 / 2
        shares[ranked] = (np.arange(1, count + 1) - shift) / (count + 1 - 2 * shift)
    return quantile(shares)


def _draw_quartile_line(ax: "Axes", values: Floats, quantile: Callable[[Floats], Floats]) -> None:
    quartiles = np.array([0.25, 0.75])
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    ax.axline(*zip(quantile(quartiles), np.nanquantile(values, quartiles), strict=True), **GUIDE)


def _draw_cook_contours(ax: "Axes", ranks: Floats) -> None:
    """The contours depend on the rank, which each row's Cook's distance implies."""
    ranks = np.unique(ranks[np.isfinite(ranks) & (ranks > 0.5)].round())
    if len(ranks) != 1:
        return
    right, (bottom, top) = min(ax.get_xlim()[1], 1), ax.get_ylim()
    ax.set_ylim(bottom, top)
    along = np.linspace(right / 200, right, 200)
    for level in _COOK_LEVELS:
        contour = np.sqrt(level * ranks[0] * (1 - along) / along)
        for heights in (contour, -contour):
            if bottom < heights[-1] < top:
                ax.plot(along, heights, color=NEUTRAL, linestyle=":", linewidth=1.2)
                look: Look = {"color": NEUTRAL, "fontsize": "x-small", "va": "center"}
                ax.text(right, heights[-1], f" D = {level:g}", **look)
