"""Functions of one model's coefficients, with errors by the delta method."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from broompy.frames.columns import as_numbers, kind_of
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.models.base import Model
from broompy.models.covariance import ONE_FIT_PER_MATRIX
from broompy.results import Collection, Looped

L = TypeVar("L", bound=Looped[Any])

# Rows are coded in blocks of this many numbers.
CELLS_AT_ONCE = 2**21
# Combinations times coefficients.
MOST_NUMBERS = 2**26


@dataclass(frozen=True, eq=False)
class Combinations:
    """Each of `values` changes with the coefficients by its row of `gradient`."""

    model: Model
    values: Floats
    gradient: Floats

    @classmethod
    def of(cls, model: Model, lines: Floats) -> "Combinations":
        """Each line is a value followed by its gradient."""
        return cls(model, lines[:, 0], lines[:, 1:])

    def take(self, rows: Integers) -> "Combinations":
        return Combinations(self.model, self.values[rows], self.gradient[rows])

    def combined(self, weights: Any) -> Floats:
        """Return, as lines, the sums that the rows of a matrix of `weights` make of these."""
        lines = np.column_stack([self.values, self.gradient])
        sums = weights @ lines
        # What cancels by the model's form is zero, and not rounding to be tested against rounding.
        sums[(np.abs(sums) <= 1e-10 * (abs(weights) @ np.abs(lines))).all(axis=1)] = 0
        return sums

    @property
    def level_column(self) -> dict[str, Any]:
        """What leads their table, if the model is of another level than R's would be."""
        level = self.model.modelled
        return {} if level is None else {"y.level": np.array([level] * len(self.values), object)}

    @cached_property
    def is_estimable(self) -> Booleans:
        """A value that moves with a coefficient which the data doesn't settle is arbitrary."""
        directions = self.model.arbitrary_directions()
        if directions is None:
            return np.ones(len(self.values), bool)
        free = directions[0][:, np.abs(directions[0]).any(axis=0)]
        gradient = self.gradient.reshape(len(self.values), -1, len(free))
        # Differences leave rounding where they cancel, so that is judged on the whole row.
        lengths = self.model.column_lengths()[0]
        sizes = (np.abs(gradient) / lengths).max(axis=(1, 2), keepdims=True)
        bounds = sizes * (np.abs(free) * lengths[:, None]).max(axis=0)
        return ~(np.abs(gradient @ free) > 1e-6 * bounds).any(axis=(1, 2))

    @cached_property
    def estimates(self) -> Floats:
        return np.where(self.is_estimable, self.values, np.nan)

    @cached_property
    def errors(self) -> Floats:
        errors = self.model.covariance.of(self.gradient).errors()[0]
        return np.where(np.isnan(self.estimates), np.nan, errors)

    @property
    def covariance(self) -> Floats:
        return self.model.covariance.of(self.gradient).matrix()[0]


def for_each_fit(
    kind: type[L], fits: Collection[Any], ask: Callable[..., Any], *arguments: Any, **options: Any
) -> L:
    """Put the same question to each fit of a collection, and hold the answers in a `kind`."""
    if not isinstance(options.get("vcov"), str | None):
        raise ValueError(ONE_FIT_PER_MATRIX)
    return kind.of(fits.key_frame, lambda i: ask(fits._member(i), *arguments, **options))


def shifted(values: pd.Series, change: Any) -> pd.Series:
    """Add to a column of numbers, or add days to one of dates or durations."""
    if kind_of(values) in ("date", "duration"):
        return values + pd.to_timedelta(change, unit="D")
    return pd.Series(as_numbers(values, values.name) + change, values.index, name=values.name)
