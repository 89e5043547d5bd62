"""Partitions of a `pyarrow.dataset`, which pyarrow reads while our threads summarise."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from broompy.frames.arrow import from_arrow, to_arrow, unnamed_index
from broompy.frames.partitions.base import (
    Fingerprint,
    Partitions,
    T,
    changed,
    differing_schema,
    reading,
)
from broompy.parallel import in_threads, with_progress

# Each batch has a fixed cost of about a millisecond, and a few are in memory at once.
BATCH_CELLS = 5 * 2**20
PEEKED_ROWS = 2**16


class ArrowPartitions(Partitions):
    """A `pyarrow.dataset.Dataset`, scanned in batches."""

    def __init__(self, dataset: Any) -> None:
        self._dataset, self._sources = dataset, list(_leaves(dataset))
        self._fragments = _fragments(dataset) if hasattr(dataset, "files") else []
        # Two datasets opened on the same files hold the same rows, unless one is filtered.
        super().__init__((dataset.files, dataset.schema) if self._fragments else dataset)
        self._check_files_unchanged()
        self._schemas: dict[pa.Schema, str] = {}
        for source in self._sources:
            for place, schema in _stored_schemas(source).items():
                # In older pyarrow a schema with metadata can't be hashed.
                self._schemas.setdefault(schema.remove_metadata(), place)
        self.template = from_arrow(_blank(dataset.schema, dataset.schema.names))

    def reduce(
        self,
        columns: Iterable[str],
        summarise: Callable[[pd.DataFrame], T],
        merge: Callable[[T, T], T],
    ) -> T:
        tables = with_progress(self._scan(self._existing(columns)), "Reading batches")
        return functools.reduce(merge, in_threads(lambda t: summarise(from_arrow(t)), tables))

    def peek(self, columns: Iterable[str], summarise: Callable[[pd.DataFrame], T]) -> T:
        return summarise(from_arrow(next(self._scan(self._existing(columns), is_peek=True))))

    def map(
        self, columns: Iterable[str], transform: Callable[[pd.DataFrame], pd.DataFrame]
    ) -> pa.RecordBatchReader:
        names = self._existing(columns)
        index = unnamed_index(self._dataset.schema) if len(names) == self.template.shape[1] else []
        names += index
        self._check_files_unchanged()
        source = self._with_agreed_types(names).schema

        def transformed(table: pa.Table) -> pa.Table:
            return to_arrow(transform(from_arrow(table)), index)

        # The data's own columns keep their types, which a trip through pandas would loosen.
        produced = transformed(_blank(source, names)).schema
        own = {f.name: f for f in source if f.name in names and not pa.types.is_interval(f.type)}
        schema = pa.schema([own.get(f.name) or _roomy(f) for f in produced], produced.metadata)
        tables = (transformed(table).cast(schema) for table in self._scan(names))
        batches = itertools.chain.from_iterable(table.to_batches() for table in tables)
        return pa.RecordBatchReader.from_batches(schema, batches)

    def _scan(self, names: list[str], is_peek: bool = False) -> Iterator[pa.Table]:
        """Yield at least one table, even of no rows."""
        self._check_files_unchanged()
        dataset = self._with_agreed_types(names)
        # On its own threads the scanner runs hundreds of megabytes ahead of a slower consumer.
        options = {"use_threads": False, "batch_readahead": 0, "fragment_readahead": 1}
        if all(
            hasattr(s, "files") and s.format.default_extname == "parquet" for s in self._sources
        ):
            options["fragment_scan_options"] = pa.dataset.ParquetFragmentScanOptions(
                pre_buffer=False, use_buffered_stream=True, buffer_size=2**16
            )
        waiting: list[pa.RecordBatch] = []
        rows, yielded, size = 0, 0, PEEKED_ROWS if is_peek else BATCH_CELLS // max(len(names), 5)
        with reading("The dataset"):
            dataset = _start_of(dataset) if is_peek else dataset
            for batch in dataset.to_batches(columns=names, batch_size=size, **options):
                if waiting and not _has_levels_of(batch, waiting[0]):
                    yield pa.Table.from_batches(waiting)
                    waiting, yielded = [], rows
                rows += len(batch)
                waiting.append(batch)
                if rows - yielded >= size // 2:
                    yield pa.Table.from_batches(waiting)
                    waiting, yielded = [], rows
        if waiting or not rows:
            yield pa.Table.from_batches(waiting) if waiting else _blank(dataset.schema, names)
        self._check_files_unchanged()
        self._check_unchanged({"the number of rows": rows})

    def _check_unchanged(self, fingerprint: Fingerprint) -> None:
        for part, value in fingerprint.items():
            if self._fingerprint.setdefault(part, value) != value:
                raise changed(part)

    def _check_files_unchanged(self) -> None:
        for source in self._sources:
            found = (
                source.filesystem.get_file_info(source.files) if hasattr(source, "files") else []
            )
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
                raise differing_schema(name, f"it is not in {lacking[0]}")
            field = schema.field(name)
            for other in having:
                stored = other.field(name)
                if pa.types.is_dictionary(stored.type) and not pa.types.is_dictionary(field.type):
                    stored = stored.with_type(stored.type.value_type)
                pair = [pa.schema([field]), pa.schema([stored])]
                try:
                    field = pa.unify_schemas(pair, promote_options="permissive").field(0)
                except (pa.ArrowTypeError, pa.ArrowInvalid):
                    found = f"{other.field(name).type} in {self._schemas[other]}"
                    raise differing_schema(name, f"it is {field.type}, but {found}") from None
            if field.type != schema.field(name).type and not self._fragments:
                raise differing_schema(
                    name, f"open the dataset with a `schema=` where it is {field.type}"
                )
            schema = schema.set(schema.get_field_index(name), field)
        dataset = self._dataset
        if schema.types == dataset.schema.types:
            return dataset
        return type(dataset)(self._fragments, schema, dataset.format, dataset.filesystem)


def _blank(schema: pa.Schema, names: list[str]) -> pa.Table:
    fields = [schema.field(name) for name in names]
    columns = [pa.nulls(0, field.type) for field in fields]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields, schema.metadata))


def _start_of(dataset: Any) -> Any:
    """Keep only a large first row group, since an abandoned scan reads on to its file's end."""
    first = next(iter(_fragments(dataset)), None) if hasattr(dataset, "files") else None
    groups = getattr(first, "row_groups", [])
    if first is None or not groups or groups[0].num_rows < PEEKED_ROWS:
        return dataset
    start = first.subset(row_group_ids=[groups[0].id])
    return type(dataset)([start], dataset.schema, dataset.format, dataset.filesystem)


