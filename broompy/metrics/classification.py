"""Metrics for predicted classes, all of which are functions of the confusion matrix."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from broompy.arguments import check_number, listing
from broompy.frames.typing import Floats
from broompy.metrics.engine.arithmetic import (
    ALWAYS_TRUE,
    NEVER_TRUE,
    ONE_SIDED,
    Arithmetic,
    ByClass,
    Task,
    average_classes,
    of_event,
)
from broompy.metrics.engine.class_labels import check_table_size
from broompy.metrics.engine.mergeable import confusion_margins, sum_of
from broompy.metrics.engine.scored_rows import ScoredRows
from broompy.metrics.engine.signatures import planned

ClassEstimator = Literal["binary", "macro", "macro_weighted", "micro", "per_class"]

# How far SEDI keeps a rate from 0 and 1, where its logarithms are infinite.
_SEDI_MARGIN = 1e-9


class Outcomes(NamedTuple):
    """True and false positives and negatives, with each class in turn as the event."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    @classmethod
    def of(cls, margins: Floats) -> "Outcomes":
        """Add the true negatives to the other three."""
        tp, fp, fn = margins
        if tp.shape[1] == 2:
            return cls(tp, fp, fn, tp[:, ::-1])
        actual, predicted = tp + fn, tp + fp
        # Weights round, but each of these is exactly 0 when it should be.
        tn = np.minimum(_of_others(actual) - fp, _of_others(predicted) - fn)
        return cls(tp, fp, fn, np.where(tn > 1e-14 * _of_others(actual), tn, 0))

    @property
    def sensitivity(self) -> Floats:
        """The share of events that are predicted as events."""
        return self.tp / (self.tp + self.fn)

    @property
    def specificity(self) -> Floats:
        """The share of other rows that are not predicted as events."""
        return self.tn / (self.tn + self.fp)

    @property
    def precision(self) -> Floats:
        """The share of predicted events that are events."""
        return self.tp / (self.tp + self.fp)

    def prevalence(self, given: Any) -> Any:
        """Return `given`, which may have a value per class, or else the share that are events."""
        if given is None:
            return (self.tp + self.fn) / sum(self)
        shares = np.array([check_number("prevalence", p, 0, 1) for p in np.ravel(given).tolist()])
        if len(shares) not in (1, self.tp.shape[1]):
            raise ValueError("`prevalence` must be one number, or for an average one per class.")
        return shares


def _of_others(by_class: Floats) -> Floats:
    return by_class.sum(axis=1, keepdims=True) - by_class


def _each_class(
    task: Task,
    estimator: str | None,
    formula: Callable[[Outcomes], Floats],
    *,
    symmetric: bool = False,
    skip_undefined: bool = True,
) -> Arithmetic:
    """Apply a formula to the event, or to each class against the rest.

    A `symmetric` metric is the same whichever of two classes is the event. `skip_undefined`
    leaves undefined classes out of an average, which yardstick does for most metrics.
    """
    chosen = task.choose_estimator(estimator)
    event = task.event_position(matters=chosen == "binary" and not symmetric)

    def finish(margins: Floats) -> Floats | ByClass:
        counts = Outcomes.of(margins)
        if chosen == "binary":
            return of_event(formula(Outcomes(*(c[:, event, None] for c in counts)))[:, 0], event)
        if chosen == "micro":
            return formula(Outcomes(*(c.sum(axis=1, keepdims=True) for c in counts)))[:, 0]
        support = counts.tp + counts.fn
        return average_classes(formula(counts), support, chosen, skip_undefined=skip_undefined)

    return Arithmetic([confusion_margins(len(task.classes))], finish, chosen)


def _pooled(task: Task, finish: Callable[..., Floats], *statistics: Any) -> Arithmetic:
    """A metric of the whole table, for which no class is special."""
    task.event_position(matters=False)
    margins = confusion_margins(len(task.classes))
    return Arithmetic([margins, *statistics], finish, task.pooled_estimator)


