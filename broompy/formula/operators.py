"""R's operators inside calls: in doubles, with missing values propagating."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from broompy.formula.factors import as_factor, as_numeric, in_learned_order
from broompy.formula.learning import Scope
from broompy.formula.values import (
    ExpressionError,
    Labels,
    Matrix,
    Numbers,
    Value,
    constant,
    listed,
    numbers,
    to_labels,
)
from broompy.frames.columns import as_numbers, time_zone
from broompy.frames.levels import level_label, match_levels, sort_key
from broompy.frames.typing import Floats

MAX_SEQUENCE = 100_000


def _power(x: Floats, power: Floats) -> Floats:
    """NumPy has quick paths for squares and roots, but only if it sees a scalar."""
    is_repeated = power.strides == (0,) and len(x) > 0
    return x ** (power.item(0) if is_repeated else power)


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": _power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
}


def elementwise(
    scope: Scope, function: Callable[..., Any], *operands: Value, logical: bool = False
) -> Numbers:
    """Apply a NumPy function. Constants stay constants unless they meet a column."""
    values = [numbers(operand).values for operand in operands]
    if any(array.ndim == 1 for array in values):
        values = [scope.per_row(operand) for operand in operands]
    elif len({array.shape[1] for array in values} - {1}) > 1:
        raise ExpressionError("These lists of constants have different lengths.")
    return Numbers(np.asarray(function(*values), dtype=float), logical)


def by_column(scope: Scope, function: Callable[..., Value], *operands: Value) -> Value:
    """Apply a function of columns to each column of the matrices among its operands."""
    matrices = [operand for operand in operands if isinstance(operand, Matrix)]
    if not matrices:
        return function(*operands)
    if len({len(matrix.values) for matrix in matrices}) > 1:
        raise ExpressionError("These matrices have different numbers of columns.")
    results = [
        function(*(Numbers(x.values[i]) if isinstance(x, Matrix) else x for x in operands))
        for i in range(len(matrices[0].values))
    ]
    return Matrix(np.array([*map(scope.per_row, results)]), matrices[0].suffixes)


def prefix(scope: Scope, symbol: str, operand: Value) -> Value:
    if symbol == "!":
        return elementwise(scope, lambda x: 1 - _truth(x), operand, logical=True)
    if symbol == "(":
        return operand
    return infix(scope, "*", constant(-1 if symbol == "-" else 1), operand)


def infix(scope: Scope, symbol: str, left: Value, right: Value) -> Value:
    if symbol in _ARITHMETIC:
        return by_column(scope, lambda *x: elementwise(scope, _ARITHMETIC[symbol], *x), left, right)
    if symbol in ("==", "!=", "%in%"):
        scope.note_comparison(*((right, left) if isinstance(left, tuple) else (left, right)))
    if symbol in _COMPARISONS:
        return _compare(scope, symbol, left, right)
    if symbol == "%in%":
        return _is_among(left, right)
    if symbol == ":":
        return sequence(left, right, None)
    return elementwise(scope, _both if symbol[0] == "&" else _either, left, right, logical=True)


def index(scope: Scope, values: Value, at: Value) -> Value:
    """Pick by R's positions, from 1. Labels pick by the position of their level."""
    (choices,) = listed(values, "What is indexed")
    if isinstance(at, Labels):
        at = as_numeric(scope, as_factor(scope, at))

    def pick(positions: Floats) -> Floats:
        known = ~np.isnan(positions)
        if len(bad := positions[known & ~np.isin(positions, np.arange(len(choices)) + 1)]):
            raise ExpressionError(
                f"The index has the position {bad[0]:g}, and as in R the positions run from 1 to "
                f"{len(choices)}. Give a value for each level, and write codes as `factor(x)`."
            )
        return np.append(np.nan, choices)[np.where(known, positions, 0).astype(int)]

    if numbers(at).logical:
        raise ExpressionError("A flag is no position. Write `factor(x)` to pick by its level.")
    return elementwise(scope, pick, at)


def _truth(x: Floats) -> Floats:
    return np.abs(np.sign(x))


def _both(a: Floats, b: Floats) -> Floats:
    """FALSE settles the answer even beside NA."""
    return np.where((a == 0) | (b == 0), 0, _truth(a) * _truth(b))


def _either(a: Floats, b: Floats) -> Floats:
    return 1 - _both(1 - _truth(a), 1 - _truth(b))


def _compare(scope: Scope, symbol: str, left: Value, right: Value) -> Numbers:
    left, right = _dates_read(left, beside=right), _dates_read(right, beside=left)
    if not (isinstance(left, Numbers) and isinstance(right, Numbers)):
        if symbol not in ("==", "!="):
            left, right = _in_fitted_order(scope, left), _in_fitted_order(scope, right)
        left, right = _as_ranks(symbol, left, right)

    def compare(a: Floats, b: Floats) -> Floats:
        return np.where(np.isnan(a) | np.isnan(b), np.nan, _COMPARISONS[symbol](a, b))

    return elementwise(scope, compare, left, right, logical=True)


