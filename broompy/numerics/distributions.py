"""Tail areas and quantiles. Infinite degrees of freedom stand for a known dispersion."""

from typing import Any

import numpy as np
import scipy

from broompy.frames.typing import Booleans, Floats


def two_sided_p(statistic: Any, df: Any) -> Floats:
    if np.isinf(df).all():
        return 2 * scipy.special.ndtr(-np.abs(statistic))
    return 2 * scipy.special.stdtr(df, -np.abs(statistic))


def critical_value(level: float, df: Any) -> Floats:
    """Return the t or normal quantile that bounds a central interval."""
    distinct, position = np.unique(df, return_inverse=True)
    tail = (1 - level) / 2
    lower = np.where(
        np.isinf(distinct), scipy.special.ndtri(tail), scipy.special.stdtrit(distinct, tail)
    )
    return -lower[position].reshape(np.shape(df))


def wald_limits(
    estimates: Floats, errors: Floats, level: float, df: Floats
) -> tuple[Floats, Floats]:
    """Return symmetric limits. Each problem, on the first axis, has its own `df`."""
    margin = critical_value(level, df)[:, None] * errors
    return estimates - margin, estimates + margin


def chi_squared_p(statistic: Any, df: Any) -> Floats:
    return np.where(np.greater(df, 0), scipy.special.chdtrc(df, statistic), np.nan)


def f_p(statistic: Any, df: Any, df_residual: Any) -> Floats:
    finite = scipy.special.fdtrc(df, np.where(np.isinf(df_residual), 1, df_residual), statistic)
    return np.where(np.isinf(df_residual), chi_squared_p(statistic * df, df), finite)


def wald_statistic(estimates: Floats, covariance: Floats, tested: Booleans) -> Floats:
    """Return each problem's chi-squared for its `tested` estimates, or NaN if it is undefined."""
    both = tested[:, None] & tested[:, :, None]
    with np.errstate(all="ignore"):
        errors = np.where(tested, np.sqrt(np.einsum("gii->gi", covariance)), 1)
        correlation = covariance / errors[:, None] / errors[:, :, None]
        scores = np.where(tested, estimates / errors, 0)
    correlation = np.where(both, correlation, np.eye(tested.shape[1]))
    is_finite: Any = np.isfinite(correlation).all(axis=(1, 2))
    sizes, directions = np.linalg.eigh(np.where(is_finite[:, None, None], correlation, 0))
    # Too few clusters for the restrictions leave a covariance singular, but for rounding.
    sizes[sizes < 1e-14 * tested.shape[1]] = np.nan
    return (np.einsum("gij,gi->gj", directions, scores) ** 2 / sizes).sum(axis=1)


def normal_log_likelihood(squares: Any, nobs: Any) -> Any:
    """Return it at its maximum, from the sum of squared residuals."""
    return -nobs / 2 * (np.log(2 * np.pi * squares / nobs) + 1)
