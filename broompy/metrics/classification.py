"""Metrics for predicted classes, all of which are functions of the confusion matrix."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from broompy.arguments import check_choice, listing
from broompy.frames.typing import Floats
from broompy.metrics.metric import Metric, options_of, planned
from broompy.metrics.recipes import (
    ALWAYS_TRUE,
    NEVER_TRUE,
    ONE_SIDED,
    ByClass,
    Recipe,
    Task,
    average_classes,
    check_number,
    of_event,
)
from broompy.metrics.rows import Rows
from broompy.metrics.summaries import confusion_margins, sum_of

_AVERAGES = ("macro", "macro_weighted", "micro", "per_class")
# How far SEDI keeps a rate from 0 and 1, where its logarithms are infinite.
_SEDI_MARGIN = 1e-9


class Counts(NamedTuple):
    """True and false positives and negatives, with each class in turn as the event."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    @classmethod
    def of(cls, margins: Floats) -> "Counts":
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
        shares = np.array([check_number("prevalence", p, high=1) for p in np.ravel(given).tolist()])
        if len(shares) not in (1, self.tp.shape[1]):
            raise ValueError("`prevalence` must be one number, or for an average one per class.")
        return shares


def _of_others(by_class: Floats) -> Floats:
    return by_class.sum(axis=1, keepdims=True) - by_class


def one_against_rest(
    direction: str, undefined: str, *, symmetric: bool = False, skip_undefined: bool = True
) -> Callable[[Callable[..., Floats]], Metric]:
    """Decorate a formula in `Counts`, giving it every estimator.

    A `symmetric` metric is the same whichever of two classes is the event. `skip_undefined`
    leaves undefined classes out of an average, which yardstick does for most metrics.
    """

    def define(formula: Callable[..., Floats]) -> Metric:
        def plan(task: Task, *, estimator: str | None = None, **options: Any) -> Recipe:
            chosen = task.choose_estimator(estimator, _AVERAGES)
            event = task.event_position(matters=chosen == "binary" and not symmetric)

            def finish(margins: Floats) -> Floats | ByClass:
                counts = Counts.of(margins)
                if chosen == "binary":
                    counts = Counts(*(count[:, event, None] for count in counts))
                    return of_event(formula(counts, **options)[:, 0], event)
                if chosen == "micro":
                    counts = Counts(*(count.sum(axis=1, keepdims=True) for count in counts))
                    return formula(counts, **options)[:, 0]
                values, support = formula(counts, **options), counts.tp + counts.fn
                return average_classes(values, support, chosen, skip_undefined=skip_undefined)

            return Recipe([confusion_margins(len(task.classes))], finish, chosen)

        options = options_of(formula) | options_of(plan)
        metric = Metric(formula.__name__, "class", direction, plan, options, undefined=undefined)
        return metric.documented_by(formula)

    return define


def _pooled(task: Task, finish: Callable[..., Floats], *statistics: Any) -> Recipe:
    """A metric of the whole table, for which no class is special."""
    task.event_position(matters=False)
    margins = confusion_margins(len(task.classes))
    return Recipe([margins, *statistics], finish, task.pooled_estimator)


@planned("class", "maximize")
def accuracy(task: Task) -> Recipe:
    """The share of rows whose class is predicted correctly.

    Examples
    --------
    >>> accuracy(["a", "a", "b", "c"], ["a", "b", "b", "c"])
        .metric  .estimator  .estimate
    0  accuracy  multiclass       0.75
    """
    return _pooled(task, lambda m: m[0].sum(axis=1) / (m[0] + m[1]).sum(axis=1))


def _distance(rows: Rows, power: int) -> Floats:
    return rows.total(np.abs(rows.truth.astype(np.float64) - rows.estimate) ** power)


