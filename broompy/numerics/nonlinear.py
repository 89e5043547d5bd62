"""Nonlinear least squares on SciPy's solver, and R's profile of it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from broompy.conditions import quietly
from broompy.frames.typing import Booleans, Floats

Function = Callable[[Floats], Floats]

# Central differences are at their best with a step of about the cube root of the precision.
STEP = 6e-6


@quietly
def gradient(function: Function, at: Floats, free: Booleans | None = None) -> Floats:
    """Return a column of derivatives for each free parameter, one-sided at a domain's end."""
    centre, columns = function(at), []
    least = 1e-3 * STEP * np.abs(centre).max(initial=0)
    for position in np.flatnonzero(np.ones(len(at)) if free is None else free):
        size = abs(at[position]) or 1
        # A parameter that is nearly zero says nothing of its scale, so a lost step is made longer.
        for step in STEP * np.unique(np.maximum(size, [0, 1e-6, 1e-3, 1])):
            nudge = np.eye(len(at))[position] * step
            above, below = function(at + nudge) - centre, centre - function(at - nudge)
            rise = np.where(
                np.isfinite(below), np.where(np.isfinite(above), (above + below) / 2, below), above
            )
            if not np.abs(rise).max(initial=0) < least:
                break
        columns.append(rise / step)
    return np.array(columns).reshape(len(columns), len(centre)).T


@dataclass(frozen=True)
class Misfit:
    """The weighted distance of `curve` from `y`, for parameters within the bounds."""

    curve: Function
    y: Floats
    root_weights: Floats
    lower: Floats
    upper: Floats
    maxiter: int

    @quietly
    def minimise(self, start: Floats, free: Booleans) -> tuple[Floats, float]:
        """Return the parameters and the sum of squares, moving only the `free` ones."""

        def whole(some: Floats) -> Floats:
            parameters = start.copy()
            parameters[free] = some
            return parameters

        # The solver's tolerance on the gradient isn't relative, so the response is put on a scale.
        scale = self.root_weights / (np.abs(self.y * self.root_weights).max() or 1)
        best = start
        if free.any():
            found = scipy.optimize.least_squares(
                lambda some: (self.curve(whole(some)) - self.y) * scale,
                start[free],
                lambda some: (
                    np.nan_to_num(gradient(self.curve, whole(some), free)) * scale[:, None]
                ),
                (self.lower[free], self.upper[free]),
                x_scale="jac",
                ftol=1e-15,
                xtol=1e-13,
                gtol=1e-15,
                max_nfev=self.maxiter,
            )
            best = whole(found.x)
            for bound in (self.lower, self.upper):  # The solver stays strictly inside them.
                best = np.where(
                    np.abs(best - bound) < 1e-9 * (np.abs(start - best) + np.abs(best)), bound, best
                )
        return best, float((((self.curve(best) - self.y) * self.root_weights) ** 2).sum())

    def profile_limits(self, best: Floats, errors: Floats, df: int, level: float) -> Floats:
        """Return each parameter's limits in a row, with NaN where the profile doesn't reach."""
        reach, cutoff = -scipy.special.stdtrit(df, np.array([1 / 4, 1]) * (1 - level) / 2)
        limits = np.full((len(best), 2), np.nan)
        for position, error in enumerate(errors):
            below, above = (self._walk(best, position, side * error, df, reach) for side in (-1, 1))
            values, roots = np.array([*below[:0:-1], *above]).T
            if len(values) > 1:
                samples = np.linspace(values[0], values[-1], 3 * len(values))
                smooth = _spline(values, roots)(samples)
                limits[position] = np.interp([-cutoff, cutoff], smooth, samples, np.nan, np.nan)
        return limits

    def _walk(
        self, best: Floats, position: int, error: float, df: int, reach: float
    ) -> list[tuple[float, float]]:
        """Move one parameter outwards in R's steps. Return its values and their signed roots."""
        free, stride = np.arange(len(best)) != position, reach / 5
        least = self.minimise(best, np.zeros(len(best), bool))[1]
        path, last = [(best[position], 0.0)], best
        trial = np.clip(best + ~free * stride * error, self.lower, self.upper)
        while len(path) <= 100 and 0 < (trial[position] - best[position]) / error <= 10 * reach:
            is_allowed = self.lower[position] <= trial[position] <= self.upper[position]
            trial = np.clip(trial, self.lower, self.upper)
            if not is_allowed or not np.isfinite(self.curve(trial)).all():
                break
            found, squares = self.minimise(trial, free)
            root = np.copysign(np.sqrt(max(squares - least, 0) / (least / df)), error)
            if not (rise := abs(root) - abs(path[-1][1])) >= 0.1:
                break
            path.append((found[position], root))
            if abs(root) > reach:
                break
            trial, last = found + (found - last) * stride / rise, found
        return path


def _spline(x: Floats, y: Floats) -> Function:
    """R's default: the third derivative at each end is that of the cubic through four points."""
    if len(x) < 5:
        return np.polynomial.Polynomial.fit(x, y, len(x) - 1)
    unit = (x - x[0]) / (x[-1] - x[0])
    ends = [[(3, 6 * np.polyfit(unit[part], y[part], 3)[0])] for part in (np.s_[:4], np.s_[-4:])]
    spline = scipy.interpolate.make_interp_spline(unit, y, bc_type=ends)
    return lambda at: spline((at - x[0]) / (x[-1] - x[0]))
