"""Chi-squared and F tests of a change in deviance, and R's choice between them."""

from typing import Any

import numpy as np

from broompy.arguments import check_choice
from broompy.conditions import BroompyWarning, warn
from broompy.frames.typing import Floats
from broompy.inference.comparable import kind_of
from broompy.inference.results import Columns
from broompy.models.batch import Batch
from broompy.numerics.distributions import chi_squared_p, f_p


def read_test(test: Any) -> str | None:
    """Return "Chisq", "F", "none", or None for the default. R has several names for the first."""
    check_choice("test", test, (None, "Chisq", "LRT", "LR", "F", "none"))
    return "Chisq" if test in ("LRT", "LR") else test


def has_fixed_dispersion(batch: Batch) -> bool:
    return bool(np.isinf(batch.df_test).all())


def chosen_test(batch: Batch, test: str | None) -> str:
    """R's default is F where the dispersion is estimated."""
    if test == "F":
        check_f_test(batch)
    return test or ("Chisq" if has_fixed_dispersion(batch) else "F")


def check_f_test(batch: Batch) -> None:
    if (kind := kind_of(batch)) == "multinomial":
        raise ValueError('A multinomial model has no F test. Use `test="Chisq"`.')
    if has_fixed_dispersion(batch):
        way_out = f', or `family="quasi{kind}"`' if kind in ("binomial", "poisson") else ""
        warn(
            f"An F test needs an estimated dispersion, and a {kind} model fixes it at 1. "
            f'Use `test="Chisq"`{way_out}.',
            BroompyWarning,
        )


def deviance_test(test: str, change: Floats, df: Any, dispersion: Floats, df_test: Any) -> Columns:
    """Test each row's change. There is no test if it has no `df`, or goes the wrong way."""
    if test == "none":
        return {}
    statistic = change / df / dispersion[:, None]
    statistic = np.where((df != 0) & (statistic >= 0), statistic, np.nan)
    if test == "F":
        return {"statistic": statistic, "p.value": f_p(statistic, np.abs(df), df_test[:, None])}
    return {"p.value": chi_squared_p(statistic * np.abs(df), np.abs(df))}
