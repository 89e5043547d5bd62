"""R's model frame: each variable's values on some rows, and which rows are complete."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing, plural
from broompy.formula.evaluation import evaluate
from broompy.formula.learning import NotLearnedYet, Scope
from broompy.formula.recipe import WEIGHTS, Recipe, make_recipe
from broompy.formula.syntax import Call, Name, names_in, walk
from broompy.formula.values import Column, Labels, Matrix, Numbers, describe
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
        else:
            hint = "Fill them in, or leave those variables out."
        return f"No complete rows are left of {rows:,}. Values are missing for {gaps}. {hint}"

    def shown(self) -> dict[str, Any]:
        """The columns that `augment` starts from, for every row. Plain columns are Series."""
        frame, columns = self.scope.frame, {}
        for name, value in self.values.items():
            variable = self.recipe.variables[name]
            heading = variable.column_name if name == variable.label else name
            if isinstance(variable.node, Name):
                columns[heading] = frame[variable.node.name]
            elif isinstance(value, Matrix):
                columns |= {n: frame[n] for n in names_in(variable.node) if n in frame.columns}
            elif isinstance(value, Labels):
                factor = _sorted(value)
                spelt = list(map(level_label, factor.levels))
                columns[heading] = pd.Categorical.from_codes(factor.codes, spelt, factor.ordered)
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


def _is_plainly_whole(value: Column) -> bool:
    """One quick reduction that any missing or infinite value would spoil."""
    if isinstance(value, Labels):
        return bool(value.codes.min(initial=0) >= 0)
    with np.errstate(all="ignore"):
        return bool(np.isfinite(value.values.sum()))


def _missing(value: Column) -> Booleans:
    if isinstance(value, Labels):
        return value.codes < 0
    gaps: Any = np.isnan(value.values)
    return gaps.any(axis=0) if isinstance(value, Matrix) else gaps


def _refuse_infinite(frame: ModelFrame, name: str) -> None:
    value = frame.values[name]
    if isinstance(value, Labels) or not (infinite := np.isinf(value.values)).any():
        return
    rows = np.atleast_2d(infinite).any(axis=0) & (
        True if frame.complete is None else frame.complete
    )
    if rows.any():
        variable = frame.recipe.variables[name]
        hint = " The log of 0 is -Inf; `log1p` avoids it." if "log" in variable.label else ""
        first = frame.scope.frame.index[rows.argmax()]
        raise variable.error(
            f"`{variable.label}` is infinite in {plural(rows.sum(), 'row')}, first at index "
            f"{first}.{hint} Drop those rows or make the values missing."
        )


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
