"""Nonlinear least squares, and R's profile of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import scipy

from broompy.conditions import quietly
from broompy.frames.typing import Booleans, Floats

Function = Callable[[Floats], Floats]

# Central differences are at their best with a step of about the cube root of the precision.
STEP = 6e-6
# A fit ends when the step still to go is this small beside the residuals.
SETTLED = 1e-8
MOST_NEWTON_STEPS = 100


@quietly
def gradient(function: Function, at: Floats) -> Floats:
    """Return the derivatives, a column for each parameter."""
    centre = function(at)
    columns = [_derivative(function, at, centre, position) for position in range(len(at))]
    return np.array(columns).reshape(len(at), len(centre)).T


def _derivative(function: Function, at: Floats, centre: Floats, position: int) -> Floats:
    """A parameter's size only hints at its scale, so the step is fitted to what it does."""
    value, size = at[position], abs(at[position]) or 1

    def difference(step: float) -> tuple[Floats, float, float]:
        """Return the slope, and the most that the curve rises and bends over the step."""
        step = (abs(value) + step) - abs(value)  # One that the sum doesn't round.
        nudge = (np.arange(len(at)) == position) * step
        above, below = function(at + nudge) - centre, centre - function(at - nudge)
        if not np.isfinite(above.sum() + below.sum()):  # One side serves at a domain's end.
            above = np.where(np.isfinite(above), above, below)
            below = np.where(np.isfinite(below), below, above)
        both = above + below
        return both / (2 * step), np.abs(both).max(initial=0), np.abs(above - below).max(initial=0)

    least = 1e-3 * STEP * np.abs(centre).max(initial=0)
    # Near zero a step is lost in rounding, and is made longer.
    for step in STEP * np.array([size, *(s for s in (1e-6, 1e-3, 1) if s > size)]):
        slope, rise, bend = difference(step)
        if not rise < least:
            break
    # Far from zero, as a date is, a step may pass over the whole bend of the curve.
    while rise > 100 * least and bend > 1e-4 * rise and step > 1e-12 * size:
        slope, rise, bend = difference(step := step / 30)
    return slope