def _in_fitted_order(scope: Scope, value: Value) -> Value:
    """New rows may list an ordered factor's levels otherwise, or give them as text."""
    if isinstance(value, Labels) and value.ordered:
        return in_learned_order(scope, value, used_only=False)
    return value


def _dates_read(value: Value, beside: Value) -> Value:
    """Read text as a date when it is compared with a column of dates."""
    if isinstance(value, tuple) and isinstance(beside, Numbers) and beside.is_date:
        return read_dates(value, time_zone(beside.source))
    return value


def read_dates(words: tuple[str, ...], zone: Any = None) -> Numbers:
    try:
        dates = pd.Series([pd.to_datetime(word, format="ISO8601") for word in words])
        return constant(*as_numbers(dates.dt.tz_localize(zone) if zone else dates, "date"))
    except (ValueError, TypeError, AttributeError):
        raise ExpressionError(
            'Write a date as "2024-01-31". Convert a column in another form with `pd.to_datetime`.'
        ) from None


def _spellings(value: Value) -> list[str]:
    if isinstance(value, tuple):
        return list(value)
    if isinstance(value, Labels):
        return [level_label(level) for level in value.levels]
    value = numbers(value)
    if not value.is_constant or len(value.values) > 1:
        raise ExpressionError("A numeric column can't be compared with labels.")
    return [level_label(bool(x) if value.logical else x) for x in value.values[0] if x == x]


def _as_ranks(symbol: str, left: Value, right: Value) -> tuple[Numbers, Numbers]:
    """Replace the labels on both sides by their positions in one common order."""
    if symbol in ("==", "!="):
        left, right = _as_labels(left), _as_labels(right)
        order = list(dict.fromkeys([*_spellings(left), *_spellings(right)]))
    else:
        order = _order_of_labels(symbol, left, right)

    def ranks(side: Value) -> Numbers:
        found = match_levels(_spellings(side), order)
        positions = np.append(np.where(found < 0, np.nan, found), np.nan)
        if isinstance(side, Labels):
            return Numbers(positions[side.codes])
        return constant(*positions[: max(len(found), 1)])

    return ranks(left), ranks(right)


def _as_labels(value: Value) -> Value:
    """Beside text, R compares numbers by their spelling."""
    return to_labels(value) if isinstance(value, Numbers) and not value.is_constant else value


def _order_of_labels(symbol: str, left: Value, right: Value) -> list[str]:
    for side in (left, right):
        if isinstance(side, Labels) and not side.is_text:
            if not side.ordered:
                raise ExpressionError(f"`{symbol}` has no meaning for a factor that isn't ordered.")
            return _spellings(side)
    if isinstance(left, Numbers) or isinstance(right, Numbers):
        # R would sort the number as text, which puts 10 before 9.
        raise ExpressionError(
            f"`{symbol}` can't compare text with numbers. Remove the quotes, or convert the "
            "column with `pd.to_numeric`."
        )
    return sorted({*_spellings(left), *_spellings(right)}, key=sort_key)


def _is_among(left: Value, right: Value) -> Numbers:
    """Never NA, as in R: a missing value is among the choices only if they list NA."""
    right = _dates_read(right, beside=left)
    lists_missing = isinstance(right, Numbers) and bool(np.isnan(right.values).any())
    if isinstance(right, Labels) or (isinstance(right, Numbers) and not right.is_constant):
        raise ExpressionError("`%in%` needs constants on its right, like `c(1, 2)`.")
    left = _as_labels(left) if isinstance(right, tuple) else left
    if isinstance(left, Labels):
        found = np.append(match_levels(_spellings(left), _spellings(right)) >= 0, lists_missing)
        return Numbers(found[left.codes].astype(float), logical=True)
    x, choices = numbers(left).values, numbers(right).values
    if len(choices) > 1:
        raise ExpressionError("`%in%` needs the same constants in every group.")
    return Numbers((np.isin(x, choices) | (np.isnan(x) & lists_missing)).astype(float), True)


def sequence(start: Value, stop: Value, step: Value) -> Numbers:
    """R's `start:stop`, or `seq` with a step."""
    bounds = [numbers(value).values for value in (start, stop, step) if value is not None]
    if len(bounds) < 2 or any(bound.shape != (1, 1) for bound in bounds):
        raise ExpressionError(
            "A sequence needs single numbers. To cross factors, use `interaction`."
        )
    first, last = bounds[0][0, 0], bounds[1][0, 0]
    by = bounds[2][0, 0] if step is not None else 1 if last >= first else -1
    steps = (last - first) / by + 1e-10
    if not 0 <= steps < MAX_SEQUENCE:
        raise ExpressionError(f"A sequence must have from 1 to {MAX_SEQUENCE:,} values.")
    values = first + by * np.arange(int(steps) + 1)
    return Numbers((np.minimum if by > 0 else np.maximum)(values, last)[None])
