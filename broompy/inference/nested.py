"""Compare fits to the same rows, each with the one before it."""

from typing import Any

import numpy as np

from broompy.inference.comparable import check_comparable, kind_of
from broompy.inference.deviance_tests import chosen_test, deviance_test
from broompy.inference.results import Anova, Columns, Result, fall, formula_of, labels
from broompy.models.batch import Batch
from broompy.numerics.distributions import chi_squared_p


def compare(batches: list[Batch], test: str | None) -> Anova:
    first, kind = batches[0], kind_of(batches[0])
    for position, other in enumerate(batches[1:], start=2):
        check_comparable(first, other, position)
    fits = {
        "term": labels(*map(formula_of, batches)),
        "df.residual": _side_by_side(batches, "df_residual"),
        "deviance": _side_by_side(batches, "deviance"),
    }
    if kind in ("negative_binomial", "multinomial"):
        title = f"Likelihood ratio tests of {kind.replace('_', ' ')} models"
        fits, columns = _likelihood_ratios(batches, fits, test)
    else:
        title = f"Analysis of {'variance' if kind == 'linear' else 'deviance'} of nested models"
        columns = _changes_in_deviance(batches, fits, chosen_test(first, test))
    # As in broom, `glance` has a row for each model that is tested against another.
    glanced = {name: fits[name] for name in ("deviance", "df.residual")}
    models = Result.of(first, title, glanced, np.abs(columns["df"]) > 0)
    return Anova.of(first, title, columns, models=models)


def _side_by_side(batches: list[Batch], attribute: str) -> Any:
    return np.column_stack([getattr(batch, attribute) for batch in batches])


def _changes_in_deviance(batches: list[Batch], fits: Columns, test: str) -> Columns:
    """Every test takes its dispersion from the largest model."""
    df_residual, deviance = fits["df.residual"], fits["deviance"]
    largest = df_residual.argmin(axis=1)
    dispersion, df_test = np.empty((2, len(largest)))
    for position in set(largest.tolist()):
        batch, own = batches[position], largest == position
        dispersion[own], df_test[own] = batch.dispersion[own], batch.df_test[own]
    is_linear = kind_of(batches[0]) == "linear"
    df, change = fall(df_residual), fall(deviance)
    return {
        "term": fits["term"],
        "df.residual": df_residual,
        "rss" if is_linear else "residual.deviance": deviance,
        "df": df,
        "sumsq" if is_linear else "deviance": change,
        **deviance_test(test, change, df, dispersion, df_test),
    }


def _likelihood_ratios(
    batches: list[Batch], fits: Columns, test: str | None
) -> tuple[Columns, Columns]:
    """MASS and nnet put the smallest model first. Each negative binomial has its own theta."""
    if test == "F":
        raise ValueError('These models are compared by likelihood ratio. Use `test="Chisq"`.')
    fits = fits | {"logLik": _side_by_side(batches, "log_likelihood")}
    if thetas := [theta.value for batch in batches if (theta := getattr(batch, "theta", None))]:
        fits["theta"] = np.column_stack(thetas)
    order = np.argsort(-fits["df.residual"], axis=1, kind="stable")
    fits = {name: np.take_along_axis(np.atleast_2d(v), order, axis=1) for name, v in fits.items()}
    if thetas:
        columns = {name: fits[name] for name in ("term", "theta", "df.residual", "logLik")}
    else:
        columns = {name: fits[name] for name in ("term", "df.residual")}
        columns["residual.deviance"] = fits["deviance"]
    df, statistic = fall(fits["df.residual"]), -2 * fall(fits["logLik"])
    columns |= {"df": df, "statistic": statistic}
    if test != "none":
        columns["p.value"] = chi_squared_p(np.maximum(statistic, 0), df)
    return fits, columns
