"""The classical tests, from data to the result object, against scipy.stats and R."""

import numpy as np
import pandas as pd
from scipy import stats

import broompy as bp
from tests.benchmarks.harness import InR, Job

# R ranks slowly, and its Kendall's tau takes quadratic time.
MOST_ROWS_IN_R = 30_000


def sample(rows):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, rows))
    labels = {
        name: random.choice(list(levels), rows) for name, levels in {"g": "ab", "h": "pqrs"}.items()
    }
    return pd.DataFrame({"x": x, "y": y, **labels})


def job(name, ours, in_scipy, in_r=None, frame=None):
    in_r = {"R": InR(in_r, sample(2) if frame is None else frame)} if in_r else {}
    return Job(name, ours, {"scipy": in_scipy, **in_r} if in_scipy else in_r)


def sample_jobs(rows):
    d = sample(rows)
    x, y = d.x.to_numpy(), d.y.to_numpy()

    def groups(key):
        return [values for _, values in d.groupby(key).x]

    table = {
        "t_test": (
            lambda: bp.t_test(x, y),
            lambda: stats.ttest_ind(x, y, equal_var=False).confidence_interval(),
            "t.test(d$x, d$y)",
        ),
        "t_test, formula": (
            lambda: bp.t_test("x ~ g", d),
            lambda: stats.ttest_ind(*groups("g"), equal_var=False).confidence_interval(),
            "t.test(x ~ g, d)",
        ),
        "cor_test, Pearson": (
            lambda: bp.cor_test(x, y),
            lambda: stats.pearsonr(x, y).confidence_interval(),
            "cor.test(d$x, d$y)",
        ),
        "cor_test, Spearman": (
            lambda: bp.cor_test(x, y, method="spearman"),
            lambda: stats.spearmanr(x, y),
            "cor.test(d$x, d$y, method = 'spearman')",
        ),
        "cor_test, Kendall": (
            lambda: bp.cor_test(x, y, method="kendall"),
            lambda: stats.kendalltau(x, y),
            "cor.test(d$x, d$y, method = 'kendall')" if rows < 1000 else None,
        ),
        "wilcox_test, rank sum": (
            lambda: bp.wilcox_test(x, y),
            lambda: stats.mannwhitneyu(x, y, method="exact" if rows < 50 else "asymptotic"),
            "wilcox.test(d$x, d$y)",
        ),
        "wilcox_test, signed rank": (
            lambda: bp.wilcox_test(x, y, paired=True),
            lambda: stats.wilcoxon(x, y, correction=True),
            "wilcox.test(d$x, d$y, paired = TRUE)",
        ),
        "kruskal_test": (
            lambda: bp.kruskal_test("x ~ h", d),
            lambda: stats.kruskal(*groups("h")),
            "kruskal.test(x ~ h, d)",
        ),
        "oneway_test": (
            lambda: bp.oneway_test("x ~ h", d, var_equal=True),
            lambda: stats.f_oneway(*groups("h")),
            "oneway.test(x ~ h, d, var.equal = TRUE)",
        ),
        "chisq_test, labels": (
            lambda: bp.chisq_test(d.g, d.h),
            lambda: stats.chi2_contingency(pd.crosstab(d.g, d.h)),
            "chisq.test(d$g, d$h)",
        ),
    }
    if rows <= 5000:
        table["shapiro_test"] = (
            lambda: bp.shapiro_test(x),
            lambda: stats.shapiro(x),
            "shapiro.test(d$x)",
        )
        table["wilcox_test, interval"] = (
            lambda: bp.wilcox_test(x, y, conf_int=True),
            None,
            "wilcox.test(d$x, d$y, conf.int = TRUE)",
        )
    for name, (ours, in_scipy, in_r) in table.items():
        yield job(f"{name}, {rows:,} rows", ours, in_scipy, rows <= MOST_ROWS_IN_R and in_r, d)


def in_r(table):
    return f"rbind({', '.join(f'c{tuple(row)}' for row in table.tolist())})"


def fisher_job(name, rows):
    table = np.array(rows)

    def in_scipy():
        return stats.fisher_exact(table), stats.contingency.odds_ratio(table).confidence_interval()

    code = f"fisher.test({in_r(table)}, workspace = {2e5 if table.sum() < 200 else 2e7})"
    return job(
        f"fisher_test, {name}", lambda: bp.fisher_test(table), table.size == 4 and in_scipy, code
    )


def count_jobs():
    table = np.array([[12, 5], [7, 16]])
    yield job(
        "chisq_test, counts",
        lambda: bp.chisq_test(table),
        lambda: stats.chi2_contingency(table),
        f"chisq.test({in_r(table)})",
    )
    yield job(
        "prop_test, counts",
        lambda: bp.prop_test([15, 25], [50, 50]),
        None,
        "prop.test(c(15, 25), c(50, 50))",
    )
    yield job(
        "binom_test, counts",
        lambda: bp.binom_test(70, 300, p=0.3),
        lambda: stats.binomtest(70, 300, 0.3).proportion_ci(),
        "binom.test(70, 300, 0.3)",
    )
    yield fisher_job("2 by 2 counts", table)
    yield fisher_job("4 by 4 counts", [[1, 3, 10, 6], [2, 3, 10, 7], [1, 6, 14, 12], [0, 1, 9, 11]])


def grouped_jobs(groups=1000):
    d = sample(50 * groups).assign(key=np.arange(50 * groups) % groups)

    def each(test):
        return lambda: pd.DataFrame([tuple(test(part)) for _, part in d.groupby("key")])

    yield job(
        f"t_test, {groups:,} groups",
        lambda: bp.t_test("x ~ g", d.groupby("key")).tidy(),
        each(lambda p: stats.ttest_ind(p.x[p.g == "a"], p.x[p.g == "b"], equal_var=False)),
        "lapply(split(d, d$key), function(p) t.test(x ~ g, p))",
        d,
    )
    yield job(
        f"cor_test, {groups:,} groups",
        lambda: bp.cor_test("~ x + y", d.groupby("key")).tidy(),
        each(lambda p: stats.pearsonr(p.x, p.y)),
        "lapply(split(d, d$key), function(p) cor.test(p$x, p$y))",
        d,
    )


def jobs():
    yield from sample_jobs(300)
    yield from count_jobs()


def wide_jobs():
    yield from grouped_jobs()
    for rows in (30, 30_000, 3_000_000):
        yield from sample_jobs(rows)
    yield fisher_job("2 by 2, large", [[12_000, 11_800], [11_900, 12_100]])
    yield fisher_job("3 by 3, large", [[44, 56, 52], [20, 38, 10], [50, 40, 34]])
    yield fisher_job(
        "2 by 10, large",
        [[9, 14, 8, 20, 11, 6, 13, 10, 7, 15], [12, 9, 15, 10, 14, 16, 8, 11, 13, 9]],
    )
