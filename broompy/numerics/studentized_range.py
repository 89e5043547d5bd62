"""The distribution of the range of `means` normal values over an estimate of their deviation.

Both of its integrals have smooth, quickly vanishing integrands, on which the trapezoid rule is
exact to rounding. Upper tails are summed directly, so tiny p-values keep their digits.
"""

import functools
import math
from typing import Any

import numpy as np
import scipy

from broompy.conditions import quietly
from broompy.frames.typing import Floats

# No range this wide has a chance that a double can hold.
WIDEST = 54
PIECES_PER_UNIT = 2
DEGREE = 9
CELLS_AT_ONCE = 2**16


@functools.lru_cache(maxsize=64)
@quietly
def _range_table(means: float) -> Floats:
    """Fit polynomial pieces to the log chance of a range over w, with w**2 / 4 added."""
    nodes = (1 + np.polynomial.chebyshev.chebpts1(DEGREE + 1)) / 2
    width = (np.arange(WIDEST * PIECES_PER_UNIT)[:, None] + nodes)[..., None] / PIECES_PER_UNIT
    # The largest value is integrated over. When the range is wide, it lies near half of it.
    step = 0.8 / (1 + math.log(means))
    largest = width / 2 + np.arange(-7, 7 + math.log(means) / 2, step)
    below = scipy.special.ndtr(largest)
    some_far_below = -np.expm1((means - 1) * np.log1p(-scipy.special.ndtr(largest - width) / below))
    density = np.exp(width**2 / 4 - largest**2 / 2) * below ** (means - 1)
    chance = (density * some_far_below).sum(axis=2) * means * step / math.sqrt(2 * math.pi)
    return np.linalg.solve(np.vander(nodes), np.log(chance).T)


def _log_range_tail(width: Floats, means: float) -> Floats:
    table = _range_table(means)
    position = np.fmin(width, WIDEST - 1e-9) * PIECES_PER_UNIT
    piece = position.astype(np.intp)
    position -= piece
    value = table[0].take(piece)
    for coefficients in table[1:]:
        value *= position
        value += coefficients.take(piece)
    return value - width**2 / 4


def _tail(q: Floats, means: float, df: Floats) -> Floats:
    """Integrate over the log of the estimated deviation, around the peak of the integrand."""
    depth = (28 + 2 * math.log(means)) / df
    left, right = -depth - np.sqrt(depth), np.log1p(2 * depth + 2 * np.sqrt(depth)) / 2
    step = np.minimum(0.5 / np.sqrt(df), 0.15 / math.log(means + 1))
    grid = np.linspace(0, 1, int(((right - left) / step).max()) + 2)
    tails, size = np.empty(len(q)), max(CELLS_AT_ONCE // len(grid), 1)
    for part in (slice(start, start + size) for start in range(0, len(q), size)):
        own_q, own_df = q[part, None], df[part, None]
        around_one = left[part, None] + (right - left)[part, None] * grid
        shifted = around_one - np.log1p(own_q**2 / (2 * own_df)) / 2
        total, weight = (own_df * (u - np.expm1(2 * u) / 2) for u in (around_one, shifted))
        weight += _log_range_tail(own_q * np.exp(shifted), means)
        tails[part] = np.exp(weight).sum(axis=1) / np.exp(total).sum(axis=1)
    return np.minimum(tails, 1)


@quietly
def range_p(q: Any, means: Any, df: Any) -> Floats:
    """Return the chance of exceeding `q`. It is NaN without two means and a positive `df`."""
    q, means, df = np.broadcast_arrays(q, means, df)
    defined = (means > 1) & (df > 0)
    tails = np.where(defined & (q > 1e150), 0, np.nan)
    defined &= q <= 1e150
    for count in set(means[defined].tolist()):
        own = defined & (means == count)
        known, estimated = own & np.isinf(df), own & np.isfinite(df)
        tails[known] = np.minimum(np.exp(_log_range_tail(q[known], count)), 1)
        if estimated.any():
            tails[estimated] = _tail(q[estimated], count, df[estimated])
    return tails


@quietly
def range_quantile(level: float, means: Any, df: Any) -> Floats:
    """Return the quantile for each pair of `means` and `df`."""
    pairs = np.broadcast_arrays(means, np.where(np.isnan(df), 0, df))
    (means, df), position = np.unique(pairs, axis=1, return_inverse=True)
    # The log tail is concave in log q, so Newton's steps descend from Bonferroni's bound.
    q = -math.sqrt(2) * scipy.special.stdtrit(df, (1 - level) / (means * (means - 1)))
    nudge = np.exp([[0.0], [1e-6]])
    for _ in range(100):
        here, beyond = np.log(range_p(q * nudge, means, df) / (1 - level))
        step = 1e-6 * here / (here - beyond)
        q = q * np.exp(step)
        if not (np.abs(step) > 1e-7).any():
            break
    return q[position.ravel()]
