"""The seam for models: the little that a model provides, on which all else is written once."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self, Unpack

import numpy as np
import pandas as pd

from broompy.arguments import check_level, listing
from broompy.conditions import AliasedTermWarning, BroompyWarning, GroupFitWarning, warn
from broompy.formula.design import Design
from broompy.frames.groups import name_groups
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.models.binding import Binding
from broompy.models.covariance import Covariance, CovarianceOptions, chosen_covariance
from broompy.models.sample import Sample
from broompy.numerics.distributions import wald_limits
from broompy.numerics.links import LINKS, Link
from broompy.numerics.sandwich import Scores

ConfMethod = Literal["profile", "wald"]
Interval = Literal["none", "confidence", "prediction"]
Predict = Callable[[Binding], dict[str, Any]]


@dataclass(frozen=True)
class Request:
    """Which per-row results are wanted. `training` rows with `residuals` get the diagnostics.

    None for a type stands for the model's default.
    """

    training: bool
    residuals: bool = True
    se_fit: bool = False
    interval: Interval | None = None
    conf_level: float = 0.95
    type_predict: str | None = None
    type_residuals: str | None = None

    def __post_init__(self) -> None:
        check_level(self.conf_level)

    @property
    def has_interval(self) -> bool:
        return self.interval not in (None, "none")

    @property
    def has_diagnostics(self) -> bool:
        return self.training and self.residuals


class Trouble(NamedTuple):
    """Something amiss in the problems marked by `where`.

    A collection lists them under `reason`. A single fit gives `advice`, as a warning of this
    `category`, or as an error if there is none.
    """

    where: Booleans
    reason: str
    advice: Callable[[], str]
    category: type[BroompyWarning] | None


def aliasing(names: Any, aliased: Booleans) -> Trouble:
    """Name the coefficients that are `aliased`, shaped (problems, coefficients)."""
    return Trouble(
        np.any(aliased, axis=1),
        "coefficients that can't be estimated",
        lambda: (
            "These coefficients are NaN, because their columns are combinations of earlier "
            f"ones: {listing(dict.fromkeys(names[aliased]), most=10)}."
        ),
        AliasedTermWarning,
    )


def warn_of_arbitrary(rows: Booleans) -> None:
    """Warn of new `rows` whose predictions move with an aliased coefficient."""
    if count := rows.sum():
        warn(
            f"The predictions for {count:,} of the new rows depend on coefficients that could "
            "not be estimated. As in R, those are taken as zero.",
            AliasedTermWarning,
        )


class Linearised(NamedTuple):
    """One model's linear predictors on some rows, and their gradient in the coefficients.

    `values` is shaped (predictors, rows) and `gradient` (rows, columns). Most models have one
    predictor. Where there are more, each has a coefficient for every column.
    """

    values: Floats
    gradient: Floats


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """One formula fitted to one problem, or to several: groups or resamples.

    Every array has the problems on its first axis. A model that can't be batched has one.
    """

    sample: Sample
    # A covariance to use in place of the model's own.
    stated: Covariance | None = field(default=None, kw_only=True)

    # Least squares has sums of squares, and t and F tests under any covariance.
    is_least_squares: ClassVar[bool] = False

    # What every model provides.

    @property
    @abstractmethod
    def estimates(self) -> Floats:
        """The coefficients, with NaN for those that can't be estimated."""

    @property
    @abstractmethod
    def own_covariance(self) -> Covariance:
        """Their covariance under the model's assumptions, with its degrees of freedom."""

    @property
    @abstractmethod
    def df_residual(self) -> Integers: ...

    @property
    @abstractmethod
    def kind(self) -> str:
        """What messages call the model, such as "linear". Only models of one kind are compared."""

    @abstractmethod
    def statistics(self) -> dict[str, Any]:
        """Return `glance`'s columns."""

    @abstractmethod
    def predictor(self, request: Request) -> Predict:
        """Return a function from bound rows to `augment`'s columns. It must hold no rows."""

    # What a model may provide.

    def degrees_of_freedom(self, combinations: Floats) -> Floats:
        """Return them for each row of `combinations` of one problem's coefficients."""
        return np.full(len(combinations), self.covariance.df[0])

    def joint_degrees_of_freedom(self, combinations: Floats) -> float:
        """Return the denominator's for one F test of them all. Infinity asks for chi-squared."""
        return float(self.covariance.df[0])

    def own_limits(self, level: float, method: ConfMethod | None) -> tuple[Floats, Floats]:
        """Return the coefficients' confidence limits under the model's own covariance."""
        if method == "profile":
            raise ValueError('This model has Wald limits only. Use `conf_method="wald"`.')
        return self.wald_limits(level)

    def linearise(self, frame: pd.DataFrame) -> Linearised:
        """Code complete new rows for one problem."""
        binding = self.sample.new_rows()(frame)
        if binding.kept is not None:
            raise ValueError(
                f"The terms of `{self.formula}` are undefined at some of these values: "
                f"{frame.drop(index=frame.index[binding.kept]).head(1).to_dict('records')}."
            )
        matrix, offset = binding.matrix(), binding.vector("offset")
        values = np.nan_to_num(self.estimates[0]).reshape(-1, matrix.shape[1]) @ matrix.T
        return Linearised(values if offset is None else values + offset, matrix)

    @property
    def link(self) -> Link:
        return LINKS["identity"]

    @property
    def outcomes(self) -> list[str]:
        """The labels of the outcomes, if the model has a mean for each of several."""
        return []

    def means(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the means, shaped (outcomes, rows), and slopes (outcomes, predictors, rows)."""
        mean, slope = self.link.inverse(values)
        return mean, slope[None]

    @property
    def inputs(self) -> dict[str, bool]:
        """The data's columns that the terms read, and for each whether they read it as levels."""
        design, levels = self.design, self.design.levels
        factors = [
            n for n in design.predictors if n in levels and levels[n].levels != (False, True)
        ]
        as_levels = design.columns_of(factors)
        return {name: name in as_levels for name in design.columns_of(design.predictors)}

    def arbitrary_directions(self) -> Floats | None:
        """Return, as columns, the combinations of the design's columns that the data says nothing
        about, or None if there are none."""
        return None

    def column_lengths(self) -> Floats:
        """Return the size of each column of the design, on which rounding is judged."""
        return np.ones(self.estimates.shape)

    @property
    def conditions(self) -> list[str]:
        """Further columns that `linearise` reads if present, like a mixed model's groups."""
        return []

    @property
    def plain_columns(self) -> dict[str, int]:
        """The inputs that are alone in one term and in no other, with their first column."""
        return {}

    def scores(self, power: float) -> Scores:
        """Return what robust covariances are made from."""
        raise TypeError(
            "This model has no robust covariance. Leave `vcov` and `cluster` out, or pass a matrix."
        )

    def successes(self) -> dict[str, str]:
        """Map columns of outcomes to the label of the one that `.fitted` rises with."""
        return {}

    def take(self, item: int) -> Self:
        """Return one problem as a model of its own."""
        return self

    def troubles(self) -> Iterator[Trouble]:
        return iter(())

    @property
    def nobs(self) -> Integers:
        return self.sample.sizes

    @property
    def formula(self) -> str:
        return self.design.terms.formula

    @property
    def names(self) -> Any:
        """The coefficients' names, with None where a group lacks the column."""
        return np.broadcast_to(self.design.names, self.estimates.shape)

    def split_names(self) -> tuple[Any, Any]:
        """Return each coefficient's variables, and apart from them its levels."""
        return self.design.split_names()

    @property
    def modelled(self) -> str | None:
        """The level that is modelled, if tables must name it because R would model another."""
        return None

    @property
    def labels(self) -> dict[str, Any]:
        """Columns like `names` that come before them, to tell apart coefficients of one name."""
        return {}

    @property
    def assign(self) -> Integers:
        """Each coefficient's term, counted from 1, with 0 for the intercept."""
        return self.design.assign

    # What every model gets.

    @property
    def design(self) -> Design:
        return self.sample.design

    @cached_property
    def present(self) -> Booleans:
        """Which coefficients each problem has. A group lacks those of levels that it lacks."""
        return np.not_equal(self.names, None)  # type: ignore[call-overload]

    @property
    def covariance(self) -> Covariance:
        return self.stated or self.own_covariance

    @property
    def std_errors(self) -> Floats:
        return np.where(np.isnan(self.estimates), np.nan, self.covariance.errors())

    @property
    def df_tests(self) -> Floats:
        """The degrees of freedom of each coefficient's test."""
        return np.broadcast_to(self.covariance.df[:, None], self.present.shape)

    def with_covariance(self, **options: Unpack[CovarianceOptions]) -> Self:
        """Return the same fit, whose errors, tests and intervals use the covariance asked for."""
        if all(value is None for value in options.values()):
            return self
        return self._with("stated", chosen_covariance(self, **options))

    def without_rows(self) -> Self:
        """Return the model in a form that can be sent to the workers that hold its partitions."""
        return self._with("sample", self.sample.without_rows())

    def _with(self, name: str, value: object) -> Self:
        other = copy.copy(self)  # Unlike `replace`, this keeps what has been computed.
        object.__setattr__(other, name, value)
        return other

    def limits(self, level: float, method: ConfMethod | None) -> tuple[Floats, Floats]:
        if self.stated is None:
            return self.own_limits(level, method)
        if method == "profile":
            raise ValueError("Robust errors give Wald limits only. Leave `conf_method` out.")
        return self.wald_limits(level)

    def wald_limits(self, level: float) -> tuple[Floats, Floats]:
        estimates, errors, df = self.estimates, self.std_errors, self.df_tests
        low, high = wald_limits(estimates.reshape(-1, 1), errors.reshape(-1, 1), level, df.ravel())
        return low.reshape(df.shape), high.reshape(df.shape)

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
