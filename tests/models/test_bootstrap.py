import tracemalloc

import numpy as np
import pandas as pd
import pytest

import broompy as bp
from tests.oracle import data


@pytest.mark.parametrize("rows", [60, 100_000])
@pytest.mark.parametrize("fitter", [bp.lm, lambda *a, **k: bp.glm(*a, family="poisson", **k)])
def test_each_fit_is_that_of_its_resample(fitter, rows):
    frame = data.trial(rows)
    fits = bp.bootstrap(fitter("count ~ gappy + a", frame, weights="w"), times=4, seed=1)
    drawn = fits[3].augment().index
    assert len(drawn) == frame.gappy.count() > drawn.nunique()
    again = fitter("count ~ gappy + a", frame.loc[drawn], weights="w").tidy()
    pd.testing.assert_frame_equal(
        fits.tidy().query("replicate == 3").iloc[:, 1:].reset_index(drop=True), again
    )


def test_a_seed_fixes_the_resamples_whatever_their_number(trial):
    fit = bp.lm("y ~ x", trial)
    few, many, other = (
        bp.bootstrap(fit, t, seed=s).tidy().estimate[:20] for t, s in [(10, 1), (5000, 1), (10, 2)]
    )
    np.testing.assert_allclose(few, many, rtol=1e-11)
    assert not np.isclose(few, other).any()


def test_intervals_are_percentiles_near_the_theory(trial):
    fit = bp.lm("y ~ x + z", trial)
    fits = bp.bootstrap(fit, times=4000, seed=0)
    intervals, slopes = fits.conf_int(conf_level=0.9), fits.tidy().query("term == 'x'").estimate
    assert intervals.loc[1, ["conf.low", "conf.high"]].tolist() == pytest.approx(
        slopes.quantile([0.05, 0.95]).tolist()
    )
    np.testing.assert_allclose(intervals["std.error"], fit.bse, rtol=0.25)


def test_resamples_without_the_baseline_are_left_out_of_its_contrasts(trial):
    fit = bp.lm("y ~ x + a", trial.assign(a=["a", *trial.a[1:]]))
    with pytest.warns(bp.GroupFitWarning):
        fits = bp.bootstrap(fit, times=200, seed=0)
    with_baseline = (fits.augment().groupby("replicate").a.min() == "a").sum()
    assert fits.conf_int().times.tolist() == [with_baseline, 200, *[with_baseline] * 3]


def test_newdata_is_predicted_by_every_resample(trial):
    predicted = bp.bootstrap(bp.lm("y ~ x", trial), times=3, seed=0).augment(newdata=trial.head(2))
    assert predicted.replicate.tolist() == [1, 1, 2, 2, 3, 3]
    assert predicted[".fitted"].is_unique


def test_memory_does_not_grow_with_times_by_rows():
    fit = bp.lm("y ~ x", data.trial(20_000))
    tracemalloc.start()
    bp.bootstrap(fit, times=1000, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * 20_000 * 8 / 3
