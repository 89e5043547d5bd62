"""Models with a second linear predictor: for excess zeros, or for a beta's precision."""

from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy

from broompy.conditions import quietly
from broompy.foreign.statsmodels.adopted.columns import DesignColumns
from broompy.foreign.statsmodels.adopted.new_rows import NewRows, array_rows
from broompy.foreign.statsmodels.adopted.observations import Observations, is_named
from broompy.foreign.statsmodels.adopted.regression import covariance_of
from broompy.foreign.statsmodels.library import STATSMODELS, class_name, unwrapped
from broompy.foreign.statsmodels.shared import AskedRows, likelihood_of, reported_columns
from broompy.foreign.term_names import INTERCEPT, r_terms
from broompy.frames.align import RowsToPredict, at_rows
from broompy.frames.tables import row, table
from broompy.frames.typing import ColumnLike, Floats, FrameLike
from broompy.models.binding import NewLevels

ZERO_INFLATED = [
    f"ZeroInflated{count}Results" for count in ("Poisson", "NegativeBinomial", "GeneralizedPoisson")
]


def _count_width(x: Any) -> int:
    return len(x.params) - x.model.k_extra


def _inflation(model: Any) -> DesignColumns:
    return DesignColumns.of(model.model_infl, model.k_inflate)


@STATSMODELS.register("tidy", *ZERO_INFLATED)
def tidy_zero_inflated(
    x: Any, *, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    """The `component`s are "count", "zero" and, for `alpha`, "dispersion"."""
    results, model, width = unwrapped(x), x.model, _count_width(x)
    count, zero = DesignColumns.of(model, width), _inflation(model)
    extra = np.arange(model.k_inflate + width, len(results.params))
    terms = count.names + zero.names + ["alpha"] * len(extra)
    positions = np.concatenate([count.order + model.k_inflate, zero.order, extra])
    components = np.repeat(["count", "zero", "dispersion"], [width, model.k_inflate, len(extra)])
    covariance = _whole_covariance(results) if class_name(model) == "ZeroInflatedPoisson" else None
    tested = partial(reported_columns, results, terms, positions, conf_int, conf_level)
    tests = tested(exponentiate, covariance)
    if exponentiate and len(extra):  # alpha is not on the scale of a link.
        for name, plain in tested().items():
            tests[name][-1] = plain[-1]
    return table({"component": components.tolist(), **tests})


@quietly
def _whole_covariance(results: Any) -> Floats:
    """statsmodels' Hessian of a Poisson model lacks the block between the two parts."""
    model, inflation = results.model, results.model.model_infl
    inflating, counting = np.split(results.params, [model.k_inflate])
    rows = AskedRows.of(Observations.of(model, len(counting)))
    mean, latent = np.exp(rows.linear_predictor(counting)), model.exog_infl @ inflating
    # The chance of an excess zero and its two derivatives, and the chance of an ordinary one.
    excess, slope, ordinary = inflation.cdf(latent), inflation.pdf(latent), np.exp(-mean)
    bend = slope * (1 - 2 * excess if model.inflation == "logit" else -latent)
    rest, is_zero = inflation.cdf(-latent), model.endog == 0
    zero = excess + rest * ordinary
    by_zero, by_count = slope * (1 - ordinary) / zero, -rest * ordinary * mean / zero
    zero_zero = np.where(
        is_zero, by_zero**2 - bend * (1 - ordinary) / zero, bend / rest + (slope / rest) ** 2
    )
    count_count = np.where(is_zero, by_count**2 - by_count * (1 - mean), mean)
    zero_count = np.where(is_zero, by_zero * by_count - slope * ordinary * mean / zero, 0)
    z, x = model.exog_infl, model.exog
    between = z.T * zero_count @ x
    information = np.block([[z.T * zero_zero @ z, between], [between.T, x.T * count_count @ x]])
    if not np.isfinite(information).all() or not np.linalg.slogdet(information)[0]:
        return np.full(information.shape, np.nan)
    if results.cov_type == "nonrobust":
        return np.linalg.inv(information)
    bread = np.linalg.solve(information, -model.hessian(results.params))
    return bread @ covariance_of(results) @ bread.T


@STATSMODELS.register("glance", *ZERO_INFLATED)
def glance_zero_inflated(x: Any) -> pd.DataFrame:
    """The likelihood, with every parameter of both parts counted."""
    return row(likelihood_of(x))


@STATSMODELS.register("augment", *ZERO_INFLATED)
def augment_zero_inflated(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    new_levels: NewLevels = "error",
    offset: str | ColumnLike | None = None,
) -> pd.DataFrame:
    """Add the expected count, excess zeros included, and the observed less the expected."""
    model, width = x.model, _count_width(x)
    inflating, counting = np.split(unwrapped(x).params, [model.k_inflate])
    observations = Observations.of(model, width)
    rows = AskedRows.of(observations, data, newdata, offset, new_levels)
    matrix = model.exog_infl if rows.new is None else _inflation_rows(model, rows.new)
    mean = np.exp(rows.linear_predictor(counting[:width]))
    added = {".fitted": mean * model.model_infl.cdf(-matrix @ inflating)}
    if rows.new is None:
        added[".resid"] = model.endog - added[".fitted"]
    return rows.with_columns(added)


def _inflation_rows(model: Any, new: NewRows) -> Floats:
    columns = _inflation(model)
    if columns.variables and not is_named(model.model_infl.data.orig_exog):
        raise ValueError(
            "`exog_infl` was an array, so its columns can't be found in `newdata`. "
            "Fit with a DataFrame as `exog_infl`."
        )
    return at_rows(array_rows(columns, new.frame, True), new.kept)


def _mean_part(x: Any) -> tuple[DesignColumns, Floats]:
    width = len(x.params) - x.model.exog_precision.shape[1]
    return DesignColumns.of(x.model, width), unwrapped(x).params[:width]


@STATSMODELS.register("tidy", "BetaResults")
def tidy_beta(x: Any, *, conf_int: bool = False, conf_level: float = 0.95) -> pd.DataFrame:
    """As for betareg, the `component`s are "mean" and "precision", each on its link's scale."""
    (mean, estimate), model = _mean_part(x), x.model
    names = [name.removeprefix("precision-") for name in model.exog_names[len(estimate) :]]
    is_constant = (np.asarray(model.exog_precision) == 1).all(axis=0)
    precision = np.where(is_constant, INTERCEPT, [_precision_term(name) for name in names]).tolist()
    positions = [*mean.order, *range(len(estimate), len(x.params))]
    tests = reported_columns(unwrapped(x), mean.names + precision, positions, conf_int, conf_level)
    return table({"component": ["mean"] * len(estimate) + ["precision"] * len(names), **tests})


def _precision_term(name: str) -> str:
    """From a formula or an array, statsmodels keeps only the number of each column."""
    return f"precision-{name}" if name.isdigit() else r_terms([name])[0]


@STATSMODELS.register("glance", "BetaResults")
@quietly
def glance_beta(x: Any) -> pd.DataFrame:
    """`pseudo.r.squared` is betareg's: the squared correlation on the scale of the link."""
    likelihood, model = likelihood_of(x), x.model
    correlation = np.corrcoef(model.exog @ _mean_part(x)[1], model.link(model.endog))[0, 1]
    return row({"pseudo.r.squared": correlation**2, "df.null": likelihood["nobs"] - 2} | likelihood)


@STATSMODELS.register("augment", "BetaResults")
def augment_beta(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    type_predict: Literal["response", "link"] = "response",
    type_residuals: Literal["quantile", "pearson", "response"] = "quantile",
    new_levels: NewLevels = "error",
) -> pd.DataFrame:
    """Add the expected proportion or its link, and betareg's residuals and Cook's distances."""
    (columns, estimate), model = _mean_part(x), x.model
    rows = AskedRows.of(Observations(model, columns), data, newdata, None, new_levels)
    link = rows.linear_predictor(estimate)
    mean = model.link.inverse(link)
    added = {".fitted": link if type_predict == "link" else mean}
    if rows.new is not None:
        return rows.with_columns(added)
    y, gamma = model.endog, unwrapped(x).params[len(estimate) :]
    precision = model.link_precision.inverse(model.exog_precision @ gamma)
    a, b = mean * precision, (1 - mean) * precision
    pearson = (y - mean) / np.sqrt(mean * (1 - mean) / (1 + precision))
    if type_residuals == "quantile":  # From the nearer tail, which keeps its digits.
        tail = np.where(y < mean, [a, b, y], [b, a, 1 - y])
        quantile = scipy.special.ndtri(scipy.special.betainc(*tail))
        added[".resid"] = np.where(y < mean, quantile, -quantile)
    else:
        added[".resid"] = pearson if type_residuals == "pearson" else y - mean
    curvature = scipy.special.polygamma(1, a) + scipy.special.polygamma(1, b)
    roots = precision * np.sqrt(curvature) * model.link.inverse_deriv(link)
    hat = (np.linalg.qr(model.exog * roots[:, None])[0] ** 2).sum(axis=1)
    return rows.with_columns(added | {".cooksd": hat * (pearson / (1 - hat)) ** 2 / len(estimate)})
