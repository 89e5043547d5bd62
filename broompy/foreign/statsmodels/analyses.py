"""Tests of whole terms: for repeated measures, for several responses, and Wald's."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy

from broompy.foreign.statsmodels.adopted.columns import DesignColumns
from broompy.foreign.statsmodels.adopted.observations import check_has_data
from broompy.foreign.statsmodels.library import STATSMODELS
from broompy.foreign.term_names import r_terms, split_name
from broompy.frames.tables import table
from broompy.frames.typing import Floats
from broompy.numerics.distributions import f_p

MultivariateTest = Literal["Pillai", "Wilks", "Hotelling-Lawley", "Roy"]
_HEADINGS = {"Pillai": "pillai", "Wilks": "wilks", "Hotelling-Lawley": "hl", "Roy": "roy"}


def _by_degree(result: pd.DataFrame) -> pd.DataFrame:
    """Put interactions after lower terms, as R does."""
    degrees = [len(split_name(term)) for term in result["term"]]
    return result.take(np.argsort(degrees, kind="stable")).reset_index(drop=True)


@STATSMODELS.register("tidy", "AnovaResults")
def tidy_repeated_measures(x: Any) -> pd.DataFrame:
    """A row per term of an `AnovaRM`, which keeps no sums of squares."""
    names = {"Num DF": "num.df", "Den DF": "den.df", "F Value": "statistic", "Pr > F": "p.value"}
    numbers = {ours: np.array(x.anova_table[theirs], float) for theirs, ours in names.items()}
    return _by_degree(table({"term": list(map(str, x.anova_table.index)), **numbers}))


@STATSMODELS.register("tidy", "WaldTestResults")
def tidy_wald_terms(x: Any) -> pd.DataFrame:
    """A row per term of `wald_test_terms`, in its order. Only F tests have `df.residual`."""
    names = {"df_constraint": "df", "df_denom": "df.residual"}
    names |= {"statistic": "statistic", "pvalue": "p.value"}
    cells = x.table.reindex(columns=list(names))  # Without `scalar=True` they hold arrays.
    numbers = {
        ours: np.ravel(cells[theirs].tolist()).astype(float) for theirs, ours in names.items()
    }
    return table({"term": _term_labels(cells.index), **numbers})


def _term_labels(names: Any) -> list[str]:
    """formulaic calls the intercept `1`."""
    return r_terms("Intercept" if str(name) in ("1", "const") else name for name in names)


def _multivariate(
    hypothesis: Floats, error: Floats, df: int, df_residual: int, test: str
) -> dict[str, float]:
    """R's statistics and F approximations. statsmodels' for Hotelling and Lawley is another."""
    p, q = len(error), df
    try:
        roots = np.maximum(scipy.linalg.eigvalsh(hypothesis, error), 0)
    except np.linalg.LinAlgError:
        raise ValueError("The responses' residuals are collinear. Leave one out.") from None
    s, m, n = min(p, q), (abs(p - q) - 1) / 2, (df_residual - p - 1) / 2
    if test == "Pillai":
        value = (roots / (1 + roots)).sum()
        ratio, above, below = value / (s - value), s * (2 * m + s + 1), s * (2 * n + s + 1)
    elif test == "Wilks":
        value = np.prod(1 / (1 + roots))
        power = np.sqrt(((p * q) ** 2 - 4) / (p**2 + q**2 - 5)) if p**2 + q**2 > 5 else 1
        below = (df_residual - (p - q + 1) / 2) * power - (p * q - 2) / 2
        ratio, above = value ** (-1 / power) - 1, p * q
    elif test == "Roy":
        value = ratio = roots.max()
        above, below = max(p, q), df_residual - max(p, q) + q
    else:
        value = roots.sum()
        ratio, above, below = value / s, s * (2 * m + s + 1), 2 * (s * n + 1)
    statistic = ratio * below / above
    tests = {"statistic": statistic, "num.df": above, "den.df": below}
    return {
        "df": df,
        _HEADINGS[test]: value,
        **tests,
        "p.value": float(f_p(statistic, above, below)),
    }


@STATSMODELS.register("tidy", "MANOVA")
def tidy_manova(x: Any, *, test: MultivariateTest = "Pillai") -> pd.DataFrame:
    """The table of R's `manova`, in which each term is tested after those above it."""
    check_has_data(x)
    columns = DesignColumns.of(x)
    width, terms = len(columns.members), [column.term for column in columns.members]
    # statsmodels refuses collinear predictors, so every column has its effects.
    factor: Any = np.linalg.qr(np.hstack([x.exog[:, columns.order], x.endog]), mode="r")
    effects, residuals = np.split(factor[:, width:], [width])
    df_residual, rows = len(x.endog) - width, []
    for term in filter(None, dict.fromkeys(terms)):
        own = effects[[other == term for other in terms]]
        label = ":".join(columns.variables[code] for code in term)
        tests = _multivariate(own.T @ own, residuals.T @ residuals, len(own), df_residual, test)
        rows.append({"term": label, **tests})
    return pd.DataFrame([*rows, {"term": "Residuals", "df": df_residual}])


@STATSMODELS.register("tidy", "MultivariateTestResults")
def tidy_multivariate_tests(x: Any, *, test: MultivariateTest = "Pillai") -> pd.DataFrame:
    """A row per hypothesis of `mv_test`, which tests each term after all the others."""
    rows = []
    for term, found in zip(_term_labels(x.results), x.results.values(), strict=True):
        df, p = np.linalg.matrix_rank(found["contrast_L"]), len(found["E"])
        # Only the denominator of Roy's test still shows the residual degrees of freedom.
        df_residual = found["stat"].loc["Roy's greatest root", "Den DF"] + max(p, df) - df
        rows.append({"term": term, **_multivariate(found["H"], found["E"], df, df_residual, test)})
    return pd.DataFrame(rows)
