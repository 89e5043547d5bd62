"""Training data in partitions. The design is learned in passes, and every fit is more passes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from broompy.formula.design import Design, learn_levels, make_design
from broompy.formula.learning import Facts, NotLearnedYet, Scope
from broompy.formula.model_frame import evaluate_frame
from broompy.formula.recipe import Recipe
from broompy.frames.groups import find_groups
from broompy.frames.partitions import Partitions, as_partitions
from broompy.frames.typing import Booleans, Integers
from broompy.models.binding import Binder, Binding, scope_for
from broompy.models.responses import ReadResponse
from broompy.models.sample import Sample, check_batch_size
from broompy.numerics.tiles import Rows, Tiles

T = TypeVar("T")


def _codes(keys: pd.DataFrame | None, frame: pd.DataFrame) -> Integers | None:
    return None if keys is None else find_groups(keys, frame)


@dataclass(frozen=True, eq=False)
class StreamedSample(Sample):
    """`selected` holds the keys whose rows count: all the binder's, or one group's."""

    binder: Binder
    partitions: Partitions
    selected: pd.DataFrame | None
    _tally: dict[str, Any] = field(default_factory=dict, init=False)

    @classmethod
    def learn(
        cls, recipe: Recipe, partitions: Partitions, read_response: ReadResponse
    ) -> "StreamedSample":
        keys = partitions.groups() if partitions.keys else None
        template = partitions.typed_template(recipe.columns)
        count = 1 if keys is None else len(keys)
        facts: Facts = {}

        def scope(frame: pd.DataFrame) -> Scope:
            return scope_for(recipe, frame, _codes(keys, frame), count, facts, is_partition=True)

        def wanted(frame: pd.DataFrame, names: list[str], levels: bool = False) -> Facts:
            rows = scope(frame)
            try:
                evaluated = evaluate_frame(recipe, rows, names)
                if levels:
                    learn_levels(evaluated)
            except NotLearnedYet:
                pass
            return rows.wanted

        def read(names: list[str]) -> list[str]:
            return [*recipe.columns_of(names), *partitions.keys]

        def learn(names: list[str], levels: bool = False) -> Facts:
            return partitions.reduce(read(names), lambda f: wanted(f, names, levels), _merge_facts)

        # Evaluating on no rows shows what is still to be learned, and from which columns.
        everything = list(recipe.variables)
        while waiting := [name for name in everything if wanted(template, [name])]:
            facts |= learn(waiting)
        if factors := [name for name in everything if wanted(template, [name], levels=True)]:
            # Only complete rows count. If the first partition has every level on such rows,
            # the other columns need not be read.
            found = learn(factors, levels=True)
            start = partitions.peek(read(everything), lambda f: wanted(f, everything, True))
            is_settled = all(len(start[k].cells) == len(found[k].cells) for k in found)
            facts |= found if is_settled else learn(everything, levels=True)
        evaluated = evaluate_frame(recipe, scope(template), recipe.variables)
        binder = Binder(make_design(evaluated, learn_levels(evaluated)), read_response, keys, True)
        check_batch_size(binder.design, count)
        return cls(binder, partitions, keys)

    @property
    def columns(self) -> list[str]:
        return [*self.design.recipe.columns, *self.partitions.keys]

    def reduce(
        self, summarise: Callable[[Binding], T], merge: Callable[[T, T], T], also: Any = ()
    ) -> T:
        """Make one pass, reading the model's columns and `also` some others."""
        bind = self._bind()

        def with_tally(frame: pd.DataFrame) -> tuple[T, Integers]:
            binding = bind(frame)
            offered = len(binding.model_frame.scope.frame)
            return summarise(binding), np.append(binding.tiles.layout.sizes, offered)

        summary, counts = self.partitions.reduce(
            [*self.columns, *also], with_tally, lambda a, b: (merge(a[0], b[0]), a[1] + b[1])
        )
        self._tally.update(sizes=counts[:-1], dropped=int(counts[-1] - counts[:-1].sum()))
        return summary

    def _bind(self) -> Callable[[pd.DataFrame], Binding]:
        """The function is sent to workers, so it must not refer to `self` and its data."""
        binder, selected = self.binder, self.selected
        return lambda frame: binder.training(frame, _codes(selected, frame))

    def _tallied(self, name: str) -> Any:
        if not self._tally:
            self.reduce(lambda binding: 0, max)
        return self._tally[name]

    @cached_property
    def rows(self) -> Rows:
        return StreamedRows(self, np.arange(self.design.group_count), None)

    @property
    def sizes(self) -> Integers:
        return self._tallied("sizes")

    @property
    def dropped(self) -> int:
        return self._tallied("dropped")

    def take(self, item: int) -> "StreamedSample":
        assert self.selected is not None
        binder = replace(self.binder, design=self.design.take(item), keys=None)
        return StreamedSample(binder, self.partitions, self.selected.iloc[[item]])

    def with_design(self, design: Design) -> "StreamedSample":
        return replace(self, binder=replace(self.binder, design=design))

    def map(self, work: Callable[[Binding], pd.DataFrame], data: Any = None) -> Any:
        """With the training source as `data`, all of its columns are read."""
        bind, columns = self._bind(), self.columns
        if data is not None:
            given = as_partitions(data)
            if given is None or not given.is_same(self.partitions):
                raise ValueError(
                    "`data` is not the source that the model was fitted on. "
                    "Pass that same object, or use `newdata=` to predict."
                )
            columns = self.partitions.template.columns
        return self.partitions.map(columns, lambda frame: work(bind(frame)))

    def has_rows_of(self, other: Sample) -> bool:
        """On one source, the rows are the same if neither model drops any that the other keeps."""
        if not isinstance(other, StreamedSample) or not self.partitions.is_same(other.partitions):
            return False
        if not np.array_equal(self.sizes, other.sizes):
            return False
        bind = other._bind()

        def agree(binding: Binding) -> bool:
            return binding.keeps_rows_of(bind(binding.frame))

        return not self.dropped or self.reduce(agree, min, also=other.columns)


def _merge_facts(first: Facts, second: Facts) -> Facts:
    return {key: fact.merge(second[key]) for key, fact in first.items()}


class StreamedRows(Rows):
    """Problem `i` has the rows of group `items[i]`, if it is among the `chosen`."""

    def __init__(self, sample: StreamedSample, items: Integers, chosen: Booleans | None) -> None:
        self.sample, self.items = sample, items
        self.chosen = np.ones(len(items), bool) if chosen is None else chosen
        self.count, self.width = len(items), sample.design.width
        self.has_intercept = sample.design.has_intercept

    def take(self, items: Integers) -> Self:
        return type(self)(self.sample, self.items[items], self.chosen[items])

    def only(self, chosen: Booleans) -> Self:
        return type(self)(self.sample, self.items, self.chosen & chosen)

    def reduce(self, summarise: Callable[[Tiles], T], merge: Callable[[T, T], T]) -> T:
        items, chosen = self.items, self.chosen
        return self.sample.reduce(lambda b: summarise(b.tiles.take(items).only(chosen)), merge)
