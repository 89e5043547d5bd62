"""Newton's method for multinomial logistic regression, with the first class as the baseline.

The steps are taken in a basis where the weighted predictors are orthonormal, so that their
units and correlations cost no accuracy.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from broompy.conditions import quietly
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.numerics.least_squares import Solution
from broompy.numerics.products import (
    CELLS_AT_ONCE,
    NARROW,
    cross,
    cross_with,
    invert_upper,
    norms,
    product,
)
from broompy.numerics.tiles import Rows, Tile, Tiles, apart, multiply, side_by_side
from broompy.numerics.triangle import upper_factor
from broompy.parallel import with_progress

# The fall in deviance that a step promises is its squared length in standard errors. Near an
# optimum each is about the square of the last; under separation, about the last divided by e.
SETTLED = 1e-13
SLOW_RATIO = 0.2
# An error this many times that of least squares means chances of 1e-10 on every row that counts.
PLATEAU_ERROR = 1e5
# The information is at most 1 in our basis, so this only fills in what rounding has erased.
RIDGE = 1e-14
# Up to this many cells (128 MB), the rows are put in that basis once, and not in every pass.
MOST_STORED_CELLS = 2**24
# With this many, the information is most of a pass's cost, so the first steps do without it.
MANY_COEFFICIENTS, HEAD_START, PATIENCE = 100, 30, 4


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


@dataclass(frozen=True)
class _Likelihood:
    """Passes over the rows, in the basis X @ `root`. Without `root` they are in it already."""

    classes: Classes
    root: Floats | None

    def basis(self, tile: Tile) -> Floats:
        if self.root is None:
            return tile.dense
        return product(self.root[tile.items].swapaxes(1, 2), tile.x)

    def derivatives(self, rows: Rows, position: Floats, exact: bool = True) -> list[Floats]:
        """Return the deviance, the gradient and the information.

        Unless `exact`, that is the information of one constant column, which stands for every
        column's: in this basis they are alike and uncorrelated.
        """
        classes, size = self.classes, position.shape[1]
        slopes = position.reshape(rows.count, classes.most - 1, rows.width)

        def sums(tile: Tile) -> Floats:
            basis = self.basis(tile)
            chances, logs = classes.probabilities(tile, product(slopes[tile.items], basis))
            observed = classes.observed(tile)
            deviance = -2 * tile.total(np.einsum("gkm,gkm->gm", logs, observed.astype(float)))
            mass = None if tile.mass is None else tile.mass[:, None]
            gradient = cross_with(multiply(observed[:, 1:] - chances[:, 1:], mass), basis)
            columns = basis if exact else np.ones_like(basis[:, :1])
            weighted = columns if mass is None else columns * np.sqrt(mass)
            return side_by_side(gradient, _information(weighted, chances[:, 1:]), deviance)

        side = size if exact else classes.most - 1
        gradient, information, deviance = apart(rows.sum(sums), (size,), (side, side))
        return [deviance[:, 0], gradient, information]

    def head_start(self, rows: Rows, steps: int, mean_weight: float) -> Floats:
        """Approach one problem's optimum by L-BFGS steps, which need no information matrix."""
        total = rows.sum(lambda tile: tile.total(np.ones_like(tile.y)))
        position = np.zeros((1, (self.classes.most - 1) * rows.width))
        deviance, gradient, rough = self.derivatives(rows, position, exact=False)
        history: list[tuple[Floats, Floats]] = []
        promises = [np.inf] * PATIENCE
        for _ in range(steps):
            step = _quasi_newton(gradient[0], history, np.linalg.pinv(rough[0] / total))
            # Slow progress is left to Newton's steps, which can tell it from separation.
            if not SETTLED * mean_weight / 10 < step @ gradient[0] < promises[-PATIENCE] / 30:
                break
            promises.append(step @ gradient[0])
            lower, onward, rough = self.derivatives(rows, position + step, exact=False)
            change = (gradient - onward)[0]
            if not (lower[0] <= deviance[0] * (1 + 1e-12) and change @ step > 0):
                break
            history.append((step, change))
            position, deviance, gradient = position + step, lower, onward
        return position


