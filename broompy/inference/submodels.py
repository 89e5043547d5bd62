"""What a model loses without some of its terms. Sets of terms are rows of a boolean matrix."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from broompy.arguments import listing, suggest
from broompy.conditions import DataWarning, warn
from broompy.formula.terms import Terms, read_terms
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.models.base import Model
from broompy.models.batch import Batch
from broompy.models.verbs import model_of

# The labels of terms by their variables, so that `a:b` is the same as `b:a`.
TermKeys = dict[frozenset[str], str]

# Submodels are fitted together until their factors hold this many numbers.
CELLS_AT_ONCE = 2**22


def batch_of(fit: object, purpose: str, kind: type = Batch) -> Any:
    """Return the model of a fit, which must be able to refit itself without some columns."""
    model = model_of(fit, purpose)
    if not isinstance(model, kind):
        takers = "`lm`" if getattr(kind, "is_least_squares", False) else "`lm` or `glm`"
        raise TypeError(f"`{purpose}` needs a fit from {takers}, and `{model.formula}` is none.")
    if model.stated is not None:
        warn(
            f"`{purpose}` works from the model's sums of squares, so it doesn't use this fit's "
            f"{model.stated.name} covariance. For robust tests, use `anova(fit, type=2)`.",
            DataWarning,
        )
    return model


def membership(batch: Model) -> Booleans:
    """Return which coefficients (columns) belong to which term (rows), the intercept first."""
    return np.arange(len(batch.design.term_labels) + 1)[:, None] == batch.assign


def find_terms(batch: Model, named: Any, option: str) -> Integers:
    """Number terms from 1, given their labels or a formula. `a:b` is the same as `b:a`."""
    labels, own = batch.design.term_labels, batch.design.terms
    texts = list(named) if isinstance(named, Iterable) and not isinstance(named, str) else [named]
    if not all(isinstance(text, str) for text in texts):
        raise TypeError(f"`{option}` must be the label of a term or a list of them, not {named!r}.")
    positions = {key: position for position, key in enumerate(term_keys(own), start=1)}
    found = []
    for text in texts:
        if text in labels or f"`{text}`" in labels:
            found.append(labels.index(text if text in labels else f"`{text}`") + 1)
            continue
        # As in R's `update`, a dot stands for the terms that the model has.
        right = re.sub(r"^\s*\.(?![\w.])", lambda _: " + ".join(labels), text.split("~")[-1])
        terms = read_terms(f"~ {right}", [])
        for key, label in term_keys(terms).items():
            if key not in positions:
                hint = suggest(label, labels) or f" Its terms are {listing(labels)}."
                raise ValueError(f"`{option}` names `{label}`, which the model lacks.{hint}")
            found.append(positions[key])
    return np.array(list(dict.fromkeys(found)), dtype=int)


def term_keys(terms: Terms) -> TermKeys:
    variables = [variable.label for variable in terms.variables]
    return {frozenset(variables[i] for i in term.variables): term.label for term in terms.terms}


def containing(batch: Model) -> Booleans:
    """Return, for each term, the higher terms that have all its variables. The intercept is first.

    No term counts as containing the intercept.
    """
    terms = batch.design.terms
    uses = np.zeros((len(terms.terms) + 1, len(terms.variables)))
    for row, term in zip(uses[1:], terms.terms, strict=True):
        row[list(term.variables)] = 1
    shared, sizes = uses @ uses.T, uses.sum(axis=1)
    return (shared == sizes[:, None]) & (sizes > sizes[:, None]) & (sizes[:, None] > 0)


def without(
    batch: Batch, dropped: Booleans, problems: Integers | None = None
) -> tuple[Floats, Integers]:
    """Return the deviance and rank without each set of terms, shaped (problems, sets)."""
    problems = np.arange(len(batch.nobs)) if problems is None else problems
    deviance = np.repeat(batch.deviance[problems, None], len(dropped), axis=1)
    rank = np.repeat(batch.solution.rank[problems, None], len(dropped), axis=1)
    free, smaller = ~dropped[:, batch.assign], np.flatnonzero(dropped.any(axis=1))
    step = max(CELLS_AT_ONCE // (len(problems) * (free.shape[1] + 1) ** 2), 1)
    for sets in (smaller[start : start + step] for start in range(0, len(smaller), step)):
        fitted = batch.submodels(
            problems.repeat(len(sets)), np.tile(free[sets], (len(problems), 1))
        )
        deviance[:, sets], rank[:, sets] = (values.reshape(-1, len(sets)) for values in fitted)
    deviance[batch.unfitted[problems]] = np.nan
    return deviance, rank


def losses(
    batch: Batch, terms: Integers, ignored: Booleans | None = None
) -> tuple[Floats, Integers]:
    """Return the deviance and degrees of freedom that each of `terms` accounts for.

    Each is added last, to the model that lacks it and its row of `ignored` terms.
    """
    tested = np.arange(len(batch.design.term_labels) + 1) == terms[:, None]
    ignored = np.zeros_like(tested) if ignored is None else ignored
    loss = np.zeros((len(batch.nobs), len(terms)))
    df = np.zeros(loss.shape, int)
    direct: Any = batch.solution.kept.all(axis=1) & batch.is_least_squares
    if direct.any():
        loss[direct] = _projections(batch, direct, tested, ignored)
        df[direct] = tested[:, batch.assign].sum(axis=1)
    if not direct.all():
        deviance, rank = without(
            batch, np.vstack([ignored | tested, ignored]), np.flatnonzero(~direct)
        )
        loss[~direct] = np.maximum(deviance[:, : len(terms)] - deviance[:, len(terms) :], 0)
        df[~direct] = rank[:, len(terms) :] - rank[:, : len(terms)]
    return loss, df


def _projections(batch: Batch, problems: Booleans, tested: Booleans, ignored: Booleans) -> Floats:
    """Sums of squares of full-rank linear models, without a refit or a difference that cancels.

    The coefficients are `root @ effects`, so setting some to zero takes from the effects their
    projection on those rows of `root`.
    """
    root, effects = batch.solution.root[problems], batch.solution.effects[problems]
    tested, ignored = tested[:, batch.assign], ignored[:, batch.assign]
    sums = np.empty((len(root), len(tested)))
    is_simple = (tested | ignored).sum(axis=1) == 1
    rows = tested[is_simple].nonzero()[1]
    statistics = batch.solution.coefficients[problems] / batch.solution.unscaled_errors[problems]
    sums[:, is_simple] = statistics[:, rows] ** 2
    for i in np.flatnonzero(~is_simple):
        rows = np.concatenate([np.flatnonzero(ignored[i]), np.flatnonzero(tested[i])])
        basis = np.linalg.qr(root[:, rows].swapaxes(1, 2))[0][:, :, ignored[i].sum() :]
        sums[:, i] = ((effects[:, None] @ basis) ** 2).sum(axis=(1, 2))
    return sums
