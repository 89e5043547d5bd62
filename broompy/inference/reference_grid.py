"""The reference grid: every combination of a model's levels, with its covariates at their means."""

import math
import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing, suggest
from broompy.formula.model_frame import OFFSET
from broompy.formula.values import Matrix, is_packed
from broompy.frames.columns import as_factor, as_numbers, kind_of
from broompy.frames.levels import Levels, level_label, match_levels, merge_levels
from broompy.frames.typing import Floats, Integers
from broompy.inference.combinations import CELLS_AT_ONCE, MOST_NUMBERS, shifted
from broompy.models.base import Model
from broompy.models.binding import Binding

MOST_CELLS = 1_000_000


@dataclass(frozen=True)
class Spread:
    """What the rows used say of one column. Those of partitions merge.

    `levels` is None for a covariate with more than two values. `first` has one of its values. A
    matrix from `env` has a `total` for each of its columns.
    """

    first: pd.Series
    levels: Levels | None
    is_factor: bool
    count: int = 0
    total: Any = 0
    low: float = math.inf
    high: float = -math.inf

    @classmethod
    def of(cls, values: pd.Series, is_factor: bool) -> "Spread":
        first = values.iloc[:1].reset_index(drop=True)
        if is_packed(values):
            return cls(first, None, False, len(values), Matrix.unpacked(values).values.sum(axis=1))
        if is_factor or kind_of(values) in ("text", "factor", "logical"):
            return cls(first, _levels_in(values), True)
        numbers = as_numbers(values, values.name)
        low, high = numbers.min(initial=math.inf), numbers.max(initial=-math.inf)
        has_two = all(((part == low) | (part == high)).all() for part in (numbers[:99], numbers))
        levels = _levels_in(values) if has_two else None
        return cls(first, levels, False, len(numbers), numbers.sum(), low, high)

    def merge(self, later: "Spread") -> "Spread":
        if not (len(self.first) and len(later.first)):
            return self if len(self.first) else later
        levels = self.levels and later.levels and merge_levels([self.levels, later.levels])
        levels = levels if self.is_factor or len(levels or ()) <= 2 else None
        sums = self.count + later.count, self.total + later.total
        ends = min(self.low, later.low), max(self.high, later.high)
        return Spread(self.first, levels, self.is_factor, *sums, *ends)

    @property
    def range(self) -> float:
        """What the step of a derivative is a share of."""
        if is_packed(self.first):
            raise ValueError(
                f"`{self.first.name}` is a matrix, so it has no slope. Put its columns in the data."
            )
        return (self.high - self.low) or 1

    def column(self, values: Sequence[Any]) -> pd.Series:
        """Return values in a column that the formula reads as it read the data's."""
        if kind_of(self.first) != "factor":
            return pd.Series(values, name=self.first.name)
        is_ordered = getattr(self.first.dtype, "ordered", False)
        return pd.Series(pd.Categorical(values, self.levels, is_ordered), name=self.first.name)

    def mean(self) -> pd.Series:
        if is_packed(self.first):
            means = Matrix(self.total[:, None] / self.count, Matrix.unpacked(self.first).suffixes)
            return means.packed(self.first.index)
        if kind_of(self.first) == "number":
            return pd.Series([self.total / self.count], name=self.first.name)
        return shifted(self.first, self.total / self.count - as_numbers(self.first, "")[0])


def _levels_in(values: pd.Series) -> Levels:
    factor = as_factor(values)
    counts = np.bincount(factor.codes[factor.codes >= 0], minlength=len(factor.levels))
    return tuple(level for level, count in zip(factor.levels, counts, strict=True) if count)


def spreads_of(model: Model) -> dict[str, Spread]:
    """Describe every column that a prediction reads, in one pass."""
    design = model.design
    inputs = dict.fromkeys(design.columns_of(design.offsets), False) | model.inputs
    inputs = {name: inputs[name] for name in dict.fromkeys([*model.inputs, *inputs])}

    def describe(binding: Binding) -> dict[str, Spread]:
        used = binding.used(list(inputs))
        return {name: Spread.of(used[name], is_factor) for name, is_factor in inputs.items()}

    return model.sample.reduce(describe, lambda a, b: {name: a[name].merge(b[name]) for name in a})


