"""The statistics of a fitted curve, which are those of its tangent plane at the optimum."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd

from broompy.arguments import listing
from broompy.conditions import ConvergenceWarning, quietly, warn
from broompy.formula.evaluation import evaluate
from broompy.formula.learning import Facts, Scope
from broompy.formula.terms import Variable
from broompy.formula.values import Labels, Matrix, describe
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.models.base import ConfMethod, Linearised, Model, Predict, Request, Trouble
from broompy.models.binding import Binding
from broompy.models.covariance import Covariance
from broompy.models.lm import LinearBatch
from broompy.models.sample import Sample
from broompy.numerics.distributions import critical_value
from broompy.numerics.least_squares import solve
from broompy.numerics.nonlinear import Function, Misfit, gradient
from broompy.numerics.sandwich import Scores
from broompy.numerics.tiles import Tiles

# R's test of convergence: the step still to go, beside the residuals.
TOLERANCE = 1e-5
RANK_TOLERANCE = 1e-7


@dataclass(frozen=True)
class CurveFormula:
    """A formula's right side, with the number of values in each of its parameters.

    If there are `linear` parameters, it gives columns, and they are the coefficients. `facts` are
    what it learned from the training rows, like a mean.
    """

    variable: Variable
    sizes: dict[str, int]
    columns: tuple[str, ...]
    env: dict[str, Any]
    linear: tuple[str, ...] = ()
    facts: Facts = field(default_factory=dict)

    @property
    def names(self) -> tuple[str, ...]:
        """The values of a parameter that has several are numbered from 1."""
        own = (name + str(i + 1) * (n > 1) for name, n in self.sizes.items() for i in range(n))
        return (*own, *self.linear)

    def _scope(self, rows: pd.DataFrame, parameters: Floats) -> Scope:
        values = iter(parameters)
        named = {name: [*islice(values, size)] for name, size in self.sizes.items()}
        return Scope(rows, self.env | named, dict(self.facts))

    def parts(self, rows: pd.DataFrame, parameters: Floats, allows_unseen: bool = False) -> Matrix:
        """Return what the right side gives: one column, or several."""
        scope = self._scope(rows, parameters)
        scope.allows_unseen = allows_unseen
        value = evaluate(self.variable, scope)
        if isinstance(value, Labels):
            raise self.variable.error(f"The curve must give numbers, not {describe(value)}.")
        return value if isinstance(value, Matrix) else Matrix(value.values[None], ("",))

    def on(self, rows: pd.DataFrame, allows_unseen: bool = False) -> Function:
        """Return the function from parameters to the values on these rows."""

        def values(parameters: Floats) -> Floats:
            parts = self.parts(rows, parameters, allows_unseen).values
            if self.linear:
                return parameters[-len(self.linear) :] @ parts
            if len(parts) > 1:
                problem = 'The curve has several columns, which need `algorithm="plinear"`.'
                raise self.variable.error(problem)
            return parts[0]

        return values

    def learn(self, rows: pd.DataFrame, parameters: Floats) -> "CurveFormula":
        evaluate(self.variable, scope := self._scope(rows, parameters))
        return replace(self, facts=scope.learned)

    def misfit(self, binding: Binding, bounds: Floats, maxiter: int) -> Misfit:
        y, weights = binding.vector("y"), binding.vector("weights")
        roots = np.ones_like(y) if weights is None else np.sqrt(weights)
        values = replace(self, facts={}).on(binding.used(self.columns))
        return Misfit(values, y, roots, bounds[0], bounds[1], maxiter)


@dataclass(frozen=True)
class _Tangent:
    """The gradient as a design matrix, with a column for each row of the data."""

    columns: Floats
    has_intercept: bool = False

    @property
    def width(self) -> int:
        return len(self.columns)

    def fill(self, rows: slice | Integers, out: Floats) -> None:
        out[...] = self.columns[:, None, rows] if isinstance(rows, slice) else self.columns[:, rows]


@dataclass(frozen=True, eq=False)
class NonlinearModel(Model):
    """`linear` regresses the residuals on the gradient. `offset` is R's measure of convergence."""

    text: str
    curve: CurveFormula
    parameters: Floats
    bounds: Floats
    maxiter: int
    linear: LinearBatch
    offset: float

    is_least_squares = True
    kind = "nonlinear"

    @classmethod
    @quietly
    def fit(
        cls, sample: Any, text: str, curve: CurveFormula, start: Floats, misfit: Misfit
    ) -> Self:
        binding, names, lower, upper = sample.binding, curve.names, misfit.lower, misfit.upper
        if (count := np.count_nonzero(misfit.root_weights)) < len(start):
            raise ValueError(f"{len(start)} parameters need as many rows, and there are {count}.")
        _check_finite(misfit.curve(start), binding, "at `start`")
        best = misfit.minimise(start)
        slopes = gradient(misfit.curve, best)
        _check_finite(slopes.sum(axis=1), binding, f"around {_spelt(names, best)}")
        tangent = _tangent_sample(sample, slopes, misfit.curve(best))
        linear = LinearBatch.fit(tangent, RANK_TOLERANCE)
        if not (kept := linear.solution.kept[0]).all():
            raise ValueError(
                f"The gradient is singular at {_spelt(names, best)}: there, a change in "
                f"{listing(np.array(names)[~kept])} does nothing that the other parameters can't "
                "do. Give a `start` nearer to the data, or drop a parameter."
            )
        offset = _step_to_go(linear, (best > lower) & (best < upper), misfit)
        if not offset <= TOLERANCE:
            raise ValueError(
                f"The fit did not converge: it stopped at {_spelt(names, best)}, still moving. "
                "Give a `start` whose curve is nearer to the data, or raise `maxiter`."
            )
        # At a bound the tangent plane would go on, so the residuals are the curve's own.
        rss = linear.solution.rss + (linear.solution.effects**2).sum(axis=1)
        rss *= (rss > misfit.noise**2) & (linear.df_residual > 0)
        solution = replace(linear.solution, coefficients=np.zeros((1, len(best))), rss=rss)
        curve = curve.learn(binding.used(curve.columns), best)
        own = curve, best, np.array([lower, upper]), misfit.maxiter
        return cls(tangent, text, *own, replace(linear, solution=solution), offset)

    @property
    def formula(self) -> str:
        return self.text

    @property
    def names(self) -> Any:
        return np.array([self.curve.names], dtype=object)

    def split_names(self) -> tuple[Any, Any]:
        return self.names, np.full(self.names.shape, None)

    @property
    def estimates(self) -> Floats:
        return self.parameters[None]

    @property
    def own_covariance(self) -> Covariance:
        return self.linear.own_covariance

    @property
    def nobs(self) -> Integers:
        return self.linear.nobs

    @property
    def df_residual(self) -> Integers:
        return self.linear.df_residual

    def scores(self, power: float) -> Scores:
        return self.linear.scores(power)

    def troubles(self) -> Iterator[Trouble]:
        return self.linear.perfect_fits()

    def fit_statistics(self) -> dict[str, Any]:
        return self.linear.fit_statistics()

    def statistics(self) -> dict[str, Any]:
        state = {"sigma": self.linear.dispersion**0.5, "isConv": [True], "finTol": [self.offset]}
        return state | self.fit_statistics()

    def own_limits(self, level: float, method: ConfMethod | None) -> tuple[Floats, Floats]:
        if method == "wald" or not self.linear.deviance[0]:
            return self.wald_limits(level)
        binding = self.sample.in_memory("A profile")
        misfit = self.curve.misfit(binding, self.bounds, self.maxiter)
        limits = misfit.profile_limits(
            self.parameters, self.std_errors[0], self.df_residual[0], level
        )
        if (lost := np.isnan(limits).any(axis=1)).any():
            warn(
                f"Some profile limits of {listing(self.names[0, lost])} are NaN: the profile "
                'is too flat, or a bound comes first. `conf_method="wald"` gives approximate ones.',
                ConvergenceWarning,
            )
        return limits[None, :, 0], limits[None, :, 1]

    def linearise(self, frame: pd.DataFrame) -> Linearised:
        self.sample.new_rows()(frame)  # This refuses new levels and other kinds of column.
        values = self.curve.on(frame)
        return Linearised(values(self.parameters)[None], gradient(values, self.parameters))

    def predictor(self, request: Request) -> Predict:
        """Errors and intervals, which R lacks, come from the delta method."""
        if request.type_residuals or request.type_predict == "prob":
            raise TypeError(
                "`type_predict` and `type_residuals` choose scales that only a GLM has."
            )
        curve, best, covariance = self.curve, self.parameters, self.covariance
        noise = self.linear.dispersion * (request.interval == "prediction")

        def predict(binding: Binding) -> dict[str, Any]:
            values = curve.on(binding.used(curve.columns), binding.model_frame.scope.allows_unseen)
            columns = {".fitted": (fitted := values(best).copy())}
            if request.se_fit or request.has_interval:
                errors = covariance.of(gradient(values, best)).errors()[0]
            if request.has_interval:
                margins = critical_value(request.conf_level, covariance.df) * np.sqrt(
                    errors**2 + noise
                )
                columns |= {".lower": fitted - margins, ".upper": fitted + margins}
            if request.se_fit:
                columns[".se.fit"] = errors
            if request.has_diagnostics:
                columns[".resid"] = binding.vector("y") - fitted
            return columns

        return predict


