"""Refit a model on resamples of its rows."""

from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import check_level, strict
from broompy.display import Display
from broompy.frames.tables import table
from broompy.frames.typing import Floats
from broompy.generics import stack
from broompy.models.binding import bind_training
from broompy.models.fit import Fit
from broompy.models.many import FitCollection
from broompy.models.regression import RegressionFit
from broompy.models.sample import MemorySample, check_batch_size
from broompy.numerics.layout import Layout, Resampling
from broompy.numerics.least_squares import aliases
from broompy.numerics.tiles import Tiles


@dataclass(frozen=True, eq=False, kw_only=True)
class Resamples(MemorySample):
    """The rows of one sample, drawn `times` times over."""

    draws: Resampling
    times: int

    def check_rows_are_data(self, wanted: str) -> None:
        raise TypeError(f"{wanted} doesn't apply to resamples, which were drawn row by row.")

    @cached_property
    def rows(self) -> Tiles:
        size = len(self.draws.population)
        layout = Layout(np.arange(self.times) * size, np.full(self.times, size), self.draws)
        return self.binding.tiles.with_layout(layout)

    def take(self, item: int) -> MemorySample:
        size = len(self.draws.population)
        frame = self.binding.model_frame.scope.frame.take(
            self.draws.draw(np.array([item * size]), size)[0]
        )
        return MemorySample(
            self.design,
            self.read_response,
            None,
            bind_training(self.design, self.read_response, frame, None),
        )


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(FitCollection):
    """One fit per resample, keyed by `replicate` from 1, and the `original` fit."""

    original: Fit[Any] = field(kw_only=True)

    @strict
    def conf_int(self, *, conf_level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """Return each term's original estimate, bootstrap standard error and percentile limits.

        `times` counts the resamples in which the term could be estimated. The others are left
        out: without some level, a coefficient is missing or means something else.
        """
        tail = (1 - check_level(conf_level)) / 2
        draws = pd.DataFrame(self._comparable_estimates())
        low, high = draws.quantile([tail, 1 - tail]).to_numpy()
        scale = np.exp if exponentiate else np.positive
        return table(
            {
                "term": self._model.names[0].tolist(),
                "estimate": scale(self.original._model.estimates[0]),
                "std.error": draws.std().to_numpy(),
                "conf.low": scale(low),
                "conf.high": scale(high),
                "times": draws.count().to_numpy(),
            }
        )

    def augment(self, *args: Any, **options: Any) -> pd.DataFrame:
        """Each resample's own rows, or every row of `newdata` once per resample."""
        return stack(
            self._keys, (fit.augment(*args, **options) for fit in self.values()), keep_index=True
        )

    def _comparable_estimates(self) -> Floats:
        batch, estimates = self._model, self._model.estimates
        lost = self.original._model.solution.kept & ~batch.solution.kept
        if (deficient := lost.any(axis=1)).any():
            directions = aliases(batch.r[deficient], batch.solution.take(deficient))
            shifted = (directions * lost[deficient, None, :]).any(axis=2)
            estimates[deficient] = np.where(shifted, np.nan, estimates[deficient])
        return estimates

    def _display(self) -> Display:
        title = f"{len(self):,} bootstrap fits of {self.original.formula}"
        return Display(title, self.conf_int(), ["95% percentile intervals."])


@strict
def bootstrap(fit: Fit[Any], times: int = 1000, *, seed: int | None = None) -> Bootstrap:
    """Refit an `lm` or `glm` on `times` resamples of its rows, drawn with replacement.

    Every resample keeps the original levels, centres and knots, so that a term means the same
    in all of them. `tidy` and `glance` stack the fits, and `.conf_int()` gives percentile limits.

    Examples
    --------
    >>> from broompy import datasets, lm
    >>> fits = bootstrap(lm("mpg ~ wt", datasets.mtcars()), times=200, seed=1)
    >>> fits.conf_int().columns.tolist()
    ['term', 'estimate', 'std.error', 'conf.low', 'conf.high', 'times']
    """
    if not isinstance(fit, RegressionFit):
        raise TypeError(f"`bootstrap` takes one fit from `lm` or `glm`, not {type(fit).__name__}.")
    if not isinstance(times, Integral) or times < 1:
        raise ValueError(f"`times` must be a positive whole number, not {times!r}.")
    sample = fit._model.sample
    binding = sample.in_memory("`bootstrap`")
    check_batch_size(sample.design, times)
    evaluated = binding.model_frame
    population = evaluated.on_kept_rows(np.arange(len(evaluated.scope.frame)))
    if "weights" in binding.tiles.vectors:
        population = population[binding.tiles.vectors["weights"][population] > 0]
    draws = Resampling(int(np.random.default_rng(seed).integers(2**63)), population)
    batch = fit._model.refit(
        Resamples(
            sample.design,
            sample.read_response,
            table({"replicate": np.arange(1, times + 1)}),
            binding,
            draws=draws,
            times=times,
        )
    )
    batch.report()
    return Bootstrap(batch, fit._fitter, _fit_class=type(fit), original=fit)
