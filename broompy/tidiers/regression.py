"""`tidy` and `glance` for `lm` and `glm`: one fit, or a collection with its keys first."""

from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import check_level, strict
from broompy.conditions import quietly
from broompy.frames.groups import with_keys
from broompy.frames.tables import table
from broompy.frames.typing import Booleans, Integers
from broompy.generics import glance, tidy
from broompy.models.batch import Batch
from broompy.models.collections import FitCollection
from broompy.models.fits import Fit
from broompy.models.generalized import GeneralizedBatch
from broompy.models.linear import LinearBatch
from broompy.numerics.distributions import two_sided_p
from broompy.tidiers.coefficients import coefficient_columns


@tidy.register(Fit)
@tidy.register(FitCollection)
@strict
@quietly
def tidy_regression(
    x: Fit[Any] | FitCollection,
    *,
    conf_int: bool = False,
    conf_level: float = 0.95,
    conf_method: str | None = None,
    exponentiate: bool = False,
    split_terms: bool = False,
) -> pd.DataFrame:
    """One row per coefficient. An aliased one keeps its row, with NaN."""
    batch, level = x.batch, check_level(conf_level)
    estimates, errors, df = batch.estimates, batch.std_errors, batch.df_test
    statistics = estimates / errors
    limits = batch.limits(level, conf_method) if conf_int else None
    present = batch.present
    columns = coefficient_columns(
        batch.names[present],
        estimates[present],
        errors[present],
        statistics[present],
        two_sided_p(statistics, df[:, None])[present],
        limits=limits and (limits[0][present], limits[1][present]),
        exponentiate=exponentiate,
    )
    if split_terms:
        variable, level_names = (_spread(names, present) for names in batch.design.split_names())
        columns = {"term": columns["term"], "variable": variable, "level": level_names} | columns
    return keyed(batch, np.nonzero(present)[0], columns)


def _spread(names: Any, present: Booleans) -> Any:
    return np.broadcast_to(names, present.shape)[present]


@glance.register(Fit)
@glance.register(FitCollection)
@strict
def glance_regression(x: Fit[Any] | FitCollection) -> pd.DataFrame:
    """One row per fit."""
    batch = x.batch
    if isinstance(batch, GeneralizedBatch):
        columns: dict[str, Any] = {
            "null.deviance": batch.null_deviance.copy(),
            "df.null": batch.df_null,
        }
    else:
        assert isinstance(batch, LinearBatch)
        columns = batch.goodness()
    columns |= {
        "logLik": batch.log_likelihood.copy(),
        "AIC": batch.aic,
        "BIC": batch.bic,
        "deviance": batch.deviance,
        "df.residual": batch.df_residual,
        "nobs": batch.nobs.copy(),
    }
    return keyed(batch, np.arange(len(batch.nobs)), columns)


def keyed(batch: Batch, owners: Integers, columns: dict[str, Any]) -> pd.DataFrame:
    """Make the table, led by the keys of each row's problem if the batch has any."""
    keys = batch.sample.keys
    return table(columns) if keys is None else with_keys(keys, owners, columns)
