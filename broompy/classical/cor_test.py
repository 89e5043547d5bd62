"""Tests of Pearson's, Kendall's and Spearman's correlations."""

import math
from typing import Any, Literal

import numpy as np
import scipy

from broompy.arguments import check_level
from broompy.classical import exact as exact_distribution
from broompy.classical import tails
from broompy.classical.grouped import groupable
from broompy.classical.result import HypothesisTest
from broompy.classical.samples import centred, check_size, rankable, tie_sizes
from broompy.classical.tails import Alternative
from broompy.classical.variables import TestInput, formula_call, matched
from broompy.conditions import ApproximationWarning, DataWarning, warn
from broompy.frames.typing import ColumnLike, Floats, FrameLike

# R's names for the test, its estimate, what it is about, and its statistic.
_NAMES = {
    "pearson": ("Pearson's product-moment correlation", "cor", "correlation", "t"),
    "kendall": ("Kendall's rank correlation tau", "tau", "tau", "T"),
    "spearman": ("Spearman's rank correlation rho", "rho", "rho", "S"),
}
_KENDALL_EXACT_BELOW = 50
_KENDALL_MOST_EXACT = 1000
_SPEARMAN_MOST_COUNTED = 9
_SPEARMAN_MOST_EXPANDED = 1290

Outcome = tuple[float, dict[str, Any]]  # the coefficient, and further fields of the result


@groupable
def cor_test(
    x: TestInput,
    y: TestInput | None = None,
    *,
    data: FrameLike | None = None,
    subset: str | ColumnLike | None = None,
    alternative: Alternative = "two.sided",
    method: Literal["pearson", "kendall", "spearman"] = "pearson",
    exact: bool | None = None,
    conf_level: float = 0.95,
    continuity: bool = False,
) -> HypothesisTest:
    """Test for association between paired values: R's `cor.test`.

    Incomplete pairs are dropped. Only Pearson's correlation has an interval.

    Parameters
    ----------
    x, y, data, subset
        Two columns of values, or a formula `~ x + y` with a table or a groupby, as for `t_test`.
    exact : bool, optional
        Without ties, Kendall's p-value is by default exact below 50 pairs. Spearman's is exact
        up to 9 pairs, and from an Edgeworth series up to 1,290.
    continuity : bool
        Correct an approximate rank test for continuity.

    Examples
    --------
    >>> from broompy import datasets
    >>> cor_test("~ mpg + wt", datasets.mtcars()).tidy()[["estimate", "conf.low", "conf.high"]]
       estimate  conf.low  conf.high
    0 -0.867659 -0.933826  -0.744087
    """
    level = check_level(conf_level)
    call = formula_call(x, y, data, subset)
    first, second = call.shaped("`~ x + y`", 2) if call else matched(x, y)
    a, b = first.numbers(), second.numbers()
    if (missing := np.isnan(a) | np.isnan(b)).any():
        a, b = a[~missing], b[~missing]
    data_name = f"{first.name} and {second.name}"
    check_size(a, f"{first.name}` with `{second.name}", 3 if method == "pearson" else 2)

    constant = [v.name for v, values in ((first, a), (second, b)) if (values == values[0]).all()]
    if constant:
        warn(f"`{constant[0]}` is constant, so its correlation is undefined.", DataWarning)
    if method == "pearson":
        r = math.nan if constant else _pearson(a, b, first.name, second.name)
        fields = _pearson_test(r, len(a), alternative, level)
    elif constant:
        r, fields = math.nan, {"statistic": math.nan, "p_value": math.nan}
    else:
        test = _kendall_test if method == "kendall" else _spearman_test
        r, fields = test(rankable(a), rankable(b), alternative, exact, continuity)
    title, estimate, subject, statistic = _NAMES[method]
    fields.setdefault("statistic_name", statistic)
    fields |= {"estimate": {estimate: r}, "null_value": {subject: 0.0}, "alternative": alternative}
    return HypothesisTest(title, data_name, **fields)


def _pearson(x: Floats, y: Floats, x_name: str, y_name: str) -> float:
    (_, x_norm, x), (_, y_norm, y) = centred(x, x_name), centred(y, y_name)
    if not 1e-280 < x_norm * y_norm < 1e280:
        return _pearson(x / x_norm, y / y_norm, x_name, y_name)
    r = float(x @ y) / (x_norm * y_norm)
    return math.copysign(1, r) if abs(r) > 1 - 4e-16 else r


def _t_of(r: float, df: int) -> float:
    return tails.ratio(math.sqrt(df) * r, math.sqrt(1 - r * r))


