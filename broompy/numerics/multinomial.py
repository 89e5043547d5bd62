"""Newton's method for multinomial logistic regression, with the first class as the baseline.

The steps are taken in a basis where the weighted predictors are orthonormal, so that their
units and correlations cost no accuracy. Nothing is stored per row.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from broompy.conditions import quietly
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.numerics.least_squares import Solution
from broompy.numerics.products import cross, cross_with, product
from broompy.numerics.tiles import Rows, Tile
from broompy.numerics.triangle import upper_factor
from broompy.parallel import with_progress

# The fall in deviance that a step promises is its squared length in standard errors. Near an
# optimum each is about the square of the last; under separation, about the last divided by e.
SETTLED = 1e-13
SLOW_RATIO = 0.2
# The information is at most 1 in our basis, so this only fills in what rounding has erased.
RIDGE = 1e-14
CELLS_AT_ONCE = 2**17


class Classes(NamedTuple):
    """Each problem has the first `counts` of `most` classes."""

    most: int
    counts: Integers

    def take(self, items: Any) -> "Classes":
        return Classes(self.most, self.counts[items])

    @property
    def modelled(self) -> Booleans:
        """Which classes after the baseline each problem has."""
        return np.arange(1, self.most) < self.counts[:, None]

    def observed(self, tile: Tile) -> Any:
        """Return each row's share in each class: from its own class, or from columns of counts."""
        if share_name(0) in tile.extra:
            return np.stack([tile.extra[share_name(k)] for k in range(self.most)], axis=1)
        return tile.y[:, None] == np.arange(self.most)[:, None]

    def probabilities(self, tile: Tile, logits: Floats) -> tuple[Floats, Floats]:
        """Return them and their logs, shaped (items, classes, rows), from the later logits."""
        logs = np.zeros((len(logits), self.most, logits.shape[2]))
        logs[:, 1:] = logits if tile.offset is None else logits + tile.offset[:, None]
        logs[:, 1:][~self.take(tile.items).modelled] = -1e300
        logs -= logs.max(axis=1, keepdims=True)
        chances = np.exp(logs)
        total = chances.sum(axis=1, keepdims=True)
        chances /= total
        logs -= np.log(total)
        return chances, logs


def share_name(position: int) -> str:
    return f"share {position}"


@dataclass(frozen=True)
class Optimum:
    """`solution` lists the coefficients class by class. Those of `runaway` are really infinite."""

    solution: Solution
    converged: Booleans
    runaway: Booleans


def _derivatives(
    rows: Rows, classes: Classes, root: Floats, position: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the deviance, the gradient and the information, in one pass."""
    count, others, width = position.shape
    size = others * width
    to_basis = root.swapaxes(1, 2)

    def sums(tile: Tile) -> Floats:
        basis, items = product(to_basis[tile.items], tile.x), len(tile.items)
        chances, logs = classes.probabilities(tile, product(position[tile.items], basis))
        observed = classes.observed(tile)
        deviance = -2 * tile.total(np.einsum("gkm,gkm->gm", logs, observed.astype(float)))
        residuals = observed[:, 1:] - chances[:, 1:]
        if tile.mass is not None:
            scale = np.sqrt(tile.mass)[:, None]
            basis *= scale
            residuals *= scale
        information = _information(basis, chances[:, 1:]).reshape(items, size * size)
        gradient = cross_with(residuals, basis).reshape(items, size)
        return np.column_stack([deviance, gradient, information])

    total = rows.sum(sums)
    return total[:, 0], total[:, 1 : size + 1], total[:, size + 1 :].reshape(count, size, size)


def _information(basis: Floats, chances: Floats) -> Floats:
    """Sum (diag(p) - p p') times z z' over rows, a cache's worth of them at a time."""
    (items, width, rows), others = basis.shape, chances.shape[1]
    information = np.zeros((items, others * width, others * width))
    blocks = np.einsum("gjajb->gjab", information.reshape(items, others, width, others, width))
    step = max(CELLS_AT_ONCE // max(items * others * width, 1) // 1024, 1) * 1024
    for start in range(0, rows, step):
        part = basis[:, :, start : start + step]
        scaled = chances[:, :, None, start : start + step] * part[:, None]
        scaled = scaled.reshape(items, others * width, part.shape[2])
        information -= cross(scaled)
        blocks += cross_with(scaled, part).reshape(blocks.shape)
    return information


@quietly
def fit_multinomial(
    rows: Rows, classes: Classes, basis: Solution, mean_weight: Floats, maxit: int
) -> Optimum:
    """Fit the columns that `basis`, the least-squares solution of the same rows, has kept."""
    shape = (rows.count, classes.most - 1, rows.width)
    kept = (classes.modelled[:, :, None] & basis.kept[:, None]).reshape(rows.count, -1)
    padding = np.eye(kept.shape[1]) * np.where(kept, RIDGE, 1)[:, None]
    position, step = np.zeros((2, *kept.shape))
    deviance, gradient, information = _derivatives(
        rows, classes, basis.root, position.reshape(shape)
    )
    active: Any = kept.any(axis=1)
    promise, diverging = np.full(rows.count, np.inf), np.zeros_like(active)

    for iteration in with_progress(range(maxit + 1), "Iterating"):
        system = information[active] + padding[active]
        step[active] = np.linalg.solve(system, gradient[active, :, None])[:, :, 0]
        promise, earlier = np.einsum("gi,gi->g", step, gradient), promise
        is_small = promise < 1e-8 * mean_weight + 1e-10 * deviance
        is_flat = promise < 10 * RIDGE * np.einsum("gi,gi->g", step, step)
        diverging |= active & (is_small | is_flat) & (promise > SLOW_RATIO * earlier)
        active &= ~diverging & (promise > SETTLED * mean_weight)
        if iteration == maxit or not active.any():
            break
        pending, before = active.copy(), deviance.copy()
        position[active] += step[active]
        for _ in range(60):
            trial = _derivatives(rows.only(pending), classes, basis.root, position.reshape(shape))
            for current, new in zip((deviance, gradient, information), trial, strict=True):
                current[pending] = new[pending]
            if not (pending := pending & ~(deviance <= before * (1 + 1e-12))).any():
                break
            step[pending] /= 2
            position[pending] -= step[pending]

    def in_columns(vectors: Floats) -> Floats:
        by_class = vectors.reshape(*shape, vectors.shape[2])
        return (basis.root[:, None] @ by_class).reshape(vectors.shape) * kept[:, :, None]

    coefficients, moves = in_columns(np.stack([position, step], axis=2)).transpose(2, 0, 1)
    moves = np.abs(moves) / np.where(kept, np.tile(basis.unscaled_errors, shape[1]), 1)
    runaway = diverging[:, None] & (moves > 1e-3 * moves.max(axis=1, keepdims=True, initial=0))
    root = in_columns(_inverse_root(information + padding))
    return Optimum(Solution(coefficients, kept, root, position, deviance), ~active, runaway)


def _inverse_root(information: Floats) -> Floats:
    try:
        upper = np.linalg.cholesky(information).swapaxes(1, 2)
    except np.linalg.LinAlgError:  # Separation can leave a direction with only rounding in it.
        values, vectors = np.linalg.eigh(information)
        upper = upper_factor((vectors * np.sqrt(np.maximum(values, RIDGE))[:, None]).swapaxes(1, 2))
    return np.linalg.inv(upper)
