"""What bootstraps and permutations share: many refits of one model, in a batch or in a loop."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from broompy.conditions import GroupFitWarning, collected_warnings, warn
from broompy.frames.tables import as_frame, table
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.generics import stack
from broompy.models.batch import MeanBatch
from broompy.models.binding import NewData
from broompy.models.fit import Fit
from broompy.models.many import FitCollection
from broompy.models.sample import check_batch_size
from broompy.models.verbs import Fitted, as_fit
from broompy.numerics.least_squares import aliases
from broompy.numerics.resamples import Resampling
from broompy.resampling.drawn import Resampled, led_by_keys
from broompy.results import Collection, Looped


class Replicated(NamedTuple):
    """The `original` table of labels and `estimate`, and a line of `values` for each replicate.

    A value is NaN where the term is missing from a replicate, or means something else in it.
    """

    original: pd.DataFrame
    values: Floats


class Replicates(Collection[Any]):
    """One fit per `replicate`, counted from 1, and the `original` fit."""

    original: Any
    if TYPE_CHECKING:  # Every kind has these, with options of its own.
        tidy: Callable[..., pd.DataFrame]
        glance: Callable[..., pd.DataFrame]
        augment: Callable[..., pd.DataFrame]

    @abstractmethod
    def _replicated(self) -> Replicated: ...


@dataclass(frozen=True, eq=False, repr=False)
class BatchedReplicates(FitCollection[Any], Replicates):
    """Refits by the least-squares core, all in one pass."""

    original: Fit[Any] = field(kw_only=True)

    @classmethod
    def of(cls, fit: Fit[Any], kind: type[Resampled], draws: Resampling) -> Self:
        sample = kind.of(fit._model.sample, replicate_keys(draws.times), layout=draws.layout())
        batch = fit._model.refit(sample)
        batch.report()
        return cls(batch, fit._fitter, _fit_class=type(fit), original=fit)

    def augment(  # type: ignore[override]
        self, data: None = None, newdata: NewData | None = None, **options: Any
    ) -> pd.DataFrame:
        """Each replicate's own rows, or every row of `newdata` once for each replicate."""
        if newdata is not None:
            frame = as_frame(newdata, argument="newdata")
            newdata = led_by_keys(self._keys, frame.take(np.tile(np.arange(len(frame)), len(self))))
        return Fitted.augment(self, data, newdata, **options)

    def _replicated(self) -> Replicated:
        batch: Any = self._model
        original, values = self.original._model, batch.estimates
        lost = original.solution.kept & ~batch.solution.kept
        if (deficient := lost.any(axis=1)).any():
            directions = aliases(batch.r[deficient], batch.solution.take(deficient))
            shifted = (directions * lost[deficient, None, :]).any(axis=2)
            values[deficient] = np.where(shifted, np.nan, values[deficient])
        values[batch.unfitted] = np.nan
        labelled = {"term": original.names[0].tolist(), "estimate": original.estimates[0]}
        return Replicated(table(labelled), values)


