import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import broompy as bp
from broompy import metrics
from broompy.resampling.learners import Updater
from tests.oracle import data


def dirty(seed):
    frame = data.trial(48, seed=seed)
    frame.loc[[3, 20], "y"] = np.nan
    frame.loc[5, "w"], frame.loc[6, "w"] = 0, np.nan
    frame["rare"] = frame.a.mask(frame.index == 9, "aaa")
    return frame.set_axis(frame.index[::-1] * 2)


def binomial(formula, frame, **options):
    return bp.glm(formula, frame, family="binomial", **options)


# Each fits a frame, and says how many of six folds may need a fit of their own.
MODELS = {
    "plain": (lambda d: bp.lm("y ~ x * a + log(z)", d), 0),
    "dot": (lambda d: bp.lm("y ~ .", d[["y", "x", "z"]]), 0),
    "gaps": (lambda d: bp.lm("y ~ gappy + factor(k)", d, weights="w", offset="z"), 0),
    "values": (lambda d: bp.lm("y ~ u", d, weights=d.w, subset=d.z > 1, env={"u": d.x}), 0),
    "span": (lambda d: bp.lm("y ~ poly(x, 2) + scale(z)", d), 0),
    "rare": (lambda d: bp.lm("y ~ x + rare", d), 2),
    "one contrast": (lambda d: bp.lm("y ~ C(factor(rare), contr.poly, 1)", d), 6),
    "knots": (lambda d: bp.lm("y ~ ns(x, df = 3)", d), 6),
    "centre": (lambda d: bp.lm("y ~ 0 + scale(x)", d), 6),
    "crossed centre": (lambda d: bp.lm("y ~ scale(x):a", d), 6),
    "divided": (lambda d: bp.lm("y ~ scale(x, scale = z)", d), 6),
    "median": (lambda d: bp.lm("y ~ I(x > median(x))", d), 6),
    "function": (lambda d: bp.lm("y ~ f(x)", d, env={"f": lambda x: x - x.mean()}), 6),
    "aliased": (lambda d: bp.lm("y ~ x + I(2 * x)", d), 6),
    "counts": (lambda d: bp.glm("count ~ gappy + offset(log(z))", d, family="poisson"), 0),
    "theta": (lambda d: bp.glm("count ~ x", d, family="negative_binomial"), 6),
    "shares": (lambda d: binomial("cbind(hits, trials - hits) ~ x", d), 0),
    "classes": (lambda d: binomial("b ~ x + gappy", d), 0),
    "separated": (lambda d: binomial("won ~ rare", d), 6),
    "curve": (lambda d: bp.nls("y ~ p + q / z", d, start={"p": 1, "q": 1}), 6),
}


def looped(make, folds):
    parts = []
    for train, test in folds:
        fit = make(train)
        predicted = fit.predict(test.assign(u=test.x), type="response", new_levels="nan")
        parts.append(predicted[test.z > 1] if "~ u" in fit.formula else predicted)
    return pd.concat(parts)


@pytest.mark.filterwarnings("ignore::broompy.BroompyWarning")
@pytest.mark.parametrize("name", MODELS)
def test_predictions_equal_a_plain_loop(name, monkeypatch):
    (make, most_refits), refits, predict = MODELS[name], [], Updater.predict
    monkeypatch.setattr(Updater, "predict", lambda *args: refits.append(1) or predict(*args))
    frame = dirty(len(name))
    folds = bp.vfold_cv(frame, v=3, repeats=2, seed=len(name))
    ours = bp.fit_resamples(make(frame), folds).collect_predictions()
    ours = ours[[".pred", ".pred_1", ".pred_m"][["won" in ours, "b" in ours] @ np.array([1, 2])]]
    pd.testing.assert_series_equal(ours, looped(make, folds), check_names=False, rtol=1e-7)
    assert len(refits) <= most_refits


@pytest.mark.filterwarnings("ignore::broompy.BroompyWarning")
@pytest.mark.parametrize("name", ["gaps", "values", "span", "rare", "classes"])
def test_leaving_one_out_equals_a_plain_loop(name):
    make, frame = MODELS[name][0], dirty(1)[:25]
    folds = bp.loo_cv(frame, seed=1)
    ours = bp.fit_resamples(make(frame), folds).collect_predictions()
    ours = ours[".pred_m" if name == "classes" else ".pred"]
    pd.testing.assert_series_equal(ours, looped(make, folds), check_names=False, rtol=1e-7)


