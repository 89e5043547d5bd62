import numpy as np
import polars as pl
import polars_ds as pds
import statsmodels.formula.api as smf

import broompy as bp
from tests.benchmarks.bench_lm import statsmodels_tables, statsmodels_tidy, three_verbs
from tests.benchmarks.frames import regression_frame
from tests.benchmarks.harness import Job, Sampled

FORMULA = "y ~ x0 + x1 + x2"


def keyed(rows, groups, lopsided=False):
    key = np.random.default_rng(2).integers(0, groups, rows)
    if lopsided:
        key[::2] = 0
    return regression_frame(rows, numeric=3, levels=0).assign(key=key)


def tidy_job(name, frame, floor=2):
    table, report = (
        pl.from_pandas(frame),
        pds.lin_reg_report("x0", "x1", "x2", target="y", add_bias=True),
    )
    peers = {"polars-ds": lambda: table.group_by("key").agg(report)}
    return Job(
        f"lm and tidy, {name}", lambda: bp.lm(FORMULA, frame.groupby("key")).tidy(), peers, floor
    )


def looped(frame, work):
    """A loop takes the same time for each group, so a twentieth of them is timed."""
    some = frame[frame.key % 20 == 0]
    return {"statsmodels loop": Sampled(lambda: some.groupby("key").apply(work), 20)}


def jobs():
    frame = keyed(1_000_000, 10_000)
    yield tidy_job("10,000 groups", frame, 5)
    yield tidy_job("20 groups", keyed(1_000_000, 20))
    yield tidy_job("20 groups, one with half the rows", keyed(1_000_000, 20, lopsided=True))
    yield tidy_job(
        "10,000 groups, one with half the rows", keyed(1_000_000, 10_000, lopsided=True), 1
    )
    peers = looped(frame, lambda part: statsmodels_tables(FORMULA, part))
    yield Job(
        "lm and three verbs, 10,000 groups",
        lambda: three_verbs(bp.lm(FORMULA, frame.groupby("key"))),
        peers,
        100,
    )
    logistic = "won ~ x0 + x1 + x2"
    peers = looped(frame, lambda part: statsmodels_tidy(smf.logit(logistic, part).fit(disp=0)))
    yield Job(
        "binomial glm and tidy, 10,000 groups",
        lambda: bp.glm(logistic, frame.groupby("key"), family="binomial").tidy(),
        peers,
        30,
    )


def wide_jobs():
    for rows, groups in [(300, 3), (30_000, 300), (3_000_000, 300), (3_000_000, 100_000)]:
        yield tidy_job(f"{rows:,} rows in {groups:,} groups", keyed(rows, groups))
    frame = keyed(1_000_000, 10_000)
    yield tidy_job("10,000 groups with text keys", frame.astype({"key": str}))
    frame["g"] = np.array(list("abcde"))[np.random.default_rng(3).poisson(0.7, len(frame)) % 5]
    yield learned_job(frame, "y ~ scale(x0) + g")
    yield learned_job(frame, "y ~ bs(x0, df=5)")


def learned_job(frame, formula):
    peers = looped(frame, lambda part: statsmodels_tidy(smf.ols(formula, part).fit()))
    return Job(
        f"`{formula}` and tidy, 10,000 groups",
        lambda: bp.lm(formula, frame.groupby("key")).tidy(),
        peers,
    )
