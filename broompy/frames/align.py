"""Decide whether a frame is a fit's training data, and put the fit's numbers on its rows."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from broompy.arguments import plural
from broompy.frames.columns import as_numbers
from broompy.frames.snapshots import same_values
from broompy.frames.tables import as_frame, column, spread_rows, with_columns
from broompy.frames.typing import Floats, FrameLike, Integers

# Rows to predict for, in memory: a table, a dict of columns or values, or one row.
RowsToPredict: TypeAlias = FrameLike | Mapping[str, Any] | pd.Series


@dataclass(frozen=True)
class TrainingRows:
    """What a fit knows of its rows.

    It was given `size` rows and used those at `kept`, or all for None. `columns` holds, by name,
    the values that it read on the rows used, and `index` their labels if it has any.
    """

    size: int
    kept: Integers | None = None
    columns: Mapping[Hashable, pd.Series] = field(default_factory=dict)
    index: pd.Index | None = None
    can_predict: bool = True

    def locate(self, data: pd.DataFrame) -> Integers | None:
        """Check that `data` has the rows given, or just those used. Return where the latter are."""
        if len(data) != self.size and (self.kept is None or len(data) != len(self.kept)):
            given = f"has {plural(len(data), 'row')} but the model was given {self.size:,}"
            raise self.refusal(given)
        rows = self.kept if len(data) == self.size else None
        for name, values in self.columns.items():
            if name in data.columns and not same_values(values, at_rows(column(data, name), rows)):
                raise self.refusal(f"is not the training data in its order: `{name}` differs")
        lacking = [f"`{name}`" for name in self.columns if name not in data.columns]
        is_unproven = self.index is not None and (lacking or not self.columns)
        if is_unproven and not at_rows(data.index, rows).equals(self.index):
            raise self.refusal(
                f"lacks {next(iter(lacking), 'the variables of the model')} and has another "
                "index, so its rows can't be matched to the training data in its order"
            )
        return rows

    def following(self, data: pd.DataFrame) -> Self:
        """Look for the rows used by their labels, if `data` has each of those just once."""
        labels = self.index
        if labels is None or labels.nlevels != data.index.nlevels:
            return self
        if len(data) == self.size and at_rows(data.index, self.kept).equals(labels):
            return self
        if not (labels.is_unique and data.index.is_unique):
            return self
        rows = data.index.get_indexer(labels)
        return replace(self, size=len(data), kept=rows) if (rows >= 0).all() else self

    def augment(self, data: pd.DataFrame, added: Mapping[str, Any]) -> pd.DataFrame:
        """Add columns that have a value for each row used to the training data."""
        return augmented(data, self.locate(data), added)

    def refusal(self, difference: str) -> ValueError:
        """Say how `data` differs from what the model was fitted on."""
        way_out = ", or use `newdata=` to predict" if self.can_predict else ""
        return ValueError(f"`data` {difference}. Pass the original frame{way_out}.")


def given_frame(x: object, data: object, newdata: object = None) -> pd.DataFrame:
    """Return the one frame passed to `augment`, for a model that keeps no data of its own."""
    if data is None and newdata is None:
        raise ValueError(
            f"A {type(x).__name__} doesn't keep the frame it was fitted on. Pass it as `data=`."
        )
    if data is not None and newdata is not None:
        raise ValueError("Pass `data` or `newdata`, not both.")
    given, argument = (data, "data") if newdata is None else (newdata, "newdata")
    if isinstance(given, np.ndarray) and given.ndim == 2:
        return pd.DataFrame(given, columns=[f"x{i}" for i in range(given.shape[1])], copy=True)
    frame = as_frame(given, argument=argument)
    if isinstance(given, pa.RecordBatchReader) and not len(frame):
        raise ValueError(
            f"`{argument}` is a stream with no rows left, as if it was already read. "
            "Keep `.read_all()` of a new stream, and pass that."
        )
    return frame


def rows_holding(frame: pd.DataFrame, values: Floats) -> Integers | None:
    """Find a fit's nameless `values` as a column, gaps aside. Return their rows, or None."""
    for name, candidate in frame.items():
        if candidate.dtype.kind in "fiub":
            start = _present(as_numbers(candidate.iloc[:100], name))  # Rules out most columns.
            if np.array_equal(start, values[: len(start)]):
                numbers = as_numbers(candidate, name)
                if np.array_equal(_present(numbers), values):
                    return np.flatnonzero(~np.isnan(numbers))
    return None


def _present(numbers: Floats) -> Floats:
    gaps = np.isnan(numbers)
    return numbers[~gaps] if gaps.any() else numbers


def augmented(frame: pd.DataFrame, rows: Integers | None, added: Mapping[str, Any]) -> pd.DataFrame:
    """Add columns that have values only at `rows`, and are missing elsewhere."""
    return with_columns(frame, added if rows is None else spread_rows(added, rows, len(frame)))


def at_rows(values: Any, rows: Integers | None) -> Any:
    """Return the entries at `rows`, or all for None."""
    if rows is None:
        return values
    return values[rows] if isinstance(values, np.ndarray) else values.take(rows)
