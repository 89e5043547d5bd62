"""Curves: a row for each threshold at which the predictions change."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from broompy.arguments import strict
from broompy.frames.groups import keyed_table
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.metrics.areas import for_each_class, steps_for
from broompy.metrics.engine.accumulation import RowSource, open_source
from broompy.metrics.engine.arithmetic import NEVER_TRUE, ONE_SIDED
from broompy.metrics.engine.classes import EventLevel
from broompy.metrics.engine.mergeable import Statistic
from broompy.metrics.engine.output import Estimates, class_column, warn_if_undefined
from broompy.metrics.engine.ranking import Runs, Steps
from broompy.metrics.engine.request import MetricData, NameOrValues, request_of
from broompy.metrics.engine.scored_rows import ScoredRows


class Curve(NamedTuple):
    """Every group's points, one group after another, and the groups that have no true curve."""

    columns: dict[str, Floats]
    sizes: Integers
    undefined: Booleans


class CurveFunction(Protocol):
    """The call of a curve, which is that of a probability metric."""

    def __call__(
        self, data: MetricData = None, truth: NameOrValues = None, *columns: NameOrValues,
        estimate: NameOrValues = None, event: Hashable = None,
        event_level: EventLevel | None = None, na_rm: bool = True,
        case_weights: NameOrValues = None,
    ) -> pd.DataFrame: ...  # fmt: skip


def curve_function(
    undefined: str, *, skips_zero_weights: bool
) -> Callable[[Callable[[Steps], Curve]], CurveFunction]:
    """Decorate a function of one class's steps, giving it the call of a probability metric."""

    def define(draw: Callable[[Steps], Curve]) -> CurveFunction:
        name = draw.__name__

        def draw_all(rows: ScoredRows, event: int) -> list[Curve]:
            rows = rows.counted() if skips_zero_weights else rows
            if rows.n_classes == 2:
                return [draw(steps_for(rows, event))]
            return for_each_class(rows, draw)

        def curve(
            data: MetricData = None,
            truth: NameOrValues = None,
            *columns: NameOrValues,
            estimate: NameOrValues = None,
            event: Hashable = None,
            event_level: EventLevel | None = None,
            na_rm: bool = True,
            case_weights: NameOrValues = None,
        ) -> pd.DataFrame:
            if columns and estimate is not None:
                raise TypeError("Give the probabilities after `truth` or as `estimate`, not both.")
            data, request = request_of(
                {"probability"},
                [data, truth, *columns],
                estimate,
                weights=case_weights,
                event=event,
            )
            source = open_source(data, request, [name])
            assert source.classes
            position = source.task(event, event_level, of_scores=True).event_position()
            ((curves, incomplete),) = source.summarise([Statistic(draw_all, None, (position,))])
            if not na_rm and incomplete.any():
                raise ValueError("A curve can't include missing values. Pass `na_rm=True`.")
            flags = np.zeros((len(incomplete), len(source.classes)), dtype=bool)
            flags[:, position : position + len(curves)] = np.transpose(
                [c.undefined for c in curves]
            )
            values = np.where(flags.any(axis=1), np.nan, 0)
            warn_if_undefined([Estimates(name, "", values, flags, undefined)], source)
            return _curve_table(curves, source)

        curve.__name__ = curve.__qualname__ = name
        curve.__doc__ = draw.__doc__
        return strict(curve)

    return define


def _curve_table(curves: list[Curve], source: RowSource) -> pd.DataFrame:
    """Stack the curves by group, and within each group by class."""
    sizes = np.array([curve.sizes for curve in curves])
    columns: dict[str, Any] = curves[0].columns
    if len(curves) > 1:
        assert source.classes
        columns = {name: np.concatenate([c.columns[name] for c in curves]) for name in columns}
        if source.keys is not None:
            by_class, by_group = Runs.of(sizes.ravel()), Runs.of(sizes.T.ravel())
            moved = by_class.starts.reshape(sizes.shape).T.ravel() - by_group.starts
            order = np.arange(sizes.sum()) + by_group.spread(moved)
            columns = {name: values.take(order) for name, values in columns.items()}
        levels = np.tile(np.arange(len(curves)), sizes.shape[1]).repeat(sizes.T.ravel())
        columns = {".level": class_column(source.classes, levels), **columns}
    return keyed_table(source.keys, np.arange(sizes.shape[1]).repeat(sizes.sum(axis=0)), columns)


