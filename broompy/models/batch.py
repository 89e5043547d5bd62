"""The batched core as a model: many problems at once, from triangular factors that merge."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from broompy.conditions import PerfectFitWarning, quietly
from broompy.formula.syntax import Name
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.models.base import Model, Predict, Request, Trouble, aliasing, warn_of_arbitrary
from broompy.models.binding import Binding
from broompy.models.covariance import Covariance
from broompy.models.sample import Sample
from broompy.numerics.influence import deletion_effects, diagnostics, leverage_slack
from broompy.numerics.least_squares import Solution, aliases, condition
from broompy.numerics.products import norms, product
from broompy.numerics.sandwich import Residuals, Scores
from broompy.numerics.tiles import Tile, multiply

RowStatistics = Callable[[Tile], dict[str, Floats]]


@dataclass(frozen=True, eq=False)
class Batch(Model):
    """Fits of one formula to several sets of rows. `r` holds their factors of [X y]."""

    solution: Solution
    r: Floats
    counted: Integers

    # The columns of a change in deviance and of what is left, in tables that compare models.
    deviance_names: ClassVar[tuple[str, str]] = ("deviance", "residual.deviance")

    @property
    def nobs(self) -> Integers:
        return self.counted

    @cached_property
    def names(self) -> Any:
        return np.broadcast_to(self.design.names, self.solution.kept.shape)

    @property
    def aliased(self) -> Booleans:
        return ~self.solution.kept & self.present

    @property
    def unfitted(self) -> Booleans:
        return self.nobs == 0

    @cached_property
    def df_residual(self) -> Integers:
        return np.maximum(self.nobs - self.solution.rank, 0)

    @property
    def estimates(self) -> Floats:
        return np.where(self.solution.kept, self.solution.coefficients, np.nan)

    @property
    def df_null(self) -> Integers:
        return np.maximum(self.nobs - self.design.has_intercept, 0)

    @property
    def own_covariance(self) -> Covariance:
        return Covariance(
            self.solution.root * np.sqrt(self.dispersion)[:, None, None], self.df_test
        )

    @property
    @quietly
    def aic(self) -> Floats:
        return 2 * (self.parameter_count - self.log_likelihood)

    @property
    @quietly
    def bic(self) -> Floats:
        return np.log(self.likelihood_rows) * self.parameter_count - 2 * self.log_likelihood

    @property
    def likelihood_rows(self) -> Integers:
        return self.nobs

    @property
    @abstractmethod
    def deviance(self) -> Floats: ...

    @property
    @abstractmethod
    def dispersion(self) -> Floats: ...

    @property
    @abstractmethod
    def df_test(self) -> Floats:
        """The degrees of freedom of the dispersion: infinite where it is fixed."""

    @property
    @abstractmethod
    def log_likelihood(self) -> Floats: ...

    @property
    @abstractmethod
    def parameter_count(self) -> Integers: ...

    @abstractmethod
    def row_statistics(self, request: Request) -> RowStatistics:
        """Return a function that holds no rows, so that it can be sent to workers."""

    @abstractmethod
    def refit(self, sample: Sample) -> Self:
        """Fit the same kind of model to another sample."""

    @abstractmethod
    def submodels(self, items: Integers, free: Booleans) -> tuple[Floats, Integers]:
        """Return the deviance and rank of problem `items[i]` with only the columns `free[i]`."""

    @property
    def held_parameters(self) -> dict[str, Floats]:
        """Estimates that submodels keep, by name. Whole fits that differ in them are compared by
        their likelihoods."""
        return {}

    @property
    def compares_likelihoods(self) -> bool:
        return bool(self.held_parameters)

    def check_f_test(self) -> None:
        """Warn or refuse if an F test doesn't suit the model."""
        return

    @property
    def residual_squares(self) -> Floats:
        """The sum of squared Pearson residuals."""
        return self.deviance

    def likelihood_ratio(self, change: Floats) -> Floats:
        """Return the statistic of a rise in deviance from this model's, shaped (problems, any)."""
        return change / self.dispersion[:, None]

    def information(self, k: float) -> Floats:
        """Return R's `extractAIC`, with the penalty `k` for each coefficient."""
        return self.aic + (k - 2) * self.solution.rank

    def fit_statistics(self) -> dict[str, Any]:
        """Return the columns with which `glance` ends."""
        likelihood = {"logLik": self.log_likelihood, "AIC": self.aic, "BIC": self.bic}
        counts = {"df.residual": self.df_residual, "nobs": self.nobs}
        return likelihood | {"deviance": self.deviance} | counts

    def troubles(self) -> Iterator[Trouble]:
        empty = "No complete rows with a positive weight are left. Check for missing values."
        yield Trouble(self.nobs == 0, "no usable rows", lambda: empty, None)
        if not self.solution.kept.all():
            yield aliasing(self.names, self.aliased)

    def arbitrary_directions(self) -> Floats | None:
        return aliases(self.r, self.solution) if self.aliased.any() else None

    def column_lengths(self) -> Floats:
        lengths = norms(self.r[:, :, :-1], axis=1)
        return np.where(lengths > 0, lengths, np.sqrt(self.nobs)[:, None])

    def predictor(self, request: Request) -> Predict:
        statistics, unfitted = self.row_statistics(request), self.unfitted
        directions = None if request.training else self.arbitrary_directions()
        directions = None if directions is None else directions.swapaxes(1, 2)

        def on_tile(tile: Tile) -> dict[str, Any]:
            columns: dict[str, Any] = statistics(tile)
            if unfitted[tile.items].any():
                columns = {n: np.where(tile.each(unfitted), np.nan, v) for n, v in columns.items()}
            if directions is not None:
                own = directions[tile.items]
                moved = np.abs(product(own, tile.x)) > 1e-6 * product(np.abs(own), np.abs(tile.x))
                columns["arbitrary"] = moved.any(axis=1) & ~tile.each(unfitted)
            return columns

        work = statistics if directions is None and not unfitted.any() else on_tile

        def predict(binding: Binding) -> dict[str, Any]:
            columns = binding.tiles.collect(work)
            if directions is not None:
                warn_of_arbitrary(columns.pop("arbitrary"))
            return columns

        return predict


