"""Judge whether rows are in the order of a clustering's `labels_`.

On the fit's own scale, its centres, points or merges settle that. A verdict of None says that the
rows seem to be on another scale. If none of the usual ones is the fit's, the test is statistical.
"""

import copy
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import scipy

from broompy.conditions import quietly
from broompy.foreign.sklearn.features import earlier_steps, inputs_for
from broompy.foreign.sklearn.training import column_sets, rescalings
from broompy.frames.typing import Floats, Integers

# A statistical test takes this many pairs of rows at most.
_MOST_PAIRS = 1000
# Growing a tree again takes time and memory by the square of the rows.
_MOST_REFITTED = 5000
# As a share of a column's range, this allows for single precision.
_ROUNDING = 1e-6
_NORMS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1, "chebyshev": np.inf}


def kept_points(x: Any) -> Any:
    """Return DBSCAN's core samples or HDBSCAN's training matrix, and None for other methods."""
    return getattr(x, "components_", getattr(x, "_raw_data", None))


@quietly
def is_in_order(x: Any, frame: pd.DataFrame, inputs: Any) -> bool:
    """`frame` has a row for each label, and `inputs` those of its numbers that the fit may have."""
    points, size = kept_points(x), len(x.labels_)
    at = getattr(x, "core_sample_indices_", np.arange(size))
    if getattr(x, "metric", None) == "precomputed" or not np.ptp(x.labels_):
        return True
    if hasattr(inputs, "toarray"):  # It comes from a pipeline, and so is on the fit's scale.
        if points is None:
            return np.array_equal(x.predict(inputs), x.labels_)
        return abs(inputs.tocsr()[at] - points).max() <= _ROUNDING * abs(points).max()
    if hasattr(points, "toarray"):
        return True
    matrix, scales = pd.DataFrame(inputs).astype(float), _usual_scales(x, frame)
    filled = matrix.fillna(matrix.mean()).fillna(0).to_numpy()
    if points is not None:
        verdict = _best(_by_points(x, scaled, points, at) for scaled in scales)
        return _follows_points(x, matrix, points, at) if verdict is None else verdict
    if hasattr(x, "children_"):
        pairs = x.children_[x.children_.max(axis=1) < size]
        verdict = None if x.connectivity is not None else _by_merges(x, scales, pairs)
        return _are_close(filled, pairs) if verdict is None else verdict
    verdict = _best(_by_centres(x, scaled) for scaled in scales)
    return _are_near_centres(filled, x.labels_) if verdict is None else verdict


def _usual_scales(x: Any, frame: pd.DataFrame) -> Iterator[Floats]:
    """Yield each set of columns that may be the fit's, and their logarithms, on each scale."""
    for function in [np.positive] if earlier_steps(x) else [np.positive, np.log, np.log1p]:
        for columns in (frame, *column_sets(x, frame)):
            with suppress(ValueError, TypeError):
                matrix = function(np.asarray(inputs_for(x, columns)[0], dtype=float))
                if len(matrix) == len(frame) and np.isfinite(matrix).all():
                    yield from rescalings(x, matrix)


def _best(verdicts: Iterable[bool | None]) -> bool | None:
    """One scale that bears the order out outweighs any that speak against it."""
    found = None
    for verdict in verdicts:
        if verdict:
            return True
        found = found if verdict is None else False
    return found


def _by_centres(x: Any, scaled: Floats) -> bool | None:
    """Each row is nearest its own centre. The inertia shows whether this is the fit's scale."""
    squares = scipy.spatial.distance.cdist(scaled, x.cluster_centers_, "sqeuclidean")
    nearest, least = squares.argmin(axis=1), squares.min(axis=1)
    own = squares[np.arange(len(scaled)), x.labels_]
    if np.isclose(least.sum(), x.inertia_, rtol=10 * _ROUNDING, atol=0):
        return bool((own <= least * (1 + 100 * _ROUNDING)).all())
    if (is_same := nearest == x.labels_).all():
        return True
    # Weights hide the inertia. A few rows that changed places still leave the sizes as they were,
    # and lie far from their centres, where a scale that is nearly right moves rows on a border.
    is_moved = is_same.mean() > 0.9 and np.median(own[~is_same] / least[~is_same]) > 3
    return False if is_moved and np.array_equal(np.sort(nearest), np.sort(x.labels_)) else None


