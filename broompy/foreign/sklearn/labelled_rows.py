"""Put a clustering's `labels_` on the rows of `data`, as R does, unless their order is wrong."""

from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.foreign.sklearn.features import gaps_in, has_inputs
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
from broompy.numerics.distributions import f_p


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
        if (numbers := spare_numbers(x, frame)) is not None:
            _check_separated(at_rows(numbers, rows), x.labels_, can_predict)
    elif getattr(x, "metric", None) != "precomputed":
        if hasattr(x, "core_sample_indices_"):
            _check_core_points(x, inputs)
        else:
            _check_separated(inputs, x.labels_, can_predict)
    return rows


def _reproduced(x: Any, frame: pd.DataFrame) -> KMeansSample:
    inputs, rows = sample_of_size(x, frame, len(x.labels_), can_predict=False)
    rtol = min(tolerance(x.cluster_centers_), 1e-4)
    for scaled in chain([inputs], rescalings(x, inputs)):
        distances = np.asarray(x.transform(_as_fitted(x, scaled)), dtype=float)
        squares = distances.min(axis=1) ** 2
        if np.isclose(squares.sum(), x.inertia_, rtol=rtol, atol=1e-12 * distances.max() ** 2):
            return KMeansSample(rows, scaled, distances.argmin(axis=1), squares)
    raise ValueError(f"{other_values(False)} A fit with weights takes no `data`.")


def _as_fitted(x: Any, inputs: Any) -> Any:
    """K-means takes only the precision in which it was fitted."""
    return inputs.astype(np.float32) if x.cluster_centers_.dtype == np.float32 else inputs


def _check_separated(inputs: Any, labels: Integers, can_predict: bool) -> None:
    """Refuse rows on which the clusters differ no more than chance makes them, in any column."""
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    df = len(sizes) - 1, len(labels) - len(sizes)
    if hasattr(inputs, "toarray") or df[0] == 0 or df[1] < 20:  # Too few rows show nothing.
        return
    for _, values in pd.DataFrame(inputs).astype(float).items():
        centred = (values - values.mean()).fillna(0).to_numpy()
        between = (np.bincount(codes, centred) ** 2 / sizes).sum()
        within = centred @ centred - between
        if between > 0 and (within <= 0 or f_p(between / df[0] / within * df[1], *df) < 1e-3):
            return
    raise TrainingRows(len(labels), can_predict=can_predict).refusal(
        "is not the training data in its order: the fitted clusters don't separate its rows"
    )


def _check_core_points(x: Any, inputs: Any) -> None:
    """DBSCAN keeps its core points, whose order in each column survives any change of scale."""
    if hasattr(inputs, "toarray") or hasattr(x.components_, "toarray"):
        return
    given = np.asarray(inputs, dtype=float)[x.core_sample_indices_]
    if np.array_equal(given, x.components_):
        return
    ranked = np.take_along_axis(x.components_, given.argsort(axis=0), axis=0)
    if (np.diff(ranked, axis=0) < 0).any():
        # The fit may have been on mixtures of the columns, such as principal components.
        if hasattr(x, "feature_names_in_"):
            raise TrainingRows(len(x.labels_), can_predict=False).refusal(
                "is not the training data in its order: the core points differ"
            )
        _check_separated(inputs, x.labels_, can_predict=False)
