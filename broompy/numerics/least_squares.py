"""From a triangular factor to coefficients: R's rule for aliased columns, and refinement."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from broompy.conditions import quietly
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.numerics.products import accurate_product, invert_upper, norms, overwrite
from broompy.numerics.tiles import Rows, Tile, without_offset
from broompy.numerics.triangle import Problem, Triangle, triangulate, upper_factor

# Refinement costs a pass, so it waits until a fit could have lost two digits to collinearity
# or to a tight fit, or six to values far from zero, which centring mostly absorbs.
WORTH_REFINING = (1e2, 1e6)
# Over many rows the rounding errors largely cancel, and twelve digits are left up to here.
MANY_ROWS, WORTH_REFINING_MANY_ROWS = 10_000, (1e4, 1e7)
# Past this many rows times squared columns, refining takes minutes. Only a perfect fit needs it.
HUGE, WORTH_REFINING_HUGE = 1e11, (1e10, 1e12)
# Residuals this small beside the response are only its rounding. R warns from here too.
ROUNDING = 1e-15


@dataclass(frozen=True)
class Solution:
    """Least-squares fits. A column that is not `kept` has zeros everywhere.

    `root` is the inverse of R, so that `root @ root.T` is the unscaled covariance. The squares
    of `effects` are the sequential sums of squares.
    """

    coefficients: Floats
    kept: Booleans
    root: Floats
    effects: Floats
    rss: Floats

    @cached_property
    def rank(self) -> Integers:
        return self.kept.sum(axis=1)

    @cached_property
    def unscaled_errors(self) -> Floats:
        return norms(self.root, axis=2)

    def take(self, items: Integers | Booleans, columns: Booleans | None = None) -> "Solution":
        """Select problems, and optionally leave out columns that none of them keeps."""
        coefficients, kept, root, effects, rss = (
            getattr(self, f.name)[items] for f in fields(self)
        )
        if columns is None:
            return Solution(coefficients, kept, root, effects, rss)
        root = root[:, columns][:, :, columns]
        return Solution(coefficients[:, columns], kept[:, columns], root, effects[:, columns], rss)


def spliced(old: Any, items: Integers | Booleans, new: Any, chosen: Booleans | slice) -> Any:
    """Copy an array, or a record of them, with the `chosen` of `new` in the places `items`."""
    if isinstance(old, np.ndarray):
        old = old.copy()
        old[items] = new[chosen]
        return old
    names = [field.name for field in fields(old)]
    return type(old)(*(spliced(getattr(old, n), items, getattr(new, n), chosen) for n in names))


@quietly
def solve(
    r: Floats, tol: float, free: Booleans | None = None, held: Floats | None = None
) -> Solution:
    """Solve from the factors `r` of [X y].

    Coefficients outside `free` are not estimated, but stay at `held`, or else at zero. As in R, a
    column is aliased if less than `tol` of its length lies outside the columns before it.
    """
    width = r.shape[1] - 1
    lengths = norms(r[:, :, :width], axis=1)
    kept = lengths > 0 if free is None else free & (lengths > 0)
    if held is not None:
        r = r.copy()
        r[:, :, -1] -= np.einsum("gij,gj->gi", r[:, :, :width], held)
    if not kept.all():
        r = _without(r, kept)
    limits = np.where(kept, tol * lengths, 0)
    if (affected := (np.abs(np.einsum("gii->gi", r)[:, :width]) <= limits).any(axis=1)).any():
        r = r.copy()
        r[affected], unaliased = _drop_aliased(r[affected], limits[affected])
        kept[affected] &= unaliased
    # Inverting [[R, Q'y], [0, -1]] is back substitution for R's inverse and the coefficients.
    bordered = r.copy()
    bordered[:, -1, -1] = -1
    inverse = _on_kept_columns(invert_upper, bordered, kept)
    coefficients = inverse[:, :width, -1] * kept + (0 if held is None else held)
    root = inverse[:, :width, :width] * (kept[:, None, :] & kept[:, :, None])
    return Solution(coefficients, kept, root, r[:, :width, -1] * kept, r[:, -1, -1] ** 2)


def _without(r: Floats, kept: Booleans) -> Floats:
    """Replace the other columns by unit vectors of their own, which leaves shapes unchanged."""
    columns = np.column_stack([kept, np.ones(len(kept), bool)])
    used: Any = columns.any(axis=0)
    units = np.eye(used.sum()) * ~columns[:, None, used]
    factor = upper_factor(np.concatenate([(r * columns[:, None])[:, :, used], units], axis=1))
    return _among_units(factor, used)


def _on_kept_columns(work: Callable[[Floats], Floats], r: Floats, kept: Booleans) -> Floats:
    """Columns that no problem keeps are unit vectors, and may be most of a design on few rows."""
    if kept.all():
        return work(r)
    used = np.append(kept.any(axis=0), True)
    return _among_units(work(r[:, used][:, :, used]), used)


def _among_units(part: Floats, used: Booleans) -> Floats:
    """Place matrices on the `used` rows and columns of identity matrices."""
    if used.all():
        return part
    whole, places = np.tile(np.eye(len(used)), (len(part), 1, 1)), np.flatnonzero(used)
    whole[:, places[:, None], places] = part
    return whole


def _drop_aliased(r: Floats, limits: Floats) -> tuple[Floats, Booleans]:
    """Go through the columns in order. An aliased column's row is spread over the later rows."""
    count, size, _ = r.shape
    kept = np.ones((count, size - 1), dtype=bool)
    spare = np.zeros((count, 0, size))
    first = int((np.abs(np.einsum("gii->gi", r)[:, :-1]) <= limits).any(axis=0).argmax())
    for j in range(first, size):
        if spare.size:
            r[:, j, j:], spare[:, :, j:] = _reflected(r[:, j, j:], spare[:, :, j:])
        if j < size - 1 and (aliased := np.abs(r[:, j, j]) <= limits[:, j]).any():
            kept[:, j] = ~aliased
            if (row := r[:, j] * aliased[:, None]).any():
                spare = np.concatenate([spare, row[:, None]], axis=1)
            r[aliased, j], r[aliased, :, j] = 0, 0
            r[aliased, j, j] = 1
    return r, kept


