"""Lay estimates out as yardstick's table, and say which of them are undefined."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.arguments import listing
from broompy.conditions import UndefinedMetricWarning, warn
from broompy.frames.groups import keyed_table, name_groups
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.metrics.engine.accumulation import RowSource
from broompy.metrics.engine.classes import ClassSet


class Estimates(NamedTuple):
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


def result_table(results: Sequence[Estimates], source: RowSource) -> pd.DataFrame:
    """Stack the results, with a row per metric, group and (if asked for) class."""
    estimates = np.concatenate([result.values.ravel() for result in results])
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
    names, estimators, by = zip(*((r.name, r.estimator, r.by) for r in results), strict=True)
    # As when R binds the metrics' tables together, the first one sets the order of the columns.
    labels = {".metric": names, **({".by": by} if by[0] else {}), ".estimator": estimators}
    columns |= {name: pd.Series(texts).array.take(which) for name, texts in labels.items()}
    columns[".estimate"] = estimates
    if any(by):
        columns.setdefault(".by", pd.Series(by).array.take(which))
    groups = np.arange(len(results[0].values))
    owners = np.concatenate([groups.repeat(math.prod(r.values.shape[1:])) for r in results])
    return keyed_table(source.keys, owners, columns)


def class_column(classes: ClassSet, positions: Integers) -> Any:
    """Return the labels at `positions` in their own type, with -1 giving a missing value."""
    labels = pd.Series(classes.labels)
    return (labels.convert_dtypes() if -1 in positions else labels).array.take(
        positions, allow_fill=True
    )


def warn_if_undefined(results: Sequence[Estimates], source: RowSource) -> None:
    """Give one warning for all that is undefined."""
    notes = [note for result in results if (note := _note(result, source))]
    if notes:
        warn("\n".join(notes), UndefinedMetricWarning)


def _note(result: Estimates, source: RowSource) -> str:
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
