"""Metrics for a numeric outcome. An error is the truth less the estimate."""

from typing import Any

import numpy as np
import scipy

from broompy.arguments import check_number
from broompy.conditions import DataWarning, warn
from broompy.frames.typing import Floats
from broompy.metrics.engine.accumulation import in_blocks
from broompy.metrics.engine.arithmetic import Arithmetic, mean_of
from broompy.metrics.engine.mergeable import (
    MOMENTS,
    TRUTH_BOUNDS,
    WEIGHT,
    Moments,
    Statistic,
    sum_of,
)
from broompy.metrics.engine.ranking import Runs, falling_order, group_order, quantiles
from broompy.metrics.engine.scored_rows import ScoredRows
from broompy.metrics.engine.signatures import planned

_CONSTANT = "the truth or the estimate is constant, or there are fewer than two complete rows"
_NO_VARIATION = "the truth is constant and is predicted exactly, or there are too few rows"
_ZERO_OVER_ZERO = "a true value and its estimate are both 0, or there are no complete rows"
_TABULATED_COUNTS = 1024


def _squared_error(rows: ScoredRows) -> Floats:
    return rows.total(rows.error, rows.error)


def _absolute_error(rows: ScoredRows) -> Floats:
    return rows.total(np.abs(rows.error))


def _squared_weight(rows: ScoredRows) -> Floats:
    return rows.weight() if rows.weights is None else rows.total(rows.weights)


_SQUARED_ERROR = sum_of(_squared_error)
_ABSOLUTE_ERROR = sum_of(_absolute_error)
_SQUARED_WEIGHT = sum_of(_squared_weight)


def _sample_size_less_one(weight: Floats, squared_weight: Floats) -> Floats:
    """The divisor of an unbiased variance, for weights that measure reliability."""
    return (weight * weight - squared_weight) / weight


@planned("numeric", "minimize")
def rmse() -> Arithmetic:
    """Root mean squared error, in the units of the outcome.

    Examples
    --------
    >>> rmse([1, 2, 4], [1, 3, 2])
      .metric .estimator  .estimate
    0    rmse   standard   1.290994
    """
    return mean_of(_SQUARED_ERROR, np.sqrt)


@planned("numeric", "minimize")
def mse() -> Arithmetic:
    """Mean squared error.

    Examples
    --------
    >>> mse([1, 2, 4], [1, 3, 2])
      .metric .estimator  .estimate
    0     mse   standard   1.666667
    """
    return mean_of(_SQUARED_ERROR)


@planned("numeric", "minimize", undefined=_NO_VARIATION)
def rmse_relative() -> Arithmetic:
    """RMSE divided by the range of the truth.

    Examples
    --------
    >>> rmse_relative([1, 2, 4], [1, 3, 2])
             .metric .estimator  .estimate
    0  rmse_relative   standard   0.430331
    """

    def finish(squared_error: Floats, weight: Floats, bounds: Floats) -> Floats:
        return np.sqrt(squared_error / weight) / bounds.sum(axis=0)

    return Arithmetic([_SQUARED_ERROR, WEIGHT, TRUTH_BOUNDS], finish)


@planned("numeric", "maximize", undefined=_CONSTANT)
def rsq() -> Arithmetic:
    """R squared as the squared correlation. scikit-learn's `r2_score` is `rsq_trad`.

    Examples
    --------
    >>> rsq([1, 2, 4], [1, 3, 2])
      .metric .estimator  .estimate
    0     rsq   standard   0.107143
    """
    return Arithmetic([MOMENTS], lambda moments: moments.correlation() ** 2)


@planned("numeric", "maximize", undefined=_NO_VARIATION)
def rsq_trad() -> Arithmetic:
    """R squared as one less the share of variation left in the errors. It can be negative.

    Examples
    --------
    >>> rsq_trad([1, 2, 4], [1, 3, 2])
        .metric .estimator  .estimate
    0  rsq_trad   standard  -0.071429
    """
    return Arithmetic(
        [_SQUARED_ERROR, MOMENTS], lambda error, moments: 1 - error / moments.squares[0]
    )


