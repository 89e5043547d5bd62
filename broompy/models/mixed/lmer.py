"""`lmer`: linear mixed models."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, Unpack, overload

import numpy as np

from broompy.arguments import strict
from broompy.conditions import quietly
from broompy.frames.typing import Floats, FrameLike, Grouped, Integers
from broompy.models.covariance import Covariance
from broompy.models.fitting import SampleOptions, finish, read_data
from broompy.models.many import FitLoop, fit_each
from broompy.models.mixed.fit import MixedFit
from broompy.models.mixed.model import NO_OPTIMUM, MixedModel, MixedRows, read_rows
from broompy.models.responses import numeric_response
from broompy.models.sample import GroupedFrame
from broompy.models.verbs import Fitter
from broompy.numerics.mixed.linear import (
    LinearDeviance,
    LinearProblem,
    PerfectFitError,
    Satterthwaite,
    fit_linear,
)
from broompy.numerics.mixed.newton import NoOptimumError
from broompy.numerics.random_stream import RStream


class LmerOptions(SampleOptions, total=False):
    """`lmer` describes these."""

    reml: bool


@overload
def lmer(formula: str, data: FrameLike, **options: Unpack[LmerOptions]) -> MixedFit: ...
@overload
def lmer(formula: FrameLike, data: str, **options: Unpack[LmerOptions]) -> MixedFit: ...
@overload
def lmer(
    formula: str | Grouped, data: Grouped | str, **options: Unpack[LmerOptions]
) -> FitLoop[MixedFit]: ...
@strict
def lmer(
    formula: str | FrameLike | Grouped,
    data: FrameLike | Grouped | str | None = None,
    *,
    reml: bool = True,
    **options: Unpack[SampleOptions],
) -> MixedFit | FitLoop[MixedFit]:
    """Fit a linear mixed model, as lme4's `lmer` with lmerTest's tests.

    Parameters
    ----------
    formula
        As for `lm`, with random effects: `(1 | g)`, `(x | g)`, uncorrelated `(x || g)`, nested
        `(1 | a/b)`, and any number of crossed terms.
    data, weights, offset, subset, contrasts, env
        As for `lm`. The rows must be in memory.
    reml
        Maximise the restricted likelihood, or if False the likelihood.

    Returns
    -------
    MixedFit, or FitLoop for a groupby.

    Examples
    --------
    >>> from broompy import datasets
    >>> fit = lmer("body_mass_g ~ sex + (1 | species)", datasets.penguins())
    >>> fit.tidy(effects="ran_pars").round()
         effect     group             term  estimate
    0  ran_pars   species  sd__(Intercept)     787.0
    1  ran_pars  Residual  sd__Observation     317.0
    """
    formula, rows = read_data(formula, data)
    if isinstance(rows, GroupedFrame):
        return fit_each(lmer, formula, rows, reml=reml, **options)
    read = read_rows(formula, rows, numeric_response, options, has_residual=True)
    model = LinearMixed.fit(read, read.sample.in_memory("`lmer`").vector("y"), reml)
    return finish(model, MixedFit, Fitter(lmer, {"reml": reml}))


@dataclass(frozen=True, eq=False)
class LinearMixed(MixedModel):
    best: LinearDeviance

    has_residual = True

    @classmethod
    @quietly
    def fit(cls, rows: MixedRows, y: Floats, reml: bool) -> Self:
        binding = rows.sample.in_memory("`lmer`")
        offset, weights = binding.vector("offset"), binding.vector("weights")
        try:
            problem = LinearProblem(rows.standard, y if offset is None else y - offset, weights)
            return cls(rows.sample, rows, fit_linear(problem, reml=reml))
        except PerfectFitError:
            raise ValueError(
                f"The model fits `{rows.sample.design.response.label}` exactly or "
                "nearly so, which leaves no residual variance to estimate. Check that the response "
                "varies within the groups, and that no predictor is computed from it."
            ) from None
        except (NoOptimumError, np.linalg.LinAlgError):
            raise ValueError(NO_OPTIMUM) from None

    def with_response(self, y: Floats) -> Self:
        return self.fit(self.rows, y, self.best.reml)

    @cached_property
    def by_likelihood(self) -> Self:
        return self.fit(self.rows, self.binding.vector("y"), False) if self.best.reml else self

    def to_profile(self) -> LinearDeviance:
        return self.by_likelihood.best.unprofiled()

    @property
    def kind(self) -> str:
        return "linear"

    @property
    def title(self) -> str:
        return f"Linear mixed model by {'REML' if self.best.reml else 'maximum likelihood'}"

    @property
    def nobs(self) -> Integers:
        return np.array([self.best.problem.count])

    @property
    def unit(self) -> float:
        return self.best.problem.scale

    @property
    def sigma(self) -> float:
        return self.unit * self.best.variance**0.5

    @property
    def standard_estimates(self) -> Floats:
        return self.best.problem.start + self.unit * self.best.coefficients

    @property
    def log_likelihood(self) -> Floats:
        return np.array([self.best.value + self.best.problem.constant(reml=self.best.reml)]) / -2

    def criterion(self) -> dict[str, float]:
        return {"REMLcrit" if self.best.reml else "deviance": -2 * self.log_likelihood[0]}

    @cached_property
    def own_covariance(self) -> Covariance:
        root = self.unit * self.rows.standard.basis @ self.best.covariance_root()
        return Covariance(root[None], self.df_residual.astype(float))

    @cached_property
    def _satterthwaite(self) -> Satterthwaite:
        return Satterthwaite(self.best)

    @quietly
    def degrees_of_freedom(self, combinations: Floats) -> Floats:
        if self.stated:
            return super().degrees_of_freedom(combinations)
        return self._satterthwaite.df(combinations @ self.rows.standard.basis)

    def joint_degrees_of_freedom(self, combinations: Floats) -> float:
        """Match the mean of an F to that of the squared t's of uncorrelated combinations."""
        if self.stated:
            return super().joint_degrees_of_freedom(combinations)
        roots = combinations @ self.own_covariance.root[0]
        rank = np.linalg.matrix_rank(
            roots / np.linalg.norm(roots, axis=1, keepdims=True).clip(1e-300)
        )
        axes = np.linalg.svd(roots, full_matrices=False)[0][:, :rank]
        each = self.degrees_of_freedom(axes.T @ combinations)
        if np.ptp(each) < 1e-6 * each.min():
            return float(each.mean())
        if each.min() <= 2:
            return 2.0
        mean = (each / (each - 2)).mean()
        return float(2 * mean / (mean - 1))

    @property
    def df_tests(self) -> Floats:
        return self.degrees_of_freedom(np.eye(self.design.width))[None]

    @cached_property
    def leverages(self) -> Floats:
        return self.rows.standard.leverages(self.best.elimination, self.best.problem.weights)

    def residuals(self, eta: Floats) -> dict[str, Floats]:
        plain, weights = self.binding.vector("y") - eta, self.best.problem.weights
        weighted = plain if weights is None else plain * np.sqrt(weights)
        return {"response": plain, "working": plain, "pearson": weighted, "deviance": weighted}

    def draw(self, eta: Floats, stream: RStream) -> Floats:
        """A row of weight zero has no variance of its own, and gets the residual's."""
        weights = self.best.problem.weights
        spread = self.sigma / (1 if weights is None else np.sqrt(np.where(weights, weights, 1)))
        return eta + spread * stream.rnorm(len(eta))
