import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from broompy.numerics.bins import quantile_bins, rank_bins

ROWS = st.lists(st.tuples(st.integers(0, 20), st.integers(1, 4)), min_size=1, max_size=40)


@given(ROWS, st.integers(1, 12))
def test_bins_rise_keep_ties_together_and_treat_counts_as_rows(rows, bins):
    values, counts = np.array(sorted(rows)).T
    counted = quantile_bins(values, counts, bins)
    repeated = quantile_bins(values.repeat(counts), np.ones(counts.sum()), bins)
    assert counted.repeat(counts).tolist() == repeated.tolist()
    for codes in (counted, rank_bins(values, bins)):
        assert codes[0] == 0 and codes[-1] < bins
        assert set(np.diff(codes)) <= {0, 1}
        assert not np.diff(codes)[np.diff(values) == 0].any()
