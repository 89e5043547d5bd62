"""Tests, intervals and information criteria from the numbers that another library holds."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from broompy.arguments import check_level, plural
from broompy.frames.levels import level_label
from broompy.frames.typing import Floats
from broompy.models.coefficients import coefficient_columns
from broompy.models.responses import PREDICTED, probability_names
from broompy.numerics.distributions import normal_log_likelihood, two_sided_p, wald_limits


def wald_columns(
    terms: Iterable[str],
    estimate: ArrayLike,
    std_error: ArrayLike,
    df: float | None,
    conf_int: bool,
    conf_level: float,
    exponentiate: bool = False,
) -> dict[str, Any]:
    """Return broom's columns with t tests on `df` degrees of freedom, or z tests for None.

    The test is the library's, but tiny p-values don't round to zero as `1 - cdf` does.
    """
    level, df = check_level(conf_level), np.inf if df is None else df
    estimate, std_error = np.asarray(estimate, float), np.asarray(std_error, float)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = estimate / std_error
    limits = wald_limits(estimate, std_error, level, np.array([df])) if conf_int else None
    return coefficient_columns(
        terms, estimate, std_error, statistic, two_sided_p(statistic, df), limits, exponentiate
    )


def likelihood_columns(log_likelihood: float, parameters: float, nobs: float) -> dict[str, float]:
    """Return the log-likelihood with R's `AIC` and `BIC`."""
    return {
        "logLik": log_likelihood,
        "AIC": 2 * parameters - 2 * log_likelihood,
        "BIC": np.log(nobs) * parameters - 2 * log_likelihood,
    }


def one_test(tests: pd.DataFrame) -> pd.DataFrame:
    """Return a result's tidy table as its `glance`, if that has one row."""
    if len(tests) != 1:
        raise ValueError(f"This result holds {plural(len(tests), 'test')}. Use `tidy` for them.")
    return tests


def given_terms(terms: Iterable[object] | None, default: list[str]) -> list[str]:
    """Return the caller's names for the rows of a result that has none of its own."""
    if isinstance(terms, str):
        raise TypeError(f"`terms` must be a list of names, not the text {terms!r}.")
    names = default if terms is None else list(map(str, terms))
    if len(names) != len(default):
        raise ValueError(f"`terms` has {plural(len(names), 'name')} for {len(default)} rows.")
    return names


def penalty_columns(
    alpha: float, cost: float, share: float | None, slopes: Floats
) -> dict[str, Any]:
    """Describe a penalty of strength `alpha` or 1 / `cost`, of which `share` is L1."""
    if share is None or alpha == 0 or cost == np.inf:
        penalty, alpha, cost, share = "none", np.nan, np.nan, np.nan
    else:
        penalty = {0.0: "l2", 1.0: "l1"}.get(share, "elasticnet" if share == share else "by class")
    return {
        "penalty": penalty,
        "alpha": alpha,
        "C": cost,
        "l1.ratio": share,
        "n.features": slopes.shape[-1],
        "nzero": np.count_nonzero(slopes),
    }


def binary_columns(chance: Floats, frame: pd.DataFrame, response: object) -> dict[str, Any]:
    """Return a classifier's columns, from the chance that a response of 0 and 1 is 1."""
    levels = _binary_levels(frame, response)
    predicted = pd.array(np.where(chance >= 0.5, levels[1], levels[0]))
    predicted[np.isnan(chance)] = pd.NA
    first, second = probability_names(levels)
    return {PREDICTED: predicted, first: 1 - chance, second: chance}


def modelled_level(frame: pd.DataFrame, response: object) -> dict[str, str]:
    """Return what `with_modelled` notes for a response of 0 and 1."""
    if not (isinstance(response, str) and response in frame):
        return {}
    return {response: level_label(_binary_levels(frame, response)[1])}


def _binary_levels(frame: pd.DataFrame, response: object) -> tuple[int, int]:
    is_column = isinstance(response, str) and response in frame
    return (False, True) if is_column and frame[response].dtype.kind == "b" else (0, 1)


def prediction_errors(matrix: Floats, covariance: Floats) -> Floats:
    """Return the standard error of each row's linear predictor."""
    return np.sqrt(np.einsum("ij,ij->i", matrix @ covariance, matrix))


def comparison_columns(
    pairs: Iterable[tuple[object, object]], estimate: ArrayLike, limits: Any, p_value: ArrayLike
) -> dict[str, Any]:
    """Return the columns of R's `TukeyHSD`. Each estimate is a pair's first less its second."""
    names = [f"{level_label(first)}-{level_label(second)}" for first, second in pairs]
    return {
        "contrast": names,
        "null.value": np.zeros(len(names)),
        "estimate": np.array(estimate),
        "conf.low": np.array(limits[0]),
        "conf.high": np.array(limits[1]),
        "adj.p.value": np.array(p_value),
    }


def nls_summary(
    residuals: Floats, parameters: int, converged: bool, weights: Floats | None = None
) -> dict[str, Any]:
    """Return `glance` for R's `nls`, from residuals that `weights` have already multiplied."""
    nobs = len(residuals) if weights is None else int(np.count_nonzero(weights))
    deviance, df = float(residuals @ residuals), nobs - parameters
    with np.errstate(divide="ignore"):
        log_likelihood = normal_log_likelihood(deviance, nobs)
    if weights is not None:
        log_likelihood += np.log(np.abs(weights[weights != 0])).sum()
    return {
        "sigma": np.sqrt(deviance / df) if df > 0 else np.nan,
        "isConv": converged,
        "finTol": np.nan,
        **likelihood_columns(log_likelihood, parameters + 1, nobs),
        "deviance": deviance,
        "df.residual": df,
        "nobs": nobs,
    }
