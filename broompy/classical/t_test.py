"""Student's and Welch's t-tests."""

import math
import sys
from typing import Any

import scipy

from broompy.arguments import check_level, strict
from broompy.classical import tails
from broompy.classical.result import HypothesisTest
from broompy.classical.samples import Samples, check_size, mean_and_norm, read_samples
from broompy.conditions import DataWarning, warn


@strict
def t_test(
    x: Any,
    y: Any = None,
    *,
    data: Any = None,
    alternative: str = "two.sided",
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
        One or two columns of values, or a formula and a table in either order. The formula
        is `y ~ group`, `y ~ 1` or `Pair(before, after) ~ 1`.
    data : table, optional
        Another way to pass the formula's table.
    alternative : {"two.sided", "less", "greater"}
    mu : float
        The mean, or the first mean less the second, under the null hypothesis.
    paired, var_equal : bool
    conf_level : float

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
    alternative, level = tails.check_alternative(alternative), check_level(conf_level)
    mu = tails.check_number("mu", mu)
    tails.check_flags(paired=paired, var_equal=var_equal)
    samples = read_samples(x, y, data, paired)
    means, stderr, df = _means(samples, var_equal)
    if stderr < 10 * sys.float_info.epsilon * max(map(abs, means)):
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


def _means(samples: Samples, var_equal: bool) -> tuple[list[float], float, float]:
    """Return the means, the standard error of the estimate, and its degrees of freedom."""
    given = [samples.x] if samples.y is None else [samples.x, samples.y]
    pooled = var_equal and len(given) == 2 and sum(map(len, given)) > 2
    means, norms, sizes = [], [], list(map(len, given))
    for values, name in zip(given, samples.names, strict=True):
        check_size(values, name, 1 if pooled else 2)
        mean, norm = mean_and_norm(values, name)
        means.append(mean)
        norms.append(norm)
    if pooled:
        df = sum(sizes) - 2.0
        return means, math.hypot(*norms) * math.sqrt((1 / sizes[0] + 1 / sizes[1]) / df), df
    errors = [norm / math.sqrt(n * (n - 1)) for norm, n in zip(norms, sizes, strict=True)]
    if len(given) == 1:
        return means, errors[0], sizes[0] - 1.0
    stderr = math.hypot(*errors)
    shares = [tails.ratio(e, stderr) ** 4 / (n - 1) for e, n in zip(errors, sizes, strict=True)]
    return means, stderr, 1 / sum(shares)


def _names(samples: Samples, var_equal: bool) -> tuple[str, list[str], str]:
    """R's names for the method, the estimates and the quantity under test."""
    if samples.paired:
        return "Paired t-test", ["mean difference"], "mean difference"
    if samples.y is None:
        return "One Sample t-test", ["mean of x"], "mean"
    method = "Two Sample t-test" if var_equal else "Welch Two Sample t-test"
    if not samples.groups:
        return method, ["mean of x", "mean of y"], "difference in means"
    first, second = (f"group {label}" for label in samples.groups)
    names = [f"mean in {first}", f"mean in {second}"]
    return method, names, f"difference in means between {first} and {second}"
