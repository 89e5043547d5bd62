"""Tables of counts: reading them, and what independence expects of them."""

import math
import string
import sys
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import scipy

from broompy.arguments import check_count
from broompy.classical.variables import TestInput, TestVariable, formula_call, matched
from broompy.conditions import quietly
from broompy.frames.columns import as_numbers
from broompy.frames.levels import Levels, level_label
from broompy.frames.tables import as_frame, is_table
from broompy.frames.text_checks import check_spellings
from broompy.frames.typing import Floats

CountsInput: TypeAlias = TestInput | Mapping[Any, Any]
_MOST_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Counts:
    """Counts in one dimension or two. A dimension without a name or labels has None.

    `shares` are the probabilities that a one-way table is tested against.
    """

    observed: Floats
    names: tuple[Hashable, ...]
    labels: tuple[Levels | None, ...]
    data_name: str = "x"
    shares: Floats | None = None

    def __post_init__(self) -> None:
        for values in (self.observed, self.shares):
            if values is not None:
                values.flags.writeable = False

    @property
    def expected(self) -> Floats:
        total = self.observed.sum()
        if self.shares is not None:
            return total * self.shares
        return self.observed.sum(axis=1, keepdims=True) * self.observed.sum(axis=0) / total

    @quietly
    def residuals(self) -> Floats:
        return (self.observed - self.expected) / np.sqrt(self.expected)

    @quietly
    def standardised_residuals(self) -> Floats:
        if self.shares is not None:
            left = 1 - self.shares
        else:
            shares = self.observed / self.observed.sum()
            left = (1 - shares.sum(axis=1, keepdims=True)) * (1 - shares.sum(axis=0))
        return self.residuals() / np.sqrt(left)

    def axes(self) -> list[pd.Index]:
        """Each dimension's labels, with R's stand-ins (Var1; A, B, ...) where there are none."""
        distinct = len(set(self.names)) == len(self.names)
        return [
            pd.Index(
                [_letter(i) for i in range(size)] if labels is None else list(labels),
                name=name if distinct and name is not None else f"Var{number}",
                tupleize_cols=False,
            )
            for number, (name, labels, size) in enumerate(
                zip(self.names, self.labels, self.observed.shape, strict=True), 1
            )
        ]

    def labelled(self, values: Floats) -> pd.DataFrame | pd.Series:
        kind = pd.Series if values.ndim == 1 else pd.DataFrame
        return kind(values.copy(), *self.axes())


def _letter(position: int) -> str:
    return f"{string.ascii_uppercase[position % 26]}{position // 26 or ''}"


def read_counts(x: Any, y: Any, data: Any, subset: Any, *, keep_unused: bool = False) -> Counts:
    """Take a table of counts as it is, or count the labels of one variable or two."""
    if call := formula_call(x, y, data, subset):
        return _tabulated(call.shaped("`~ a + b`", 1, 2, response=False), keep_unused)
    return table_of_counts(x) if y is None else _tabulated(matched(x, y), keep_unused)


def _tabulated(variables: list[TestVariable], keep_unused: bool) -> Counts:
    keep_unused |= len(variables) == 1
    factors = [variable.factor(keep_unused) for variable in variables]
    names, sizes = tuple(v.name for v in variables), [len(f.levels) for f in factors]
    if math.prod(sizes) > max(_MOST_CELLS, len(factors[0])):
        raise ValueError(
            f"`{names[0]}` and `{names[-1]}` have {sizes[0]:,} and {sizes[-1]:,} distinct values, "
            "too many to tabulate. Group them, as by `pd.cut`, or use `cor_test` for numbers."
        )
    # Shifted by one, so that missing values fill a first row and column.
    shape, cells = [size + 1 for size in sizes], factors[0].codes.astype(np.intp) + 1
    if len(shape) == 2:
        cells = cells * shape[1] + factors[1].codes + 1
    table = np.bincount(cells, minlength=math.prod(shape)).reshape(shape)
    table = table[(slice(1, None),) * len(shape)]
    labels = []
    for axis, (name, factor) in enumerate(zip(names, factors, strict=True)):
        used = table.any(axis=1 - axis) if table.ndim == 2 else table > 0
        kept = np.flatnonzero(used | (keep_unused and factor.declared))
        if len(kept) < 2:
            raise ValueError(f"`{name}` must have at least 2 levels in complete rows.")
        table = table.take(kept, axis)
        labels.append(tuple(factor.levels[code] for code in kept))
    return Counts(table.astype(np.float64), names, tuple(labels), " and ".join(names))


