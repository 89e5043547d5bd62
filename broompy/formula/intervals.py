"""R's `cut`: numbers into labelled intervals, with breaks per group."""

from typing import Any

import numpy as np

from broompy.formula.factors import as_levels, relabelled
from broompy.formula.learning import Scope
from broompy.formula.terms import MAX_COLUMNS
from broompy.formula.values import (
    FALSE,
    TRUE,
    ExpressionError,
    Labels,
    Numbers,
    Value,
    flag,
    listed,
    numbers,
    whole,
)
from broompy.frames.levels import number_label
from broompy.frames.typing import Floats, Integers

# Up to here, comparing with every break is quicker than a binary search.
FEW_BREAKS = 10


def cut(
    scope: Scope,
    x: Value,
    breaks: Value,
    labels: Value = None,
    include_lowest: Value = FALSE,
    right: Value = TRUE,
    dig_lab: Value = None,
    ordered_result: Value = FALSE,
) -> Labels | Numbers:
    if numbers(x).is_date:
        raise ExpressionError(
            "Dates can't be cut here. Make the periods a column, as with `.dt.year`, and write "
            "`factor(year)`."
        )
    values = scope.per_row(x)
    closed_right, closed_ends = flag(right, "right"), flag(include_lowest, "include.lowest")
    edges = np.sort(listed(breaks, "breaks"))
    if edges.shape[1] == 1:
        count = whole(breaks, "breaks", 2, MAX_COLUMNS)
        edges = _equal_widths(*scope.extremes(scope.finite(x)), count)
    elif edges.shape[1] > MAX_COLUMNS + 1:
        raise ExpressionError(f"`cut` makes {MAX_COLUMNS:,} intervals at most.")
    usable: Any = (np.diff(edges) > 0).all(axis=1)
    if scope.groups is None and not usable.all():
        raise ExpressionError(
            "The breaks must be distinct and not missing. For quantiles, ask for fewer, or add "
            "`na.rm = TRUE`."
        )
    edges = np.where(usable[:, None], edges, np.nan)
    bins = _bins(scope, values, edges, closed_right, closed_ends)
    if isinstance(labels, Numbers) and labels.logical and not flag(labels, "labels"):
        return Numbers(np.where(bins < 0, np.nan, bins + 1.0))
    ordered = flag(ordered_result, "ordered_result")
    if labels is not None:
        numbered = Labels(bins, tuple(range(edges.shape[1] - 1)), ordered, True, keeps_unused=True)
        return relabelled(numbered, as_levels(labels, "labels"))
    digits = 3 if dig_lab is None else whole(dig_lab, "dig.lab", 1, 17)
    names = [_intervals(row, digits, closed_right, closed_ends) for row in edges]
    # Groups have breaks of their own. Sorting by limits keeps every group's bins in order.
    limits = {name: limit for intervals in names for name, limit in intervals.items()}
    position = {name: i for i, name in enumerate(sorted(limits, key=limits.__getitem__))}
    lookup = np.full(edges.shape, -1)
    for row, intervals in zip(lookup, names, strict=True):
        row[: len(intervals)] = [position[name] for name in intervals]
    codes = lookup[scope.spread(np.arange(len(edges))), bins]
    return Labels(codes, tuple(position), ordered, declared=True, keeps_unused=len(edges) == 1)


def _equal_widths(low: Floats, high: Floats, count: int) -> Floats:
    """The outer breaks move out by a thousandth of the range, so that they hold the extremes."""
    margin = np.where(high > low, high - low, np.where(low == 0, 1, np.abs(low))) / 1000
    start, stop = np.where(high > low, [low, high], [low - margin, high + margin])
    edges = start[:, None] + np.arange(count + 1) * ((stop - start) / count)[:, None]
    edges[:, 0], edges[:, -1] = low - margin, high + margin
    return edges


def _bins(scope: Scope, x: Floats, edges: Floats, right: bool, closed_ends: bool) -> Integers:
    """Number each value's interval, with -1 for none."""
    last = edges.shape[1] - 1
    passed: Any
    if len(edges) == 1 and last > FEW_BREAKS:
        passed = edges[0].searchsorted(x, "left" if right else "right") * ~np.isnan(edges[0, 0])
    else:
        passed = sum((x > e) if right else (x >= e) for e in map(scope.spread, edges.T))
    if closed_ends:
        passed[x == scope.spread(edges[:, 0 if right else last])] = 1 if right else last
    return np.where(passed > last, -1, passed - 1)


def _intervals(
    edges: Floats, digits: int, right: bool, closed_ends: bool
) -> dict[str, tuple[float, float]]:
    """Name the bins with the fewest digits that tell the breaks apart."""
    if np.isnan(edges).any():
        return {}
    for precision in range(digits, 18):
        spelt = [f"{e + 0.0:.{precision}g}" if np.isfinite(e) else number_label(e) for e in edges]
        if len(set(spelt)) == len(spelt):
            break
    spelt = [" Inf" if text == "Inf" and "-Inf" in spelt else text for text in spelt]
    names = {}
    for i in range(len(edges) - 1):
        opening = "[" if not right or (closed_ends and i == 0) else "("
        closing = "]" if right or (closed_ends and i == len(edges) - 2) else ")"
        names[f"{opening}{spelt[i]},{spelt[i + 1]}{closing}"] = float(spelt[i]), float(spelt[i + 1])
    return names
