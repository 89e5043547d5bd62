"""The arrays that a metric sees, and their sums within groups."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from broompy.frames.typing import Booleans, Floats, Integers
from broompy.numerics.products import cross_with

# A block's temporary arrays stay in the processor's cache.
BLOCK_ROWS = 2**18


@dataclass(slots=True)
class ScoredRows:
    """One entry per observation. Classes are codes, with -1 for a missing one.

    `scores` holds a column of probabilities per class, or just the event's. `subgroups` holds
    the codes of each column that a fairness metric compares. Without `groups` there is one group.
    `error`, the truth less a numeric estimate, is added by `complete` if it is wanted.
    """

    truth: NDArray[Any]
    estimate: Any = None
    scores: Any = ()
    weights: Floats | None = None
    groups: Integers | None = None
    n_groups: int = 1
    n_classes: int = 0
    subgroups: tuple[Integers, ...] = ()
    error: Any = None

    def __len__(self) -> int:
        return len(self.truth)

    def select(self, chosen: slice | Integers) -> "ScoredRows":
        """Return a slice of the rows, or those at the given positions."""

        def part(values: Any) -> Any:
            if values is None:
                return None
            return values[..., chosen] if is_slice else values.take(chosen, -1)

        is_slice, is_matrix = isinstance(chosen, slice), isinstance(self.scores, np.ndarray)
        return ScoredRows(
            part(self.truth),
            part(self.estimate),
            part(self.scores) if is_matrix else tuple(map(part, self.scores)),
            part(self.weights),
            part(self.groups),
            self.n_groups,
            self.n_classes,
            tuple(map(part, self.subgroups)),
            part(self.error),
        )

    def complete(self, *, with_error: bool) -> tuple["ScoredRows", Booleans]:
        """Keep the rows that have a group and no missing value. Flag the groups that lost any."""
        rows, flagged = self, np.zeros(self.n_groups, dtype=bool)
        if self.groups is not None and self.groups.min(initial=0) < 0:
            rows = self.select(np.flatnonzero(self.groups >= 0))
        if with_error and not self.n_classes:
            rows = ScoredRows(
                rows.truth, rows.estimate, (), rows.weights, rows.groups, rows.n_groups
            )
            rows.error = rows.truth - rows.estimate
        missing = rows._missing()
        if missing is None:
            return rows, flagged
        flagged[0 if rows.groups is None else rows.groups.compress(missing)] = True
        return rows.select(np.flatnonzero(~missing)), flagged

    def _missing(self) -> Booleans | None:
        if not len(self):
            return None
        gaps = []
        if self.n_classes:
            gaps += [c < 0 for c in (self.truth, self.estimate) if c is not None and c.min() < 0]
            numbers = [self.scores] if isinstance(self.scores, np.ndarray) else [*self.scores]
        else:
            # One look at the errors usually clears both columns.
            cleared = self.error is not None and not math.isnan(self.error.min())
            numbers = [] if cleared else [self.truth, self.estimate]
        for values in numbers if self.weights is None else [*numbers, self.weights]:
            if math.isnan(values.min()):
                gaps.append(np.isnan(values) if values.ndim == 1 else np.isnan(values).any(axis=0))
        return functools.reduce(np.logical_or, gaps) if gaps else None

    def counted(self) -> "ScoredRows":
        """Drop the rows of zero weight, whose losses may be infinite."""
        if self.weights is None or self.weights.min(initial=1) > 0:
            return self
        return self.select(np.flatnonzero(self.weights > 0))

    def divided(self, codes: Integers, count: int) -> "ScoredRows":
        """Divide each group into `count` consecutive groups, according to `codes`."""
        groups = codes.astype(np.intp) if self.groups is None else self.groups * count + codes
        return replace(self, groups=groups, n_groups=self.n_groups * count)

    def weight(self) -> Floats:
        """Return each group's total weight, which without weights is its number of rows."""
        if self.groups is not None:
            return self._add_up(1.0 if self.weights is None else self.weights)
        return np.array([float(len(self) if self.weights is None else self.weights.sum())])

    def total(self, values: NDArray[Any], times: NDArray[Any] | None = None) -> Floats:
        """Return each group's weighted sum of `values`, or of `values * times`."""
        if self.weights is not None:
            times = self.weights if times is None else times * self.weights
        if self.groups is not None:
            return self._add_up(values if times is None else values * times)
        if times is None:
            return np.array([values.sum()], dtype=np.float64)
        return cross_with(values[None, None], times[None, None])[0, 0].astype(np.float64)

    def spread(self, per_group: NDArray[Any]) -> NDArray[Any]:
        """Give each row its group's value, in a form that broadcasts against the rows."""
        return per_group if self.groups is None else per_group.take(self.groups)

    def _add_up(self, values: Any) -> Floats:
        totals = np.zeros(self.n_groups)
        # About half the time of `bincount`, provided that the values need no cast.
        np.add.at(totals, self.groups, np.asarray(values, dtype=np.float64))  # type: ignore[arg-type]
        return totals
