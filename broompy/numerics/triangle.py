"""Reduce the rows of a least-squares problem to the triangular factor R of [X y] = QR.

The factor is small, has everything that a fit needs, and merges with that of further rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from broompy.conditions import quietly
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.numerics.products import cross, is_worth_slabs, slabs
from broompy.numerics.tiles import OneHot, Rows, Tile, Tiles

# Cross-products lose about one digit for each power of ten in the largest variance inflation
# factor, the response's included. Past this one, Householder reflections are used instead.
MOST_INFLATION = 1e4
# Below this many cells, reflections are as quick as cross-products with their checks.
FEW_CELLS = 30_000
SAMPLE_ROWS = 2**15


class Problem(NamedTuple):
    """What to regress on a tile, and any sums over its rows to collect on the way.

    `x` replaces the tile's own predictors. `totals` is shaped (items, sums).
    """

    y: Floats
    weights: Floats | None
    totals: Floats
    x: Floats | None = None


Pose = Callable[[Tile], Problem]


@dataclass(frozen=True)
class Triangle:
    """`r` is shaped (problems, columns + 1, columns + 1), with the response last."""

    r: Floats
    totals: Floats

    def merge(self, other: "Triangle") -> "Triangle":
        return Triangle(_merged(self.r, other.r), self.totals + other.totals)

    def take(self, items: Integers | Booleans) -> "Triangle":
        return Triangle(self.r[items], self.totals[items])


def triangulate(rows: Rows, pose: Pose) -> Triangle:
    """Make one pass over `rows`."""
    return rows.reduce(lambda tiles: _triangulate_tiles(tiles, pose), Triangle.merge)


def upper_factor(stacked: Floats) -> Floats:
    """Return square factors R of matrices shaped (..., rows, columns)."""
    r: Any = np.linalg.qr(stacked, mode="r")
    lacking = r.shape[-1] - r.shape[-2]
    return np.pad(r, [(0, 0)] * (r.ndim - 2) + [(0, lacking), (0, 0)]) if lacking else r


def restrict(r: Floats, columns: Booleans) -> Floats:
    """Return the factor of only some predictors and the response."""
    return r if columns.all() else upper_factor(r[:, :, np.append(columns, True)])


def _merged(first: Floats, second: Floats) -> Floats:
    return upper_factor(np.concatenate([first, second], axis=1))


def _triangulate_tiles(tiles: Tiles, pose: Pose) -> Triangle:
    sizes = tiles.layout.sizes
    if sizes.sum() * (tiles.width + 1) < FEW_CELLS or sizes.max() <= tiles.width:
        return _by_reflections(tiles, pose)
    triangle, trusted = _by_cross_products(tiles, pose)
    if not trusted.all():
        triangle.r[~trusted] = _by_reflections(tiles.only(~trusted), pose).r[~trusted]
    return triangle


def _by_reflections(tiles: Tiles, pose: Pose) -> Triangle:
    def factor(tile: Tile) -> tuple[Integers, Floats, Floats]:
        problem = pose(tile)
        matrix = tile.buffer
        centre = _centre(matrix, problem, tiles.has_intercept)
        matrix = _weighted(matrix, problem, centre)
        if is_worth_slabs(matrix):
            whole, rest = slabs(matrix)
            reduced = upper_factor(whole.swapaxes(2, 3)).reshape(len(matrix), -1, matrix.shape[1])
            matrix = np.concatenate([reduced.swapaxes(1, 2), rest], axis=2)
        return tile.items, _uncentred(upper_factor(matrix.swapaxes(1, 2)), centre), problem.totals

    r = np.zeros((tiles.count, tiles.width + 1, tiles.width + 1))
    totals = None
    for items, part, sums in tiles.map(factor):
        totals = np.zeros((tiles.count, sums.shape[1])) if totals is None else totals
        totals[items] += sums
        r[items] = _merged(r[items], part) if r[items].any() else part
    assert totals is not None
    return Triangle(r, totals)


def _by_cross_products(tiles: Tiles, pose: Pose) -> tuple[Triangle, Booleans]:
    def columns(tile: Tile, problem: Problem) -> Floats:
        return (
            tile.dense
            if problem.x is None
            else np.empty((len(tile.y), tiles.width + 1, tile.y.shape[1]))
        )

    def rough_centre(tile: Tile) -> Floats:
        problem = pose(tile)
        return _centre(columns(tile, problem), problem, tiles.has_intercept)

    first_rows = tiles.layout.head(int(np.clip(SAMPLE_ROWS // tiles.count, 2, 256)))
    centre = tiles.with_layout(first_rows).sum(rough_centre)
    size = centre.shape[1]
    one_hot = tiles.split[0] if tiles.split and size <= tiles.width else None

    def products_and_totals(tile: Tile) -> Floats:
        problem = pose(tile)
        matrix = _weighted(columns(tile, problem), problem, centre[tile.items])
        products = [cross(matrix)]
        if one_hot and tile.one_hot:
            products.append(_sums_by_code(matrix, problem.weights, tile.one_hot))
        return np.hstack([*(part.reshape(len(matrix), -1) for part in products), problem.totals])

    sums = tiles.sum(products_and_totals)
    ends = np.cumsum([size * size, (size + 1) * one_hot.width if one_hot else 0])
    products, by_code, totals = np.split(sums, ends, axis=1)
    products = products.reshape(-1, size, size)
    if one_hot:
        products = _with_dummies(products, by_code.reshape(-1, size + 1, one_hot.width), one_hot)
        centre = np.insert(centre, [one_hot.columns.start] * one_hot.width, 0, axis=1)
    r, trusted = _cholesky(products)
    return Triangle(_uncentred(r, centre), totals.copy()), trusted


def _sums_by_code(matrix: Floats, weights: Floats | None, one_hot: OneHot) -> Floats:
    """Return each dummy's products with the weighted columns, and last with itself."""
    items, codes = len(matrix), one_hot.width + 1
    cells = (one_hot.codes + codes * np.arange(items)[:, None]).ravel()
    lines = matrix if weights is None else matrix * np.sqrt(weights)[:, None]
    sums = [
        np.bincount(cells, None if line is None else line.ravel(), items * codes).reshape(items, -1)
        for line in (*lines.swapaxes(0, 1), weights)
    ]
    return np.stack(sums, axis=1, dtype=float)[:, :, 1:]


