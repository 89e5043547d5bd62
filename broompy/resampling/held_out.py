"""One model's predictions for the test rows of every fold, and what went wrong on the way."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing, plural
from broompy.conditions import collected_warnings, quietly
from broompy.frames.columns import unsorted_factor
from broompy.frames.levels import Factor
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.models.responses import PREDICTED, probability_names
from broompy.models.scales import Scale
from broompy.parallel import with_progress
from broompy.resampling.batched_folds import predict_folds
from broompy.resampling.learners import PREDICTION, Learner, Predictions, Updater
from broompy.resampling.splits import Folds
from broompy.resampling.truth import Truth

MOST_COMPLAINTS = 3


@dataclass(frozen=True)
class HeldOut:
    """`columns` predict the data's `rows`, each by the fold in `owners`. A class is its code."""

    truth: Truth
    rows: Integers
    owners: Integers
    columns: dict[str, Floats]
    complaints: tuple[str, ...] = ()

    @property
    def is_predicted(self) -> Booleans:
        return ~np.isnan(self.columns[PREDICTED if self.truth.has_classes else PREDICTION])

    @cached_property
    def is_scored(self) -> Booleans:
        return self.is_predicted & self.truth.is_known(self.rows)

    def only(self, chosen: Booleans) -> "HeldOut":
        if chosen.all():
            return self
        columns = {name: values[chosen] for name, values in self.columns.items()}
        return replace(self, rows=self.rows[chosen], owners=self.owners[chosen], columns=columns)

    @quietly
    def undone(self, frame: pd.DataFrame, scale: Scale) -> "HeldOut":
        """Turn predictions of a transformed response back to its own scale."""
        columns = {PREDICTION: scale.undo(self.columns[PREDICTION])[0]}
        return replace(self, truth=self.truth.undone(frame, scale), columns=columns)

    def labelled(self) -> tuple[dict[str, Any], Any]:
        """Return new arrays of the predictions and the truth, with classes as Categoricals."""
        values, columns = self.truth.values, {n: v.copy() for n, v in self.columns.items()}
        if not isinstance(values, Factor):
            return columns, values.take(self.rows)
        dtype = pd.CategoricalDtype(pd.Index(list(values.levels)), values.ordered)
        predicted, truth = (
            pd.Categorical.from_codes(codes, dtype=dtype)
            for codes in (np.fmax(columns[PREDICTED], -1).astype(int), values.codes[self.rows])
        )
        return columns | {PREDICTED: predicted}, truth


def hold_out(learner: Learner, folds: Folds) -> HeldOut:
    """Predict every fold. One that fails is NaN, unless all do."""
    (rows, owners), names = folds._held_out, folds._names
    batched = predict_folds(learner, folds) if isinstance(learner, Updater) else None
    columns, is_done = batched or ({}, np.zeros(len(folds), bool))
    columns, errors = _coded(columns, learner.truth), {}
    troubled: dict[str, list[str]] = {}
    pending = np.flatnonzero(~is_done).tolist()
    for fold in with_progress(pending, "Folds", len(pending)):
        slots = slice(*np.searchsorted(owners, [fold, fold + 1]))
        with collected_warnings() as messages:
            try:
                own = _coded(learner.predict(*folds._positions(fold)), learner.truth)
            except Exception as error:  # Another library, or a user's function, may raise anything.
                own, errors[fold] = {}, error
                kind = "" if isinstance(error, ValueError) else f"{type(error).__name__}: "
                messages = [f"No fit. {kind}{error}"]
        for name in own | columns:
            if name not in columns:
                columns[name] = np.full(len(rows), np.nan)
            columns[name][slots] = own.get(name, np.nan)
        for message in messages[:1]:
            troubled.setdefault(message.partition("\n")[0], []).append(names[fold])
    if len(errors) == len(folds):
        raise errors[0]
    assert learner.truth is not None
    held = HeldOut(learner.truth, rows, owners, columns)
    held = held if held.truth.chosen is None else held.only(held.truth.chosen[rows])
    complaints = [f"In {listing(at, form='{}')}: {why}" for why, at in troubled.items()]
    complaints = complaints[:MOST_COMPLAINTS]
    if errors:
        complaints.insert(0, f"{len(errors):,} of {len(folds):,} folds failed, and are left out.")
    if not (is_predicted := held.is_predicted).all():
        lost = ~is_predicted & held.truth.is_known(held.rows) & ~np.isin(held.owners, [*errors])
        complaints += _about_lost(held.only(lost), learner, folds) if lost.any() else []
    return replace(_with_classes_in_use(held), complaints=tuple(complaints))


