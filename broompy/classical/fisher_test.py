"""Fisher's exact test."""

import math
import sys
from collections.abc import Callable

import numpy as np
import scipy

from broompy.arguments import check_level, check_number
from broompy.classical import tails
from broompy.classical.counts import CountsInput, read_counts, simulated_p, whole_counts
from broompy.classical.grouped import groupable
from broompy.classical.network import table_p_value
from broompy.classical.result import HypothesisTest
from broompy.classical.tails import R_TOLERANCE, Alternative, Point, find_root
from broompy.frames.typing import ColumnLike, Floats, FrameLike

METHOD = "Fisher's Exact Test for Count Data"
MOST_OUTCOMES = 10_000_000


@groupable
def fisher_test(
    x: CountsInput,
    y: CountsInput | None = None,
    *,
    data: FrameLike | None = None,
    subset: str | ColumnLike | None = None,
    workspace: float = 200_000,
    or_: float = 1,
    alternative: Alternative = "two.sided",
    conf_int: bool = True,
    conf_level: float = 0.95,
    simulate_p_value: bool = False,
    B: int = 2000,
    seed: int | np.random.Generator | None = None,
) -> HypothesisTest:
    """Test a two-way table for independence, given its margins: R's `fisher.test`.

    A 2 by 2 table also gets the conditional maximum likelihood estimate of its odds ratio, and
    an interval. These are R's to every digit, except beyond 8,192 or its reciprocal: there R's
    search keeps no correct digits, and ours goes on to the root.

    Parameters
    ----------
    x, y, data, subset
        As for `chisq_test`.
    workspace : float
        The work allowed for a larger table. The default gives up in about a second at most.
    or_ : float
        The odds ratio of a 2 by 2 table under the null hypothesis. R calls it `or`.
    alternative : {"two.sided", "less", "greater"}
        One-sided only for a 2 by 2 table.
    simulate_p_value : bool
        For a larger table, take the p-value from `B` random tables, drawn with `seed`.

    Examples
    --------
    >>> fisher_test([[3, 1], [1, 3]]).tidy()[["estimate", "p.value", "conf.low", "conf.high"]]
       estimate   p.value  conf.low   conf.high
    0  6.408309  0.485714  0.211733  621.933751
    """
    level = check_level(conf_level)
    null = math.inf if or_ == math.inf else check_number("or_", or_, 0)
    effort = math.inf if workspace == math.inf else check_number("workspace", workspace, 1) / 2e5
    counts = read_counts(x, y, data, subset, keep_unused=True)
    table = whole_counts(counts.observed)
    if table.ndim != 2 or min(table.shape) < 2:
        raise ValueError("`x` must have at least 2 rows and 2 columns, or come with `y`.")

    if table.shape != (2, 2):
        if alternative != "two.sided" or null != 1:
            raise ValueError("`or_` and a one-sided `alternative` are only for a 2 by 2 table.")
        if simulate_p_value:
            p_value, words = simulated_p(counts, lambda t: scipy.special.gammaln(t + 1), B, seed)
        else:
            p_value, words = table_p_value(table.astype(np.int64), effort), ""
        return HypothesisTest(METHOD + words, counts.data_name, p_value, alternative=alternative)

    corner, area = _Corner(table), tails.tail_area(level, alternative)
    limits = None
    if conf_int:
        limits = tails.interval(lambda side: corner.limit(side, area), alternative, low=0)
    return HypothesisTest(
        METHOD,
        counts.data_name,
        corner.p_value(null, alternative),
        estimate={"odds ratio": corner.estimate()},
        null_value={"odds ratio": null},
        conf_int=limits,
        conf_level=level if limits else None,
        alternative=alternative,
    )


class _Corner:
    """The distribution of a 2 by 2 table's first count, given the margins and an odds ratio.

    Outcomes are held as `steps` from the count observed, which is at position `seen`.
    """

    def __init__(self, table: Floats) -> None:
        a, b, c, d = table.ravel().tolist()
        self.seen, self.last = int(min(a, d)), int(min(a, d) + min(b, c))
        if self.last > MOST_OUTCOMES:
            raise ValueError("These counts are too large for an exact test. Use `chisq_test`.")
        self.steps = np.arange(-self.seen, self.last - self.seen + 1.0)
        step = self.steps[1:]
        # How much less likely each outcome is than the one before, on the log scale.
        self.falls = np.log((a + step) * (d + step) / ((b + 1 - step) * (c + 1 - step)))
        before, after = self.falls[: self.seen], self.falls[self.seen :]
        self.log_weights = np.concatenate([before[::-1].cumsum()[::-1], [0], -after.cumsum()])
        # More than 12 standard deviations, beyond which the chances can't move a root.
        self.reach = 40 + 6 * math.isqrt(self.last)

    def weights(self, odds: float, reach: int) -> tuple[int, Floats]:
        """Return where the outcomes within `reach` of the mode start, and their weights."""
        if odds in (0, math.inf):
            return self.last if odds else 0, np.ones(1)
        log_odds = math.log(odds)
        mode = int(self.falls.searchsorted(log_odds))
        near = slice(max(mode - reach, 0), mode + reach + 1)
        logs = self.log_weights[near] + log_odds * self.steps[near]
        return near.start, np.exp(logs - logs[mode - near.start])

    def tail(self, odds: float, side: int, reach: int) -> float:
        """The chance of a count at most (side 1) or at least (side -1) the one observed."""
        start, weights = self.weights(odds, reach)
        split = max(self.seen - start + (side > 0), 0)
        return float((weights[:split] if side > 0 else weights[split:]).sum() / weights.sum())

    def p_value(self, odds: float, alternative: str) -> float:
        if alternative != "two.sided":
            return self.tail(odds, 1 if alternative == "less" else -1, self.last)
        start, weights = self.weights(odds, self.last)
        if odds in (0, math.inf):
            return float(start == self.seen)
        return float(weights[weights <= weights[self.seen] * (1 + 1e-7)].sum() / weights.sum())

    def estimate(self) -> float:
        if self.seen in (0, self.last):
            return math.inf if self.seen else 0.0

        def mean_step(odds: float) -> float:
            start, weights = self.weights(odds, self.reach)
            return float(weights @ self.steps[start : start + len(weights)] / weights.sum())

        return _odds_at_zero(mean_step)

    def limit(self, side: int, area: float) -> float:
        if self.seen == (self.last if side > 0 else 0):
            return math.inf if side > 0 else 0.0
        return _odds_at_zero(lambda odds: side * (area - self.tail(odds, side, self.reach)))


def _odds_at_zero(rising: Callable[[float], float]) -> float:
    """Search between 0 and 1, as R does, for the odds ratio or else for its reciprocal."""
    at_one = rising(1.0)
    if abs(at_one) < 1e-14:
        return 1.0
    low, power = (0.0, 1) if at_one > 0 else (sys.float_info.epsilon, -1)

    def function(t: float) -> float:
        return rising(t**power)

    ends = Point(low, function(low)), Point(1.0, at_one)
    root = find_root(function, *ends, R_TOLERANCE)
    if root < R_TOLERANCE:
        root = find_root(function, *ends, 1e-30)
    return root**power
