import numpy as np
import statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict, cross_validate

import broompy as bp
from tests.benchmarks.frames import formula_for, regression_frame, with_dummies
from tests.benchmarks.harness import InR, Job, Sampled

PENGUIN_FORMULA = "body_mass_g ~ flipper_length_mm + species + bill_length_mm"


def folds_job(name, rows, repeats, floor, logistic=False):
    """Both get the same folds. Ours includes the first fit, which names the model."""
    frame, response = regression_frame(rows, levels=0), "won" if logistic else "y"
    folds, formula = bp.vfold_cv(frame, repeats=repeats, seed=1), formula_for(frame, response)
    x, y, positions = with_dummies(frame).to_numpy(), frame[response].to_numpy(), [*folds.split()]
    estimator, scoring = LinearRegression(), ["neg_root_mean_squared_error", "r2"]
    if logistic:
        estimator, scoring = (
            LogisticRegression(C=np.inf),
            ["accuracy", "roc_auc", "neg_brier_score"],
        )

    def ours():
        fit = bp.glm(formula, frame, family="binomial") if logistic else bp.lm(formula, frame)
        return bp.fit_resamples(fit, folds).collect_metrics()

    peers = {"scikit-learn": lambda: cross_validate(estimator, x, y, cv=positions, scoring=scoring)}
    return Job(name, ours, peers, floor)


def penguin_job(name, resample, redraw, floor):
    penguins = bp.datasets.penguins().dropna(subset="body_mass_g")
    loop = Sampled(
        lambda: [smf.ols(PENGUIN_FORMULA, redraw(penguins)).fit().params for _ in range(100)], 20
    )
    return Job(
        name,
        lambda: resample(bp.lm(PENGUIN_FORMULA, penguins), times=2000).tidy(),
        {"statsmodels loop": loop},
        floor,
    )


def jobs():
    yield folds_job("10-fold lm, 1,000,000 rows", 1_000_000, 1, 8)
    yield folds_job("10 repeats of 10-fold lm, 300 rows", 300, 10, 10)
    yield folds_job("10 repeats of 10-fold logistic glm, 300 rows", 300, 10, 4, logistic=True)
    yield penguin_job(
        "2,000 resamples of penguins", bp.bootstrap, lambda d: d.sample(frac=1, replace=True), 100
    )
    frame = regression_frame(1_000_000, numeric=1, levels=0)
    yield Job(
        "Making 10 folds of 1,000,000 rows",
        lambda: bp.vfold_cv(frame, seed=1),
        {"rsample": InR("rsample::vfold_cv(d)", frame)},
        1,
    )


def wide_jobs():
    yield folds_job("10-fold lm, 30,000 rows", 30_000, 1, 2)
    yield folds_job("10-fold logistic glm, 300,000 rows", 300_000, 1, 2, logistic=True)
    yield penguin_job(
        "2,000 permutations of penguins",
        bp.permute,
        lambda d: d.assign(body_mass_g=d.body_mass_g.sample(frac=1).array),
        2,
    )
    frame = regression_frame(1000, levels=0)
    x, fit = with_dummies(frame).to_numpy(), bp.lm(formula_for(frame), frame)
    yield Job(
        "Leave-one-out lm, 1,000 rows",
        lambda: bp.fit_resamples(fit, bp.loo_cv(frame)).collect_metrics(),
        {
            "scikit-learn": lambda: cross_val_predict(
                LinearRegression(), x, frame.y, cv=LeaveOneOut()
            )
        },
    )
