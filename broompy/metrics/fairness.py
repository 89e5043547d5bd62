"""Fairness metrics: how far a class metric differs between the subgroups of a column."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from broompy.frames.typing import Floats
from broompy.metrics.classification import ClassEstimator, detection_prevalence, sens, spec
from broompy.metrics.engine.arithmetic import Arithmetic, ByClass, Task
from broompy.metrics.engine.mergeable import Statistic
from broompy.metrics.engine.metric import Metric, options_of
from broompy.metrics.engine.scored_rows import ScoredRows
from broompy.metrics.engine.signatures import ClassMetric


def _within(rows: ScoredRows, statistic: Statistic, place: int, count: int) -> Any:
    return statistic.of(rows.divided(rows.subgroups[place], count))


def _plan(
    compared: Sequence[Metric], by: str, task: Task, *, estimator: ClassEstimator | None = None
) -> Arithmetic:
    plans = [metric._run_plan(task, estimator=estimator) for metric in compared]
    (margins,) = plans[0].statistics
    place, count = task.subgroups[by]

    def finish(summary: Floats) -> ByClass:
        occupied = summary.any(axis=(0, 2)).reshape(-1, count, 1)
        gaps, undefined = [], np.zeros((len(occupied), len(task.classes)), dtype=bool)
        for plan in plans:
            values = plan.finish(summary)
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
    return Arithmetic([within], finish, plans[0].estimator)


def _widest_gap(name: str, by: str, *compared: Metric) -> ClassMetric[...]:
    if not isinstance(by, str):
        raise TypeError(
            f"`{name}` takes a column name and returns a metric: "
            f'`{name}("sex")(data, truth, estimate)`.'
        )
    reasons = " or ".join(metric.undefined for metric in compared)
    plan = functools.partial(_plan, compared, by)
    undefined = f"for some value of `{by}`, {reasons}"
    return ClassMetric(
        name, "class", "minimize", plan, options_of(_plan), undefined=undefined, by=by
    )


def demographic_parity(by: str) -> ClassMetric[...]:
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


def equal_opportunity(by: str) -> ClassMetric[...]:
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


def equalized_odds(by: str) -> ClassMetric[...]:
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
