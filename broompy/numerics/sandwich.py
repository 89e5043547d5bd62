"""Robust variances of coefficients: for unequal variances, and for clusters of rows.

A row's score is its predictors times its weighted residual. Scores are summed in the basis
`x @ root`, where the model's own covariance is the identity and no digits cancel.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from broompy.conditions import quietly
from broompy.frames.typing import Floats, Integers
from broompy.numerics.layout import through
from broompy.numerics.products import cross, product
from broompy.numerics.tiles import Rows, Tile, Tiles

# A row or cluster with leverage this near to 1 is fitted exactly, whatever its response.
CERTAIN = 1e-9

# Returns the weighted working residuals, and the working weights or None for all ones.
Residuals = Callable[[Tile], tuple[Floats, Floats | None]]


class Scores(NamedTuple):
    """What a fit's scores are made from. Residuals are divided by (1 - leverage) ** `power`."""

    residuals: Residuals
    root: Floats
    power: float

    def basis(self, tile: Tile) -> Floats:
        return product(self.root[tile.items].swapaxes(1, 2), tile.x)

    def variances(self, meat: Floats) -> Floats:
        """Rounding can take a variance that is really 0 just below it."""
        return np.maximum(np.einsum("gij,gij->gi", self.root @ meat, self.root), 0)


def row_variances(rows: Rows, scores: Scores) -> Floats:
    """Return HC0, HC2 or HC3 variances in one pass."""

    def meat(tile: Tile) -> Floats:
        basis, (residuals, weights) = scores.basis(tile), scores.residuals(tile)
        if scores.power:
            leverage = np.einsum("gkm,gkm->gm", basis, basis)
            residuals *= _inflation(leverage if weights is None else leverage * weights, scores)
        basis *= residuals[:, None]
        return cross(basis)

    return scores.variances(rows.sum(meat))


def _inflation(leverage: Floats, scores: Scores) -> Floats:
    inflation = 1 / (1 - leverage)
    inflation[leverage > 1 - CERTAIN] = np.nan
    return inflation**scores.power


def sums_per_cluster(width: int, scores: Scores) -> int:
    """The rows counted and the scores, and for leverage one more vector and two triangles."""
    return 1 + width + (width * (width + 2) if scores.power else 0)


@quietly
def cluster_sums(tiles: Tiles, clusters: Integers, count: int, scores: Scores) -> Floats:
    """Return sums shaped (sums, clusters). `clusters` numbers the rows in the data's order."""
    sums = np.zeros((sums_per_cluster(tiles.width, scores), count))

    def per_row(tile: Tile) -> tuple[Any, ...]:
        basis, (residuals, weights) = scores.basis(tile).swapaxes(0, 1), scores.residuals(tile)
        used = np.ones_like(residuals) if tile.mass is None else (tile.mass > 0).astype(float)
        owners = clusters[through(tiles.layout.places, tile.slots)].astype(np.intp).ravel()
        return owners, used, basis * residuals, basis, used if weights is None else weights

    for owners, used, score, basis, weights in tiles.map(per_row):
        lines: Any = [used, *score]
        if scores.power:
            lines = _with_leverage(lines, basis, used, weights)
        for total, line in zip(sums, lines, strict=True):
            np.add.at(total, owners, line.ravel())
    return sums


def _with_leverage(lines: list[Floats], basis: Floats, used: Floats, weights: Floats) -> Any:
    yield from lines
    yield from (score * weights for score in lines[1:])
    for scale in (weights, used):
        for column, line in enumerate(basis):
            yield from basis[column:] * (line * scale)


def cluster_variances(sums: Floats, problems: Integers, scores: Scores) -> Floats:
    """Return the variances from the sums of clusters, of which each belongs to one problem."""
    count, width, _ = scores.root.shape
    score = _adjusted(sums, width, scores) if scores.power else sums[1:]
    if count == 1:
        return scores.variances((score @ score.T)[None])
    variances = np.empty((count, width))
    for column in range(width):
        shift = np.einsum("cj,jc->c", scores.root[problems, column], score)
        variances[:, column] = np.bincount(problems, shift**2, count)
    return variances


def _adjusted(sums: Floats, width: int, scores: Scores) -> Floats:
    """Apply a power of I - H to each cluster's weighted residuals, as the sandwich package does.

    With H = Z Z' W, that power is I + Z f(Z' W Z) Z' W, which needs no matrix of rows by rows.
    """
    score, weighted_score, triangles = np.split(sums[1:], [width, 2 * width])
    products = np.empty((2, sums.shape[1], width, width))
    first, second = np.triu_indices(width)
    halves = triangles.reshape(2, len(first), sums.shape[1]).swapaxes(1, 2)
    products[:, :, first, second] = products[:, :, second, first] = halves
    leverage, vectors = np.linalg.eigh(products[0])
    excess = (_inflation(leverage, scores) - 1) / leverage
    excess = np.where(np.abs(leverage) < 1e-8, scores.power, excess)
    along = np.einsum("cij,ic->cj", vectors, weighted_score) * excess
    return score + np.einsum("cij,cj->ic", products[1], np.einsum("cij,cj->ci", vectors, along))
