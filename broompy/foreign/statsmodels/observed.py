"""The rows of statsmodels' regressions, for the plots."""

from typing import Any

import numpy as np

from broompy.foreign.statsmodels.adopted.engines import factor_column, plain_column
from broompy.foreign.statsmodels.adopted.new_rows import checked_inputs
from broompy.foreign.statsmodels.adopted.regression import Regression
from broompy.foreign.statsmodels.library import STATSMODELS
from broompy.foreign.statsmodels.regression import for_regressions
from broompy.foreign.statsmodels.two_part import ZERO_INFLATED
from broompy.formula.recipe import OFFSET
from broompy.frames.tables import table
from broompy.models.observed import ObservedRows
from broompy.numerics.tiles import multiply

_OTHERS = ("RLMResults", "QuantRegResults", "GEEResults", "MixedLMResults", "BetaResults")


@for_regressions("observed_rows")
@STATSMODELS.register("observed_rows", *ZERO_INFLATED, *_OTHERS)
@STATSMODELS.register("observed_rows", "RegressionResults", model=["GLS", "GLSAR"])
def rows_of_regression(x: Any) -> ObservedRows:
    regression = Regression(x)
    model, rows, factors = regression.model, regression.observations, []
    if rows.columns.engine is None:
        frame = table({c.source: model.exog[:, c.position] for c in rows.columns.members if c.term})
    else:
        frame = checked_inputs(rows)
        made = (code for code in rows.columns.levels if not plain_column(code))
        factors = [name for code in made if (name := factor_column(code))]
    predictors = frame.columns.tolist()
    if rows.offset is not None:
        frame = frame.assign(**{OFFSET: rows.offset})
    name, weights = rows.response_label, multiply(regression.weights, regression.counts)
    if isinstance(model.endog_names, list):  # Two columns of counts, or the dummies of two levels.
        name = f"Proportion of {model.endog_names[0]}"
        weights = multiply(weights, getattr(model, "n_trials", None))
    response = np.asarray(model.endog, float)
    return ObservedRows(frame, predictors, factors, response, name, weights)
