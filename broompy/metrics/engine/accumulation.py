"""Where the rows come from: memory, partitions, or a table of counts."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from broompy.arguments import listing
from broompy.conditions import quietly
from broompy.frames.arrow import as_arrow
from broompy.frames.groups import Groups, find_groups, split_groupby
from broompy.frames.levels import Factor, Levels, merge_levels
from broompy.frames.partitions import Partitions, as_partitions
from broompy.frames.tables import as_frame, is_table
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.metrics.engine.arithmetic import Task
from broompy.metrics.engine.class_labels import check_class_count, short_labels
from broompy.metrics.engine.classes import ClassSet
from broompy.metrics.engine.count_tables import ClassCounts
from broompy.metrics.engine.mergeable import Moments, Statistic
from broompy.metrics.engine.request import MetricRequest, is_name, read_columns
from broompy.metrics.engine.scored_rows import BLOCK_ROWS, ScoredRows
from broompy.parallel import in_threads, over_columns

BLOCK_SCORES = 2**19
THREADED_ROWS = 2**20
MOST_CELLS = 200_000_000
# A z-score that chance rarely reaches.
_CLEAR = 3

# Each column of labels without its rows, and the `gaps` of the truth.
LevelsSeen = tuple[list[Any], Integers]


class Accumulated(NamedTuple):
    """A statistic's value, and which groups had missing values in its columns."""

    value: Any
    incomplete: Booleans


class RowSource(ABC):
    """Rows to be summarised. `keys` has a row per group, unless there are no groups."""

    keys: pd.DataFrame | None
    classes: ClassSet | None
    by_levels: Mapping[str, Levels]
    weighted: bool

    @abstractmethod
    def summarise(self, statistics: Sequence[Statistic]) -> list[Accumulated]:
        """Compute the statistics together, on the complete rows."""

    def task(self, event: Any, event_level: str | None, *, of_scores: bool) -> Task:
        """Return what a class or probability metric plans its arithmetic from."""
        classes = self.classes
        assert classes
        if event is None and event_level is None:
            if classes.basis in ("presumed", "convention") and not self._bears_out_fitted:
                raise ValueError(
                    "It is unclear which class `.fitted` is about. `augment` notes that for the "
                    "model's own response, but a merge or a file can lose the note. Name the class "
                    f"that the model predicts, with {classes.events()}."
                )
        elif not of_scores:
            classes = replace(classes, named_event=None)
        sizes = [len(levels) + 1 for levels in self.by_levels.values()]
        subgroups = dict(zip(self.by_levels, enumerate(sizes), strict=True))
        return Task(classes, self.weighted, event, event_level, subgroups)

    @functools.cached_property
    @quietly
    def _bears_out_fitted(self) -> bool:
        """Whether `.fitted` rises with the class presumed, overall and in each group."""
        assert self.classes
        moments = Statistic(_event_moments, Moments.merge, (self.classes.named_event,), 2, True)
        count = Statistic(_row_counts, np.add, of_scores=True)
        (found, _), (rows, _) = self.summarise([moments, count])
        z = found.correlation() * np.sqrt(rows)
        z = z[np.isfinite(z)]
        overall = z.sum() / np.sqrt(max(len(z), 1))
        if (z < -_CLEAR).any():
            return False
        if overall >= _CLEAR or self.classes.basis == "presumed":
            return overall >= _CLEAR
        # Even a useless model favours the commoner class, and on its own rows never falls with 1.
        share, predicted = found.origin + found.offset - 0.5
        is_contrary = (share * predicted < 0) & (2 * abs(share) * np.sqrt(rows) > _CLEAR)
        return overall >= 0 and not is_contrary.any()


def _event_moments(rows: ScoredRows, event: int) -> Moments:
    is_event = (rows.truth == event).astype(np.float64)
    return Moments.of(replace(rows, truth=is_event, estimate=rows.scores[0]))


def _row_counts(rows: ScoredRows) -> Floats:
    return replace(rows, weights=None).weight()


