"""A table of counts, which can stand in for the rows that it was made from."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing
from broompy.frames.columns import as_numbers
from broompy.frames.levels import match_levels
from broompy.frames.typing import Floats
from broompy.metrics.engine.class_labels import MOST_CLASSES, read_labels
from broompy.metrics.engine.classes import ClassSet, learn_classes
from broompy.metrics.engine.scored_rows import ScoredRows

_NAMES_TRUTH = re.compile(r"truth|(?<![a-z])(true|actual|obs|observed)(?![a-z])", re.IGNORECASE)
_NAMES_ESTIMATE = re.compile(r"predict|estimate|guess|(?<![a-z])preds?(?![a-z])", re.IGNORECASE)
_USAGE = (
    "Give `truth` and `estimate`, as column names or as values, or else give a table of counts "
    "such as `pd.crosstab(estimate, truth)`."
)


@dataclass(frozen=True, repr=False, eq=False)
class ClassCounts:
    """Counts with predictions in rows and the truth in columns."""

    _counts: Floats
    _classes: ClassSet

    def _rows(self) -> ScoredRows:
        estimate, truth = np.nonzero(self._counts)
        weights = self._counts[estimate, truth].astype(np.float64)
        return ScoredRows(truth, estimate, weights=weights, n_classes=len(self._classes))


def read_counts(table: Any) -> ClassCounts:
    """Read a crosstab by its labels, or a square array as the classes A, B and so on."""
    if isinstance(table, ClassCounts):
        return table
    if not isinstance(table, pd.DataFrame):
        shape = np.shape(table) if isinstance(table, np.ndarray | list | tuple) else ()
        if len(shape) != 2:
            raise TypeError(_USAGE)
        if not 2 <= shape[0] == shape[1]:
            raise ValueError(f"An array of counts must be square, from 2 x 2 up, not {shape}.")
        letters = [chr(ord("A") + i % 26) + str(i // 26 or "") for i in range(shape[0])]
        table = pd.DataFrame(table, letters, letters)
    labels = {"truth": table.columns, "estimate": table.index}
    if any(axis.nlevels > 1 or axis.has_duplicates for axis in labels.values()):
        raise TypeError(f"{_USAGE} A table has one row and one column for each class.")
    if (match_levels(table.index[:MOST_CLASSES], table.columns) < 0).all():
        raise TypeError(f"{_USAGE} This frame's rows are not labelled like its columns.")
    truth, estimate = (read_labels(axis.to_series(), name) for name, axis in labels.items())
    counts = np.column_stack([as_numbers(values, name) for name, values in table.items()])
    _check_layout(table, counts)
    classes = learn_classes(truth, estimate, ())
    if not truth.declared and len(truth.levels) == len(classes):
        # As in R, the columns of a table are in an order of their own.
        in_order = tuple(truth.levels[code] for code in truth.codes if code >= 0)
        classes = ClassSet(in_order, declared=True)
    # Missing labels have the code -1, so their counts land in a spare row and column.
    square = np.zeros((len(classes) + 1,) * 2)
    square[np.ix_(classes.encode(estimate, "estimate"), classes.encode(truth, "truth"))] = counts
    return ClassCounts(square[:-1, :-1], classes)


def _check_layout(table: pd.DataFrame, counts: Floats) -> None:
    if not (usable := np.isfinite(counts) & (counts >= 0)).all():
        raise ValueError(
            f"Counts must be finite and not negative, but the table has {counts[~usable][0]:g}. "
            "If a gap stands for no rows, use `.fillna(0)`."
        )
    rows, columns = str(table.index.name), str(table.columns.name)
    if _NAMES_TRUTH.search(rows) or _NAMES_ESTIMATE.search(columns):
        raise ValueError(
            "A table of counts has predictions in rows and the truth in columns, but its axes are "
            f"named {listing([rows, columns])}. Transpose it with `.T`, or rename the axes."
        )
    for axis, lines in [(table.index, counts), (table.columns, counts.T)]:
        is_named_so = len(axis) > 2 and str(axis[-1]).lower() in ("all", "total", "sum")
        if is_named_so and np.allclose(lines[:-1].sum(axis=0), lines[-1]):
            raise ValueError(f"`{axis[-1]}` holds totals, and is no class. Leave out the margins.")
