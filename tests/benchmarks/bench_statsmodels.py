"""The verbs on statsmodels fits, against statsmodels making the same columns."""

import statsmodels.api as sm
import statsmodels.formula.api as smf

import broompy as bp
from tests.benchmarks.frames import formula_for, regression_frame
from tests.benchmarks.harness import Job


def ols(rows):
    frame = regression_frame(rows)
    return frame, smf.ols(formula_for(frame), frame).fit()


def influence(fit):
    found = fit.get_influence()
    return found.hat_matrix_diag, found.cooks_distance, found.resid_studentized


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
    yield Job(f"tidy {size}", lambda: bp.tidy(fit, conf_int=True), {"summary2": fit.summary2})
    yield Job(f"glance {size}", lambda: bp.glance(fit), {"summary2": fit.summary2})
    yield Job(f"augment {size}", lambda: bp.augment(fit), {"get_influence": lambda: influence(fit)})
    peers = {"get_prediction": lambda: fit.get_prediction(frame).summary_frame()}
    yield Job(f"predict {size}", lambda: bp.augment(fit, None, frame, interval="prediction"), peers)
    peers = {"anova_lm": lambda: sm.stats.anova_lm(fit)}
    yield Job(f"anova {size}", lambda: bp.tidy(bp.anova(fit)), peers)


def wide_jobs():
    for rows in (300, 30_000, 3_000_000):
        yield from least_squares_jobs(rows)
    yield glm_job(300)
