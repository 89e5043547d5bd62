"""Keep a frame as it is now, whatever its owner does to it later."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from broompy.frames.columns import as_numbers, kind_of, unsorted_factor
from broompy.frames.typing import Integers
from broompy.parallel import over_columns

# The note is in `attrs`, so that it follows any rows taken from the snapshot.
BORROWED = "broompy.borrowed"
# A prime, so that no pattern in the rows makes edits cancel.
_SUMS_PER_COLUMN = 4093
_PANDAS_3 = int(pd.__version__.split(".")[0]) >= 3


def copies_on_write() -> bool:
    """Whether pandas itself keeps frames that share memory from seeing each other's edits."""
    return _PANDAS_3 or pd.options.mode.copy_on_write is True


@dataclass(frozen=True, eq=False)
class Loans:
    """The columns that a snapshot shares with its caller, and those known to have `changed`.

    Each is a line of one of pandas' blocks, whose checksums were taken when it was lent.
    """

    columns: dict[Hashable, tuple[Any, int, NDArray[Any]]]
    changed: tuple[Hashable, ...] = ()

    def is_changed(self, name: Hashable) -> bool:
        if name not in self.columns:
            return name in self.changed
        block, line, sums = self.columns[name]
        return bool((_checksums(block.values[line : line + 1]) != sums[line]).any())

    def __deepcopy__(self, memo: object) -> Self:
        """pandas copies `attrs` at every step."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled frame owns its columns, so only the edits made so far matter."""
        return Loans, ({}, (*self.changed, *filter(self.is_changed, self.columns)))


def check_unchanged(frame: pd.DataFrame, name: Hashable) -> None:
    """Refuse a column of a snapshot that its owner has since edited."""
    if (loans := frame.attrs.get(BORROWED)) and loans.is_changed(name):
        raise ValueError(
            f"`{name}` was changed in place after the model was fitted, and the fit has no "
            "copy of it. Fit again on the data as it is."
        )


def snapshot(frame: pd.DataFrame, needed: Collection[Hashable]) -> pd.DataFrame:
    """Return a private frame with every column, to be read with `column`.

    The `needed` columns are copied. Other plain numbers stay shared, so that many fits to a wide
    frame don't each hold a copy of it, and `column` refuses one that has since been edited.
    """
    names, needed = frame.columns.tolist(), set(needed)
    for name in needed:
        check_unchanged(frame, name)
    kept = frame.copy(deep=False)
    kept.index, kept.columns = frame.index.copy(deep=True), frame.columns.copy()
    # pandas has no public way to set a column without copying it again, or to read its blocks.
    store = kept._mgr
    floats: dict[int, Any] = {}
    others: dict[int, Any] = {}
    for block in store.blocks:
        is_lendable = _is_lendable(block.dtype)
        copied = floats if _is_plain(block.dtype) and block.dtype == np.float64 else others
        for place in block.mgr_locs:
            if not is_lendable or names[place] in needed:
                copied[place] = store.iget_values(place)
    if floats:  # One allocation for all of them takes half the time of one each.
        room = np.empty((len(floats), len(frame)))
        over_columns(lambda to: np.copyto(*to), zip(room, floats.values(), strict=True), len(frame))
        store.iset(np.array([*floats]), room.T)
    for place, copy in zip(others, over_columns(_copied, others.values(), len(frame)), strict=True):
        store.iset(place, copy)
    owned = floats | others
    lent = [block for block in store.blocks if block.mgr_locs.as_array[0] not in owned]
    if not lent:
        kept.attrs.pop(BORROWED, None)
    elif BORROWED not in kept.attrs:
        sums = over_columns(_checksums, [block.values for block in lent], len(frame))
        loans = {
            names[place]: (block, line, own)
            for block, own in zip(lent, sums, strict=True)
            for line, place in enumerate(block.mgr_locs)
        }
        kept.attrs[BORROWED] = Loans(loans)
    return kept


def _checksums(columns: NDArray[Any]) -> NDArray[Any]:
    """Fold the bits of each line of `columns` into a few thousand sums, in one read of memory.

    The last rows are kept as they are, since changes of sign cancel in pairs.
    """
    bits = columns.view(f"u{columns.itemsize}")
    if not (whole := max(bits.shape[1] - 1, 0) // _SUMS_PER_COLUMN * _SUMS_PER_COLUMN):
        return bits.copy()
    folded = bits[:, :whole].reshape(len(bits), -1, _SUMS_PER_COLUMN)
    return np.hstack([folded.sum(1, bits.dtype), bits[:, whole:]])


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


def is_read_only(frame: pd.DataFrame) -> bool:
    """Whether some column lies in memory that pandas can't edit, as Arrow's is."""
    arrays = (getattr(block.values, "_ndarray", block.values) for block in frame._mgr.blocks)
    return any(isinstance(array, np.ndarray) and not array.flags.writeable for array in arrays)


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
