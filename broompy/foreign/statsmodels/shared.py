"""What the statsmodels tidiers share: coefficients in R's order, and the rows of `augment`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from broompy.foreign.columns import wald_columns
from broompy.foreign.statsmodels.adopted.new_rows import NewRows, new_frame
from broompy.foreign.statsmodels.adopted.observations import Observations, modelled_level
from broompy.foreign.statsmodels.adopted.regression import covariance_of, df_of
from broompy.frames.align import augmented
from broompy.frames.sources import as_frame
from broompy.frames.tables import table
from broompy.frames.typing import Floats
from broompy.models.binding import NewLevels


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
        data: Any,
        newdata: Any,
        offset: Any = None,
        new_levels: NewLevels = "error",
    ) -> "AskedRows":
        check_offset(newdata, offset)
        if newdata is None:
            return cls(observations, data, None)
        if data is not None:
            raise ValueError("Pass `data` for the training rows or `newdata` to predict, not both.")
        frame = as_frame(new_frame(observations.columns, newdata), argument="newdata")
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
