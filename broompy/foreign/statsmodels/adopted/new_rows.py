"""New rows, coded as a statsmodels model coded its own."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.arguments import plural
from broompy.conditions import quietly
from broompy.foreign.statsmodels.adopted.columns import DesignColumns
from broompy.foreign.statsmodels.adopted.engines import Engine
from broompy.foreign.statsmodels.adopted.observations import Observations, is_named
from broompy.foreign.term_names import factor_column, names_read
from broompy.foreign.variables import recomputed
from broompy.formula.model_frame import OFFSET
from broompy.frames.align import at_rows
from broompy.frames.categories import refuse_unseen
from broompy.frames.columns import as_numbers, kind_of, unsorted_factor
from broompy.frames.tables import column, column_or_values, no_such_column, table
from broompy.frames.typing import Floats, Integers
from broompy.models.binding import NewLevels


class NewRows(NamedTuple):
    """`matrix` has statsmodels' columns, for the rows of `frame` at `kept`, or all for None."""

    frame: pd.DataFrame
    kept: Integers | None
    matrix: Floats
    offset: Floats | None

    @classmethod
    def of(
        cls,
        observations: Observations,
        frame: pd.DataFrame,
        offset: Any = None,
        new_levels: NewLevels = "error",
    ) -> "NewRows":
        """Code the complete rows. `offset` is a column name or values."""
        columns, values = observations.columns, _offset(observations, frame, offset)
        if columns.engine is None:
            matrix = array_rows(columns, frame, is_named(observations.model.data.orig_exog))
        else:
            matrix = formula_rows(observations, columns.engine, frame, new_levels)
        if not np.isnan(matrix.sum() + (0 if values is None else values.sum())):
            return cls(frame, None, matrix, values)
        gaps = np.isnan(matrix).any(axis=1) | (values is not None and np.isnan(values))
        kept = np.flatnonzero(~gaps)
        return cls(frame, kept, matrix[kept], None if values is None else values[kept])

    def response(self, observations: Observations) -> Floats | None:
        """Return the response, if these rows have it and it needs nothing from the fit."""
        label = observations.response_label
        if observations.columns.engine is None:
            if label not in self.frame.columns or not is_named(observations.model.data.orig_endog):
                return None
            return at_rows(as_numbers(column(self.frame, label), label), self.kept)
        values = recomputed(label, self.frame)
        return None if values is None else at_rows(values, self.kept)


def new_frame(columns: DesignColumns, newdata: Any) -> Any:
    """Name the columns of an array for a model that was made from arrays. Leave all else."""
    if columns.engine is None and isinstance(newdata, np.ndarray):
        return _by_position(columns, pd.DataFrame(newdata, copy=True))
    return newdata


def _by_position(columns: DesignColumns, frame: pd.DataFrame) -> pd.DataFrame:
    """The intercept's column is optional."""
    members = sorted(columns.members)
    predictors = [own.source for own in members if own.term]
    if frame.shape[1] not in (len(members), len(predictors)):
        raise ValueError(
            f"`newdata` has {plural(frame.shape[1], 'column')}, but the model has "
            f"{plural(len(predictors), 'predictor')}. Pass just those, in their order."
        )
    names = predictors if frame.shape[1] == len(predictors) else [own.source for own in members]
    return _renamed(frame, names)


