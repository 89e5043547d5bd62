"""Adjust a family of p-values for multiple comparisons, as R's `p.adjust` does."""

from typing import Literal

import numpy as np

from broompy.frames.typing import Floats

Adjustment = Literal["holm", "hochberg", "hommel", "bonferroni", "BH", "BY", "fdr", "sidak", "none"]

_MOST_FOR_HOMMEL = 20_000


def adjust(p: Floats, method: Adjustment) -> Floats:
    """Return the adjusted p-values in their order. A NaN stays NaN, and is not counted.

    Examples
    --------
    >>> adjust(np.array([0.04, 0.01, np.nan, 0.03]), "holm")
    array([0.06, 0.03,  nan, 0.06])
    """
    adjusted = np.array(p, dtype=np.float64)
    order = adjusted.argsort()[: np.count_nonzero(~np.isnan(adjusted))]
    adjusted[order] = np.minimum(_of_rising(adjusted[order], method), 1)
    return adjusted


def _of_rising(p: Floats, method: Adjustment) -> Floats:
    n, rank = len(p), np.arange(1, len(p) + 1)
    match method:
        case "none":
            return p
        case "bonferroni":
            return n * p
        case "sidak":
            with np.errstate(divide="ignore"):
                return -np.expm1(n * np.log1p(-p))
        case "holm":
            return np.maximum.accumulate(rank[::-1] * p)
        case "hommel":
            return _hommel(p)
    harmonic = (1 / rank).sum() if method == "BY" else 1
    multipliers = rank[::-1] if method == "hochberg" else harmonic * n / rank
    return np.minimum.accumulate((multipliers * p)[::-1])[::-1]


def _hommel(p: Floats) -> Floats:
    """Each hypothesis gets the largest of Simes' p-values for the sets that contain it."""
    if len(p) > _MOST_FOR_HOMMEL:
        raise ValueError(
            f"Hommel's method takes at most {_MOST_FOR_HOMMEL:,} comparisons, not {len(p):,}. "
            'Use "hochberg", which is nearly as powerful.'
        )
    worst, rank = p.copy(), np.arange(1, len(p) + 1)
    for size in range(2, len(p) + 1):
        # Among sets of one size, the worst joins it to the largest p-values.
        largest = (p[-size:] / rank[:size]).min()
        np.maximum(worst, size * np.minimum(p, largest), out=worst)
    return worst
