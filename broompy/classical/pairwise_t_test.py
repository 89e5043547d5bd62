"""A t-test for each pair of groups, adjusted for their number."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing, strict
from broompy.classical import tails
from broompy.classical.counts import CountsInput
from broompy.classical.grouped import groupable
from broompy.classical.samples import differences_of, read_groups
from broompy.classical.t_test import CONSTANT_BELOW, error_and_df
from broompy.classical.tails import Alternative
from broompy.classical.variables import TestVariable
from broompy.conditions import quietly
from broompy.display import Display
from broompy.frames.typing import ColumnLike, FrameLike
from broompy.numerics.adjustments import Adjustment, adjust
from broompy.results import Result

MOST_GROUPS = 500


@dataclass(frozen=True, repr=False, eq=False)
class PairwiseTests(Result):
    """R's `pairwise.htest`. Each comparison holds two groups and their adjusted p-value."""

    method: str
    data_name: str
    p_adjust_method: str
    comparisons: tuple[tuple[str, str, float], ...]

    @strict
    def tidy(self) -> pd.DataFrame:
        """A row for each pair. A one-sided test is of `group1` less `group2`."""
        return pd.DataFrame(self._rows(None, None))

    def _rows(self, conf_int: bool | None, conf_level: float | None) -> list[dict[str, Any]]:
        if conf_int or conf_level:
            raise ValueError("Pairwise t-tests have no intervals. `tukey_hsd` gives them.")
        return [{"group1": a, "group2": b, "p.value": p} for a, b, p in self.comparisons]

    def _display(self) -> Display:
        notes = [f"Data: {self.data_name}", f"P-value adjustment: {self.p_adjust_method}"]
        return Display(f"Pairwise comparisons using {self.method}", self.tidy(), notes)


@groupable
@quietly
def pairwise_t_test(
    x: CountsInput,
    g: CountsInput | None = None,
    *,
    data: FrameLike | None = None,
    subset: str | ColumnLike | None = None,
    p_adjust_method: Adjustment = "holm",
    pool_sd: bool | None = None,
    paired: bool = False,
    var_equal: bool = False,
    alternative: Alternative = "two.sided",
) -> PairwiseTests:
    """Compare the means of each pair of groups: R's `pairwise.t.test`.

    Parameters
    ----------
    x, g, data, subset
        As for `oneway_test`.
    pool_sd : bool, optional
        Take one standard deviation from all the groups, which is the default unless `paired`.
        Otherwise each pair gets `t_test`, with `var_equal`.
    paired : bool
        Pair the values by their order within each group, so sort the rows by subject first.

    Examples
    --------
    >>> from broompy import datasets
    >>> pairwise_t_test("mpg ~ gear", datasets.mtcars()).tidy().round(3)
      group1 group2  p.value
    0      4      3    0.000
    1      5      3    0.077
    2      5      4    0.218
    """
    if paired and pool_sd:
        raise ValueError("Paired tests can't pool a standard deviation. Leave out `pool_sd`.")
    samples = read_groups(x, g, data, subset)
    labels = samples.groups or samples.names
    if len(labels) > MOST_GROUPS:
        raise ValueError(f"At most {MOST_GROUPS} groups can be compared, not {len(labels):,}.")
    pairs = np.array(np.tril_indices(len(labels), -1))
    if paired:
        method = "paired t tests"
        columns = samples.sources or list(map(TestVariable, samples.names, samples.values))
        within = [differences_of(columns[i], columns[j]).moments(2) for i, j in pairs.T]
        sizes, means, norms = np.array(within).transpose(1, 2, 0)
        differences, (errors, df) = means[0], error_and_df(sizes, norms, False)
    else:
        pooled = pool_sd is None or pool_sd
        method = f"t tests with {'pooled' if pooled else 'non-pooled'} SD"
        sizes, means, norms = samples.present().moments(1 if pooled or var_equal else 2)
        if pooled:
            df = (sizes - 1).sum()
            errors = np.hypot.reduce(norms) * np.sqrt((1 / sizes[pairs]).sum(axis=0) / df)
        else:
            errors, df = error_and_df(sizes[pairs], norms[pairs], var_equal)
        means = means[pairs]
        differences = means[0] - means[1]
    if not (varies := errors > CONSTANT_BELOW * abs(means).max(axis=0)).all():
        names = listing(samples.names[i] for i in pairs[:, varies.argmin()])
        raise ValueError(f"Nothing varies within {names}, so their t-test is undefined.")
    p = adjust(tails.t_p(differences / errors, df, alternative), p_adjust_method).tolist()
    found = tuple((labels[i], labels[j], value) for i, j, value in zip(*pairs, p, strict=True))
    return PairwiseTests(method, samples.data_name, p_adjust_method, found)
