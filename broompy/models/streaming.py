"""Training data in partitions. The design is learned in passes, and every fit is more passes."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from broompy.conditions import FormulaError
from broompy.formula.design import Design
from broompy.formula.dropped import Dropped
from broompy.formula.level_tables import LevelTable, observe_levels
from broompy.formula.model_frame import (
    SUBSET,
    Recipe,
)
from broompy.formula.passes import DesignLearner, merge_facts
from broompy.formula.values import Labels
from broompy.frames.groups import find_groups
from broompy.frames.partitions import Partitions, as_partitions
from broompy.frames.tables import column, with_columns
from broompy.frames.typing import Booleans, Integers
from broompy.models.binding import Binding, bind_training
from broompy.models.responses import ReadResponse, SeenOutcomes
from broompy.models.sample import Finish, Sample, check_batch_size
from broompy.numerics.tiles import Rows, Tiles

T = TypeVar("T")


def _codes(keys: pd.DataFrame | None, frame: pd.DataFrame) -> Integers | None:
    return None if keys is None else find_groups(keys, frame)


class WrongGuess(Exception):
    """The data has other levels than its first rows. `sample` has the right ones."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample


@dataclass(frozen=True, eq=False)
class StreamedSample(Sample):
    """`selected` holds the keys whose rows count: all of `keys`, or one group's."""

    partitions: Partitions
    selected: pd.DataFrame | None
    _tallies: list["Tally"] = field(default_factory=list, init=False)
    _unconfirmed: list[DesignLearner] = field(default_factory=list, init=False)

    @classmethod
    def learn(
        cls, recipe: Recipe, partitions: Partitions, read_response: ReadResponse, may_guess: bool
    ) -> "StreamedSample":
        """With `may_guess`, the levels get no pass of their own, and the first may raise
        `WrongGuess`."""
        learner = DesignLearner(recipe, partitions)
        guess = learner.guess() if may_guess else None
        design, keys = guess or learner.design(), learner.keys
        check_batch_size(design, design.group_count)
        sample = cls(design, read_response, keys, partitions, keys)
        if guess is None:
            return sample.without_strays()
        sample._unconfirmed.append(learner)
        return sample

    @property
    def columns(self) -> list[str]:
        return [*self.design.data_columns, *self.partitions.keys]

    def reduce(
        self,
        summarise: Callable[[Binding], T],
        merge: Callable[[T, T], T],
        also: Sequence[str] = (),
    ) -> T:
        """The first pass also counts the rows, and checks any guess at the levels."""
        bind, design, columns = self._bind(), self.design, [*self.columns, *also]
        self.partitions.typed_template([column(self.partitions.template, n).name for n in also])
        if self._tallies:
            return self.partitions.reduce(columns, lambda frame: summarise(bind(frame)), merge)

        learner = self._unconfirmed.pop() if self._unconfirmed else None
        guessed = [*design.levels] if learner else []

        def with_tally(frame: pd.DataFrame) -> tuple[T, Tally]:
            binding = bind(frame)
            return summarise(binding), Tally.of(binding, design, guessed)

        # A level that wasn't guessed is refused as unseen. Any other fault will come again.
        with contextlib.suppress(FormulaError) if learner else contextlib.nullcontext():
            summary, tally = self.partitions.reduce(
                columns, with_tally, lambda a, b: (merge(a[0], b[0]), a[1].merge(b[1]))
            )
            if all(
                t.used_only().levels == design.levels[n].levels for n, t in tally.levels.items()
            ):
                self._tallies.append(tally)
                return summary
        assert learner
        raise WrongGuess(self.with_design(learner.design()))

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

        has_all_rows = not self.dropped.count and SUBSET not in self.design.variables
        return has_all_rows or self.reduce(agree, min, also=other.columns)


class Tally(NamedTuple):
    """What a pass finds out about the rows."""

    sizes: Integers
    dropped: Dropped
    doubts: Sequence[str]
    outcomes: SeenOutcomes
    levels: dict[str, LevelTable]

    @classmethod
    def of(cls, binding: Binding, design: Design, factors: Sequence[str]) -> "Tally":
        frame = binding.model_frame
        levels = {
            name: observe_levels(value, frame.complete)
            for name in factors
            if isinstance(value := frame.values[name], Labels)
        }
        sizes, outcomes = binding.tiles.layout.sizes, binding.outcomes(design)
        return cls(sizes, Dropped.of(frame), binding.doubts, outcomes, levels)

    def merge(self, later: "Tally") -> "Tally":
        return Tally(
            self.sizes + later.sizes,
            self.dropped.merge(later.dropped),
            list(dict.fromkeys([*self.doubts, *later.doubts])),
            self.outcomes.merge(later.outcomes),
            merge_facts(self.levels, later.levels),
        )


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
