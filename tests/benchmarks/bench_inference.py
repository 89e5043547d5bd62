"""Each job runs from a frame to a table, and so includes its fit."""

import numpy as np
import pyfixest as pf
import scipy.stats
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import LogisticRegression
from statsmodels.stats.multicomp import pairwise_tukeyhsd
from statsmodels.stats.outliers_influence import variance_inflation_factor

import broompy as bp
from tests.benchmarks.bench_lm import statsmodels_tidy
from tests.benchmarks.frames import SIZES, formula_for, regression_frame, with_dummies
from tests.benchmarks.harness import InR, Job

# Past this size R takes minutes, and is never the fastest peer where there is another.
MOST_ROWS_FOR_R = 30_000


def frame_of(rows, numeric=8, classes=3):
    """Add 50 firms, clusters of 5 rows, and classes that depend on the predictors."""
    frame, random = regression_frame(rows, numeric), np.random.default_rng(1)
    utility = random.gumbel(size=(rows, classes))
    utility += np.outer(frame.y - frame.y.mean(), np.linspace(0, 1, classes))
    kind = np.array([f"class_{i}" for i in range(classes)])[utility.argmax(axis=1)]
    firm, pair = random.integers(0, 50, rows), random.permutation(rows) // 5
    return frame.assign(firm=firm, household=pair, kind=kind).astype({"kind": "category"})


def job(name, frame, ours, in_r, **peers):
    if len(frame) <= MOST_ROWS_FOR_R:
        peers["R"] = InR(in_r, frame)
    return Job(f"{name}, {len(frame):,} rows", ours, peers)


def anova_jobs(d):
    f, logit, small = formula_for(d), formula_for(d, "won"), "y ~ x0 + x1"
    for kind, in_r in [(1, "anova({})"), (2, "car::Anova({})"), (3, "car::Anova({}, type = 3)")]:
        yield job(
            f"lm anova type {kind}",
            d,
            lambda kind=kind: bp.anova(bp.lm(f, d), type=kind).tidy(),
            f"tidy({in_r.format(f'lm({f}, d)')})",
            statsmodels=lambda kind=kind: sm.stats.anova_lm(smf.ols(f, d).fit(), typ=kind),
        )
    yield job(
        "lm anova nested",
        d,
        lambda: bp.anova(bp.lm(small, d), bp.lm(f, d)).tidy(),
        f"tidy(anova(lm({small}, d), lm({f}, d)))",
        statsmodels=lambda: sm.stats.anova_lm(smf.ols(small, d).fit(), smf.ols(f, d).fit()),
    )
    yield job("lm drop1", d, lambda: bp.drop1(bp.lm(f, d)).tidy(), f"tidy(drop1(lm({f}, d)))")
    for name in ("anova", "drop1"):
        yield job(
            f"glm {name}",
            d,
            lambda name=name: getattr(bp, name)(bp.glm(logit, d, family="binomial")).tidy(),
            f"tidy({name}(glm({logit}, binomial, d)))",
        )


def comparison_jobs(d):
    f, x = formula_for(d), sm.add_constant(with_dummies(d)).to_numpy()
    yield job(
        "tukey_hsd",
        d,
        lambda: bp.tukey_hsd(bp.lm("y ~ g", d)).tidy(),
        "tidy(TukeyHSD(aov(y ~ g, d)))",
        statsmodels=lambda: pairwise_tukeyhsd(d.y, d.g.cat.codes),
        scipy=lambda: scipy.stats.tukey_hsd(
            *(y for _, y in d.y.groupby(d.g))
        ).confidence_interval(),
    )
    yield job(
        "vif",
        d,
        lambda: bp.vif(bp.lm(f, d)).tidy(),
        f"car::vif(lm({f}, d))",
        **{"statsmodels": lambda: [variance_inflation_factor(x, i) for i in range(1, x.shape[1])]}
        if len(d) <= MOST_ROWS_FOR_R
        else {},
    )


def in_statsmodels(model, y, frame, **options):
    """Making dummies with pandas is quicker than its formulas."""
    return statsmodels_tidy(model(y, with_dummies(frame).assign(const=1.0)).fit(**options))


