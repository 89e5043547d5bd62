"""The rows that a statsmodels model used, and how they line up with a frame."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from broompy.conditions import DataWarning, warn
from broompy.foreign.statsmodels.adopted.columns import DesignColumns
from broompy.foreign.statsmodels.adopted.engines import engine_of
from broompy.foreign.term_names import (
    factor_column,
    names_read,
    plain_column,
    r_expression,
    split_name,
)
from broompy.formula.model_frame import OFFSET, WEIGHTS
from broompy.frames.align import TrainingRows, at_rows
from broompy.frames.columns import as_numbers, kind_of
from broompy.frames.levels import level_label
from broompy.frames.snapshots import own_columns
from broompy.frames.tables import as_frame, column
from broompy.frames.typing import Floats, Integers


def check_has_data(model: Any) -> None:
    if model.endog is None:
        raise ValueError(
            "This fit has lost its data to `remove_data`, so only `tidy` applies. Fit it again."
        )


def is_named(values: Any) -> bool:
    """Whether the caller named some columns. statsmodels calls others `y`, `x1`, `x2`, ..."""
    return isinstance(values, pd.DataFrame) or getattr(values, "name", None) is not None


def modelled_level(model: Any) -> str | None:
    """A binomial response with levels becomes their dummies, and statsmodels models the first."""
    levels = response_levels(model)
    return level_label(levels[0]) if levels else None


def warn_of_first_level(model: Any) -> None:
    if response_levels(model):
        warn(
            f"This fit models the probability of `{model.endog_names[0]}`, the first level, where "
            "R and `broompy.glm` model the second. Code the response as 0 and 1 to choose.",
            DataWarning,
        )


def response_levels(model: Any) -> tuple[Any, ...]:
    """Return both levels of such a response, and none for any other."""
    names = model.endog_names
    if not (isinstance(names, list) and len(names) == 2 and hasattr(model, "family")):
        return ()
    (code, first), (other, second) = (split_name(str(name))[-1] for name in names)
    if engine_of(model) is None or code != other or first is None:
        return ()
    return (False, True) if (first, second) == ("False", "True") else (first, second)


class Observations:
    """`kept` has the positions of the rows used among the `size` given, or is None for all."""

    def __init__(self, model: Any, columns: DesignColumns, can_predict: bool = True) -> None:
        check_has_data(model)
        self.model, self.columns, self.can_predict = model, columns, can_predict
        missing = getattr(model.data, "missing_row_idx", [])
        self.size = len(model.endog) + len(missing)
        self.kept = np.delete(np.arange(self.size), missing) if len(missing) else None
        given = getattr(model.data, "frame", None)
        if hasattr(model, "cov_struct") and columns.engine and isinstance(given, pd.DataFrame):
            self._recover_gee_rows(given)

    @classmethod
    def of(cls, model: Any, width: int) -> "Observations":
        """`width` counts the model's predictors."""
        return cls(model, DesignColumns.of(model, width))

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
    def places(self) -> Integers | None:
        """Each given row's position among those used. One that was dropped has the first's.

        Without the formula's data, a sample's frame has only the rows used.
        """
        if self.kept is None or self.frame is None:
            return None
        places = np.zeros(self.size, np.intp)
        places[self.kept] = np.arange(len(self.kept))
        return places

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
        labels = [r_expression(code) if self.columns.engine else code for code in self.responses]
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
            and all(
                _holds(at_rows(column(frame, name), self.kept), values)
                for name, values in self._named_numbers.items()
                if name in frame.columns
            )
        )
        return frame if is_intact else None

    @cached_property
    def _numbers(self) -> dict[str, Any]:
        """The variables that the model holds as one column of numbers, by code."""
        given = self.model.data.orig_endog
        endog = np.asarray(getattr(given, "values", given)).reshape(len(self.index), -1)
        numbers = {}
        is_coded = hasattr(self.model, "labels")  # An OrderedModel holds only the codes.
        if endog.shape[1] == len(self.responses) and endog.dtype.kind in "fiub" and not is_coded:
            numbers = dict(zip(self.responses, endog.T, strict=True))
        for own in self.columns.members:
            if len(own.term) == 1 and own.parts == ((own.term[0], None),):
                numbers[own.term[0]] = self.model.exog[:, own.position]
        return numbers

    @property
    def _named_numbers(self) -> dict[str, Any]:
        """Those of them that are columns of the caller's, by name."""
        given, engine = self.model.data, self.columns.engine
        return {
            name: values
            for code, values in self._numbers.items()
            if is_named(given.orig_endog if code in self.responses else given.orig_exog)
            and (name := plain_column(code) if engine else code)
        }

    def own_columns(self) -> dict[str, Any]:
        """Return the response and the columns of the design, which share the model's memory."""
        endog = pd.DataFrame(self.model.data.orig_endog)
        names = np.atleast_1d(self.model.endog_names).astype(str).tolist()
        shown: dict[str, Any] = {name: endog.iloc[:, i].array for i, name in enumerate(names)}
        if hasattr(self.model, "labels"):
            codes, levels = self.model.endog, self.model.labels
            shown = {names[0]: pd.Categorical.from_codes(codes, levels, ordered=True)}
        predictors = (own for own in self.columns.members if own.term)
        return shown | {own.name: self.model.exog[:, own.position] for own in predictors}

    def model_columns(self, weights: Floats | None = None) -> dict[str, Any]:
        """Return R's model frame. Without the data, the design's columns take its place."""
        given = {WEIGHTS: weights, OFFSET: self.offset}
        shown: dict[str, Any] = {}
        if self.frame is None:
            given = self.own_columns() | given
        else:
            for code in [*self.responses, *self.columns.variables]:
                shown |= self._variable(code, self.frame)
        return shown | {name: values.copy() for name, values in given.items() if values is not None}

    def _variable(self, code: str, frame: pd.DataFrame) -> dict[str, Any]:
        """A variable of several columns, or an unknown factor, shows as the columns it reads."""
        engine, name, label = self.columns.engine, plain_column(code), r_expression(code)
        assert engine is not None
        levels = engine.levels().get(code)
        if name not in frame.columns:
            if code in self._numbers:
                return {name or label: self._numbers[code].copy()}
            if levels is not None and (source := factor_column(code)) in frame.columns:
                codes = pd.Index(levels).get_indexer(at_rows(column(frame, source), self.kept))
                factor = pd.Categorical.from_codes(codes, list(map(level_label, levels)))
                return {label: factor.remove_unused_categories() if self.columns.unused else factor}
            if levels == (False, True) and len(own := self.columns.of_term(code)):
                return {label: self.model.exog[:, own[-1].position] == 1}
            parts = {part for own in self.columns.members for part in own.parts}
            if (code, None) in parts and set(names_read(code)) & set(frame.columns):
                used = at_rows(frame, self.kept)
                with suppress(ValueError):  # It may read the caller's variables, of all rows.
                    values = np.array(engine.evaluate(code, used), float)
                    return {label: values.reshape(len(used))}
        read = {n: column(frame, n) for n in names_read(code) if n in frame.columns}
        return own_columns(read, self.kept) if read else {}

    def locate(self, data: pd.DataFrame) -> Integers | None:
        """Check that `data` is the training data. Return where the rows used are in it."""
        if data is self.frame:
            return self.kept
        labels = self.model.data.row_labels
        rows = TrainingRows(self.size, self.kept, index=labels, can_predict=self.can_predict)
        if len(data) > self.size:  # `subset`, or MixedLM, drops rows before they are counted.
            rows = self._among_more(rows.following(data), data)
        known = self._known_columns() or self._response_in(data, rows)
        return replace(rows, columns=known).locate(data)

    def _among_more(self, rows: TrainingRows, data: pd.DataFrame) -> TrainingRows:
        """Where labels repeat, the rows used may still be the complete ones."""
        if rows.size == len(data) or self.frame is None:
            return rows
        complete = data[data.columns.intersection(self.frame.columns)].notna().all(axis=1)
        if complete.sum() != len(self.index):
            return rows
        return replace(rows, size=len(data), kept=np.flatnonzero(complete))

    def _known_columns(self) -> dict[Any, pd.Series]:
        if self.frame is None:
            return {name: pd.Series(values) for name, values in self._named_numbers.items()}
        read = self.columns_read([*self.responses, *self.columns.variables])
        return {name: at_rows(column(self.frame, name), self.kept) for name in read}

    def _response_in(self, data: pd.DataFrame, rows: TrainingRows) -> dict[Any, pd.Series]:
        """Arrays have no names, but a column with the response's values must be in its order."""
        response, found = self._numbers.get(self.responses[0], np.empty(0)), {}
        kept = rows.kept if len(data) == rows.size else None
        for name, values in data.select_dtypes("number").items():
            numbers = at_rows(as_numbers(values, name), kept)
            if np.array_equal(numbers, response):
                return {name: pd.Series(response)}
            is_alike = np.isclose(numbers.sum(), response.sum())
            if is_alike and np.array_equal(np.sort(numbers), np.sort(response)):
                found = {name: pd.Series(response)}
        return found

    def columns_read(self, codes: Any) -> list[str]:
        """Name the columns of the formula's data that some variables read."""
        given = self.model.data.frame
        known = set(getattr(given, "columns", given))
        return list(dict.fromkeys(n for code in codes for n in names_read(code) if n in known))


def _holds(values: pd.Series, numbers: Floats) -> bool:
    """Only a time series keeps missing values, and allowing for them is slow."""
    if kind_of(values) in ("text", "factor"):
        return False
    own = as_numbers(values, values.name)
    return np.array_equal(own, numbers) or np.array_equal(own, numbers, equal_nan=True)
