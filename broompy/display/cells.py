"""Spell values as the cells of a table. Numbers are rounded only here."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd

from broompy.display.grid import GridColumn
from broompy.frames.columns import as_numbers
from broompy.frames.typing import Floats

SIGNIFICANT_DIGITS = 4
P_VALUE_DECIMALS = 3
# A number too small for its column's decimals gets this many digits.
FEWEST_DIGITS = 2
# Below this, a number reads better with an exponent than with its zeros.
SMALLEST_PLAIN = 1e-6

_TOO_LARGE_FOR_DECIMALS = 1e15
_PRECISION = {2: 2.0**-10, 4: 2.0**-23, 8: 2.0**-52}  # of a float, by its size in bytes
_P_VALUE_NAME = re.compile(r"(^|[._ ])p[._ -]?val(ue)?s?($|[._ ])|^Pr?\(?>", re.IGNORECASE)
_WHOLE_PART = re.compile(r"^-?\d{4,}")


@dataclass(frozen=True)
class NumberFormat:
    """How to spell numbers: by `formatter`, or else to `signif` digits, or to `digits` decimals.

    With `keeps_small`, a number that those decimals would hide gets digits of its own.
    """

    digits: int
    keeps_small: bool = False
    signif: int | None = None
    big_mark: str = ""
    formatter: Callable[[Any], str] | None = None

    def cells(self, numbers: Floats, precision: float | None = None) -> list[str]:
        """Given the floats' `precision`, use fewer decimals where that loses nothing."""
        if self.formatter:
            return self.custom_cells(numbers.tolist())
        if self.signif:
            return self._marked([_significant(number, self.signif) for number in numbers.tolist()])
        places = _fewest_decimals(numbers, self.digits, precision) if precision else self.digits
        cells = fixed_cells(numbers, places)
        if self.keeps_small:
            for position in (np.abs(numbers) < 10.0**-places).nonzero()[0].tolist():
                if numbers[position]:
                    cells[position] = _significant(numbers[position], FEWEST_DIGITS)
        return self._marked(cells)

    def p_value_cells(self, p_values: Floats) -> list[str]:
        """Like `cells`, with "<0.001" for what is too small to show."""
        cells, decimals = self.cells(p_values), max(self.digits, 0)
        least = float(f"1e-{decimals}")
        if not self.formatter:
            for position in ((p_values >= 0) & (p_values < least)).nonzero()[0].tolist():
                cells[position] = f"<{least:.{decimals}f}"
        return cells

    def whole_cells(self, numbers: list[Any]) -> list[str]:
        """Spell integers, which may be too long for a float. Anything else is missing."""
        if self.formatter:
            return self.custom_cells(numbers)
        if self.digits < 0:
            numbers = [round(n, self.digits) if isinstance(n, int) else n for n in numbers]
        return self._marked([str(n) if isinstance(n, int) else "" for n in numbers])

    def custom_cells(self, values: list[Any]) -> list[str]:
        assert self.formatter
        return ["" if pd.isna(value) is True else str(self.formatter(value)) for value in values]

    def _marked(self, cells: list[str]) -> list[str]:
        def grouped(whole: re.Match[str]) -> str:
            return f"{int(whole[0]):,}".replace(",", self.big_mark)

        return [_WHOLE_PART.sub(grouped, cell) for cell in cells] if self.big_mark else cells


def columns_of(
    frame: pd.DataFrame,
    formats: Sequence[NumberFormat] | None = None,
    row_names: bool | None = None,
) -> list[GridColumn]:
    """Format each column, after the index unless that is just unnamed row numbers."""
    index, depth = frame.index, frame.columns.nlevels
    if row_names is None:
        row_names = index.name is not None or (len(index) > 0 and index.dtype.kind not in "iu")
    columns = []
    for level, name in enumerate(index.names if row_names else []):
        labels = labels_of(index.get_level_values(level))
        columns.append(GridColumn(("",) * (depth - 1) + (label_of(name),), labels))
    for position, (name, values) in enumerate(frame.items()):
        header = tuple(map(label_of, name)) if depth > 1 else (label_of(name),)
        form = formats[position] if formats else None
        columns.append(GridColumn(header, *_cells(values, form, is_p_value(name))))
    return columns


def is_p_value(name: object) -> bool:
    """Whether a column's name says that it holds p-values."""
    text = " ".join(map(str, name)) if isinstance(name, tuple) else str(name)
    return _P_VALUE_NAME.search(text) is not None


def label_of(value: Any) -> str:
    """Spell one value in full, or as "" if it is missing."""
    if isinstance(value, str):
        return value
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating):
        return f"{value:.15g}".replace("inf", "Inf")
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return value.date().isoformat()
    return str(value)


def labels_of(values: pd.Series | pd.Index) -> list[str]:
    """Spell each value in full. Times show only as much detail as any of them needs."""
    if values.dtype.kind == "M":
        return values.astype(str).where(values.notna(), "").tolist()
    items = values.tolist()
    return items if set(map(type, items)) == {str} else list(map(label_of, items))


