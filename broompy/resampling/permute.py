"""Refit a model with its response shuffled, to see what chance alone gives."""

import functools
from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from broompy.arguments import check_count, listing, strict
from broompy.conditions import quietly
from broompy.display import Display
from broompy.frames.typing import Integers
from broompy.models.fit import Fit
from broompy.numerics.random_stream import Seed, as_stream
from broompy.numerics.resamples import Resampling
from broompy.resampling.drawn import Shuffled, shuffled_frame
from broompy.resampling.replicates import (
    BatchedReplicates,
    LoopedReplicates,
    Replicates,
    is_grouped,
    read_fit,
)
from broompy.resampling.truth import BINOMIAL_KINDS
from broompy.resampling.whole_groups import has_random_effects
from broompy.results import Collection, Looped

# infer's spellings.
TestDirection = Literal["two-sided", "less", "greater", "two_sided", "both", "left", "right"]
# Estimates this close, as a share of their spread, differ only by rounding.
TIED = 1e-9
_ZERO = "A p-value of 0 is below what this many permutations can show."


class Permutations(Replicates):
    """One fit per shuffle of the response, keyed by `replicate` from 1, and the `original` fit."""

    @strict
    @quietly
    def p_value(self, *, direction: TestDirection = "two-sided") -> pd.DataFrame:
        """Return the share of the permutations whose estimate is as extreme as the original's.

        As in infer, a two-sided p-value is twice the smaller tail, and a tail may be 0. `times`
        counts the permutations in which the term could be estimated.
        """
        original, values = self._replicated()
        observed, times = original["estimate"].to_numpy(), np.isfinite(values).sum(axis=0)
        slack = TIED * pd.DataFrame(np.abs(values - observed)).median().to_numpy()
        slack += 1e-13 * np.abs(observed)
        less = (values <= observed + slack).sum(axis=0) / times
        greater = (values >= observed - slack).sum(axis=0) / times
        tails = {"less": less, "left": less, "greater": greater, "right": greater}
        p_values = tails.get(direction, np.minimum(2 * np.minimum(less, greater), 1))
        return original.assign(**{"p.value": p_values}, times=times)

    def _display(self) -> Display:
        return _shown(f"{len(self):,} permutations of {self.original.formula}", self.p_value())


class BatchedPermutations(Permutations, BatchedReplicates):
    """The permutations of a linear or generalised linear model."""


class LoopedPermutations(Permutations, LoopedReplicates):
    """The permutations of any other model."""


class GroupedPermutations(Looped[Permutations]):
    """The permutations of each of a collection's fits."""

    def p_value(self, **options: Any) -> pd.DataFrame:
        """Stack each group's p-values, with the keys first."""
        return self._stacked(lambda permutations: permutations.p_value(**options))

    def _display(self) -> Display:
        return _shown(f"Permutations of {len(self):,} fits", self.p_value())


def _shown(title: str, p_values: pd.DataFrame) -> Display:
    has_zero = bool((p_values["p.value"] == 0).any())
    # As text, so that a 0 from a few permutations isn't shown as "<0.001".
    shown = p_values.assign(**{"p.value": p_values["p.value"].map("{:.4g}".format)})
    return Display(title, shown, ["Two-sided p-values.", *[_ZERO] * has_zero])


@overload
def permute(  # type: ignore[overload-overlap]
    fit: Collection[Any], times: int = ..., *, seed: Seed = ...
) -> GroupedPermutations: ...
@overload
def permute(fit: object, times: int = ..., *, seed: Seed = ...) -> Permutations: ...
@strict
def permute(
    fit: object, times: int = 1000, *, seed: Seed = None
) -> Permutations | GroupedPermutations:
    """Refit a model `times` times, each with the response shuffled among the rows that it used.

    The fits show what the estimates would be if the response were independent of all the
    predictors, and `.p_value()` sets the original's against them. Weights and offsets stay with
    their rows.

    Parameters
    ----------
    fit
        A fit of ours, or a regression from statsmodels. The fits of a groupby are shuffled each
        within its group.
    seed
        A whole number gives the permutations of infer's `generate(type = "permute")`.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> fits = permute(lm("qsec ~ wt", datasets.mtcars()), times=200, seed=1)
    >>> fits.p_value().columns.tolist()
    ['term', 'estimate', 'p.value', 'times']
    """
    times, stream = check_count("times", times), as_stream(seed)
    if is_grouped(fit):
        fits: Any = fit
        return GroupedPermutations.of(
            fits._keys, lambda i: permute(fits._member(i), times, seed=stream)
        )
    fit, rows, is_batched = read_fit(fit, times, "permute")
    _check_response_can_move(fit, rows)
    draws = Resampling(stream, rows, times, replace=False)
    if is_batched:
        return BatchedPermutations.of(fit, Shuffled, draws)
    return LoopedPermutations.of(fit, functools.partial(_on_shuffled, fit, draws), times)


def _on_shuffled(fit: Fit[Any], draws: Resampling, item: int) -> Fit[Any]:
    sample = fit._model.sample
    frame = shuffled_frame(sample.in_memory("`permute`"), draws, item)
    return fit.update(data=frame[sample.data.columns], subset=draws.population)


def _check_response_can_move(fit: Fit[Any], rows: Integers) -> None:
    model = fit._model
    design, vectors = model.design, model.sample.in_memory("`permute`").tiles.vectors
    label = design.response.label
    if has_random_effects(model):
        raise ValueError(
            "The rows of a mixed model aren't exchangeable between its groups, so shuffling them "
            "would give wrong p-values. Test it with `anova`."
        )
    others = [*model.inputs, *design.columns_of(design.offsets)]
    if fixed := [c for c in design.columns_of([label]) if c in (*others, *design.supplied)]:
        raise ValueError(
            f"The response `{label}` can't be shuffled apart from {listing(fixed)}, which the "
            "predictors read too or which comes from `env`. Make the response a column of its own."
        )
    if np.bincount(rows).max() > 1:
        raise ValueError(
            "The fit counts some rows several times, by its `subset` or its frequency weights. "
            "To permute them, fit to a frame that repeats them."
        )
    is_share = "weights" in vectors and "trials" not in vectors and (vectors["y"][rows] % 1).any()
    if model.kind in BINOMIAL_KINDS and is_share:
        raise ValueError(
            f"Shuffling the shares in `{label}` would part them from their trials in `weights`. "
            "Write the response as `cbind(successes, failures)`."
        )
