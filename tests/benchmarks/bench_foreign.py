"""`augment` of other libraries' fits, at sizes that show whether it is linear in rows."""

import importlib.util
from functools import partial

import numpy as np

from broompy import augment
from tests.benchmarks.harness import Job
from tests.oracle.data import trial


def sklearn_fits(frame):
    from sklearn import cluster, decomposition, linear_model

    inputs = frame.dropna()[["x", "z", "gappy"]]
    yield "Ridge", linear_model.Ridge().fit(inputs, inputs["x"]), frame
    yield (
        "LogisticRegression",
        linear_model.LogisticRegression().fit(inputs[:500], frame.dropna()["a"][:500]),
        frame,
    )
    yield "KMeans", cluster.KMeans(3).fit(inputs[:500]), frame
    yield "PCA", decomposition.PCA().fit(inputs), frame


def lifelines_fits(frame):
    import lifelines

    frame = frame.assign(time=frame["cost"].round(1) + 0.1)
    for fitter in (lifelines.CoxPHFitter(), lifelines.WeibullAFTFitter()):
        yield type(fitter).__name__, fitter.fit(frame, "time", "won", formula="x + a"), frame


def linearmodels_fits(frame):
    import linearmodels

    yield "IV2SLS", linearmodels.IV2SLS.from_formula("y ~ 1 + [cost ~ x]", frame).fit(), frame
    panel = frame.set_index(list(np.divmod(np.arange(len(frame)), 10)))
    model = linearmodels.PanelOLS.from_formula("y ~ x + EntityEffects", panel)
    yield "PanelOLS", model.fit(), panel


def pyfixest_fits(frame):
    import pyfixest

    yield "feols", pyfixest.feols("y ~ x + gappy | g", frame), frame


def jobs():
    return iter(())


def wide_jobs():
    for rows in (300, 30_000, 300_000):
        frame = trial(rows)
        for fits in (sklearn_fits, lifelines_fits, linearmodels_fits, pyfixest_fits):
            if importlib.util.find_spec(fits.__name__.removesuffix("_fits")):
                for name, fit, data in fits(frame):
                    yield Job(f"augment {name}, {rows:,} rows", partial(augment, fit, data))
