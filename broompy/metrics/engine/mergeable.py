"""Small per-group summaries of rows. Those that merge serve blocks, files and clusters alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from broompy.frames.typing import Floats
from broompy.metrics.engine.scored_rows import ScoredRows


class Statistic(NamedTuple):
    """`summarise(rows, *settings)` gives a summary of about `cells` numbers per group.

    Without `merge`, it must see all the rows at once. Equal statistics are computed once, which
    is how the metrics of a set share their work. One `of_scores` ignores the predicted classes
    and their missing values; the others ignore the scores. One that merges can have
    `ScoredRows.error`, and `uses_error=False` saves working that out.
    """

    summarise: Callable[..., Any]
    merge: Callable[[Any, Any], Any] | None = None
    settings: tuple[Any, ...] = ()
    cells: int = 1
    of_scores: bool = False
    uses_error: bool = True

    def of(self, rows: ScoredRows) -> Any:
        """Summarise complete rows."""
        return self.summarise(rows, *self.settings)


def sum_of(total: Callable[..., Floats], *settings: Any) -> Statistic:
    """Make a statistic from a function that returns sums."""
    return Statistic(total, np.add, settings)


@dataclass(frozen=True)
class Moments:
    """Sums of squares and products about the means, which stay accurate far from zero.

    A mean is held as an `origin`, one of the group's own values, and an `offset` from it. So a
    constant column has no variation at all, and merging never subtracts two rounded means.
    Axis 0 of `origin`, `offset` and `squares` is truth, estimate.
    """

    weight: Floats
    origin: Floats
    offset: Floats
    squares: Floats
    products: Floats

    @classmethod
    def of(cls, rows: ScoredRows) -> "Moments":
        """Summarise complete rows."""
        weight = rows.weight()
        origin, offset = np.zeros((2, 2, rows.n_groups))
        centred = []
        for i, values in enumerate([rows.truth, rows.estimate]):
            if rows.groups is not None:
                origin[i][rows.groups] = values
            elif len(rows):
                origin[i] = values[0]
            centred.append(values - rows.spread(origin[i]))
            np.divide(rows.total(centred[i]), weight, out=offset[i], where=weight > 0)
            centred[i] -= rows.spread(offset[i])
        squares = np.array([rows.total(values, values) for values in centred])
        return cls(weight, origin, offset, squares, rows.total(*centred))

    def merge(self, other: "Moments") -> "Moments":
        """Combine by the pairwise update of Chan, Golub and LeVeque."""
        weight = self.weight + other.weight
        share = other.weight / np.where(weight > 0, weight, 1)
        origin = np.where(self.weight > 0, self.origin, other.origin)
        gap = np.where(share > 0, (other.origin - origin) + (other.offset - self.offset), 0)
        between = gap * (self.weight * share)
        return Moments(
            weight,
            origin,
            self.offset + share * gap,
            self.squares + other.squares + between * gap,
            self.products + other.products + between[0] * gap[1],
        )

    def correlation(self) -> Floats:
        """Return Pearson's correlation, or NaN if either column is constant."""
        return np.clip(self.products / np.sqrt(self.squares).prod(axis=0), -1, 1)

    def mean_difference(self) -> Floats:
        """Return the mean of the truth less that of the estimate."""
        return (self.origin[0] - self.origin[1]) + (self.offset[0] - self.offset[1])


def _truth_bounds(rows: ScoredRows) -> Floats:
    """The largest value and minus the smallest, so that both merge by their maximum."""
    if rows.groups is None:
        return np.array([[rows.truth.max(initial=-np.inf)], [-rows.truth.min(initial=np.inf)]])
    bounds = np.full((2, rows.n_groups), -np.inf)
    np.maximum.at(bounds[0], rows.groups, rows.truth)
    np.maximum.at(bounds[1], rows.groups, -rows.truth)
    return bounds


def confusion_table(rows: ScoredRows) -> Floats:
    """Return weights by group, predicted class and true class."""
    classes = rows.n_classes
    if classes == 2 and rows.groups is None and rows.weights is None:
        both, predicted, actual = map(
            np.count_nonzero, (rows.truth & rows.estimate, rows.estimate, rows.truth)
        )
        neither = len(rows) - predicted - actual + both
        return np.array([[[neither, actual - both], [predicted - both, both]]], dtype=np.float64)
    cell = rows.estimate.astype(np.min_scalar_type(-classes * classes))
    cell *= classes
    cell += rows.truth
    return rows.divided(cell, classes * classes).weight().reshape(-1, classes, classes)


def _confusion_margins(rows: ScoredRows) -> Floats:
    """Each class's hits, false alarms and misses, which is all that most metrics need."""
    classes = rows.n_classes
    if rows.n_groups * classes * classes <= max(len(rows), 1000):
        table = confusion_table(rows)
        errors = table * ~np.eye(classes, dtype=bool)
        return np.array([table.diagonal(0, 1, 2), errors.sum(axis=2), errors.sum(axis=1)])
    wrong = rows.truth != rows.estimate
    by_truth, by_estimate = rows.divided(rows.truth, classes), rows.divided(rows.estimate, classes)
    margins = [by_truth.total(~wrong), by_estimate.total(wrong), by_truth.total(wrong)]
    return np.reshape(margins, (3, -1, classes))


def confusion_margins(classes: int) -> Statistic:
    """True positives, false positives and false negatives, each by group and class."""
    return Statistic(_confusion_margins, np.add, cells=3 * classes)


def class_weights(rows: ScoredRows) -> Floats:
    """Return the weight of each true class, by group and class."""
    return rows.divided(rows.truth, rows.n_classes).weight().reshape(-1, rows.n_classes)


WEIGHT = sum_of(ScoredRows.weight)
MOMENTS = Statistic(Moments.of, Moments.merge, cells=2, uses_error=False)
TRUTH_BOUNDS = Statistic(_truth_bounds, np.maximum)
