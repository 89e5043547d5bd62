"""Percentile limits from resamples."""

import numpy as np
import scipy

from broompy.frames.typing import Floats


def percentile_limits(draws: Floats, level: float) -> Floats:
    """Return each column's two limits, from the finite values in it.

    As in R's `boot.ci`, they lie between order statistics on the normal scale.
    """
    ends = scipy.special.ndtri([(1 - level) / 2, (1 + level) / 2])
    limits = np.full((2, draws.shape[1]), np.nan)
    for column, values in enumerate(draws.T):
        if count := len(ordered := np.sort(values[np.isfinite(values)])):
            scores = scipy.special.ndtri(np.arange(1, count + 1) / (count + 1))
            limits[:, column] = np.interp(ends, scores, ordered)
    return limits
