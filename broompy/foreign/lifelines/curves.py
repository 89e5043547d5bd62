"""Kaplan-Meier and Nelson-Aalen curves, as R's `survfit`, and the tests that compare them."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from broompy.arguments import check_level
from broompy.foreign.columns import one_test
from broompy.foreign.lifelines.library import LIFELINES
from broompy.foreign.term_names import r_terms
from broompy.frames.tables import row, table
from broompy.frames.typing import Floats
from broompy.numerics.distributions import critical_value

LimitScale = Literal["log-log", "log"]
_ROUNDING = np.sqrt(np.finfo(float).eps)


@LIFELINES.register("tidy", "KaplanMeierFitter")
def tidy_curve(
    x: Any, *, conf_level: float | None = None, conf_type: LimitScale = "log-log"
) -> pd.DataFrame:
    """A row per time at which someone left. `std.error` is that of log survival, as in R.

    The limits are lifelines' own, log-log at the fitter's level. R's default is "log".
    """
    counts = _counts(x)
    at_risk, events = counts["n.risk"], counts["n.event"]
    with np.errstate(divide="ignore", invalid="ignore"):
        # Fractional weights leave rounding error where the last of them die.
        surviving = np.where(np.isclose(at_risk, events, rtol=1e-10, atol=0), 0, at_risk - events)
        survival: Any = np.cumprod(np.where(events > 0, surviving / at_risk, 1))
        std_error = np.sqrt(np.cumsum(np.where(events > 0, events / (at_risk * surviving), 0)))
        reach = _reach(x, conf_level, std_error)
        if conf_type == "log":
            limits = np.minimum(survival * np.exp(reach), 1)
        else:
            limits = survival ** np.exp(reach / np.log(survival))
    limits[:, survival == 0], limits[:, survival == 1] = np.nan, 1
    return _curve(counts, survival, std_error, limits)


@LIFELINES.register("glance", "KaplanMeierFitter")
def glance_curve(
    x: Any, *, conf_level: float | None = None, conf_type: LimitScale = "log-log"
) -> pd.DataFrame:
    """Counts, the mean survival up to the last time, and the median with its limits."""
    curve = tidy_curve(x, conf_level=conf_level, conf_type=conf_type)
    time, at_risk, events, _, survival, std_error, high, low = curve.to_numpy().T
    areas = np.diff(time, prepend=min(0, time[0])) * np.append(1, survival[:-1])
    area_after = areas[::-1].cumsum()[::-1][1:]
    variance_steps = np.diff(np.where(np.isfinite(std_error), std_error, 0) ** 2, prepend=0)[:-1]
    return row(
        {
            **_totals(x, at_risk, events),
            "rmean": areas.sum(),
            "rmean.std.error": np.sqrt(area_after**2 @ variance_steps),
            "median": _median(time, survival),
            "conf.low": _median(time, low),
            "conf.high": _median(time, high),
            "nobs": len(x.durations),
        }
    )


@LIFELINES.register("tidy", "NelsonAalenFitter")
def tidy_hazard(x: Any, *, conf_level: float | None = None) -> pd.DataFrame:
    """A row per time at which someone left, with the cumulative hazard and lifelines' limits."""
    counts = _counts(x)
    # The fitter's own steps, which by default smooth tied events and need whole numbers for it.
    kind = int if x.nelson_aalen_smoothing else float
    at_risk, events = (pd.Series(counts[name]).astype(kind) for name in ("n.risk", "n.event"))
    hazard, variance = (
        np.cumsum(np.where(events > 0, steps(at_risk, events), 0))
        for steps in (x._additive_f, x._variance_f)
    )
    std_error = np.sqrt(variance)
    limits = hazard * np.exp(_reach(x, conf_level, std_error / np.where(hazard, hazard, 1)))
    return _curve(counts, hazard, std_error, limits)


@LIFELINES.register("glance", "NelsonAalenFitter")
def glance_hazard(x: Any) -> pd.DataFrame:
    """The counts that a survival curve has."""
    counts = _counts(x)
    return row(_totals(x, counts["n.risk"], counts["n.event"]) | {"nobs": len(x.durations)})


@LIFELINES.register("tidy", "StatisticalResult")
def tidy_test(x: Any) -> pd.DataFrame:
    """A row per test: one for a log-rank test, or one per pair of groups or per term."""
    statistic = np.array(x.test_statistic, dtype=float).ravel()
    columns: dict[str, Any] = {}
    if x.name is not None and x.test_name == "proportional_hazard_test":
        pairs = [name if isinstance(name, tuple) else (name, x.time_transform) for name in x.name]
        columns = {"term": r_terms(p[0] for p in pairs), "transform": [p[1] for p in pairs]}
    elif x.name is not None and all(isinstance(name, tuple) for name in x.name):
        columns = {"group1": [pair[0] for pair in x.name], "group2": [pair[1] for pair in x.name]}
    elif x.name is not None:
        columns = {"term": list(map(str, x.name))}
    df = getattr(x, "degrees_of_freedom", getattr(x, "degrees_freedom", np.nan))
    return table(
        {
            **columns,
            "statistic": statistic,
            "df": np.full(len(statistic), df),
            "p.value": np.array(x.p_value, dtype=float).ravel(),
        }
    )


@LIFELINES.register("glance", "StatisticalResult")
def glance_test(x: Any) -> pd.DataFrame:
    """The row that broom gives R's `survdiff`."""
    return one_test(tidy_test(x))[["statistic", "df", "p.value"]].copy()


def _counts(x: Any) -> dict[str, Floats]:
    """Return the first columns of `tidy`."""
    if x._censoring_type.value != "right":
        raise TypeError("Only a curve fitted to right-censored times, with `fit`, has a tidier.")
    counts = x.event_table
    at_risk = counts["at_risk"].to_numpy(dtype=float, copy=True)
    # Those who enter at a time aren't at risk until after it, though the table counts them.
    at_risk[1:] -= counts["entrance"].to_numpy()[1:]
    left = counts["removed"].to_numpy() > 0
    events = counts["observed"].to_numpy(dtype=float)[left]
    return {
        "time": counts.index.to_numpy(dtype=float)[left],
        "n.risk": at_risk[left],
        "n.event": events,
        "n.censor": counts["removed"].to_numpy(dtype=float)[left] - events,
    }


def _reach(x: Any, conf_level: float | None, std_error: Floats) -> Floats:
    """Return the distances to the upper and the lower limit, by default at the fitter's level."""
    level = check_level(1 - x.alpha if conf_level is None else conf_level)
    return critical_value(level, np.inf) * np.array([[1], [-1]]) * std_error


def _curve(
    counts: dict[str, Floats], estimate: Floats, std_error: Floats, limits: Floats
) -> pd.DataFrame:
    columns = {"estimate": estimate, "std.error": std_error}
    return table(counts | columns | {"conf.high": limits[0], "conf.low": limits[1]})


def _totals(x: Any, at_risk: Floats, events: Floats) -> dict[str, float]:
    return {
        "records": len(x.durations),
        "n.max": at_risk.max(),
        "n.start": at_risk[0],
        "events": events.sum(),
    }


def _median(time: Floats, curve: Floats) -> float:
    """Return when a curve reaches a half: the middle of the stretch, if it stays there."""
    reached, passed = time[curve < 0.5 + _ROUNDING], time[curve < 0.5 - _ROUNDING]
    if not len(reached):
        return np.nan
    return (reached[0] + passed[0]) / 2 if len(passed) else reached[0]
