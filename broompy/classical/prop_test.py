"""Tests of proportions: by the chi-squared approximation, and the exact binomial test."""

import bisect
import math
from numbers import Real
from typing import Any

import numpy as np
import scipy

from broompy.arguments import check_level, plural, strict
from broompy.classical import samples, tails
from broompy.classical.chisq_test import check_expected, pearson_statistic
from broompy.classical.counts import table_of_counts, whole_counts
from broompy.classical.result import HypothesisTest
from broompy.frames.typing import Floats

# Outcomes whose log-probabilities are this close count as equally likely, as in R.
_EQUALLY_LIKELY = 1e-7
# SciPy's incomplete beta function can underflow to 0 long before its value does.
_FAR_TAIL = 1e-150


@strict
def prop_test(
    x: Any,
    n: Any = None,
    *,
    p: Any = None,
    alternative: str = "two.sided",
    conf_level: float = 0.95,
    correct: bool = True,
) -> HypothesisTest:
    """Test that proportions are equal, or have given values: R's `prop.test`.

    One proportion gets Wilson's interval, and two get an interval for their difference.

    Parameters
    ----------
    x, n
        Successes and trials, as one number each or one for each group. Without `n`, `x` is a
        table with a column of successes and a column of failures.
    p : float or list, optional
        The proportions under the null hypothesis. For one group, 0.5 by default.
    alternative : {"two.sided", "less", "greater"}
        One-sided only for one group, or for two without `p`. R ignores it otherwise; this raises.
    conf_level : float
    correct : bool
        Apply Yates' correction, with one group or two.

    Examples
    --------
    >>> prop_test([15, 25], [50, 50]).tidy()[["estimate1", "estimate2", "p.value"]]
       estimate1  estimate2   p.value
    0        0.3        0.5  0.066193
    """
    alternative, level = tails.check_alternative(alternative), check_level(conf_level)
    tails.check_flags(correct=correct)
    successes, trials = _successes_and_trials(x, n)
    null = None if p is None else _null_proportions(p, len(trials))
    complete = ~np.isnan(successes + trials)
    successes, trials, k = successes[complete], trials[complete], int(complete.sum())
    samples.check_size(successes, "x", 1)
    if null is not None:
        null = null[complete]
    elif k == 1:
        null = np.array([0.5])
    shares, yates = successes / trials, 0.5 if correct and k <= 2 else 0.0
    z = -float(scipy.special.ndtri(tails.tail_area(level, alternative)))

    limits, difference = None, 0.0
    if null is not None and k == 1:
        share, size, difference = float(shares[0]), float(trials[0]), float(shares[0] - null[0])
        yates = min(yates, abs(successes[0] - size * null[0]))
        limits = tails.interval(
            lambda side: _wilson(share + side * yates / size, size, z, side), alternative, 0, 1
        )
    elif null is None and k == 2:
        difference, step = float(shares[0] - shares[1]), float((1 / trials).sum())
        yates = min(yates, abs(difference) / step)
        margin = z * math.sqrt(shares @ ((1 - shares) / trials)) + yates * step
        limits = tails.interval(
            lambda side: side * min(side * difference + margin, 1), alternative, -1, 1
        )
    elif alternative != "two.sided":
        raise ValueError("A one-sided `alternative` needs one group, or two groups and no `p`.")

    chance = successes.sum() / trials.sum() if null is None else null
    expected = np.array([trials * chance, trials * (1 - chance)])
    check_expected(expected, "`binom_test`" if k == 1 else "`fisher_test`")
    statistic = pearson_statistic(np.array([successes, trials - successes]), expected, yates)
    df = k - 1.0 if null is None else float(k)
    if alternative == "two.sided":
        p_value = float(scipy.special.chdtrc(df, statistic))
    else:
        p_value = tails.normal_p(math.copysign(math.sqrt(statistic), difference), alternative)
    subject = "proportions test"
    if k > 1:
        subject = f"test for {'equality of' if null is None else 'given'} proportions"
    names = ["p"] if k == 1 else [f"prop {i + 1}" for i in complete.nonzero()[0].tolist()]
    return HypothesisTest(
        f"{k}-sample {subject} {'with' if yates else 'without'} continuity correction",
        f"{successes[0]:.15g} out of {trials[0]:.15g}" if k == 1 else plural(k, "group"),
        p_value,
        statistic=statistic,
        statistic_name="X-squared",
        parameter=df,
        estimate=dict(zip(names, shares.tolist(), strict=True)),
        null_value={} if null is None else dict(zip(names, null.tolist(), strict=True)),
        conf_int=limits,
        conf_level=level if limits else None,
        alternative=alternative,
    )


