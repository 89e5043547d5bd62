"""statsmodels' own reports, where R fits no such model, and the rows that `augment` accepts."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import broompy as bp
from broompy import augment, glance, tidy
from tests.foreign import engines
from tests.foreign import optional as lib
from tests.foreign.examples import sample
from tests.foreign.examples.statsmodels import EXAMPLES, LASSOS
from tests.oracle import data

HAS_FORMULAIC = hasattr(pytest.importorskip("statsmodels.formula"), "options")
pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels")

TESTS = ["estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high"]
FITS = {example.model or example.name: example.fit for example in EXAMPLES[::-1]}


@pytest.fixture(params=["patsy", "formulaic"])
def smf(request):
    return getattr(engines, request.param)


def report(fit, alpha=0.05):
    parts = [fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int(alpha)]
    return np.column_stack([np.asarray(part) for part in parts])


def assert_same(ours, theirs):
    assert_frame_equal(ours, theirs, rtol=1e-7, atol=1e-9, check_dtype=False)


@pytest.mark.parametrize(
    "model",
    [
        *["OLS", "WLS", "GLS", "GLM", "Logit", "Probit", "Poisson", "NegativeBinomial"],
        *["NegativeBinomialP", "RLM", "QuantReg", "BetaModel", "MixedLM", "PHReg", "GEE"],
    ],
)
def test_tidy_keeps_the_inference_and_only_reorders_it(model):
    fit = FITS[model](sample())
    table = tidy(fit, conf_int=True, conf_level=0.8).dropna(subset="std.error")
    spelt = {"(Intercept)": "Intercept", "aq": "a[T.q]", "ar": "a[T.r]"}
    names = [spelt.get(term, term) for term in table["term"]]
    if model == "BetaModel":
        names[-1] = "precision"
    assert names[model != "PHReg"] == "x"
    assert_allclose(table[TESTS], report(fit, 0.2)[list(map(fit.model.exog_names.index, names))])


@pytest.mark.parametrize(
    "model",
    ["OLS", "GLS", "Probit", "NegativeBinomialP", "RLM", "QuantReg", "BetaModel", "GEE", "MNLogit"],
)
def test_predictions_are_the_librarys_own(model):
    frame = sample().dropna().reset_index(drop=True)
    fit, options = FITS[model](frame), {"type_predict": "response"}
    options = options if model in ("Probit", "NegativeBinomialP", "GEE") else {}
    for rows in ({}, {"newdata": frame}):
        found = augment(fit, **rows, **options).filter(regex=r"^\.(fitted|pred_\d)")
        assert_allclose(found.squeeze(), fit.predict(frame))


@pytest.mark.parametrize("count", ["Poisson", "NegativeBinomialP", "GeneralizedPoisson"])
def test_zero_inflated(count, trial):
    trial = trial.assign(count=trial["count"] * (trial["z"] + trial["k"] < 6))
    inflation = lib.sm.add_constant(trial[["z"]])
    model = getattr(lib.sm, f"ZeroInflated{count}").from_formula
    fit = model("count ~ x + b", trial, exog_infl=inflation, exposure=trial["w"])
    fit = fit.fit(disp=0, maxiter=500)
    table, extra = tidy(fit, conf_int=True), [5] * (count != "Poisson")
    assert list(table["term"][:5]) == ["(Intercept)", "x", "bm", "(Intercept)", "z"]
    assert list(table["component"]) == ["count"] * 3 + ["zero"] * 2 + ["dispersion"] * len(extra)
    shown = 1 if count == "Poisson" else 6  # Its errors are tested against pscl's.
    assert_allclose(table[TESTS[:shown]], report(fit)[[2, 4, 3, 0, 1, *extra], :shown])
    ratios = tidy(fit, exponentiate=True)["estimate"]
    assert_allclose(ratios, [*np.exp(table["estimate"][:5]), *table["estimate"][5:]])
    assert_allclose(glance(fit).iloc[0], [fit.llf, fit.aic, fit.bic, 55 - len(extra), 60])
    assert_allclose(augment(fit)[".resid"], trial["count"] - fit.predict())
    assert_allclose(augment(fit, newdata=trial)[".fitted"], fit.predict())


def test_beta_with_a_model_for_its_precision(trial):
    exog = lib.sm.add_constant(trial[["x", "w"]])
    fit = lib.betareg.BetaModel(trial["z"] / 5, exog[["const", "x"]], exog[["const", "w"]]).fit()
    table = tidy(fit, conf_int=True)
    assert list(table["term"]) == ["(Intercept)", "x", "(Intercept)", "w"]
    assert list(table["component"]) == ["mean", "mean", "precision", "precision"]
    assert_allclose(table[TESTS], report(fit))
    squared = np.corrcoef(trial["x"], np.log(trial["z"] / (5 - trial["z"])))[0, 1] ** 2
    assert_allclose(glance(fit).iloc[0], [squared, 58, fit.llf, fit.aic, fit.bic, 56, 60])


def test_gee_has_its_clusters_and_robust_errors_but_no_influence(trial):
    structure, family = lib.sm.cov_struct.Exchangeable(), lib.sm.families.Poisson()
    fit = lib.smf.gee("count ~ x + gappy", "trials", trial, cov_struct=structure, family=family)
    fit, used = fit.fit(), trial.dropna()
    sizes = used["trials"].value_counts()
    expected = [
        len(used) - 3,
        len(sizes),
        sizes.max(),
        structure.dep_params,
        np.mean(fit.resid_pearson**2),
    ]
    assert_allclose(glance(fit).iloc[0], expected)
    rows = augment(fit, se_fit=True)
    assert list(rows) == ["count", "x", "gappy", ".fitted", ".se.fit", ".resid"]
    assert_allclose(rows[".resid"], fit.resid_pearson)
    assert_allclose(rows[".se.fit"], fit.t_test(fit.model.exog).sd)


def test_ets_and_arima_forecast_one_step_ahead(trial):
    series = trial["y"].set_axis(pd.date_range("2020", periods=60, freq="MS"))
    fit = lib.sm.tsa.ETSModel(series, trend="add", damped_trend=True).fit(disp=0)
    assert list(tidy(fit)["term"]) == ["alpha", "beta", "phi", "initial_level", "initial_trend"]
    assert_allclose(tidy(fit)[TESTS[:2]], np.c_[fit.params, fit.bse])
    assert_allclose(glance(fit).iloc[0], [fit.mse**0.5, fit.llf, fit.aic, fit.bic, 60])
    assert_allclose(augment(fit)[[".fitted", ".resid"]], np.c_[fit.fittedvalues, fit.resid])
    series.iloc[20] = np.nan
    fit = lib.sm.tsa.ARIMA(series, order=(1, 1, 0), trend="t").fit()
    rows = augment(fit, series.to_frame())
    assert list(tidy(fit)["term"]) == ["ar1", "drift"]
    assert glance(fit)["nobs"].item() == 58
    assert rows.index.equals(series.index)
    assert_allclose(rows[".fitted"], [np.nan, *fit.fittedvalues[1:]])


def test_the_constant_of_a_sarimax_is_not_called_an_intercept(trial):
    fit = lib.sm.tsa.SARIMAX(trial["y"], trial[["x"]], trend="ct", concentrate_scale=True)
    fit = fit.fit(disp=0)
    assert list(tidy(fit)["term"]) == ["ar1", "constant", "trend", "x"]
    assert_allclose(glance(fit)[["sigma", "AIC"]].iloc[0], [fit.scale**0.5, fit.aic])


def test_a_decomposition_with_several_periods_adds_up(trial):
    rows = augment(lib.seasonal.MSTL(trial["y"], periods=[3, 7]).fit(), trial)
    assert_allclose(rows[[".seasonal", ".trend", ".remainder"]].sum(axis=1), trial["y"])
    with pytest.raises(ValueError, match="`y` differs"):
        augment(lib.sm.tsa.STL(trial["y"], period=4).fit(), trial[::-1])


@pytest.mark.parametrize("use_t", [True, False])
def test_contrasts(trial, use_t):
    fit = lib.smf.ols("y ~ x + z", trial).fit(use_t=use_t)
    test = fit.t_test("x = 0.1, x - z = 0")
    table = tidy(test, conf_int=True, conf_level=0.9)
    assert list(table["null.value"]) == [0.1, 0]
    assert_allclose(table[TESTS], test.summary_frame(alpha=0.1))
    assert_allclose(tidy(fit.t_test("x = 0"), conf_int=True)[TESTS], report(fit)[1:2])
    joint = fit.wald_test("x = 0, z = 0", use_f=False, scalar=True)
    assert_allclose(tidy(joint).iloc[0], [joint.statistic, joint.pvalue, 2, np.nan])


@pytest.mark.parametrize("model", ["Logit", "GEE", "MNLogit"])
def test_marginal_effects(model):
    margins = FITS[model](sample()).get_margeff()
    table, theirs = tidy(margins, conf_int=True), margins.summary_frame()
    names = table["term"].replace({"aq": "a[T.q]", "ar": "a[T.r]"})
    if model == "MNLogit":
        names = list(zip("k=" + table["y.level"], names, strict=True))
    assert table["term"][0] == "x"
    assert_allclose(table[TESTS], theirs.loc[names])


def test_levels_of_an_array_fit_keep_their_labels(trial):
    ordered = lib.ordinal.OrderedModel(trial["o"], trial[["x"]]).fit(method="bfgs", disp=0)
    assert list(tidy(ordered)["term"]) == ["x", "lo|mid", "mid|hi"]
    assert_allclose(tidy(ordered, p_values=True)["p.value"][:2], ordered.pvalues[:2])
    assert list(augment(ordered)["o"]) == list(trial["o"])
    assert_allclose(augment(ordered, trial).filter(like=".pred_"), ordered.predict())
    nominal = lib.sm.MNLogit(trial["a"], lib.sm.add_constant(trial["x"])).fit(disp=0)
    assert list(tidy(nominal)["y.level"]) == ["q", "q", "r", "r"]
    assert list(augment(nominal)["a"]) == list(trial["a"])


@pytest.mark.parametrize("use_t", [True, False])
def test_a_robust_covariance_reaches_every_table(trial, use_t):
    model = lib.smf.ols("y ~ x + a", trial)
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": trial["trials"]}, use_t=use_t)
    assert_allclose(tidy(fit, conf_int=True)[TESTS], report(fit)[[0, 3, 1, 2]])
    assert_allclose(glance(fit)[["statistic", "p.value"]].iloc[0], [fit.fvalue, fit.f_pvalue])
    rows, test = augment(fit, se_fit=True, interval="confidence"), fit.t_test(model.exog)
    assert_allclose(rows[[".lower", ".upper", ".se.fit"]], np.c_[test.conf_int(), test.sd])
    assert_same(rows.iloc[:, -5:], augment(model.fit()).iloc[:, -5:])
    with pytest.warns(bp.DataWarning, match="doesn't use this fit's cluster covariance"):
        bp.anova(fit)


def test_a_robust_prediction_interval_adds_the_residual_variance(trial):
    fit = lib.smf.ols("y ~ x + a", trial).fit().get_robustcov_results("HC3")
    rows = augment(fit, newdata=trial, interval="prediction")
    assert_allclose(rows[[".lower", ".upper"]], fit.get_prediction().conf_int(obs=True))


@pytest.mark.parametrize(
    ("model", "options"), [("ols", {}), ("ols", {"cov_type": "HC0"}), ("glm", {}), ("rlm", {})]
)
def test_the_first_of_collinear_columns_gets_the_effect(trial, model, options):
    frame, make = trial.assign(twice=2 * trial["x"]), getattr(lib.smf, model)
    with pytest.warns(bp.AliasedTermWarning, match="`twice`"):
        table = tidy(make("y ~ x + twice + z", frame).fit(**options))
    assert table.iloc[2, 1:].isna().all()
    assert_same(table.drop(2).reset_index(drop=True), tidy(make("y ~ x + z", frame).fit(**options)))


def test_units_do_not_decide_the_rank(trial):
    frame = trial.assign(x=trial["x"] * 1e-16)
    assert_same(tidy(lib.smf.ols("y ~ x + z", frame).fit()), tidy(bp.lm("y ~ x + z", frame)))


def test_zero_weights_are_as_in_lm(trial):
    frame = trial.assign(w=trial["w"] * (trial["k"] > 1))
    fit = lib.smf.wls("y ~ x", frame, weights=frame["w"]).fit()
    assert_same(augment(fit, se_fit=True), augment(bp.lm("y ~ x", frame, weights="w"), se_fit=True))


@settings(max_examples=25)
@given(
    st.permutations(["x", "z", "a", "b", "gappy", "np.log(w)"]),
    st.sampled_from(["{} * {} + {}", "{} + {} * {}", "({} + {} + {})**2", "{} * {} * {}"]),
    st.sampled_from([engines.patsy, engines.formulaic] if HAS_FORMULAIC else [engines.patsy]),
)
def test_any_hierarchical_formula_gives_the_tables_of_lm(variables, shape, smf):
    frame, formula = sample(), "y ~ " + shape.format(*variables)
    if smf.name == "formulaic":  # It can't drop rows whose labels repeat.
        frame = frame.reset_index(drop=True)[::-1]
    fits = smf.ols(formula, frame).fit(), bp.lm(formula.replace("np.", ""), frame)
    verbs = [tidy, glance, augment, lambda fit: augment(fit, frame)]
    verbs += [lambda fit, kind=kind: tidy(bp.anova(fit, type=kind)) for kind in (1, 2, 3)]
    for verb in [*verbs, lambda fit: augment(fit, newdata=frame[:9], interval="confidence")]:
        assert_same(*map(verb, fits))


def test_odd_names_and_levels(trial, smf):
    frame = trial.rename(columns={"x": "a: [b]"}).assign(t=trial["k"].astype(float).astype(str))
    name = "Q('a: [b]')" if smf.name == "patsy" else "`a: [b]`"
    fits = smf.ols(f"y ~ {name} + t", frame).fit(), bp.lm("y ~ `a: [b]` + factor(t)", frame)
    assert list(tidy(fits[0])["term"]) == ["(Intercept)", "`a: [b]`", "t2.0", "t3.0", "t4.0"]
    assert list(augment(fits[0]))[:3] == ["y", "a: [b]", "t"]
    assert_same(*(augment(fit, newdata=frame) for fit in fits))


@pytest.mark.parametrize("x", ["x", "I(x + 1)"])
def test_new_rows_keep_gaps_and_may_have_fewer_levels(trial, smf, x):
    formula = f"y ~ {x} * b + C(k) + v"
    fits = smf.ols(formula, trial).fit(), bp.lm(formula.replace("C(", "factor("), trial)
    new = trial[trial["b"] == "m"].head(4).convert_dtypes().set_axis(list("ssst"))
    new["b"] = new["b"].cat.remove_unused_categories()
    new.iloc[1, new.columns.get_loc("x")] = pd.NA
    for frame in (new, new.drop(columns="y"), new[:0]):
        assert_same(*(augment(fit, newdata=frame) for fit in fits))


@pytest.mark.parametrize("level", ["other", "p", "spare"])
def test_a_level_without_training_rows_is_refused(trial, smf, level):
    frame = trial.assign(a=pd.Categorical(trial["a"], ["p", "q", "spare", "r"])).query("a != 'p'")
    with pytest.raises(ValueError, match=f"In `a`: The level `{level}` was not in the data"):
        augment(smf.ols("y ~ a", frame).fit(), newdata=trial.assign(a=level))


def test_new_rows_of_an_array_fit(trial):
    matrix = trial[["x", "z"]].to_numpy()
    fit = lib.sm.OLS(trial["y"].to_numpy(), lib.sm.add_constant(matrix)).fit()
    for new in (matrix, lib.sm.add_constant(matrix), trial[["x", "z"]]):
        assert_allclose(augment(fit, newdata=new)[".fitted"], fit.fittedvalues)
    with pytest.raises(ValueError, match="has 1 column, but the model has 2 predictors"):
        augment(fit, newdata=matrix[:, 0])
    assert augment(fit, trial.set_axis(trial["a"])).index.name == "a"
    with pytest.raises(ValueError, match="`y` differs"):
        augment(fit, trial[::-1])


def test_names_that_statsmodels_made_up_are_not_looked_for(trial):
    fit = lib.sm.OLS(trial["cost"].to_numpy(), trial["x"].to_numpy()).fit()
    assert_allclose(augment(fit, trial)[".resid"], fit.resid)
    assert ".resid" not in augment(fit, newdata=trial.rename(columns={"x": "x1"}))


def test_arrays_changed_since_the_fit_are_refused(trial):
    y = trial["y"].to_numpy(copy=True)
    fit = lib.sm.OLS(y, trial["x"].to_numpy()).fit()
    y[0] += 1
    with pytest.raises(ValueError, match="changed since the fit"):
        glance(fit)


def test_an_offset_reaches_new_rows_only_if_its_source_is_known(trial):
    offset = np.sqrt(trial["z"])
    fit = lib.smf.poisson("count ~ x", trial, offset=offset).fit(disp=0)
    with pytest.raises(ValueError, match="Pass `offset=`"):
        augment(fit, newdata=trial)
    assert_allclose(augment(fit, newdata=trial, offset=offset)[".fitted"], augment(fit)[".fitted"])


@pytest.mark.parametrize("formula", ["y ~ x", "np.log(y) ~ a"])
def test_other_data_is_refused(trial, smf, formula):
    fit = smf.ols(formula, trial).fit()
    with pytest.raises(ValueError, match="not the training data in its order"):
        augment(fit, trial[::-1].reset_index(drop=True))
    with pytest.raises(ValueError, match="has 59 rows but the model was given 60"):
        augment(fit, trial[1:])
    with pytest.raises(ValueError, match="not both"):
        augment(fit, trial, trial)


def test_a_frame_changed_since_the_fit_is_not_shown(trial):
    fit = lib.smf.ols("y ~ x + a", trial).fit()
    before = augment(fit)
    trial["x"] *= 2
    assert_same(augment(fit).drop(columns=["aq", "ar"]), before.drop(columns="a"))
    assert_same(augment(fit, data.trial())[list(before)], before)
    with pytest.raises(ValueError, match="`x` differs"):
        augment(fit, trial)


def test_a_dict_of_data_a_pickle_and_a_stripped_fit(trial):
    fit = lib.smf.ols("y ~ x + a", trial).fit()
    assert_same(augment(lib.smf.ols("y ~ x + a", dict(trial.items())).fit()), augment(fit))
    copy = pickle.loads(pickle.dumps(fit))
    assert_same(augment(copy), augment(fit))
    copy.summary()
    copy.remove_data()
    assert_same(tidy(copy), tidy(fit))
    with pytest.raises(ValueError, match="lost its data"):
        glance(copy)


def test_a_constrained_fit_has_only_tidy(trial):
    fit = lib.smf.glm("y ~ x + z", trial).fit_constrained("x = z")
    assert_allclose(tidy(fit, conf_int=True)[TESTS], report(fit))
    for verb in (glance, augment, bp.anova):
        with pytest.raises(TypeError, match="constrained or penalised"):
            verb(fit)


def test_subclasses_with_other_statistics_get_no_tidier(trial):
    with pytest.raises(TypeError, match="has no method for"):
        tidy(lib.sm.OrdinalGEE(trial["k"], trial[["x"]], trial["trials"]).fit())
    for model in ("QuantReg", "GEE", "RLM", "GLS"):
        with pytest.raises(TypeError, match=f"not a fit of {model}"):
            bp.anova(FITS[model](sample()))


def test_anova_lm_tables_and_no_other_frames(trial):
    fit = lib.smf.ols("y ~ a + x", trial).fit()
    assert_same(tidy(lib.sm.stats.anova_lm(fit), total=True), tidy(bp.anova(fit), total=True))
    with pytest.raises(ValueError, match="add up"):
        tidy(lib.sm.stats.anova_lm(fit, typ=3), total=True)
    with pytest.raises(TypeError, match="only DataFrames that `tidy` takes"):
        tidy(trial)


def test_anova_refuses_fits_on_different_rows(trial):
    pairs = [("y ~ x + gappy", trial, trial), ("y ~ x + z", trial[1:], trial[:-1])]
    for formula, first, second in pairs:
        with pytest.raises(ValueError, match=r"different (rows|responses)"):
            bp.anova(lib.smf.ols("y ~ x", first).fit(), lib.smf.ols(formula, second).fit())


@pytest.mark.parametrize("scale", ["link", "response"])
def test_least_squares_has_one_scale_under_both_names(trial, scale):
    fit = lib.smf.ols("y ~ x + a", trial).fit()
    assert_same(augment(fit, type_predict=scale), augment(bp.lm("y ~ x + a", trial)))


def test_an_elastic_net_has_estimates_alone(trial, smf):
    fit = smf.ols("y ~ x + a", trial).fit_regularized(alpha=0.05)
    expected = fit.params[["Intercept", "x", "a[T.q]", "a[T.r]"]].tolist()
    assert tidy(fit).to_dict("list") == {
        "term": ["(Intercept)", "x", "aq", "ar"],
        "estimate": expected,
    }


@pytest.mark.parametrize("example", LASSOS, ids=lambda e: e.model)
def test_a_lasso_keeps_its_inference(trial, example):
    fit = example.fit(trial)
    order = ["Intercept", "x", "z", "a[T.q]", "a[T.r]"]
    expected = [np.ravel(part.loc[order], "F") for part in (fit.params, fit.bse, fit.pvalues)]
    assert_allclose(tidy(fit)[["estimate", "std.error", "p.value"]].T, expected)


def test_penalties_have_no_unpenalised_summary(trial):
    class Penalised(lib.penalized.PenalizedMixin, lib.sm.GLM):
        pass

    cox = lib.sm.PHReg(trial["cost"], trial[["x", "z"]], status=trial["won"])
    for fit in (
        Penalised(trial["y"], trial[["x", "z"]]).fit(disp=0),
        cox.fit_regularized(alpha=0.1, refit=True),
    ):
        with pytest.raises(TypeError, match="constrained or penalised"):
            glance(fit)


def test_made_up_names_of_inflating_columns_are_not_looked_for(trial):
    exog, inflating = trial[["x"]], trial[["z"]].to_numpy()
    fit = lib.sm.ZeroInflatedPoisson(trial["count"], exog, exog_infl=inflating).fit(disp=0)
    with pytest.raises(ValueError, match="`exog_infl` was an array"):
        augment(fit, newdata=trial.assign(x1=0.0))


@pytest.mark.filterwarnings("ignore")
def test_a_variance_component_of_slopes_is_not_called_an_intercept(trial):
    components = {"level": "0 + C(a)", "slope": "0 + C(a):x"}
    fit = lib.smf.mixedlm("y ~ x", trial, groups="trials", vc_formula=components).fit()
    terms = tidy(fit, effects="ran_pars")["term"]
    assert list(terms) == ["sd__(Intercept)", "sd__slope", "sd__Observation"]


def test_an_exact_diffuse_start_loses_the_same_rows(trial):
    def at_fixed_values(is_exact):
        series = trial["y"].to_numpy()
        model = lib.sm.tsa.SARIMAX(series, order=(1, 1, 0), use_exact_diffuse=is_exact)
        return model.smooth([0.3, 2.0])

    for verb in (glance, augment):
        assert_frame_equal(verb(at_fixed_values(True)), verb(at_fixed_values(False)), atol=1e-4)
