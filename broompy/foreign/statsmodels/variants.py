"""Regressions that look like least squares or a GLM, but have other statistics."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from broompy.conditions import quietly
from broompy.foreign.columns import likelihood_columns
from broompy.foreign.statsmodels.adopted.columns import DesignColumns
from broompy.foreign.statsmodels.adopted.generalized import family_of, fixed_scale
from broompy.foreign.statsmodels.adopted.regression import LM_TOLERANCE, Regression
from broompy.foreign.statsmodels.adopted.sample import AdoptedSample
from broompy.foreign.statsmodels.library import STATSMODELS, is_unconverged
from broompy.foreign.statsmodels.regression import fitted_columns, own_table
from broompy.foreign.statsmodels.shared import (
    AskedRows,
    design_tests,
    marked,
    mean_columns,
    with_level,
)
from broompy.frames.align import RowsToPredict
from broompy.frames.tables import row, table
from broompy.frames.typing import ColumnLike, Floats, FrameLike
from broompy.models.base import Request
from broompy.models.binding import NewLevels
from broompy.models.coefficients import coefficient_columns
from broompy.models.lm import LinearBatch
from broompy.numerics.distributions import normal_log_likelihood
from broompy.numerics.influence import diagnostics


def _residuals(regression: Regression) -> Floats:
    return regression.response - regression.model.exog @ regression.results.params


def _current(x: Any) -> Regression:
    """A GLSAR's results read the model's whitened rows, which a later `iterative_fit` replaces."""
    regression = Regression(x)
    model, estimate = regression.model, regression.results.params
    if regression.kind == "GLSAR" and model.endog is not None:
        slopes = (model.wendog - model.wexog @ estimate) @ model.wexog
        if (np.abs(slopes) > 1e-9 * np.abs(model.wendog) @ np.abs(model.wexog)).any():
            raise ValueError(
                "This GLSAR has been fitted again with another `rho`, which changes the errors of "
                "its earlier results. Use the latest, or make a new model for each fit."
            )
    return regression


@STATSMODELS.register("tidy", "RLMResults", "GEEResults")
@STATSMODELS.register("tidy", "RegressionResults", model=["GLS", "GLSAR"])
def tidy_variant(
    x: Any, *, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    """A row per coefficient, in R's order, with statsmodels' tests."""
    return own_table(_current(x), conf_int, conf_level, exponentiate)


@STATSMODELS.register("glance", "RegressionResults", model=["GLS", "GLSAR"])
def glance_gls(x: Any) -> pd.DataFrame:
    """The columns of `nlme::gls`, with the full likelihood and not the restricted one.

    A GLSAR's is conditional on the first rows, and counts any `rho` that was estimated.
    """
    regression = _current(x)
    lost = getattr(regression.model, "order", 0)
    rank, nobs = regression.rank, len(regression.observations.index) - lost
    count = rank + 1 + lost * (getattr(x, "iter", 1) > 1)
    return row(
        {
            "sigma": np.sqrt(x.scale),
            "df": rank,
            **likelihood_columns(x.llf, count, nobs),
            "df.residual": nobs - rank,
            "nobs": nobs,
        }
    )


@STATSMODELS.register("augment", "RegressionResults", model=["GLS", "GLSAR"])
def augment_gls(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    se_fit: bool = False,
    new_levels: NewLevels = "error",
) -> pd.DataFrame:
    """Residuals on the scale of the response. Correlated rows have no leverage of their own."""
    regression = _current(x)
    rows = AskedRows.of(regression.observations, data, newdata, None, new_levels)
    return rows.with_columns(fitted_columns(regression, rows, se_fit))


@STATSMODELS.register("glance", "RLMResults")
@quietly
def glance_robust(x: Any) -> pd.DataFrame:
    """As for `MASS::rlm`: `sigma` is the robust scale, and the likelihood is the normal one."""
    regression = Regression(x)
    residuals = _residuals(regression)
    deviance, nobs = residuals @ residuals, len(residuals)
    log_likelihood = normal_log_likelihood(deviance, nobs)
    return row(
        {
            "sigma": x.scale,
            "converged": not is_unconverged(x),
            **likelihood_columns(log_likelihood, regression.rank + 1, nobs),
            "deviance": deviance,
            "nobs": nobs,
        }
    )


@STATSMODELS.register("augment", "RLMResults")
@quietly
def augment_robust(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    se_fit: bool = False,
    new_levels: NewLevels = "error",
) -> pd.DataFrame:
    """As for `MASS::rlm`, `.hat` is the leverage under the robust weights.

    `.cooksd` and `.std.resid` assume least squares, and are NaN as in R.
    """
    regression = Regression(x)
    rows = AskedRows.of(regression.observations, data, newdata, None, new_levels)
    added = fitted_columns(regression, rows, se_fit)
    if rows.new is None:
        residual, rank = added[".resid"], regression.rank
        weights = regression.model.M.weights(np.nan_to_num(residual / x.scale))
        sample = AdoptedSample.of(rows.observations, {"y": residual, "weights": weights})
        hat = LinearBatch.fit(sample, LM_TOLERANCE).predictor(Request(True))(sample.binding)[".hat"]
        totals = {"deviance": residual @ residual, "df_residual": len(hat) - rank, "rank": rank}
        influence = diagnostics(hat, residual, dispersion=x.scale**2, **totals)
        added |= influence | {name: np.full(len(hat), np.nan) for name in (".cooksd", ".std.resid")}
    return rows.with_columns(added)


@STATSMODELS.register("tidy", "QuantRegResults")
def tidy_quantile(x: Any, *, conf_int: bool = False, conf_level: float = 0.95) -> pd.DataFrame:
    """A row per coefficient, with the quantile in `tau`."""
    return own_table(Regression(x), conf_int, conf_level).assign(tau=x.q)


@STATSMODELS.register("glance", "QuantRegResults")
@quietly
def glance_quantile(x: Any) -> pd.DataFrame:
    """As for `quantreg::rq`, the likelihood is that of the asymmetric Laplace distribution."""
    regression = Regression(x)
    residual, rank = _residuals(regression), regression.rank
    loss, nobs = np.mean(residual * (x.q - (residual < 0))), len(residual)
    log_likelihood = nobs * (np.log(x.q * (1 - x.q) / loss) - 1)
    likelihood = likelihood_columns(log_likelihood, rank, nobs)
    return row({"tau": x.q, **likelihood, "df.residual": nobs - rank})


@STATSMODELS.register("augment", "QuantRegResults")
def augment_quantile(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    new_levels: NewLevels = "error",
) -> pd.DataFrame:
    """The fitted quantile, in broom's order of columns. New rows get no residual."""
    regression = Regression(x)
    rows = AskedRows.of(regression.observations, data, newdata, None, new_levels)
    fitted = fitted_columns(regression, rows)
    added = {name: fitted[name] for name in (".resid", ".fitted")[rows.new is not None :]}
    return rows.with_columns(added | {".tau": np.full(len(rows.matrix), x.q)})


