"""The kinds of metric, as an editor sees them. `P` stands for a metric's own options.

Python's types allow no keyword-only parameter beside `P`, so the shared options are declared
as ordinary ones. A call must still name them.
"""

import functools
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, Concatenate, Generic, Literal, ParamSpec, overload

import pandas as pd

from broompy.metrics.engine.arithmetic import Arithmetic, Task
from broompy.metrics.engine.classes import EventLevel
from broompy.metrics.engine.metric import Direction, Metric, MetricKind, options_of
from broompy.metrics.engine.request import MetricData, MetricValues, NameOrValues

P = ParamSpec("P")


class NumericMetric(Metric, Generic[P]):
    """A metric of true and estimated numbers."""

    if TYPE_CHECKING:

        def __call__(  # type: ignore[override]
            self, data: MetricData = None, truth: NameOrValues = None,
            estimate: NameOrValues = None, na_rm: bool = True, case_weights: NameOrValues = None,
            *args: P.args, **options: P.kwargs,
        ) -> pd.DataFrame: ...  # fmt: skip

        def _vec(
            self, truth: MetricValues, estimate: MetricValues, na_rm: bool = True,
            case_weights: MetricValues | None = None, *args: P.args, **options: P.kwargs,
        ) -> float: ...  # fmt: skip


class ClassMetric(Metric, Generic[P]):
    """A metric of true classes, and of predicted classes or their probabilities."""

    if TYPE_CHECKING:

        @overload  # type: ignore[override]
        def __call__(
            self, data: MetricData = None, truth: NameOrValues = None,
            estimate: NameOrValues = None, event_level: EventLevel | None = None,
            event: Hashable = None, na_rm: bool = True, case_weights: NameOrValues = None,
            *args: P.args, **options: P.kwargs,
        ) -> pd.DataFrame: ...  # fmt: skip
        @overload
        def __call__(
            self, data: MetricData, truth: NameOrValues, first: NameOrValues, second: NameOrValues,
            /, *columns: NameOrValues, **options: object,
        ) -> pd.DataFrame: ...  # fmt: skip
        def __call__(self, *args: Any, **options: Any) -> Any: ...  # type: ignore[misc]

        @overload
        def _vec(
            self, truth: MetricValues, estimate: MetricValues, *, estimator: Literal["per_class"],
            event: Hashable = None, na_rm: bool = True, case_weights: MetricValues | None = None,
            **options: float | None,
        ) -> pd.Series: ...  # fmt: skip
        @overload
        def _vec(
            self, truth: MetricValues, estimate: MetricValues,
            event_level: EventLevel | None = None, event: Hashable = None, na_rm: bool = True,
            case_weights: MetricValues | None = None, *args: P.args, **options: P.kwargs,
        ) -> float: ...  # fmt: skip
        def _vec(self, *args: Any, **options: Any) -> Any: ...


@overload
def planned(
    kind: Literal["numeric"], direction: Direction, **traits: Any
) -> Callable[[Callable[P, Arithmetic]], NumericMetric[P]]: ...
@overload
def planned(
    kind: Literal["class", "probability"], direction: Direction, **traits: Any
) -> Callable[[Callable[Concatenate[Task, P], Arithmetic]], ClassMetric[P]]: ...
def planned(kind: MetricKind, direction: Direction, **traits: Any) -> Any:
    """Decorate a function that plans the arithmetic, and whose keywords are the options."""

    def define(plan: Callable[..., Arithmetic]) -> object:
        make: type[Metric] = NumericMetric if kind == "numeric" else ClassMetric
        metric = make(plan.__name__, kind, direction, plan, options_of(plan), **traits)
        return functools.update_wrapper(metric, plan, assigned=["__doc__", "__module__"])

    return define
