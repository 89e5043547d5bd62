"""What every metric shares: the shape of a call, and the steps from data to estimates."""

import inspect
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from broompy.arguments import listing, strict
from broompy.metrics.engine.accumulation import Accumulated, RowSource, open_source
from broompy.metrics.engine.arithmetic import Arithmetic, ByClass
from broompy.metrics.engine.classes import EventLevel
from broompy.metrics.engine.output import Estimates, result_table, warn_if_undefined
from broompy.metrics.engine.request import MetricData, NameOrValues, request_of

MetricKind = Literal["numeric", "class", "probability"]
Direction = Literal["minimize", "maximize", "zero"]
MetricOptions = Mapping[str, inspect.Parameter]

NO_ROWS = "there are no complete rows of positive weight, or some values are infinite"
_OF_THE_CALL, _OF_THE_EVENT = {"na_rm", "case_weights"}, {"event", "event_level"}


class Scorer:
    """A metric or a set of metrics, called as `scorer(data, truth, estimate, ...)`."""

    metrics: Sequence["Metric"]
    options: MetricOptions

    def __call__(
        self,
        data: MetricData = None,
        truth: NameOrValues = None,
        *columns: NameOrValues,
        estimate: NameOrValues = None,
        **options: object,
    ) -> pd.DataFrame:
        """Return `.metric`, `.estimator` and `.estimate`, after any group keys."""
        return result_table(*self._evaluate(data, truth, columns, estimate, options))

    @property
    def __signature__(self) -> inspect.Signature:
        return _signature(["data", "truth", "estimate"], None, self.options)

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        """Make `help` show the signature, as it does for a function."""
        return self

    def _evaluate(
        self, data: Any, truth: Any, columns: Sequence[Any], estimate: Any, options: dict[str, Any]
    ) -> tuple[list[Estimates], RowSource]:
        options = checked_options(self.options, options)
        pairs = [(m, m._settings(options, alone=m is self)) for m in self.metrics]
        data, request = request_of(
            {metric.kind for metric in self.metrics},
            [data, truth, *columns],
            estimate,
            weights=options.get("case_weights"),
            by=tuple(dict.fromkeys(metric.by for metric in self.metrics if metric.by)),
            event=next((own["event"] for _, own in pairs if own.get("event") is not None), None),
        )
        source = open_source(data, request, [m.name for m, own in pairs if m._in_memory(own)])
        if source.keys is not None and (both := set(request.by) & set(source.keys.columns)):
            raise ValueError(f"The metric compares {listing(both)}, so don't also group by it.")
        plans = [metric._arithmetic(source, own) for metric, own in pairs]
        statistics = list(dict.fromkeys(s for plan in plans for s in plan.statistics))
        found = dict(zip(statistics, source.summarise(statistics), strict=True))
        with np.errstate(all="ignore"):
            results = [
                metric._finish(plan, [found[s] for s in plan.statistics], options)
                for metric, plan in zip(self.metrics, plans, strict=True)
            ]
        warn_if_undefined(results, source)
        return results, source