def _framed(runs: Runs, values: Any, first: float, last: float | None = None) -> Floats:
    """Put `first` before each group's values, and any `last` after them."""
    if len(runs.sizes) == 1:
        return np.concatenate([[first], values, [] if last is None else [last]], dtype=np.float64)
    if last is None:
        return np.insert(values.astype(np.float64, copy=False), runs.starts, first)
    places = np.column_stack([runs.starts, runs.starts + runs.sizes]).ravel()
    return np.insert(values, places, np.tile([first, last], len(runs.sizes)))


def _share(steps: Steps, counts: NDArray[Any]) -> Floats:
    return counts / steps.runs.spread(steps.runs.last(counts))


@curve_function(ONE_SIDED, skips_zero_weights=True)
def roc_curve(steps: Steps) -> Curve:
    """Return specificity and sensitivity at each `.threshold`, rising from -inf to inf.

    With more than two classes there is a curve for each `.level`. Where the truth never or always
    has the event, yardstick stops; here the undefined column is NaN, with a warning.

    Examples
    --------
    >>> roc_curve([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.2])
       .threshold  specificity  sensitivity
    0        -inf          0.0          1.0
    1         0.2          0.0          1.0
    2         0.4          0.5          1.0
    3         0.6          0.5          0.5
    4         0.9          1.0          0.5
    5         inf          1.0          0.0
    """
    runs = steps.runs
    backwards: Any = slice(None, None, -1)
    if len(runs.sizes) != 1:
        backwards = runs.spread(2 * runs.starts + runs.sizes - 1) - np.arange(runs.sizes.sum())
    columns = {
        ".threshold": _framed(runs, steps.threshold[backwards], -np.inf, np.inf),
        "specificity": _framed(runs, 1 - _share(steps, steps.others)[backwards], 0, 1),
        "sensitivity": _framed(runs, _share(steps, steps.events)[backwards], 1, 0),
    }
    return Curve(columns, runs.sizes + 2, runs.last(steps.events) * runs.last(steps.others) == 0)


@curve_function(NEVER_TRUE, skips_zero_weights=True)
def pr_curve(steps: Steps) -> Curve:
    """Return recall and precision at each `.threshold`, falling from inf.

    With more than two classes there is a curve for each `.level`.

    Examples
    --------
    >>> pr_curve([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.2])
       .threshold  recall  precision
    0         inf     0.0   1.000000
    1         0.9     0.5   1.000000
    2         0.6     0.5   0.500000
    3         0.4     1.0   0.666667
    4         0.2     1.0   0.500000
    """
    runs = steps.runs
    columns = {
        ".threshold": _framed(runs, steps.threshold, np.inf),
        "recall": _framed(runs, _share(steps, steps.events), 0),
        "precision": _framed(runs, steps.precision(), 1),
    }
    return Curve(columns, runs.sizes + 1, runs.last(steps.events) == 0)


def _gains(steps: Steps) -> Curve:
    runs, tested = steps.runs, steps.events + steps.others
    columns = {
        ".n": _framed(runs, tested, 0),
        ".n_events": _framed(runs, steps.events, 0),
        ".percent_tested": _framed(runs, _share(steps, tested) * 100, 0),
        ".percent_found": _framed(runs, _share(steps, steps.events) * 100, 0),
    }
    return Curve(columns, runs.sizes + 1, runs.last(steps.events) == 0)


@curve_function(NEVER_TRUE, skips_zero_weights=False)
def gain_curve(steps: Steps) -> Curve:
    """Return the percentage of events found as rows are tested, from the highest score down.

    With more than two classes there is a curve for each `.level`.

    Examples
    --------
    >>> gain_curve([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.2])
        .n  .n_events  .percent_tested  .percent_found
    0  0.0        0.0              0.0             0.0
    1  1.0        1.0             25.0            50.0
    2  2.0        1.0             50.0            50.0
    3  3.0        2.0             75.0           100.0
    4  4.0        2.0            100.0           100.0
    """
    return _gains(steps)


@curve_function(NEVER_TRUE, skips_zero_weights=False)
def lift_curve(steps: Steps) -> Curve:
    """Return how many times more events are found than by chance, from the highest score down.

    With more than two classes there is a curve for each `.level`.

    Examples
    --------
    >>> lift_curve([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.2])
        .n  .n_events  .percent_tested     .lift
    0  0.0        0.0              0.0       NaN
    1  1.0        1.0             25.0  2.000000
    2  2.0        1.0             50.0  1.000000
    3  3.0        2.0             75.0  1.333333
    4  4.0        2.0            100.0  1.000000
    """
    curve = _gains(steps)
    found = curve.columns.pop(".percent_found")
    curve.columns[".lift"] = found / curve.columns[".percent_tested"]
    return curve
