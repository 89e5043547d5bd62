"""The deviance and the REML criterion of a linear mixed model, from cross-products alone."""

from functools import cached_property
from typing import Self

import numpy as np

from broompy.frames.typing import Floats
from broompy.numerics.mixed.elimination import Elimination
from broompy.numerics.mixed.newton import (
    Deviance,
    Position,
    attempt,
    differentiate,
    lowest_minimum,
    minimise,
    positive_inverse,
    triangle,
)
from broompy.numerics.mixed.rows import StandardRows
from broompy.numerics.mixed.structure import CrossProducts, Effects

# Past the first `Deviance.contrast`, sums of squares are worth a pass over the rows. Past the
# second, the residual variance is lost in the rounding of the others.
_CANCELLED, _LOST = 1e6, 1e13


class PerfectFitError(ValueError):
    """The response has no residual variance."""


class LinearProblem:
    """The response is held as its least-squares residual, divided by that residual's `scale`."""

    def __init__(self, rows: StandardRows, y: Floats, weights: Floats | None) -> None:
        self.rows, self.weights = rows, weights
        self.count = len(y) if weights is None else int(np.count_nonzero(weights))
        x, ones = rows.x, 1 if weights is None else weights
        self.start, self.y = np.zeros(len(x)), y
        for _ in range(2):  # The columns are orthonormal only to rounding.
            change = x @ (self.y * ones) / len(y)
            self.start, self.y = self.start + change, self.y - change @ x
        self.scale = float(np.sqrt(self.y @ (self.y * ones) / self.count))
        if self.count <= len(x) or not self.scale > 1e-14 * np.linalg.norm(self.start):
            raise PerfectFitError
        self.y /= self.scale
        columns = np.vstack([x, self.y])
        weighted = columns if weights is None else columns * weights
        self.products = CrossProducts(rows.structure, weights)
        self.sides, self.squares = rows.structure.collect(weighted), weighted @ columns.T
        self.noise = [term.size / self.count for term in rows.structure.terms]

    def constant(self, *, reml: bool) -> float:
        """Return what the change of units and the weights add to the deviance."""
        lost = len(self.start) * reml
        constant = 2 * (self.count - lost) * np.log(self.scale)
        if reml:
            constant -= 2 * np.log(np.abs(self.rows.basis[self.rows.kept].diagonal())).sum()
        if self.weights is not None:
            constant -= np.log(self.weights[self.weights > 0]).sum()
        return float(constant)


def outer_sum(left: Floats, right: Floats) -> Floats:
    """Sum the outer products of two terms' effects over their problems and levels."""
    return left.reshape(len(left), -1) @ right.reshape(len(right), -1).T


def covariance_directions(point: Position, scores: Effects) -> Effects:
    """Multiply the scores by each of the changes in Σ that `Position.coordinates` lists."""
    count = sum(len(triangle(len(axes))[0]) for axes in point.axes)
    directions: Effects = []
    start = 0
    for axes, score in zip(point.axes, scores, strict=True):
        rows, columns = triangle(len(axes))
        along = axes.T @ score[:, 0]
        moved = np.zeros((len(axes), count, along.shape[1]))
        moved[:, start : start + len(rows)] = (
            axes[:, rows, None] * along[columns] + axes[:, columns, None] * along[rows]
        )
        directions.append(moved)
        start += len(rows)
    return directions


def inner(left: Effects, right: Effects) -> Floats:
    """Return the inner products of two sets of problems."""
    first, *others = ((a @ b.transpose(0, 2, 1)).sum(0) for a, b in zip(left, right, strict=True))
    return sum(others, first)


def average_information(elimination: Elimination, directions: Effects) -> Floats:
    """Return v'Z'V⁻¹Zv, which is the mean of the observed and the expected information."""
    return inner(directions, elimination.solve(elimination.products.times(directions)).scores)


