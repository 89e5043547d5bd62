"""Time series: ARIMA as R's `arima`, exponential smoothing, and seasonal decompositions."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from broompy.foreign.columns import likelihood_columns, wald_columns
from broompy.foreign.statsmodels.adopted.columns import DesignColumns
from broompy.foreign.statsmodels.adopted.observations import Observations
from broompy.foreign.statsmodels.library import STATSMODELS, unwrapped
from broompy.foreign.statsmodels.shared import AskedRows
from broompy.frames.align import TrainingRows
from broompy.frames.sources import as_frame
from broompy.frames.tables import row, table
from broompy.frames.typing import Floats

ARIMA = ("ARIMAResults", "SARIMAXResults")
_LAG = re.compile(r"(ar|ma)\.(S\.)?L(\d+)")
_SMOOTHING = {"smoothing_level": "alpha", "smoothing_trend": "beta"}
_SMOOTHING |= {"smoothing_seasonal": "gamma", "damping_trend": "phi"}


def _estimates(x: Any, terms: Mapping[int, str], conf_int: bool, conf_level: float) -> pd.DataFrame:
    """`terms` names the parameters to show, by position. As in broom, there are no tests."""
    results, at = unwrapped(x), list(terms)
    columns = wald_columns(
        terms.values(), results.params[at], results.bse[at], None, conf_int, conf_level
    )
    return table({name: v for name, v in columns.items() if name not in ("statistic", "p.value")})


@STATSMODELS.register("tidy", *ARIMA)
def tidy_arima(x: Any, *, conf_int: bool = False, conf_level: float = 0.95) -> pd.DataFrame:
    """R's names and order: `ar1`, `ma1`, `sar1`, `sma1`, the trend, then the regressors.

    ARIMA's `intercept` and `drift` describe the mean, as in R. Those of SARIMAX are inside the
    autoregression, so they are called `constant` and `trend`.
    """
    model, lags, others = x.model, {}, {}
    # ARIMA puts the powers of time first among the regressors, at times under the name `x1`.
    trend = list(model._spec_arima.trend_terms) if hasattr(model, "_spec_arima") else []
    for position, name in enumerate(model.param_names):
        if lag := _LAG.fullmatch(name):
            period = model.seasonal_periods if lag[2] else 1
            lags[position] = f"{'s' if lag[2] else ''}{lag[1]}{int(lag[3]) // period}"
        elif position < len(trend):
            others[position] = {0: "intercept", 1: "drift"}.get(
                trend[position], f"drift^{trend[position]}"
            )
        elif position < model.k_trend and not trend:
            others[position] = {"intercept": "constant", "drift": "trend"}.get(name, name)
        elif name != "sigma2":
            others[position] = name
    return _estimates(x, lags | others, conf_int, conf_level)


@STATSMODELS.register("glance", *ARIMA)
def glance_arima(x: Any) -> pd.DataFrame:
    """As in R, `nobs` leaves out missing values and those lost to differencing."""
    results, model = unwrapped(x), x.model
    estimates = dict(zip(model.param_names, results.params, strict=True))
    count = len(estimates) - len(results.fixed_params) + model.concentrate_scale
    lost = _rows_lost(results)
    nobs = int(np.isfinite(model.endog).sum()) - lost
    log_likelihood = results.llf_obs[lost:].sum() if results.nobs_diffuse else results.llf
    sigma = np.sqrt(estimates.get("sigma2", results.scale))
    return row({"sigma": sigma, **likelihood_columns(log_likelihood, count, nobs), "nobs": nobs})


def _rows_lost(x: Any) -> int:
    """Count the first rows, which only start the filter, approximately or exactly."""
    return max(getattr(x, "loglikelihood_burn", 0), getattr(x, "nobs_diffuse", 0))


@STATSMODELS.register("tidy", "ETSResults")
def tidy_smoothing(x: Any, *, conf_int: bool = False, conf_level: float = 0.95) -> pd.DataFrame:
    """The smoothing parameters, named as in `forecast::ets`, then the initial states."""
    names = (_SMOOTHING.get(name, name) for name in x.model.param_names)
    return _estimates(x, dict(enumerate(names)), conf_int, conf_level)


@STATSMODELS.register("glance", "ETSResults")
def glance_smoothing(x: Any) -> pd.DataFrame:
    """With multiplicative errors, `sigma` is relative to the fitted value."""
    nobs = int(x.nobs)
    likelihood = likelihood_columns(x.llf, x.df_model, nobs)
    return row({"sigma": np.sqrt(np.mean(unwrapped(x).resid ** 2)), **likelihood, "nobs": nobs})


@STATSMODELS.register("augment", *ARIMA, "ETSResults", "HoltWintersResults")
def augment_series(x: Any, data: Any = None) -> pd.DataFrame:
    """Add the forecast one step ahead and its error. Rows lost to differencing have neither."""
    if len(x.model.endog) != len(x.model.data.orig_endog):
        raise ValueError(
            "With `simple_differencing`, the fit is of a shorter series of differences. Fit "
            "without it to get a value for each row."
        )
    fitted = np.array(unwrapped(x).fittedvalues, float)
    fitted[: _rows_lost(x)] = np.nan
    return one_step_ahead(x.model, data, fitted)


def one_step_ahead(model: Any, data: Any, fitted: Floats) -> pd.DataFrame:
    """Add the forecasts of the last rows of one or several series, and their errors."""
    rows = AskedRows(Observations(model, DesignColumns.named([], None), False), data, None)
    observed = np.asarray(model.endog, float).reshape(len(model.endog), -1).T
    forecasts = np.full(observed.shape, np.nan)
    forecasts[:, len(model.endog) - len(fitted) :] = fitted.T
    names = [f"_{name}" for name in model.endog_names] if len(observed) > 1 else [""]
    added: dict[str, Floats] = {}
    for kind, lines in {".fitted": forecasts, ".resid": observed - forecasts}.items():
        added |= {kind + name: line for name, line in zip(names, lines, strict=True)}
    return rows.with_columns(added)


@STATSMODELS.register("tidy", "HoltWintersResults")
def tidy_holt_winters(x: Any) -> pd.DataFrame:
    """The smoothing parameters and the initial states, which have no standard errors."""
    shown = x.params_formatted["param"]
    terms = [_SMOOTHING.get(name, name) for name in shown.index]
    return table({"term": terms, "estimate": shown.to_numpy(float, copy=True)})


@STATSMODELS.register("glance", "HoltWintersResults")
def glance_holt_winters(x: Any) -> pd.DataFrame:
    """`deviance` is the sum of squared errors, which R's `HoltWinters` calls `SSE`."""
    errors = np.ravel(x.model.data.endog) - np.asarray(x.fittedvalues)
    return row(
        {"sigma": np.sqrt(np.mean(errors**2)), "deviance": errors @ errors, "nobs": len(errors)}
    )


