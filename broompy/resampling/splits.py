"""Split a frame's rows into training and test sets, with rsample's draws."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Concatenate, NamedTuple, Self

import numpy as np
import pandas as pd

from broompy.arguments import check_count, plural, strict
from broompy.display import Display
from broompy.frames.columns import unsorted_factor
from broompy.frames.snapshots import copies_on_write
from broompy.frames.tables import as_frame, column_or_values, table
from broompy.frames.typing import ColumnLike, FrameLike, Integers
from broompy.models.sample import members_of
from broompy.numerics.random_stream import RStream, Seed, as_stream
from broompy.resampling.strata import labelled_strata, make_strata
from broompy.results import P, Result, T


class TrainTest(NamedTuple):
    """Two parts of a frame, each with its rows' index."""

    train: pd.DataFrame
    test: pd.DataFrame

    def pipe(self, function: Callable[Concatenate[Self, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Return `function(self, ...)`."""
        return function(self, *args, **kw)

    def __repr__(self) -> str:
        return f"<Split: {len(self.train):,} rows in `train`, {len(self.test):,} in `test`>"


@dataclass(frozen=True, eq=False, repr=False)
class Folds(Result):
    """What `vfold_cv` and `loo_cv` return. It yields a `train, test` pair for each fold.

    It is also a splitter for scikit-learn's `cv=`.
    """

    _data: pd.DataFrame
    # The fold that holds out each row, shaped (repeats, rows).
    _holders: Integers
    _ids: pd.DataFrame
    _title: str

    @property
    def ids(self) -> pd.DataFrame:
        """Each fold's name: `id`, and with repeats `id2`."""
        return self._ids.copy()

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, position: int) -> TrainTest:
        return TrainTest(*map(self._data.take, self._positions(range(len(self))[position])))

    def __iter__(self) -> Iterator[TrainTest]:
        return (self[position] for position in range(len(self)))

    def split(
        self, X: object = None, y: object = None, groups: object = None
    ) -> Iterator[tuple[Integers, Integers]]:
        """Yield each fold's training and test positions. `X` must have the data's rows in order."""
        own, count = self._data.index, len(self._data)
        given = X.shape[0] if hasattr(X, "shape") else len(X) if isinstance(X, list) else count
        index = X.index if isinstance(X, pd.DataFrame | pd.Series) else own
        if given != count or not (index.equals(own) or index.equals(pd.RangeIndex(count))):
            found = f"{given:,}" if given != count else "another index"
            raise ValueError(
                f"The folds were made for {plural(count, 'row')}, and `X` has {found}. Make them "
                "from the frame that `X` comes from, with its rows in the same order."
            )
        return map(self._positions, range(len(self)))

    def get_n_splits(self, X: object = None, y: object = None, groups: object = None) -> int:
        """The number of folds, in all repeats together."""
        return len(self)

    @property
    def _per_repeat(self) -> int:
        return len(self) // len(self._holders)

    @property
    def _leaves_one_out(self) -> bool:
        return self._per_repeat == len(self._data)

    @cached_property
    def _names(self) -> list[str]:
        return list(
            map(" ".join, zip(*(ids.tolist() for _, ids in self._ids.items()), strict=True))
        )

    @cached_property
    def _held_out(self) -> tuple[Integers, Integers]:
        """The test rows of all folds one after another, and the fold of each."""
        count = self._per_repeat
        # NumPy's stable sort is quickest on the narrowest integers.
        rows = np.argsort(self._holders, axis=1, kind="stable").ravel()
        sizes = np.concatenate([np.bincount(own, minlength=count) for own in self._holders])
        return rows, np.arange(len(self)).repeat(sizes)

    def _positions(self, position: int) -> tuple[Integers, Integers]:
        repeat, fold = divmod(position, self._per_repeat)
        is_test = self._holders[repeat] == fold
        return np.flatnonzero(~is_test), np.flatnonzero(is_test)

    def _display(self) -> Display:
        sizes = np.bincount(self._held_out[1])
        return Display(self._title, self._ids.assign(train=len(self._data) - sizes, test=sizes))


@strict
def initial_split(
    data: FrameLike,
    *,
    prop: float = 0.75,
    strata: str | ColumnLike | None = None,
    breaks: int = 4,
    pool: float = 0.1,
    seed: Seed = None,
) -> TrainTest:
    """Split the rows at random into `train` and `test`, as rsample's `initial_split`.

    Parameters
    ----------
    prop
        The share of the rows to train on, rounded down.
    strata, breaks, pool
        A column within whose values the split is made. Numbers are cut into `breaks` quantiles.
        Rows with a missing value, or one that has under `pool` of the rows, join other strata
        at random.
    seed
        A whole number gives the draws of R's `set.seed`. An `RStream` or a NumPy `Generator`
        can be shared by several calls.

    Examples
    --------
    >>> from broompy import datasets
    >>> train, test = initial_split(datasets.mtcars(), seed=123)
    >>> len(train), len(test)
    (24, 8)
    """
    frame, stream = as_frame(data), as_stream(seed)
    if not isinstance(prop, Real) or not 0 < prop < 1:
        raise ValueError(f"`prop` must be a share between 0 and 1, such as 0.8, not {prop!r}.")
    if strata is None:
        train = stream.sample(len(frame), math.floor(len(frame) * prop))
    else:
        parts = _strata(frame, strata, breaks, pool, stream)
        train = np.hstack([np.sort(stream.sample(p, math.floor(len(p) * prop))) for p in parts])
    if not len(train):
        raise ValueError(
            f"`prop={prop}` of {plural(len(frame), 'row')} leaves none to train on. Raise it."
        )
    test = np.flatnonzero(np.bincount(train, minlength=len(frame)) == 0)
    return TrainTest(frame.take(train), frame.take(test))


@strict
def vfold_cv(
    data: FrameLike,
    *,
    v: int | None = None,
    repeats: int = 1,
    strata: str | ColumnLike | None = None,
    group: str | ColumnLike | None = None,
    breaks: int = 4,
    pool: float = 0.1,
    seed: Seed = None,
) -> Folds:
    """Deal the rows at random into folds, as rsample's `vfold_cv` and `group_vfold_cv`.

    Parameters
    ----------
    v
        The number of folds: by default 10, or with `group` one for each group.
    repeats
        How many times to deal.
    group
        A column whose rows of one value stay together, such as a patient's visits.
    strata, breaks, pool, seed
        As for `initial_split`. With `group`, all of a group's rows must be in one stratum.

    Examples
    --------
    >>> from broompy import datasets
    >>> [len(test) for train, test in vfold_cv(datasets.mtcars(), v=3, seed=123)]
    [11, 11, 10]
    """
    frame, stream = as_frame(data), as_stream(seed)
    repeats, v = check_count("repeats", repeats), v if v is None else check_count("v", v, 2)
    if group is None:
        v, prefix = v or 10, "Fold"
        if v >= len(frame):
            raise ValueError(
                f"`v={v}` needs more than {v} rows, and the data has {len(frame):,}. Lower `v`, "
                "or use `loo_cv` to hold out each row in turn."
            )
        holders = [
            _deal(_strata(frame, strata, breaks, pool, stream), v, stream) for _ in range(repeats)
        ]
    else:
        groups, prefix = _Groups.of(frame, group, strata), "Resample"
        v = groups.checked_count(v, repeats)
        holders = [groups.deal(v, pool, stream) for _ in range(repeats)]
    if (count := min(int(own.max()) for own in holders) + 1) < v:
        raise ValueError(
            f"The largest stratum has {plural(count, 'row')}, too few for {v} folds. Lower `v`."
        )
    ids = {"id": _numbered(prefix, v)}
    if repeats > 1:
        ids = {"id": _numbered("Repeat", repeats).repeat(v), "id2": np.tile(ids["id"], repeats)}
    title = f"{v:,}-fold cross-validation" + f", repeated {repeats} times" * (repeats > 1)
    return _folds(frame, np.array(holders), table(ids), title)


@strict
def loo_cv(data: FrameLike, *, seed: Seed = None) -> Folds:
    """Hold out each row in turn: in the data's order, or with a `seed` in rsample's.

    Examples
    --------
    >>> from broompy import datasets
    >>> len(loo_cv(datasets.mtcars()))
    32
    """
    frame = as_frame(data)
    if (count := len(frame)) < 2:
        raise ValueError(f"Leaving one out needs 2 rows or more, and the data has {count}.")
    holders = np.arange(count) if seed is None else as_stream(seed).sample(count)
    ids = table({"id": [f"Resample{number}" for number in range(1, count + 1)]})
    return _folds(frame, holders[None], ids, "Leave-one-out cross-validation")


def _folds(frame: pd.DataFrame, holders: Integers, ids: pd.DataFrame, title: str) -> Folds:
    narrow = holders.astype(np.min_scalar_type(len(ids)))
    return Folds(frame.copy(deep=not copies_on_write()), narrow, ids, title)


def _numbered(prefix: str, count: int) -> Integers:
    return np.array([f"{prefix}{i:0{len(str(count))}}" for i in range(1, count + 1)], dtype=object)


def _strata(
    frame: pd.DataFrame, strata: str | ColumnLike | None, breaks: int, pool: float, stream: RStream
) -> list[Integers]:
    """Return the positions in each stratum."""
    if strata is None or not len(frame):
        return [np.arange(len(frame))]
    codes = make_strata(column_or_values(frame, strata, "strata"), breaks, pool, stream)
    return members_of(codes, codes.max() + 1)


def _deal(parts: list[Integers], v: int, stream: RStream) -> Integers:
    """Give out the folds in turn within each part, and shuffle them there."""
    holders = np.empty(sum(map(len, parts)), np.intp)
    for part in parts:
        holders[part] = stream.sample(len(part)) % v
    return holders


class _Groups(NamedTuple):
    """Each row's group, in order of appearance, and each group's `first` row."""

    codes: Integers
    first: Integers
    strata: pd.Series | None

    @classmethod
    def of(
        cls, frame: pd.DataFrame, group: str | ColumnLike, strata: str | ColumnLike | None
    ) -> "_Groups":
        codes = pd.factorize(unsorted_factor(column_or_values(frame, group, "group")).codes)[0]
        first = np.unique(codes, return_index=True)[1]
        if strata is None:
            return cls(codes, first, None)
        values = column_or_values(frame, strata, "strata")
        labels = unsorted_factor(values).codes
        if (labels != labels[first][codes]).any():
            raise ValueError(
                "`strata` varies within a `group`, whose rows must stay together. Stratify by "
                "something that describes whole groups, or leave `strata` out."
            )
        return cls(codes, first, values)

    def checked_count(self, v: int | None, repeats: int) -> int:
        count = len(self.first)
        if v is None and (self.strata is not None or repeats > 1):
            raise ValueError("With `group`, `strata` and `repeats` need a number of folds, `v=`.")
        if not 2 <= (v := v or count) <= count - (repeats > 1):
            raise ValueError(
                f"`group` has {plural(count, 'value')}, too few for {max(v, 2)} folds"
                f"{' that differ between repeats' * (repeats > 1)}. Lower `v`, or use more groups."
            )
        return v

    def deal(self, v: int, pool: float, stream: RStream) -> Integers:
        if self.strata is None:
            return _deal([np.arange(len(self.first))], v, stream)[self.codes]
        strata = labelled_strata(self.strata, pool, stream)[self.first]
        # The strata take turns in a random order, each going on from the fold where one stopped.
        turns = np.argsort(stream.sample(len(seen := pd.unique(strata))))
        order = np.argsort(turns[pd.Index(seen).get_indexer(strata)], kind="stable")
        holders = np.argsort(order) % v
        for part in members_of(strata, strata.max() + 1):
            holders[part] = stream.sample(holders[part])
        return holders[self.codes]