# Under the penalty of `fit_regularized`, collinear columns are not aliased.
@STATSMODELS.register("tidy", "RegularizedResults")
def tidy_elastic_net(x: Any, *, exponentiate: bool = False) -> pd.DataFrame:
    """A row per coefficient. The fit has no standard errors, and so no tests or intervals."""
    estimate = np.asarray(x.params)
    columns = DesignColumns.of(x.model, len(estimate))
    terms, estimate = columns.names, estimate[columns.order]
    shown = coefficient_columns(terms, estimate, None, None, None, exponentiate=exponentiate)
    return with_level(x.model, table(shown))


@STATSMODELS.register("tidy", "L1BinaryResults", "L1PoissonResults", "L1NegativeBinomialResults")
def tidy_lasso(
    x: Any, *, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    """statsmodels' own tests, which are NaN for a coefficient that the penalty set to zero."""
    return table(design_tests(x, Regression(x).width, conf_int, conf_level, exponentiate))


def _pearson(regression: Regression, linear: Floats) -> Floats:
    family, weights = family_of(regression.results, "GEE"), regression.weights
    mean, _ = family.link.inverse(linear)
    residuals = (regression.response - mean) / np.sqrt(family.variance(mean))
    return residuals if weights is None else residuals * np.sqrt(weights)


@STATSMODELS.register("glance", "GEEResults")
def glance_gee(x: Any) -> pd.DataFrame:
    """`alpha` is the working correlation, if one number describes it.

    `gamma` is geepack's scale, the mean squared Pearson residual, unless `scale=` fixed it.
    """
    regression = Regression(x)
    rows = AskedRows.of(regression.observations)
    residuals = _pearson(regression, rows.linear_predictor(regression.results.params))
    sizes = [len(members) for members in x.model.group_indices.values()]
    mass = len(residuals) if regression.weights is None else regression.weights.sum()
    # The structure belongs to the model, and a later fit changes it. The history doesn't.
    correlation = x.fit_history["dep_params"][-1]
    return row(
        {
            "df.residual": sum(sizes) - regression.rank,
            "n.clusters": len(sizes),
            "max.cluster.size": max(sizes),
            "alpha": np.asarray(correlation, float).item() if np.size(correlation) == 1 else np.nan,
            "gamma": fixed_scale(regression.results) or residuals @ residuals / mass,
        }
    )


@STATSMODELS.register("augment", "GEEResults")
def augment_gee(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    se_fit: bool = False,
    interval: Literal["none", "confidence"] | None = None,
    conf_level: float = 0.95,
    type_predict: Literal["link", "response", "prob"] = "link",
    new_levels: NewLevels = "error",
    offset: str | ColumnLike | None = None,
) -> pd.DataFrame:
    """`.fitted` on the link scale, and Pearson residuals. A GLM's influence would not hold."""
    regression = Regression(x)
    rows = AskedRows.of(regression.observations, data, newdata, offset, new_levels)
    request = Request(newdata is None, True, se_fit, interval, conf_level, type_predict)
    estimate, covariance = regression.in_own_order
    linear = rows.linear_predictor(estimate)
    added = mean_columns(rows, linear, covariance, request)
    if rows.new is None and type_predict != "prob":
        added[".resid"] = _pearson(regression, linear)
    return marked(rows.with_columns(added, regression.weights), rows)
