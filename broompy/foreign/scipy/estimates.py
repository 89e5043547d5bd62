"""Regressions, curves as R's `nls`, bootstraps, distributions, densities and optimisers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import check_count
from broompy.foreign.columns import given_terms, nls_summary, wald_columns
from broompy.foreign.scipy.library import SCIPY
from broompy.foreign.term_names import INTERCEPT
from broompy.frames.tables import row, table
from broompy.frames.typing import Floats
from broompy.numerics.distributions import f_p

_GRID_POINTS = {1: 512, 2: 151, 3: 51}
_MOST_GRID_POINTS = 1_000_000

SCIPY.refuse(
    "augment",
    "curve_fit",
    "least_squares",
    reason="It keeps neither the function nor the data. Fit the curve with `broompy.nls` or lmfit.",
)


@SCIPY.register("tidy", "LinregressResult")
def tidy_line(x: Any, *, conf_int: bool = False, conf_level: float = 0.95) -> pd.DataFrame:
    """The two rows of R's `lm(y ~ x)`. Only the slope's p-value follows SciPy's `alternative`."""
    estimate, std_error = [x.intercept, x.slope], [x.intercept_stderr, x.stderr]
    columns = wald_columns(
        [INTERCEPT, "x"], estimate, std_error, _residual_df(x), conf_int, conf_level
    )
    columns["p.value"][1] = x.pvalue
    return table(columns)


@SCIPY.register("glance", "LinregressResult")
def glance_line(x: Any) -> pd.DataFrame:
    """The columns of R's `lm` that the result determines."""
    df, r_squared = _residual_df(x), x.rvalue**2
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.divide(x.slope, x.stderr) ** 2
    return row(
        {
            "r.squared": r_squared,
            "adj.r.squared": 1 - (1 - r_squared) * (df + 1) / df,
            "statistic": statistic,
            "p.value": float(f_p(statistic, 1, df)),
            "df": 1,
            "df.residual": df,
            "nobs": df + 2,
        }
    )


@SCIPY.register("tidy", "BootstrapResult")
def tidy_bootstrap(x: Any) -> pd.DataFrame:
    """A row per statistic. `estimate` is the mean of the resamples: the original isn't kept."""
    columns = {
        "estimate": np.mean(x.bootstrap_distribution, axis=-1),
        "std.error": x.standard_error,
        "conf.low": x.confidence_interval.low,
        "conf.high": x.confidence_interval.high,
    }
    return table({name: np.array(values).ravel() for name, values in columns.items()})


@SCIPY.register("tidy", "FitResult")
def tidy_distribution(x: Any) -> pd.DataFrame:
    """A row per parameter, the fixed ones included."""
    return table({"term": list(x.params._fields), "estimate": np.array(x.params, dtype=float)})


@SCIPY.register("glance", "FitResult")
def glance_distribution(x: Any) -> pd.DataFrame:
    """There is no AIC, as the result doesn't say which parameters were free."""
    return row({"logLik": -x.nllf(), "converged": bool(x.success), "nobs": len(x._data)})


@SCIPY.register("tidy", "gaussian_kde")
def tidy_density(x: Any, *, n: int | None = None) -> pd.DataFrame:
    """The density at `n` points an axis, reaching three bandwidths past the data, as in R."""
    n = _GRID_POINTS.get(x.d, 11) if n is None else n
    if not isinstance(n, int | np.integer) or n < 2 or int(n) ** x.d > _MOST_GRID_POINTS:
        raise ValueError(
            f"`n` must be a whole number from 2 up whose grid in {x.d} dimensions has at most "
            f"{_MOST_GRID_POINTS:,} points, not {n!r}."
        )
    reach = 3 * np.sqrt(np.diag(x.covariance))
    axes = np.linspace(x.dataset.min(axis=1) - reach, x.dataset.max(axis=1) + reach, n).T
    grid = np.array([axis.ravel(order="F") for axis in np.meshgrid(*axes, indexing="ij")])
    density = x(grid)
    if x.d == 1:
        return table({"x": grid[0], "y": density})
    return table(
        {
            "obs": np.tile(np.arange(1, len(density) + 1), x.d),
            "variable": np.repeat([f"x{i + 1}" for i in range(x.d)], len(density)),
            "value": grid.ravel(),
            "estimate": np.tile(density, x.d),
        }
    )


@SCIPY.register("tidy", "OptimizeResult")
def tidy_optimum(x: Any) -> pd.DataFrame:
    """A row per argument of the objective, as for R's `optim`."""
    if x.get("x") is None:
        raise ValueError(f"The optimiser found no solution: {x.get('message')}")
    values = np.array(x["x"], dtype=float).ravel()
    return table({"parameter": _terms(None, values), "value": values})


@SCIPY.register("glance", "OptimizeResult")
def glance_optimum(x: Any) -> pd.DataFrame:
    """`convergence` is 0 for success, as in R. Root finders have no single `value`."""
    value = np.array(x.get("cost", x.get("fun")), dtype=float)
    return row(
        {
            "value": value.item() if value.size == 1 else np.nan,
            "function.count": x.get("nfev") or np.nan,
            "gradient.count": x.get("njev") or np.nan,
            "convergence": int(not x["success"]) if "success" in x else np.nan,
        }
    )


def _residual_df(x: Any) -> float:
    """Solve t^2 = df r^2 / (1 - r^2), as the result holds no count. NaN if r is 0, 1 or -1."""
    if np.ndim(x.slope):
        raise ValueError("This result holds several regressions. Call `linregress` on one pair.")
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.round((1 - x.rvalue**2) * np.divide(x.slope, x.stderr * x.rvalue) ** 2))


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
