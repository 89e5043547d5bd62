"""Wilcoxon's signed rank and rank sum tests."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import scipy

from broompy.arguments import check_level, check_number
from broompy.classical import exact as exact_distribution
from broompy.classical import tails
from broompy.classical.grouped import groupable
from broompy.classical.result import HypothesisTest
from broompy.classical.samples import check_finite, read_samples, tie_sizes
from broompy.classical.tails import Alternative, Point, find_root
from broompy.classical.variables import TestInput
from broompy.conditions import ApproximationWarning, DataWarning, warn
from broompy.frames.typing import ColumnLike, Floats, FrameLike

_EXACT_BELOW = 50
_R_TOLERANCE = 1e-4
# R's tolerance is absolute, and leaves no correct digits in data that spans less than this.
_NARROW_RANGE = 1e-2


class _Score(NamedTuple):
    statistic: float
    mean: float
    deviation: float
    tied: bool

    def z(self, alternative: str, correct: bool) -> float:
        excess = self.statistic - self.mean
        side = {"less": -1, "greater": 1}.get(alternative, (excess > 0) - (excess < 0))
        return tails.ratio(excess - (side / 2 if correct else 0), self.deviation)


class _Location(NamedTuple):
    estimate: float
    limits: tuple[float, float]
    level: float


@dataclass(frozen=True)
class _Ranked:
    """One sorted sample or two, to be ranked after any shift."""

    x: Floats
    y: Floats | None
    digits: int | None

    def score(self, shift: float) -> _Score:
        x = _significant(self.x - shift, self.digits)
        if self.y is None:
            positive, negative = x[x.searchsorted(0, "right") :], x[: x.searchsorted(0)]
            total, ties = _rank_sum(positive, -negative[::-1])
            n = len(positive) + len(negative)
            mean, variance = n * (n + 1) / 4, n * (n + 1) * (2 * n + 1) / 24 - ties / 48
        else:
            total, ties = _rank_sum(x, _significant(self.y, self.digits))
            n, mean = len(x) + len(self.y), len(x) * len(self.y) / 2
            total -= len(x) * (len(x) + 1) / 2
            variance = len(x) * len(self.y) / 12 * (n + 1 - ties / (n * (n - 1)))
        return _Score(total, mean, math.sqrt(max(variance, 0)), ties > 0)

    def distribution(self) -> exact_distribution.Symmetric:
        if self.y is None:
            return exact_distribution.signed_rank(len(self.x))
        return exact_distribution.rank_sum(len(self.x), len(self.y))

    def shifts(self) -> Floats:
        """The shifts at which the statistic steps: pairwise means, or pairwise differences."""
        if self.y is None:
            first, second = np.triu_indices(len(self.x))
            return np.sort(self.x[first] + self.x[second]) / 2
        return np.sort(self.x[:, None] - self.y, axis=None)

    def span(self) -> tuple[float, float]:
        low, high = (0.0, 0.0) if self.y is None else (self.y[0], self.y[-1])
        return float(self.x[0] - high), float(self.x[-1] - low)


@groupable
def wilcox_test(
    x: TestInput,
    y: TestInput | None = None,
    *,
    data: FrameLike | None = None,
    subset: str | ColumnLike | None = None,
    alternative: Alternative = "two.sided",
    mu: float = 0,
    paired: bool = False,
    exact: bool | None = None,
    correct: bool = True,
    conf_int: bool = False,
    conf_level: float = 0.95,
    tol_root: float | None = None,
    digits_rank: int | None = None,
) -> HypothesisTest:
    """Test a location by signed ranks, or a shift by rank sums (Mann-Whitney): R's `wilcox.test`.

    Missing values are dropped, and so are differences of zero in a signed rank test.

    Parameters
    ----------
    x, y, data, subset, alternative, mu, paired
        As for `t_test`.
    exact : bool, optional
        By default the test is exact if each sample has under 50 values and none are tied.
    correct : bool
        Correct the normal approximation for continuity.
    conf_int : bool
        Add the Hodges-Lehmann estimate and an interval.
    tol_root : float, optional
        How closely approximate limits are found. By default R's 1e-4, but unlike in R, 1e-4 of
        the data's range if that is under 0.01.
    digits_rank : int, optional
        Rank by this many significant digits, so that rounding error doesn't break ties.

    Examples
    --------
    >>> result = wilcox_test([1.1, 2.2, 3.3, 4.4], [0.1, 0.5, 1.2, 0.7], conf_int=True)
    >>> result.tidy()[["estimate", "statistic", "p.value", "conf.low", "conf.high"]]
       estimate  statistic   p.value  conf.low  conf.high
    0       2.1       15.0  0.057143      -0.1        4.3
    """
    level = check_level(conf_level)
    mu = check_number("mu", mu)
    if tol_root is not None:
        tol_root = check_number("tol_root", tol_root, 1e-300, 1e300)
    digits = None
    if digits_rank is not None and digits_rank != math.inf:
        digits = round(check_number("digits_rank", digits_rank, 1, 22))
    samples = read_samples(x, y, data, subset, paired)
    samples.sizes(1)
    first, *others = map(np.sort, samples.values)
    one_sample = not others
    zeros = one_sample and bool((first == mu).any())
    ranked = _Ranked(first[first != mu] if zeros else first, others[0] if others else None, digits)
    score = ranked.score(mu)
    if exact is None:
        exact = max(map(len, [ranked.x, *others])) < _EXACT_BELOW
    if not score.deviation:
        warn(f"The data ({samples.data_name}) is all tied, so it has no ranking.", DataWarning)
    elif exact and (score.tied or zeros):
        cause = "ties" if score.tied else "differences of zero"
        warn(
            f"The data has {cause}, so the test is approximate. `exact=False` silences this.",
            ApproximationWarning,
        )

    if one_sample and conf_int:
        # R shifts the data there and back, and the rounding decides which values stay tied.
        ranked = _Ranked(ranked.x - mu + mu, None, digits)
    method, location = f"Wilcoxon {'signed rank' if one_sample else 'rank sum'}", None
    if exact and not score.tied and not zeros:
        distribution = ranked.distribution()
        method += " exact test"
        p_value = tails.p_from_tails(*distribution.tails(score.statistic), alternative)
        if conf_int:
            location = _exact_location(ranked, distribution, alternative, level)
    else:
        method += " test with continuity correction" if correct else " test"
        p_value = tails.normal_p(score.z(alternative, correct), alternative)
        if conf_int:
            for values, name in zip(samples.values, samples.names, strict=True):
                check_finite(values, name)
            location = _approximate_location(ranked, alternative, level, correct, tol_root)
    if location and location.level != level:
        warn(
            f"This data is too small for a {100 * level:g}% interval. "
            f"The one given has a level of {100 * location.level:.3g}%.",
            ApproximationWarning,
        )
    estimate_name = "(pseudo)median" if one_sample else "difference in location"
    return HypothesisTest(
        method,
        samples.data_name,
        p_value,
        statistic=score.statistic,
        statistic_name="V" if one_sample else "W",
        estimate={estimate_name: location.estimate} if location else {},
        null_value={"location" if one_sample and not samples.paired else "location shift": mu},
        conf_int=location.limits if location else None,
        conf_level=location.level if location else None,
        alternative=alternative,
    )


def _rank_sum(part: Floats, rest: Floats) -> tuple[float, float]:
    """The sum of `part`'s ranks among both sorted arrays, and that of t^3 - t over their ties."""
    ties = tie_sizes(np.concatenate([part, rest]))
    below = rest.searchsorted(part).sum()
    if ties.size:
        below = (below + rest.searchsorted(part, "right").sum()) / 2
    return float(below) + len(part) * (len(part) + 1) / 2, float(ties @ (ties * ties - 1))


