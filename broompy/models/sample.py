"""The rows that a model was fitted on, with the design learned from them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import plural
from broompy.formula.design import Design, learn_levels, make_design
from broompy.formula.model_frame import evaluate_frame
from broompy.formula.recipe import Recipe
from broompy.frames.groups import Groups, find_groups
from broompy.frames.snapshots import same_values, snapshot
from broompy.frames.sources import column
from broompy.frames.typing import Integers
from broompy.models.binding import Binder, Binding, scope_for
from broompy.models.responses import ReadResponse
from broompy.numerics.layout import Layout
from broompy.numerics.tiles import Rows, Tiles

# The factors of all groups together may take this many numbers (2 GB).
MOST_GROUP_CELLS = 2**28


class Sample(ABC):
    """Training data in memory or in partitions."""

    binder: Binder

    @property
    def design(self) -> Design:
        return self.binder.design

    @property
    def keys(self) -> pd.DataFrame | None:
        return self.binder.keys

    @property
    @abstractmethod
    def rows(self) -> Rows: ...

    @property
    @abstractmethod
    def sizes(self) -> Integers:
        """Each problem's number of complete rows, those of zero weight included."""

    @property
    @abstractmethod
    def dropped(self) -> int:
        """The number of rows left out for missing values."""

    @abstractmethod
    def take(self, item: int) -> "Sample":
        """Return one problem's sample."""

    @abstractmethod
    def with_design(self, design: Design) -> "Sample":
        """Return the same rows under a recoded design."""

    @abstractmethod
    def map(self, work: Callable[[Binding], pd.DataFrame]) -> Any:
        """Return a frame made from the training rows, lazily if they are in partitions."""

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


@dataclass(frozen=True, eq=False)
class MemorySample(Sample):
    binder: Binder
    binding: Binding

    @classmethod
    def learn(
        cls,
        recipe: Recipe,
        supplied: dict[str, pd.Series],
        frame: pd.DataFrame,
        groups: Groups | None,
        read_response: ReadResponse,
    ) -> "MemorySample":
        frame = snapshot(frame, [*recipe.columns, *(() if groups is None else groups.keys)])
        for name, values in supplied.items():
            frame[name] = values.array.copy()
        codes, keys = (None, None) if groups is None else (groups.codes, groups.keys)
        scope = scope_for(recipe, frame, codes, 1 if keys is None else len(keys), {})
        evaluated = evaluate_frame(recipe, scope, recipe.variables)
        if not len(evaluated) and (keys is None or not len(keys) or not evaluated.scope.facts):
            raise ValueError(evaluated.why_empty())
        binder = Binder(make_design(evaluated, learn_levels(evaluated)), read_response, keys)
        check_batch_size(binder.design, binder.design.group_count)
        return cls(binder, binder.training(frame, codes, evaluated))

    @property
    def rows(self) -> Tiles:
        return self.binding.tiles

    @property
    def sizes(self) -> Integers:
        return self.rows.layout.sizes

    @property
    def dropped(self) -> int:
        return len(self.binding.frame) - len(self.binding.model_frame)

    @cached_property
    def _members(self) -> Layout:
        """Every group's rows, incomplete ones included."""
        codes = self.binding.codes
        assert codes is not None
        return Layout.of(len(codes), np.flatnonzero(codes >= 0), codes, self.design.group_count)

    @cached_property
    def keys_are_columns(self) -> bool:
        """A key like `df.gear - 1` has a column's name, but not its values."""
        keys, frame, codes = self.keys, self.binding.frame, self.binding.codes
        if keys is None or codes is None:
            return True
        known = {*frame.columns, *frame.index.names}
        return known.issuperset(keys) and np.array_equal(find_groups(keys, frame), codes)

    def take(self, item: int) -> "MemorySample":
        members: Any = self._members
        frame = self.binding.frame.take(
            members.order[members.starts[item] :][: members.sizes[item]]
        )
        binder = Binder(self.design.take(item), self.binder.read_response)
        # The codes say that this is still a group, which may lack what a whole fit must have.
        return MemorySample(binder, binder.training(frame, np.zeros(len(frame), np.intp)))

    def with_design(self, design: Design) -> "MemorySample":
        binder, old = replace(self.binder, design=design), self.binding
        return replace(
            self, binder=binder, binding=binder.training(old.frame, old.codes, old.model_frame)
        )

    def map(self, work: Callable[[Binding], pd.DataFrame]) -> pd.DataFrame:
        return work(self.binding)

    def in_memory(self, wanted: str) -> Binding:
        return self.binding

    def has_rows_of(self, other: Sample) -> bool:
        if not isinstance(other, MemorySample) or not np.array_equal(self.sizes, other.sizes):
            return False
        ours, theirs = self.binding, other.binding
        if ours.frame.index.equals(theirs.frame.index):
            return ours.keeps_rows_of(theirs)
        read = dict.fromkeys(self.design.recipe.columns + other.design.recipe.columns)
        shared = [name for name in read if name in ours.frame and name in theirs.frame]
        return all(same_values(_kept(ours, name), _kept(theirs, name)) for name in shared)

    def locate(self, data: pd.DataFrame) -> bool:
        """Check that `data` is the training data. Return whether it has the dropped rows too."""
        binding, recipe = self.binding, self.design.recipe
        way_out = "Pass the original frame, or use `newdata=` to predict."
        is_whole = len(data) == len(binding.frame)
        if not is_whole and len(data) != len(binding.model_frame):
            raise ValueError(
                f"`data` has {plural(len(data), 'row')} but the model was given "
                f"{len(binding.frame):,}. {way_out}"
            )
        needed = [name for name in recipe.columns if name not in recipe.supplied]
        needed += [
            name for name in (() if self.keys is None else self.keys) if name in binding.frame
        ]
        for name in needed:
            if name in data.columns:
                ours = binding.frame[name] if is_whole else _kept(binding, name)
                if not same_values(ours, column(data, name)):
                    raise ValueError(
                        f"`data` is not the training data in its order: `{name}` differs. {way_out}"
                    )
        lacking = [name for name in needed if name not in data.columns]
        if lacking and not data.index.equals(binding.frame.index if is_whole else binding.index):
            raise ValueError(
                f"`data` lacks `{lacking[0]}` and has another index, so its rows can't be matched "
                f"to the training data. {way_out}"
            )
        return is_whole


def _kept(binding: Binding, name: str) -> pd.Series:
    values = column(binding.frame, name)
    return values if binding.kept is None else values.take(binding.kept)


def check_batch_size(design: Design, count: int) -> None:
    if count * (design.width + 1) ** 2 > MOST_GROUP_CELLS:
        raise ValueError(
            f"{count:,} models of {design.width:,} columns are too many for one call: models times "
            f"squared columns may be {MOST_GROUP_CELLS:,} at most. Fit them in several calls."
        )
