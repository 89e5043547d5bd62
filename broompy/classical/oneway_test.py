"""Welch's and Fisher's one-way analyses of means."""

import numpy as np
import scipy

from broompy.classical.counts import CountsInput
from broompy.classical.grouped import groupable
from broompy.classical.result import HypothesisTest
from broompy.classical.samples import read_groups
from broompy.classical.t_test import CONSTANT_BELOW
from broompy.conditions import DataWarning, quietly, warn
from broompy.frames.typing import ColumnLike, FrameLike


@groupable
@quietly
def oneway_test(
    x: CountsInput,
    g: CountsInput | None = None,
    *,
    data: FrameLike | None = None,
    subset: str | ColumnLike | None = None,
    var_equal: bool = False,
) -> HypothesisTest:
    """Test whether groups have equal means, by Welch's F unless `var_equal`: R's `oneway.test`.

    Parameters
    ----------
    x, g, data, subset
        A formula `y ~ group` with a table or a groupby, as for `t_test`; or values and their
        groups; or `x` alone, as a list or dict of samples. `y ~ a + b` compares the
        combinations of `a` and `b`. Missing values are dropped.

    Examples
    --------
    >>> from broompy import datasets
    >>> oneway_test("mpg ~ cyl", datasets.mtcars()).tidy().iloc[:, :4]
       num.df     den.df  statistic   p.value
    0     2.0  18.031846  31.624236  0.000001
    """
    samples = read_groups(x, g, data, subset).present()
    sizes, means, norms = samples.moments(2)
    k, method = len(sizes), "One-way analysis of means"
    flat = norms <= CONSTANT_BELOW * abs(means) * np.sqrt(sizes)
    if flat.all() if var_equal else flat.any():
        warn(f"`{samples.names[flat.argmax()]}` is constant, so F is undefined.", DataWarning)
        norms = norms * np.nan
    if var_equal:
        df = sizes.sum() - k
        errors = np.hypot.reduce(norms) / np.sqrt(df * sizes)
    else:
        errors = norms / np.sqrt(sizes * (sizes - 1))
    weights = (errors.min() / errors) ** 2
    weights /= weights.sum()
    means = means - means[0]
    f = (((means - weights @ means) / errors) ** 2).sum() / (k - 1)
    if not var_equal:
        df = (k * k - 1) / (3 * ((1 - weights) ** 2 / (sizes - 1)).sum())
        f /= 1 + 2 * (k - 2) / (3 * df)
        method += " (not assuming equal variances)"
    p_value = scipy.special.fdtrc(k - 1, df, f)
    return HypothesisTest(method, samples.data_name, p_value, float(f), "F", (k - 1.0, float(df)))
