"""R's model frame: what a model call asks to have evaluated, and its values on some rows."""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import plural
from broompy.conditions import FormulaError
from broompy.formula.contrast_calls import split_contrast
from broompy.formula.contrast_matrices import Contrast, Scheme, read_contrast
from broompy.formula.evaluation import evaluate
from broompy.formula.learning import Facts, NotLearnedYet, Scope
from broompy.formula.syntax import Call, Name, names_in, parse_expression, spell, walk
from broompy.formula.terms import Terms, Variable, read_terms
from broompy.formula.values import (
    ExpressionError,
    Labels,
    Matrix,
    Numbers,
    PerRow,
    describe,
    infinite_rows,
)
from broompy.frames.columns import sorted_factor
from broompy.frames.levels import Factor, level_label
from broompy.frames.tables import (
    as_frame,
    as_series,
    column_or_values,
    is_table,
    no_such_column,
    table,
)
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.parallel import over_columns

WEIGHTS, OFFSET, SUBSET = "(weights)", "(offset)", "(subset)"


def formula_and_data(first: Any, second: Any) -> tuple[str, Any]:
    """Accept the two in either order, so that `df.pipe(lm, "y ~ x")` works."""
    formula, data = (second, first) if isinstance(second, str) else (first, second)
    if not isinstance(formula, str) or data is None or isinstance(data, str):
        raise TypeError(
            'Pass a formula as text and a table, as in `("y ~ x", df)`, not '
            f"{type(first).__name__} and {type(second).__name__}."
        )
    return formula, data


@dataclass(frozen=True)
class Recipe:
    """A formula's terms with the call's other arguments.

    `variables` maps each name in the model frame to its expression: the formula's variables
    under their labels, any `extras` that a model needs beside its terms, and then the `weights`,
    `offset` and `subset` arguments. `data_columns` are those that any of them reads, and
    `supplied` those of them that the call gave as values. A subset given as `positions` also has
    an order. For a model that `classifies`, even a numeric response has levels.
    """

    terms: Terms
    variables: dict[str, Variable]
    data_columns: tuple[str, ...]
    supplied: tuple[str, ...] = ()
    env: dict[str, Any] = field(default_factory=dict)
    contrasts: dict[str, Scheme] = field(default_factory=dict)
    classifies: bool = False
    extras: tuple[str, ...] = ()
    positions: Integers | None = None

    @property
    def response(self) -> Variable:
        return self.terms.variables[0]

    @cached_property
    def offsets(self) -> list[str]:
        return [name for name, v in self.variables.items() if v.is_offset or name == OFFSET]

    @cached_property
    def predictors(self) -> list[str]:
        """The labels of the variables that some term uses."""
        used = {i for term in self.terms.terms for i in term.variables}
        return [self.terms.variables[i].label for i in sorted(used)]

    @cached_property
    def used(self) -> set[str]:
        """The variables that the model reads. The others were subtracted, as in `. - x`."""
        response = [self.response.label] if self.terms.has_response else []
        return {*response, *self.predictors, *self.offsets, *self.extras, WEIGHTS, SUBSET}

    def columns_of(self, names: Iterable[str]) -> list[str]:
        read = {name for label in names for name in names_in(self.variables[label].node)}
        return [name for name in self.data_columns if name in read]


def make_recipe(
    formula: str,
    frame: pd.DataFrame,
    *,
    weights: Any = None,
    offset: Any = None,
    subset: Any = None,
    contrasts: Mapping[str, Contrast] | None = None,
    env: Mapping[str, Any] | None = None,
    keys: Any = (),
    classifies: bool = False,
    extras: Sequence[str] = (),
) -> tuple[Recipe, dict[str, pd.Series]]:
    """Return the recipe, and the columns to add to `frame` for arguments given as values.

    `keys` are the columns that the data is grouped by, which `.` leaves out. `extras` are
    right sides of formulas, whose variables are evaluated too and drop their incomplete rows.
    """
    for option, value in {"contrasts": contrasts, "env": env}.items():
        if not isinstance(value, Mapping | None):
            raise TypeError(f"`{option}` must be a dict, not {type(value).__name__}.")
    labels = frame.columns.tolist()
    terms = read_terms(formula, [label for label in labels if label not in keys])
    variables = {variable.label: variable for variable in terms.variables}
    further = {v.label: v for text in extras for v in read_terms(f"~ {text}", []).variables}
    variables, supplied, positions = variables | further | variables, {}, None
    if not isinstance(subset, str | None):
        subset, positions = _mask_and_positions(frame, subset)
    for name, value in {WEIGHTS: weights, OFFSET: offset, SUBSET: subset}.items():
        if isinstance(value, str):
            variables[name] = _argument(value, frame)
        elif value is not None:
            supplied[name] = column_or_values(frame, value, name.strip("()"))
            variables[name] = _column(name)

    nodes = [node for variable in variables.values() for node in walk(variable.node)]
    read = dict.fromkeys(node.name for node in nodes if isinstance(node, Name))
    called = {node.function for node in nodes if isinstance(node, Call)}
    chosen = (split_contrast(n)[0] for n in nodes if isinstance(n, Call) and n.function == "C")
    known, codings = set(labels), {node.name for node in chosen if isinstance(node, Name)}
    used_env: dict[str, Any] = {}
    for name, value in (env or {}).items():
        is_read = name in read and name not in known
        if name in codings:
            used_env[name] = read_contrast(value, name, completes=True)
        elif is_read and (values := _per_row(name, value, frame)) is not None:
            supplied[name] = column_or_values(frame, values, name)
        elif is_read or name in called:
            used_env[name] = value if callable(value) or value is None else np.array(value)
    schemes = {key: read_contrast(c, f"contrasts[{key!r}]") for key, c in (contrasts or {}).items()}
    columns = tuple(name for name in read if name in known or name in supplied)
    options = used_env, schemes, classifies, tuple(further), positions
    return Recipe(terms, variables, columns, tuple(supplied), *options), supplied


