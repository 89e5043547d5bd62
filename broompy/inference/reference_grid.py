"""The reference grid: every combination of a model's levels, with its covariates at their means."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing, suggest
from broompy.formula.recipe import OFFSET
from broompy.frames.columns import as_factor, as_numbers, kind_of
from broompy.frames.groups import find_groups, group_by_columns
from broompy.frames.levels import Levels, level_label, match_levels, merge_levels
from broompy.frames.typing import Floats
from broompy.inference.combinations import CELLS_AT_ONCE, Combinations, shifted
from broompy.models.base import Model
from broompy.models.binding import Binding

MOST_CELLS = 1_000_000


@dataclass(frozen=True)
class Spread:
    """What the rows used say of one column. Those of partitions merge.

    `levels` is None for a covariate with more than two values. `first` has one of its values.
    """

    first: pd.Series
    levels: Levels | None
    is_factor: bool
    count: int = 0
    total: float = 0
    low: float = math.inf
    high: float = -math.inf

    @classmethod
    def of(cls, values: pd.Series, is_factor: bool) -> "Spread":
        first = values.iloc[:1].reset_index(drop=True)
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

    def column(self, values: Sequence[Any]) -> pd.Series:
        """Return values in a column that the formula reads as it read the data's."""
        if kind_of(self.first) != "factor":
            return pd.Series(values, name=self.first.name)
        is_ordered = getattr(self.first.dtype, "ordered", False)
        return pd.Series(pd.Categorical(values, self.levels, is_ordered), name=self.first.name)

    def mean(self) -> pd.Series:
        if kind_of(self.first) == "number":
            return pd.Series([self.total / self.count], name=self.first.name)
        return shifted(self.first, self.total / self.count - as_numbers(self.first, "")[0])


def _levels_in(values: pd.Series) -> Levels:
    factor = as_factor(values)
    counts = np.bincount(factor.codes[factor.codes >= 0], minlength=len(factor.levels))
    return tuple(level for level, count in zip(factor.levels, counts, strict=True) if count)


def spreads_of(model: Model) -> dict[str, Spread]:
    """Describe every column that a prediction reads, in one pass."""
    recipe = model.design.recipe
    inputs = dict.fromkeys(recipe.columns_of(recipe.offsets), False) | model.inputs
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


def axes_of(spreads: Mapping[str, Spread], at: Mapping[str, Any]) -> dict[str, pd.Series]:
    """Return each column's values in the grid: its levels, its mean, or those given."""
    check_variables("at", list(at), [name for name in spreads if name != OFFSET])
    axes = {}
    for name, spread in spreads.items():
        if name not in at:
            axes[name] = spread.column(spread.levels) if spread.levels else spread.mean()
            continue
        given = pd.Series(at[name] if np.ndim(at[name]) else [at[name]], name=name)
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
    if (cells := math.prod(map(len, axes.values()))) > MOST_CELLS:
        widest = sorted(axes, key=lambda name: -len(axes[name]))
        sizes = listing((f"{len(axes[name]):,} of `{name}`" for name in widest), form="{}")
        raise ValueError(
            f"The reference grid would have {cells:,} cells, and the limit is {MOST_CELLS:,}: it "
            f"crosses {sizes}. Choose fewer values with `at=`."
        )
    return axes


def _is_measurement(spread: Spread, given: pd.Series) -> bool:
    """Any number suits a column that the formula cuts, or makes a factor and then checks."""
    return kind_of(spread.first) == kind_of(given) == "number"


def crossed(axes: Mapping[str, pd.Series], cells: Any = None) -> pd.DataFrame:
    """Return some or all cells of a grid, in which the first axis varies fastest."""
    shape = [len(values) for values in axes.values()]
    cells = np.arange(math.prod(shape)) if cells is None else cells
    codes = np.unravel_index(cells, shape, order="F") if shape else ()
    columns = {name: v.array.take(own) for (name, v), own in zip(axes.items(), codes, strict=True)}
    return pd.DataFrame(columns, pd.RangeIndex(len(cells)))


def frequencies(model: Model, axes: Mapping[str, pd.Series]) -> Floats:
    """Return the total weight of the rows used in each cell of these factors' grid."""
    cells = crossed(axes)

    def count(binding: Binding) -> Floats:
        groups = group_by_columns([values for _, values in binding.used(list(axes)).items()])
        totals = np.bincount(groups.codes, binding.vector("weights"), len(groups))
        places = find_groups(cells, groups.keys)
        return np.bincount(places[places >= 0], totals[places >= 0], len(cells)).astype(float)

    return model.sample.reduce(count, np.add) if axes else np.ones(1)


def average(
    model: Model, over: Mapping[str, pd.Series], kept: Mapping[str, pd.Series], weights: Floats
) -> Combinations:
    """Average the predictions over some axes, for each cell of the others.

    A model with several outcomes gives each one's mean, and they vary slowest.
    """
    inner, outer = len(weights), math.prod(map(len, kept.values()))
    lines, width = max(len(model.outcomes), 1), model.estimates.shape[1]
    sums = np.zeros((lines, outer, 1 + width))
    step = max(CELLS_AT_ONCE // (lines * (1 + width)), 1)
    for start in range(0, inner * outer, step):
        cells = np.arange(start, min(start + step, inner * outer))
        values, gradient = model.linearise(crossed({**over, **kept}, cells))
        if model.outcomes:
            is_estimable = Combinations(model, values[0], gradient).is_estimable
            values, slopes = model.means(np.where(is_estimable, values, np.nan))
            gradient = np.einsum("opr,rc->orpc", slopes, gradient).reshape(lines, -1, width)
        owners, places = np.divmod(cells, inner)
        rows = np.dstack([values, gradient.reshape(lines, -1, width)]) * weights[places, None]
        firsts = np.flatnonzero(np.diff(owners, prepend=-1))
        sums[:, owners[firsts]] += np.add.reduceat(rows, firsts, axis=1)
    sums = sums.reshape(-1, 1 + width) / weights.sum()
    return Combinations(model, sums[:, 0], sums[:, 1:])
