"""emmeans, avg_slopes and linear_hypothesis on every kind of data, and on bad calls."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.dataset as ds
import pytest
from pandas.testing import assert_frame_equal

import broompy as bp

QUESTIONS = {
    "means": lambda fit: bp.emmeans(fit, "~ a | b", weights="proportional"),
    "pairs": lambda fit: bp.emmeans(fit, "~ a", type="response", vcov="HC1").pairs(),
    "nested": lambda fit: bp.emmeans(fit.update("~ a / b + v"), "~ b | a").pairs(),
    "trends": lambda fit: bp.emtrends(fit, "~ a", var="x"),
    "slopes": lambda fit: bp.avg_slopes(fit, by="v", cluster="k"),
    "hypothesis": lambda fit: bp.linear_hypothesis(fit, ["aq = ar", "x"], vcov="HAC", lag=9),
    "wald": lambda fit: bp.anova(fit, type=2, vcov="HC0"),
}


def poisson(data):
    return bp.glm("count ~ a * x + b + v + gappy", data, family="poisson")


@pytest.fixture
def long():
    from tests.oracle import data

    return data.trial(300)


@pytest.mark.parametrize("ask", QUESTIONS.values(), ids=QUESTIONS)
def test_partitions_give_the_answers_of_memory(ask, long, tmp_path):
    for number, start in enumerate(range(0, 300, 75)):
        long.iloc[start : start + 75].to_parquet(tmp_path / f"{number}.parquet", index=False)
    wanted = ask(poisson(long)).tidy()
    for source in (ds.dataset(tmp_path), dd.from_pandas(long, npartitions=3)):
        assert_frame_equal(ask(poisson(source)).tidy(), wanted, check_dtype=False, rtol=1e-7)


@pytest.mark.parametrize("ask", QUESTIONS.values(), ids=QUESTIONS)
def test_groups_give_the_answers_of_a_loop(ask, long):
    tables = [ask(poisson(rows)).tidy() for _, rows in long.groupby("g")]
    stacked = ask(poisson(long.groupby("g"))).tidy()
    assert stacked.pop("g").tolist() == np.repeat(["g1", "g2", "g3"], len(tables[0])).tolist()
    assert_frame_equal(stacked, pd.concat(tables, ignore_index=True), check_dtype=False, rtol=1e-7)


@pytest.mark.parametrize("ask", QUESTIONS.values(), ids=QUESTIONS)
def test_results_print_pickle_and_hand_out_copies(ask, long):
    result = ask(poisson(long))
    before = result.tidy()
    edited = result.tidy()
    edited.loc[:, edited.dtypes == "float64"] = 0.0
    assert_frame_equal(pickle.loads(pickle.dumps(result)).tidy(), before)
    assert "count ~ a" in repr(result)


def test_the_printed_means_say_what_was_averaged_and_on_which_scale(trial):
    fit = bp.glm("won ~ a * b + x", trial, family="binomial")
    shown = repr(bp.emmeans(fit, "~ a"))
    assert all(s in shown for s in ["over `b`, with equal", "`x` = ", "logit scale", "`a:b`"])
    assert "tukey" in repr(bp.emmeans(fit, "~ a", type="response").pairs())


def test_plain_columns_take_a_shortcut_to_the_same_slopes(trial):
    quick, general = (
        bp.avg_slopes(bp.glm(f"cost ~ {x} + a", trial, family="gamma"), by="b").tidy()
        for x in ("x", "I(x)")
    )
    assert_frame_equal(quick, general, rtol=1e-5)


def test_a_slope_that_the_data_cannot_settle_is_nan(trial):
    with pytest.warns(bp.AliasedTermWarning):
        fit = bp.lm("y ~ x + twice + z", trial.assign(twice=2 * trial.x))
    assert bp.avg_slopes(fit).tidy()["estimate"].isna().tolist() == [True, True, False]
    assert bp.linear_hypothesis(fit, "x + 2 * twice").tidy()["estimate"][0] == fit.params["x"]
    with pytest.raises(ValueError, match="can't be tested"):
        bp.linear_hypothesis(fit, "x")


def test_a_contrast_that_the_model_makes_zero_is_not_tested(trial):
    fit = bp.lm("y ~ factor(k) + x", trial)
    bend = bp.emmeans(fit, "x", at={"x": [0.1, 0.2, 0.3]}).contrast("poly").tidy().tail(1)
    for table in (bend, bp.emtrends(fit, "~ factor(k)", var="x").pairs().tidy()):
        assert (table["estimate"] == 0).all() and table["statistic"].isna().all()


def test_a_log_of_a_skewed_column_has_its_exact_slope(trial):
    skewed = trial.assign(income=np.exp(3 * trial.x), visits=np.exp(3 * trial.z).round() - 6)
    skewed["visits"] -= skewed.visits.min()
    fit = bp.lm("y ~ log(income) + log1p(visits)", skewed)
    exact = fit.params.iloc[1:] * [(1 / skewed.income).mean(), (1 / (1 + skewed.visits)).mean()]
    np.testing.assert_allclose(bp.avg_slopes(fit).tidy()["estimate"], exact, 1e-4)


def test_the_grid_takes_more_covariates_than_an_array_has_axes(long):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 70))).add_prefix("x")
    fit = bp.lm("y ~ .", wide.assign(a=long.a, y=long.y))
    rows = pd.DataFrame(wide.mean().to_dict() | {"a": ["p", "q", "r"]})
    np.testing.assert_allclose(bp.emmeans(fit, "a").tidy()["estimate"], fit.predict(rows))


def test_an_offset_argument_stands_at_its_mean_unless_it_is_given(trial):
    fit = bp.glm("count ~ a", trial, family="poisson", offset="log(z)")
    assert f"`offset` = {np.log(trial.z).mean():.5g}" in repr(bp.emmeans(fit, "a"))
    per_unit = bp.emmeans(fit, "a", at={"z": 1}).tidy()
    assert per_unit["estimate"][0] == pytest.approx(fit.params.iloc[0])


def test_a_matrix_has_no_slope(trial):
    fit = bp.lm("y ~ a + M", trial, env={"M": trial[["x", "z"]].to_numpy()})
    assert set(bp.avg_slopes(fit).tidy()["term"]) == {"a"}
    with pytest.raises(ValueError, match="is a matrix"):
        bp.emtrends(fit, "a", var="M")


def test_anova_goes_through_fits_made_by_a_loop(trial):
    both = bp.anova(bp.lm("cbind(y, cost) ~ a + x", trial), type=2).tidy()
    own = both[both.pop("response") == "cost"].reset_index(drop=True)
    assert_frame_equal(own, bp.anova(bp.lm("cost ~ a + x", trial), type=2).tidy())

    def curves(data):
        line = bp.nls("y ~ A + B * z", data, start={"A": 1, "B": 1})
        return line, bp.nls("y ~ A + B * z + C * x", data, start={"A": 1, "B": 1, "C": 0})

    stacked = bp.anova(*curves(trial.groupby("b", observed=True))).tidy()
    own = stacked[stacked.pop("b") == "m"].reset_index(drop=True)
    assert_frame_equal(own, bp.anova(*curves(trial[trial.b == "m"])).tidy())
    with pytest.raises(ValueError, match="same groups"):
        bp.anova(curves(trial.groupby("v"))[0], curves(trial)[1])
    with pytest.raises(TypeError, match="no robust"):
        bp.anova(*curves(trial), vcov="HC1")


def test_wald_tests_warn_of_too_few_clusters(trial):
    with pytest.warns(bp.PerfectFitWarning, match="fewer clusters"):
        bp.anova(bp.lm("y ~ factor(k) + x", trial), type=2, cluster="g")


def test_a_control_is_named_by_its_level(trial):
    means = bp.emmeans(bp.lm("y ~ factor(x1) + g", trial.assign(x1=trial.k)), "x1")
    assert means.contrast("trt.vs.ctrl", ref=2).tidy()["contrast"][0] == "x11 - x12"


@pytest.mark.filterwarnings("ignore::broompy.AliasedTermWarning")
def test_a_factor_of_its_own_takes_a_shortcut_to_the_same_differences(trial):
    quick, general = (
        bp.avg_slopes(bp.glm(f"won ~ {term} + x", trial, family="binomial"), by="b").tidy()
        for term in ("o", "o + o:I(0 * x)")
    )
    assert_frame_equal(quick, general, rtol=1e-6)


@pytest.mark.parametrize("fitter", [bp.lm, lambda f, data: bp.lmer(f"{f} + (1 | a)", data)])
def test_the_limits_of_an_equation_are_those_of_its_coefficient(fitter, trial):
    fit, columns = fitter("y ~ z + x", trial), ["estimate", "conf.low", "conf.high"]
    tested = bp.linear_hypothesis(fit, ["z", "x"]).tidy(conf_int=True, conf_level=0.9)
    wanted = fit.tidy(conf_int=True, conf_level=0.9)[columns][1:3]
    np.testing.assert_allclose(tested[columns], wanted)


def test_newey_west_is_the_same_in_blocks(trial, monkeypatch):
    fit = bp.lm("y ~ x + gappy", trial)
    whole = fit.cov_params(vcov="HAC", lag=2)
    monkeypatch.setattr("broompy.models.covariance._SCORES_AT_ONCE", 1)
    assert_frame_equal(fit.cov_params(vcov="HAC", lag=2), whole, rtol=1e-10)


def test_clusters_that_differ_only_by_case_are_reported(trial):
    with pytest.warns(bp.DataWarning, match="differ only by case"):
        bp.lm("y ~ x", trial).tidy(cluster=trial.a.where(trial.v, trial.a.str.upper()))


@pytest.mark.parametrize("name", ["means", "pairs", "trends", "slopes", "hypothesis"])
def test_tables_lead_with_the_level_if_the_model_names_one(name, long, monkeypatch):
    plain = QUESTIONS[name](poisson(long)).tidy()
    monkeypatch.setattr("broompy.models.base.Model.modelled", "no")
    table = QUESTIONS[name](poisson(long)).tidy()
    assert table.columns[0] == "y.level" and set(table.pop("y.level")) == {"no"}
    assert_frame_equal(table, plain)


def test_a_date_is_a_covariate_in_days(trial):
    dated = trial.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(trial.x.round(1), "D"))
    by_date, by_number = bp.lm("y ~ a + day", dated), bp.lm("y ~ a + x", trial.round({"x": 1}))
    for ask in (lambda fit: bp.emmeans(fit, "a"), bp.avg_slopes):
        assert ask(by_date).tidy()["estimate"].tolist() == pytest.approx(ask(by_number).tidy()["estimate"], rel=1e-5)  # fmt: skip


def test_a_log_to_any_base_is_turned_back(trial):
    natural, other = (
        bp.emmeans(bp.lm(f"{left} ~ a", trial), "a", type="response").tidy(conf_int=True)
        for left in ("log(cost)", "log(cost, 3)")
    )
    assert_frame_equal(natural, other)


def test_robust_errors_of_two_classes_are_those_of_a_logistic_model(trial):
    logistic = bp.glm("b ~ x + a", trial, family="binomial", weights="k", epsilon=1e-14)
    classes = bp.multinom("b ~ x + a", trial, weights="k")
    for options in ({"vcov": "HC1"}, {"cluster": "trials"}, {"vcov": "HAC", "lag": 2}):
        np.testing.assert_allclose(
            classes.cov_params(**options), logistic.cov_params(**options), 1e-5
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: bp.emmeans(f, "~ aa"), "no column of the model. Did you mean `a`"),
        (lambda f: bp.emmeans(f, "pairwise ~ a"), r'contrast\("pairwise"\)'),
        (lambda f: bp.emmeans(f, "a", at={"b": "o"}), "didn't see"),
        (
            lambda f: bp.emmeans(f, "a", at={"x": range(10**10), "z": range(1, 2000)}),
            "limit is 1,000,000",
        ),
        (lambda f: bp.emmeans(f, "a", at={"z": -1}), "undefined"),
        (
            lambda f: bp.emmeans(f.update("I(y^3) ~ ."), "a", type="response"),
            "can't be turned back",
        ),
        (lambda f: bp.emmeans(f, "a").contrast({"c": [1, -1]}), "needs 3 numbers"),
        (lambda f: bp.emmeans(f, "a").contrast("trt.vs.ctrl", ref=1), "control's level"),
        (
            lambda f: bp.emmeans(f.update("~ g"), "g").contrast("trt.vs.ctrl", ref=2),
            "control's level",
        ),
        (
            lambda f: bp.emmeans(
                f.update("~ a + contrast", data=f.augment().assign(contrast=lambda d: d.b)),
                "~ a | contrast",
            ).pairs(),
            "`contrast`",
        ),
        (
            lambda f: bp.avg_slopes(f.update("~ x", data=f.augment().groupby("a")), vcov=np.eye(2)),
            "belongs to one fit",
        ),
        (lambda f: bp.emmeans(f, "x").pairs(), "two means"),
        (lambda f: bp.emtrends(f, "b", var="a"), "is a factor"),
        (lambda f: bp.avg_slopes(f.update("~ . + I(w > 1)")), "makes steps of `w`"),
        (lambda f: bp.avg_slopes(f.update("~ I(k > 3)", subset="k > 2")), "makes steps of `k`"),
        (lambda f: bp.avg_slopes(f.update("~ cut(x, 3)")), "makes steps of `x`"),
        (lambda f: bp.avg_slopes(f, variables="w"), "no column of the model"),
        (lambda f: bp.linear_hypothesis(f, "xx = 0"), "no coefficient `xx`"),
        (lambda f: bp.linear_hypothesis(f, "x * aq = 0"), "not a linear equation"),
        (lambda f: bp.linear_hypothesis(f, ["x", "2 * x"]), "follow from the others"),
        (lambda f: bp.linear_hypothesis(f, ["x", "aq", "ar"], cluster="g"), "fewer clusters"),
        (lambda f: bp.anova(f, vcov="HC1"), "type=2"),
        (lambda f: bp.anova(f.update(". ~ k"), f, vcov="HC1"), "lacks `k`"),
        (lambda f: f.tidy(vcov="HAC"), "needs `lag`"),
        (lambda f: f.tidy(lag=2), "belong to"),
        (lambda f: f.tidy(vcov=np.eye(2)), "6 by 6"),
        (lambda f: f.tidy(cluster="~ g:k"), "add up columns"),
        (lambda f: bp.step(f, "y ~ .", direction="forward"), "needs terms to add"),
        (lambda f: bp.step(f, "~ . + gappy"), "`gappy` in"),
        (lambda f: bp.add1(f, "~ k"), "Start it with a dot"),
    ],
)
def test_bad_calls(call, message, trial):
    with pytest.raises(ValueError, match=message):
        call(bp.lm("y ~ a + b + x + log(z)", trial))


def test_step_searches_each_group_and_keeps_contrasts_that_still_apply(trial):
    fits = bp.lm("y ~ x + z + a + b", trial.groupby("v"), contrasts={"a": "sum", "b": "sum"})
    for key, fit in bp.step(fits):
        alone = bp.lm(fits.formula, trial[trial.v == key], contrasts={"a": "sum", "b": "sum"})
        assert_frame_equal(fit.tidy(), bp.step(alone).tidy())
        assert "Chosen by `step`" in repr(fit)


@pytest.mark.parametrize("terms", [None, "~ z"])
def test_bptest_of_groups_equals_a_loop(trial, terms):
    tests = bp.bptest(bp.lm("y ~ x", trial.groupby("g")), terms, studentize=False).tidy()
    for position, (_, rows) in enumerate(trial.groupby("g")):
        alone = bp.bptest(bp.lm("y ~ x", rows), terms, studentize=False)
        assert tests["statistic"][position] == pytest.approx(alone.statistic, rel=1e-10)
