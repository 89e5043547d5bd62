"""Print what ten times the rows costs: `python -m tests.benchmarks.scaling [ROWS]`."""

import sys
import warnings

import numpy as np

import broompy as bp
from broompy import metrics
from tests.benchmarks.frames import regression_frame, with_gaps
from tests.benchmarks.harness import best_seconds

FORMULA, LOGISTIC = "y ~ x0 + x1 + x2 + g", "won ~ x0 + x1 + x2 + g"
JOBS = {
    "lm and augment": lambda d: bp.lm(FORMULA, d).augment(),
    "lm with gaps, augment the data": lambda d: bp.lm(FORMULA, g := with_gaps(d, 0.1)).augment(g),
    "lm with a subset": lambda d: bp.lm(FORMULA, d, subset="x1 > 0").tidy(),
    "lm in groups of 100": lambda d: bp.lm(FORMULA, d.groupby("part")).tidy(),
    "influence": lambda d: bp.lm(FORMULA, d).influence(),
    "clusters of 100": lambda d: bp.lm(FORMULA, d).tidy(cluster="part"),
    "glm": lambda d: bp.glm(LOGISTIC, d, family="binomial").tidy(),
    "multinom": lambda d: bp.multinom("g ~ x0 + y", d).tidy(),
    "nls": lambda d: bp.nls("count ~ a * exp(b * y)", d, start={"a": 1, "b": 0.1}).tidy(),
    "aov": lambda d: bp.aov("y ~ g * factor(won)", d).tidy(),
    "lmer": lambda d: bp.lmer("y ~ x0 + (x0 | part)", d).tidy(),
    "glmer": lambda d: bp.glmer("won ~ x0 + (1 | part)", d, family="binomial").tidy(),
    "step": lambda d: bp.step(bp.lm(FORMULA + " + count", d)),
    "emmeans": lambda d: bp.emmeans(bp.lm(FORMULA, d), "~ g").pairs().tidy(),
    "avg_slopes": lambda d: bp.avg_slopes(bp.glm(LOGISTIC, d, family="binomial")).tidy(),
    "bptest": lambda d: bp.bptest(bp.lm(FORMULA, d)).tidy(),
    "stratified split": lambda d: bp.initial_split(d, strata="y", seed=1),
    "10-fold lm": lambda d: bp.fit_resamples(bp.lm(FORMULA, d), bp.vfold_cv(d, seed=1)).collect_metrics(),
    "bootstrap": lambda d: bp.bootstrap(bp.lm(FORMULA, d), times=10, seed=1).tidy(),
    "permute": lambda d: bp.permute(bp.lm(FORMULA, d), times=10, seed=1).tidy(),
    "pairwise_t_test": lambda d: bp.pairwise_t_test("y ~ g", d).tidy(),
    "wilcox_test": lambda d: bp.wilcox_test("y ~ won", d).tidy(),
    "roc_auc": lambda d: metrics.roc_auc(d, "won", "y"),
}  # fmt: skip


def frame_of(rows):
    part = np.random.default_rng(1).integers(0, rows // 100, rows)
    return regression_frame(rows, numeric=3).assign(part=part)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    rows = int(sys.argv[1]) if sys.argv[1:] else 100_000
    frames = frame_of(rows), frame_of(10 * rows)
    print(f"| Job | {rows:,} rows, ms | {10 * rows:,} rows, ms | Ratio |\n|---|--:|--:|--:|")
    for name, job in JOBS.items():
        few, many = best_seconds([lambda d=d, job=job: job(d) for d in frames])
        print(f"| {name} | {1000 * few:,.0f} | {1000 * many:,.0f} | {many / few:.1f} |", flush=True)
