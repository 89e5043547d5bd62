"""Evaluate a formula's variables or a subset for a caller that fits no model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from broompy.formula.evaluation import evaluate
from broompy.formula.learning import Scope
from broompy.formula.model_frame import SUBSET, evaluate_frame, in_level_order, make_recipe
from broompy.formula.values import (
    Labels,
    Matrix,
)
from broompy.frames.align import at_rows
from broompy.frames.levels import Factor
from broompy.frames.tables import as_frame
from broompy.frames.typing import Floats, Integers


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
            found[label] = in_level_order(replace(value, codes=at_rows(value.codes, rows)))
        elif value.logical or value.is_date:
            flags = pd.arrays.BooleanArray(value.values == 1, np.isnan(value.values))
            labels = flags if value.logical or value.source is None else value.source.array
            found[label] = pd.Series(at_rows(labels, rows), at_rows(frame.index, rows), name=label)
        else:
            found[label] = at_rows(value.values, rows)
    scope.check_comparisons()
    return found


def rows_in(frame: pd.DataFrame, subset: Any) -> Integers | None:
    """Return the positions that a `subset` argument chooses, or None for all."""
    if subset is None:
        return None
    recipe, supplied = make_recipe("~ 1", frame, subset=subset)
    if recipe.positions is not None:
        return recipe.positions
    masked = frame.assign(**{name: values.array for name, values in supplied.items()})
    evaluated = evaluate_frame(recipe, Scope(masked, takes_env=False), [SUBSET])
    evaluated.scope.check_comparisons()
    return evaluated.kept
