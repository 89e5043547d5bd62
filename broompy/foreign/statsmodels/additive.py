"""Additive models, with the tables of `mgcv::gam`."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from broompy.arguments import listing
from broompy.foreign.columns import likelihood_columns
from broompy.foreign.statsmodels.adopted.generalized import family_of
from broompy.foreign.statsmodels.adopted.new_rows import NewRows
from broompy.foreign.statsmodels.adopted.observations import Observations, check_has_data
from broompy.foreign.statsmodels.adopted.regression import covariance_of
from broompy.foreign.statsmodels.library import STATSMODELS, unwrapped
from broompy.foreign.statsmodels.shared import (
    AskedRows,
    design_tests,
    marked,
    mean_columns,
    with_level,
)
from broompy.frames.align import RowsToPredict, at_rows
from broompy.frames.columns import as_numbers
from broompy.frames.tables import column, row, table
from broompy.frames.typing import ColumnLike, Floats, FrameLike
from broompy.models.base import Request
from broompy.models.binding import NewLevels
from broompy.numerics.distributions import f_p, wald_statistic
from broompy.numerics.tiles import Block, Tile


def _at_estimate(results: Any) -> tuple[Floats, Floats, Floats]:
    """Return the means, the leverage and each column's effective degrees of freedom.

    statsmodels' own use the observed information, and a scale that may not be the covariance's.
    """
    model, family = results.model, family_of(results, "GLM")
    rows = AskedRows.of(Observations.of(model, model.k_exog_linear))
    mean, slope = family.link.inverse(rows.linear_predictor(results.params))
    weighted = model.exog * (slope**2 / family.variance(mean))[:, None]
    shares = weighted @ results.normalized_cov_params * model.exog
    return mean, shares.sum(axis=1), shares.sum(axis=0)


def _check_plain(model: Any) -> None:
    """statsmodels' penalised iterations ignore weights and numbers of trials."""
    check_has_data(model)
    names = ("freq_weights", "var_weights", "n_trials", "data_weights")
    if any(np.any(np.asarray(getattr(model, name, 1)) != 1) for name in names):
        raise ValueError(
            "statsmodels doesn't carry weights or trials through a GLMGam's errors and deviance, "
            "so only `tidy(parametric=True)` applies. Fit it with a row for each observation."
        )


@STATSMODELS.register("tidy", "GLMGamResults")
def tidy_additive(
    x: Any,
    *,
    parametric: bool = False,
    conf_int: bool = False,
    conf_level: float = 0.95,
    exponentiate: bool = False,
) -> pd.DataFrame:
    """A row per smooth, or with `parametric` per linear coefficient.

    A smooth has statsmodels' Wald test of all its columns, on its effective degrees of freedom.
    """
    results, model = unwrapped(x), x.model
    if parametric:
        tests = design_tests(x, model.k_exog_linear, conf_int, conf_level, exponentiate)
        return with_level(model, table(tests))
    if conf_int or exponentiate:
        raise ValueError("A smooth has no estimate or interval. Pass `parametric=True` for those.")
    _check_plain(model)
    own = np.pad(np.array(model.smoother.mask), [(0, 0), (model.k_exog_linear, 0)])
    shares, count = _at_estimate(results)[2], len(own)
    estimates, covariances = [results.params] * count, [covariance_of(results)] * count
    statistic, edf = wald_statistic(np.array(estimates), np.array(covariances), own), own @ shares
    # As in mgcv, an estimated scale makes it an F test.
    is_f = family_of(results, "GLM").estimates_dispersion
    p_value = f_p(statistic / edf, edf, len(model.endog) - shares.sum() if is_f else np.inf)
    terms = [f"s({name})" for name in model.smoother.variable_names]
    tests = {"statistic": statistic / edf if is_f else statistic, "p.value": p_value}
    return table({"term": terms, "edf": edf, "ref.df": edf.copy(), **tests})


@STATSMODELS.register("glance", "GLMGamResults")
def glance_additive(x: Any) -> pd.DataFrame:
    """`df` is the effective number of coefficients, which `AIC` counts, and `npar` the whole."""
    results, family = unwrapped(x), family_of(unwrapped(x), "GLM")
    _check_plain(x.model)
    y, (mean, _, shares) = np.asarray(x.model.endog, float), _at_estimate(results)
    df, nobs, deviance = shares.sum(), len(y), family.unit_deviance(y, mean).sum()
    rows = Tile(Block(*np.array([[0], [0], [len(y)]])), np.empty(0), None, None, y[None])
    likelihood = family.log_likelihood(rows, mean[None], np.array([[deviance]]), np.array([[nobs]]))
    return row(
        {
            "df": df,
            **likelihood_columns(likelihood[0], df + family.extra_parameters, nobs),
            "deviance": deviance,
            "df.residual": nobs - df,
            "nobs": nobs,
            "adj.r.squared": 1 - np.var(y - mean) / np.var(y) * (nobs - 1) / (nobs - df),
            "npar": len(shares),
        }
    )


@STATSMODELS.register("augment", "GLMGamResults")
def augment_additive(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    interval: Literal["none", "confidence"] | None = None,
    conf_level: float = 0.95,
    type_predict: Literal["link", "response", "prob"] = "link",
    new_levels: NewLevels = "error",
    offset: str | ColumnLike | None = None,
) -> pd.DataFrame:
    """`.fitted` on the link scale with its error, deviance residuals, leverage and `.cooksd`."""
    results, model = unwrapped(x), x.model
    _check_plain(model)
    observations = Observations.of(model, model.k_exog_linear)
    rows = AskedRows.of(observations, data, newdata, offset, new_levels)
    names, is_prob = list(map(str, model.smoother.variable_names)), type_predict == "prob"
    if rows.new is not None:
        rows = rows._replace(new=_with_smooths(rows.new, model.smoother))
    request = Request(newdata is None, True, not is_prob, interval, conf_level, type_predict)
    linear = rows.linear_predictor(results.params)
    added = mean_columns(rows, linear, covariance_of(results), request)
    if rows.new is None and not is_prob:
        mean, hat, shares = _at_estimate(results)
        residuals = family_of(results, "GLM").residuals(np.asarray(model.endog, float), mean, None)
        cooks = (residuals["pearson"] / (1 - hat)) ** 2 * hat / (results.scale * shares.sum())
        added |= {".resid": residuals["deviance"], ".hat": hat, ".cooksd": cooks}
    if rows.new is None and data is None:
        added = dict(zip(names, np.array(model.smoother.x).T, strict=True)) | added
    return marked(rows.with_columns(added), rows)


def _with_smooths(new: NewRows, smoother: Any) -> NewRows:
    """Add the bases, which statsmodels can't extend beyond their outer knots."""
    names = smoother.variable_names
    values = np.column_stack([as_numbers(column(new.frame, name), name) for name in names])
    values = at_rows(values, new.kept)
    complete = ~np.isnan(values).any(axis=1)
    basis = np.full((len(values), smoother.dim_basis), np.nan)
    try:
        basis[complete] = smoother.transform(values[complete]) if complete.any() else np.nan
    except NotImplementedError as error:
        raise ValueError(
            f"Some of `newdata` lies outside the knots of {listing(names)}, where statsmodels has "
            "no smooth. Drop those rows, or fit with wider bounds in `knot_kwds`."
        ) from error
    return new._replace(matrix=np.hstack([new.matrix, basis]))
