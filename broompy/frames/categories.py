"""Reorder a column's levels."""

from typing import Any

import pandas as pd

from broompy.arguments import listing, suggest
from broompy.frames.columns import as_factor
from broompy.frames.levels import match_levels
from broompy.frames.sources import as_series


def fct_relevel(series: Any, *levels: Any) -> pd.Series:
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
    order = dict.fromkeys([*positions, *range(len(factor.levels))])
    moved = factor.with_levels([factor.levels[position] for position in order])
    categories = pd.Categorical.from_codes(moved.codes.copy(), list(moved.levels), moved.ordered)
    return pd.Series(categories, index=values.index, name=values.name)
