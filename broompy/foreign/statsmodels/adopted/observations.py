"""The rows that a statsmodels model used, and how they line up with a frame."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import plural
from broompy.foreign.statsmodels.adopted.columns import Columns
from broompy.foreign.statsmodels.adopted.engines import (
    factor_column,
    label_of,
    names_read,
    plain_column,
)
from broompy.foreign.term_names import split_name
from broompy.frames.columns import as_numbers, kind_of
from broompy.frames.levels import level_label
from broompy.frames.snapshots import own_columns, same_values
from broompy.frames.sources import as_frame, column
from broompy.frames.typing import Floats, Integers
from broompy.parallel import ROWS_WORTH_THREADS

_WAY_OUT = "Pass the original frame, or use `newdata=` to predict."


def check_has_data(model: Any) -> None:
    if model.endog is None:
        raise ValueError(
            "This fit has lost its data to `remove_data`, so only `tidy` applies. Fit it again."
        )


def is_named(values: Any) -> bool:
    """Whether the caller named some columns. statsmodels calls others `y`, `x1`, `x2`, ..."""
    return isinstance(values, pd.DataFrame) or getattr(values, "name", None) is not None


class Observations:
    """`kept` has the positions of the rows used among the `size` given, or is None for all."""

    def __init__(self, model: Any, columns: Columns) -> None:
        check_has_data(model)
        self.model, self.columns = model, columns
        self._read: dict[Any, pd.Series] = {}
        missing = getattr(model.data, "missing_row_idx", [])
        self.size = len(model.endog) + len(missing)
        self.kept = np.delete(np.arange(self.size), missing) if len(missing) else None
        given = getattr(model.data, "frame", None)
        if hasattr(model, "cov_struct") and columns.engine and isinstance(given, pd.DataFrame):
            self._recover_gee_rows(given)

    def _recover_gee_rows(self, given: pd.DataFrame) -> None:
        """A GEE forgets which rows its formula dropped."""
        if len(given) <= self.size:
            return
        if given.index.is_unique:
            kept = given.index.get_indexer(self.index)
        else:
            read = self.columns_read([*self.responses, *self.columns.variables])
            kept = np.flatnonzero(given[read].notna().all(axis=1))
        if len(kept) == len(self.index) and kept.min() >= 0:
            self.size, self.kept = len(given), kept

    @cached_property
    def index(self) -> pd.Index:
        if (labels := self.model.data.row_labels) is not None:
            return labels
        return pd.RangeIndex(self.size) if self.kept is None else pd.Index(self.kept)

    @cached_property
    def offset(self) -> Floats | None:
        """statsmodels holds an exposure as its logarithm."""
        parts = [getattr(self.model, name, None) for name in ("offset", "exposure")]
        given = [np.asarray(part, float) for part in parts if part is not None]
        return sum(given, np.zeros(len(self.index))) if given else None

    @cached_property
    def responses(self) -> list[str]:
        """The codes of the left side, where a factor has become a column for each level."""
        names = np.atleast_1d(self.model.endog_names).astype(str).tolist()
        if self.columns.engine is None or len(names) == 1:
            return names
        return list(dict.fromkeys(split_name(name)[0].code for name in names))

    @property
    def response_label(self) -> str:
        labels = [label_of(code) if self.columns.engine else code for code in self.responses]
        return labels[0] if len(labels) == 1 else f"cbind({', '.join(labels)})"

    @cached_property
    def frame(self) -> pd.DataFrame | None:
        """The data of a formula. statsmodels takes no copy, so its owner may have changed it."""
        if self.columns.engine is None:
            return None
        given = self.model.data.frame
        frame = as_frame(given) if hasattr(given, "columns") else pd.DataFrame(given)
        is_intact = (
            len(frame) == self.size
            and at_rows(frame.index, self.kept).equals(self.index)
            and all(self._agreement(frame, self.kept, self._read).values())
        )
        return frame if is_intact else None

    @cached_property
    def _numbers(self) -> dict[str, Any]:
        """The variables that the model holds as one column of numbers, by code."""
        given = self.model.data.orig_endog
        endog = np.asarray(getattr(given, "values", given)).reshape(len(self.index), -1)
        numbers = {}
        if endog.shape[1] == len(self.responses) and endog.dtype.kind in "fiub":
            numbers = dict(zip(self.responses, endog.T, strict=True))
        for own in self.columns.members:
            if len(own.term) == 1 and own.parts == ((own.term[0], None),):
                numbers[own.term[0]] = self.model.exog[:, own.position]
        return numbers

    def _agreement(
        self, frame: pd.DataFrame, rows: Integers | None, read: dict[Any, pd.Series]
    ) -> dict[str, bool]:
        """Say, of each numeric column that the model holds, whether `frame` has those values.

        The columns go into `read`, since pandas is slow to fetch them again.
        """
        found, given = {}, self.model.data
        for code, values in self._numbers.items():
            if not is_named(given.orig_endog if code in self.responses else given.orig_exog):
                continue
            name = plain_column(code) if self.columns.engine else code
            if name in frame.columns and kind_of(theirs := column(frame, name)) == "number":
                read[name] = theirs
                found[str(name)] = _equal(at_rows(as_numbers(theirs, name), rows), values)
        return found

    def model_columns(self) -> dict[str, Any]:
        """Return R's model frame. Without the data, the design's columns take its place."""
        frame, shown = self.frame, {}
        if frame is None:
            endog = pd.DataFrame(self.model.data.orig_endog)
            names = np.atleast_1d(self.model.endog_names).tolist()
            shown = {name: endog.iloc[:, i].array.copy() for i, name in enumerate(names)}
            if hasattr(self.model, "labels"):  # An OrderedModel holds only the codes.
                codes, levels = self.model.endog, self.model.labels
                shown = {names[0]: pd.Categorical.from_codes(codes, levels, ordered=True)}
            predictors = (own for own in self.columns.members if own.term)
            return shown | {c.name: self.model.exog[:, c.position].copy() for c in predictors}
        for code in [*self.responses, *self.columns.variables]:
            shown |= self._variable(code, frame)
        return shown

    def _variable(self, code: str, frame: pd.DataFrame) -> dict[str, Any]:
        """A variable of several columns, or an unknown factor, shows as the columns it reads."""
        engine, name, label = self.columns.engine, plain_column(code), label_of(code)
        assert engine is not None
        levels = engine.levels().get(code)
        if name not in frame.columns:
            if code in self._numbers:
                values = self._numbers[code]
                return {name or label: values.copy()}
            if levels is not None and (source := factor_column(code)) in frame.columns:
                codes = pd.Index(levels).get_indexer(at_rows(column(frame, source), self.kept))
                factor = pd.Categorical.from_codes(codes, list(map(level_label, levels)))
                return {label: factor.remove_unused_categories() if self.columns.unused else factor}
            if levels == (False, True) and len(own := self.columns.of_term(code)):
                return {label: self.model.exog[:, own[-1].position] == 1}
            parts = {part for own in self.columns.members for part in own.parts}
            if (code, None) in parts and set(names_read(code)) & set(frame.columns):
                used = frame if self.kept is None else frame.take(self.kept)
                with suppress(ValueError):  # It may read the caller's variables, of all rows.
                    values = np.array(engine.evaluate(code, used), float)
                    return {label: values.reshape(len(used))}
        if name in self._read and self.kept is None and self.size < ROWS_WORTH_THREADS:
            return {str(name): self._read[name].values.copy()}  # Quicker than aligning a Series.
        read = {n: column(frame, n) for n in names_read(code) if n in frame.columns}
        return own_columns(read, self.kept) if read else {}

    def locate(self, data: pd.DataFrame) -> Integers | None:
        """Check that `data` is the training data. Return where the rows used are in it."""
        if data is self.frame:
            return self.kept
        rows = self._positions(data)
        agreement = self._agreement(data, rows, {})
        if self.frame is not None:
            for name in self.columns_read([*self.responses, *self.columns.variables]):
                if name in data.columns and name not in agreement:
                    ours = at_rows(column(self.frame, name), self.kept)
                    agreement[name] = same_values(ours, at_rows(column(data, name), rows))
        agreement = agreement or self._response_by_value(data, rows)
        has_labels = self.model.data.row_labels is not None
        if not agreement and has_labels and not at_rows(data.index, rows).equals(self.index):
            raise ValueError(
                "`data` lacks the model's variables and has another index, so its rows can't be "
                f"matched to the training data. {_WAY_OUT}"
            )
        if differing := [name for name, agrees in agreement.items() if not agrees]:
            raise ValueError(
                f"`data` is not the training data in its order: `{differing[0]}` differs. "
                + _WAY_OUT
            )
        return rows

    def _positions(self, data: pd.DataFrame) -> Integers | None:
        if len(data) in (self.size, len(self.index)):
            return self.kept if len(data) == self.size else None
        if self.frame is not None:  # MixedLM, for one, drops incomplete rows before it counts them.
            complete = data[data.columns.intersection(self.frame.columns)].notna().all(axis=1)
            if complete.sum() == len(self.index):
                return np.flatnonzero(complete)
        raise ValueError(
            f"`data` has {plural(len(data), 'row')} but the model was given {self.size:,}. "
            + _WAY_OUT
        )

    def _response_by_value(self, data: pd.DataFrame, rows: Integers | None) -> dict[str, bool]:
        """Arrays have no names, but a column with the response's values must be in its order."""
        response = self._numbers.get(self.responses[0], np.empty(0))
        ranked, found = np.sort(response), {}
        for name, values in data.select_dtypes("number").items():
            numbers = at_rows(as_numbers(values, name), rows)
            if np.isclose(numbers.sum(), ranked.sum()) and np.array_equal(np.sort(numbers), ranked):
                found[str(name)] = np.array_equal(numbers, response)
        return {name: True for name, agrees in found.items() if agrees} or found

    def columns_read(self, codes: Any) -> list[str]:
        """Name the columns of the formula's data that some variables read."""
        given = self.model.data.frame
        known = set(getattr(given, "columns", given))
        return list(dict.fromkeys(n for code in codes for n in names_read(code) if n in known))


def _equal(first: Floats, second: Floats) -> bool:
    """Only a time series keeps missing values, and allowing for them is slow."""
    return np.array_equal(first, second) or np.array_equal(first, second, equal_nan=True)


def at_rows(values: Any, rows: Integers | None) -> Any:
    return values if rows is None else values.take(rows)
