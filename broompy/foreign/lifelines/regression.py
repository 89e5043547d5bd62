"""Cox regression as R's `coxph`, with Efron's ties, and accelerated failure times as `survreg`."""

from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

from broompy.foreign.columns import likelihood_columns, prediction_errors, wald_columns
from broompy.foreign.hazards import cox_centre, cox_summary, martingale, on_scale, with_naive_errors
from broompy.foreign.lifelines.library import LIFELINES
from broompy.foreign.term_names import INTERCEPT, r_terms
from broompy.foreign.variables import formula_levels, with_known_levels
from broompy.frames.align import RowsToPredict, TrainingRows, at_rows, augmented, given_frame
from broompy.frames.columns import as_numbers
from broompy.frames.tables import column, row, table
from broompy.frames.typing import Floats, FrameLike, Integers
from broompy.numerics.distributions import chi_squared_p

_COX = ("CoxPHFitter", "CoxTimeVaryingFitter")
# A shape parameter is the reciprocal of R's scale, so its logarithm changes sign.
_SIGN_OF_LOG_SCALE = {"WeibullAFTFitter": -1, "LogLogisticAFTFitter": -1, "LogNormalAFTFitter": 1}


@LIFELINES.register("tidy", *_COX)
def tidy_cox(
    x: Any, *, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    """A row per coefficient. A robust fit adds `robust.se`, which its tests and intervals use."""
    _check_baseline(x)
    names = _terms(x, "beta_", x.params_.index)
    result = table(
        wald_columns(names, x.params_, x.standard_errors_, None, conf_int, conf_level, exponentiate)
    )
    if _is_robust(x):
        return with_naive_errors(result, np.sqrt(np.diag(x.variance_matrix_)))
    return result


@LIFELINES.register("glance", *_COX)
def glance_cox(x: Any) -> pd.DataFrame:
    """broom's columns, with NaN for those that need the data. `nobs` counts events, as in R."""
    _check_baseline(x)
    estimate, n, events = x.params_.to_numpy(), len(x.event_observed), int(x.event_observed.sum())
    ratio = x.log_likelihood_ratio_test().test_statistic
    # lifelines keeps only the diagonal of a robust covariance.
    wald = np.nan if _is_robust(x) else estimate @ np.linalg.solve(x.variance_matrix_, estimate)
    tests = {"log": ratio, "wald": wald}
    # lifelines' concordance ignores weights and late entry.
    concordance = x.concordance_index_ if x.weights_col is _times(x)[0] is None else np.nan
    return row(cox_summary(n, events, len(estimate), x.log_likelihood_, tests, concordance))


@LIFELINES.register("augment", *_COX)
def augment_cox(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    type_predict: Literal["lp", "risk"] = "lp",
) -> pd.DataFrame:
    """Add the linear predictor (or "risk"), and for `data` the martingale residual.

    R centres on the training data, so `newdata` may need `data` beside it.
    """
    _check_baseline(x)
    residuals = {}
    if newdata is None:
        frame = labelled = given_frame(x, data)
        matrix, rows, centres = _training(x, frame)
        residuals[".resid"] = _residuals(x, frame, rows, matrix)
    else:
        frame = labelled = given_frame(x, None, newdata)
        if data is None:
            centres = {None: _stored_centre(x)}
        else:
            training = given_frame(x, data)
            centres = _training(x, training)[2]
            known = {name: training[name].dropna().unique() for name in _strata(x)}
            labelled = with_known_levels(frame, known)
        matrix, rows = _design(x, "beta_", x.params_.index, frame, _strata(x))
    for stratum, at in _by_stratum(x, labelled, rows).items():
        if stratum not in centres:
            raise ValueError(f"No row of the fit is in the stratum `{stratum}`. Drop these rows.")
        matrix[at] -= centres[stratum]
    linear = matrix @ x.params_.to_numpy()
    added = on_scale(linear, matrix, x.variance_matrix_.to_numpy(), type_predict)
    if _is_robust(x):
        added[".se.fit"][:] = np.nan
    return augmented(frame, rows, added | residuals)


def _training(x: Any, frame: pd.DataFrame) -> tuple[Floats, Integers | None, dict[Any, Floats]]:
    """Return the design matrix of the fit, its rows in `frame`, and each stratum's centre."""
    start, stop = _times(x)
    outcome = [start, stop, x.event_col, x.weights_col, *_strata(x)]
    matrix, rows = _design(x, "beta_", x.params_.index, frame, outcome)
    fitted = x.start_stop_and_events["stop"] if hasattr(x, "stop_col") else x.durations
    _check_times(_training_column(frame, rows, stop), fitted, stop)
    if not np.allclose(matrix.mean(axis=0), x._norm_mean, atol=1e-9):
        raise TrainingRows(len(matrix)).refusal("is not the training data: its predictors differ")
    weight = _training_column(frame, rows, x.weights_col)
    centres: dict[Any, Any] = {
        stratum: cox_centre(matrix[at], weight[at], bool(_strata(x)))
        for stratum, at in _by_stratum(x, frame, rows).items()
    }
    return matrix, rows, centres


def _residuals(x: Any, frame: pd.DataFrame, rows: Integers | None, matrix: Floats) -> Floats:
    start, stop = _times(x)
    time, event, weight = (
        _training_column(frame, rows, name) for name in (stop, x.event_col, x.weights_col)
    )
    entry = time - np.inf if start is None else _training_column(frame, rows, start)
    centred = matrix - x._norm_mean.to_numpy()
    risk, residuals = np.exp(centred @ x.params_.to_numpy()), np.empty(len(time))
    for at in _by_stratum(x, frame, rows).values():
        residuals[at] = martingale(entry[at], time[at], event[at] != 0, risk[at], weight[at])
    # The score is zero at the estimates. A shuffled column, which keeps its mean, moves it.
    score = (weight * residuals) @ centred
    gain = score @ x.variance_matrix_.to_numpy() @ score
    if not np.any(x.penalizer) and gain > 0.05 + 1e-8 * abs(x.log_likelihood_):
        raise TrainingRows(len(time)).refusal(
            "doesn't give the model's estimates: a column differs, or the fit didn't converge"
        )
    return residuals


def _times(x: Any) -> tuple[Any, Any]:
    """Name the columns in which a row's time at risk starts, if there is one, and stops."""
    return (x.start_col, x.stop_col) if hasattr(x, "stop_col") else (x.entry_col, x.duration_col)


def _stored_centre(x: Any) -> Floats:
    """Return R's centre from the means and variances that the fit kept, where they settle it."""
    mean, n = x._norm_mean.to_numpy(), len(x.event_observed)
    square = x._norm_std.to_numpy() ** 2 * (n - 1) / n + mean**2
    # If a column held only -1, 0 and 1, this would be its count of -1.
    negatives = n * (square - mean) / 2
    may_be_signs = (np.abs(negatives - negatives.round()) < 1e-6) & (square < 1 + 1e-9)
    is_dummy = may_be_signs & (negatives.round() == 0)
    if _strata(x) or x.weights_col or (may_be_signs & (negatives > 0.5)).any():
        raise ValueError(
            "R centres predictions on the training data, and this fit keeps too little of it. "
            "Pass that frame as `data=` beside `newdata=`."
        )
    return np.where(is_dummy, 0, mean)


def _strata(x: Any) -> list[Any]:
    return [] if x.strata is None else x.strata if isinstance(x.strata, list) else [x.strata]


def _by_stratum(x: Any, frame: pd.DataFrame, rows: Integers | None) -> dict[Any, Any]:
    """Return the positions within `rows` of each stratum, or of the only one, None."""
    if not _strata(x):
        return {None: slice(None)}
    strata = at_rows(frame[_strata(x)], rows).reset_index(drop=True)
    return strata.groupby(x.strata, observed=True).indices


def _is_robust(x: Any) -> bool:
    return bool(x.robust or getattr(x, "cluster_col", None))


def _check_baseline(x: Any) -> None:
    if getattr(x, "baseline_estimation_method", "breslow") != "breslow":
        raise TypeError(
            f"A CoxPHFitter with a {x.baseline_estimation_method} baseline is a parametric model "
            "and has no tidier. Use its `.summary`, or the default baseline."
        )


@LIFELINES.register("tidy", *_SIGN_OF_LOG_SCALE)
def tidy_aft(x: Any, *, conf_int: bool = False, conf_level: float = 0.95) -> pd.DataFrame:
    """A row per coefficient, then `Log(scale)` and any `Log(scale):x` that model it."""
    parts = []
    for parameter in (x._primary_parameter_name, x._ancillary_parameter_name):
        estimate, std_error = x.params_[parameter], x.standard_errors_[parameter]
        order = np.argsort(estimate.index != "Intercept", kind="stable")
        names = _terms(x, parameter, estimate.index[order])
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
    matrix, rows = _design(x, parameter, estimate.index, frame, outcome)
    at = np.flatnonzero(x.params_.index.get_level_values(0) == parameter)
    se_fit = prediction_errors(matrix, np.asarray(x.variance_matrix_)[np.ix_(at, at)])
    if x.robust:  # lifelines keeps only the diagonal of a robust covariance
        se_fit[:] = np.nan
    linear = matrix @ estimate.to_numpy()
    time = np.exp(linear)
    fitted, se_fit = (linear, se_fit) if type_predict == "lp" else (time, time * se_fit)
    added = {".fitted": fitted, ".se.fit": se_fit}
    if has_time:
        observed = _training_column(frame, rows, x.duration_col)
        _check_times(observed, x.durations, x.duration_col)
        added[".resid"] = observed - time
    return augmented(frame, rows, added)


def _terms(x: Any, parameter: str, names: Iterable[object]) -> list[str]:
    """Return R's names for the coefficients of one parameter of the distribution."""
    is_formula = not isinstance(x.regressors.mappings[parameter], list)
    # The row of typical values has the dtypes of the training data.
    return r_terms(names, formula=is_formula, data=getattr(x, "_central_values", None))


def _design(
    x: Any, parameter: str, names: pd.Index, frame: pd.DataFrame, needed: Iterable[Any] = ()
) -> tuple[Floats, Integers | None]:
    """Return the design matrix and the positions of its rows, which lack nothing `needed`."""
    mapping = x.regressors.mappings[parameter]
    is_formula = not isinstance(mapping, list)
    variables = mapping.variables_by_source.get("data", ()) if is_formula else mapping
    read = list({*variables} - {"Intercept"})
    complete = np.ones(len(frame), dtype=bool)
    for name in {*read, *needed} - {None}:
        complete &= column(frame, name).notna().to_numpy()
    rows = None if complete.all() else np.flatnonzero(complete)
    if not is_formula:
        columns = [_training_column(frame, rows, None if n == "Intercept" else n) for n in names]
        return np.array(columns).reshape(len(names), complete.sum()).T, rows
    usable = at_rows(frame[read].set_axis(pd.RangeIndex(len(frame))), rows)
    matrix = mapping.get_model_matrix(with_known_levels(usable, formula_levels(mapping)))
    rows = None if len(matrix) == len(frame) else matrix.index.to_numpy()
    return matrix[list(names)].to_numpy(dtype=float, copy=True), rows


def _training_column(frame: pd.DataFrame, rows: Integers | None, name: Any) -> Floats:
    """Return a column that the fit used, or ones for the weights or events it went without."""
    values = np.ones(len(frame)) if name is None else as_numbers(column(frame, name), name)
    return at_rows(values, rows)


def _check_times(times: Floats, fitted: pd.Series, name: object) -> None:
    """Refuse other data than the model's. Its order doesn't matter, as rows are recomputed."""
    training = TrainingRows(len(fitted))
    if len(times) != len(fitted):
        raise training.refusal(
            f"has {len(times):,} complete rows but the model was given {len(fitted):,}"
        )
    if not np.allclose(np.sort(times), np.sort(np.asarray(fitted, dtype=float))):
        raise training.refusal(f"is not the training data: `{name}` differs")
