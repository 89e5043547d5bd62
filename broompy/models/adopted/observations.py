"""The rows that a statsmodels model used, and new rows coded in the same way."""

from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.arguments import listing, plural
from broompy.conditions import FormulaError, quietly
from broompy.formula.evaluation import evaluate
from broompy.formula.learning import Scope
from broompy.formula.recipe import OFFSET
from broompy.formula.syntax import parse_expression
from broompy.formula.terms import Variable
from broompy.formula.translation import split_name
from broompy.formula.values import Numbers
from broompy.frames.columns import as_numbers, kind_of
from broompy.frames.levels import level_label
from broompy.frames.snapshots import own_columns, same_values
from broompy.frames.sources import as_frame, column, column_or_values, no_such_column
from broompy.frames.typing import Floats, Integers
from broompy.models.adopted.columns import Columns
from broompy.models.adopted.engines import factor_column, label_of, names_read, plain_column

_WAY_OUT = "Pass the original frame, or use `newdata=` to predict."


class NewRows(NamedTuple):
    """`matrix` has statsmodels' columns, for the rows of `frame` at `kept`."""

    frame: pd.DataFrame
    kept: Integers
    matrix: Floats
    offset: Floats | None


def check_has_data(model: Any) -> None:
    if model.endog is None:
        raise ValueError(
            "This fit has lost its data to `remove_data`, so only `tidy` applies. Fit it again."
        )


class Observations:
    """`kept` has the positions of the rows used among the `size` given, or is None for all."""

    def __init__(self, model: Any, columns: Columns) -> None:
        check_has_data(model)
        self.model, self.columns = model, columns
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
            read = self._read([*self.responses, *self.columns.variables])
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
            and _at(frame.index, self.kept).equals(self.index)
            and all(self._agreement(frame, self.kept).values())
        )
        return frame if is_intact else None

    @cached_property
    def _numbers(self) -> dict[str, Any]:
        """The variables that the model holds as one column of numbers, by code."""
        endog = np.asarray(self.model.data.orig_endog).reshape(len(self.index), -1)
        numbers = {}
        if endog.shape[1] == len(self.responses) and endog.dtype.kind in "fiub":
            numbers = dict(zip(self.responses, endog.T, strict=True))
        for own in self.columns.members:
            if len(own.term) == 1 and own.parts == ((own.term[0], None),):
                numbers[own.term[0]] = self.model.exog[:, own.position]
        return numbers

    def _agreement(self, frame: pd.DataFrame, rows: Integers | None) -> dict[str, bool]:
        """Say, of each numeric column that the model holds, whether `frame` has those values."""
        found = {}
        for code, values in self._numbers.items():
            name = plain_column(code) if self.columns.engine else code
            if name in frame.columns and kind_of(theirs := column(frame, name)) == "number":
                found[str(name)] = _equal(_at(as_numbers(theirs, name), rows), values)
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
                codes = pd.Index(levels).get_indexer(_at(column(frame, source), self.kept))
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
        read = {n: column(frame, n) for n in names_read(code) if n in frame.columns}
        return own_columns(read, self.kept) if read else {}

    def locate(self, data: pd.DataFrame) -> Integers | None:
        """Check that `data` is the training data. Return where the rows used are in it."""
        if data is self.frame:
            return self.kept
        rows = self._positions(data)
        agreement = self._agreement(data, rows)
        if self.frame is not None:
            for name in self._read([*self.responses, *self.columns.variables]):
                if name in data.columns and name not in agreement:
                    ours = _at(column(self.frame, name), self.kept)
                    agreement[name] = same_values(ours, _at(column(data, name), rows))
        if not agreement and self.model.data.row_labels is None:
            agreement = self._shuffled_response(data, rows)
        elif not agreement and not _at(data.index, rows).equals(self.index):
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

    def _shuffled_response(self, data: pd.DataFrame, rows: Integers | None) -> dict[str, bool]:
        """Arrays have no names, but a column with the response's values must be in its order."""
        response = self._numbers.get(self.responses[0], np.empty(0))
        ranked, found = np.sort(response), {}
        for name, values in data.select_dtypes("number").items():
            numbers = _at(as_numbers(values, name), rows)
            if np.isclose(numbers.sum(), ranked.sum()) and np.array_equal(np.sort(numbers), ranked):
                found[str(name)] = np.array_equal(numbers, response)
        return {} if any(found.values()) else found

    def _read(self, codes: Any) -> list[str]:
        """Name the columns of the formula's data that some variables read."""
        given = self.model.data.frame
        known = set(getattr(given, "columns", given))
        return list(dict.fromkeys(n for code in codes for n in names_read(code) if n in known))

    def new(self, newdata: Any, offset: Any = None) -> NewRows:
        """Code the complete rows of `newdata`. `offset` is a column name or values."""
        kept: Integers
        if self.columns.engine is None:
            frame, matrix = array_rows(self.columns, newdata)
            kept = np.flatnonzero(~np.isnan(matrix).any(axis=1))
            matrix = matrix[kept]
        else:
            frame = as_frame(newdata, argument="newdata")
            kept, matrix = self._coded(frame)
        values = self._new_offset(frame, offset)
        return NewRows(frame, kept, matrix, None if values is None else values[kept])

    @quietly
    def _coded(self, frame: pd.DataFrame) -> tuple[Integers, Floats]:
        engine, needed = self.columns.engine, self._read(self.columns.variables)
        assert engine is not None
        _check_has(frame, needed)
        rows = frame[needed].reset_index(drop=True).dropna()
        for name, values in rows.items():  # patsy knows only NumPy's types and categories.
            if not isinstance(values.dtype, np.dtype | pd.CategoricalDtype):
                rows[name] = values.to_numpy()
        for code, levels in engine.levels().items():
            if (name := factor_column(code)) in needed:
                seen = [v for v in levels if str(v) not in self.columns.unused.get(code, ())]
                if len(unseen := rows[name][~rows[name].isin(seen)].unique()):
                    raise ValueError(
                        f"`{name}` has {listing(unseen)} in `newdata`, which the fit didn't see. "
                        f"Its levels are {listing(seen, most=10)}."
                    )
                if plain_column(code) or isinstance(rows[name].dtype, pd.CategoricalDtype):
                    rows[name] = pd.Categorical(rows[name].astype(object), levels)
        width = self.model.exog.shape[1]
        if not len(rows):
            return np.empty(0, int), np.empty((0, width))
        coded = engine.matrix(rows)[list(self.model.data.orig_exog.columns)]
        return coded.index.to_numpy(), coded.to_numpy(float)

    @quietly
    def _new_offset(self, frame: pd.DataFrame, offset: Any) -> Floats | None:
        """The model holds only values. They apply to new rows if a column, or its log, has them."""
        if self.offset is None and offset is not None:
            raise ValueError("This model has no offset. Leave `offset` out.")
        if offset is not None:
            return as_numbers(column_or_values(frame, offset, "offset"), OFFSET)
        if self.offset is None:
            return None
        numeric = () if self.frame is None else self.frame.select_dtypes("number").items()
        found = [
            function(as_numbers(column(frame, name), name))
            for name, values in numeric
            for function in (np.positive, np.log)
            if name in frame.columns
            and np.array_equal(function(_at(as_numbers(values, name), self.kept)), self.offset)
        ]
        if not found or not all(np.array_equal(found[0], v, equal_nan=True) for v in found[1:]):
            raise ValueError(
                "The model has an offset or an exposure, and no single column of `newdata` is "
                "known to hold it. Pass `offset=` with a value per row; for an exposure, its log."
            )
        return found[0]

    def new_response(self, new: NewRows) -> Floats | None:
        """Return the response of new rows, if they have it and it needs nothing from the fit."""
        label = self.response_label
        if self.columns.engine is None:
            if label not in new.frame.columns or self.model.data.row_labels is None:
                return None
            return as_numbers(column(new.frame, label), label)[new.kept]
        scope = Scope(new.frame)
        with suppress(FormulaError):
            value = evaluate(Variable(parse_expression(label), label, label), scope)
            if isinstance(value, Numbers) and not scope.facts:
                return value.values[new.kept]
        return None