def _renamed(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    view = frame.copy(deep=False)
    view.columns = pd.Index(names)
    return view


def array_rows(columns: DesignColumns, frame: pd.DataFrame, by_name: bool) -> Floats:
    """Take columns by name if both sides have names, or else in order."""
    predictors = {own.source: own.position for own in columns.members if own.term}
    frame = _renamed(frame, list(map(str, frame.columns)))
    if not (by_name or predictors.keys() <= set(frame.columns)):
        frame = _by_position(columns, frame)
    _check_has(frame, list(predictors))
    matrix = np.ones((len(columns.members), len(frame))).T
    for name, position in predictors.items():
        matrix[:, position] = as_numbers(column(frame, name), name)
    return matrix


def _as_trained(
    observations: Observations, engine: Engine, values: pd.Series, new_levels: NewLevels
) -> Any:
    """Return one column in the form in which the engine read it, with gaps for unseen levels."""
    columns, declared, name = observations.columns, engine.levels(), values.name
    readers = [code for code in columns.variables if name in names_read(code)]
    factors = [code for code in readers if code in declared and factor_column(code) == name]
    if factors:
        # An engine may code a level without training rows as the baseline.
        seen, levels = columns.levels[factors[0]], declared[factors[0]]
        factor = unsorted_factor(values).with_levels(seen)
        if new_levels == "error":
            refuse_unseen(name, values[factor.codes < 0], seen)
        if factors != readers:
            return values.where(factor.codes >= 0).array
        ordered = getattr(values.dtype, "ordered", False)
        return pd.Categorical.from_codes(factor.with_levels(levels).codes, levels, ordered)
    was_number = kind_of(pd.Series(observations.model.data.frame[name][:1])) == "number"
    return as_numbers(values, name) if was_number and kind_of(values) != "number" else values.array


@quietly
def formula_rows(
    observations: Observations, engine: Engine, frame: pd.DataFrame, new_levels: NewLevels = "error"
) -> Floats:
    """Return a row for each of `frame`, with NaN in those that lack a value."""
    columns, model = observations.columns, observations.model
    _check_has(frame, needed := observations.columns_read(columns.variables))
    read = {n: _as_trained(observations, engine, column(frame, n), new_levels) for n in needed}
    rows = table(read, pd.RangeIndex(len(frame)))
    rows = rows.dropna() if rows.isna().any(axis=None) else rows
    for label, series in rows.items():  # patsy knows only NumPy's types and categories.
        if series.dtype == object or not isinstance(series.dtype, np.dtype | pd.CategoricalDtype):
            plain = pd.Series(series.to_numpy(), rows.index).infer_objects()
            rows = rows.assign(**{str(label): plain})
    sources = list(model.data.orig_exog.columns)[: getattr(model, "k_exog_linear", None)]
    if not len(rows) or not columns.variables:
        return np.full((len(frame), len(sources)), 1.0 if len(rows) else np.nan)
    coded = engine.matrix(rows)
    coded = coded if list(coded.columns) == sources else coded[sources]
    return (coded if len(coded) == len(frame) else coded.reindex(range(len(frame)))).to_numpy(float)


def checked_inputs(observations: Observations) -> pd.DataFrame:
    """Return the columns that a formula's terms read, on the rows used.

    statsmodels takes no copy of them, so see that they still give the same design.
    """
    columns, frame, exog = observations.columns, observations.frame, observations.model.exog
    if frame is not None and columns.engine is not None:
        used = at_rows(frame[observations.columns_read(columns.variables)], observations.kept)
        again = formula_rows(observations, columns.engine, used, "nan")
        if np.array_equal(again, exog) or np.allclose(again, exog, 1e-9, 0):
            return used
    raise ValueError(
        "The data has changed since statsmodels fitted this model, and this needs its columns. "
        "Fit it again, on a `.copy()` if you go on to edit the frame."
    )


@quietly
def _offset(training: Observations, frame: pd.DataFrame, given: Any) -> Floats | None:
    """The model holds only values. They apply to new rows if a column, or its log, has them."""
    offset = training.offset
    if offset is None and given is not None:
        raise ValueError("This model has no offset. Leave `offset` out.")
    if given is None and offset is not None and OFFSET in frame.columns:
        given = OFFSET
    if given is not None:
        return as_numbers(column_or_values(frame, given, "offset"), OFFSET)
    if offset is None:
        return None
    numeric = () if training.frame is None else training.frame.items()
    found = [
        function(as_numbers(column(frame, name), name))
        for name, values in numeric
        for function in (np.positive, np.log)
        if name in frame.columns
        and kind_of(values) == "number"
        and np.array_equal(function(at_rows(as_numbers(values, name), training.kept)), offset)
    ]
    if not found or not all(np.array_equal(found[0], v, equal_nan=True) for v in found[1:]):
        raise ValueError(
            "The model has an offset or an exposure, and no single column of `newdata` is known "
            "to hold it. Pass `offset=` with a value per row; for an exposure, its log."
        )
    return found[0]


def _check_has(frame: pd.DataFrame, names: list[str]) -> None:
    if lacking := [name for name in names if name not in frame.columns]:
        raise ValueError(
            f"`newdata` needs every predictor of the model. {no_such_column(lacking[0], frame)}"
        )