class InMemory(RowSource):
    """Rows that are all at hand."""

    def __init__(
        self,
        rows: ScoredRows,
        classes: ClassSet | None,
        groups: Groups | None = None,
        by_levels: Mapping[str, Levels] | None = None,
    ) -> None:
        if groups is not None:
            rows = replace(rows, groups=groups.codes, n_groups=len(groups))
        self.rows, self.classes, self.by_levels = rows, classes, by_levels or {}
        self.keys = None if groups is None else groups.keys
        self.weighted = rows.weights is not None

    def summarise(self, statistics: Sequence[Statistic]) -> list[Accumulated]:
        found: dict[Statistic, Accumulated] = {}
        for of_scores, merges in dict.fromkeys((s.of_scores, bool(s.merge)) for s in statistics):
            rows = self.rows
            if rows.estimate is not None and len(rows.scores):
                rows = replace(rows, estimate=None) if of_scores else replace(rows, scores=())
            alike = [s for s in statistics if (s.of_scores, bool(s.merge)) == (of_scores, merges)]
            found.update(zip(alike, (in_blocks if merges else _at_once)(rows, alike), strict=True))
        return [found[statistic] for statistic in statistics]


class InPartitions(RowSource):
    """Rows read a partition at a time, after a pass each for any groups and classes."""

    def __init__(self, partitions: Partitions, request: MetricRequest) -> None:
        if not all(isinstance(value, str) for value in request.columns()):
            raise TypeError("With a dataset or a Dask frame, give each column by its name.")
        pair = () if request.has_classes else (request.truth, request.estimate)
        for name in filter(None, [*pair, *request.scores, request.weights]):
            partitions.check_numeric(name)
        # The empty template brings out a wrong name or type before any data is read.
        blank = read_columns(partitions.template, request)
        self._partitions, self._request = partitions, request
        self.keys = partitions.groups() if partitions.keys else None
        self.weighted = request.weights is not None
        self.classes, self.by_levels = None, {}
        if request.has_classes:
            labels = replace(request, scores=(), weights=None)
            (truth, estimate, *by), gaps = partitions.reduce(
                labels.columns(), functools.partial(_levels_in, labels), _merge_levels
            )
            seen = replace(blank, truth=truth, estimate=estimate, by=by)
            self.classes = seen.classes(request, gaps)
            self.by_levels = {name: own.levels for name, own in zip(request.by, by, strict=True)}

    def summarise(self, statistics: Sequence[Statistic]) -> list[Accumulated]:
        request, keys, classes = self._request, self.keys, self.classes
        by_levels = list(self.by_levels.values())

        def summarise_partition(frame: pd.DataFrame) -> list[Accumulated]:
            rows = read_columns(frame, request).rows(classes, by_levels)
            groups = None if keys is None else Groups(find_groups(keys, frame), keys)
            return InMemory(rows, classes, groups).summarise(statistics)

        columns = [*request.columns(), *self._partitions.keys]
        return self._partitions.reduce(
            columns, summarise_partition, functools.partial(_merge, statistics)
        )


def open_source(data: Any, request: MetricRequest, need_memory: Sequence[str] = ()) -> RowSource:
    """Read what `request` asks for. `need_memory` names the metrics that can't use partitions."""
    if isinstance(data, ClassCounts):
        if request.columns():
            raise TypeError("A confusion matrix has only counts, so no columns can be given.")
        return InMemory(data._rows(), data._classes)
    if (partitions := as_partitions(data)) is not None:
        if need_memory:
            raise TypeError(
                f"To compute {listing(need_memory)}, the columns must be in memory, because all "
                "the rows are needed at once. Load them with `dataset.to_table(columns=[...])` "
                "or `frame[[...]].compute()`."
            )
        return InPartitions(partitions, request)
    frame, groups, coded = data, None, None
    if isinstance(data, DataFrameGroupBy | SeriesGroupBy):
        frame, groups = split_groupby(data)
    elif data is not None:
        frame, coded = _from_table(data, request)
    columns = read_columns(frame, request, coded)
    classes = columns.classes(request, columns.gaps()) if request.has_classes else None
    by_levels = {name: own.levels for name, own in zip(request.by, columns.by, strict=True)}
    return InMemory(columns.rows(classes, list(by_levels.values())), classes, groups, by_levels)


