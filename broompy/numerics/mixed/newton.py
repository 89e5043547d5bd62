"""Minimise a deviance over free parameters and covariance matrices, boundary included.

Each step is taken in a chart of its own: a covariance is ΛΛ' with Λ = axes @ triangle, and the
triangle starts as the diagonal of the spreads, largest first. The chart has no bounds, a spread
of zero is an ordinary point of it, and unlike a fixed Cholesky factor it has no false minima.
"""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self, TypeVar

import numpy as np

from broompy.frames.typing import Floats, Integers

MOST_STEPS = 200
# After this many steps with an approximate curvature, the true one is worth its cost.
_CHEAP_STEPS = 20
# Falls in deviance: one that counts as none, and one that rounding may hide.
_CONVERGED, _HIDDEN = 1e-12, 1e-6
# In `Deviance.units`: the longest step, a spread that is zero, and a step for differences.
_LONGEST, _ZERO, _NUDGE = 2.0, 1e-4, 1e-4
# Second maxima turn up where a variance rests on fewer levels' worth of information than this,
_WELL_INFORMED = 6
# and are reached from starts whose deviance is no further than this above the first.
_WITHIN_REACH = 60

# The rows and columns of a lower triangle, by its width.
triangle: Callable[[int], tuple[Integers, ...]] = cache(np.tril_indices)


class NoOptimumError(ValueError):
    """The search for the maximum of the likelihood failed."""


@dataclass(frozen=True)
class Position:
    """Free parameters, and each term's covariance by its principal axes and their spreads."""

    free: Floats
    axes: Sequence[Floats]
    spreads: Sequence[Floats]

    @classmethod
    def from_roots(cls, free: Floats, roots: Iterable[Floats]) -> Self:
        parts = [np.linalg.svd(r)[:2] if len(r) > 1 else (np.eye(1), abs(r[0])) for r in roots]
        return cls(free, *zip(*parts, strict=True))

    @cached_property
    def roots(self) -> list[Floats]:
        return [axes * spreads for axes, spreads in zip(self.axes, self.spreads, strict=True)]

    @cached_property
    def covariances(self) -> list[Floats]:
        return [root @ root.T for root in self.roots]

    def moved_roots(self, step: Floats) -> list[Floats]:
        roots: list[Floats] = []
        start = len(self.free)
        for axes, spreads in zip(self.axes, self.spreads, strict=True):
            lower, cells = np.diag(spreads), triangle(len(spreads))
            lower[cells] += step[start : start + len(cells[0])]
            roots.append(axes @ lower)
            start += len(cells[0])
        return roots

    def moved(self, step: Floats) -> Self:
        return self.from_roots(self.free + step[: len(self.free)], self.moved_roots(step))

    def coordinates(
        self, free: Floats, matrices: Sequence[Floats], right: Sequence[Floats] | None = None
    ) -> Floats:
        """Flatten derivatives by Σ into those along the directions uv' + vu' of two axes.

        With roots as `right`, they are derivatives by the chart's triangles instead.
        """
        parts = zip(self.axes, matrices, right or self.axes, strict=True)
        return np.concatenate([free, *(2 * (u.T @ m @ v)[triangle(len(u))] for u, m, v in parts)])


class Deviance(ABC):
    """Minus twice a log likelihood, at one point."""

    point: Position
    value: float
    # For each term, the variance that is as large as the noise in an average level.
    noise: Sequence[float]

    @abstractmethod
    def at(self, point: Position) -> Self:
        """Evaluate at another point. Raises `LinAlgError` where there is no value."""

    @property
    @abstractmethod
    def gradient(self) -> tuple[Floats, list[Floats]]:
        """The derivatives by the free parameters, and by each term's Σ."""

    @property
    @abstractmethod
    def information(self) -> list[Floats]:
        """The log determinant's part of the derivatives by Σ."""

    @property
    @abstractmethod
    def curvature(self) -> Floats:
        """A positive approximation to the Hessian, in `Position.coordinates`."""

    @cached_property
    def contrast(self) -> float:
        """The largest variance over its noise, which is how much rounding errors are magnified."""
        parts = zip(self.point.spreads, self.noise, strict=True)
        return max(spreads[0] ** 2 / noise for spreads, noise in parts)

    @cached_property
    def units(self) -> Floats:
        """A large step along each direction of the chart."""
        parts = zip(self.point.spreads, self.noise, strict=True)
        by_term = (np.sqrt(s**2 + noise)[triangle(len(s))[0]] for s, noise in parts)
        return np.concatenate([np.ones(len(self.point.free)), *by_term])


