"""Lay estimates out as yardstick's table, and say which of them are undefined."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.arguments import listing
from broompy.conditions import UndefinedMetricWarning, warn
from broompy.frames.groups import name_groups, with_keys
from broompy.frames.tables import table
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.metrics.classes import Classes
from broompy.metrics.sources import Source

Labels = tuple[str, str, str | None]


class Result(NamedTuple):
    """One metric's `values`, by group or by group and class.

    `reason` explains a NaN, except in the `excused` groups, where `na_rm=False` asked for one.
    """

    name: str
    estimator: str
    values: Floats
    undefined_classes: Booleans | None = None
    reason: str = ""
    by: str | None = None
    excused: Booleans | None = None


def result_table(results: Sequence[Result], source: Source) -> pd.DataFrame:
    """Stack the results, with a row per metric, group and (if asked for) class."""
    estimates = np.concatenate([result.values.ravel() for result in results])
    labels = tuple((result.name, result.estimator, result.by) for result in results)
    if source.keys is None and len(estimates) == len(results):
        return _blank_table(labels).assign(**{".estimate": estimates})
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
    for name, blank in _blank_columns(labels).items():
        columns[name] = estimates if name == ".estimate" else blank.take(which)
    if source.keys is None:
        return table(columns)
    groups = np.arange(len(source.keys))
    owners = np.concatenate([groups.repeat(math.prod(r.values.shape[1:])) for r in results])
    return with_keys(source.keys, owners, columns)


def class_column(classes: Classes, positions: Integers) -> Any:
    """Return the labels at `positions` in their own type, with -1 giving a missing value."""
    labels = pd.Series(classes.labels)
    return (labels.convert_dtypes() if -1 in positions else labels).array.take(
        positions, allow_fill=True
    )


# These two are cached because pandas takes longer over a new table than a small metric takes.
@functools.lru_cache(maxsize=256)
def _blank_table(labels: tuple[Labels, ...]) -> pd.DataFrame:
    names, estimators, by = zip(*labels, strict=True)
    columns = {".metric": names, ".by": by, ".estimator": estimators, ".estimate": np.nan}
    # As when R binds the metrics' tables together, the first one sets the order of the columns.
    if not by[0]:
        del columns[".by"]
    return pd.DataFrame(columns | ({".by": by} if any(by) else {}))


@functools.lru_cache(maxsize=256)
def _blank_columns(labels: tuple[Labels, ...]) -> dict[str, Any]:
    return {name: column.values for name, column in _blank_table(labels).items()}


def warn_if_undefined(results: Sequence[Result], source: Source) -> None:
    """Give one warning for all that is undefined."""
    notes = [note for result in results if (note := _note(result, source))]
    if notes:
        warn("\n".join(notes), UndefinedMetricWarning)


def _note(result: Result, source: Source) -> str:
    is_nan: Any = np.isnan(result.values)
    classes = result.undefined_classes
    if not is_nan.any() and (classes is None or not classes.any()):
        return ""
    is_nan = np.any(is_nan.reshape(len(is_nan), -1), axis=1)
    affected = is_nan if classes is None else is_nan | classes.any(axis=1)
    if result.excused is not None:
        affected = affected & ~result.excused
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
