"""Everything that a model call asks to have evaluated, before any row is read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import plural
from broompy.conditions import FormulaError
from broompy.formula.contrast_calls import split_contrast
from broompy.formula.contrast_matrices import Contrast, Scheme, read_contrast
from broompy.formula.syntax import Call, Name, names_in, parse_expression, spell, walk
from broompy.formula.terms import Terms, Variable, read_terms
from broompy.formula.values import ExpressionError, Matrix
from broompy.frames.sources import as_frame, as_series, column_or_values, is_table, no_such_column
from broompy.frames.typing import Integers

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
    `offset` and `subset` arguments. `columns` are those of the data that any of them reads, and
    `supplied` those of them that the call gave as values. A subset given as `positions` also has
    an order. For a model that `classifies`, even a numeric response has levels.
    """

    terms: Terms
    variables: dict[str, Variable]
    columns: tuple[str, ...]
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
        return [name for name in self.columns if name in read]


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
    table = as_frame(value) if is_table(value) else pd.DataFrame(value)
    try:
        matrix = Matrix.of(table)
    except ExpressionError as error:
        raise ValueError(f"In `{name}` from `env`: {error}") from None
    return matrix.packed(table.index if isinstance(value, pd.DataFrame) else frame.index)