@planned("class", "maximize")
def accuracy(task: Task) -> Arithmetic:
    """The share of rows whose class is predicted correctly.

    Examples
    --------
    >>> accuracy(["a", "a", "b", "c"], ["a", "b", "b", "c"])
        .metric  .estimator  .estimate
    0  accuracy  multiclass       0.75
    """
    return _pooled(task, lambda m: m[0].sum(axis=1) / (m[0] + m[1]).sum(axis=1))


def _distance(rows: ScoredRows, power: int) -> Floats:
    return rows.total(np.abs(rows.truth.astype(np.float64) - rows.estimate) ** power)


@planned("class", "maximize", undefined="truth and estimate show just one class between them")
def kap(task: Task, *, weighting: Literal["none", "linear", "quadratic"] = "none") -> Arithmetic:
    """Cohen's kappa: accuracy beyond what chance agreement would give.

    With `weighting="linear"` or `"quadratic"`, a mistake costs more the further apart the two
    classes are in their order.

    Examples
    --------
    >>> kap(["a", "a", "b", "c"], ["a", "b", "b", "c"])
      .metric  .estimator  .estimate
    0     kap  multiclass   0.636364
    """
    power = ["none", "linear", "quadratic"].index(weighting)
    classes = task.classes
    if power and len(classes) > 2 and not (classes.declared or classes.numeric):
        raise ValueError(
            f"A weighted kappa needs classes in order, and {listing(classes.labels)} have none. "
            "Make `truth` a Categorical with its categories in order."
        )
    if power:
        check_table_size(len(classes))
    places = np.arange(len(classes), dtype=np.float64)

    def finish(margins: Floats, distance: Floats | None = None) -> Floats:
        tp, fp, fn = margins
        actual, predicted = tp + fn, tp + fp
        if distance is None:
            distance, chance = fp.sum(axis=1), _of_others(predicted)
        else:
            chance = predicted @ np.abs(places[:, None] - places) ** power
        return 1 - distance * actual.sum(axis=1) / (actual * chance).sum(axis=1)

    return _pooled(task, finish, *([sum_of(_distance, power)] if power else []))


@planned("class", "maximize", undefined="the truth or the estimate shows just one class")
def mcc(task: Task) -> Arithmetic:
    """Matthews' correlation between the true and the predicted classes.

    Examples
    --------
    >>> mcc(["a", "a", "b", "c"], ["a", "b", "b", "c"])
      .metric  .estimator  .estimate
    0     mcc  multiclass        0.7
    """

    def finish(margins: Floats) -> Floats:
        tp, fp, fn, tn = Outcomes.of(margins)
        covariance = (tp * tn - fp * fn).sum(axis=1)
        spreads = ((tp + fn) * (tn + fp)).sum(axis=1) * ((tp + fp) * (tn + fn)).sum(axis=1)
        return covariance / np.sqrt(spreads)

    return _pooled(task, finish)


@planned("class", "maximize", undefined=NEVER_TRUE)
def sens(task: Task, *, estimator: ClassEstimator | None = None) -> Arithmetic:
    """Sensitivity: the share of events that are predicted as events.

    Examples
    --------
    >>> sens(["yes", "yes", "no"], ["yes", "no", "no"], event="yes")
      .metric .estimator  .estimate
    0    sens     binary        0.5
    """
    return _each_class(task, estimator, lambda c: c.sensitivity)


@planned("class", "maximize", undefined=NEVER_TRUE)
def sensitivity(task: Task, *, estimator: ClassEstimator | None = None) -> Arithmetic:
    """The same as `sens`.

    Examples
    --------
    >>> sensitivity([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
           .metric .estimator  .estimate
    0  sensitivity     binary   0.666667
    """
    return _each_class(task, estimator, lambda c: c.sensitivity)


@planned("class", "maximize", undefined=NEVER_TRUE)
def recall(task: Task, *, estimator: ClassEstimator | None = None) -> Arithmetic:
    """The same as `sens`, under the name that goes with `precision`.

    Examples
    --------
    >>> recall(["a", "a", "b", "c"], ["a", "b", "b", "c"], estimator="per_class")
      .level .metric .estimator  .estimate
    0      a  recall  per_class        0.5
    1      b  recall  per_class        1.0
    2      c  recall  per_class        1.0
    """
    return _each_class(task, estimator, lambda c: c.sensitivity)


