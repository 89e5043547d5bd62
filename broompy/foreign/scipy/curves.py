"""Nonlinear least squares, with the columns that broom gives R's `nls`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import check_count
from broompy.foreign.columns import given_terms, nls_summary, wald_columns
from broompy.foreign.scipy.library import SCIPY
from broompy.frames.tables import row, table
from broompy.frames.typing import Floats

SCIPY.refuse(
    "augment",
    "curve_fit",
    "least_squares",
    reason="It keeps neither the function nor the data. Fit the curve with `broompy.nls` or lmfit.",
)


@SCIPY.register("tidy", "curve_fit")
def tidy_curve(
    x: Any,
    *,
    terms: Sequence[str] | None = None,
    nobs: int | None = None,
    conf_int: bool = False,
    conf_level: float = 0.95,
) -> pd.DataFrame:
    """A row per parameter. Tests and limits need `nobs`, or a fit with `full_output=True`."""
    estimate, variance = x[0], np.diag(x[1])
    if nobs is None and len(x) > 2:
        nobs = len(x[2]["fvec"])
    if nobs is None and conf_int:
        raise ValueError(
            "The pair doesn't say how many points were fitted, which the limits depend on. "
            "Pass `nobs=`, or call `curve_fit` with `full_output=True`."
        )
    df = np.nan if nobs is None else check_count("nobs", nobs, len(estimate)) - len(estimate)
    errors = np.sqrt(np.where(np.isfinite(variance), variance, np.nan))
    return table(wald_columns(_terms(terms, estimate), estimate, errors, df, conf_int, conf_level))


@SCIPY.register("glance", "curve_fit")
def glance_curve(x: Any) -> pd.DataFrame:
    """The row of `nls`. A fit that doesn't converge raises, so this one did."""
    if len(x) == 2:
        raise ValueError("The pair holds no residuals. Call `curve_fit` with `full_output=True`.")
    return row(nls_summary(x[2]["fvec"], len(x[0]), True))


@SCIPY.register("tidy", "least_squares")
def tidy_least_squares(
    x: Any, *, terms: Sequence[str] | None = None, conf_int: bool = False, conf_level: float = 0.95
) -> pd.DataFrame:
    """A row per parameter. The errors are NaN for a robust loss or a singular Jacobian."""
    df = len(x.fun) - len(x.x)
    errors = np.full(len(x.x), np.nan)
    if df > 0 and _is_squared_loss(x):
        errors = np.sqrt(2 * x.cost / df * _unscaled_variances(x.jac))
    return table(wald_columns(_terms(terms, x.x), x.x, errors, df, conf_int, conf_level))


@SCIPY.register("glance", "least_squares")
def glance_least_squares(x: Any) -> pd.DataFrame:
    """The row of `nls`. A robust loss maximises no normal likelihood, so it has none."""
    summary = nls_summary(x.fun, len(x.x), bool(x.success))
    undefined = () if _is_squared_loss(x) else ("sigma", "logLik", "AIC", "BIC")
    return row(summary | dict.fromkeys(undefined, np.nan))


def _terms(terms: Sequence[str] | None, estimate: Floats) -> list[str]:
    return given_terms(terms, [f"parameter{i + 1}" for i in range(len(estimate))])


def _is_squared_loss(x: Any) -> bool:
    return bool(np.isclose(2 * x.cost, x.fun @ x.fun, rtol=1e-10, atol=0))


def _unscaled_variances(jacobian: Any) -> Floats:
    """Return the diagonal of the inverse of J'J, whatever the units of the parameters."""
    count = jacobian.shape[1]
    if not isinstance(jacobian, np.ndarray):  # A sparse matrix, or a linear operator.
        jacobian = jacobian @ np.eye(count)
    lengths = np.linalg.norm(jacobian, axis=0)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        return np.full(count, np.nan)
    _, values, vectors = np.linalg.svd(jacobian / lengths, full_matrices=False)
    if values[-1] < 1e-7 * values[0]:  # Where R's `nls` reports a singular gradient.
        return np.full(count, np.nan)
    return ((vectors / values[:, None]) ** 2).sum(axis=0) / lengths**2
