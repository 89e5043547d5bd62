"""Partitions of a Dask DataFrame, checked against earlier passes on the workers."""

import functools
import operator
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from broompy.frames.columns import kind_of
from broompy.frames.groups import check_key_spellings, group_by_columns, warn_of_lost_keys
from broompy.frames.partitions.base import (
    DTYPE_OF_KIND,
    Fingerprint,
    Partitions,
    T,
    changed,
    differing_schema,
    reading,
)

Checked = tuple[pd.DataFrame, Fingerprint]
# The distinct keys, each key's number of gaps, and the number of rows.
KeysSeen = tuple[pd.DataFrame, pd.Series, int]

MERGED_PER_TASK = 8
ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class DaskPartitions(Partitions):
    """A Dask DataFrame, on whichever scheduler is current at each pass."""

    def __init__(self, frame: Any, grouped: Any = None) -> None:
        super().__init__(frame._name)
        self._frame = frame
        self.template = frame._meta
        if grouped is not None:
            if not all(isinstance(key, str) for key in grouped.by):
                raise TypeError("Group a Dask frame by column names: `assign` the key first.")
            self.keys = tuple(self._existing(grouped.by))
            self._drops_missing_keys = grouped.dropna is not False

    def reduce(
        self,
        columns: Iterable[str],
        summarise: Callable[[pd.DataFrame], T],
        merge: Callable[[T, T], T],
    ) -> T:
        from dask import delayed

        def summarise_one(checked: Checked) -> tuple[T, Fingerprint]:
            return summarise(checked[0]), checked[1]

        def merge_some(*parts: tuple[T, Fingerprint]) -> tuple[T, Fingerprint]:
            summaries, fingerprints = zip(*parts, strict=True)
            return functools.reduce(merge, summaries), functools.reduce(operator.or_, fingerprints)

        merge_later = delayed(merge_some)
        tasks = list(map(delayed(summarise_one), self._checked_partitions(columns)))
        while len(tasks) > 1:
            starts = range(0, len(tasks), MERGED_PER_TASK)
            tasks = [merge_later(*tasks[start : start + MERGED_PER_TASK]) for start in starts]
        summary, fingerprint = _computed(tasks[0])
        for number, sums in fingerprint.items():
            self._fingerprint[number] = self._fingerprint.get(number, {}) | sums
        return summary

    def peek(self, columns: Iterable[str], summarise: Callable[[pd.DataFrame], T]) -> T:
        from dask import delayed

        first = self._checked_partitions(columns)[0]
        return _computed(delayed(lambda checked: summarise(checked[0]))(first))

    def map(self, columns: Iterable[str], transform: Callable[[pd.DataFrame], pd.DataFrame]) -> Any:
        from dask import dataframe, delayed

        names = self._existing(columns)
        transform_later = delayed(lambda checked: transform(checked[0]))
        tasks = list(map(transform_later, self._checked_partitions(names)))
        meta, divisions = transform(self.template[names]), self._frame.divisions
        divisions = divisions if self._frame.known_divisions else None
        return dataframe.from_delayed(tasks, meta, divisions, verify_meta=False)

    def _checked_partitions(self, columns: Iterable[str]) -> list[Any]:
        """Return a task per partition, which fails if an earlier pass saw other values there."""
        from dask import delayed

        names = self._existing(columns)
        # Full optimisation would fuse files by how many columns are read, and so renumber them.
        with reading("The frame"):
            partitions = self._frame[names].simplify().to_delayed(optimize_graph=False)
        check_later = delayed(functools.partial(_checked, self.template[names]))
        return [
            check_later(partition, number, self._fingerprint.get(number, {}))
            for number, partition in enumerate(partitions)
        ]

    def groups(self) -> pd.DataFrame:
        """Dask gives groups no order of its own, so they are sorted."""
        keys, gaps, rows = self.reduce(self.keys, _keys_seen, _merge_keys)
        if self._drops_missing_keys:
            keys = keys.dropna()
            warn_of_lost_keys(keys, gaps.to_dict(), rows)
        keys = group_by_columns([key for _, key in keys.items()], dropna=False).keys
        check_key_spellings(keys)
        return keys


def _computed(task: Any) -> Any:
    try:
        with reading("A partition"):
            return task.compute()
    except KeyError as error:
        # This is how Dask reports a file that lacks a column.
        if lacking := re.search(r"'(.*)'.* (not in index|are in the \[columns\])", str(error)):
            raise differing_schema(lacking[1], "a partition doesn't have it") from error
        raise


def _keys_seen(keys: pd.DataFrame) -> KeysSeen:
    return keys.drop_duplicates(), keys.isna().sum(), len(keys)


def _merge_keys(first: KeysSeen, second: KeysSeen) -> KeysSeen:
    frames = [keys for keys, _, _ in (first, second) if len(keys)] or [first[0]]
    return pd.concat(frames).drop_duplicates(), first[1] + second[1], first[2] + second[2]


def _checked(
    template: pd.DataFrame, partition: pd.DataFrame, number: int, expected: dict[str, int]
) -> Checked:
    sums = _checksums(partition)
    for name, declared in template.items():
        values = partition[name]
        if declared.dtype != object and kind_of(values) != (kind := kind_of(declared)):
            if values.notna().any():
                found = f"it is {declared.dtype}, but {values.dtype} in a partition"
                raise differing_schema(name, found)
            # A column with no values has whatever type its reader guessed.
            blank = pd.Series(None, values.index, DTYPE_OF_KIND[kind])
            partition = partition.assign(**{name: blank})
    if differing := [part for part, total in sums.items() if expected.get(part, total) != total]:
        raise changed(f"{differing[0]} in partition {number}")
    return partition, {number: sums}


def _checksums(partition: pd.DataFrame) -> dict[str, int]:
    """Sums that notice any changed value, but not the row order that a shuffle leaves open."""
    sums, rows = {"the number of rows": len(partition)}, np.zeros(len(partition), np.uint64)
    for name, values in partition.items():
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiub":
            bits = values.to_numpy().view(f"u{values.dtype.itemsize}")
        else:
            bits = pd.util.hash_pandas_object(values, index=False).to_numpy()
        sums[f"column `{name}`"] = int(bits.sum(dtype=np.uint64))
        rows ^= bits
        # Products alone would leave the total nearly a sum of the columns' own sums.
        for _ in range(2):
            rows ^= rows >> np.uint64(32)
            rows *= ODD_MULTIPLIER
    return sums | {f"the pairing of {list(partition)}": int(rows.sum())}
