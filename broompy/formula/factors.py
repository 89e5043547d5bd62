"""Formula functions that make factors, or turn them back into numbers and text."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing, suggest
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
    to_labels,
    whole,
)
from broompy.frames.levels import Levels, level_label, match_levels, number_label
from broompy.frames.typing import Booleans, Floats, Integers


def as_factor(scope: Scope, x: Value) -> Labels:
    if isinstance(x, tuple) and len(x) == 1:
        return Labels(np.zeros(len(scope.frame), dtype=np.int8), x)
    if not isinstance(x, Labels) and numbers(x).is_constant:
        x = Numbers(scope.per_row(x), numbers(x).logical)
    return replace(to_labels(x if isinstance(x, Labels) else numbers(x)), is_text=False)


def categorical(scope: Scope, object: Value) -> Labels:
    return as_factor(scope, object)


def factor(
    scope: Scope, x: Value, levels: Value = None, labels: Value = None, *, ordered: Value = None
) -> Labels:
    made = replace(as_factor(scope, x), keeps_unused=levels is not None)
    if ordered is not None:
        made = replace(made, ordered=flag(ordered, "ordered"))
    if levels is not None:
        made = replace(made.with_levels(_distinct(_words(levels, "levels"))), declared=True)
    elif labels is not None:
        made = _in_learned_order(scope, made, used_only=True)
    return made if labels is None else _relabelled(made, _words(labels, "labels"))


def _words(value: Value, option: str) -> Levels:
    if isinstance(value, tuple):
        return value
    if len(constants := listed(value, option)) > 1:
        raise ExpressionError(f"`{option}` must be the same in every group.")
    return tuple(constants[0].astype(bool if numbers(value).logical else float).tolist())


def _distinct(levels: Levels) -> Levels:
    if len(set(levels)) < len(levels):
        raise ExpressionError("`levels` lists a level twice.")
    return levels


def _relabelled(made: Labels, labels: Levels) -> Labels:
    if len(labels) != len(made.levels):
        raise ExpressionError(f"There are {len(made.levels)} levels but {len(labels)} labels.")
    return replace(made, levels=labels).with_levels(tuple(dict.fromkeys(labels)))


def _in_learned_order(scope: Scope, made: Labels, used_only: bool) -> Labels:
    """Recode to the levels of all the training data, which this block of rows may not show."""
    table = scope.shared_levels(made, used_only)
    recoded = made.with_levels(table.levels)
    check_seen(made, recoded.codes, table.levels)
    return replace(recoded, declared=True)


def check_seen(
    labels: Labels, ranks: Integers, known: Levels, rows: Booleans | None = None
) -> None:
    """Refuse rows that have a label but no place among the learned levels."""
    if ranks.min(initial=0) >= 0:
        return
    unseen = (ranks < 0) & (labels.codes >= 0 if rows is None else rows)
    if unseen.any():
        new = [level_label(labels.levels[code]) for code in np.unique(labels.codes[unseen])[:100]]
        spelt = list(map(level_label, known))
        if new[0] in spelt:
            hint = " Other groups had it, but not this row's group."
        else:
            hint = suggest(new[0], spelt) or f" The fit knows {listing(spelt)}."
        raise ExpressionError(
            f"The level {listing(new)} was not in the data that the model was fitted on.{hint} "
            "Drop or recode these rows."
        )


def relevel(scope: Scope, x: Value, ref: Value) -> Labels:
    made = as_factor(scope, x)
    if made.ordered:
        raise ExpressionError("An ordered factor has no reference level to change.")
    made = _in_learned_order(scope, made, used_only=not made.keeps_unused)
    spelt = [level_label(level) for level in made.levels]
    if not isinstance(ref, tuple):
        position = listed(ref, "ref")
        if position.size != 1 or position.item() not in range(1, len(spelt) + 1):
            raise ExpressionError(
                f'A number for `ref` is a position, from 1 to {len(spelt)}. Quote a level: "4".'
            )
        ref = (spelt[int(position.item()) - 1],)
    (first, *_) = match_levels(ref, made.levels)
    if first < 0 or len(ref) > 1:
        raise ExpressionError(f"`ref` must be one of the levels {listing(spelt)}, not `{ref[0]}`.")
    return made.with_levels((made.levels[first], *made.levels[:first], *made.levels[first + 1 :]))


def as_numeric(scope: Scope, x: Value) -> Numbers:
    """Text is read as numbers, but a factor gives the positions of its levels, as in R."""
    if not isinstance(x, Labels):
        return Numbers(numbers(x).values)
    if x.is_text:
        read = pd.to_numeric(pd.Series([*x.levels, None], dtype=object), errors="coerce")
        return Numbers(read.to_numpy(dtype=float, na_value=np.nan)[x.codes])
    table = scope.shared_levels(x, False) if x.keeps_unused else scope.levels(x).used_only()
    ranks = table.ranks(x, scope.groups)
    check_seen(x, ranks, table.levels)
    return Numbers(np.where(ranks < 0, np.nan, ranks + 1.0))


def as_character(scope: Scope, x: Value) -> Labels:
    made = as_factor(scope, x)
    spelt = _relabelled(made, tuple(map(level_label, made.levels)))
    return Labels(spelt.codes, spelt.levels, is_text=True)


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
    values = scope.per_row(x)
    closed_right, closed_ends = flag(right, "right"), flag(include_lowest, "include.lowest")
    edges = np.sort(listed(breaks, "breaks"))
    if edges.shape[1] == 1:
        edges = _equal_widths(*scope.extremes(values), whole(breaks, "breaks", 2, MAX_COLUMNS))
    usable: Any = (np.diff(edges) > 0).all(axis=1)
    if scope.groups is None and not usable.all():
        raise ExpressionError("The breaks must be distinct and not missing.")
    edges = np.where(usable[:, None], edges, np.nan)
    bins = _bins(scope, values, edges, closed_right, closed_ends)
    if isinstance(labels, Numbers) and labels.logical and not flag(labels, "labels"):
        return Numbers(np.where(bins < 0, np.nan, bins + 1.0))
    ordered = flag(ordered_result, "ordered_result")
    if labels is not None:
        numbered = Labels(bins, tuple(range(edges.shape[1] - 1)), ordered, True, keeps_unused=True)
        return _relabelled(numbered, _words(labels, "labels"))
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
    passed: Any = sum((x > e) if right else (x >= e) for e in map(scope.spread, edges.T))
    last = edges.shape[1] - 1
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
