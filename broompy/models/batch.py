"""What linear and generalised fits share. A single fit is a batch of one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from broompy.arguments import check_choice, check_level, listing
from broompy.conditions import (
    AliasedTermWarning,
    BroompyWarning,
    GroupFitWarning,
    quietly,
    warn,
)
from broompy.formula.design import Design
from broompy.frames.groups import name_groups
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.models.binding import Binding
from broompy.models.sample import Sample
from broompy.numerics.influence import leverage_slack
from broompy.numerics.least_squares import Solution, aliases, condition
from broompy.numerics.products import product
from broompy.numerics.tiles import Tile

RowStatistics = Callable[[Tile], dict[str, Floats]]


@dataclass(frozen=True)
class Request:
    """Which per-row results are wanted. `training` rows also get the diagnostics."""

    training: bool
    residuals: bool = True
    se_fit: bool = False
    interval: str | None = None
    conf_level: float = 0.95
    type_predict: str = "link"
    type_residuals: str = "deviance"

    def __post_init__(self) -> None:
        check_level(self.conf_level)
        check_choice("se_fit", self.se_fit, (True, False))
        check_choice("interval", self.interval, (None, "none", "confidence", "prediction"))
        check_choice("type_predict", self.type_predict, ("link", "response"))
        check_choice("type_residuals", self.type_residuals, ("deviance", "pearson"))

    @property
    def has_interval(self) -> bool:
        return self.interval not in (None, "none")


class Trouble(NamedTuple):
    """Something amiss in the problems marked by `where`.

    A collection lists them under `reason`. A single fit gives `advice`, as a warning of this
    `category`, or as an error if there is none.
    """

    where: Booleans
    reason: str
    advice: Callable[[], str]
    category: type[BroompyWarning] | None


@dataclass(frozen=True, eq=False)
class Batch(ABC):
    """Fits of one formula to several sets of rows. `r` holds their factors of [X y]."""

    sample: Sample
    solution: Solution
    r: Floats
    nobs: Integers

    @property
    def design(self) -> Design:
        return self.sample.design

    @property
    def names(self) -> Any:
        return np.broadcast_to(self.design.names, self.solution.kept.shape)

    @cached_property
    def present(self) -> Booleans:
        """Which columns each problem has. A group lacks those of levels that it lacks."""
        return np.not_equal(self.names, None)  # type: ignore[call-overload]

    @property
    def assign(self) -> Integers:
        """Each coefficient's term, counted from 1, with 0 for the intercept."""
        return self.design.assign

    @property
    def aliased(self) -> Booleans:
        return ~self.solution.kept & self.present

    @property
    def unfitted(self) -> Booleans:
        return self.nobs == 0

    @property
    def df_residual(self) -> Integers:
        return np.maximum(self.nobs - self.solution.rank, 0)

    @property
    def estimates(self) -> Floats:
        return np.where(self.solution.kept, self.solution.coefficients, np.nan)

    @property
    def std_errors(self) -> Floats:
        errors = self.solution.unscaled_errors * np.sqrt(self.dispersion)[:, None]
        return np.where(self.solution.kept, errors, np.nan)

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
    def slack(self) -> Floats:
        return leverage_slack(condition(self.r, self.solution))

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
    def limits(self, level: float, method: str | None) -> tuple[Floats, Floats]:
        """Return the coefficients' confidence limits."""

    @abstractmethod
    def row_statistics(self, request: Request) -> RowStatistics:
        """Return a function that holds no rows, so that it can be sent to workers."""

    @abstractmethod
    def refit(self, sample: Sample) -> Self:
        """Fit the same kind of model to another sample."""

    @abstractmethod
    def submodels(self, items: Integers, free: Booleans) -> tuple[Floats, Integers]:
        """Return the deviance and rank of problem `items[i]` with only the columns `free[i]`."""

    @abstractmethod
    def take(self, item: int) -> Self:
        """Return one problem as a batch of its own."""

    def troubles(self) -> Iterator[Trouble]:
        empty = "No complete rows with a positive weight are left. Check for missing values."
        yield Trouble(self.nobs == 0, "no usable rows", lambda: empty, None)
        aliased: Any = self.aliased if not self.solution.kept.all() else None
        if aliased is not None:
            yield Trouble(
                aliased.any(axis=1),
                "coefficients that can't be estimated",
                lambda: (
                    f"These coefficients are NaN, because their columns are combinations of "
                    f"earlier ones: {listing(dict.fromkeys(self.names[aliased]), most=10)}."
                ),
                AliasedTermWarning,
            )

    def report(self) -> None:
        """Warn of every trouble: one by one for a single fit, and all at once for groups."""
        keys, lines = self.sample.keys, []
        named = np.zeros(len(self.nobs), bool)
        for where, reason, advice, category in self.troubles():
            if keys is not None:
                if len(chosen := np.flatnonzero(where & ~named)):
                    lines.append(f"{reason} in {name_groups(keys, chosen)}")
                    named |= where
            elif where.any():
                if category is None:
                    raise ValueError(advice())
                warn(advice(), category)
        if lines:
            summary = f"{named.sum():,} of {len(named):,} fits have NaN or unreliable results"
            warn(f"{summary}: {'; '.join(lines)}.", GroupFitWarning)

    def arbitrary_directions(self) -> Floats:
        """Return the combinations of the design's columns that the data says nothing about."""
        return aliases(self.r, self.solution)

    def predictor(self, request: Request) -> Callable[[Binding], dict[str, Any]]:
        """Return a function from bound rows to per-row results, for the kept rows."""
        statistics, unfitted = self.row_statistics(request), self.unfitted
        is_deficient = not request.training and (self.solution.kept != self.present).any()
        directions = self.arbitrary_directions().swapaxes(1, 2) if is_deficient else None

        def on_tile(tile: Tile) -> dict[str, Any]:
            columns: dict[str, Any] = statistics(tile)
            if unfitted[tile.items].any():
                columns = {n: np.where(tile.each(unfitted), np.nan, v) for n, v in columns.items()}
            if directions is not None:
                own = directions[tile.items]
                moved = np.abs(product(own, tile.x)) > 1e-6 * product(np.abs(own), np.abs(tile.x))
                columns["arbitrary"] = moved.any(axis=1) & ~tile.each(unfitted)
            return columns

        def predict(binding: Binding) -> dict[str, Any]:
            columns = binding.tiles.collect(on_tile)
            if directions is not None and (count := columns.pop("arbitrary").sum()):
                warn(
                    f"The predictions for {count:,} of the new rows depend on coefficients that "
                    "could not be estimated. As in R, those are taken as zero.",
                    AliasedTermWarning,
                )
            return columns

        return predict
