"""What a formula learns from data: levels, means, ranges and quantiles, per group.

Each is a small fact. Facts from separate partitions merge, and a stored fact is replayed on
any later rows, so the same code serves memory, groups, streams and new data.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from broompy.arguments import plural
from broompy.formula.level_tables import LevelTable, SharedLevels, observe_levels
from broompy.formula.terms import MAX_COLUMNS
from broompy.formula.values import (
    ExpressionError,
    Labels,
    Matrix,
    Numbers,
    PerRow,
    Value,
    from_series,
    infinite_rows,
    is_packed,
    numbers,
    to_labels,
)
from broompy.frames.columns import kind_of, time_zone
from broompy.frames.tables import column
from broompy.frames.text_checks import warn_of_near_misses
from broompy.frames.typing import Booleans, Floats, Integers

# Bases are held whole, unlike the design. Past WIDE_BASES columns they may fill only 2 GB.
WIDE_BASES = 100
MAX_BASIS_CELLS = 2**28

NAIVE, ZONED = "dates without a time zone", "dates with a time zone"
_CONVERSIONS = {
    "numbers": "Give numbers in the same unit, as `.dt.year` or `.dt.days` makes them",
    "durations": "Convert it with `pd.to_timedelta`, naming the `unit` of any numbers",
    NAIVE: "Convert it with `pd.to_datetime`, naming the `format` of any numbers",
    ZONED: "Convert it with `pd.to_datetime` and `.dt.tz_localize({zone!r})`",
}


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
class ColumnKind:
    """What a column held in a fit, so that new rows are read in the same way or refused.

    `holds` is in words, for messages. `suffixes` name the columns of a matrix.
    """

    holds: str
    zone: Any = None
    ordered: bool = False
    suffixes: tuple[str, ...] = ()

    @classmethod
    def of(cls, value: PerRow) -> Self:
        if isinstance(value, Matrix):
            return cls("a matrix", suffixes=value.suffixes)
        if isinstance(value, Labels):
            return cls("text" if value.is_text else "categories", ordered=value.ordered)
        source = value.source
        assert source is not None
        if (kind := kind_of(source)) != "date":
            return cls("durations" if kind == "duration" else "numbers")
        zone = time_zone(source)
        if source.dtype == object:
            zone = getattr(source.dropna().iloc[0], "tzinfo", None)
        return cls(NAIVE if zone is None else ZONED, zone)

    def take(self, group: int) -> Self:
        return self

    def read(self, values: pd.Series) -> PerRow:
        if self.suffixes:
            return self._matrix(values)
        value = from_series(values)
        found = ColumnKind.of(value)
        if found == self:
            return value
        if isinstance(value, Matrix) or (self._excludes(found) and values.notna().any()):
            way_out = _CONVERSIONS.get(self.holds, "Give labels").format(zone=str(self.zone))
            if {self.holds, found.holds} == {NAIVE, ZONED}:
                way_out = f"Use `.dt.tz_localize({self.zone and str(self.zone)!r})`"
            raise ExpressionError(
                f"`{values.name}` held {self.holds} in the fit, but has {found.holds} here. "
                f"{way_out}."
            )
        if self.holds == "categories":
            return replace(to_labels(value), is_text=False, keeps_unused=True, ordered=self.ordered)
        if isinstance(value, Labels):
            return replace(value, is_text=True, keeps_unused=False, ordered=False)
        if self.zone is not None and time_zone(values) is not None:
            return Numbers(value.values, source=values.dt.tz_convert(self.zone))
        return value

    def _excludes(self, found: "ColumnKind") -> bool:
        """Labels and numbers may stand for each other, as 4 and "4" are one level."""
        if self.holds in ("text", "categories") or self.holds == found.holds:
            return False
        return self.holds != "numbers" or found.holds not in ("text", "categories")

    def _matrix(self, values: pd.Series) -> Matrix:
        width = len(self.suffixes)
        if is_packed(values) and (matrix := Matrix.unpacked(values)).suffixes == self.suffixes:
            return matrix
        cells = values.tolist()
        if any(np.shape(row) != (width,) for row in cells):
            raise ExpressionError(
                f"`{values.name}` was a matrix of {plural(width, 'column')} in the fit. "
                f"Put a row of it in each cell, as in `newdata.assign({values.name}=list(matrix))`."
            )
        return Matrix(Matrix.of(pd.DataFrame(cells, columns=range(width))).values, self.suffixes)


@dataclass
class Scope:
    """The rows being evaluated, and the facts known so far.

    `groups` holds each row's group, or is None for a single model. When the rows are one
    partition of many, a new fact goes to `wanted` instead of being used at once. Where it
    `allows_unseen` levels, they become missing values.
    """

    frame: pd.DataFrame
    env: dict[str, Any] = field(default_factory=dict)
    facts: Facts = field(default_factory=dict)
    groups: Integers | None = None
    group_count: int = 1
    is_partition: bool = False
    allows_unseen: bool = False
    takes_env: bool = True
    _kinds: Facts = field(default_factory=dict)
    wanted: Facts = field(default_factory=dict)
    _compared: dict[str, tuple[set[object], set[str]]] = field(default_factory=dict)
    _basis_widths: dict[str, int] = field(default_factory=dict)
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

    def column(self, name: str) -> PerRow:
        """Read a column. In new rows it must hold what it held in the fit."""
        values, key = column(self.frame, name), (f"column: {name}", 0)
        if key in self.facts:
            return self.facts[key].read(values)
        value = from_series(values)
        self._kinds[key] = ColumnKind.of(value)
        return value

    @property
    def learned(self) -> Facts:
        """The facts, and the kind of each column that was read."""
        return self.facts | self._kinds

    def note_comparison(self, labels: Value, words: Value) -> None:
        if isinstance(labels, Labels) and isinstance(words, tuple):
            levels, named = self._compared.setdefault(self._subject, (set(), set()))
            levels.update(labels.levels)
            named.update(words)

    def check_comparisons(self, excused: str = "") -> None:
        """Warn where `g == "Yes"` passed over "Yes ", unless the variable is `excused`."""
        for subject in sorted(self._compared.keys() - {excused}):
            warn_of_near_misses(subject, *self._compared[subject])

    def reserve(self, width: int) -> None:
        """Refuse a basis of `width` columns before it is made, if the formula's are too many."""
        self._basis_widths[self._subject] = width
        total, rows = sum(self._basis_widths.copy().values()), len(self.frame)
        if total > MAX_COLUMNS or (total > WIDE_BASES and total * rows > MAX_BASIS_CELLS):
            raise ExpressionError(
                f"Matrix terms like this would have {total:,} columns of {rows:,} rows. The "
                f"limits are {MAX_COLUMNS:,} columns and {MAX_BASIS_CELLS:,} values. Lower the "
                "degree or `df`."
            )

    def spread(self, per_group: Any) -> Any:
        """Line up an array with one entry per group against the rows."""
        return (
            per_group[0] if self.groups is None or len(per_group) == 1 else per_group[self.groups]
        )

    def members(self) -> dict[Any, Integers]:
        """Return the positions of each group's rows."""
        if self.groups is None or not len(self.groups):
            return {0: np.arange(len(self.frame))}
        return pd.Series(self.groups).groupby(self.groups).indices

    def per_row(self, value: Value) -> Floats:
        """Return numbers with one entry per row, repeating a single constant."""
        values = numbers(value).values
        if values.ndim == 1:
            return values
        if values.shape[1] != 1:
            raise ExpressionError(f"This has {values.shape[1]} values, not one, or one per row.")
        return np.broadcast_to(self.spread(values[:, 0]), len(self.frame))

    def finite(self, value: Value) -> Floats:
        """Return `per_row` numbers to learn from, where one infinite value would spoil all."""
        values = self.per_row(value)
        if (infinite := np.isinf(values)).any():
            raise ExpressionError(f"Its argument {infinite_rows(infinite, self.frame.index)}")
        return values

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
        return self.fact(lambda: Totals(self._quantiles(x, probabilities), np.add)).values

    def _quantiles(self, x: Floats, probabilities: Floats) -> Floats:
        known = ~np.isnan(x)
        if self.groups is None:
            ordered, sizes = np.sort(x), known.sum(keepdims=True)
        else:
            ordered = x[known][np.lexsort((x[known], self.groups[known]))]
            sizes = np.bincount(self.groups[known], minlength=self.group_count)
        # Ranks count from 1 within each group. A group without values reads the NaN at the end.
        ordered = np.append(ordered, np.nan)
        before = np.where(sizes > 0, sizes.cumsum() - sizes - 1, len(ordered) - 2)[:, None]
        rank = 1 + np.maximum(sizes[:, None] - 1, 0) * probabilities
        low = ordered[before + np.floor(rank).astype(int)]
        high = ordered[before + np.ceil(rank).astype(int)]
        share = rank % 1
        return np.where(low == high, low, (1 - share) * low + share * high)

    def levels(self, labels: Labels, rows: Booleans | None = None) -> LevelTable:
        """Return the levels that each group has among `rows`."""
        return self.fact(lambda: observe_levels(labels, rows, self.groups, self.group_count))

    def shared_levels(self, labels: Labels, used_only: bool) -> LevelTable:
        """Return the levels of all groups together, with or without those that no row has."""

        def observe() -> LevelTable:
            levels = observe_levels(labels).used_only().levels if used_only else labels.levels
            return SharedLevels(levels, np.arange(len(levels)), 1)

        return self.fact(observe)

    def constants(self, per_group: Floats) -> Numbers:
        return Numbers(per_group.reshape(self.group_count, -1))
