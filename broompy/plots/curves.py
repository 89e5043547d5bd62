"""ROC, precision-recall, gain and lift curves."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from broompy import metrics
from broompy.arguments import strict
from broompy.frames.columns import as_numbers
from broompy.frames.sources import as_frame, column
from broompy.frames.tables import table
from broompy.frames.typing import Floats
from broompy.plots.canvas import GUIDE, finished, label_axes, panels, set_heading, shortened
from broompy.plots.marks import draw_legend, draw_lines
from broompy.plots.observations import observations_of, predicted_means, unresampled
from broompy.plots.series import Rows, Split, columns_before, is_frame, key_names, stack_models

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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


class Layout(NamedTuple):
    """How a kind of curve is drawn. `start` is the first of its table's own columns."""

    start: str
    x: str
    y: str
    x_label: str
    y_label: str
    legend_place: str
    has_area: bool = False


def _curve_plot(layout: Layout) -> Callable[[Callable[..., None]], Callable[..., Any]]:
    """Decorate a function that marks the level of chance, making it the plot of that name."""

    def define(mark_chance: Callable[..., None]) -> Callable[..., Any]:
        name = mark_chance.__name__
        compute = getattr(metrics, name)

        def plot(
            data: Any = None,
            truth: Any = None,
            *columns: Any,
            estimate: Any = None,
            event: Any = None,
            event_level: str | None = None,
            case_weights: Any = None,
            ax: "Axes | None" = None,
        ) -> Any:
            given = {"estimate": estimate, "event": event, "event_level": event_level}
            given = {
                n: v for n, v in (given | {"case_weights": case_weights}).items() if v is not None
            }

            def read(x: Any) -> Rows:
                if truth is not None or given:
                    return _read(compute(x, truth, *columns, **given), layout)
                return _read(as_frame(x) if is_frame(x) else _of_fit(x, compute), layout)

            is_one_call = (truth is not None or given) and not isinstance(data, dict)
            return _draw(
                *(read(data) if is_one_call else stack_models(data, read)), layout, mark_chance, ax
            )

        plot.__name__ = plot.__qualname__ = name
        plot.__doc__ = f"{mark_chance.__doc__}{_CALL.format(name=name)}"
        return strict(plot)

    return define


def _of_fit(fit: Any, compute: Callable[..., pd.DataFrame]) -> pd.DataFrame:
    """Judge a fit on its training rows. A row of several trials counts as that many rows."""
    fit = unresampled(fit)
    seen, keys = observations_of(fit), key_names(fit)
    rows = predicted_means(fit)
    if ".pred_class" in rows:
        columns = [n for n in rows if str(n).startswith(".pred_") and n != ".pred_class"]
        truth = rows.columns[len(keys)]
        return compute(_grouped(rows, keys), truth, *columns, case_weights=seen.weights)
    share, weights = seen.response, seen.weights
    is_binary = np.isin(share, (0, 1)).all()
    trials = np.ones(len(share)) if weights is None else weights
    events = share * trials
    if not is_binary and (
        ((share < 0) | (share > 1)).any() or not np.allclose(events, events.round())
    ):
        raise ValueError(
            f"This curve needs a fit to two classes, but `{seen.response_name}` has other values "
            "than 0 and 1. For a numeric response, try `observed_predicted`."
        )
    rows = rows[[*keys, ".fitted"]].assign(**{".event": share == 1})
    if not is_binary:
        rows = pd.concat([rows.assign(**{".event": flag}) for flag in (True, False)])
        weights = np.concatenate([events, trials - events])
    return compute(_grouped(rows, keys), ".event", ".fitted", event=True, case_weights=weights)


def _grouped(rows: pd.DataFrame, keys: list[Any]) -> Any:
    return rows.groupby(keys, observed=True, dropna=False) if keys else rows


