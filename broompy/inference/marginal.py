"""Type 2 and type 3 tests, as in the car package: each term after the others."""

from typing import Any

import numpy as np

from broompy.arguments import listing
from broompy.inference.deviance_tests import deviance_test
from broompy.inference.results import Cells, labels, with_last
from broompy.inference.submodels import containing, losses
from broompy.models.batch import Batch
from broompy.numerics.distributions import chi_squared_p


def marginal_tests(batch: Batch, type: int, test: str | None) -> Cells:
    """Type 2 leaves out the terms that contain the tested one, and type 3 keeps them."""
    names, is_linear = (
        labels("(Intercept)", *batch.design.term_labels),
        batch.is_least_squares,
    )
    tests_intercept = is_linear and batch.design.has_intercept and (type == 3 or len(names) == 1)
    terms = np.arange(0 if tests_intercept else 1, len(names))
    if type == 2:
        loss, df = losses(batch, terms, containing(batch)[terms])
    else:
        undefined = check_no_aliases(batch)
        loss, df = losses(sum_coded(batch, tests_intercept), terms)
        loss[undefined] = np.nan
    loss[df == 0] = np.nan
    if not is_linear and test != "F":
        statistic = loss / batch.dispersion[:, None]
        p_value = chi_squared_p(statistic, df)
        return {"term": names[terms], "statistic": statistic, "df": df, "p.value": p_value}
    residual = batch.residual_squares
    tests = deviance_test("F", loss, df, residual / batch.df_residual, batch.df_residual)
    return {
        "term": labels(*names[terms], "Residuals"),
        "sumsq": with_last(loss, residual),
        "df": with_last(df, batch.df_residual),
        **{name: with_last(values, np.nan) for name, values in tests.items()},
    }


def check_no_aliases(batch: Batch) -> Any:
    """Refuse a single fit with aliased columns. Return which groups have any."""
    aliased = batch.aliased
    if batch.sample.keys is None and aliased.any():
        raise ValueError(
            f"Type 3 tests are undefined, because {listing(batch.names[aliased])} can't be "
            "estimated, as when a combination of levels has no rows. Use `type=2`."
        )
    return aliased.any(axis=1)


def sum_coded(batch: Batch, tests_intercept: bool) -> Batch:
    """A term inside an interaction is an average effect only under contrasts that sum to zero."""
    if not batch.design.has_treatment_contrasts(1 if tests_intercept else 2):
        return batch
    recoded = batch.refit(batch.sample.with_design(batch.design.with_contrast("sum")))
    changed = np.abs(recoded.deviance - batch.deviance) > 1e-6 * (batch.deviance + 1e-3)
    if (changed & ~batch.aliased.any(axis=1)).any():
        raise ValueError(
            "Type 3 tests are undefined, because this model changes with its contrasts. Add the "
            "lower terms of its interactions, or use `type=2`."
        )
    return recoded
