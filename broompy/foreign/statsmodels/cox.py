"""Cox regression, with the tables of R's `coxph`. statsmodels' default for ties is Breslow's."""

from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import check_choice
from broompy.foreign.hazards import cox_centre, cox_summary, martingale, on_scale
from broompy.foreign.statsmodels.adopted.columns import Columns
from broompy.foreign.statsmodels.adopted.observations import Observations
from broompy.foreign.statsmodels.adopted.regression import check_unrestricted, covariance_of
from broompy.foreign.statsmodels.library import STATSMODELS
from broompy.foreign.statsmodels.shared import (
    augmented,
    new_rows,
    reported_columns,
    standard_errors,
)
from broompy.frames.tables import row, table
from broompy.frames.typing import Floats


@STATSMODELS.register("tidy", "PHRegResults")
def tidy_cox(
    x: Any, *, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    """A row per coefficient. With `groups` there is `robust.se`, which the tests then use."""
    columns = Columns.of(x.model, len(x.params))
    result = table(
        reported_columns(x, columns.names, columns.order, conf_int, conf_level, exponentiate)
    )
    if x.model.groups is not None:
        result = result.rename(columns={"std.error": "robust.se"})
        naive = standard_errors(np.linalg.inv(-x.model.hessian(x.params)))
        result.insert(2, "std.error", naive[columns.order])
    return result


@STATSMODELS.register("glance", "PHRegResults")
def glance_cox(x: Any) -> pd.DataFrame:
    """The robust score test and the concordance are NaN. `nobs` counts events, as in R."""
    check_unrestricted(x)
    model, zeros = x.model, np.zeros(len(x.params))
    tests = {
        "log": 2 * (x.llf - model.loglike(zeros)),
        "sc": _quadratic(model.score(zeros), -model.hessian(zeros)),
        "wald": _quadratic(x.params, covariance_of(x)),
    }
    return row(cox_summary(len(model.endog), int(model.status.sum()), len(zeros), x.llf, tests))


def _quadratic(vector: Floats, matrix: Floats) -> float:
    return float(vector @ np.linalg.solve(matrix, vector))


@STATSMODELS.register("augment", "PHRegResults")
def augment_cox(
    x: Any, data: Any = None, newdata: Any = None, *, type_predict: str = "lp", offset: Any = None
) -> pd.DataFrame:
    """Add the linear predictor (or "risk"), centred as in R, and the martingale residual."""
    check_choice("type_predict", type_predict, ["lp", "risk"])
    model, estimate = x.model, x.params
    observations = Observations(model, Columns.of(model, len(estimate)))
    is_stratified, size = model.strata is not None, len(model.endog)
    if newdata is not None and is_stratified:
        raise ValueError(
            "R centres each row on its stratum, and statsmodels doesn't keep which column named "
            "the strata. Use `data=`, or the fit's `predict`."
        )
    new = new_rows(observations, data, newdata, offset)
    ones = np.ones(size)
    shift = np.zeros(size) if observations.offset is None else observations.offset
    if new is not None:
        matrix = new.matrix - cox_centre(model.exog, ones, False)
        fitted = matrix @ estimate + (0 if new.offset is None else new.offset - shift.mean())
        return augmented(
            observations, data, new, on_scale(fitted, matrix, covariance_of(x), type_predict)
        )
    matrix, residual, shift = np.array(model.exog, float), np.empty(size), shift - shift.mean()
    # statsmodels counts a row as at risk at the very time that it enters.
    entry = (
        np.full(size, -np.inf) if model.entry is None else np.nextafter(model.entry * 1.0, -np.inf)
    )
    strata = (
        pd.Series(shift).groupby(model.strata).indices.values() if is_stratified else [slice(None)]
    )
    for at in strata:
        matrix[at] -= cox_centre(matrix[at], ones[at], is_stratified)
        risk = np.exp(matrix[at] @ estimate + shift[at])
        spell = entry[at], model.endog[at], model.status[at] != 0
        residual[at] = martingale(*spell, risk, ones[at], model.ties == "efron")
    added = on_scale(matrix @ estimate + shift, matrix, covariance_of(x), type_predict)
    return augmented(observations, data, None, added | {".resid": residual})
