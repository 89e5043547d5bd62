"""ROC, precision-recall, gain and lift curves."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from broompy import metrics
from broompy.arguments import strict
from broompy.frames.columns import as_numbers
from broompy.frames.tables import as_frame, column, table
from broompy.frames.typing import Floats
from broompy.metrics.engine.classes import EventLevel
from broompy.metrics.engine.request import NameOrValues
from broompy.models.observed import observed_rows
from broompy.plots.canvas import GUIDE, frame_square, label_axes, panels, set_heading, shortened
from broompy.plots.fits import key_names, predicted_means, unresampled
from broompy.plots.marks import draw_lines, with_legend
from broompy.plots.series import SeriesRows, SeriesSplit, columns_before, is_frame, stack_models

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_TESTED = ".percent_tested"
_CALL = """

    Call it as the function of this name in `metrics`, or pass the frame that it returns, or a
    fit to classes. A dict of any of these compares models. Each model, group or class has
    a line. With both groups and classes each class has a panel, and the Figure is returned.

    Examples
    --------
    >>> from broompy import datasets, glm
    >>> fit = glm("am ~ wt", datasets.mtcars(), family="binomial")
    >>> len({name}(fit).lines)
    2
    """


class CurveKind(NamedTuple):
    """How a kind of curve is drawn."""

    x: str
    y: str
    x_label: str
    y_label: str
    legend_place: str


class CurvePlot(Protocol):
    """The call of a curve's plot."""

    def __call__(
        self, data: object = None, truth: NameOrValues = None, *columns: NameOrValues,
        estimate: NameOrValues = None, event: Hashable = None,
        event_level: EventLevel | None = None, case_weights: NameOrValues = None,
        ax: "Axes | None" = None,
    ) -> "Axes | Figure": ...  # fmt: skip


def _curve_plot(*how: str) -> Callable[[Callable[..., None]], CurvePlot]:
    """Decorate a function that marks the level of chance, making it the plot of that name."""

    def define(mark_chance: Callable[..., None]) -> CurvePlot:
        name, kind = mark_chance.__name__, CurveKind(*how)

        def plot(
            data: object = None,
            truth: NameOrValues = None,
            *columns: NameOrValues,
            estimate: NameOrValues = None,
            event: Hashable = None,
            event_level: EventLevel | None = None,
            case_weights: NameOrValues = None,
            ax: "Axes | None" = None,
        ) -> "Axes | Figure":
            rows, split = read_curves(
                getattr(metrics, name),
                lambda curve: _read(curve, kind),
                (data, truth, *columns),
                estimate=estimate,
                event=event,
                event_level=event_level,
                case_weights=case_weights,
            )
            return _draw(rows, split, kind, mark_chance, ax)

        plot.__name__ = plot.__qualname__ = name
        plot.__doc__ = f"{mark_chance.__doc__}{_CALL.format(name=name)}"
        return strict(plot)

    return define


def read_curves(
    compute: Callable[..., pd.DataFrame],
    read: Callable[[pd.DataFrame], SeriesRows],
    arguments: tuple[Any, ...],
    **options: Any,
) -> SeriesRows:
    """Compute a curve from predictions or from fits, or take a ready one, and `read` each."""
    data, *columns = arguments
    given = {name: value for name, value in options.items() if value is not None}
    if columns[0] is None and not given:
        return stack_models(
            data, lambda x: read(as_frame(x) if is_frame(x) else _of_fit(x, compute))
        )
    if isinstance(data, dict):
        return stack_models(data, lambda x: read(compute(x, *columns, **given)))
    return read(compute(data, *columns, **given))


def class_panels(
    rows: pd.DataFrame, split: SeriesSplit, ax: "Axes | None"
) -> tuple[SeriesSplit, list[tuple["Axes", Any]]]:
    """Make classes the series, or else panels. Return the series, and each panel with its rows."""
    if rows.empty:
        raise ValueError("There is no curve to draw, because the data has no rows.")
    facets = SeriesSplit.by(rows, ["class"] if "class" in rows else [], sort=False)
    if len(split) == 1:
        split, facets = facets, SeriesSplit.whole(len(rows))
    beside = _is_busy(split) * (2 + 2 * (len(split) > 12))
    axes = panels(len(facets), (4.6, 4.4) if len(facets) == 1 else (3.2, 3.2), ax, beside)
    for each, heading in zip(axes, facets.labels if len(facets) > 1 else (), strict=False):
        set_heading(each, heading)
    return split, list(zip(axes, facets.members, strict=True))


def _is_busy(split: SeriesSplit) -> bool:
    return len(split) > 6 and not split.is_crowd


def legend_place(split: SeriesSplit, inside: str, ax: "Axes | None") -> str | None:
    """A legend goes `inside` the panel, unless it is long and the figure is our own."""
    return None if _is_busy(split) and ax is None else inside


