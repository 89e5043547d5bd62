"""Put a clustering's `labels_` on the rows of `data`, as R does, unless their order is wrong."""

from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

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

# The order of the rows is judged from this many pairs at most.
_MOST_PAIRS = 1000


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
        inputs = spare_numbers(x, frame)
        inputs = None if inputs is None else at_rows(inputs, rows)
    is_dense = inputs is not None and not hasattr(inputs, "toarray")
    if is_dense and getattr(x, "metric", None) != "precomputed" and not _is_in_order(x, inputs):
        raise other_values(can_predict, "is not the training data in its order")
    return rows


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


def _is_in_order(x: Any, inputs: Any) -> bool:
    """Whether the rows agree with what the fit keeps of single rows: points, merges or centres."""
    matrix = pd.DataFrame(inputs).astype(float)
    if (points := getattr(x, "components_", getattr(x, "_raw_data", None))) is None:
        matrix = matrix.fillna(matrix.mean()).fillna(0).to_numpy()
        if hasattr(x, "children_"):
            return _are_close(matrix, x.children_[x.children_.max(axis=1) < len(matrix)])
        return _are_near_centres(matrix, x.labels_)
    if hasattr(points, "toarray"):
        return True
    at = getattr(x, "core_sample_indices_", np.arange(len(points)))
    given = matrix.to_numpy()[at]
    is_known = np.isfinite(given.sum(axis=1) + points.sum(axis=1))
    at, given, points = at[is_known], given[is_known], points[is_known]
    if given.shape == points.shape:  # Their order in each column survives any change of scale.
        ranked = np.take_along_axis(points, given.argsort(axis=0), axis=0)
        if (is_same := not (np.diff(ranked, axis=0) < 0).any()) or hasattr(x, "feature_names_in_"):
            return is_same
    if len(points) < 2:
        return True
    some = points[:: len(points) // _MOST_PAIRS + 1]
    pairs = at[scipy.spatial.KDTree(points).query(some, k=2)[1]]
    return _are_close(matrix.fillna(0).to_numpy(), pairs)


def _are_close(matrix: Floats, pairs: Integers) -> bool:
    """Whether the rows of each pair are closer to each other than to the rows next to those."""
    pairs = pairs[:: len(pairs) // _MOST_PAIRS + 1]
    own, other = np.tile(np.concatenate([pairs, pairs[:, ::-1]]).T, 2)
    rival = (other + np.repeat([-1, 1], len(other) // 2)) % len(matrix)
    own, other, rival = (matrix[rows[rival != own]] for rows in (own, other, rival))
    return _beats_chance(own - other, own - rival, matrix.var(axis=0), len(pairs))


def _are_near_centres(matrix: Floats, labels: Integers) -> bool:
    """Whether, where the cluster changes, rows are nearer their own than their neighbour's."""
    centres = pd.DataFrame(matrix).groupby(labels).transform("mean").to_numpy()
    edges = np.flatnonzero(np.diff(labels))
    edges = edges[:: len(edges) // _MOST_PAIRS + 1]
    own, rival = np.append(edges, edges + 1), np.append(edges + 1, edges)
    sizes = np.bincount(labels)[labels[own], None]  # A row is left out of its own centre.
    near = (matrix[own] - centres[own]) * sizes / np.maximum(sizes - 1, 1)
    far = matrix[own] - centres[rival]
    return _beats_chance(near, far, matrix.var(axis=0), len(edges))


def _beats_chance(near: Floats, far: Floats, variances: Floats, trials: int) -> bool:
    """Whether `near` is the shorter step in most rows, or in too many for chance.

    A sort makes neighbours alike, so in any wrong order that share is about a half. The fit's
    scale is unknown, so steps are measured as they are, standardised, and in each column alone.
    """
    gains = far**2 - near**2
    signs = np.sign(
        np.c_[gains.sum(axis=1), gains @ (1 / np.where(variances, variances, 1)), gains]
    )
    if not signs.any():
        return True
    share = 0.5 + signs.sum(axis=0).max() / np.count_nonzero(signs, axis=0).max() / 2
    return share >= min(0.7, 0.5 + 1.5 / np.sqrt(trials))
