"""Which variables cost a model its rows, and what to tell the caller about it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from broompy.arguments import listing, plural
from broompy.conditions import DataWarning, warn
from broompy.formula.model_frame import SUBSET, ModelFrame, Recipe, missing_in
from broompy.formula.syntax import Call, Literal, Name, names_in, walk
from broompy.formula.values import Labels, from_series
from broompy.frames.text_checks import warn_of_lost_labels
from broompy.frames.typing import Booleans, Integers

_NEED_NA_RM = {
    "mean",
    "sd",
    "var",
    "min",
    "max",
    "sum",
    "median",
    "quantile",
    "range",
    "IQR",
    "mad",
}


@dataclass(frozen=True)
class Dropped:
    """Of the rows `offered`, `count` are incomplete. The counts of partitions merge.

    By variable, `missing` counts its gaps and `in_text` those that a column of labels has.
    `undefined` counts the gaps that its expression made, and `first` has the earliest one's index.
    """

    offered: int
    count: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    in_text: Counter[str] = field(default_factory=Counter)
    undefined: Counter[str] = field(default_factory=Counter)
    first: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, frame: ModelFrame) -> "Dropped":
        chosen, rows = frame.chosen, frame.scope.frame
        offered = len(rows) if chosen is None else int(chosen.sum())
        if frame.complete is None:
            return cls(offered)
        dropped = cls(offered, offered - int(frame.complete.sum()))
        for name in frame.gappy:
            value = frame.values[name]
            gaps = missing_in(value) if chosen is None else missing_in(value) & chosen
            if count := int(np.count_nonzero(gaps)):
                dropped.missing[name] = count
                if len(undefined := _undefined(frame, name, gaps)):
                    dropped.undefined[name] = len(undefined)
                    dropped.first[name] = rows.index[undefined[0]]
                if isinstance(value, Labels) and _reads_labels(frame, name):
                    dropped.in_text[name] = count - len(undefined)
        # Unlike `==`, this asks for the other labels, and any lost one is among them.
        subset = frame.recipe.variables.get(SUBSET)
        if subset and "!=" in subset.text and _reads_labels(frame, SUBSET):
            dropped.in_text[SUBSET] = int(np.count_nonzero(missing_in(frame.values[SUBSET])))
        return dropped

    def merge(self, later: "Dropped") -> "Dropped":
        return Dropped(
            self.offered + later.offered,
            self.count + later.count,
            self.missing + later.missing,
            self.in_text + later.in_text,
            self.undefined + later.undefined,
            later.first | self.first,
        )

    def by_variable(self, recipe: Recipe) -> str:
        """List the variables with gaps, the worst first, as in "`x` in 3 and `z` in 1"."""
        worst = self.missing.most_common()
        return listing((f"`{_name(recipe, name)}` in {n:,}" for name, n in worst), form="{}")

    def why_empty(self, recipe: Recipe) -> str:
        """Say what left no complete row."""
        if not self.offered:
            has_subset = SUBSET in recipe.variables
            return "No row of the data is in `subset`." if has_subset else "The data has no rows."
        calls = (node for name in self.missing for node in walk(recipe.variables[name].node))
        if any(isinstance(call, Call) and call.function in _NEED_NA_RM for call in calls):
            hint = "As in R, `mean` and the like need `na.rm = TRUE` to skip missing values."
        elif self.undefined:
            hint = "The data has values there, so check the expression, its levels or its breaks."
        else:
            hint = "Fill them in, or leave those variables out."
        return (
            f"No complete rows are left of {self.offered:,}. Values are missing for "
            f"{self.by_variable(recipe)}. {hint}"
        )

    def report(self, recipe: Recipe, excused: set[str]) -> None:
        """Warn of the losses that the caller can't have meant, but not of `excused` variables."""
        for name, count in self.undefined.items():
            if recipe.variables[name].label not in excused:
                warn(
                    f"`{_name(recipe, name)}` is undefined in {plural(count, 'row')} where the "
                    f"data has values, first at index {self.first[name]}. Those rows are dropped.",
                    DataWarning,
                )
        for name, count in self.missing.items():
            label = _name(recipe, name)
            if name in recipe.used:
                warn_of_lost_labels(label, self.in_text[name], self.offered)
                continue
            needed = recipe.columns_of(recipe.used & recipe.variables.keys())
            idle = [column for column in recipe.columns_of([name]) if column not in needed]
            in_data = f" and out of the data, as in `data.drop(columns={idle})`" if idle else ""
            warn(
                f"`{label}` is in no term, but as in R its missing values drop "
                f"{plural(count, 'row')}. To keep them, leave it out of the formula{in_data}.",
                DataWarning,
            )
        if lost := self.in_text[SUBSET]:
            warn_of_lost_labels(_name(recipe, SUBSET), lost, self.offered + lost)


def _name(recipe: Recipe, name: str) -> str:
    return recipe.variables[name].column_name


def _undefined(frame: ModelFrame, name: str, gaps: Booleans) -> Integers:
    """The rows where an expression is missing though its columns aren't, nor does it say NA."""
    node, data = frame.recipe.variables[name].node, frame.scope.frame
    says_na = any(isinstance(n, Literal) and n.spelling in ("NA", "NaN") for n in walk(node))
    if isinstance(node, Name) or says_na:
        return np.empty(0, int)
    rows = np.flatnonzero(gaps)
    for column in names_in(node):
        if len(rows) and column in data.columns:
            rows = rows[~missing_in(from_series(data[column].take(rows)))]
    return rows


def _reads_labels(frame: ModelFrame, name: str) -> bool:
    data = frame.scope.frame
    return any(data[column].dtype.kind in "OU" for column in frame.recipe.columns_of([name]))
