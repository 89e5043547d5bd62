"""Training data in partitions. The design is learned in passes, and every fit is more passes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from broompy.formula.design import Design, learn_levels, make_design
from broompy.formula.dropped import Dropped
from broompy.formula.learning import Facts, NotLearnedYet, Scope
from broompy.formula.model_frame import SUBSET, ModelFrame, Recipe, evaluate_frame, missing_in
from broompy.frames.groups import find_groups
from broompy.frames.partitions import Partitions, as_partitions
from broompy.frames.tables import column, with_columns
from broompy.frames.typing import Booleans, Integers
from broompy.models.binding import Binding, bind_training, scope_for
from broompy.models.responses import ReadResponse, SeenOutcomes
from broompy.models.sample import Finish, Sample, check_batch_size
from broompy.numerics.tiles import Rows, Tiles

T = TypeVar("T")


def _codes(keys: pd.DataFrame | None, frame: pd.DataFrame) -> Integers | None:
    return None if keys is None else find_groups(keys, frame)


@dataclass(frozen=True, eq=False)
class StreamedSample(Sample):
    """`selected` holds the keys whose rows count: all of `keys`, or one group's."""

    partitions: Partitions
    selected: pd.DataFrame | None
    _tallies: list["Tally"] = field(default_factory=list, init=False)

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
            # Only complete rows count. If the first few have every level, the other columns
            # need not be read.
            found = learn(factors, levels=True)
            start = partitions.peek(read(everything), lambda f: wanted(f, everything, True))
            is_settled = all(len(start[k].cells) == len(found[k].cells) for k in found)
            facts |= found if is_settled else learn(everything, levels=True)
        evaluated = evaluate_frame(recipe, scope(template), everything)
        levels = learn_levels(evaluated)
        lone = [n for n in recipe.predictors if n in levels and len(levels[n].levels) == 1]
        if lone and keys is None:
            # `make_design` refuses this, and can say why from a row of each kind.
            def kinds_of_row(*frames: pd.DataFrame) -> pd.DataFrame:
                frame = pd.concat([f for f in frames if len(f)] or frames, ignore_index=True)
                return frame[~_repeats(evaluate_frame(recipe, scope(frame), everything), lone)]

            rows = scope(partitions.reduce(read(everything), kinds_of_row, kinds_of_row))
            evaluated = evaluate_frame(recipe, replace(rows, is_partition=False), everything)
        design = make_design(evaluated, levels)
        check_batch_size(design, count)
        return cls(design, read_response, keys, partitions, keys).without_strays()

    @property
    def columns(self) -> list[str]:
        return [*self.design.recipe.columns, *self.partitions.keys]

    def reduce(
        self,
        summarise: Callable[[Binding], T],
        merge: Callable[[T, T], T],
        also: Sequence[str] = (),
    ) -> T:
        """The first pass also counts the rows."""
        bind, design, columns = self._bind(), self.design, [*self.columns, *also]
        self.partitions.typed_template([column(self.partitions.template, n).name for n in also])
        if self._tallies:
            return self.partitions.reduce(columns, lambda frame: summarise(bind(frame)), merge)

        def with_tally(frame: pd.DataFrame) -> tuple[T, Tally]:
            binding = bind(frame)
            return summarise(binding), Tally.of(binding, design)

        summary, tally = self.partitions.reduce(
            columns, with_tally, lambda a, b: (merge(a[0], b[0]), a[1].merge(b[1]))
        )
        self._tallies.append(tally)
        return summary

    def _bind(self) -> Callable[[pd.DataFrame], Binding]:
        """The function is sent to workers, so it must not refer to `self` and its data."""
        design, read_response, selected = self.design, self.read_response, self.selected
        return lambda frame: bind_training(
            design, read_response, frame, _codes(selected, frame), is_partition=True
        )

    @property
    def _tally(self) -> "Tally":
        if not self._tallies:
            self.reduce(lambda binding: 0, max)
        return self._tallies[0]

    @cached_property
    def rows(self) -> Rows:
        return StreamedRows(self, np.arange(self.design.group_count), None)

    @property
    def sizes(self) -> Integers:
        return self._tally.sizes

    @property
    def dropped(self) -> Dropped:
        return self._tally.dropped

    @property
    def doubts(self) -> Sequence[str]:
        return self._tally.doubts

    @property
    def outcomes(self) -> SeenOutcomes:
        return self._tally.outcomes

    @property
    def data(self) -> Partitions:
        if self.selected is not self.keys:
            raise TypeError("One group of partitioned data can't be refitted. Update all groups.")
        return self.partitions

    def take(self, item: int) -> "StreamedSample":
        assert self.selected is not None
        design, selected = self.design.take(item), self.selected.iloc[[item]]
        return replace(self, design=design, keys=None, selected=selected)

    def without_rows(self) -> "StreamedSample":
        light = replace(self, partitions=None)  # type: ignore[arg-type]
        light._tallies.extend(self._tallies)
        return light

    def with_design(self, design: Design) -> "StreamedSample":
        return replace(self, design=design)

    def map(self, work: Callable[[Binding], pd.DataFrame]) -> Any:
        bind = self._bind()
        return self.partitions.map(self.columns, lambda frame: work(bind(frame)))

    def augment(self, data: Any, added: Callable[[Binding], dict[str, Any]], finish: Finish) -> Any:
        given, bind = as_partitions(data), self._bind()
        if given is None or not given.is_same(self.partitions):
            raise ValueError(
                "`data` is not the source that the model was fitted on. "
                "Pass that same object, or use `newdata=` to predict."
            )

        def with_added(frame: pd.DataFrame) -> pd.DataFrame:
            binding = bind(frame)
            return finish(with_columns(frame, binding.on_all_rows(added(binding))))

        return self.partitions.map(self.partitions.template.columns, with_added)

    def has_rows_of(self, other: Sample) -> bool:
        """On one source, the rows are the same if neither model drops any that the other keeps."""
        if not isinstance(other, StreamedSample) or not self.partitions.is_same(other.partitions):
            return False
        if not np.array_equal(self.sizes, other.sizes):
            return False
        bind = other._bind()

        def agree(binding: Binding) -> bool:
            return binding.keeps_rows_of(bind(binding.frame))

        has_all_rows = not self.dropped.count and SUBSET not in self.design.recipe.variables
        return has_all_rows or self.reduce(agree, min, also=other.columns)


class Tally(NamedTuple):
    """What a pass finds out about the rows."""

    sizes: Integers
    dropped: Dropped
    doubts: Sequence[str]
    outcomes: SeenOutcomes

    @classmethod
    def of(cls, binding: Binding, design: Design) -> "Tally":
        dropped = Dropped.of(binding.model_frame)
        return cls(binding.tiles.layout.sizes, dropped, binding.doubts, binding.outcomes(design))

    def merge(self, later: "Tally") -> "Tally":
        return Tally(
            self.sizes + later.sizes,
            self.dropped.merge(later.dropped),
            list(dict.fromkeys([*self.doubts, *later.doubts])),
            self.outcomes.merge(later.outcomes),
        )


def _repeats(frame: ModelFrame, factors: list[str]) -> Booleans:
    """Flag the rows that have an earlier one's gaps, and its levels of these factors."""
    marks: list[Any] = [missing_in(value) for value in frame.values.values()]
    marks += [getattr(frame.values[name], "codes", None) for name in factors]
    return pd.DataFrame(dict(enumerate([*marks, frame.chosen]))).duplicated().to_numpy()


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