@dataclass(frozen=True)
class Misfit:
    """The weighted distance of `curve` from `y`, for parameters within the bounds."""

    curve: Function
    y: Floats
    root_weights: Floats
    lower: Floats
    upper: Floats
    maxiter: int

    @property
    def noise(self) -> float:
        """How near a fit comes to data that lies on the curve."""
        return 1e-12 * float(np.linalg.norm(self.y * self.root_weights))

    def residuals(self, parameters: Floats) -> Floats:
        return (self.y - self.curve(parameters)) * self.root_weights

    def squares(self, parameters: Floats) -> float:
        return float((self.residuals(parameters) ** 2).sum())

    def slopes(self, parameters: Floats) -> Floats:
        slopes = gradient(self.curve, parameters) * self.root_weights[:, None]
        return np.where(np.isfinite(slopes), slopes, 0)

    @quietly
    def minimise(self, start: Floats) -> Floats:
        """Take R's steps, which end at the same one of several minima. If they fail, SciPy's."""
        if not len(start):
            return start
        reached, to_go = self._gauss_newton(start)
        if to_go <= 100 * SETTLED:
            return reached
        return self._gauss_newton(self._trust_region(reached if to_go < 1e-3 else start))[0]

    def _gauss_newton(self, at: Floats) -> tuple[Floats, float]:
        """Halve a step until it helps. Return the end, and the step still to go from it."""
        residuals, share, to_go, clearance = self.residuals(at), 1.0, np.inf, 0.0
        for _ in range(min(self.maxiter, MOST_NEWTON_STEPS)):
            step, explained, clearance = _regress(self.slopes(at), residuals)
            left, moved = np.linalg.norm(residuals), np.linalg.norm(explained)
            to_go = 0 if moved <= self.noise / 100 else float(moved / left)
            if not to_go > SETTLED:
                break
            while share >= 2**-10:
                trial = at + share * step
                is_allowed = ((self.lower <= trial) & (trial <= self.upper)).all()
                if is_allowed and np.linalg.norm(found := self.residuals(trial)) < left:
                    break
                share /= 2
            else:
                break
            at, residuals, share = trial, found, min(2 * share, 1)
        # A long step may land where the curve is flat, which is no minimum.
        return at, to_go if clearance > 1e-7 else np.inf

    def _trust_region(self, start: Floats) -> Floats:
        # The solver's tolerance on the gradient isn't relative, so the response is put on a scale.
        scale = np.abs(self.y * self.root_weights).max() or 1
        best = scipy.optimize.least_squares(
            lambda parameters: self.residuals(parameters) / scale,
            start,
            lambda parameters: self.slopes(parameters) / -scale,
            (self.lower, self.upper),
            x_scale="jac",
            ftol=1e-15,
            xtol=1e-13,
            gtol=1e-15,
            max_nfev=self.maxiter,
        ).x
        near = 1e-9 * (np.abs(start - best) + np.abs(best))
        for bound in (self.lower, self.upper):  # The solver stays strictly inside them.
            best = np.where(np.abs(best - bound) < near, bound, best)
        return best

    def _minimise_some(self, start: Floats, free: Booleans, complete: Function) -> Floats:
        """Move only the `free` parameters. `complete` may then set the others to suit."""

        def whole(some: Floats) -> Floats:
            parameters = start.copy()
            parameters[free] = some
            return complete(parameters)

        part = replace(self, lower=self.lower[free], upper=self.upper[free])
        part = replace(part, curve=lambda some: self.curve(whole(some)))
        return whole(part.minimise(start[free]))

    @quietly
    def best_of(self, shapes: Floats, linear: Booleans) -> Floats:
        """Improve the best of these starts, solving for the parameters that are `linear`."""

        def complete(parameters: Floats) -> Floats:
            parameters = np.where(linear, 0, parameters)
            units = np.eye(len(linear))[linear]
            columns = np.reshape([self.curve(parameters + u) for u in units], (-1, len(self.y)))
            weighted = (columns * self.root_weights).T, self.y * self.root_weights
            parameters[linear] = _regress(*weighted)[0]
            return parameters

        shapes = np.clip(shapes, self.lower, self.upper)
        squares = np.array([self.squares(complete(shape)) for shape in shapes])
        if not np.isfinite(squares).any():
            return complete(shapes[0])
        best = self._minimise_some(shapes[np.nanargmin(squares)], ~linear, complete)
        return np.clip(best, self.lower, self.upper)

    @quietly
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
        least = self.squares(best)
        path, last = [(best[position], 0.0)], best
        trial = np.clip(best + ~free * stride * error, self.lower, self.upper)
        while len(path) <= 100 and 0 < (trial[position] - best[position]) / error <= 10 * reach:
            is_allowed = self.lower[position] <= trial[position] <= self.upper[position]
            trial = np.clip(trial, self.lower, self.upper)
            if not is_allowed or not np.isfinite(self.curve(trial)).all():
                break
            squares = self.squares(found := self._minimise_some(trial, free, np.asarray))
            root = np.copysign(np.sqrt(max(squares - least, 0) / (least / df)), error)
            if not (rise := abs(root) - abs(path[-1][1])) >= 0.1:
                break
            path.append((found[position], root))
            if abs(root) > reach:
                break
            trial, last = found + (found - last) * stride / rise, found
        return path


def _regress(columns: Floats, y: Floats) -> tuple[Floats, Floats, float]:
    """Return the coefficients, the fitted values, and how far the columns are from singular."""
    lengths = np.linalg.norm(columns, axis=0)
    if not (np.isfinite(lengths).all() and np.isfinite(y).all()):
        return lengths * np.nan, y * np.nan, 0
    lengths[lengths == 0] = 1
    scaled, _, _, singular_values = np.linalg.lstsq(columns / lengths, y, rcond=1e-12)
    return scaled / lengths, columns @ (scaled / lengths), singular_values.min(initial=1)


def _spline(x: Floats, y: Floats) -> Function:
    """R's default: the third derivative at each end is that of the cubic through four points."""
    if len(x) < 5:
        return np.polynomial.Polynomial.fit(x, y, len(x) - 1)
    unit = (x - x[0]) / (x[-1] - x[0])
    ends = [[(3, 6 * np.polyfit(unit[part], y[part], 3)[0])] for part in (np.s_[:4], np.s_[-4:])]
    spline = scipy.interpolate.make_interp_spline(unit, y, bc_type=ends)
    return lambda at: spline((at - x[0]) / (x[-1] - x[0]))
