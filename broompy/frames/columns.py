"""Read a column of any dtype as plain numbers or as a factor."""

from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from broompy.arguments import listing
from broompy.frames.arrow import from_arrow
from broompy.frames.levels import Factor, code_type, is_long_id, level_label, sort_key, spelt_alike
from broompy.frames.text_checks import not_numbers

Kind = Literal["number", "logical", "date", "duration", "text", "factor"]

_KIND_OF_DTYPE: dict[str, Kind] = {
    **dict.fromkeys("fiu", "number"),
    "b": "logical",
    "M": "date",
    "m": "duration",
    "U": "text",
}
_KIND_OF_OBJECTS: dict[str, Kind] = {
    **dict.fromkeys(["floating", "integer", "integer-na", "mixed-integer-float"], "number"),
    **dict.fromkeys(["decimal", "empty"], "number"),
    **dict.fromkeys(["date", "datetime", "datetime64"], "date"),
    **dict.fromkeys(["timedelta", "timedelta64"], "duration"),
    "boolean": "logical",
}
_DAY = pd.Timedelta(days=1)


def kind_of(values: pd.Series) -> Kind:
    """Say what a column holds, looking inside object columns."""
    dtype = values.dtype
    if dtype.kind in _KIND_OF_DTYPE:
        return _KIND_OF_DTYPE[dtype.kind]
    if isinstance(dtype, pd.CategoricalDtype) or _is_dictionary(dtype):
        return "factor"
    if isinstance(dtype, pd.PeriodDtype):
        return "date"
    if dtype.kind == "c":
        raise TypeError(f"`{values.name}` holds complex numbers. Use its real part or modulus.")
    if isinstance(dtype, pd.ArrowDtype) and pa.types.is_interval(dtype.pyarrow_dtype):
        raise TypeError(
            f"`{values.name}` holds intervals in months, which have no fixed length. Convert it "
            "to a number, as with DuckDB's `epoch` or `date_diff`."
        )
    is_text = isinstance(dtype, pd.StringDtype | pd.IntervalDtype)
    if is_text or (len(values) and isinstance(values.array[0], str)):
        return "text"
    cells = values.dropna().to_numpy()
    if kind := _KIND_OF_OBJECTS.get(pd.api.types.infer_dtype(cells)):
        return kind
    return "number" if all(isinstance(cell, Real | Decimal) for cell in cells) else "text"


def as_numbers(values: pd.Series, name: object) -> NDArray[np.float64]:
    """Return doubles, with NaN for missing values and days for dates. May share memory."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiub":
        return values.to_numpy(dtype=np.float64)
    kind = kind_of(values)
    if kind in ("text", "factor"):
        held = "text" if kind == "text" else "categories"
        levels = unsorted_factor(values).levels
        examples = listing((not_numbers(levels) or levels)[:3], form="'{}'")
        raise TypeError(
            f"`{name}` must be numeric, but it holds {held} such as {examples}. If the column is "
            "meant to be numbers, mend any such cells and convert it with `pd.to_numeric`."
        )
    if kind == "date":
        return _days_since_1970(values)
    if kind == "duration":
        values = pd.to_timedelta(values) / _DAY
    return values.to_numpy(dtype=np.float64, na_value=np.nan)


def _days_since_1970(dates: pd.Series) -> NDArray[np.float64]:
    """Count in UTC, and in the dates' own unit: nanoseconds reach only from 1677 to 2262."""
    if dates.dtype == object:
        codes, distinct = pd.factorize(dates.to_numpy())
        seconds = [pd.Timestamp(date).timestamp() for date in distinct]
        return np.append(seconds, np.nan)[codes] / _DAY.total_seconds()
    if isinstance(dates.dtype, pd.PeriodDtype):
        dates = dates.dt.start_time
    instants = pa.array(dates).to_numpy(zero_copy_only=False)
    return (instants - np.datetime64(0, "D")) / np.timedelta64(1, "D")


def time_zone(dates: Any) -> Any:
    """Return a column's time zone, or None."""
    return getattr(getattr(dates.dtype, "pyarrow_dtype", dates.dtype), "tz", None)


def as_factor(values: pd.Series) -> Factor:
    """Return a Categorical's own levels, or else the distinct values in R's order."""
    factor = unsorted_factor(values)
    return factor if factor.declared else sorted_factor(factor.codes, list(factor.levels))


def unsorted_factor(values: pd.Series) -> Factor:
    """Return a Categorical's own levels, or else the distinct values as they come."""
    if _is_dictionary(values.dtype):
        values = from_arrow(pa.table({"values": pa.array(values)}))["values"]
    if isinstance(values.dtype, pd.CategoricalDtype):
        array = values.array
        factor = Factor(array.codes, tuple(array.categories.tolist()), bool(array.ordered), True)
        return _united(factor) if is_mixed(array.categories) else factor
    is_plain = isinstance(values.dtype, np.dtype) and values.dtype.kind not in "mM"
    try:
        codes, distinct = pd.factorize(values.to_numpy() if is_plain else values.array)
    except (TypeError, pa.ArrowNotImplementedError) as error:
        raise TypeError(
            f"`{values.name}` holds lists or other containers. Each cell must be one value."
        ) from error
    # pandas would take Arrow's texts out one by one.
    distinct = np.asarray(distinct) if isinstance(values.dtype, pd.StringDtype) else distinct
    factor = Factor(codes, tuple(distinct.tolist()))
    if is_mixed(distinct):
        return _united(factor)
    if values.dtype.kind == "f" and getattr(values.dtype, "itemsize", 8) == 4:
        # Widened to a double, the level 0.1 would be 0.100000001490116.
        factor = Factor(codes, tuple(float(str(np.float32(level))) for level in factor.levels))
    elif factor.levels and isinstance(factor.levels[0], Decimal):
        factor = Factor(codes, tuple(map(_plain_number, factor.levels)))
    if isinstance(values.dtype, pd.ArrowDtype) and values.dtype.kind == "f":
        # Arrow keeps NaN apart from null, so it arrives here as a value.
        return factor.with_levels([level for level in factor.levels if level == level])
    return factor


def is_mixed(labels: Any) -> bool:
    """Whether these may hold both text and other values."""
    return labels.dtype == object and pd.api.types.infer_dtype(labels) in ("mixed", "mixed-integer")


def _united(factor: Factor) -> Factor:
    labels = spelt_alike(factor.levels)
    return replace(factor, levels=tuple(labels)).with_levels(list(dict.fromkeys(labels)))


def _plain_number(level: Any) -> Any:
    """A Decimal's trailing zeros are no part of its label."""
    if not isinstance(level, Decimal):
        return level
    return int(level) if level.is_finite() and level == int(level) else float(level)


def sorted_factor(codes: NDArray[np.integer], distinct: list[Any]) -> Factor:
    """Put values in order of appearance into R's order, uniting those that R spells alike."""
    types = set(map(type, distinct))
    if types == {float}:
        distinct = [value if is_long_id(value) else float(f"{value:.15g}") for value in distinct]
    elif len(types) > 1 and not types <= {int, float}:
        distinct = [level_label(value) for value in distinct]
    levels = sorted(set(distinct), key=sort_key)
    position = {level: i for i, level in enumerate(levels)}
    lookup = np.array([*(position[value] for value in distinct), -1], code_type(len(levels)))
    return Factor(lookup.take(codes), tuple(levels))


def _is_dictionary(dtype: object) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype)
