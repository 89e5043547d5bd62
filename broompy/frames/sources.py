"""Accept any in-memory table, and look up its columns."""

import re
import unicodedata
from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from broompy.arguments import listing, plural, suggest

_PANDAS_TYPES = {
    pa.string(): pd.StringDtype("pyarrow"),
    pa.large_string(): pd.StringDtype("pyarrow"),
    pa.bool_(): pd.BooleanDtype(),
}


def is_table(data: object) -> bool:
    """Whether `data` is a pandas frame or exports an Arrow table, rather than one column."""
    has_columns = hasattr(type(data), "columns") or isinstance(data, pa.RecordBatchReader)
    return has_columns and (isinstance(data, pd.DataFrame) or hasattr(data, "__arrow_c_stream__"))


def as_frame(
    data: Any, *, only: Collection[Hashable] | None = None, argument: str = "data"
) -> pd.DataFrame:
    """Return `data` as a pandas frame. `only` saves converting other Arrow columns."""
    if isinstance(data, pd.DataFrame):
        return data
    if not is_table(data):
        hint = (
            "Call `.collect()` first." if hasattr(data, "collect") else "Try `pd.DataFrame(...)`."
        )
        raise TypeError(
            f"`{argument}` must be a pandas DataFrame or a table that exports Arrow "
            f"(pyarrow, Polars, DuckDB), not {type(data).__name__}. {hint}"
        )
    table = data if isinstance(data, pa.Table) else pa.table(data)
    # With a name missing every column is kept, so that the error can suggest the nearest.
    if only is not None and set(only) <= set(table.column_names):
        table = table.select([i for i, name in enumerate(table.column_names) if name in only])
    return from_arrow(table)


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """Convert to pandas, sharing memory where the types allow it."""
    for position, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type) or pa.types.is_string_view(field.type):
            table = table.set_column(position, field.name, _plain_labels(table[position], field))
    return table.to_pandas(split_blocks=True, date_as_object=False, types_mapper=_PANDAS_TYPES.get)


def _plain_labels(labels: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """Give text and dictionary columns the types and the level order that pandas would have."""
    if not pa.types.is_dictionary(field.type):
        return labels.cast(pa.large_string())
    values = field.type.value_type
    values = pa.large_string() if pa.types.is_string_view(values) else values
    from_polars = b"".join(field.metadata or {})
    # Polars flags every Enum as ordered, which would turn dummies into polynomial contrasts.
    ordered = field.type.ordered and b"_PL_ENUM" not in from_polars
    codes = (
        field.type.index_type if pa.types.is_signed_integer(field.type.index_type) else pa.int32()
    )
    labels = labels.cast(pa.dictionary(codes, values, ordered))
    # A Polars Categorical lists its levels as first seen, which is no declared order.
    return labels.cast(values) if b"_PL_CATEGORICAL" in from_polars else labels


def column(frame: pd.DataFrame, name: Hashable) -> pd.Series:
    """Return the one column called `name`."""
    if name not in frame.columns:
        raise ValueError(no_such_column(name, frame))
    values = frame[name]
    if isinstance(values, pd.DataFrame):
        raise ValueError(
            f"The data has {plural(values.shape[1], 'column')} under the label `{name}`. "
            "Rename or drop the duplicates, so that each label names one column."
        )
    return values


def no_such_column(name: Hashable, frame: pd.DataFrame) -> str:
    """Say that a column is missing, and what the caller probably meant."""
    message = f"The data has no column `{name}`."
    if name is not None and name in frame.index.names:
        return f"{message} It is in the index: call `.reset_index()` first."
    if frame.shape[1] == 1 and re.search(r"[;\t|]", str(frame.columns[0])):
        return f"{message} Its only column is {frame.columns[0]!r}. Is `sep=` wrong in `read_csv`?"
    for label in frame.columns:
        if label != name and _as_it_looks(label) == _as_it_looks(name):
            if not isinstance(label, str):
                return f"{message} Its label is not text. Did you mean to `.rename(columns=str)`?"
            return f"{message} Did you mean {label!a}, which differs in spaces or hidden marks?"
    return message + (
        suggest(name, frame.columns) or f" Its columns are {listing(frame.columns, most=10)}."
    )


def _as_it_looks(label: Hashable) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(label)).replace("\ufeff", "").split())


def column_or_values(frame: pd.DataFrame, value: Any, argument: str) -> pd.Series:
    """Return a column given by name, or values with one entry per row of `frame`."""
    if isinstance(value, str):
        return column(frame, value)
    values = as_series(value, argument)
    if len(values) != len(frame):
        raise ValueError(
            f"`{argument}` has {plural(len(values), 'value')} but the data has "
            f"{plural(len(frame), 'row')}. Give one value per row, or a column name."
        )
    if isinstance(value, pd.Series) and not value.index.equals(frame.index):
        raise ValueError(
            f"The index of `{argument}` differs from the data's. Align it with `.reindex()`, "
            "or pass `.to_numpy()` to match rows by position."
        )
    return values


def as_series(values: Any, argument: str) -> pd.Series:
    """Return a list, an array or any library's single column as a Series."""
    if isinstance(values, pd.Series):
        return values
    if hasattr(values, "__arrow_c_stream__") and not is_table(values):
        # As a frame, a Polars column keeps the metadata that says how its levels are ordered.
        table = pa.table(values.to_frame() if hasattr(values, "to_frame") else {argument: values})
        return from_arrow(table).iloc[:, 0]
    if isinstance(values, pa.Array):
        return from_arrow(pa.table({argument: values})).iloc[:, 0]
    if is_table(values) or np.ndim(values) != 1:
        raise TypeError(
            f"`{argument}` must be a column name or one column of values, not "
            f"{type(values).__name__}{getattr(values, 'shape', '')}."
        )
    return pd.Series(values, copy=False)
