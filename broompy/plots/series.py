"""Divide rows into series, one for each model, group or class, and give each its look."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from broompy.display.cells import label_of
from broompy.frames.groups import group_by_columns, split_groupby
from broompy.frames.tables import as_frame, column, is_table
from broompy.frames.typing import Integers
from broompy.models.verbs import Fitted
from broompy.resampling.replicates import Replicates
from broompy.results import Collection
from broompy.tables.estimates import is_container

# Okabe and Ito's colour-blind safe palette, less the black and the yellow, which each vanish on
# one kind of background. Each round of the colours has its own dashes.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "o^sDvPX*<>ph"
DASHES = ("-", "--", ":", "-.")


@dataclass(frozen=True)
class SeriesSplit:
    """`codes` gives each row's position in `labels`. `title` says what the labels are of.

    Series that are `alike`, such as resamples, have no need of names.
    """

    codes: Integers
    labels: Sequence[str] = ("",)
    title: str = ""
    alike: bool = False

    @classmethod
    def whole(cls, size: int) -> "SeriesSplit":
        return cls(np.zeros(size, np.intp))

    @classmethod
    def by(cls, frame: pd.DataFrame, names: Sequence[Hashable], sort: bool = True) -> "SeriesSplit":
        """Make a series of each combination of the named columns, missing values included."""
        if not names:
            return cls.whole(len(frame))
        groups = group_by_columns([column(frame, name) for name in names], sort, False, True)
        return cls.of(groups.codes, groups.keys)

    @classmethod
    def of(cls, codes: Integers, keys: pd.DataFrame) -> "SeriesSplit":
        spelt = [[label_of(key) or "(missing)" for key in own.tolist()] for _, own in keys.items()]
        labels = list(map(", ".join, zip(*spelt, strict=True)))
        return cls(codes, labels, ", ".join(map(str, keys.columns)))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_crowd(self) -> bool:
        """Whether there are too many series to tell apart, so that all look alike."""
        return self.alike or len(self) > len(COLOURS) * len(DASHES)

    @cached_property
    def members(self) -> list[Any]:
        """Each series' rows, in order."""
        if len(self) == 1:
            return [slice(None)]
        order = np.argsort(self.codes.astype(np.min_scalar_type(len(self))), kind="stable")
        return np.split(order, np.bincount(self.codes, minlength=len(self)).cumsum()[:-1])

    @property
    def distinct_members(self) -> list[Any]:
        """The rows of each series that has a look of its own, which for a crowd is all rows."""
        return [slice(None)] if self.is_crowd else self.members

    def take(self, rows: Any) -> "SeriesSplit":
        return replace(self, codes=self.codes[rows])

    def colour(self, series: int) -> str:
        # Markers that come round again get other colours.
        return COLOURS[0 if self.is_crowd else (series + series // len(MARKERS)) % len(COLOURS)]

    def marker(self, series: int) -> str:
        return MARKERS[0 if self.is_crowd else series % len(MARKERS)]

    def dashes(self, series: int) -> Any:
        return DASHES[0 if self.is_crowd else series // len(COLOURS)]


SeriesRows = tuple[pd.DataFrame, SeriesSplit]
ColumnNames = Hashable | Sequence[Hashable]


class NamedModel(NamedTuple):
    """`title` says what the name is of: a model, or the keys of a collection."""

    name: str
    model: Any
    title: str = "model"


def is_frame(x: object) -> bool:
    return isinstance(x, DataFrameGroupBy) or is_table(x)


def as_names(by: Any) -> list[Hashable]:
    return [] if by is None else list(by) if isinstance(by, list | tuple) else [by]


def split_frame(data: Any, by: ColumnNames) -> SeriesRows:
    """Read a frame and the columns that divide it, or a groupby."""
    if not isinstance(data, DataFrameGroupBy):
        frame = as_frame(data)
        return frame, SeriesSplit.by(frame, as_names(by))
    if as_names(by):
        raise TypeError("Pass a groupby or `by`, not both.")
    frame, groups = split_groupby(data)
    kept = groups.codes >= 0
    return frame if kept.all() else frame[kept], SeriesSplit.of(groups.codes[kept], groups.keys)


def columns_before(frame: pd.DataFrame, name: str) -> list[Hashable]:
    """Return the keys that lead a tidy table whose own columns start at `name`."""
    column(frame, name)
    return frame.columns[: frame.columns.get_loc(name)].tolist()


def models_by_name(models: Any) -> dict[Hashable, Any] | None:
    """Return what a dict, list or Series holds. Anything else is one model, and gives None."""
    if not is_container(models):
        return None
    named = dict(models.items() if hasattr(models, "items") else enumerate(models))
    if not named:
        raise ValueError(f"This {type(models).__name__} has no models in it.")
    return named


def named_models(models: object, splits_batches: bool = False) -> list[NamedModel]:
    """List the models. A collection gives each of its own, unless they were fitted as a batch."""
    named = models_by_name(models) or {"": models}
    return [
        m for name, model in named.items() for m in _members(label_of(name), model, splits_batches)
    ]


def _members(name: str, model: object, splits_batches: bool) -> Iterator[NamedModel]:
    is_whole = isinstance(model, Replicates) or (isinstance(model, Fitted) and not splits_batches)
    if is_whole or not isinstance(model, Collection):
        yield NamedModel(name, model)
        return
    groups = SeriesSplit.of(np.arange(len(model)), model.key_frame)
    title = joined(name and "model", groups.title)
    for key, label in zip(model.keys(), groups.labels, strict=True):
        with suppress(ValueError):  # The fitter has warned of a group that failed.
            yield NamedModel(joined(name, label), model[key], title)


def joined(*labels: str) -> str:
    return ", ".join(filter(None, labels))


def stack_models(models: object, read: Callable[[Any], SeriesRows]) -> SeriesRows:
    """Read each model, and stack the rows with every model's series kept apart."""
    return stack([(each, read(each.model)) for each in named_models(models)])


def stack(parts: Sequence[tuple[NamedModel, SeriesRows]]) -> SeriesRows:
    if len(parts) == 1:
        return parts[0][1]
    labels: list[str] = []
    titles: dict[str, None] = {}
    codes = []
    for model, (_, split) in parts:
        codes.append(split.codes + len(labels))
        labels += [joined(model.name, label) for label in split.labels]
        titles |= dict.fromkeys([model.title, split.title])
    alike = any(split.alike for _, (_, split) in parts)
    split = SeriesSplit(np.concatenate(codes), labels, joined(*titles), alike)
    return pd.concat([frame for _, (frame, _) in parts]), split