def check_variables(option: str, names: Sequence[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            hint = suggest(name, known) or f" It reads {listing(known, most=10) or 'none'}."
            raise ValueError(f"`{option}` names `{name}`, which is no column of the model.{hint}")


@dataclass(frozen=True)
class Grid:
    """Every combination of some columns' values. Cells are numbered with the first axis fastest."""

    axes: Mapping[str, pd.Series]

    def __len__(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def only(self, names: Iterable[str]) -> "Grid":
        return Grid({name: self.axes[name] for name in names})

    def places(self, names: Iterable[str], cells: Integers) -> Integers:
        """Return the numbers that cells have in the grid of only these axes."""
        strides = dict(zip(self.axes, np.cumprod([1, *map(len, self.axes.values())]), strict=False))
        places, stride = np.zeros_like(cells), 1
        for name in names:
            if (size := len(self.axes[name])) > 1:
                places += cells // strides[name] % size * stride
                stride *= size
        return places

    def frame(self, cells: Integers) -> pd.DataFrame:
        columns = {name: v.array.take(self.places([name], cells)) for name, v in self.axes.items()}
        return pd.DataFrame(columns, pd.RangeIndex(len(cells)))


def reference_grid(spreads: Mapping[str, Spread], at: Mapping[str, Any]) -> Grid:
    """Each column takes its levels, its mean, or the values given."""
    check_variables("at", list(at), [name for name in spreads if name != OFFSET])
    asked = {n: v if pd.api.types.is_list_like(v) else [v] for n, v in at.items()}
    _check_size({n: len(asked.get(n, spread.levels or [0])) for n, spread in spreads.items()})
    axes = {}
    for name, spread in spreads.items():
        if name not in at:
            axes[name] = spread.column(spread.levels) if spread.levels else spread.mean()
            continue
        given = pd.Series(asked[name], name=name)
        if not len(given) or given.hasnans or given.duplicated().any():
            raise ValueError(f"`at` must give `{name}` distinct values, with none missing.")
        if spread.levels and spread.is_factor and not _is_measurement(spread, given):
            positions = match_levels(given.tolist(), spread.levels)
            if (positions < 0).any():
                raise ValueError(
                    f"`at` gives `{name}` the level {listing(given[positions < 0])}, which the "
                    f"model didn't see. It has {listing(map(level_label, spread.levels), most=10)}."
                )
            given = spread.column([spread.levels[position] for position in positions])
        axes[name] = given.reset_index(drop=True)
    return Grid(axes)


def _check_size(sizes: Mapping[str, int]) -> None:
    if (cells := math.prod(sizes.values())) > MOST_CELLS:
        widest = sorted(sizes, key=lambda name: -sizes[name])
        crossed = listing((f"{sizes[name]:,} of `{name}`" for name in widest), form="{}")
        raise ValueError(
            f"The reference grid would have {cells:,} cells, and the limit is {MOST_CELLS:,}: it "
            f"crosses {crossed}. Choose fewer values with `at=`."
        )


def _is_measurement(spread: Spread, given: pd.Series) -> bool:
    """Any number suits a column that the formula cuts, or makes a factor and then checks."""
    return kind_of(spread.first) == kind_of(given) == "number"


def frequencies(model: Model, grid: Grid, factors: Collection[str]) -> Floats:
    """Return, for each cell, the total weight of the rows used with its levels of `factors`."""
    size = len(grid.only(factors))

    def count(binding: Binding) -> Floats:
        places, used = np.zeros(len(binding.model_frame), np.intp), binding.used(list(factors))
        for name in reversed(used.columns):
            factor, levels = as_factor(used[name]), grid.axes[name].tolist()
            codes = match_levels(factor.levels, levels)
            # A level that `at` left out keeps its row's place below zero.
            places = places * len(levels) + np.where(codes < 0, -size, codes)[factor.codes]
        return np.bincount(places.clip(-1) + 1, binding.vector("weights"), size + 1)[1:].astype(
            float
        )

    counts = model.sample.reduce(count, operator.add) if factors else np.ones(1)
    return counts[grid.places(factors, np.arange(len(grid)))]


def average(
    lines_at: Callable[[pd.DataFrame], Floats],
    grid: Grid,
    kept: Collection[str],
    shares: Floats,
    width: int,
) -> tuple[Integers, Floats]:
    """Sum the shares of the `width` numbers that `lines_at` gives for each cell.

    Return the cells of the grid of `kept` in which anything has a share, and the sums for each.
    """
    cells = np.flatnonzero(shares)
    places, owners = np.unique(grid.places(kept, cells), return_inverse=True)
    if len(places) * width > MOST_NUMBERS:
        raise ValueError(
            f"{len(places):,} means are too many: means times coefficients may be "
            f"{MOST_NUMBERS:,} at most. Name fewer variables, or choose levels with `at=`."
        )
    order, step = np.argsort(owners, kind="stable"), max(CELLS_AT_ONCE // width, 1)
    sums = np.zeros((len(places), width))
    for block in np.split(order, range(step, len(order), step)):
        lines = lines_at(grid.frame(cells[block])) * shares[cells[block], None]
        firsts = np.flatnonzero(np.diff(owners[block], prepend=-1))
        sums[owners[block][firsts]] += np.add.reduceat(lines, firsts)
    return places, sums