def _of_fit(fit: Any, compute: Callable[..., pd.DataFrame]) -> pd.DataFrame:
    """Judge a fit on its training rows. A row of several trials counts as that many rows."""
    fit = unresampled(fit)
    seen, keys = observed_rows(fit, compute.__name__), key_names(fit)
    rows = predicted_means(fit)
    if ".pred_class" in rows:
        columns = [n for n in rows if str(n).startswith(".pred_") and n != ".pred_class"]
        truth = rows.columns[len(keys)]
        return compute(_grouped(rows, keys), truth, *columns, case_weights=seen.weights)
    share, weights = seen.response, seen.weights
    is_binary = np.isin(share, (0, 1)).all()
    trials = np.ones(len(share)) if weights is None else weights
    events = share * trials
    is_counted = ((share >= 0) & (share <= 1)).all() and np.allclose(events, events.round())
    if not (is_binary or is_counted):
        raise ValueError(
            f"This plot needs a fit to two classes, but `{seen.response_name}` has other values "
            "than 0 and 1. For a numeric response, try `observed_predicted`."
        )
    rows = rows[[*keys, ".fitted"]].assign(**{".event": share == 1})
    if not is_binary:
        rows = pd.concat([rows.assign(**{".event": flag}) for flag in (True, False)])
        weights = np.concatenate([events, trials - events])
    return compute(_grouped(rows, keys), ".event", ".fitted", event=True, case_weights=weights)


def _grouped(rows: pd.DataFrame, keys: list[Any]) -> Any:
    return rows.groupby(keys, observed=True, dropna=False) if keys else rows


def _read(curve: pd.DataFrame, kind: CurveKind) -> SeriesRows:
    start = ".n" if kind.x == _TESTED else ".threshold"  # The first of its own columns.
    if kind.y not in curve or start not in curve:
        raise ValueError(
            f"This frame is not such a curve, which has `{start}` and `{kind.y}`. "
            "To compute one, name the `truth` column and then the probability columns."
        )
    keys = [name for name in columns_before(curve, start) if name != ".level"]
    x, y = (as_numbers(column(curve, name), name) for name in (kind.x, kind.y))
    columns = {"x": 1 - x if kind.x == "specificity" else x, "y": y}
    levels = {"class": curve[".level"].array} if ".level" in curve else {}
    return table(columns | levels), SeriesSplit.by(curve, keys, sort=False)


def _draw(
    rows: pd.DataFrame, split: SeriesSplit, kind: CurveKind, mark_chance: Any, ax: "Axes | None"
) -> "Axes | Figure":
    split, parts = class_panels(rows, split, ax)
    for each, members in parts:
        x, y = rows["x"].to_numpy()[members], rows["y"].to_numpy()[members]
        draw_lines(each, x, y, split.take(members))
        mark_chance(each, y[-1] if len(split) == 1 else None)
        label_axes(each, kind.x_label, kind.y_label)
    has_areas = kind.x != _TESTED and len(parts) == 1 and not split.is_crowd
    labels = _with_areas(x, y, split) if has_areas else None
    axes, place = [each for each, _ in parts], legend_place(split, kind.legend_place, ax)
    return with_legend(axes, split, place, points=False, labels=labels)


def _with_areas(x: Floats, y: Floats, split: SeriesSplit) -> list[str]:
    labels = []
    for label, rows in zip(split.labels, split.members, strict=True):
        area = abs(np.diff(x[rows]) @ (y[rows][1:] + y[rows][:-1]) / 2)
        text = f"AUC {area:.3f}" if np.isfinite(area) else "undefined"
        labels.append(f"{shortened(label, 30)} ({text})" if label else text)
    return labels


@_curve_plot("specificity", "sensitivity", "1 - specificity", "Sensitivity", "lower right")
def roc_curve(ax: "Axes", last: float | None) -> None:
    """Draw sensitivity against 1 - specificity, with each curve's area in the legend."""
    frame_square(ax, 0, 1)


@_curve_plot("recall", "precision", "Recall", "Precision", "lower left")
def pr_curve(ax: "Axes", last: float | None) -> None:
    """Draw precision against recall, with each curve's area in the legend."""
    # Chance is the share of events, which is the precision at the end, and differs by curve.
    if last is not None:
        ax.axhline(last, **GUIDE)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")


@_curve_plot(_TESTED, ".percent_found", "% tested", "% of events found", "lower right")
def gain_curve(ax: "Axes", last: float | None) -> None:
    """Draw the share of events found against the share of rows tested, highest scores first."""
    frame_square(ax, 0, 100)


@_curve_plot(_TESTED, ".lift", "% tested", "Lift", "upper right")
def lift_curve(ax: "Axes", last: float | None) -> None:
    """Draw how many times better than chance the highest scores are at finding events."""
    ax.axhline(1, **GUIDE)
    ax.set_xlim(-2, 102)
