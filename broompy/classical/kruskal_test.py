"""The Kruskal-Wallis test."""

import math

import numpy as np
import scipy

from broompy.classical.counts import CountsInput
from broompy.classical.grouped import groupable
from broompy.classical.result import HypothesisTest
from broompy.classical.samples import rankable, read_groups
from broompy.conditions import DataWarning, warn
from broompy.frames.typing import ColumnLike, FrameLike


@groupable
def kruskal_test(
    x: CountsInput,
    g: CountsInput | None = None,
    *,
    data: FrameLike | None = None,
    subset: str | ColumnLike | None = None,
) -> HypothesisTest:
    """Test by ranks whether groups differ in location: R's `kruskal.test`.

    The data is given as for `oneway_test`, and the values may be an ordered Categorical.

    Examples
    --------
    >>> from broompy import datasets
    >>> kruskal_test("mpg ~ cyl", datasets.mtcars()).tidy()
       statistic   p.value  parameter                        method
    0  25.746156  0.000003        2.0  Kruskal-Wallis rank sum test
    """
    samples = read_groups(x, g, data, subset, by_rank=True).present()
    ends = samples.sizes(1).cumsum().astype(np.intp)
    values, statistic, df = rankable(np.concatenate(samples.values)), math.nan, len(ends) - 1.0
    if (values == values[0]).all():
        warn(f"The data ({samples.data_name}) is all tied, so it has no ranking.", DataWarning)
    else:
        statistic = max(float(scipy.stats.kruskal(*np.split(values, ends[:-1])).statistic), 0.0)
    title, p_value = "Kruskal-Wallis rank sum test", scipy.special.chdtrc(df, statistic)
    return HypothesisTest(
        title, samples.data_name, p_value, statistic, "Kruskal-Wallis chi-squared", df
    )
