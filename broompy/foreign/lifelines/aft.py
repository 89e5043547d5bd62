"""Accelerated failure time models, in the parameters of R's `survreg`."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from broompy.foreign.columns import likelihood_columns, prediction_errors, wald_columns
from broompy.foreign.lifelines.design import check_times, design, terms, training_column
from broompy.foreign.lifelines.library import LIFELINES
from broompy.foreign.term_names import INTERCEPT
from broompy.frames.align import RowsToPredict, augmented, given_frame
from broompy.frames.tables import row, table
from broompy.frames.typing import FrameLike
from broompy.numerics.distributions import chi_squared_p

# A shape parameter is the reciprocal of R's scale, so its logarithm changes sign.
_SIGN_OF_LOG_SCALE = {"WeibullAFTFitter": -1, "LogLogisticAFTFitter": -1, "LogNormalAFTFitter": 1}


@LIFELINES.register("tidy", *_SIGN_OF_LOG_SCALE)
def tidy_aft(x: Any, *, conf_int: bool = False, conf_level: float = 0.95) -> pd.DataFrame:
    """A row per coefficient, then `Log(scale)` and any `Log(scale):x` that model it."""
    parts = []
    for parameter in (x._primary_parameter_name, x._ancillary_parameter_name):
        estimate, std_error = x.params_[parameter], x.standard_errors_[parameter]
        order = np.argsort(estimate.index != "Intercept", kind="stable")
        names = terms(x, parameter, estimate.index[order])
        if parameter == x._ancillary_parameter_name:
            estimate = estimate * _SIGN_OF_LOG_SCALE[LIFELINES.ancestry(x)[0]]
            names = ["Log(scale)" + ("" if name == INTERCEPT else f":{name}") for name in names]
        estimate, std_error = estimate.iloc[order], std_error.iloc[order]
        parts.append(table(wald_columns(names, estimate, std_error, None, conf_int, conf_level)))
    return pd.concat(parts, ignore_index=True)


@LIFELINES.register("glance", *_SIGN_OF_LOG_SCALE)
def glance_aft(x: Any) -> pd.DataFrame:
    """The likelihood ratio test against the model without predictors, and the fit's size."""
    parameters, nobs = len(x.params_), len(x.event_observed)
    statistic, df = 2 * (x.log_likelihood_ - x._ll_null), parameters - x._ll_null_dof
    return row(
        {
            "iter": np.nan,
            "df": parameters,
            "statistic": statistic,
            **likelihood_columns(x.log_likelihood_, parameters, nobs),
            "df.residual": nobs - parameters,
            "nobs": nobs,
            "p.value": float(chi_squared_p(statistic, df)),
        }
    )


@LIFELINES.register("augment", *_SIGN_OF_LOG_SCALE)
def augment_aft(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    type_predict: Literal["response", "lp"] = "response",
) -> pd.DataFrame:
    """Add the time exp(linear predictor), or its logarithm for "lp"; `.resid` is in time."""
    frame, parameter = given_frame(x, data, newdata), x._primary_parameter_name
    # A fit to intervals has no single time to compare with.
    has_time = newdata is None and hasattr(x, "duration_col")
    outcome = [x.duration_col, x.event_col, x.entry_col, x.weights_col] if has_time else []
    estimate = x.params_[parameter]
    matrix, rows = design(x, parameter, estimate.index, frame, outcome)
    at = np.flatnonzero(x.params_.index.get_level_values(0) == parameter)
    se_fit = prediction_errors(matrix, np.asarray(x.variance_matrix_)[np.ix_(at, at)])
    if x.robust:  # lifelines keeps only the diagonal of a robust covariance
        se_fit[:] = np.nan
    linear = matrix @ estimate.to_numpy()
    time = np.exp(linear)
    fitted, se_fit = (linear, se_fit) if type_predict == "lp" else (time, time * se_fit)
    added = {".fitted": fitted, ".se.fit": se_fit}
    if has_time:
        observed = training_column(frame, rows, x.duration_col)
        check_times(observed, x.durations, x.duration_col)
        added[".resid"] = observed - time
    return augmented(frame, rows, added)
