"""Build the DataFrames that broompy returns."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from broompy.frames.snapshots import copies_on_write
from broompy.frames.typing import Integers

# pandas calls a frame fragmented from 100 blocks, and the caller may add some.
_MOST_LOOSE_COLUMNS = 50
# The note in `attrs` of which outcome `.fitted` is about. Parquet stores it as JSON, so as labels.
MODELLED = "broompy.modelled"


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
        joined = pd.concat([kept, new], axis=1)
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
