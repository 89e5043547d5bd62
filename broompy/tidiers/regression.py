"""`tidy` and `glance` for our regressions: one fit, or a collection with its keys first."""

from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import check_choice, check_level, strict
from broompy.conditions import quietly
from broompy.frames.groups import keyed_table
from broompy.frames.typing import Booleans, Integers
from broompy.generics import glance, tidy
from broompy.inference.robust import robust_errors
from broompy.models.batch import Batch
from broompy.models.coefficients import coefficient_columns
from broompy.models.collections import FitCollection
from broompy.models.fits import Fit
from broompy.models.generalized import GeneralizedBatch
from broompy.models.linear import LinearBatch
from broompy.models.multinomial import MultinomialBatch
from broompy.numerics.distributions import two_sided_p, wald_limits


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
    vcov: str | None = None,
    cluster: Any = None,
    split_terms: bool = False,
) -> pd.DataFrame:
    """One row per coefficient. An aliased one keeps its row, with NaN.

    `vcov`, from "HC0" to "HC3", gives sandwich's robust errors. `cluster` is a column's name, a
    list of names, or values; with it `vcov` defaults to "HC1" for `lm` and "HC0" for `glm`.
    As in `lmtest::coeftest`, both come with t tests for `lm`, z tests for `glm`, and Wald limits.
    """
    batch, level = x.batch, check_level(conf_level)
    estimates, present = batch.estimates, batch.present
    if vcov is None and cluster is None:
        errors, df = batch.std_errors, batch.df_test
        limits = batch.limits(level, conf_method) if conf_int else None
    else:
        if check_choice("conf_method", conf_method, (None, "wald", "profile")) == "profile":
            raise ValueError("Robust errors give Wald limits only. Leave `conf_method` out.")
        errors, df = robust_errors(batch, vcov, cluster)
        limits = wald_limits(estimates, errors, level, df) if conf_int else None
    statistics = estimates / errors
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
    if isinstance(batch, MultinomialBatch):
        columns = {"y.level": batch.outcomes[present]} | columns
    return keyed(batch, np.nonzero(present)[0], columns)


def _spread(names: Any, present: Booleans) -> Any:
    """A multinomial model has every column once for each class."""
    repeated = np.tile(names, present.shape[1] // max(names.shape[1], 1))
    return np.broadcast_to(repeated, present.shape)[present]


@glance.register(Fit)
@glance.register(FitCollection)
@strict
def glance_regression(x: Fit[Any] | FitCollection) -> pd.DataFrame:
    """One row per fit."""
    batch = x.batch
    return keyed(
        batch, np.arange(len(batch.nobs)), _statistics(batch) | {"nobs": batch.nobs.copy()}
    )


def _statistics(batch: Batch) -> dict[str, Any]:
    if isinstance(batch, MultinomialBatch):
        return {"edf": batch.parameter_count.copy(), "deviance": batch.deviance, "AIC": batch.aic}
    if isinstance(batch, GeneralizedBatch):
        columns: dict[str, Any] = {
            "null.deviance": batch.null_deviance.copy(),
            "df.null": batch.df_null,
        }
    else:
        assert isinstance(batch, LinearBatch)
        columns = batch.goodness()
    return columns | {
        "logLik": batch.log_likelihood.copy(),
        "AIC": batch.aic,
        "BIC": batch.bic,
        "deviance": batch.deviance,
        "df.residual": batch.df_residual,
    }


def keyed(batch: Batch, owners: Integers, columns: dict[str, Any]) -> pd.DataFrame:
    """Make the table, led by the keys of each row's problem if the batch has any."""
    return keyed_table(batch.sample.keys, owners, columns)
