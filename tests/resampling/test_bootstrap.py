import pickle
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


@pytest.mark.parametrize("newdata", [None, data.trial(20, seed=3)])
def test_batched_rows_equal_each_fit_s_own(trial, newdata):
    fit = bp.glm("b ~ gappy + poly(x, 2)", trial.set_axis(trial.index * 3), family="binomial")
    fits, options = bp.bootstrap(fit, 3, seed=1), {"newdata": newdata, "se_fit": True}
    expected = pd.concat(one.augment(**options) for one in fits.values())
    found = fits.augment(**options)
    pd.testing.assert_frame_equal(found.drop(columns="replicate"), expected)
    assert found.attrs == fit.augment().attrs
    pd.testing.assert_series_equal(fits[2].update().params, fits[2].params)


def test_resamples_that_are_not_held_are_drawn_again_alike(trial, monkeypatch):
    fit = bp.lm("y ~ x", trial)
    expected = bp.bootstrap(fit, 50, seed=1).tidy()
    monkeypatch.setattr("broompy.numerics.resamples.DRAWS_AT_ONCE", 200)
    monkeypatch.setattr("broompy.numerics.resamples.MOST_BYTES_HELD", 400)
    pd.testing.assert_frame_equal(bp.bootstrap(fit, 50, seed=1).tidy(), expected)


@pytest.mark.filterwarnings("ignore::broompy.BroompyWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda d: bp.multinom("a ~ gappy", d, weights=d.w),
        lambda d: bp.nls("y ~ p + q * gappy", d, start={"p": 1, "q": 1}),
    ],
)
def test_any_model_is_refitted_to_its_resamples(trial, make):
    fits, complete = bp.bootstrap(make(trial), 3, seed=1), trial.dropna()
    drawn = bp.RStream(1).sample(len(complete), 3 * len(complete), replace=True).reshape(3, -1)
    expected = [make(complete.take(rows)).tidy().estimate for rows in drawn]
    fits = pickle.loads(pickle.dumps(fits))
    np.testing.assert_allclose(fits.tidy().estimate, np.ravel(expected), atol=1e-5)
    np.testing.assert_allclose(fits.conf_int()["std.error"], np.std(expected, 0, ddof=1), atol=1e-5)
    assert fits.glance().replicate.tolist() == [1, 2, 3]
    assert fits.augment().index.tolist() == complete.index[drawn.ravel()].tolist()


@pytest.mark.filterwarnings("ignore::broompy.BroompyWarning")
@pytest.mark.parametrize(
    "random", ["(0 + z | trials)", "(1 | trials / b)", "(1 | trials) + (1 | u)"]
)
def test_a_mixed_model_is_resampled_by_whole_groups(trial, random):
    def make(d):
        return bp.lmer(f"y ~ gappy + {random}", d, weights=d.w.to_numpy())

    frame = trial.assign(y=trial.y + trial.trials % 3, u=trial.trials * 2 + trial.v)
    fits, stream = bp.bootstrap(make(frame), 2, seed=1), bp.RStream(1)
    groups = [rows for _, rows in frame.dropna().groupby("trials", sort=False)]
    for key in (1, 2):
        drawn = enumerate(stream.sample(len(groups), replace=True))
        parts = [groups[g].assign(trials=i, u=groups[g].u + 100 * i) for i, g in drawn]
        found = fits.tidy().query(f"replicate == {key}").estimate
        np.testing.assert_allclose(found, make(pd.concat(parts)).tidy().estimate, atol=1e-5)
    assert fits.conf_int().times.eq(2).all()


@pytest.mark.filterwarnings("ignore::broompy.BroompyWarning")
def test_crossed_groups_are_refused(trial):
    with pytest.raises(ValueError, match='conf_method="boot"'):
        bp.bootstrap(bp.lmer("y ~ x + (1 | a) + (1 | k)", trial))


@pytest.mark.parametrize("resample", [bp.bootstrap, bp.permute])
def test_statsmodels_regressions_are_resampled_like_ours(trial, resample):
    smf = pytest.importorskip("statsmodels.formula.api")
    pairs = [
        (smf.ols("y ~ gappy + a", trial).fit(cov_type="HC1"), bp.lm("y ~ gappy + a", trial)),
        (smf.logit("won ~ x", trial).fit(disp=0), bp.glm("won ~ x", trial, family="binomial")),
    ]
    for pair in pairs:
        theirs, ours = (resample(fit, 4, seed=1) for fit in pair)
        pd.testing.assert_frame_equal(theirs.tidy(), ours.tidy())
        pd.testing.assert_frame_equal(theirs[2].tidy(), ours[2].tidy())
        shown = [ours.formula.split()[0], ".fitted"]
        for rows in (bp.augment, lambda x: x[2].augment(), lambda x: x.augment(newdata=trial)):
            np.testing.assert_allclose(rows(theirs)[shown], rows(ours)[shown])


