"""New rows, coded as a statsmodels model coded its own."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.arguments import listing, plural
from broompy.conditions import FormulaError, quietly
from broompy.foreign.statsmodels.adopted.columns import Columns
from broompy.foreign.statsmodels.adopted.engines import Engine, factor_column, plain_column
from broompy.foreign.statsmodels.adopted.observations import Observations, at_rows, is_named
from broompy.foreign.term_names import Part
from broompy.formula.evaluation import evaluate
from broompy.formula.learning import Scope
from broompy.formula.recipe import OFFSET
from broompy.formula.syntax import parse_expression
from broompy.formula.terms import Variable
from broompy.formula.values import Numbers
from broompy.frames.columns import as_numbers, unsorted_factor
from broompy.frames.sources import as_frame, column, column_or_values, no_such_column
from broompy.frames.typing import Floats, Integers


class NewRows(NamedTuple):
    """`matrix` has statsmodels' columns, for the rows of `frame` at `kept`."""

    frame: pd.DataFrame
    kept: Integers
    matrix: Floats
    offset: Floats | None

    @classmethod
    def of(cls, observations: Observations, newdata: Any, offset: Any = None) -> "NewRows":
        """Code the complete rows of `newdata`. `offset` is a column name or values."""
        columns = observations.columns
        if columns.engine is None:
            by_name = is_named(observations.model.data.orig_exog)
            frame, matrix = array_rows(columns, newdata, by_name)
        else:
            frame = as_frame(newdata, argument="newdata")
            matrix = _formula_rows(observations, columns.engine, frame)
        kept = np.flatnonzero(~np.isnan(matrix).any(axis=1))
        values = _offset(observations, frame, offset)
        matrix = matrix if len(kept) == len(frame) else matrix[kept]
        return cls(frame, kept, matrix, None if values is None else values[kept])

    def response(self, observations: Observations) -> Floats | None:
        """Return the response, if these rows have it and it needs nothing from the fit."""
        label = observations.response_label
        if observations.columns.engine is None:
            if label not in self.frame.columns or not is_named(observations.model.data.orig_endog):
                return None
            return as_numbers(column(self.frame, label), label)[self.kept]
        scope = Scope(self.frame)
        with suppress(FormulaError):
            value = evaluate(Variable(parse_expression(label), label, label), scope)
            if isinstance(value, Numbers) and not scope.facts:
                return value.values[self.kept]
        return None


def array_rows(columns: Columns, newdata: Any, by_name: bool) -> tuple[pd.DataFrame, Floats]:
    """Take columns by name if both sides have names, or in order. The intercept is optional."""
    members = sorted(columns.members)
    predictors = [own.source for own in members if own.term]
    is_array = isinstance(newdata, np.ndarray)
    frame = pd.DataFrame(newdata, copy=True) if is_array else as_frame(newdata, argument="newdata")
    named = frame.rename(columns=str)
    if is_array or not (by_name or set(predictors) <= set(named.columns)):
        if frame.shape[1] not in (len(members), len(predictors)):
            raise ValueError(
                f"`newdata` has {plural(frame.shape[1], 'column')}, but the model has "
                f"{plural(len(predictors), 'predictor')}. Pass just those, in their order."
            )
        names = predictors if frame.shape[1] == len(predictors) else [c.source for c in members]
        named = frame.set_axis(names, axis=1)
    _check_has(named, predictors)
    matrix = np.ones((len(members), len(frame))).T
    for own in members:
        if own.term:
            matrix[:, own.position] = as_numbers(column(named, own.source), own.source)
    return named if is_array else frame, matrix


@quietly
def _formula_rows(observations: Observations, engine: Engine, frame: pd.DataFrame) -> Floats:
    """Return a row for each of `frame`, with NaN in those that lack a value."""
    columns, levels = observations.columns, engine.levels()
    needed = observations.columns_read(columns.variables)
    _check_has(frame, needed)
    codes = {
        code: _level_codes(frame, str(name), own, columns.unused.get(code, set()))
        for code, own in levels.items()
        if (name := factor_column(code)) in needed
    }
    matrix = np.zeros((observations.model.exog.shape[1], len(frame))).T
    parts = {part for own in columns.members for part in own.parts}
    values = {part: _plain_part(part, frame, needed, levels, codes) for part in parts}
    if all(found is not None for found in values.values()):  # The engines are far slower.
        for own in columns.members:
            matrix[:, own.position] = 1
            for part in own.parts:
                matrix[:, own.position] *= values[part]
        return matrix
    rows = frame[needed].reset_index(drop=True)
    for code, ranks in codes.items():
        dtype = rows[name := factor_column(code)].dtype
        if plain_column(code) or isinstance(dtype, pd.CategoricalDtype):
            ordered = getattr(dtype, "ordered", False)
            rows[name] = pd.Categorical.from_codes(ranks, levels[code], ordered)
    rows, matrix[:] = rows.dropna(), np.nan
    for name, series in rows.items():  # patsy knows only NumPy's types and categories.
        if not isinstance(series.dtype, np.dtype | pd.CategoricalDtype):
            rows[name] = series.to_numpy()
    if len(rows):
        coded = engine.matrix(rows)[list(observations.model.data.orig_exog.columns)]
        matrix[coded.index] = coded.to_numpy(float)
    return matrix


def _level_codes(
    frame: pd.DataFrame, name: str, levels: tuple[Any, ...], unused: set[str]
) -> Integers:
    """Refuse a level without training rows, which an engine may code as the baseline."""
    factor = unsorted_factor(column(frame, name))
    seen = [level for level in levels if str(level) not in unused]
    if (is_unseen := (factor.with_levels(seen).codes < 0) & (factor.codes >= 0)).any():
        unseen = [factor.levels[code] for code in np.unique(factor.codes[is_unseen])]
        raise ValueError(
            f"`{name}` has {listing(unseen)} in `newdata`, which the fit didn't see. "
            f"Its levels are {listing(seen, most=10)}."
        )
    return factor.with_levels(levels).codes


def _plain_part(
    part: Part,
    frame: pd.DataFrame,
    needed: list[str],
    levels: dict[str, tuple[Any, ...]],
    codes: dict[str, Integers],
) -> Any:
    """Return a column as it stands or the dummy of one of its levels, and None for all else."""
    if part.code not in levels:
        name = plain_column(part.code)
        is_plain = name in needed and part.level in (None, "T.True")
        return as_numbers(column(frame, name), name) if is_plain else None
    labels = list(map(str, levels[part.code]))
    found = [i for i, label in enumerate(labels) if part.level in (label, f"T.{label}")]
    if part.code not in codes or len(found) != 1:
        return None
    return np.where(codes[part.code] < 0, np.nan, codes[part.code] == found[0])


@quietly
def _offset(training: Observations, frame: pd.DataFrame, given: Any) -> Floats | None:
    """The model holds only values. They apply to new rows if a column, or its log, has them."""
    offset = training.offset
    if offset is None and given is not None:
        raise ValueError("This model has no offset. Leave `offset` out.")
    if given is not None:
        return as_numbers(column_or_values(frame, given, "offset"), OFFSET)
    if offset is None:
        return None
    numeric = () if training.frame is None else training.frame.select_dtypes("number").items()
    found = [
        function(as_numbers(column(frame, name), name))
        for name, values in numeric
        for function in (np.positive, np.log)
        if name in frame.columns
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
