"""A regression from statsmodels answers every question as the same fit by `lm` or `glm` does."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import broompy as bp
from broompy import augment, glance, tidy
from broompy.dispatch import method_for
from tests.foreign import engines
from tests.foreign import optional as lib
from tests.foreign.examples import sample
from tests.oracle import data

pytestmark = pytest.mark.filterwarnings("ignore:::statsmodels")
RIGHT = "x * a + np.log(z) + gappy"
EXACT = {"epsilon": 1e-15, "maxit": 100}


def ours(response, frame, **options):
    fitter = bp.glm if "family" in options else bp.lm
    options |= EXACT if options.get("family", "negative") in ("binomial", "poisson") else {}
    return fitter(f"{response} ~ {RIGHT.replace('np.', '')}", frame, **options)


def arrays(frame):
    frame = frame.dropna()
    exog = lib.sm.add_constant(frame[["x", "z"]], prepend=False)
    return lib.sm.OLS(frame["y"], exog).fit(), bp.lm("y ~ x + z", frame)


def counted(frame):
    frame = frame.reset_index(drop=True)
    options = {"family": lib.sm.families.Poisson(), "freq_weights": frame["k"] - 1}
    fit = lib.smf.glm(f"count ~ {RIGHT}", frame, **options).fit(tol=1e-13)
    return fit, ours("count", frame.loc[frame.index.repeat(frame["k"] - 1)], family="poisson")


PAIRS = {
    "ols": lambda d: (lib.smf.ols(f"np.log(y) ~ {RIGHT}", d).fit(), ours("log(y)", d)),
    "formulaic": lambda d: (engines.formulaic.ols(f"y ~ {RIGHT}", (d := d.reset_index())).fit(), ours("y", d)),
    "wls": lambda d: (lib.smf.wls(f"y ~ {RIGHT}", d, weights=d["w"]).fit(), ours("y", d, weights="w")),
    "logit": lambda d: (lib.smf.logit(f"won ~ {RIGHT}", d).fit(disp=0), ours("won", d, family="binomial")),
    "probit": lambda d: (lib.smf.probit(f"won ~ {RIGHT}", d).fit(disp=0), ours("won", d, family="binomial", link="probit")),
    "poisson": lambda d: (lib.smf.poisson(f"count ~ {RIGHT}", d, exposure=d["w"]).fit(disp=0), ours("count", d, family="poisson", offset=np.log(d["w"]))),
    "negbin": lambda d: (lib.smf.negativebinomial(f"count ~ {RIGHT}", d).fit(disp=0, maxiter=200, gtol=1e-8), ours("count", d, family="negative_binomial", epsilon=1e-13)),
    "arrays": arrays,
    "counted": counted,
}  # fmt: skip
NEW = data.trial(9, seed=2).assign(**{"(offset)": 0.5})
QUESTIONS = {
    "HC3": lambda fit: tidy(fit, vcov="HC3", conf_int=True, split_terms=True),
    "clusters": lambda fit: tidy(fit, cluster="trials"),
    "HAC": lambda fit: tidy(fit, vcov="HAC", lag=2, adjust=True),
    "profile": lambda fit: tidy(fit, conf_int=True, conf_method="profile").filter(like="conf"),
    "split": lambda fit: tidy(fit, split_terms=True).iloc[:, :4],
    "glance": lambda fit: glance(fit, vcov="HC1"),
    "new": lambda fit: augment(fit, newdata=NEW, se_fit=True, interval="confidence", vcov="HC0"),
    "type 1": lambda fit: tidy(bp.anova(fit)),
    "type 3": lambda fit: tidy(bp.anova(fit, type=3)),
    "Wald": lambda fit: tidy(bp.anova(fit, type=2, vcov="HC1")),
    "vif": lambda fit: tidy(bp.vif(fit)),
    "hypothesis": lambda fit: tidy(bp.linear_hypothesis(fit, "x = 0.1", vcov="HC1")),
    "emmeans": lambda fit: tidy(bp.emmeans(fit, "~ a", type="response", weights="proportional")),
    "emtrends": lambda fit: tidy(bp.emtrends(fit, "~ 1", var="z")),
    "slopes": lambda fit: tidy(bp.avg_slopes(fit)),
    "slopes by": lambda fit: tidy(bp.avg_slopes(fit, variables="x", by="g")),
    "bootstrap": lambda fit: tidy(bp.bootstrap(fit, 5, seed=1)),
    "replicate": lambda fit: bp.bootstrap(fit, 2, seed=1).augment(newdata=NEW),
}
NEEDS_THE_FRAME = {"clusters", "emmeans", "slopes by"}


def assert_same(first, second, rtol=1e-5):
    assert_frame_equal(first, second, rtol=rtol, atol=1e-7, check_dtype=False)


@pytest.fixture(scope="module", params=PAIRS)
def pair(request):
    with warnings.catch_warnings(action="ignore"):
        return request.param, PAIRS[request.param](sample())


@pytest.mark.filterwarnings("ignore::broompy.ConvergenceWarning")
@pytest.mark.parametrize("question", QUESTIONS)
def test_a_question_gets_the_answer_of_our_own_fit(pair, question):
    name, (theirs, own) = pair
    if name == "arrays" and question in NEEDS_THE_FRAME:
        with pytest.raises(ValueError, match="no column"):
            QUESTIONS[question](theirs)
        return
    if question in ("bootstrap", "replicate") and name in ("logit", "probit", "poisson", "counted"):
        own = own.update(epsilon=1e-8)  # Refits stop by R's rule.
    # The two optimisers of a negative binomial stop at slightly different points.
    assert_same(*map(QUESTIONS[question], (theirs, own)), 1e-3 if name == "negbin" else 1e-5)


@pytest.mark.parametrize("factor", ["a", "C(a, Sum)", "C(a, Treatment('q'))"])
def test_tukey_and_breusch_pagan(factor):
    frame = sample().assign(y=lambda d: d["y"] + 0 * d["gappy"])
    fits = lib.smf.ols(f"y ~ {factor} * v", frame).fit(), bp.lm("y ~ a * v", frame)
    assert_same(*(tidy(bp.tukey_hsd(fit)).iloc[:, 1:] for fit in fits))
    assert_same(*(tidy(bp.bptest(fit)) for fit in fits))


@pytest.mark.parametrize(
    ("theirs", "own"), [("C(k)", None), ("C(k, Treatment(4))", "SAS"), ("C(k, Sum)", "sum")]
)
def test_a_model_table_has_the_same_reference_rows(trial, theirs, own):
    fits = (
        lib.smf.ols(f"y ~ x + {theirs} + a", trial).fit(),
        bp.lm("y ~ x + factor(k) + a", trial, contrasts=own and {"k": own}),
    )
    assert len({str(bp.model_table(fit, reference_rows=True)) for fit in fits}) == 1


def test_what_follows_from_a_fit_can_be_pickled(trial):
    means = bp.emmeans(lib.smf.ols("y ~ x + a", trial).fit(), "a")
    assert_same(tidy(pickle.loads(pickle.dumps(means))), tidy(means))


def test_negative_binomials_are_compared_by_their_likelihoods(trial):
    formulas = "count ~ x", "count ~ x + a"
    theirs = [lib.smf.negativebinomial(f, trial).fit(disp=0, gtol=1e-7) for f in formulas]
    own = [bp.glm(f, trial, family="negative_binomial") for f in formulas]
    assert_same(tidy(bp.anova(*theirs)), tidy(bp.anova(*own)), 1e-4)


def test_a_fits_own_robust_covariance_is_the_default(trial):
    fit = lib.smf.ols("y ~ x + a", trial).fit(cov_type="HC3", use_t=True)
    own = bp.lm("y ~ x + a", trial)
    assert_same(tidy(bp.emmeans(fit, "a")), tidy(bp.emmeans(own, "a", vcov="HC3")))
    assert_same(tidy(fit, vcov="HC0"), tidy(own, vcov="HC0"))


def test_cluster_values_may_cover_the_dropped_rows(trial):
    fit = lib.smf.ols("y ~ gappy", trial).fit()
    assert_same(tidy(fit, cluster=trial["trials"]), tidy(fit, cluster="trials"))


def test_python_that_r_cannot_read_still_has_its_inputs(trial):
    fit = lib.smf.ols("y ~ x.clip(upper=9) + I([1, 2][0] * z)", trial).fit()
    assert_same(tidy(bp.avg_slopes(fit)), tidy(bp.avg_slopes(bp.lm("y ~ x + z", trial))))


@pytest.mark.parametrize("name", ["x", "z", "a"])
def test_a_changed_frame_gives_no_average(trial, name):
    fit = lib.smf.ols("y ~ x + np.log(z) + a", trial).fit()
    trial[name] = trial[name].to_numpy()[::-1]
    with pytest.raises(ValueError, match="has changed since"):
        bp.avg_slopes(fit)


@pytest.mark.parametrize("model", ["ols", "rlm"])
def test_new_rows_of_any_shape(trial, model):
    fit = getattr(lib.smf, model)("y ~ x + a + C(k)", trial).fit()
    expected = fit.predict(trial[:1]).item()
    for new in (trial.iloc[0], trial.iloc[0][["x", "a", "k"]].to_dict()):
        assert augment(fit, newdata=new)[".fitted"].item() == pytest.approx(expected)
    for strange in (
        trial[:2].assign(a=[trial["a"][0], "new"]),
        trial[:2].assign(k=[trial["k"][0], 9]),
    ):
        assert_allclose(
            augment(fit, newdata=strange, new_levels="nan")[".fitted"], [expected, np.nan]
        )
    assert augment(fit, newdata=trial[:2].assign(x=np.nan))[".fitted"].isna().all()
    with pytest.raises((TypeError, ValueError), match="`x`"):
        augment(fit, newdata=trial.assign(x="many"))


def test_a_fit_on_a_subset_augments_the_whole_frame(trial):
    fit = lib.smf.ols("y ~ x + a", trial, subset=trial["k"] > 1).fit()
    assert_same(augment(fit, trial), augment(bp.lm("y ~ x + a", trial, subset="k > 1"), trial))


@pytest.mark.parametrize("model", ["glm", "gee"])
@pytest.mark.parametrize(("response", "first"), [("b", "n"), ("v", "FALSE"), ("won", None)])
def test_two_classes_name_their_level_and_give_probabilities(trial, model, response, first):
    groups = {"groups": np.arange(len(trial))} if model == "gee" else {}
    family = lib.sm.families.Binomial()
    fit = getattr(lib.smf, model)(f"{response} ~ x", data=trial, family=family, **groups).fit()
    margins = [fit.get_margeff()] if hasattr(fit, "get_margeff") else []  # Not all GLMs of 0.14
    for table in map(tidy, [fit, *margins]):
        assert set(table.get("y.level", [None])) == {first}
    own = bp.glm(f"{response} ~ x", trial, family="binomial")
    found, expected = (augment(f, trial, type_predict="prob") for f in (fit, own))
    assert_same(*(table.astype({".pred_class": str}) for table in (found, expected)))
    if first:
        with pytest.warns(bp.DataWarning, match=rf"probability of `{response}\["):
            augment(fit)


def test_margins_and_contrasts_name_the_modelled_level(trial):
    fit = lib.smf.glm("b ~ x + a", trial, family=lib.sm.families.Binomial()).fit()
    with pytest.warns(bp.DataWarning, match="the first level"):
        means, slopes = bp.emmeans(fit, "a"), bp.avg_slopes(fit)
    for table in (tidy(means), tidy(means.pairs()), tidy(slopes), tidy(fit, vcov="HC0")):
        assert set(table["y.level"]) == {"n"}


def test_huge_or_fractional_counts_need_no_rows_of_their_own(trial):
    for counts in (trial["k"] * 10**9, trial["w"] / 7):
        fit = lib.smf.glm("y ~ x + a", trial, freq_weights=counts).fit()
        assert_allclose(
            glance(fit)[["df.residual", "deviance"]].iloc[0], [fit.df_resid, fit.deviance]
        )
        assert_allclose(tidy(bp.drop1(fit, test="F"))["statistic"][1], fit.tvalues["x"] ** 2)
        with pytest.raises(ValueError, match="a row for each count"):
            bp.avg_slopes(fit)


@pytest.mark.parametrize("scale", [None, "X2", "dev", 2.0])
@pytest.mark.parametrize("family", ["Poisson", "Gamma", "NegativeBinomial"])
def test_the_scale_is_the_fits_own(trial, family, scale):
    family = getattr(lib.sm.families, family)(lib.sm.families.links.Log())
    fit = lib.smf.glm("trials ~ x", trial, family=family).fit(scale=scale, tol=1e-13)
    assert_allclose(augment(fit, se_fit=True)[".se.fit"], fit.t_test(fit.model.exog).sd, rtol=1e-5)


def exchangeable(frame):
    return lib.smf.gee("y ~ x", "trials", frame, cov_struct=lib.sm.cov_struct.Exchangeable())


REFITS = {
    "glm": (lambda d: lib.smf.glm("count ~ x", d, family=lib.sm.families.Poisson()), {"scale": "X2"}),
    "cox": (lambda d: lib.smf.phreg("cost ~ x", d, status="won"), {"groups": np.arange(60) // 3}),
    "gee": (exchangeable, {"ddof_scale": 20, "scale": 3.0}),
    "mixed": (lambda d: lib.smf.mixedlm("y ~ x", d, groups="a"), {"reml": False}),
    "rlm": (lambda d: lib.smf.rlm("y ~ x", d), {"update_scale": False}),
}  # fmt: skip


@pytest.mark.parametrize("swap", [False, True])
@pytest.mark.parametrize("name", REFITS)
def test_a_later_fit_of_the_model_changes_no_table(trial, name, swap):
    make, options = REFITS[name]
    first, later = ({}, options)[:: -1 if swap else 1]
    alone, model = make(trial).fit(**first), make(trial)
    fit = model.fit(**first)
    model.fit(**later)
    for verb in (tidy, glance, augment):
        assert_frame_equal(verb(fit), verb(alone))


def test_a_glsar_whose_rho_has_moved_on_is_refused(trial):
    model = lib.smf.glsar("y ~ x", trial)
    early, late = model.fit(), model.iterative_fit(50)
    assert glance(late)["AIC"].item() == pytest.approx(8 - 2 * late.llf)
    with pytest.raises(ValueError, match="another `rho`"):
        tidy(early)


STOPPED = {
    "logit": lambda d, n: lib.smf.logit("won ~ x", d).fit(disp=0, maxiter=n),
    "margins": lambda d, n: lib.smf.logit("won ~ x", d).fit(disp=0, maxiter=n).get_margeff(),
    "glm": lambda d, n: lib.smf.glm("count ~ x", d, family=lib.sm.families.Poisson()).fit(maxiter=n),
    "lasso": lambda d, n: lib.smf.logit("won ~ x", d).fit_regularized(alpha=1, disp=0, maxiter=n),
    "inflated": lambda d, n: lib.sm.ZeroInflatedPoisson.from_formula("count ~ x", d).fit(disp=0, maxiter=n),
    "mixed": lambda d, n: lib.smf.mixedlm("y ~ x", d, groups="a").fit(method="bfgs", maxiter=n),
    "gee": lambda d, n: exchangeable(d).fit(maxiter=n + 1),
    "cox": lambda d, n: lib.smf.phreg("cost ~ x + z", d, status="won", ties="efron").fit(maxiter=n),
    "rlm": lambda d, n: lib.smf.rlm("cost ~ x", d).fit(maxiter=n),
    "quantile": lambda d, n: lib.smf.quantreg("y ~ x", d).fit(max_iter=n + 1),
    "arima": lambda d, n: lib.sm.tsa.SARIMAX(d["y"], order=(1, 0, 1), trend="c").fit(disp=0, maxiter=n),
    "smoothing": lambda d, n: lib.sm.tsa.ETSModel(d["y"]).fit(disp=0, maxiter=n),
    "holt": lambda d, n: lib.sm.tsa.Holt(d["y"], initialization_method="estimated").fit(minimize_kwargs={"options": {"maxiter": n}}),
}  # fmt: skip


@pytest.mark.parametrize(("iterations", "count"), [(1, 1), (500, 0)])
@pytest.mark.parametrize("name", STOPPED)
def test_each_verb_warns_of_a_fit_that_stopped_early(name, iterations, count, trial):
    with warnings.catch_warnings(action="ignore"):
        fit = STOPPED[name](trial, iterations)
    verbs = [verb for verb in (tidy, glance, augment) if method_for(verb, fit)]
    for verb in verbs + [bp.anova] * (name in ("logit", "glm")):
        with warnings.catch_warnings(record=True, action="always") as heard:
            verb(fit)
        assert [w.category for w in heard].count(bp.ConvergenceWarning) == count


def test_a_gam_predicts_new_rows_and_tests_its_smooth(trial):
    smoother = lib.gam.BSplines(trial[["z"]], df=[6], degree=[3])
    fit = lib.gam.GLMGam.from_formula("y ~ x + a", trial, smoother=smoother, alpha=[1.0]).fit()
    rows, test = augment(fit), fit.test_significance(0)
    assert list(rows)[:4] == ["y", "x", "a", "z"]
    assert_allclose(tidy(fit).eval("statistic * edf"), np.ravel(test.statistic))
    found = augment(fit, newdata=trial.assign(z=trial["z"] + 0 * trial["gappy"]))
    assert_allclose(found[".fitted"], rows[".fitted"] + 0 * trial["gappy"])
    with pytest.raises(ValueError, match="outside the knots of `z`"):
        augment(fit, newdata=trial.assign(z=99))


def test_forecasts_keep_their_dates_and_series(trial):
    frame = trial[["y", "x"]].set_axis(pd.date_range("2020", periods=60, freq="MS"))
    fits = [lib.sm.tsa.ETSModel(frame["y"]).fit(disp=0), lib.sm.tsa.AutoReg(frame["y"], 1).fit()]
    for forecast in (fit.get_prediction(60, 62) for fit in fits):
        table, theirs = tidy(forecast), forecast.summary_frame()
        assert list(table["time"]) == list(theirs.index)
        assert_allclose(table[["estimate", "conf.low", "conf.high"]], theirs.iloc[:, [0, -2, -1]])
    forecast = lib.sm.tsa.VARMAX(frame).fit(disp=0).get_forecast(2)
    table = tidy(forecast)
    assert list(table["group"]) == ["y", "y", "x", "x"]
    assert_allclose(table.iloc[2:, 2:], forecast.summary_frame(endog=1))


def test_a_mixed_model_whose_variance_is_zero_still_has_fitted_values(trial):
    fit = lib.smf.mixedlm("y ~ x", trial, groups=trial["g"]).fit()
    fit._results.cov_re = np.zeros((1, 1))
    rows = augment(fit)
    assert list(rows)[:3] == ["y", "x", "g"]
    assert_allclose(rows[".fitted"], rows[".fixed"])
    assert_allclose(rows[".hat"], augment(bp.lm("y ~ x", trial))[".hat"])
