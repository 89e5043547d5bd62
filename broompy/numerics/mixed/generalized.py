"""The deviance of a binomial or Poisson mixed model, by Laplace's method or by quadrature.

As in lme4, the determinant uses the expected weights. The modes and their derivatives use the
observed ones, which are the same under a canonical link.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from broompy.frames.typing import Floats
from broompy.numerics.families import Family
from broompy.numerics.mixed.elimination import Elimination
from broompy.numerics.mixed.linear import (
    average_information,
    covariance_directions,
    inner,
    outer_sum,
)
from broompy.numerics.mixed.newton import (
    Deviance,
    NoOptimumError,
    Position,
    differentiate,
    lowest_minimum,
    minimise,
    positive_inverse,
)
from broompy.numerics.mixed.rows import StandardRows
from broompy.numerics.mixed.structure import CrossProducts, Effects, totals

# The mean's second derivative over its first, from the linear predictor and the mean.
_BENDS: dict[str, Callable[[Floats, Floats], Floats | float]] = {
    "logit": lambda eta, mu: 1 - 2 * mu,
    "probit": lambda eta, mu: -eta,
    "cloglog": lambda eta, mu: 1 - np.exp(np.minimum(eta, 4)),
    "cauchit": lambda eta, mu: -2 * eta / (1 + eta**2),
    "log": lambda eta, mu: 1.0,
    "identity": lambda eta, mu: 0.0,
    "sqrt": lambda eta, mu: 1 / eta,
}


@dataclass(frozen=True)
class GeneralizedProblem:
    """`nodes` is the number of quadrature points, and 1 is Laplace's method."""

    rows: StandardRows
    family: Family
    y: Floats
    weights: Floats
    offset: Floats | float
    nodes: int

    @property
    def is_canonical(self) -> bool:
        return self.family.link.name == self.family.links[0]

    @cached_property
    def start(self) -> "Response":
        """The rows at means close to the responses."""
        is_binomial, y = self.family.name == "binomial", self.y
        mu = (self.weights * y + 0.5) / (self.weights + 1) if is_binomial else y + 0.1
        return Response(self, self.family.link.apply(mu))

    @cached_property
    def noise(self) -> list[float]:
        return [min(t.size / self.start.weights.sum(), 1) for t in self.rows.structure.terms]


class Response:
    """The rows at one linear predictor. Derivatives are by that predictor."""

    def __init__(self, problem: GeneralizedProblem, eta: Floats) -> None:
        self.problem, self.eta = problem, eta
        family = problem.family
        self.mu, self._slope = family.link.inverse(eta)
        self.deviances = problem.weights * family.unit_deviance(problem.y, self.mu)
        # As in lme4, only the mean is bounded: a square root's predictor may be negative.
        if (valid := family.is_valid(self.mu)) is not None:
            self.deviances[~valid] = np.inf

    @cached_property
    def _ratio(self) -> Floats | float:
        problem = self.problem
        return 1.0 if problem.is_canonical else self._slope / problem.family.variance(self.mu)

    @cached_property
    def scores(self) -> Floats:
        return self.problem.weights * self._ratio * (self.problem.y - self.mu)

    @cached_property
    def weights(self) -> Floats:
        return self.problem.weights * self._ratio * self._slope

    @cached_property
    def _log_slopes(self) -> tuple[Floats | float, Floats]:
        """The derivatives of the logarithms of the mean's slope and of the variance."""
        family = self.problem.family
        by_mean = 1 - 2 * self.mu if family.name == "binomial" else np.ones_like(self.mu)
        return _BENDS[family.link.name](self.eta, self.mu), by_mean * self._ratio

    @property
    def weight_slopes(self) -> Floats:
        return self.weights * (2 * self._log_slopes[0] - self._log_slopes[1])

    @cached_property
    def observed_weights(self) -> Floats:
        if self.problem.is_canonical:
            return self.weights
        return self.weights - self.scores * (self._log_slopes[0] - self._log_slopes[1])

    @cached_property
    def products(self) -> CrossProducts:
        return CrossProducts(self.problem.rows.structure, self.weights)


