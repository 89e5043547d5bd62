"""The blocked arithmetic against dense matrices, differences, integrals and lme4's optima."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy

import broompy as bp
from tests.mixed.random_models import SHORTFALL, lme4_likelihoods, random_model
from tests.oracle.cases.mixed import school

pytestmark = pytest.mark.filterwarnings("ignore::broompy.SingularFitWarning")

RANDOM_PARTS = [
    "(1 | school)",
    "(x + z | school)",
    "(x || school/room)",
    "(z | school:room) + (x | school) + (x | rater) + (1 | noise)",
]


def dense_covariance(fit, data):
    """Build the rows' covariance from nothing but the table of variances."""
    entries = fit.tidy(effects="ran_pars", scales="vcov")
    total = np.diag(entries.estimate.iloc[-1] / data.w)
    columns = {"(Intercept)": np.ones(len(data)), "x": data.x, "z": data.z}
    for group, term, value in entries[["group", "term", "estimate"]].to_numpy()[:-1]:
        keys = [key for key in group.replace(":", ".").split(".") if key in data]
        codes = data.groupby(keys, observed=True).ngroup().to_numpy()
        names = term[len("var__") :].split(".")
        product = np.outer(columns[names[0]], columns[names[-1]])
        total += value * (codes[:, None] == codes) * (product + product.T) * len(names) / 2
    return total


@pytest.mark.parametrize("random_part", RANDOM_PARTS)
def test_a_fit_is_generalised_least_squares_under_its_own_variances(random_part):
    data = school()
    fit = bp.lmer(f"y ~ x + arm + {random_part}", data, weights="w", reml=False)
    covariance, x = dense_covariance(fit, data), fit.model_matrix().to_numpy()
    inverse = np.linalg.inv(covariance)
    errors = np.linalg.inv(x.T @ inverse @ x)
    np.testing.assert_allclose(fit.cov_params(), errors, rtol=1e-9)
    np.testing.assert_allclose(fit.params, errors @ x.T @ inverse @ data.y, rtol=1e-9)
    density = scipy.stats.multivariate_normal(x @ fit.params, covariance).logpdf(data.y)
    assert fit.llf == pytest.approx(density, abs=1e-8)
    left = (inverse - inverse @ x @ errors @ x.T @ inverse) * fit.glance().sigma[0] ** 2
    np.testing.assert_allclose(fit.augment()[".hat"], 1 - left.diagonal() / data.w, rtol=1e-8)
    np.testing.assert_allclose(fit.resid, left @ data.y / data.w, atol=1e-9)


