"""Questions put to a fit that is already made, and `step` from its first fit."""

import numpy as np
import pandas as pd
import statsmodels.api as sm

import broompy as bp
from tests.benchmarks.frames import formula_for, regression_frame, with_dummies
from tests.benchmarks.harness import InR, Job


def slopes(rows, levels=0, floor=5):
    frame = regression_frame(rows, levels=levels)
    ours = bp.glm(formula_for(frame, "won"), frame, family="binomial")
    theirs = sm.Logit(frame.won, sm.add_constant(with_dummies(frame))).fit(disp=0)
    return Job(
        f"avg_slopes of a logistic fit{', with a factor' * bool(levels)}, {rows:,} rows",
        lambda: bp.avg_slopes(ours).tidy(),
        {"statsmodels": lambda: theirs.get_margeff(dummy=bool(levels)).summary_frame()},
        floor,
    )


def pairs(name, rows, sizes, specs, floor=5):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {f: [f"{f}{i}" for i in random.integers(0, n, rows)] for f, n in sizes.items()}
    )
    frame = frame.assign(x=random.normal(size=rows), y=random.normal(size=rows))
    formula = f"y ~ {' * '.join(sizes)} + x"
    fit = bp.lm(formula, frame)
    code = f"tidy(pairs(emmeans::emmeans(fit, {specs})))"
    peer = InR(code, frame, f"fit <- lm({formula}, d); loadNamespace('emmeans')")
    return Job(
        f"emmeans and pairs, {name}",
        lambda: bp.emmeans(fit, specs).pairs().tidy(),
        {"R": peer},
        floor,
    )


def search(rows, terms, direction, floor=5):
    frame = regression_frame(rows, terms, levels=0)
    # Half of the candidates are noise.
    frame["y"] = frame.iloc[:, : terms // 2].sum(axis=1) + np.random.default_rng(1).normal(
        0, 20, rows
    )
    full = formula_for(frame)
    start = "y ~ 1" if direction == "forward" else full
    return Job(
        f"step, {direction}, {terms} terms, {rows:,} rows",
        lambda: bp.step(bp.lm(start, frame), full, direction=direction),
        {
            "R": InR(
                f"stats::step(lm({start}, d), {full}, direction = '{direction}', trace = 0)", frame
            )
        },
        floor,
    )


def jobs():
    yield slopes(1_000_000)
    yield pairs("3 by 4", 300, {"a": 3, "b": 4}, "~ a * b")
    yield pairs("100 levels", 3000, {"a": 100}, "~ a")
    yield search(10_000, 30, "forward")
    yield search(10_000, 30, "backward")


def wide_jobs():
    from scipy.optimize import curve_fit

    for rows in (300, 30_000, 1_000_000):
        yield slopes(rows, levels=5, floor=2)
    yield pairs("3 by 4, 1,000,000 rows", 1_000_000, {"a": 3, "b": 4}, "~ a | b", floor=2)
    yield search(200, 10, "both", floor=2)
    for rows in (300, 30_000, 1_000_000):
        frame = regression_frame(rows, 2, levels=0).assign(x=lambda d: d.x1.abs())
        frame["y"] = 5 * frame.x / (1 + frame.x) + frame.x0 / 5
        formula = "y ~ top * x / (half + x)"
        yield Job(
            f"nls and tidy, {rows:,} rows",
            lambda d=frame, f=formula: bp.nls(f, d, start={"top": 1, "half": 2}).tidy(),
            {
                "scipy": lambda d=frame: curve_fit(
                    lambda x, a, b: a * x / (b + x), d.x, d.y, [1, 2]
                ),
                "R": InR(f"tidy(nls({formula}, d, list(top = 1, half = 2)))", frame),
            },
        )
        frame = regression_frame(rows)
        formula, matrix = formula_for(frame), sm.add_constant(with_dummies(frame))
        ours, theirs = bp.lm(formula, frame), sm.OLS(frame.y, matrix).fit()
        yield Job(
            f"Newey-West errors, {rows:,} rows",
            lambda fit=ours: fit.tidy(vcov="HAC", lag=10),
            {"statsmodels": lambda fit=theirs: fit.get_robustcov_results("HAC", maxlags=10).bse},
        )
        yield Job(
            f"bptest, {rows:,} rows",
            lambda fit=ours: bp.bptest(fit),
            {"statsmodels": lambda f=theirs: sm.stats.het_breuschpagan(f.resid, f.model.exog)},
        )
