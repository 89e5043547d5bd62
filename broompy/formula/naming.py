"""Name a design's columns, which differ between groups that have different levels."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from broompy.formula.contrasts import Coding, FactorCoding
from broompy.formula.level_tables import LevelTable
from broompy.frames.typing import Integers

INTERCEPT = "(Intercept)"

# A term's variables by label, each with its coding in that term.
Parts = tuple[tuple[str, Coding], ...]
# One column, as the label and the suffix of each of its variables.
Pieces = Sequence[tuple[str, str]]
Descriptions = NDArray[np.object_]


def describe_columns(
    terms: Sequence[Parts],
    has_intercept: bool,
    factors: dict[str, LevelTable],
    group_count: int,
    spell: Callable[[Pieces], str | None],
) -> Descriptions:
    """Spell each group's columns, once for each distinct combination of levels."""
    levels = {name: table.by_group() for name, table in factors.items()}
    examples, pattern = np.zeros(1, int), np.zeros(group_count, int)
    if any((of_groups != of_groups[:1]).any() for of_groups in levels.values()):
        together = np.hstack(list(levels.values()))
        _, examples, pattern = np.unique(together, return_index=True, return_inverse=True, axis=0)
    described = []
    for group in examples:
        own = {name: of_groups[group] for name, of_groups in levels.items()}
        columns: list[Pieces | None] = [[(INTERCEPT, "")]] if has_intercept else []
        columns += (pieces for parts in terms for pieces in _columns(parts, own))
        described.append([None if pieces is None else spell(pieces) for pieces in columns])
    return np.array(described, dtype=object)[pattern.ravel()]


def _columns(parts: Parts, levels: dict[str, Integers]) -> Iterator[Pieces | None]:
    """Yield a term's columns, the first variable varying fastest. None is one the group lacks."""
    choices = []
    for label, coding in parts:
        own = (
            coding.suffixes(levels[label]) if isinstance(coding, FactorCoding) else coding.suffixes
        )
        choices.append([(label, suffix) for suffix in own] + [None] * (coding.width - len(own)))
    for combination in itertools.product(*reversed(choices)):
        pieces = [piece for piece in reversed(combination) if piece]
        yield pieces if len(pieces) == len(parts) else None
