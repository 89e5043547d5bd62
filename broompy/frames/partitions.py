"""Data that is read a partition at a time: Arrow datasets and Dask frames.

pyarrow and Dask do the reading and the scheduling. This module gives them one interface,
and makes sure that every pass sees the same, whole data.
"""

import functools
import itertools
import operator
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from broompy.conditions import DataSourceError
from broompy.frames.columns import kind_of
from broompy.frames.sources import column, from_arrow
from broompy.parallel import in_threads, with_progress

T = TypeVar("T")
Fingerprint = dict[Any, Any]
Checked = tuple[pd.DataFrame, Fingerprint]

BATCH_ROWS = 2**18
MERGED_PER_TASK = 8
ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

_DTYPE_OF_KIND = {
    "number": "float64",
    "logical": "boolean",
    "date": "datetime64[ns]",
    "duration": "timedelta64[ns]",
    "text": "string",
}


def as_partitions(data: Any) -> "Partitions | None":
    """Wrap a dataset, a Dask frame or a Dask groupby. Return None for data in memory."""
    datasets = sys.modules.get("pyarrow.dataset")
    if datasets and isinstance(data, datasets.Dataset):
        return ArrowPartitions(data)
    if type(data).__module__.startswith("dask"):
        if type(data).__name__ == "GroupBy":
            return DaskPartitions(data.obj, data)
        if hasattr(data, "columns") and hasattr(data, "to_delayed"):
            return DaskPartitions(data)
    return None


class Partitions(ABC):
    """`template` is an empty frame with the data's dtypes, and `keys` its groupby's columns."""

    template: pd.DataFrame
    keys: tuple[str, ...] = ()

    def __init__(self, identity: Any) -> None:
        self._fingerprint: Fingerprint = {}
        self._identity = identity

    @abstractmethod
    def reduce(
        self,
        columns: Iterable[str],
        summarise: Callable[[pd.DataFrame], T],
        merge: Callable[[T, T], T],
    ) -> T:
        """Make one pass over `columns`: summarise each partition and merge, in order."""

    @abstractmethod
    def map(self, columns: Iterable[str], transform: Callable[[pd.DataFrame], pd.DataFrame]) -> Any:
        """Transform each partition lazily, giving the source's own kind of stream."""

    def groups(self) -> pd.DataFrame:
        """Return the distinct keys, a row per group. Takes one pass over the key columns."""
        raise TypeError("This data is not grouped.")

    def is_same(self, other: "Partitions") -> bool:
        """Whether both read the same data."""
        return self._identity == other._identity

    def typed_template(self, columns: Iterable[str]) -> pd.DataFrame:
        """Return the template with the real kinds of object columns, which takes a pass."""
        if vague := [name for name in columns if self.template[name].dtype == object]:
            kinds = self.reduce(vague, _kinds_seen, lambda first, second: first | second)
            dtypes = {name: _DTYPE_OF_KIND[kinds.get(name, "number")] for name in vague}
            self.template = self.template.astype(dtypes)
        return self.template

    def _existing(self, columns: Iterable[str]) -> list[str]:
        return [column(self.template, name).name for name in dict.fromkeys(columns)]

    def _check_unchanged(self, fingerprint: Fingerprint) -> None:
        for part, value in fingerprint.items():
            if self._fingerprint.setdefault(part, value) != value:
                raise _changed(part)


def _changed(part: object) -> DataSourceError:
    return DataSourceError(
        f"The data changed between passes: {part} is not as it was when first read. "
        "Fit again once the data is at rest."
    )


