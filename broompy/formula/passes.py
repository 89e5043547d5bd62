"""Learn a design from data in partitions, in as few passes as its terms allow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from broompy.conditions import FormulaError, collected_warnings
from broompy.formula.design import Design, learn_levels, make_design
from broompy.formula.learning import Facts, NotLearnedYet, Scope
from broompy.formula.model_frame import ModelFrame, Recipe, evaluate_frame, missing_in, scope_for
from broompy.frames.groups import find_groups
from broompy.frames.partitions import Partitions


@dataclass(frozen=True)
class _Known:
    """What has been learned so far. It is sent to workers, so it holds no data."""

    recipe: Recipe
    keys: pd.DataFrame | None
    facts: Facts = field(default_factory=dict)

    def scope(self, frame: pd.DataFrame) -> Scope:
        codes = None if self.keys is None else find_groups(self.keys, frame)
        count = 1 if self.keys is None else len(self.keys)
        return scope_for(self.recipe, frame, codes, count, self.facts, is_partition=True)

    def evaluate(self, frame: pd.DataFrame) -> ModelFrame:
        return evaluate_frame(self.recipe, self.scope(frame), self.recipe.variables)

    def wanted(self, names: Sequence[str], frame: pd.DataFrame, levels: bool = False) -> Facts:
        """Return what these rows show of the next facts that the variables need."""
        scope = self.scope(frame)
        try:
            evaluated = evaluate_frame(self.recipe, scope, names)
            if levels:
                learn_levels(evaluated)
        except NotLearnedYet:
            pass
        return scope.wanted

    def kinds_of_row(self, factors: Sequence[str], *frames: pd.DataFrame) -> pd.DataFrame:
        """Keep one row for each combination of gaps and of these factors' levels."""
        frame = pd.concat([f for f in frames if len(f)] or frames, ignore_index=True)
        evaluated = self.evaluate(frame)
        marks: list[Any] = [missing_in(value) for value in evaluated.values.values()]
        marks += [getattr(evaluated.values[name], "codes", None) for name in factors]
        repeats = pd.DataFrame(dict(enumerate([*marks, evaluated.chosen]))).duplicated()
        return frame[~np.asarray(repeats)]


class DesignLearner:
    """Making one takes the passes for means, knots and the like. The levels are still to come."""

    def __init__(self, recipe: Recipe, partitions: Partitions) -> None:
        self.keys = partitions.groups() if partitions.keys else None
        self._partitions, self._known = partitions, _Known(recipe, self.keys)
        self._template, self._all = (
            partitions.typed_template(recipe.data_columns),
            [*recipe.variables],
        )
        while waiting := self._waiting(levels=False):
            self._known.facts.update(self._learn(waiting, levels=False))
        self._factors = self._waiting(levels=True)

    def design(self) -> Design:
        """Find the levels in a pass, or two if incomplete rows may have some to themselves."""
        found: Facts = {}
        if self._factors:
            found, start = self._learn(self._factors, levels=True), self._peek(self._all)
            if any(len(start[key].cells) != len(found[key].cells) for key in found):
                found = self._learn(self._all, levels=True)
        known = self._with(found)
        evaluated = known.evaluate(self._template)
        levels, recipe = learn_levels(evaluated), known.recipe
        lone = [n for n in recipe.predictors if n in levels and len(levels[n].levels) == 1]
        if lone and self.keys is None:
            # `make_design` refuses this, and can say why from a row of each kind.
            examples: Callable[..., pd.DataFrame] = partial(known.kinds_of_row, lone)
            rows = self._partitions.reduce(self._columns(self._all), examples, examples)
            scope = replace(known.scope(rows), is_partition=False)
            evaluated = evaluate_frame(recipe, scope, self._all)
        return make_design(evaluated, levels)

    def guess(self) -> Design | None:
        """Take the levels from the first rows, unless anything about them looks amiss."""
        if not self._factors or self.keys is not None:
            return None
        evaluated = self._with(self._peek(self._factors)).evaluate(self._template)
        levels = learn_levels(evaluated)
        if any(len(table.levels) < 2 for table in levels.values()):
            return None
        with collected_warnings() as doubts:
            try:
                design = make_design(evaluated, levels)
            except FormulaError:
                return None
        return None if doubts or design.response_columns else design

    def _waiting(self, levels: bool) -> list[str]:
        """Evaluating on no rows shows which variables still have something to learn."""
        return [name for name in self._all if self._known.wanted([name], self._template, levels)]

    def _learn(self, names: list[str], levels: bool) -> Facts:
        observe = partial(self._known.wanted, names, levels=levels)
        return self._partitions.reduce(self._columns(names), observe, merge_facts)

    def _peek(self, names: list[str]) -> Facts:
        observe = partial(self._known.wanted, names, levels=True)
        return self._partitions.peek(self._columns(names), observe)

    def _with(self, facts: Facts) -> _Known:
        return replace(self._known, facts=self._known.facts | facts)

    def _columns(self, names: list[str]) -> list[str]:
        return [*self._known.recipe.columns_of(names), *self._partitions.keys]


def merge_facts(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    return {key: fact.merge(second[key]) for key, fact in first.items()}
