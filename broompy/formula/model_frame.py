"""R's model frame: each variable's values on some rows, and which rows are complete."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from broompy.formula.evaluation import evaluate
from broompy.formula.learning import NotLearnedYet, Scope
from broompy.formula.recipe import SUBSET, Recipe, make_recipe
from broompy.formula.syntax import Call, Name, names_in, walk
from broompy.formula.values import (
    Labels,
    Matrix,
    Numbers,
    PerRow,
    describe,
    infinite_rows,
)
from broompy.frames.align import at_rows
from broompy.frames.columns import sorted_factor
from broompy.frames.levels import Factor, level_label
from broompy.frames.sources import as_frame
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.parallel import over_columns


@dataclass(frozen=True)
class ModelFrame:
    """`values` cover every row of `scope.frame`.

    `complete` marks the rows that have every value and are in any subset. `kept` has their
    positions, in the order in which they are used. Both are None for all rows.
    """

    recipe: Recipe
    scope: Scope
    values: dict[str, PerRow]
    complete: Booleans | None = None
    kept: Integers | None = None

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
    frame = ModelFrame(recipe, scope, values)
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
    factor = _sorted(labels)
    factor = factor.with_levels(tuple(dict.fromkeys(map(level_label, factor.levels))))
    return pd.Categorical.from_codes(factor.codes.copy(), list(factor.levels), factor.ordered)


def _sorted(labels: Labels) -> Factor:
    if labels.declared:
        return labels
    order = sorted_factor(labels.codes, list(labels.levels))
    return Factor(order.codes, order.levels, labels.ordered)


def variables_of(
    formula: str, data: Any, subset: Any = None
) -> dict[str, Floats | Factor | pd.Series]:
    """Evaluate a formula's variables, the response first, keeping missing values.

    Flags and dates come as Series, since as numbers they would make poor labels for groups.
    """
    frame = as_frame(data)
    recipe, _ = make_recipe(formula, frame)
    scope, rows = Scope(frame, takes_env=False), rows_in(frame, subset)
    found: dict[str, Floats | Factor | pd.Series] = {}
    for label, variable in recipe.variables.items():
        value = evaluate(variable, scope)
        if isinstance(value, Matrix):
            raise variable.error(f"`{label}` has several columns; one is needed.")
        if isinstance(value, Labels):
            found[label] = _sorted(replace(value, codes=at_rows(value.codes, rows)))
        elif value.logical or value.is_date:
            flags = pd.arrays.BooleanArray(value.values == 1, np.isnan(value.values))
            labels = flags if value.logical or value.source is None else value.source.array
            found[label] = pd.Series(at_rows(labels, rows), at_rows(frame.index, rows), name=label)
        else:
            found[label] = at_rows(value.values, rows)
    return found


def rows_in(frame: pd.DataFrame, subset: Any) -> Integers | None:
    """Return the positions that a `subset` argument chooses, or None for all."""
    if subset is None:
        return None
    recipe, supplied = make_recipe("~ 1", frame, subset=subset)
    if recipe.positions is not None:
        return recipe.positions
    masked = frame.assign(**{name: values.array for name, values in supplied.items()})
    return evaluate_frame(recipe, Scope(masked, takes_env=False), [SUBSET]).kept