def _from_table(data: Any, request: MetricRequest) -> tuple[pd.DataFrame, dict[str, Factor]]:
    """Convert the columns that are wanted, but for labels that can be read where they lie."""
    names, coded = [name for name in request.columns() if is_name(name)], {}
    if request.has_classes and is_table(data) and not isinstance(data, pd.DataFrame):
        data = as_arrow(data)
        given = [("truth", request.truth), ("estimate", request.estimate)]
        found = {k: v for k, v in given if isinstance(v, str) and data.column_names.count(v) == 1}
        read = over_columns(short_labels, [data[name] for name in found.values()], len(data))
        coded = {argument: own for argument, own in zip(found, read, strict=True) if own}
        for argument in coded:
            names.remove(found[argument])
    return as_frame(data, only=names if names or coded else None), coded


@quietly
def _at_once(rows: ScoredRows, statistics: Sequence[Statistic]) -> list[Accumulated]:
    rows, incomplete = rows.complete(with_error=False)
    return [Accumulated(statistic.of(rows), incomplete) for statistic in statistics]


def in_blocks(rows: ScoredRows, statistics: Sequence[Statistic]) -> list[Accumulated]:
    """Summarise the complete rows a block at a time, on every core, and merge."""
    cells = rows.n_groups * max(statistic.cells for statistic in statistics)
    if cells > MOST_CELLS:
        raise ValueError(
            f"{rows.n_groups:,} groups and {rows.n_classes:,} classes need {cells:,} counts, and "
            f"the limit is {MOST_CELLS:,}. Check that the columns hold classes rather than "
            "measurements or identifiers, or use fewer groups at a time."
        )
    # Merging costs as much as a summary is large, so large summaries get large blocks.
    size = max(min(BLOCK_ROWS, BLOCK_SCORES // max(len(rows.scores), 1)), 8 * cells)
    with_error = any(statistic.uses_error for statistic in statistics)

    @quietly
    def summarise_block(start: int) -> list[Accumulated]:
        block = rows.select(slice(start, start + size)) if len(rows) > size else rows
        if len(block.scores) > 1:
            block = replace(block, scores=np.asarray(block.scores))
        block, incomplete = block.complete(with_error=with_error)
        block = block.counted()
        return [Accumulated(statistic.of(block), incomplete) for statistic in statistics]

    starts = range(0, max(len(rows), 1), size)
    run = in_threads if len(rows) > THREADED_ROWS else map
    return functools.reduce(functools.partial(_merge, statistics), run(summarise_block, starts))


@quietly
def _merge(
    statistics: Sequence[Any], first: list[Accumulated], second: list[Accumulated]
) -> list[Accumulated]:
    return [
        Accumulated(statistic.merge(one.value, other.value), one.incomplete | other.incomplete)
        for statistic, one, other in zip(statistics, first, second, strict=True)
    ]


def _levels_in(request: MetricRequest, frame: pd.DataFrame) -> LevelsSeen:
    columns = read_columns(frame, request)
    factors = [columns.truth, columns.estimate, *columns.by]
    no_rows = np.empty(0, dtype=np.int8)
    return [None if f is None else replace(f, codes=no_rows) for f in factors], columns.gaps()


def _merge_levels(first: LevelsSeen, second: LevelsSeen) -> LevelsSeen:
    """Unite the levels that two partitions show."""

    def merge(place: int, one: Factor, other: Factor) -> Factor:
        ordered, declared = one.ordered or other.ordered, one.declared or other.declared
        if place < 2 and not declared:
            check_class_count(len({*one.levels, *other.levels}), ["truth", "estimate"][place])
        return Factor(one.codes, merge_levels([one.levels, other.levels]), ordered, declared)

    pairs = enumerate(zip(first[0], second[0], strict=True))
    factors = [None if one is None else merge(place, one, other) for place, (one, other) in pairs]
    return factors, first[1] + second[1]
