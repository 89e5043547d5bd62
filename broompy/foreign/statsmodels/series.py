"""Time series: ARIMA, exponential smoothing, decompositions, autoregressions and forecasts."""

import re
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from broompy.arguments import check_level
from broompy.foreign.columns import likelihood_columns, wald_columns
from broompy.foreign.statsmodels.adopted.columns import DesignColumns
from broompy.foreign.statsmodels.adopted.observations import Observations
from broompy.foreign.statsmodels.library import STATSMODELS, unwrapped
from broompy.foreign.statsmodels.shared import AskedRows, reported_columns
from broompy.frames.align import TrainingRows
from broompy.frames.tables import as_frame, row, table
from broompy.frames.typing import Floats, FrameLike

ARIMA = ("ARIMAResults", "SARIMAXResults")
_LAG = re.compile(r"(ar|ma)\.(S\.)?L(\d+)")
_POWERS = {0: "intercept", 1: "drift"}
_SMOOTHING = {"smoothing_level": "alpha", "smoothing_trend": "beta"}
_SMOOTHING |= {"smoothing_seasonal": "gamma", "damping_trend": "phi"}


def _estimates(x: Any, terms: Mapping[int, str], conf_int: bool, conf_level: float) -> pd.DataFrame:
    """`terms` names the parameters to show, by position. As in broom, there are no tests."""
    estimate, errors = unwrapped(x).params[list(terms)], unwrapped(x).bse[list(terms)]
    columns = wald_columns(terms.values(), estimate, errors, None, conf_int, conf_level)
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
            others[position] = _POWERS.get(trend[position], f"drift^{trend[position]}")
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
def augment_series(x: Any, data: FrameLike | None = None) -> pd.DataFrame:
    """Add the forecast one step ahead and its error. Rows lost to differencing have neither."""
    if len(x.model.endog) != len(x.model.data.orig_endog):
        raise ValueError(
            "With `simple_differencing`, the fit is of a shorter series of differences. Fit "
            "without it to get a value for each row."
        )
    fitted = np.array(unwrapped(x).fittedvalues, float)
    fitted[: _rows_lost(x)] = np.nan
    return _one_step_ahead(x.model, data, fitted)


def _one_step_ahead(model: Any, data: Any, fitted: Floats) -> pd.DataFrame:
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
    deviance, nobs = errors @ errors, len(errors)
    return row({"sigma": np.sqrt(deviance / nobs), "deviance": deviance, "nobs": nobs})


@STATSMODELS.register("augment", "DecomposeResult")
def augment_decomposition(x: Any, data: FrameLike | None = None) -> pd.DataFrame:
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


@STATSMODELS.register("tidy", "AutoRegResults")
def tidy_autoregression(
    x: Any, *, conf_int: bool = False, conf_level: float = 0.95
) -> pd.DataFrame:
    """`ar1`, `ar2` and so on, then the `constant` of the regression and any other terms."""
    model = x.model
    lags = {f"{model.endog_names}.L{lag}": f"ar{lag}" for lag in model.ar_lags or ()}
    names = list(map(str, model.exog_names))
    order = sorted(range(len(names)), key=lambda position: names[position] not in lags)
    terms = [(lags | {"const": "constant"}).get(names[i], names[i]) for i in order]
    return table(reported_columns(unwrapped(x), terms, order, conf_int, conf_level))


@STATSMODELS.register("glance", "AutoRegResults")
def glance_autoregression(x: Any) -> pd.DataFrame:
    """As for ARIMA, but conditional on the first rows, which `nobs` leaves out."""
    likelihood = likelihood_columns(x.llf, len(x.params) + 1, x.nobs)
    return row({"sigma": np.sqrt(x.sigma2), **likelihood, "nobs": int(x.nobs)})


@STATSMODELS.register("tidy", "VARResults")
def tidy_vector_autoregression(
    x: Any, *, conf_int: bool = False, conf_level: float = 0.95
) -> pd.DataFrame:
    """A row per coefficient of each series, its `group`, with the t tests of its own regression."""
    results = unwrapped(x)
    names = [re.sub(r"^L(\d+)\.(.*)", r"\2.l\1", str(name)) for name in results.exog_names]
    order = np.roll(np.arange(len(names)), -results.k_exog)
    terms = [names[position] for position in order] * results.neqs
    estimate, errors = (values[order].ravel("F") for values in (results.params, results.stderr))
    tests = wald_columns(terms, estimate, errors, results.df_resid, conf_int, conf_level)
    return table({"group": np.repeat(list(map(str, results.names)), len(order)).tolist(), **tests})


@STATSMODELS.register("glance", "VARResults")
def glance_vector_autoregression(x: Any) -> pd.DataFrame:
    """Of the `n` rows, the first `lag.order` are not among the `nobs` that are predicted."""
    return row({"lag.order": x.k_ar, "logLik": x.llf, "nobs": x.nobs, "n": x.n_totobs})


@STATSMODELS.register("augment", "AutoRegResults", "VARResults")
def augment_autoregression(x: Any, data: FrameLike | None = None) -> pd.DataFrame:
    """Add the forecast one step ahead and its error, for each series. The first rows have none."""
    return _one_step_ahead(x.model, data, np.asarray(unwrapped(x).fittedvalues))


# What `get_forecast` and `get_prediction` return. Five classes share one name.
@STATSMODELS.register("tidy", "PredictionResults", "PredictionResultsMean")
@STATSMODELS.register("tidy", "PredictionResultsMonotonic", "PredictionResultsDelta")
def tidy_predictions(
    x: Any,
    *,
    conf_int: bool = True,
    conf_level: float = 0.95,
    interval: Literal["confidence", "prediction"] | None = None,
) -> pd.DataFrame:
    """A row per `time` that is forecast, or per `row` of a regression, with statsmodels' limits.

    A forecast's error and limits are those of a future value, and a regression's those of the
    mean. Least squares also has `interval="prediction"`.
    """
    results, alpha = unwrapped(x), 1 - check_level(conf_level)
    is_forecast = ".tsa." in type(results).__module__
    own = "prediction" if is_forecast else "confidence"
    if interval not in (None, own) and not hasattr(results, "se_obs"):
        raise ValueError(f"These results have only a {own} interval. Leave `interval` out.")
    mean = results.predicted_mean if hasattr(results, "predicted_mean") else results.predicted
    if hasattr(results, "pred_int"):  # Exponential smoothing
        errors, limits = np.sqrt(results.var_pred_mean), results.pred_int(alpha=alpha)
    elif interval not in (None, own):
        errors, limits = results.se_obs, results.conf_int(obs=True, alpha=alpha)
    else:
        errors = results.se_mean if hasattr(results, "se_mean") else results.se
        limits = results.conf_int(alpha=alpha)
    size, labels = len(np.atleast_1d(mean)), results.row_labels
    low, high = np.split(np.asarray(limits), 2, axis=1)
    numbers = {"estimate": mean, "std.error": errors}
    numbers |= {"conf.low": low, "conf.high": high} if conf_int else {}
    labels = pd.RangeIndex(size) if labels is None else pd.Index(labels).to_flat_index()
    keys = {"time" if is_forecast else "row": labels.take(np.tile(np.arange(size), low.shape[1]))}
    if low.shape[1] > 1:
        keys = {"group": np.repeat(results.model.data.ynames, size).tolist()} | keys
    return table(keys | {name: np.array(v, float).ravel("F") for name, v in numbers.items()})
