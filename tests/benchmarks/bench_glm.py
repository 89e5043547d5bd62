import statsmodels.api as sm
from glum import GeneralizedLinearRegressor

import broompy as bp
from tests.benchmarks.bench_lm import statsmodels_tidy, three_verbs
from tests.benchmarks.frames import SIZES, formula_for, regression_frame, with_dummies
from tests.benchmarks.harness import InR, Job

RESPONSES = {"binomial": "won", "poisson": "count", "negative_binomial": "spread"}
DISCRETE_MODELS = {
    "binomial": sm.Logit,
    "poisson": sm.Poisson,
    "negative_binomial": sm.NegativeBinomial,
}


def tidy_job(frame, family, floor=2):
    """The peers get their dummies made beforehand."""
    formula, y, x = (
        formula_for(frame, RESPONSES[family]),
        frame[RESPONSES[family]],
        with_dummies(frame),
    )
    with_constant = sm.add_constant(x)
    peers = {
        "statsmodels": lambda: statsmodels_tidy(
            DISCRETE_MODELS[family](y, with_constant).fit(disp=0)
        )
    }
    if family != "negative_binomial":
        peers["glum"] = lambda: (
            GeneralizedLinearRegressor(family=family, alpha=0)
            .fit(x, y)
            .std_errors(x, y, robust=False)
        )
    return Job(
        f"{family} glm and tidy, {len(frame):,} rows",
        lambda: bp.glm(formula, frame, family=family).tidy(),
        peers,
        floor,
    )


def profile_job(frame):
    formula = formula_for(frame, "won")
    return Job(
        f"binomial glm with profile intervals, {len(frame):,} rows, {with_dummies(frame).shape[1] + 1} columns",
        lambda: bp.glm(formula, frame, family="binomial").tidy(conf_int=True),
        {"R": InR(f"tidy(glm({formula}, binomial, d), conf.int = TRUE)", frame)},
    )


def jobs():
    yield tidy_job(regression_frame(1_000_000), "binomial", floor=4)
    yield profile_job(regression_frame(300))
    yield profile_job(regression_frame(300, numeric=1, levels=0))


def wide_jobs():
    for rows in SIZES:
        frame = regression_frame(rows)
        frame["spread"] = frame["count"] * (1 + frame.index % 3)
        for family in RESPONSES:
            yield tidy_job(frame, family)
        if rows < 1e6:
            yield verbs_job(frame)
    yield profile_job(regression_frame(30_000, numeric=3, levels=0))


def verbs_job(frame):
    formula = formula_for(frame, "won")
    return Job(
        f"binomial glm and three verbs, {len(frame):,} rows",
        lambda: three_verbs(bp.glm(formula, frame, family="binomial")),
        {"R": InR(f"f <- glm({formula}, binomial, d); tidy(f); glance(f); augment(f)", frame)},
    )
