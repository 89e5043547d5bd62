"""What each column held in a fit, so that new rows are read in the same way or refused."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from broompy.arguments import plural
from broompy.formula.values import (
    Column,
    ExpressionError,
    Labels,
    Matrix,
    Numbers,
    from_series,
    is_packed,
    to_labels,
)
from broompy.frames.columns import kind_of, time_zone

NAIVE, ZONED = "dates without a time zone", "dates with a time zone"
_CONVERSIONS = {
    "numbers": "Give numbers in the same unit, as `.dt.year` or `.dt.days` makes them",
    "durations": "Convert it with `pd.to_timedelta`, naming the `unit` of any numbers",
    NAIVE: "Convert it with `pd.to_datetime`, naming the `format` of any numbers",
    ZONED: "Convert it with `pd.to_datetime` and `.dt.tz_localize({zone!r})`",
}


@dataclass(frozen=True)
class ColumnKind:
    """`holds` is in words, for messages. `suffixes` name the columns of a matrix."""

    holds: str
    zone: Any = None
    ordered: bool = False
    suffixes: tuple[str, ...] = ()

    @classmethod
    def of(cls, value: Column) -> Self:
        if isinstance(value, Matrix):
            return cls("a matrix", suffixes=value.suffixes)
        if isinstance(value, Labels):
            return cls("text" if value.is_text else "categories", ordered=value.ordered)
        source = value.source
        assert source is not None
        if (kind := kind_of(source)) != "date":
            return cls("durations" if kind == "duration" else "numbers")
        zone = time_zone(source)
        if source.dtype == object:
            zone = getattr(source.dropna().iloc[0], "tzinfo", None)
        return cls(NAIVE if zone is None else ZONED, zone)

    def take(self, group: int) -> Self:
        return self

    def read(self, values: pd.Series) -> Column:
        if self.suffixes:
            return self._matrix(values)
        value = from_series(values)
        found = ColumnKind.of(value)
        if found == self:
            return value
        if isinstance(value, Matrix) or (self._excludes(found) and values.notna().any()):
            way_out = _CONVERSIONS.get(self.holds, "Give labels").format(zone=str(self.zone))
            if {self.holds, found.holds} == {NAIVE, ZONED}:
                way_out = f"Use `.dt.tz_localize({self.zone and str(self.zone)!r})`"
            raise ExpressionError(
                f"`{values.name}` held {self.holds} in the fit, but has {found.holds} here. "
                f"{way_out}."
            )
        if self.holds == "categories":
            return replace(to_labels(value), is_text=False, keeps_unused=True, ordered=self.ordered)
        if isinstance(value, Labels):
            return replace(value, is_text=True, keeps_unused=False, ordered=False)
        if self.zone is not None and time_zone(values) is not None:
            return Numbers(value.values, source=values.dt.tz_convert(self.zone))
        return value

    def _excludes(self, found: "ColumnKind") -> bool:
        """Labels and numbers may stand for each other, as 4 and "4" are one level."""
        if self.holds in ("text", "categories") or self.holds == found.holds:
            return False
        return self.holds != "numbers" or found.holds not in ("text", "categories")

    def _matrix(self, values: pd.Series) -> Matrix:
        width = len(self.suffixes)
        if is_packed(values) and (matrix := Matrix.unpacked(values)).suffixes == self.suffixes:
            return matrix
        cells = values.tolist()
        if any(np.shape(row) != (width,) for row in cells):
            raise ExpressionError(
                f"`{values.name}` was a matrix of {plural(width, 'column')} in the fit. "
                f"Put a row of it in each cell, as in `newdata.assign({values.name}=list(matrix))`."
            )
        return Matrix(Matrix.of(pd.DataFrame(cells, columns=range(width))).values, self.suffixes)