class Metric(Scorer):
    """One metric. `direction` says whether to "minimize" or "maximize" it, or aim for "zero".

    `plan` makes the arithmetic from the metric's own options, after a `Task` unless it is numeric.
    `undefined` says when there is no value. `needs_memory`, which may depend on the options, says
    whether all the rows must be seen at once.
    """

    def __init__(
        self,
        name: str,
        kind: MetricKind,
        direction: Direction,
        plan: Callable[..., Arithmetic],
        own_options: Iterable[inspect.Parameter],
        *,
        undefined: str = NO_ROWS,
        needs_memory: Callable[[Mapping[str, Any]], bool] | bool = False,
        by: str | None = None,
    ) -> None:
        self.name = self.__name__ = self.__qualname__ = name
        self.kind, self.direction, self.by, self.undefined = kind, direction, by, undefined
        self._plan, self._needs_memory = plan, needs_memory
        shared = [p for p in _SHARED if kind != "numeric" or p.name in _OF_THE_CALL]
        self.options = {option.name: option for option in [*own_options, *shared]}
        self._fixed: Mapping[str, Any] = {}

    @property
    def metrics(self) -> Sequence["Metric"]:  # type: ignore[override]
        """A metric is a set of one."""
        return [self]

    def __repr__(self) -> str:
        return f"<{self.kind} metric {self.name}: {self.direction}>"

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Like a function, one of our own metrics is pickled by its name.
        is_ours = getattr(sys.modules["broompy.metrics"], self.name, None) is self
        return self.name if is_ours else super().__reduce_ex__(protocol)

    def _tweaked(self, name: str, fixed: Mapping[str, Any]) -> Self:
        """Return this metric under another name, with some options no longer open."""
        if shared := {"truth", "estimate", *_OF_THE_CALL} & fixed.keys():
            raise TypeError(f"{listing(shared)} belongs to a call, so pass it with the data.")
        tweak = object.__new__(type(self))
        Metric.__init__(tweak, name, self.kind, self.direction, self._run_plan, [], by=self.by)
        tweak.undefined, tweak._needs_memory = self.undefined, self._in_memory
        taken = {*fixed, *(_OF_THE_EVENT if _OF_THE_EVENT & fixed.keys() else ())}
        tweak.options = {k: v for k, v in self.options.items() if k not in taken}
        tweak._fixed = {**self._fixed, **checked_options(self.options, fixed)}
        return tweak

    def _run_plan(self, *task: Any, **options: Any) -> Arithmetic:
        """Call the plan. Unlike the plan itself, this method can be pickled."""
        return self._plan(*task, **options)

    def _settings(self, options: Mapping[str, Any], *, alone: bool) -> dict[str, Any]:
        """Pick this metric's options from a call's, and add those that a tweak has fixed."""
        own = {k: v for k, v in options.items() if k in self.options and k not in _OF_THE_CALL}
        # Probability metrics have no micro average, so in a set they keep their default.
        if not alone and self.kind == "probability" and own.get("estimator") == "micro":
            del own["estimator"]
        return {**(own if alone else checked_options(self.options, own)), **self._fixed}

    def _in_memory(self, settings: Mapping[str, Any]) -> bool:
        return self._needs_memory(settings) if callable(self._needs_memory) else self._needs_memory

    def _arithmetic(self, source: RowSource, settings: dict[str, Any]) -> Arithmetic:
        """Plan the arithmetic, now that the classes are known."""
        if self.kind == "numeric":
            return self._plan(**settings)
        of_scores = self.kind == "probability"
        task = source.task(settings.get("event"), settings.get("event_level"), of_scores=of_scores)
        plan = self._plan(task, **{k: v for k, v in settings.items() if k not in _OF_THE_EVENT})
        return plan._replace(statistics=[s._replace(of_scores=of_scores) for s in plan.statistics])

    def _finish(
        self, plan: Arithmetic, summaries: Sequence[Accumulated], options: Mapping[str, Any]
    ) -> Estimates:
        found = plan.finish(*(summary.value for summary in summaries))
        values, undefined = found if isinstance(found, ByClass) else (found, None)
        values, excused = np.array(values, dtype=np.float64), None
        if not options.get("na_rm", True):
            excused = summaries[0].incomplete
            values[excused] = np.nan
        return Estimates(
            self.name, plan.estimator, values, undefined, self.undefined, self.by, excused
        )

    @property
    def _vec(self) -> Any:
        def vector(truth: Any, estimate: Any, **options: Any) -> Any:
            (result,), source = self._evaluate(None, truth, (), estimate, options)
            if source.classes and result.values.ndim == 2:
                labels = pd.Index(source.classes.labels, name=".level")
                return pd.Series(result.values[0], index=labels, name=self.name)
            return float(result.values[0])

        vector.__name__ = vector.__qualname__ = f"{self.name}_vec"
        vector.__module__ = "broompy.metrics"
        vector.__doc__ = f"Return `{self.name}` of two columns of values as a float."
        if "estimator" in self.options:
            vector.__doc__ += '\n\nWith `estimator="per_class"`, return a Series indexed by class.'
        signature = _signature(["truth", "estimate"], inspect.Parameter.empty, self.options)
        vars(vector)["__signature__"] = signature
        return vector


def options_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """Return a function's keyword-only parameters."""
    return [p for p in inspect.signature(function).parameters.values() if p.kind == p.KEYWORD_ONLY]


def _shared(
    *,
    event: Hashable = None,
    event_level: EventLevel | None = None,
    na_rm: bool = True,
    case_weights: object = None,
) -> None: ...


_SHARED = options_of(_shared)


def checked_options(known: MetricOptions, given: Mapping[str, Any]) -> dict[str, Any]:
    """Hold options to their names and annotations, as `strict` does for a function."""

    def accept(**options: Any) -> dict[str, Any]:
        return options

    if not given:
        return {}
    # These are named only so that a misspelling of one gets the right suggestion.
    columns = ["truth"] if "estimator" in given else ["truth", "estimate"]
    vars(accept)["__signature__"] = _signature(columns, None, known)
    return strict(accept)(**given)


def _signature(leading: list[str], default: object, options: MetricOptions) -> inspect.Signature:
    make = inspect.Parameter
    first = [make(name, make.POSITIONAL_OR_KEYWORD, default=default) for name in leading]
    return inspect.Signature([*first, *(p for p in options.values() if p.name not in leading)])
