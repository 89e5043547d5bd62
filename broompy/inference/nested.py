"""Compare fits to the same rows, each with the one before it."""

from functools import singledispatch
from typing import Any

import numpy as np

from broompy.inference.deviance_tests import chosen_test, deviance_test
from broompy.inference.results import Anova, Cells, ResultTable, fall, labels
from broompy.models.base import Model
from broompy.models.batch import Batch
from broompy.models.nls_model import NonlinearModel
from broompy.numerics.distributions import chi_squared_p


@singledispatch
def compare(first: Model, batches: list[Any], test: str | None) -> Anova:
    """Compare models by their deviances. A model that is compared otherwise registers here."""
    kind, is_by_likelihood = first.kind, batches[0].compares_likelihoods
    fits = {
        "term": labels(*(batch.formula for batch in batches)),
        "df.residual": _side_by_side(batches, "df_residual"),
        "deviance": _side_by_side(batches, "deviance"),
    }
    if is_by_likelihood:
        title = f"Likelihood ratio tests of {kind.replace('_', ' ')} models"
        fits, columns = _likelihood_ratios(batches, fits, test)
    else:
        title = (
            f"Analysis of {'variance' if first.is_least_squares else 'deviance'} of nested models"
        )
        columns = _changes_in_deviance(batches, fits, chosen_test(batches[0], test))
    # As in broom, `glance` has a row for each model that is tested against another.
    glanced = {name: fits[name] for name in ("deviance", "df.residual")}
    models = ResultTable.of(first, title, glanced, np.abs(columns["df"]) > 0)
    return Anova.of(first, title, columns, True, (), models)


@compare.register
def _of_curves(first: NonlinearModel, curves: list[Any], test: str | None) -> Anova:
    """Each test takes its dispersion from the larger model of its pair."""
    if test not in (None, "F"):
        raise ValueError("Nonlinear models are compared by F tests. Leave `test` out.")
    planes = [curve.linear for curve in curves]
    df_residual, rss = _side_by_side(planes, "df_residual"), _side_by_side(planes, "deviance")
    df, change = fall(df_residual), fall(rss)
    larger = np.maximum(np.arange(len(curves)) - (df[0] < 0), 0)
    tests = deviance_test("F", change, df, (rss / df_residual)[:, larger], df_residual[:, larger])
    columns = {"term": labels(*(curve.formula for curve in curves)), "df.residual": df_residual}
    columns |= {"Res.Sum.Sq": rss, "df": df, "sumsq": change, **tests}
    return Anova.of(first, "Analysis of variance of nested curves", columns)


def _side_by_side(batches: list[Batch], attribute: str) -> Any:
    return np.column_stack([getattr(batch, attribute) for batch in batches])


def _changes_in_deviance(batches: list[Batch], fits: Cells, test: str) -> Cells:
    """Every test takes its dispersion from the largest model."""
    df_residual, deviance = fits["df.residual"], fits["deviance"]
    largest = df_residual.argmin(axis=1)
    dispersion, df_test = np.empty((2, len(largest)))
    for position in set(largest.tolist()):
        batch, own = batches[position], largest == position
        dispersion[own], df_test[own] = batch.dispersion[own], batch.df_test[own]
    change_name, total_name = batches[0].deviance_names
    df, change = fall(df_residual), fall(deviance)
    return {
        "term": fits["term"],
        "df.residual": df_residual,
        total_name: deviance,
        "df": df,
        change_name: change,
        **deviance_test(test, change, df, dispersion, df_test),
    }


def _likelihood_ratios(batches: list[Batch], fits: Cells, test: str | None) -> tuple[Cells, Cells]:
    """MASS and nnet put the smallest model first. Each negative binomial has its own theta."""
    if test == "F":
        raise ValueError('These models are compared by likelihood ratio. Use `test="Chisq"`.')
    fits = fits | {"logLik": _side_by_side(batches, "log_likelihood")}
    held = list(batches[0].held_parameters)
    fits |= {name: np.column_stack([b.held_parameters[name] for b in batches]) for name in held}
    order = np.argsort(-fits["df.residual"], axis=1, kind="stable")
    fits = {name: np.take_along_axis(np.atleast_2d(v), order, axis=1) for name, v in fits.items()}
    if held:
        columns = {name: fits[name] for name in ("term", *held, "df.residual", "logLik")}
    else:
        columns = {name: fits[name] for name in ("term", "df.residual")}
        columns["residual.deviance"] = fits["deviance"]
    df, statistic = fall(fits["df.residual"]), -2 * fall(fits["logLik"])
    columns |= {"df": df, "statistic": statistic}
    if test != "none":
        columns["p.value"] = chi_squared_p(np.maximum(statistic, 0), df)
    return fits, columns
