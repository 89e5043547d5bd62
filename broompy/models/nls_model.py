"""The statistics of a fitted curve, which are those of its tangent plane at the optimum."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from broompy.arguments import listing
from broompy.conditions import ConvergenceWarning, quietly, warn
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.models.base import ConfMethod, Linearised, Model, Predict, Request, Trouble
from broompy.models.binding import Binding
from broompy.models.covariance import Covariance
from broompy.models.lm import LinearBatch
from broompy.models.nls_curve import CurveFormula
from broompy.numerics.derivatives import AnyCurve, OpaqueCurve, gradient
from broompy.numerics.distributions import critical_value
from broompy.numerics.least_squares import solve
from broompy.numerics.nonlinear import Misfit
from broompy.numerics.sandwich import Scores
from broompy.numerics.tiles import Tiles

# R's test of convergence: the step still to go, beside the residuals.
TOLERANCE = 1e-5
RANK_TOLERANCE = 1e-7


@dataclass(frozen=True)
class _Tangent:
    """The gradient as a design matrix. It waits until robust errors ask for its rows."""

    curve: AnyCurve
    parameters: Floats
    binding: Binding
    has_intercept: bool = False

    @property
    def width(self) -> int:
        return len(self.parameters)

    @cached_property
    def columns(self) -> Floats:
        return _on_all_rows(gradient(self.curve, self.parameters)[1].T, self.binding)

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
        if not np.isfinite(misfit.squares(start)):
            _check_finite(misfit.values(start), binding, "at `start`")
        reached = misfit.fit(start)
        tangent = _Tangent(misfit.curve, best := reached.at, binding)
        # A function of the caller's might give other values later, so its turn is now.
        if reached.is_mended or isinstance(misfit.curve, OpaqueCurve):
            slopes = binding.model_frame.on_kept_rows(tangent.columns.sum(axis=0))
            _check_finite(slopes, binding, f"around {_spelt(names, best)}")
        linear = _regression(sample, misfit, tangent, reached.r[None])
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
        return cls(linear.sample, text, *own, replace(linear, solution=solution), offset)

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
        values, slopes = gradient(self.curve.on(frame), self.parameters)
        return Linearised(values[None], slopes)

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
                errors = covariance.of(gradient(values, best)[1]).errors()[0]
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


def _regression(sample: Any, misfit: Misfit, tangent: _Tangent, r: Floats) -> LinearBatch:
    """Put the gradient in place of the design matrix, and the curve in place of an offset."""
    binding = sample.binding
    fitted = _on_all_rows(misfit.values(tangent.parameters), binding)
    tiles = Tiles(tangent, binding.tiles.vectors | {"offset": fitted}, binding.tiles.layout)
    weights = binding.vector("weights")
    logs = np.zeros(0) if weights is None else np.log(weights[weights > 0])
    nobs = np.array([len(misfit.y if weights is None else logs)])
    sample = replace(sample, binding=replace(binding, tiles=tiles))
    solution = solve(r, RANK_TOLERANCE)
    return LinearBatch(sample, solution, r, nobs, logs.sum(keepdims=True), RANK_TOLERANCE)


def _on_all_rows(values: Floats, binding: Binding) -> Floats:
    """Tiles count the dropped rows too."""
    if binding.kept is None:
        return values
    whole = np.zeros((*values.shape[:-1], len(binding.frame)))
    whole[..., binding.kept] = values
    return whole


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
