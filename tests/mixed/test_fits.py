"""What users do with mixed models, on awkward data too."""

import pickle

import numpy as np
import pandas as pd
import pyarrow.dataset
import pytest
from pandas.testing import assert_frame_equal

import broompy as bp
from tests.oracle.cases.mixed import school, visitors

SLOPES = "y ~ x + arm + (x | school)"


@pytest.fixture(scope="module")
def fit():
    return bp.lmer(SLOPES, school())


def test_a_singular_fit_says_so_and_is_exactly_on_the_boundary():
    with pytest.warns(bp.SingularFitWarning, match=r"\(1 \| noise\)"):
        fit = bp.lmer("y ~ x + (1 | noise)", school())
    assert fit.is_singular
    assert "singular" in fit.summary() and "singular" in repr(fit)
    assert fit.tidy(effects="ran_pars").estimate[0] == 0
    assert not fit.tidy(effects="ran_vals")[["estimate", "std.error"]].to_numpy().any()
    plain = bp.lm("y ~ x", school()).tidy()
    assert_frame_equal(fit.tidy(effects="fixed")[plain.columns], plain)


@pytest.mark.parametrize(
    ("fitter", "response", "options"),
    [(bp.lmer, "y", {}), (bp.glmer, "count", {"family": "poisson"})],
)
def test_units_and_origins_change_nothing(fitter, response, options):
    formula, data = f"{response} ~ x + z + (x | school)", school()
    plain = fitter(formula, data, **options)
    moved = fitter(formula, data.assign(x=data.x + 2000, z=data.z * 1e6 + 1e9), **options)
    np.testing.assert_allclose(moved.fittedvalues, plain.fittedvalues, rtol=1e-6)
    np.testing.assert_allclose(moved.pvalues[1:], plain.pvalues[1:], rtol=1e-5)


def test_a_tiny_residual_variance_keeps_the_balanced_designs_answer():
    random, group = np.random.RandomState(0), np.arange(60) // 5
    data = pd.DataFrame(
        {"g": group, "y": 1e5 * random.normal(size=12)[group] + random.normal(size=60)}
    )
    table, means = bp.lmer("y ~ (1 | g)", data).tidy(), data.groupby("g").y.mean()
    assert table["std.error"][0] == pytest.approx(means.sem(), rel=1e-5)
    assert table["df"][0] == pytest.approx(11, rel=1e-3)


def test_rows_of_weight_zero_are_left_out_of_the_fit():
    data = school()
    weighted = bp.lmer(SLOPES, data, weights=data.w * (data.index >= 20))
    assert_frame_equal(weighted.glance(), bp.lmer(SLOPES, data[20:], weights="w").glance())
    assert len(weighted.augment()) == len(data)


