"""The results of hypothesis tests, with the columns of R's `htest` that they can fill."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import check_level, plural
from broompy.frames.tables import table
from broompy.generics import tidy
from broompy.tidiers.foreign.libraries import SCIPY

_PLAIN = [
    *["AlexanderGovernResult", "Anderson_ksampResult", "AnsariResult", "BarnardExactResult"],
    *["BartlettResult", "BoschlooExactResult", "BrunnerMunzelResult", "Chi2ContingencyResult"],
    *["CramerVonMisesResult", "Epps_Singleton_2sampResult", "F_onewayResult", "FlignerResult"],
    *["FriedmanchisquareResult", "GoodnessOfFitResult", "KruskalResult", "KstestResult"],
    *["KurtosistestResult", "LeveneResult", "LogRankResult", "MannwhitneyuResult"],
    *["MedianTestResult", "MonteCarloTestResult", "NormaltestResult", "PageTrendTestResult"],
    *["PermutationTestResult", "Power_divergenceResult", "QuantileTestResult", "RanksumsResult"],
    *["ShapiroResult", "SignificanceResult", "SkewtestResult", "SomersDResult"],
    *["Ttest_indResult", "WilcoxonResult"],
]
_WITH_INTERVAL = ["TtestResult", "PearsonRResult", "BinomTestResult", "OddsRatioResult"]
_ALTERNATIVES = {-1: "less", 0: "two.sided", 1: "greater", "two-sided": "two.sided"}


@SCIPY.register("tidy", *_PLAIN)
def tidy_test(x: Any) -> pd.DataFrame:
    """A row per test. SciPy's statistic for a correlation is the coefficient: R's `estimate`."""
    name = "estimate" if hasattr(x, "correlation") else "statistic"
    columns = {name: x.statistic, "p.value": x.pvalue}
    return _rows(columns | ({"parameter": x.dof} if hasattr(x, "dof") else {}))


@SCIPY.register("tidy", "TtestResult")
def tidy_t_test(x: Any, *, conf_level: float = 0.95) -> pd.DataFrame:
    """`estimate` is the mean, or the difference of two."""
    return _rows(
        {"estimate": x._estimate, "statistic": x.statistic, "p.value": x.pvalue, "parameter": x.df}
        | _interval(x.confidence_interval(check_level(conf_level)), x._alternative)
    )


@SCIPY.register("tidy", "PearsonRResult")
def tidy_pearson(x: Any, *, conf_level: float = 0.95) -> pd.DataFrame:
    """`statistic` is the t statistic of the correlation, as in R."""
    r, df = np.asarray(x.statistic, dtype=float), x._n - 2
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = r * np.sqrt(df / (1 - r**2))
    return _rows(
        {"estimate": r, "statistic": statistic, "p.value": x.pvalue, "parameter": df}
        | _interval(x.confidence_interval(check_level(conf_level)), x._alternative)
    )


@SCIPY.register("tidy", "BinomTestResult")
def tidy_binomial(x: Any, *, conf_level: float = 0.95) -> pd.DataFrame:
    """`statistic` is the number of successes and `parameter` that of trials, as in R."""
    return _rows(
        {"estimate": x.statistic, "statistic": x.k, "p.value": x.pvalue, "parameter": x.n}
        | _interval(x.proportion_ci(check_level(conf_level)), x.alternative)
    )


@SCIPY.register("tidy", "OddsRatioResult")
def tidy_odds_ratio(x: Any, *, conf_level: float = 0.95) -> pd.DataFrame:
    """The odds ratio and its two-sided interval."""
    low, high = x.confidence_interval(check_level(conf_level))
    return _rows({"estimate": x.statistic, "conf.low": low, "conf.high": high})


@SCIPY.register("glance", *_PLAIN, *_WITH_INTERVAL)
def glance_test(x: Any, **options: Any) -> pd.DataFrame:
    """The same row as `tidy`."""
    result = tidy(x, **options)
    if len(result) != 1:
        raise ValueError(f"This result holds {plural(len(result), 'test')}. Use `tidy` for them.")
    return result


@SCIPY.register("tidy", "TukeyHSDResult")
def tidy_tukey(
    x: Any, *, conf_level: float = 0.95, levels: Sequence[object] | None = None
) -> pd.DataFrame:
    """A row per pair, later minus earlier as in R. `levels` names the samples, or else 1, 2, ..."""
    count = len(x.statistic)
    labels = list(range(1, count + 1) if levels is None else levels)
    if len(labels) != count:
        raise ValueError(f"`levels` has {plural(len(labels), 'name')} for {count} samples.")
    earlier, later = np.triu_indices(count, 1)
    # The result remembers its last interval and prints it, so the caller's is left alone.
    low, high = copy.copy(x).confidence_interval(check_level(conf_level))
    return table(
        {
            "contrast": [f"{labels[j]}-{labels[i]}" for i, j in zip(earlier, later, strict=True)],
            "null.value": np.zeros(len(later)),
            "estimate": x.statistic[later, earlier],
            "conf.low": low[later, earlier],
            "conf.high": high[later, earlier],
            "adj.p.value": x.pvalue[later, earlier],
        }
    )


def _interval(limits: Any, alternative: Any) -> dict[str, Any]:
    """A t-test codes its alternative as -1, 0 or 1, and loses it if the data held NaN."""
    side = np.asarray(alternative).item()
    label = _ALTERNATIVES.get(side, side if isinstance(side, str) else None)
    return {"conf.low": limits.low, "conf.high": limits.high, "alternative": label}


def _rows(columns: dict[str, Any]) -> pd.DataFrame:
    """Give a test along an axis a row per slice."""
    arrays = np.broadcast_arrays(*map(np.asarray, columns.values()))
    return table({name: array.flatten() for name, array in zip(columns, arrays, strict=True)})
