"""Refit a model, or compute a statistic, on resamples of the rows."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from broompy.arguments import check_count, check_level, strict
from broompy.conditions import GroupFitWarning, quietly, warn
from broompy.display import Display
from broompy.frames.groups import with_keys
from broompy.frames.tables import as_frame, is_table, table
from broompy.frames.typing import Floats, FrameLike, Integers
from broompy.models.fit import Fit
from broompy.numerics.distributions import critical_value
from broompy.numerics.percentiles import percentile_limits
from broompy.numerics.random_stream import RStream, Seed, as_stream
from broompy.numerics.resamples import DRAWS_AT_ONCE, Resampling
from broompy.resampling.drawn import Resampled
from broompy.resampling.replicates import (
    BatchedReplicates,
    LoopedReplicates,
    Replicated,
    Replicates,
    for_each_replicate,
    is_coefficient,
    is_grouped,
    read_fit,
    replicate_keys,
)
from broompy.resampling.whole_groups import WholeGroups, has_random_effects
from broompy.results import Collection, Looped

FrameStatistic: TypeAlias = Callable[[pd.DataFrame], ArrayLike | Mapping[str, float] | pd.DataFrame]

# Each pass over the stream of a statistic's draws keeps this many, or this many resamples.
DRAWS_PER_PASS, RESAMPLES_PER_PASS = 2**24, 64


class Bootstrap(Replicates):
    """One fit per resample, keyed by `replicate` from 1, and the `original` fit."""

    @strict
    @quietly
    def conf_int(
        self,
        *,
        conf_level: float = 0.95,
        type: Literal["percentile", "se"] = "percentile",
        exponentiate: bool = False,
    ) -> pd.DataFrame:
        """Return each term's original estimate, bootstrap standard error and limits.

        The limits are percentiles of the resamples, or with `type="se"` the estimate plus and
        minus a normal quantile times the error. `times` counts the resamples in which the term
        could be estimated. The others are left out: without some level, a coefficient is missing
        or means something else.
        """
        level = check_level(conf_level)
        original, values = self._replicated()
        draws = pd.DataFrame(np.where(np.isfinite(values), values, np.nan))
        estimates, errors = original["estimate"].to_numpy(), draws.std().to_numpy()
        if type == "se":
            limits = estimates + np.outer([-1, 1], critical_value(level, np.inf) * errors)
        else:
            limits = self._percentiles(draws, level)
        numbers = np.vstack([estimates, limits])
        if exponentiate:
            numbers = np.where(is_coefficient(original), np.exp(numbers), numbers)
        columns = {"estimate": numbers[0], "std.error": errors}
        columns |= {"conf.low": numbers[1], "conf.high": numbers[2]}
        return original.assign(**columns, times=draws.count().to_numpy())

    def _percentiles(self, draws: pd.DataFrame, level: float) -> Floats:
        return draws.quantile([(1 - level) / 2, (1 + level) / 2]).to_numpy()

    def _display(self) -> Display:
        of = f"fits of {self.original.formula}" if isinstance(self.original, Fit) else "resamples"
        return Display(
            f"{len(self):,} bootstrap {of}", self.conf_int(), ["95% percentile intervals."]
        )


class BatchedBootstrap(Bootstrap, BatchedReplicates):
    """The bootstrap of a linear or generalised linear model."""


class LoopedBootstrap(Bootstrap, LoopedReplicates):
    """The bootstrap of any other model."""


@dataclass(frozen=True, eq=False, repr=False)
class StatisticBootstrap(Bootstrap):
    """The bootstrap of a statistic. `original` and each replicate are a Series of its values."""

    _original: Mapping[str, float]
    _values: Floats

    @classmethod
    def of(
        cls, frame: pd.DataFrame, statistic: FrameStatistic, times: int, stream: RStream
    ) -> Self:
        if not len(frame):
            raise ValueError("The data has no rows to draw from.")
        resamples = _interleaved(stream, len(frame), times)
        first = [next(resamples)]  # A statistic may draw from the same stream, after us.
        original = _named_numbers(statistic(frame.copy()))

        def compute(_: int) -> list[float]:
            rows = first.pop() if first else next(resamples)
            try:
                found = _named_numbers(statistic(frame.take(rows)))
            except (LookupError, ZeroDivisionError) as error:  # A resample may lack a level.
                raise ValueError(f"`statistic` raised {error!r}.") from error
            values = [found.get(name, np.nan) for name in original]
            if not np.isfinite(values).all():
                warn("Some values of the statistic are missing or infinite.", GroupFitWarning)
            return values

        blank, outcomes = [np.nan] * len(original), for_each_replicate(times, compute)
        return cls(
            original, np.array([blank if isinstance(o, ValueError) else o for o in outcomes])
        )

    @property
    def original(self) -> pd.Series:  # type: ignore[override]
        """The statistic of the data itself."""
        return pd.Series(self._original)

    @property
    def _keys(self) -> pd.DataFrame:
        return replicate_keys(len(self._values))

    def _member(self, position: int) -> pd.Series:
        return pd.Series(self._values[position], list(self._original), copy=True)

    @strict
    def tidy(self) -> pd.DataFrame:  # type: ignore[override]
        """Return a row for each replicate and value of the statistic."""
        times, width = self._values.shape
        columns = {"term": list(self._original) * times, "estimate": self._values.flatten()}
        return with_keys(self._keys, np.arange(times).repeat(width), columns)

    def _replicated(self) -> Replicated:
        labelled = {"term": list(self._original), "estimate": list(self._original.values())}
        return Replicated(table(labelled), self._values)

    def _percentiles(self, draws: pd.DataFrame, level: float) -> Floats:
        return percentile_limits(draws.to_numpy(), level)


class GroupedBootstrap(Looped[Bootstrap]):
    """A bootstrap for each of a collection's fits."""

    def conf_int(self, **options: Any) -> pd.DataFrame:
        """Stack each group's intervals, with the keys first."""
        return self._stacked(lambda resamples: resamples.conf_int(**options))

    def _display(self) -> Display:
        title = f"Bootstraps of {len(self):,} fits"
        return Display(title, self.conf_int(), ["95% percentile intervals."])


