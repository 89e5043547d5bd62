"""What the statsmodels tidiers share: coefficients in R's order, and the rows of `augment`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from broompy.foreign.columns import (
    binary_columns,
    likelihood_columns,
    prediction_errors,
    wald_columns,
)
from broompy.foreign.statsmodels.adopted.columns import DesignColumns
from broompy.foreign.statsmodels.adopted.generalized import link_of
from broompy.foreign.statsmodels.adopted.new_rows import NewRows, new_frame
from broompy.foreign.statsmodels.adopted.observations import (
    Observations,
    check_has_data,
    modelled_level,
    response_levels,
    warn_of_first_level,
)
from broompy.foreign.statsmodels.adopted.regression import covariance_of, df_of
from broompy.foreign.statsmodels.library import class_name, unwrapped
from broompy.frames.align import augmented, given_frame
from broompy.frames.tables import as_frame, table, with_modelled
from broompy.frames.typing import Floats
from broompy.models.base import Request
from broompy.models.binding import NewLevels
from broompy.models.responses import PREDICTED, probability_names
from broompy.numerics.distributions import critical_value


def reported_columns(
    results: Any,
    terms: list[str],
    positions: ArrayLike,
    conf_int: bool,
    conf_level: float,
    exponentiate: bool = False,
    covariance: Floats | None = None,
) -> dict[str, Any]:
    """Return statsmodels' own tests of the parameters at `positions` of its covariance."""
    at = np.asarray(positions, int)
    estimate = np.ravel(results.params, "F")[at]
    errors = standard_errors(covariance_of(results) if covariance is None else covariance)[at]
    return wald_columns(terms, estimate, errors, df_of(results), conf_int, conf_level, exponentiate)


def design_tests(
    x: Any, width: int, conf_int: bool, conf_level: float, exponentiate: bool = False
) -> dict[str, Any]:
    """Return those of the `width` columns of the design, with R's names and in R's order."""
    columns, options = DesignColumns.of(x.model, width), (conf_int, conf_level, exponentiate)
    return reported_columns(unwrapped(x), columns.names, columns.order, *options)


def standard_errors(covariance: Floats) -> Floats:
    """A fit that is not at its optimum can have negative variances."""
    variances = np.diag(covariance)
    return np.sqrt(np.where(variances >= 0, variances, np.nan))


def with_level(model: Any, coefficients: pd.DataFrame) -> pd.DataFrame:
    """Name the modelled level of a binomial response that has labels, as it is not R's."""
    if (level := modelled_level(model)) is not None:
        coefficients.insert(0, "y.level", level)
    return coefficients


def check_offset(newdata: Any, offset: Any) -> None:
    if newdata is None and offset is not None:
        raise ValueError("`offset` is for `newdata`. The training rows keep the fit's own.")


class AskedRows(NamedTuple):
    """The rows that `augment` was asked about: `new` ones, or else the training rows."""

    observations: Observations
    data: Any
    new: NewRows | None

    @classmethod
    def of(
        cls,
        observations: Observations,
        data: Any = None,
        newdata: Any = None,
        offset: Any = None,
        new_levels: NewLevels = "error",
    ) -> "AskedRows":
        check_offset(newdata, offset)
        if newdata is None:
            return cls(observations, data, None)
        frame = as_frame(new_frame(observations.columns, newdata), argument="newdata")
        frame = given_frame(observations.model, data, frame)
        return cls(observations, None, NewRows.of(observations, frame, offset, new_levels))

    @property
    def matrix(self) -> Floats:
        """statsmodels' columns. An OrderedModel may have none."""
        matrix = self.observations.model.exog if self.new is None else self.new.matrix
        return np.empty((len(self.observations.index), 0)) if matrix is None else matrix

    @property
    def response(self) -> Floats | None:
        if self.new is None:
            return np.asarray(self.observations.model.endog, float)
        return self.new.response(self.observations)

    def linear_predictor(self, estimate: Floats) -> Floats:
        """`estimate` is in statsmodels' order, with a column for each of several outcomes."""
        offset = self.observations.offset if self.new is None else self.new.offset
        return self.matrix @ estimate if offset is None else self.matrix @ estimate + offset

    def with_columns(self, added: Mapping[str, Any], weights: Floats | None = None) -> pd.DataFrame:
        """Add columns to `newdata`, to all rows of `data`, or else to the model frame."""
        if self.new is not None:
            # Residuals left by an earlier `augment` don't belong to these predictions.
            frame = self.new.frame
            fresh = frame.drop(columns=".resid") if ".resid" in frame.columns else frame
            return augmented(fresh, self.new.kept, added)
        if self.data is not None:
            frame = as_frame(self.data)
            return augmented(frame, self.observations.locate(frame), added)
        shown = self.observations.model_columns(weights)
        shown = {name: values for name, values in shown.items() if name not in added}
        return table({**shown, **added}, self.observations.index)


def mean_columns(
    rows: AskedRows, linear: Floats, covariance: Floats, request: Request
) -> dict[str, Any]:
    """Return `.fitted` with its limits and error, or the classes, by a GLM's family."""
    model = rows.observations.model
    link, on_link = link_of(model.family.link), request.type_predict == "link"
    mean, slope = (linear, 1) if on_link else link.inverse(linear)
    if request.type_predict == "prob":
        return _classes(model, mean, request)
    warn_of_first_level(model)
    columns: dict[str, Any] = {".fitted": mean}
    if request.se_fit or request.has_interval:
        errors = prediction_errors(rows.matrix, covariance)
    if request.has_interval:
        low, high = linear + np.outer([-1, 1], critical_value(request.conf_level, np.inf) * errors)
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


def likelihood_of(x: Any) -> dict[str, Any]:
    """Return `glance`'s likelihood and sizes, for a fit all of whose parameters count."""
    check_has_data(x.model)
    count, nobs = len(x.params), len(x.model.endog)
    return likelihood_columns(x.llf, count, nobs) | {"df.residual": nobs - count, "nobs": nobs}
