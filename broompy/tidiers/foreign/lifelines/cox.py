"""Cox regression, as R's `coxph`. Both handle ties by Efron's method."""

from typing import Any

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from broompy.arguments import check_choice
from broompy.frames.tables import row, table
from broompy.tidiers.foreign.inference import likelihood_columns, wald_columns
from broompy.tidiers.foreign.libraries import LIFELINES
from broompy.tidiers.foreign.lifelines.design import (
    Floats,
    check_times,
    design,
    standard_errors,
    terms,
    training_column,
)
from broompy.tidiers.foreign.rows import augmented, given_frame, other_data


@LIFELINES.register("tidy", "CoxPHFitter")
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
        result = result.rename(columns={"std.error": "robust.se"})
        result.insert(2, "std.error", np.sqrt(np.diag(x.variance_matrix_)))
    return result


@LIFELINES.register("glance", "CoxPHFitter")
def glance_cox(x: Any) -> pd.DataFrame:
    """broom's columns, with NaN for those that need the data. `nobs` counts events, as in R."""
    _check_baseline(x)
    estimate, n, events = x.params_.to_numpy(), len(x.durations), int(x.event_observed.sum())
    ratio = x.log_likelihood_ratio_test().test_statistic
    # lifelines keeps only the diagonal of a robust covariance.
    wald = np.nan if _is_robust(x) else estimate @ np.linalg.solve(x.variance_matrix_, estimate)
    tests = {}
    for name, statistic in {"log": ratio, "sc": np.nan, "wald": wald, "robust": np.nan}.items():
        tests[f"statistic.{name}"] = statistic
        tests[f"p.value.{name}"] = scipy.special.chdtrc(len(estimate), statistic)
    return row(
        {
            "n": n,
            "nevent": events,
            **tests,
            "r.squared": -np.expm1(-ratio / n),
            "r.squared.max": -np.expm1((2 * x.log_likelihood_ - ratio) / n),
            "concordance": x.concordance_index_,
            "std.error.concordance": np.nan,
            **likelihood_columns(x.log_likelihood_, len(estimate), events),
            "nobs": events,
        }
    )


@LIFELINES.register("augment", "CoxPHFitter")
def augment_cox(
    x: Any, data: Any = None, newdata: Any = None, *, type_predict: str = "lp"
) -> pd.DataFrame:
    """Add the linear predictor (or "risk"), and for `data` the martingale residual.

    R centres on the training data, so `newdata` may need `data` beside it.
    """
    _check_baseline(x)
    check_choice("type_predict", type_predict, ["lp", "risk"])
    residuals = {}
    if newdata is None:
        frame = given_frame(x, data)
        matrix, rows, centres = _training(x, frame)
        residuals[".resid"] = _residuals(x, frame, rows, matrix)
    else:
        frame = given_frame(x, None, newdata)
        matrix, rows = design(x, "beta_", x.params_.index, frame, _strata(x))
        centres = (
            {None: _stored_centre(x)} if data is None else _training(x, given_frame(x, data))[2]
        )
    for stratum, at in _by_stratum(x, frame, rows).items():
        if stratum not in centres:
            raise ValueError(f"`newdata` has the stratum `{stratum}`, unseen in the fit.")
        matrix[at] -= centres[stratum]
    fitted = matrix @ x.params_.to_numpy()
    se_fit = standard_errors(matrix, x.variance_matrix_.to_numpy())
    if type_predict == "risk":
        fitted = np.exp(fitted)
        se_fit *= np.sqrt(fitted)  # as R's `predict` scales it
    if _is_robust(x):
        se_fit[:] = np.nan
    return augmented(frame, rows, {".fitted": fitted, ".se.fit": se_fit, **residuals})


def _training(x: Any, frame: pd.DataFrame) -> tuple[Floats, NDArray[np.intp], dict[Any, Floats]]:
    """Return the design matrix of the fit, its rows in `frame`, and each stratum's centre."""
    outcome = [x.duration_col, x.event_col, x.entry_col, x.weights_col, *_strata(x)]
    matrix, rows = design(x, "beta_", x.params_.index, frame, outcome)
    check_times(x, training_column(frame, rows, x.duration_col))
    if not np.allclose(matrix.mean(axis=0), x._norm_mean, atol=1e-9):
        raise other_data("its predictors have other means")
    weight = training_column(frame, rows, x.weights_col)
    # Without strata, R leaves alone the columns that hold only -1, 0 and 1.
    is_centred = bool(_strata(x)) | ((matrix != 0) & (np.abs(matrix) != 1)).any(axis=0)
    centres = {
        stratum: is_centred * (weight[at] @ matrix[at]) / weight[at].sum()
        for stratum, at in _by_stratum(x, frame, rows).items()
    }
    return matrix, rows, centres


def _residuals(x: Any, frame: pd.DataFrame, rows: NDArray[np.intp], matrix: Floats) -> Floats:
    time, event, weight = (
        training_column(frame, rows, name) for name in (x.duration_col, x.event_col, x.weights_col)
    )
    entry = time - np.inf if x.entry_col is None else training_column(frame, rows, x.entry_col)
    risk = np.exp((matrix - x._norm_mean.to_numpy()) @ x.params_.to_numpy())
    residuals = np.empty(len(rows))
    for at in _by_stratum(x, frame, rows).values():
        residuals[at] = _martingale(entry[at], time[at], event[at] != 0, risk[at], weight[at])
    return residuals


def _martingale(entry: Floats, time: Floats, died: Any, risk: Floats, weight: Floats) -> Floats:
    """Observed minus expected events. Efron's method lets tied deaths leave the risk set evenly."""
    times, tie, deaths = np.unique(time[died], return_inverse=True, return_counts=True)
    # A row is at risk for the event times numbered from `first` up to, but not including, `last`.
    first, last = np.searchsorted(times, entry, "right"), np.searchsorted(times, time, "right")
    mass, size = risk * weight, len(times) + 1
    change = np.bincount(last, mass, size) - np.bincount(first, mass, size)
    at_risk = change[::-1].cumsum()[::-1][1:]
    dying = np.bincount(tie, mass[died], len(times))
    mean_weight = np.bincount(tie, weight[died], len(times)) / deaths
    step = np.repeat(np.arange(len(times)), deaths)
    gone = (np.arange(len(step)) - (deaths.cumsum() - deaths)[step]) / deaths[step]
    hazard = mean_weight[step] / (at_risk[step] - gone * dying[step])
    cumulative = np.append(0, np.bincount(step, hazard, len(times)).cumsum())
    expected = cumulative[last] - cumulative[first]
    expected[died] -= np.bincount(step, gone * hazard, len(times))[tie]
    return died - risk * expected


def _stored_centre(x: Any) -> Floats:
    """Return R's centre from the means and variances that the fit kept, where they settle it."""
    mean, n = x._norm_mean.to_numpy(), len(x.durations)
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


def _by_stratum(x: Any, frame: pd.DataFrame, rows: NDArray[np.intp]) -> dict[Any, Any]:
    """Return the positions within `rows` of each stratum, or of the only one, None."""
    if not _strata(x):
        return {None: slice(None)}
    return (
        frame[_strata(x)].iloc[rows].reset_index(drop=True).groupby(x.strata, observed=True).indices
    )


def _is_robust(x: Any) -> bool:
    return bool(x.robust or x.cluster_col)


def _check_baseline(x: Any) -> None:
    if x.baseline_estimation_method != "breslow":
        raise TypeError(
            f"A CoxPHFitter with a {x.baseline_estimation_method} baseline is a parametric model "
            "and has no tidier. Use its `.summary`, or the default baseline."
        )
