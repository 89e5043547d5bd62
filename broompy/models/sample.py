"""The rows that a model was fitted on, with the design learned from them."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from broompy.conditions import DataWarning, warn
from broompy.formula.design import Design, learn_levels, make_design
from broompy.formula.dropped import Dropped
from broompy.formula.model_frame import OFFSET, SUBSET, WEIGHTS, Recipe, evaluate_frame, scope_for
from broompy.frames.align import TrainingRows, augmented
from broompy.frames.groups import Groups, find_groups
from broompy.frames.snapshots import same_values, snapshot
from broompy.frames.tables import as_frame, column
from broompy.frames.typing import Integers
from broompy.models.binding import Binding, bind_new, bind_training
from broompy.models.responses import ReadResponse, SeenOutcomes, surplus_levels
from broompy.numerics.tiles import Layout, Rows, Tiles

T = TypeVar("T")
Finish = Callable[[pd.DataFrame], pd.DataFrame]

# The factors of all groups together may take this many numbers (2 GB).
MOST_GROUP_CELLS = 2**28


class GroupedFrame(NamedTuple):
    """A groupby, taken apart."""

    frame: pd.DataFrame
    groups: Groups


@dataclass(frozen=True, eq=False)
class Sample(ABC):
    """Training data in memory or in partitions. `keys` has a row per group, if it has groups."""

    design: Design
    read_response: ReadResponse
    keys: pd.DataFrame | None

    @property
    @abstractmethod
    def rows(self) -> Rows: ...

    @property
    @abstractmethod
    def sizes(self) -> Integers:
        """Each problem's number of complete rows, those of zero weight included."""

    @property
    @abstractmethod
    def dropped(self) -> Dropped:
        """The rows left out for missing values."""

    @property
    @abstractmethod
    def doubts(self) -> Sequence[str]:
        """The warnings about the response and about compared labels."""

    @property
    @abstractmethod
    def outcomes(self) -> SeenOutcomes: ...

    @property
    @abstractmethod
    def data(self) -> Any:
        """The data again, in a form that a fitter takes."""

    @abstractmethod
    def take(self, item: int) -> "Sample":
        """Return one problem's sample."""

    @abstractmethod
    def with_design(self, design: Design) -> "Sample":
        """Return the same rows under a recoded design."""

    @abstractmethod
    def reduce(
        self,
        summarise: Callable[[Binding], T],
        merge: Callable[[T, T], T],
        also: Sequence[str] = (),
    ) -> T:
        """Make one pass over the model's columns and `also` some others, merging in order."""

    @abstractmethod
    def map(self, work: Callable[[Binding], pd.DataFrame]) -> Any:
        """Return a frame made from the training rows, lazily if they are in partitions."""

    @abstractmethod
    def augment(self, data: Any, added: Callable[[Binding], dict[str, Any]], finish: Finish) -> Any:
        """Add columns to all of `data`, which must be the training data."""

    @abstractmethod
    def has_rows_of(self, other: "Sample") -> bool:
        """Whether both use the same observations."""

    @property
    def keys_are_columns(self) -> bool:
        """Whether a new row's group can be read from its columns."""
        return True

    def in_memory(self, wanted: str) -> Binding:
        raise TypeError(
            f"{wanted} needs the rows in memory, but this model was fitted on partitioned data. "
            "Use `augment`, which streams."
        )

    def without_rows(self) -> "Sample":
        """Return the sample without its way to partitions, which can still bind new rows."""
        return self

    def check_rows_are_data(self, wanted: str) -> None:
        """Refuse what needs each problem's rows to be the data's own, and not drawn from them."""
        return

    def new_rows(self, **options: Any) -> Callable[[pd.DataFrame], Binding]:
        """Return a function that binds rows to predict. It holds no rows, so it travels light."""
        if not self.keys_are_columns:
            raise ValueError(
                "The groups' keys were computed, so `newdata` doesn't say which model a row takes. "
                "`assign` the key as a column, and group by its name."
            )
        return functools.partial(bind_new, self.design, self.keys, **options)

    def arguments(self) -> dict[str, Any]:
        """Return the arguments that every fitter shares, as they were given."""
        design = self.design
        given = {name: self.in_memory("This").frame[name] for name in design.supplied}
        arguments = {
            name.strip("()"): given.pop(name, design.variables[name].text)
            for name in (WEIGHTS, OFFSET, SUBSET)
            if name in design.variables
        }
        if design.positions is not None:
            arguments["subset"] = design.positions
        others = {"contrasts": design.contrasts, "env": design.env | given}
        return arguments | {name: value for name, value in others.items() if value}

    def without_strays(self) -> Self:
        """Return the sample, or refuse a binomial response with more than its two labels."""
        if surplus_levels(self.design):
            self.outcomes.refuse_strays(self.design)
        return self

    def report(self) -> None:
        """Warn of what looks amiss in the rows, and refuse a single model that has none."""
        design = self.design
        if self.keys is None and not self.sizes.any():
            raise ValueError(self.dropped.why_empty(design))
        # What a group is too small to learn is reported with that group's fit.
        excused = set() if self.keys is None else {label for label, _ in self.design.facts}
        self.dropped.report(design, excused)
        for doubt in self.doubts:
            warn(doubt, DataWarning)
        self.outcomes.check_source_spellings(self.design)