@overload
def bootstrap(  # type: ignore[overload-overlap]
    fit: Collection[Any], times: int = ..., *, seed: Seed = ...
) -> GroupedBootstrap: ...
@overload
def bootstrap(
    fit: FrameLike, times: int = ..., *, statistic: FrameStatistic, seed: Seed = ...
) -> StatisticBootstrap: ...
@overload
def bootstrap(fit: object, times: int = ..., *, seed: Seed = ...) -> Bootstrap: ...
@strict
def bootstrap(
    fit: object, times: int = 1000, *, statistic: FrameStatistic | None = None, seed: Seed = None
) -> Bootstrap | GroupedBootstrap:
    """Refit a model on `times` resamples of the rows that it used, drawn with replacement.

    Every resample keeps the original centres and knots, so that a term means the same in all of
    them. `tidy`, `glance` and `augment` stack the fits, and `.conf_int()` gives intervals.

    Parameters
    ----------
    fit
        A fit of ours, or a regression from statsmodels. The fits of a groupby are resampled
        each within its group, and a mixed model by whole groups. With `statistic`, a frame.
    statistic
        A function from a frame to a number, to several as a dict, a Series or an array, or to a
        table with `term` and `estimate`.
    seed
        A whole number gives R's resamples: infer's for a fit, and `boot`'s for a statistic.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> fits = bootstrap(lm("mpg ~ wt", datasets.mtcars()), times=200, seed=1)
    >>> fits.conf_int().columns.tolist()
    ['term', 'estimate', 'std.error', 'conf.low', 'conf.high', 'times']
    >>> medians = bootstrap(datasets.mtcars(), 200, statistic=lambda d: d.mpg.median(), seed=1)
    >>> medians.conf_int().estimate.tolist()
    [19.2]
    """
    if callable(times) or is_table(fit) != callable(statistic):
        raise TypeError(
            "Pass a fit alone, or a frame with a function of it, as in "
            "`bootstrap(data, statistic=lambda d: d.x.median())`."
        )
    times, stream = check_count("times", times), as_stream(seed)
    if statistic is not None:
        return StatisticBootstrap.of(as_frame(fit), statistic, times, stream)
    if is_grouped(fit):
        fits: Any = fit
        return GroupedBootstrap.of(
            fits._keys, lambda i: bootstrap(fits._member(i), times, seed=stream)
        )
    try:
        fit, rows, is_batched = read_fit(fit, times, "bootstrap")
    except TypeError as error:
        error.add_note(
            "Any model can be refitted by a function that returns its coefficients, as in "
            '`bootstrap(data, statistic=lambda d: smf.rlm("y ~ x", d).fit().params)`.'
        )
        raise
    if has_random_effects(fit._model):
        return LoopedBootstrap.of(fit, WholeGroups(fit, rows, times, stream), times)
    draws = Resampling(stream, rows, times, replace=True)
    if is_batched:
        return BatchedBootstrap.of(fit, Resampled, draws)
    return LoopedBootstrap.of(fit, functools.partial(_on_resample, fit, draws), times)


def _on_resample(fit: Fit[Any], draws: Resampling, item: int) -> Fit[Any]:
    return fit.update(subset=draws.resample(item))


def _interleaved(stream: RStream, size: int, times: int) -> Iterator[Integers]:
    """Yield `boot`'s resamples: it draws the first row of each, then the second, and so on.

    Only some resamples are held at a time, and the stream is read again for the next ones.
    """
    start, held = stream.bookmark(), max(DRAWS_PER_PASS // size, RESAMPLES_PER_PASS)
    step = max(DRAWS_AT_ONCE // times, 1)
    for first in range(0, times, held):
        source = RStream.at(start) if first else stream
        kept = np.empty((min(held, times - first), size), np.min_scalar_type(size))
        for row in range(0, size, step):
            drawn = source.sample(size, min(step, size - row) * times, replace=True)
            kept[:, row : row + step] = drawn.reshape(-1, times)[:, first : first + held].T
        yield from (line.astype(np.intp) for line in kept)


def _named_numbers(value: Any) -> dict[str, float]:
    if isinstance(value, pd.DataFrame) and {"term", "estimate"} <= set(value.columns):
        value = pd.Series(value["estimate"].array, value["term"])
    try:
        if isinstance(value, Mapping | pd.Series):
            pairs = [(str(name), item) for name, item in value.items()]
        elif np.ndim(value) == 0:
            pairs = [("statistic", value)]
        else:
            pairs = [(f"statistic{i}", item) for i, item in enumerate(np.asarray(value), start=1)]
        numbers = {name: np.nan if item is pd.NA else float(item) for name, item in pairs}
    except (TypeError, ValueError):
        numbers, pairs = {}, []
    if not 0 < len(numbers) == len(pairs):
        raise TypeError(
            "`statistic` must return a number, or numbers with distinct names: a dict, a Series "
            f"such as `fit.params`, or a table with `term` and `estimate`, and not this "
            f"{type(value).__name__}."
        )
    return numbers
