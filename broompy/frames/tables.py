"""Build the DataFrames that broompy returns."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from broompy.frames.typing import Integers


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
    joined = pd.concat([kept, table(added, frame.index)], axis=1)
    joined.index = frame.index.view()
    return joined


def spread_rows(columns: Mapping[str, Any], rows: Integers, length: int) -> dict[str, Any]:
    """Place each column's values at `rows` of a longer column, which is missing elsewhere."""
    source = np.full(length, -1)
    source[rows] = np.arange(len(rows))
    return {n: pd.api.extensions.take(v, source, allow_fill=True) for n, v in columns.items()}