def table_of_counts(x: Any) -> Counts:
    """Read a frame, a Series, a dict, an array or a list of counts."""
    if isinstance(x, dict):
        x = pd.DataFrame(x) if any(map(pd.api.types.is_list_like, x.values())) else pd.Series(x)
    if is_table(x):
        x = as_frame(x)
    axes = x.axes if isinstance(x, pd.DataFrame | pd.Series) else None
    observed = _numbers(x)
    if observed.ndim not in (1, 2) or not observed.size:
        raise ValueError(f"`x` must be a one-way or two-way table, not of shape {observed.shape}.")
    if len(wrong := observed[~np.isfinite(observed) | (observed < 0)]):
        raise ValueError(
            f"Every count in `x` must be finite and at least 0, not {wrong[0]:g}. If a missing "
            "one means that there were none, use `.fillna(0)`."
        )
    if axes is None:
        return Counts(observed, (None,) * observed.ndim, (None,) * observed.ndim)
    if observed.ndim == 2:
        _refuse_totals(observed, axes)
    names = tuple(axis.name for axis in axes)
    named = " and ".join(str(name) for name in names if name is not None)
    for number, axis in enumerate(axes):
        check_spellings(str(axis.name or "x"), axis.tolist())
        spelt = np.array(list(map(level_label, axis)))
        if len(set(spelt)) < len(set(axis)):  # Such as 7 and "7".
            sums = pd.DataFrame(observed.swapaxes(0, number)).groupby(spelt, sort=False).sum()
            observed = sums.to_numpy().reshape(-1, *observed.swapaxes(0, number).shape[1:])
            observed, axes[number] = observed.swapaxes(0, number), sums.index
    return Counts(observed, names, tuple(map(tuple, axes)), named or "x")


def _numbers(x: Any) -> Floats:
    values = np.asarray(x)
    if values.dtype.kind in "fiu":
        return values.astype(np.float64)
    cells = pd.Series(values.ravel().tolist(), dtype=object)
    if labels := [cell for cell in cells if isinstance(cell, str | bool)]:
        label = next((cell for cell in labels if not str(cell).isdecimal()), labels[0])
        raise TypeError(
            f"`x` must hold counts, not {label!r}. To count labels, use `.value_counts()` or "
            "`pd.crosstab`; if a column of `x` names its rows, use `.set_index()`."
        )
    return as_numbers(cells, "x").reshape(values.shape)


def _refuse_totals(observed: Floats, axes: list[pd.Index]) -> None:
    for axis, table in zip(axes, (observed, observed.T), strict=True):
        is_sum = len(table) > 2 and (table[-1] == table[:-1].sum(axis=0)).all()
        if is_sum and str(axis.get_level_values(0)[-1]).casefold() in ("all", "total", "sum"):
            raise ValueError(
                f"`{axis[-1]}` in `x` holds totals, which would be counted twice. "
                "Drop it, or build the table with `margins=False`."
            )


def whole_counts(values: Floats) -> Floats:
    """Return counts that are whole numbers but for rounding error."""
    if len(wrong := values[~(abs(values - values.round()) <= 1e-7)]):
        raise ValueError(f"An exact or simulated test needs whole numbers, not {wrong[0]:.15g}.")
    return values.round()


def simulated_p(
    counts: Counts, statistic: Callable[[Any], Any], replicates: Any, seed: Any
) -> tuple[float, str]:
    """Return how often a random table's statistic reaches ours, and R's words for the method.

    `statistic` gives a term for each cell of a stack of tables.
    """
    is_whole = isinstance(replicates, float) and replicates.is_integer()  # As R's `B = 1e4` is.
    replicates = check_count("B", int(replicates) if is_whole else replicates)
    table, random = whole_counts(counts.observed).astype(np.int64), np.random.default_rng(seed)
    threshold = statistic(table).sum() * (1 - 64 * sys.float_info.epsilon)
    reached, step = 0, max(_MOST_CELLS // table.size, 1)
    for start in range(0, replicates, step):
        size = min(step, replicates - start)
        if counts.shares is None:
            margins = scipy.stats.random_table(table.sum(axis=1), table.sum(axis=0))
            tables = margins.rvs(size, random_state=random)
        else:
            tables = random.multinomial(table.sum(), counts.shares / counts.shares.sum(), size)
        reached += int((statistic(tables).reshape(size, -1).sum(axis=1) >= threshold).sum())
    words = f" with simulated p-value\n\t (based on {replicates} replicates)"
    return (1 + reached) / (replicates + 1), words
