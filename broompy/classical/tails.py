"""P-values and intervals under each alternative, and R's search for a limit."""

import math
import sys
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import scipy

Alternative = Literal["two.sided", "less", "greater"]
R_TOLERANCE = sys.float_info.epsilon**0.25


def p_from_tails(lower: Any, upper: Any, alternative: str) -> Any:
    """Choose from the chances of a statistic at most, and at least, the one observed."""
    if alternative == "two.sided":
        return np.minimum(2 * np.minimum(lower, upper), 1.0)
    return lower if alternative == "less" else upper


def normal_p(z: float, alternative: str) -> float:
    return p_from_tails(scipy.special.ndtr(z), scipy.special.ndtr(-z), alternative)


def t_p(t: Any, df: Any, alternative: str) -> Any:
    return p_from_tails(scipy.special.stdtr(df, t), scipy.special.stdtr(df, -t), alternative)


def tail_area(level: float, alternative: str) -> float:
    """The chance left beyond each limit that an interval has."""
    return (1 - level) / 2 if alternative == "two.sided" else 1 - level


def interval(
    limit: Callable[[int], float], alternative: str, low: float = -math.inf, high: float = math.inf
) -> tuple[float, float]:
    """Ask `limit` for the lower (-1) and upper (1) ends. A one-sided interval runs to a bound."""
    return (
        float(low if alternative == "less" else limit(-1)),
        float(high if alternative == "greater" else limit(1)),
    )


def ratio(numerator: float, denominator: float) -> float:
    """Divide as R does, giving an infinity or NaN for a zero denominator."""
    return numerator / denominator if denominator else float(numerator) * math.inf


class Point(NamedTuple):
    x: float
    y: float


def find_root(
    function: Callable[[float], float], low: Point, high: Point, tolerance: float
) -> float:
    """Search between two points of `function` whose heights have opposite signs.

    R's `uniroot` stops at about 1e-4, so its limits depend on its path. SciPy's `brentq` takes
    other steps; these are from Brent's "Algorithms for Minimization without Derivatives" (1973).
    """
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
