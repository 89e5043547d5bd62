"""Factors: how R orders and spells their levels."""

import heapq
import itertools
import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Levels = tuple[Any, ...]

# The order in which R's English locales (ICU) sort what isn't a letter or a digit.
_SYMBOLS = "\t\n\r _-\u2013\u2014,;:!?.'\u2018\u2019\"\u201c\u201d()[]{}@*/\\&#%`^°+±<=>|~¢$£¥€"
_SYMBOL_WEIGHTS = {ord(symbol): rank + 1 for rank, symbol in enumerate(_SYMBOLS)}
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304"
_ACCENT_WEIGHTS = {accent: rank + 1 for rank, accent in enumerate(_ACCENTS)}
# Letters that Unicode doesn't decompose, but that sort as marked forms of plain ones.
_MARKED = str.maketrans(
    {"ø": "o\u0338", "ł": "l\u0335", "đ": "d\u0335", "æ": "a\u0335e", "œ": "o\u0335e", "\xa0": " "}
)


@dataclass(frozen=True)
class Factor:
    """Labels as codes into `levels`, with -1 for a missing value.

    `declared` levels come with an order and a count of their own, as a Categorical's do;
    otherwise they are just the values seen, sorted.
    """

    codes: NDArray[np.integer]
    levels: Levels
    ordered: bool = False
    declared: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    def with_levels(self, levels: Sequence[Hashable]) -> Self:
        """Recode by label. A value whose label isn't in `levels` becomes missing."""
        if tuple(levels) == self.levels:
            return self
        lookup = np.append(match_levels(self.levels, levels), -1).astype(code_type(len(levels)))
        return replace(self, codes=lookup.take(self.codes), levels=tuple(levels))


def code_type(count: int) -> np.dtype[Any]:
    """The smallest integer type that holds -1 and `count` codes."""
    return np.min_scalar_type(-count - 1)


def match_levels(levels: Sequence[Hashable], known: Sequence[Hashable]) -> NDArray[np.intp]:
    """Return each level's position in `known`, or -1. The number 4 matches the label "4"."""
    position = {level: i for i, level in enumerate(known)}
    found = [position.get(level, -1) for level in levels]
    if -1 in found:
        by_label = {level_label(level): i for i, level in enumerate(known)}
        found = [
            by_label.get(level_label(level), -1) if i < 0 else i
            for i, level in zip(found, levels, strict=True)
        ]
    return np.array(found, dtype=np.intp)


def spelt_alike(labels: Sequence[Any]) -> list[Any]:
    """Where a label is there both as a value and as text, like 7 and "7", give the text for both.

    `read_csv` makes such columns when it guesses the type of each stretch of a long file anew.
    """
    texts = [label for label in labels if isinstance(label, str)]
    if len(texts) in (0, len(labels)):
        return list(labels)
    spellings = {_value_of(text): text for text in texts} | {text: text for text in texts}
    return [
        label if pd.isna(label) else spellings.get(level_label(label), spellings.get(label, label))
        for label in labels
    ]


def _value_of(text: str) -> object:
    try:
        return int(text) if text.strip().isdecimal() else float(text)
    except ValueError:
        return text


def sort_key(level: Any) -> tuple[Any, ...]:
    """Sort text as R does in English: by letters, then accents, then lower case first."""
    if not isinstance(level, str):
        return (level,)
    if level.isascii():
        return level.lower().translate(_SYMBOL_WEIGHTS), [0] * len(level), level.swapcase()
    letters, accents = "", [0]
    for character in unicodedata.normalize("NFD", level.casefold().translate(_MARKED)):
        if unicodedata.combining(character):
            accents[-1] += _ACCENT_WEIGHTS.get(character, ord(character))
        else:
            letters += character
            accents.append(0)
    cased = unicodedata.normalize("NFD", level).swapcase()
    return letters.translate(_SYMBOL_WEIGHTS), accents[1:], cased


def merge_levels(orders: Iterable[Levels]) -> Levels:
    """Unite lists of levels, keeping each list's order and sorting where they leave it open."""
    orders = set(orders)
    if len(orders) == 1:
        return orders.pop()
    seen = {level for order in orders for level in order}
    if len({isinstance(level, str) for level in seen}) > 1:
        return tuple(sorted(set(map(level_label, seen)), key=sort_key))
    ranked = sorted(seen, key=sort_key)
    rank = {level: i for i, level in enumerate(ranked)}
    following = defaultdict(set)
    for order in orders:
        for earlier, later in itertools.pairwise(order):
            following[rank[earlier]].add(rank[later])
    waiting = Counter(later for laters in following.values() for later in laters)
    ready, merged = [i for i in range(len(ranked)) if not waiting[i]], []
    while ready:
        merged.append(heapq.heappop(ready))
        for later in following[merged[-1]]:
            waiting[later] -= 1
            if not waiting[later]:
                heapq.heappush(ready, later)
    # Lists that contradict each other, like dictionaries in order of appearance, declare nothing.
    return tuple(ranked[i] for i in merged) if len(merged) == len(ranked) else tuple(ranked)


def level_label(level: Any) -> str:
    """Spell a level as R does in a term's name."""
    if isinstance(level, bool | np.bool_):
        return "TRUE" if level else "FALSE"
    if isinstance(level, float | np.floating):
        return f"{level:.0f}" if is_long_id(float(level)) else number_label(float(level))
    if isinstance(level, datetime) and level.time() == time():
        return level.date().isoformat()
    return str(level)


def is_long_id(number: float) -> bool:
    """Whether it is an exact whole number of 16 digits, which R's 15 would merge with others."""
    return 1e15 < abs(number) <= 2**53 and number.is_integer() and number % 10 != 0


def number_label(number: float) -> str:
    """Spell a double as R does: 15 digits at most, in scientific form where that is shorter."""
    if not math.isfinite(number):
        return {math.inf: "Inf", -math.inf: "-Inf"}.get(number, "NaN")
    mantissa, exponent = f"{number + 0.0:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(len(mantissa.partition(".")[2]) - int(exponent), 0)
    return min(f"{number + 0.0:.{decimals}f}", f"{mantissa}e{exponent}", key=len)
