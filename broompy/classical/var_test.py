"""The F test of two variances."""

import scipy

from broompy.arguments import check_level, check_number
from broompy.classical import tails
from broompy.classical.grouped import groupable
from broompy.classical.result import HypothesisTest
from broompy.classical.samples import read_samples
from broompy.classical.tails import Alternative
from broompy.classical.variables import TestInput
from broompy.conditions import DataWarning, warn
from broompy.frames.typing import ColumnLike, FrameLike


@groupable
def var_test(
    x: TestInput,
    y: TestInput | None = None,
    *,
    data: FrameLike | None = None,
    subset: str | ColumnLike | None = None,
    ratio: float = 1,
    alternative: Alternative = "two.sided",
    conf_level: float = 0.95,
) -> HypothesisTest:
    """Test whether the first variance is `ratio` times the second: R's `var.test`.

    The two samples are given as for `t_test`. The test relies on their being normal.

    Examples
    --------
    >>> from broompy import datasets
    >>> var_test("mpg ~ am", datasets.mtcars()).tidy()[["estimate", "p.value"]]
       estimate   p.value
    0  0.386561  0.066906
    """
    level, null = check_level(conf_level), check_number("ratio", ratio, 1e-300, 1e300)
    samples = read_samples(x, y, data, subset)
    if len(samples.values) != 2:
        raise ValueError("`var_test` needs two samples: `x` and `y`, or a formula `y ~ group`.")
    sizes, _, norms = samples.moments(2)
    if not norms.all():
        warn(f"`{samples.names[norms.argmin()]}` is constant, so it has no variance.", DataWarning)
    m, n = (sizes - 1).tolist()
    spread = tails.ratio(*norms.tolist())
    estimate, area = spread * spread * n / m, tails.tail_area(level, alternative)
    f, quantile = estimate / null, scipy.special.fdtri
    factors = {-1: quantile(n, m, area), 1: 1 / quantile(m, n, area)}
    return HypothesisTest(
        "F test to compare two variances",
        samples.data_name,
        tails.p_from_tails(scipy.special.fdtr(m, n, f), scipy.special.fdtrc(m, n, f), alternative),
        statistic=f,
        statistic_name="F",
        parameter=(m, n),
        estimate={"ratio of variances": estimate},
        null_value={"ratio of variances": null},
        conf_int=tails.interval(lambda side: estimate * factors[side], alternative, low=0),
        conf_level=level,
        alternative=alternative,
    )
