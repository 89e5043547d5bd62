"""`step`: choose a model by AIC, one term at a time."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypedDict, TypeVar, Unpack, overload

import numpy as np
import pandas as pd

from broompy.arguments import check_count, listing, strict
from broompy.conditions import collected_warnings, quietly
from broompy.formula.terms import Terms, read_terms
from broompy.formula.update import update_formula
from broompy.frames.typing import Floats
from broompy.inference.add1 import addable, among, gains, scope_terms, with_terms
from broompy.inference.drop1 import single_changes
from broompy.inference.submodels import TermKeys, batch_of, losses, term_keys
from broompy.models.batch import Batch
from broompy.models.fit import Fit
from broompy.models.many import FitCollection, FitLoop
from broompy.models.verbs import Fitted, as_fit

F = TypeVar("F", bound=Fit[Any])
Range = str | Fit[Any] | Mapping[Literal["lower", "upper"], str | Fit[Any]] | None
StepDirection = Literal["both", "backward", "forward"]


class StepOptions(TypedDict, total=False):
    """`step` describes these."""

    direction: StepDirection | None
    k: float
    steps: int


class Standing(NamedTuple):
    """A model's own figures, and the `df` and AIC of each change to it, deletions first."""

    deviance: float
    df_residual: int
    aic: float
    df: Floats
    aics: Floats


@overload
def step(fit: F, scope: Range = None, **options: Unpack[StepOptions]) -> F: ...
@overload
def step(
    fit: FitCollection[F], scope: Range = None, **options: Unpack[StepOptions]
) -> FitLoop[F]: ...
@strict
@quietly
def step(
    fit: F | FitCollection[F],
    scope: Range = None,
    *,
    direction: StepDirection | None = None,
    k: float = 2,
    steps: int = 1000,
) -> F | FitLoop[F]:
    """Add and drop terms while that lowers the AIC, along the path that R's `step` takes.

    Parameters
    ----------
    fit
        Where the search starts. A collection is searched group by group.
    scope
        The largest model, as a formula or a fit, or a dict with the `lower` and `upper` ones. By
        default the search only drops terms.
    direction
        By default "both" with a scope, and "backward" without.
    k
        The penalty for each coefficient. The log of the number of rows gives BIC.
    steps
        The most changes to make.

    Returns
    -------
    Fit
        The chosen model. Its `path` has a row for each change. Its p-values take no account of
        the search, and are too small.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> chosen = step(lm("mpg ~ wt + hp + disp + gear", datasets.mtcars()))
    >>> chosen.path[["step", "AIC"]].round(1)
         step   AIC
    0          65.9
    1  - disp  64.2
    2  - gear  63.8
    """
    if isinstance(fit, FitCollection):
        codes = fit._model.sample.in_memory("`step` for groups").codes
        options: Any = {"direction": direction, "k": k, "steps": steps}
        return FitLoop.of(fit.key_frame, lambda i: step(fit._member(i), scope, **options), codes)
    check_count("steps", steps, least=0)
    start, batch = as_fit(fit, "step"), batch_of(fit, "step")
    direction = direction or ("backward" if scope is None else "both")
    present = term_keys(batch.design.terms)
    lower, upper = _read_scope(start, scope, present, direction)
    further = {} if upper is None else {k: v for k, v in upper.items() if k not in present}
    whole = with_terms(start, further) if further else batch
    _check_rows(batch, whole)
    formula, change = start._updated_formula("~ ."), ""
    path: list[tuple[str, int, float, float]] = []
    while True:
        terms = read_terms(formula, ())
        present = term_keys(terms)
        free = {key: label for key, label in present.items() if key not in lower}
        drops = {key: label for key, label in free.items() if not any(key < o for o in free)}
        drops = {} if direction == "forward" else drops
        adds = {} if upper is None else addable(present, upper)
        if batch.is_least_squares and _is_coded_alike(terms, whole):
            now = _from_factor(whole, set(present), drops, adds, k)
        else:
            now = _by_refitting(start, formula, drops, adds, k)
        if not np.isfinite(now.aic):
            raise ValueError(
                f"`{formula}` has no finite AIC, as with a quasi family or a perfect fit, so "
                "models can't be compared by it. Use `drop1` with a `test`, or a smaller model."
            )
        if path and now.aic >= path[-1][-1] + 1e-7:
            break
        path.append((change, now.df_residual, now.deviance, now.aic))
        changes = [*(f"- {t}" for t in drops.values()), *(f"+ {t}" for t in adds.values())]
        if len(path) > steps or (best := _best(now, len(drops))) is None:
            break
        change = changes[best]
        formula = update_formula(formula, f"~ . {change}")
    chosen: Any = start.update(formula) if change else start
    _check_rows(batch, batch_of(chosen, "step"))
    return replace(chosen, _path=_path_table(path))