def array_rows(columns: Columns, newdata: Any) -> tuple[pd.DataFrame, Floats]:
    """Take a frame's columns by name, and an array's in order. The intercept may be left out."""
    members = sorted(columns.members)
    predictors = [own.source for own in members if own.term]
    if isinstance(newdata, np.ndarray):
        array = newdata.reshape(len(newdata), -1)
        if array.shape[1] not in (len(members), len(predictors)):
            raise ValueError(
                f"`newdata` has {plural(array.shape[1], 'column')}, but the model has "
                f"{plural(len(predictors), 'predictor')}."
            )
        names = predictors if array.shape[1] == len(predictors) else [c.source for c in members]
        newdata = pd.DataFrame(array, columns=names, copy=True)
    frame = as_frame(newdata, argument="newdata")
    named = frame.rename(columns=str)
    _check_has(named, predictors)
    matrix = np.ones((len(members), len(frame))).T
    for own in members:
        if own.term:
            matrix[:, own.position] = as_numbers(column(named, own.source), own.source)
    return frame, matrix


def _check_has(frame: pd.DataFrame, names: list[str]) -> None:
    if lacking := [name for name in names if name not in frame.columns]:
        raise ValueError(
            f"`newdata` needs every predictor of the model. {no_such_column(lacking[0], frame)}"
        )


def _equal(first: Floats, second: Floats) -> bool:
    """Only a time series keeps missing values, and allowing for them is slow."""
    return np.array_equal(first, second) or np.array_equal(first, second, equal_nan=True)


def _at(values: Any, rows: Integers | None) -> Any:
    return values if rows is None else values.take(rows)
