"""Nonlinear least squares, and R's profile of it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import count
from typing import NamedTuple

import numpy as np
import scipy

from broompy.conditions import quietly
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.numerics.derivatives import (
    AnyCurve,
    ExactCurve,
    Function,
    OpaqueCurve,
    filled,
    gradient,
)
from broompy.numerics.triangle import upper_factor

# A fit ends when the step still to go is this small beside the residuals.
SETTLED = 1e-8
MOST_NEWTON_STEPS = 100
# The temporaries of so many rows stay in the cache, and BLAS starts no threads for them.
BLOCK_ROWS = 10_000
SAMPLE_ROWS = 2**12
# Cross-products of unit columns keep ten digits while their least eigenvalue is above this.
LEAST_EIGENVALUE = 1e-6


class Iterate(NamedTuple):
    """Parameters, with the triangular factor there of the weighted [gradient, residuals].

    `to_go` is the length of the Gauss-Newton `step` beside the residuals, and `clearance` is how
    far the gradient is from singular. If it `is_mended`, undefined slopes may have been taken as 0.
    """

    at: Floats
    r: Floats
    step: Floats
    to_go: float
    clearance: float
    is_mended: bool

    @property
    def squares(self) -> float:
        return float(self.r[:, -1] @ self.r[:, -1])

    @property
    def doubt(self) -> float:
        """A long step may land where the curve is flat, which is no minimum."""
        return self.to_go if self.clearance > 1e-7 else np.inf


@dataclass(frozen=True)
class Misfit:
    """The weighted distance of `curve` from `y`, for parameters within the bounds."""

    curve: AnyCurve
    y: Floats
    root_weights: Floats
    lower: Floats
    upper: Floats
    maxiter: int

    @cached_property
    def noise(self) -> float:
        """How near a fit comes to data that lies on the curve."""
        return 1e-12 * math.hypot(*(np.linalg.norm(b.y * b.root_weights) for b in self.blocks))

    def values(self, parameters: Floats) -> Floats:
        values = np.empty(len(self.y))
        for start, block in zip(count(0, BLOCK_ROWS), self.blocks):
            values[start : start + len(block.y)] = block.curve(parameters)
        return values

    def residuals(self, parameters: Floats) -> Floats:
        return (self.y - self.curve(parameters)) * self.root_weights

    def squares(self, parameters: Floats) -> float:
        return float(
            sum(own @ own for own in (block.residuals(parameters) for block in self.blocks))
        )

    def take(self, rows: slice | Integers) -> "Misfit":
        assert isinstance(self.curve, ExactCurve)
        curve, y, roots = self.curve.take(rows), self.y[rows], self.root_weights[rows]
        return replace(self, curve=curve, y=y, root_weights=roots)

    @cached_property
    def blocks(self) -> list["Misfit"]:
        if not isinstance(self.curve, ExactCurve):
            return [replace(self)]  # A copy, or a cycle would keep the rows alive.
        return [self.take(np.s_[i : i + BLOCK_ROWS]) for i in range(0, len(self.y), BLOCK_ROWS)]

    def _lines(self, parameters: Floats, mends: bool = True) -> Floats:
        """Return the weighted derivatives and then the residuals, as the rows of a matrix.

        If it `mends` undefined derivatives, they come from differences or else are 0.
        """
        lines = np.empty((len(parameters) + 1, len(self.y)))
        values, slopes = self.curve.tangent(parameters)
        for line, own in zip(lines, [*slopes, self.y - values], strict=True):
            np.multiply(own, self.root_weights, out=line)
        if mends and not np.isfinite(lines[:-1].sum()):
            mended = gradient(self.curve, parameters)[1].T * self.root_weights
            lines[:-1] = np.where(np.isfinite(mended), mended, 0)
        return lines

    def _by_products(self, at: Floats) -> Floats | None:
        """Return the factor from cross-products, unless they would lose digits."""
        products = np.sum([_products(b._lines(at, mends=False)) for b in self.blocks], axis=0)
        lengths = np.sqrt(products.diagonal())
        unit = products / np.outer(lengths, lengths)
        is_in_range = ((lengths > 1e-140) & (lengths < 1e140)).all()
        if is_in_range and np.linalg.eigvalsh(unit)[0] > LEAST_EIGENVALUE:
            return np.linalg.cholesky(unit).T * lengths
        return None

    def _by_reflections(self, at: Floats) -> Floats:
        parts = (upper_factor(block._lines(at).T) for block in self.blocks)
        return reduce(lambda above, below: upper_factor(np.vstack([above, below])), parts)

    def _iterate(self, at: Floats) -> Iterate:
        quick = self._by_products(at) if len(self.y) >= SAMPLE_ROWS else None
        r = self._by_reflections(at) if quick is None else quick
        step, explained, clearance = _regress(r[:, :-1], r[:, -1])
        left, moved = np.linalg.norm(r[:, -1]), np.linalg.norm(explained)
        to_go = 0 if moved <= self.noise / 100 else float(moved / left)
        return Iterate(at, r, step, to_go, clearance, quick is None)

    @quietly
    def fit(self, start: Floats) -> Iterate:
        """As `minimise`, but on many rows a sample leads the way if it can be trusted to."""
        if isinstance(self.curve, ExactCurve) and len(self.y) > 16 * SAMPLE_ROWS:
            rows = np.random.default_rng(0).integers(len(self.y), size=SAMPLE_ROWS)
            near = self.take(rows)._gauss_newton(start, 1e-3, is_wary=True)
            if near.doubt <= 1e-3:
                reached = self._gauss_newton(near.at, is_wary=True)
                if reached.doubt <= SETTLED:
                    return reached
        return self.minimise(start)

    @quietly
    def minimise(self, start: Floats) -> Iterate:
        """Take R's steps, which end at the same one of several minima. If they fail, SciPy's."""
        reached = self._gauss_newton(start)
        if reached.doubt <= 100 * SETTLED:
            return reached
        return self._gauss_newton(self._trust_region(reached.at if reached.doubt < 1e-3 else start))

    def _gauss_newton(self, at: Floats, goal: float = SETTLED, is_wary: bool = False) -> Iterate:
        """Halve each step until it helps.

        A wary search stops at a step that does much less than its tangent promised or leaves more
        to go, because from there other rows might have led to another minimum.
        """
        here, share = self._iterate(at), 1.0
        for _ in range(min(self.maxiter, MOST_NEWTON_STEPS)):
            if not here.to_go > goal:
                break
            needed = here.squares * (1 - is_wary * here.to_go**2 / 2)
            while (there := self._try(here, share, needed)) is None:
                if is_wary or (share := share / 2) < 2**-10:
                    return here
            if is_wary and there.to_go > here.to_go:
                break
            here, share = there, min(2 * share, 1)
        return here

    def _try(self, here: Iterate, share: float, needed: float) -> Iterate | None:
        """Take a share of the step, unless it passes a bound or leaves more than `needed`."""
        trial = here.at + share * here.step
        if not ((self.lower <= trial) & (trial <= self.upper)).all():
            return None
        if here.to_go < 100 * SETTLED:  # So small a gain is lost in the rounding of the squares.
            there = self._iterate(trial)
            return there if there.to_go < here.to_go else None
        if isinstance(self.curve, OpaqueCurve) and not self.squares(trial) < needed:
            return None  # This spares the differences.
        there = self._iterate(trial)
        return there if there.squares < needed else None

    def _trust_region(self, start: Floats) -> Floats:
        # The solver's tolerance on the gradient isn't relative, so the response is put on a scale.
        scale = np.abs(self.y * self.root_weights).max() or 1
        best = scipy.optimize.least_squares(
            lambda parameters: self.residuals(parameters) / scale,
            start,
            lambda parameters: self._lines(parameters)[:-1].T / -scale,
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

    def _minimise_some(self, start: Floats, free: Booleans) -> Floats:
        """Move only the `free` parameters."""
        if not free.any():
            return start
        part = replace(self, lower=self.lower[free], upper=self.upper[free])
        part = replace(part, curve=self.curve.holding(start, free))
        return filled(start, free, part.minimise(start[free]).at)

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
        projected = replace(self, curve=OpaqueCurve(lambda shape: self.curve(complete(shape))))
        best = complete(projected._minimise_some(shapes[np.nanargmin(squares)], ~linear))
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
            squares = self.squares(found := self._minimise_some(trial, free))
            root = np.copysign(np.sqrt(max(squares - least, 0) / (least / df)), error)
            if not (rise := abs(root) - abs(path[-1][1])) >= 0.1:
                break
            path.append((found[position], root))
            if abs(root) > reach:
                break
            trial, last = found + (found - last) * stride / rise, found
        return path


def _products(lines: Floats) -> Floats:
    """BLAS is twice as quick on a few lines if it takes them pair by pair."""
    return (
        lines @ lines.T if len(lines) > 6 else (lines[:, None, None] @ lines[..., None])[..., 0, 0]
    )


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
