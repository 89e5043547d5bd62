"""The verbs on statsmodels fits, against statsmodels making the same columns."""

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf

import broompy as bp
from tests.benchmarks.frames import formula_for, regression_frame
from tests.benchmarks.harness import Job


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


def wide_jobs():
    for rows in (300, 30_000, 3_000_000):
        yield from least_squares_jobs(rows)
    yield glm_job(300)