def _cells(values: pd.Series, form: NumberFormat | None, p_values: bool) -> tuple[list[str], str]:
    dtype = values.dtype
    if dtype.kind == "f":
        numbers = as_numbers(values, values.name)
        if p_values:
            return (form or NumberFormat(P_VALUE_DECIMALS)).p_value_cells(numbers), "r"
        precision = _PRECISION.get(dtype.itemsize, _PRECISION[8])
        return form.cells(numbers, precision) if form else number_cells(numbers, precision), "r"
    items, whole = values.tolist(), form or NumberFormat(0)
    if dtype.kind in "iu":
        return whole.whole_cells(items), "r"
    types = set(map(type, items))
    is_numeric = dtype.kind == "m" or (dtype.kind != "b" and pd.api.types.is_numeric_dtype(dtype))
    if types == {str} and not whole.formatter:
        return items, "l"
    cells = whole.custom_cells(items) if whole.formatter else labels_of(values)
    if dtype != np.dtype(object):
        return cells, "r" if is_numeric else "l"
    if not whole.formatter:  # Such a column may mix numbers with text.
        floats = {i: x for i, x in enumerate(items) if isinstance(x, float | np.floating)}
        counts = {i: int(x) for i, x in enumerate(items) if pd.api.types.is_integer(x)}
        rounded, _ = _cells(pd.Series(floats, dtype=float), form, p_values)
        spelt = [*rounded, *whole.whole_cells(list(counts.values()))]
        for position, cell in zip([*floats, *counts], spelt, strict=True):
            cells[position] = cell
    numeric = ("floating", "integer", "mixed-integer-float", "decimal")
    return cells, "r" if pd.api.types.infer_dtype(values.dropna().to_numpy()) in numeric else "l"


def number_cells(numbers: Floats, precision: float = _PRECISION[8]) -> list[str]:
    """Give a column one number of decimals, enough for four digits."""
    most = _decimals_for(np.abs(numbers))
    places = _fewest_decimals(numbers, most, precision)
    cells = fixed_cells(numbers, places)
    if places == most:
        # A number far smaller than its neighbours takes its own form, rather than lose its digits.
        for position in np.flatnonzero(np.abs(numbers) < 10.0 ** (2 - places)).tolist():
            if float(cells[position]) != numbers[position]:
                cells[position] = f"{numbers[position]:.{SIGNIFICANT_DIGITS}g}"
    return cells


def _fewest_decimals(numbers: Floats, most: int, precision: float) -> int:
    """Go below `most` where that loses nothing, so that counts and measures show as recorded."""
    slack = 2 * precision
    # The first number alone rules out most candidates, and costs far less than the column.
    first = abs(float(numbers[0])) if len(numbers) else 0.0
    for places in range(most):
        if first < _TOO_LARGE_FOR_DECIMALS and abs(round(first, places) - first) > slack * first:
            continue
        sizes = np.abs(numbers[np.abs(numbers) < _TOO_LARGE_FOR_DECIMALS])
        if (np.abs(sizes.round(places) - sizes) <= slack * sizes).all():
            return places
    return most


def _decimals_for(sizes: Floats) -> int:
    """Enough for the smallest number, within 6 decimals and 9 digits in all."""
    sizes = sizes[(sizes >= 1e-4) & (sizes < _TOO_LARGE_FOR_DECIMALS)]
    if not sizes.size:
        return 0
    smallest, largest = (math.floor(math.log10(size)) for size in (sizes.min(), sizes.max()))
    return max(min(SIGNIFICANT_DIGITS - 1 - smallest, 8 - largest, 6), 0)


def fixed_cells(numbers: Floats, decimals: int) -> list[str]:
    """Give every number exactly `decimals` decimals, and never a sign to a zero."""
    if decimals < 0:
        numbers, decimals = numbers.round(decimals), 0
    cells = (f"%.{decimals}f " * len(numbers) % tuple(numbers.tolist())).split()
    zero = f"{0:.{decimals}f}"
    if f"-{zero}" in cells:
        cells = [zero if cell == f"-{zero}" else cell for cell in cells]
    for position in (~(np.abs(numbers) < _TOO_LARGE_FOR_DECIMALS)).nonzero()[0].tolist():
        number = numbers[position]
        cells[position] = f"{number:.{decimals}e}" if math.isfinite(number) else label_of(number)
    return cells


def _significant(number: float, digits: int) -> str:
    if not number or not math.isfinite(number):
        return label_of(number or 0)
    scientific = f"{number:.{digits - 1}e}"
    if not SMALLEST_PLAIN <= abs(number) < _TOO_LARGE_FOR_DECIMALS:
        return scientific
    decimals = digits - 1 - int(scientific.partition("e")[2])
    return f"{float(scientific):.{max(decimals, 0)}f}"
