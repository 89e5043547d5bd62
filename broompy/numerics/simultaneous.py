"""P-values and critical values that hold for a whole family of t statistics at once."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np
import scipy

from broompy.frames.typing import Floats
from broompy.numerics.adjustments import Adjustment, adjust
from broompy.numerics.distributions import critical_value, f_p, two_sided_p
from broompy.numerics.studentized_range import range_p, range_quantile

Simultaneous = Literal[Adjustment, "tukey", "dunnettx", "scheffe", "mvt"]

MOST_FOR_MVT = 50


def simultaneous_p(
    method: Simultaneous, t: Floats, df: Floats, covariance: Callable[[], Floats]
) -> Floats:
    """Adjust the two-sided p-values of finite statistics. Only two methods ask for `covariance`."""
    count, size, plain = len(t), np.abs(t), two_sided_p(t, df)
    match method:
        case "tukey":
            return range_p(math.sqrt(2) * size, _means_with_pairs(count), df)
        case "dunnettx":  # Lenth's approximation to Dunnett's distribution.
            tukey, sidak = simultaneous_p("tukey", t, df, covariance), adjust(plain, "sidak")
            return ((count - 1) * tukey + sidak) / count
        case "scheffe":
            rank = np.linalg.matrix_rank(_correlation(covariance()), 1e-8, hermitian=True)
            return f_p(size**2 / rank, rank, df)
        case "mvt":
            beyond = _chance_of_any_beyond(_correlation(covariance()))
            # The integral has three digits, and these bounds are far tighter in the tail.
            return np.clip(list(map(beyond, size, df)), plain, adjust(plain, "sidak"))
    return adjust(plain, method)


def simultaneous_cutoff(
    method: Simultaneous, level: float, df: Floats, covariance: Callable[[], Floats]
) -> Floats:
    """Stepwise methods have no intervals of their own, and get Bonferroni's."""
    count = len(df)
    if method in ("none", "sidak"):
        return critical_value(level if method == "none" else level ** (1 / count), df)
    if method == "tukey":
        return range_quantile(level, _means_with_pairs(count), df) / math.sqrt(2)
    bonferroni = critical_value(1 - (1 - level) / count, df)
    if method not in ("dunnettx", "scheffe", "mvt"):
        return bonferroni
    if method == "mvt":
        beyond = _chance_of_any_beyond(_correlation(covariance()))
    else:

        def beyond(t: float, df: float) -> float:
            return simultaneous_p(method, np.full(count, t), np.full(count, df), covariance)[0]

    distinct, firsts, places = np.unique(df, return_index=True, return_inverse=True)
    cutoffs = [
        scipy.optimize.brentq(lambda t, v: beyond(t, v) - (1 - level), 0, high, (v,), xtol=1e-9)
        for v, high in zip(distinct, bonferroni[firsts] * math.sqrt(count + 1), strict=True)
    ]
    return np.array(cutoffs)[places]


def _means_with_pairs(count: int) -> float:
    return (1 + math.sqrt(1 + 8 * count)) / 2


def _correlation(covariance: Floats) -> Floats:
    errors = np.sqrt(np.diag(covariance))
    return covariance / np.outer(errors, errors)


def _chance_of_any_beyond(correlation: Floats) -> Callable[[float, float], float]:
    """The integral uses random numbers, so a fixed seed makes it give one answer."""
    if len(correlation) > MOST_FOR_MVT:
        raise ValueError(
            f'"mvt" takes {MOST_FOR_MVT} contrasts at most, not {len(correlation):,}. '
            'Use `adjust="sidak"`.'
        )

    def beyond(t: float, df: float) -> float:
        bounds = np.full(len(correlation), t)
        within = scipy.stats.multivariate_t.cdf(
            bounds,
            shape=correlation,
            df=min(df, 1e7),
            allow_singular=True,
            maxpts=20_000,
            lower_limit=-bounds,
            random_state=0,
        )
        return 1 - float(within)

    return beyond
