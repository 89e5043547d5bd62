"""The tidiers of linearmodels and pyfixest against the libraries' own reports."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from broompy import augment, glance, tidy
from broompy.frames.tables import modelled_levels
from tests.foreign import optional as lib
from tests.foreign.examples import linearmodels, pyfixest

pytestmark = pytest.mark.filterwarnings("ignore")


def each(examples):
    return pytest.mark.parametrize("example", examples, ids=lambda e: e.model or e.name)


@each(linearmodels.EXAMPLES)
def test_linearmodels_keeps_its_inference(example):
    fit = example.fit(example.data())
    result = tidy(fit, conf_int=True, conf_level=0.8)
    expected = [fit.params, fit.std_errors, fit.tstats, fit.pvalues, fit.conf_int(0.8)]
    assert_allclose(result.drop(columns="term"), pd.concat(expected, axis=1))
    assert_allclose(glance(fit)[["r.squared", "nobs"]], [[fit.rsquared, fit.nobs]])


@each([e for e in linearmodels.EXAMPLES if e.model not in ("BetweenOLS", "FirstDifferenceOLS")])
def test_linearmodels_residuals_land_on_their_rows(example):
    frame = example.data()
    fit = example.fit(frame)
    result = augment(fit, frame)
    assert result[".resid"].isna().equals(frame["gappy"].isna())
    assert_allclose((result[".fitted"] + result[".resid"]).dropna(), frame.dropna()["y"])
    if example.model != "RandomEffects":  # whose own residuals are quasi-demeaned
        assert_allclose(np.sort(result[".resid"].dropna()), np.sort(fit.resids))
    assert_allclose(np.sort(augment(fit)[".resid"]), np.sort(result[".resid"].dropna()))
    with pytest.raises(ValueError, match="`y` differs"):
        augment(fit, frame.assign(y=frame["y"] + 1))


def test_instruments_can_be_diagnosed(trial):
    fit = linearmodels.fit("IV2SLS", "y ~ 1 + [cost ~ x + z]", trial)
    result = glance(fit, diagnostics=True).iloc[0]
    assert result["p.value.Sargan"] == fit.sargan.pval
    assert result["statistic.Wu.Hausman"] == fit.wu_hausman().stat


@each(pyfixest.EXAMPLES)
def test_pyfixest_keeps_its_inference(example):
    fit = example.fit(example.data())
    assert_allclose(tidy(fit, conf_int=True).select_dtypes("number"), fit.tidy(), atol=1e-14)


@each(pyfixest.EXAMPLES[:-1])
def test_pyfixest_residuals_land_on_their_rows(example):
    frame = example.data()
    fit = example.fit(frame)
    result = augment(fit, frame, type_predict="response")
    assert result[".resid"].isna().equals(frame["gappy"].isna())
    assert_allclose(
        (result[".fitted"] + result[".resid"]).dropna(), frame.dropna()[fit._depvar], atol=1e-12
    )
    for other in (frame[::-1], frame.head(50), pd.concat([frame, frame])):
        with pytest.raises(ValueError, match="Pass the original frame"):
            augment(fit, other)


def test_rows_dropped_as_singletons_or_separated_are_kept(trial):
    frame = trial.assign(g=["alone", "none", "none", *trial["g"][3:]])
    frame.loc[1:2, "count"] = 0
    result = augment(lib.pyfixest.fepois("count ~ x | g", frame), frame, type_predict="response")
    assert list(result.index[result[".fitted"].isna()]) == [0, 1, 2]
    assert_allclose((result[".fitted"] + result[".resid"])[3:], frame["count"][3:], atol=1e-12)


def test_a_lean_fit_says_what_it_lacks(trial):
    fit = lib.pyfixest.feols("y ~ x + i(a)", trial, lean=True)
    assert list(tidy(fit)["term"]) == ["(Intercept)", "x", "a::q", "a::r"]
    with pytest.raises(ValueError, match="lean=False"):
        glance(fit)


def test_a_level_unseen_in_the_fit_is_not_taken_for_the_baseline(trial):
    with pytest.raises(ValueError, match="`s` was not in the data"):
        augment(lib.pyfixest.feols("y ~ x + a", trial), newdata=trial.assign(a="s"))


def test_fixed_effects_alone_have_no_coefficients(trial):
    assert tidy(lib.pyfixest.feols("y ~ 1 | g", trial)).shape == (0, 5)


def test_shuffled_rows_are_noticed_when_the_response_is_transformed(trial):
    fit = linearmodels.fit("IV2SLS", "np.log(cost) ~ 1 + x", trial)
    with pytest.raises(ValueError, match="`x` differs"):
        augment(fit, trial[::-1].reset_index(drop=True))


def test_fama_macbeth_adjusts_r_squared_for_rows_and_not_periods():
    example = next(e for e in linearmodels.EXAMPLES if e.name == "FamaMacBethResults")
    fit = example.fit(example.data())
    expected = 1 - (1 - fit.rsquared) * (fit.nobs - 1) / (fit.nobs - len(fit.params))
    assert_allclose(glance(fit)["adj.r.squared"], expected)


def test_each_fit_of_a_split_finds_its_rows_in_the_whole_frame(trial):
    fits = lib.pyfixest.feols("y ~ gappy", trial, fsplit="a").to_list()
    samples = [trial["a"].notna(), *(trial["a"] == level for level in "pqr")]
    for fit, sample in zip(fits, samples, strict=True):
        residuals = augment(fit, trial)[".resid"]
        assert list(residuals.notna()) == list(sample & trial["gappy"].notna())
        assert_allclose(residuals.dropna(), fit.resid())


@pytest.mark.parametrize(
    "formula",
    [
        "np.log(y) ~ 1 + C(k) + [np.log(cost) ~ np.sqrt(z)]",
        "y ~ 1 + a + gappy",
        "I(y / 2.5) ~ 1 + I(x**2) + x:np.log(z)",
    ],
)
def test_a_sorted_frame_gets_its_own_rows_values_or_is_refused(formula, trial):
    fit = linearmodels.fit("IV2SLS", formula, trial)
    by_y = trial.sort_values("y")
    pd.testing.assert_frame_equal(augment(fit, by_y).sort_index(), augment(fit, trial))
    with pytest.raises(ValueError, match="in its order"):
        augment(fit, by_y.reset_index(drop=True))
    # The same rows under other labels, even if those are the old ones in another order.
    relabelled = augment(fit, trial.set_axis(by_y.index))
    assert_allclose(relabelled[".fitted"], augment(fit, trial)[".fitted"])


def test_a_fit_to_arrays_is_matched_by_its_values(trial):
    frame = trial.sample(frac=1, random_state=0)
    fit = lib.linearmodels.IV2SLS(frame["y"].to_numpy(), frame[["x"]].to_numpy(), None, None).fit()
    assert_allclose(augment(fit, frame)[".fitted"], frame["x"] * fit.params.item())
    with pytest.raises(ValueError, match="in its order"):
        augment(fit, frame.assign(y=0, x=0))


def test_a_panel_finds_its_rows_after_a_sort_or_without_its_index():
    frame = linearmodels.panel()
    fit = linearmodels.fit("PanelOLS", "y ~ x + gappy + EntityEffects", frame)
    expected = augment(fit, frame)
    pd.testing.assert_frame_equal(augment(fit, frame.sort_index()), expected.sort_index())
    assert_allclose(augment(fit, frame.reset_index())[".resid"], expected[".resid"])


@pytest.mark.parametrize(
    "fit",
    [
        lambda d: linearmodels.fit("IV2SLS", "y ~ 1 + x + a", d),
        lambda d: lib.pyfixest.feols("y ~ x + a", d),
        lambda d: lib.pyfixest.feols("y ~ x | a", d),
        lambda d: lib.pyfixest.feols("y ~ x | a^g", d),
        lambda d: lib.lifelines.CoxPHFitter().fit(d, "cost", "won", formula="x + a"),
    ],
)
def test_a_shuffled_text_column_is_not_taken_for_the_training_data(fit, trial):
    model = fit(trial)
    assert augment(model, trial)[".resid"].notna().all()
    with pytest.raises(ValueError, match="differs"):
        augment(model, trial.assign(a=trial["a"].to_numpy()[::-1]))


def test_frequency_weights_count_as_rows(trial):
    short = lib.pyfixest.feols("y ~ x | g", trial, "iid", weights="k", weights_type="fweights")
    long = lib.pyfixest.feols("y ~ x | g", trial.loc[trial.index.repeat(trial["k"])], "iid")
    for verb in (tidy, glance):
        pd.testing.assert_frame_equal(verb(short), verb(long), check_dtype=False)


def test_a_binary_fit_marks_the_level_that_it_models(trial):
    fit = lib.pyfixest.feglm("won ~ x", trial, family="logit")
    assert modelled_levels(augment(fit, trial)) == {"won": "1"}
    assert modelled_levels(augment({"a": fit, "b": fit}, newdata=trial)) == {"won": "1"}


def test_a_term_that_numpy_rounds_otherwise_than_r_is_not_recomputed():
    frame = pd.DataFrame({"x": [0.15, 0.25, 0.35, 0.45, 0.65], "y": [0.15, 1.15, 0.35, 2.45, 3]})
    fit = lib.linearmodels.IV2SLS.from_formula("y ~ 1 + np.round(x, 1)", frame).fit()
    assert_allclose(augment(fit, frame)[".resid"], fit.resids)
    fit = lib.smf.ols("np.round(y, 1) ~ x", frame).fit()
    assert_allclose(augment(fit, newdata=frame).get(".resid", fit.resid), fit.resid)
