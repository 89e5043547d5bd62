"""Iteratively reweighted least squares, step for step as R's `glm.fit`.

Nothing is stored per row: each pass finds the weights again from the coefficients.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from broompy.conditions import quietly
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.numerics.families import Family
from broompy.numerics.least_squares import Solution, solve, spliced
from broompy.numerics.tiles import Rows, Tile, multiply, side_by_side
from broompy.numerics.triangle import Problem, Triangle, restrict, triangulate
from broompy.parallel import with_progress

# Under separation each step divides some weights by about e, so standard errors keep growing.
# At a real optimum they have settled long before the deviance has.
DIVERGING_GROWTH = 1.15
# Weights that have reached their floor stop shrinking, with errors about 1e7 times their first.
FLOORED_GROWTH = 1e6
# Errors also grow on the way to a real optimum, but that takes fewer steps than this.
LONG_RUN = 20
# A step from means pinned at their bounds can be 1e16 times too long.
MOST_HALVINGS = 80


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
    `first_errors` are the unscaled errors of the first step from the starting means, or NaN.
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
    first_errors: Floats

    @property
    def failed(self) -> Booleans:
        return np.isnan(self.deviance)

    @property
    def settled(self) -> Booleans:
        return self.converged & ~self.on_boundary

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
            self.first_errors[items][:, columns],
        )

    def improved(self, items: Integers, other: "Estimate") -> "Estimate":
        """Adopt `other`, a second attempt at `items`, wherever it ended better."""
        own, settles = self.deviance[items], other.settled & ~self.settled[items]
        margin = 1e-4 * np.abs(own) + 1e-9
        lower = ~(other.deviance >= own - margin) & ~other.failed
        better = lower | settles & (other.deviance <= own + margin)
        return spliced(self, items[better], other, better) if better.any() else self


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


def fit_irls(
    rows: Rows,
    family: Family,
    control: Control,
    *,
    start: Floats | None = None,
    free: Booleans | None = None,
    held: Floats | None = None,
) -> Estimate:
    """Fit every problem. Coefficients outside `free` stay at `held`, or else at zero.

    A poor `start` can crawl, or settle on a plateau, so the family's own start competes with it.
    """
    estimate = descend(rows, family, control, start, free, held)
    if start is None or not control.maxit:
        return estimate
    rival = descend(rows, family, control, None, free, held)
    first_errors = rival.first_errors
    if rows.has_intercept and len(lost := np.flatnonzero(rival.failed)):
        some = rows.take(lost)
        problems = _flat_start(some, family), _rows(free, lost), _rows(held, lost)
        rival = rival.improved(lost, descend(some, family.take(lost), control, *problems))
    # Whoever allows only a few steps wants them taken from `start`.
    has_finished = rival.converged | (rival.iterations >= LONG_RUN)
    rival = replace(rival, deviance=np.where(has_finished, rival.deviance, np.nan))
    return replace(estimate.improved(np.arange(rows.count), rival), first_errors=first_errors)


@quietly
def _flat_start(rows: Rows, family: Family) -> Floats:
    """Give every row the mean response, which the link can take even if some rows are zero."""
    sums = rows.sum(lambda tile: side_by_side(tile.total(tile.y), tile.total(np.ones_like(tile.y))))
    return np.outer(family.link.apply(sums[:, 0] / sums[:, 1]), np.arange(rows.width) == 0)


@quietly
def descend(
    rows: Rows,
    family: Family,
    control: Control,
    start: Floats | None,
    free: Booleans | None = None,
    held: Floats | None = None,
    damped: bool = False,
) -> Estimate:
    """Take R's steps, and where those went astray, start again with shorter ones.

    R takes every step in full, so it can cycle, or overshoot to coefficients near 1e15.
    """
    shape = (rows.count, rows.width)
    start = np.broadcast_to(np.nan if start is None else start, shape)
    estimate, astray = _iterate(rows, family, control, start, free, held, damped)
    if damped or not len(items := np.flatnonzero(astray)):
        return estimate
    problems = start[items], _rows(free, items), _rows(held, items)
    careful, _ = _iterate(rows.take(items), family.take(items), control, *problems, damped=True)
    return estimate.improved(items, careful)


def _iterate(
    rows: Rows,
    family: Family,
    control: Control,
    start: Floats,
    free: Booleans | None,
    held: Floats | None,
    damped: bool,
) -> tuple[Estimate, Booleans]:
    """Return the estimate, and which problems went uphill and didn't recover.

    A step is halved while it leaves the link's range, and if `damped`, while it gains much less
    than it promised.
    """
    coefficients = start.copy()
    ahead = _linearise(rows, family, coefficients)
    deviance = ahead.totals[:, 0]
    previous, triangle = coefficients.copy(), ahead.r.copy()
    iterations, lowest = np.zeros(rows.count, int), np.full(rows.count, np.inf)
    converged, on_boundary, has_risen = np.zeros((3, rows.count), bool)
    active, solution, first_errors = np.isfinite(deviance), None, np.full(start.shape, np.nan)

    for _ in with_progress(range(control.maxit), "Iterating"):
        if not active.any():
            break
        before = deviance.copy()
        previous[active], triangle[active] = coefficients[active], ahead.r[active]
        step = solve(triangle[active], control.tol, _rows(free, active), _rows(held, active))
        solution = step if active.all() else None
        coefficients[active] = step.coefficients
        iterations += active
        started: Any = ~np.isnan(previous).any(axis=1)
        first_errors[active & ~started] = step.unscaled_errors[~started[active]]
        # The deviance of a point outside the model, as the starting means are, sets no standard.
        to_beat = np.where(started & _obeys(previous, free, held), before, np.inf)
        lowest = np.fmin(lowest, to_beat)
        to_beat += 1e-10 * np.abs(before)
        gain = _promise(triangle, coefficients - previous) / 2 if damped else 0
        pending, on_boundary[active] = active, False
        for halvings in range(MOST_HALVINGS):
            trial = _linearise(rows.only(pending), family, coefficients)
            ahead.r[pending], ahead.totals[pending] = trial.r[pending], trial.totals[pending]
            # Far from the optimum the promise can exceed the whole deviance.
            falls_short = deviance > to_beat - np.minimum(gain / 2**halvings, before / 1000)
            has_risen |= pending & falls_short
            if not (
                pending := pending & started & (np.isnan(deviance) | damped & falls_short)
            ).any():
                break
            on_boundary[pending] = np.isnan(deviance[pending])
            coefficients[pending] = (coefficients[pending] + previous[pending]) / 2
        converged |= active & (np.abs(deviance - before) < control.epsilon * _scale(deviance))
        active = active & ~converged & np.isfinite(deviance)

    if (failed := np.isnan(deviance)).any():
        coefficients[failed], triangle[failed], solution = 0, 0, None
    solution = replace(
        solution or solve(triangle, control.tol, free, held), coefficients=coefficients
    )
    # The deviance also stands still where the means are pinned at the wrong bound.
    stalled = _promise_ahead(solution, ahead) > np.sqrt(control.epsilon) * _scale(deviance)
    converged &= on_boundary | ~stalled
    overshot = deviance > 1.001 * lowest + 1e-3
    state = deviance.copy(), iterations, converged & ~overshot, on_boundary, first_errors
    astray = overshot | ~converged & (has_risen | (iterations < control.maxit)) & (iterations > 0)
    return Estimate(coefficients, previous, solution, triangle, ahead, *state), astray


def _rows(values: Any, chosen: Booleans | Integers) -> Any:
    return None if values is None else values[chosen]


def _obeys(coefficients: Floats, free: Booleans | None, held: Floats | None) -> Booleans | bool:
    return free is None or (free | (coefficients == (0 if held is None else held))).all(axis=1)


def _scale(deviance: Floats) -> Floats:
    """What R measures a change in deviance against."""
    return np.abs(deviance) + 0.1


def _promise(r: Floats, step: Floats) -> Floats:
    """Return the fall in deviance that a full step would bring if the weights stayed the same."""
    return (np.einsum("gij,gj->gi", r[:, :, :-1], step) ** 2).sum(axis=1)


def _promise_ahead(last: Solution, ahead: Triangle) -> Floats:
    """Estimate the next step's promise from the new score and the last covariance."""
    x = ahead.r[:, :, :-1]
    residuals = ahead.r[:, :, -1] - np.einsum("gij,gj->gi", x, last.coefficients)
    return ((residuals[:, None] @ x @ last.root) ** 2).sum(axis=(1, 2))


@quietly
def runaway_directions(estimate: Estimate, control: Control) -> Floats:
    """Return 1 or -1 for coefficients whose true estimate is infinite, and 0 for the others."""
    last = estimate.solution
    ahead = solve(estimate.ahead.r, control.tol, free=last.kept)
    step = ahead.coefficients - last.coefficients
    is_flat = _promise(estimate.ahead.r, step) < 1e-7 * _scale(estimate.deviance)
    growing = ahead.unscaled_errors > DIVERGING_GROWTH * last.unscaled_errors
    growing |= last.unscaled_errors > FLOORED_GROWTH * estimate.first_errors
    growing &= (is_flat | (estimate.iterations >= LONG_RUN))[:, None]
    # Once every mean is pinned at its bound, the weights can shrink no further.
    pinned = (is_flat & (estimate.ahead.totals[:, 2] < 1e-12 * estimate.nobs))[:, None]
    directions = np.copysign(1, np.where(pinned, last.coefficients, step))
    return np.where((growing | pinned) & last.kept, directions, 0)