@STATSMODELS.register("augment", "DecomposeResult")
def augment_decomposition(x: Any, data: Any = None) -> pd.DataFrame:
    """As for `stl` and `decompose`. With several periods, `.seasonal` is the sum of them all."""
    observed, trend, remainder = (_series(part) for part in (x.observed, x.trend, x.resid))
    seasonal = np.asarray(x.seasonal, float).reshape(len(observed), -1).sum(axis=1)
    added = {".seasonal": seasonal, ".trend": trend, ".remainder": remainder}
    weights = _series(x.weights)
    if getattr(x.weights, "name", None) == "robust_weight" or (weights != 1).any():
        added[".weight"] = weights
    # The result doesn't record its model, so see which one gives back the series.
    gaps = [observed - (trend + seasonal + remainder), observed - trend * seasonal * remainder]
    is_additive = np.nansum(np.abs(gaps[0])) <= np.nansum(np.abs(gaps[1]))
    added[".seasadj"] = observed - seasonal if is_additive else observed / seasonal
    index = getattr(x.observed, "index", None)
    if data is None:
        return table(added, index)
    name = getattr(x.observed, "name", None)
    known = {} if name is None else {name: pd.Series(observed)}
    rows = TrainingRows(len(observed), None, known, index, can_predict=False)
    return rows.augment(as_frame(data), added)


def _series(values: Any) -> Floats:
    array = np.array(values, float)
    if array.size != len(array):
        raise ValueError("This decomposition has several series. Decompose each column in turn.")
    return array.ravel()
