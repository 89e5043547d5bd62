"""Formula functions that learn from a whole column: its mean, quantiles, scale and the like."""

from collections.abc import Callable

import numpy as np

from broompy.formula.learning import Scope
from broompy.formula.values import (
    FALSE,
    TRUE,
    ExpressionError,
    Labels,
    Numbers,
    Value,
    flag,
    listed,
    numbers,
    whole,
)
from broompy.frames.typing import Floats


def _summary(statistic: Callable[[Scope, Floats], Floats]) -> Callable[..., Value]:
    """Make a function like `mean`, which is NA for data with NA unless `na.rm = TRUE`."""

    def function(scope: Scope, x: Value, *, na_rm: Value = FALSE) -> Value:
        if numbers(x).is_constant:
            raise ExpressionError("This needs a column, not constants.")
        values = scope.per_row(x)
        result = scope.constants(statistic(scope, values))
        if flag(na_rm, "na.rm"):
            return result
        (missing,) = scope.sums(np.isnan(values))
        return Numbers(np.where(missing[:, None] > 0, np.nan, result.values))

    return function


def _mean(scope: Scope, x: Floats) -> Floats:
    count, total = scope.sums(~np.isnan(x), x)
    return total / count


def _mean_and_variance(scope: Scope, x: Floats, ddof: int = 1) -> tuple[Floats, Floats]:
    """The second pass also corrects the rounding in the first one's mean."""
    rough = _mean(scope, x)
    offsets = x - scope.spread(rough)
    count, total, squares = scope.sums(~np.isnan(x), offsets, offsets**2)
    return rough + total / count, (squares - total**2 / count) / (count - ddof)


def _quantile(scope: Scope, x: Value, probs: Value = None, na_rm: Value = FALSE) -> Value:
    shares = np.linspace(0, 1, 5) if probs is None else listed(probs, "probs")[0]
    if not ((shares >= 0) & (shares <= 1)).all():
        raise ExpressionError("`probs` must be between 0 and 1.")
    return _summary(lambda scope, x: scope.quantiles(x, shares))(scope, x, na_rm=na_rm)


def scale(scope: Scope, x: Value, center: Value = TRUE, scale: Value = TRUE) -> Value:
    """`center` and `scale` are each TRUE, FALSE, or the number to use."""
    values, centre_is_given = scope.finite(x), not numbers(center).logical
    if not centre_is_given and flag(center, "center"):
        mean, variance = _mean_and_variance(scope, values)
        values = values - scope.spread(mean)
    else:
        values = values - scope.per_row(center) if centre_is_given else values
        count, squares = scope.sums(~np.isnan(values), values**2)
        variance = squares / np.maximum(count - 1, 1)
    if not numbers(scale).logical:
        return Numbers(values / scope.per_row(scale))
    return Numbers(values / scope.spread(np.sqrt(variance)) if flag(scale, "scale") else values)


def standardize(
    scope: Scope, x: Value, center: Value = TRUE, rescale: Value = TRUE, ddof: Value = FALSE
) -> Value:
    """Patsy's, which divides the squares by n where `scale` divides by n - 1."""
    values = scope.finite(x)
    mean, variance = _mean_and_variance(scope, values, whole(ddof, "ddof", 0, 1))
    centred = values - scope.spread(mean) if flag(center, "center") else values
    return Numbers(
        centred / scope.spread(np.sqrt(variance)) if flag(rescale, "rescale") else centred
    )


def _median(scope: Scope, x: Floats) -> Floats:
    return scope.quantiles(x, np.array([0.5]))[:, 0]


def _length(scope: Scope, x: Value) -> Value:
    if not isinstance(x, Labels) and numbers(x).is_constant:
        raise ExpressionError("This needs a column, not constants.")
    return scope.constants(scope.sums(np.ones(len(scope.frame))))


SUMMARIES = {
    "length": _length,
    "IQR": _summary(lambda scope, x: np.diff(scope.quantiles(x, np.array([0.25, 0.75])))),
    "mad": _summary(
        lambda scope, x: 1.4826 * _median(scope, abs(x - scope.spread(_median(scope, x))))
    ),
    "mean": _summary(_mean),
    "sum": _summary(lambda scope, x: scope.sums(x)),
    "var": _summary(lambda scope, x: _mean_and_variance(scope, x)[1]),
    "sd": _summary(lambda scope, x: np.sqrt(_mean_and_variance(scope, x)[1])),
    "min": _summary(lambda scope, x: scope.extremes(x)[0]),
    "max": _summary(lambda scope, x: scope.extremes(x)[1]),
    "range": _summary(lambda scope, x: np.column_stack(scope.extremes(x))),
    "median": _summary(_median),
    "quantile": _quantile,
}