class MeanBatch(Batch):
    """A batch with one linear predictor, and so with residuals and leverage."""

    @abstractmethod
    def residuals(self) -> RowStatistics:
        """Return a function that gives R's four types by name."""

    @abstractmethod
    def working(self) -> Residuals:
        """Return a function that gives the weighted working residuals and the working weights."""

    @property
    def plain_columns(self) -> dict[str, int]:
        design, terms = self.design, self.design.terms
        uses = [[terms.variables[i].label for i in term.variables] for term in terms.terms]
        readers = Counter(
            name for own in [*uses, design.offsets] for name in design.columns_of(own)
        )
        alone = {term: own[0] for term, own in enumerate(uses, 1) if len(own) == 1}
        return {
            read[0]: int(np.argmax(self.assign == term))
            for term, label in alone.items()
            if isinstance(design.variables[label].node, Name) or label in self.design.levels
            if len(read := design.columns_of([label])) == 1 and readers[read[0]] == 1
        }

    def scores(self, power: float) -> Scores:
        working, is_perfect = self.working(), self.deviance == 0

        def residuals(tile: Tile) -> tuple[Floats, Floats | None]:
            values, weights = working(tile)
            values[is_perfect[tile.items]] = 0  # Those of a perfect fit are only rounding.
            return values, weights

        return Scores(residuals, self.solution.root, power)

    def diagnostic_constants(self) -> dict[str, Any]:
        """Return what `diagnostics` needs to know of each problem."""
        slack = leverage_slack(condition(self.r, self.solution))
        counts = {"df_residual": self.df_residual, "rank": self.solution.rank}
        return {"deviance": self.deviance, "dispersion": self.dispersion, "slack": slack} | counts

    def influence(self) -> RowStatistics:
        """Return a function that gives one problem's measures of influence."""
        constants, residuals, working = (
            self.diagnostic_constants(),
            self.residuals(),
            self.working(),
        )
        solution, has_dispersion = self.solution, bool(np.isfinite(self.df_test[0]))
        kept, errors = solution.kept[0], solution.unscaled_errors[0]
        names = [f".dfbetas_{name}" for name in self.names[0, kept]]

        def measures(tile: Tile) -> dict[str, Floats]:
            kinds, (_, weights) = residuals(tile), working(tile)
            basis = tile.times(solution.root.swapaxes(1, 2))
            hat = multiply(np.einsum("gkm,gkm->gm", basis, basis), weights)
            own = {name: tile.each(values) for name, values in constants.items()}
            found = diagnostics(hat, kinds["deviance"], weights=tile.weights, **own)
            columns, moves = deletion_effects(
                found, kinds["deviance"], kinds["pearson"], own, has_dispersion
            )
            moves = multiply(moves, None if weights is None else np.sqrt(weights))
            shifts = product(solution.root[:, kept] / errors[kept, None], basis) * moves[:, None]
            return columns | dict(zip(names, shifts.swapaxes(0, 1), strict=True))

        return measures

    def perfect_fits(self) -> Iterator[Trouble]:
        """Without residuals there is no dispersion to estimate."""
        yield Trouble(
            self.df_residual == 0,
            "no residual degrees of freedom",
            lambda: "The model has a coefficient for every row, so errors and tests are NaN.",
            PerfectFitWarning,
        )
        yield Trouble(
            self.is_perfect & (self.df_residual > 0),
            "a perfect fit",
            lambda: "The fit is perfect, so its standard errors, tests and influence mean nothing.",
            PerfectFitWarning,
        )

    @property
    def is_perfect(self) -> Booleans:
        return self.deviance == 0
