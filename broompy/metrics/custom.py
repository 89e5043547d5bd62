"""Make a metric from a plain function, which then sees one group's complete rows at a time."""

import functools
import inspect
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import strict
from broompy.frames.typing import Floats
from broompy.metrics.engine.arithmetic import Arithmetic, Task
from broompy.metrics.engine.mergeable import Statistic
from broompy.metrics.engine.metric import Direction, Metric, MetricKind
from broompy.metrics.engine.ranking import Runs, group_order
from broompy.metrics.engine.scored_rows import ScoredRows
from broompy.metrics.engine.signatures import ClassMetric, NumericMetric

PlainFunction = Callable[..., float]
Arguments = Callable[[ScoredRows], tuple[Any, Any]]

# yardstick's name, and scikit-learn's.
_WEIGHT_NAMES = ("case_weights", "sample_weight")


@strict
def new_numeric_metric(
    function: PlainFunction, *, direction: Direction, name: str | None = None
) -> NumericMetric[...]:
    """Make a metric from `function(truth, estimate)`, which gets arrays and returns a number.

    The metric handles columns, missing values and groups, and can join a `metric_set`.
    `direction` is "minimize", "maximize" or "zero". The function's further keywords become
    options; one called `case_weights` or `sample_weight` receives the weights.

    Examples
    --------
    >>> def max_error(truth, estimate):
    ...     return abs(truth - estimate).max()
    >>> new_numeric_metric(max_error, direction="minimize")([1, 2, 4], [1, 3, 2])
         .metric .estimator  .estimate
    0  max_error   standard        2.0
    """
    return _new_metric("numeric", _numeric_plan, function, direction, name)


@strict
def new_class_metric(
    function: PlainFunction, *, direction: Direction, name: str | None = None
) -> ClassMetric[...]:
    """Like `new_numeric_metric`, for a function of two arrays of labels.

    A parameter called `event` receives the label of the event.

    Examples
    --------
    >>> def misses(truth, estimate, event):
    ...     return ((truth == event) & (estimate != event)).sum()
    >>> new_class_metric(misses, direction="minimize")([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
      .metric .estimator  .estimate
    0  misses     binary        1.0
    """
    return _new_metric("class", _class_plan, function, direction, name)


@strict
def new_prob_metric(
    function: PlainFunction, *, direction: Direction, name: str | None = None
) -> ClassMetric[...]:
    """Like `new_numeric_metric`, for a function of the truth and the probabilities.

    With two classes it gets whether each row is the event, and the event's probability. With
    more, it gets each row's class as a column number, and a matrix with a column per class.

    Examples
    --------
    >>> def separation(is_event, chance):
    ...     return chance[is_event].mean() - chance[~is_event].mean()
    >>> new_prob_metric(separation, direction="maximize")([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.2])
          .metric .estimator  .estimate
    0  separation     binary       0.25
    """
    return _new_metric("probability", _probability_plan, function, direction, name)


def _new_metric(
    kind: MetricKind,
    plan: Callable[..., Arithmetic],
    function: PlainFunction,
    direction: Direction,
    name: str | None,
) -> Any:
    if not callable(function) or isinstance(function, Metric):
        raise TypeError(f"Give a plain function of the truth and the estimate, not {function!r}.")
    options = [
        inspect.Parameter(parameter.name, parameter.KEYWORD_ONLY, default=parameter.default)
        for parameter in list(inspect.signature(function).parameters.values())[2:]
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        and parameter.name not in _WEIGHT_NAMES
    ]
    metric: Metric = (NumericMetric if kind == "numeric" else ClassMetric)(
        name or str(getattr(function, "__name__", "custom")),
        kind,
        direction,
        functools.partial(plan, function),
        options,
        undefined="the function returned NaN, or there are no complete rows",
        needs_memory=True,
    )
    metric.__doc__ = function.__doc__
    return metric


def _numeric_plan(function: PlainFunction, /, **options: Any) -> Arithmetic:
    return _arithmetic(function, lambda rows: (rows.truth, rows.estimate), options, "standard")


def _class_plan(function: PlainFunction, task: Task, /, **options: Any) -> Arithmetic:
    labels = pd.Series(task.classes.labels).to_numpy()
    wants_event = "event" in inspect.signature(function).parameters
    event = task.event_position(matters=wants_event)
    if wants_event:
        task.choose_estimator("binary")
        options["event"] = labels[event]

    def arguments(rows: ScoredRows) -> tuple[Any, Any]:
        return labels[rows.truth], labels[rows.estimate]

    return _arithmetic(function, arguments, options, task.pooled_estimator)


def _probability_plan(function: PlainFunction, task: Task, /, **options: Any) -> Arithmetic:
    event = task.event_position()

    def arguments(rows: ScoredRows) -> tuple[Any, Any]:
        if rows.n_classes > 2:
            return rows.truth.astype(np.intp), np.transpose(rows.scores)
        return rows.truth == event, rows.scores[event if task.classes.columns else 0]

    return _arithmetic(function, arguments, options, task.pooled_estimator)


def _arithmetic(
    function: PlainFunction, arguments: Arguments, options: dict[str, Any], estimator: str
) -> Arithmetic:
    parameters = inspect.signature(function).parameters
    weight_name = next((name for name in _WEIGHT_NAMES if name in parameters), None)

    def apply(rows: ScoredRows) -> Floats:
        if rows.weights is not None and weight_name is None:
            raise TypeError("To use case weights, give the function a `case_weights` parameter.")
        runs = Runs.of_groups(rows)
        # This makes copies, so the function can't change the caller's data.
        rows = rows.select(group_order(rows))
        values = np.full(rows.n_groups, np.nan)
        for group in np.flatnonzero(runs.sizes):
            own = rows.select(slice(runs.starts[group], runs.starts[group] + runs.sizes[group]))
            weights = {weight_name: own.weights} if weight_name else {}
            value = function(*arguments(own), **options, **weights)
            if not isinstance(value, Real):
                raise TypeError(f"A metric's function must return one number, not {value!r}.")
            values[group] = value
        return values

    return Arithmetic([Statistic(apply)], np.asarray, estimator)
