"""The results of hypothesis tests, with the columns of R's `htest` that they can fill."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import check_level, plural
from broompy.foreign.columns import comparison_columns, one_test
from broompy.foreign.scipy.library import SCIPY
from broompy.frames.tables import table
from broompy.generics import tidy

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
def tidy_t_test(x: Any, *, conf_int: bool = True, conf_level: float = 0.95) -> pd.DataFrame:
    """`estimate` is the mean, or the difference of two."""
    return _rows(
        {"estimate": x._estimate, "statistic": x.statistic, "p.value": x.pvalue, "parameter": x.df}
        | _interval(x.confidence_interval, conf_int, conf_level)
        | _side(x._alternative)
    )


@SCIPY.register("tidy", "PearsonRResult")
def tidy_pearson(x: Any, *, conf_int: bool = True, conf_level: float = 0.95) -> pd.DataFrame:
    """`statistic` is the t statistic of the correlation, as in R."""
    r, df = np.asarray(x.statistic, dtype=float), x._n - 2
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = r * np.sqrt(df / (1 - r**2))
    return _rows(
        {"estimate": r, "statistic": statistic, "p.value": x.pvalue, "parameter": df}
        | _interval(x.confidence_interval, conf_int, conf_level)
        | _side(x._alternative)
    )


@SCIPY.register("tidy", "BinomTestResult")
def tidy_binomial(x: Any, *, conf_int: bool = True, conf_level: float = 0.95) -> pd.DataFrame:
    """`statistic` is the number of successes and `parameter` that of trials, as in R."""
    return _rows(
        {"estimate": x.statistic, "statistic": x.k, "p.value": x.pvalue, "parameter": x.n}
        | _interval(x.proportion_ci, conf_int, conf_level)
        | _side(x.alternative)
    )


@SCIPY.register("tidy", "OddsRatioResult")
def tidy_odds_ratio(x: Any, *, conf_int: bool = True, conf_level: float = 0.95) -> pd.DataFrame:
    """The odds ratio and its two-sided interval."""
    return _rows({"estimate": x.statistic} | _interval(x.confidence_interval, conf_int, conf_level))


@SCIPY.register("glance", *_PLAIN, *_WITH_INTERVAL)
def glance_test(x: Any, **options: Any) -> pd.DataFrame:
    """The same row as `tidy`."""
    return one_test(tidy(x, **options))


@SCIPY.register("tidy", "TukeyHSDResult")
def tidy_tukey(
    x: Any, *, conf_level: float = 0.95, levels: Sequence[object] | None = None
) -> pd.DataFrame:
    """A row per pair, later minus earlier as in R. `levels` names the samples, or else 1, 2, ..."""
    labels = _sample_labels(levels, len(x.statistic))
    earlier, later = np.triu_indices(len(labels), 1)
    # The result remembers its last interval and prints it, so the caller's is left alone.
    limits = np.array(copy.copy(x).confidence_interval(check_level(conf_level)))[:, later, earlier]
    pairs = ((labels[j], labels[i]) for i, j in zip(earlier, later, strict=True))
    return table(
        comparison_columns(pairs, x.statistic[later, earlier], limits, x.pvalue[later, earlier])
    )


@SCIPY.register("tidy", "DunnettResult")
def tidy_dunnett(
    x: Any, *, conf_level: float = 0.95, levels: Sequence[object] | None = None
) -> pd.DataFrame:
    """A row per sample, less the control. `levels` names the samples, or else 1, 2, ..."""
    pairs = ((label, "control") for label in _sample_labels(levels, len(x.statistic)))
    # The interval is simulated, and would also advance the caller's random numbers.
    limits = copy.deepcopy(x).confidence_interval(check_level(conf_level))
    result = table(comparison_columns(pairs, x._mean_samples - x._mean_control, limits, x.pvalue))
    result.insert(5, "statistic", x.statistic)
    return result


@SCIPY.register("tidy", "AndersonResult")
def tidy_anderson(x: Any) -> pd.DataFrame:
    """A row per significance level, as the result holds critical values and no p-value."""
    levels = {"sig.level": x.significance_level / 100, "critical.value": x.critical_values}
    return _rows({"statistic": x.statistic, **levels})


def _sample_labels(levels: Sequence[object] | None, count: int) -> list[object]:
    labels = list(range(1, count + 1) if levels is None else levels)
    if len(labels) != count:
        raise ValueError(f"`levels` has {plural(len(labels), 'name')} for {count} samples.")
    return labels


def _interval(limits: Callable[[float], Any], conf_int: bool, conf_level: float) -> dict[str, Any]:
    if not conf_int:
        return {}
    low, high = limits(check_level(conf_level))
    return {"conf.low": low, "conf.high": high}


def _side(alternative: Any) -> dict[str, Any]:
    """A t-test codes its alternative as -1, 0 or 1, and loses it if the data held NaN."""
    side = np.asarray(alternative).item()
    return {"alternative": _ALTERNATIVES.get(side, side if isinstance(side, str) else None)}


def _rows(columns: dict[str, Any]) -> pd.DataFrame:
    """Give a test along an axis a row per slice."""
    arrays = np.broadcast_arrays(*map(np.asarray, columns.values()))
    return table({name: array.flatten() for name, array in zip(columns, arrays, strict=True)})
