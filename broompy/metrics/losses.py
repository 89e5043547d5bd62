"""Metrics that charge each row a loss for its predicted probabilities."""

from collections.abc import Callable
from typing import Any

import numpy as np

from broompy.arguments import listing
from broompy.frames.columns import as_numbers
from broompy.frames.levels import match_levels
from broompy.frames.tables import as_frame, column
from broompy.frames.typing import Floats, FrameLike
from broompy.metrics.engine.arithmetic import Arithmetic, Task, mean_of
from broompy.metrics.engine.classes import ClassSet
from broompy.metrics.engine.mergeable import Statistic, sum_of
from broompy.metrics.engine.scored_rows import ScoredRows
from broompy.metrics.engine.signatures import planned

_EPSILON = np.finfo(np.float64).eps
# Probabilities computed in single precision can overshoot by this much.
_SLACK = 1e-6


def _checked_total(rows: ScoredRows, total: Callable[..., Floats], *settings: Any) -> Floats:
    scores = rows.scores[0] if len(rows.scores) == 1 else rows.scores
    for extreme in (scores.min(initial=0), scores.max(initial=0)):
        if not -_SLACK <= extreme <= 1 + _SLACK:
            raise ValueError(
                f"This metric needs probabilities between 0 and 1, but got {extreme:.4g}. If "
                'these are log-odds from `augment`, pass it `type_predict="response"`.'
            )
    return total(rows, *settings)


def _loss(task: Task, total: Callable[..., Floats], *settings: Any) -> Statistic:
    """The sum of a loss. `total` gets the event, which only a lone column of scores needs."""
    event = task.event_position(matters=not task.classes.columns)
    return sum_of(_checked_total, total, event, *settings)


def _true_cells(rows: ScoredRows) -> tuple[Any, Any]:
    return rows.truth, np.arange(len(rows))


def _log_loss(rows: ScoredRows, event: int) -> Floats:
    if len(rows.scores) == 1:
        chance = rows.scores[0] - (rows.truth != event)
        np.abs(chance, out=chance)
    else:
        chance = rows.scores[_true_cells(rows)]
    return -rows.total(np.log(chance.clip(_EPSILON, 1 - _EPSILON, out=chance), out=chance))


@planned("probability", "minimize")
def mn_log_loss(task: Task, *, sum: bool = False) -> Arithmetic:
    """Mean negative log of the probability given to the true class, or with `sum` the total.

    Examples
    --------
    >>> mn_log_loss([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.2])
           .metric .estimator  .estimate
    0  mn_log_loss     binary   0.540271
    """
    total = _loss(task, _log_loss)
    if sum:
        return Arithmetic([total], np.asarray, task.pooled_estimator)
    return mean_of(total, estimator=task.pooled_estimator)


def _brier(rows: ScoredRows, event: int) -> Floats:
    if len(rows.scores) == 1:
        error = (rows.truth == event).astype(np.float64)
        error -= rows.scores[0]
        return rows.total(error, error)
    errors = rows.scores.copy(order="K")
    errors[_true_cells(rows)] -= 1
    return rows.total(np.einsum("kn,kn->n", errors, errors)) / 2


@planned("probability", "minimize")
def brier_class(task: Task) -> Arithmetic:
    """Brier's score: half the mean squared distance from the probabilities to the true class.

    Unlike yardstick 1.3, this honours the event, and case weights give a plain weighted mean.

    Examples
    --------
    >>> brier_class([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.2])
           .metric .estimator  .estimate
    0  brier_class     binary     0.1925
    """
    return mean_of(_loss(task, _brier), estimator=task.pooled_estimator)


def _ranked_brier(rows: ScoredRows, event: int) -> Floats:
    if len(rows.scores) == 1:
        return _brier(rows, event)
    reached, squares = np.zeros((2, len(rows)))
    for position, chance in enumerate(rows.scores):
        reached += chance
        squares += (reached - (rows.truth <= position)) ** 2
    return rows.total(squares) / (rows.n_classes - 1)


@planned("probability", "minimize")
def ranked_prob_score(task: Task) -> Arithmetic:
    """Brier's score for ordered classes: it compares cumulative probabilities, from 0 to 1.

    The truth must be an ordered Categorical, or numbers.

    Examples
    --------
    >>> ranked_prob_score([1, 2, 3], [[0.7, 0.2, 0.1], [0.3, 0.4, 0.3], [0.2, 0.3, 0.5]])
                 .metric  .estimator  .estimate
    0  ranked_prob_score  multiclass      0.095
    """
    classes = task.classes
    if len(classes) > 2 and not (classes.ordered or classes.numeric):
        raise ValueError(
            f"`ranked_prob_score` needs ordered classes, and {listing(classes.labels)} have no "
            "order. Use `pd.Categorical(truth, [...], ordered=True)`."
        )
    return mean_of(_loss(task, _ranked_brier), estimator=task.pooled_estimator)


def _cost_matrix(costs: FrameLike | None, classes: ClassSet) -> Floats:
    """Return costs by true and predicted class."""
    if costs is None:
        return 1 - np.eye(len(classes))
    frame = as_frame(costs, argument="costs")
    if sorted(map(str, frame.columns)) != ["cost", "estimate", "truth"]:
        raise ValueError(
            "`costs` must have the columns `truth`, `estimate` and `cost`, "
            f"not {listing(frame.columns)}."
        )
    cells = []
    for name in ("truth", "estimate"):
        labels = column(frame, name).tolist()
        cells.append(match_levels(labels, classes.labels))
        if -1 in cells[-1]:
            raise ValueError(
                f"`costs` names the class `{labels[cells[-1].argmin()]}`, but the classes are "
                f"{listing(classes.labels)}."
            )
    if len(set(zip(*cells, strict=True))) < len(frame):
        raise ValueError("`costs` lists a pair of `truth` and `estimate` more than once.")
    matrix = np.zeros((len(classes), len(classes)))
    matrix[tuple(cells)] = as_numbers(column(frame, "cost"), "cost")
    return matrix


@planned("probability", "minimize", undefined="a cost is missing, or there are no complete rows")
def classification_cost(task: Task, *, costs: FrameLike | None = None) -> Arithmetic:
    """The mean cost to expect from predicting each class with its probability.

    `costs` is a frame with the columns `truth`, `estimate` and `cost`; a pair that it leaves out
    costs nothing. By default every mistake costs 1.

    Examples
    --------
    >>> classification_cost([1, 1, 0, 0], [0.9, 0.4, 0.6, 0.2])
                   .metric .estimator  .estimate
    0  classification_cost     binary      0.375
    """
    matrix = _cost_matrix(costs, task.classes)

    def total(rows: ScoredRows, event: int) -> Floats:
        if len(rows.scores) > 1:
            return rows.total(np.einsum("nk,kn->n", matrix.take(rows.truth, axis=0), rows.scores))
        truth, chance = rows.truth.astype(np.intp), rows.scores[0]
        if_event, if_other = matrix[:, event].take(truth), matrix[:, 1 - event].take(truth)
        return rows.total(if_event, chance) + rows.total(if_other, 1 - chance)

    return mean_of(_loss(task, total), estimator=task.pooled_estimator)