def _read(curve: pd.DataFrame, layout: Layout) -> Rows:
    if layout.y not in curve or layout.start not in curve:
        raise ValueError(
            f"This frame is not such a curve, which has `{layout.start}` and `{layout.y}`. "
            "To compute one, name the `truth` column and then the probability columns."
        )
    keys = [name for name in columns_before(curve, layout.start) if name != ".level"]
    x, y = (as_numbers(column(curve, name), name) for name in (layout.x, layout.y))
    columns = {"x": 1 - x if layout.x == "specificity" else x, "y": y}
    levels = {"class": curve[".level"].array} if ".level" in curve else {}
    return table(columns | levels), Split.by(curve, keys, sort=False)


def _draw(
    rows: pd.DataFrame, split: Split, layout: Layout, mark_chance: Any, ax: "Axes | None"
) -> Any:
    if rows.empty:
        raise ValueError("There is no curve to draw, because the data has no rows.")
    facets = Split.by(rows, ["class"] if "class" in rows else [], sort=False)
    if len(split) == 1:
        split, facets = facets, Split.whole(len(rows))
    is_busy = len(split) > 6 and not split.is_crowd
    axes = panels(len(facets), (4.6 + 2 * is_busy, 4.4) if len(facets) == 1 else (3.2, 3.2), ax)
    for each, heading, members in zip(axes, facets.labels, facets.members, strict=True):
        x, y, own = (
            rows["x"].to_numpy()[members],
            rows["y"].to_numpy()[members],
            split.take(members),
        )
        draw_lines(each, x, y, own)
        mark_chance(each, y[-1] if len(split) == 1 else None)
        label_axes(each, layout.x_label, layout.y_label)
        if len(facets) > 1:
            set_heading(each, heading)
        else:
            labels = _with_areas(x, y, own) if layout.has_area and not own.is_crowd else None
            place = None if is_busy and ax is None else layout.legend_place
            draw_legend(each, own, points=False, place=place, labels=labels)
    if len(facets) > 1:
        draw_legend(finished(axes), split, points=False, place="outside right upper")
    return finished(axes)


def _with_areas(x: Floats, y: Floats, split: Split) -> list[str]:
    labels = []
    for label, rows in zip(split.labels, split.members, strict=True):
        area = abs(np.diff(x[rows]) @ (y[rows][1:] + y[rows][:-1]) / 2)
        text = f"AUC {area:.3f}" if np.isfinite(area) else "undefined"
        labels.append(f"{shortened(label, 30)} ({text})" if label else text)
    return labels


def _frame_square(ax: "Axes", top: float) -> None:
    limits = (-0.02 * top, 1.02 * top)
    ax.set(xlim=limits, ylim=limits, aspect="equal")


@_curve_plot(
    Layout(
        ".threshold",
        "specificity",
        "sensitivity",
        "1 - specificity",
        "Sensitivity",
        "lower right",
        True,
    )
)
def roc_curve(ax: "Axes", last: float | None) -> None:
    """Draw sensitivity against 1 - specificity, with each curve's area in the legend."""
    ax.plot([0, 1], [0, 1], **GUIDE)
    _frame_square(ax, 1)


@_curve_plot(Layout(".threshold", "recall", "precision", "Recall", "Precision", "lower left", True))
def pr_curve(ax: "Axes", last: float | None) -> None:
    """Draw precision against recall, with each curve's area in the legend."""
    # Chance is the share of events, which is the precision at the end, and differs by curve.
    if last is not None:
        ax.axhline(last, **GUIDE)
    _frame_square(ax, 1)


@_curve_plot(
    Layout(
        ".n", ".percent_tested", ".percent_found", "% tested", "% of events found", "lower right"
    )
)
def gain_curve(ax: "Axes", last: float | None) -> None:
    """Draw the share of events found against the share of rows tested, highest scores first."""
    ax.plot([0, 100], [0, 100], **GUIDE)
    _frame_square(ax, 100)


@_curve_plot(Layout(".n", ".percent_tested", ".lift", "% tested", "Lift", "upper right"))
def lift_curve(ax: "Axes", last: float | None) -> None:
    """Draw how many times better than chance the highest scores are at finding events."""
    ax.axhline(1, **GUIDE)
    ax.set_xlim(-2, 102)
