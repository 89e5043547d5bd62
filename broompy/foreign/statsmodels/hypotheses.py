"""Tests of whole terms, and what follows from a fit: pairs, contrasts and marginal effects."""

import re
from itertools import combinations
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy

from broompy.arguments import check_level
from broompy.conditions import quietly
from broompy.foreign.columns import comparison_columns, wald_columns
from broompy.foreign.statsmodels.adopted.columns import DesignColumns
from broompy.foreign.statsmodels.adopted.observations import check_has_data
from broompy.foreign.statsmodels.choices import outcomes
from broompy.foreign.statsmodels.library import STATSMODELS
from broompy.foreign.statsmodels.shared import with_level
from broompy.foreign.term_names import r_expression, r_terms, split_name
from broompy.frames.tables import row, table
from broompy.frames.typing import Floats
from broompy.models.coefficients import coefficient_columns
from broompy.numerics.distributions import f_p

MultivariateTest = Literal["Pillai", "Wilks", "Hotelling-Lawley", "Roy"]
_HEADINGS = {"Pillai": "pillai", "Wilks": "wilks", "Hotelling-Lawley": "hl", "Roy": "roy"}


@STATSMODELS.register("tidy", "AnovaResults")
def tidy_repeated_measures(x: Any) -> pd.DataFrame:
    """A row per term of an `AnovaRM`, which keeps no sums of squares."""
    names = {"Num DF": "num.df", "Den DF": "den.df", "F Value": "statistic", "Pr > F": "p.value"}
    numbers = {ours: np.array(x.anova_table[theirs], float) for theirs, ours in names.items()}
    result = table({"term": list(map(str, x.anova_table.index)), **numbers})
    degrees = [len(split_name(term)) for term in result["term"]]  # R puts interactions last.
    return result.take(np.argsort(degrees, kind="stable")).reset_index(drop=True)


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


@STATSMODELS.register("tidy", "TukeyHSDResults")
def tidy_tukey(x: Any) -> pd.DataFrame:
    """A row per pair, later minus earlier, with the limits at the `alpha` that it was given."""
    pairs = ((later, earlier) for earlier, later in combinations(x.groupsunique, 2))
    return table(comparison_columns(pairs, x.meandiffs, x.confint.T, x.pvalues))


def _is_joint(x: Any) -> bool:
    return x.distribution in ("F", "chi2")


@STATSMODELS.register("tidy", "ContrastResults")
@quietly
def tidy_contrasts(
    x: Any, *, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    """A row per contrast of a `t_test`, or one row for an `f_test` or a `wald_test`."""
    if _is_joint(x):
        if conf_int or exponentiate:
            raise ValueError("A joint test has no estimate or interval. Use `t_test` for those.")
        return glance_contrasts(x)
    estimate, errors, statistic = (np.ravel(part) for part in (x.effect, x.sd, x.statistic))
    limits = tuple(x.conf_int(1 - check_level(conf_level)).reshape(-1, 2).T) if conf_int else None
    columns = coefficient_columns(
        x.c_names, estimate, errors, statistic, x.pvalue, limits, exponentiate
    )
    # The result keeps no null value. It follows from the statistic, to within rounding.
    null = estimate - statistic * errors
    scale = 10 ** np.ceil(np.log10(np.abs(estimate) + np.abs(null) + errors))
    null = np.array([float(f"{v:.12g}") for v in np.round(null / scale, 13) * scale]) + 0.0
    leading = {
        "contrast": columns.pop("term"),
        "null.value": np.exp(null) if exponentiate else null,
    }
    return table(leading | columns)


@STATSMODELS.register("glance", "ContrastResults")
def glance_contrasts(x: Any) -> pd.DataFrame:
    """A joint test. A chi-squared one has no `df.residual`."""
    if not _is_joint(x):
        raise TypeError("A `t_test` has a row per contrast. Use `tidy`, or glance an `f_test`.")
    df, df_residual = (x.df_num, x.df_denom) if x.distribution == "F" else (x.df_denom, np.nan)
    values = {"statistic": x.statistic, "p.value": x.pvalue, "df": df, "df.residual": df_residual}
    return row({name: np.asarray(value, float).item() for name, value in values.items()})


@STATSMODELS.register("tidy", "DiscreteMargins", "GEEMargins")
def tidy_margins(x: Any, *, conf_int: bool = False, conf_level: float = 0.95) -> pd.DataFrame:
    """A row per predictor in R's order, and for an MNLogit per level of the response."""
    if x.margeff_options["at"] == "all":
        raise ValueError(
            'With `at="all"` there is an effect per row and no standard error. Use "overall".'
        )
    model = x.results.model
    varies = model.exog.var(axis=0) != 0
    shown = [column for column in DesignColumns.of(model).members if varies[column.position]]
    rows = (varies.cumsum() - 1)[[column.position for column in shown]]
    levels = outcomes(model) if x.margeff.ndim == 2 else []
    terms = [column.name for column in shown] * max(len(levels), 1)
    estimate, errors = x.margeff[rows].ravel("F"), x.margeff_se[rows].ravel("F")
    leading = {"y.level": np.repeat(levels, len(rows)).tolist()} if levels else {}
    tests = wald_columns(terms, estimate, errors, None, conf_int, conf_level)
    return with_level(model, table(leading | tests))


@STATSMODELS.register("tidy", "MultiCompResult")
def tidy_pairwise(x: Any, *, conf_int: bool = False) -> pd.DataFrame:
    """A row per pair of `t_test_pairwise`, later minus earlier.

    `adj.p.value` is by its first `method`. The limits are its own: at 95%, and not adjusted.
    """
    frame, factor = x.result_frame, x.term.factors[0]
    numbers, size = frame.iloc[:, :7].to_numpy(float, copy=True).T, len(frame)
    columns = {
        "term": [r_expression(getattr(factor, "expr", None) or factor.name())] * size,
        "contrast": [re.sub(r"(?<=\d)\.0(?=-|$)", "", label) for label in x.contrast_labels],
        "null.value": np.zeros(size),
    }
    names = ["estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high"]
    columns |= dict(zip([*names, "adj.p.value"], numbers, strict=True))
    return table({n: v for n, v in columns.items() if conf_int or not n.startswith("conf.")})
