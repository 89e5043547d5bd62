"""From a call's arguments to columns, and from columns to rows."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from broompy.arguments import plural
from broompy.frames.columns import as_factor, as_numbers
from broompy.frames.levels import Factor, Levels
from broompy.frames.tables import (
    as_frame,
    as_series,
    column,
    column_or_values,
    is_table,
    modelled_levels,
)
from broompy.frames.text_checks import check_spellings, warn_of_lost_labels
from broompy.frames.typing import ColumnLike, Data, Floats, Grouped, Integers
from broompy.metrics.engine.class_labels import read_labels
from broompy.metrics.engine.classes import FITTED, ClassSet, learn_classes
from broompy.metrics.engine.count_tables import ClassCounts, read_counts
from broompy.metrics.engine.scored_rows import ScoredRows
from broompy.parallel import over_columns

MetricValues: TypeAlias = ColumnLike | pd.DataFrame
NameOrValues: TypeAlias = str | int | MetricValues | None
# A call that leaves out the data starts with the true values, or has only a table of counts.
MetricData: TypeAlias = Data | Grouped | ColumnLike | ClassCounts | None


@dataclass(frozen=True)
class MetricRequest:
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


def request_of(
    kinds: Collection[str], positional: Sequence[Any], estimate: Any, **others: Any
) -> tuple[Any, MetricRequest]:
    """Share out a call's arguments between the data, truth, estimate and probabilities."""
    data, truth, columns = split_arguments(*positional)
    if kinds == {"class"} and estimate is None and not columns and (data is None or truth is None):
        data, truth = read_counts(truth if data is None else data), None
    elif isinstance(data, ClassCounts):
        raise TypeError("A confusion matrix has only counts: give it alone, to a class metric.")
    elif truth is None or (estimate is None and not columns):
        raise TypeError("Give `truth` and `estimate`, as column names or as values.")
    elif kinds == {"probability"}:
        columns, estimate = columns or [estimate], None
    elif estimate is None:
        estimate, *columns = columns
    if columns and "probability" not in kinds:
        raise TypeError("There is one `estimate` column, and options must be named.")
    if "probability" in kinds and not columns:
        raise TypeError(
            "Give the probability columns after `truth`, and any predicted class as "
            '`estimate=`: for example `(data, "y", ".pred_yes", estimate=".pred_class")`.'
        )
    scores, has_classes = score_columns(columns), kinds != {"numeric"}
    return data, MetricRequest(truth, estimate, scores, has_classes=has_classes, **others)


def split_arguments(data: Any, truth: Any, *columns: Any) -> tuple[Any, Any, list[Any]]:
    """Return the data, the truth and the later columns, of a call that may leave out the data."""
    is_data = (
        isinstance(data, DataFrameGroupBy | SeriesGroupBy | ClassCounts)
        or is_table(data)
        or type(data).__module__.startswith(("dask", "pyarrow._dataset"))
    )
    if data is None or is_data or is_name(truth):
        return data, truth, list(columns)
    return None, data, list(columns) if truth is None else [truth, *columns]