def robust_jobs(d):
    f, logit = formula_for(d), formula_for(d, "won")
    for kind in ("HC1", "HC3"):
        yield job(
            f"lm robust {kind}",
            d,
            lambda kind=kind: bp.lm(f, d).tidy(vcov=kind),
            f"m <- lm({f}, d); tidy(lmtest::coeftest(m, sandwich::vcovHC(m, '{kind}')))",
            statsmodels=lambda kind=kind: in_statsmodels(sm.OLS, d.y, d, cov_type=kind),
            pyfixest=lambda kind=kind: pf.feols(f, d, vcov=kind).tidy(),
        )
    for name in ("firm", "household"):
        by = {"cov_type": "cluster", "cov_kwds": {"groups": d[name].to_numpy()}}
        yield job(
            f"lm clustered by {name}",
            d,
            lambda name=name: bp.lm(f, d).tidy(cluster=name),
            f"m <- lm({f}, d); tidy(lmtest::coeftest(m, sandwich::vcovCL(m, d${name})))",
            statsmodels=lambda by=by: in_statsmodels(sm.OLS, d.y, d, **by),
            pyfixest=lambda name=name: pf.feols(f, d, vcov={"CRV1": name}).tidy(),
        )
    yield job(
        "glm robust HC0",
        d,
        lambda: bp.glm(logit, d, family="binomial").tidy(vcov="HC0"),
        f"m <- glm({logit}, binomial, d); tidy(lmtest::coeftest(m, sandwich::sandwich(m)))",
        statsmodels=lambda: in_statsmodels(sm.Logit, d.won, d, disp=0, cov_type="HC0"),
    )


def multinom_job(d, shape=""):
    """scikit-learn gives no standard errors, and gets its dummies made beforehand."""
    f, x, y = formula_for(d, "kind"), with_dummies(d), d.kind.cat.codes
    peers = {
        f"scikit-learn {solver}": lambda solver=solver: LogisticRegression(
            C=np.inf, solver=solver
        ).fit(x, y)
        for solver in ("newton-cholesky", "lbfgs")[: 1 + (len(d) <= MOST_ROWS_FOR_R)]
    }
    if len(d) <= MOST_ROWS_FOR_R:
        peers["statsmodels"] = lambda: sm.MNLogit(y, sm.add_constant(x)).fit(disp=0).pvalues
    in_r = f"tidy(nnet::multinom({f}, d, trace = FALSE, Hess = TRUE))"
    return job(f"multinom{shape}", d, lambda: bp.multinom(f, d).tidy(), in_r, **peers)


def all_jobs(rows):
    frame = frame_of(rows)
    yield from anova_jobs(frame)
    yield from comparison_jobs(frame)
    yield from robust_jobs(frame)
    yield multinom_job(frame)


def jobs():
    yield from all_jobs(30_000)


def wide_jobs():
    for rows in SIZES:
        if rows != 30_000:
            yield from all_jobs(rows)
    yield multinom_job(frame_of(10_000, classes=10), " of 10 classes")
    yield multinom_job(frame_of(10_000, numeric=60), " of 65 columns")
    wide = frame_of(5_000, numeric=300)
    f = formula_for(wide)
    yield job(
        "lm anova type 2 of 301 terms",
        wide,
        lambda: bp.anova(bp.lm(f, wide), type=2).tidy(),
        f"tidy(car::Anova(lm({f}, d)))",
    )
    many = frame_of(1_000_000, numeric=3).eval("part = household % 10000")
    formula, kinds = "y ~ x0 + x1 + g", "kind ~ x0 + x1"
    for name, work in {
        "anova type 2": lambda groups: bp.anova(bp.lm(formula, groups), type=2).tidy(),
        "tukey_hsd": lambda groups: bp.tukey_hsd(bp.lm(formula, groups)).tidy(),
        "HC3": lambda groups: bp.lm(formula, groups).tidy(vcov="HC3"),
        "clusters": lambda groups: bp.lm(formula, groups).tidy(cluster="firm"),
        "multinom": lambda groups: bp.multinom(kinds, groups).tidy(),
    }.items():
        yield Job(f"{name} in 10,000 groups", lambda work=work: work(many.groupby("part")))