def _pearson_test(r: float, n: int, alternative: str, level: float) -> dict[str, Any]:
    t = _t_of(r, n - 2)
    fields: dict[str, Any] = {"statistic": t, "parameter": n - 2.0}
    if n > 3:
        z = r * math.inf if abs(r) == 1 else math.atanh(r)
        margin = -scipy.special.ndtri(tails.tail_area(level, alternative)) / math.sqrt(n - 3)
        limits = tails.interval(lambda side: math.tanh(z + side * margin), alternative, -1, 1)
        fields |= {"conf_int": limits, "conf_level": level}
    return fields | {"p_value": tails.t_p(t, n - 2, alternative)}


def _stays_exact(exact: bool, *ties: Floats) -> bool:
    if exact and any(sizes.size for sizes in ties):
        warn(
            "The data has ties, so the p-value is approximate. `exact=False` silences this.",
            ApproximationWarning,
        )
        return False
    return exact


def _kendall_test(
    x: Floats, y: Floats, alternative: str, exact: bool | None, continuity: bool
) -> Outcome:
    n, x_ties, y_ties = len(x), tie_sizes(x), tie_sizes(y)
    total = n * (n - 1) / 2
    x_untied, y_untied = (total - float(t @ (t - 1)) / 2 for t in (x_ties, y_ties))
    if _stays_exact(n < _KENDALL_EXACT_BELOW if exact is None else exact, x_ties, y_ties):
        exact_distribution.check_work(n <= _KENDALL_MOST_EXACT, f"{n:,} pairs of values")
        side = alternative.replace(".", "-")
        tau, p_value = scipy.stats.kendalltau(x, y, method="exact", alternative=side)
        return float(tau), {"statistic": float(round(total * (1 + tau) / 2)), "p_value": p_value}
    tau = float(scipy.stats.kendalltau(x, y).statistic)
    excess = float(round(tau * math.sqrt(x_untied * y_untied)))
    x_triples, y_triples = (float(t @ ((t - 1) * (t - 2))) for t in (x_ties, y_ties))
    # Kendall's variance under ties, with t(t - 1)(2t + 5) split into triples and pairs.
    triples = n * (n - 1) * (n - 2)
    variance = (
        triples - x_triples - y_triples + tails.ratio(x_triples * y_triples, triples)
    ) / 9 + x_untied * y_untied / total
    if continuity and excess:
        excess -= math.copysign(1, excess)
    z = excess / math.sqrt(variance)
    return tau, {"statistic": z, "statistic_name": "z", "p_value": tails.normal_p(z, alternative)}


def _spearman_test(
    x: Floats, y: Floats, alternative: str, exact: bool | None, continuity: bool
) -> Outcome:
    n, x_ties, y_ties = len(x), tie_sizes(x), tie_sizes(y)
    a, b = (scipy.stats.rankdata(values) - (n + 1) / 2 for values in (x, y))
    rho, middle = max(-1.0, min(float(a @ b) / math.sqrt((a @ a) * (b @ b)), 1.0)), (n**3 - n) / 6
    s = middle * (1 - rho)
    if not _stays_exact(exact is None or exact, x_ties, y_ties) or n > _SPEARMAN_MOST_EXPANDED:
        t = _t_of(1 - s / (middle + 1) if continuity else rho, n - 2)
        return rho, {"statistic": s, "p_value": tails.t_p(t, n - 2, alternative)}
    # A large S goes with a negative correlation, so the tails change places.
    if n <= _SPEARMAN_MOST_COUNTED:
        upper, lower = exact_distribution.spearman(n).tails(s)
    else:
        upper, lower = (_spearman_tail(round(value), n) for value in (s, 2 * middle - s))
    return rho, {"statistic": s, "p_value": tails.p_from_tails(lower, upper, alternative)}


def _spearman_tail(s: int, n: int) -> float:
    """The chance of S at most `s`, by the series of Best and Roberts (1975), algorithm AS 89."""
    if s >= (n**3 - n) // 3:
        return 1.0
    z = (6 * (s + 1) / (n**3 - n) - 1) * math.sqrt(n - 1)
    square, b = z * z, 1 / n
    coefficients = (
        0.2274 + b * (0.2531 + 0.1745 * b),
        -0.0758 + b * (0.1033 + 0.3932 * b),
        -b * (0.0879 + 0.0151 * b),
        b * (0.0072 - 0.0831 * b),
        b * b * 0.0131,
        -b * b * 0.00046,
    )
    series = z * b * sum(c * square**power for power, c in enumerate(coefficients))
    return max(0.0, min(float(scipy.special.ndtr(z)) - series * math.exp(-square / 2), 1.0))
