"""What the statsmodels tidiers share: coefficients in R's order, and the rows of `augment`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from broompy.foreign.columns import wald_columns
from broompy.foreign.statsmodels.adopted.new_rows import NewRows
from broompy.foreign.statsmodels.adopted.observations import Observations
from broompy.foreign.statsmodels.adopted.regression import covariance_of, df_of
from broompy.formula.recipe import OFFSET, WEIGHTS
from broompy.frames.sources import as_frame
from broompy.frames.tables import spread_rows, table, with_columns
from broompy.frames.typing import Floats, Integers


def reported_columns(
    results: Any,
    terms: list[str],
    positions: ArrayLike,
    conf_int: bool,
    conf_level: float,
    exponentiate: bool = False,
) -> dict[str, Any]:
    """Return statsmodels' own tests of the parameters at `positions` of its covariance."""
    at = np.asarray(positions, int)
    estimate = np.ravel(results.params, "F")[at]
    errors = standard_errors(covariance_of(results))[at]
    return wald_columns(terms, estimate, errors, df_of(results), conf_int, conf_level, exponentiate)


def standard_errors(covariance: Floats) -> Floats:
    """A fit that is not at its optimum can have negative variances."""
    variances = np.diag(covariance)
    return np.sqrt(np.where(variances >= 0, variances, np.nan))


def new_rows(
    observations: Observations, data: Any, newdata: Any, offset: Any = None
) -> NewRows | None:
    """Return None if `augment` was asked about the training rows."""
    if newdata is None:
        if offset is not None:
            raise ValueError("`offset` is for `newdata`. The training rows keep the fit's own.")
        return None
    if data is not None:
        raise ValueError("Pass `data` for the training rows or `newdata` to predict, not both.")
    return NewRows.of(observations, newdata, offset)


def linear_predictor(observations: Observations, new: NewRows | None, estimate: Floats) -> Floats:
    """`estimate` is in statsmodels' order, with a column for each outcome if there are several."""
    matrix = observations.model.exog if new is None else new.matrix
    if matrix is None:  # An OrderedModel needs no predictors.
        matrix = np.empty((len(observations.index), 0))
    offset = observations.offset if new is None else new.offset
    return matrix @ estimate if offset is None else matrix @ estimate + offset


def augmented(
    observations: Observations,
    data: Any,
    new: NewRows | None,
    added: Mapping[str, Any],
    weights: Floats | None = None,
) -> pd.DataFrame:
    """Add columns to `newdata`, to all rows of `data`, or else to the model frame."""
    if new is not None:
        return on_all_rows(new.frame, new.kept, added)
    if data is not None:
        frame = as_frame(data)
        return on_all_rows(frame, observations.locate(frame), added)
    given = {WEIGHTS: weights, OFFSET: observations.offset}
    arguments = {name: values.copy() for name, values in given.items() if values is not None}
    shown = {name: v for name, v in observations.model_columns().items() if name not in added}
    return table({**shown, **arguments, **added}, observations.index)


def on_all_rows(
    frame: pd.DataFrame, rows: Integers | None, added: Mapping[str, Any]
) -> pd.DataFrame:
    if rows is not None and len(rows) < len(frame):
        added = spread_rows(added, rows, len(frame))
    return with_columns(frame, added)
