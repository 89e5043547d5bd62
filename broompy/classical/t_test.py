"""Student's and Welch's t-tests."""

import math
import sys

import numpy as np
import scipy

from broompy.arguments import check_level, check_number
from broompy.classical import tails
from broompy.classical.grouped import groupable
from broompy.classical.result import HypothesisTest
from broompy.classical.samples import Samples, read_samples
from broompy.classical.tails import Alternative
from broompy.classical.variables import TestInput
from broompy.conditions import DataWarning, quietly, warn
from broompy.frames.typing import ColumnLike, Floats, FrameLike

CONSTANT_BELOW = 10 * sys.float_info.epsilon


@groupable
def t_test(
    x: TestInput,
    y: TestInput | None = None,
    *,
    data: FrameLike | None = None,
    subset: str | ColumnLike | None = None,
    alternative: Alternative = "two.sided",
    mu: float = 0,
    paired: bool = False,
    var_equal: bool = False,
    conf_level: float = 0.95,
) -> HypothesisTest:
    """Test one mean, or the difference between two: R's `t.test`.

    Two samples get Welch's test unless `var_equal`. Missing values are dropped.

    Parameters
    ----------
    x, y
        One or two columns of values, or a formula and a table or a groupby, in either order.
        The formula is `y ~ group`, `y ~ 1` or `Pair(before, after) ~ 1`.
    data : table, optional
        Another way to pass the formula's table.
    subset : str, mask or positions, optional
        The rows of the table to use, such as `"cyl != 6"`.
    mu : float
        The mean, or the first mean less the second, under the null hypothesis.

    Examples
    --------
    >>> from broompy import datasets
    >>> t_test("mpg ~ am", datasets.mtcars())
    Welch Two Sample t-test
    <BLANKLINE>
         t     df  p.value
    ------  -----  -------
    -3.767  18.33    0.001
    <BLANKLINE>
    Data: mpg by am
    Alternative: true difference in means between group 0 and group 1 is not equal to 0
    Estimates: mean in group 0 = 17.15, mean in group 1 = 24.39
    95% confidence interval: -11.28 to -3.21
    """
    level = check_level(conf_level)
    mu = check_number("mu", mu)
    samples = read_samples(x, y, data, subset, paired)
    pooled = var_equal and len(samples.values) == 2 and sum(map(len, samples.values)) > 2
    sizes, centres, norms = samples.moments(1 if pooled else 2)
    means, (stderr, df) = centres.tolist(), map(float, error_and_df(sizes, norms, pooled))
    if stderr < CONSTANT_BELOW * max(map(abs, means)):
        raise ValueError(f"The data ({samples.data_name}) is constant, so a t-test is undefined.")
    if not stderr:
        warn(f"The data ({samples.data_name}) is all zero, so t is undefined.", DataWarning)

    difference = means[0] - sum(means[1:])
    t = tails.ratio(difference - mu, stderr)
    margin = -scipy.special.stdtrit(df, tails.tail_area(level, alternative)) * (stderr or math.nan)
    method, names, null_name = _names(samples, var_equal)
    return HypothesisTest(
        method,
        samples.data_name,
        tails.t_p(t, df, alternative),
        statistic=t,
        statistic_name="t",
        parameter=df,
        estimate=dict(zip(names, means, strict=True)),
        null_value={null_name: mu},
        conf_int=tails.interval(lambda side: difference + side * margin, alternative),
        conf_level=level,
        alternative=alternative,
        stderr=stderr,
    )


@quietly
def error_and_df(sizes: Floats, norms: Floats, pooled: bool) -> tuple[Floats, Floats]:
    """The standard error of a mean or a difference, for samples along the first axis."""
    if pooled or len(sizes) == 1:
        df = (sizes - 1).sum(axis=0)
        return np.hypot.reduce(norms) * np.sqrt((1 / sizes).sum(axis=0) / df), df
    errors = norms / np.sqrt(sizes * (sizes - 1))
    stderr = np.hypot.reduce(errors)
    return stderr, 1 / ((errors / stderr) ** 4 / (sizes - 1)).sum(axis=0)


def _names(samples: Samples, var_equal: bool) -> tuple[str, list[str], str]:
    """R's names for the method, the estimates and the quantity under test."""
    if samples.paired:
        return "Paired t-test", ["mean difference"], "mean difference"
    if len(samples.values) == 1:
        return "One Sample t-test", ["mean of x"], "mean"
    method = "Two Sample t-test" if var_equal else "Welch Two Sample t-test"
    if not samples.groups:
        return method, ["mean of x", "mean of y"], "difference in means"
    first, second = (f"group {label}" for label in samples.groups)
    names = [f"mean in {first}", f"mean in {second}"]
    return method, names, f"difference in means between {first} and {second}"
