"""What every metric shares: the shape of a call, and the steps from data to estimates."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from broompy.arguments import check_choice, listing, suggest
from broompy.metrics.inputs import Request, is_name, score_columns
from broompy.metrics.recipes import ByClass, Recipe, Task
from broompy.metrics.results import Result, result_table, warn_if_undefined
from broompy.metrics.sources import Source, Summary, Tabulated, is_data, open_source

Kind = Literal["numeric", "class", "probability"]

DIRECTIONS = ("minimize", "maximize", "zero")
NO_ROWS = "there are no complete rows of positive weight, or some values are infinite"

_COMMON_OPTIONS: dict[str, Any] = {"na_rm": True, "case_weights": None}
_EVENT_OPTIONS: dict[str, Any] = {"event": None, "event_level": None}


class Scorer:
    """A metric or a set of metrics, called as `scorer(data, truth, estimate, ...)`."""

    metrics: Sequence["Metric"]
    options: Mapping[str, Any]

    def __call__(
        self,
        data: Any = None,
        truth: Any = None,
        *columns: Any,
        estimate: Any = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Return `.metric`, `.estimator` and `.estimate`, after any group keys."""
        data, truth, columns = split_arguments(data, truth, columns)
        return result_table(*self._evaluate(data, truth, columns, estimate, options))

    @property
    def __signature__(self) -> inspect.Signature:
        return _signature({"data": None, "truth": None, "estimate": None}, self.options)

    def _evaluate(
        self, data: Any, truth: Any, columns: Sequence[Any], estimate: Any, options: dict[str, Any]
    ) -> tuple[list[Result], Source]:
        check_options(options, self.options)
        na_rm = check_choice("na_rm", options.get("na_rm", True), [True, False])
        request = self._request(data, truth, columns, estimate, options)
        settings = [metric.settings(options, alone=metric is self) for metric in self.metrics]
        pairs = list(zip(self.metrics, settings, strict=True))
        source = open_source(data, request, [m.name for m, own in pairs if m.needs_memory(own)])
        if source.keys is not None and (both := set(request.by) & set(source.keys.columns)):
            raise ValueError(f"The metric compares {listing(both)}, so don't also group by it.")
        recipes = [metric.recipe(source, request, own) for metric, own in pairs]
        statistics = list(dict.fromkeys(s for recipe in recipes for s in recipe.statistics))
        summaries = dict(zip(statistics, source.summarise(statistics), strict=True))
        with np.errstate(all="ignore"):
            results = [
                metric.result(recipe, [summaries[s] for s in recipe.statistics], na_rm)
                for metric, recipe in zip(self.metrics, recipes, strict=True)
            ]
        warn_if_undefined(results, source)
        return results, source

    def _request(
        self, data: Any, truth: Any, columns: Sequence[Any], estimate: Any, options: dict[str, Any]
    ) -> Request:
        """Share out the columns after `truth` between the estimate and the probabilities."""
        kinds = {metric.kind for metric in self.metrics}
        if kinds == {"probability"}:
            columns, estimate = columns or [estimate] * (estimate is not None), None
        elif estimate is None and columns:
            estimate, *columns = columns
            if columns and "probability" not in kinds:
                raise TypeError("There is one `estimate` column, and options must be named.")
        if isinstance(data, Tabulated):
            if kinds != {"class"}:
                raise TypeError("Only class metrics can be computed from a confusion matrix.")
        elif truth is None or (estimate is None and kinds != {"probability"}):
            raise TypeError("Give `truth` and `estimate`, as column names or as values.")
        elif "probability" in kinds and not columns:
            raise TypeError(
                "Give the probability columns after `truth`, and any predicted class as "
                '`estimate=`: for example `(data, "y", ".pred_yes", estimate=".pred_class")`.'
            )
        events = [metric.fixed.get("event", options.get("event")) for metric in self.metrics]
        return Request(
            truth,
            estimate,
            score_columns(columns) if "probability" in kinds else (),
            options.get("case_weights"),
            tuple(dict.fromkeys(metric.by for metric in self.metrics if metric.by)),
            has_classes=kinds != {"numeric"},
            event=next((event for event in events if event is not None), None),
        )


