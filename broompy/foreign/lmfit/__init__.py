"""Tidiers for lmfit, with the columns that broom gives R's `nls`."""

from typing import Any

import numpy as np
import pandas as pd

from broompy.dispatch import Library
from broompy.foreign.columns import nls_summary, wald_columns
from broompy.frames.align import RowsToPredict, TrainingRows, augmented, given_frame, rows_holding
from broompy.frames.columns import as_numbers
from broompy.frames.tables import column, row, table
from broompy.frames.typing import Floats, FrameLike, Integers

LMFIT: Library = Library(
    "lmfit",
    is_unfitted=lambda x: "Model" in LMFIT.ancestry(x),
    is_unconverged=lambda x: not getattr(x, "success", True),
    oldest="1.3",
)

LMFIT.refuse(
    "augment", "MinimizerResult", reason="It keeps no data or curve. Fit an `lmfit.Model` instead."
)


@LMFIT.register("tidy", "ModelResult", "MinimizerResult")
def tidy_fit(x: Any, *, conf_int: bool = False, conf_level: float = 0.95) -> pd.DataFrame:
    """A row per parameter that was free, with lmfit's errors and Wald limits."""
    free = [x.params[name] for name in x.var_names]
    errors = np.array([parameter.stderr or np.nan for parameter in free], dtype=float)
    df = None  # Without `scale_covar`, the weights are taken for known precisions.
    if getattr(x, "scale_covar", True):
        weights = _weights(x)
        df = x.nfree - (0 if weights is None else np.count_nonzero(weights == 0))
        errors *= np.sqrt(x.nfree / df) if df > 0 else np.nan
    estimates = [parameter.value for parameter in free]
    return table(wald_columns(x.var_names, estimates, errors, df, conf_int, conf_level))


@LMFIT.register("glance", "ModelResult", "MinimizerResult")
def glance_fit(x: Any) -> pd.DataFrame:
    """The criteria are R's, which count `sigma` and the constants that lmfit's leave out."""
    if np.size(x.residual) == 1:
        raise ValueError("The objective returned one number. Have it return the residuals.")
    return row(nls_summary(np.ravel(x.residual), len(x.var_names), bool(x.success), _weights(x)))


@LMFIT.register("augment", "ModelResult")
def augment_fit(
    x: Any, data: FrameLike | None = None, newdata: RowsToPredict | None = None
) -> pd.DataFrame:
    """Add `.fitted` and the unweighted `.resid`. The response has no name, so it is called `y`."""
    observed = np.asarray(x.data)
    if observed.ndim != 1 or observed.dtype.kind == "c":
        raise ValueError("`augment` needs a fit to one column of real numbers.")
    given = {name: x.userkws.get(name) for name in x.model.independent_vars}
    variables = {name: np.asarray(v) for name, v in given.items() if np.shape(v) == observed.shape}
    if newdata is not None:
        frame = given_frame(x, data, newdata)
        values = {name: as_numbers(column(frame, name), name).copy() for name in variables}
        return augmented(frame, None, {".fitted": np.full(len(frame), x.eval(**values), float)})
    fitted = np.full(len(observed), x.best_fit, float)
    added = {".fitted": fitted, ".resid": observed - fitted}
    if data is None:
        response = "response" if "y" in variables else "y"
        return table(variables | {response: observed} | added).copy()
    frame = given_frame(x, data)
    return augmented(frame, _training_rows(frame, observed, list(variables.values())), added)


def _weights(x: Any) -> Floats | None:
    weights = getattr(x, "weights", None)
    return None if weights is None else np.broadcast_to(weights, np.shape(x.data)).ravel()


def _training_rows(
    frame: pd.DataFrame, observed: Floats, variables: list[Floats]
) -> Integers | None:
    """The response shows the order of the rows, and so does a predictor that has no ties."""
    for values in (observed, *variables):
        rows = rows_holding(frame, values)
        if rows is not None and (values is observed or pd.Index(values).is_unique):
            return None if len(rows) == len(frame) else rows
    raise TrainingRows(len(observed)).refusal(
        "has no column with the response that the model was fitted on, in its order"
    )
