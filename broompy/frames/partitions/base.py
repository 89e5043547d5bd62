"""One interface to data that is read a partition at a time, and its faults."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa

from broompy.conditions import DataSourceError
from broompy.frames.columns import as_numbers, kind_of
from broompy.frames.tables import column
from broompy.frames.text_checks import not_numbers

T = TypeVar("T")
Fingerprint = dict[Any, Any]

DTYPE_OF_KIND = {
    "number": "float64",
    "logical": "boolean",
    "date": "datetime64[ns]",
    "duration": "timedelta64[ns]",
    "text": "string",
    "factor": "category",
}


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
    def peek(self, columns: Iterable[str], summarise: Callable[[pd.DataFrame], T]) -> T:
        """Summarise some of the first rows only."""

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
            dtypes = {name: DTYPE_OF_KIND[kinds.get(name, "number")] for name in vague}
            self.template = self.template.astype(dtypes)
        return self.template

    def check_numeric(self, name: str) -> None:
        """Refuse a column of text, after a pass to find the values that make it so."""

        def telling(*parts: pd.DataFrame) -> pd.DataFrame:
            texts = [text for part in parts for text in part[name].dropna().unique()]
            return pd.DataFrame({name: (not_numbers(texts) or texts)[:3]}, dtype=object)

        values = column(self.template, name)
        if kind_of(values) in ("text", "factor"):
            as_numbers(self.reduce([name], telling, telling)[name], name)

    def _existing(self, columns: Iterable[str]) -> list[str]:
        return [column(self.template, name).name for name in dict.fromkeys(columns)]


def changed(part: object) -> DataSourceError:
    return DataSourceError(
        f"The data changed between passes: {part} is not as it was when first read. "
        "Fit again once the data is at rest."
    )


def differing_schema(name: str, how: str) -> DataSourceError:
    return DataSourceError(
        f"The schema differs between files in column `{name}`: {how}. "
        "Rewrite the files with one schema, or leave out the odd ones."
    )


@contextmanager
def reading(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowInvalid) as error:
        raise DataSourceError(
            f"{what} could not be read, so a file is corrupt or missing. "
            f"Repair it or leave it out. The reader said: {error}"
        ) from error


def _kinds_seen(partition: pd.DataFrame) -> dict[str, str]:
    return {name: kind_of(values) for name, values in partition.items() if values.notna().any()}
