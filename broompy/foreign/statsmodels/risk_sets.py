"""The training rows of a Cox model, as R's `coxph` centres them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.foreign.hazards import cox_centre, martingale
from broompy.frames.typing import Floats


class RiskSets(NamedTuple):
    """The `centred` predictors, the `linear` predictor and the martingale `residuals`."""

    centred: Floats
    linear: Floats
    residuals: Floats

    @classmethod
    def of(cls, results: Any) -> "RiskSets":
        model = results.model
        size, is_stratified = len(model.endog), model.strata is not None
        matrix, (linear, residuals, ones) = np.array(model.exog, float), np.ones((3, size))
        shift = np.zeros(size) if model.offset is None else model.offset - np.mean(model.offset)
        # statsmodels counts a row as at risk at the very time that it enters.
        entry = -np.inf * ones if model.entry is None else np.nextafter(model.entry * 1.0, -np.inf)
        strata = pd.Series(ones).groupby(model.strata).indices.values() if is_stratified else ()
        for at in strata or [slice(None)]:
            matrix[at] -= cox_centre(matrix[at], ones[at], is_stratified)
            linear[at] = matrix[at] @ results.params + shift[at]
            spell = entry[at], model.endog[at], model.status[at] != 0
            residuals[at] = martingale(*spell, np.exp(linear[at]), ones[at], model.ties == "efron")
        return cls(matrix, linear, residuals)
