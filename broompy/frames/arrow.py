"""Convert between Arrow tables and pandas frames without changing any value."""

import json
import re
import sys
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

# Where `to_parquet` stores a frame's `attrs`, and `read_parquet` looks for them.
_ATTRS = b"PANDAS_ATTRS"
_PANDAS_TYPES = {
    pa.string(): pd.StringDtype("pyarrow"),
    pa.large_string(): pd.StringDtype("pyarrow"),
    pa.bool_(): pd.BooleanDtype(),
}
_MONTH_DAY_NANO = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])


def as_arrow(data: Any) -> pa.Table:
    """Return any library's table as pyarrow's."""
    polars = sys.modules.get("polars")
    if polars and isinstance(data, polars.DataFrame):
        # Arrow has no integers of 128 bits.
        wide = [name for name, dtype in data.schema.items() if str(dtype).endswith("Int128")]
        data = data.cast(dict.fromkeys(wide, polars.Decimal(38, 0))) if wide else data
    return data if isinstance(data, pa.Table) else pa.table(data)


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """Convert to pandas, sharing memory where the types allow it.

    An index that pandas saved is a column, unless it has no name: `y ~ .` must not take that in.
    """
    attrs = json.loads((table.schema.metadata or {}).get(_ATTRS, "{}"))
    columns = dict(enumerate(map(_as_pandas, table.columns, table.schema)))
    frame = pd.DataFrame(columns, pd.RangeIndex(len(table)), copy=False)
    frame.columns = pd.Index(table.column_names)
    if index := unnamed_index(table.schema):
        frame = frame.set_index(index).rename_axis([None] * len(index))
    frame.attrs = attrs
    return frame


def to_arrow(frame: pd.DataFrame, index: list[str]) -> pa.Table:
    """Convert back, with the index in the columns that `unnamed_index` found."""
    flat = frame.rename_axis(index).reset_index()[[*frame, *index]] if index else frame
    table = pa.Table.from_pandas(flat, preserve_index=False)
    return table.replace_schema_metadata({_ATTRS: json.dumps(frame.attrs)} if frame.attrs else None)


def unnamed_index(schema: pa.Schema) -> list[str]:
    """Return the columns in which pandas saved an index without a name."""
    return [name for name in schema.names if re.fullmatch(r"__index_level_\d+__", name)]


def _as_pandas(values: pa.ChunkedArray, field: pa.Field) -> Any:
    kind = field.type
    if pa.types.is_floating(kind) or (pa.types.is_integer(kind) and not values.null_count):
        return values.to_numpy()
    if (field.metadata or {}).get(b"ARROW:extension:name") == b"pandas.interval":
        # pyarrow leaves these as structs if it opens the file before pandas has named the type.
        closed = json.loads(field.metadata[b"ARROW:extension:metadata"])["closed"]
        ends = [end.to_numpy() for end in values.flatten()]
        return pd.Series(pd.arrays.IntervalArray.from_arrays(*ends, closed))
    if pa.types.is_dictionary(kind):
        return _labels(values, field)
    if pa.types.is_interval(kind) and (durations := _durations(values)) is not None:
        return pd.Series(durations)
    if pa.types.is_integer(kind):
        # As doubles, large IDs with gaps would be rounded.
        dtype = pd.api.types.pandas_dtype(str(kind).replace("uint", "UInt").replace("int", "Int"))
        return pd.Series(dtype.__from_arrow__(values))
    if (plain := _without_views(kind)) != kind:
        values, kind = values.cast(plain), plain
    if not _has_pandas_type(kind):
        return pd.Series(pd.arrays.ArrowExtensionArray(values))
    # Given a mapper, pyarrow doesn't look for pandas' own types, such as intervals and periods.
    mapper = None if isinstance(kind, pa.BaseExtensionType) else _PANDAS_TYPES.get
    return values.to_pandas(date_as_object=False, types_mapper=mapper)


def _has_pandas_type(kind: pa.DataType) -> bool:
    """Whether pandas holds every value of this type. The other types stay in Arrow."""
    if isinstance(kind, pa.BaseExtensionType):
        return kind.extension_name.startswith("pandas.")
    stays = pa.types.is_nested, pa.types.is_interval, pa.types.is_time, pa.types.is_run_end_encoded
    return not any(is_kind(kind) for is_kind in stays)


def _without_views(kind: pa.DataType) -> pa.DataType:
    """Polars exports text as views, from which pyarrow can't take rows."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_views(field.type)) for field in kind])
    if pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        item = kind.value_field.with_type(_without_views(kind.value_type))
        return (
            pa.large_list(item) if pa.types.is_large_list(kind) else pa.list_(item, kind.list_size)
        )
    if pa.types.is_dictionary(kind):
        codes = kind.index_type if pa.types.is_signed_integer(kind.index_type) else pa.int32()
        return pa.dictionary(codes, _without_views(kind.value_type), kind.ordered)
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    return pa.large_string() if pa.types.is_string_view(kind) else kind


def _labels(labels: pa.ChunkedArray, field: pa.Field) -> pd.Series:
    """Give a dictionary column the type and the level order that pandas would have."""
    kind = _without_views(field.type)
    labels, from_polars = labels.cast(kind), b"".join(field.metadata or {})
    # A Polars Categorical lists its levels as first seen, which is no declared order.
    if b"_PL_CATEGORICAL" in from_polars:
        return _as_pandas(labels.cast(kind.value_type), field.with_type(kind.value_type))
    # Polars flags every Enum as ordered, which would turn dummies into polynomial contrasts.
    ordered = kind.ordered and b"_PL_ENUM" not in from_polars
    joined = labels.combine_chunks() if labels.num_chunks != 1 else labels.chunk(0)
    levels = pd.Index(joined.dictionary.to_pandas())
    codes = (joined.indices.fill_null(-1) if joined.null_count else joined.indices).to_numpy()
    if levels.hasnans or not levels.is_unique:
        places, levels = levels.factorize()
        codes = np.append(places, -1)[codes]
    return pd.Series(pd.Categorical.from_codes(codes, levels, ordered, validate=False), copy=False)


def _durations(intervals: pa.ChunkedArray) -> NDArray[np.timedelta64] | None:
    """Read DuckDB's intervals as durations, unless they count months, which vary in length."""
    joined = intervals.combine_chunks()
    parts = np.frombuffer(
        joined.buffers()[1] or b"", _MONTH_DAY_NANO, len(joined), 16 * joined.offset
    )
    missing = joined.is_null().to_numpy(zero_copy_only=False)
    if parts["months"][~missing].any():
        return None
    durations = parts["days"].astype("m8[D]") + parts["nanoseconds"].astype("m8[ns]").astype(
        "m8[us]"
    )
    return np.where(missing, np.timedelta64("NaT", "us"), durations)