@planned("class", "maximize", undefined=ALWAYS_TRUE)
def spec(task: Task, *, estimator: ClassEstimator | None = None) -> Arithmetic:
    """Specificity: the share of non-events that are predicted as non-events.

    Examples
    --------
    >>> spec([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
      .metric .estimator  .estimate
    0    spec     binary        0.5
    """
    return _each_class(task, estimator, lambda c: c.specificity)


@planned("class", "maximize", undefined=ALWAYS_TRUE)
def specificity(task: Task, *, estimator: ClassEstimator | None = None) -> Arithmetic:
    """The same as `spec`.

    Examples
    --------
    >>> specificity([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
           .metric .estimator  .estimate
    0  specificity     binary        0.5
    """
    return _each_class(task, estimator, lambda c: c.specificity)


@planned("class", "maximize", undefined="no row is predicted to be in the class")
def precision(task: Task, *, estimator: ClassEstimator | None = None) -> Arithmetic:
    """The share of predicted events that are events.

    Examples
    --------
    >>> precision([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
         .metric .estimator  .estimate
    0  precision     binary   0.666667
    """
    return _each_class(task, estimator, lambda c: c.precision)


@planned("class", "maximize", undefined="the class is never predicted, or never true")
def f_meas(task: Task, *, estimator: ClassEstimator | None = None, beta: float = 1) -> Arithmetic:
    """The F measure: a harmonic mean in which recall counts `beta` times as much as precision.

    Examples
    --------
    >>> f_meas([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
      .metric .estimator  .estimate
    0  f_meas     binary   0.666667
    """

    def formula(counts: Outcomes) -> Floats:
        share = 1 / (1 + check_number("beta", beta, 0) ** 2)
        tp, fp, fn, _ = counts
        score = tp / (tp + share * fp + (1 - share) * fn)
        return np.where((tp + fp > 0) & (tp + fn > 0), score, np.nan)

    return _each_class(task, estimator, formula)


@planned("class", "maximize", undefined=f"{ONE_SIDED}, or it is never predicted")
def ppv(
    task: Task,
    *,
    estimator: ClassEstimator | None = None,
    prevalence: float | Sequence[float] | None = None,
) -> Arithmetic:
    """Positive predictive value: precision, where events have the given `prevalence`.

    Examples
    --------
    >>> ppv([1, 1, 1, 0, 0], [1, 1, 0, 1, 0], prevalence=0.1)
      .metric .estimator  .estimate
    0     ppv     binary   0.129032
    """

    def formula(counts: Outcomes) -> Floats:
        share = counts.prevalence(prevalence)
        found = counts.sensitivity * share
        return found / (found + counts.fp / (counts.fp + counts.tn) * (1 - share))

    return _each_class(task, estimator, formula, skip_undefined=False)


@planned("class", "maximize", undefined=f"{ONE_SIDED}, or it is always predicted")
def npv(
    task: Task,
    *,
    estimator: ClassEstimator | None = None,
    prevalence: float | Sequence[float] | None = None,
) -> Arithmetic:
    """Negative predictive value: the share of predicted non-events that are non-events.

    `prevalence` is the share of events in the population, if that differs from the data's.

    Examples
    --------
    >>> npv([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
      .metric .estimator  .estimate
    0     npv     binary        0.5
    """

    def formula(counts: Outcomes) -> Floats:
        share = counts.prevalence(prevalence)
        cleared = counts.specificity * (1 - share)
        return cleared / (cleared + counts.fn / (counts.fn + counts.tp) * share)

    return _each_class(task, estimator, formula, skip_undefined=False)


