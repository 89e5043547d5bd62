"""The Shapiro-Wilk test, by the approximations of Royston (1995), algorithm AS R94."""

import functools
import math
from typing import Any

import numpy as np
import scipy

from broompy.arguments import strict
from broompy.classical import samples
from broompy.classical.result import HypothesisTest
from broompy.frames.typing import Floats

MOST_VALUES = 5000
# Adjustments to the two outermost weights, as polynomials in 1 / sqrt(n).
_OUTER_WEIGHTS = (
    (0, 0.221157, -0.147981, -2.07119, 4.434685, -2.706056),
    (0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633),
)


@strict
def shapiro_test(x: Any, data: Any = None) -> HypothesisTest:
    """Test whether 3 to 5,000 values are normally distributed: R's `shapiro.test`.

    Parameters
    ----------
    x, data
        One column of values, or a formula `~ x` and a table in either order. Missing values
        are dropped.

    Examples
    --------
    >>> from broompy import datasets
    >>> shapiro_test(datasets.mtcars()["mpg"]).tidy()
       statistic   p.value                       method
    0   0.947565  0.122881  Shapiro-Wilk normality test
    """
    if call := samples.formula_call(x, None, data):
        (sample,) = samples.formula_variables(*call, (1,), "`~ x`", response=None)
    else:
        sample = samples.variable(x, "x")
    values = np.sort(sample.present())
    n = len(values)
    samples.check_size(values, sample.name, 3)
    if n > MOST_VALUES:
        raise ValueError(
            f"`{sample.name}` has {n:,} values, and the test's p-value is known only up to "
            f"{MOST_VALUES:,}. Test a random sample, or look at a Q-Q plot."
        )
    _, norm = samples.mean_and_norm(values, sample.name)
    if values[0] == values[-1]:
        raise ValueError(f"`{sample.name}` is constant, so it has no shape to test.")
    weights = _weights(n)
    root = float(weights @ (values[::-1][: n // 2] - values[: n // 2])) / norm
    w = min(root * root, 1.0)
    return HypothesisTest(
        "Shapiro-Wilk normality test", sample.name, _p_value(w, n), statistic=w, statistic_name="W"
    )


def _polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    return sum(coefficient * x**power for power, coefficient in enumerate(coefficients))


@functools.lru_cache(maxsize=32)
def _weights(n: int) -> Floats:
    """The weights of the upper half of the sorted values, largest first."""
    if n == 3:
        return np.array([math.sqrt(0.5)])
    scores = -scipy.special.ndtri((np.arange(1, n // 2 + 1) - 0.375) / (n + 0.25))
    adjustments = [_polynomial(n**-0.5, c) for c in _OUTER_WEIGHTS[: 2 if n > 5 else 1]]
    outer = scores[: len(adjustments)] / math.sqrt(2 * scores @ scores) + adjustments
    inner = scores[len(outer) :]
    return np.concatenate([outer, inner * math.sqrt((0.5 - outer @ outer) / (inner @ inner))])


def _p_value(w: float, n: int) -> float:
    if w == 1:
        return 1.0
    if n == 3:
        return max(6 / math.pi * math.asin(math.sqrt(w)) - 2, 0.0)
    normalised = math.log(1 - w)
    if n <= 11:
        normalised = -math.log(0.459 * n - 2.273 - normalised)
        mean = _polynomial(n, (0.544, -0.39978, 0.025054, -0.0006714))
        log_deviation = _polynomial(n, (1.3822, -0.77857, 0.062767, -0.0020322))
    else:
        mean = _polynomial(math.log(n), (-1.5861, -0.31082, -0.083751, 0.0038915))
        log_deviation = _polynomial(math.log(n), (-0.4803, -0.082676, 0.0030302))
    return float(scipy.special.ndtr((mean - normalised) / math.exp(log_deviation)))