D = TypeVar("D", bound=Deviance)


def differentiate(
    centre: D, measure: Callable[[D], Floats] = lambda _: np.empty(0)
) -> tuple[Floats, Floats]:
    """Return the Hessian in the chart, and the Jacobian of `measure`, by central differences."""
    point, hessian, jacobian = centre.point, [], []

    def probe(step: Floats) -> tuple[Floats, Floats]:
        near = centre.at(point.moved(step))
        return point.coordinates(*near.gradient, point.moved_roots(step)), measure(near)

    nudge = max(_NUDGE, (1e-17 * centre.contrast) ** (1 / 3))
    for step in np.diag(nudge * centre.units):
        up, down, length = probe(step), probe(-step), 2 * step.sum()
        hessian.append((up[0] - down[0]) / length)
        jacobian.append((up[1] - down[1]) / length)
    return (np.array(hessian) + np.array(hessian).T) / 2, np.array(jacobian)


def positive_inverse(hessian: Floats, units: Floats) -> Floats:
    """Invert a Hessian, leaving out the directions in which the deviance is flat."""
    values, vectors = _spectrum(hessian, units)
    vectors = vectors[:, values > 1e-7]
    return vectors / values[values > 1e-7] @ vectors.T


def _spectrum(hessian: Floats, units: Floats) -> tuple[Floats, Floats]:
    """Diagonalise after scaling, so that small curvatures survive beside large ones."""
    scale = 1 / np.sqrt(np.abs(hessian.diagonal()) + 1e-4 / units**2)
    values, vectors = np.linalg.eigh(hessian * scale * scale[:, None])
    return values, vectors * scale[:, None]


_Visit = tuple[Position, tuple[Floats, list[Floats]]]


def _approximate_hessian(current: Deviance, visited: Sequence[_Visit]) -> Floats:
    """Correct the curvature by the last steps, as BFGS does, and carry it over to the chart."""
    point, hessian = current.point, current.curvature.copy()
    free, by_term = current.gradient
    if visited:
        counted = [1 + np.equal(*triangle(len(spreads))) for spreads in point.spreads]
        doubled = np.concatenate([np.ones(len(free)), *(2 * count for count in counted)])
        here = point.coordinates(point.free, point.covariances) / doubled
        slope = point.coordinates(free, by_term)
        places = [point.coordinates(p.free, p.covariances) / doubled for p, _ in visited]
        slopes = [point.coordinates(*gradient) for _, gradient in visited]
        steps, changes = np.diff([*places, here], axis=0), np.diff([*slopes, slope], axis=0)
        for step, change in zip(steps, changes, strict=True):
            expected = hessian @ step
            found, modelled = change @ step, expected @ step
            if 0 < 0.05 * modelled < found < 20 * modelled:
                hessian += change[:, None] * change / found
                hessian -= expected[:, None] * expected / modelled
    stretch = np.concatenate([np.ones(len(free)), *(s[triangle(len(s))[1]] for s in point.spreads)])
    hessian *= stretch * stretch[:, None]
    start = len(free)
    for axes, gradient in zip(point.axes, by_term, strict=True):
        rows, columns = triangle(len(axes))
        span = slice(start, start := start + len(rows))
        bend = (axes.T @ gradient @ axes)[rows[:, None], rows]
        hessian[span, span] += 2 * bend * (columns[:, None] == columns)
    return hessian


def undetermined_terms(best: Deviance) -> list[int]:
    """Return the terms whose covariances can change without changing the deviance."""
    fixed = len(best.point.free)
    values, vectors = _spectrum(_approximate_hessian(best, [])[fixed:, fixed:], best.units[fixed:])
    moves = np.abs(vectors[:, np.abs(values) < 1e-5]) / best.units[fixed:, None]
    owners = [term for term, axes in enumerate(best.point.axes) for _ in triangle(len(axes))[0]]
    return sorted({owners[i] for i in np.nonzero(moves > moves.max(axis=0) / 100)[0]})