@strict
def binom_test(
    x: Any,
    n: Any = None,
    p: float = 0.5,
    *,
    alternative: str = "two.sided",
    conf_level: float = 0.95,
) -> HypothesisTest:
    """Test a probability of success exactly, with Clopper-Pearson limits: R's `binom.test`.

    Parameters
    ----------
    x, n
        The numbers of successes and of trials, or `x` alone as `[successes, failures]`.
    p : float
        The probability under the null hypothesis.
    alternative : {"two.sided", "less", "greater"}
    conf_level : float

    Examples
    --------
    >>> binom_test(7, 20).tidy()[["estimate", "p.value", "conf.low", "conf.high"]]
       estimate   p.value  conf.low  conf.high
    0      0.35  0.263176  0.153909   0.592189
    """
    alternative, level = tails.check_alternative(alternative), check_level(conf_level)
    p = tails.check_number("p", p, 0, 1)
    both = np.concatenate(_successes_and_trials(x, n))
    if len(both) != 2:
        raise ValueError("`binom_test` takes one count of successes. For several, use `prop_test`.")
    hits, trials = map(int, whole_counts(both, "x` and `n"))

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


def _one_or_more(values: Any, argument: str) -> Floats:
    if isinstance(values, Real):
        return np.array([values], dtype=np.float64)
    return samples.variable(values, argument).numbers()


def _successes_and_trials(x: Any, n: Any) -> tuple[Floats, Floats]:
    if n is None:
        table = np.zeros(1) if isinstance(x, Real) else table_of_counts(x).observed
        if table.shape[-1] != 2:
            raise ValueError("Pass `n`, the trials, or give `x` as successes and then failures.")
        successes, trials = np.atleast_1d(table[..., 0], table.sum(axis=-1))
    elif isinstance(x, Real) or isinstance(n, Real):
        successes, trials = _one_or_more(x, "x"), _one_or_more(n, "n")
        if len(successes) != len(trials):
            raise ValueError("`x` and `n` must each have one value for every group.")
    else:
        successes, trials = (v.numbers() for v in samples.matched(x, n, ("x", "n")))
    wrong = (successes < 0) | (successes > trials) | (trials <= 0) | (trials == math.inf)
    if wrong.any():
        first = wrong.argmax()
        raise ValueError(
            f"{successes[first]:g} successes in {trials[first]:g} trials is impossible. "
            "`n` must be positive, and `x` between 0 and `n`."
        )
    return successes, trials


def _null_proportions(p: Any, groups: int) -> Floats:
    null = _one_or_more(p, "p")
    if len(null) != groups:
        raise ValueError(f"`p` has {plural(len(null), 'value')} for {plural(groups, 'group')}.")
    if not ((null > 0) & (null < 1)).all():
        raise ValueError(f"`p` must be strictly between 0 and 1, not {p}.")
    return null


def _wilson(share: float, n: float, z: float, side: int) -> float:
    if not 0 < share < 1 and side * (share - 0.5) > 0:
        return side > 0
    pull = z * z / (2 * n)
    margin = z * math.sqrt(max(share * (1 - share) / n + pull / (2 * n), 0))
    return min(max((share + pull + side * margin) / (1 + 2 * pull), 0), 1)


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
