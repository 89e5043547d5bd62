import pickle

import numpy as np
import pandas as pd
import pytest

import broompy as bp


@pytest.fixture
def labelled(trial):
    return trial.set_axis([f"r{i % 50}" for i in range(len(trial))]).assign(row=range(len(trial)))


@pytest.mark.parametrize("options", [{}, {"strata": "a"}, {"group": "count"}])
def test_each_repeat_holds_out_every_row_once_with_its_index(labelled, options):
    pairs = list(bp.vfold_cv(labelled, v=4, repeats=2, seed=1, **options))
    for repeat in (pairs[:4], pairs[4:]):
        tests = pd.concat(test for _, test in repeat)
        pd.testing.assert_frame_equal(tests.sort_values("row"), labelled)
    for train, test in pairs:
        assert sorted([*train.row, *test.row]) == list(labelled.row)
        assert "group" not in options or set(train["count"]).isdisjoint(test["count"])


def test_pooled_strata_never_part_a_group(trial):
    sites = trial.assign(site=np.arange(60) // 3, arm=["rare"] * 3 + ["u"] * 27 + ["t"] * 30)
    for seed in range(10):
        for train, test in bp.vfold_cv(sites, v=3, group="site", strata="arm", seed=seed):
            assert set(train.site).isdisjoint(test.site)


def test_folds_keep_the_data_as_it_was(trial):
    folds = bp.vfold_cv(trial, v=3, seed=1)
    before = folds[-1].test
    trial.loc[:, "y"] = 0.0
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(folds))[2].test, before)


def test_a_generator_or_a_stream_moves_on_and_a_number_does_not(trial):
    for make, moves in [
        (np.random.default_rng, True),
        (bp.RStream, True),
        (int, False),
        (lambda n: n << 40, False),
    ]:
        seed = make(4)
        first, second, again = (bp.initial_split(trial, seed=s).test for s in (seed, seed, make(4)))
        assert first.equals(again)
        assert first.equals(second) != moves


def test_folds_serve_scikit_learn(trial):
    selection = pytest.importorskip("sklearn.model_selection")
    from sklearn.linear_model import Ridge

    folds = bp.vfold_cv(trial, v=4, repeats=2, seed=2)
    options = {"cv": folds, "scoring": "neg_root_mean_squared_error"}
    search = selection.GridSearchCV(Ridge(), {"alpha": [0, 1e3]}, **options)
    ours = bp.fit_resamples(bp.lm("y ~ x + z", trial), folds).collect_metrics()["mean"][0]
    assert -search.fit(trial[["x", "z"]], trial.y).best_score_ == pytest.approx(ours)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda d: bp.initial_split(d, prop=80), ValueError, "between 0 and 1"),
        (lambda d: bp.initial_split(d[:1]), ValueError, "none to train on"),
        (lambda d: bp.initial_split(d, strata="aa"), ValueError, "no column `aa`"),
        (lambda d: bp.RStream(2**31), ValueError, "Generator"),
        (lambda d: bp.initial_split(d, seed=1.5), TypeError, "whole number"),
        (lambda d: bp.vfold_cv(d, v=1), ValueError, "from 2 up"),
        (lambda d: bp.vfold_cv(d, v=60), ValueError, "loo_cv"),
        (lambda d: bp.vfold_cv(d, v=50, strata="a"), ValueError, "largest stratum"),
        (lambda d: bp.vfold_cv(d, v=4, group="a"), ValueError, "3 values, too few"),
        (lambda d: bp.vfold_cv(d, v=2, group="a", strata="b"), ValueError, "varies within"),
        (lambda d: bp.vfold_cv(d).split(d[:9]), ValueError, "60 rows, and `X` has 9"),
        (lambda d: bp.vfold_cv(d).split(d[::-1]), ValueError, "another index"),
        (lambda d: bp.loo_cv(d[:1]), ValueError, "2 rows or more"),
        (lambda d: bp.RStream(1).sample(3, 4), ValueError, "replace=True"),
    ],
)
def test_bad_calls(trial, call, error, message):
    with pytest.raises(error, match=message):
        call(trial)


def test_too_little_to_stratify_is_said(trial):
    with pytest.warns(bp.DataWarning, match="aren't stratified by `y`"):
        bp.initial_split(trial[:30], strata="y")
