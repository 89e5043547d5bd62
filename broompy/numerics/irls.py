"""Iteratively reweighted least squares, step for step as R's `glm.fit`.

Nothing is stored per row: each pass finds the weights again from the coefficients.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from broompy.conditions import quietly
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.numerics.families import Family
from broompy.numerics.least_squares import Solution, solve
from broompy.numerics.tiles import Rows, Tile, multiply
from broompy.numerics.triangle import Problem, Triangle, restrict, triangulate
from broompy.parallel import with_progress

# Under separation each step divides some weights by about e, so standard errors keep growing.
# At a real optimum they have settled long before the deviance has.
DIVERGING_GROWTH = 1.15


@dataclass(frozen=True)
class Control:
    """R's `glm.control`."""

    epsilon: float = 1e-8
    maxit: int = 25

    @property
    def tol(self) -> float:
        return min(1e-7, self.epsilon / 1000)


@dataclass(frozen=True)
class Estimate:
    """Where the iterations ended. A problem that `failed` has NaN deviance.

    As in R, `solution` is the last solve, whose weights came from `previous`, the coefficients
    one step earlier. NaN there stands for the family's starting means. `ahead` is the factor
    that one more step would use. `on_boundary` marks a last step cut short by the link's range.
    """

    coefficients: Floats
    previous: Floats
    solution: Solution
    triangle: Floats
    ahead: Triangle
    deviance: Floats
    iterations: Integers
    converged: Booleans
    on_boundary: Booleans

    @property
    def failed(self) -> Booleans:
        return np.isnan(self.deviance)

    @property
    def nobs(self) -> Floats:
        return self.ahead.totals[:, 1]

    def take(self, items: Integers, columns: Booleans) -> "Estimate":
        """Select problems, and leave out columns that none of them has."""
        return Estimate(
            self.coefficients[items][:, columns],
            self.previous[items][:, columns],
            self.solution.take(items, columns),
            restrict(self.triangle[items], columns),
            Triangle(restrict(self.ahead.r[items], columns), self.ahead.totals[items]),
            self.deviance[items],
            self.iterations[items],
            self.converged[items],
            self.on_boundary[items],
        )


def linear_predictor_at(tile: Tile, family: Family, coefficients: Floats) -> Floats:
    """NaN coefficients stand for the family's starting means."""
    unstarted = np.isnan(coefficients[tile.items, :1]).any(axis=1, keepdims=True)
    if not unstarted.any():
        return tile.linear_predictor(coefficients)
    start = family.link.apply(family.starting_mean(tile))
    return (
        start
        if unstarted.all()
        else np.where(unstarted, start, tile.linear_predictor(coefficients))
    )


def working_weights(tile: Tile, family: Family, coefficients: Floats) -> Floats:
    """Return each row's weight in the step from `coefficients`, without its prior weight."""
    mu, slope = family.link.inverse(linear_predictor_at(tile, family, coefficients))
    return slope**2 / family.take(tile.items).variance(mu)


def _linearise(rows: Rows, family: Family, coefficients: Floats) -> Triangle:
    """One pass for the next step's factor and the totals: deviance, rows and working weight."""

    def pose(tile: Tile) -> Problem:
        local, eta = family.take(tile.items), linear_predictor_at(tile, family, coefficients)
        mu, slope = family.link.inverse(eta)
        deviance = tile.total(local.unit_deviance(tile.y, mu))
        for valid in (family.is_valid(mu), family.link.is_valid and family.link.is_valid(eta)):
            if valid is not None:
                deviance[~valid.all(axis=1)] = np.nan
        weights = multiply(slope * slope / local.variance(mu), tile.mass)
        response = (tile.y - mu) / slope
        response += eta if tile.offset is None else eta - tile.offset
        totals = np.column_stack([deviance, tile.count(), weights.sum(axis=1)])
        if (invalid := ~np.isfinite(totals.sum(axis=1))).any():
            weights[invalid], response[invalid], totals[invalid, 0] = 0, 0, np.nan
        return Problem(response, weights, totals)

    triangle = triangulate(rows, pose)
    overflowed = ~np.isfinite(triangle.r).all(axis=(1, 2))
    triangle.r[overflowed], triangle.totals[overflowed, 0] = 0, np.nan
    return triangle


