"""Partitions of a `pyarrow.dataset`, which pyarrow reads while our threads summarise."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from broompy.frames.partitions.base import (
    Fingerprint,
    Partitions,
    T,
    changed,
    differing_schema,
    reading,
)
from broompy.frames.sources import from_arrow
from broompy.parallel import in_threads, with_progress

BATCH_ROWS = 2**19


class ArrowPartitions(Partitions):
    """A `pyarrow.dataset.Dataset`, scanned in batches."""

    def __init__(self, dataset: Any) -> None:
        super().__init__(dataset)
        self._dataset = dataset
        self._files: list[str] = getattr(dataset, "files", [])
        self._check_files_unchanged()
        self._schemas: dict[pa.Schema, str] = {}
        for path in self._files:
            with reading(path):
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

    def peek(self, columns: Iterable[str], summarise: Callable[[pd.DataFrame], T]) -> T:
        return summarise(from_arrow(next(self._scan(self._existing(columns)))))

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
        with reading("The dataset"):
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

    def _check_unchanged(self, fingerprint: Fingerprint) -> None:
        for part, value in fingerprint.items():
            if self._fingerprint.setdefault(part, value) != value:
                raise changed(part)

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
                raise differing_schema(name, f"it is not in {lacking[0]}")
            field = schema.field(name)
            for other in having:
                pair = [pa.schema([field]), pa.schema([other.field(name)])]
                try:
                    field = pa.unify_schemas(pair, promote_options="permissive").field(0)
                except (pa.ArrowTypeError, pa.ArrowInvalid):
                    found = f"{other.field(name).type} in {self._schemas[other]}"
                    raise differing_schema(name, f"it is {field.type}, but {found}") from None
            schema = schema.set(schema.get_field_index(name), field)
        same = schema == self._dataset.schema
        return self._dataset if same else self._dataset.replace_schema(schema)


def _roomy(field: pa.Field) -> pa.Field:
    """A type seen on no rows, widened so that it holds the labels of any batch."""
    if pa.types.is_dictionary(field.type):
        return field.with_type(pa.dictionary(pa.int32(), pa.string(), field.type.ordered))
    return field.with_type(pa.string()) if pa.types.is_null(field.type) else field
