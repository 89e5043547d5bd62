"""Kaplan-Meier curves, as R's `survfit`, and the tests that compare them."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from broompy.arguments import check_choice, check_level, plural
from broompy.foreign.lifelines.library import LIFELINES
from broompy.foreign.term_names import r_terms
from broompy.frames.tables import row, table
from broompy.frames.typing import Floats

_ROUNDING = np.sqrt(np.finfo(float).eps)


@LIFELINES.register("tidy", "KaplanMeierFitter")
def tidy_curve(
    x: Any, *, conf_level: float | None = None, conf_type: str = "log-log"
) -> pd.DataFrame:
    """A row per time at which someone left. `std.error` is that of log survival, as in R.

    The limits are lifelines' own, log-log at the fitter's level. R's default is "log".
    """
    check_choice("conf_type", conf_type, ["log-log", "log"])
    level = check_level(1 - x.alpha if conf_level is None else conf_level)
    if x._censoring_type.value != "right":
        raise TypeError("Only a curve fitted to right-censored times, with `fit`, has a tidier.")
    counts = x.event_table
    at_risk = counts["at_risk"].to_numpy(dtype=float, copy=True)
    # Those who enter at a time aren't at risk until after it, though the table counts them.
    at_risk[1:] -= counts["entrance"].to_numpy()[1:]
    left = counts["removed"].to_numpy() > 0
    at_risk, events = at_risk[left], counts["observed"].to_numpy(dtype=float)[left]
    with np.errstate(divide="ignore", invalid="ignore"):
        # Fractional weights leave rounding error where the last of them die.
        surviving = np.where(np.isclose(at_risk, events, rtol=1e-10, atol=0), 0, at_risk - events)
        survival = np.cumprod(np.where(events > 0, surviving / at_risk, 1))
        std_error = np.sqrt(np.cumsum(np.where(events > 0, events / (at_risk * surviving), 0)))
        reach = scipy.special.ndtri((1 + level) / 2) * np.array([[1], [-1]]) * std_error
        if conf_type == "log":
            limits = np.minimum(survival * np.exp(reach), 1)
        else:
            limits = survival ** np.exp(reach / np.log(survival))
    limits[:, (survival == 0) | ((survival == 1) & (conf_type == "log-log"))] = np.nan
    return table(
        {
            "time": counts.index.to_numpy(dtype=float)[left],
            "n.risk": at_risk,
            "n.event": events,
            "n.censor": counts["removed"].to_numpy(dtype=float)[left] - events,
            "estimate": survival,
            "std.error": std_error,
            "conf.high": limits[0],
            "conf.low": limits[1],
        }
    )


@LIFELINES.register("glance", "KaplanMeierFitter")
def glance_curve(
    x: Any, *, conf_level: float | None = None, conf_type: str = "log-log"
) -> pd.DataFrame:
    """Counts, the mean survival up to the last time, and the median with its limits."""
    curve = tidy_curve(x, conf_level=conf_level, conf_type=conf_type)
    time, at_risk, events, _, survival, std_error, high, low = curve.to_numpy().T
    areas = np.diff(time, prepend=min(0, time[0])) * np.append(1, survival[:-1])
    area_after = areas[::-1].cumsum()[::-1][1:]
    variance_steps = np.diff(np.where(np.isfinite(std_error), std_error, 0) ** 2, prepend=0)[:-1]
    return row(
        {
            "records": len(x.durations),
            "n.max": at_risk.max(),
            "n.start": at_risk[0],
            "events": events.sum(),
            "rmean": areas.sum(),
            "rmean.std.error": np.sqrt(area_after**2 @ variance_steps),
            "median": _median(time, survival),
            "conf.low": _median(time, low),
            "conf.high": _median(time, high),
            "nobs": len(x.durations),
        }
    )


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
    tests = tidy_test(x)
    if len(tests) != 1:
        raise ValueError(f"This result holds {plural(len(tests), 'test')}. Use `tidy` for them.")
    return tests[["statistic", "df", "p.value"]].copy()


def _median(time: Floats, curve: Floats) -> float:
    """Return when a curve reaches a half: the middle of the stretch, if it stays there."""
    reached, passed = time[curve < 0.5 + _ROUNDING], time[curve < 0.5 - _ROUNDING]
    if not len(reached):
        return np.nan
    return (reached[0] + passed[0]) / 2 if len(passed) else reached[0]