@dataclass(frozen=True)
class ReadColumns:
    """The request's columns, as numbers or as factors that still have their own levels.

    `modelled` is what `augment` noted of the truth, as `learn_classes` takes it.
    """

    truth: Any
    estimate: Any
    scores: Any
    score_names: Sequence[Hashable]
    weights: Floats | None
    by: Sequence[Factor]
    modelled: str | None

    def gaps(self) -> Integers:
        """Return how many true classes are missing, and of how many."""
        return np.array([np.count_nonzero(self.truth.codes < 0), len(self.truth)])

    def classes(self, request: MetricRequest, gaps: Integers) -> ClassSet:
        """Learn the classes, with a look for labels that are probably mistyped or lost."""
        given = [
            ("truth", request.truth, self.truth),
            ("estimate", request.estimate, self.estimate),
        ]
        given += zip(request.by, request.by, self.by, strict=True)
        classes = learn_classes(
            self.truth, self.estimate, self.score_names, request.event, self.modelled
        )
        for argument, value, labels in given:
            if labels is not None:
                check_spellings(str(value) if is_name(value) else argument, labels.levels)
        if not self.truth.declared and any(isinstance(c, str) for c in self.truth.levels[:1]):
            warn_of_lost_labels(str(request.truth) if is_name(request.truth) else "truth", *gaps)
        return classes

    def rows(self, classes: ClassSet | None, by_levels: Sequence[Levels] = ()) -> ScoredRows:
        """Code the labels by `classes`, which may have been learned from more data than this."""
        if classes is None:
            return ScoredRows(self.truth, self.estimate, weights=self.weights)
        scores = self.scores
        if classes.columns != tuple(range(len(classes.columns))):
            scores = tuple(scores[i] for i in classes.columns)
        # A missing value is a subgroup of its own, the last.
        subgroups = tuple(
            factor.with_levels(levels).codes.astype(np.intp) % (len(levels) + 1)
            for factor, levels in zip(self.by, by_levels, strict=True)
        )
        return ScoredRows(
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
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The probabilities must be numbers, with one for each class in every row: {error}"
        ) from None


def read_columns(
    frame: pd.DataFrame | None, request: MetricRequest, coded: Mapping[str, Factor] | None = None
) -> ReadColumns:
    """Look up and check every column of a request. Without a frame, they must all be values.

    `coded` holds columns of labels that have been read already.
    """
    finder = Finder(frame)
    read: dict[str, Any] = dict(coded or {})
    given = {"truth": request.truth, "estimate": request.estimate}
    found = {k: finder.find(v, k) for k, v in given.items() if v is not None and k not in read}
    if request.has_classes:
        rows = finder.length or 0
        read |= zip(
            found, over_columns(lambda x: read_labels(*x), found.values(), rows), strict=True
        )
    else:
        read |= {argument: as_numbers(*each) for argument, each in found.items()}
    weights = None
    if request.weights is not None:
        weights = _checked_weights(*finder.find(request.weights, "case_weights"))
    by = [as_factor(finder.find(name, "by")[0]) for name in request.by]
    scores, names, marks = _read_scores(finder, request.scores)
    truth_name = found["truth"][0].name if "truth" in found else request.truth
    modelled = marks.get(str(truth_name), "") if marks else None
    return ReadColumns(read["truth"], read.get("estimate"), scores, names, weights, by, modelled)


def _read_scores(
    finder: "Finder", given: Sequence[Any]
) -> tuple[Any, list[Hashable], Mapping[str, str]]:
    """Return the probabilities, their names, and any marks that `augment` left on `.fitted`."""
    if len(given) == 1 and is_table(given[0]):
        frame = as_frame(given[0], argument="estimate")
        # A frame made from an array has only positions, however much they look like classes.
        is_unnamed = isinstance(frame.columns, pd.RangeIndex)
        given = [values.rename(None) if is_unnamed else values for _, values in frame.items()]
    elif len(given) == 1 and isinstance(given[0], np.ndarray) and given[0].ndim == 2:
        finder.check_length(len(given[0]), "estimate")
        return _as_matrix(given[0]).T, [None] * given[0].shape[1], {}
    found = [finder.find(value, "estimate") for value in given]
    names = [values.name for values, _ in found]
    if ".pred_class" in names and len(names) > 2:
        raise ValueError("`.pred_class` is the predicted class. Leave it out of the probabilities.")
    scores = tuple(as_numbers(values, values.name or name) for values, name in found)
    return scores, names, modelled_levels(found[0][0]) if names == [FITTED] else {}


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
        self.length = None if frame is None else len(frame)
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
        if self.length is None:
            self.length = length
        if length != self.length:
            raise ValueError(
                f"`truth` has {plural(self.length, 'value')} but `{argument}` has {length:,}. "
                "They must have the same length."
            )
