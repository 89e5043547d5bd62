"""Models of a categorical response, with the tables of `nnet::multinom` and `MASS::polr`."""

import re
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy

from broompy.foreign.columns import likelihood_columns, wald_columns
from broompy.foreign.statsmodels.adopted.columns import DesignColumns
from broompy.foreign.statsmodels.adopted.observations import Observations, check_has_data
from broompy.foreign.statsmodels.adopted.regression import covariance_of
from broompy.foreign.statsmodels.library import STATSMODELS, unwrapped
from broompy.foreign.statsmodels.shared import (
    AskedRows,
    likelihood_of,
    reported_columns,
    standard_errors,
)
from broompy.frames.align import RowsToPredict
from broompy.frames.levels import level_label
from broompy.frames.tables import row, table
from broompy.frames.typing import ColumnLike, Floats, FrameLike
from broompy.models.binding import NewLevels
from broompy.models.responses import PREDICTED, probability_names


def outcomes(model: Any) -> list[str]:
    """Return an MNLogit's levels, the baseline first. statsmodels keeps them only as text."""
    labels = (str(label) for _, label in sorted(model._ynames_map.items()))
    return [re.sub(r"^(-?\d+)\.0$", r"\1", label) for label in labels]


@STATSMODELS.register("tidy", "MultinomialResults", "L1MultinomialResults")
def tidy_multinomial(
    x: Any, *, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    """A row per coefficient and level of the response, against the first level."""
    results, levels = unwrapped(x), outcomes(x.model)[1:]
    width = len(results.params)
    columns = DesignColumns.of(x.model, width)
    positions = (np.arange(len(levels))[:, None] * width + columns.order).ravel()
    terms = columns.names * len(levels)
    tests = reported_columns(results, terms, positions, conf_int, conf_level, exponentiate)
    return table({"y.level": np.repeat(levels, width).tolist(), **tests})


@STATSMODELS.register("glance", "MultinomialResults")
def glance_multinomial(x: Any) -> pd.DataFrame:
    """`edf` counts the coefficients."""
    check_has_data(x.model)
    count, nobs = int(x.df_model + x.model.J - 1), int(x.nobs)
    aic = likelihood_columns(x.llf, count, nobs)["AIC"]
    return row({"edf": count, "deviance": -2 * x.llf, "AIC": aic, "nobs": nobs})


@STATSMODELS.register("augment", "MultinomialResults")
def augment_multinomial(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    type_predict: Literal["prob"] = "prob",
    new_levels: NewLevels = "error",
) -> pd.DataFrame:
    """Add the likeliest level, and the probability of each."""
    estimate, levels = unwrapped(x).params, outcomes(x.model)
    observations = Observations.of(x.model, len(estimate))
    rows = AskedRows.of(observations, data, newdata, None, new_levels)
    scores = rows.linear_predictor(np.pad(estimate, [(0, 0), (1, 0)]))
    chances = scipy.special.softmax(scores, axis=1)
    return rows.with_columns(_predictions(PREDICTED, chances, levels, False))


def _predictions(
    name: str, probabilities: Floats, levels: list[str], ordered: bool
) -> dict[str, Any]:
    likeliest = pd.Categorical.from_codes(probabilities.argmax(axis=1), levels, ordered)
    return {name: likeliest} | dict(zip(probability_names(levels), probabilities.T, strict=True))


def _cut_points(results: Any) -> Floats:
    return results.model.transform_threshold_params(results.params)[1:-1]


@STATSMODELS.register("tidy", "OrderedResults")
def tidy_ordered(
    x: Any,
    *,
    conf_int: bool = False,
    conf_level: float = 0.95,
    exponentiate: bool = False,
    p_values: bool = False,
) -> pd.DataFrame:
    """The coefficients, then the cut points, which statsmodels holds as logs of their steps."""
    results, width = unwrapped(x), x.model.k_vars
    columns, cuts = DesignColumns.of(x.model, width), _cut_points(results)
    steps = np.tril(np.tile(np.append(1, np.diff(cuts)), (len(cuts), 1)))
    jacobian = scipy.linalg.block_diag(np.eye(width)[columns.order], steps)
    terms = columns.names + list(map("|".join, pairwise(map(level_label, x.model.labels))))
    estimate = np.append(results.params[columns.order], cuts)
    errors = standard_errors(jacobian @ covariance_of(results) @ jacobian.T)
    tests = wald_columns(terms, estimate, errors, None, conf_int, conf_level, exponentiate)
    if not p_values:
        del tests["p.value"]
    return table(tests | {"coef.type": ["coefficient"] * width + ["scale"] * len(cuts)})


@STATSMODELS.register("glance", "OrderedResults")
def glance_ordered(x: Any) -> pd.DataFrame:
    """`edf` counts the coefficients and the cut points."""
    result = row({"edf": len(x.params)} | likelihood_of(x))
    result.insert(4, "deviance", -2 * x.llf)
    return result


@STATSMODELS.register("augment", "OrderedResults")
def augment_ordered(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    type_predict: Literal["class", "prob"] = "class",
    new_levels: NewLevels = "error",
    offset: str | ColumnLike | None = None,
) -> pd.DataFrame:
    """Add the likeliest level, as `.fitted` or for "prob" `.pred_class`, and the chance of each."""
    results, model = unwrapped(x), x.model
    observations = Observations.of(model, model.k_vars)
    rows = AskedRows.of(observations, data, newdata, offset, new_levels)
    latent = rows.linear_predictor(results.params[: model.k_vars])
    below = model.cdf(_cut_points(results) - latent[:, None])
    chances, levels = np.diff(below, prepend=0, append=1, axis=1), [*map(level_label, model.labels)]
    name = PREDICTED if type_predict == "prob" else ".fitted"
    return rows.with_columns(_predictions(name, chances, levels, True))