@planned("class", "maximize", undefined="truth and estimate show just one class between them")
def kap(task: Task, *, weighting: str = "none") -> Recipe:
    """Cohen's kappa: accuracy beyond what chance agreement would give.

    With `weighting="linear"` or `"quadratic"`, a mistake costs more the further apart the two
    classes are in their order.

    Examples
    --------
    >>> kap(["a", "a", "b", "c"], ["a", "b", "b", "c"])
      .metric  .estimator  .estimate
    0     kap  multiclass   0.636364
    """
    weightings = ["none", "linear", "quadratic"]
    power = weightings.index(check_choice("weighting", weighting, weightings))
    classes = task.classes
    if power and len(classes) > 2 and not (classes.declared or classes.numeric):
        raise ValueError(
            f"A weighted kappa needs classes in order, and {listing(classes.labels)} have none. "
            "Make `truth` a Categorical with its categories in order."
        )

    def finish(margins: Floats, distance: Floats | None = None) -> Floats:
        tp, fp, fn = margins
        actual, predicted = tp + fn, tp + fp
        if distance is None:
            distance, chance = fp.sum(axis=1), _of_others(predicted)
        else:
            places = np.arange(len(classes), dtype=np.float64)
            chance = predicted @ np.abs(places[:, None] - places) ** power
        return 1 - distance * actual.sum(axis=1) / (actual * chance).sum(axis=1)

    return _pooled(task, finish, *([sum_of(_distance, power)] if power else []))


@planned("class", "maximize", undefined="the truth or the estimate shows just one class")
def mcc(task: Task) -> Recipe:
    """Matthews' correlation between the true and the predicted classes.

    Examples
    --------
    >>> mcc(["a", "a", "b", "c"], ["a", "b", "b", "c"])
      .metric  .estimator  .estimate
    0     mcc  multiclass        0.7
    """

    def finish(margins: Floats) -> Floats:
        tp, fp, fn, tn = Counts.of(margins)
        covariance = (tp * tn - fp * fn).sum(axis=1)
        spreads = ((tp + fn) * (tn + fp)).sum(axis=1) * ((tp + fp) * (tn + fn)).sum(axis=1)
        return covariance / np.sqrt(spreads)

    return _pooled(task, finish)


@one_against_rest("maximize", NEVER_TRUE)
def sens(counts: Counts) -> Floats:
    """Sensitivity: the share of events that are predicted as events.

    Examples
    --------
    >>> sens(["yes", "yes", "no"], ["yes", "no", "no"], event="yes")
      .metric .estimator  .estimate
    0    sens     binary        0.5
    """
    return counts.sensitivity


@one_against_rest("maximize", NEVER_TRUE)
def sensitivity(counts: Counts) -> Floats:
    """The same as `sens`.

    Examples
    --------
    >>> sensitivity([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
           .metric .estimator  .estimate
    0  sensitivity     binary   0.666667
    """
    return counts.sensitivity


@one_against_rest("maximize", NEVER_TRUE)
def recall(counts: Counts) -> Floats:
    """The same as `sens`, under the name that goes with `precision`.

    Examples
    --------
    >>> recall(["a", "a", "b", "c"], ["a", "b", "b", "c"], estimator="per_class")
      .level .metric .estimator  .estimate
    0      a  recall  per_class        0.5
    1      b  recall  per_class        1.0
    2      c  recall  per_class        1.0
    """
    return counts.sensitivity


@one_against_rest("maximize", ALWAYS_TRUE)
def spec(counts: Counts) -> Floats:
    """Specificity: the share of non-events that are predicted as non-events.

    Examples
    --------
    >>> spec([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
      .metric .estimator  .estimate
    0    spec     binary        0.5
    """
    return counts.specificity


@one_against_rest("maximize", ALWAYS_TRUE)
def specificity(counts: Counts) -> Floats:
    """The same as `spec`.

    Examples
    --------
    >>> specificity([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
           .metric .estimator  .estimate
    0  specificity     binary        0.5
    """
    return counts.specificity


@one_against_rest("maximize", "no row is predicted to be in the class")
def precision(counts: Counts) -> Floats:
    """The share of predicted events that are events.

    Examples
    --------
    >>> precision([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
         .metric .estimator  .estimate
    0  precision     binary   0.666667
    """
    return counts.precision


@one_against_rest("maximize", "the class is never predicted, or never true")
def f_meas(counts: Counts, *, beta: float = 1) -> Floats:
    """The F measure: a harmonic mean in which recall counts `beta` times as much as precision.

    Examples
    --------
    >>> f_meas([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
      .metric .estimator  .estimate
    0  f_meas     binary   0.666667
    """
    share = 1 / (1 + check_number("beta", beta) ** 2)
    tp, fp, fn, _ = counts
    score = tp / (tp + share * fp + (1 - share) * fn)
    return np.where((tp + fp > 0) & (tp + fn > 0), score, np.nan)