class LinearDeviance(Deviance):
    """Covariances are relative to the residual variance.

    A point without free parameters has the best coefficients and residual variance. Otherwise its
    free parameters are the coefficients and then the logarithm of that variance.
    """

    def __init__(self, problem: LinearProblem, point: Position, *, reml: bool) -> None:
        self.problem, self.point, self.reml, self.noise = problem, point, reml, problem.noise
        if self.contrast > _LOST:
            raise PerfectFitError
        self.elimination = Elimination(problem.products, point.axes, point.spreads)
        self._solution = self.elimination.solve(problem.sides)
        self._squares = problem.squares - self._solution.explained
        if self.contrast > _CANCELLED:
            self._squares = self._squares_from_rows()
        squares = self._squares
        factor = np.linalg.cholesky(squares[:-1, :-1])
        self._whiten = np.linalg.inv(factor)
        self.coefficients = (
            point.free[:-1] if point.free.size else squares[-1, :-1] @ self._whiten.T @ self._whiten
        )
        self._residual = np.append(-self.coefficients, 1)[None]
        self.scores = [self._residual @ scores for scores in self._solution.scores]
        self._rss = float(self._residual[0] @ squares @ self._residual[0])
        self.df = problem.count - len(factor) * reml
        self.variance = float(np.exp(point.free[-1])) if point.free.size else self._rss / self.df
        self.value = self.elimination.log_determinant + self._rss / self.variance
        self.value += self.df * np.log(2 * np.pi * self.variance)
        if reml:
            self.value += 2 * np.log(factor.diagonal()).sum()

    def at(self, point: Position) -> Self:
        return type(self)(self.problem, point, reml=self.reml)

    @cached_property
    def effects(self) -> Effects:
        return [self._residual @ effects for effects in self._solution.effects]

    def covariance_root(self) -> Floats:
        """Return a root of the coefficients' covariance."""
        return self.variance**0.5 * self._whiten.T

    @property
    def covariance(self) -> Floats:
        return self.variance * self._whiten.T @ self._whiten

    def _squares_from_rows(self) -> Floats:
        problem, solution = self.problem, self._solution
        left = np.vstack([problem.rows.x, problem.y])
        left -= problem.rows.structure.on_rows(solution.effects)
        weighted = left if problem.weights is None else left * problem.weights
        return weighted @ left.T + inner(solution.effects, solution.scores)

    @cached_property
    def _fixed_scores(self) -> Effects:
        return [self._whiten @ scores[:, :-1] for scores in self._solution.scores]

    @cached_property
    def information(self) -> list[Floats]:
        whole = self.elimination.inverse.information
        if not self.reml:
            return whole
        return [m - outer_sum(s, s) for m, s in zip(whole, self._fixed_scores, strict=True)]

    @cached_property
    def gradient(self) -> tuple[Floats, list[Floats]]:
        parts = zip(self.information, self.scores, strict=True)
        by_term = [expected - outer_sum(s, s) / self.variance for expected, s in parts]
        if not self.point.free.size:
            return self.point.free, by_term
        by_coefficient = -2 * self._squares[:-1] @ self._residual[0] / self.variance
        return np.append(by_coefficient, self.df - self._rss / self.variance), by_term

    @cached_property
    def curvature(self) -> Floats:
        directions = covariance_directions(self.point, self.scores)
        own = average_information(self.elimination, directions)
        with_variance = inner(self.scores, directions)
        if not self.point.free.size:
            with_fixed = inner(self._fixed_scores, directions)
            own -= with_fixed.T @ with_fixed + with_variance.T @ with_variance / self._rss
            return own / self.variance
        fixed = len(self.coefficients)
        whole = np.zeros((fixed + 1 + len(own),) * 2)
        whole[:fixed, :fixed] = 2 * self._squares[:-1, :-1]
        whole[fixed:, fixed:] = np.block([[self._rss, with_variance], [with_variance.T, own]])
        return whole / self.variance

    def unprofiled(self) -> Self:
        """Return the same point, with the coefficients and the variance as free parameters."""
        free = np.append(self.coefficients, np.log(self.variance))
        return self.at(Position(free, self.point.axes, self.point.spreads))


def fit_linear(problem: LinearProblem, *, reml: bool) -> LinearDeviance:
    identities = [np.eye(term.width) for term in problem.rows.structure.terms]
    point = Position(np.empty(0), identities, [np.full(len(i), 0.7) for i in identities])
    return lowest_minimum(minimise(_rescaled(LinearDeviance(problem, point, reml=reml))))


def _rescaled(current: LinearDeviance) -> LinearDeviance:
    """Scale each Σ by its effects' observed over expected squares, as Fellner and Schall do.

    From far away this finds the order of magnitude in fewer steps than Newton's method.
    """
    for count in range(30):
        roots: list[Floats] = []
        growth: list[float] = []
        parts = zip(current.point.roots, current.information, current.scores, strict=True)
        for root, expected, scores in parts:
            values, vectors = np.linalg.eigh(root.T @ expected @ root)
            whiten = vectors / np.sqrt(np.maximum(values, 1e-8)) @ vectors.T
            white = whiten @ root.T @ scores[:, 0]
            ratios, axes = np.linalg.eigh(white @ white.T / current.variance)
            roots.append(root @ axes * np.sqrt(np.maximum(ratios, 1e-3)))
            growth.extend(ratios)
        found = attempt(current, Position.from_roots(current.point.free, roots))
        if not found or found.value >= current.value:
            break
        current = found
        if max(growth) < 2 and (min(growth) > 0.3 or count):
            break
    return current


class Satterthwaite:
    """How uncertain the estimated variance of a combination of coefficients is."""

    def __init__(self, best: LinearDeviance) -> None:
        hessian, jacobian = differentiate(best, lambda near: near.covariance)
        self._uncertainty = 2 * positive_inverse(hessian, best.units)
        self._jacobian, self._covariance, self._df = jacobian, best.covariance, best.df

    def df(self, combinations: Floats) -> Floats:
        """Return the degrees of freedom of each row's combination of standard coefficients."""
        variances = ((combinations @ self._covariance) * combinations).sum(axis=-1)
        slopes = ((combinations @ self._jacobian) * combinations).sum(axis=-1) / variances
        # The second part is the residual variance's, which the Hessian has profiled out.
        return 2 / (((self._uncertainty @ slopes) * slopes).sum(axis=0) + 2 / self._df)