@planned("numeric", "minimize")
def mae() -> Arithmetic:
    """Mean absolute error.

    Examples
    --------
    >>> mae([1, 2, 4], [1, 3, 2])
      .metric .estimator  .estimate
    0     mae   standard        1.0
    """
    return mean_of(_ABSOLUTE_ERROR)


@planned("numeric", "zero")
def msd() -> Arithmetic:
    """Mean signed deviation, which is positive when the estimates are too low.

    Examples
    --------
    >>> msd([1, 2, 4], [1, 3, 2])
      .metric .estimator  .estimate
    0     msd   standard   0.333333
    """
    return mean_of(sum_of(lambda rows: rows.total(rows.error)))


def _percent_error(rows: ScoredRows, absolute: bool) -> Floats:
    error = rows.error / rows.truth
    return 100 * rows.total(np.abs(error, out=error) if absolute else error)


@planned("numeric", "minimize", undefined=_ZERO_OVER_ZERO)
def mape() -> Arithmetic:
    """Mean absolute error in percent of the truth. A true 0 makes it infinite.

    Examples
    --------
    >>> mape([1, 2, 4], [1, 3, 2])
      .metric .estimator  .estimate
    0    mape   standard  33.333333
    """
    return mean_of(sum_of(_percent_error, True))


@planned("numeric", "zero", undefined="some true values are 0, or there are no complete rows")
def mpe() -> Arithmetic:
    """Mean signed error in percent of the truth.

    Examples
    --------
    >>> mpe([1, 2, 4], [1, 3, 3])
      .metric .estimator  .estimate
    0     mpe   standard  -8.333333
    """
    return mean_of(sum_of(_percent_error, False))


@planned("numeric", "minimize", undefined=_ZERO_OVER_ZERO)
def smape() -> Arithmetic:
    """Mean absolute error in percent of the average size of the truth and the estimate.

    Examples
    --------
    >>> smape([1, 2, 4], [1, 3, 2])
      .metric .estimator  .estimate
    0   smape   standard  35.555556
    """

    def total(rows: ScoredRows) -> Floats:
        size = np.abs(rows.truth) + np.abs(rows.estimate)
        return 200 * rows.total(np.abs(rows.error) / size)

    return mean_of(sum_of(total))


def _naive_error(rows: ScoredRows, lag: int) -> Floats:
    """The mean absolute error of predicting each value by the one `lag` rows before it."""
    truth, groups = rows.truth, rows.groups
    if groups is not None:
        order = group_order(rows)
        truth, groups = truth.take(order), groups.take(order)
        groups = np.where(groups[lag:] == groups[:-lag], groups[lag:], -1)
    forecasts = ScoredRows(truth[lag:], truth[:-lag], groups=groups, n_groups=rows.n_groups)
    error, count = in_blocks(forecasts, [_ABSOLUTE_ERROR, WEIGHT])
    return error.value / count.value


@planned(
    "numeric",
    "minimize",
    undefined="there are no more than `m` complete rows, or a constant truth is predicted exactly",
    needs_memory=lambda options: options.get("mae_train") is None,
)
def mase(*, m: int = 1, mae_train: float | None = None) -> Arithmetic:
    """Mean absolute error, scaled by that of a naive forecast. Rows must be in time order.

    The naive forecast is the truth `m` rows earlier, and is never weighted. Pass `mae_train` to
    use its error on the training data instead.

    Examples
    --------
    >>> mase([1, 2, 4], [1, 3, 2])
      .metric .estimator  .estimate
    0    mase   standard   0.666667
    """
    if check_number("m", m, low=1) % 1:
        raise ValueError(f"`m` must be a whole number of rows, not {m!r}.")
    if mae_train is not None:
        scale = check_number("mae_train", mae_train, 0)
        return mean_of(_ABSOLUTE_ERROR, lambda error: error / scale)
    naive = Statistic(_naive_error, settings=(int(m),))
    return Arithmetic([_ABSOLUTE_ERROR, WEIGHT, naive], lambda error, n, naive: error / n / naive)