def test_leaving_one_out_scores_all_rows_together(trial):
    fit = bp.lm("y ~ x", trial)
    rows, rmse = fit.augment(), bp.fit_resamples(fit, bp.loo_cv(trial)).collect_metrics().iloc[0]
    press = ((rows[".resid"] / (1 - rows[".hat"])) ** 2).mean()
    assert (rmse["mean"], rmse["n"]) == (pytest.approx(press**0.5), 60)


def test_a_rare_level_costs_one_row_and_one_warning():
    frame = dirty(1)
    with pytest.warns(bp.GroupFitWarning) as caught:
        results = bp.fit_resamples(bp.lm("y ~ rare", frame), bp.vfold_cv(frame, v=4, seed=1))
    (warning,) = caught
    assert "1 held-out row could" in str(warning.message)
    assert "index 76. The cause: no training row has `rare` = 'aaa'" in str(warning.message)
    assert results.collect_metrics().n.tolist() == [4, 4]
    assert results.collect_predictions()[".pred"].isna().sum() == 1


def test_a_failed_fold_is_reported_and_not_counted(trial):
    frame = trial.assign(a=["lone", *["usual"] * 59])
    with pytest.warns(bp.GroupFitWarning, match="1 of 5 folds failed.*only the level") as caught:
        results = bp.fit_resamples(bp.lm("y ~ x + a", frame), bp.vfold_cv(frame, v=5, seed=1))
    assert len(caught) == 1
    assert results.collect_metrics().n.tolist() == [4, 4]


def test_a_class_that_a_fold_never_saw_has_no_chance(trial):
    frame = trial.assign(a=["first", *trial.a[1:]])
    with warnings.catch_warnings(action="ignore", category=bp.BroompyWarning):
        results = bp.fit_resamples(bp.multinom("a ~ x", frame), bp.vfold_cv(frame, v=3, seed=1))
    rows = results.collect_predictions()
    assert rows.loc[0, ["a", ".pred_first"]].tolist() == ["first", 0]
    np.testing.assert_allclose(rows.iloc[:, 1:5].sum(axis=1), 1)


def test_logs_are_scored_as_logs_or_turned_back(trial):
    folds, logged = bp.vfold_cv(trial, v=3, seed=1), bp.lm("log(cost) ~ x", trial)
    alone = bp.fit_resamples(logged, folds).collect_predictions()
    np.testing.assert_allclose(alone["log(cost)"], np.log(trial.cost[alone.index]))
    both = bp.fit_resamples({"log": logged, "plain": bp.lm("cost ~ x", trial)}, folds)
    back = both.collect_predictions().query("model == 'log'")
    np.testing.assert_allclose(back[[".pred", "cost"]], np.exp(alone[[".pred", "log(cost)"]]))
    asked = bp.fit_resamples(logged, folds, response="cost").collect_metrics()
    pd.testing.assert_frame_equal(both.collect_metrics().iloc[:2, 1:], asked)


@pytest.mark.parametrize(
    ("response", "event", "expected"),
    [
        ("b", None, "n"),
        ("b", "m", "m"),
        ("won", None, 1),
        ("v", None, True),
        ("factor(won)", None, 0),
    ],
)
def test_the_event(trial, response, event, expected):
    fit, folds = binomial(f"{response} ~ x", trial), bp.vfold_cv(trial, v=2, seed=1)
    results = bp.fit_resamples(fit, folds, metrics=metrics.sens, event=event)
    events = results.collect_predictions().loc[lambda d: d[response] == expected]
    found = (events[".pred_class"] == expected).groupby(events["id"]).mean()
    assert results.collect_metrics(summarize=False)[".estimate"].tolist() == pytest.approx([*found])


def test_every_kind_of_model_gives_the_same_scores(trial):
    smf = pytest.importorskip("statsmodels.formula.api")
    linear = pytest.importorskip("sklearn.linear_model")
    frame = trial[["y", "x", "gappy"]].dropna()
    models = {
        "ours": bp.lm("y ~ x + gappy", frame),
        "aov": bp.aov("y ~ x + gappy", frame),
        "estimator": linear.LinearRegression(),
        "function": lambda d: bp.lm("y ~ x + gappy", d),
        "statsmodels": lambda d: smf.ols("y ~ x + gappy", d).fit(),
        "predictor": lambda d: bp.lm("y ~ x + gappy", d).predict,
    }
    scores = bp.fit_resamples(models, bp.vfold_cv(frame, v=3, seed=1), response="y").tidy()
    assert scores.model.unique().tolist() == list(models)
    np.testing.assert_allclose(scores["mean"], np.tile(scores["mean"][:2], len(models)))
    assert not hasattr(models["estimator"], "coef_")
    with pytest.raises(ValueError, match="without the offset"):
        bp.fit_resamples(lambda d: smf.glm("y ~ x", d, offset=d.x).fit(), bp.vfold_cv(frame, v=2))
    with pytest.raises(ValueError, match=r"predicts `np.log\(y\)`"):
        bp.fit_resamples(
            lambda d: smf.ols("np.log(y) ~ x", d).fit(), bp.loo_cv(frame[:5]), response="y"
        )