@planned("class", "maximize", undefined=ONE_SIDED)
def bal_accuracy(task: Task, *, estimator: ClassEstimator | None = None) -> Arithmetic:
    """The mean of sensitivity and specificity. For many classes, scikit-learn's is `recall`.

    Examples
    --------
    >>> bal_accuracy([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
            .metric .estimator  .estimate
    0  bal_accuracy     binary   0.583333
    """
    return _each_class(
        task,
        estimator,
        lambda c: (c.sensitivity + c.specificity) / 2,
        symmetric=True,
        skip_undefined=False,
    )


@planned("class", "maximize", undefined=ONE_SIDED)
def j_index(task: Task, *, estimator: ClassEstimator | None = None) -> Arithmetic:
    """Youden's J: sensitivity plus specificity, less 1.

    Examples
    --------
    >>> j_index([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
       .metric .estimator  .estimate
    0  j_index     binary   0.166667
    """
    return _each_class(task, estimator, lambda c: c.sensitivity + c.specificity - 1, symmetric=True)


@planned("class", "maximize", undefined="there are no complete rows")
def detection_prevalence(task: Task, *, estimator: ClassEstimator | None = None) -> Arithmetic:
    """The share of rows that are predicted as events.

    Examples
    --------
    >>> detection_prevalence([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
                    .metric .estimator  .estimate
    0  detection_prevalence     binary        0.6
    """
    return _each_class(task, estimator, lambda c: (c.tp + c.fp) / sum(c), skip_undefined=False)


@planned("class", "minimize", undefined=ALWAYS_TRUE)
def fall_out(task: Task, *, estimator: ClassEstimator | None = None) -> Arithmetic:
    """The false positive rate: the share of non-events that are predicted as events.

    Examples
    --------
    >>> fall_out([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
        .metric .estimator  .estimate
    0  fall_out     binary        0.5
    """
    return _each_class(task, estimator, lambda c: c.fp / (c.fp + c.tn))


@planned("class", "minimize", undefined=NEVER_TRUE)
def miss_rate(task: Task, *, estimator: ClassEstimator | None = None) -> Arithmetic:
    """The false negative rate: the share of events that are predicted as non-events.

    Examples
    --------
    >>> miss_rate([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
         .metric .estimator  .estimate
    0  miss_rate     binary   0.333333
    """
    return _each_class(task, estimator, lambda c: c.fn / (c.fn + c.tp))


@planned("class", "maximize", undefined="the class is never or always predicted")
def markedness(task: Task, *, estimator: ClassEstimator | None = None) -> Arithmetic:
    """The precision for events plus that for non-events, less 1.

    Examples
    --------
    >>> markedness([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
          .metric .estimator  .estimate
    0  markedness     binary   0.166667
    """
    return _each_class(
        task, estimator, lambda c: c.precision + c.tn / (c.tn + c.fn) - 1, symmetric=True
    )


@planned("class", "minimize", undefined=ONE_SIDED)
def roc_dist(task: Task, *, estimator: ClassEstimator | None = None) -> Arithmetic:
    """The distance from (sensitivity, specificity) to the perfect corner, (1, 1).

    Examples
    --------
    >>> roc_dist([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
        .metric .estimator  .estimate
    0  roc_dist     binary   0.600925
    """
    return _each_class(
        task, estimator, lambda c: np.hypot(1 - c.sensitivity, 1 - c.specificity), symmetric=True
    )


@planned("class", "maximize", undefined=ONE_SIDED)
def sedi(task: Task, *, estimator: ClassEstimator | None = None) -> Arithmetic:
    """Ferro and Stephenson's symmetric extremal dependence index, made for rare events.

    Examples
    --------
    >>> sedi([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
      .metric .estimator  .estimate
    0    sedi     binary   0.239812
    """

    def formula(counts: Outcomes) -> Floats:
        tp, fp, fn, tn = counts
        rates = np.array([fp / (fp + tn), fn / (fn + tp), tp / (tp + fn), tn / (tn + fp)])
        logs = np.log(rates.clip(_SEDI_MARGIN, 1 - _SEDI_MARGIN))
        return (logs[0] + logs[1] - logs[2] - logs[3]) / logs.sum(axis=0)

    return _each_class(task, estimator, formula, symmetric=True)
