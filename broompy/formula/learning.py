"""What a formula learns from data: levels, means, ranges and quantiles, per group.

Each is a small fact. Facts from separate partitions merge, and a stored fact is replayed on
any later rows, so the same code serves memory, groups, streams and new data.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from broompy.formula.terms import MAX_COLUMNS
from broompy.formula.values import ExpressionError, Labels, Numbers, Value, numbers
from broompy.frames.columns import sorted_factor
from broompy.frames.levels import Levels, match_levels, merge_levels
from broompy.frames.typing import Booleans, Floats, Integers

# Up to this many (group, level) cells, a dense table is quicker than sorting.
DENSE_CELLS = 2**22


class Fact(Protocol):
    def merge(self, other: Self) -> Self: ...
    def take(self, group: int) -> Self: ...


Known = TypeVar("Known", bound=Fact)
Facts = dict[tuple[str, int], Any]


class NotLearnedYet(Exception):
    """Evaluation must wait until a fact has been merged over all partitions."""


@dataclass(frozen=True)
class Totals:
    """A row of numbers per group, and the ufunc that combines two such rows."""

    values: Floats
    combine: np.ufunc

    def merge(self, other: "Totals") -> "Totals":
        return replace(self, values=self.combine(self.values, other.values))

    def take(self, group: int) -> "Totals":
        return replace(self, values=self.values[[group]])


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


def _within_limit(table: LevelTable) -> LevelTable:
    if len(table.cells) > MAX_COLUMNS and (most := table.counts.max()) > MAX_COLUMNS:
        raise ExpressionError(
            f"This has at least {most:,} levels, and a design may have {MAX_COLUMNS:,} columns. "
            "If it is an ID, leave it out. If it holds numbers, convert it with `pd.to_numeric`."
        )
    return table


def _distinct(cells: Integers, size: int) -> Integers:
    """Return the distinct values among `cells`, which lie in range(-1, size), without -1."""
    if size > DENSE_CELLS:
        return np.unique(cells[cells >= 0])
    seen = np.zeros(size + 1, dtype=bool)
    # The first rows usually have every level, which saves reading the others.
    for chunk in np.split(cells, [4096]):
        if not seen[:-1].all():
            seen[chunk] = True
    return np.flatnonzero(seen[:-1])


@dataclass
class Scope:
    """The rows being evaluated, and the facts known so far.

    `groups` holds each row's group, or is None for a single model. When the rows are one
    partition of many, a new fact goes to `wanted` instead of being used at once.
    """

    frame: pd.DataFrame
    env: dict[str, Any] = field(default_factory=dict)
    facts: Facts = field(default_factory=dict)
    groups: Integers | None = None
    group_count: int = 1
    is_partition: bool = False
    wanted: Facts = field(default_factory=dict)
    _subject: str = ""
    _asked: int = 0

    def about(self, subject: str) -> "Scope":
        """Return a scope that files its facts under `subject`, in the order they are asked for."""
        return replace(self, _subject=subject, _asked=0)

    def fact(self, observe: Callable[[], Known]) -> Known:
        key = (self._subject, self._asked)
        self._asked += 1
        if key not in self.facts:
            (self.wanted if self.is_partition else self.facts)[key] = observe()
            if self.is_partition:
                raise NotLearnedYet
        return self.facts[key]

    def spread(self, per_group: Any) -> Any:
        """Line up an array with one entry per group against the rows."""
        return (
            per_group[0] if self.groups is None or len(per_group) == 1 else per_group[self.groups]
        )

    def per_row(self, value: Value) -> Floats:
        """Return numbers with one entry per row, repeating a single constant."""
        values = numbers(value).values
        if values.ndim == 1:
            return values
        if values.shape[1] != 1:
            raise ExpressionError(f"This has {values.shape[1]} values, not one, or one per row.")
        return np.broadcast_to(self.spread(values[:, 0]), len(self.frame))

    def sums(self, *columns: Any) -> Floats:
        """Return each column's sum per group, leaving out NaN. Shape (columns, groups)."""

        def total(values: Floats) -> Floats:
            values = np.where(np.isnan(values), 0.0, values)
            if self.groups is None:
                return values.sum(keepdims=True)
            return np.bincount(self.groups, values, self.group_count).astype(float)

        return self.fact(lambda: Totals(np.column_stack([*map(total, columns)]), np.add)).values.T

    def extremes(self, x: Floats) -> tuple[Floats, Floats]:
        """Return each group's least and greatest value, leaving out NaN."""

        def greatest(values: Floats) -> Floats:
            found = np.full(self.group_count, -np.inf)
            if self.groups is None:
                return np.fmax(found, np.fmax.reduce(values, initial=-np.inf))
            np.fmax.at(found, self.groups, values)
            return found

        both = self.fact(lambda: Totals(np.column_stack([greatest(-x), greatest(x)]), np.fmax))
        return -both.values[:, 0], both.values[:, 1]

    def quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        """Return R's default quantiles, shaped (groups, probabilities), leaving out NaN."""
        if self.is_partition:
            raise ExpressionError(
                "Quantiles can't be learned exactly a partition at a time. Give the values "
                "yourself, as in `ns(x, knots = c(2, 5))`."
            )

        def observe() -> Totals:
            known = ~np.isnan(x)
            if self.groups is None:
                ordered, sizes = np.sort(x), known.sum(keepdims=True)
            else:
                ordered = x[known][np.lexsort((x[known], self.groups[known]))]
                sizes = np.bincount(self.groups[known], minlength=self.group_count)
            ordered = np.append(ordered, np.nan)
            position = 1 + (sizes[:, None] - 1) * probabilities
            before = np.where(sizes > 0, sizes.cumsum() - sizes - 1, len(ordered) - 2)[:, None]
            position[sizes == 0] = 1
            low, high = (ordered[before + f(position).astype(int)] for f in (np.floor, np.ceil))
            share = position % 1
            return Totals(np.where(low == high, low, (1 - share) * low + share * high), np.add)

        return self.fact(observe).values

    def levels(self, labels: Labels, rows: Booleans | None = None) -> LevelTable:
        """Return the levels that each group has among `rows`."""

        def observe() -> LevelTable:
            size, cells = len(labels.levels), labels.codes
            if self.groups is not None:
                cells = np.where(cells < 0, -1, self.groups * size + cells)
            cells = _distinct(cells if rows is None else cells[rows], self.group_count * size)
            table = _within_limit(LevelTable(labels.levels, cells, self.group_count))
            return table if labels.declared else _sorted(table.used_only())

        return self.fact(observe)

    def shared_levels(self, labels: Labels, used_only: bool) -> LevelTable:
        """Return the levels of all groups together, with or without those that no row has."""

        def observe() -> LevelTable:
            levels = labels.levels
            if used_only:
                levels = Scope(self.frame).levels(labels).used_only().levels
            return _Shared(levels, np.arange(len(levels)), 1)

        return self.fact(observe)

    def constants(self, per_group: Floats) -> Numbers:
        return Numbers(per_group.reshape(self.group_count, -1))


class _Shared(LevelTable):
    def merge(self, other: LevelTable) -> LevelTable:
        return _Shared(**vars(super().merge(other)))

    def take(self, group: int) -> LevelTable:
        return self


def _sorted(table: LevelTable) -> LevelTable:
    order = sorted_factor(np.arange(len(table.levels)), list(table.levels))
    owners, level = np.divmod(table.cells, max(len(table.levels), 1))
    cells = np.unique(owners * len(order.levels) + order.codes[level])
    return LevelTable(order.levels, cells, table.groups)