def _by_points(x: Any, scaled: Floats, points: Floats, at: Integers) -> bool | None:
    """The points are the rows `at`, and on the right scale any that aren't there are elsewhere."""
    slack = _ROUNDING * np.ptp(scaled, axis=0)
    if len(astray := points[~(np.abs(scaled[at] - points) <= slack).all(axis=1)]):
        found = ((np.abs(scaled - point) <= slack).all(axis=1).any() for point in astray[:20])
        return False if all(found) else None
    others = np.delete(np.arange(len(scaled)), at)
    if not len(others) or x.metric_params or not (norm := _norm(x)):
        return True
    # DBSCAN's other rows are within reach of a core of their own cluster, or as noise of none.
    tree, labels = scipy.spatial.KDTree(points), x.labels_[others]
    noise, borders = scaled[others[labels < 0]], others[labels >= 0]
    reached = tree.query_ball_point(scaled[borders], x.eps + slack.sum(), norm)
    cores = x.labels_[at]
    return bool(
        np.isinf(tree.query(noise, p=norm, distance_upper_bound=x.eps - slack.sum())[0]).all()
        and all(x.labels_[row] in cores[near] for row, near in zip(borders, reached, strict=True))
    )


def _norm(x: Any) -> float | None:
    return (getattr(x, "p", None) or 2) if x.metric == "minkowski" else _NORMS.get(x.metric)


def _by_merges(x: Any, scales: Iterable[Floats], pairs: Integers) -> bool | None:
    """Merges come in order of height. The `pairs` of single rows show the scale most cheaply."""
    likeliest: list[tuple[float, bool, Floats]] = []
    for scaled in scales:
        if x.metric == "cosine":  # It orders pairs as the distance between their directions does.
            scaled = scaled / np.linalg.norm(scaled, axis=1, keepdims=True)
            if not np.isfinite(scaled).all():
                continue
        slack = _ROUNDING * np.ptp(scaled, axis=0).max()
        steps = np.diff(np.linalg.norm(scaled[pairs[:, 0]] - scaled[pairs[:, 1]], _norm(x), axis=1))
        rises, falls = (steps > slack).sum(), (steps < -slack).sum()
        is_whole = not falls and x.linkage == "ward"
        if is_whole and (np.diff(_ward_heights(scaled, x.children_)) >= -slack).all():
            return True
        # This is a half on a wrong scale, and only many merges can bring it near 1.
        share = (rises + 2) / (rises + falls + 4)
        likeliest.append((share, not (falls or is_whole), scaled))
        likeliest.sort(key=lambda found: -found[0])
        del likeliest[max(_MOST_REFITTED // len(scaled) // 10, 1) :]
    return _best(_by_refitting(x, *found) for found in likeliest)


def _by_refitting(x: Any, share: float, is_sorted: bool, scaled: Floats) -> bool | None:
    """`share` of the merges rise on this scale, and it `is_sorted` if none is known to fall."""
    if len(scaled) > _MOST_REFITTED:
        return is_sorted if share > 0.9 else None
    again = copy.copy(x).fit(scaled).labels_
    if len({*zip(again, x.labels_, strict=True)}) == again.max() + 1 == x.n_clusters_:
        return True
    return False if share > 0.9 else None


def _ward_heights(matrix: Floats, children: Integers) -> Floats:
    totals = np.zeros((len(matrix) + len(children), matrix.shape[1] + 1))
    totals[: len(matrix)] = np.c_[np.ones(len(matrix)), matrix - matrix.mean(axis=0)]
    for node, (left, right) in enumerate(children.tolist(), len(matrix)):
        totals[node] = totals[left] + totals[right]
    sizes, centres = totals[children, 0], totals[children, 1:] / totals[children, :1]
    gaps = np.linalg.norm(centres[:, 0] - centres[:, 1], axis=1)
    return gaps * np.sqrt(2 / (1 / sizes).sum(axis=1))


def _follows_points(x: Any, matrix: pd.DataFrame, points: Floats, at: Integers) -> bool:
    """The order of the points in each column survives any change of scale."""
    # How often each column of the points falls, when they are sorted by each of the matrix.
    falls = np.array(
        [
            (np.diff(points[given.argsort()[: np.isfinite(given).sum()]], axis=0) < 0).sum(axis=0)
            for given in matrix.to_numpy()[at].T
        ]
    )
    if hasattr(x, "feature_names_in_") and falls.shape[0] == falls.shape[1]:
        return not falls.diagonal().any()
    if (most := falls.min(axis=0).max()) <= len(points) / 10:  # Each comes from one column.
        return not most
    is_known = np.isfinite(points.sum(axis=1))
    at, points = at[is_known], points[is_known]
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
