"""Compare fits to the same rows, each with the one before it."""

from functools import singledispatch
from typing import Any

import numpy as np

from broompy.formula.model_frame import WEIGHTS
from broompy.inference.deviance_tests import chosen_test, deviance_test
from broompy.inference.results import Anova, Cells, ResultTable, fall, labels, of_each
from broompy.models.base import Model
from broompy.models.batch import Batch
from broompy.models.nls_model import NonlinearModel
from broompy.numerics.distributions import chi_squared_p
from broompy.numerics.multinomial import share_name
from broompy.numerics.resamples import Resampling
from broompy.numerics.tiles import Tiles


@singledispatch
def compare(first: Model, batches: list[Any], test: str | None) -> Anova:
    """Compare models by their deviances. A model that is compared otherwise registers here."""
    kind, is_by_likelihood = first.kind, batches[0].compares_likelihoods
    fits = {
        "term": labels(*(batch.formula for batch in batches)),
        "df.residual": of_each(batches, "df_residual"),
        "deviance": of_each(batches, "deviance"),
    }
    if is_by_likelihood:
        title = f"Likelihood ratio tests of {kind.replace('_', ' ')} models"
        fits, columns = _likelihood_ratios(batches, fits, test)
    else:
        measure = "variance" if first.is_least_squares else "deviance"
        title = f"Analysis of {measure} of nested models"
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
    df_residual, rss = of_each(planes, "df_residual"), of_each(planes, "deviance")
    df, change = fall(df_residual), fall(rss)
    larger = np.maximum(np.arange(len(curves)) - (df[0] < 0), 0)
    tests = deviance_test("F", change, df, (rss / df_residual)[:, larger], df_residual[:, larger])
    columns = {"term": labels(*(curve.formula for curve in curves)), "df.residual": df_residual}
    columns |= {"Res.Sum.Sq": rss, "df": df, "sumsq": change, **tests}
    return Anova.of(first, "Analysis of variance of nested curves", columns)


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
    fits = fits | {"logLik": of_each(batches, "log_likelihood")}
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


def check_comparable(first: Model, other: Model, position: int) -> None:
    """`other` is the fit at `position`, counted from 1."""
    both = f"Fits 1 and {position}"
    if first.kind != other.kind:
        raise ValueError(
            f"{both} are different kinds of model, {first.kind} and {other.kind}, so their "
            "deviances can't be compared. Fit both in one way, or compare the AIC from `glance`."
        )
    keys, other_keys = first.sample.keys, other.sample.keys
    if (keys is None) != (other_keys is None) or not (keys is None or keys.equals(other_keys)):
        raise ValueError(f"{both} don't have the same groups. Fit both to one groupby.")
    if _draws(first) != _draws(other):
        raise ValueError(f"{both} have different resamples. Give both the same rows and `seed`.")
    if isinstance(first.sample.rows, Tiles) != isinstance(other.sample.rows, Tiles):
        raise ValueError(f"{both} come from memory and from partitions. Fit both to one source.")
    if not first.sample.has_rows_of(other.sample):
        ours, theirs = first.sample.sizes.sum(), other.sample.sizes.sum()
        counts = f"{ours:,} and {theirs:,}" if ours != theirs else f"{ours:,} each"
        raise ValueError(
            f"{both} use different rows ({counts}). Missing values are the usual cause: fit both "
            "to `data.dropna(subset=[...])`, listing the variables of the larger model."
        )
    responses = [batch.design.response.label for batch in (first, other)]
    shares = range(len(first.design.response_columns))
    vectors = ["y", *map(share_name, shares)]
    if not all(_agree(first, other, name, responses[0] == responses[1]) for name in vectors):
        raise ValueError(
            f"{both} have different responses: the values of `{responses[0]}` in one are not those "
            f"of `{responses[1]}` in the other. Fit both to one response, on the same rows."
        )
    weights = [batch.design.variables.get(WEIGHTS) for batch in (first, other)]
    if not _agree(first, other, "weights", len({w and w.label for w in weights}) == 1):
        raise ValueError(f"{both} have different weights. Give both the same `weights`.")


def _draws(batch: Model) -> object:
    rows = batch.sample.rows
    order = rows.layout.order if isinstance(rows, Tiles) else None
    return order.origin if isinstance(order, Resampling) else None


def _agree(first: Model, other: Model, vector: str, is_spelt_alike: bool) -> bool:
    """Partitions of one source agree if the expressions do. Rows in memory are compared."""
    ours, theirs = first.sample.rows, other.sample.rows
    if not (isinstance(ours, Tiles) and isinstance(theirs, Tiles)):
        return is_spelt_alike
    return bool(np.all(_used(ours, vector) == _used(theirs, vector)))


def _used(tiles: Tiles, vector: str) -> Any:
    if vector not in tiles.vectors:
        return 1
    order = tiles.layout.order
    rows = order if isinstance(order, np.ndarray | None) else order.population
    return tiles.vectors[vector] if rows is None else tiles.vectors[vector].take(rows)
