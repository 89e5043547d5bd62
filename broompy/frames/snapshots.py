"""Keep a frame as it is now, whatever its owner does to it later."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd

from broompy.frames.columns import as_numbers, kind_of, unsorted_factor
from broompy.frames.tables import table
from broompy.frames.typing import Integers
from broompy.parallel import ROWS_WORTH_THREADS, in_threads, over_columns

_PANDAS_3 = int(pd.__version__.split(".")[0]) >= 3


def copies_on_write() -> bool:
    """Whether pandas itself keeps frames that share memory from seeing each other's edits."""
    return _PANDAS_3 or pd.options.mode.copy_on_write is True


def snapshot(frame: pd.DataFrame, needed: Collection[Hashable]) -> pd.DataFrame:
    """Return a private frame with the `needed` columns, and others that could name clusters.

    Where keeping a column means copying it, a long frame's unused measurements are left out.
    """
    if copies_on_write() or len(frame) < ROWS_WORTH_THREADS or not frame.columns.is_unique:
        return frame.copy(deep=not copies_on_write())
    wanted = [values for name, values in frame.items() if name in needed or _could_label(values)]
    copies = in_threads(lambda values: (values.name, values.array.copy()), wanted)
    return table(dict(copies), frame.index.copy())


def _could_label(values: pd.Series) -> bool:
    if values.dtype.kind != "f":
        return True
    head = as_numbers(values.iloc[:100], values.name)
    return not (head % 1 > 0).any() or len(set(head.tolist())) < len(head)


def own_columns(columns: dict[str, Any], rows: Integers | None) -> dict[str, Any]:
    """Return the chosen rows of each column, safe to hand to a caller.

    Series belong to a snapshot. Anything else was made for the occasion.
    """

    must_copy = not copies_on_write()

    def own(values: Any) -> Any:
        if rows is not None:
            return _bare(values).take(rows)
        return _bare(values).copy() if must_copy and isinstance(values, pd.Series) else values

    size = len(next(iter(columns.values()), ()))
    return dict(zip(columns, over_columns(own, columns.values(), size), strict=True))


def _bare(values: Any) -> Any:
    """Take the array out of a Series, which is quicker to copy and to build a frame from."""
    if not isinstance(values, pd.Series):
        return values
    is_plain = isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiub"
    return values.to_numpy() if is_plain else values.array


def same_values(first: pd.Series, second: pd.Series) -> bool:
    """Whether two columns agree row by row, whatever their dtypes and indexes."""
    if len(first) != len(second):
        return False
    if first.dtype == second.dtype and first.array.equals(second.array):
        return True
    if {kind_of(first), kind_of(second)} & {"text", "factor"}:
        ours, theirs = unsorted_factor(first), unsorted_factor(second)
        same_gaps = ((ours.codes < 0) == (theirs.codes < 0)).all()
        return bool(same_gaps and (theirs.with_levels(ours.levels).codes == ours.codes).all())
    return pd.Series(as_numbers(first, first.name)).equals(
        pd.Series(as_numbers(second, second.name))
    )
