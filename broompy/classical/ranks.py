"""Ranks, ties and inversions of arrays that have no missing values."""

import numpy as np

from broompy.frames.typing import Floats, Integers

_NO_TIES: Floats = np.zeros(0)
_MOST_COMPARED_DIRECTLY = 400
_SHORTEST_MERGED = 16


def _run_edges(ordered: Floats | Integers) -> Integers:
    """Where each run of equal values starts, and then where the last one ends."""
    starts = np.ones(len(ordered) + 1, dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:-1])
    return starts.nonzero()[0]


def tie_sizes(ordered: Floats | Integers) -> Floats:
    """The size of each group of two or more equal values in a sorted array."""
    if not (ordered[1:] == ordered[:-1]).any():
        return _NO_TIES
    edges = _run_edges(ordered)
    sizes = edges[1:] - edges[:-1]
    return sizes[sizes > 1].astype(np.float64)


def tie_term(ties: Floats) -> float:
    """The sum of t^3 - t, by which ties lower the variance of ranks."""
    return float(ties @ (ties * ties - 1))


def sorted_ranks(values: Floats) -> tuple[Integers, Floats, Floats]:
    """Return the order that sorts the values, their ranks in that order, and the tie sizes."""
    order = values.argsort()
    ordered = values.take(order)
    ties = tie_sizes(ordered)
    if not ties.size:
        return order, np.arange(1.0, len(values) + 1), ties
    edges = _run_edges(ordered)
    return order, ((edges[1:] + edges[:-1] + 1) / 2).repeat(edges[1:] - edges[:-1]), ties


def ranks(values: Floats) -> tuple[Floats, Floats]:
    """Return ranks, with tied values given their mean rank, and the tie sizes."""
    order, ordered, ties = sorted_ranks(values)
    ranked = np.empty(len(values))
    ranked[order] = ordered
    return ranked, ties


def rank_sum(part: Floats, rest: Floats) -> tuple[float, Floats]:
    """Return the sum of `part`'s ranks among both sorted arrays, and the tie sizes."""
    both = np.concatenate([part, rest])
    both.sort()
    ties = tie_sizes(both)
    below = float(rest.searchsorted(part).sum())
    if ties.size:
        below = (below + float(rest.searchsorted(part, "right").sum())) / 2
    return below + len(part) * (len(part) + 1) / 2, ties


def inversions(values: Integers) -> int:
    """Count the pairs in which the earlier value is the greater. Values are below 2^30."""
    width, merges = len(values), 0
    if width <= _MOST_COMPARED_DIRECTLY:
        small, places = values.astype(np.int32), np.arange(width, dtype=np.int16)
        return int(np.count_nonzero((small[:, None] > small) & (places[:, None] < places)))
    while width >= 2 * _SHORTEST_MERGED:
        width, merges = (width + 1) // 2, merges + 1
    keys = np.full(width << merges, 2 * values.max(), dtype=np.int32)
    keys[: len(values)] = 2 * values
    blocks = np.ascontiguousarray(keys.reshape(-1, width).T)
    count = sum(int(np.count_nonzero(blocks[:-gap] > blocks[gap:])) for gap in range(1, width))
    # A merge sort. The low bit marks each row's right half, whose moves left are the inversions.
    for _ in range(merges):
        rows = keys.reshape(-1, 2 * width)
        rows[:, width:] |= 1
        rows.sort(axis=1)
        marks = rows & 1
        rows ^= marks
        count += len(rows) * (width * (3 * width - 1) // 2)
        count -= int(marks.sum(axis=0, dtype=np.int32) @ np.arange(2 * width, dtype=np.int64))
        width *= 2
    return count
