"""What the alternative hypothesis means for a p-value and for an interval."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, Literal

import numpy as np
import scipy

Alternative = Literal["two.sided", "less", "greater"]


def check_number(option: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return one number within the bounds. With no bounds it must be finite."""
    if not isinstance(value, Real):
        raise TypeError(f"`{option}` must be one number, not {value!r}.")
    number, bounded = float(value), math.isfinite(low)
    if not (low <= number <= high if bounded else math.isfinite(number)):
        wanted = f"between {low:g} and {high:g}" if bounded else "finite"
        raise ValueError(f"`{option}` must be {wanted}, not {value}.")
    return number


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
