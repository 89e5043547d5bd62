"""LightGBM's tidiers against what its estimators report."""

from numpy.testing import assert_allclose

from broompy import augment, tidy
from tests.foreign import optional as lib
from tests.foreign.examples.lightgbm import SMALL


def test_names_with_spaces_and_numbers_are_matched(trial):
    frame = trial.rename(columns={"x": "bill length", "gappy": 7})
    inputs = frame[["bill length", 7, "b"]]
    fit = lib.lightgbm.LGBMRegressor(**SMALL).fit(inputs, frame["y"])
    assert list(tidy(fit)["term"]) == ["bill_length", "7", "b"]
    assert list(tidy(fit, data=frame)["term"]) == ["bill length", "7", "b"]
    assert_allclose(tidy(fit)["importance"], fit.feature_importances_)
    for model in (fit, fit.booster_, lib.pipeline.make_pipeline(fit)):
        assert_allclose(augment(model, frame.astype({"b": str}))[".fitted"], fit.predict(inputs))


def test_a_fit_to_an_array_takes_its_names_from_a_pipeline(trial):
    classifier = lib.lightgbm.LGBMClassifier(**SMALL)
    fit = lib.pipeline.make_pipeline(lib.preprocessing.StandardScaler(), classifier)
    inputs = trial[["x", "z"]]
    assert list(tidy(fit.fit(inputs, trial["a"]))["term"]) == ["x", "z"]
    assert list(tidy(classifier)["term"]) == ["x0", "x1"]
    result = augment(fit, trial, type_predict="prob")
    assert_allclose(result[[".pred_p", ".pred_q", ".pred_r"]], fit.predict_proba(inputs))
