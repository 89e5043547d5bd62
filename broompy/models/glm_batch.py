"""The statistics of generalised linear models, by R's definitions."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from broompy.arguments import listing
from broompy.conditions import BroompyWarning, ConvergenceWarning, SeparationWarning, quietly, warn
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.models.base import ConfMethod, Predict, Request, Trouble
from broompy.models.batch import MeanBatch, RowStatistics
from broompy.models.responses import success_labels, with_classes
from broompy.models.sample import Sample
from broompy.numerics.distributions import critical_value, wald_limits
from broompy.numerics.families import FAMILIES, Binomial, Family, Gaussian, NegativeBinomial
from broompy.numerics.influence import diagnostics, predict_with_variance
from broompy.numerics.irls import Control, Estimate, fit_irls, runaway_directions, working_weights
from broompy.numerics.least_squares import solve
from broompy.numerics.links import Link
from broompy.numerics.products import norms
from broompy.numerics.profile import Profiler
from broompy.numerics.sandwich import Residuals
from broompy.numerics.theta import Theta, fit_negative_binomial
from broompy.numerics.tiles import Tile, multiply

# The square of what rounding leaves, as a share of the response.
PERFECT = 1e-28


@dataclass(frozen=True, eq=False)
class GeneralizedBatch(MeanBatch):
    """What takes a further pass over the rows is computed when it is first asked for."""

    family: Family
    control: Control
    estimate: Estimate
    theta: Theta | None = None
    start: Floats | None = None

    @classmethod
    def fit(
        cls, sample: Sample, family: Family, control: Control, start: Floats | None = None
    ) -> Self:
        theta = None
        if isinstance(family, NegativeBinomial) and family.extra_parameters:
            estimate, theta = fit_negative_binomial(sample.rows, family.link, control, start)
            family = replace(family, theta=theta.value[:, None])
        else:
            estimate = fit_irls(sample.rows, family, control, start=start)
        return replace(cls.of(sample, family, control, estimate, theta), start=start)

    @classmethod
    def of(
        cls,
        sample: Sample,
        family: Family,
        control: Control,
        estimate: Estimate,
        theta: Theta | None,
    ) -> Self:
        nobs = estimate.nobs.astype(int)
        return cls(
            sample, estimate.solution, estimate.triangle, nobs, family, control, estimate, theta
        )

    def refit(self, sample: Sample) -> Self:
        start = self.start if sample.design is self.design else None
        return self.fit(sample, self.family, self.control, start)

    def submodels(self, items: Integers, free: Booleans) -> tuple[Floats, Integers]:
        """A negative binomial keeps its theta, as in R."""
        rows, family = self.sample.rows.take(items), self.family.take(items)
        estimate = fit_irls(rows, family, self.control, free=free)
        if (~estimate.converged & self.estimate.converged[items]).any():
            warn(
                "A model with fewer terms did not converge, so its deviance is NaN or unreliable. "
                "Raise `maxit`, or use another link.",
                ConvergenceWarning,
            )
        rank = estimate.solution.rank
        if estimate.failed.any():
            rank = np.where(
                estimate.failed, solve(self.r[items], self.control.tol, free).rank, rank
            )
        return estimate.deviance, rank

    def take(self, item: int) -> Self:
        one = np.array([item])
        theta = self.theta and Theta(*(values[one] for values in self.theta))  # type: ignore[arg-type]
        estimate = self.estimate.take(one, self.present[item])
        return self.of(self.sample.take(item), self.family.take(one), self.control, estimate, theta)

    @property
    def unfitted(self) -> Booleans:
        return (self.nobs == 0) | self.estimate.failed

    @property
    def deviance(self) -> Floats:
        return np.where(self.unfitted, np.nan, self.estimate.deviance)

    @property
    def df_test(self) -> Floats:
        if not self.family.estimates_dispersion:
            return np.full(len(self.nobs), np.inf)
        return np.where(self.df_residual > 0, self.df_residual, np.nan)

    @cached_property
    def dispersion(self) -> Floats:
        """Pearson's estimate, which R takes with the weights of the last solve."""
        if not self.family.estimates_dispersion:
            return np.ones(len(self.nobs))
        family, estimate = self.family, self.estimate

        def pearson(tile: Tile) -> Floats:
            mu, slope = family.link.inverse(tile.linear_predictor(estimate.coefficients))
            weights = working_weights(tile, family, estimate.previous)
            return tile.total(weights * ((tile.y - mu) / slope) ** 2)

        return self.sample.rows.sum(pearson) / self.df_test

    @cached_property
    @quietly
    def _totals(self) -> Floats:
        """Each problem's mean response, and the size that its likelihood divides by."""
        family = self.family

        def totals(tile: Tile) -> Floats:
            mass = tile.total(np.ones_like(tile.y))
            return np.column_stack([tile.total(tile.y), mass, family.likelihood_size(tile)])

        total, mass, size = self.sample.rows.sum(totals).T
        return np.array([total / mass, size])

    @cached_property
    def log_likelihood(self) -> Floats:
        family, coefficients = self.family, self.estimate.coefficients
        deviance, size = self.deviance, self._totals[1]

        def share(tile: Tile) -> Floats:
            mu, _ = family.link.inverse(tile.linear_predictor(coefficients))
            local = family.take(tile.items)
            return local.log_likelihood(tile, mu, tile.each(deviance), tile.each(size))

        return np.where(self.unfitted, np.nan, self.sample.rows.sum(share))

    @cached_property
    def null_deviance(self) -> Floats:
        """The deviance with only the intercept and the offset, where the model has them."""
        has_intercept, family = self.design.has_intercept, self.family
        if has_intercept and self.design.offsets:
            free = np.broadcast_to(self.design.assign == 0, self.solution.kept.shape)
            return np.where(self.unfitted, np.nan, self.submodels(np.arange(len(free)), free)[0])
        mean, zeros = self._totals[0], np.zeros_like(self.estimate.coefficients)

        def deviance(tile: Tile) -> Floats:
            mu = (
                tile.each(mean)
                if has_intercept
                else family.link.inverse(tile.linear_predictor(zeros))[0]
            )
            deviances = family.take(tile.items).unit_deviance(tile.y, mu)
            return tile.total(np.where(tile.y == mu, 0, deviances))

        return np.where(self.unfitted, np.nan, self.sample.rows.sum(deviance))

    @cached_property
    def residual_squares(self) -> Floats:
        family, coefficients = self.family, self.solution.coefficients

        def squares(tile: Tile) -> Floats:
            mu, _ = family.link.inverse(tile.linear_predictor(coefficients))
            return tile.total((tile.y - mu) ** 2 / family.take(tile.items).variance(mu))

        return np.where(self.unfitted, np.nan, self.sample.rows.sum(squares))

    @property
    def null_log_likelihood(self) -> Floats:
        """Where a dispersion or theta is estimated, the null model has its own."""
        if not (self.family.extra_parameters or self.family.estimates_dispersion):
            return self.log_likelihood - (self.null_deviance - self.deviance) / 2
        design = replace(self.design, parts=())
        return self.refit(self.sample.with_design(design)).log_likelihood

    def statistics(self) -> dict[str, Any]:
        return {
            "null.deviance": self.null_deviance,
            "df.null": self.df_null,
        } | self.fit_statistics()

    @property
    def kind(self) -> str:
        return self.family.name

    @property
    def link(self) -> Link:
        return self.family.link

    @property
    def held_parameters(self) -> dict[str, Floats]:
        return {} if self.theta is None else {"theta": self.theta.value}

    def check_f_test(self) -> None:
        if not self.family.estimates_dispersion:
            way_out = f', or `family="quasi{self.kind}"`' if f"quasi{self.kind}" in FAMILIES else ""
            warn(
                f"An F test needs an estimated dispersion, and a {self.kind} model fixes it at 1. "
                f'Use `test="Chisq"`{way_out}.',
                BroompyWarning,
            )

    def likelihood_ratio(self, change: Floats) -> Floats:
        """Only a Gaussian model estimates its dispersion again for each submodel."""
        if isinstance(self.family, Gaussian):
            return np.log1p(change / self.deviance[:, None]) * self.nobs[:, None]
        return super().likelihood_ratio(change)

    def information(self, k: float) -> Floats:
        """Theta is held fixed among submodels, and R doesn't count it."""
        return super().information(k) - 2 * len(self.held_parameters)

    def successes(self) -> dict[str, str]:
        return success_labels(self.sample, only_logical=not isinstance(self.family, Binomial))

    @property
    def parameter_count(self) -> Integers:
        return self.solution.rank + self.family.extra_parameters

    @property
    def likelihood_rows(self) -> Integers:
        """Unlike for `lm`, R's BIC for `glm` counts the rows of zero weight."""
        return self.sample.sizes

    @cached_property
    def runaway(self) -> Floats:
        if not self.family.can_separate:
            return np.zeros_like(self.estimate.coefficients)
        return runaway_directions(self.estimate, self.control)

    def own_limits(self, level: float, method: ConfMethod | None) -> tuple[Floats, Floats]:
        if method == "wald":
            return wald_limits(self.estimates, self.std_errors, level, np.array([np.inf]))
        profiler = Profiler(
            self.sample.rows, self.family, self.control, self.estimate, self.dispersion
        )
        # R sizes its steps by a t quantile, on all rows and columns, except in these two families.
        is_normal = self.family.name in ("binomial", "poisson")
        df = np.where(is_normal, np.inf, self.sample.sizes - self.present.sum(axis=1))
        low, high = profiler.limits(level, np.maximum(df, 1), self.runaway)
        expected = self.solution.kept & (self.runaway == 0) & (self.dispersion > 0)[:, None]
        if (lost := expected & np.isnan(low + high)).any():
            warn(
                f"Some profile limits of {listing(dict.fromkeys(self.names[lost]))} are NaN: the "
                "likelihood is too flat, the link's range ends first, or the fit needs a smaller "
                '`epsilon`. `conf_method="wald"` gives approximate ones.',
                ConvergenceWarning,
            )
        return low, high

    def residuals(self) -> RowStatistics:
        family, coefficients = self.family, self.solution.coefficients

        def kinds(tile: Tile) -> dict[str, Floats]:
            mu, slope = family.link.inverse(tile.linear_predictor(coefficients))
            plain = {"response": tile.y - mu, "working": (tile.y - mu) / slope}
            return plain | family.take(tile.items).residuals(tile.y, mu, tile.weights)

        return kinds

    def working(self) -> Residuals:
        family, estimate = self.family, self.estimate

        def weighted(tile: Tile) -> tuple[Floats, Floats | None]:
            mu, slope = family.link.inverse(tile.linear_predictor(estimate.coefficients))
            weights = multiply(working_weights(tile, family, estimate.previous), tile.mass)
            return (tile.y - mu) / slope * weights, weights

        return weighted

    def predictor(self, request: Request) -> Predict:
        if request.type_predict != "prob":
            return super().predictor(request)
        if not isinstance(self.family, Binomial) or request.se_fit or request.has_interval:
            raise ValueError(
                '`type_predict="prob"` gives the classes of a binomial model, without `se_fit` or '
                '`interval`. Use `type_predict="response"`.'
            )
        means = super().predictor(replace(request, residuals=False, type_predict="response"))
        return with_classes(self.sample, means)

    def row_statistics(self, request: Request) -> RowStatistics:
        if request.interval == "prediction":
            raise ValueError('A GLM has no prediction interval. Use `interval="confidence"`.')
        family, estimate, solution = self.family, self.estimate, self.solution
        with_diagnostics = request.has_diagnostics
        needs_variance = with_diagnostics or request.se_fit or request.has_interval
        dispersion = self.dispersion if needs_variance else None
        critical = critical_value(request.conf_level, np.inf)
        per_fit, stated = self.diagnostic_constants() if with_diagnostics else {}, self.stated

        def statistics(tile: Tile) -> dict[str, Floats]:
            if needs_variance:
                eta, variance = predict_with_variance(tile, solution.coefficients, solution.root)
            else:
                eta = tile.linear_predictor(solution.coefficients)
            mu, slope = family.link.inverse(eta)
            on_response = request.type_predict == "response"
            columns = {".fitted": mu if on_response else eta}
            if request.se_fit or request.has_interval:
                error = np.sqrt(
                    stated.on_rows(tile) if stated else tile.each(dispersion) * variance
                )
            if request.has_interval:
                low, high = eta - critical * error, eta + critical * error
                if on_response:
                    low, high = family.link.mean_interval(eta, low, high)
                columns |= {".lower": low, ".upper": high}
            if request.se_fit:
                columns[".se.fit"] = error * np.abs(slope) if on_response else error
            if with_diagnostics:
                residuals = family.take(tile.items).residuals(tile.y, mu, tile.weights)
                weights = multiply(working_weights(tile, family, estimate.previous), tile.weights)
                columns[".resid"] = residuals[request.type_residuals or "deviance"]
                columns |= diagnostics(
                    variance * weights,
                    residuals["deviance"],
                    pearson=residuals["pearson"],
                    standardise=columns[".resid"],
                    weights=tile.weights,
                    **{name: tile.each(values) for name, values in per_fit.items()},
                )
            return columns

        return statistics

    @property
    def is_perfect(self) -> Booleans:
        """The last solve's residuals are only the rounding of its response."""
        return self.deviance <= PERFECT * norms(self.r[:, :, -1:], axis=1)[:, 0] ** 2

    def troubles(self) -> Iterator[Trouble]:
        link, runaway = self.family.link.name, self.runaway != 0
        yield Trouble(
            self.estimate.failed,
            "no valid coefficients",
            lambda: (
                f"No valid coefficients were found: with the {link} link, the starting or fitted "
                "means leave their range. Pass `start=` with one value per coefficient, or use "
                "another link."
            ),
            None,
        )
        yield from super().troubles()
        if self.family.estimates_dispersion:
            yield from self.perfect_fits()
        yield Trouble(
            runaway.any(axis=1),
            "separation",
            lambda: (
                f"Separation: some outcomes are predicted perfectly, so the true estimates of "
                f"{listing(self.names[runaway])} are infinite and their standard errors and "
                "p-values mean nothing. Merge levels, drop the predictor, or use a penalised fit."
            ),
            SeparationWarning,
        )
        yield Trouble(
            ~self.estimate.converged,
            "no convergence",
            lambda: (
                f"The fit did not converge in {self.control.maxit} iterations. Raise `maxit`, "
                "pass `start=`, or simplify the model."
            ),
            ConvergenceWarning,
        )
        yield Trouble(
            self.estimate.on_boundary,
            "a fit on the boundary",
            lambda: (
                f"The fit stopped where the {link} link's means leave their range, so it may not "
                "be the optimum and its standard errors are unreliable. Use another link."
            ),
            ConvergenceWarning,
        )
        if self.theta is not None:
            yield Trouble(
                ~self.theta.converged,
                "no convergence of theta",
                lambda: (
                    "The estimate of theta did not converge. If the counts are not overdispersed, "
                    'theta is infinite: use `family="poisson"`.'
                ),
                ConvergenceWarning,
            )
