"""Profile-likelihood limits for a coefficient, a variance or a correlation.

A quantity is held near a value by a spring. Wherever the minimum then lands, it is an exact point
of the quantity's profile, so the search needs no constraints and no parameters of its own.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from broompy.frames.typing import Floats
from broompy.numerics.distributions import critical_value
from broompy.numerics.mixed.newton import Deviance, Position, minimise

# A quantity's value, and its derivatives by the free parameters and by each term's Σ.
Quantity = Callable[[Position], tuple[float, Floats, list[Floats]]]


def combination(weights: Floats) -> Quantity:
    """A linear combination of the free parameters."""
    return lambda point: (float(weights @ point.free), weights, [0 * axes for axes in point.axes])


def covariance(term: int, one: Floats, other: Floats, *, is_relative: bool) -> Quantity:
    """The covariance of two combinations of a term's effects.

    If Σ `is_relative`, the last free parameter is the logarithm of its unit.
    """

    def quantity(point: Position) -> tuple[float, Floats, list[Floats]]:
        unit = np.exp(point.free[-1]) if is_relative else 1.0
        value = float(unit * (one @ point.roots[term]) @ (other @ point.roots[term]))
        by_free, by_term = np.zeros(len(point.free)), [0 * axes for axes in point.axes]
        by_free[-1:] = value * is_relative
        by_term[term] = unit * (np.outer(one, other) + np.outer(other, one)) / 2
        return value, by_free, by_term

    return quantity


def correlation(both: Quantity, variances: Sequence[Quantity], least: Sequence[float]) -> Quantity:
    """A covariance over the roots of two variances, which have the lower limits `least`.

    A correlation jumps where a variance is zero. So below those limits, which is outside the
    confidence region, the variances are kept smoothly above zero.
    """

    def quantity(point: Position) -> tuple[float, Floats, list[Floats]]:
        value, free, by_term = both(point)
        for variance, limit in zip(variances, least, strict=True):
            own, own_free, own_by_term = variance(point)
            short = max(1 - own / limit, 0)
            own += limit * short**2 / 2
            share, scale = value * (1 - short) / (2 * own), own**-0.5
            by_term = [scale * (a - share * b) for a, b in zip(by_term, own_by_term, strict=True)]
            value, free = scale * value, scale * (free - share * own_free)
        return value, free, by_term

    return quantity


@dataclass(frozen=True)
class _Spring:
    quantity: Quantity
    stiffness: float
    anchor: float


class _Held(Deviance):
    """A deviance plus the energy of a spring."""

    def __init__(self, plain: Deviance, spring: _Spring) -> None:
        self.plain, self._spring = plain, spring
        self.point, self.noise = plain.point, plain.noise
        self.position, self._by_free, self._by_term = spring.quantity(plain.point)
        self._force = 2 * spring.stiffness * (self.position - spring.anchor)
        self.value = plain.value + spring.stiffness * (self.position - spring.anchor) ** 2

    def at(self, point: Position) -> Self:
        return type(self)(self.plain.at(point), self._spring)

    @property
    def information(self) -> list[Floats]:
        return self.plain.information

    @cached_property
    def gradient(self) -> tuple[Floats, list[Floats]]:
        free, by_term = self.plain.gradient
        by_term = [a + self._force * b for a, b in zip(by_term, self._by_term, strict=True)]
        return free + self._force * self._by_free, by_term

    @property
    def curvature(self) -> Floats:
        slopes = self.point.coordinates(self._by_free, self._by_term)
        return self.plain.curvature + 2 * self._spring.stiffness * np.outer(slopes, slopes)


def profile_limits(
    best: Deviance, quantity: Quantity, level: float, bounds: tuple[float, float]
) -> tuple[float, float]:
    """Return where the deviance has risen enough for `level`, or else the quantity's `bounds`.

    A limit that can't be found is NaN.
    """
    cutoff = float(critical_value(level, np.inf))
    estimate, by_free, by_term = quantity(best.point)
    slopes, curvature = best.point.coordinates(by_free, by_term), best.curvature
    # The ridge keeps the guess at the error finite where the data say nothing.
    curvature = curvature + np.diag(0.5 / best.units**4)
    error = min(np.sqrt(2 * slopes @ np.linalg.solve(curvature, slopes)), np.ptp(bounds) / 4)
    spring, limits = _Spring(quantity, 10 / error**2, estimate), [np.nan, np.nan]
    for side, sign in enumerate((-1, 1)):
        if abs(estimate - bounds[side]) < 1e-6 * np.ptp(bounds) < np.inf:
            limits[side] = bounds[side]
            continue
        with contextlib.suppress(ValueError):
            limits[side] = _limit(best, spring, float(sign * error), cutoff, bounds[side])
    return limits[0], limits[1]


def _limit(best: Deviance, spring: _Spring, error: float, cutoff: float, bound: float) -> float:
    # By how many errors the anchor is moved: how far short of the cutoff, and the fit there.
    found = {0.0: (-cutoff, _Held(best, spring))}

    def excess(distance: float) -> float:
        if distance not in found:
            near = found[min(found, key=lambda known: abs(known - distance))][1].plain
            moved = _Spring(spring.quantity, spring.stiffness, spring.anchor + distance * error)
            held = minimise(_Held(near, moved))
            found[distance] = max(held.plain.value - best.value, 0) ** 0.5 - cutoff, held
        return found[distance][0]

    inner, outer = 0.0, cutoff
    while excess(outer) < 0:
        if abs((found[outer][1].position - bound) / error) < 1e-8 or outer > 1e6:
            return bound
        inner, outer = outer, 2 * outer
    distance = scipy.optimize.brentq(excess, inner, outer, xtol=1e-6, rtol=1e-6)
    excess(distance)
    return float(found[distance][1].position)
