"""How each variable becomes columns, and their names, which may differ between groups."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from broompy.formula.contrast_matrices import DUMMIES, POLY, TREATMENT, Scheme
from broompy.formula.level_tables import LevelTable
from broompy.frames.levels import level_label
from broompy.frames.typing import Floats, Integers

INTERCEPT = "(Intercept)"
# R refuses more too: the highest degrees are lost to rounding.
MAX_POLY_LEVELS = 95


@dataclass(frozen=True)
class NumericCoding:
    """A number or a matrix enters as it is."""

    suffixes: tuple[str, ...] = ("",)

    @property
    def width(self) -> int:
        return len(self.suffixes)


@dataclass(frozen=True)
class FactorCoding:
    """A factor's columns. A group with fewer levels leaves its last columns zero and unnamed."""

    table: LevelTable
    contrast: Scheme

    @cached_property
    def width(self) -> int:
        count = int(self.table.counts.max(initial=0))
        return max(count if self.contrast == DUMMIES else self.contrast.width(count), 1)

    @property
    def is_dummies(self) -> bool:
        return self.contrast in (TREATMENT, DUMMIES)

    @property
    def is_polynomial(self) -> bool:
        return self.contrast.rule is POLY.rule

    @property
    def has_baseline(self) -> bool:
        """Whether some column compares levels with something other than their mean."""
        if self.is_dummies:
            return self.contrast == TREATMENT
        matrices = (matrix for matrix, _ in self.matrices.values())
        return any((abs(m.sum(axis=0)) > 1e-10 * abs(m).sum(axis=0)).any() for m in matrices)

    def suffixes(self, levels: Integers) -> Sequence[str]:
        """Name the columns of a group with these levels. Too few give one empty column."""
        if not self.is_dummies:
            return self.matrices[tuple(levels)][1]
        labels = [level_label(self.table.levels[level]) for level in levels if level >= 0]
        return labels[self.contrast != DUMMIES :] or [""]

    def take(self, group: int) -> "FactorCoding":
        return replace(self, table=self.table.take(group))

    def fill(self, ranks: Integers, owners: Integers, out: Floats) -> None:
        """Write the columns for level `ranks`, shaped (groups, rows), of the groups `owners`."""
        if self.is_dummies:
            first = self.contrast == TREATMENT
            coded = np.arange(first, first + self.width, dtype=ranks.dtype)
            np.copyto(out, (ranks == coded[:, None, None]).view(np.uint8))
        else:
            matrices, starts = self._stacked_matrices
            np.take(matrices, ranks + starts[owners, None], axis=1, out=out, mode="clip")

    @cached_property
    def matrices(self) -> dict[tuple[int, ...], tuple[Floats, Sequence[str]]]:
        """The contrasts and their names, for each distinct row of `table.by_group()`."""
        found = {}
        for pattern in dict.fromkeys(map(tuple, self.table.by_group().tolist())):
            levels = tuple(self.table.levels[level] for level in pattern if level >= 0)
            is_coded = len(levels) > 1
            found[pattern] = self.contrast.matrix(levels) if is_coded else (np.zeros((1, 1)), [""])
        return found

    @cached_property
    def _stacked_matrices(self) -> tuple[Floats, Integers]:
        """Those matrices transposed and side by side, and where each group's starts."""
        blocks = [
            np.pad(m.T, [(0, self.width - len(m.T)), (0, 0)]) for m, _ in self.matrices.values()
        ]
        ends = itertools.accumulate((block.shape[1] for block in blocks), initial=0)
        starts = dict(zip(self.matrices, ends, strict=False))
        patterns = map(tuple, self.table.by_group().tolist())
        return np.hstack(blocks), np.array([starts[pattern] for pattern in patterns])


Coding = NumericCoding | FactorCoding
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
