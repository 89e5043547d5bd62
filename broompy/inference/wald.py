"""Wald tests of terms and of nested models, which hold under any covariance."""

import itertools
from typing import Any

import numpy as np

from broompy.arguments import listing
from broompy.conditions import PerfectFitWarning, warn
from broompy.frames.typing import Booleans, Floats
from broompy.inference.results import (
    Anova,
    Cells,
    covariance_notes,
    fall,
    labels,
    of_each,
    with_first,
    with_row,
)
from broompy.inference.submodels import containing, membership
from broompy.inference.term_tests import check_no_aliases, sum_coded
from broompy.models.base import Model
from broompy.models.batch import Batch
from broompy.models.covariance import CovarianceOptions
from broompy.numerics.distributions import chi_squared_p, f_p, wald_statistic


def wald_tests(
    model: Model, type: int | None, test: str | None, options: CovarianceOptions, meaning: str
) -> Anova:
    """Test each term, as `car::Anova` does when it is given a covariance."""
    if type not in (2, 3):
        raise ValueError(
            "Sequential tests come from sums of squares, which a robust covariance doesn't change. "
            "Pass `type=2` or `type=3` for Wald tests."
        )
    model = _batch(model)
    is_f = _is_f_test(model, test)
    terms = np.arange(0 if type == 3 and model.design.has_intercept else 1, len(containing(model)))
    undefined = model.unfitted
    if type == 3:
        undefined = undefined | check_no_aliases(model)
        recoded = sum_coded(model, model.design.has_intercept)
        is_fixed = model.stated is not None or not isinstance(options.get("vcov"), str | None)
        if recoded is not model and is_fixed:
            raise ValueError(
                "Type 3 tests need contrasts that sum to zero, and this covariance is for others. "
                'Fit with sum contrasts, name the covariance as in `vcov="HC1"`, or use `type=2`.'
            )
        model = recoded
    model, own = model.with_covariance(**options), membership(model)
    known, wald = ~np.isnan(model.estimates), _tester(model)
    # What a term adds to the statistic of those that contain it is its test after all others.
    ignored = (containing(model) @ own) & (type == 2)
    df = known.astype(int) @ own[terms].T
    statistic = np.empty(df.shape)
    for column, term in enumerate(terms):
        statistic[:, column] = wald(own[term] | ignored[term]) - wald(ignored[term])
    statistic[undefined] = np.nan
    _warn_if_singular(model, np.isnan(statistic) & ~undefined[:, None])
    columns = {"term": labels("(Intercept)", *model.design.term_labels)[terms], "df": df}
    columns |= wald_columns(np.maximum(statistic, 0), df, _denominator(model)[:, None], is_f)
    if is_f:
        columns = with_row(columns, "Residuals", df=model.df_residual)
    notes = [meaning, *covariance_notes(model)]
    return Anova.of(model, f"Wald tests: {model.formula}", columns, True, notes)


def compare_by_wald(models: list[Model], test: str | None, options: CovarianceOptions) -> Anova:
    """Test what each model adds to its neighbour, in the larger one, as `lmtest::waldtest`."""
    is_f, statistics, denominators = _is_f_test(models[0], test or "F"), [], []
    for pair in itertools.pairwise(map(_batch, models)):
        small, large = sorted(pair, key=lambda model: model.present.sum())
        large = large.with_covariance(**options)
        statistics.append(_tester(large)(_added_coefficients(small, large)))
        _warn_if_singular(large, np.isnan(statistics[-1])[:, None])
        denominators.append(_denominator(large))
    df_residual = of_each(models, "df_residual")
    df = fall(df_residual)
    statistic, df_test = (
        with_first(np.nan, np.column_stack(v)) for v in (statistics, denominators)
    )
    columns = {"term": labels(*(m.formula for m in models)), "df.residual": df_residual, "df": df}
    columns |= wald_columns(statistic, np.abs(df), df_test, is_f)
    return Anova.of(
        models[0], "Wald tests of nested models", columns, True, covariance_notes(large)
    )


def _batch(model: Model) -> Batch:
    """A curve's further parameters, for one, need not be zero in the smaller curve."""
    if not isinstance(model, Batch):
        raise TypeError(f"A {model.kind} model has no robust `anova`. Use `linear_hypothesis`.")
    return model


def _is_f_test(model: Model, test: str | None) -> bool:
    if test == "none":
        raise ValueError('A Wald test is "F" or "Chisq". Pass one of those as `test`.')
    return model.is_least_squares if test is None else test == "F"


def _denominator(model: Model) -> Floats:
    return model.covariance.df if model.is_least_squares else model.df_residual.astype(float)


def _tester(model: Model) -> Any:
    """Return a function from a choice of coefficients to each problem's chi-squared."""
    estimates, matrix = model.estimates, model.covariance.matrix()

    def wald(chosen: Booleans) -> Floats:
        tested = chosen & ~np.isnan(estimates)
        used = np.flatnonzero(tested.any(axis=0))
        return wald_statistic(estimates[:, used], matrix[:, used[:, None], used], tested[:, used])

    return wald


def _warn_if_singular(model: Model, is_lost: Booleans) -> None:
    has_errors = (np.isnan(model.estimates) | (model.std_errors > 0)).all(axis=1)
    if (is_lost.any(axis=1) & has_errors).any():
        warn(
            f"Some tests are NaN, because the {model.covariance.name} covariance is singular, as "
            "when there are fewer clusters than coefficients to test. Use smaller clusters.",
            PerfectFitWarning,
        )


def _added_coefficients(small: Model, large: Model) -> Booleans:
    """Coefficients are matched by name, whatever the order within an interaction."""

    def keys(model: Model, item: int) -> list[Any]:
        prefixes = [values[item] for values in model.labels.values()]
        named = zip(*prefixes, model.names[item], strict=True)
        return [(*prefix, frozenset(str(name).split(":"))) for *prefix, name in named]

    added = np.zeros(large.present.shape, bool)
    for item, line in enumerate(added):
        ours, theirs = keys(small, item), keys(large, item)
        used = zip(small.names[item], ours, ~np.isnan(small.estimates[item]), strict=True)
        lacking = [name for name, key, is_known in used if is_known and key not in theirs]
        if lacking or small.design.offsets != large.design.offsets:
            raise ValueError(
                "A Wald test needs one model to have every coefficient and offset of the other, "
                f"and `{large.formula}` lacks {listing(lacking) or 'the same offset'}. State the "
                "restriction with `linear_hypothesis` instead."
            )
        line[:] = [key not in ours for key in theirs]
    return added


def wald_columns(statistic: Floats, df: Any, df_test: Floats, is_f: bool) -> Cells:
    """Test a chi-squared statistic as it is, or as an F."""
    statistic = np.where(df > 0, statistic, np.nan)
    if is_f:
        return {"statistic": statistic / df, "p.value": f_p(statistic / df, df, df_test)}
    return {"statistic": statistic, "p.value": chi_squared_p(statistic, df)}