@one_against_rest("maximize", f"{ONE_SIDED}, or it is never predicted", skip_undefined=False)
def ppv(counts: Counts, *, prevalence: float | None = None) -> Floats:
    """Positive predictive value: precision, where events have the given `prevalence`.

    Examples
    --------
    >>> ppv([1, 1, 1, 0, 0], [1, 1, 0, 1, 0], prevalence=0.1)
      .metric .estimator  .estimate
    0     ppv     binary   0.129032
    """
    share = counts.prevalence(prevalence)
    found = counts.sensitivity * share
    return found / (found + counts.fp / (counts.fp + counts.tn) * (1 - share))


@one_against_rest("maximize", f"{ONE_SIDED}, or it is always predicted", skip_undefined=False)
def npv(counts: Counts, *, prevalence: float | None = None) -> Floats:
    """Negative predictive value: the share of predicted non-events that are non-events.

    `prevalence` is the share of events in the population, if that differs from the data's.

    Examples
    --------
    >>> npv([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
      .metric .estimator  .estimate
    0     npv     binary        0.5
    """
    share = counts.prevalence(prevalence)
    cleared = counts.specificity * (1 - share)
    return cleared / (cleared + counts.fn / (counts.fn + counts.tp) * share)


@one_against_rest("maximize", ONE_SIDED, symmetric=True, skip_undefined=False)
def bal_accuracy(counts: Counts) -> Floats:
    """The mean of sensitivity and specificity. For many classes, scikit-learn's is `recall`.

    Examples
    --------
    >>> bal_accuracy([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
            .metric .estimator  .estimate
    0  bal_accuracy     binary   0.583333
    """
    return (counts.sensitivity + counts.specificity) / 2


@one_against_rest("maximize", ONE_SIDED, symmetric=True)
def j_index(counts: Counts) -> Floats:
    """Youden's J: sensitivity plus specificity, less 1.

    Examples
    --------
    >>> j_index([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
       .metric .estimator  .estimate
    0  j_index     binary   0.166667
    """
    return counts.sensitivity + counts.specificity - 1


@one_against_rest("maximize", "there are no complete rows", skip_undefined=False)
def detection_prevalence(counts: Counts) -> Floats:
    """The share of rows that are predicted as events.

    Examples
    --------
    >>> detection_prevalence([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
                    .metric .estimator  .estimate
    0  detection_prevalence     binary        0.6
    """
    return (counts.tp + counts.fp) / sum(counts)


@one_against_rest("minimize", ALWAYS_TRUE)
def fall_out(counts: Counts) -> Floats:
    """The false positive rate: the share of non-events that are predicted as events.

    Examples
    --------
    >>> fall_out([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
        .metric .estimator  .estimate
    0  fall_out     binary        0.5
    """
    return counts.fp / (counts.fp + counts.tn)


@one_against_rest("minimize", NEVER_TRUE)
def miss_rate(counts: Counts) -> Floats:
    """The false negative rate: the share of events that are predicted as non-events.

    Examples
    --------
    >>> miss_rate([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
         .metric .estimator  .estimate
    0  miss_rate     binary   0.333333
    """
    return counts.fn / (counts.fn + counts.tp)


@one_against_rest("maximize", "the class is never or always predicted", symmetric=True)
def markedness(counts: Counts) -> Floats:
    """The precision for events plus that for non-events, less 1.

    Examples
    --------
    >>> markedness([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
          .metric .estimator  .estimate
    0  markedness     binary   0.166667
    """
    return counts.precision + counts.tn / (counts.tn + counts.fn) - 1


@one_against_rest("minimize", ONE_SIDED, symmetric=True)
def roc_dist(counts: Counts) -> Floats:
    """The distance from (sensitivity, specificity) to the perfect corner, (1, 1).

    Examples
    --------
    >>> roc_dist([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
        .metric .estimator  .estimate
    0  roc_dist     binary   0.600925
    """
    return np.hypot(1 - counts.sensitivity, 1 - counts.specificity)


@one_against_rest("maximize", ONE_SIDED, symmetric=True)
def sedi(counts: Counts) -> Floats:
    """Ferro and Stephenson's symmetric extremal dependence index, made for rare events.

    Examples
    --------
    >>> sedi([1, 1, 1, 0, 0], [1, 1, 0, 1, 0])
      .metric .estimator  .estimate
    0    sedi     binary   0.239812
    """
    tp, fp, fn, tn = counts
    rates = np.array([fp / (fp + tn), fn / (fn + tp), tp / (tp + fn), tn / (tn + fp)])
    logs = np.log(rates.clip(_SEDI_MARGIN, 1 - _SEDI_MARGIN))
    return (logs[0] + logs[1] - logs[2] - logs[3]) / logs.sum(axis=0)
