"""Formula functions that make factors, or turn them back into numbers and text."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from broompy.arguments import listing
from broompy.formula.contrast_matrices import POLY
from broompy.formula.learning import Scope
from broompy.formula.level_tables import LevelCounts
from broompy.formula.terms import MAX_COLUMNS
from broompy.formula.values import (
    FALSE,
    ExpressionError,
    Labels,
    Numbers,
    Value,
    as_expression_error,
    flag,
    listed,
    numbers,
    single,
    to_labels,
    word,
)
from broompy.frames.categories import common_levels, unseen_levels, with_first
from broompy.frames.levels import Levels, level_label, match_levels
from broompy.frames.typing import Booleans, Integers


def as_factor(scope: Scope, x: Value) -> Labels:
    if isinstance(x, tuple) and len(x) == 1:
        return Labels(np.zeros(len(scope.frame), dtype=np.int8), x)
    if not isinstance(x, Labels) and numbers(x).is_constant:
        x = Numbers(scope.per_row(x), numbers(x).logical)
    return replace(to_labels(x if isinstance(x, Labels) else numbers(x)), is_text=False)


def factor(
    scope: Scope, x: Value, levels: Value = None, labels: Value = None, *, ordered: Value = None
) -> Labels:
    made = replace(as_factor(scope, x), keeps_unused=levels is not None, contrast=None)
    if ordered is not None:
        is_ordered = flag(ordered, "ordered")
        made = replace(made, ordered=is_ordered, contrast=POLY if is_ordered else None)
    if levels is not None:
        made = replace(made.with_levels(_distinct(as_levels(levels, "levels"))), declared=True)
    elif labels is not None:
        made = in_learned_order(scope, made, used_only=True)
    if labels is None:
        return made
    names = as_levels(labels, "labels")
    if len(names) == 1 and len(made.levels) != 1:
        names = tuple(f"{level_label(names[0])}{i + 1}" for i in range(len(made.levels)))
    return relabelled(made, names)


def as_levels(value: Value, option: str) -> Levels:
    if isinstance(value, tuple):
        return value
    if len(constants := listed(value, option)) > 1:
        raise ExpressionError(f"`{option}` must be the same in every group.")
    return tuple(constants[0].astype(bool if numbers(value).logical else float).tolist())


def _distinct(levels: Levels) -> Levels:
    """As in R, NA is no level."""
    levels = tuple(level for level in levels if level == level)
    if len(set(levels)) < len(levels):
        raise ExpressionError("`levels` lists a level twice.")
    return levels


def relabelled(made: Labels, labels: Levels) -> Labels:
    """Equal labels merge their levels."""
    if len(labels) != len(made.levels):
        raise ExpressionError(
            f"`labels` needs one label for each level: {len(made.levels)}, not {len(labels)}."
        )
    return replace(made, levels=labels).with_levels(tuple(dict.fromkeys(labels)))


def in_learned_order(scope: Scope, made: Labels, used_only: bool) -> Labels:
    """Recode to the levels of all the training data, which this block of rows may not show."""
    table = scope.shared_levels(made, used_only)
    recoded = made.with_levels(table.levels)
    if not scope.allows_unseen:
        check_seen(made, recoded.codes, table.levels)
    return replace(recoded, declared=True)


def check_seen(
    labels: Labels, ranks: Integers, known: Levels, rows: Booleans | None = None
) -> None:
    """Refuse rows that have a label but no place among the learned levels."""
    if ranks.min(initial=0) >= 0:
        return
    if problem := unseen_levels(labels, ranks < 0 if rows is None else (ranks < 0) & rows, known):
        raise ExpressionError(
            f'{problem} Drop or recode these rows, or pass `new_levels="nan"` to predict NaN.'
        )


def relevel(scope: Scope, x: Value, ref: Value) -> Labels:
    if isinstance(x, Numbers):
        raise ExpressionError('This needs a factor, as in `relevel(factor(x), ref = "4")`.')
    made = as_factor(scope, x)
    if made.ordered:
        raise ExpressionError(
            "An ordered factor has no reference level. Use `factor(x, ordered = FALSE)` inside."
        )
    made = in_learned_order(scope, made, used_only=not made.keeps_unused)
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
    return with_first(made, [first])


def fct_lump(
    scope: Scope, f: Value, n: Value = None, prop: Value = None, *, other_level: Value = ("Other",)
) -> Labels:
    """Pool the levels that were rare in a group's training rows, and with them unseen ones."""
    made, other = as_factor(scope, f), word(other_level, "other_level")
    limits = [None if v is None else single(v, name) for name, v in {"n": n, "prop": prop}.items()]
    seen = scope.fact(lambda: LevelCounts.of(made, scope.groups, scope.group_count))
    new = itertools.compress(made.levels, match_levels(made.levels, seen.levels) < 0)
    text = as_character(scope, made.with_levels([*seen.levels, *new]))
    levels = (*(level for level in text.levels if level != other), other)
    places = match_levels(seen.levels, levels)
    kept_cells: list[int] = []
    has_pool = np.zeros(scope.group_count, bool)
    for group, (own, counts, rows) in enumerate(seen.by_group()):
        with as_expression_error():
            kept = common_levels(counts, rows, *limits)
        has_pool[group] = counts[~kept].any()
        kept_cells.extend(group * len(levels) + places[own[kept]])
    codes = text.with_levels(levels).codes.astype(np.intp)
    cells = scope.spread(np.arange(scope.group_count)) * len(levels) + codes
    is_rare = ~np.isin(cells, kept_cells) & (codes >= 0) & scope.spread(has_pool)
    return Labels(np.where(is_rare, len(levels) - 1, codes), levels, made.ordered, declared=True)


