"""A fit that stopped early gets a warning from each verb, and no other fit does."""

import warnings

import pytest
from scipy import optimize

from broompy import augment, glance, tidy
from broompy.conditions import ConvergenceWarning
from broompy.dispatch import method_for
from tests.foreign import optional as lib
from tests.foreign.examples.lmfit import curve

FITS = {
    "logistic": lambda d, n: lib.pipeline.make_pipeline(lib.linear_model.LogisticRegression(max_iter=n)).fit(d[["x", "z"]], d["won"]),
    "lasso": lambda d, n: lib.linear_model.Lasso(0.001, max_iter=n).fit(d[["x", "z"]], d["y"]),
    "kmeans": lambda d, n: lib.cluster.KMeans(4, max_iter=n, random_state=0).fit(d[["x", "z"]]),
    "mixture": lambda d, n: lib.mixture.GaussianMixture(2, max_iter=n, random_state=0).fit(d[["x", "z"]]),
    "minimize": lambda d, n: optimize.minimize(optimize.rosen, [0, 0], method="L-BFGS-B", options={"maxiter": n}),
    "least_squares": lambda d, n: optimize.least_squares(lambda p: d["x"] * p[0] ** 2 - d["y"], [5], max_nfev=n),
    "lmfit": lambda d, n: curve(d, max_nfev=n + 3),
    "glum": lambda d, n: lib.glum.GeneralizedLinearRegressor(family="poisson", max_iter=n).fit(d[["x"]], d["count"]),
    "pyfixest": lambda d, n: lib.pyfixest.feglm("won ~ x", d, family="logit", iwls_maxiter=n),
}  # fmt: skip


@pytest.mark.parametrize(("iterations", "count"), [(1, 1), (500, 0)])
@pytest.mark.parametrize("name", FITS)
def test_each_verb_warns_once_or_not_at_all(name, iterations, count, trial):
    with warnings.catch_warnings(action="ignore"):
        fit = FITS[name](trial, iterations)
    for verb, arguments in ((tidy, ()), (glance, ()), (augment, (trial,))):
        if method_for(verb, fit):
            with warnings.catch_warnings(record=True, action="always") as heard:
                verb(fit, *arguments)
            assert [w.category for w in heard].count(ConvergenceWarning) == count


def test_boosting_is_meant_to_use_all_its_iterations(trial):
    fit = lib.ensemble.HistGradientBoostingRegressor(max_iter=2).fit(trial[["x"]], trial["y"])
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        assert augment(fit, trial)[".fitted"].notna().all()
