"""Models with a second linear predictor: for excess zeros, or for a beta's precision."""

from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import check_choice
from broompy.conditions import quietly
from broompy.foreign.columns import likelihood_columns
from broompy.foreign.statsmodels.adopted.columns import Columns
from broompy.foreign.statsmodels.adopted.new_rows import NewRows, array_rows
from broompy.foreign.statsmodels.adopted.observations import Observations, check_has_data, is_named
from broompy.foreign.statsmodels.adopted.regression import unwrapped
from broompy.foreign.statsmodels.library import STATSMODELS
from broompy.foreign.statsmodels.shared import (
    augmented,
    linear_predictor,
    new_rows,
    reported_columns,
)
from broompy.foreign.term_names import INTERCEPT, r_terms
from broompy.frames.tables import row, table
from broompy.frames.typing import Floats

ZERO_INFLATED = [
    f"ZeroInflated{count}Results" for count in ("Poisson", "NegativeBinomial", "GeneralizedPoisson")
]


def _likelihood(x: Any) -> dict[str, Any]:
    check_has_data(x.model)
    count, nobs = len(x.params), len(x.model.endog)
    return likelihood_columns(x.llf, count, nobs) | {"df.residual": nobs - count, "nobs": nobs}


def _count_width(x: Any) -> int:
    return len(x.params) - x.model.k_extra


def _inflation(model: Any) -> Columns:
    return Columns.of(model.model_infl, model.k_inflate)


@STATSMODELS.register("tidy", *ZERO_INFLATED)
def tidy_zero_inflated(
    x: Any, *, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    """The `component`s are "count", "zero" and, for `alpha`, "dispersion"."""
    results, model, width = unwrapped(x), x.model, _count_width(x)
    count, zero = Columns.of(model, width), _inflation(model)
    extra = np.arange(model.k_inflate + width, len(results.params))
    terms = count.names + zero.names + ["alpha"] * len(extra)
    positions = np.concatenate([count.order + model.k_inflate, zero.order, extra])
    components = np.repeat(["count", "zero", "dispersion"], [width, model.k_inflate, len(extra)])
    tests = reported_columns(results, terms, positions, conf_int, conf_level, exponentiate)
    if exponentiate:  # alpha is not on the scale of a link.
        plain = reported_columns(results, terms, positions, conf_int, conf_level)
        for name in tests.keys() - {"term"}:
            tests[name] = np.where(components == "dispersion", plain[name], tests[name])
    return table({"component": components.tolist(), **tests})


@STATSMODELS.register("glance", *ZERO_INFLATED)
def glance_zero_inflated(x: Any) -> pd.DataFrame:
    """The likelihood, with every parameter of both parts counted."""
    return row(_likelihood(x))


@STATSMODELS.register("augment", *ZERO_INFLATED)
def augment_zero_inflated(
    x: Any, data: Any = None, newdata: Any = None, *, offset: Any = None
) -> pd.DataFrame:
    """Add the expected count, excess zeros included, and the observed less the expected."""
    model, width = x.model, _count_width(x)
    inflating, counting = np.split(unwrapped(x).params, [model.k_inflate])
    observations = Observations(model, Columns.of(model, width))
    new = new_rows(observations, data, newdata, offset)
    matrix = model.exog_infl if new is None else _inflation_rows(model, new)
    mean = np.exp(linear_predictor(observations, new, counting[:width]))
    added = {".fitted": mean * model.model_infl.cdf(-matrix @ inflating)}
    if new is None:
        added[".resid"] = model.endog - added[".fitted"]
    return augmented(observations, data, new, added)


def _inflation_rows(model: Any, new: NewRows) -> Floats:
    columns = _inflation(model)
    if columns.variables and not is_named(model.model_infl.data.orig_exog):
        raise ValueError(
            "`exog_infl` was an array, so its columns can't be found in `newdata`. "
            "Fit with a DataFrame as `exog_infl`."
        )
    return array_rows(columns, new.frame, True)[1][new.kept]


def _mean_part(x: Any) -> tuple[Columns, Floats]:
    width = len(x.params) - x.model.exog_precision.shape[1]
    return Columns.of(x.model, width), unwrapped(x).params[:width]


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
    likelihood, model = _likelihood(x), x.model
    correlation = np.corrcoef(model.exog @ _mean_part(x)[1], model.link(model.endog))[0, 1]
    return row({"pseudo.r.squared": correlation**2, "df.null": likelihood["nobs"] - 2} | likelihood)


@STATSMODELS.register("augment", "BetaResults")
def augment_beta(
    x: Any, data: Any = None, newdata: Any = None, *, type_predict: str = "response"
) -> pd.DataFrame:
    """Add the expected proportion, or its "link", and the observed less the expected."""
    check_choice("type_predict", type_predict, ("response", "link"))
    columns, estimate = _mean_part(x)
    observations = Observations(x.model, columns)
    new = new_rows(observations, data, newdata)
    link = linear_predictor(observations, new, estimate)
    mean = x.model.link.inverse(link)
    added = {".fitted": link if type_predict == "link" else mean}
    if new is None:
        added[".resid"] = x.model.endog - mean
    return augmented(observations, data, new, added)
