"""The values and functions that a caller passes in `env`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from broompy.formula.learning import Scope
from broompy.formula.values import (
    ExpressionError,
    Labels,
    Matrix,
    Numbers,
    Value,
    from_series,
    to_array,
)
from broompy.frames.typing import Integers


def from_python(value: Any) -> Value:
    """Read a number, a text, or a flat list of either."""
    if value is None:
        return None
    if isinstance(value, str):
        return (value,)
    items = np.atleast_1d(value)
    if items.ndim == 1 and len(items):
        if items.dtype.kind in "fiub":
            return Numbers(items[None].astype(float), items.dtype.kind == "b")
        if all(isinstance(item, str) for item in items):
            return tuple(map(str, items))
    raise ExpressionError(
        "A value in `env` must be a number, a text, or a flat list of either. Put the columns "
        "of a matrix in the data."
    )


def call_own(
    function: Callable[..., Any], scope: Scope, positional: list[Value], named: dict[str, Value]
) -> Value:
    """Call a function from `env` with plain arrays, once for each group."""

    def call(rows: Integers, group: int) -> Any:
        keywords = {name: _to_python(value, rows, group) for name, value in named.items()}
        return function(*(_to_python(value, rows, group) for value in positional), **keywords)

    def on(rows: Integers, group: int = 0) -> pd.DataFrame:
        result = call(rows, group)
        result = result if isinstance(result, pd.Series | pd.Categorical) else np.asarray(result)
        if result.ndim not in (1, 2) or len(result) != len(rows):
            raise ExpressionError("A function from `env` must return one value per row.")
        return pd.DataFrame(result).set_axis(rows)

    every_row = np.arange(len(scope.frame))
    if all(map(_is_same_everywhere, [*positional, *named.values()])):
        return from_python(call(every_row, 0))
    if scope.groups is None or not len(every_row):
        result = on(every_row)
    else:
        members = pd.Series(scope.groups).groupby(scope.groups).indices
        result = pd.concat([on(rows, group) for group, rows in members.items()]).sort_index()
    if scope.is_partition and len(every_row) > 1 and not _is_rowwise(on, result):
        raise ExpressionError(
            "This function's value on one row depends on other rows, so it can't be applied "
            "a partition at a time. Compute it as a column first."
        )
    if result.shape[1] == 1:
        return from_series(result.iloc[:, 0].reset_index(drop=True))
    return Matrix.numbered(result.to_numpy(dtype=float).T)


def _is_same_everywhere(value: Value) -> bool:
    if isinstance(value, Numbers):
        return value.is_constant and len(value.values) == 1
    return not isinstance(value, Labels | Matrix)


def _to_python(value: Value, rows: Integers, group: int) -> Any:
    """Return a column as an array, and constants as a list, or bare if there is only one."""
    items: Any = value
    if isinstance(value, Numbers) and value.is_constant:
        own = value.values[min(group, len(value.values) - 1)].tolist()
        items = [bool(x) if value.logical else int(x) if x.is_integer() else x for x in own]
    elif isinstance(value, Numbers | Labels | Matrix):
        return to_array(value, rows)
    return items[0] if items and len(items) == 1 else items


def _is_rowwise(on: Callable[[Integers], pd.DataFrame], whole: pd.DataFrame) -> bool:
    halves = pd.concat(map(on, np.array_split(np.arange(len(whole)), 2)))
    if (whole.dtypes == np.float64).all():
        return bool(np.allclose(halves, whole, rtol=1e-12, atol=0, equal_nan=True))
    return bool(halves.astype(object).equals(whole.astype(object)))
