"""McNemar's test of symmetry in a square table."""

import numpy as np
import scipy

from broompy.arguments import listing
from broompy.classical.counts import CountsInput, read_counts
from broompy.classical.grouped import groupable
from broompy.classical.result import HypothesisTest
from broompy.classical.variables import Evaluated
from broompy.conditions import DataWarning, quietly, warn
from broompy.frames.levels import level_label, match_levels
from broompy.frames.typing import ColumnLike, FrameLike


@groupable
@quietly
def mcnemar_test(
    x: CountsInput,
    y: CountsInput | None = None,
    *,
    data: FrameLike | None = None,
    subset: str | ColumnLike | None = None,
    correct: bool = True,
) -> HypothesisTest:
    """Test whether paired answers change as often one way as the other: R's `mcnemar.test`.

    The data is given as for `chisq_test`, and rows are matched to columns by label. `correct`
    applies a continuity correction to a 2 by 2 table.

    Examples
    --------
    >>> mcnemar_test([[40, 12], [5, 33]]).tidy()[["statistic", "p.value"]]
       statistic  p.value
    0   2.117647  0.14561
    """
    counts = read_counts(x, y, data, subset, keep_unused=True)
    table, rows, columns = counts.observed, counts.labels[0] or (), counts.labels[-1] or ()
    places = match_levels(rows, columns)
    # A table's own headings, like "before: yes" and "after: yes", may have nothing in common.
    if table.ndim == 2 and ((places >= 0).any() or y is not None or isinstance(x, str | Evaluated)):
        if stray := set(map(level_label, rows)) ^ set(map(level_label, columns)):
            raise ValueError(
                f"Only one side of {counts.data_name} has {listing(sorted(stray))}. Recode them "
                "alike, or make both Categoricals with the same categories."
            )
        table = table[:, places]
    if table.shape != (len(table),) * 2 or len(table) < 2:
        raise ValueError(f"`x` must be a square table of 2 rows or more, not {table.shape}.")
    upper = np.triu_indices(len(table), 1)
    gaps, changes = abs(table - table.T)[upper], (table + table.T)[upper]
    if not changes.all():
        warn("No pair changes between two of the levels, so the test is undefined.", DataWarning)
    corrected = correct and len(table) == 2 and gaps.any()
    method = "McNemar's Chi-squared test" + (" with continuity correction" if corrected else "")
    statistic, df = float(((gaps - corrected) ** 2 / changes).sum()), float(len(gaps))
    p_value = scipy.special.chdtrc(df, statistic)
    return HypothesisTest(method, counts.data_name, p_value, statistic, "McNemar's chi-squared", df)
