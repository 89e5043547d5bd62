"""Fairness metrics: how far a class metric differs between the subgroups of a column."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from broompy.frames.typing import Floats
from broompy.metrics.classification import detection_prevalence, sens, spec
from broompy.metrics.metric import Metric
from broompy.metrics.recipes import ByClass, Recipe, Task
from broompy.metrics.rows import Rows
from broompy.metrics.summaries import Statistic


def _within(rows: Rows, statistic: Statistic, place: int, count: int) -> Any:
    return statistic.of(rows.divided(rows.subgroups[place], count))


def _plan(
    compared: Sequence[Metric], by: str, task: Task, *, estimator: str | None = None
) -> Recipe:
    recipes = [metric.run_plan(task, estimator=estimator) for metric in compared]
    (margins,) = recipes[0].statistics
    place, count = task.subgroups[by]

    def finish(summary: Floats) -> ByClass:
        occupied = summary.any(axis=(0, 2)).reshape(-1, count, 1)
        gaps, undefined = [], np.zeros((len(occupied), len(task.classes)), dtype=bool)
        for recipe in recipes:
            values = recipe.finish(summary)
            if isinstance(values, ByClass):
                flags = values.undefined.reshape(-1, count, len(task.classes))
                values, undefined = values.values, undefined | (flags & occupied).any(axis=1)
            values = values.reshape(-1, count, *values.shape[1:])
            among = occupied if values.ndim == 3 else occupied[..., 0]
            highest = values.max(axis=1, where=among, initial=-np.inf)
            gaps.append(highest - values.min(axis=1, where=among, initial=np.inf))
        widest = np.max(gaps, axis=0)
        return ByClass(np.where(np.isfinite(widest), widest, np.nan), undefined)

    within = Statistic(_within, margins.merge, (margins, place, count), margins.cells * count)
    return Recipe([within], finish, recipes[0].estimator)


def _widest_gap(name: str, by: str, *compared: Metric) -> Metric:
    if not isinstance(by, str):
        raise TypeError(
            f"`{name}` takes a column name and returns a metric: "
            f'`{name}("sex")(data, truth, estimate)`.'
        )
    reasons = " or ".join(metric.undefined for metric in compared)
    plan = functools.partial(_plan, compared, by)
    undefined = f"for some value of `{by}`, {reasons}"
    return Metric(name, "class", "minimize", plan, {"estimator": None}, undefined=undefined, by=by)


def demographic_parity(by: str) -> Metric:
    """Make a metric: the widest gap in the share predicted as events, between values of `by`.

    Examples
    --------
    >>> import pandas as pd
    >>> data = pd.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 1, 0], "g": list("aabb")})
    >>> demographic_parity("g")(data, "y", "p")
                  .metric .by .estimator  .estimate
    0  demographic_parity   g     binary        0.5
    """
    return _widest_gap("demographic_parity", by, detection_prevalence)


def equal_opportunity(by: str) -> Metric:
    """Make a metric: the widest gap in sensitivity between values of `by`.

    Examples
    --------
    >>> import pandas as pd
    >>> data = pd.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 1, 0], "g": list("aabb")})
    >>> equal_opportunity("g")(data, "y", "p")
                 .metric .by .estimator  .estimate
    0  equal_opportunity   g     binary        0.0
    """
    return _widest_gap("equal_opportunity", by, sens)


def equalized_odds(by: str) -> Metric:
    """Make a metric: the widest gap in sensitivity or in specificity between values of `by`.

    Examples
    --------
    >>> import pandas as pd
    >>> data = pd.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 1, 0], "g": list("aabb")})
    >>> equalized_odds("g")(data, "y", "p")
              .metric .by .estimator  .estimate
    0  equalized_odds   g     binary        1.0
    """
    return _widest_gap("equalized_odds", by, sens, spec)