class LaplaceDeviance(Deviance):
    """The free parameters are the coefficients. `near` is where the search for the modes starts."""

    def __init__(self, problem: GeneralizedProblem, point: Position, near: Response) -> None:
        self.problem, self.point, self.noise = problem, point, problem.noise
        self._structure = problem.rows.structure
        self._fixed = point.free @ problem.rows.x + problem.offset
        self._find_modes(near)
        self.elimination = self._observed if problem.is_canonical else self._expected(self.response)
        self.value = self._penalised + self.elimination.log_determinant

    def at(self, point: Position) -> Self:
        return type(self)(self.problem, point, self.response)

    def _expected(self, response: Response) -> Elimination:
        return Elimination(response.products, self.point.axes, self.point.spreads)

    def _move_to(self, effects: Effects, scores: Effects) -> None:
        self.effects, self.scores = effects, scores
        self.response = Response(self.problem, self._fixed + self._structure.on_rows(effects)[0])
        self._penalised = float(self.response.deviances.sum() + inner(effects, scores)[0, 0])

    def _find_modes(self, near: Response) -> None:
        structure = self._structure
        working = near.weights * (near.eta - self._fixed) + near.scores
        guess = self._expected(near).solve(structure.collect(working[None]))
        self._move_to(guess.effects, guess.scores)
        if not np.isfinite(self._penalised):
            self._move_to([0 * e for e in guess.effects], [0 * e for e in guess.effects])
        last = np.inf
        for _ in range(200):
            self._observed = self._eliminate_observed()
            sides = structure.collect(self.response.scores[None])
            step = self._observed.solve([a - b for a, b in zip(sides, self.scores, strict=True)])
            length = max(np.abs(effects).max() for effects in step.effects)
            if length < 1e-10 or last / 2 < length < 1e-7:
                return
            last, effects, scores, before = length, self.effects, self.scores, self._penalised
            for share in 0.5 ** np.arange(30):
                self._move_to(
                    [a + share * b for a, b in zip(effects, step.effects, strict=True)],
                    [a + share * b for a, b in zip(scores, step.scores, strict=True)],
                )
                if self._penalised < before + 1e-6:
                    break
            else:
                break
        raise np.linalg.LinAlgError("The random effects have no mode.")

    def _eliminate_observed(self) -> Elimination:
        if self.problem.is_canonical:
            return self._expected(self.response)
        products = CrossProducts(self._structure, self.response.observed_weights)
        try:
            return Elimination(products, self.point.axes, self.point.spreads)
        except np.linalg.LinAlgError:  # Away from the mode, a cauchit's weights can be negative.
            return self._expected(self.response)

    @property
    def information(self) -> list[Floats]:
        return self.elimination.inverse.information

    @cached_property
    def gradient(self) -> tuple[Floats, list[Floats]]:
        """The determinant also changes through the weights, and they through the modes."""
        response, structure = self.response, self._structure
        pull = self.elimination.row_variances() * response.weight_slopes
        reply = self._observed.solve(structure.collect(pull[None]))
        pull -= response.observed_weights * structure.on_rows(reply.effects)[0]
        by_term: list[Floats] = []
        for information, scores, replied in zip(
            self.information, self.scores, reply.scores, strict=True
        ):
            product = outer_sum(replied - scores, scores)
            by_term.append(information + (product + product.T) / 2)
        return self.problem.rows.x @ (pull - 2 * response.scores), by_term

    def covariance_root(self) -> Floats:
        """A root of the coefficients' covariance, from the Hessian of all the parameters."""
        hessian, fixed = differentiate(self)[0], len(self.point.free)
        between = hessian[:fixed, fixed:]
        others = positive_inverse(hessian[fixed:, fixed:], self.units[fixed:])
        values, vectors = np.linalg.eigh(hessian[:fixed, :fixed] - between @ others @ between.T)
        return vectors * np.sqrt(2 / np.maximum(values, 1e-14))

    @cached_property
    def precision(self) -> Floats:
        """Of the coefficients, were the covariances known."""
        return _precision(self.problem, self.response.weights, self.elimination)[0]

    @cached_property
    def curvature(self) -> Floats:
        own = average_information(self.elimination, covariance_directions(self.point, self.scores))
        fixed = len(self.point.free)
        whole = np.zeros((fixed + len(own),) * 2)
        whole[:fixed, :fixed], whole[fixed:, fixed:] = 2 * self.precision, own
        return whole


