"""The Kruskal-Wallis test."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy

from broompy.arguments import strict
from broompy.classical import samples, tails
from broompy.classical.ranks import sorted_ranks, tie_term
from broompy.classical.result import HypothesisTest
from broompy.conditions import DataWarning, warn
from broompy.frames.levels import Factor
from broompy.frames.typing import Floats, Integers


@strict
def kruskal_test(x: Any, g: Any = None, *, data: Any = None) -> HypothesisTest:
    """Test by ranks whether groups differ in location: R's `kruskal.test`.

    Missing values are dropped. The values may be an ordered Categorical.

    Parameters
    ----------
    x, g
        A formula `y ~ group` and a table in either order; or values and their groups; or `x`
        alone, as a list or dict of samples or as a frame with a column for each.
    data : table, optional

    Examples
    --------
    >>> from broompy import datasets
    >>> kruskal_test("mpg ~ cyl", datasets.mtcars()).tidy()
       statistic   p.value  parameter                        method
    0  25.746156  0.000003        2.0  Kruskal-Wallis rank sum test
    """
    if call := samples.formula_call(x, g, data):
        values, codes, name = _grouped(*samples.formula_variables(*call, (2,), "`y ~ group`"))
    elif g is not None:
        values, codes, name = _grouped(*samples.matched(x, g, ("x", "g")))
    else:
        values, codes, name = _listed(x)
    sizes = np.bincount(codes)
    df = np.count_nonzero(sizes) - 1.0
    if df < 1:
        raise ValueError(f"The data ({name}) must have values in at least 2 groups.")

    n = len(values)
    order, ranks, ties = sorted_ranks(values)
    excess = np.bincount(codes.take(order), weights=ranks) - sizes * ((n + 1) / 2)
    constant = ranks[0] == ranks[-1]
    if constant:
        warn(f"The data ({name}) is all tied, so it has no ranking.", DataWarning)
    variance = 0 if constant else (n**3 - n - tie_term(ties)) / (12 * (n - 1))
    statistic = tails.ratio(float(excess @ (excess / np.maximum(sizes, 1))), variance)
    return HypothesisTest(
        "Kruskal-Wallis rank sum test",
        name,
        float(scipy.special.chdtrc(df, statistic)),
        statistic=statistic,
        statistic_name="Kruskal-Wallis chi-squared",
        parameter=df,
    )


def _grouped(response: samples.Variable, group: samples.Variable) -> tuple[Floats, Integers, str]:
    held = response.values
    if getattr(held if isinstance(held, Factor) else held.dtype, "ordered", False):
        steps = response.factor().codes
        values = np.where(steps < 0, np.nan, steps)
    else:
        values = response.numbers()
    codes = group.factor().codes
    missing = np.isnan(values) | (codes < 0)
    if missing.any():
        values, codes = values[~missing], codes[~missing]
    return values, codes, f"{response.name} by {group.name}"


def _listed(x: Any) -> tuple[Floats, Integers, str]:
    if isinstance(x, Mapping | pd.DataFrame):
        named = [(str(name), sample) for name, sample in x.items()]
    elif isinstance(x, list | tuple) and x and all(map(pd.api.types.is_list_like, x)):
        named = [(f"x[{position}]", sample) for position, sample in enumerate(x)]
    else:
        raise TypeError('Pass the groups as `g`, a list of samples, or `("y ~ group", df)`.')
    parts = [samples.variable(sample, name).present() for name, sample in named]
    for part, (name, _) in zip(parts, named, strict=True):
        samples.check_size(part, name, 1)
    codes = np.arange(len(parts), dtype=np.min_scalar_type(len(parts)))
    return np.concatenate([[], *parts]), codes.repeat(list(map(len, parts))), "x"
