"""lifelines' tidiers against its own report, where R has no such fit or defines it otherwise."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from broompy import augment, glance, tidy
from tests.foreign import optional as lib

REPORTED = ["coef", "se(coef)", "z", "p", "coef lower 95%", "coef upper 95%"]


def test_a_robust_cox_fit_keeps_its_inference(trial):
    fit = lib.lifelines.CoxPHFitter().fit(trial, "cost", "won", formula="x + a", robust=True)
    result = tidy(fit, conf_int=True)
    assert list(result.columns[2:4]) == ["std.error", "robust.se"]
    assert_allclose(result.drop(columns=["term", "std.error"]), fit.summary[REPORTED])


def test_the_curve_is_the_fitters_own(trial):
    fit = lib.lifelines.KaplanMeierFitter(alpha=0.2).fit(
        trial["cost"], trial["won"], entry=trial["w"] / 2
    )
    result = tidy(fit).dropna()
    assert_allclose(result["estimate"], fit.survival_function_at_times(result["time"]))
    assert_allclose(result[["conf.low", "conf.high"]], fit.confidence_interval_.loc[result["time"]])


def test_a_modelled_scale_gets_its_own_rows(trial):
    frame = trial[["cost", "won", "x"]]
    fit = lib.lifelines.WeibullAFTFitter().fit(frame, "cost", "won", ancillary=True)
    result = tidy(fit, conf_int=True).set_index("term")
    assert list(result.index) == ["(Intercept)", "x", "Log(scale)", "Log(scale):x"]
    expected = fit.summary.loc[("rho_", "x"), REPORTED].to_numpy()[[0, 1, 2, 3, 5, 4]]
    assert_allclose(result.loc["Log(scale):x"], expected * [-1, 1, -1, 1, -1, -1])
    median = augment(fit, frame)[".fitted"] * np.log(2) ** (
        1 / np.exp(fit.params_["rho_"] @ pd.DataFrame({"x": frame["x"], "Intercept": 1}).T)
    )
    assert_allclose(median, fit.predict_median(frame))


@pytest.mark.parametrize("name", ["CoxPHFitter", "WeibullAFTFitter"])
def test_augment_follows_rows_and_refuses_other_data(name, trial):
    fit = getattr(lib.lifelines, name)().fit(trial.dropna(), "cost", "won", formula="gappy + a")
    forward, backward = augment(fit, trial), augment(fit, trial[::-1])
    pd.testing.assert_frame_equal(forward, backward[::-1])
    assert forward[".resid"].isna().equals(trial["gappy"].isna())
    for other in (trial.head(20), trial.assign(cost=trial["cost"] + 1)):
        with pytest.raises(ValueError, match="use `newdata=`"):
            augment(fit, other)
    with pytest.raises(ValueError, match="`s` was not in the data"):
        augment(fit, newdata=trial.assign(a="s"))
    with pytest.raises(ValueError, match="no column `gappy`"):
        augment(fit, newdata=trial[["a"]])


def test_several_tests_are_named(trial):
    pairs = lib.logrank.pairwise_logrank_test(trial["cost"], trial["a"], trial["won"])
    result = tidy(pairs).set_index(["group1", "group2"])
    assert_allclose(result.loc[pairs.summary.index, "p.value"], pairs.summary["p"])
    with pytest.raises(ValueError, match="holds 3 tests"):
        glance(pairs)
    fit = lib.lifelines.CoxPHFitter().fit(trial, "cost", "won", formula="x + b")
    for transform in ("km", ["km"]):
        hazards = lib.logrank.proportional_hazard_test(fit, trial, transform)
        assert tidy(hazards)[["term", "transform"]].to_numpy().tolist() == [
            ["x", "km"],
            ["bm", "km"],
        ]


def test_other_kinds_of_fit_are_refused(trial):
    with pytest.raises(TypeError, match="right-censored"):
        tidy(lib.lifelines.KaplanMeierFitter().fit_left_censoring(trial["cost"], trial["won"]))
    spline = lib.lifelines.CoxPHFitter(baseline_estimation_method="spline", n_baseline_knots=2)
    with pytest.raises(TypeError, match="spline baseline"):
        tidy(spline.fit(trial[["cost", "x"]], "cost"))


@pytest.mark.parametrize(
    "options", [{"formula": "x", "strata": ["a", "b"]}, {"formula": "C(a, contr.sum)"}]
)
def test_a_centre_that_the_fit_cannot_give_is_taken_from_the_data(options, trial):
    fit = lib.lifelines.CoxPHFitter().fit(trial, "cost", "won", **options)
    with pytest.raises(ValueError, match="beside `newdata=`"):
        augment(fit, newdata=trial.head())
    assert_allclose(
        augment(fit, trial, trial.head())[".fitted"], augment(fit, trial)[".fitted"][:5]
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("option", ["weights_col", "entry_col"])
def test_a_concordance_that_ignores_part_of_the_model_is_not_shown(trial, option):
    frame = trial.assign(extra=trial["cost"] / 2)
    fit = lib.lifelines.CoxPHFitter().fit(frame, "cost", "won", formula="x", **{option: "extra"})
    assert glance(fit)["concordance"].isna().all()


def test_new_rows_may_spell_a_level_or_a_stratum_as_text(trial):
    trial = trial.astype({"v": int})
    fit = lib.lifelines.CoxPHFitter().fit(trial, "cost", "won", formula="x + C(k)", strata="v")
    spelt = trial.astype({"k": str, "v": str})
    assert_allclose(augment(fit, trial, spelt)[".fitted"], augment(fit, trial)[".fitted"])
    with pytest.raises(ValueError, match="`maybe` was not in the data"):
        augment(fit, trial, spelt.assign(v="maybe"))


def test_a_cumulative_hazard_keeps_its_limits(trial):
    for smooth in (True, False):
        fitter = lib.lifelines.NelsonAalenFitter(alpha=0.2, nelson_aalen_smoothing=smooth)
        result = tidy(fitter.fit(trial["cost"].round(), trial["won"]))
        expected = fitter.confidence_interval_.loc[result["time"]]
        assert_allclose(result[["conf.low", "conf.high"]], expected)