def test_frequency_weights_are_resampled_one_by_one(trial):
    smf = pytest.importorskip("statsmodels.formula.api")
    counted = bp.bootstrap(smf.glm("y ~ x", trial, freq_weights=trial.k).fit(), 3, seed=1)
    repeated = bp.bootstrap(bp.glm("y ~ x", trial.loc[trial.index.repeat(trial.k)]), 3, seed=1)
    pd.testing.assert_frame_equal(counted.tidy(), repeated.tidy())
    pd.testing.assert_frame_equal(counted[2].glance(), repeated[2].glance())


def test_groups_are_resampled_within_themselves(trial):
    fits = bp.bootstrap(bp.lm("y ~ x", trial.groupby("a")), 5, seed=1)
    assert fits.conf_int().a.tolist() == list("ppqqrr")
    assert set(trial.a[fits["q"].augment().index]) == {"q"}


def test_a_statistic_s_draws_do_not_depend_on_how_many_are_held(trial, monkeypatch):
    def run():
        stream = bp.RStream(1)
        means = bp.bootstrap(trial, 20, statistic=lambda d: {"x": d.x.mean()}, seed=stream)
        return means.tidy().assign(after=stream.runif(1)[0])

    expected = run()
    for name, value in {"DRAWS_PER_PASS": 1, "RESAMPLES_PER_PASS": 7, "DRAWS_AT_ONCE": 150}.items():
        monkeypatch.setattr(f"broompy.resampling.bootstrap.{name}", value)
    pd.testing.assert_frame_equal(run(), expected)


def test_a_statistic_that_fails_is_counted_out(trial):
    frame = trial.assign(a=["lone", *["usual"] * 59])
    with pytest.warns(bp.GroupFitWarning, match="only the level"):
        fits = bp.bootstrap(frame, 10, statistic=lambda d: bp.lm("y ~ a", d).tidy(), seed=1)
    has_both = bp.bootstrap(frame, 10, statistic=lambda d: d.a.nunique() - 1, seed=1)
    assert fits.conf_int().times.tolist() == [has_both.tidy().estimate.sum()] * 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: bp.bootstrap(bp.lm("y ~ x", d), 2).update(". ~ z"), "draw again"),
        (lambda d: bp.bootstrap(d), "statistic="),
        (lambda d: bp.bootstrap(d, np.mean), "statistic="),
        (lambda d: bp.bootstrap(d, statistic=lambda d: d.a), "must return a number"),
        (lambda d: bp.bootstrap(bp.bootstrap(bp.lm("y ~ x", d), 2)), "original"),
        (lambda d: bp.bootstrap(bp.lm("y ~ x", d), 2).augment(d), "newdata="),
    ],
)
def test_bad_calls(trial, call, message):
    with pytest.raises(TypeError, match=message):
        call(trial)


def test_a_statistic_survives_resamples_without_a_level_that_it_looks_up():
    frame = pd.DataFrame({"g": ["rare", *["usual"] * 9], "y": np.arange(10.0)})
    with pytest.warns(bp.GroupFitWarning, match="KeyError"):
        found = bp.bootstrap(frame, 30, statistic=lambda d: d.groupby("g").y.sum()["rare"], seed=1)
    counts = bp.bootstrap(frame, 30, statistic=lambda d: (d.g == "rare").sum(), seed=1).tidy()
    assert found.conf_int().times.item() == (counts.estimate > 0).sum() < 30


def test_replicates_that_lack_a_class_are_counted_in_a_warning(trial):
    frame = trial.assign(a=trial.a.mask(trial.index == 0, "rare"))
    drawn = bp.RStream(2).sample(len(frame), 12 * len(frame), replace=True).reshape(12, -1)
    lacking = (drawn != 0).all(axis=1).sum()
    with pytest.warns(bp.GroupFitWarning, match=f"^{lacking} of 12 replicates lack"):
        fits = bp.bootstrap(bp.multinom("a ~ 1", frame), 12, seed=2)
    assert set(fits.conf_int().times) == {12 - lacking}