def interaction(
    scope: Scope, x: Value, *others: Value, sep: Value = (".",), drop: Value = FALSE
) -> Labels:
    """One level for each combination, the first factor varying fastest."""
    between = word(sep, "sep")
    parts = [as_factor(scope, part) for part in (x, *others)]
    parts = [in_learned_order(scope, part, used_only=not part.keeps_unused) for part in parts]
    sizes = [len(part.levels) for part in parts]
    if math.prod(sizes) > MAX_COLUMNS:
        raise ExpressionError(f"There are more than {MAX_COLUMNS:,} combinations of levels.")
    codes = np.zeros(len(scope.frame), np.intp)
    for part in reversed(parts):
        codes = np.where((codes < 0) | (part.codes < 0), -1, codes * len(part.levels) + part.codes)
    combinations = itertools.product(*(map(level_label, part.levels) for part in reversed(parts)))
    names = tuple(between.join(reversed(combination)) for combination in combinations)
    numbered = Labels(codes, tuple(range(len(names))), declared=True)
    return replace(relabelled(numbered, names), keeps_unused=not flag(drop, "drop"))


def as_numeric(scope: Scope, x: Value) -> Numbers:
    """Text is read as numbers, but a factor gives the positions of its levels, as in R."""
    if not isinstance(x, Labels):
        return Numbers(numbers(x).values)
    if x.is_text:
        read = pd.to_numeric(pd.Series([*x.levels, None], dtype=object), errors="coerce")
        return Numbers(read.to_numpy(dtype=float, na_value=np.nan)[x.codes])
    table = scope.shared_levels(x, False) if x.keeps_unused else scope.levels(x).used_only()
    ranks = table.ranks(x, scope.groups)
    if not scope.allows_unseen:
        check_seen(x, ranks, table.levels)
    return Numbers(np.where(ranks < 0, np.nan, ranks + 1.0))


def paste(scope: Scope, x: Value, *others: Value, sep: Value = (" ",)) -> Labels:
    """As in R, a missing part is written "NA"."""
    between = word(sep, "sep")
    codes, texts = np.zeros(len(scope.frame), np.intp), [""]
    for position, value in enumerate([x, *others]):
        part = as_character(scope, value)
        words = [between * bool(position) + level for level in ["NA", *part.levels]]
        codes, pairs = pd.factorize(codes * len(words) + part.codes + 1)
        texts = [texts[pair // len(words)] + words[pair % len(words)] for pair in pairs]
    return relabelled(Labels(codes, tuple(texts), is_text=True), tuple(texts))


def respelt(scope: Scope, x: Value, change: Callable[[str], str]) -> Labels:
    text = as_character(scope, x)
    return relabelled(text, tuple(map(change, text.levels)))


def as_character(scope: Scope, x: Value) -> Labels:
    made = as_factor(scope, x)
    spelt = relabelled(made, tuple(map(level_label, made.levels)))
    return Labels(spelt.codes, spelt.levels, is_text=True)
