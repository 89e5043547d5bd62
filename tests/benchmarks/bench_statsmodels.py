"""The verbs on statsmodels fits, against statsmodels making the same columns."""

import warnings

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.gam.api import BSplines, GLMGam
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

import broompy as bp
from tests.benchmarks.frames import formula_for, regression_frame
from tests.benchmarks.harness import Job

NUMBERS = ["x0", "x1", "x2"]


def ols(rows):
    frame = regression_frame(rows)
    return frame, smf.ols(formula_for(frame), frame).fit()


def influence(fit):
    """The table of `augment`, with `.sigma` in closed form."""
    found, frame = fit.get_influence(), fit.model.data.frame
    hat, resid = found.hat_matrix_diag, np.asarray(found.resid)
    sigma = np.sqrt((resid @ resid - resid**2 / (1 - hat)) / (fit.df_resid - 1))
    columns = {".fitted": fit.fittedvalues, ".resid": resid, ".hat": hat, ".sigma": sigma}
    columns |= {".cooksd": found.cooks_distance[0], ".std.resid": found.resid_studentized}
    return frame.assign(**columns)


def afresh(fit, work):
    """statsmodels keeps what it has computed, so each run starts from a new results object."""
    results = fit._results
    return lambda: work(
        type(fit)(type(results)(fit.model, results.params, results.normalized_cov_params))
    )


def summary(fit):
    return fit.summary2()


def glm_job(rows):
    frame = regression_frame(rows)
    formula = formula_for(frame).replace("y ~", "won ~")
    fit = smf.glm(formula, frame, family=sm.families.Binomial()).fit()
    peers = {"get_influence": lambda: influence(fit)}
    return Job(f"augment of a GLM, {rows:,} rows", lambda: bp.augment(fit), peers)


def jobs():
    _, fit = ols(2000)
    peers = {"sigma2_not_obsi": lambda: fit.get_influence().sigma2_not_obsi}
    yield Job("augment of an OLS fit, 2,000 rows", lambda: bp.augment(fit), peers, 100)
    yield glm_job(100_000)
    yield glm_job(1_000_000)


def least_squares_jobs(rows):
    (frame, fit), size = ols(rows), f"of an OLS fit, {rows:,} rows"
    peers = {"summary2": afresh(fit, summary)}
    yield Job(f"tidy {size}", lambda: bp.tidy(fit, conf_int=True), peers)
    yield Job(f"glance {size}", lambda: bp.glance(fit), peers)
    yield Job(f"augment {size}", lambda: bp.augment(fit), {"get_influence": afresh(fit, influence)})
    peers = {"get_prediction": lambda: fit.get_prediction(frame).summary_frame()}
    yield Job(f"predict {size}", lambda: bp.augment(fit, None, frame, interval="prediction"), peers)
    peers = {"anova_lm": lambda: sm.stats.anova_lm(fit)}
    yield Job(f"anova {size}", lambda: bp.tidy(bp.anova(fit)), peers)


def with_responses(rows):
    frame = regression_frame(rows)
    random = np.random.default_rng(1)
    return frame.assign(
        share=random.beta(2, 3, rows),
        grade=pd.Categorical.from_codes(random.integers(3, size=rows), list("abc"), True),
        unit=np.arange(rows) // max(rows // 1000, 10),
    )


def models(frame, right):
    """Each kind of fit that has `augment`. A few iterations do for timing."""
    few, binomial = {"disp": 0, "maxiter": 3}, sm.families.Binomial()
    exog = sm.add_constant(frame[NUMBERS])
    smoother = BSplines(frame[NUMBERS[:1]], df=[6], degree=[3])
    return {
        "OLS": lambda: smf.ols(f"y ~ {right}", frame).fit(),
        "OLS on arrays": lambda: sm.OLS(frame["y"], exog).fit(),
        "GLM": lambda: smf.glm(f"won ~ {right}", frame, family=binomial).fit(maxiter=3),
        "Logit": lambda: smf.logit(f"won ~ {right}", frame).fit(**few),
        "Logit on arrays": lambda: sm.Logit(frame["won"], exog).fit(**few),
        "GLSAR": lambda: smf.glsar(f"y ~ {right}", frame, rho=[0.2]).fit(),
        "RLM": lambda: smf.rlm(f"y ~ {right}", frame).fit(maxiter=2),
        "QuantReg": lambda: smf.quantreg(f"y ~ {right}", frame).fit(max_iter=2),
        "GEE": lambda: smf.gee(f"y ~ {right}", "unit", frame).fit(maxiter=1),
        "MixedLM": lambda: smf.mixedlm(f"y ~ {right}", frame, groups="unit").fit(method="bfgs", maxiter=1),
        "MNLogit": lambda: smf.mnlogit(f"won ~ {right}", frame).fit(**few),
        "OrderedModel": lambda: OrderedModel(frame["grade"], frame[NUMBERS[:1]]).fit(**few),
        "ZeroInflatedPoisson": lambda: sm.ZeroInflatedPoisson.from_formula(f"count ~ {right}", frame).fit(**few),
        "BetaModel": lambda: BetaModel.from_formula(f"share ~ {right}", frame).fit(**few),
        "PHReg": lambda: smf.phreg(f"count ~ {right}", frame, status="won").fit(maxiter=1),
        "GLMGam": lambda: GLMGam.from_formula(f"y ~ {NUMBERS[1]}", frame, smoother=smoother, alpha=[1.0]).fit(maxiter=2),
        "AutoReg": lambda: sm.tsa.AutoReg(frame["y"], 2).fit(),
        "VAR": lambda: sm.tsa.VAR(frame[NUMBERS[:2]]).fit(2),
        "ARIMA": lambda: sm.tsa.ARIMA(frame["y"], order=(1, 0, 0)).filter([0, 0.1, 1], cov_type="none"),
        "Holt-Winters": lambda: sm.tsa.ExponentialSmoothing(frame["y"], initialization_method="heuristic").fit(0.3, optimized=False),
    }  # fmt: skip


def predicting(name, fit, frame):
    """Return our call and the library's for the same rows: new ones, or a series' own."""
    if name in ("AutoReg", "VAR", "ARIMA", "Holt-Winters"):
        own = (
            (lambda: fit.model.predict(fit.params, lags=2))
            if name == "VAR"
            else lambda: fit.predict(2)
        )
        return (lambda: bp.augment(fit, frame)), own
    given = sm.add_constant(frame[NUMBERS]) if "arrays" in name else frame
    given = frame[NUMBERS[:1]] if name == "OrderedModel" else given
    more = {"exog_smooth": frame[NUMBERS[:1]]} if name == "GLMGam" else {}
    if name == "PHReg":
        return (lambda: bp.augment(fit, newdata=frame)), lambda: fit.predict(exog=frame)
    return (lambda: bp.augment(fit, newdata=frame)), lambda: fit.predict(given, **more)


def augment_jobs(rows):
    """The floor is twice the time of `predict` and a copy of the frame."""
    frame = with_responses(rows)
    for name, make in models(frame, formula_for(regression_frame(10)).partition("~")[2]).items():
        with warnings.catch_warnings(action="ignore"):
            ours, predict = predicting(name, make(), frame)
        peers = {"predict and copy": lambda predict=predict: (predict(), frame.copy())}
        yield Job(f"augment of {name}, {rows:,} rows", ours, peers, *[0.5] * (rows > 1000))


def wide_jobs():
    yield from augment_jobs(300)
    yield from augment_jobs(1_000_000)
    for rows in (300, 30_000, 3_000_000):
        yield from least_squares_jobs(rows)
    yield glm_job(300)
