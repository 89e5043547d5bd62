"""Areas under curves. They use only the order of the scores, so log-odds serve as well."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, TypeVar

import numpy as np

from broompy.frames.typing import Floats
from broompy.metrics.engine.arithmetic import (
    NEVER_TRUE,
    ONE_SIDED,
    Arithmetic,
    ByClass,
    Task,
    average_classes,
    of_event,
)
from broompy.metrics.engine.mergeable import Statistic, class_weights
from broompy.metrics.engine.ranking import Steps, steps_of
from broompy.metrics.engine.scored_rows import ScoredRows
from broompy.metrics.engine.signatures import planned
from broompy.parallel import in_threads

T = TypeVar("T")
Area = Callable[[Steps], Floats]
AreaEstimator = Literal["binary", "macro", "macro_weighted", "per_class"]

_ROWS_WORTH_THREADS = 20_000


def steps_for(rows: ScoredRows, event: int) -> Steps:
    """Step through the scores of one class, with that class as the event."""
    scores = rows.scores[event if len(rows.scores) > 1 else 0]
    return steps_of(rows, np.ascontiguousarray(scores), rows.truth == event)


def for_each_class(rows: ScoredRows, use: Callable[[Steps], T]) -> list[T]:
    """Apply `use` to the steps of each class against the rest."""

    def one(event: int) -> T:
        with np.errstate(all="ignore"):
            return use(steps_for(rows, event))

    run = in_threads if len(rows) >= _ROWS_WORTH_THREADS else map
    return list(run(one, range(rows.n_classes)))


def _counted_steps(rows: ScoredRows, event: int) -> Steps:
    return steps_for(rows.counted(), event)


def _areas_by_class(rows: ScoredRows, area: Area, balanced: bool) -> tuple[Floats, Floats]:
    rows = rows.counted()
    support = class_weights(rows)
    if balanced:
        # Hand and Till average the AUC over all pairs of classes. That equals the mean AUC of
        # each class against the rest, once every class has the same total weight.
        by_class = rows.divided(rows.truth, rows.n_classes)
        weights = 1 if rows.weights is None else rows.weights
        rows = replace(rows, weights=weights / by_class.spread(support.ravel()))
    return np.transpose(for_each_class(rows, area)), support


def _area(task: Task, area: Area, estimator: str | None, average: str = "macro") -> Arithmetic:
    chosen = task.choose_estimator(estimator, average)
    # Given both columns, the ROC curve of one class mirrors that of the other.
    mirrored = bool(task.classes.columns) and area in (_roc_area, _gain_area)
    event = task.event_position(matters=chosen == "binary" and not mirrored)
    if chosen == "binary":
        steps = Statistic(_counted_steps, settings=(event,))
        return Arithmetic([steps], lambda steps: of_event(area(steps), event), chosen)
    if not task.classes.columns:
        raise ValueError(f"The {chosen} estimator needs a probability column for each class.")
    pairwise = chosen == "hand_till"

    def finish(by_class: tuple[Floats, Floats]) -> ByClass:
        return average_classes(*by_class, chosen, skip_undefined=pairwise)

    return Arithmetic([Statistic(_areas_by_class, settings=(area, pairwise))], finish, chosen)


def _roc_area(steps: Steps) -> Floats:
    pairs = steps.runs.last(steps.events) * steps.runs.last(steps.others)
    return steps.area(steps.others, steps.events) / pairs


def _gain_area(steps: Steps) -> Floats:
    # The share of the perfect model's gain is the accuracy ratio, a rescaled AUC.
    return 2 * _roc_area(steps) - 1


def _pr_area(steps: Steps) -> Floats:
    return steps.area(steps.events, steps.precision(), 1) / steps.runs.last(steps.events)


def _mean_precision(steps: Steps) -> Floats:
    found = steps.events - steps.runs.previous(steps.events)
    return steps.runs.total(found * steps.precision()) / steps.runs.last(steps.events)


@planned("probability", "maximize", undefined=ONE_SIDED, needs_memory=True)
def roc_auc(
    task: Task, *, estimator: Literal[AreaEstimator, "hand_till"] | None = None
) -> Arithmetic:
    """Area under the ROC curve: the chance that an event scores higher than a non-event.

    For many classes the default `estimator` is "hand_till", the mean over pairs of classes, or
    with case weights "macro". The others are "macro_weighted" and "per_class".

    Examples
    --------
    >>> roc_auc([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.2])
       .metric .estimator  .estimate
    0  roc_auc     binary       0.75
    """
    return _area(task, _roc_area, estimator, "macro" if task.weighted else "hand_till")


@planned("probability", "maximize", undefined=ONE_SIDED, needs_memory=True)
def roc_aunu(task: Task) -> Arithmetic:
    """The mean ROC AUC of each class against the rest.

    Examples
    --------
    >>> roc_aunu([1, 2, 3], [[0.5, 0.4, 0.1], [0.3, 0.3, 0.4], [0.2, 0.2, 0.6]])
        .metric .estimator  .estimate
    0  roc_aunu      macro   0.833333
    """
    return _area(task, _roc_area, "macro")._replace(estimator=task.choose_estimator(None))


@planned("probability", "maximize", undefined=ONE_SIDED, needs_memory=True)
def roc_aunp(task: Task) -> Arithmetic:
    """The ROC AUC of each class against the rest, weighted by how common the class is.

    As in yardstick, `.estimator` reads "macro" all the same.

    Examples
    --------
    >>> roc_aunp([1, 2, 3], [[0.5, 0.4, 0.1], [0.3, 0.3, 0.4], [0.2, 0.2, 0.6]])
        .metric .estimator  .estimate
    0  roc_aunp      macro   0.833333
    """
    return _area(task, _roc_area, "macro_weighted")._replace(estimator=task.choose_estimator(None))


@planned("probability", "maximize", undefined=NEVER_TRUE, needs_memory=True)
def pr_auc(task: Task, *, estimator: AreaEstimator | None = None) -> Arithmetic:
    """Area under the precision-recall curve, with straight lines between its points.

    Examples
    --------
    >>> pr_auc([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.2])
      .metric .estimator  .estimate
    0  pr_auc     binary   0.791667
    """
    return _area(task, _pr_area, estimator)


@planned("probability", "maximize", undefined=NEVER_TRUE, needs_memory=True)
def average_precision(task: Task, *, estimator: AreaEstimator | None = None) -> Arithmetic:
    """The precision at each threshold, weighted by the recall gained there.

    Examples
    --------
    >>> average_precision([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.2])
                 .metric .estimator  .estimate
    0  average_precision     binary   0.833333
    """
    return _area(task, _mean_precision, estimator)


@planned("probability", "maximize", undefined=ONE_SIDED, needs_memory=True)
def gain_capture(task: Task, *, estimator: AreaEstimator | None = None) -> Arithmetic:
    """The area between the gain curve and the diagonal, as a share of a perfect model's.

    Examples
    --------
    >>> gain_capture([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.2])
            .metric .estimator  .estimate
    0  gain_capture     binary        0.5
    """
    return _area(task, _gain_area, estimator)
