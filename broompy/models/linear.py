"""The statistics of linear models, by R's definitions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from broompy.arguments import check_choice
from broompy.conditions import PerfectFitWarning, quietly
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.models.batch import Batch, Request, RowStatistics, Trouble
from broompy.models.sample import Sample
from broompy.numerics.distributions import critical_value, f_p, wald_limits
from broompy.numerics.influence import diagnostics, predict_with_variance
from broompy.numerics.least_squares import fit_least_squares, solve
from broompy.numerics.tiles import Tile, multiply
from broompy.numerics.triangle import restrict


@dataclass(frozen=True, eq=False)
class LinearBatch(Batch):
    log_weights: Floats
    tol: float

    @classmethod
    def fit(cls, sample: Sample, tol: float) -> Self:
        triangle, solution = fit_least_squares(sample.rows, tol)
        nobs, log_weights = triangle.totals.T
        return cls(sample, solution, triangle.r, nobs.astype(int), log_weights, tol)

    def refit(self, sample: Sample) -> Self:
        return self.fit(sample, self.tol)

    def submodels(self, items: Integers, free: Booleans) -> tuple[Floats, Integers]:
        solution = solve(self.r[items], self.tol, free)
        return solution.rss, solution.rank

    def take(self, item: int) -> Self:
        one, columns = np.array([item]), self.present[item]
        solution, r = self.solution.take(one, columns), restrict(self.r[one], columns)
        sample = self.sample.take(item)
        return type(self)(sample, solution, r, self.nobs[one], self.log_weights[one], self.tol)

    @property
    def deviance(self) -> Floats:
        return np.where(self.nobs > 0, self.solution.rss, np.nan)

    @property
    def dispersion(self) -> Floats:
        return self.solution.rss / self.df_test

    @property
    def df_test(self) -> Floats:
        return np.where(self.df_residual > 0, self.df_residual, np.nan)

    @property
    @quietly
    def log_likelihood(self) -> Floats:
        return (
            self.log_weights - self.nobs * (np.log(2 * np.pi * self.deviance / self.nobs) + 1)
        ) / 2

    @property
    def parameter_count(self) -> Integers:
        return self.solution.rank + 1

    @quietly
    def goodness(self) -> dict[str, Floats]:
        """R-squared and the overall F test, about the mean only if there is an intercept."""
        intercept = int(self.design.has_intercept)
        explained = (self.solution.effects[:, intercept:] ** 2).sum(axis=1)
        has_terms = self.solution.rank > intercept
        df = np.where(has_terms, self.solution.rank - intercept, np.nan)
        nothing = np.where(self.nobs > 0, 0, np.nan)
        r_squared = explained / (explained + self.deviance)
        adjusted = (
            1 - self.deviance / (explained + self.deviance) * (self.nobs - intercept) / self.df_test
        )
        statistic = explained / df / self.dispersion
        return {
            "r.squared": np.where(has_terms, r_squared, nothing),
            "adj.r.squared": np.where(has_terms, adjusted, nothing),
            "sigma": np.sqrt(self.dispersion),
            "statistic": statistic,
            "p.value": f_p(statistic, df, self.df_test),
            "df": df,
        }

    def limits(self, level: float, method: str | None) -> tuple[Floats, Floats]:
        # The profile of a linear model is exactly its t interval.
        check_choice("conf_method", method, (None, "wald", "profile"))
        return wald_limits(self.estimates, self.std_errors, level, self.df_test)

    def row_statistics(self, request: Request) -> RowStatistics:
        solution, dispersion = self.solution, self.dispersion
        critical = (
            critical_value(request.conf_level, self.df_test) if request.has_interval else None
        )
        per_fit = {}
        if request.training and request.residuals:
            per_fit = {
                "deviance": solution.rss,
                "df_residual": self.df_residual,
                "slack": self.slack,
            }
            per_fit |= {"rank": solution.rank, "dispersion": dispersion}

        def statistics(tile: Tile) -> dict[str, Floats]:
            if per_fit or request.se_fit or request.has_interval:
                fitted, variance = predict_with_variance(tile, solution.coefficients, solution.root)
            else:
                fitted = tile.linear_predictor(solution.coefficients)
            columns = {".fitted": fitted}
            if critical is not None:
                noise: Any = request.interval == "prediction"
                # R's `predict` allows for a training row's weight, but broom's `augment` doesn't.
                if noise and tile.weights is not None and not request.residuals:
                    noise = 1 / tile.weights
                spread = tile.each(dispersion) * (variance + noise)
                margin = tile.each(critical) * np.sqrt(spread)
                columns |= {".lower": fitted - margin, ".upper": fitted + margin}
            if request.se_fit:
                columns[".se.fit"] = np.sqrt(tile.each(dispersion) * variance)
            if request.residuals:
                columns[".resid"] = residual = tile.y - fitted
            if per_fit:
                weighted = residual if tile.weights is None else residual * np.sqrt(tile.weights)
                constants = {name: tile.each(values) for name, values in per_fit.items()}
                hat = multiply(variance, tile.weights)
                columns |= diagnostics(hat, weighted, weights=tile.weights, **constants)
            return columns

        return statistics

    def troubles(self) -> Iterator[Trouble]:
        yield from super().troubles()
        yield Trouble(
            self.df_residual == 0,
            "no residual degrees of freedom",
            lambda: "The model has a coefficient for every row, so errors and tests are NaN.",
            PerfectFitWarning,
        )
        yield Trouble(
            (self.solution.rss == 0) & (self.df_residual > 0),
            "a perfect fit",
            lambda: "The fit is perfect, so standard errors are 0 and influence is NaN.",
            PerfectFitWarning,
        )
