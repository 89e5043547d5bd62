"""`anova`: analysis of variance and of deviance."""

from functools import singledispatch
from typing import Any, Literal, Unpack, overload

from broompy.arguments import strict
from broompy.conditions import quietly
from broompy.inference.deviance_tests import TestName, read_test
from broompy.inference.mixed_anova import compare_mixed, of_mixed_terms
from broompy.inference.nested import check_comparable, compare
from broompy.inference.results import Anova, fit_of
from broompy.inference.submodels import batch_of
from broompy.inference.term_tests import deviances, marginal_tests, sums_of_squares
from broompy.inference.wald import compare_by_wald, wald_tests
from broompy.models.base import Model
from broompy.models.batch import Batch
from broompy.models.covariance import CovarianceOptions
from broompy.models.verbs import model_of
from broompy.results import Collection, Looped

SumsType = Literal[1, 2, 3, "I", "II", "III"]

_TYPES: dict[Any, int] = {"I": 1, "II": 2, "III": 3}
_MEANINGS = {
    1: "Each term is tested after those above it.",
    2: "Each term is tested after all others but those that contain it.",
    3: "Each term is tested after all others, with contrasts that sum to zero.",
}


@overload
def anova(  # type: ignore[overload-overlap]
    *fits: Looped[Any],
    test: TestName | None = ...,
    type: SumsType | None = ...,
    **covariance: Unpack[CovarianceOptions],
) -> Looped[Anova]: ...
@overload
def anova(
    *fits: object,
    test: TestName | None = ...,
    type: SumsType | None = ...,
    **covariance: Unpack[CovarianceOptions],
) -> Anova: ...
@strict
@quietly
def anova(
    *fits: object,
    test: TestName | None = None,
    type: SumsType | None = None,
    **covariance: Unpack[CovarianceOptions],
) -> Anova | Looped[Anova]:
    """Test the terms of one fit, or compare nested fits, as R's `anova` and `car::Anova`.

    Parameters
    ----------
    *fits
        One fit gives a row per term, and several give a row per fit. They must share their rows,
        response and weights. Collections give a table per group or response, with the keys first.
    test
        "F", "Chisq" (also called "LRT") or "none". The default is R's: F where the dispersion
        is estimated, except that types 2 and 3 of a GLM use the likelihood ratio.
    type
        1 tests each term after those before it, 2 after all that don't contain it, and 3 after
        all others. Unlike in R, type 3 doesn't depend on the contrasts that the fit used.
        The default is 1, or 3 for a mixed model.
    vcov, cluster, lag, adjust
        A robust covariance, as for `tidy`. It gives Wald tests: of types 2 and 3 as car's, and
        of nested fits as `lmtest::waldtest`.

    Returns
    -------
    Anova
        `tidy` gives broom's table, and `tidy(..., total=True)` adds a Total row.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> anova(lm("mpg ~ wt + hp", datasets.mtcars())).tidy().iloc[:, :3].round(1)
            term  df  sumsq
    0         wt   1  847.7
    1         hp   1   83.3
    2  Residuals  29  195.0
    """
    if any(isinstance(fit, Looped) for fit in fits):
        return _for_each_group(fits, test=test, type=type, **covariance)
    order: Any = _TYPES.get(type, type)
    models, chosen = [model_of(fit, "anova") for fit in fits], read_test(test)
    if not models:
        raise TypeError("`anova` needs a fit to test, or several to compare.")
    is_asked = any(value is not None for value in covariance.values())
    is_robust = is_asked or any(model.stated for model in models)
    if len(models) == 1:
        if not is_robust:
            return of_terms(models[0], order, chosen)
        if not is_asked and order in (None, 1):  # Another library's fit came with the covariance.
            return of_terms(batch_of(fits[0], "anova"), order, chosen)
        return wald_tests(models[0], order, chosen, covariance, _MEANINGS.get(order, ""))
    if order not in (None, 1):
        raise ValueError("`type` applies to the terms of one fit. Leave it out to compare fits.")
    special = next((model for model in models if not isinstance(model, Batch)), models[0])
    for position, other in enumerate(models[1:], start=2):
        check_comparable(models[0], other, position)
    return (
        compare_by_wald(models, chosen, covariance)
        if is_robust
        else compare(special, models, chosen)
    )


def _for_each_group(fits: Any, **options: Any) -> Looped[Anova]:
    keys = [fit.key_frame for fit in fits if isinstance(fit, Collection)]
    if len(keys) < len(fits) or not all(own.equals(keys[0]) for own in keys):
        raise ValueError("The fits don't have the same groups. Fit them all to one groupby.")
    return Looped.of(keys[0], lambda i: anova(*(fit._member(i) for fit in fits), **options))


@singledispatch
def of_terms(model: Model, type: int | None, test: str | None) -> Anova:
    """Test the terms of one model. A model with tests of its own registers here."""
    raise TypeError(
        f"A {model.kind} model has no terms to test. Compare it with a smaller one, as in "
        "`anova(small, large)`, or use `linear_hypothesis`."
    )


of_terms.register(of_mixed_terms)
compare.register(compare_mixed)


@of_terms.register
def _of_batch(batch: Batch, type: int | None, test: str | None) -> Anova:
    type, is_linear = type or 1, batch.is_least_squares
    if is_linear and test not in (None, "F"):
        raise ValueError("The terms of a linear model get F tests. Leave `test` out.")
    if test == "none" and type != 1:
        raise ValueError('`test="none"` applies to `type=1` only.')
    if test == "F" and batch.outcomes:
        batch.check_f_test()
    shown: Any = True
    if type != 1:
        columns = marginal_tests(batch, type, test)
    elif not is_linear:
        columns = deviances(batch, test)
    else:
        columns = sums_of_squares(batch)
        # R leaves out a term that adds nothing to those before it.
        shown = (columns["df"] > 0) | batch.unfitted[:, None]
        shown[:, -1] = True
    notes = [_MEANINGS[type]]
    notes += [
        f"{name.title()} stays at its estimate in the full model." for name in batch.held_parameters
    ]
    title = f"Analysis of {'variance' if is_linear else 'deviance'}: {batch.formula}"
    adds_up = type == 1 and is_linear
    return Anova.of(batch, title, columns, shown, notes, fit_of(batch), adds_up)
