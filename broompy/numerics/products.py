"""Matrix products on tiles, shaped (problems, columns, rows).

Narrow tiles are multiplied in slabs of a few rows, which BLAS runs on the calling thread. Its
own threads would compete with ours, and make a large fit take a third longer.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy

from broompy.frames.typing import Floats

SLAB = 256
# What a step with several temporaries should work on, so that they fit the cache together.
CELLS_AT_ONCE = 2**17
NARROW, VERY_NARROW = 48, 16


def slabs(tile: Floats) -> tuple[Floats, Floats]:
    """Return views: whole slabs, shaped (problems, slabs, columns, SLAB), and the other rows."""
    problems, columns, rows = tile.shape
    count = rows // SLAB
    whole = tile[:, :, : count * SLAB].reshape(problems, columns, count, SLAB)
    return whole.transpose(0, 2, 1, 3), tile[:, :, count * SLAB :]


def is_worth_slabs(tile: Floats) -> bool:
    return tile.shape[1] <= NARROW and tile.shape[2] >= 4 * SLAB


def product(matrix: Floats, tile: Floats) -> Floats:
    """Return `matrix @ tile`."""
    if not is_worth_slabs(tile):
        return matrix @ tile
    result = np.empty((len(tile), matrix.shape[1], tile.shape[2]))
    (whole, rest), (whole_result, rest_result) = slabs(tile), slabs(result)
    np.matmul(matrix[:, None], whole, out=whole_result)
    np.matmul(matrix, rest, out=rest_result)
    return result


def overwrite(multiply: Callable[[Floats, Floats], Floats], matrix: Floats, tile: Floats) -> None:
    """Replace `tile` by its product with a square matrix, a stretch of rows at a time.

    Temporaries as large as the tile would each be fresh memory, which costs as much as the work.
    """
    step = max(CELLS_AT_ONCE // max(2 * len(tile) * tile.shape[1], 1) // SLAB, 8) * SLAB
    for stretch in np.split(tile, range(step, tile.shape[2], step), axis=2):
        stretch[:] = multiply(matrix, stretch)


def cross(tile: Floats) -> Floats:
    """Return the columns' cross-products."""
    if not 1 < tile.shape[1] <= VERY_NARROW:
        return cross_with(tile, tile)
    # NumPy sends a @ a.T to a symmetric routine that is slow on very narrow matrices. Leaving
    # out the first column avoids it.
    result = np.empty((len(tile), tile.shape[1], tile.shape[1]))
    result[:, 1:] = cross_with(tile[:, 1:], tile)
    result[:, 0, 1:] = result[:, 1:, 0]
    result[:, 0, 0] = np.einsum("gm,gm->g", tile[:, 0], tile[:, 0])
    return result


def cross_with(first: Floats, second: Floats) -> Floats:
    """Return the products of the columns of one tile with those of another."""
    if first.shape[1] * second.shape[1] > NARROW**2 or first.shape[2] < 4 * SLAB:
        return first @ second.swapaxes(1, 2)
    (whole, rest), (other_whole, other_rest) = slabs(first), slabs(second)
    return (whole @ other_whole.swapaxes(2, 3)).sum(axis=1) + rest @ other_rest.swapaxes(1, 2)


def accurate_product(matrix: Floats, tile: Floats) -> Floats:
    """Return `matrix @ tile` with about 7 more correct digits where its terms cancel.

    Both are split into leading parts, so short that BLAS multiplies and adds them without any
    rounding, and small remainders (Ozaki's splitting). This needs no long double, which many
    machines lack.
    """
    bits = (52 - math.ceil(math.log2(tile.shape[1]))) // 2
    tile_leading, scale = _leading_part(tile, bits)
    scale = scale.swapaxes(1, 2)
    leading = _leading_part(matrix * scale, bits)[0] / scale
    result = product(leading, tile_leading)
    small = product(leading, np.subtract(tile, tile_leading, out=tile_leading))
    small += product(matrix - leading, tile)
    return np.add(result, small, out=result)


def _leading_part(values: Floats, bits: int) -> tuple[Floats, Floats]:
    """Round each line to `bits` bits below a power of two that bounds it. Return both."""
    peak = np.maximum(values.max(axis=2, keepdims=True), -values.min(axis=2, keepdims=True))
    bound = np.ldexp(1.0, np.frexp(peak)[1])
    large = bound * (0.75 * 2.0 ** (54 - bits))
    leading = values + large
    leading -= large
    return leading, bound


def invert_upper(r: Floats) -> Floats:
    """Invert a stack of triangular matrices. NumPy takes a whole stack, but at 8 times the work."""
    if r.shape[1] <= NARROW or not len(r):
        return np.linalg.inv(r)
    return np.stack([scipy.linalg.lapack.dtrtri(one.T, lower=True)[0].T for one in r])


def norms(values: Floats, axis: int) -> Floats:
    """Return Euclidean lengths along an axis of a stack of matrices, whatever the units."""
    lengths = np.sqrt(np.einsum("gij,gij->gj" if axis == 1 else "gij,gij->gi", values, values))
    if (extreme := (lengths < 1e-140) | (lengths > 1e140)).any():
        lengths[extreme] = np.hypot.reduce(np.moveaxis(values, axis, 2)[extreme], axis=1, initial=0)
    return lengths
