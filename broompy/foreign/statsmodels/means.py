"""The predictions of a model that has a GLM's family, but not its influence measures."""

from typing import Any

import numpy as np
import pandas as pd

from broompy.foreign.columns import binary_columns, prediction_errors
from broompy.foreign.statsmodels.adopted.families import link_of
from broompy.foreign.statsmodels.adopted.observations import (
    modelled_level,
    response_levels,
    warn_of_first_level,
)
from broompy.foreign.statsmodels.library import class_name
from broompy.foreign.statsmodels.shared import AskedRows
from broompy.frames.modelled import with_modelled
from broompy.frames.typing import Floats
from broompy.models.base import Request
from broompy.models.responses import PREDICTED, probability_names
from broompy.numerics.distributions import wald_limits


def mean_columns(
    rows: AskedRows, linear: Floats, matrix: Floats, covariance: Floats, request: Request
) -> dict[str, Any]:
    """Return `.fitted` with its limits and error, or else the classes."""
    model = rows.observations.model
    link, on_link = link_of(model.family.link), request.type_predict == "link"
    mean, slope = (linear, 1) if on_link else link.inverse(linear)
    if request.type_predict == "prob":
        return _classes(model, mean, request)
    warn_of_first_level(model)
    columns: dict[str, Any] = {".fitted": mean}
    if request.se_fit or request.has_interval:
        errors = prediction_errors(matrix, covariance)
    if request.has_interval:
        low, high = (
            v[0] for v in wald_limits(linear, errors, request.conf_level, np.array([np.inf]))
        )
        ends = (low, high) if on_link else link.mean_interval(linear, low, high)
        columns[".lower"], columns[".upper"] = ends
    return columns | {".se.fit": errors * np.abs(slope)} if request.se_fit else columns


def _classes(model: Any, chance: Floats, request: Request) -> dict[str, Any]:
    if class_name(model.family) != "Binomial" or request.se_fit or request.has_interval:
        raise ValueError(
            '`type_predict="prob"` gives the classes of a binomial model, without `se_fit` or '
            '`interval`. Use `type_predict="response"`.'
        )
    if not (levels := response_levels(model)):
        return binary_columns(chance, pd.DataFrame(), None)
    first, second = probability_names(levels)
    predicted = pd.Categorical.from_codes((chance < 0.5).astype(np.int8), levels)
    return {PREDICTED: predicted, first: chance, second: 1 - chance}


def marked(frame: pd.DataFrame, rows: AskedRows) -> pd.DataFrame:
    """Note the level that `.fitted` rises with, for the metrics."""
    level, response = modelled_level(rows.observations.model), rows.observations.response_label
    return with_modelled(frame, {} if level is None else {response.strip("`"): level})
