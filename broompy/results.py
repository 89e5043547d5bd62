"""What every object that broompy returns has in common."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import FrozenInstanceError, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar

import numpy as np
import pandas as pd

from broompy.arguments import listing, plural, suggest
from broompy.conditions import GroupFitWarning, collected_warnings, warn
from broompy.display import Display, Displayable
from broompy.frames.groups import name_groups
from broompy.generics import VERBS, glance, stack, tidy
from broompy.parallel import with_progress
from broompy.spellings import no_such_attribute

P = ParamSpec("P")
T = TypeVar("T")


class Result(Displayable):
    """A fit, a test or a table of results. It is immutable, prints well and has `.pipe`.

    A subclass's `tidy`, `glance` and `augment` methods are its tidiers: the verbs call them.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for verb in VERBS:
            if verb.__name__ in vars(cls):
                verb.register(cls, vars(cls)[verb.__name__])

    def pipe(self, function: Callable[Concatenate[Self, P], T], *args: P.args, **kw: P.kwargs) -> T:
        """Return `function(self, ...)`."""
        return function(self, *args, **kw)

    if not TYPE_CHECKING:  # To a type checker, these would make every misspelt name valid.

        def __setattr__(self, name: str, value: object) -> None:
            raise FrozenInstanceError(f"A {type(self).__name__} can't be changed.")

        def __getattr__(self, name: str) -> object:
            if hasattr(type(self), name):  # A property raised, and its own message is better.
                return object.__getattribute__(self, name)
            raise AttributeError(no_such_attribute(f"A {type(self).__name__}", name))


R = TypeVar("R", bound=Result)


class Collection(Result, Generic[R]):
    """A result for each group or resample. Like a groupby, it yields (key, result) pairs."""

    @property
    def _keys(self) -> pd.DataFrame:
        raise NotImplementedError

    def _member(self, position: int) -> R:
        raise NotImplementedError

    @property
    def key_frame(self) -> pd.DataFrame:
        """The keys as a table, with a row for each result."""
        return self._keys.copy()

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {_hashable(key): position for position, key in enumerate(self.keys())}

    def keys(self) -> list[Any]:
        """Return each result's key: a value, or a tuple where there are several key columns."""
        keys = list(self._keys.itertuples(index=False, name=None))
        return keys if self._keys.shape[1] > 1 else [key for (key,) in keys]

    def values(self) -> Iterator[R]:
        """Yield each result."""
        return map(self._member, range(len(self)))

    def items(self) -> Iterator[tuple[Any, R]]:
        """Yield each key with its result."""
        return zip(self.keys(), self.values(), strict=True)

    def __iter__(self) -> Iterator[tuple[Any, R]]:
        return self.items()

    def __len__(self) -> int:
        return len(self._keys)

    def __contains__(self, key: Hashable) -> bool:
        return _hashable(key) in self._positions

    def __getitem__(self, key: Hashable) -> R:
        if key not in self:
            known = self.keys()
            hint = suggest(key, known[:1000]) or f" The keys are {listing(known)}."
            raise KeyError(f"There is no fit for {key!r}.{hint}")
        return self._member(self._positions[_hashable(key)])


def _hashable(key: Any) -> tuple[Any, ...]:
    """Make every missing value the same key, and a lone value equal to a tuple of one."""
    parts = key if isinstance(key, tuple) else (key,)
    return tuple(None if np.ndim(part) == 0 and pd.isna(part) else part for part in parts)


@dataclass(frozen=True, eq=False, repr=False)
class Looped(Collection[R]):
    """Results made one group at a time. A group that failed has its error, and NaN in tables."""

    _groups: pd.DataFrame
    _outcomes: Sequence[R | ValueError]

    @classmethod
    def of(cls, keys: pd.DataFrame, make: Callable[[int], R], *more: Any) -> Self:
        """Call `make` with each group's position. One warning names the groups in trouble."""
        outcomes: list[R | ValueError] = []
        troubled: dict[str, list[int]] = {}
        for position in with_progress(range(len(keys)), "Groups", len(keys)):
            with collected_warnings() as messages:
                try:
                    outcomes.append(make(position))
                except ValueError as error:
                    outcomes.append(error)
                    messages = [str(error)]
            for message in messages[:1]:
                troubled.setdefault(message.partition("\n")[0], []).append(position)
        if not outcomes:
            raise ValueError("The data has no groups.")
        if len(errors := [e for e in outcomes if isinstance(e, ValueError)]) == len(keys):
            raise errors[0]
        if troubled:
            count = sum(map(len, troubled.values()))
            lines = [f"In {name_groups(keys, np.array(at))}: {why}" for why, at in troubled.items()]
            summary = f"{count:,} of {len(keys):,} groups have NaN or unreliable results."
            warn(" ".join([summary, *lines[:3]]), GroupFitWarning)
        return cls(keys, tuple(outcomes), *more)

    @property
    def _keys(self) -> pd.DataFrame:
        return self._groups

    def _member(self, position: int) -> R:
        outcome = self._outcomes[position]
        if isinstance(outcome, ValueError):
            group = name_groups(self._keys, np.array([position]))
            raise ValueError(f"There is no result for {group}. {outcome}")
        return outcome

    def tidy(self, **options: Any) -> pd.DataFrame:
        """Stack each result's `tidy` table, with the keys first."""
        return self._stacked(lambda result: tidy(result, **options))

    def glance(self, **options: Any) -> pd.DataFrame:
        """Stack each result's `glance` row, with the keys first."""
        return self._stacked(lambda result: glance(result, **options))

    def _stacked(self, make: Callable[[R], pd.DataFrame]) -> pd.DataFrame:
        tables = [None if isinstance(r, ValueError) else make(r) for r in self._outcomes]
        blank = next(t for t in tables if t is not None).iloc[:0].reindex([0])
        return stack(self._keys, (blank if table is None else table for table in tables))

    def _display(self) -> Display:
        first = next(r for r in self._outcomes if not isinstance(r, ValueError))._display()
        return Display(f"{first.title}, in {plural(len(self), 'group')}", self.tidy())
