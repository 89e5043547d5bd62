"""Divide values into bins of about equal count. Ties stay together, and no bin is empty."""

import numpy as np

from broompy.frames.typing import Floats, Integers


def quantile_bins(values: Floats, counts: Floats, bins: int) -> Integers:
    """Cut at R's quantiles, closed on the right. Each value stands for its positive count of rows.

    If there are no more distinct values than bins, each has its own.
    """
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= bins:
        return codes
    running, steps = np.bincount(codes, counts).cumsum(), np.arange(1, bins)
    is_whole = np.allclose(counts, counts.round())
    ranks = (running[-1] - 1) * steps // bins + 0.5 if is_whole else running[-1] * steps / bins
    return np.searchsorted(np.unique(np.searchsorted(running, ranks)), codes)


def rank_bins(values: Floats, bins: int) -> Integers:
    """Cut as `arm::binned.resids` does: a tie that spans a cut goes into the bin above it."""
    ordered = np.sort(values)
    starts = np.unique(ordered[len(values) * np.arange(bins) // bins])
    return np.searchsorted(starts, values, "right") - 1
