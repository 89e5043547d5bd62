"""Functions and other libraries' models score as our own fits do, or are refused."""

import numpy as np
import pandas as pd
import pytest

import broompy as bp
from tests.oracle import data

sm = pytest.importorskip("statsmodels.api")
linear = pytest.importorskip("sklearn.linear_model")
smf = sm.formula


@pytest.fixture
def frame():
    trial = data.trial(60, seed=4)
    return trial[["y", "x", "z"]].assign(won=(trial.b == "m").astype(int))


def folds_of(frame):
    return bp.vfold_cv(frame, v=3, seed=1)


def assert_alike(models, frame, **options):
    found = bp.fit_resamples(models, folds_of(frame), **options).collect_predictions()
    first, *others = (rows.drop(columns="model") for _, rows in found.groupby("model"))
    assert len(others) == len(models) - 1
    for other in others:
        pd.testing.assert_frame_equal(other, first, atol=1e-4)


def test_statsmodels_without_a_formula_gets_its_columns_by_name(frame):
    def shuffled(rows):
        return sm.OLS(rows.y, sm.add_constant(rows[["z", "x"]])).fit()

    assert_alike({1: bp.lm("y ~ x + z", frame), 2: shuffled}, frame)


def test_the_binary_models_of_statsmodels_predict_classes(frame):
    models = {
        1: bp.glm("won ~ x", frame, family="binomial"),
        2: lambda rows: smf.logit("won ~ x", rows).fit(disp=0),
        3: lambda rows: smf.glm("won ~ x", rows, family=sm.families.Binomial()).fit(),
    }
    assert_alike(models, frame)


@pytest.mark.parametrize("dtype", ["boolean", object])
def test_a_classifier_of_flags_with_gaps_keeps_its_probabilities(frame, dtype):
    flags = frame[["x"]].assign(won=(frame.won == 1).astype(dtype).mask(frame.index < 3))
    models = {
        1: bp.glm("won ~ x", flags, family="binomial"),
        2: linear.LogisticRegression(C=1e9, tol=1e-9),
    }
    assert_alike(models, flags, response="won")


@pytest.mark.parametrize("rare", [9, "9"])
def test_flaws_in_columns_that_a_fit_ignores_cost_no_rows(frame, rare):
    dose = pd.Series(np.arange(60) % 2, frame.index).astype(type(rare)).mask(frame.index == 7, rare)
    frame = frame.assign(dose=dose, name=frame.index.astype(str), z=frame.z.mask(frame.x > 0))
    models = {
        1: bp.lm("y ~ factor(dose)", frame),
        2: lambda rows: smf.ols("y ~ C(dose)", rows).fit(),
    }
    with pytest.warns(bp.GroupFitWarning, match=r"`2`: 1 held-out row .* has `dose` = '?9'?\.$"):
        assert_alike(models, frame)


def test_a_function_whose_fit_would_misread_the_test_rows_is_refused(frame):
    refused = [
        ("changed `x`", lambda rows: bp.lm("y ~ x", rows.assign(x=rows.x * 10))),
        ("changed `x`", lambda rows: smf.ols("y ~ x", rows.assign(x=rows.x * 10)).fit()),
        ("changed `x`", lambda rows: sm.OLS(rows.y, rows[["x"]] * 10).fit()),
        ("made `u`", lambda rows: bp.lm("y ~ u", rows.assign(u=rows.x))),
        ("made `u`", lambda rows: linear.Ridge().fit(rows.x.to_frame("u"), rows.y)),
        ("an array", lambda rows: linear.Ridge().fit(rows[["z", "x", "won"]].values, rows.y)),
        ("they are on another", lambda rows: linear.Ridge().fit(rows[["x"]], rows.y - 1000)),
        ("the test rows too", lambda _: bp.lm("y ~ x", frame)),
        ("the test rows too", lambda _: smf.ols("y ~ x", frame).fit()),
    ]
    for message, function in refused:
        with pytest.raises(ValueError, match=message):
            bp.fit_resamples(function, folds_of(frame), response="y")


def test_a_function_may_weigh_rows_and_rescale_for_itself(frame):
    def rescaled(rows):
        fit = bp.lm("y ~ x", rows.assign(x=rows.x * 10))
        return lambda test: fit.predict(test.assign(x=test.x * 10))

    def weighted(rows):
        return bp.lm("y ~ x", rows.assign(w=2.0), weights="w")

    assert_alike({1: bp.lm("y ~ x", frame), 2: rescaled, 3: weighted}, frame, response="y")


def test_an_estimator_that_fails_names_the_columns(frame):
    frame = frame.assign(name="a", z=frame.z.mask(frame.x > 0))
    with pytest.raises(ValueError, match="text in `name`, and gaps in `z`"):
        bp.fit_resamples(linear.Ridge(), folds_of(frame), response="y")


def test_models_are_compared_on_the_same_rows_and_the_named_response(frame):
    models = {1: bp.lm("y ~ x", frame), 2: bp.lm("y ~ x", frame, subset="x > 0")}
    with pytest.raises(ValueError, match="different `subset`s"):
        bp.fit_resamples(models, folds_of(frame))
    with pytest.raises(ValueError, match="different things to predict"):
        bp.fit_resamples(bp.glm("won ~ x", frame, family="binomial"), folds_of(frame), response="y")
