"""`anova`: analysis of variance and of deviance."""

from typing import Any

from broompy.arguments import check_choice, strict
from broompy.conditions import quietly
from broompy.inference.comparable import kind_of
from broompy.inference.deviance_tests import check_f_test, read_test
from broompy.inference.marginal import marginal_tests
from broompy.inference.nested import compare
from broompy.inference.results import Anova, fit_of, formula_of
from broompy.inference.sequential import deviances, sums_of_squares
from broompy.models.adoption import batch_of
from broompy.models.batch import Batch

_TYPES = {1: 1, 2: 2, 3: 3, "I": 1, "II": 2, "III": 3}
_MEANINGS = {
    1: "Each term is tested after those above it.",
    2: "Each term is tested after all others but those that contain it.",
    3: "Each term is tested after all others, with contrasts that sum to zero.",
}


@strict
@quietly
def anova(*fits: Any, test: str | None = None, type: int | str = 1) -> Anova:
    """Test the terms of one fit, or compare nested fits, as R's `anova` and `car::Anova`.

    Parameters
    ----------
    *fits
        One fit gives a row per term, and several give a row per fit. They must share their rows,
        response and weights. Collections give a table per group, with the keys first.
    test
        "F", "Chisq" (also called "LRT") or "none". The default is R's: F where the dispersion
        is estimated, except that types 2 and 3 of a GLM use the likelihood ratio.
    type
        1 tests each term after those before it, 2 after all that don't contain it, and 3 after
        all others. Unlike in R, type 3 doesn't depend on the contrasts that the fit used.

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
    kind, test = _TYPES[check_choice("type", type, _TYPES)], read_test(test)
    batches = [batch_of(fit, "anova") for fit in fits]
    if not batches:
        raise TypeError("`anova` needs a fit to test, or several to compare.")
    if len(batches) == 1:
        return _of_terms(batches[0], kind, test)
    if kind != 1:
        raise ValueError("`type` applies to the terms of one fit. Leave it out to compare fits.")
    return compare(batches, test)


def _of_terms(batch: Batch, type: int, test: str | None) -> Anova:
    model = kind_of(batch)
    if model == "linear" and test not in (None, "F"):
        raise ValueError("The terms of a linear model get F tests. Leave `test` out.")
    if test == "none" and type != 1:
        raise ValueError('`test="none"` applies to `type=1` only.')
    if test == "F" and model == "multinomial":
        check_f_test(batch)
    shown: Any = True
    if type != 1:
        columns = marginal_tests(batch, type, test)
    elif model != "linear":
        columns = deviances(batch, test)
    else:
        columns = sums_of_squares(batch)
        # R leaves out a term that adds nothing to those before it.
        shown = (columns["df"] > 0) | batch.unfitted[:, None]
        shown[:, -1] = True
    notes = [_MEANINGS[type]]
    if model == "negative_binomial":
        notes.append("Theta stays at its estimate in the full model.")
    title = f"Analysis of {'variance' if model == 'linear' else 'deviance'}: {formula_of(batch)}"
    adds_up = type == 1 and model == "linear"
    return Anova.of(
        batch, title, columns, shown, notes=notes, models=fit_of(batch), adds_up=adds_up
    )
