"""Reorder and pool a column's levels, and notice those that a model never saw."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from numbers import Real
from typing import TypeVar

import numpy as np
import pandas as pd

from broompy.arguments import listing, strict, suggest
from broompy.frames.columns import as_factor, unsorted_factor
from broompy.frames.levels import Factor, Levels, level_label, match_levels
from broompy.frames.tables import as_series
from broompy.frames.typing import Booleans, ColumnLike, Integers

Labelled = TypeVar("Labelled", bound=Factor)


def fct_relevel(series: ColumnLike, *levels: Hashable | list[Hashable]) -> pd.Series:
    """Return a categorical Series with `levels` first, so that the first is the baseline.

    The other levels follow in their own order, or for text in R's.

    Examples
    --------
    >>> fct_relevel(pd.Series(["b", "a", "c"]), "c").cat.categories.tolist()
    ['c', 'a', 'b']
    """
    values = as_series(series, "series")
    factor = as_factor(values)
    wanted = [one for level in levels for one in (level if isinstance(level, list) else [level])]
    positions = match_levels(wanted, factor.levels).tolist()
    if -1 in positions:
        unknown = wanted[positions.index(-1)]
        hint = suggest(unknown, factor.levels) or f" Its levels are {listing(factor.levels)}."
        raise ValueError(f"`{values.name or 'series'}` has no level `{unknown}`.{hint}")
    return _like(values, with_first(factor, positions))


@strict
def fct_lump(
    series: ColumnLike,
    n: int | None = None,
    *,
    prop: float | None = None,
    other_level: str = "Other",
) -> pd.Series:
    """Return a categorical Series whose rare levels are pooled into a last one, as forcats does.

    In a formula, `fct_lump(x, 5)` also pools the rare and unseen levels of new rows.

    Parameters
    ----------
    series
        The labels. The result's levels are text, and missing values stay missing.
    n
        Keep the `n` commonest levels, and any that tie with them. A negative `n` keeps the rarest.
    prop
        Keep the levels that more than this share of the rows have, or if it is negative, at most
        that share. With neither, as many are pooled as leave the pool the smallest level.
    other_level
        The pool's label.

    Examples
    --------
    >>> fct_lump(pd.Series(["b", "b", "a", "c"]), 1).tolist()
    ['b', 'b', 'Other', 'Other']
    """
    for option, value in {"n": n, "prop": prop}.items():
        if isinstance(value, bool) or not isinstance(value, Real | None):
            raise TypeError(f"`{option}` must be a number, not {value!r}.")
    if not isinstance(other_level, str):
        raise TypeError(f"`other_level` must be text, not {other_level!r}.")
    values = as_series(series, "series")
    factor = as_factor(values)
    counts = np.bincount(factor.codes[factor.codes >= 0], minlength=len(factor.levels))
    kept = common_levels(counts, len(factor), n, prop)
    labels = [level_label(level) for level in factor.levels]
    new = [label if keep else other_level for label, keep in zip(labels, kept, strict=True)]
    order = labels if kept.all() else sorted(dict.fromkeys(new), key=other_level.__eq__)
    ordered = factor.ordered and not are_intervals(factor.levels)
    return _like(values, replace(factor, levels=tuple(new), ordered=ordered).with_levels(order))


def common_levels(counts: Integers, rows: float, n: float | None, prop: float | None) -> Booleans:
    """Say which levels `fct_lump` keeps. `rows` includes those with a missing value."""
    if n is not None and prop is not None:
        raise ValueError("Give `n` or `prop`, not both.")
    if prop is not None:
        if not -1 <= prop <= 1:
            raise ValueError(f"`prop` is a share of the rows, such as 0.05, not {prop:g}.")
        shares = counts / max(rows, 1)
        return shares > prop if prop >= 0 else shares <= -prop
    if n is not None:
        if 0 < abs(n) < 1 or n != n:
            raise ValueError(f"`n` counts levels, and can't be {n:g}. For a share, use `prop`.")
        standing = counts if n < 0 else -counts
        return np.searchsorted(np.sort(standing), standing) + 1 <= abs(n)
    falling = np.sort(counts)[::-1]
    above_the_rest = falling[falling > counts.sum() - falling.cumsum()]
    return counts >= above_the_rest.max(initial=0)


def with_first(factor: Labelled, positions: Sequence[int]) -> Labelled:
    """Move the levels at these positions to the front."""
    order = dict.fromkeys([*positions, *range(len(factor.levels))])
    return factor.with_levels([factor.levels[position] for position in order])


def _like(values: pd.Series, factor: Factor) -> pd.Series:
    labels = pd.Categorical.from_codes(factor.codes.copy(), list(factor.levels), factor.ordered)
    return pd.Series(labels, index=values.index, name=values.name)


def are_intervals(levels: Levels) -> bool:
    """`pd.cut` marks its intervals as ordered, and R's `cut`, which we follow, doesn't."""
    return bool(levels) and isinstance(levels[0], pd.Interval)


def refuse_unseen(name: Hashable, values: pd.Series, known: Sequence[Hashable]) -> None:
    """Raise unless every label in a column of new rows is missing or among the `known` ones."""
    factor = unsorted_factor(values)
    if problem := unseen_levels(factor, factor.with_levels(known).codes < 0, known):
        raise ValueError(f"In `{name}`: {problem} Drop or recode these rows.")


def unseen_levels(factor: Factor, unplaced: Booleans, known: Sequence[Hashable]) -> str:
    """Describe the labels on the `unplaced` rows, or return "" if they have none."""
    codes = np.unique(factor.codes[unplaced & (factor.codes >= 0)])
    if not len(codes):
        return ""
    new, spelt = [level_label(factor.levels[code]) for code in codes], [*map(level_label, known)]
    if new[0] in spelt:
        hint = " Other groups had it, but not this row's group."
    else:
        hint = suggest(new[0], spelt) or f" The fit knows {listing(spelt)}."
    subject = f"level {listing(new)} was" if len(new) == 1 else f"levels {listing(new)} were"
    return f"The {subject} not in the data that the model was fitted on.{hint}"
