"""Tests of a model's terms: type 1 after those before, and car's types 2 and 3 after others."""

from typing import Any

import numpy as np

from broompy.arguments import listing
from broompy.inference.deviance_tests import chosen_test, deviance_test
from broompy.inference.results import Cells, fall, labels, with_first, with_row
from broompy.inference.submodels import containing, losses, membership, without
from broompy.models.batch import Batch
from broompy.numerics.distributions import chi_squared_p


def sums_of_squares(batch: Batch) -> Cells:
    """The table of a linear model, whose effects already hold every term's share."""
    terms = membership(batch)[1:].T.astype(float)
    sumsq, df = batch.solution.effects**2 @ terms, (batch.solution.kept @ terms).astype(int)
    sumsq[batch.unfitted] = np.nan
    columns = {"term": batch.design.term_labels, "df": df, "sumsq": sumsq, "meansq": sumsq / df}
    columns |= deviance_test("F", sumsq, df, batch.dispersion, batch.df_test)
    last = {"df": batch.df_residual, "sumsq": batch.deviance, "meansq": batch.dispersion}
    return with_row(columns, "Residuals", **last)


def deviances(batch: Any, test: str | None) -> Cells:
    """The table of any other model, which is refitted for each term."""
    order = np.arange(len(batch.design.term_labels) + 1)
    deviance, rank = without(batch, order > order[1:, None])
    deviance = with_first(batch.null_deviance, deviance)
    df_residual = with_first(
        batch.df_null, (batch.df_residual + batch.solution.rank)[:, None] - rank
    )
    change, df = np.maximum(fall(deviance), 0), fall(df_residual)
    return {
        "term": labels("NULL", *batch.design.term_labels),
        "df": df,
        "deviance": change,
        "df.residual": df_residual,
        "residual.deviance": deviance,
        **deviance_test(chosen_test(batch, test), change, df, batch.dispersion, batch.df_test),
    }


def marginal_tests(batch: Batch, type: int, test: str | None) -> Cells:
    """Type 2 leaves out the terms that contain the tested one, and type 3 keeps them."""
    names, is_linear = labels("(Intercept)", *batch.design.term_labels), batch.is_least_squares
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
    columns = {"term": names[terms], "sumsq": loss, "df": df}
    columns |= deviance_test("F", loss, df, residual / batch.df_residual, batch.df_residual)
    return with_row(columns, "Residuals", sumsq=residual, df=batch.df_residual)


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