def test_augment_keeps_every_row_and_label_of_the_data():
    data = school().set_axis(np.arange(240) // 2).astype({"school": "Int64"})
    data.loc[3, "school"] = pd.NA
    before, fit = data.copy(), bp.lmer("y ~ x + (gappy | rater) + (1 | school)", data)
    rows = fit.augment(data)
    assert_frame_equal(rows[data.columns], before)
    assert rows[".fitted"].isna().equals(data.gappy.isna() | data.school.isna())
    np.testing.assert_allclose(fit.predict(data), rows[".fitted"])


def test_new_groups_are_predicted_only_on_request(fit):
    with pytest.raises(ValueError, match=r"`999` and `998`.*allow_new_levels"):
        fit.predict(visitors())
    is_new = visitors().school > 900
    assert fit.predict(visitors(), new_levels="nan").isna().equals(is_new.rename(None))
    population = fit.predict(visitors()[["x", "arm"]], re_form="~0")
    allowed = fit.predict(visitors(), allow_new_levels=True)
    assert (allowed == population).tolist() == is_new.tolist()


def test_errors_of_predictions_are_the_fixed_effects(fit):
    x = fit.model_matrix(visitors()).to_numpy()
    errors = fit.predict(visitors(), re_form="~0", se_fit=True)["se.fit"]
    np.testing.assert_allclose(errors**2, (x @ fit.cov_params().to_numpy() @ x.T).diagonal())


def test_update_changes_random_effects_and_arguments(fit):
    updated = fit.update(". ~ . - (x | school) + (1 | school)", reml=False)
    direct = bp.lmer("y ~ x + arm + (1 | school)", school(), reml=False)
    assert_frame_equal(updated.glance(), direct.glance())
    assert "refitted by maximum likelihood" in repr(bp.anova(updated, fit))


def test_groups_are_fitted_one_by_one():
    data = school()
    fits = bp.lmer("y ~ x + (1 | school)", data.groupby("sex"))
    alone = bp.lmer("y ~ x + (1 | school)", data[data.sex == "m"])
    assert_frame_equal(fits["m"].tidy(), alone.tidy())
    assert fits.glance().sex.tolist() == ["f", "m"]


def test_a_pickled_fit_predicts(fit):
    assert pickle.loads(pickle.dumps(fit)).predict(school()).equals(fit.predict(school()))


def test_editing_a_table_leaves_the_fit_alone(fit):
    before, edited = fit.augment().copy(), fit.augment()
    edited.loc[0, edited.select_dtypes(float).columns] = -7.0
    assert_frame_equal(fit.augment(), before)


def test_re_form_may_spell_a_term_in_another_way():
    fit = bp.lmer("y ~ x + (1 | school) + (x - 1 | school)", school())
    same = fit.predict(re_form="~ (0 + x | school)"), fit.predict(re_form="~ (x - 1 | school)")
    np.testing.assert_array_equal(*same)


def test_long_ids_held_as_floats_stay_apart(fit):
    data = school().assign(school=lambda d: d.school + 1e15)
    long = bp.lmer(SLOPES, data)
    np.testing.assert_allclose(long.predict(data), fit.predict())
    assert long.tidy(effects="ran_vals").level.nunique() == 12
    assert bp.lm("y ~ factor(school)", data).params.index.nunique() == 12


def test_simulated_noise_shrinks_with_the_weights():
    data = school().assign(w=np.tile([1.0, 100.0], 120))
    with pytest.warns(bp.SingularFitWarning):
        fit = bp.lmer(
            "x ~ (1 | four)",
            data.assign(four=data.id // 4, x=np.tile([1, 0.1, -1, -0.1], 60)),
            weights="w",
        )
    spreads = fit.simulate(50, seed=1).std(axis=1).groupby(data.w).mean()
    assert spreads[1] / spreads[100] == pytest.approx(10, rel=0.05)


def test_a_glmers_leverages_are_shares():
    fit = bp.glmer("cbind(wins, trials - wins) ~ x + (1 | school)", school(), family="binomial")
    hat = fit.augment()[".hat"]
    assert hat.between(0, 1).all()
    assert 2 < hat.sum() < 13


def test_the_summary_has_the_variance_components(fit):
    text = fit.summary()
    assert (
        " school   (Intercept)   1.1551    1.075\n          x             0.1325    0.364 -0.04"
        in text
    )
    assert "(Intercept) 10.34251    0.34057  14.2  30.368" in text


def test_an_aliased_coefficient_has_no_row():
    with pytest.warns(bp.AliasedTermWarning):
        fit = bp.lmer("y ~ x + I(2 * x) + (1 | school)", school())
    assert_frame_equal(fit.tidy(), bp.lmer("y ~ x + (1 | school)", school()).tidy())


@pytest.mark.parametrize(
    "formula", ["y ~ factor(school) + (1 | school)", "y ~ (1 | school) + (sex | school)"]
)
def test_variances_that_the_data_cannot_determine_are_reported(formula):
    with pytest.warns(bp.ConvergenceWarning, match="doesn't determine"):
        bp.lmer(formula, school())


@pytest.mark.parametrize(
    ("response", "named"),
    [("I(wins > 1 & arm != 'low')", "`armlow`"), ("I(school > 30)", "Every group")],
)
def test_separation_is_reported(response, named):
    with pytest.warns(bp.SeparationWarning, match=named):
        bp.glmer(f"{response} ~ arm + (1 | school)", school(), family="binomial")


def test_a_fit_that_runs_out_of_steps_is_not_returned(monkeypatch):
    monkeypatch.setattr("broompy.numerics.mixed.newton.MOST_STEPS", 1)
    with pytest.raises(ValueError, match="did not converge"):
        bp.lmer(SLOPES, school())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: bp.lmer("y ~ x", d), "no random effect"),
        (lambda d: bp.lmer("y ~ (1 | id)", d), "a level for every row"),
        (lambda d: bp.lmer("y ~ (1 | sex)", d, subset="sex == 'f'"), "only the level `f`"),
        (lambda d: bp.lmer("y ~ (1 | sex)", d, weights=1.0 * (d.sex == "m")), "the level `m`"),
        (lambda d: bp.lmer("y ~ (x | pair)", d.assign(pair=d.id // 2)), "240 random effects"),
        (lambda d: bp.lmer("y ~ (x + I(2 * x) | school)", d), "combination of the effects"),
        (lambda d: bp.lmer("y ~ (0 | school)", d), "needs effects"),
        (lambda d: bp.lmer("y ~ (offset(x) | school)", d), "an offset"),
        (lambda d: bp.lmer("I(school + x) ~ x + (1 | school)", d), "exactly"),
        (lambda d: bp.glmer("y ~ (1 | school)", d), "needs `family"),
        (lambda d: bp.glmer("w ~ (1 | school)", d, family="poisson"), "aren't whole"),
        (lambda d: bp.glmer("I(0 * w) ~ (1 | school)", d, family="poisson"), "the same in every"),
        (lambda d: bp.glmer("count ~ (x | school)", d, family="poisson", n_agq=3), "a single"),
        (lambda d: bp.lmer(SLOPES, d).predict(d[["x", "arm"]]), "re_form"),
        (lambda d: bp.lmer(SLOPES, d).predict(d, re_form="~ (1 | rater)"), "only the model's"),
        (lambda d: bp.lmer(SLOPES, d).predict(d, se_fit=True), "fixed effects' predictions"),
        (lambda d: bp.lmer(SLOPES, d).tidy(effects="random"), "must be one of"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(school())


def test_too_many_crossed_effects_are_refused():
    rows = np.arange(20_000)
    data = pd.DataFrame({"y": np.sin(rows), "a": rows // 2, "b": rows % 8_001})
    with pytest.raises(ValueError, match=r"8,001 random effects.*8,000"):
        bp.lmer("y ~ (1 | a) + (1 | b)", data)


def test_partitioned_data_is_refused():
    with pytest.raises(TypeError, match="in memory"):
        bp.lmer(SLOPES, pyarrow.dataset.dataset(pyarrow.table(school())))


def test_a_family_points_to_glmer():
    with pytest.raises(TypeError, match="Write `glmer"):
        bp.lmer("passed ~ x + (1 | school)", school(), family="binomial")
    with pytest.raises(TypeError, match="or glm"):
        bp.lm("passed ~ x", school(), family="binomial")


def test_the_attributes_are_those_of_glance():
    for fit in (
        bp.lmer(SLOPES, school(), reml=False),
        bp.glmer("count ~ x + (1 | school)", school(), family="poisson"),
    ):
        glanced = fit.glance()[["logLik", "AIC", "BIC"]]
        assert [fit.llf, fit.aic, fit.bic] == glanced.iloc[0].tolist()