def _mask_and_positions(frame: pd.DataFrame, subset: Any) -> tuple[Any, Integers | None]:
    """Read a `subset` of values. Where a reader could take it in two ways, it is refused."""
    given = as_series(np.array(subset) if isinstance(subset, range) else subset, "subset")
    if pd.api.types.infer_dtype(given, skipna=True) == "boolean":
        return subset, None
    way_out = "Pass an expression, a mask such as `data.index.isin(labels)`, or positions from 0."
    if given.dtype.kind not in "iu" or given.hasnans:
        problem = f"holds {given.dtype} values" if len(given) else "is empty"
        raise ValueError(f"`subset` {problem}. {way_out}")
    positions = given.to_numpy(dtype=np.intp, copy=True)
    if isinstance(subset, pd.Index) and not frame.index.equals(pd.RangeIndex(len(frame))):
        raise ValueError(f"`subset` is an index, whose labels aren't positions here. {way_out}")
    if len(positions) == len(frame) > 2 and np.isin(positions, (0, 1)).all():
        raise ValueError("`subset` has a 0 or 1 for every row. For a mask, pass `subset == 1`.")
    if len(outside := positions[(positions < 0) | (positions >= len(frame))]):
        raise ValueError(
            f"`subset` has the position {outside[0]}, and the data has "
            f"{plural(len(frame), 'row')}, counted from 0. To leave rows out, pass a mask."
        )
    return np.bincount(positions, minlength=len(frame)) > 0, positions


def _column(name: str) -> Variable:
    node = Name(name, start=0, end=len(name))
    return Variable(
        node, f"{name.strip('()')}=" if name in (WEIGHTS, OFFSET, SUBSET) else spell(node), name
    )


def _argument(text: str, frame: pd.DataFrame) -> Variable:
    """Read an argument: a column's name, or an expression like `log(exposure)`."""
    if text in frame.columns:
        return _column(text)
    try:
        node = parse_expression(text)
    except FormulaError:
        raise ValueError(no_such_column(text, frame)) from None
    return Variable(node, spell(node), text)


def _per_row(name: str, value: Any, frame: pd.DataFrame) -> Any:
    """Return a value from `env` as one column, or None if it doesn't have an entry for each row."""
    if isinstance(value, pd.Series | pd.Categorical):
        return value
    if callable(value) or np.shape(value)[:1] != (len(frame),) or np.ndim(value) > 2:
        return None
    if np.ndim(value) == 1:
        return value
    given = as_frame(value) if is_table(value) else pd.DataFrame(value)
    try:
        matrix = Matrix.of(given)
    except ExpressionError as error:
        raise ValueError(f"In `{name}` from `env`: {error}") from None
    return matrix.packed(given.index if isinstance(value, pd.DataFrame) else frame.index)


