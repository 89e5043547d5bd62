"""Cox regression, as R's `coxph`. Both handle ties by Efron's method."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from broompy.foreign.columns import wald_columns
from broompy.foreign.hazards import cox_centre, cox_summary, martingale, on_scale, with_naive_errors
from broompy.foreign.lifelines.design import check_times, design, terms, training_column
from broompy.foreign.lifelines.library import LIFELINES
from broompy.foreign.variables import with_known_levels
from broompy.frames.align import RowsToPredict, TrainingRows, at_rows, augmented, given_frame
from broompy.frames.tables import row, table
from broompy.frames.typing import Floats, FrameLike, Integers

_FITTERS = ("CoxPHFitter", "CoxTimeVaryingFitter")


@LIFELINES.register("tidy", *_FITTERS)
def tidy_cox(
    x: Any, *, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    """A row per coefficient. A robust fit adds `robust.se`, which its tests and intervals use."""
    _check_baseline(x)
    names = terms(x, "beta_", x.params_.index)
    result = table(
        wald_columns(names, x.params_, x.standard_errors_, None, conf_int, conf_level, exponentiate)
    )
    if _is_robust(x):
        return with_naive_errors(result, np.sqrt(np.diag(x.variance_matrix_)))
    return result


@LIFELINES.register("glance", *_FITTERS)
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


@LIFELINES.register("augment", *_FITTERS)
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
        matrix, rows = design(x, "beta_", x.params_.index, frame, _strata(x))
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
    matrix, rows = design(x, "beta_", x.params_.index, frame, outcome)
    fitted = x.start_stop_and_events["stop"] if hasattr(x, "stop_col") else x.durations
    check_times(training_column(frame, rows, stop), fitted, stop)
    if not np.allclose(matrix.mean(axis=0), x._norm_mean, atol=1e-9):
        raise TrainingRows(len(matrix)).refusal("is not the training data: its predictors differ")
    weight = training_column(frame, rows, x.weights_col)
    centres: dict[Any, Any] = {
        stratum: cox_centre(matrix[at], weight[at], bool(_strata(x)))
        for stratum, at in _by_stratum(x, frame, rows).items()
    }
    return matrix, rows, centres


def _residuals(x: Any, frame: pd.DataFrame, rows: Integers | None, matrix: Floats) -> Floats:
    start, stop = _times(x)
    time, event, weight = (
        training_column(frame, rows, name) for name in (stop, x.event_col, x.weights_col)
    )
    entry = time - np.inf if start is None else training_column(frame, rows, start)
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
