"""Cleveland's (1979) robust locally weighted regression, with the settings of R's `lowess`."""

import numpy as np

from broompy.conditions import quietly
from broompy.frames.typing import Floats, Integers

_SPAN = 2 / 3


@quietly
def lowess(x: Floats, y: Floats, iterations: int, most_rows: int) -> tuple[Floats, Floats]:
    """Return the corners of the smooth line. Past `most_rows`, a fixed sample stands in."""
    if len(x) > most_rows:
        sample = np.random.default_rng(0).choice(len(x), most_rows, replace=False)
        x, y = x[sample], y[sample]
    order = np.argsort(x, kind="stable")
    x, y = x[order], y[order]
    corners = _corners(x)
    neighbours = min(max(int(_SPAN * len(x) + 1e-7), 2), len(x))
    nearness = np.empty((len(corners), len(x)))
    for row, corner in enumerate(corners):
        distances = np.abs(x - x[corner])
        # The nearest rows are a run, whose furthest member is at one end.
        reach = np.maximum(distances[: len(x) - neighbours + 1], distances[neighbours - 1 :]).min()
        nearness[row] = _taper(distances, reach, 3)
    share = (x - x[0]) / (x[-1] - x[0] or 1)
    trust: Floats = np.ones(len(x))
    powers = np.array([trust, share, share**2, y, share * y])
    for remaining in range(iterations, -1, -1):
        smooth = _local_lines((powers * trust) @ nearness.T, share[corners])
        smooth = np.where(np.isnan(smooth), y[corners], smooth)
        errors = np.abs(y - np.interp(x, x[corners], smooth))
        limit = 6 * np.median(errors)
        if not remaining or limit < 1e-7 * errors.mean():
            break
        trust = _taper(errors, limit, 2)
    return x[corners], smooth


def _corners(x: Floats) -> Integers:
    """Choose the rows to fit at: about a hundredth of the range apart, and never tied."""
    corners, step = [0], 0.01 * np.ptp(x)
    while (following := np.searchsorted(x, x[corners[-1]], "right")) < len(x):
        furthest = np.searchsorted(x, x[corners[-1]] + step, "right") - 1
        corners.append(int(max(following, furthest)))
    return np.array(corners)


def _taper(distances: Floats, reach: Floats, power: int) -> Floats:
    """The bisquare (power 2) or tricube (power 3) weight."""
    share = distances / reach
    rest = 1 - (share * share if power == 2 else share * share * share)
    weights = np.where(share <= 0.999, rest * rest if power == 2 else rest * rest * rest, 0)
    return np.where(distances <= 0.001 * reach, 1, weights)


def _local_lines(sums: Floats, at: Floats) -> Floats:
    """Return each weighted line's height, or the mean where x (from 0 to 1) barely varies."""
    centre, square, mean, product = sums[1:] / sums[0]
    variance = square - centre**2
    slope = (product - centre * mean) / variance
    return np.where(variance > 0.001**2, mean + slope * (at - centre), mean)
