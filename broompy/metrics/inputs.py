"""From a call's arguments to columns, and from columns to rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import plural
from broompy.frames.columns import as_factor, as_numbers
from broompy.frames.levels import Factor, Levels, merge_levels
from broompy.frames.sources import as_frame, as_series, column, column_or_values, is_table
from broompy.frames.typing import Floats
from broompy.metrics.classes import Classes, read_labels
from broompy.metrics.rows import Rows
from broompy.parallel import over_columns


@dataclass(frozen=True)
class Request:
    """What a call asks for, each as a column name or as values.

    `scores` lists the probability columns, or holds one matrix of them. `by` names the columns
    that fairness metrics compare.
    """

    truth: Any
    estimate: Any = None
    scores: Sequence[Any] = ()
    weights: Any = None
    by: tuple[str, ...] = ()
    has_classes: bool = False
    event: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.event, Hashable):
            raise TypeError(f"`event` must be one class, not {self.event!r}.")

    def columns(self) -> list[Any]:
        """Return everything that was given."""
        given = [self.truth, self.estimate, *self.scores, self.weights, *self.by]
        return [value for value in given if value is not None]


@dataclass(frozen=True)
class Columns:
    """The request's columns, as numbers or as factors that still have their own levels."""

    truth: Any
    estimate: Any
    scores: Any
    score_names: Sequence[Hashable]
    weights: Floats | None
    by: Sequence[Factor]

    def rows(self, classes: Classes | None, by_levels: Sequence[Levels] = ()) -> Rows:
        """Code the labels by `classes`, which may have been learned from more data than this."""
        if classes is None:
            return Rows(self.truth, self.estimate, weights=self.weights)
        scores = self.scores
        if classes.columns != tuple(range(len(classes.columns))):
            scores = tuple(scores[i] for i in classes.columns)
        # A missing value is a subgroup of its own, the last.
        subgroups = tuple(
            factor.with_levels(levels).codes.astype(np.intp) % (len(levels) + 1)
            for factor, levels in zip(self.by, by_levels, strict=True)
        )
        return Rows(
            classes.encode(self.truth, "truth"),
            None if self.estimate is None else classes.encode(self.estimate, "estimate"),
            scores,
            self.weights,
            n_classes=len(classes),
            subgroups=subgroups,
        )


def is_name(value: Any) -> bool:
    """Whether an argument is a column's label rather than its values."""
    return isinstance(value, str | int | np.integer)


def score_columns(given: Sequence[Any]) -> list[Any]:
    """Open up a list of names or of Series, to give an entry per column or one matrix."""
    if len(given) == 1 and isinstance(given[0], list | tuple | pd.Index):
        if not len(given[0]):
            return [np.empty(0)]
        if isinstance(given[0][0], str | pd.Series):
            return list(given[0])
        if isinstance(given[0][0], list | tuple | np.ndarray):
            return [_as_matrix(given[0])]
    return list(given)


def _as_matrix(scores: Any) -> Floats:
    try:
        return np.asarray(scores, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(
            "The probabilities must be numbers, with one for each class in every row."
        ) from None


def read_columns(frame: pd.DataFrame | None, request: Request) -> Columns:
    """Look up and check every column of a request. Without a frame, they must all be values."""
    finder = Finder(frame)
    found = [finder.find(request.truth, "truth")]
    if request.estimate is not None:
        found.append(finder.find(request.estimate, "estimate"))
    read: list[Any]
    if request.has_classes:
        read = over_columns(lambda each: read_labels(*each), found, len(found[0][0]))
    else:
        read = [as_numbers(*each) for each in found]
    truth, estimate = read if len(read) == 2 else (read[0], None)
    weights = None
    if request.weights is not None:
        weights = _checked_weights(*finder.find(request.weights, "case_weights"))
    by = [as_factor(finder.find(name, "by")[0]) for name in request.by]
    return Columns(truth, estimate, *_read_scores(finder, request.scores), weights, by)


def _read_scores(finder: "Finder", given: Sequence[Any]) -> tuple[Any, list[Hashable]]:
    if len(given) == 1 and is_table(given[0]):
        given = [values for _, values in as_frame(given[0], argument="estimate").items()]
    elif len(given) == 1 and isinstance(given[0], np.ndarray) and given[0].ndim == 2:
        finder.check_length(len(given[0]), "estimate")
        return _as_matrix(given[0]).T, [None] * given[0].shape[1]
    found = [finder.find(value, "estimate") for value in given]
    names = [values.name for values, _ in found]
    if ".pred_class" in names and len(names) > 2:
        raise ValueError("`.pred_class` is the predicted class. Leave it out of the probabilities.")
    return tuple(as_numbers(values, values.name or name) for values, name in found), names


def _checked_weights(values: pd.Series, name: object) -> Floats:
    weights = as_numbers(values, name)
    for extreme in (np.fmin.reduce(weights, initial=0), np.fmax.reduce(weights, initial=0)):
        if not 0 <= extreme < np.inf:
            raise ValueError(
                f"Case weights must be finite and not negative, but `{name}` has {extreme:g}."
            )
    return weights


class Finder:
    """Finds columns, and makes sure that they all describe the same rows."""

    def __init__(self, frame: pd.DataFrame | None) -> None:
        self._frame = frame
        self._length = None if frame is None else len(frame)
        self._indexed: tuple[str, pd.Index] | None = None

    def find(self, value: Any, argument: str) -> tuple[pd.Series, object]:
        """Return the column, and what a message should call it."""
        if self._frame is not None:
            if is_name(value):
                return column(self._frame, value), value
            return column_or_values(self._frame, value, argument), argument
        if is_name(value):
            raise TypeError(
                f"`{argument}` is the column name {value!r}, but there is no data to look in. "
                "Pass the frame first, or pass the column's values."
            )
        values = as_series(value, argument)
        self.check_length(len(values), argument)
        if isinstance(value, pd.Series):
            first, index = self._indexed = self._indexed or (argument, value.index)
            if not value.index.equals(index):
                raise ValueError(
                    f"The indexes of `{first}` and `{argument}` differ. Align them with "
                    "`.reindex()`, or pass `.to_numpy()` to match rows by position."
                )
        return values, argument

    def check_length(self, length: int, argument: str) -> None:
        """Refuse a length other than that of the truth."""
        if self._length is None:
            self._length = length
        if length != self._length:
            raise ValueError(
                f"`truth` has {plural(self._length, 'value')} but `{argument}` has {length:,}. "
                "They must have the same length."
            )


def levels_only(factor: Factor) -> Factor:
    """Return a factor without its rows, small enough to send from a partition."""
    return replace(factor, codes=np.empty(0, dtype=np.int8))


def merge_factors(first: Factor, second: Factor) -> Factor:
    """Unite the levels that two partitions show."""
    levels = merge_levels([first.levels, second.levels])
    ordered, declared = first.ordered or second.ordered, first.declared or second.declared
    return Factor(first.codes, levels, ordered, declared)