@dataclass(frozen=True)
class ModelFrame:
    """`values` cover every row of `scope.frame`.

    `complete` marks the rows that have every value and are in any subset. `kept` has their
    positions, in the order in which they are used. Both are None for all rows. Only the `gappy`
    variables may have missing values.
    """

    recipe: Recipe
    scope: Scope
    values: dict[str, PerRow]
    complete: Booleans | None = None
    kept: Integers | None = None
    gappy: tuple[str, ...] = ()

    def only(self, chosen: Booleans) -> "ModelFrame":
        """Leave out more rows."""
        complete = chosen if self.complete is None else chosen & self.complete
        if complete.all():
            return self
        return replace(self, complete=complete, kept=np.flatnonzero(complete))

    def in_order(self, positions: Integers) -> "ModelFrame":
        """Use the complete ones of these rows, which may repeat."""
        kept = positions if self.complete is None else positions[self.complete[positions]]
        return replace(self, kept=kept)

    @property
    def chosen(self) -> Booleans | None:
        """Which rows the subset has, or None without one."""
        if SUBSET not in self.values:
            return None
        value, variable = self.values[SUBSET], self.recipe.variables[SUBSET]
        if not (isinstance(value, Numbers) and value.logical):
            raise variable.error(
                f"`subset` must be true or false on each row, as `x > 0` is, not {describe(value)}."
            )
        return value.values == 1

    def __len__(self) -> int:
        return len(self.scope.frame) if self.kept is None else len(self.kept)

    def numbers(self, name: str) -> Floats:
        value = self.values[name]
        if not isinstance(value, Numbers):
            variable = self.recipe.variables[name]
            raise variable.error(f"`{variable.label}` must be numeric, not {describe(value)}.")
        return value.values

    def on_kept_rows(self, values: Any) -> Any:
        return values if self.kept is None else values[..., self.kept]

    def shown(self) -> dict[str, Any]:
        """The columns that `augment` starts from, for every row. Plain columns are Series."""
        frame, columns = self.scope.frame, {}
        for name, value in self.values.items():
            if name == SUBSET:
                continue
            variable = self.recipe.variables[name]
            heading = variable.column_name if name == variable.label else name
            if isinstance(variable.node, Name):
                source = value.source if isinstance(value, Numbers) else None
                columns[heading] = frame[variable.node.name] if source is None else source
            elif isinstance(value, Matrix):
                columns |= {n: frame[n] for n in names_in(variable.node) if n in frame.columns}
            elif isinstance(value, Labels):
                columns[heading] = _as_categorical(value)
            else:
                columns[heading] = value.values == 1 if value.logical else value.values.copy()
        return columns


def scope_for(
    recipe: Recipe,
    frame: pd.DataFrame,
    codes: Integers | None,
    group_count: int,
    facts: Facts,
    is_partition: bool = False,
) -> Scope:
    """Rows outside every group are set aside before anything is evaluated."""
    if codes is not None and codes.min(initial=0) < 0:
        rows = np.flatnonzero(codes >= 0)
        columns = {
            name: frame[name].array.take(rows) for name in recipe.data_columns if name in frame
        }
        frame, codes = table(columns, frame.index.take(rows)), codes[rows]
    return Scope(frame, recipe.env, facts, codes, group_count, is_partition)


def evaluate_frame(
    recipe: Recipe, scope: Scope, names: Iterable[str], finite: bool = True
) -> ModelFrame:
    """Evaluate some of the recipe's variables. On a partition, each asks for its next fact."""

    def value_and_gaps(name: str) -> tuple[PerRow, Booleans | None] | None:
        try:
            value = evaluate(recipe.variables[name], scope)
        except NotLearnedYet:
            return None
        return value, None if _is_plainly_whole(value) else missing_in(value)

    names = list(names)
    # The caller's own functions are not assumed to be safe in threads.
    results: Any = over_columns(value_and_gaps, names, 0 if recipe.env else len(scope.frame))
    if any(result is None for result in results):
        raise NotLearnedYet
    values = {name: value for name, (value, _) in zip(names, results, strict=True)}
    gaps = {name: gap for name, (_, gap) in zip(names, results, strict=True) if gap is not None}
    frame = ModelFrame(recipe, scope, values, gappy=tuple(gaps))
    if gaps:
        frame = frame.only(~functools.reduce(np.logical_or, gaps.values()))
    if (chosen := frame.chosen) is not None:
        frame = frame.only(chosen)
    for name in [name for name in gaps if finite and name in recipe.used]:
        _refuse_infinite(frame, name)
    return frame


def _is_plainly_whole(value: PerRow) -> bool:
    """One quick reduction that any missing or infinite value would spoil."""
    if isinstance(value, Labels):
        return bool(value.codes.min(initial=0) >= 0)
    return math.isfinite(np.einsum("i->", value.values.reshape(-1)))


def missing_in(value: PerRow) -> Booleans:
    if isinstance(value, Labels):
        return value.codes < 0
    gaps: Any = np.isnan(value.values)
    return gaps.any(axis=0) if isinstance(value, Matrix) else gaps


def _refuse_infinite(frame: ModelFrame, name: str) -> None:
    value = frame.values[name]
    if isinstance(value, Labels) or not (infinite := np.isinf(value.values)).any():
        return
    rows: Any = np.atleast_2d(infinite).any(axis=0)
    if frame.complete is not None:
        rows &= frame.complete
    if rows.any():
        variable = frame.recipe.variables[name]
        takes_log = any(isinstance(n, Call) and "log" in n.function for n in walk(variable.node))
        hint = " The log of 0 is -Inf; `log1p(x)` is the log of 1 + x." if takes_log else ""
        where = infinite_rows(rows, frame.scope.frame.index)
        raise variable.error(f"`{variable.label}` {where}{hint}")


def _as_categorical(labels: Labels) -> pd.Categorical:
    factor = in_level_order(labels)
    factor = factor.with_levels(tuple(dict.fromkeys(map(level_label, factor.levels))))
    return pd.Categorical.from_codes(factor.codes.copy(), list(factor.levels), factor.ordered)


def in_level_order(labels: Labels) -> Factor:
    if labels.declared:
        return labels
    order = sorted_factor(labels.codes, list(labels.levels))
    return Factor(order.codes, order.levels, labels.ordered)
