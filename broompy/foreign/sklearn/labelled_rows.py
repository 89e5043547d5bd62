"""Put a clustering's `labels_` on the rows of `data`, as R does, unless their order is wrong."""

from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.foreign.sklearn.features import columns_for, earlier_steps, gaps_in, has_inputs
from broompy.foreign.sklearn.row_order import is_in_order, kept_points
from broompy.foreign.sklearn.training import (
    in_some_columns,
    other_values,
    rescalings,
    sample_of_size,
    spare_numbers,
    tolerance,
)
from broompy.frames.align import TrainingRows, at_rows
from broompy.frames.typing import Floats, Integers


class KMeansSample(NamedTuple):
    """The training rows in a frame: on the fit's scale, with their clusters and squared errors."""

    rows: Integers | None
    inputs: Any
    labels: Integers
    squares: Floats


def kmeans_sample(x: Any, frame: pd.DataFrame) -> KMeansSample:
    """Find the columns and the scale on which the rows, in any order, have the fit's inertia."""
    return in_some_columns(x, frame, partial(_reproduced, x))


def kmeans_labels(x: Any, frame: pd.DataFrame) -> tuple[Integers | None, Integers]:
    """Return the training rows and their clusters."""
    with suppress(ValueError):
        if has_inputs(x, frame):  # The usual case, which needs no distances.
            inputs, rows = sample_of_size(x, frame, len(x.labels_))
            if np.array_equal(x.predict(_as_fitted(x, inputs)), x.labels_):
                return rows, x.labels_
        sample = kmeans_sample(x, frame)
        return sample.rows, sample.labels
    return rows_by_position(x, frame, can_predict=True), x.labels_


def rows_by_position(x: Any, frame: pd.DataFrame, *, can_predict: bool) -> Integers | None:
    """Return the rows that `labels_` describes, after checking their order as far as it shows."""
    size, inputs = len(x.labels_), None
    if has_inputs(x, frame):
        try:
            inputs, rows = sample_of_size(x, frame, size, can_predict=can_predict)
        except ValueError:
            if len(frame) != size:  # Or else its gaps were filled before the fit.
                raise
    if inputs is None:
        kept = None if len(frame) == size else np.flatnonzero(~gaps_in(frame).any(axis=1))
        is_complete = kept is not None and len(kept) == size
        rows = kept if is_complete else TrainingRows(size, can_predict=can_predict).locate(frame)
        inputs = _own_numbers(x, at_rows(frame, rows))
    if inputs is not None and not is_in_order(x, at_rows(frame, rows), inputs):
        raise other_values(can_predict, "is not the training data in its order")
    return rows


def _own_numbers(x: Any, frame: pd.DataFrame) -> Any:
    """Return what there is of the fit's columns, gaps and all, if that can show their order."""
    if not earlier_steps(x):
        if hasattr(x, "feature_names_in_") and kept_points(x) is not None:
            numbers = frame.loc[:, ~frame.columns.duplicated()].select_dtypes(["number", "bool"])
            return numbers.reindex(columns=x.feature_names_in_)
        if has_inputs(x, frame):
            return columns_for(x, frame)
    return spare_numbers(x, frame)


def _reproduced(x: Any, frame: pd.DataFrame) -> KMeansSample:
    inputs, rows = sample_of_size(x, frame, len(x.labels_), can_predict=False)
    rtol = min(tolerance(x.cluster_centers_), 1e-4)
    for scaled in rescalings(x, inputs):
        distances = np.asarray(x.transform(_as_fitted(x, scaled)), dtype=float)
        squares = distances.min(axis=1) ** 2
        if np.isclose(squares.sum(), x.inertia_, rtol=rtol, atol=1e-12 * distances.max() ** 2):
            return KMeansSample(rows, scaled, distances.argmin(axis=1), squares)
    raise ValueError(f"{other_values(False)} A fit with weights takes no `data`.")


def _as_fitted(x: Any, inputs: Any) -> Any:
    """K-means takes only the precision in which it was fitted."""
    return inputs.astype(np.float32) if x.cluster_centers_.dtype == np.float32 else inputs
