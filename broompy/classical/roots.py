"""Find a root where R's `uniroot` would.

R stops at a tolerance of about 1e-4, so its limits depend on the path of the search from the
fourth digit on. SciPy's `brentq` takes other steps; these are the ones in Brent's "Algorithms
for Minimization without Derivatives" (1973), chapter 4.
"""

import math
import sys
from collections.abc import Callable
from typing import NamedTuple

R_TOLERANCE = sys.float_info.epsilon**0.25


class Point(NamedTuple):
    x: float
    y: float


def find_root(
    function: Callable[[float], float], low: Point, high: Point, tolerance: float
) -> float:
    """Search between two points of `function` whose heights have opposite signs."""
    previous, best, across = low, high, low
    if low.y == 0:
        return low.x
    while True:
        last_step = best.x - previous.x
        if abs(across.y) < abs(best.y):
            previous, best, across = best, across, best
        least_step = 2 * sys.float_info.epsilon * abs(best.x) + tolerance / 2
        step = (across.x - best.x) / 2
        if not abs(step) > least_step or best.y == 0:
            return best.x
        if abs(last_step) >= least_step and abs(previous.y) > abs(best.y):
            proposed = _interpolated_step(previous, best, across)
            room = min(1.5 * abs(step) - least_step / 2, abs(last_step) / 2)
            if proposed * step >= 0 and abs(proposed) < room:
                step = proposed
        if abs(step) < least_step:
            step = least_step if step > 0 else -least_step
        previous, best = best, Point(best.x + step, function(best.x + step))
        if best.y * math.copysign(1, across.y) > 0:
            across = previous


def _interpolated_step(previous: Point, best: Point, across: Point) -> float:
    """By the secant through two points, or by a parabola on its side through three."""
    width, shrinkage = across.x - best.x, best.y / previous.y
    if previous.x == across.x:
        return width * shrinkage / (shrinkage - 1)
    old, new = previous.y / across.y, best.y / across.y
    rise = shrinkage * (width * old * (old - new) - (best.x - previous.x) * (new - 1))
    run = (old - 1) * (new - 1) * (shrinkage - 1)
    return -rise / run if run else math.nan