class QuadratureDeviance(LaplaceDeviance):
    """Adaptive Gauss-Hermite quadrature, for one term of one column.

    It works with effects of variance 1, whose nodes are `mode + width * z`.
    """

    def __init__(self, problem: GeneralizedProblem, point: Position, near: Response) -> None:
        super().__init__(problem, point, near)
        self._term = term = self._structure.terms[0]
        self._spread = float(point.spreads[0][0])
        # Laplace's error is of the order of this squared.
        self._is_laplace = self._spread**2 < 1e-7 * self.noise[0]
        if self._is_laplace:
            return
        self._z, heights = scipy.special.roots_hermitenorm(problem.nodes)
        self._column = term.columns[0] * point.axes[0][0, 0]
        self._mode = self.scores[0][0, 0] * point.roots[0][0, 0]
        self._width = (1 + self._spread**2 * self.response.products.chain[0, 0]) ** -0.5
        self._nodes = self._mode + self._width * self._z[:, None]
        deviances = np.array([self._by_level(self._at_node(u).deviances) for u in self._nodes])
        logs = (self._z[:, None] ** 2 - deviances - self._nodes**2) / 2
        logs += np.log(heights / heights.sum())[:, None]
        sums = scipy.special.logsumexp(logs, axis=0)
        self._shares = np.exp(logs - sums)
        self.value = self.elimination.log_determinant - 2 * sums.sum()

    def _by_level(self, values: Floats) -> Floats:
        return totals(self._term.codes, self._term.size, values)

    def _at_node(self, node: Floats) -> Response:
        effect = self._spread * node[self._term.codes]
        return Response(self.problem, self._fixed + self._column * effect)

    @cached_property
    def gradient(self) -> tuple[Floats, list[Floats]]:
        if self._is_laplace:
            return super().gradient
        codes, column, spread, mode = self._term.codes, self._column, self._spread, self._mode
        by_row, by_spread = np.zeros(len(codes)), 0.0
        by_mode, by_determinant = np.zeros(len(mode)), np.ones(len(mode))
        for z, node, share in zip(self._z, self._nodes, self._shares, strict=True):
            slopes = np.where(share[codes] > 0, -2 * share[codes] * self._at_node(node).scores, 0)
            along = self._by_level(slopes * column)
            by_row += slopes
            by_spread += along @ node
            by_node = spread * along + 2 * share * node
            by_mode += by_node
            by_determinant -= by_node * z * self._width / 2
        # The nodes move with the determinant, and both with the mode.
        response, by_determinant = self.response, by_determinant * self._width**2
        pull = by_determinant[codes] * (spread * column) ** 2 * response.weight_slopes
        along = self._by_level(pull * column)
        by_spread += 2 * spread * by_determinant @ response.products.chain[0, 0] + along @ mode
        observed = self._by_level(response.observed_weights * column**2)
        reply = (by_mode + spread * along) / (1 + spread**2 * observed)
        by_spread += reply @ (mode / spread - spread * observed * mode)
        by_row += pull - response.observed_weights * column * spread * reply[codes]
        return self.problem.rows.x @ by_row, [np.array([[by_spread / (2 * spread)]])]


def _precision(
    problem: GeneralizedProblem, weights: Floats, elimination: Elimination, *more: Floats
) -> tuple[Floats, Floats]:
    """Return X'V⁻¹X, and X'V⁻¹ times `more` columns."""
    fixed, columns = len(problem.rows.x), np.vstack([problem.rows.x, *more])
    if not fixed:
        return np.empty((0, 0)), np.empty((0, len(more)))
    weighted = columns * weights
    explained = elimination.solve(problem.rows.structure.collect(weighted)).explained
    squares = weighted @ columns.T - explained
    return squares[:fixed, :fixed], squares[:fixed, fixed:]


def fit_generalized(problem: GeneralizedProblem) -> LaplaceDeviance:
    return lowest_minimum(minimise(_first_deviance(problem)))


def _first_deviance(problem: GeneralizedProblem) -> LaplaceDeviance:
    """Start from the linear mixed model of the working response."""
    start, kind = problem.start, LaplaceDeviance if problem.nodes == 1 else QuadratureDeviance
    axes = [np.eye(term.width) for term in problem.rows.structure.terms]
    # Under a bounded link, large random effects can put the start outside the bounds.
    for spread in (0.7, 0.05):
        spreads = [np.full(len(identity), spread) for identity in axes]
        elimination = Elimination(start.products, axes, spreads)
        working = start.eta - problem.offset
        precision, side = _precision(problem, start.weights, elimination, working)
        with contextlib.suppress(np.linalg.LinAlgError):
            coefficients = np.linalg.solve(precision, side)[:, 0]
            return kind(problem, Position(coefficients, axes, spreads), start)
    raise NoOptimumError
