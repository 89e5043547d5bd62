"""R's `bs` and `ns`, with knots per group."""

import numpy as np

from broompy.conditions import DataWarning, warn
from broompy.formula.learning import Scope
from broompy.formula.polynomials import MAX_BASIS, MAX_DEGREE
from broompy.formula.values import (
    FALSE,
    ExpressionError,
    Matrix,
    Value,
    flag,
    listed,
    whole,
)
from broompy.frames.typing import Floats, Integers
from broompy.parallel import in_threads

ROWS_AT_A_TIME = 2**15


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
        inner = _knots_at_quantiles(scope, x, low, high, count)
    usable = ((inner > low) & (inner < high)).all(axis=1) & (low < high)[:, 0]
    usable &= np.isfinite(ends).all(axis=1)
    if scope.groups is None and not usable.all():
        raise ExpressionError(
            f"The knots must lie strictly between the boundary knots, {low[0, 0]:g} and "
            f"{high[0, 0]:g}. With few distinct values, give `knots` yourself or use `factor`."
        )
    parts = [low.repeat(degree + 1, axis=1), inner, high.repeat(degree + 1, axis=1)]
    joined = np.hstack([np.broadcast_to(part, (len(usable), part.shape[1])) for part in parts])
    return np.where(usable[:, None], joined, np.nan)


def _knots_at_quantiles(scope: Scope, x: Floats, low: Floats, high: Floats, count: int) -> Floats:
    within = (x >= scope.spread(low[:, 0])) & (x <= scope.spread(high[:, 0]))
    inner = scope.quantiles(np.where(within, x, np.nan), np.arange(1, count + 1) / (count + 1))
    # R moves knots that fall on the boundary an eighth of the way to the next one.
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
