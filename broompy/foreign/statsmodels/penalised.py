"""The results of `fit_regularized`. Under a penalty, collinear columns are not aliased."""

from typing import Any

import numpy as np
import pandas as pd

from broompy.foreign.statsmodels.adopted.columns import DesignColumns
from broompy.foreign.statsmodels.adopted.regression import Regression
from broompy.foreign.statsmodels.library import STATSMODELS, unwrapped
from broompy.foreign.statsmodels.shared import reported_columns, with_level
from broompy.frames.tables import table
from broompy.models.coefficients import coefficient_columns


@STATSMODELS.register("tidy", "RegularizedResults")
def tidy_elastic_net(x: Any, *, exponentiate: bool = False) -> pd.DataFrame:
    """A row per coefficient. The fit has no standard errors, and so no tests or intervals."""
    estimate = np.asarray(x.params)
    columns = DesignColumns.of(x.model, len(estimate))
    shown = coefficient_columns(
        columns.names, estimate[columns.order], None, None, None, None, exponentiate
    )
    return with_level(x.model, table(shown))


@STATSMODELS.register("tidy", "L1BinaryResults", "L1PoissonResults", "L1NegativeBinomialResults")
def tidy_lasso(
    x: Any, *, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    """statsmodels' own tests, which are NaN for a coefficient that the penalty set to zero."""
    columns = DesignColumns.of(x.model, Regression(x).width)
    options = conf_int, conf_level, exponentiate
    return table(reported_columns(unwrapped(x), columns.names, columns.order, *options))