@planned("numeric", "maximize", undefined=_NO_VARIATION)
def ccc(*, bias: bool = False) -> Arithmetic:
    """Lin's concordance correlation, which also penalises a shift or a change of scale.

    With `bias=True`, variances are divided by n rather than n - 1.

    Examples
    --------
    >>> ccc([1, 2, 4], [1, 3, 2])
      .metric .estimator  .estimate
    0     ccc   standard   0.290323
    """

    def finish(moments: Moments, squared_weight: Floats) -> Floats:
        scale = 1 / _sample_size_less_one(moments.weight, squared_weight)
        if bias:
            scale *= (moments.weight - 1) / moments.weight
        spread = moments.squares.sum(axis=0) * scale + moments.mean_difference() ** 2
        return 2 * moments.products * scale / spread

    return Arithmetic([MOMENTS, _SQUARED_WEIGHT], finish)


@planned("numeric", "maximize", undefined=_NO_VARIATION)
def rpd() -> Arithmetic:
    """Ratio of performance to deviation: the standard deviation of the truth over the RMSE.

    Examples
    --------
    >>> rpd([1, 2, 4], [1, 3, 2])
      .metric .estimator  .estimate
    0     rpd   standard   1.183216
    """

    def finish(moments: Moments, squared_weight: Floats, squared_error: Floats) -> Floats:
        variance = moments.squares[0] / _sample_size_less_one(moments.weight, squared_weight)
        return np.sqrt(variance / (squared_error / moments.weight))

    return Arithmetic([MOMENTS, _SQUARED_WEIGHT, _SQUARED_ERROR], finish)


@planned("numeric", "maximize", undefined=_NO_VARIATION, needs_memory=True)
def rpiq() -> Arithmetic:
    """Ratio of performance to inter-quartile range: the IQR of the truth over the RMSE.

    Examples
    --------
    >>> rpiq([1, 2, 4], [1, 3, 2])
      .metric .estimator  .estimate
    0    rpiq   standard   1.161895
    """

    def finish(quartiles: Floats, squared_error: Floats, weight: Floats) -> Floats:
        return (quartiles[1] - quartiles[0]) / np.sqrt(squared_error / weight)

    quartiles = Statistic(lambda rows: quantiles(rows, rows.truth, [0.25, 0.75]))
    return Arithmetic([quartiles, _SQUARED_ERROR, WEIGHT], finish)


@planned("numeric", "minimize")
def huber_loss(*, delta: float = 1) -> Arithmetic:
    """Huber's loss: half the squared error up to `delta`, and linear beyond it.

    Examples
    --------
    >>> huber_loss([1, 2, 4], [1, 3, 2])
          .metric .estimator  .estimate
    0  huber_loss   standard   0.666667
    """
    delta = check_number("delta", delta, 0)

    def total(rows: ScoredRows) -> Floats:
        error = np.abs(rows.error)
        capped = np.minimum(error, delta)
        error -= capped / 2
        return rows.total(error, capped)

    return mean_of(sum_of(total))


@planned("numeric", "minimize")
def huber_loss_pseudo(*, delta: float = 1) -> Arithmetic:
    """A smooth form of Huber's loss: `delta**2 * (sqrt(1 + (error / delta)**2) - 1)`.

    Examples
    --------
    >>> huber_loss_pseudo([1, 2, 4], [1, 3, 2])
                 .metric .estimator  .estimate
    0  huber_loss_pseudo   standard   0.550094
    """
    delta = check_number("delta", delta, 0)

    def total(rows: ScoredRows) -> Floats:
        error = np.abs(rows.error)
        # This form doesn't cancel for small errors. The bound is its value for infinite ones.
        loss = error**2 / (np.sqrt(1 + (error / delta) ** 2) + 1)
        return rows.total(np.fmin(loss, delta * error))

    return mean_of(sum_of(total))


@planned("numeric", "maximize", undefined=f"all the errors have one sign, {_CONSTANT}")
def iic() -> Arithmetic:
    """Index of ideality of correlation: the correlation, shrunk if errors are larger on one side.

    Examples
    --------
    >>> iic([1, 2, 4, 6], [1, 3, 2, 5])
      .metric .estimator  .estimate
    0     iic   standard    0.81422
    """

    def by_sign(rows: ScoredRows) -> Floats:
        error = rows.error
        sides = [np.maximum(error, 0), -np.minimum(error, 0), error >= 0, error < 0]
        return np.array([rows.total(side) for side in sides])

    def finish(moments: Moments, totals: Floats) -> Floats:
        errors = totals[:2] / totals[2:]
        return moments.correlation() * errors.min(axis=0) / errors.max(axis=0)

    return Arithmetic([MOMENTS, sum_of(by_sign)], finish)


