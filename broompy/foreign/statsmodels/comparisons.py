"""Results derived from a fit or from groups: Tukey's pairs, contrasts and marginal effects."""

import re
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import check_level
from broompy.conditions import quietly
from broompy.foreign.columns import comparison_columns, wald_columns
from broompy.foreign.statsmodels.adopted.columns import DesignColumns
from broompy.foreign.statsmodels.choices import outcomes
from broompy.foreign.statsmodels.library import STATSMODELS
from broompy.foreign.statsmodels.shared import with_level
from broompy.foreign.term_names import r_expression
from broompy.frames.tables import row, table
from broompy.models.coefficients import coefficient_columns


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
