"""Curves as several columns: R's `poly`, `bs` and `ns`, and patsy's `cr` and `cc`, per group."""

import itertools
import math

import numpy as np
import pandas as pd

from broompy.conditions import DataWarning, warn
from broompy.formula.learning import Scope
from broompy.formula.values import (
    FALSE,
    ExpressionError,
    Matrix,
    Numbers,
    Value,
    flag,
    listed,
    whole,
    word,
)
from broompy.frames.typing import Floats, Integers
from broompy.parallel import in_threads

ROWS_AT_A_TIME = 2**15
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


def bs(
    scope: Scope,
    x: Value,
    df: Value = None,
    knots: Value = None,
    degree: Value = None,
    intercept: Value = FALSE,
    Boundary_knots: Value = None,
) -> Matrix:
    values, constant = scope.finite(x), flag(intercept, "intercept")
    power = 3 if degree is None else whole(degree, "degree", 1, MAX_DEGREE)
    all_knots = _knots(scope, values, df, knots, Boundary_knots, power, power + constant)
    low, high = scope.spread(all_knots[:, 0]), scope.spread(all_knots[:, -1])
    if ((values < low) | (values > high)).any():
        warn("Some values lie beyond the boundary knots of `bs`, which extrapolates.", DataWarning)
    keep = np.eye(all_knots.shape[1] - power - 1)[None, :, 1 - constant :]
    return Matrix.numbered(_splines(scope, values, all_knots, power, keep))


def ns(
    scope: Scope,
    x: Value,
    df: Value = None,
    knots: Value = None,
    intercept: Value = FALSE,
    Boundary_knots: Value = None,
) -> Matrix:
    """Cubic B-splines, combined so that they run straight at and beyond the boundary."""
    values, constant = scope.finite(x), flag(intercept, "intercept")
    all_knots = _knots(scope, values, df, knots, Boundary_knots, 3, 1 + constant)
    slope = _differentiation(all_knots, 3)
    curvature = _differentiation(all_knots[:, 1:-1], 2) @ slope
    # A clamped spline equals its first and last coefficients at the two boundaries.
    constraints = np.nan_to_num(curvature[:, [0, -1], 1 - constant :]).transpose(0, 2, 1)
    natural = np.linalg.qr(constraints, mode="complete").Q[:, :, 2:]
    natural = np.pad(natural, [(0, 0), (1 - constant, 0), (0, 0)])
    inside = np.clip(values, scope.spread(all_knots[:, 0]), scope.spread(all_knots[:, -1]))
    basis = _splines(scope, inside, all_knots, 3, natural)
    if len(outside := np.flatnonzero(np.abs(values - inside) > 0)):
        beyond = (values - inside)[outside]
        owners = np.broadcast_to(scope.spread(np.arange(len(all_knots))), len(values))[outside]
        basis[:, outside] += beyond * (slope @ natural)[owners, np.where(beyond < 0, 0, -1)].T
    return Matrix.numbered(basis)


