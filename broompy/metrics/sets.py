"""Combine metrics into one call, and make variants of them."""

import inspect
from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from broompy.arguments import listing, strict
from broompy.frames.columns import kind_of
from broompy.frames.partitions import as_partitions
from broompy.frames.tables import as_frame
from broompy.metrics.areas import roc_auc
from broompy.metrics.classification import accuracy, kap
from broompy.metrics.engine.classes import EventLevel
from broompy.metrics.engine.metric import Metric, Scorer
from broompy.metrics.engine.request import (
    Finder,
    MetricData,
    NameOrValues,
    is_name,
    score_columns,
    split_arguments,
)
from broompy.metrics.losses import mn_log_loss
from broompy.metrics.numeric import mae, rmse, rsq

M = TypeVar("M", bound=Metric)

# In a set, each metric checks an estimator for itself, and one that has none ignores it.
_ESTIMATOR = inspect.Parameter("estimator", inspect.Parameter.KEYWORD_ONLY, default=None)


class MetricSet(Scorer):
    """Metrics that are computed together. Make one with `metric_set`."""

    def __init__(self, metrics: Sequence[Metric]) -> None:
        self.metrics, self.__name__ = tuple(metrics), "metric_set"
        self.options = {k: v for metric in metrics for k, v in metric.options.items()}
        if metrics[0].kind != "numeric":
            self.options = {**self.options, "estimator": _ESTIMATOR}

    def __repr__(self) -> str:
        return f"metric_set({', '.join(metric.name for metric in self.metrics)})"


def metric_set(*metrics: Scorer) -> MetricSet:
    """Combine metrics into one function, which reads the data once and stacks their rows.

    The metrics are all numeric, or any mix of class and probability metrics. A mixed set is
    called as `(data, truth, probability columns, estimate=predicted class)`, and lists its class
    metrics first. An option goes to each metric that takes it.

    Examples
    --------
    >>> metric_set(rmse, mae)([1, 2, 4], [1, 3, 2])
      .metric .estimator  .estimate
    0    rmse   standard   1.290994
    1     mae   standard   1.000000
    """
    if not metrics:
        raise TypeError("`metric_set` needs at least one metric.")
    for given in metrics:
        if not isinstance(given, Scorer):
            raise TypeError(
                f"`metric_set` takes metrics such as `metrics.rmse`, not "
                f"`{getattr(given, '__name__', given)}`. Call a fairness metric with its column "
                "first, and make a plain function into a metric with `new_numeric_metric`, "
                "`new_class_metric` or `new_prob_metric`."
            )
    members = [metric for given in metrics for metric in given.metrics]
    numeric = [metric.name for metric in members if metric.kind == "numeric"]
    if 0 < len(numeric) < len(members):
        others = [metric.name for metric in members if metric.kind != "numeric"]
        raise TypeError(
            f"A set can't mix numeric metrics ({listing(numeric)}) with metrics for classes "
            f"({listing(others)}). Make a set of each."
        )
    return MetricSet(sorted(members, key=lambda metric: metric.kind == "probability"))


def metric_tweak(name: str, metric: M, /, **options: object) -> M:
    """Return a metric with a new name and some of its options fixed.

    Examples
    --------
    >>> from broompy.metrics import f_meas
    >>> f2 = metric_tweak("f2", f_meas, beta=2)
    >>> f2([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
      .metric .estimator  .estimate
    0      f2     binary   0.666667
    """
    if not isinstance(name, str) or not isinstance(metric, Metric):
        raise TypeError('Give a name and then a metric: `metric_tweak("f2", f_meas, beta=2)`.')
    return metric._tweaked(name, options)


@strict
def metrics(
    data: MetricData = None,
    truth: NameOrValues = None,
    *columns: NameOrValues,
    estimate: NameOrValues = None,
    event: Hashable = None,
    event_level: EventLevel | None = None,
    na_rm: bool = True,
    case_weights: NameOrValues = None,
) -> pd.DataFrame:
    """Return the usual metrics for the kind of outcome.

    For numbers these are `rmse`, `rsq` and `mae`. For classes they are `accuracy` and `kap`, and
    `mn_log_loss` and `roc_auc` if probability columns follow the estimate. Classes coded as
    numbers count as numbers, unless probabilities or the event are given, or one column is a
    Categorical.

    Examples
    --------
    >>> metrics([1, 2, 4], [1, 3, 2])
      .metric .estimator  .estimate
    0    rmse   standard   1.290994
    1     rsq   standard   0.107143
    2     mae   standard   1.000000
    """
    data, truth, later = split_arguments(data, truth, *columns)
    if estimate is None and later:
        estimate, *later = later
    if truth is None or estimate is None:
        raise TypeError("Give `truth` and `estimate`, as column names or as values.")
    data, frame = _with_template(data, [truth, estimate, *score_columns(later), case_weights])
    events = {"event": event, "event_level": event_level}
    options: dict[str, Any] = {name: value for name, value in events.items() if value is not None}
    if later:
        chosen = metric_set(accuracy, kap, mn_log_loss, roc_auc)
    elif options or _holds_classes(frame, truth, estimate):
        chosen = metric_set(accuracy, kap)
    else:
        chosen = metric_set(rmse, rsq, mae)
    options |= {"estimate": estimate, "na_rm": na_rm, "case_weights": case_weights}
    return chosen(data, truth, *later, **options)


def _with_template(data: Any, wanted: list[Any]) -> tuple[Any, pd.DataFrame | None]:
    """Return the data, read now if it can be read only once, and a frame with its dtypes."""
    if data is None:
        return None, None
    if isinstance(data, DataFrameGroupBy):
        return data, data.obj
    if (partitions := as_partitions(data)) is not None:
        return data, partitions.template
    frame = as_frame(data, only=[name for name in wanted if is_name(name)] or None)
    return frame, frame


def _holds_classes(frame: pd.DataFrame | None, truth: Any, estimate: Any) -> bool:
    finder = Finder(frame)
    truth, estimate = finder.find(truth, "truth")[0], finder.find(estimate, "estimate")[0]
    return kind_of(truth) in ("logical", "text", "factor") or kind_of(estimate) == "factor"
