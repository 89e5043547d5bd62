"""The rows of statsmodels' regressions, for the plots."""

import re
from typing import Any

import numpy as np

from broompy.dispatch import takes_option
from broompy.foreign.statsmodels.adopted.engines import names_read
from broompy.foreign.statsmodels.adopted.regression import Regression
from broompy.foreign.statsmodels.library import STATSMODELS
from broompy.foreign.statsmodels.regression import GLM_RESULTS
from broompy.foreign.statsmodels.two_part import ZERO_INFLATED
from broompy.formula.recipe import OFFSET
from broompy.frames.tables import table
from broompy.generics import augment
from broompy.models.observed import ObservedRows
from broompy.numerics.tiles import multiply

_OTHERS = ("RLMResults", "QuantRegResults", "GEEResults", "MixedLMResults", "BetaResults")


@STATSMODELS.register("observed_rows", "OLSResults", *GLM_RESULTS, *ZERO_INFLATED, *_OTHERS)
@STATSMODELS.register("observed_rows", "CountResults", model="NegativeBinomial")
@STATSMODELS.register("observed_rows", "RegressionResults", model=["WLS", "GLS"])
def rows_of_regression(x: Any) -> ObservedRows:
    regression = Regression(x)
    model, rows, factors = regression.model, regression.observations, []
    if rows.columns.engine is None:
        frame = table({c.source: model.exog[:, c.position] for c in rows.columns.members if c.term})
    elif rows.frame is None:
        raise ValueError("The data has changed since statsmodels fitted this model. Fit it again.")
    else:
        frame = rows.frame[rows.columns_read(rows.columns.variables)]
        frame = frame if rows.kept is None else frame.take(rows.kept)
        made = (code for code in rows.columns.variables if re.match(r"C\((Q\(|\w+[,)])", code))
        factors = [name for code in made for name in names_read(code)]
    predictors, options = frame.columns.tolist(), {}
    if rows.offset is not None:
        frame = frame.assign(**{OFFSET: rows.offset})
        options = {"offset": OFFSET} if takes_option(augment, x, "offset") else {}
    name, weights = rows.response_label, regression.weights
    if isinstance(model.endog_names, list):  # Two columns of counts, or the dummies of two levels.
        name = f"Proportion of {model.endog_names[0]}"
        weights = multiply(weights, getattr(model, "n_trials", None))
    response = np.asarray(model.endog, float)
    return ObservedRows(frame, predictors, factors, response, name, weights, options=options)
