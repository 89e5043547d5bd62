"""Least squares and GLMs, with the tables of R's `lm`, `glm` and `glm.nb`."""

from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from broompy.arguments import check_level, strict
from broompy.conditions import ConvergenceWarning, warn
from broompy.foreign.columns import prediction_errors, wald_columns
from broompy.foreign.statsmodels.adopted.design import AdoptedDesign
from broompy.foreign.statsmodels.adopted.generalized import family_of
from broompy.foreign.statsmodels.adopted.new_rows import checked_inputs, new_frame
from broompy.foreign.statsmodels.adopted.observations import warn_of_first_level
from broompy.foreign.statsmodels.adopted.regression import (
    GENERALIZED,
    LINEAR,
    Regression,
    check_unrestricted,
)
from broompy.foreign.statsmodels.library import STATSMODELS, is_unconverged
from broompy.foreign.statsmodels.shared import AskedRows, check_offset, standard_errors, with_level
from broompy.foreign.statsmodels.two_part import ZERO_INFLATED
from broompy.foreign.term_names import factor_column, plain_column
from broompy.formula.model_frame import OFFSET
from broompy.frames.align import RowsToPredict
from broompy.frames.tables import table, with_modelled
from broompy.frames.typing import ColumnLike, FrameLike
from broompy.models.base import ConfMethod, Interval
from broompy.models.binding import NewLevels
from broompy.models.covariance import CovarianceOptions
from broompy.models.glm import GeneralizedFit
from broompy.models.lm import LinearFit
from broompy.models.observed import ObservedRows
from broompy.models.responses import success_labels
from broompy.numerics.families import Binomial
from broompy.numerics.tiles import multiply

_PLOTTED = ("RLMResults", "QuantRegResults", "GEEResults", "MixedLMResults", "BetaResults")


def _for_regressions(verb: str) -> Any:
    """Register a method for every model that is an `lm` or a `glm`."""

    def register(method: Any) -> Any:
        results = [f"{model}Results" for model in ("OLS", *GENERALIZED)]
        STATSMODELS.register(verb, "CountResults", model="NegativeBinomial")(method)
        STATSMODELS.register(verb, "RegressionResults", model="WLS")(method)
        return STATSMODELS.register(verb, *results)(method)

    return register


def _as_ours(regression: Regression, **sample: Any) -> LinearFit | GeneralizedFit:
    batch: Any = regression.linear if regression.kind in LINEAR else regression.generalized
    batch = replace(batch, stated=regression.stated, sample=replace(batch.sample, **sample))
    return LinearFit(batch) if regression.kind in LINEAR else GeneralizedFit(batch)


@_for_regressions("as_fit")
def adopt(x: Any) -> LinearFit | GeneralizedFit:
    """The fit as `lm` or `glm` would have made it, with any robust covariance of its own."""
    regression = Regression(x)
    warn_of_first_level(regression.model)
    if is_unconverged(x):
        warn(
            f"This {regression.kind} stopped before it converged, so what follows from it may be "
            "far off. Fit it again with more iterations or scaled predictors.",
            ConvergenceWarning,
        )
    return _as_ours(regression)


def own_table(
    regression: Regression, conf_int: bool, conf_level: float, exponentiate: bool = False
) -> pd.DataFrame:
    """statsmodels' tests in R's order. An aliased term has NaN, and earlier ones its effect."""
    regression.warn_of_aliases()
    (columns, kept, *_), (estimate, covariance, df) = regression.aliasing, regression.inference
    estimate, errors = np.where(kept, [estimate, standard_errors(covariance)], np.nan)
    tests = wald_columns(columns.names, estimate, errors, df, conf_int, conf_level, exponentiate)
    return with_level(regression.model, table(tests))


@_for_regressions("tidy")
@strict
def tidy_regression(
    x: Any,
    *,
    conf_int: bool = False,
    conf_level: float = 0.95,
    conf_method: ConfMethod | None = None,
    exponentiate: bool = False,
    split_terms: bool = False,
    **covariance: Unpack[CovarianceOptions],
) -> pd.DataFrame:
    """statsmodels' own tests and Wald limits, unless a covariance or the profile is asked for."""
    regression = Regression(x)
    if conf_method == "profile" or any(value is not None for value in covariance.values()):
        regression.warn_of_aliases()
        result = _as_ours(regression).tidy(
            conf_int=conf_int,
            conf_level=conf_level,
            conf_method=conf_method,
            exponentiate=exponentiate,
            split_terms=split_terms,
            **covariance,
        )
        return with_level(regression.model, result)
    result = own_table(regression, conf_int, conf_level, exponentiate)
    if split_terms:
        variable, level = AdoptedDesign.of(regression.observations).split_names()
        position = list(result.columns).index("estimate")
        result.insert(position, "level", level[0])
        result.insert(position, "variable", variable[0])
    return result


