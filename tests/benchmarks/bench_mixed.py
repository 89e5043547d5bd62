"""Mixed models, from data to a fit, against mixedlm and lme4. R supplies lme4's data sets."""

import io
import shutil
import subprocess

import mixedlm
import numpy as np
import pandas as pd

import broompy as bp
from tests.benchmarks.harness import InR, Job


def from_lme4(name):
    script = f"write.csv(lme4::{name}, row.names = FALSE)"
    return pd.read_csv(io.BytesIO(subprocess.check_output(["Rscript", "-e", script])))


def simulated(rows, groups):
    random = np.random.default_rng(0)
    g, h, x = (
        random.integers(groups, size=rows),
        random.integers(5, size=rows),
        random.normal(size=rows),
    )

    def effect(codes):
        return random.normal(size=codes.max() + 1)[codes] / 2

    eta = x * (0.5 + effect(g)) + effect(g) + effect(h) + effect(g // 10) + effect(g // 100)
    responses = {
        "y": eta + random.normal(size=rows),
        "won": random.binomial(1, 1 / (1 + np.exp(-eta))),
        "count": random.poisson(np.exp(eta / 2)),
    }
    return pd.DataFrame({**responses, "x": x, "g": g, "h": h, "b": g // 10, "a": g // 100})


def linear(name, formula, frame, *, with_mixedlm=True, with_lme4=True):
    peers = {"mixedlm": lambda: mixedlm.lmer(formula, frame)} if with_mixedlm else {}
    peers |= {"lme4": InR(f"lme4::lmer({formula}, d)", frame)} if with_lme4 else {}
    return Job(f"lmer, {name}", lambda: bp.lmer(formula, frame), peers)


def generalized(name, formula, frame, family):
    """Ours includes `tidy`, because that is when it computes the Hessian that lme4's fit has."""
    theirs = getattr(mixedlm.families, family.title())
    peers = {
        "mixedlm": lambda: mixedlm.glmer(formula, frame, family=theirs()),
        "lme4": InR(f"lme4::glmer({formula}, d, {family})", frame),
    }
    return Job(f"glmer, {name}", lambda: bp.glmer(formula, frame, family=family).tidy(), peers)


def jobs():
    large = simulated(500_000, 10_000)
    yield linear(
        "500,000 rows, a slope in 10,000 groups", "y ~ x + (x | g)", large, with_lme4=False
    )
    if not shutil.which("Rscript"):
        return
    crossed = "y ~ service + (1 | s) + (1 | d) + (1 | dept)"
    yield linear("InstEval, three crossed terms", crossed, from_lme4("InstEval"))
    answers = from_lme4("VerbAgg").assign(yes=lambda d: (d.r2 == "Y").astype(int))
    logistic = "yes ~ Anger + Gender + btype + situ + (1 | id) + (1 | item)"
    yield generalized("VerbAgg, crossed logistic", logistic, answers, "binomial")
    sleep = "Reaction ~ Days + (Days | Subject)"
    yield linear("sleepstudy", sleep, from_lme4("sleepstudy"), with_mixedlm=False)


def wide_jobs():
    for rows, groups in [(2_000, 300), (50_000, 3_000)]:
        frame, size = simulated(rows, groups), f"{rows:,} rows"
        yield linear(f"an intercept, {size}", "y ~ x + (1 | g)", frame)
        yield linear(f"nested, {size}", "y ~ x + (1 | g) + (1 | b) + (1 | a)", frame)
        yield linear(f"a slope and five sites, {size}", "y ~ x + (x | g) + (1 | h)", frame)
        within = "y ~ x + (1 | g) + (1 | g:h) + (1 | g:won)"
        yield linear(f"crossed within groups, {size}", within, frame, with_mixedlm=rows < 10_000)
        yield generalized(f"a slope, {size}", "won ~ x + (x | g)", frame, "binomial")
        yield generalized(f"five sites, {size}", "count ~ x + (1 | g) + (1 | h)", frame, "poisson")
