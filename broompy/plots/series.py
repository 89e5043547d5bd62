"""Divide rows into series, one for each model, group or class, and give each its look."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from broompy.display import label_of
from broompy.frames.groups import group_by_columns, split_groupby
from broompy.frames.sources import as_frame, column, is_table
from broompy.frames.typing import Integers
from broompy.models.many import FitCollection

# Okabe and Ito's colour-blind safe palette, less the black and the yellow, which each vanish on
# one kind of background. A second round of the colours is dashed.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "o^sDvPX*<>ph"


@dataclass(frozen=True)
class Split:
    """`codes` gives each row's position in `labels`. `title` says what the labels are of."""

    codes: Integers
    labels: Sequence[str] = ("",)
    title: str = ""

    @classmethod
    def whole(cls, size: int) -> "Split":
        return cls(np.zeros(size, np.intp))

    @classmethod
    def by(cls, frame: pd.DataFrame, names: Sequence[Hashable], sort: bool = True) -> "Split":
        """Make a series of each combination of the named columns, missing values included."""
        if not names:
            return cls.whole(len(frame))
        groups = group_by_columns([column(frame, name) for name in names], sort, False, True)
        return cls.of(groups.codes, groups.keys)

    @classmethod
    def of(cls, codes: Integers, keys: pd.DataFrame) -> "Split":
        spelt = [[label_of(key) or "(missing)" for key in own.tolist()] for _, own in keys.items()]
        labels = list(map(", ".join, zip(*spelt, strict=True)))
        return cls(codes, labels, ", ".join(map(str, keys.columns)))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_crowd(self) -> bool:
        """Whether there are too many series to tell apart, so that all look alike."""
        return len(self) > len(MARKERS)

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

    def take(self, rows: Any) -> "Split":
        return Split(self.codes[rows], self.labels, self.title)

    def colour(self, series: int) -> str:
        return COLOURS[0 if self.is_crowd else series % len(COLOURS)]

    def marker(self, series: int) -> str:
        return MARKERS[0 if self.is_crowd else series]

    def dashes(self, series: int) -> Literal["-", "--"]:
        return "-" if self.is_crowd or series < len(COLOURS) else "--"


Rows = tuple[pd.DataFrame, Split]


def is_frame(x: object) -> bool:
    return isinstance(x, DataFrameGroupBy) or is_table(x)


def as_names(by: Any) -> list[Hashable]:
    return [] if by is None else list(by) if isinstance(by, list | tuple) else [by]


def split_frame(data: Any, by: Any, sort: bool = True) -> Rows:
    """Read a frame and the columns that divide it, or a groupby."""
    if not isinstance(data, DataFrameGroupBy):
        frame = as_frame(data)
        return frame, Split.by(frame, as_names(by), sort)
    if as_names(by):
        raise TypeError("Pass a groupby or `by`, not both.")
    frame, groups = split_groupby(data)
    kept = groups.codes >= 0
    return frame if kept.all() else frame[kept], Split.of(groups.codes[kept], groups.keys)


def columns_before(frame: pd.DataFrame, name: str) -> list[Hashable]:
    """Return the keys that lead a tidy table whose own columns start at `name`."""
    column(frame, name)
    return frame.columns[: frame.columns.get_loc(name)].tolist()


def key_names(fit: Any) -> list[Hashable]:
    return fit.key_frame.columns.tolist() if isinstance(fit, FitCollection) else []


def named_models(models: Any) -> list[tuple[str, Any]]:
    """List what a dict, list or Series holds. Anything else is one model, with no name."""
    if isinstance(models, Mapping | pd.Series):
        named = list(models.items())
    elif type(models) in (list, tuple):
        named = list(enumerate(models))
    else:
        return [("", models)]
    if not named:
        raise ValueError(f"This {type(models).__name__} has no models in it.")
    return [(label_of(name), model) for name, model in named]


def stack_models(models: Any, read: Callable[[Any], Rows]) -> Rows:
    """Read each model, and stack the rows with every model's series kept apart."""
    return stack([(name, read(model)) for name, model in named_models(models)])


def stack(parts: Sequence[tuple[str, Rows]]) -> Rows:
    if len(parts) == 1:
        return parts[0][1]
    labels: list[str] = []
    codes, titles = [], {"model": None}
    for name, (_, split) in parts:
        codes.append(split.codes + len(labels))
        labels += [", ".join(filter(None, [name, label])) for label in split.labels]
        titles[split.title] = None
    split = Split(np.concatenate(codes), labels, ", ".join(filter(None, titles)))
    return pd.concat([frame for _, (frame, _) in parts]), split