def _leaves(dataset: Any) -> Iterator[Any]:
    """Yield the datasets that a union is made of."""
    if not hasattr(dataset, "children"):
        yield dataset
    for child in getattr(dataset, "children", []):
        yield from _leaves(child)


def _fragments(dataset: Any) -> list[Any]:
    """Return the files or tables of a dataset. pyarrow withholds those of a filtered one."""
    try:
        return list(dataset.get_fragments())
    except ValueError:
        return []


def _stored_schemas(source: Any) -> dict[str, pa.Schema]:
    """Return each file's schema, with the columns that come from the names of folders."""
    if not hasattr(source, "files"):
        return {f"table {i}": part.physical_schema for i, part in enumerate(_fragments(source))}
    stored = {}
    for path in source.files:
        with reading(path):
            stored[path] = source.format.inspect(path, source.filesystem)
    keys = [pa.dataset.get_partition_keys(part.partition_expression) for part in _fragments(source)]
    named = set().union(*keys) if keys else set(source.schema.names)
    named -= {name for schema in stored.values() for name in schema.names}
    from_folders = [field for field in source.schema if field.name in named]
    return {path: pa.schema([*schema, *from_folders]) for path, schema in stored.items()}


def _has_levels_of(batch: pa.RecordBatch, other: pa.RecordBatch) -> bool:
    """Joining batches whose dictionaries differ would put the levels in order of appearance."""
    pairs = zip(batch.columns, other.columns, strict=True)
    return all(a.dictionary == b.dictionary for a, b in pairs if pa.types.is_dictionary(a.type))


def _roomy(field: pa.Field) -> pa.Field:
    """A type seen on no rows, widened so that it holds the labels of any batch."""
    if pa.types.is_dictionary(field.type):
        return field.with_type(pa.dictionary(pa.int32(), pa.string(), field.type.ordered))
    return field.with_type(pa.string()) if pa.types.is_null(field.type) else field
