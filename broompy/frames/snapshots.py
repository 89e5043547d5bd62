"""Keep a frame as it is now, whatever its owner does to it later."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from broompy.frames.borrowed import BORROWED, Loan, Loans, check_unchanged, checksums
from broompy.frames.columns import as_numbers, kind_of, unsorted_factor
from broompy.frames.typing import Integers
from broompy.parallel import over_columns

_PANDAS_3 = int(pd.__version__.split(".")[0]) >= 3


def copies_on_write() -> bool:
    """Whether pandas itself keeps frames that share memory from seeing each other's edits."""
    return _PANDAS_3 or pd.options.mode.copy_on_write is True


def snapshot(frame: pd.DataFrame, needed: Collection[Hashable]) -> pd.DataFrame:
    """Return a private frame with every column, to be read with `column`.

    The `needed` columns are copied. Other plain numbers stay shared, so that many fits to a wide
    frame don't each hold a copy of it, and `column` refuses one that has since been edited.
    """
    names, dtypes, needed = frame.columns.tolist(), frame.dtypes.tolist(), set(needed)
    is_needed = np.array([name in needed for name in names], bool)
    is_lent = np.array(list(map(_is_lendable, dtypes)), bool) & ~is_needed
    for name in needed.intersection(names):
        check_unchanged(frame, name)
    kept = frame.copy(deep=False)
    kept.index, kept.columns = frame.index.copy(deep=True), frame.columns.copy()
    # pandas has no public way to set a column without copying it again, or to read its blocks.
    store = kept._mgr
    is_float = np.array([_is_plain(dtype) and dtype == np.float64 for dtype in dtypes], bool)
    floats, others = np.flatnonzero(is_float & ~is_lent), np.flatnonzero(~is_float & ~is_lent)
    # One allocation for all floats takes half the time of one each.
    room = np.empty((len(floats), len(frame)))
    pairs = zip(room, map(store.iget_values, floats), strict=True)
    over_columns(lambda pair: np.copyto(*pair), pairs, len(frame))
    copies = over_columns(_copied, map(store.iget_values, others), len(frame))
    if len(floats):
        store.iset(floats, room.T)
    for place, values in zip(others.tolist(), copies, strict=True):
        store.iset(place, values)
    if not is_lent.any():
        kept.attrs.pop(BORROWED, None)
    elif BORROWED not in kept.attrs:
        blocks = [block for block in store.blocks if is_lent[block.mgr_locs.indexer].any()]
        labels = [kept.columns[block.mgr_locs.indexer] for block in blocks]
        sums = over_columns(checksums, [block.values for block in blocks], len(frame))
        kept.attrs[BORROWED] = Loans(list(map(Loan, labels, blocks, sums)))
    return kept


def _is_lendable(dtype: Any) -> bool:
    """Where pandas itself edits in place, integers are copied, as they often name clusters."""
    return _is_plain(dtype) and (dtype.kind == "f" or copies_on_write())


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub" and dtype.itemsize <= 8


def _copied(values: Any) -> Any:
    """pandas takes Arrow's memory for immutable, but its numbers may be a NumPy array's."""
    if isinstance(values.dtype, pd.ArrowDtype) and values.dtype.kind in "fiumM" and len(values):
        return type(values)(pa.concat_arrays(values.__arrow_array__().chunks))
    return values.copy()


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
    return values.to_numpy() if _is_plain(values.dtype) else values.array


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
