"""R's `poly`: orthogonal or raw polynomials in one or more variables."""

import itertools
import math

import numpy as np

from broompy.formula.learning import Scope
from broompy.formula.values import FALSE, ExpressionError, Matrix, Numbers, Value, flag, whole
from broompy.frames.typing import Floats

MAX_DEGREE = 50
MAX_BASIS = 1000
MAX_VARIABLES = 7


def poly(
    scope: Scope, x: Value, *others: Value, degree: Value = None, raw: Value = FALSE
) -> Matrix:
    if degree is None and others and isinstance(others[-1], Numbers) and others[-1].is_constant:
        degree, others = others[-1], others[:-1]
    highest = 1 if degree is None else whole(degree, "degree", 1, MAX_DEGREE)
    variables = [x, *others]
    width = math.comb(highest + len(variables), highest) - 1
    if width > MAX_BASIS or len(variables) > MAX_VARIABLES:
        raise ExpressionError(
            f"`poly` takes {MAX_VARIABLES} variables and makes {MAX_BASIS:,} columns at most."
        )
    scope.reserve(width)
    if flag(raw, "raw"):
        each = [_powers(scope.per_row(variable), highest) for variable in variables]
    else:
        each = [_orthogonal_powers(scope, scope.finite(v), highest) for v in variables]
    if not others:
        return Matrix.numbered(each[0])
    exponents = [e[::-1] for e in itertools.product(range(highest + 1), repeat=len(each))]
    exponents = [e for e in exponents if 0 < sum(e) <= highest]
    columns = [math.prod(b[k - 1] for b, k in zip(each, e, strict=True) if k) for e in exponents]
    return Matrix(np.array(columns), tuple(".".join(map(str, e)) for e in exponents))


def _powers(x: Floats, degree: int) -> Floats:
    return np.array([x**power for power in range(1, degree + 1)])


def _orthogonal_powers(scope: Scope, x: Floats, degree: int) -> Floats:
    """The three-term recurrence, whose coefficients are sums and so can be learned in passes."""
    count, total = scope.sums(~np.isnan(x), x)
    x = x - scope.spread(total / count)
    basis = np.empty((degree, len(x)))
    previous, unit = 0.0, 1 / scope.spread(np.sqrt(count))
    centre, length = scope.sums(x)[0] / count, np.zeros(len(count))
    for power in range(degree):
        current = (x - scope.spread(centre)) * unit - scope.spread(length) * previous
        squares, moment = scope.sums(current**2, x * current**2)
        if power == 0:
            variance = squares
        enough_points = squares > 1e-18 * variance
        if scope.groups is None and not enough_points.all() and count[0]:
            raise ExpressionError("`degree` must be less than the number of distinct values.")
        length, centre = np.sqrt(np.where(enough_points, squares, np.nan)), moment / squares
        previous, unit = unit, np.divide(current, scope.spread(length), out=basis[power])
    return basis
