"""The true values that held-out predictions are scored against."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from broompy.formula.level_tables import LevelTable
from broompy.formula.model_frame import SUBSET, evaluate_frame, scope_for
from broompy.formula.values import Labels, Matrix, Numbers, to_labels
from broompy.frames.columns import as_factor, as_numbers, kind_of, sorted_factor
from broompy.frames.levels import Factor
from broompy.frames.tables import column
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.models.base import Model
from broompy.models.scales import Scale, response_scale

BINOMIAL_KINDS = ("binomial", "quasibinomial")


@dataclass(frozen=True)
class Truth:
    """A response on every row of the data: numbers, or classes.

    Only the rows that a `subset` has `chosen` are predicted. `is_flag` marks classes that came
    as plain 0 and 1 or False and True. `model` is the fit of ours whose response it is.
    """

    name: str
    values: Floats | Factor
    is_flag: bool = False
    chosen: Booleans | None = None
    model: Model | None = None

    @classmethod
    def of_column(cls, frame: pd.DataFrame, name: str, has_classes: bool) -> Self:
        values = column(frame, name)
        if not has_classes and kind_of(values) not in ("text", "factor"):
            return cls(name, as_numbers(values, name))
        classes = as_factor(values)
        return cls(name, classes, not classes.declared and classes.levels == (0, 1))

    @classmethod
    def of_model(cls, model: Model, frame: pd.DataFrame) -> Self:
        design = model.design
        response = design.response
        has_subset = SUBSET in design.variables and {*design.columns_of([SUBSET])} <= {*frame}
        scope = scope_for(design, frame, None, 1, {})
        evaluated = evaluate_frame(design, scope, [response.label, *[SUBSET] * has_subset], False)
        learned = [fact for (label, _), fact in scope.facts.items() if label == response.label]
        if not all(isinstance(fact, LevelTable) for fact in learned):
            raise response.error(
                f"The response `{response.label}` is learned from the rows, so it would mean "
                "something else in every fold. Make it a column first."
            )
        values = _read(model, given := evaluated.values[response.label])
        is_flag = isinstance(given, Numbers) and getattr(values, "levels", ()) == (0, 1)
        return cls(response.column_name, values, is_flag, evaluated.chosen, model)

    @property
    def has_classes(self) -> bool:
        return isinstance(self.values, Factor)

    @property
    def usual_event(self) -> Hashable:
        """Of two classes tune's first, but for flags the one that every metric takes."""
        is_binary = isinstance(self.values, Factor) and len(self.values.levels) == 2
        return self.values.levels[self.is_flag] if is_binary else None  # type: ignore[union-attr]

    def is_known(self, rows: Integers) -> Booleans:
        if isinstance(self.values, Factor):
            return self.values.codes[rows] >= 0
        return ~np.isnan(self.values)[rows]

    def is_of(self, name: str) -> bool:
        """Whether these are the values of the column `name`, or classes made from it."""
        if self.model is None or not self.has_classes:
            return name == self.name
        design = self.model.design
        return name in design.columns_of([design.response.label])

    def equals(self, other: "Truth") -> bool:
        ours, theirs = self.values, other.values
        if isinstance(ours, Factor) and isinstance(theirs, Factor):
            return np.array_equal(ours.codes, theirs.with_levels(ours.levels).codes)
        is_alike = self.has_classes == other.has_classes
        return is_alike and np.array_equal(ours, theirs, equal_nan=True)  # type: ignore[arg-type]

    def scale(self) -> Scale | None:
        """The transformation, such as a log, that the response has been through."""
        return None if self.model is None or self.has_classes else response_scale(self.model)

    def undone(self, frame: pd.DataFrame, scale: Scale) -> "Truth":
        return replace(self.of_column(frame, str(scale.column), False), chosen=self.chosen)


def _read(model: Model, value: Any) -> Floats | Factor:
    response, is_binomial = model.design.response, model.kind in BINOMIAL_KINDS
    if isinstance(value, Matrix):
        if not is_binomial:
            raise response.error(
                f"`{response.label}` has several columns, and predictions are scored against "
                "one. Fit each response in turn, or give classes as one column."
            )
        totals = value.values.sum(axis=0)
        return value.values[0] / np.where(totals > 0, totals, np.nan)
    if isinstance(value, Labels) or model.outcomes:
        labels = to_labels(value)
        return labels if labels.declared else sorted_factor(labels.codes, list(labels.levels))
    if is_binomial and not (value.values % 1 > 0).any():
        codes = np.select([value.values == 0, value.values == 1], [0, 1], -1)
        return Factor(codes, (False, True) if value.logical else (0, 1))
    return value.values
