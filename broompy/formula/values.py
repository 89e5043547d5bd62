"""What an expression in a formula can evaluate to."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from broompy.arguments import listing, plural
from broompy.conditions import FormulaError
from broompy.formula.contrast_matrices import Scheme
from broompy.frames.categories import are_intervals
from broompy.frames.columns import as_numbers, kind_of, unsorted_factor
from broompy.frames.levels import Factor
from broompy.frames.text_checks import not_numbers
from broompy.frames.typing import Booleans, Floats, Integers


class ExpressionError(Exception):
    """A fault in one call or operator. The evaluator adds where in the formula it is."""


@contextmanager
def as_expression_error() -> Iterator[None]:
    """Give a place in the formula to the refusals of code that knows of no formula."""
    try:
        yield
    except FormulaError:
        raise
    except ValueError as error:
        raise ExpressionError(str(error)) from None


@dataclass(frozen=True)
class Numbers:
    """Doubles with NaN for NA: a value per row, or constants like `c(1, 2)` and `mean(x)`.

    Constants have the shape (groups, count), with one row if all groups share them.
    `source` is the column that the values came from unchanged.
    """

    values: Floats
    logical: bool = False
    source: pd.Series | None = field(default=None, repr=False)

    @property
    def is_constant(self) -> bool:
        return self.values.ndim == 2

    @property
    def is_date(self) -> bool:
        return self.source is not None and kind_of(self.source) == "date"


@dataclass(frozen=True)
class Labels(Factor):
    """A label per row. Undeclared levels are in no order until a design sorts them.

    `is_text` marks R's character vectors. `keeps_unused` marks factors whose unused levels
    still count in `as.numeric`. `contrast` is the coding that `C` chose.
    """

    is_text: bool = False
    keeps_unused: bool = False
    contrast: Scheme | None = None


@dataclass(frozen=True)
class Matrix:
    """Several columns as the rows of `values`, with the suffixes of their names."""

    values: Floats
    suffixes: tuple[str, ...]

    @classmethod
    def numbered(cls, values: Floats) -> "Matrix":
        return cls(values, tuple(str(i + 1) for i in range(len(values))))

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Matrix":
        """Columns that have no labels of their own are numbered from 1, as in R."""
        try:
            values = table.to_numpy(dtype=float, na_value=np.nan).T
        except (TypeError, ValueError):
            raise ExpressionError("A matrix must hold numbers only.") from None
        if not len(values):
            raise ExpressionError("A matrix needs a column.")
        if table.columns.equals(pd.RangeIndex(len(values))):
            return cls.numbered(values)
        return cls(values, tuple(map(str, table.columns)))

    @classmethod
    def unpacked(cls, values: pd.Series) -> "Matrix":
        rows = pa.array(values)
        columns = [part.to_numpy(zero_copy_only=False) for part in rows.flatten()]
        return cls(np.array(columns), tuple(part.name for part in rows.type))

    def packed(self, index: pd.Index) -> pd.Series:
        """Return one column that holds the matrix, and so goes wherever the data's rows go."""
        rows = pa.StructArray.from_arrays([*map(np.array, self.values)], self.suffixes)
        return pd.Series(pd.arrays.ArrowExtensionArray(rows), index)


Words = tuple[str, ...]
PerRow = Numbers | Labels | Matrix
Value = PerRow | Words | None


def constant(*values: float, logical: bool = False) -> Numbers:
    return Numbers(np.array([values], dtype=float), logical)


def from_series(values: pd.Series) -> PerRow:
    if is_packed(values):
        return Matrix.unpacked(values)
    kind = kind_of(values)
    if kind not in ("text", "factor"):
        return Numbers(as_numbers(values, values.name), kind == "logical", values)
    factor = unsorted_factor(values)
    if are_intervals(factor.levels):
        factor, kind = replace(factor, ordered=False), "factor"
    return Labels(**vars(factor), is_text=kind == "text", keeps_unused=factor.declared)


def is_packed(values: pd.Series) -> bool:
    """Whether a column holds a matrix, as `Matrix.packed` makes it."""
    kind = getattr(values.dtype, "pyarrow_dtype", None)
    return isinstance(kind, pa.StructType) and {part.type for part in kind} == {pa.float64()}


def to_labels(value: Numbers | Labels) -> Labels:
    """Treat each distinct value as a level. A plain column keeps its integers and dates."""
    if isinstance(value, Labels):
        return value
    if value.logical:
        codes = np.where(np.isnan(value.values), -1, value.values).astype(np.int8)
        return Labels(codes, (False, True), declared=True)
    source = pd.Series(value.values, copy=False) if value.source is None else value.source
    return Labels(**vars(unsorted_factor(source)))


def to_array(value: PerRow, rows: Integers) -> Any:
    """Return some rows as a fresh plain array, with None for a missing label."""
    if isinstance(value, Labels):
        return np.array([*value.levels, None], dtype=object)[value.codes[rows]]
    return value.values.T[rows]


def numbers(value: Value) -> Numbers:
    if not isinstance(value, Numbers):
        hint = ""
        if isinstance(value, Labels):
            hint = " If the column holds numbers, convert it with `pd.to_numeric`."
        raise ExpressionError(f"This needs numbers, not {describe(value)}.{hint}")
    return value


def listed(value: Value, option: str) -> Floats:
    """Return an option's constants, shaped (groups or 1, count)."""
    if not isinstance(value, Numbers) or not value.is_constant:
        raise ExpressionError(f"`{option}` must be numbers like `c(1, 2)`, not {describe(value)}.")
    return value.values


def flag(value: Value, option: str) -> bool:
    if not isinstance(value, Numbers) or value.values.shape != (1, 1):
        raise ExpressionError(f"`{option}` must be TRUE or FALSE, not {describe(value)}.")
    return bool(value.values[0, 0])


def single(value: Value, option: str) -> float:
    if listed(value, option).size != 1:
        raise ExpressionError(f"`{option}` must be one number.")
    return float(listed(value, option).item())


def word(value: Value, option: str) -> str:
    if not isinstance(value, tuple) or len(value) != 1:
        raise ExpressionError(f"`{option}` must be one text in quotes, not {describe(value)}.")
    return value[0]


def whole(value: Value, option: str, lowest: int, highest: int) -> int:
    values = listed(value, option)
    if values.size != 1 or not lowest <= values.item() <= highest or values.item() % 1:
        raise ExpressionError(f"`{option}` must be a whole number from {lowest} to {highest:,}.")
    return int(values.item())


def describe(value: Value) -> str:
    match value:
        case Labels():
            kind = "text" if value.is_text else "a factor"
            shown = listing((not_numbers(value.levels) or value.levels)[:3], form="{!r}")
            return f"{kind} ({shown})" if shown else kind
        case Matrix():
            return "a matrix"
        case Numbers():
            return "constants" if value.is_constant else "a numeric column"
        case None:
            return "NULL"
    return f"the text {listing(value, form='{!r}')}"


def infinite_rows(infinite: Booleans, index: pd.Index) -> str:
    """Finish a sentence about a variable that is infinite on these rows."""
    return (
        f"is infinite in {plural(infinite.sum(), 'row')}, first at index "
        f"{index[infinite.argmax()]}. Drop those rows or make the values missing."
    )


TRUE, FALSE = constant(1, logical=True), constant(0, logical=True)