def cubic_regression_spline(
    cyclic: bool,
    scope: Scope,
    x: Value,
    df: Value = None,
    knots: Value = None,
    lower_bound: Value = None,
    upper_bound: Value = None,
    constraints: Value = None,
) -> Matrix:
    """Patsy's `cr` and `cc`. We learn the knots and the centring, and it evaluates the basis."""
    import patsy

    is_known = constraints is None or word(constraints, "constraints") == "center"
    if not is_known or (df is None) == (knots is None):
        raise ExpressionError('Give either `df` or `knots`. `constraints` can only be "center".')
    values, centred = scope.finite(x), constraints is not None
    ends = [
        scope.extremes(values)[side] if bound is None else listed(bound, "bound")[:, 0]
        for side, bound in enumerate([lower_bound, upper_bound])
    ]
    low, high = (end[:, None] for end in ends)
    if knots is None:
        count = whole(df, "df", 3 - centred, MAX_BASIS) - 2 + centred + cyclic
        repeated = pd.DataFrame({"x": values, "group": scope.groups}).duplicated().to_numpy()
        inner = _quantiles_within(scope, np.where(repeated, np.nan, values), low, high, count)
    elif not cyclic < (inner := np.sort(listed(knots, "knots"))).shape[1] <= MAX_BASIS:
        raise ExpressionError(f"This spline needs from {1 + cyclic} to {MAX_BASIS:,} knots.")
    scope.reserve(width := inner.shape[1] + 2 - cyclic)
    all_knots = _clamped(scope, low, inner, high, 1)
    if (np.diff(all_knots) == 0).any():
        raise ExpressionError("The knots must be distinct.")
    all_knots = np.broadcast_to(all_knots, (scope.group_count, all_knots.shape[1]))
    basis, spline = np.full((width, len(values)), np.nan), patsy.cc if cyclic else patsy.cr
    for group, rows in scope.members().items():
        first, *own, last = all_knots[group]
        for block in np.array_split(rows, len(rows) // ROWS_AT_A_TIME + 1) * bool(first < last):
            basis[:, block] = spline(values[block], None, own, first, last).T
    if centred:
        totals = scope.sums(*basis).T[:, :, None]
        mixing = np.linalg.qr(totals, mode="complete").Q[:, :, 1:]
        for group, rows in scope.members().items():
            basis[1:, rows] = mixing[group].T @ basis[:, rows]
    return Matrix.numbered(basis[int(centred) :])


def _knots(
    scope: Scope, x: Floats, df: Value, knots: Value, boundary: Value, degree: int, least_df: int
) -> Floats:
    """Return each group's knots, with the boundary ones repeated. NaN if they can't be placed."""
    if boundary is None:
        ends = np.column_stack(scope.extremes(x))
    elif (ends := np.sort(listed(boundary, "Boundary.knots"))).shape[1] != 2:
        raise ExpressionError("`Boundary.knots` must be two numbers.")
    low, high = ends[:, :1], ends[:, 1:]
    inner = np.empty((1, 0)) if knots is None else np.sort(listed(knots, "knots"))
    count = inner.shape[1]
    if knots is None and df is not None:
        count = max(whole(df, "df", 1, MAX_BASIS) - least_df, 0)
    if count > MAX_BASIS:
        raise ExpressionError(f"A spline may have {MAX_BASIS:,} knots at most.")
    scope.reserve(count + least_df)
    if knots is None and count:
        inner = _off_the_boundary(_quantiles_within(scope, x, low, high, count), low, high)
    return _clamped(scope, low, inner, high, degree + 1)


def _clamped(scope: Scope, low: Floats, inner: Floats, high: Floats, repeats: int) -> Floats:
    usable = ((inner > low) & (inner < high)).all(axis=1) & (low < high)[:, 0]
    usable &= np.isfinite(high - low)[:, 0]
    if scope.groups is None and not usable.all():
        raise ExpressionError(
            f"The knots must lie strictly between the boundary knots, {low[0, 0]:g} and "
            f"{high[0, 0]:g}. With few distinct values, give `knots` yourself or use `factor`."
        )
    parts = [low.repeat(repeats, axis=1), inner, high.repeat(repeats, axis=1)]
    joined = np.hstack([np.broadcast_to(part, (len(usable), part.shape[1])) for part in parts])
    return np.where(usable[:, None], joined, np.nan)


def _quantiles_within(scope: Scope, x: Floats, low: Floats, high: Floats, count: int) -> Floats:
    within = (x >= scope.spread(low[:, 0])) & (x <= scope.spread(high[:, 0]))
    return scope.quantiles(np.where(within, x, np.nan), np.arange(1, count + 1) / (count + 1))


def _off_the_boundary(inner: Floats, low: Floats, high: Floats) -> Floats:
    """R moves knots that fall on the boundary an eighth of the way to the next one."""
    above = np.where(inner > low, inner, np.inf).min(axis=1, keepdims=True)
    inner = np.where(inner == low, low + (above - low) / 8, inner)
    below = np.where(inner < high, inner, -np.inf).max(axis=1, keepdims=True)
    return np.where(inner == high, high - (high - below) / 8, inner)


def _differentiation(knots: Floats, degree: int) -> Floats:
    """The matrices that turn a spline's coefficients into those of its derivative."""
    spans = knots[:, degree + 1 : -1] - knots[:, 1 : -degree - 1]
    scale = np.where(spans > 0, degree / spans, 0)
    return scale[:, :, None] * np.diff(np.eye(spans.shape[1] + 1), axis=0)


def _splines(scope: Scope, x: Floats, knots: Floats, degree: int, mixing: Floats) -> Floats:
    """Evaluate the B-splines at `x`, and combine them by each group's `mixing` matrix."""
    result = np.empty((mixing.shape[2], len(x)))

    def fill(start: int) -> None:
        rows = slice(start, start + ROWS_AT_A_TIME)
        owners = np.zeros(1, int) if scope.groups is None or len(knots) == 1 else scope.groups[rows]
        with np.errstate(all="ignore"):
            basis = _b_splines(x[rows], knots, owners, degree)
            if len(mixing) == 1:
                result[:, rows] = mixing[0].T @ basis
            else:
                result[:, rows] = np.einsum("nbc,bn->cn", mixing[owners], basis)

    list(in_threads(fill, range(0, len(x), ROWS_AT_A_TIME)))
    return result


def _b_splines(x: Floats, knots: Floats, owners: Integers, degree: int) -> Floats:
    """De Boor's recursion. Beyond the boundary it continues the outermost pieces, as R does."""
    piece = np.zeros(len(x), dtype=np.intp)
    for inner in knots[:, degree + 1 : -degree - 1].T:
        piece += x >= inner[owners]
    nearest = owners * knots.shape[1] + piece + degree
    behind = [x - knots.take(nearest - step) for step in range(degree)]
    ahead = [knots.take(nearest + step + 1) - x for step in range(degree)]
    nonzero = [np.ones(len(x))]
    for order in range(degree):
        raised = [np.zeros(len(x))]
        for i, value in enumerate(nonzero):
            share = value / (ahead[i] + behind[order - i])
            raised[-1] += ahead[i] * share
            raised.append(behind[order - i] * share)
        nonzero = raised
    basis = np.zeros((knots.shape[1] - degree - 1, len(x)))
    cells = piece * len(x) + np.arange(len(x))
    for i, value in enumerate(nonzero):
        basis.reshape(-1)[cells + i * len(x)] = value
    return basis
