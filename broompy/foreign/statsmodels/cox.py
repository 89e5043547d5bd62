"""Cox regression, with the tables of R's `coxph`. statsmodels' default for ties is Breslow's."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from broompy.foreign.hazards import cox_centre, cox_summary, on_scale, with_naive_errors
from broompy.foreign.statsmodels.adopted.columns import DesignColumns
from broompy.foreign.statsmodels.adopted.observations import Observations
from broompy.foreign.statsmodels.adopted.regression import check_unrestricted, covariance_of
from broompy.foreign.statsmodels.library import STATSMODELS, RiskSets, is_restricted
from broompy.foreign.statsmodels.shared import AskedRows, design_tests, standard_errors
from broompy.frames.align import RowsToPredict
from broompy.frames.tables import row, table
from broompy.frames.typing import ColumnLike, Floats, FrameLike
from broompy.models.binding import NewLevels


@STATSMODELS.register("tidy", "PHRegResults")
def tidy_cox(
    x: Any, *, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    """A row per coefficient. With `groups` there is `robust.se`, which the tests then use."""
    result = table(design_tests(x, len(x.params), conf_int, conf_level, exponentiate))
    if (naive := _naive_errors(x)) is None:
        return result
    return with_naive_errors(result, naive[DesignColumns.of(x.model, len(naive)).order])


def _naive_errors(x: Any) -> Floats | None:
    """Return None for a fit without `groups`. Results keep theirs only from statsmodels 0.15."""
    if getattr(x, "groups", True) is None or is_restricted(x) or x.model.endog is None:
        return None
    naive = standard_errors(np.linalg.inv(-x.model.hessian(x.params)))
    return None if np.allclose(naive, x.bse, rtol=1e-9, atol=0) else naive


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
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    type_predict: Literal["lp", "risk"] = "lp",
    new_levels: NewLevels = "error",
    offset: str | ColumnLike | None = None,
) -> pd.DataFrame:
    """Add the linear predictor (or "risk"), centred as in R, and the martingale residual."""
    model, estimate, covariance = x.model, x.params, covariance_of(x)
    observations = Observations.of(model, len(estimate))
    if newdata is not None and model.strata is not None:
        raise ValueError(
            "R centres each row on its stratum, and statsmodels doesn't keep which column named "
            "the strata. Use `data=`, or the fit's `predict`."
        )
    rows = AskedRows.of(observations, data, newdata, offset, new_levels)
    if rows.new is None:
        centred, linear, residuals = RiskSets.of(x)
        added = on_scale(linear, centred, covariance, type_predict)
        return rows.with_columns(added | {".resid": residuals})
    centre = cox_centre(model.exog, np.ones(len(model.endog)), False)
    linear = rows.linear_predictor(estimate) - centre @ estimate
    linear -= 0 if observations.offset is None else observations.offset.mean()
    return rows.with_columns(on_scale(linear, rows.matrix - centre, covariance, type_predict))
