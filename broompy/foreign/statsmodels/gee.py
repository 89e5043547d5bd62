"""Generalised estimating equations, with the tables of geepack."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from broompy.foreign.statsmodels.adopted.families import family_of, fixed_scale
from broompy.foreign.statsmodels.adopted.regression import Regression
from broompy.foreign.statsmodels.library import STATSMODELS
from broompy.foreign.statsmodels.shared import AskedRows, marked, mean_columns
from broompy.frames.align import RowsToPredict
from broompy.frames.tables import row
from broompy.frames.typing import ColumnLike, Floats, FrameLike
from broompy.models.base import Request
from broompy.models.binding import NewLevels


def _pearson(regression: Regression, linear: Floats) -> Floats:
    family, weights = family_of(regression.results, "GEE"), regression.weights
    mean, _ = family.link.inverse(linear)
    residuals = (regression.response - mean) / np.sqrt(family.variance(mean))
    return residuals if weights is None else residuals * np.sqrt(weights)


@STATSMODELS.register("glance", "GEEResults")
def glance_gee(x: Any) -> pd.DataFrame:
    """`alpha` is the working correlation, if one number describes it.

    `gamma` is geepack's scale, the mean squared Pearson residual, unless `scale=` fixed it.
    """
    regression = Regression(x)
    rows = AskedRows.of(regression.observations)
    residuals = _pearson(regression, rows.linear_predictor(regression.results.params))
    sizes = [len(members) for members in x.model.group_indices.values()]
    mass = len(residuals) if regression.weights is None else regression.weights.sum()
    # The structure belongs to the model, and a later fit changes it. The history doesn't.
    correlation = x.fit_history["dep_params"][-1]
    return row(
        {
            "df.residual": sum(sizes) - regression.rank,
            "n.clusters": len(sizes),
            "max.cluster.size": max(sizes),
            "alpha": np.asarray(correlation, float).item() if np.size(correlation) == 1 else np.nan,
            "gamma": fixed_scale(regression.results) or residuals @ residuals / mass,
        }
    )


@STATSMODELS.register("augment", "GEEResults")
def augment_gee(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    se_fit: bool = False,
    interval: Literal["none", "confidence"] | None = None,
    conf_level: float = 0.95,
    type_predict: Literal["link", "response", "prob"] = "link",
    new_levels: NewLevels = "error",
    offset: str | ColumnLike | None = None,
) -> pd.DataFrame:
    """`.fitted` on the link scale, and Pearson residuals. A GLM's influence would not hold."""
    regression = Regression(x)
    rows = AskedRows.of(regression.observations, data, newdata, offset, new_levels)
    request = Request(newdata is None, True, se_fit, interval, conf_level, type_predict)
    estimate, covariance = regression.in_own_order
    linear = rows.linear_predictor(estimate)
    added = mean_columns(rows, linear, rows.matrix, covariance, request)
    if rows.new is None and type_predict != "prob":
        added[".resid"] = _pearson(regression, linear)
    return marked(rows.with_columns(added, regression.weights), rows)
