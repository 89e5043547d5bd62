"""Tests of proportions, by the chi-squared approximation."""

import math
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import scipy

from broompy.arguments import check_level, listing, plural
from broompy.classical import tails
from broompy.classical.chisq_test import check_expected, pearson_statistic
from broompy.classical.counts import CountsInput, table_of_counts
from broompy.classical.grouped import groupable
from broompy.classical.result import HypothesisTest
from broompy.classical.samples import check_size
from broompy.classical.tails import Alternative
from broompy.classical.variables import formula_call, matched, variable
from broompy.frames.levels import Factor, level_label
from broompy.frames.typing import ColumnLike, Floats, FrameLike


@groupable
def prop_test(
    x: float | CountsInput,
    n: float | CountsInput | None = None,
    *,
    data: FrameLike | None = None,
    subset: str | ColumnLike | None = None,
    p: float | ColumnLike | None = None,
    alternative: Alternative = "two.sided",
    conf_level: float = 0.95,
    correct: bool = True,
) -> HypothesisTest:
    """Test that proportions are equal, or have given values: R's `prop.test`.

    One proportion gets Wilson's interval, and two get an interval for their difference.

    Parameters
    ----------
    x, n, data, subset
        Successes and trials, as one number each or one for each group. Without `n`, `x` is a
        table with a column of successes and a column of failures. With a table or a groupby,
        the formula is `~ successes + trials`, or `~ passed` for a column of True and False.
    p : float or list, optional
        The proportions under the null hypothesis. For one group, 0.5 by default.
    alternative : {"two.sided", "less", "greater"}
        One-sided only for one group, or for two without `p`. R ignores it otherwise; this raises.
    correct : bool
        Apply Yates' correction, with one group or two.

    Examples
    --------
    >>> prop_test([15, 25], [50, 50]).tidy()[["estimate1", "estimate2", "p.value"]]
       estimate1  estimate2   p.value
    0        0.3        0.5  0.066193
    """
    level = check_level(conf_level)
    successes, trials = successes_and_trials(x, n, data, subset)
    if isinstance(x, pd.Series) and isinstance(p, pd.Series):
        matched(x, p, ("x", "p"))
    null = None if p is None else _null_proportions(p, len(trials))
    complete = ~np.isnan(successes + trials)
    successes, trials, k = successes[complete], trials[complete], int(complete.sum())
    check_size(successes, "x", 1)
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
            lambda side: wilson_limit(share + side * yates / size, size, z, side), alternative, 0, 1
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


def _one_or_more(values: Any, argument: str) -> Floats:
    if isinstance(values, Real):
        return np.array([values], dtype=np.float64)
    return variable(values, argument).numbers()


def successes_and_trials(x: Any, n: Any, data: Any, subset: Any) -> tuple[Floats, Floats]:
    if call := formula_call(x, n, data, subset):
        given = call.shaped("`~ successes + trials` or `~ passed`", 1, 2, response=False)
        if len(given) == 1 and isinstance(labels := given[0].values, Factor) and labels.levels:
            raise TypeError(
                f"`{given[0].name}` holds the labels {listing(labels.levels)}. Name the success, "
                f'as in `~ I({given[0].name} == "{level_label(labels.levels[-1])}")`.'
            )
        successes, trials = given[0].numbers(), given[-1].numbers()
        if len(given) == 1:
            flags = successes[~np.isnan(successes)]
            if len(odd := flags[flags * (1 - flags) != 0]):
                raise ValueError(f"`{given[0].name}` must be True or False, not {odd[0]:g}.")
            successes, trials = np.array([[flags.sum()], [len(flags)]])
    elif n is None:
        table = np.zeros(1) if isinstance(x, Real) else table_of_counts(x).observed
        if table.shape[-1] != 2:
            raise ValueError("Pass `n`, the trials, or give `x` as successes and then failures.")
        successes, trials = np.atleast_1d(table[..., 0], table.sum(axis=-1))
    elif isinstance(x, Real) or isinstance(n, Real):
        successes, trials = _one_or_more(x, "x"), _one_or_more(n, "n")
        if len(successes) != len(trials):
            raise ValueError("`x` and `n` must each have one value for every group.")
    else:
        successes, trials = (v.numbers() for v in matched(x, n, ("x", "n")))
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


def wilson_limit(share: float, n: float, z: float, side: int) -> float:
    if not 0 < share < 1 and side * (share - 0.5) > 0:
        return side > 0
    pull = z * z / (2 * n)
    margin = z * math.sqrt(max(share * (1 - share) / n + pull / (2 * n), 0))
    return min(max((share + pull + side * margin) / (1 + 2 * pull), 0), 1)
