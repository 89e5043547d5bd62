"""Regressions that look like least squares or a GLM, but have other statistics."""

from typing import Any

import numpy as np
import pandas as pd

from broompy.conditions import quietly
from broompy.foreign.columns import likelihood_columns
from broompy.foreign.statsmodels.adopted.regression import (
    LM_TOLERANCE,
    Regression,
)
from broompy.foreign.statsmodels.adopted.sample import AdoptedSample
from broompy.foreign.statsmodels.library import STATSMODELS, is_unconverged
from broompy.foreign.statsmodels.regression import fitted_columns, own_table
from broompy.foreign.statsmodels.shared import AskedRows
from broompy.frames.tables import row
from broompy.frames.typing import Floats
from broompy.models.base import Request
from broompy.models.binding import NewLevels
from broompy.models.lm import LinearBatch
from broompy.numerics.influence import diagnostics


def _rank(regression: Regression) -> int:
    return int(regression.aliasing.kept.sum())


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
    rank, nobs = _rank(regression), len(regression.observations.index) - lost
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
    data: Any = None,
    newdata: Any = None,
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
    log_likelihood = -nobs * (np.log(2 * np.pi * deviance / nobs) + 1) / 2
    return row(
        {
            "sigma": x.scale,
            "converged": not is_unconverged(x),
            **likelihood_columns(log_likelihood, _rank(regression) + 1, nobs),
            "deviance": deviance,
            "nobs": nobs,
        }
    )


@STATSMODELS.register("augment", "RLMResults")
@quietly
def augment_robust(
    x: Any,
    data: Any = None,
    newdata: Any = None,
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
        residual, rank = added[".resid"], _rank(regression)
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
    residual, rank = _residuals(regression), _rank(regression)
    loss, nobs = np.mean(residual * (x.q - (residual < 0))), len(residual)
    log_likelihood = nobs * (np.log(x.q * (1 - x.q) / loss) - 1)
    likelihood = likelihood_columns(log_likelihood, rank, nobs)
    return row({"tau": x.q, **likelihood, "df.residual": nobs - rank})


@STATSMODELS.register("augment", "QuantRegResults")
def augment_quantile(
    x: Any, data: Any = None, newdata: Any = None, *, new_levels: NewLevels = "error"
) -> pd.DataFrame:
    """The fitted quantile, in broom's order of columns. New rows get no residual."""
    regression = Regression(x)
    rows = AskedRows.of(regression.observations, data, newdata, None, new_levels)
    fitted = fitted_columns(regression, rows)
    added = {name: fitted[name] for name in (".resid", ".fitted")[rows.new is not None :]}
    return rows.with_columns(added | {".tau": np.full(len(rows.matrix), x.q)})
