"""Autoregressions by least squares: of one series, and of several as in R's vars package."""

import re
from typing import Any

import numpy as np
import pandas as pd

from broompy.foreign.columns import likelihood_columns, wald_columns
from broompy.foreign.statsmodels.library import STATSMODELS, unwrapped
from broompy.foreign.statsmodels.series import one_step_ahead
from broompy.foreign.statsmodels.shared import reported_columns
from broompy.frames.tables import row, table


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
def augment_autoregression(x: Any, data: Any = None) -> pd.DataFrame:
    """Add the forecast one step ahead and its error, for each series. The first rows have none."""
    return one_step_ahead(x.model, data, np.asarray(unwrapped(x).fittedvalues))