def _reflected(row: Floats, others: Floats) -> tuple[Floats, Floats]:
    """Apply the Householder reflection that moves the others' first column into `row`."""
    stacked = np.concatenate([row[:, None], others], axis=1)
    length = np.copysign(norms(stacked[:, :, :1], axis=1), row[:, :1])
    vector = stacked[:, :, 0] / np.where(length == 0, 1, length)
    # With nothing to move, 2 only changes the row's sign, where 1 would erase the row.
    vector[:, 0] += np.where(length[:, 0] == 0, 2, 1)
    stacked -= (vector / vector[:, :1])[:, :, None] * (vector[:, None] @ stacked)
    return stacked[:, 0], stacked[:, 1:]


@quietly
def fit_least_squares(rows: Rows, tol: float) -> tuple[Triangle, Solution]:
    """Fit y - offset. The triangle's totals are the rows counted and their log weights."""

    def pose(tile: Tile) -> Problem:
        totals = np.zeros((len(tile.items), 2))
        totals[:, 0] = tile.count()
        if tile.weights is not None and tile.mass is not None:
            totals[:, 1] = np.log(np.where(tile.mass > 0, tile.mass, 1)).sum(axis=1)
        return Problem(without_offset(tile), tile.mass, totals)

    triangle = triangulate(rows, pose)
    solution = solve(triangle.r, tol) if np.isfinite(triangle.r).all() else None
    if solution is None or not np.isfinite(solution.root.sum() + solution.coefficients.sum()):
        raise ValueError(
            "Some values or products are so large or small that the fit would overflow a double. "
            "Rescale those variables."
        )
    counts = triangle.totals[:, :1]
    has_residuals = counts[:, 0] > solution.rank
    centred = uncentred = condition(triangle.r, solution, has_residuals)
    if rows.has_intercept and (uncentred > WORTH_REFINING[0]).any():  # Centring only lowers it.
        centred = condition(triangle.r[:, 1:], solution, has_residuals)
    limits = np.where(counts < MANY_ROWS, WORTH_REFINING, WORTH_REFINING_MANY_ROWS)
    limits = np.where(counts * rows.width**2 < HUGE, limits, WORTH_REFINING_HUGE)
    if (doubtful := (centred > limits[:, 0]) | (uncentred > limits[:, 1])).any():
        solution = _refined(rows.only(doubtful), solution, doubtful)
    return triangle, _without_rounding_noise(solution, triangle.r, has_residuals)