def sparsely_crossed():
    random = np.random.RandomState(0)
    pupil, item, x = np.arange(1500) // 2, random.randint(150, size=1500), random.normal(size=1500)
    y = sum(random.normal(size=750)[codes] for codes in (pupil, pupil // 3, item))
    columns = {"y": y + random.normal(size=1500), "x": x, "z": x, "w": 1.0}
    return pd.DataFrame(columns | {"pupil": pupil, "family": pupil // 3, "item": item})


def test_sparsely_crossed_terms_give_the_dense_likelihood():
    data = sparsely_crossed()
    fit = bp.lmer("y ~ x + (1 | pupil) + (x | family) + (1 | item)", data, reml=False)
    factor = np.linalg.cholesky(dense_covariance(fit, data))
    white = scipy.linalg.solve_triangular(factor, data.y - fit.augment()[".fixed"], lower=True)
    density = scipy.stats.norm.logpdf(white).sum() - np.log(factor.diagonal()).sum()
    assert fit.llf == pytest.approx(density, abs=1e-7)


def repeated_measures():
    """Tasks and times are crossed within each subject, and some cells are empty."""
    random = np.random.RandomState(1)
    subject, task, time, item = (random.randint(count, size=600) for count in (50, 9, 3, 5))
    x, noise = random.normal(size=(2, 600))
    groups = subject, 9 * subject + task, 3 * subject + time, item
    y = sum(random.normal(size=450)[codes] for codes in groups)
    y += x * random.normal(size=150)[groups[2]] + noise
    columns = {"y": y, "x": x, "z": x, "w": 1.0, "item": item}
    return pd.DataFrame(columns | {"subject": subject, "task": task, "time": time})


WITHIN = "y ~ x + (1 | subject) + (1 | subject:task) + (x | subject:time) + (1 | item)"


def test_terms_crossed_within_subjects_are_folded_without_changing_the_fit(monkeypatch):
    folded = bp.lmer(WITHIN, repeated_measures())
    monkeypatch.setattr("broompy.numerics.mixed.nesting._WIDEST_FOLD", 0)
    dense = bp.lmer(WITHIN, repeated_measures())
    assert [f._model.rows.standard.structure.crossed_size > 5 for f in (folded, dense)] == [0, 1]
    effects = ["fixed", "ran_pars", "ran_vals"]
    pd.testing.assert_frame_equal(folded.tidy(effects=effects), dense.tidy(effects=effects))
    pd.testing.assert_frame_equal(folded.augment(), dense.augment())


@pytest.mark.parametrize(
    "fit",
    [
        lambda: bp.glmer(WITHIN, repeated_measures().eval("y = y > 0"), family="binomial"),
        lambda: bp.lmer(f"y ~ x + {RANDOM_PARTS[-1]}", school(), weights="w"),
        lambda: bp.lmer("y ~ x + (1 | pupil) + (x | family) + (1 | item)", sparsely_crossed()),
        lambda: bp.glmer("passed ~ x + (x | school) + (1 | rater)", school(), family="binomial"),
        lambda: bp.glmer("passed ~ x + (1 | rater)", school(), family="binomial", link="cauchit"),
        lambda: bp.glmer("count ~ (1 | school)", school(), family="poisson", link="sqrt", n_agq=3),
        lambda: bp.glmer("count ~ x + (0 + z | rater)", school(), family="poisson", n_agq=5),
    ],
)
def test_gradients_are_the_deviances_slopes(fit):
    best = fit()._model.best
    away = best.at(best.point.moved(0.1 * best.units))
    point = away.point
    slopes = [
        (away.at(point.moved(step)).value - away.at(point.moved(-step)).value) / 2e-5
        for step in 1e-5 * np.eye(len(away.units))
    ]
    np.testing.assert_allclose(point.coordinates(*away.gradient, point.roots), slopes, atol=1e-5)


def test_quadrature_gives_the_whole_likelihood():
    data = school()
    fit = bp.glmer(
        "cbind(wins, trials - wins) ~ x + (1 | rater)", data, family="binomial", n_agq=25
    )
    effects = np.linspace(-6, 6, 601)[:, None]
    eta = fit.augment()[".fixed"].to_numpy() + fit.tidy().estimate.iloc[-1] * effects
    logs = scipy.stats.binom.logpmf(data.wins, data.trials, scipy.special.expit(eta))
    by_rater = logs @ pd.get_dummies(data.rater).to_numpy(float) + scipy.stats.norm.logpdf(effects)
    assert fit.llf == pytest.approx(np.log(np.exp(by_rater).sum(axis=0) * 0.02).sum(), abs=1e-8)


def test_the_deviance_at_a_correlations_limit_is_the_cutoff():
    data = school()
    fit = bp.lmer("y ~ x + arm + (x | school)", data, reml=False)
    limits = fit.tidy(effects="ran_pars", conf_int=True, conf_method="profile")
    x, same = (
        fit.model_matrix().to_numpy(),
        data.school.to_numpy()[:, None] == data.school.to_numpy(),
    )

    def deviance(spreads):
        z, rho = x[:, :2] * spreads, limits["conf.low"][2]
        factor = np.linalg.cholesky(np.eye(240) + same * (z @ [[1, rho], [rho, 1]] @ z.T))
        white = scipy.linalg.solve_triangular(factor, np.column_stack([x, data.y]), lower=True)
        rss = np.linalg.qr(white, mode="r")[-1, -1] ** 2
        return 2 * np.log(factor.diagonal()).sum() + 240 * (1 + np.log(2 * np.pi * rss / 240))

    least = scipy.optimize.minimize(deviance, [0.9, 0.3]).fun
    assert least + 2 * fit.llf == pytest.approx(scipy.stats.chi2.ppf(0.95, 1), abs=1e-4)


@pytest.mark.parametrize("seed", [*range(10, 22), 70])  # The last has two maxima.
def test_the_likelihood_is_never_worse_than_lme4s(seed):
    assert random_model(seed).fit().llf > lme4_likelihoods()[seed] - SHORTFALL


def test_nested_terms_take_memory_by_the_row():
    random, pupil = np.random.RandomState(0), np.arange(60_000) // 2
    groups = {"pupil": pupil, "family": pupil // 2, "street": pupil // 6}
    y = sum(random.normal(size=30_000)[codes] for codes in groups.values())
    data = pd.DataFrame(groups | {"y": y + random.normal(size=60_000)})
    tracemalloc.start()
    fit = bp.lmer("y ~ (1 | street/family/pupil)", data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * len(data)
    np.testing.assert_allclose(fit.tidy(effects="ran_pars").estimate, 1, atol=0.06)
