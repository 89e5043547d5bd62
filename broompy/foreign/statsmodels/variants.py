"""Regressions that look like least squares or a GLM, but have other statistics."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from broompy.conditions import quietly
from broompy.foreign.columns import likelihood_columns
from broompy.foreign.statsmodels.adopted.new_rows import NewRows
from broompy.foreign.statsmodels.adopted.regression import LM_TOLERANCE, Regression
from broompy.foreign.statsmodels.library import STATSMODELS
from broompy.foreign.statsmodels.regression import per_row, tidy_regression
from broompy.foreign.statsmodels.shared import augmented, new_rows
from broompy.frames.tables import row
from broompy.models.base import Request
from broompy.models.lm import LinearBatch
from broompy.numerics.influence import diagnostics


def _fitted(regression: Regression, new: NewRows | None, se_fit: bool = False) -> dict[str, Any]:
    """Return `.fitted` and `.resid` at statsmodels' coefficients."""
    batch = regression.linear
    solution = replace(batch.solution, coefficients=regression.inference.estimate[None])
    request = Request(new is None, True, se_fit)
    added = per_row(regression, replace(batch, solution=solution), request, new)
    return {name: added[name] for name in (".fitted", ".se.fit", ".resid") if name in added}


def _rank(regression: Regression) -> int:
    return int(regression.coding.kept.sum())


@STATSMODELS.register("glance", "RegressionResults", model="GLS")
def glance_gls(x: Any) -> pd.DataFrame:
    """The columns of `nlme::gls`. The likelihood is the full one, not the restricted one."""
    regression = Regression(x)
    rank, nobs = _rank(regression), len(regression.observations.index)
    return row(
        {
            "sigma": np.sqrt(x.scale),
            "df": rank,
            **likelihood_columns(x.llf, rank + 1, nobs),
            "df.residual": nobs - rank,
            "nobs": nobs,
        }
    )


@STATSMODELS.register("augment", "RegressionResults", model="GLS")
def augment_gls(
    x: Any, data: Any = None, newdata: Any = None, *, se_fit: bool = False
) -> pd.DataFrame:
    """Residuals on the scale of the response. Correlated rows have no leverage of their own."""
    regression = Regression(x)
    new = new_rows(regression.observations, data, newdata)
    return augmented(regression.observations, data, new, _fitted(regression, new, se_fit))


@STATSMODELS.register("glance", "RLMResults")
def glance_robust(x: Any) -> pd.DataFrame:
    """As for `MASS::rlm`: `sigma` is the robust scale, and the likelihood is the normal one."""
    regression = Regression(x)
    batch, history = regression.linear, x.fit_history
    batch = replace(batch, solution=replace(batch.solution, rss=np.array([x.resid @ x.resid])))
    # statsmodels stops at the tolerance or at `maxiter`, and records neither.
    before, last = np.asarray(history["params"][-2:][0]), np.asarray(history["params"][-1])
    return row(
        {
            "sigma": x.scale,
            "converged": bool(np.all(np.abs(last - before) <= 1e-4 * np.asarray(x.bse))),
            **likelihood_columns(batch.log_likelihood[0], batch.parameter_count[0], batch.nobs[0]),
            "deviance": batch.deviance[0],
            "nobs": batch.nobs[0],
        }
    )


@STATSMODELS.register("augment", "RLMResults")
def augment_robust(
    x: Any, data: Any = None, newdata: Any = None, *, se_fit: bool = False
) -> pd.DataFrame:
    """As for `MASS::rlm`, `.hat` is the leverage under the last iteration's weights.

    `.cooksd` and `.std.resid` assume least squares, and are NaN as in R.
    """
    regression = Regression(x)
    new = new_rows(regression.observations, data, newdata)
    added = _fitted(regression, new, se_fit)
    if new is None:
        sample, residual = regression.sample(weights=np.asarray(x.weights)), added[".resid"]
        hat = LinearBatch.fit(sample, LM_TOLERANCE).predictor(Request(True))(sample.binding)[".hat"]
        rank = _rank(regression)
        totals = {"deviance": residual @ residual, "df_residual": len(hat) - rank, "rank": rank}
        influence = diagnostics(hat, residual, dispersion=x.scale**2, **totals)
        added |= influence | {name: np.full(len(hat), np.nan) for name in (".cooksd", ".std.resid")}
    return augmented(regression.observations, data, new, added)


@STATSMODELS.register("tidy", "QuantRegResults")
def tidy_quantile(x: Any, *, conf_int: bool = False, conf_level: float = 0.95) -> pd.DataFrame:
    """A row per coefficient, with the quantile in `tau`."""
    return tidy_regression(x, conf_int=conf_int, conf_level=conf_level).assign(tau=x.q)


@STATSMODELS.register("glance", "QuantRegResults")
@quietly
def glance_quantile(x: Any) -> pd.DataFrame:
    """As for `quantreg::rq`, the likelihood is that of the asymmetric Laplace distribution."""
    regression = Regression(x)
    residual, rank = _fitted(regression, None)[".resid"], _rank(regression)
    loss, nobs = np.mean(residual * (x.q - (residual < 0))), len(residual)
    log_likelihood = nobs * (np.log(x.q * (1 - x.q) / loss) - 1)
    likelihood = likelihood_columns(log_likelihood, rank, nobs)
    return row({"tau": x.q, **likelihood, "df.residual": nobs - rank})


@STATSMODELS.register("augment", "QuantRegResults")
def augment_quantile(x: Any, data: Any = None, newdata: Any = None) -> pd.DataFrame:
    """The fitted quantile, in broom's order of columns. New rows get no residual."""
    regression = Regression(x)
    new = new_rows(regression.observations, data, newdata)
    fitted = _fitted(regression, new)
    added = {name: fitted[name] for name in (".resid", ".fitted")[new is not None :]}
    added[".tau"] = np.full(len(added[".fitted"]), x.q)
    return augmented(regression.observations, data, new, added)


@STATSMODELS.register("glance", "GEEResults")
def glance_gee(x: Any) -> pd.DataFrame:
    """As for geepack. `alpha` is the working correlation, if one number describes it."""
    regression = Regression(x)
    sizes = [len(rows) for rows in x.model.group_indices.values()]
    correlation = x.cov_struct.dep_params
    return row(
        {
            "df.residual": sum(sizes) - _rank(regression),
            "n.clusters": len(sizes),
            "max.cluster.size": max(sizes),
            "alpha": np.asarray(correlation, float).item() if np.size(correlation) == 1 else np.nan,
            "gamma": float(x.scale),
        }
    )


@STATSMODELS.register("augment", "GEEResults")
def augment_gee(
    x: Any,
    data: Any = None,
    newdata: Any = None,
    *,
    se_fit: bool = False,
    interval: str | None = None,
    conf_level: float = 0.95,
    type_predict: str = "link",
    offset: Any = None,
) -> pd.DataFrame:
    """`.fitted` on the link scale, and Pearson residuals. A GLM's influence would not hold."""
    regression, is_training = Regression(x), newdata is None
    regression.warn_of_first_level()
    request = Request(
        is_training, is_training, se_fit, interval, conf_level, type_predict, "pearson"
    )
    new = new_rows(regression.observations, data, newdata, offset)
    added = per_row(regression, regression.generalized, request, new)
    added = {n: v for n, v in added.items() if n not in (".hat", ".sigma", ".cooksd", ".std.resid")}
    return augmented(regression.observations, data, new, added, regression.weights)