def test_a_classifier_survives_a_rare_level():
    pipeline = pytest.importorskip("sklearn.pipeline")
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import OneHotEncoder

    frame = dirty(1)[["b", "rare"]]
    folds = bp.vfold_cv(frame, v=2, seed=1)
    steps = pipeline.make_pipeline(OneHotEncoder(), LogisticRegression(C=1e9, tol=1e-9))
    with pytest.warns(bp.BroompyWarning, match="'aaa'|Separation"):
        both = bp.fit_resamples({1: steps, 2: binomial("b ~ rare", frame)}, folds, response="b")
    theirs, ours = (rows for _, rows in both.collect_predictions().groupby("model"))
    np.testing.assert_allclose(theirs[".pred_m"], ours[".pred_m"], atol=1e-4)


@pytest.mark.filterwarnings("ignore::broompy.BroompyWarning")
def test_a_mixed_model_predicts_new_groups_by_its_fixed_effects(trial):
    fit, folds = (
        bp.lmer("y ~ x + (1 | trials)", trial),
        bp.vfold_cv(trial, v=2, group="trials", seed=1),
    )
    expected = pd.concat(fit.update(data=a).predict(b, re_form="~0") for a, b in folds)
    np.testing.assert_allclose(
        bp.fit_resamples(fit, folds).collect_predictions()[".pred"], expected
    )


def test_values_follow_their_rows_into_a_part_of_the_data(trial):
    folds = bp.vfold_cv(bp.initial_split(trial, seed=1).train, v=3, seed=1)
    given, named = (
        bp.fit_resamples(bp.lm("y ~ ns(x, 2)", trial, weights=w, offset=z), folds).tidy()
        for w, z in [(trial.w.to_numpy(), trial.z), ("w", "z")]
    )
    pd.testing.assert_frame_equal(given, named)
    with pytest.raises(ValueError, match="`weights` as values"):
        shuffled = bp.vfold_cv(trial[::-1].reset_index())
        bp.fit_resamples(bp.lm("y ~ x", trial, weights=trial.w), shuffled)


def test_results_print_pickle_and_stay_as_they_are(trial):
    results = bp.fit_resamples(bp.lm("y ~ x", trial), bp.vfold_cv(trial, v=3, seed=1))
    before = results.collect_predictions()
    edited = results.collect_predictions()
    edited.iloc[:, 0] = 0.0
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(results)).collect_predictions(), before)
    assert repr(results).startswith("3-fold cross-validation")


@pytest.mark.parametrize(
    ("make", "options", "error", "message"),
    [
        (lambda d: "y ~ x", {}, TypeError, "not str"),
        (lambda d: bp.lm("y ~ x", d.groupby("a")), {}, TypeError, "not a collection"),
        (lambda d: bp.lm("scale(y) ~ x", d), {}, ValueError, "learned from the rows"),
        (
            lambda d: bp.lm("y ~ x", d),
            {"metrics": metrics.accuracy},
            ValueError,
            "predicts numbers",
        ),
        (lambda d: bp.lm("y ~ x", d), {"response": "z"}, ValueError, "different things"),
        (
            lambda d: {1: bp.lm("y ~ x", d), 2: bp.lm("z ~ x", d)},
            {},
            ValueError,
            "different things",
        ),
        (
            lambda d: {1: bp.lm("y ~ x", d), 2: bp.lm("I(y^2) ~ x", d)},
            {},
            ValueError,
            "turned back",
        ),
        (lambda d: lambda train: lambda test: test.x, {}, ValueError, "Name the column"),
        (lambda d: lambda t: bp.lm("z ~ x", t.eval("z = log(z)")), {}, ValueError, "changed `z`"),
        (lambda d: lambda train: 1 / 0, {}, ZeroDivisionError, "zero"),
    ],
)
def test_bad_calls(trial, make, options, error, message):
    with pytest.raises(error, match=message):
        bp.fit_resamples(make(trial), bp.vfold_cv(trial, v=2), **options)