@quietly
def condition(r: Floats, solution: Solution, with_response: Booleans | bool = False) -> Floats:
    """Estimate how much rounding is magnified: the root of the largest inflation factor."""
    lengths = norms(r, axis=1)
    worst = (lengths[:, :-1] * solution.unscaled_errors).max(axis=1, initial=1)
    return np.fmax(worst, np.where(with_response, lengths[:, -1] / np.sqrt(solution.rss), 1))


def _refined(rows: Rows, rough: Solution, chosen: Booleans) -> Solution:
    """Fit again in the basis where the rough solution makes the problem perfectly conditioned.

    Only the change of basis, to X @ root and the residuals, needs extended precision. This
    corrects the standard errors as well as the coefficients.
    """
    count, width = rough.coefficients.shape
    change = np.zeros((count, width + 1, width + 1))
    change[:, :width, :width] = rough.root.swapaxes(1, 2)
    change[:, width] = np.column_stack([-rough.coefficients, np.ones(count)])

    def pose(tile: Tile) -> Problem:
        matrix = np.require(tile.buffer, requirements="W")
        matrix[:, -1] = without_offset(tile)
        overwrite(accurate_product, change[tile.items], matrix)
        return Problem(matrix[:, -1], tile.mass, np.zeros((len(matrix), 0)), matrix)

    r = triangulate(rows, pose).r[chosen]
    before = rough.take(chosen)
    step = solve(r, 0.0, free=before.kept)
    coefficients = before.coefficients + np.einsum("gij,gj->gi", before.root, step.coefficients)
    root = before.root @ step.root
    # The effects are R @ coefficients, and R is the inverse of root.
    identity_where_dropped = np.eye(width) * ~step.kept[:, None, :]
    effects = np.linalg.solve(root + identity_where_dropped, coefficients[:, :, None])[:, :, 0]
    refined = Solution(coefficients, step.kept, root, effects * step.kept, step.rss)
    return spliced(rough, chosen, refined, slice(None))


def _without_rounding_noise(solution: Solution, r: Floats, has_residuals: Booleans) -> Solution:
    """Make a perfect fit exactly perfect, so that no test is computed from rounding errors."""
    noise = ROUNDING * norms(r[:, :, -1:], axis=1)
    perfect = (np.sqrt(solution.rss) <= noise[:, 0]) | ~has_residuals
    if not perfect.any():
        return solution
    noise = noise * perfect[:, None]
    real = np.abs(solution.coefficients) > noise * solution.unscaled_errors
    effects = solution.effects * (np.abs(solution.effects) > noise)
    coefficients = np.where(real, solution.coefficients, 0)
    return Solution(coefficients, solution.kept, solution.root, effects, solution.rss * ~perfect)


def aliases(r: Floats, solution: Solution) -> Floats:
    """Return, as columns, the changes of the coefficients that leave the fitted values alone."""
    x = r[:, :, :-1]
    explained = solution.root @ ((x @ solution.root).swapaxes(1, 2) @ x)
    lengths = norms(x, axis=1)
    explained[np.abs(explained) * lengths[:, :, None] < 1e-7 * lengths[:, None, :]] = 0
    return (np.eye(x.shape[2]) - explained) * ~solution.kept[:, None, :]
