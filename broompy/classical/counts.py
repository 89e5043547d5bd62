"""Tables of counts: reading them, and what independence expects of them."""

import string
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from broompy.classical import samples
from broompy.frames.columns import as_numbers
from broompy.frames.sources import as_frame, is_table
from broompy.frames.typing import Floats


@dataclass(frozen=True, eq=False)
class Counts:
    """Counts in one dimension or two. A dimension without a name or labels has None.

    `shares` are the probabilities that a one-way table is tested against.
    """

    observed: Floats
    names: tuple[Hashable, ...]
    labels: tuple[Sequence[Any] | None, ...]
    data_name: str = "x"
    shares: Floats | None = None

    @cached_property
    def expected(self) -> Floats:
        total = self.observed.sum()
        if self.shares is not None:
            return total * self.shares
        return self.observed.sum(axis=1, keepdims=True) * self.observed.sum(axis=0) / total

    def residuals(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return (self.observed - self.expected) / np.sqrt(self.expected)

    def standardised_residuals(self) -> Floats:
        if self.shares is not None:
            left = 1 - self.shares
        else:
            shares = self.observed / self.observed.sum()
            left = (1 - shares.sum(axis=1, keepdims=True)) * (1 - shares.sum(axis=0))
        with np.errstate(divide="ignore", invalid="ignore"):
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


def read_counts(x: Any, y: Any, data: Any, *, keep_unused: bool = False) -> Counts:
    """Take a table of counts as it is, or cross-tabulate two variables."""
    if call := samples.formula_call(x, y, data):
        variables = samples.formula_variables(*call, (2,), "`~ a + b`", response=False)
    elif y is not None:
        variables = samples.matched(x, y)
    else:
        return table_of_counts(x)
    first, second = (variable.factor() for variable in variables)
    # Shifted by one, so that missing values fill a first row and column.
    shape = (len(first.levels) + 1, len(second.levels) + 1)
    if shape[0] * shape[1] > 100_000_000:
        raise ValueError(
            f"`{variables[0].name}` and `{variables[1].name}` have {shape[0] - 1:,} and "
            f"{shape[1] - 1:,} distinct values, too many to tabulate. Group them, as by `pd.cut`."
        )
    cells = first.codes.astype(np.intp)
    cells *= shape[1]
    cells += second.codes
    cells += shape[1] + 1
    table = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)[1:, 1:]
    labels = []
    for axis, (variable, factor) in enumerate(zip(variables, (first, second), strict=True)):
        kept = np.flatnonzero(table.any(axis=1 - axis) | (keep_unused and factor.declared))
        if len(kept) < 2:
            raise ValueError(f"`{variable.name}` must have at least 2 levels in complete rows.")
        table = table.take(kept, axis)
        labels.append([factor.levels[code] for code in kept])
    names = tuple(variable.name for variable in variables)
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
    if not (observed.min() >= 0 and observed.max() < np.inf):
        raise ValueError(
            "Every count in `x` must be finite and at least 0. If a missing one means that "
            "there were none, use `.fillna(0)`."
        )
    if axes is None:
        return Counts(observed, (None,) * observed.ndim, (None,) * observed.ndim)
    if observed.ndim == 2:
        _refuse_totals(observed, axes)
    names = tuple(axis.name for axis in axes)
    named = " and ".join(str(name) for name in names if name is not None)
    return Counts(observed, names, tuple(axes), named or "x")


def _numbers(x: Any) -> Floats:
    values = np.asarray(x)
    if values.dtype.kind in "fiu":
        return values.astype(np.float64)
    try:
        numbers = as_numbers(pd.Series(values.ravel()), "x")
    except TypeError:
        numbers = None
    if numbers is None or values.dtype.kind != "O":
        raise TypeError(
            "`x` must hold counts. To count labels, use `.value_counts()` or `pd.crosstab`; "
            "if a column of `x` names its rows, use `.set_index()`."
        )
    return numbers.reshape(values.shape)


def _refuse_totals(observed: Floats, axes: list[pd.Index]) -> None:
    for axis, table in zip(axes, (observed, observed.T), strict=True):
        is_sum = len(table) > 2 and (table[-1] == table[:-1].sum(axis=0)).all()
        if is_sum and str(axis.get_level_values(0)[-1]).casefold() in ("all", "total", "sum"):
            raise ValueError(
                f"`{axis[-1]}` in `x` holds totals, which would be counted twice. "
                "Drop it, or build the table with `margins=False`."
            )


def whole_counts(values: Floats, argument: str = "x") -> Floats:
    """Return counts that are whole numbers but for rounding error."""
    whole = values.round()
    if not (abs(values - whole) <= 1e-7).all():
        raise ValueError(f"`{argument}` must hold whole numbers for an exact or simulated test.")
    return whole
