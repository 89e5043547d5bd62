import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import broompy as bp


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("I(won + 1) ~ x", {"family": "binomial"}, "coded 1/2"),
        ("hits ~ x", {"family": "binomial"}, r"cbind\(successes, failures\)"),
        ("cbind(hits, hits - trials) ~ x", {"family": "binomial"}, "negative counts"),
        ("gappy ~ x", {"family": "poisson"}, "`gappy` can't be negative"),
        ("won ~ x", {"family": "gamma"}, "`won` must be positive"),
        ("a ~ x", {"family": "poisson"}, "must be numeric"),
        ("won ~ x", {"family": "binomal"}, "Did you mean `binomial`"),
        (
            "won ~ x",
            {"family": "poisson", "link": "logit"},
            "must be one of 'log', 'identity', 'sqrt'",
        ),
        ("gappy ~ x", {"link": "log"}, "start="),
        ("won ~ x", {"family": "binomial", "start": [0]}, "one finite number for each"),
    ],
)
def test_bad_input(trial, formula, options, message):
    with pytest.raises(ValueError, match=message):
        bp.glm(formula, trial, **options)


def test_text_response_names_the_modelled_level(trial):
    fit = bp.glm("said ~ x", trial.assign(said=np.where(trial.won, "yes", "no")), family="binomial")
    assert "P(said = yes)" in repr(fit)
    assert fit.params.equals(bp.glm("won ~ x", trial, family="binomial").params)


def test_one_outcome_is_refused(trial):
    with pytest.raises(ValueError, match="both outcomes"):
        bp.glm("b ~ x", trial[trial.b == "m"], family="binomial")


def test_non_convergence_warns(trial):
    with pytest.warns(bp.ConvergenceWarning, match="2 iterations"):
        assert not bp.glm("count ~ x", trial, family="poisson", maxit=2).converged


def test_theta_of_counts_that_are_not_overdispersed_warns(trial):
    with pytest.warns(bp.ConvergenceWarning, match="theta"):
        bp.glm("k ~ x", trial, family="negative_binomial")


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("copies", [1, 500])
def test_separation_names_the_runaway_terms(trial, link, copies):
    data = pd.concat([trial.assign(won=trial.won | (trial.a == "r"))] * copies)
    with pytest.warns(bp.SeparationWarning, match="estimates of `ar` are"):
        bp.glm("won ~ x + a", data, family="binomial", link=link)


def test_a_strong_effect_is_not_separation():
    random = np.random.RandomState(0)
    x = random.normal(0, 10, 2000)
    data = pd.DataFrame({"x": x, "y": random.rand(2000) < special.expit(2 * x)})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert bp.glm("y ~ x", data, family="binomial").params["x"] == pytest.approx(2, abs=0.4)


def least_deviance(fit, y, column, value):
    x = fit.model_matrix()
    rest, offset = x.drop(columns=column).to_numpy(), x[column].to_numpy() * value

    def deviance(b):
        return 2 * np.logaddexp(0, (1 - 2 * y) * (rest @ b + offset)).sum()

    return optimize.minimize(deviance, np.zeros(rest.shape[1])).fun


@pytest.mark.filterwarnings("ignore::broompy.BroompyWarning")
@pytest.mark.parametrize(
    ("formula", "outcome", "runaway"),
    [("won ~ x + a", "won | (a == 'r')", "ar"), ("won ~ x + z", "x > 2", "x")],
)
def test_separated_limits_are_true_or_nan(trial, formula, outcome, runaway):
    data = trial.assign(won=trial.astype({"won": bool}).eval(outcome))
    fit = bp.glm(formula, data, family="binomial")
    limits = fit.conf_int()
    assert np.isnan(limits.loc[runaway, "conf.high"])
    assert np.isfinite(limits.loc[runaway, "conf.low"])
    for term, value in limits.stack().dropna().items():
        rise = least_deviance(fit, data.won.to_numpy(dtype=float), term[0], value) - fit.deviance
        assert rise == pytest.approx(stats.chi2.ppf(0.95, 1), rel=5e-3)


def test_a_level_of_only_zeros_is_separation_for_counts(trial):
    with pytest.warns(bp.SeparationWarning, match="`aq`"):
        fit = bp.glm(
            "count ~ a", trial.assign(count=trial["count"] * (trial.a != "q")), family="poisson"
        )
    assert fit.conf_int().loc["aq"].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("response", "family"), [("won", "binomial"), ("cost", "gamma"), ("count", "negative_binomial")]
)
def test_many_tiles_equal_weights(trial, response, family):
    options = {"family": family, "epsilon": 1e-12}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bp.ConvergenceWarning)
        long = bp.glm(f"{response} ~ x + a", pd.concat([trial] * 1000), **options)
        short = bp.glm(f"{response} ~ x + a", trial, weights=np.full(60, 1000), **options)
    np.testing.assert_allclose(long.params, short.params, rtol=1e-6)
    assert long.llf == pytest.approx(short.llf, rel=1e-10)


def test_no_prediction_interval(trial):
    with pytest.raises(ValueError, match="no prediction interval"):
        bp.glm("won ~ x", trial, family="binomial").augment(interval="prediction")


def test_a_limit_beyond_the_links_range_is_nan():
    data = pd.DataFrame({"x": range(12), "y": [0, 3, 2, 5, 5, 4, 5, 5, 3, 8, 11, 9]})
    with pytest.warns(bp.ConvergenceWarning, match="profile limits"):
        limits = bp.glm("y ~ x", data, family="poisson", link="identity").conf_int()
    assert limits.loc["(Intercept)"].isna().tolist() == [True, False]


def test_an_unconverged_fit_is_not_profiled(mtcars):
    with pytest.warns(bp.ConvergenceWarning, match="epsilon"):
        limits = bp.glm("I(mpg / 1e6) ~ wt", mtcars, link="log").conf_int()
    assert limits.loc["wt"].isna().any()


def test_start_serves_refits_and_failed_submodels_keep_their_rank(mtcars):
    fit = bp.glm("I(carb - 1) ~ hp", mtcars, link="log", start=[0, 0])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bp.BroompyWarning)
        assert bp.bootstrap(fit, times=20, seed=0).tidy().estimate.notna().all()
        assert bp.drop1(fit).tidy().df[1] == 1


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_fractional_counts_warn(mtcars, family):
    with pytest.warns(bp.DataWarning, match="aren't whole"):
        bp.glm("I(mpg / 40) ~ wt", mtcars, family=family)


def test_stopping_on_the_boundary_warns(mtcars):
    with pytest.warns(bp.BroompyWarning) as caught:
        bp.glm("am ~ wt", mtcars, family="binomial", link="log", start=[-1, 0])
    assert any("leave their range" in str(warning.message) for warning in caught)