@quietly
def fit_irls(
    rows: Rows,
    family: Family,
    control: Control,
    *,
    start: Floats | None = None,
    free: Booleans | None = None,
    held: Floats | None = None,
    damped: Booleans | bool = False,
) -> Estimate:
    """Fit every problem. Coefficients outside `free` stay at `held`, or else at zero.

    R takes every step in full, and can overshoot to coefficients near 1e15. A problem that ends
    worse than it has been is fitted again `damped`: halving any step that raises the deviance.
    """
    shape = (rows.count, rows.width)
    coefficients = (
        np.full(shape, np.nan) if start is None else np.array(np.broadcast_to(start, shape))
    )
    ahead = _linearise(rows, family, coefficients)
    previous, triangle = coefficients.copy(), ahead.r.copy()
    iterations, converged = np.zeros(rows.count, int), np.zeros(rows.count, bool)
    active, on_boundary = np.isfinite(ahead.totals[:, 0]), np.zeros(rows.count, bool)
    solution, lowest = None, np.full(rows.count, np.inf)

    for _ in with_progress(range(control.maxit), "Iterating"):
        if not active.any():
            break
        before = ahead.totals[:, 0].copy()
        previous[active], triangle[active] = coefficients[active], ahead.r[active]
        step = solve(triangle[active], control.tol, _rows(free, active), _rows(held, active))
        solution = step if active.all() else None
        coefficients[active] = step.coefficients
        iterations += active
        started = ~np.isnan(previous).any(axis=1)
        pending = active
        on_boundary[active] = False
        for _ in range(control.maxit + 1):
            trial = _linearise(rows.only(pending), family, coefficients)
            ahead.r[pending], ahead.totals[pending] = trial.r[pending], trial.totals[pending]
            deviance = ahead.totals[:, 0]
            rose = damped & (iterations > 1) & (deviance > before * (1 + 1e-9) + 1e-9)
            if not (pending := pending & started & (np.isnan(deviance) | rose)).any():
                break
            on_boundary |= pending & np.isnan(deviance)
            coefficients[pending] = (coefficients[pending] + previous[pending]) / 2
        converged |= active & (
            np.abs(deviance - before) < control.epsilon * (np.abs(deviance) + 0.1)
        )
        active = active & ~converged & np.isfinite(deviance)
        lowest = np.fmin(lowest, deviance)

    deviance = ahead.totals[:, 0].copy()
    if (overshot := (deviance > 1.001 * lowest + 1e-3) & np.logical_not(damped)).any():
        damped = overshot | damped
        return fit_irls(rows, family, control, start=start, free=free, held=held, damped=damped)
    if (failed := np.isnan(deviance)).any():
        coefficients[failed], triangle[failed], solution = 0, 0, None
    solution = replace(
        solution or solve(triangle, control.tol, free, held), coefficients=coefficients
    )
    return Estimate(
        coefficients,
        previous,
        solution,
        triangle,
        ahead,
        deviance,
        iterations,
        converged,
        on_boundary,
    )


def _rows(values: Any, chosen: Booleans) -> Any:
    return None if values is None else values[chosen]


@quietly
def runaway_directions(estimate: Estimate, control: Control) -> Floats:
    """Return 1 or -1 for coefficients whose true estimate is infinite, and 0 for the others."""
    last = estimate.solution
    ahead = solve(estimate.ahead.r, control.tol, free=last.kept)
    growing = ahead.unscaled_errors > DIVERGING_GROWTH * last.unscaled_errors
    # Once every mean is pinned at its bound, the weights can shrink no further.
    pinned = estimate.ahead.totals[:, 2] < 1e-12 * estimate.nobs
    step = np.where(pinned[:, None], last.coefficients, ahead.coefficients - last.coefficients)
    return np.where((growing | pinned[:, None]) & last.kept, np.copysign(1, step), 0)
