"""Many fits of one formula: one per group, or one per resample."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing, suggest
from broompy.display import Display, Displayable
from broompy.generics import Chainable
from broompy.models.batch import Batch
from broompy.models.fits import Fit, as_fit


@dataclass(frozen=True, eq=False, repr=False)
class FitCollection(Chainable, Displayable):
    """Like the groupby it came from, it yields (key, fit) pairs. `fits[key]` is an ordinary fit."""

    batch: Batch

    @property
    def key_frame(self) -> pd.DataFrame:
        keys = self.batch.sample.keys
        assert keys is not None
        return keys

    @cached_property
    def _positions(self) -> dict[Any, int]:
        return {_hashable(key): position for position, key in enumerate(self.keys())}

    def keys(self) -> list[Any]:
        """Return each fit's key: a value, or a tuple where there are several key columns."""
        keys = list(self.key_frame.itertuples(index=False, name=None))
        return keys if self.key_frame.shape[1] > 1 else [key for (key,) in keys]

    def values(self) -> Iterator[Fit[Any]]:
        return (as_fit(self.batch.take(position)) for position in range(len(self)))

    def items(self) -> Iterator[tuple[Any, Fit[Any]]]:
        return zip(self.keys(), self.values(), strict=True)

    def __iter__(self) -> Iterator[tuple[Any, Fit[Any]]]:
        return self.items()

    def __len__(self) -> int:
        return len(self.batch.nobs)

    def __contains__(self, key: Any) -> bool:
        return _hashable(key) in self._positions

    def __getitem__(self, key: Any) -> Fit[Any]:
        if key not in self:
            known = self.keys()
            hint = suggest(key, known[:1000]) or f" The keys are {listing(known)}."
            raise KeyError(f"There is no fit for {key!r}.{hint}")
        return as_fit(self.batch.take(self._positions[_hashable(key)]))

    def _display(self) -> Display:
        formula = self.batch.design.recipe.terms.formula
        glanced = self.glance()
        headline = ["r.squared", "sigma", "AIC", "deviance", "nobs"]
        shown = glanced[[*self.key_frame, *(name for name in headline if name in glanced)]]
        dropped = self.batch.sample.dropped
        notes = [f"{dropped:,} rows dropped for missing values."] if dropped else []
        return Display(f"{len(self):,} fits of {formula}", shown, notes)


def _hashable(key: Any) -> tuple[Any, ...]:
    """Make every missing value the same key, and a lone value equal to a tuple of one."""
    parts = key if isinstance(key, tuple) else (key,)
    return tuple(None if np.ndim(part) == 0 and pd.isna(part) else part for part in parts)
