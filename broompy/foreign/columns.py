"""Tests, intervals and information criteria from the numbers that another library holds."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from broompy.arguments import check_level
from broompy.frames.levels import level_label
from broompy.frames.typing import Floats
from broompy.models.coefficients import coefficient_columns
from broompy.numerics.distributions import two_sided_p, wald_limits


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
