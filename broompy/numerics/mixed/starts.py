"""Search again from other starts, where the likelihood may have several maxima."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from broompy.numerics.mixed.newton import D, Deviance, NoOptimumError, Position, attempt, minimise

# Second maxima turn up where a variance rests on fewer levels' worth of information than this,
_WELL_INFORMED = 6
# and are reached from starts whose deviance is no further than this above the first.
_WITHIN_REACH = 60


def lowest_minimum(best: D) -> D:
    """Return the minimum `best`, or a lower one."""
    for term, point in _other_starts(best):
        other = attempt(best, point)
        if other and other.value < best.value + _WITHIN_REACH and not _falls_back(other, term):
            with contextlib.suppress(NoOptimumError, np.linalg.LinAlgError):
                other = minimise(other, best)
                best = other if other.value < best.value - 1e-7 else best
    return best


def _falls_back(start: Deviance, term: int) -> bool:
    """Whether a lone variance that was set to zero only wants to grow again."""
    spreads = start.point.spreads[term]
    return len(spreads) == 1 and not spreads[0] and start.gradient[1][term][0, 0] < 0


def _other_starts(best: Deviance) -> Iterator[tuple[int, Position]]:
    """Make each doubtful covariance larger, and flatter by one dimension or by all."""
    point = best.point
    for term, (root, spreads) in enumerate(zip(point.roots, point.spreads, strict=True)):
        if np.linalg.eigvalsh(root.T @ best.information[term] @ root)[0] >= _WELL_INFORMED:
            continue
        larger = np.maximum(spreads, 3 * best.noise[term] ** 0.5)
        others = [larger, [*spreads[:-1], 0.0], 0 * spreads]
        for other in dict.fromkeys(map(tuple, others)):
            if other != tuple(spreads):
                changed = [*point.spreads[:term], np.array(other), *point.spreads[term + 1 :]]
                yield term, replace(point, spreads=changed)