def _poisson_losses(count: Floats, mean: Floats) -> Floats:
    """Minus the log of each Poisson probability."""
    log_factorials = scipy.special.gammaln(np.arange(_TABULATED_COUNTS) + 1)
    loss = mean - count * np.log(mean) + log_factorials.take(count.astype(np.intp), mode="clip")
    if count.max(initial=0) >= _TABULATED_COUNTS:
        # The terms above would cancel, so expand about the count with Stirling's series.
        large = np.flatnonzero(count >= _TABULATED_COUNTS)
        k, m = count[large], mean[large]
        log_ratio = np.where(m > k / 2, np.log1p((m - k) / k), np.log(m / k))
        stirling = np.log(2 * np.pi * k) / 2 + 1 / (12 * k) - 1 / (360 * k**3)
        loss[large] = (m - k) - k * log_ratio + stirling
    if count.min(initial=0) < 0 or not np.isfinite(loss.sum()):
        loss[(count == 0) & (mean == 0)] = 0
        loss[((count < 0) & (mean >= 0)) | (mean == np.inf)] = np.inf
    return loss


@planned(
    "numeric",
    "minimize",
    undefined="there are no complete rows, or an estimate is negative, as it can be without "
    '`type_predict="response"`',
)
def poisson_log_loss() -> Arithmetic:
    """Mean negative log-likelihood of counts, given their estimated means.

    As in yardstick, a fractional count loses its fraction. Here that also gives a warning.

    Examples
    --------
    >>> poisson_log_loss([1, 2, 4], [1, 3, 2])
                .metric .estimator  .estimate
    0  poisson_log_loss   standard   1.633796
    """

    def totals(rows: ScoredRows) -> Floats:
        count = np.trunc(rows.truth)
        losses = _poisson_losses(count, rows.estimate)
        return np.array([rows.total(losses), np.full(rows.n_groups, (count != rows.truth).any())])

    def finish(totals: Floats, weight: Floats) -> Floats:
        if totals[1].any():
            warn("`poisson_log_loss` is for counts, so `truth` lost its fractions.", DataWarning)
        return totals[0] / weight

    return Arithmetic([sum_of(totals), WEIGHT], finish)


def _lorenz_area(rows: ScoredRows, ranking: Floats, centred: Floats) -> Floats:
    """Twice the area between the Lorenz curve and the diagonal, before any scaling."""
    order, ordered = falling_order(ranking, rows)
    runs = Runs.of_groups(rows)
    ends, steps = runs.tie_ends(ordered)
    weights: Any = np.ones(len(rows), dtype=bool) if rows.weights is None else rows.weights[order]
    x = runs.running_total(weights)[ends]
    y = runs.running_total(centred.take(order) * weights)[ends]
    return steps.total((x - steps.previous(x)) * (y + steps.previous(y)))


@planned(
    "numeric",
    "maximize",
    undefined="the truth is constant or sums to 0, or there are too few rows",
    needs_memory=True,
)
def gini_coef() -> Arithmetic:
    """Normalised Gini coefficient: how well the estimates rank the truth, with 1 for perfectly.

    Tied estimates share a straight stretch of the Lorenz curve, so a constant estimate scores 0.

    Examples
    --------
    >>> gini_coef([1, 2, 4], [1, 3, 2])
         .metric .estimator  .estimate
    0  gini_coef   standard   0.333333
    """

    def ratio(rows: ScoredRows) -> Floats:
        rows = rows.counted()
        moments = Moments.of(rows)
        centred = rows.truth - rows.spread(moments.origin[0]) - rows.spread(moments.offset[0])
        # An infinite value must not reach other groups through the running totals.
        usable = np.isfinite(moments.squares[0]) & (rows.total(rows.truth) != 0)
        centred = np.where(rows.spread(usable), centred, 0)
        return _lorenz_area(rows, rows.estimate, centred) / _lorenz_area(rows, rows.truth, centred)

    return Arithmetic([Statistic(ratio)], np.asarray)
