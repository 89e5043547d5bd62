"""Where the rows come from: memory, partitions, or a table of counts."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from broompy.arguments import listing
from broompy.frames.groups import Groups, find_groups, split_groupby
from broompy.frames.levels import Factor, Levels
from broompy.frames.partitions import Partitions, as_partitions
from broompy.frames.sources import as_frame, is_table
from broompy.frames.typing import Booleans
from broompy.metrics.classes import Classes, learn_classes
from broompy.metrics.inputs import Request, is_name, levels_only, merge_factors, read_columns
from broompy.metrics.rows import BLOCK_ROWS, Rows
from broompy.metrics.summaries import Statistic
from broompy.parallel import in_threads

BLOCK_SCORES = 2**19
ROWS_PER_THREAD = 2**19
MOST_CELLS = 200_000_000


class Summary(NamedTuple):
    """A statistic's value, and which groups had missing values in its columns."""

    value: Any
    incomplete: Booleans


Summaries = list[Summary]


class Source(ABC):
    """Rows to be summarised. `keys` has a row per group, unless there are no groups."""

    keys: pd.DataFrame | None
    classes: Classes | None
    by_levels: Sequence[Levels]
    weighted: bool

    @abstractmethod
    def summarise(self, statistics: Sequence[Statistic]) -> Summaries:
        """Compute the statistics together, on the complete rows."""


class Tabulated(ABC):
    """Counts that can stand in for the rows they were made from."""

    @abstractmethod
    def _source(self) -> Source: ...


class InMemory(Source):
    """Rows that are all at hand."""

    def __init__(
        self,
        rows: Rows,
        classes: Classes | None,
        groups: Groups | None = None,
        by_levels: Sequence[Levels] = (),
    ) -> None:
        if groups is not None:
            rows = replace(rows, groups=groups.codes, n_groups=len(groups))
        self.rows, self.classes, self.by_levels = rows, classes, by_levels
        self.keys = None if groups is None else groups.keys
        self.weighted = rows.weights is not None

    def summarise(self, statistics: Sequence[Statistic]) -> Summaries:
        found: dict[Statistic, Summary] = {}
        for of_scores, merges in dict.fromkeys((s.of_scores, bool(s.merge)) for s in statistics):
            rows = self.rows
            if rows.estimate is not None and len(rows.scores):
                rows = replace(rows, estimate=None) if of_scores else replace(rows, scores=())
            alike = [s for s in statistics if (s.of_scores, bool(s.merge)) == (of_scores, merges)]
            found.update(zip(alike, (in_blocks if merges else _at_once)(rows, alike), strict=True))
        return [found[statistic] for statistic in statistics]


class Partitioned(Source):
    """Rows read a partition at a time, after a pass each for any groups and classes."""

    def __init__(self, partitions: Partitions, request: Request) -> None:
        if not all(isinstance(value, str) for value in request.columns()):
            raise TypeError("With a dataset or a Dask frame, give each column by its name.")
        # The empty template brings out a wrong name or type before any data is read.
        score_names = read_columns(partitions.template, request).score_names
        self._partitions, self._request = partitions, request
        self.keys = partitions.groups() if partitions.keys else None
        self.weighted = request.weights is not None
        self.classes, self.by_levels = None, ()
        if request.has_classes:
            labels = replace(request, scores=(), weights=None)
            truth, estimate, *by = partitions.reduce(
                labels.columns(), functools.partial(_levels_in, labels), _merge_levels
            )
            self.classes = learn_classes(truth, estimate, score_names, request.event)
            self.by_levels = [factor.levels for factor in by]

    def summarise(self, statistics: Sequence[Statistic]) -> Summaries:
        request, keys, classes, by_levels = self._request, self.keys, self.classes, self.by_levels

        def summarise_partition(frame: pd.DataFrame) -> Summaries:
            rows = read_columns(frame, request).rows(classes, by_levels)
            groups = None if keys is None else Groups(find_groups(keys, frame), keys)
            return InMemory(rows, classes, groups).summarise(statistics)

        def merge(first: Summaries, second: Summaries) -> Summaries:
            with np.errstate(all="ignore"):
                return _merge(statistics, first, second)

        columns = [*request.columns(), *self._partitions.keys]
        return self._partitions.reduce(columns, summarise_partition, merge)