@_for_regressions("glance")
@strict
def glance_regression(x: Any, **covariance: Unpack[CovarianceOptions]) -> pd.DataFrame:
    """R's values, so a linear model's `AIC` is statsmodels' plus 2."""
    regression = Regression(x)
    if regression.kind not in LINEAR or (stated := regression.stated) is None:
        return _as_ours(regression).glance(**covariance)
    # statsmodels' robust F test has finite degrees of freedom, even beside z tests.
    df = np.array([getattr(x, "df_resid_inference", x.df_resid)], float)
    return LinearFit(replace(regression.linear, stated=stated._replace(df=df))).glance(**covariance)


def fitted_columns(regression: Regression, rows: AskedRows, se_fit: bool = False) -> dict[str, Any]:
    """Return `.fitted`, and `.resid` for rows that have the response."""
    check_unrestricted(regression.results)
    estimate, covariance = regression.in_own_order
    added = {".fitted": rows.linear_predictor(estimate)}
    if se_fit:
        added[".se.fit"] = prediction_errors(rows.matrix, covariance)
    if (y := rows.response) is not None:
        added[".resid"] = y - added[".fitted"]
    return added


def _predicted(regression: Regression, rows: AskedRows, on_response: bool) -> pd.DataFrame:
    """Predict new rows without their errors, which spares a pass over the training rows."""
    if regression.kind in LINEAR:
        return with_modelled(rows.with_columns(fitted_columns(regression, rows)), {})
    check_unrestricted(regression.results)
    family, successes = family_of(regression.results, regression.kind), {}
    linear = rows.linear_predictor(regression.in_own_order[0])
    if isinstance(family, Binomial):
        successes = success_labels(regression.sample)
    fitted = family.link.inverse(linear)[0] if on_response else linear
    return with_modelled(rows.with_columns({".fitted": fitted}), successes)


@_for_regressions("augment")
@strict
def augment_regression(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    se_fit: bool = False,
    interval: Interval | None = None,
    conf_level: float = 0.95,
    type_predict: Literal["link", "response", "prob"] | None = None,
    type_residuals: Literal["deviance", "pearson"] | None = None,
    new_levels: NewLevels = "error",
    offset: str | ColumnLike | None = None,
    **covariance: Unpack[CovarianceOptions],
) -> pd.DataFrame:
    """As for `lm` and `glm`. `offset` is that of `newdata`: a column's name, or values."""
    regression = Regression(x)
    check_offset(newdata, offset)
    check_level(conf_level)
    if type_predict != "prob":
        warn_of_first_level(regression.model)
        is_bare = not (se_fit or interval or type_residuals or covariance)
        if is_bare and isinstance(newdata, pd.DataFrame) and regression.aliasing.kept.all():
            rows = AskedRows.of(regression.observations, data, newdata, offset, new_levels)
            return _predicted(regression, rows, type_predict == "response")
    return _as_ours(regression, new_offset=offset).augment(
        data,
        new_frame(regression.aliasing.columns, newdata),
        se_fit=se_fit,
        interval=interval,
        conf_level=conf_level,
        type_predict=type_predict,
        type_residuals=type_residuals,
        new_levels=new_levels,
        **covariance,
    )


@_for_regressions("observed_rows")
@STATSMODELS.register("observed_rows", *ZERO_INFLATED, *_PLOTTED)
@STATSMODELS.register("observed_rows", "RegressionResults", model=["GLS", "GLSAR"])
def rows_of_regression(x: Any) -> ObservedRows:
    """The rows that the plots draw."""
    regression = Regression(x)
    model, rows, factors = regression.model, regression.observations, []
    if rows.columns.engine is None:
        frame = table({c.source: model.exog[:, c.position] for c in rows.columns.members if c.term})
    else:
        frame = checked_inputs(rows)
        made = (code for code in rows.columns.levels if not plain_column(code))
        factors = [name for code in made if (name := factor_column(code))]
    predictors = frame.columns.tolist()
    if rows.offset is not None:
        frame = frame.assign(**{OFFSET: rows.offset})
    name, weights = rows.response_label, multiply(regression.weights, regression.counts)
    if isinstance(model.endog_names, list):  # Two columns of counts, or the dummies of two levels.
        name = f"Proportion of {model.endog_names[0]}"
        weights = multiply(weights, getattr(model, "n_trials", None))
    response = np.asarray(model.endog, float)
    return ObservedRows(frame, predictors, factors, response, name, weights)