class Metric(Scorer):
    """One metric. `direction` says whether to "minimize" or "maximize" it, or aim for "zero".

    `plan` makes the recipe from the metric's own options, after a `Task` unless it is numeric.
    `undefined` says when there is no value. `needs_memory` takes the options, and says whether
    the recipe must see all the rows at once.
    """

    def __init__(
        self,
        name: str,
        kind: Kind,
        direction: str,
        plan: Callable[..., Recipe],
        own_options: Mapping[str, Any],
        *,
        undefined: str = NO_ROWS,
        needs_memory: Callable[[Mapping[str, Any]], bool] | bool = False,
        by: str | None = None,
    ) -> None:
        self.name = self.__name__ = self.__qualname__ = name
        self.kind, self.by = kind, by
        self.direction = check_choice("direction", direction, DIRECTIONS)
        self._plan, self.undefined, self._needs_memory = plan, undefined, needs_memory
        self.options = {
            **own_options,
            **({} if kind == "numeric" else _EVENT_OPTIONS),
            **_COMMON_OPTIONS,
        }
        self.fixed: Mapping[str, Any] = {}

    @property
    def metrics(self) -> Sequence["Metric"]:  # type: ignore[override]
        """A metric is a set of one."""
        return [self]

    def __repr__(self) -> str:
        return f"<{self.kind} metric {self.name}: {self.direction}>"

    def __reduce_ex__(self, protocol: Any) -> Any:
        # Like a function, one of our own metrics is pickled by its name.
        home = sys.modules[self.__module__]
        is_ours = self.__module__.startswith(__package__) and vars(home).get(self.name) is self
        return self.name if is_ours else super().__reduce_ex__(protocol)

    def documented_by(self, function: Callable[..., Any]) -> "Metric":
        """Take the docstring and the home of the function that defines this metric."""
        self.__doc__, self.__module__ = function.__doc__, function.__module__
        # This is how `help`, doctest and editors find the source.
        self.__wrapped__ = function
        return self

    def tweaked(self, name: str, fixed: Mapping[str, Any]) -> "Metric":
        """Return this metric under another name, with some options no longer open."""
        tweak = Metric(
            name,
            self.kind,
            self.direction,
            self.run_plan,
            {},
            undefined=self.undefined,
            needs_memory=self.needs_memory,
            by=self.by,
        )
        taken = {*fixed, *(_EVENT_OPTIONS if _EVENT_OPTIONS.keys() & fixed else ())}
        tweak.options = {k: v for k, v in self.options.items() if k not in taken}
        tweak.fixed = {**self.fixed, **fixed}
        return tweak

    def run_plan(self, *task: Task, **options: Any) -> Recipe:
        """Call the plan. Unlike the plan itself, this method can be pickled."""
        return self._plan(*task, **options)

    def settings(self, options: Mapping[str, Any], *, alone: bool) -> dict[str, Any]:
        """Pick this metric's options from a call's, and add those that a tweak has fixed."""
        own = {k: v for k, v in options.items() if k in self.options and k not in _COMMON_OPTIONS}
        # Probability metrics have no micro average, so in a set they keep their default.
        if not alone and self.kind == "probability" and own.get("estimator") == "micro":
            del own["estimator"]
        return {**own, **self.fixed}

    def needs_memory(self, settings: Mapping[str, Any]) -> bool:
        """Whether all the rows must be seen at once."""
        return self._needs_memory(settings) if callable(self._needs_memory) else self._needs_memory

    def recipe(self, source: Source, request: Request, settings: dict[str, Any]) -> Recipe:
        """Plan the arithmetic, now that the classes are known."""
        if source.classes is None:
            return self._plan(**settings)
        own = {k: v for k, v in settings.items() if k not in _EVENT_OPTIONS}
        sizes = [len(levels) + 1 for levels in source.by_levels]
        subgroups = dict(zip(request.by, enumerate(sizes), strict=True))
        event, event_level = settings.get("event"), settings.get("event_level")
        task = Task(source.classes, source.weighted, event, event_level, subgroups)
        recipe = self._plan(task, **own)
        if self.kind == "class":
            return recipe
        return recipe._replace(statistics=[s._replace(of_scores=True) for s in recipe.statistics])

    def result(self, recipe: Recipe, summaries: Sequence[Summary], na_rm: bool) -> Result:
        """Finish the arithmetic."""
        found = recipe.finish(*(summary.value for summary in summaries))
        values, undefined = found if isinstance(found, ByClass) else (found, None)
        values, excused = np.array(values, dtype=np.float64), None
        if not na_rm:
            excused = summaries[0].incomplete
            values[excused] = np.nan
        return Result(
            self.name, recipe.estimator, values, undefined, self.undefined, self.by, excused
        )


def planned(kind: Kind, direction: str, **traits: Any) -> Callable[[Callable[..., Recipe]], Metric]:
    """Decorate a function that returns a recipe, and whose keywords are the metric's options."""

    def define(plan: Callable[..., Recipe]) -> Metric:
        metric = Metric(plan.__name__, kind, direction, plan, options_of(plan), **traits)
        return metric.documented_by(plan)

    return define


def options_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Return a function's keyword-only parameters with their defaults."""
    return dict(function.__kwdefaults__ or {})


def vector_form(metric: Metric) -> Callable[..., Any]:
    """Make the `_vec` form of a metric."""

    def vector(truth: Any, estimate: Any, **options: Any) -> Any:
        (result,), source = metric._evaluate(None, truth, (), estimate, options)
        if source.classes and result.values.ndim == 2:
            labels = pd.Index(source.classes.labels, name=".level")
            return pd.Series(result.values[0], index=labels, name=metric.name)
        return float(result.values[0])

    vector.__name__ = vector.__qualname__ = f"{metric.name}_vec"
    vector.__module__ = __package__
    vector.__doc__ = f"Return `{metric.name}` of two columns of values as a float."
    if "estimator" in metric.options:
        vector.__doc__ += '\n\nWith `estimator="per_class"`, return a Series indexed by class.'
    required = dict.fromkeys(["truth", "estimate"], inspect.Parameter.empty)
    vector.__signature__ = _signature(required, metric.options)  # type: ignore[attr-defined]
    return vector


def split_arguments(
    data: Any, truth: Any, columns: tuple[Any, ...]
) -> tuple[Any, Any, tuple[Any, ...]]:
    """Return the data, the truth and the later columns, of a call that may leave out the data."""
    if data is None or is_data(data) or is_name(truth):
        return data, truth, columns
    return None, data, columns if truth is None else (truth, *columns)


def check_options(given: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    """Refuse an unknown option, naming the nearest."""
    for name in given:
        if name not in known:
            nearest = suggest(name, [*known, "truth", "estimate"] if name != "estimator" else known)
            hint = nearest or f" The options are {listing(known, most=20)}."
            raise TypeError(f"`{name}` is not an option here.{hint}")


def _signature(leading: Mapping[str, Any], options: Mapping[str, Any]) -> inspect.Signature:
    make = inspect.Parameter
    return inspect.Signature(
        [make(name, make.POSITIONAL_OR_KEYWORD, default=value) for name, value in leading.items()]
        + [make(name, make.KEYWORD_ONLY, default=value) for name, value in options.items()]
    )
