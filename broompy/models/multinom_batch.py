"""The statistics of multinomial logistic models, by the definitions of R's nnet."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy

from broompy.arguments import listing
from broompy.conditions import ConvergenceWarning, SeparationWarning, quietly
from broompy.frames.levels import Levels, level_label
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.models.base import Predict, Request, Trouble
from broompy.models.batch import Batch, RowStatistics
from broompy.models.binding import Binding
from broompy.models.responses import PREDICTED, probability_names
from broompy.models.sample import Sample
from broompy.numerics.least_squares import aliases, solve
from broompy.numerics.multinomial import Classes, fit_multinomial
from broompy.numerics.products import product
from broompy.numerics.sandwich import Scores
from broompy.numerics.tiles import Tile
from broompy.numerics.triangle import Problem, restrict, triangulate

TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class MultinomialBatch(Batch):
    """The coefficients run class by class, but `r` is the factor of the predictors alone.

    Row `i` of `ranked` has the positions in `levels` of problem `i`'s classes, padded with -1.
    """

    levels: Levels
    ranked: Integers
    total_weight: Floats
    converged: Booleans
    runaway: Booleans
    maxit: int

    kind, compares_likelihoods = "multinomial", True

    @classmethod
    @quietly
    def fit(cls, sample: Sample, levels: Levels, ranked: Integers, maxit: int) -> Self:
        def pose(tile: Tile) -> Problem:
            totals = np.column_stack([tile.count(), tile.total(np.ones_like(tile.y))])
            return Problem(np.zeros_like(tile.y), tile.mass, totals)

        triangle = triangulate(sample.rows, pose)
        if not np.isfinite(triangle.r).all():
            raise ValueError("The values or their products overflow a double. Rescale the largest.")
        r, (nobs, weight) = triangle.r, triangle.totals.T
        best = fit_multinomial(
            sample.rows, _classes(ranked), solve(r, TOLERANCE), weight / nobs, maxit
        )
        state = levels, ranked, weight, best.converged, best.runaway, maxit
        return cls(sample, best.solution, r, nobs.astype(int), *state)

    def refit(self, sample: Sample) -> Self:
        return self.fit(sample, self.levels, self.ranked, self.maxit)

    @quietly
    def submodels(self, items: Integers, free: Booleans) -> tuple[Floats, Integers]:
        basis = solve(self.r[items], TOLERANCE, free[:, : self.design.width])
        rows, mean_weight = self.sample.rows.take(items), (self.total_weight / self.nobs)[items]
        best = fit_multinomial(rows, self.classes.take(items), basis, mean_weight, self.maxit)
        return np.where(best.converged, best.solution.rss, np.nan), best.solution.rank

    def take(self, item: int) -> Self:
        one, columns, own = np.array([item]), self.present[item], self.ranked[item]
        count = int(self.classes.counts[item])
        return replace(
            self,
            sample=self.sample.take(item),
            solution=self.solution.take(one, columns),
            r=restrict(self.r[one], columns[: self.design.width]),
            levels=tuple(self.levels[position] for position in own[:count]),
            ranked=np.where(own < 0, -1, np.arange(len(own)))[None, : max(count, 2)],
            counted=self.nobs[one],
            total_weight=self.total_weight[one],
            converged=self.converged[one],
            runaway=self.runaway[one][:, columns],
        )

    @cached_property
    def classes(self) -> Classes:
        return _classes(self.ranked)

    def per_coefficient(self, per_column: Any) -> Any:
        """Repeat something that each column has for every class."""
        return np.tile(per_column, self.classes.most - 1)

    @cached_property
    def names(self) -> Any:
        """A group with a single class keeps one row for each column, which is NaN."""
        listed = np.arange(1, self.classes.most) < np.maximum(self.classes.counts, 2)[:, None]
        listed = listed.repeat(self.design.width, axis=1)
        return np.where(listed, self.per_coefficient(self.design.names), None)  # type: ignore[call-overload]

    @cached_property
    def labels(self) -> dict[str, Any]:
        """The class that each coefficient sets against the baseline."""
        spelt = np.array([*map(level_label, self.levels), None], dtype=object)
        return {"y.level": spelt[self.ranked[:, 1:]].repeat(self.design.width, axis=1)}

    @property
    def outcomes(self) -> list[str]:
        return list(map(level_label, self.levels))

    def means(self, values: Floats) -> tuple[Floats, Floats]:
        chances = scipy.special.softmax(np.pad(values, [(1, 0), (0, 0)]), axis=0)
        return chances, chances[:, None] * (np.eye(len(chances))[:, 1:, None] - chances[1:])

    @property
    def assign(self) -> Integers:
        return self.per_coefficient(self.design.assign)

    @property
    def unfitted(self) -> Booleans:
        return (self.nobs == 0) | (self.classes.counts < 2)

    @property
    def deviance(self) -> Floats:
        return np.where(self.unfitted, np.nan, self.solution.rss)

    @cached_property
    def null_deviance(self) -> Floats:
        free = np.broadcast_to(self.assign == 0, self.solution.kept.shape)
        return np.where(self.unfitted, np.nan, self.submodels(np.arange(len(free)), free)[0])

    @property
    def df_residual(self) -> Integers:
        return self.nobs * np.maximum(self.classes.counts - 1, 0) - self.solution.rank

    @property
    def df_null(self) -> Integers:
        return (self.nobs - self.design.has_intercept) * (self.classes.counts - 1)

    @property
    def dispersion(self) -> Floats:
        return np.ones(len(self.nobs))

    @property
    def df_test(self) -> Floats:
        return np.full(len(self.nobs), np.inf)

    @property
    def log_likelihood(self) -> Floats:
        return -self.deviance / 2

    @property
    def parameter_count(self) -> Integers:
        return self.solution.rank

    @property
    def likelihood_rows(self) -> Any:
        """nnet's BIC takes the weights for counts of observations."""
        return self.total_weight

    def statistics(self) -> dict[str, Any]:
        fit = {"edf": self.parameter_count, "deviance": self.deviance, "AIC": self.aic}
        return fit | {"nobs": self.nobs}

    def check_f_test(self) -> None:
        raise ValueError('A multinomial model has no F test. Use `test="Chisq"`.')

    def arbitrary_directions(self) -> Floats | None:
        return aliases(self.r, solve(self.r, TOLERANCE)) if self.aliased.any() else None

    def scores(self, power: float) -> Scores:
        if power:
            raise ValueError('A multinomial model has no leverage. Use `vcov="HC0"` or `"HC1"`.')
        classes = self.classes
        coefficients = self.solution.coefficients.reshape(len(self.nobs), classes.most - 1, -1)

        def residuals(tile: Tile) -> tuple[Floats, None]:
            chances, _ = classes.probabilities(tile, product(coefficients[tile.items], tile.x))
            surplus = (classes.observed(tile) - chances)[:, 1:]
            return surplus if tile.mass is None else surplus * tile.mass[:, None], None

        return Scores(residuals, self.solution.root, power)

    def row_statistics(self, request: Request) -> RowStatistics:
        """Every class has a column, which is 0 in a group that lacks the class."""
        if request.se_fit or request.has_interval:
            raise TypeError(
                "A multinomial model has no `se_fit` or `interval` for its predictions."
            )
        if request.type_residuals or request.type_predict == "link":
            raise TypeError(
                "`type_predict` and `type_residuals` choose scales that only a GLM has."
            )
        classes, ranked, names = self.classes, self.ranked, probability_names(self.levels)
        coefficients = self.solution.coefficients.reshape(len(ranked), classes.most - 1, -1)

        def statistics(tile: Tile) -> dict[str, Floats]:
            chances, _ = classes.probabilities(tile, product(coefficients[tile.items], tile.x))
            own = ranked[tile.items]
            predicted = np.take_along_axis(own, chances.argmax(axis=1), axis=1).astype(float)
            spread = np.zeros((len(names) + 1, *tile.y.shape))
            spread[own, np.arange(len(own))[:, None]] = chances
            return {PREDICTED: predicted, **dict(zip(names, spread[:-1], strict=True))}

        return statistics

    def predictor(self, request: Request) -> Predict:
        predict = super().predictor(request)
        dtype = pd.CategoricalDtype(pd.Index(list(self.levels)))

        def with_labels(binding: Binding) -> dict[str, Any]:
            columns = predict(binding)
            codes = np.fmax(columns[PREDICTED], -1).astype(np.int32)
            return columns | {PREDICTED: pd.Categorical.from_codes(codes, dtype=dtype)}  # type: ignore[arg-type]

        return with_labels

    def troubles(self) -> Iterator[Trouble]:
        yield Trouble(
            (self.classes.counts < 2) & (self.nobs > 0),
            "only one class",
            lambda: (
                f"The response has only the class {listing(self.levels)} in the complete rows, "
                "and `multinom` needs two or more."
            ),
            None,
        )
        yield from super().troubles()

        def separated() -> str:
            pairs = zip(self.labels["y.level"][self.runaway], self.names[self.runaway], strict=True)
            return (
                "Separation: some classes are predicted perfectly, so the true estimates of "
                f"{listing((f'`{term}` for `{level}`' for level, term in pairs), form='{}')} are "
                "infinite and their standard errors and p-values mean nothing. Merge levels, "
                "drop the predictor, or use a penalised fit."
            )

        has_runaway: Any = self.runaway.any(axis=1)
        yield Trouble(has_runaway, "separation", separated, SeparationWarning)
        yield Trouble(
            ~self.converged,
            "no convergence",
            lambda: f"The fit did not converge in {self.maxit} iterations. Raise `maxit`.",
            ConvergenceWarning,
        )


def _classes(ranked: Integers) -> Classes:
    return Classes(ranked.shape[1], (ranked >= 0).sum(axis=1))