@dataclass(frozen=True, eq=False, repr=False)
class LoopedReplicates(Replicates):
    """Refits one by one. A fit holds its rows, so only its table is kept, and it is made again."""

    original: Fit[Any]
    _refit: Callable[[int], Fit[Any]]
    _tables: Sequence[pd.DataFrame | ValueError]

    @classmethod
    def of(cls, fit: Fit[Any], refit: Callable[[int], Fit[Any]], times: int) -> Self:
        tables, original = for_each_replicate(times, lambda item: refit(item).tidy()), fit.tidy()
        fitted = (own for own in tables if not isinstance(own, ValueError))
        if count := sum(not _has_terms_of(own, original) for own in fitted):
            warn(
                f"{count:,} of {times:,} replicates lack a level or a class, and intervals leave "
                "them out. Pool rare ones with `fct_lump`.",
                GroupFitWarning,
            )
        return cls(fit, refit, tables)

    @property
    def _keys(self) -> pd.DataFrame:
        return replicate_keys(len(self._tables))

    def _member(self, position: int) -> Fit[Any]:
        with collected_warnings():  # They were given when it was first fitted.
            return self._refit(position)

    def tidy(self, **options: Any) -> pd.DataFrame:
        """Stack each replicate's `tidy` table. One that failed has a row of NaN."""
        return self._stacked(
            lambda i: self._member(i).tidy(**options) if options else self._tables[i]
        )

    def glance(self, **options: Any) -> pd.DataFrame:
        """Stack each replicate's `glance` row."""
        return self._stacked(lambda i: self._member(i).glance(**options))

    def augment(
        self, data: None = None, newdata: NewData | None = None, **options: Any
    ) -> pd.DataFrame:
        """Each replicate's own rows, or every row of `newdata` once for each replicate."""
        fitted = self._fitted()
        tables = (self._member(i).augment(data, newdata, **options) for i in fitted)
        return stack(self._keys.take(fitted), tables, keep_index=True)

    def _fitted(self) -> list[int]:
        return [i for i, outcome in enumerate(self._tables) if not isinstance(outcome, ValueError)]

    def _stacked(self, make: Callable[[int], Any]) -> pd.DataFrame:
        outcomes = [t if isinstance(t, ValueError) else i for i, t in enumerate(self._tables)]
        return Looped(self._keys, outcomes)._stacked(make)  # type: ignore[type-var]

    def _replicated(self) -> Replicated:
        """Where a level is missing, the other terms may have another baseline, so none counts."""
        original = self.original.tidy().loc[:, :"estimate"]
        values = np.full((len(self), len(original)), np.nan)
        for position in self._fitted():
            own: Any = self._tables[position]
            if _has_terms_of(own, original):
                values[position] = own["estimate"]
        expected = is_coefficient(original) & original["estimate"].notna().to_numpy()
        values[(np.isnan(values) & expected).any(axis=1)] = np.nan
        return Replicated(original, values)


def _has_terms_of(tidied: pd.DataFrame, original: pd.DataFrame) -> bool:
    labels = original.columns[: original.columns.tolist().index("estimate")]
    return all(tidied[label].equals(original[label]) for label in labels)


def is_coefficient(tidied: pd.DataFrame) -> Booleans:
    """Mark the rows that aren't a mixed model's standard deviations and correlations."""
    return np.asarray(tidied.get("effect", "fixed") == "fixed")


def replicate_keys(times: int) -> pd.DataFrame:
    return table({"replicate": np.arange(1, times + 1)})


def for_each_replicate(times: int, make: Callable[[int], Any]) -> Sequence[Any]:
    """Return each replicate's result or its ValueError, with one warning for them all."""
    with collected_warnings() as messages:
        outcomes = Looped.of(replicate_keys(times), make)._outcomes
    for message in messages:
        warn(message.replace("groups", "replicates", 1), GroupFitWarning)
    return outcomes


def is_grouped(x: object) -> bool:
    return isinstance(x, Collection) and not isinstance(x, Replicates)


def read_fit(x: object, times: int, purpose: str) -> tuple[Fit[Any], Integers, bool]:
    """Return a fit, the positions of the rows that count in it, and whether it can be batched."""
    fit = None if isinstance(x, Replicates) else as_fit(x, purpose)
    if not isinstance(fit, Fit):
        raise TypeError(f"`{purpose}` takes a fit, not its resamples. Pass their `.original`.")
    binding = fit._model.sample.in_memory(f"`{purpose}`")
    rows = np.arange(len(binding.frame)) if binding.kept is None else binding.kept
    weights = binding.vector("weights")
    if is_batched := isinstance(fit._model, MeanBatch):
        check_batch_size(fit._model.design, times)
    return fit, rows if weights is None else rows[weights > 0], is_batched
