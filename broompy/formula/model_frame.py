"""R's model frame: each variable's values on some rows, and which rows are complete."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing, plural
from broompy.conditions import DataWarning, warn
from broompy.formula.evaluation import evaluate
from broompy.formula.learning import NotLearnedYet, Scope
from broompy.formula.recipe import WEIGHTS, Recipe, make_recipe
from broompy.formula.syntax import Call, Literal, Name, Node, names_in, walk
from broompy.formula.values import (
    Column,
    Labels,
    Matrix,
    Numbers,
    describe,
    from_series,
    infinite_rows,
)
from broompy.frames.columns import sorted_factor
from broompy.frames.levels import Factor, level_label
from broompy.frames.sources import as_frame
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.parallel import over_columns

_NEED_NA_RM = {"mean", "sd", "var", "min", "max", "sum", "median", "quantile", "range"}


@dataclass(frozen=True)
class ModelFrame:
    """`values` cover every row of `scope.frame`. `complete` is None if all rows are complete."""

    recipe: Recipe
    scope: Scope
    values: dict[str, Column]
    complete: Booleans | None

    @functools.cached_property
    def kept(self) -> Integers | None:
        return None if self.complete is None else np.flatnonzero(self.complete)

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

    def why_empty(self) -> str:
        """Say which variables left no complete row."""
        rows = len(self.scope.frame)
        if not rows:
            return "The data has no rows."
        counts = {name: _missing(value).sum() for name, value in self.values.items()}
        worst = sorted(filter(counts.get, counts), key=counts.__getitem__, reverse=True)
        gaps = listing((f"`{name}` in {counts[name]:,}" for name in worst), form="{}")
        calls = (n for name in worst for n in walk(self.recipe.variables[name].node))
        if any(isinstance(call, Call) and call.function in _NEED_NA_RM for call in calls):
            hint = "As in R, `mean` and the like need `na.rm = TRUE` to skip missing values."
        elif any(self._undefined(name).size for name in worst):
            hint = "The data has values there, so check the expression, its levels or its breaks."
        else:
            hint = "Fill them in, or leave those variables out."
        return f"No complete rows are left of {rows:,}. Values are missing for {gaps}. {hint}"

    def warn_of_undefined(self) -> None:
        """Warn of rows that are lost to an expression, like the log of a negative number."""
        if self.complete is None:
            return
        # What a group is too small to learn is reported with that group's fit.
        excused = () if self.scope.groups is None else {label for label, _ in self.scope.facts}
        for name in self.values:
            label = self.recipe.variables[name].label
            if label not in excused and len(rows := self._undefined(name)):
                warn(
                    f"`{label}` is undefined in {plural(len(rows), 'row')} where the data has "
                    f"values, first at index {self.scope.frame.index[rows[0]]}. "
                    "Those rows are dropped.",
                    DataWarning,
                )

    def _undefined(self, name: str) -> Integers:
        """The rows where an expression is missing though its columns aren't, nor does it say NA."""
        node, frame = self.recipe.variables[name].node, self.scope.frame
        if isinstance(node, Name) or any(map(_is_na, walk(node))):
            return np.empty(0, int)
        rows = np.flatnonzero(_missing(self.values[name]))
        for column in names_in(node):
            if len(rows) and column in frame.columns:
                rows = rows[~_missing(from_series(frame[column].take(rows)))]
        return rows

    def shown(self) -> dict[str, Any]:
        """The columns that `augment` starts from, for every row. Plain columns are Series."""
        frame, columns = self.scope.frame, {}
        for name, value in self.values.items():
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


def evaluate_frame(
    recipe: Recipe, scope: Scope, names: Iterable[str], finite: bool = True
) -> ModelFrame:
    """Evaluate some of the recipe's variables. On a partition, each asks for its next fact."""

    def value_and_gaps(name: str) -> tuple[Column, Booleans | None] | None:
        try:
            value = evaluate(recipe.variables[name], scope)
        except NotLearnedYet:
            return None
        return value, None if _is_plainly_whole(value) else _missing(value)

    names = list(names)
    # The caller's own functions are not assumed to be safe in threads.
    results: Any = over_columns(value_and_gaps, names, 0 if recipe.env else len(scope.frame))
    if any(result is None for result in results):
        raise NotLearnedYet
    values = {name: value for name, (value, _) in zip(names, results, strict=True)}
    gaps = {name: gap for name, (_, gap) in zip(names, results, strict=True) if gap is not None}
    complete = ~functools.reduce(np.logical_or, gaps.values()) if gaps else None
    frame = ModelFrame(
        recipe, scope, values, None if complete is None or complete.all() else complete
    )
    used = {*recipe.predictors, *recipe.offsets, recipe.response.label, WEIGHTS}
    for name in [name for name in gaps if finite and name in used]:
        _refuse_infinite(frame, name)
    return frame


def _is_na(node: Node) -> bool:
    return isinstance(node, Literal) and node.spelling in ("NA", "NaN")


def _is_plainly_whole(value: Column) -> bool:
    """One quick reduction that any missing or infinite value would spoil."""
    if isinstance(value, Labels):
        return bool(value.codes.min(initial=0) >= 0)
    return math.isfinite(np.einsum("i->", value.values.reshape(-1)))


def _missing(value: Column) -> Booleans:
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
    factor = _sorted(labels)
    factor = factor.with_levels(tuple(dict.fromkeys(map(level_label, factor.levels))))
    return pd.Categorical.from_codes(factor.codes.copy(), list(factor.levels), factor.ordered)


def _sorted(labels: Labels) -> Factor:
    if labels.declared:
        return labels
    order = sorted_factor(labels.codes, list(labels.levels))
    return Factor(order.codes, order.levels, labels.ordered)


def variables_of(formula: str, data: Any) -> dict[str, Floats | Factor]:
    """Evaluate a formula's variables, the response first, keeping missing values."""
    frame = as_frame(data)
    recipe, _ = make_recipe(formula, frame)
    scope = Scope(frame)
    values = {label: evaluate(variable, scope) for label, variable in recipe.variables.items()}
    for label, value in values.items():
        if isinstance(value, Matrix):
            raise recipe.variables[label].error(f"`{label}` has several columns; one is needed.")
    return {k: _sorted(v) if isinstance(v, Labels) else v.values for k, v in values.items()}
