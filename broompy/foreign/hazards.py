"""What R's `coxph` derives from a fit, whichever library made it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from broompy.foreign.columns import likelihood_columns, prediction_errors
from broompy.frames.typing import Floats
from broompy.numerics.distributions import chi_squared_p


def cox_summary(
    n: int,
    events: int,
    df: int,
    log_likelihood: float,
    tests: Mapping[str, float],
    concordance: float = np.nan,
) -> dict[str, Any]:
    """Return the columns of `glance`. `tests` has the statistic "log", and any others known."""
    columns: dict[str, Any] = {"n": n, "nevent": events}
    for name in ("log", "sc", "wald", "robust"):
        columns[f"statistic.{name}"] = statistic = tests.get(name, np.nan)
        columns[f"p.value.{name}"] = float(chi_squared_p(statistic, df))
    return columns | {
        "r.squared": -np.expm1(-tests["log"] / n),
        "r.squared.max": -np.expm1((2 * log_likelihood - tests["log"]) / n),
        "concordance": concordance,
        "std.error.concordance": np.nan,
        **likelihood_columns(log_likelihood, df, events),
        "nobs": events,
    }


def with_naive_errors(coefficients: pd.DataFrame, naive: Floats) -> pd.DataFrame:
    """A robust fit shows both kinds of error. Its tests and intervals use `robust.se`."""
    result = coefficients.rename(columns={"std.error": "robust.se"})
    result.insert(2, "std.error", naive)
    return result


def cox_centre(matrix: Floats, weight: Floats, is_stratum: bool) -> Floats:
    """Without strata, R leaves alone the columns that hold only -1, 0 and 1."""
    is_centred = is_stratum | ((matrix != 0) & (np.abs(matrix) != 1)).any(axis=0)
    return is_centred * (weight @ matrix) / weight.sum()


def on_scale(linear: Floats, centred: Floats, covariance: Floats, scale: str) -> dict[str, Floats]:
    """Return `.fitted` and `.se.fit`, for the linear predictor "lp" or for the "risk"."""
    se_fit = prediction_errors(centred, covariance)
    if scale == "lp":
        return {".fitted": linear, ".se.fit": se_fit}
    risk = np.exp(linear)
    return {".fitted": risk, ".se.fit": se_fit * np.sqrt(risk)}  # as R's `predict` scales it


def martingale(
    entry: Floats, time: Floats, died: Any, risk: Floats, weight: Floats, is_efron: bool = True
) -> Floats:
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
    gone = is_efron * (np.arange(len(step)) - (deaths.cumsum() - deaths)[step]) / deaths[step]
    hazard = mean_weight[step] / (at_risk[step] - gone * dying[step])
    cumulative = np.append(0, np.bincount(step, hazard, len(times)).cumsum())
    expected = cumulative[last] - cumulative[first]
    expected[died] -= np.bincount(step, gone * hazard, len(times))[tie]
    return died - risk * expected
