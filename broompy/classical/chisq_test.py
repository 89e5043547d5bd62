"""Pearson's chi-squared tests of independence and of goodness of fit."""

import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy

from broompy.arguments import listing, plural
from broompy.classical.counts import Counts, CountsInput, read_counts, simulated_p
from broompy.classical.grouped import groupable
from broompy.classical.result import HypothesisTest
from broompy.classical.variables import variable
from broompy.conditions import ApproximationWarning, DataWarning, quietly, warn
from broompy.frames.levels import match_levels
from broompy.frames.typing import ColumnLike, Floats, FrameLike

_LEAST_EXPECTED = 5


@groupable
def chisq_test(
    x: CountsInput,
    y: CountsInput | None = None,
    *,
    data: FrameLike | None = None,
    subset: str | ColumnLike | None = None,
    correct: bool = True,
    p: ColumnLike | Mapping[Any, float] | None = None,
    rescale_p: bool = False,
    simulate_p_value: bool = False,
    B: int = 2000,
    seed: int | np.random.Generator | None = None,
) -> HypothesisTest:
    """Test a two-way table for independence, or counts against probabilities: R's `chisq.test`.

    `augment` of the result has a row for each cell, with its expected count and residuals.

    Parameters
    ----------
    x, y
        A table of counts alone, such as `pd.crosstab` or `value_counts` gives; or two columns
        of labels; or a formula `~ a + b` or `~ a` with a table or a groupby, as for `t_test`.
    correct : bool
        Apply Yates' correction to a 2 by 2 table.
    p : list, dict or Series, optional
        The probabilities for a one-way table, equal by default. A dict or a Series
        is matched to the counts by label.
    rescale_p : bool
        Scale `p` to sum to 1.
    simulate_p_value : bool
        Take the p-value from `B` random tables, drawn with `seed`.

    Examples
    --------
    >>> chisq_test([[12, 5], [7, 16]]).tidy()[["statistic", "p.value", "parameter"]]
       statistic   p.value  parameter
    0   4.812286  0.028258        1.0
    """
    counts = _with_shares(read_counts(x, y, data, subset), p, rescale_p)
    observed = counts.observed
    if not observed.any():
        raise ValueError("Every count in `x` is 0. At least one must be positive.")
    expected, one_way = counts.expected, observed.ndim == 1
    method = "Chi-squared test for given probabilities" if one_way else "Pearson's Chi-squared test"
    df = float(math.prod(size - 1 for size in observed.shape))

    if simulate_p_value and expected.all():
        statistic, df = pearson_statistic(observed, expected), math.nan
        p_value, words = simulated_p(counts, lambda t: (t - expected) ** 2 / expected, B, seed)
        method += words
    else:
        yates = (
            min(0.5, abs(observed - expected).min()) if correct and expected.shape == (2, 2) else 0
        )
        method += " with Yates' continuity correction" if yates else ""
        statistic = pearson_statistic(observed, expected, yates)
        p_value = float(scipy.special.chdtrc(df, statistic))
        check_expected(expected, "`fisher_test` or `simulate_p_value=True`")
    return HypothesisTest(
        method,
        counts.data_name,
        p_value,
        statistic=statistic,
        statistic_name="X-squared",
        parameter=df,
        counts=counts,
    )


@quietly
def pearson_statistic(observed: Floats, expected: Floats, yates: float = 0) -> float:
    return float(((abs(observed - expected) - yates) ** 2 / expected).sum())


def check_expected(expected: Floats, instead: str) -> None:
    """Warn if the chi-squared distribution is a poor guide to the statistic's."""
    least = expected.min()
    if not least:
        warn(
            "An expected count is 0, so the statistic is undefined. Drop empty categories.",
            DataWarning,
        )
    elif least < _LEAST_EXPECTED:
        warn(
            f"An expected count is only {least:.3g}, so the chi-squared approximation may be "
            f"poor. Consider {instead}.",
            ApproximationWarning,
        )


def _with_shares(counts: Counts, p: Any, rescale: bool) -> Counts:
    """Make a table of one row or column one-way, and give a one-way table its probabilities."""
    shape = counts.observed.shape
    if len(shape) == 2 and min(shape) > 1:
        if p is not None:
            raise ValueError(f"`p` is for one-way counts, but `x` is {shape[0]} by {shape[1]}.")
        return counts
    axis, size = shape.index(max(shape)), max(shape)
    if size < 2:
        raise ValueError("`x` must have at least 2 counts.")
    labels = counts.labels[axis]
    shares = np.full(size, 1 / size) if p is None else _probabilities(p, labels, size, rescale)
    return Counts(
        counts.observed.ravel(), (counts.names[axis],), (labels,), counts.data_name, shares
    )


def _probabilities(p: Any, labels: Any, size: int, rescale: bool) -> Floats:
    if isinstance(p, Mapping) or (isinstance(p, pd.Series) and labels is not None):
        given = dict(p)
        places = match_levels(labels or (), list(given))
        if sorted(places) != list(range(len(given))):
            raise ValueError(
                f"`p` is labelled {listing(given)}, but the counts are labelled "
                f"{listing(labels or ()) or 'by position only'}. Give each category both, or "
                "pass a list to match by position."
            )
        p = np.array(list(given.values()))[places]
    shares = variable(p, "p").numbers().copy()
    if len(shares) != size:
        raise ValueError(f"`p` has {plural(len(shares), 'value')} for {size:,} counts.")
    total = shares.sum()
    if not (shares.min() >= 0 and 0 < total < math.inf):
        raise ValueError(f"`p` must hold probabilities, and can't include {shares.min():g}.")
    if abs(total - 1) <= math.sqrt(sys.float_info.epsilon):
        return shares
    if not rescale:
        raise ValueError(f"`p` must sum to 1, not {total:.10g}. `rescale_p=True` scales it.")
    return shares / total
