"""The exact binomial test."""

import bisect
import math

import numpy as np
import scipy

from broompy.arguments import check_level, check_number
from broompy.classical import tails
from broompy.classical.counts import CountsInput, whole_counts
from broompy.classical.grouped import groupable
from broompy.classical.prop_test import successes_and_trials
from broompy.classical.result import HypothesisTest
from broompy.classical.tails import Alternative
from broompy.frames.typing import ColumnLike, FrameLike

# Outcomes whose log-probabilities are this close count as equally likely, as in R.
_EQUALLY_LIKELY = 1e-7
# SciPy's incomplete beta function can underflow to 0 long before its value does.
_FAR_TAIL = 1e-150


@groupable
def binom_test(
    x: float | CountsInput,
    n: float | CountsInput | None = None,
    p: float = 0.5,
    *,
    data: FrameLike | None = None,
    subset: str | ColumnLike | None = None,
    alternative: Alternative = "two.sided",
    conf_level: float = 0.95,
) -> HypothesisTest:
    """Test a probability of success exactly, with Clopper-Pearson limits: R's `binom.test`.

    Parameters
    ----------
    x, n, data, subset
        The numbers of successes and of trials, or `x` alone as `[successes, failures]`, or a
        formula as for `prop_test`.
    p : float
        The probability under the null hypothesis.

    Examples
    --------
    >>> binom_test(7, 20).tidy()[["estimate", "p.value", "conf.low", "conf.high"]]
       estimate   p.value  conf.low  conf.high
    0      0.35  0.263176  0.153909   0.592189
    """
    level = check_level(conf_level)
    p = check_number("p", p, 0, 1)
    both = np.concatenate(successes_and_trials(x, n, data, subset))
    if len(both) != 2:
        raise ValueError("`binom_test` takes one count of successes. For several, use `prop_test`.")
    hits, trials = map(int, whole_counts(both))

    def limit(side: int) -> float:
        area = tails.tail_area(level, alternative)
        if side < 0:
            return scipy.special.betaincinv(hits, trials - hits + 1, area) if hits else 0
        return scipy.special.betainccinv(hits + 1, trials - hits, area) if hits < trials else 1

    name = "probability of success"
    return HypothesisTest(
        "Exact binomial test",
        f"{hits} out of {trials}",
        _binomial_p(hits, trials, p, alternative),
        statistic=float(hits),
        statistic_name="number of successes",
        parameter=float(trials),
        parameter_name="number of trials",
        estimate={name: hits / trials},
        null_value={name: p},
        conf_int=tails.interval(limit, alternative, 0, 1),
        conf_level=level,
        alternative=alternative,
    )


def _far_tail(k: int, n: int, p: float, q: float) -> float:
    """The chance of at least `k` successes, far above the mean, where the terms shrink fast."""
    if k > n or not p:
        return 0.0
    log_ways = math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
    further = np.arange(k, min(n, k + 50 + 2 * math.isqrt(k)), dtype=np.float64)
    rest = ((n - further) * p / ((further + 1) * q)).cumprod().sum()
    return math.exp(log_ways + k * math.log(p) + (n - k) * math.log(q) + math.log1p(rest))


def _binomial_p(hits: int, n: int, p: float, alternative: str) -> float:
    def at_most(k: int) -> float:
        chance = float(scipy.special.betaincc(k + 1, n - k, p) if 0 <= k < n else k >= n)
        return chance if chance > _FAR_TAIL else _far_tail(n - k, n, 1 - p, p)

    def at_least(k: int) -> float:
        chance = float(scipy.special.betainc(k, n - k + 1, p) if 0 < k <= n else k <= 0)
        return chance if chance > _FAR_TAIL else _far_tail(k, n, p, 1 - p)

    if alternative != "two.sided":
        return at_most(hits) if alternative == "less" else at_least(hits)
    if hits == n * p or p in (0, 1):
        return float(hits == n * p)
    log_odds = math.log(p / (1 - p))

    def surprise(k: int) -> float:
        return math.lgamma(k + 1) + math.lgamma(n - k + 1) - k * log_odds

    # The other tail starts at the first outcome beyond the mean that is no likelier than ours.
    below = hits < n * p
    beyond = range(math.ceil(n * p), n + 1) if below else range(math.floor(n * p), -1, -1)
    likelier = bisect.bisect_left(beyond, surprise(hits) - _EQUALLY_LIKELY, key=surprise)
    start = beyond.start + likelier * beyond.step
    return min(at_most(hits if below else start) + at_least(start if below else hits), 1.0)