@dataclass(frozen=True, eq=False)
class MemorySample(Sample):
    """The frame in `binding` is a snapshot of the data. `added` names what wasn't data in it."""

    binding: Binding
    added: tuple[str, ...] = ()

    @classmethod
    def learn(
        cls,
        recipe: Recipe,
        supplied: dict[str, pd.Series],
        frame: pd.DataFrame,
        groups: Groups | None,
        read_response: ReadResponse,
    ) -> "MemorySample":
        frame = snapshot(frame, [*recipe.data_columns, *(() if groups is None else groups.keys)])
        for name, values in supplied.items():
            frame[name] = values.array.copy()
        codes, keys = (None, None) if groups is None else (groups.codes, groups.keys)
        scope = scope_for(recipe, frame, codes, 1 if keys is None else len(keys), {})
        evaluated = evaluate_frame(recipe, scope, recipe.variables)
        if recipe.positions is not None and keys is None:
            evaluated = evaluated.in_order(recipe.positions)
        elif recipe.positions is not None and np.bincount(recipe.positions).max() > 1:
            raise ValueError("With groups, `subset` can't repeat a row. Use `data.take(rows)`.")
        if not len(evaluated) and (keys is None or not len(keys) or not evaluated.scope.facts):
            raise ValueError(Dropped.of(evaluated).why_empty(recipe))
        design = make_design(evaluated, learn_levels(evaluated))
        check_batch_size(design, design.group_count)
        binding = bind_training(design, read_response, frame, codes, evaluated)
        return cls(design, read_response, keys, binding, tuple(supplied)).without_strays()

    @property
    def rows(self) -> Tiles:
        return self.binding.tiles

    @property
    def sizes(self) -> Integers:
        return self.rows.layout.sizes

    @cached_property
    def dropped(self) -> Dropped:
        dropped = Dropped.of(self.binding.model_frame)
        keyless = len(self.binding.frame) - len(self.binding.model_frame.scope.frame)
        return dropped.merge(Dropped(keyless, keyless)) if keyless else dropped

    @property
    def doubts(self) -> Sequence[str]:
        return self.binding.doubts

    @cached_property
    def outcomes(self) -> SeenOutcomes:
        return self.binding.outcomes(self.design)

    @property
    def data(self) -> pd.DataFrame | GroupedFrame:
        frame, codes = self.binding.frame, self.binding.codes
        frame = frame.drop(columns=list(self.added)) if self.added else frame
        if self.keys is None or codes is None:
            return frame
        return GroupedFrame(frame, Groups(codes.astype(np.intp, copy=False), self.keys))

    @cached_property
    def _members(self) -> list[Integers]:
        assert self.binding.codes is not None
        return members_of(self.binding.codes, self.design.group_count)

    @cached_property
    def keys_are_columns(self) -> bool:
        """A key like `df.gear - 1` has a column's name, but not its values."""
        keys, frame, codes = self.keys, self.binding.frame, self.binding.codes
        if keys is None or codes is None:
            return True
        known = {*frame.columns, *frame.index.names}
        return known.issuperset(keys) and np.array_equal(find_groups(keys, frame), codes)

    def take(self, item: int) -> "MemorySample":
        frame, design = self.binding.frame.take(self._members[item]), self.design.take(item)
        if design.positions is not None:  # They count the rows of all groups.
            design = replace(design, positions=None)
        # The codes say that this is still a group, which may lack what a whole fit must have.
        binding = bind_training(design, self.read_response, frame, np.zeros(len(frame), np.intp))
        keys = [key for key in self.keys if key in frame and key not in design.data_columns]  # type: ignore[union-attr]
        return MemorySample(design, self.read_response, None, binding, (*self.added, *keys))

    def with_design(self, design: Design) -> "MemorySample":
        old = self.binding
        binding = bind_training(design, self.read_response, old.frame, old.codes, old.model_frame)
        return replace(self, design=design, binding=binding)

    def reduce(
        self,
        summarise: Callable[[Binding], T],
        merge: Callable[[T, T], T],
        also: Sequence[str] = (),
    ) -> T:
        return summarise(self.binding)

    def map(self, work: Callable[[Binding], pd.DataFrame]) -> pd.DataFrame:
        return work(self.binding)

    def augment(self, data: Any, added: Callable[[Binding], dict[str, Any]], finish: Finish) -> Any:
        binding, frame, design = self.binding, as_frame(data), self.design
        read = [name for name in design.data_columns if name not in design.supplied]
        read += [name for name in (() if self.keys is None else self.keys) if name in binding.frame]
        # Rows that were dropped must match too, or a reordering among them would pass.
        is_whole = len(frame) == len(binding.frame)
        own = binding.frame if is_whole else binding.used(read)
        columns: Any = {name: column(own, name) for name in read}
        kept = None if is_whole else binding.kept
        TrainingRows(len(binding.frame), kept, columns, own.index).locate(frame)
        return finish(augmented(frame, binding.kept if is_whole else None, added(binding)))

    def in_memory(self, wanted: str) -> Binding:
        return self.binding

    def has_rows_of(self, other: Sample) -> bool:
        if not isinstance(other, MemorySample) or not np.array_equal(self.sizes, other.sizes):
            return False
        ours, theirs = self.binding, other.binding
        if ours.frame.index.equals(theirs.frame.index):
            return ours.keeps_rows_of(theirs)
        read = dict.fromkeys(self.design.data_columns + other.design.data_columns)
        shared = [name for name in read if name in ours.frame and name in theirs.frame]
        first, second = ours.used(shared), theirs.used(shared)
        return all(same_values(first[name], second[name]) for name in shared)


def members_of(codes: Integers, count: int) -> list[Integers]:
    """Return the positions of each group's rows."""
    layout: Any = Layout.of(len(codes), np.flatnonzero(codes >= 0), codes, count)
    return np.split(layout.order, layout.starts[1:])


def check_batch_size(design: Design, count: int) -> None:
    if count * (design.width + 1) ** 2 > MOST_GROUP_CELLS:
        raise ValueError(
            f"{count:,} models of {design.width:,} columns are too many for one call: models times "
            f"squared columns may be {MOST_GROUP_CELLS:,} at most. Fit them in several calls."
        )
