"""DataFrames at the boundary: accept any table, look up its columns, and build our own."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Mapping
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from broompy.arguments import listing, plural, suggest
from broompy.frames.arrow import as_arrow, from_arrow
from broompy.frames.snapshots import BORROWED, check_unchanged, copies_on_write, is_read_only
from broompy.frames.typing import Integers

_PREDICTION = r"\.?(pred|predicted|predictions?|fit|fitted|y_?hat|y_pred)"
# pandas calls a frame fragmented from 100 blocks, and the caller may add some.
_MOST_LOOSE_COLUMNS = 50
# The note in `attrs` of which outcome `.fitted` is about. Parquet stores it as JSON, so as labels.
MODELLED = "broompy.modelled"


def is_table(data: object) -> bool:
    """Whether `data` is a pandas frame or exports an Arrow table, rather than one column."""
    has_columns = hasattr(type(data), "columns") or isinstance(data, pa.RecordBatchReader)
    return has_columns and (isinstance(data, pd.DataFrame) or hasattr(data, "__arrow_c_stream__"))


def as_frame(
    data: Any, *, only: Collection[Hashable] | None = None, argument: str = "data"
) -> pd.DataFrame:
    """Return `data` as a pandas frame. `only` saves converting other Arrow columns.

    `newdata` may also be a dict, of columns or of single values, or one row as a Series.
    """
    if isinstance(data, pd.DataFrame):
        return data
    if argument == "newdata" and isinstance(data, Mapping | pd.Series):
        return _typed_rows(data)
    if not is_table(data):
        hint = (
            "Call `.collect()` first." if hasattr(data, "collect") else "Try `pd.DataFrame(...)`."
        )
        raise TypeError(
            f"`{argument}` must be a pandas DataFrame or a table that exports Arrow "
            f"(pyarrow, Polars, DuckDB), not {type(data).__name__}. {hint}"
        )
    table = as_arrow(data)
    # With a name missing every column is kept, so that the error can suggest the nearest.
    if only is not None and set(only) <= set(table.column_names):
        table = table.select([i for i, name in enumerate(table.column_names) if name in only])
    frame = from_arrow(table)
    # Polars exports a column of Python objects as their addresses.
    for name, values in zip(table.column_names, table.schema.types, strict=True):
        if values == pa.binary(8) and str(getattr(data[name], "dtype", "")) == "Object":
            frame[name] = pd.Series(data[name].to_list(), frame.index, dtype=object)
    return frame


def _typed_rows(data: Mapping[Any, Any] | pd.Series) -> pd.DataFrame:
    """Read a Series as one row, and a dict as columns in which a lone value is repeated."""
    if isinstance(data, pd.Series):
        if isinstance(data.index, pd.RangeIndex):
            raise TypeError(
                "`newdata` is a Series with no column names in its index, so it is not a row. "
                "If it is one column, use `.to_frame()`."
            )
        return pd.DataFrame([data.tolist()], [data.name or 0], data.index)
    lengths = {name: len(v) for name, v in data.items() if pd.api.types.is_list_like(v)}
    if len(set(lengths.values())) > 1:
        sizes = listing([f"`{name}` has {size:,}" for name, size in lengths.items()], form="{}")
        raise ValueError(f"The columns of `newdata` must be equally long, but {sizes}.")
    # A matrix goes in with a row in each cell.
    columns = {n: list(v) if type(v) is np.ndarray and v.ndim == 2 else v for n, v in data.items()}
    return pd.DataFrame(columns, index=None if lengths else [0])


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
    check_unchanged(frame, name)
    values.attrs.pop(BORROWED, None)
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
    if ".fitted" in frame.columns and re.fullmatch(_PREDICTION, str(name)):
        return f"{message} `augment` calls its predictions `.fitted`."
    # The columns that we add all look alike, and one is never a stand-in for another.
    near = [label for label in frame.columns if _may_be_meant(str(name), str(label))]
    return message + (suggest(name, near) or f" Its columns are {listing(frame.columns, most=10)}.")


def _may_be_meant(name: str, label: str) -> bool:
    return not label.startswith(".") or SequenceMatcher(None, name.lower(), label).ratio() > 0.8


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
        alone = values.to_frame() if hasattr(values, "to_frame") else pa.table({argument: values})
        return as_frame(alone).iloc[:, 0]
    if isinstance(values, pa.Array):
        return from_arrow(pa.table({argument: values})).iloc[:, 0]
    if is_table(values) or np.ndim(values) != 1:
        raise TypeError(
            f"`{argument}` must be a column name or one column of values, not "
            f"{type(values).__name__}{getattr(values, 'shape', '')}."
        )
    return pd.Series(values, copy=False)


def table(columns: Mapping[Any, Any], index: pd.Index | None = None) -> pd.DataFrame:
    """Make a frame from equally long arrays or lists, which it takes over without copying."""
    frame = pd.DataFrame(columns, index=index, copy=False)
    if index is not None:
        frame.index = index.view()  # Or naming it would rename the index that it came from.
    return frame


def row(values: Mapping[Any, Any]) -> pd.DataFrame:
    """Make a frame of one row."""
    return table({name: [value] for name, value in values.items()})


def with_columns(frame: pd.DataFrame, added: Mapping[Any, Any]) -> pd.DataFrame:
    """Return `frame` with `added` last, in place of any columns of the same names."""
    stale: list[Hashable] = [name for name in added if name in frame.columns]
    kept = frame.drop(columns=stale) if stale else frame
    new = table(added, frame.index)
    if copies_on_write() or kept.shape[1] + new.shape[1] > _MOST_LOOSE_COLUMNS:
        joined = pd.concat([kept.copy() if is_read_only(kept) else kept, new], axis=1)
    else:  # `concat` would copy the columns, and then again into one block.
        parts = [values.copy() for _, values in (*kept.items(), *new.items())]
        joined = pd.DataFrame(dict(enumerate(parts)), copy=False)
        joined.columns = kept.columns.append(new.columns)
    joined.index = frame.index.view()
    return joined


def spread_rows(columns: Mapping[str, Any], rows: Integers, length: int) -> dict[str, Any]:
    """Place each column's values at `rows` of a longer column, which is missing elsewhere."""
    source = np.full(length, -1)
    source[rows] = np.arange(len(rows))
    return {n: pd.api.extensions.take(v, source, allow_fill=True) for n, v in columns.items()}


def with_modelled(frame: pd.DataFrame, levels: Mapping[str, str]) -> pd.DataFrame:
    """Note, on a frame of our own making, the level of each column that `.fitted` rises with."""
    frame.attrs.pop(MODELLED, None)
    if levels:
        frame.attrs[MODELLED] = dict(levels)
    return frame


def modelled_levels(frame: pd.DataFrame | pd.Series) -> Mapping[str, str]:
    """Return what `with_modelled` noted, which a frame hands on to its columns."""
    return frame.attrs.get(MODELLED, {})
