"""Chi-squared and F tests of a change in deviance, and R's choice between them."""

from typing import Any, Literal

import numpy as np

from broompy.frames.typing import Floats
from broompy.inference.results import Cells
from broompy.models.batch import Batch
from broompy.numerics.distributions import chi_squared_p, f_p

TestName = Literal["Chisq", "LRT", "LR", "F", "none"]


def read_test(test: TestName | None) -> str | None:
    """Return "Chisq", "F", "none", or None for the default. R has several names for the first."""
    return "Chisq" if test in ("LRT", "LR") else test


def chosen_test(batch: Batch, test: str | None) -> str:
    """R's default is F where the dispersion is estimated."""
    if test == "F":
        batch.check_f_test()
    return test or ("Chisq" if np.isinf(batch.df_test).all() else "F")


def deviance_test(test: str, change: Floats, df: Any, dispersion: Floats, df_test: Any) -> Cells:
    """Test each row's change. There is no test if it has no `df`, or goes the wrong way."""
    if test == "none":
        return {}
    dispersion, df_test = (values.reshape(len(values), -1) for values in (dispersion, df_test))
    statistic = change / df / dispersion
    statistic = np.where((df != 0) & (statistic >= 0), statistic, np.nan)
    if test == "F":
        return {"statistic": statistic, "p.value": f_p(statistic, np.abs(df), df_test)}
    return {"p.value": chi_squared_p(statistic * np.abs(df), np.abs(df))}
