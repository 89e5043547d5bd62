"""Reduce the rows of a least-squares problem to the triangular factor R of [X y] = QR.

The factor is small, has everything that a fit needs, and merges with that of further rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from broompy.conditions import quietly
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.numerics.products import cross, invert_upper, is_worth_slabs, overwrite, product, slabs
from broompy.numerics.tiles import Rows, Tile, Tiles, apart, side_by_side

# Cross-products lose about one digit for each power of ten in the largest variance inflation
# factor, the response's included. Past this one, Householder reflections are used instead.
MOST_INFLATION = 1e4
# Below this many cells, reflections are as quick as cross-products with their checks.
FEW_CELLS = 30_000
SAMPLE_ROWS = 2**15
# This keeps a sample's factor invertible, and a column that is later dropped from spoiling others.
SAMPLE_RIDGE = 1e-11
LEVELS_AT_ONCE = 32


class Problem(NamedTuple):
    """What to regress on a tile, and any sums over its rows to collect on the way.

    `buffer` replaces the tile's own, and has no intercept. `totals` is shaped (items, sums).
    """

    y: Floats
    weights: Floats | None
    totals: Floats
    buffer: Floats | None = None

    def columns(self, own: Floats) -> Floats:
        return own if self.buffer is None else self.buffer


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
    return rows.reduce(partial(_triangulate_tiles, pose=pose), Triangle.merge)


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
    def reflected(tile: Tile) -> tuple[Integers, Triangle]:
        problem = pose(tile)
        matrix = problem.columns(tile.buffer)
        centre = _centre(matrix, problem, tiles.has_intercept)
        r = _uncentred(_factor(_weighted(matrix, problem, centre)), centre)
        return tile.items, Triangle(r, problem.totals)

    if tiles.cells < FEW_CELLS or tiles.layout.sizes.max() <= tiles.width:
        return _merge_factors(tiles, reflected)
    basis = _survey(tiles, pose)
    if tiles.split and basis.centre.shape[1] <= tiles.width:
        return _by_levels(tiles, pose, basis, tiles.split[0].columns)

    def sums(tile: Tile) -> Floats:
        problem = pose(tile)
        return side_by_side(cross(basis.express(tile, problem)), problem.totals)

    products, totals = apart(tiles.sum(sums), basis.square)
    r, inflation = _factor_products(products)
    r = _uncentred(basis.restore(r), basis.centre)
    if (lossy := ~(inflation <= MOST_INFLATION)).any():
        r[lossy] = _merge_factors(tiles.only(lossy), reflected).r[lossy]
    return Triangle(r, totals)


def _factor(matrix: Floats) -> Floats:
    """Reduce a tile's rows by Householder reflections."""
    if is_worth_slabs(matrix):
        whole, rest = slabs(matrix)
        reduced = upper_factor(whole.swapaxes(2, 3)).reshape(len(matrix), -1, matrix.shape[1])
        matrix = np.concatenate([reduced.swapaxes(1, 2), rest], axis=2)
    return upper_factor(matrix.swapaxes(1, 2))


def _merge_factors(tiles: Tiles, factor: Callable[[Tile], tuple[Integers, Triangle]]) -> Triangle:
    """Combine each tile's factors and totals."""
    whole = None
    for items, part in tiles.map(factor):
        r, totals = part.r, part.totals
        whole = whole or Triangle(*(np.zeros((tiles.count, *a.shape[1:])) for a in (r, totals)))
        whole.totals[items] += totals
        whole.r[items] = _merged(whole.r[items], r) if whole.r[items].any() else r
    assert whole is not None
    return whole


class _Basis(NamedTuple):
    """A change of the dense columns and the response that keeps their cross-products accurate.

    They are centred, and if they are collinear, multiplied by the `inverse` of a `rough` factor.
    """

    centre: Floats
    rough: Floats | None = None
    inverse: Floats | None = None

    @property
    def square(self) -> tuple[int, int]:
        return self.centre.shape[1], self.centre.shape[1]

    def express(self, tile: Tile, problem: Problem) -> Floats:
        matrix = _weighted(problem.columns(tile.dense), problem, self.centre[tile.items])
        if self.inverse is not None:
            overwrite(product, self.inverse[tile.items].swapaxes(1, 2), matrix)
        return matrix

    def restore(self, lines: Floats) -> Floats:
        """Take rows back to the centred columns."""
        return lines if self.rough is None else lines @ self.rough