def _quasi_newton(gradient: Floats, history: list[tuple[Floats, Floats]], first: Floats) -> Floats:
    """Return the step by a `first` inverse information, corrected by how earlier steps changed
    the gradient."""
    if not history:
        return (first @ gradient.reshape(len(first), -1)).ravel()
    *earlier, (step, change) = history
    share = step @ gradient / (step @ change)
    rest = _quasi_newton(gradient - share * change, earlier, first)
    return rest + (share - change @ rest / (step @ change)) * step


def _information(basis: Floats, chances: Floats) -> Floats:
    """Sum (diag(p) - p p') times z z' over rows, a cache's worth of them at a time."""
    (items, width, rows), others = basis.shape, chances.shape[1]
    blocks = np.zeros((items, others, width, others, width))
    add = _add_at_once if width < NARROW else _add_by_pairs
    step = max(CELLS_AT_ONCE // max(items * others * width, 1) // 1024, 1) * 1024
    for start in range(0, rows, step):
        add(blocks, basis[:, :, start : start + step], chances[:, :, start : start + step])
    return blocks


def _add_at_once(blocks: Floats, basis: Floats, chances: Floats) -> None:
    (items, width, rows), others = basis.shape, chances.shape[1]
    scaled = (chances[:, :, None] * basis[:, None]).reshape(items, others * width, rows)
    blocks -= cross(scaled).reshape(blocks.shape)
    diagonal = np.einsum("gjajb->gjab", blocks)
    diagonal += cross_with(scaled, basis).reshape(diagonal.shape)


def _add_by_pairs(blocks: Floats, basis: Floats, chances: Floats) -> None:
    """The block of each pair of classes is itself symmetric, which halves the products."""
    for j in range(chances.shape[1]):
        own = chances[:, j, None]
        blocks[:, j, :, j] += cross(basis * np.sqrt(own * (1 - own)))
        for k in range(j):
            blocks[:, j, :, k] -= cross(basis * np.sqrt(own * chances[:, k, None]))
            blocks[:, k, :, j] = blocks[:, j, :, k]


@quietly
def fit_multinomial(
    rows: Rows, classes: Classes, basis: Solution, mean_weight: Floats, maxit: int
) -> Optimum:
    """Fit the columns that `basis`, the least-squares solution of the same rows, has kept."""
    shape = (rows.count, classes.most - 1, rows.width)
    kept = (classes.modelled[:, :, None] & basis.kept[:, None]).reshape(rows.count, -1)
    padding = np.eye(kept.shape[1]) * np.where(kept, RIDGE, 1)[:, None]
    position: Floats = np.zeros(kept.shape)
    step = np.zeros(kept.shape)
    likelihood = _Likelihood(classes, basis.root)
    # A single problem is visited whole or not at all, so it never loses its stored tiles.
    if isinstance(rows, Tiles) and rows.count == 1 and rows.cells <= MOST_STORED_CELLS:
        rows = rows.stored(lambda tile: replace(tile, dense=likelihood.basis(tile)))
        likelihood = _Likelihood(classes, None)
        if kept.sum() >= MANY_COEFFICIENTS:
            position = likelihood.head_start(rows, min(maxit, HEAD_START), mean_weight[0])
    deviance, gradient, information = likelihood.derivatives(rows, position)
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
            trial = likelihood.derivatives(rows.only(pending), position)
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
    root = in_columns(_inverse_root(information + padding))
    units = np.where(kept, np.tile(basis.unscaled_errors, shape[1]), 1)
    moves = np.abs(moves) / units
    runaway = diverging[:, None] & (moves > 1e-3 * moves.max(axis=1, keepdims=True, initial=0))
    # One long step can reach the plateau before any slow progress is seen.
    runaway |= norms(root, axis=2) > PLATEAU_ERROR * units
    return Optimum(Solution(coefficients, kept, root, position, deviance), ~active, runaway)


def _inverse_root(information: Floats) -> Floats:
    try:
        upper = np.linalg.cholesky(information).swapaxes(1, 2)
    except np.linalg.LinAlgError:  # Separation can leave a direction with only rounding in it.
        values, vectors = np.linalg.eigh(information)
        upper = upper_factor((vectors * np.sqrt(np.maximum(values, RIDGE))[:, None]).swapaxes(1, 2))
    return invert_upper(upper)