class ArrowPartitions(Partitions):
    """A `pyarrow.dataset.Dataset`, scanned in batches."""

    def __init__(self, dataset: Any) -> None:
        super().__init__(dataset)
        self._dataset = dataset
        self._files: list[str] = getattr(dataset, "files", [])
        self._check_files_unchanged()
        self._schemas: dict[pa.Schema, str] = {}
        for path in self._files:
            with _reading(path):
                schema = dataset.format.inspect(path, dataset.filesystem)
            self._schemas.setdefault(schema.remove_metadata(), path)
        self.template = from_arrow(dataset.schema.empty_table())

    def reduce(
        self,
        columns: Iterable[str],
        summarise: Callable[[pd.DataFrame], T],
        merge: Callable[[T, T], T],
    ) -> T:
        tables = with_progress(self._scan(self._existing(columns)), "Reading batches")
        return functools.reduce(merge, in_threads(lambda t: summarise(from_arrow(t)), tables))

    def map(
        self, columns: Iterable[str], transform: Callable[[pd.DataFrame], pd.DataFrame]
    ) -> pa.RecordBatchReader:
        names = self._existing(columns)
        self._check_files_unchanged()
        source = self._with_agreed_types(names).schema

        def transformed(table: pa.Table) -> pa.Table:
            return pa.Table.from_pandas(transform(from_arrow(table)), preserve_index=False)

        # The data's own columns keep their types, which a trip through pandas would loosen.
        produced = transformed(source.empty_table().select(names)).schema
        schema = pa.schema(
            source.field(field.name) if field.name in names else _roomy(field) for field in produced
        )
        tables = (transformed(table).cast(schema) for table in self._scan(names))
        batches = itertools.chain.from_iterable(table.to_batches() for table in tables)
        return pa.RecordBatchReader.from_batches(schema, batches)

    def _scan(self, names: list[str]) -> Iterator[pa.Table]:
        """Yield at least one table, even of no rows."""
        self._check_files_unchanged()
        dataset = self._with_agreed_types(names)
        # On its own threads the scanner runs hundreds of megabytes ahead of a slower consumer.
        options = {"use_threads": False, "batch_readahead": 0, "fragment_readahead": 1}
        if self._files and dataset.format.default_extname == "parquet":
            options["fragment_scan_options"] = pa.dataset.ParquetFragmentScanOptions(
                pre_buffer=False, use_buffered_stream=True, buffer_size=2**20
            )
        rows, waiting, yielded = 0, [], 0
        with _reading("The dataset"):
            for batch in dataset.to_batches(columns=names, batch_size=BATCH_ROWS, **options):
                rows += len(batch)
                waiting.append(batch)
                if rows - yielded >= BATCH_ROWS // 2:
                    yield pa.Table.from_batches(waiting)
                    waiting, yielded = [], rows
        if waiting or not rows:
            yield pa.Table.from_batches(waiting, pa.schema(map(dataset.schema.field, names)))
        self._check_files_unchanged()
        self._check_unchanged({"the number of rows": rows})

    def _check_files_unchanged(self) -> None:
        if self._files:
            found = self._dataset.filesystem.get_file_info(self._files)
            self._check_unchanged({info.path: (info.size, info.mtime_ns) for info in found})

    def _with_agreed_types(self, names: list[str]) -> Any:
        """Widen each column to a type that holds every file's values.

        Left alone, pyarrow goes by the first file, and reads a column that a later file lacks
        as missing, which would drop that file's rows.
        """
        schema = self._dataset.schema
        for name in names:
            having = [other for other in self._schemas if name in other.names]
            if lacking := having and [p for s, p in self._schemas.items() if s not in having]:
                raise _differing(name, f"it is not in {lacking[0]}")
            field = schema.field(name)
            for other in having:
                pair = [pa.schema([field]), pa.schema([other.field(name)])]
                try:
                    field = pa.unify_schemas(pair, promote_options="permissive").field(0)
                except (pa.ArrowTypeError, pa.ArrowInvalid):
                    found = f"{other.field(name).type} in {self._schemas[other]}"
                    raise _differing(name, f"it is {field.type}, but {found}") from None
            schema = schema.set(schema.get_field_index(name), field)
        same = schema == self._dataset.schema
        return self._dataset if same else self._dataset.replace_schema(schema)


def _roomy(field: pa.Field) -> pa.Field:
    """A type seen on no rows, widened so that it holds the labels of any batch."""
    if pa.types.is_dictionary(field.type):
        return field.with_type(pa.dictionary(pa.int32(), pa.string(), field.type.ordered))
    return field.with_type(pa.string()) if pa.types.is_null(field.type) else field


def _differing(name: str, how: str) -> DataSourceError:
    return DataSourceError(
        f"The schema differs between files in column `{name}`: {how}. "
        "Rewrite the files with one schema, or leave out the odd ones."
    )


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid) as error:
        raise DataSourceError(
            f"{what} could not be read, so a file is corrupt or missing. "
            f"Repair it or leave it out. The reader said: {error}"
        ) from error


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
        with _reading("A partition"):
            tasks = list(map(delayed(summarise_one), self._checked_partitions(columns)))
            while len(tasks) > 1:
                starts = range(0, len(tasks), MERGED_PER_TASK)
                tasks = [merge_later(*tasks[start : start + MERGED_PER_TASK]) for start in starts]
            try:
                summary, fingerprint = tasks[0].compute()
            except KeyError as error:  # Dask's way of saying that a file lacks a column.
                raise _differing(str(error), "a partition doesn't have it") from error
        for number, sums in fingerprint.items():
            self._fingerprint[number] = self._fingerprint.get(number, {}) | sums
        return summary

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
        partitions = self._frame[names].simplify().to_delayed(optimize_graph=False)
        check_later = delayed(functools.partial(_checked, self.template[names]))
        return [
            check_later(partition, number, self._fingerprint.get(number, {}))
            for number, partition in enumerate(partitions)
        ]

    def groups(self) -> pd.DataFrame:
        """Dask gives groups no order of its own, so they are sorted."""
        keys = self.reduce(self.keys, pd.DataFrame.drop_duplicates, _distinct_rows)
        keys = keys.dropna() if self._drops_missing_keys else keys
        return keys.sort_values(list(self.keys), ignore_index=True)


def _kinds_seen(partition: pd.DataFrame) -> dict[str, str]:
    return {name: kind_of(values) for name, values in partition.items() if values.notna().any()}


def _distinct_rows(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    frames: Sequence[pd.DataFrame] = [f for f in (first, second) if len(f)] or [first]
    return pd.concat(frames).drop_duplicates()


def _checked(
    template: pd.DataFrame, partition: pd.DataFrame, number: int, expected: dict[str, int]
) -> Checked:
    for name, declared in template.items():
        if declared.dtype != object and partition[name].dtype != declared.dtype:
            found = partition[name].dropna()
            if len(found) and kind_of(found) != kind_of(declared):
                raise _differing(name, f"it is {declared.dtype}, but {found.dtype} in a partition")
    sums = _checksums(partition)
    if differing := [part for part, total in sums.items() if expected.get(part, total) != total]:
        raise _changed(f"{differing[0]} in partition {number}")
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
        rows *= ODD_MULTIPLIER
    return sums | {f"the pairing of {list(partition)}": int(rows.sum())}
