"""Robust covariances of coefficients: for unequal variances, clusters and serial correlation.

A row's score is its predictors times its weighted residual. Scores are summed in the basis
`x @ root`, where the model's own covariance is the identity and no digits cancel.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from broompy.conditions import quietly
from broompy.frames.typing import Floats, Integers
from broompy.numerics.products import cross, product
from broompy.numerics.tiles import Rows, Tile, Tiles, multiply

# A row or cluster with leverage this near to 1 is fitted exactly, whatever its response.
CERTAIN = 1e-9

# Returns the weighted working residuals, and the working weights or None for all ones.
Residuals = Callable[[Tile], tuple[Floats, Floats | None]]


class RowScores(NamedTuple):
    """`score` and `basis` are shaped (items, coefficients, rows). `weights` are working ones."""

    score: Floats
    basis: Floats
    weights: Floats | None


class Scores(NamedTuple):
    """What a fit's scores are made from. Residuals are divided by (1 - leverage) ** `power`.

    With several linear predictors, the residuals are shaped (items, predictors, rows).
    """

    residuals: Residuals
    root: Floats
    power: float

    def on(self, tile: Tile) -> RowScores:
        (residuals, weights), turn = self.residuals(tile), self.root[tile.items].swapaxes(1, 2)
        if residuals.ndim == 2:
            basis = product(turn, tile.x)
            return RowScores(basis * residuals[:, None], basis, weights)
        score = (residuals[:, :, None] * tile.x[:, None]).reshape(*turn.shape[:2], -1)
        return RowScores(product(turn, score), tile.x, weights)


def row_meat(rows: Rows, scores: Scores) -> Floats:
    """Return the middle of the HC0, HC2 or HC3 sandwich, in one pass."""

    def meat(tile: Tile) -> Floats:
        score, basis, weights = scores.on(tile)
        if scores.power:
            leverage = multiply(np.einsum("gkm,gkm->gm", basis, basis), weights)
            score *= _inflation(leverage, scores)[:, None]
        return cross(score)

    return rows.sum(meat)


class Stretch(NamedTuple):
    """Newey and West's middle for a run of rows, with the scores at its ends so that runs merge."""

    meat: Floats
    head: Floats
    tail: Floats
    lag: int

    @classmethod
    def of(cls, scores: Floats, lag: int) -> "Stretch":
        """Bartlett's weights are what the squares of all moving sums of `lag + 1` rows give."""
        totals = np.pad(scores, [(lag + 1, lag), (0, 0)]).cumsum(axis=0)
        sums = totals[lag + 1 :] - totals[: -lag - 1]
        ends = scores[:lag].copy(), scores[max(len(scores) - lag, 0) :].copy()
        return cls(sums.T @ sums / (lag + 1), *ends, lag)

    def merge(self, later: "Stretch") -> "Stretch":
        lag, joint = self.lag, np.vstack([self.tail, later.head])
        whole, before, after = (self.of(rows, lag).meat for rows in (joint, self.tail, later.head))
        head, tail = np.vstack([self.head, later.head]), np.vstack([self.tail, later.tail])
        meat = self.meat + later.meat + whole - before - after
        return Stretch(meat, head[:lag], tail[max(len(tail) - lag, 0) :], lag)


def _inflation(leverage: Floats, scores: Scores) -> Floats:
    inflation = 1 / (1 - leverage)
    inflation[leverage > 1 - CERTAIN] = np.nan
    return inflation**scores.power


def sums_per_cluster(scores: Scores) -> int:
    """The rows counted and the scores, and for leverage one more vector and two triangles."""
    width = scores.root.shape[1]
    return 1 + width + (width * (width + 2) if scores.power else 0)


@quietly
def cluster_sums(tiles: Tiles, clusters: Integers, count: int, scores: Scores) -> Floats:
    """Return sums shaped (sums, clusters). `clusters` numbers the rows in the data's order."""
    sums = np.zeros((sums_per_cluster(scores), count))

    def per_row(tile: Tile) -> tuple[Any, ...]:
        score, basis, weights = scores.on(tile)
        used = np.ones_like(tile.y) if tile.mass is None else (tile.mass > 0).astype(float)
        owners = clusters[tile.block.look_up(tiles.layout.places)].astype(np.intp).ravel()
        weights = used if weights is None else weights
        return owners, used, score.swapaxes(0, 1), basis.swapaxes(0, 1), weights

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


def cluster_meat(sums: Floats, problems: Integers, scores: Scores) -> Floats:
    """Return the middle from the sums of clusters, of which each belongs to one problem."""
    count, width, _ = scores.root.shape
    score = _adjusted(sums, width, scores) if scores.power else sums[1:]
    if count == 1:
        return (score @ score.T)[None]
    meat = np.empty(scores.root.shape)
    for i, j in zip(*np.triu_indices(width), strict=True):
        meat[:, i, j] = meat[:, j, i] = np.bincount(problems, score[i] * score[j], count)
    return meat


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