def _coded(columns: Predictions, truth: Truth | None) -> dict[str, Floats]:
    coded = {n: np.require(v, float, "W") for n, v in columns.items() if n != PREDICTED}
    if PREDICTED not in columns:
        return coded
    classes: Any = truth and truth.values
    predicted = unsorted_factor(pd.Series(columns[PREDICTED]))
    codes = predicted.with_levels(classes.levels).codes
    if len(strangers := np.unique(predicted.codes[(codes < 0) & (predicted.codes >= 0)])):
        raise ValueError(
            f"The model predicts {listing(predicted.levels[i] for i in strangers)}, but the "
            f"response's classes are {listing(classes.levels)}."
        )
    return {PREDICTED: np.where(codes < 0, np.nan, codes)} | coded


def _with_classes_in_use(held: HeldOut) -> HeldOut:
    """Drop classes that play no part. A fold that never saw a class gives it no chance."""
    classes = held.truth.values
    if not isinstance(classes, Factor):
        return held
    names, is_predicted = probability_names(classes.levels), held.is_predicted
    predicted = Factor(np.fmax(held.columns[PREDICTED], -1).astype(int), classes.levels)
    seen = np.bincount(np.append(classes.codes[held.rows[is_predicted]], predicted.codes) + 1)
    used = [i for i, name in enumerate(names) if name in held.columns or seen[i + 1 : i + 2].any()]
    levels = [classes.levels[i] for i in used]
    columns = {PREDICTED: np.where(is_predicted, predicted.with_levels(levels).codes, np.nan)}
    for name in [names[i] for i in used if len(held.columns) > 1]:
        columns[name] = np.where(is_predicted, np.nan_to_num(held.columns.get(name, 0.0)), np.nan)
    return replace(
        held, truth=replace(held.truth, values=classes.with_levels(levels)), columns=columns
    )


def _about_lost(lost: HeldOut, learner: Learner, folds: Folds) -> list[str]:
    reasons = listing(dict.fromkeys(_reasons(lost, learner, folds)), form="{}")
    labels = learner.frame.index.take(np.unique(lost.rows))
    count = plural(len(labels), "held-out row")
    count += f" ({len(lost.rows):,} predictions)" * (len(lost.rows) > len(labels))
    return [
        f"{count} could not be predicted, and the metrics leave out such NaN: index "
        f"{listing(labels, form='{}')}.{reasons and f' The cause: {reasons}.'}"
    ]


def _reasons(lost: HeldOut, learner: Learner, folds: Folds) -> Iterator[str]:
    read = [name for name in learner.predictors if name in {*learner.frame} - learner.harmless]
    gaps = learner.frame[read].take(lost.rows).isna()
    rest = lost.only(~gaps.any(axis=1).to_numpy())
    for name in [name for name in read if name in learner.labels]:
        values = unsorted_factor(learner.frame[name])
        for fold in np.unique(rest.owners):
            train = folds._positions(fold)[0]
            train = train[lost.truth.is_known(train)]
            for code in np.setdiff1d(
                values.codes[rest.rows[rest.owners == fold]], values.codes[train]
            ):
                yield f"no training row has `{name}` = {values.levels[code]!r}"
    yield from (f"`{name}` is missing" for name in gaps.columns[gaps.any()])
