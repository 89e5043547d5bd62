"""`add1`: the model with each further term in turn."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from broompy.arguments import listing, strict
from broompy.conditions import DataWarning, collected_warnings, quietly, warn
from broompy.formula.terms import read_terms
from broompy.frames.typing import Floats, Integers
from broompy.inference.deviance_tests import TestName, read_test
from broompy.inference.drop1 import single_changes
from broompy.inference.results import Anova, fit_of, labels
from broompy.inference.submodels import TermKeys, batch_of, term_keys, without
from broompy.models.batch import Batch
from broompy.models.glm_batch import GeneralizedBatch
from broompy.models.verbs import Fitted, as_fit
from broompy.numerics.irls import fit_irls


@strict
@quietly
def add1(
    fit: object, scope: str | Iterable[str], *, test: TestName | None = None, k: float = 2
) -> Anova:
    """Show what adding each term would gain, as R's `add1`.

    Parameters
    ----------
    fit
        A fit or a collection.
    scope
        A formula like `"~ . + x + a:b"`, or a larger fit. Of its terms, those are tried whose
        lower terms the model has. A list of labels is tried as it stands.
    test, k
        As for `drop1`.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> add1(lm("mpg ~ wt", datasets.mtcars()), "~ . + hp + qsec").tidy().round(1)
         term   df  sumsq    rss   AIC
    0  <none>  NaN    NaN  278.3  73.2
    1      hp  1.0   83.3  195.0  63.8
    2    qsec  1.0   82.9  195.5  63.9
    """
    own, batch = as_fit(fit, "add1"), batch_of(fit, "add1")
    present = term_keys(batch.design.terms)
    if isinstance(scope, str | Fitted):
        offered = addable(present, scope_terms(own, scope))
    else:
        named = (item for text in scope for item in term_keys(read_terms(f"~ {text}", ())).items())
        offered = {key: label for key, label in named if key not in present}
    if not offered:
        raise ValueError('`scope` has no term to add. Name some, as in `"~ . + x"`.')
    whole = with_terms(own, offered)
    if not np.array_equal(whole.sample.sizes, batch.sample.sizes):
        warn(
            f"The further terms leave {whole.sample.sizes.sum():,} of the fit's "
            f"{batch.sample.sizes.sum():,} rows, and as in R every model uses just those. Values "
            f"are missing for {whole.sample.dropped.by_variable(whole.design)}.",
            DataWarning,
        )
        kept = whole.sample.in_memory("Comparing models on fewer rows").kept
        batch = batch_of(own.update(subset=kept), "add1")
    columns = {"term": labels("<none>", *offered.values())}
    columns |= single_changes(batch, *gains(batch, whole, offered), read_test(test), k)
    return Anova.of(
        batch, f"Single term additions: {batch.formula}", columns, True, (), fit_of(batch)
    )


def scope_terms(fit: Fitted[Any], scope: Any) -> TermKeys:
    """Read a formula, in which a dot stands for the fit's terms, or take another fit's terms."""
    if isinstance(scope, Fitted):
        return term_keys(scope._model.design.terms)
    if not isinstance(scope, str):
        raise TypeError(f'`scope` must be a formula such as "~ . + x" or a fit, not {scope!r}.')
    return term_keys(read_terms(fit._updated_formula(scope if "~" in scope else f"~ {scope}"), ()))


def addable(present: TermKeys, upper: TermKeys) -> TermKeys:
    """Return the further terms that contain none of the others."""
    if beyond := [label for key, label in present.items() if key not in upper]:
        raise ValueError(
            f'`scope` lacks the model\'s {listing(beyond)}. Start it with a dot, as in "~ . + x".'
        )
    further = {key: label for key, label in upper.items() if key not in present}
    return {key: label for key, label in further.items() if not any(o < key for o in further)}


def with_terms(fit: Fitted[Any], terms: TermKeys) -> Batch:
    """Fit the model with all of them. It only supplies columns, so its troubles don't matter."""
    with collected_warnings():
        return batch_of(fit.update(f"~ . + {' + '.join(terms.values())}"), "add1")


def among(whole: Batch, models: list[set[frozenset[str]]]) -> tuple[Floats, Integers]:
    """Return the deviance and rank of models made from the terms of `whole`."""
    keys = term_keys(whole.design.terms)
    return without(whole, np.array([[False, *(key not in own for key in keys)] for own in models]))


def gains(batch: Batch, whole: Batch, offered: TermKeys) -> tuple[Floats, Integers]:
    """Return the changes in deviance and in residual degrees of freedom, which aren't positive."""
    present = set(term_keys(batch.design.terms))
    if isinstance(batch, GeneralizedBatch) and batch.theta:  # As in R, every model has this theta.
        estimate = fit_irls(whole.sample.rows, batch.family, batch.control)
        whole = batch.of(whole.sample, batch.family, batch.control, estimate, batch.theta)
    deviance, rank = among(whole, [present | {key} for key in offered])
    df = batch.solution.rank[:, None] - rank
    return np.where(df == 0, 0, np.minimum(deviance - batch.deviance[:, None], 0)), df