def _significant(values: Floats, digits: int | None) -> Floats:
    if digits is None:
        return values
    return np.array([float(f"{value:.{digits - 1}e}") for value in values.tolist()])


def _exact_location(
    ranked: _Ranked, distribution: exact_distribution.Symmetric, alternative: str, level: float
) -> _Location:
    with np.errstate(invalid="ignore"):
        shifts = ranked.shifts()
        estimate = float(shifts[(len(shifts) - 1) // 2] + shifts[len(shifts) // 2]) / 2
    outside = max(distribution.quantile(tails.tail_area(level, alternative)), 1) - 1
    limits = tails.interval(lambda side: shifts[outside if side < 0 else -1 - outside], alternative)
    missed = distribution.at_most(outside) * (2 if alternative == "two.sided" else 1)
    if missed - (1 - level) > (1 - level) / 2:
        level = 1 - missed
    return _Location(estimate, limits, level)


def _approximate_location(
    ranked: _Ranked, alternative: str, level: float, correct: bool, tolerance: float | None
) -> _Location:
    """Find the shifts at which the z statistic reaches its critical values, and zero."""
    low, high = ranked.span() if len(ranked.x) else (math.nan, math.nan)
    if not low < high:
        return _Location(low, tails.interval(lambda _: math.nan, alternative), 0.0)
    if tolerance is None:
        tolerance = _R_TOLERANCE * (high - low if high - low < _NARROW_RANGE else 1)
    ends = ranked.score(low), ranked.score(high)

    def shift_at(z: float, corrected: bool) -> float:
        at_low, at_high = (end.z(alternative, corrected) - z for end in ends)
        if at_low <= 0 or at_high >= 0:
            return low if at_low <= 0 else high
        return find_root(
            lambda shift: ranked.score(shift).z(alternative, corrected) - z,
            Point(low, at_low),
            Point(high, at_high),
            tolerance,
        )

    alpha = 1 - level
    if ranked.y is None:
        highest, lowest = (end.z(alternative, correct) for end in ends)
        alpha = _reachable(alpha, highest, lowest, alternative)
    if alpha >= 1:
        limits = tails.interval(lambda _: float(np.median(ranked.x)), alternative)
    else:
        # This is R's algorithm to the last bit, which steers the search through near ties.
        z = NormalDist().inv_cdf(alpha / 2 if alternative == "two.sided" else alpha)
        limits = tails.interval(lambda side: shift_at(side * z, correct), alternative)
    return _Location(shift_at(0, False), limits, level if alpha == 1 - level else max(1 - alpha, 0))


def _reachable(alpha: float, highest: float, lowest: float, alternative: str) -> float:
    """Double alpha until a signed rank statistic can reach its critical values, as R does."""
    if alternative == "greater":
        least = scipy.special.ndtr(-highest)
    else:
        least = 2 * scipy.special.ndtr(lowest if alternative == "less" else max(lowest, -highest))
    while alpha < least:
        alpha *= 2
    return alpha
