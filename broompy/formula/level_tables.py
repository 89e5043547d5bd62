"""Which levels of a factor each group has."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from broompy.formula.terms import MAX_COLUMNS
from broompy.formula.values import ExpressionError, Labels
from broompy.frames.columns import sorted_factor
from broompy.frames.levels import Levels, match_levels, merge_levels
from broompy.frames.typing import Booleans, Integers

# Up to this many (group, level) cells, a dense table is quicker than sorting.
DENSE_CELLS = 2**22


@dataclass(frozen=True)
class LevelTable:
    """The levels that each group has, as sorted `cells` of group * len(levels) + level."""

    levels: Levels
    cells: Integers
    groups: int

    @property
    def counts(self) -> Integers:
        return np.bincount(self.cells // max(len(self.levels), 1), minlength=self.groups)

    def by_group(self) -> Integers:
        """Each group's level numbers in order, padded with -1."""
        owners, level = np.divmod(self.cells, max(len(self.levels), 1))
        table = np.full((self.groups, self.counts.max(initial=0)), -1)
        table[owners, self._ranks_of_cells()] = level
        return table

    def ranks(self, labels: Labels, groups: Integers | None) -> Integers:
        """Number each row's level among its group's levels, with -1 if the group lacks it."""
        if groups is None or self.groups == 1:
            return labels.with_levels(self.used_only().levels).codes
        codes = labels.with_levels(self.levels).codes
        if len(self.cells) == self.groups * len(self.levels):
            return codes
        cells = groups * len(self.levels) + codes
        ranks = np.append(self._ranks_of_cells(), -1)[pd.Index(self.cells).get_indexer(cells)]
        return np.where(codes < 0, -1, ranks)

    def _ranks_of_cells(self) -> Integers:
        counts = self.counts
        return np.arange(len(self.cells)) - np.repeat(counts.cumsum() - counts, counts)

    def merge(self, other: "LevelTable") -> "LevelTable":
        levels = merge_levels([self.levels, other.levels])
        cells = np.union1d(self._cells_among(levels), other._cells_among(levels))
        return _within_limit(LevelTable(levels, cells, self.groups))

    def _cells_among(self, levels: Levels) -> Integers:
        owners, level = np.divmod(self.cells, max(len(self.levels), 1))
        return owners * len(levels) + match_levels(self.levels, levels)[level]

    def take(self, group: int) -> "LevelTable":
        size = len(self.levels)
        first, last = np.searchsorted(self.cells, [group * size, (group + 1) * size])
        levels = tuple(self.levels[i] for i in self.cells[first:last] - group * size)
        return LevelTable(levels, np.arange(len(levels)), 1)

    def used_only(self) -> "LevelTable":
        """Forget declared levels that no row has."""
        if len(self.cells) == self.groups * len(self.levels):
            return self
        used = tuple(self.levels[i] for i in np.unique(self.cells % len(self.levels)))
        return LevelTable(used, self._cells_among(used), self.groups)


class SharedLevels(LevelTable):
    """Levels that hold for every group, so that taking one group keeps them all."""

    def merge(self, other: LevelTable) -> LevelTable:
        return SharedLevels(**vars(super().merge(other)))

    def take(self, group: int) -> LevelTable:
        return self


@dataclass(frozen=True)
class LevelCounts:
    """How many rows each group has at each level, indexed by both, with -1 for missing."""

    levels: Levels
    counts: pd.Series
    groups: int
    declared: bool

    @classmethod
    def of(cls, labels: Labels, groups: Integers | None, count: int) -> "LevelCounts":
        factor = labels if labels.declared else sorted_factor(labels.codes, list(labels.levels))
        cells = pd.DataFrame({"group": 0 if groups is None else groups, "level": factor.codes})
        return cls(factor.levels, cells.value_counts(), count, labels.declared)

    def merge(self, other: "LevelCounts") -> "LevelCounts":
        levels = merge_levels([self.levels, other.levels])

        def recoded(part: LevelCounts) -> pd.Series:
            places = dict(enumerate(match_levels(part.levels, levels)))
            return part.counts.rename(places, level="level")

        counts = pd.concat(map(recoded, [self, other])).groupby(level=["group", "level"]).sum()
        return replace(self, levels=levels, counts=counts)

    def take(self, group: int) -> "LevelCounts":
        own = self.counts[self.counts.index.get_level_values("group") == group]
        return replace(self, counts=own.rename({group: 0}, level="group"), groups=1)

    def by_group(self) -> Iterator[tuple[Integers, Integers, int]]:
        """Yield each group's levels, their counts, and its rows. Declared levels may count 0."""
        owners, codes, counts = self.counts.sort_index().reset_index().to_numpy(dtype=int).T
        for start, stop in itertools.pairwise(np.searchsorted(owners, np.arange(self.groups + 1))):
            is_known = codes[start:stop] >= 0
            own, sizes = codes[start:stop][is_known], counts[start:stop][is_known]
            if self.declared:
                own, sizes = np.arange(len(self.levels)), np.bincount(own, sizes, len(self.levels))
            yield own, sizes, counts[start:stop].sum()


def observe_levels(
    labels: Labels, rows: Booleans | None = None, groups: Integers | None = None, count: int = 1
) -> LevelTable:
    """Find the levels that each of `count` groups has among `rows`, in R's order."""
    size, cells = len(labels.levels), labels.codes
    if groups is not None:
        cells = np.where(cells < 0, -1, groups * size + cells)
    cells = _distinct(cells if rows is None else cells[rows], count * size)
    table = _within_limit(LevelTable(labels.levels, cells, count))
    return table if labels.declared else _sorted(table.used_only())


def _within_limit(table: LevelTable) -> LevelTable:
    if len(table.cells) > MAX_COLUMNS and (most := table.counts.max()) > MAX_COLUMNS:
        raise ExpressionError(
            f"There are at least {most:,} levels, and a design may have {MAX_COLUMNS:,} columns. "
            "If it is an ID, leave it out. If it holds numbers, convert it with `pd.to_numeric`."
        )
    return table


def _distinct(cells: Integers, size: int) -> Integers:
    """Return the distinct values among `cells`, which lie in range(-1, size), without -1."""
    if size > DENSE_CELLS:
        return np.unique(cells[cells >= 0])
    seen = np.zeros(size + 1, dtype=bool)
    # The first rows usually have every level, which saves reading the others.
    for chunk in (cells[:4096], cells[4096:]):
        if not seen[:-1].all():
            seen[chunk] = True
    return np.flatnonzero(seen[:-1])


def _sorted(table: LevelTable) -> LevelTable:
    order = sorted_factor(np.arange(len(table.levels)), list(table.levels))
    owners, level = np.divmod(table.cells, max(len(table.levels), 1))
    cells = np.unique(owners * len(order.levels) + order.codes[level])
    return LevelTable(order.levels, cells, table.groups)
