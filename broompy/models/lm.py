"""`lm`: linear models, by R's definitions."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self, Unpack, overload

import numpy as np
import pandas as pd

from broompy.arguments import strict
from broompy.conditions import collected_warnings, quietly
from broompy.display import Display
from broompy.frames.typing import Booleans, Data, Floats, Grouped, Integers
from broompy.generics import stack
from broompy.models.base import ConfMethod, Request, Trouble
from broompy.models.batch import MeanBatch, RowStatistics
from broompy.models.binding import NewData
from broompy.models.fit import RegressionFit, notes_on_data
from broompy.models.fitting import SampleOptions, finish, make_sample
from broompy.models.many import FitCollection
from broompy.models.reports import (
    SMALLEST_P,
    Summary,
    call_line,
    coefficient_lines,
    dropped_lines,
    residual_lines,
    significant,
)
from broompy.models.responses import column_response, success_labels
from broompy.models.sample import Sample
from broompy.models.streaming import WrongGuess
from broompy.models.verbs import Fitter
from broompy.numerics.distributions import (
    critical_value,
    f_p,
    normal_log_likelihood,
    wald_statistic,
)
from broompy.numerics.influence import diagnostics, predict_with_variance
from broompy.numerics.least_squares import fit_least_squares, solve
from broompy.numerics.sandwich import Residuals
from broompy.numerics.tiles import Tile, multiply
from broompy.numerics.triangle import restrict
from broompy.results import Looped


@overload
def lm(
    formula: str, data: Data, *, tol: float = ..., **options: Unpack[SampleOptions]
) -> "LinearFit": ...
@overload
def lm(
    formula: Data, data: str, *, tol: float = ..., **options: Unpack[SampleOptions]
) -> "LinearFit": ...
@overload
def lm(
    formula: str | Grouped,
    data: Grouped | str,
    *,
    tol: float = ...,
    **options: Unpack[SampleOptions],
) -> "FitCollection[LinearFit]": ...
@strict
def lm(
    formula: str | Data | Grouped,
    data: Data | Grouped | str | None = None,
    *,
    tol: float = 1e-7,
    **options: Unpack[SampleOptions],
) -> "LinearFit | FitCollection[LinearFit]":
    """Fit a linear model, as R's `lm`. Rows with missing values are dropped.

    Parameters
    ----------
    formula, data
        An R formula and a table, in either order. The table is a pandas DataFrame, anything
        that exports Arrow, a `pyarrow.dataset` or a Dask DataFrame. A groupby gives one fit
        per group.
    weights, offset
        A column name, an expression such as `"1 / x"`, or one value per row.
    subset
        The rows to use: an expression such as `"x > 0"`, a mask, or positions from 0. As in R,
        terms like `poly` and `ns` are learned from all rows first.
    contrasts
        Maps a factor to "treatment", "sum", "helmert", "poly", a matrix, or a contrast of patsy's.
    env
        Further values and functions that the formula may name.
    tol
        A column is aliased if less than this share of it lies outside the earlier columns.

    Returns
    -------
    LinearFit, or FitCollection for a groupby. Several responses, as in `cbind(y, z) ~ x`, give
    a fit for each on the same rows, and their tables have a `response` column.

    Examples
    --------
    >>> from broompy import datasets
    >>> lm("mpg ~ wt", datasets.mtcars()).params.round(3).to_dict()
    {'(Intercept)': 37.285, 'wt': -5.344}
    """
    if not isinstance(tol, Real) or not 0 <= tol < 1:
        raise ValueError(f"`tol` must be a small number, such as 1e-7, not {tol!r}.")
    read_response = functools.partial(column_response, 0)
    sample = make_sample(formula, data, read_response, may_guess=True, **options)
    if sample.design.response_columns:
        return SeveralResponses.fit(sample, tol)  # type: ignore[return-value]
    try:
        batch = LinearBatch.fit(sample, tol)
    except WrongGuess as wrong:
        batch = LinearBatch.fit(wrong.sample, tol)
    return finish(batch, LinearFit, Fitter(lm, {"tol": tol}))


@dataclass(frozen=True, eq=False)
class LinearBatch(MeanBatch):
    log_weights: Floats
    tol: float

    is_least_squares = True
    deviance_names = ("sumsq", "rss")
    kind = "linear"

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

    @cached_property
    def deviance(self) -> Floats:
        return np.where(self.nobs > 0, self.solution.rss, np.nan)

    @cached_property
    def dispersion(self) -> Floats:
        return self.solution.rss / self.df_test

    @cached_property
    def df_test(self) -> Floats:
        return np.where(self.df_residual > 0, self.df_residual, np.nan)

    @cached_property
    @quietly
    def log_likelihood(self) -> Floats:
        return normal_log_likelihood(self.deviance, self.nobs) + self.log_weights / 2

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
        statistic = explained / df / self.dispersion if self.stated is None else self._wald() / df
        return {
            "r.squared": np.where(has_terms, r_squared, nothing),
            "adj.r.squared": np.where(has_terms, adjusted, nothing),
            "sigma": np.sqrt(self.dispersion),
            "statistic": statistic,
            "p.value": f_p(statistic, df, self.covariance.df),
            "df": df,
        }

    def _wald(self) -> Floats:
        """Test every coefficient but the intercept, with the stated covariance."""
        tested = self.solution.kept & (self.assign > 0)
        return wald_statistic(self.solution.coefficients, self.covariance.matrix(), tested)

    def statistics(self) -> dict[str, Any]:
        return self.goodness() | self.fit_statistics()

    def own_limits(self, level: float, method: ConfMethod | None) -> tuple[Floats, Floats]:
        """The profile of a linear model is exactly its t interval."""
        return self.wald_limits(level)

    def likelihood_ratio(self, change: Floats) -> Floats:
        return np.log1p(change / self.deviance[:, None]) * self.nobs[:, None]

    def information(self, k: float) -> Floats:
        """As in R, this leaves out a constant that `aic` includes."""
        return self.nobs * np.log(self.deviance / self.nobs) + k * self.solution.rank

    def successes(self) -> dict[str, str]:
        return success_labels(self.sample, only_logical=True)

    def residuals(self) -> RowStatistics:
        coefficients = self.solution.coefficients

        def kinds(tile: Tile) -> dict[str, Floats]:
            plain = tile.y - tile.linear_predictor(coefficients)
            weighted = plain if tile.weights is None else plain * np.sqrt(tile.weights)
            return {"response": plain, "working": plain, "pearson": weighted, "deviance": weighted}

        return kinds

    def working(self) -> Residuals:
        coefficients = self.solution.coefficients
        return lambda t: (multiply(t.y - t.linear_predictor(coefficients), t.mass), t.mass)

    def row_statistics(self, request: Request) -> RowStatistics:
        if request.type_residuals or request.type_predict == "prob":
            raise TypeError(
                "`type_predict` and `type_residuals` choose scales that only a GLM has."
            )
        solution, dispersion, stated = self.solution, self.dispersion, self.stated
        df = self.df_test if stated is None else stated.df
        critical = critical_value(request.conf_level, df) if request.has_interval else None
        per_fit = self.diagnostic_constants() if request.has_diagnostics else {}

        def statistics(tile: Tile) -> dict[str, Floats]:
            if per_fit or request.se_fit or request.has_interval:
                fitted, variance = predict_with_variance(tile, solution.coefficients, solution.root)
            else:
                fitted = tile.linear_predictor(solution.coefficients)
            columns = {".fitted": fitted}
            if request.se_fit or request.has_interval:
                spread = stated.on_rows(tile) if stated else tile.each(dispersion) * variance
            if critical is not None:
                noise: Any = request.interval == "prediction"
                # R's `predict` allows for a training row's weight, but broom's `augment` doesn't.
                if noise and tile.weights is not None and not request.residuals:
                    noise = 1 / tile.weights
                margin = tile.each(critical) * np.sqrt(spread + tile.each(dispersion) * noise)
                columns |= {".lower": fitted - margin, ".upper": fitted + margin}
            if request.se_fit:
                columns[".se.fit"] = np.sqrt(spread)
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
        yield from self.perfect_fits()


class LinearFit(RegressionFit[LinearBatch]):
    """What `lm` returns."""

    @property
    def rsquared(self) -> float:
        """The share of the variation that the model explains."""
        return float(self._model.goodness()["r.squared"][0])

    @property
    def rsquared_adj(self) -> float:
        """R squared, adjusted for the degrees of freedom used."""
        return float(self._model.goodness()["adj.r.squared"][0])

    @property
    def mse_resid(self) -> float:
        """The residual variance, which is the square of `glance`'s `sigma`."""
        return float(self._model.dispersion[0])

    def summary(self) -> Summary:
        """Return the report that R's `summary` prints."""
        batch = self._model
        stats = {name: values[0] for name, values in batch.goodness().items()}
        df = batch.df_residual[0]
        lines = ["Call:", call_line("lm", batch), ""]
        lines += [*residual_lines(batch), *coefficient_lines(batch), ""]
        lines += [
            f"Residual standard error: {significant(stats['sigma'])} on {df} degrees of freedom"
        ]
        lines += dropped_lines(batch)
        if not np.isnan(stats["df"]):
            p_value = (
                f"{stats['p.value']:.4g}" if not stats["p.value"] < SMALLEST_P else "< 2.2e-16"
            )
            lines += [
                f"Multiple R-squared:  {stats['r.squared']:.4g},\t"
                f"Adjusted R-squared:  {stats['adj.r.squared']:.4g}",
                f"F-statistic: {stats['statistic']:.4g} on {stats['df']:.0f} and {df} DF,  "
                f"p-value: {p_value}",
            ]
        return Summary("\n".join(lines))

    def _display(self) -> Display:
        quality = (
            f"R-squared {self.rsquared:.4g}, residual standard error {self.mse_resid**0.5:.4g}."
        )
        return self._shown("Linear model", quality)