def _direction(current: Deviance, hessian: Floats) -> tuple[Floats, float]:
    """Return a Newton step that goes downhill, and the fall that it promises."""
    point, units = current.point, current.units
    values, vectors = _spectrum(hessian, units)
    slopes = point.coordinates(*current.gradient, point.roots) @ vectors
    lengths = -slopes / np.maximum(np.abs(values), 1e-10)
    fall = -(slopes @ lengths) / 2
    if values[0] < -1e-6:  # A saddle has no slope to follow, so leave it boldly.
        bold = 0.3 / np.abs(vectors[:, 0] / units).max()
        lengths[0] = np.copysign(max(abs(lengths[0]), bold), lengths[0])
        fall += -values[0] * bold**2 / 2
    step = vectors @ lengths
    return step / max(1, np.abs(step / units).max() / _LONGEST), float(fall)


def attempt(near: D, point: Position) -> D | None:
    """Evaluate at a point, with spreads that are as good as zero made exactly so."""
    parts = zip(point.spreads, near.noise, strict=True)
    spreads = [s * (s > _ZERO * noise**0.5) for s, noise in parts]
    try:
        found = near.at(Position(point.free, point.axes, spreads))
    except np.linalg.LinAlgError:
        return None
    return found if np.isfinite(found.value) else None


def _search(current: D, step: Floats, fall: float) -> D | None:
    allowed = current.value + (_HIDDEN if fall < _HIDDEN else 0)
    for shrink in 0.4 ** np.arange(14):
        found = attempt(current, current.point.moved(step * shrink))
        if found and found.value < allowed:
            return found
    return None


def minimise(current: D, known: D | None = None) -> D:
    """Go downhill to a local minimum, or until it is plain that it would be the `known` one."""
    visited: list[_Visit] = []
    is_exact, stalls, least = False, 0, np.inf
    for count in range(MOST_STEPS):
        is_exact |= count >= _CHEAP_STEPS
        hessian = differentiate(current)[0] if is_exact else _approximate_hessian(current, visited)
        step, fall = _direction(current, hessian)
        stalls += least / 2 < fall < _HIDDEN
        least = min(least, fall)
        if fall < _CONVERGED or (is_exact and stalls > 3):
            return current
        if known and fall < 1e-3 and abs(current.value - fall - known.value) < fall / 5:
            return known
        if found := _search(current, step, fall):
            visited = [*visited[-5:], (current.point, current.gradient)] if fall < 2 else []
            current = found
        elif not is_exact:
            is_exact = True
        elif fall < 100 * _HIDDEN:
            return current
        else:
            break
    raise NoOptimumError


def lowest_minimum(best: D) -> D:
    """Search again from other starts where there may be several minima, and return the lowest."""
    for term, point in _other_starts(best):
        other = attempt(best, point)
        if other and other.value < best.value + _WITHIN_REACH and not _falls_back(other, term):
            with contextlib.suppress(NoOptimumError, np.linalg.LinAlgError):
                other = minimise(other, best)
                best = other if other.value < best.value - 1e-7 else best
    return best


def _falls_back(start: Deviance, term: int) -> bool:
    """Whether a lone variance that was set to zero only wants to grow again."""
    spreads = start.point.spreads[term]
    return len(spreads) == 1 and not spreads[0] and start.gradient[1][term][0, 0] < 0


def _other_starts(best: Deviance) -> Iterator[tuple[int, Position]]:
    """Make each doubtful covariance larger, and flatter by one dimension or by all."""
    point = best.point
    for term, (root, spreads) in enumerate(zip(point.roots, point.spreads, strict=True)):
        if np.linalg.eigvalsh(root.T @ best.information[term] @ root)[0] >= _WELL_INFORMED:
            continue
        larger = np.maximum(spreads, 3 * best.noise[term] ** 0.5)
        others = [larger, [*spreads[:-1], 0.0], 0 * spreads]
        for other in dict.fromkeys(map(tuple, others)):
            if other != tuple(spreads):
                changed = [*point.spreads[:term], np.array(other), *point.spreads[term + 1 :]]
                yield term, replace(point, spreads=changed)
