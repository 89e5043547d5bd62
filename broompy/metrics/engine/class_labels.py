"""Read a column of classes as codes."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from broompy.frames.columns import as_numbers, kind_of, sorted_factor, unsorted_factor
from broompy.frames.groups import code_integers
from broompy.frames.levels import Factor, sort_key
from broompy.frames.typing import Integers

MOST_CLASSES = 2000
# With more labels than this, Arrow's hashing beats comparing each row with each label.
_MOST_COMPARED = 8
_CACHED_ROWS = 2**15
_LONGEST_INLINE = 12


def read_labels(values: pd.Series, name: object) -> Factor:
    """Read a column of classes, refusing measurements, probabilities and identifiers."""
    kind = kind_of(values)
    if kind not in ("number", "logical"):
        labels = unsorted_factor(values)
        if labels.declared:
            return labels
        check_class_count(len(labels.levels), name)
        return sorted_factor(labels.codes, list(labels.levels))
    gaps = None
    if values.dtype.kind in "iub" and (isinstance(values.dtype, np.dtype) or not values.hasnans):
        whole = values.to_numpy(dtype=getattr(values.dtype, "numpy_dtype", None))
    else:
        whole, gaps = _whole_numbers(as_numbers(values, name), name)
        whole = whole.astype(bool) if kind == "logical" else whole
    if not len(values) or (gaps is not None and gaps.all()):
        return Factor(np.full(len(values), -1, dtype=np.int8), ())
    if whole.dtype == bool:
        codes, levels = whole.view(np.int8), [False, True]
    else:
        codes, distinct = code_integers(whole, narrow=True)
        check_class_count(len(distinct), name)
        levels = distinct.tolist()
    return Factor(codes if gaps is None else codes | -gaps.view(np.int8), tuple(levels))


def check_class_count(count: int, name: object) -> None:
    """Refuse more labels than a column of classes is likely to have."""
    if count > MOST_CLASSES:
        raise ValueError(
            f"`{name}` has {count:,} different labels, so it seems to hold identifiers or "
            "measurements. For numbers, use a numeric metric such as `rmse`. If there really are "
            f"over {MOST_CLASSES:,} classes, give both columns one `pd.CategoricalDtype` of them."
        )


def check_table_size(classes: int) -> None:
    """Refuse a table of every pair of classes, if it would be too large to mean anything."""
    if classes > MOST_CLASSES:
        raise ValueError(
            f"There are {classes:,} classes, and a table of every pair may have {MOST_CLASSES:,} "
            "at most. Check that the columns don't hold identifiers, or pool the rare classes."
        )


def _whole_numbers(numbers: Any, name: object) -> tuple[Integers, Any]:
    """Return integers, with some present value in each gap, and where the gaps are."""
    gaps = np.isnan(numbers)
    if gaps.any():
        numbers = np.fmax(numbers, 0 if gaps.all() else np.fmin.reduce(numbers))
    with np.errstate(invalid="ignore"):
        whole = numbers.astype(np.int64)
    if (fractional := whole != numbers).any():
        raise ValueError(
            f"`{name}` must hold classes, but has continuous values such as "
            f"{numbers[fractional.argmax()]}. Turn probabilities into classes with a "
            "threshold, or use a probability or numeric metric. If these are labels, convert "
            'them with `.astype("category")`.'
        )
    return whole, gaps


def short_labels(column: pa.ChunkedArray, known: tuple[str, ...] = ()) -> Factor | None:
    """Code a column of a few short labels, as Polars holds text. Return None for any other.

    Arrow's string view is two 64-bit words, which hold a short text itself. Comparing those
    words is several times quicker than hashing the text. Each new label starts it afresh.
    """
    if not pa.types.is_string_view(column.type) or not len(column):
        return None
    wanted, parts = _words(pa.array(known, pa.string_view())), []
    for chunk in column.chunks:
        for start in range(0, len(chunk), _CACHED_ROWS):
            block = chunk.slice(start, _CACHED_ROWS)
            heads, tails = _words(block).T.copy()
            codes = np.full(len(block), -1, np.int8)
            for code, (head, tail) in enumerate(wanted):
                codes += ((heads == head) & (tails == tail)).view(np.int8) * np.int8(code + 1)
            is_new = codes < 0
            if block.null_count:
                is_missing = block.is_null().to_numpy(zero_copy_only=False)
                codes[is_missing], is_new = -1, is_new & ~is_missing
            if is_new.any():
                label = block[int(is_new.argmax())].as_py()
                is_long = len(label.encode()) > _LONGEST_INLINE
                if is_long or label in known or len(known) == _MOST_COMPARED:
                    return None
                return short_labels(column, tuple(sorted({*known, label}, key=sort_key)))
            parts.append(codes)
    return Factor(np.concatenate(parts), known)


def _words(texts: pa.Array) -> Integers:
    views = texts.buffers()[1] or b""
    return np.frombuffer(views, np.uint64, 2 * len(texts), 16 * texts.offset).reshape(-1, 2)
