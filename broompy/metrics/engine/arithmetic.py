"""A metric's arithmetic: the statistics that it needs, and the step that finishes them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from broompy.arguments import listing
from broompy.frames.typing import Booleans, Floats
from broompy.metrics.engine.classes import ClassSet
from broompy.metrics.engine.mergeable import WEIGHT, Statistic

# Why a metric may be undefined for a class.
NEVER_TRUE = "no row is truly in the class"
ALWAYS_TRUE = "no row is truly outside the class"
ONE_SIDED = "the truth never or always has the class"


class ByClass(NamedTuple):
    """Estimates made class by class. `undefined` flags, by group and class, those with none."""

    values: Floats
    undefined: Booleans


class Arithmetic(NamedTuple):
    """`finish` takes a summary per statistic, and gives values by group, or by group and class."""

    statistics: Sequence[Statistic]
    finish: Callable[..., Floats | ByClass]
    estimator: str = "standard"


@dataclass(frozen=True)
class Task:
    """What the arithmetic of a class or probability metric depends on, besides its own options."""

    classes: ClassSet
    weighted: bool = False
    event: Any = None
    event_level: str | None = None
    # For each column that a fairness metric compares: its place in `subgroups` and its size.
    subgroups: Mapping[str, tuple[int, int]] = field(default_factory=dict)

    @property
    def pooled_estimator(self) -> str:
        """The name of the estimator of a metric that takes all the classes together."""
        return "binary" if len(self.classes) == 2 else "multiclass"

    def event_position(self, *, matters: bool = True) -> int:
        """Return the event's position. With more than two classes there is none, and this is 0."""
        if len(self.classes) == 2:
            return self.classes.event(self.event, self.event_level, matters=matters)
        if self.event is not None:
            raise ValueError(
                f"`event` is for two classes, but there are {len(self.classes)}: "
                f'{listing(self.classes.labels)}. Use `estimator="per_class"` to see each one.'
            )
        return 0

    def choose_estimator(self, estimator: str | None, average: str = "macro") -> str:
        """Check an estimator. The default is binary, or else `average`."""
        if estimator is None:
            return "binary" if len(self.classes) == 2 else average
        if estimator == "binary" and len(self.classes) != 2:
            raise ValueError(
                f'`estimator="binary"` needs two classes, but there are {len(self.classes)}: '
                f"{listing(self.classes.labels)}."
            )
        return estimator


def mean_of(
    total: Statistic, then: Callable[[Floats], Floats] = np.asarray, estimator: str = "standard"
) -> Arithmetic:
    """Divide a sum by the total weight, and then apply `then`."""
    return Arithmetic([total, WEIGHT], lambda total, weight: then(total / weight), estimator)


def of_event(values: Floats, event: int) -> ByClass:
    """Wrap the estimates of a two-class metric, so that a warning can name the event."""
    return ByClass(values, np.isnan(values)[:, None] & (np.arange(2) == event))


def average_classes(
    values: Floats, support: Floats, estimator: str, *, skip_undefined: bool
) -> ByClass:
    """Average values by group and class, equally or by each class's `support` in the truth."""
    undefined = np.isnan(values)
    if estimator == "per_class":
        return ByClass(values, undefined)
    weights = support if estimator == "macro_weighted" else np.ones_like(values)
    if skip_undefined:
        weights = np.where(undefined, 0, weights)
    totals = np.where(weights > 0, values * weights, 0).sum(axis=1)
    return ByClass(totals / weights.sum(axis=1), undefined)
