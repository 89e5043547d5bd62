"""Names for the types of arrays, and of the data that callers pass."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]


class ArrowStream(Protocol):
    """A table or a column from pyarrow, Polars or DuckDB."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class ArrowDataset(Protocol):
    """A `pyarrow.dataset.Dataset`."""

    def get_fragments(self) -> Any: ...


class DaskFrame(Protocol):
    """A Dask DataFrame."""

    def to_delayed(self) -> Any: ...


class Grouped(Protocol):
    """A groupby from pandas or Dask."""

    def get_group(self, name: Any, /) -> Any: ...


FrameLike: TypeAlias = pd.DataFrame | ArrowStream
Partitioned: TypeAlias = ArrowDataset | DaskFrame
Data: TypeAlias = FrameLike | Partitioned
# One value per row.
ColumnLike: TypeAlias = (
    pd.Series | pd.Index | pd.Categorical | NDArray[Any] | Sequence[object] | ArrowStream
)