def _read_scope(
    fit: Fitted[Any], scope: Any, present: TermKeys, direction: str
) -> tuple[TermKeys, TermKeys | None]:
    """Return the terms that stay, and those that may be added or None if none may."""
    ends = dict(scope) if isinstance(scope, Mapping) else {"upper": scope}
    if unknown := ends.keys() - {"lower", "upper"}:
        raise ValueError(f"`scope` has the keys `lower` and `upper`, not {listing(unknown)}.")
    lower, upper = (
        None if ends.get(end) is None else scope_terms(fit, ends[end]) for end in ("lower", "upper")
    )
    if lacking := [label for key, label in (lower or {}).items() if key not in present]:
        raise ValueError(
            f"The lower scope has {listing(lacking)}. Start from a model that has too."
        )
    upper = present if scope is None else upper
    if direction == "forward" and not (upper and addable(present, upper)):
        raise ValueError(
            "A forward search needs terms to add. Pass the largest model as `scope`, as a fit or "
            "a formula. A dot there stands for the present terms, not for the data's columns."
        )
    return lower or {}, None if direction == "backward" else upper


def _check_rows(start: Batch, other: Batch) -> None:
    if start.sample.sizes[0] != other.sample.sizes[0]:
        fewer = min(start, other, key=lambda batch: batch.sample.sizes[0])
        raise ValueError(
            f"The models would use different rows ({start.sample.sizes[0]:,} and "
            f"{other.sample.sizes[0]:,}), so their AICs can't be compared. Values are missing for "
            f"{fewer.sample.dropped.by_variable(fewer.design)}. Start from a fit to "
            "`data.dropna(subset=[...])`, listing every variable of the search."
        )


def _is_coded_alike(terms: Terms, whole: Batch) -> bool:
    """Whether every factor has contrasts in both, so that a term has the same columns in each."""
    factors = whole.design.levels
    return all(
        (own.has_intercept and contrasted) or own.variables[position].label not in factors
        for own in (terms, whole.design.terms)
        for term in own.terms
        for position, contrasted in zip(term.variables, term.contrasted, strict=True)
    )


def _from_factor(
    whole: Batch, present: set[Any], drops: TermKeys, adds: TermKeys, k: float
) -> Standing:
    """Least squares needs no further pass over the rows."""
    models = [present, *(present - {key} for key in drops), *(present | {key} for key in adds)]
    ((rss,), (rank,)), rows = among(whole, models), whole.nobs[0]
    aics = rows * np.log(np.where(rank < rows, rss, 0) / rows) + k * rank
    return Standing(rss[0], rows - rank[0], aics[0], rank[1:] - rank[0], aics[1:])


def _by_refitting(
    start: Fitted[Any], formula: str, drops: TermKeys, adds: TermKeys, k: float
) -> Standing:
    with collected_warnings():  # Only the chosen model's troubles matter.
        fit = start.update(formula)
        batch = batch_of(fit, "step")
        _check_rows(batch_of(start, "step"), batch)
        positions = [i for i, key in enumerate(term_keys(batch.design.terms), 1) if key in drops]
        parts = [losses(batch, np.array(positions, int))]
        parts += [gains(batch, with_terms(fit, adds), adds)] if adds else []
    rise, df = (np.hstack(values) for values in zip(*parts, strict=True))
    aics = single_changes(batch, rise, df, None, k).get("AIC", np.full((1, 1), np.nan))[0]
    df_residual = batch.nobs[0] - batch.solution.rank[0]  # R's, for a multinomial model too.
    return Standing(batch.deviance[0], df_residual, aics[0], df[0], aics[1:])


def _best(now: Standing, deletions: int) -> int | None:
    """A term that adds nothing goes first, the last of them first. Ties go to the earlier row."""
    if len(idle := np.flatnonzero(now.df[:deletions] == 0)):
        return int(idle[-1])
    aics = np.append(now.aic, np.where((now.df == 0) | np.isnan(now.aics), np.inf, now.aics))
    best = int(np.argmax(aics <= aics.min() + 1e-9))
    return best - 1 if best else None


def _path_table(path: list[tuple[str, int, float, float]]) -> pd.DataFrame:
    steps = pd.DataFrame(path, columns=["step", "df.residual", "residual.deviance", "AIC"])
    steps.insert(1, "df", steps["df.residual"].diff())
    steps.insert(2, "deviance", steps["residual.deviance"].diff().abs())
    return steps