class SeveralResponses(Looped[LinearFit]):
    """What `lm` returns for `cbind(y, z) ~ x`: a fit for each response, keyed by its name."""

    @classmethod
    def fit(cls, sample: Sample, tol: float) -> Self:
        names = [name or f"Y{i}" for i, name in enumerate(sample.design.response_columns, start=1)]
        fits = []
        for position in range(len(names)):
            own = replace(sample, read_response=functools.partial(column_response, position))
            # The fits share their rows and columns, and so their warnings.
            with collected_warnings() if position else contextlib.nullcontext():
                batch = LinearBatch.fit(own.with_design(own.design), tol)
                fits.append(finish(batch, LinearFit, Fitter(lm, {"tol": tol})))
        return cls(pd.DataFrame({"response": names}), tuple(fits))

    @property
    def params(self) -> pd.DataFrame:
        """The coefficients, with a column for each response."""
        return pd.concat([fit.params for fit in self.values()], axis=1, keys=self.keys())

    def predict(self, newdata: NewData | None = None) -> pd.DataFrame:
        """Return the predictions, with a column for each response."""
        return pd.concat([fit.predict(newdata) for fit in self.values()], axis=1, keys=self.keys())

    def augment(self, *args: Any, **options: Any) -> pd.DataFrame:
        """Stack each response's rows."""
        tables = (fit.augment(*args, **options) for fit in self.values())
        return stack(self._keys, tables, keep_index=True)

    def summary(self) -> Summary:
        """Return each response's report."""
        return Summary("\n\n".join(f"Response {name}:\n\n{fit.summary()}" for name, fit in self))

    def _display(self) -> Display:
        first = self._member(0)
        return Display(f"Linear models: {first.formula}", self.tidy(), notes_on_data(first._model))

    def update(self, formula: str | None = None, **arguments: Any) -> Self:
        """Fit again, as `LinearFit.update`."""
        return self._member(0).update(formula, **arguments)  # type: ignore[return-value]