def _tangent_sample(sample: Any, slopes: Floats, fitted: Floats) -> Sample:
    """Put the gradient in place of the design matrix, and the curve in place of an offset."""
    binding = sample.binding
    rows = slice(None) if binding.kept is None else binding.kept
    lines = np.zeros((slopes.shape[1] + 1, len(binding.frame)))
    lines[:-1, rows], lines[-1, rows] = slopes.T, fitted
    vectors = binding.tiles.vectors | {"offset": lines[-1]}
    tiles = Tiles(_Tangent(lines[:-1]), vectors, binding.tiles.layout)
    return replace(sample, binding=replace(binding, tiles=tiles))


def _step_to_go(linear: LinearBatch, free: Booleans, misfit: Misfit) -> float:
    solution = solve(linear.r, RANK_TOLERANCE, free[None])
    step = np.sqrt((solution.effects**2).sum())
    return 0.0 if step <= misfit.noise else float(step / np.sqrt(solution.rss[0]))


def _check_finite(values: Floats, binding: Binding, where: str) -> None:
    if (bad := ~np.isfinite(values)).any():
        raise ValueError(
            f"The curve is infinite or undefined {where}, in {bad.sum():,} of the rows, first at "
            f"index {binding.index[bad.argmax()]}. Give another `start`, or `lower` and `upper` "
            "bounds, or leave those rows out."
        )


def _spelt(names: tuple[str, ...], values: Floats) -> str:
    return ", ".join(f"{name} = {value:.4g}" for name, value in zip(names, values, strict=True))
