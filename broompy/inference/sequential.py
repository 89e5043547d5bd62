"""Type 1 tests: each term after those before it."""

from typing import Any

import numpy as np

from broompy.inference.deviance_tests import chosen_test, deviance_test
from broompy.inference.results import Cells, fall, labels, with_first, with_last
from broompy.inference.submodels import membership, without
from broompy.models.batch import Batch


def sums_of_squares(batch: Batch) -> Cells:
    """The table of a linear model, whose effects already hold every term's share."""
    terms = membership(batch)[1:].T.astype(float)
    sumsq, df = batch.solution.effects**2 @ terms, (batch.solution.kept @ terms).astype(int)
    sumsq[batch.unfitted] = np.nan
    tests = deviance_test("F", sumsq, df, batch.dispersion, batch.df_test)
    return {
        "term": labels(*batch.design.term_labels, "Residuals"),
        "df": with_last(df, batch.df_residual),
        "sumsq": with_last(sumsq, batch.deviance),
        "meansq": with_last(sumsq / df, batch.dispersion),
        **{name: with_last(values, np.nan) for name, values in tests.items()},
    }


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