def is_data(value: Any) -> bool:
    """Whether a call's first argument is the data, rather than the true values."""
    return (
        isinstance(value, DataFrameGroupBy | SeriesGroupBy | Tabulated)
        or is_table(value)
        or type(value).__module__.startswith(("dask", "pyarrow._dataset"))
    )


def open_source(data: Any, request: Request, need_memory: Sequence[str] = ()) -> Source:
    """Read what `request` asks for. `need_memory` names the metrics that can't use partitions."""
    if isinstance(data, Tabulated):
        if request.columns():
            raise TypeError("A confusion matrix has only counts, so no columns can be given.")
        return data._source()
    if (partitions := as_partitions(data)) is not None:
        if need_memory:
            raise TypeError(
                f"To compute {listing(need_memory)}, the columns must be in memory, because all "
                "the rows are needed at once. Load them with `dataset.to_table(columns=[...])` "
                "or `frame[[...]].compute()`."
            )
        return Partitioned(partitions, request)
    frame, groups = data, None
    if isinstance(data, DataFrameGroupBy | SeriesGroupBy):
        frame, groups = split_groupby(data)
    elif data is not None:
        frame = as_frame(data, only=[name for name in request.columns() if is_name(name)] or None)
    columns = read_columns(frame, request)
    classes = None
    if request.has_classes:
        classes = learn_classes(columns.truth, columns.estimate, columns.score_names, request.event)
    by_levels = [factor.levels for factor in columns.by]
    return InMemory(columns.rows(classes, by_levels), classes, groups, by_levels)


def _at_once(rows: Rows, statistics: Sequence[Statistic]) -> Summaries:
    with np.errstate(all="ignore"):
        rows, incomplete = rows.complete(with_error=False)
        return [Summary(statistic.of(rows), incomplete) for statistic in statistics]


def in_blocks(rows: Rows, statistics: Sequence[Statistic]) -> Summaries:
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

    def summarise_block(start: int) -> Summaries:
        block = rows.select(slice(start, start + size)) if len(rows) > size else rows
        if len(block.scores) > 1:
            block = replace(block, scores=np.asarray(block.scores))
        block, incomplete = block.complete(with_error=with_error)
        block = block.counted()
        return [Summary(statistic.of(block), incomplete) for statistic in statistics]

    def summarise_blocks(starts: range) -> Summaries:
        with np.errstate(all="ignore"):
            return functools.reduce(merge, map(summarise_block, starts))

    merge = functools.partial(_merge, statistics)
    starts = range(0, max(len(rows), 1), size)
    if len(starts) == 1:
        return summarise_blocks(starts)
    # Once glibc has freed an array this large, it keeps the blocks' memory for the next block.
    # Until then it returns that memory to the system each time, which is ten times slower.
    np.empty(4 * BLOCK_ROWS)
    share = max(ROWS_PER_THREAD // size, 1)
    if rows.groups is None and not rows.n_classes and len(rows) <= 2 * ROWS_PER_THREAD:
        # Plain sums of this many numbers are done about as soon as a second thread has woken.
        share = len(starts)
    shares = [starts[first : first + share] for first in range(0, len(starts), share)]
    with np.errstate(all="ignore"):
        return functools.reduce(merge, in_threads(summarise_blocks, shares))


def _merge(statistics: Sequence[Any], first: Summaries, second: Summaries) -> Summaries:
    return [
        Summary(statistic.merge(one.value, other.value), one.incomplete | other.incomplete)
        for statistic, one, other in zip(statistics, first, second, strict=True)
    ]


def _levels_in(request: Request, frame: pd.DataFrame) -> list[Any]:
    columns = read_columns(frame, request)
    factors = [columns.truth, columns.estimate, *columns.by]
    return [None if factor is None else levels_only(factor) for factor in factors]


def _merge_levels(first: list[Factor], second: list[Factor]) -> list[Any]:
    pairs = zip(first, second, strict=True)
    return [None if one is None else merge_factors(one, other) for one, other in pairs]
