"""Adjusted p-values against their definitions. R's own are checked through `pairwise_t_test`."""

import itertools

import numpy as np
import pytest

from broompy.numerics.adjustments import adjust


@pytest.mark.parametrize("seed", range(5))
def test_hommel_is_the_closure_of_simes_test(seed):
    p, worst = np.random.default_rng(seed).random(6).round(1) ** 3, np.zeros(6)
    for size in range(1, 7):
        for members in map(list, itertools.combinations(range(6), size)):
            simes = (np.sort(p[members]) * size / np.arange(1, size + 1)).min()
            worst[members] = np.maximum(worst[members], simes)
    np.testing.assert_allclose(adjust(p, "hommel"), worst, rtol=1e-12)


def test_sidak_keeps_tiny_values_and_skips_missing_ones():
    adjusted = adjust(np.array([0.5, np.nan, 1e-30, 1]), "sidak")
    np.testing.assert_allclose(adjusted, [0.875, np.nan, 3e-30, 1], rtol=1e-12)
