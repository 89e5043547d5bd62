"""The columns of a table of coefficients, for every kind of model."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from broompy.conditions import quietly
from broompy.frames.groups import keyed_table
from broompy.frames.typing import Booleans, Floats
from broompy.models.base import Model
from broompy.numerics.distributions import two_sided_p


def coefficient_columns(
    terms: Iterable[str],
    estimate: ArrayLike,
    std_error: ArrayLike | None,
    statistic: ArrayLike | None,
    p_value: ArrayLike | None,
    limits: tuple[ArrayLike, ArrayLike] | None = None,
    exponentiate: bool = False,
) -> dict[str, Any]:
    """Return broom's columns in order, leaving out those given as None.

    `limits` is a (low, high) pair. As in broom, `exponentiate` changes the estimate and the
    limits only. The numbers are copied, so editing the table can't reach into a fit.
    """
    low, high = (None, None) if limits is None else limits
    given = {
        "estimate": estimate,
        "std.error": std_error,
        "statistic": statistic,
        "p.value": p_value,
        "conf.low": low,
        "conf.high": high,
    }
    numbers = {name: np.array(v, dtype=float).ravel() for name, v in given.items() if v is not None}
    if exponentiate:
        with np.errstate(over="ignore"):
            for name in numbers.keys() & {"estimate", "conf.low", "conf.high"}:
                numbers[name] = np.exp(numbers[name])
    return {"term": terms if isinstance(terms, np.ndarray) else list(terms), **numbers}


@quietly
def tidy_model(
    model: Model, limits: tuple[Floats, Floats] | None, exponentiate: bool, split_terms: bool
) -> pd.DataFrame:
    """Return a row for each coefficient of each problem, with any keys first."""
    estimates, errors, present = model.estimates, model.std_errors, model.present
    statistics = estimates / errors
    columns = coefficient_columns(
        model.names[present],
        estimates[present],
        errors[present],
        statistics[present],
        two_sided_p(statistics, model.df_tests)[present],
        limits=limits and (limits[0][present], limits[1][present]),
        exponentiate=exponentiate,
    )
    if split_terms:
        variable, level = (_spread(names, present) for names in model.split_names())
        columns = {"term": columns["term"], "variable": variable, "level": level} | columns
    columns = {name: values[present] for name, values in model.labels.items()} | columns
    return keyed_table(model.sample.keys, np.nonzero(present)[0], columns)


def _spread(names: Any, present: Booleans) -> Any:
    """A model with several linear predictors has every column once for each."""
    repeated = np.tile(names, present.shape[1] // max(names.shape[1], 1))
    return np.broadcast_to(repeated, present.shape)[present]
