"""Search again from other starts where the likelihood may have several maxima."""

import contextlib
from collections.abc import Iterator

import numpy as np

from broompy.numerics.mixed.newton import D, Deviance, NoOptimumError, Point, attempt, minimise

# Second maxima turn up where a variance rests on fewer levels' worth of information than this.
WELL_INFORMED = 6


def lowest_minimum(start: D) -> D:
    best = minimise(start)
    for point in _other_starts(best):
        with contextlib.suppress(NoOptimumError):
            other = attempt(best, point)
            if other and (other := minimise(other, best)).value < best.value - 1e-7:
                best = other
    return best


def _other_starts(best: Deviance) -> Iterator[Point]:
    point = best.point
    informed = [
        np.linalg.eigvalsh(root.T @ information @ root)[0]
        for root, information in zip(point.roots, best.information, strict=True)
    ]
    doubtful = [index for index, levels in enumerate(informed) if levels < WELL_INFORMED]
    for index in doubtful:
        spreads, noise = point.spreads[index], best.noise[index] ** 0.5
        large = np.maximum(spreads, 3 * max(noise, 0.5))
        small = np.append(spreads[:-1], 0.0)
        for other in (large, small, 0 * spreads):
            if not np.array_equal(other, spreads):
                yield Point(
                    point.free,
                    point.axes,
                    [*point.spreads[:index], other, *point.spreads[index + 1 :]],
                )