def _with_dummies(products: Floats, by_code: Floats, one_hot: OneHot) -> Floats:
    size = products.shape[1] + one_hot.width
    others, dummies = np.delete(np.arange(size), one_hot.columns), np.arange(size)[one_hot.columns]
    whole = np.zeros((len(products), size, size))
    whole[:, others[:, None], others] = products
    whole[:, others[:, None], dummies] = whole[:, dummies, others[:, None]] = by_code[:, :-1]
    whole[:, dummies, dummies] = by_code[:, -1]
    return whole


def _centre(buffer: Floats, problem: Problem, has_intercept: bool) -> Floats:
    """Return weighted means. Any values near the data would do, as `_uncentred` undoes them."""
    centre = np.zeros(buffer.shape[:2])
    if has_intercept and problem.x is None:
        weights = np.ones_like(problem.y) if problem.weights is None else problem.weights
        shares = weights / weights.sum(axis=1, keepdims=True)
        centre[:, 1:-1] = np.einsum("gkm,gm->gk", buffer[:, 1:-1], shares)
        centre[:, -1] = np.einsum("gm,gm->g", problem.y, shares)
        centre[~np.isfinite(centre)] = 0
    return centre


def _weighted(buffer: Floats, problem: Problem, centre: Floats) -> Floats:
    """Return centred [X y] times the roots of the weights, in the buffer itself if it is spare."""
    matrix = buffer if buffer.flags.writeable else np.empty_like(buffer)
    x = buffer[:, :-1] if problem.x is None else problem.x
    np.subtract(problem.y, centre[:, -1:], out=matrix[:, -1])
    np.subtract(x, centre[:, :-1, None], out=matrix[:, :-1])
    if problem.weights is not None:
        matrix *= np.sqrt(problem.weights)[:, None]
    return matrix


def _uncentred(r: Floats, centre: Floats) -> Floats:
    """Adding multiples of the intercept to the columns changes only the first row of R."""
    r[:, 0] += r[:, :1, 0] * centre
    return r


@quietly
def _cholesky(products: Floats) -> tuple[Floats, Booleans]:
    """Factor the cross-products, and say for which problems that loses nothing."""
    identity = np.eye(products.shape[1])
    lengths = np.sqrt(np.diagonal(products, axis1=1, axis2=2))
    empty: Any = ~products.any(axis=1) if not lengths.all() else np.zeros(lengths.shape, bool)
    trusted: Any = (empty | ((lengths > 1e-140) & (lengths < 1e140))).all(axis=1)
    scale = np.where(empty, 0, 1 / lengths)
    scaled = products * scale[:, :, None] * scale[:, None, :] + empty[:, :, None] * identity
    scaled[~trusted] = identity
    try:
        lower = np.linalg.cholesky(scaled)
    except np.linalg.LinAlgError:  # NumPy doesn't say which ones failed.
        trusted &= len(scaled) > 1 and np.linalg.eigvalsh(scaled)[:, 0] > 1e-8
        scaled[~trusted] = identity
        lower = np.linalg.cholesky(scaled)
    # The determinant bounds the inflation, which spares inverting the easy cases.
    doubtful = np.diagonal(lower, axis1=1, axis2=2).prod(axis=1) ** 2 < np.e / MOST_INFLATION
    inflation = (np.linalg.inv(lower[doubtful]) ** 2).sum(axis=1)
    trusted[doubtful] &= inflation.max(axis=1) <= MOST_INFLATION
    return lower.swapaxes(1, 2) * lengths[:, None, :], trusted
