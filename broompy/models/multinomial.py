"""The statistics of multinomial logistic models, by the definitions of R's nnet."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from broompy.arguments import check_choice, listing
from broompy.conditions import ConvergenceWarning, SeparationWarning, quietly
from broompy.frames.levels import Levels, level_label
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.models.batch import Batch, Request, RowStatistics, Trouble
from broompy.models.binding import Binding
from broompy.models.sample import Sample
from broompy.numerics.distributions import wald_limits
from broompy.numerics.least_squares import aliases, solve
from broompy.numerics.multinomial import Classes, fit_multinomial
from broompy.numerics.products import product
from broompy.numerics.tiles import Tile
from broompy.numerics.triangle import Problem, restrict, triangulate

TOLERANCE = 1e-7
PREDICTED = ".pred_class"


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
            nobs=self.nobs[one],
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
    def outcomes(self) -> Any:
        """The class that each coefficient sets against the baseline."""
        spelt = np.array([*map(level_label, self.levels), None], dtype=object)
        return spelt[self.ranked[:, 1:]].repeat(self.design.width, axis=1)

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

    def limits(self, level: float, method: str | None) -> tuple[Floats, Floats]:
        check_choice("conf_method", method, (None, "wald"))
        return wald_limits(self.estimates, self.std_errors, level, self.df_test)

    def arbitrary_directions(self) -> Floats:
        return aliases(self.r, solve(self.r, TOLERANCE))

    def row_statistics(self, request: Request) -> RowStatistics:
        """Every class has a column, which is 0 in a group that lacks the class."""
        if request.se_fit or request.has_interval:
            raise TypeError(
                "A multinomial model has no `se_fit` or `interval` for its predictions."
            )
        classes, ranked, names = self.classes, self.ranked, self.probability_names
        coefficients = self.solution.coefficients.reshape(len(ranked), classes.most - 1, -1)

        def statistics(tile: Tile) -> dict[str, Floats]:
            chances, _ = classes.probabilities(tile, product(coefficients[tile.items], tile.x))
            own = ranked[tile.items]
            predicted = np.take_along_axis(own, chances.argmax(axis=1), axis=1).astype(float)
            spread = np.zeros((len(names) + 1, *tile.y.shape))
            spread[own, np.arange(len(own))[:, None]] = chances
            return {PREDICTED: predicted, **dict(zip(names, spread[:-1], strict=True))}

        return statistics

    @property
    def probability_names(self) -> list[str]:
        names = [f".pred_{level_label(level)}" for level in self.levels]
        if PREDICTED in names:
            raise ValueError(
                f"A class called `class` clashes with `{PREDICTED}`. Rename that level."
            )
        return names

    def predictor(self, request: Request) -> Callable[[Binding], dict[str, Any]]:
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
            pairs = zip(self.outcomes[self.runaway], self.names[self.runaway], strict=True)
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
