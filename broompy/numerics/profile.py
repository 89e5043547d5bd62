"""Profile-likelihood intervals.

R steps each coefficient away from its estimate, refits the rest, and interpolates the signed
root of the deviance change. We take the same steps, so that the limits match to the last
printed digit, and fit all coefficients and both directions as one batch.
"""

from dataclasses import dataclass, replace

import numpy as np

from broompy.conditions import quietly
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.numerics.distributions import critical_value
from broompy.numerics.families import Family
from broompy.numerics.irls import Control, Estimate, descend
from broompy.numerics.tiles import Rows
from broompy.parallel import with_progress

MOST_STEPS = 9
STEPS_TO_TARGET = 5
# The steps that are taken together. Most paths end within the first six.
ROUNDS = [(1, 6), (7, MOST_STEPS)]
# Refits per batch are limited so that their factors take about this many cells together.
CELLS_PER_BATCH = 2**23
BISECTIONS = 30


@dataclass(frozen=True)
class Profiler:
    """Refits of a batch of GLMs. Each path varies coefficient `column[i]` of problem `item[i]`."""

    rows: Rows
    family: Family
    control: Control
    estimate: Estimate
    dispersion: Floats

    def refit(
        self, item: Integers, column: Integers, value: Floats, start: Floats | None
    ) -> tuple[Floats, Estimate]:
        """Return the roots of the scaled rise in deviance, and the fits."""
        varied = np.arange(self.rows.width) == column[:, None]
        free, held = self.estimate.solution.kept[item] & ~varied, varied * value[:, None]
        rows, family = self.rows.take(item), self.family.take(item)
        fits = descend(rows, family, self.control, start, free, held, damped=start is None)
        rise = (fits.deviance - self.estimate.deviance[item]) / self.dispersion[item]
        # A step that was halved to stay in the link's range has not reached `value`, and a clear
        # fall in deviance means that the fit being profiled had not converged.
        is_sound = (fits.coefficients[varied] == value) & (rise > -1e-3)
        return np.where(is_sound, np.sqrt(np.maximum(rise, 0)), np.nan), fits

    @quietly
    def limits(self, level: float, df: Floats, runaway: Floats) -> tuple[Floats, Floats]:
        """`df` is infinite for a fixed dispersion. `runaway` marks infinite estimates by sign."""
        cutoff = float(critical_value(level, np.inf))
        reach = critical_value(1 - (1 - level) / 4, df)
        usable = self.estimate.solution.kept & (self.dispersion > 0)[:, None]
        limits = np.full((2, *usable.shape), np.nan)
        item, column = np.nonzero(usable & (runaway == 0))
        size = max(CELLS_PER_BATCH // (12 * (self.rows.width + 1) ** 2), 1)
        for first in range(0, len(item), size):
            i, j = item[first : first + size], column[first : first + size]
            limits[:, i, j] = _interpolate(*self._walk(i, j, reach[i]), cutoff)
        item, column = np.nonzero(usable & (runaway != 0))
        if len(item):
            upper = (runaway[item, column] < 0).astype(int)
            limits[upper, item, column] = self._search(item, column, 2.0 * upper - 1, cutoff)
        return limits[0], limits[1]

    def _walk(self, item: Integers, column: Integers, reach: Floats) -> tuple[Floats, Floats]:
        """Return each path's grid of values and signed roots, with NaN past its last step."""
        solution, steps = self.estimate.solution, np.arange(-MOST_STEPS, MOST_STEPS + 1)
        error = solution.unscaled_errors[item, column]
        stride = reach / STEPS_TO_TARGET * error * np.sqrt(self.dispersion[item])
        moves = np.outer(stride, steps)
        grid = solution.coefficients[item, column, None] + moves
        roots = np.full(grid.shape, np.nan)
        roots[:, MOST_STEPS] = 0
        # Moving the other coefficients along their covariance gives each refit a close start.
        drift = np.einsum("gij,gj->gi", solution.root[item], solution.root[item, column])
        drift /= (error**2)[:, None]
        found = solution.coefficients[item, None] + drift[:, None] * moves[:, :, None]
        found[np.arange(len(item)), :, column] = grid
        doubtful = np.zeros(grid.shape, bool)
        is_bumpy = self.family.link.name in self.family.bumpy_links

        def visit(chosen: Booleans, from_inner: bool) -> None:
            path, place = np.nonzero(chosen & _wanted(roots, reach, doubtful))
            if len(path):
                side = np.sign(steps[place])
                start = found[path, place - side * from_inner]
                root, fits = self.refit(item[path], column[path], grid[path, place], start)
                roots[path, place] = side * np.fmin(root, np.abs(roots[path, place]))
                found[path, place] = fits.coefficients
                is_plain = fits.settled & ~np.isnan(root)
                doubtful[path, place] = (~is_plain | is_bumpy) & (not from_inner)

        for first, last in with_progress(ROUNDS, "Profiling"):
            together = (first <= np.abs(steps)) & (np.abs(steps) <= last)
            doubtful[:, together] = True
            visit(doubtful & together, from_inner=False)
            # Where that start may have misled, also set out from the step before, as R does.
            for step in range(first, last + 1) if doubtful.any() else ():
                visit(doubtful & (np.abs(steps) == step), from_inner=True)
        return grid, np.where(_wanted(roots, reach, doubtful), roots, np.nan)

    def _search(self, item: Integers, column: Integers, sign: Floats, cutoff: float) -> Floats:
        """Bisect for the one finite limit of an infinite estimate, where R's steps are useless."""
        careful = replace(self, control=replace(self.control, maxit=100))

        def root_at(chosen: Integers, value: Floats) -> Floats:
            return careful.refit(item[chosen], column[chosen], value, None)[0]

        inside = self.estimate.coefficients[item, column]
        outside, at_zero = np.zeros(len(item)), root_at(np.arange(len(item)), 0 * inside)
        # If zero costs nothing, other columns separate the outcomes and any value would do.
        exists, short = at_zero > 1e-2, at_zero < cutoff
        unit = np.abs(inside) / 16
        for doubling in range(12):
            if not len(chosen := np.flatnonzero(exists & short)):
                break
            inside[chosen], outside[chosen] = outside[chosen], (sign * unit * 2**doubling)[chosen]
            short[chosen] = root_at(chosen, outside[chosen]) < cutoff
        chosen = np.flatnonzero(exists & ~short)
        inside, outside, limits = inside[chosen], outside[chosen], np.full(len(item), np.nan)
        for _ in range(BISECTIONS if len(chosen) else 0):
            middle = (inside + outside) / 2
            within = root_at(chosen, middle) < cutoff
            inside, outside = np.where(within, middle, inside), np.where(within, outside, middle)
        limits[chosen] = (inside + outside) / 2
        return limits


def _wanted(roots: Floats, reach: Floats, doubtful: Booleans) -> Booleans:
    """A step counts only if all those before it fell short of the target, or may yet do so."""
    short, wanted = doubtful | (np.abs(roots) < reach[:, None]), np.ones(roots.shape, bool)
    for outwards in (np.s_[:, MOST_STEPS:], np.s_[:, MOST_STEPS::-1]):
        wanted[outwards][:, 1:] = np.logical_and.accumulate(short[outwards], axis=1)[:, :-1]
    return wanted


def _interpolate(grid: Floats, roots: Floats, cutoff: float) -> Floats:
    """Find where the roots cross the cutoffs: on a spline, sampled thrice per point, as R does."""
    limits = np.full((2, len(grid)), np.nan)
    known = ~np.isnan(roots)
    counts = known.sum(axis=1)
    for count in np.unique(counts[counts > 1]):
        paths = counts == count
        x, z = (values[paths][known[paths]].reshape(-1, count) for values in (grid, roots))
        shares = np.linspace(0, 1, 3 * count)
        fine_x = x[:, :1] + (x[:, -1:] - x[:, :1]) * shares
        fine_z = z @ _spline_weights(count, shares * (count - 1))
        order = np.argsort(fine_z, axis=1)
        fine_x, fine_z = (np.take_along_axis(v, order, axis=1) for v in (fine_x, fine_z))
        for side, target in enumerate([-cutoff, cutoff]):
            above = (fine_z < target).sum(axis=1, keepdims=True)
            pair = np.clip(above, 1, 3 * count - 1) + np.array([-1, 0])
            (x0, x1), (z0, z1) = (np.take_along_axis(v, pair, axis=1).T for v in (fine_x, fine_z))
            crossing = x0 + (x1 - x0) * (target - z0) / (z1 - z0)
            limits[side, paths] = np.where((z0 <= target) & (target <= z1), crossing, np.nan)
    return limits


def _spline_weights(count: int, at: Floats) -> Floats:
    """Return the matrix that takes values at 0, 1, 2... to R's default spline at `at`.

    That spline's third derivative at each end matches the cubic through the last four points.
    """
    identity = np.eye(count)
    system = 4 * identity + np.eye(count, k=1) + np.eye(count, k=-1)
    system[[0, -1]] = identity[[1, -1]] - identity[[0, -2]]
    differences = np.zeros((count, count))
    differences[1:-1] = 6 * np.diff(identity, 2, axis=0)
    if count > 3:
        differences[[0, -1]] = np.diff(identity, 3, axis=0)[[0, -1]]
    curvature = np.linalg.solve(system, differences) if count > 2 else differences
    piece = np.minimum(at.astype(int), count - 2)
    right = (at - piece)[:, None]
    left = 1 - right
    bends = (left**3 - left) * curvature[piece] + (right**3 - right) * curvature[piece + 1]
    return (left * identity[piece] + right * identity[piece + 1] + bends / 6).T
