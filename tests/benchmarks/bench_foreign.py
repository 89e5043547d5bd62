"""`augment` of other libraries' fits, beside the library's own predictions and a copy of the frame.

A floor of 0.5 allows twice the time of the prediction.
"""

import importlib.util
from functools import partial

import numpy as np

from broompy import augment
from tests.benchmarks.harness import Job
from tests.oracle.data import trial

FEATURES = ["x", "z", "y"]


def on_features(fit, frame, *methods):
    return lambda: [getattr(fit, method)(frame[FEATURES]) for method in methods]


def sklearn_fits(frame):
    from sklearn import cluster, decomposition, discriminant_analysis, linear_model, mixture

    inputs, few, classes = frame[FEATURES], frame.head(2000), ("predict", "predict_proba")
    for fit, methods in [
        (linear_model.Ridge().fit(few[FEATURES], few["cost"]), ["predict"]),
        (linear_model.LogisticRegression().fit(few[FEATURES], few["a"]), classes),
        (discriminant_analysis.LinearDiscriminantAnalysis().fit(few[FEATURES], few["a"]), [*classes, "transform"]),
        (cluster.KMeans(3, random_state=0).fit(inputs), ["predict"]),
        (mixture.GaussianMixture(2, tol=1, init_params="random").fit(inputs), ["predict_proba"]),
        (decomposition.PCA().fit(inputs), ["transform"]),
    ]:  # fmt: skip
        yield fit, {"data": frame}, on_features(fit, frame, *methods)
    # These two have no `predict`, and fit too slowly for the large frame.
    for fit in (cluster.AgglomerativeClustering(), cluster.DBSCAN()) * (len(frame) <= len(few)):
        yield fit.fit(inputs), {"data": frame}, lambda: None


def glum_fits(frame):
    import glum

    fit = glum.GeneralizedLinearRegressor(family="poisson").fit(frame[FEATURES], frame["count"])
    yield fit, {"data": frame}, on_features(fit, frame, "predict")


def lightgbm_fits(frame):
    import lightgbm

    few = frame.head(2000)
    fit = lightgbm.LGBMRegressor(n_estimators=10, verbose=-1).fit(few[FEATURES], few["cost"])
    yield fit, {"data": frame}, on_features(fit, frame, "predict")


def lmfit_fits(frame):
    import lmfit

    model = lmfit.Model(lambda x, top, rate: top * np.exp(rate * x))
    fit = model.fit(frame["cost"], x=frame["x"], top=2, rate=0.1)
    yield fit, {"data": frame}, lambda: fit.eval(x=frame["x"].to_numpy())


def lifelines_fits(frame):
    import lifelines

    few = frame.head(2000).assign(start=0)
    cox = lifelines.CoxPHFitter().fit(few, "cost", "won", formula="x + a")
    varying = lifelines.CoxTimeVaryingFitter().fit(few, "won", "start", "cost", formula="x + a")
    aft = lifelines.WeibullAFTFitter().fit(few, "cost", "won", formula="x + a")
    for fit in (cox, varying):
        yield fit, {"newdata": frame}, partial(fit.predict_log_partial_hazard, frame)
    yield aft, {"newdata": frame}, partial(aft.predict_median, frame)


def linearmodels_fits(frame):
    import linearmodels

    fit = linearmodels.IV2SLS.from_formula("y ~ 1 + [cost ~ x]", frame).fit()
    yield fit, {"data": frame}, partial(fit.predict, data=frame)
    panel = frame.set_index(list(np.divmod(np.arange(len(frame)), 100)))
    fit = linearmodels.PanelOLS.from_formula("y ~ x + EntityEffects", panel).fit()
    yield fit, {"data": panel}, partial(fit.predict, data=panel)


def pyfixest_fits(frame):
    import pyfixest

    fit = pyfixest.feols("y ~ x + gappy | g", frame)
    yield fit, {"data": frame}, partial(fit.predict, frame)


LIBRARIES = [
    *[sklearn_fits, glum_fits, lightgbm_fits, lmfit_fits],
    *[lifelines_fits, linearmodels_fits, pyfixest_fits],
]


def jobs():
    return iter(())


def with_copy(predict, frame):
    # The allowance is for two predictions and one copy, so half of it has half a copy.
    return predict(), frame.iloc[: len(frame) // 2].copy()


def wide_jobs():
    for rows in (300, 1_000_000):
        frame = trial(rows)
        for fits in LIBRARIES:
            if importlib.util.find_spec(fits.__name__.removesuffix("_fits")):
                for fit, given, predict in fits(frame):
                    yield Job(
                        f"augment {type(fit).__name__}, {rows:,} rows",
                        partial(augment, fit, **given),
                        {"predict and half a copy": partial(with_copy, predict, frame)},
                        floor=0.5 if rows > 300 else 0,
                    )
