"""Lay estimates out as yardstick's table, and say which of them are undefined."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from broompy.arguments import listing
from broompy.conditions import UndefinedMetricWarning, warn
from broompy.frames.groups import name_groups, with_keys
from broompy.frames.tables import table
from broompy.metrics.classes import Classes
from broompy.metrics.rows import Flags, Floats
from broompy.metrics.sources import Source


class Result(NamedTuple):
    """One metric's `values`, by group or by group and class. `reason` explains a NaN."""

    name: str
    estimator: str
    values: Floats
    undefined_classes: Flags | None = None
    reason: str = ""
    by: str | None = None


def result_table(results: Sequence[Result], source: Source) -> pd.DataFrame:
    """Stack the results, with a row per metric, group and (if asked for) class."""
    which = np.arange(len(results)).repeat([result.values.size for result in results])
    columns: dict[str, Any] = {}
    if source.classes and any(result.values.ndim == 2 for result in results):
        positions = [
            np.indices(r.values.shape)[-1].ravel()
            if r.values.ndim == 2
            else np.full(len(r.values), -1)
            for r in results
        ]
        columns[".level"] = class_column(source.classes, np.concatenate(positions))
    columns[".metric"] = _text(tuple(result.name for result in results)).take(which)
    columns[".estimator"] = _text(tuple(result.estimator for result in results)).take(which)
    columns[".estimate"] = np.concatenate([result.values.ravel() for result in results])
    if any(result.by for result in results):
        columns[".by"] = _text(tuple(result.by for result in results)).take(which)
        # As when R binds the metrics' tables, the first one sets the order of the columns.
        if results[0].by:
            for name in (".estimator", ".estimate"):
                columns[name] = columns.pop(name)
    if source.keys is None:
        return table(columns)
    owners = np.concatenate([np.indices(result.values.shape)[0].ravel() for result in results])
    return with_keys(source.keys, owners, columns)


def class_column(classes: Classes, positions: NDArray[np.intp]) -> Any:
    """Return the labels at `positions` in their own type, with -1 giving a missing value."""
    labels = pd.Series(classes.labels)
    return (labels.convert_dtypes() if -1 in positions else labels).array.take(
        positions, allow_fill=True
    )


@functools.lru_cache(maxsize=256)
def _text(labels: tuple[str | None, ...]) -> Any:
    """Text in this pandas' own dtype. Finding that out takes longer than a small metric does."""
    values = pd.Series(labels)
    return values.to_numpy() if values.dtype == object else values.array


def warn_if_undefined(results: Sequence[Result], source: Source, excused: Flags | None) -> None:
    """Give one warning for all that is undefined, apart from the `excused` groups."""
    notes = [note for result in results if (note := _note(result, source, excused))]
    if notes:
        warn("\n".join(notes), UndefinedMetricWarning)


def _note(result: Result, source: Source, excused: Flags | None) -> str:
    is_nan: Any = np.isnan(result.values)
    classes = result.undefined_classes
    if not is_nan.any() and (classes is None or not classes.any()):
        return ""
    is_nan = np.any(is_nan.reshape(len(is_nan), -1), axis=1)
    affected = is_nan if classes is None else is_nan | classes.any(axis=1)
    if excused is not None:
        affected = affected & ~excused
    if not affected.any():
        return ""
    note = f"`{result.name}` is undefined"
    if source.classes and classes is not None and classes[affected].any():
        named = [source.classes.labels[i] for i in np.flatnonzero(classes[affected].any(axis=0))]
        note += f" for {'class' if len(named) == 1 else 'classes'} {listing(named)}"
    if source.keys is not None:
        note += f" in {name_groups(source.keys, np.flatnonzero(affected))}"
    outcome = "The estimate is NaN."
    if not is_nan[affected].all():
        outcome = "Such classes are left out of the average."
    return f"{note}: {result.reason}. {outcome}"