def _survey(tiles: Tiles, pose: Pose) -> _Basis:
    """Choose a basis from a few rows. If they mislead, the cross-products will show it."""
    rows = int(np.clip(SAMPLE_ROWS // tiles.count, 2, 256))

    def centre_and_products(tile: Tile) -> Floats:
        problem = pose(tile)
        matrix = problem.columns(tile.dense)
        centre = _centre(matrix, problem, tiles.has_intercept)[:, None]
        if rows < 4 * matrix.shape[1]:
            return centre
        return np.hstack([centre, cross(_weighted(matrix, problem, centre[:, 0]))])

    sums = tiles.with_layout(tiles.layout.sample(rows)).sum(centre_and_products)
    centre, products = sums[:, 0], sums[:, 1:]
    if not products.size:
        return _Basis(centre)
    rough, inflation = _factor_products(products, ridge=SAMPLE_RIDGE)
    if not (is_collinear := np.isfinite(inflation) & (inflation > MOST_INFLATION / 4)).any():
        return _Basis(centre)
    identity = np.eye(centre.shape[1])
    rough += identity * (np.einsum("gii->gi", rough) == 0)[:, None]  # A level that wasn't drawn.
    rough[~is_collinear] = identity
    return _Basis(centre, rough, invert_upper(rough))


def _by_levels(tiles: Tiles, pose: Pose, basis: _Basis, dummies: slice) -> Triangle:
    """With one wide factor, the rows reduce to each level's means and the spread around them."""
    levels, size = dummies.stop - dummies.start + 1, basis.centre.shape[1]

    def cells(tile: Tile) -> Integers:
        assert tile.one_hot is not None
        return tile.one_hot.codes + levels * np.arange(len(tile.items))[:, None]

    def sums(tile: Tile) -> Floats:
        problem, flat, items = pose(tile), cells(tile).ravel(), len(tile.items)
        matrix, weights = basis.express(tile, problem), problem.weights
        lines = matrix if weights is None else matrix * np.sqrt(weights)[:, None]
        by_level = [
            np.bincount(flat, None if line is None else line.ravel(), items * levels)
            for line in (*lines.swapaxes(0, 1), weights)
        ]
        stacked = np.stack(by_level, axis=1, dtype=float).reshape(items, levels, size + 1)
        return side_by_side(cross(matrix), stacked, problem.totals)

    products, by_level, totals = apart(tiles.sum(sums), basis.square, (levels, size + 1))
    roots = np.sqrt(by_level[:, :, -1:])
    divisors = np.where(roots > 0, roots, np.inf)
    between: Floats = by_level[:, :, :-1] / divisors
    varies = np.arange(size) >= tiles.has_intercept
    spread = (products - between.swapaxes(1, 2) @ between) * np.outer(varies, varies)
    within, inflation = _factor_products(spread, np.einsum("gii->gi", products) * varies)
    within, between = basis.restore(within), basis.restore(between)

    def reflected(tile: Tile) -> tuple[Integers, Triangle]:
        problem = pose(tile)
        means = (between[tile.items] / divisors[tile.items]).reshape(-1, size)[cells(tile)]
        matrix = _weighted(tile.dense, problem, basis.centre[tile.items])
        scale = 1 if problem.weights is None else np.sqrt(problem.weights)[:, None]
        return tile.items, Triangle(_factor(matrix - means.swapaxes(1, 2) * scale), problem.totals)

    if (lossy := ~(inflation <= MOST_INFLATION)).any():
        within[lossy] = _merge_factors(tiles.only(lossy), reflected).r[lossy]
    r = _with_dummies(_merged(within, between[:, :1]), between[:, 1:], roots[:, 1:, 0], dummies)
    centre = np.insert(basis.centre, [dummies.start] * (levels - 1), 0, axis=1)
    return Triangle(_uncentred(r, centre), totals)


def _with_dummies(dense: Floats, between: Floats, roots: Floats, dummies: slice) -> Floats:
    """Add a row and a column for each dummy to the factor of the dense columns.

    Only the columns before the dummies spoil the triangle. Clearing those from the last level
    upwards fills in nothing, so the work is quadratic in the levels where a plain QR's is cubic.
    """
    places = np.arange(dense.shape[1] + roots.shape[1])
    others, own = np.delete(places, dummies), places[dummies]
    r = np.zeros((len(dense), len(places), len(places)))
    r[:, others[:, None], others], r[:, own[:, None], others], r[:, own, own] = (
        dense,
        between,
        roots,
    )
    before = places[: dummies.start]
    for first in own[::LEVELS_AT_ONCE][::-1]:
        lines = np.append(before, own[first - dummies.start :][:LEVELS_AT_ONCE])
        square, later = np.s_[:, lines[:, None], lines], np.s_[:, lines, lines[-1] + 1 :]
        q, r[square] = np.linalg.qr(r[square])
        r[later] = q.swapaxes(1, 2) @ r[later]
    return r


def _centre(buffer: Floats, problem: Problem, has_intercept: bool) -> Floats:
    """Return weighted means. Any values near the data would do, as `_uncentred` undoes them."""
    centre = np.zeros(buffer.shape[:2])
    if has_intercept and problem.buffer is None:
        weights = np.ones_like(problem.y) if problem.weights is None else problem.weights
        shares = weights / weights.sum(axis=1, keepdims=True)
        centre[:, 1:-1] = np.einsum("gkm,gm->gk", buffer[:, 1:-1], shares)
        centre[:, -1] = np.einsum("gm,gm->g", problem.y, shares)
        centre[~np.isfinite(centre)] = 0
    return centre


def _weighted(buffer: Floats, problem: Problem, centre: Floats) -> Floats:
    """Return centred [X y] times the roots of the weights, in the buffer itself if it is spare."""
    matrix = buffer if buffer.flags.writeable else np.empty_like(buffer)
    np.subtract(problem.y, centre[:, -1:], out=matrix[:, -1])
    np.subtract(buffer[:, :-1], centre[:, :-1, None], out=matrix[:, :-1])
    if problem.weights is not None:
        matrix *= np.sqrt(problem.weights)[:, None]
    return matrix


def _uncentred(r: Floats, centre: Floats) -> Floats:
    """Adding multiples of the intercept to the columns changes only the first row of R."""
    r[:, 0] += r[:, :1, 0] * centre
    return r


@quietly
def _factor_products(
    products: Floats, squares: Floats | None = None, ridge: float = 0
) -> tuple[Floats, Floats]:
    """Return Cholesky factors, and a bound on the largest inflation: infinite where they fail.

    `squares` are the columns' squared lengths, if `products` are what a subtraction left of them.
    """
    identity = np.eye(products.shape[1])
    lengths = np.sqrt(np.einsum("gii->gi", products) if squares is None else squares)
    empty: Any = ~products.any(axis=1) & (lengths == 0)
    usable: Any = (empty | ((lengths > 1e-140) & (lengths < 1e140))).all(axis=1)
    scale = np.where(empty, 0, 1 / lengths)
    scaled = products * scale[:, :, None] * scale[:, None, :]
    np.einsum("gii->gi", scaled)[:] += empty + ridge
    scaled[~usable] = identity
    try:
        upper = np.linalg.cholesky(scaled).swapaxes(1, 2)
    except np.linalg.LinAlgError:  # NumPy doesn't say which ones failed.
        usable &= len(scaled) > 1 and np.linalg.eigvalsh(scaled)[:, 0] > 1e-8
        scaled[~usable] = identity
        upper = np.linalg.cholesky(scaled).swapaxes(1, 2)
    # The determinant bounds the inflation, which spares inverting the easy cases.
    inflation = np.e / np.einsum("gii->gi", upper).prod(axis=1) ** 2
    doubtful = inflation > MOST_INFLATION / 4
    inflation[doubtful] = (invert_upper(upper[doubtful]) ** 2).sum(axis=2).max(axis=1)
    return upper * lengths[:, None, :], np.where(usable, inflation, np.inf)
