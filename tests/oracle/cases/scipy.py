from tests.oracle import Case

MODULES = {"stats": "scipy.stats", "optimize": "scipy.optimize", "lib": "tests.foreign.optional"}
R_SETUP = """
curve <- nls(mpg ~ k / wt + b * 2^(-r * wt), mtcars, list(k = 20, b = 20, r = 0.2), control = nls.control(tol = 1e-7))
weighted <- nls(mpg ~ k * wt^b, mtcars, list(k = 40, b = -1), weights = gear, control = nls.control(tol = 1e-7))
wald <- function(fit) tidy(fit) |> mutate(conf.low = estimate - qt(0.975, df.residual(fit)) * std.error, conf.high = 2 * estimate - conf.low)
"""
MODEL = "lambda wt, k, b, r: k / wt + b * 2 ** (-r * wt)"
TIGHT = "ftol=1e-14, xtol=1e-14"
CURVE_FIT = f"optimize.curve_fit({MODEL}, mtcars.wt, mtcars.mpg, [20, 20, 0.2], {TIGHT}"
LEAST_SQUARES = f"optimize.least_squares(lambda p, d: (p[0] * d.wt ** p[1] - d.mpg) * d.gear**0.5, [40, -1], args=[mtcars], {TIGHT})"
LMFIT = "lib.lmfit.Model(lambda wt, k, b: k * wt**b).fit(mtcars.mpg, wt=mtcars.wt, k=40, b=-1, weights=mtcars.gear**0.5, fit_kws={'ftol': 1e-14, 'xtol': 1e-14, 'epsfcn': 1e-15})"
BY_GROUP = "*(rows.y for _, rows in trial.groupby('a'))"

CASES = [
    Case("bp.tidy(stats.ttest_ind(trial.x, trial.z, equal_var=False), conf_level=0.9)", "tidy(t.test(trial$x, trial$z, conf.level = 0.9)) |> select(-estimate1, -estimate2, -method)"),
    Case("bp.tidy(stats.ttest_1samp(trial.x, 2, alternative='greater'))", "tidy(t.test(trial$x, mu = 2, alternative = 'greater')) |> select(-method)"),
    Case("bp.glance(stats.ttest_rel(trial.x, trial.z, alternative='less'))", "glance(t.test(trial$x, trial$z, paired = TRUE, alternative = 'less')) |> select(-method)"),
    Case("bp.tidy(stats.pearsonr(trial.x, trial.y))", "tidy(cor.test(trial$x, trial$y)) |> select(-method)"),
    Case("bp.tidy(stats.kendalltau(trial.k, trial.y))", "tidy(cor.test(trial$k, trial$y, method = 'kendall')) |> select(estimate, p.value)"),
    Case("bp.tidy(stats.binomtest(7, 20, 0.6))", "tidy(binom.test(7, 20, 0.6)) |> select(-method)"),
    Case("bp.tidy(stats.chi2_contingency(pd.crosstab(trial.a, trial.g)))", "tidy(chisq.test(trial$a, trial$g)) |> select(-method)"),
    Case("bp.tidy(stats.contingency.odds_ratio(pd.crosstab(trial.won, trial.v)))", "tidy(fisher.test(trial$won, trial$v)) |> select(estimate, conf.low, conf.high)", 1e-3),
    Case(f"bp.tidy(stats.kruskal({BY_GROUP}))", "tidy(kruskal.test(y ~ a, trial)) |> select(statistic, p.value)"),
    Case(f"bp.tidy(stats.tukey_hsd({BY_GROUP}), levels='pqr')", "tidy(TukeyHSD(aov(y ~ a, trial))) |> select(-term)", 1e-6),
    Case("bp.tidy(stats.linregress(trial.x, trial.y), conf_int=True)", "tidy(lm(y ~ x, trial), conf.int = TRUE)"),
    Case("bp.glance(stats.linregress(trial.x, trial.y))", "glance(lm(y ~ x, trial)) |> select(r.squared, adj.r.squared, statistic, p.value, df, df.residual, nobs)"),
    Case(f"bp.tidy({CURVE_FIT}), terms=['k', 'b', 'r'], nobs=32, conf_int=True)", "wald(curve)", 1e-5),
    Case(f"bp.tidy({CURVE_FIT}, full_output=True), terms=['k', 'b', 'r'])", "tidy(curve)", 1e-5),
    Case(f"bp.glance({CURVE_FIT}, full_output=True)).drop(columns='finTol')", "glance(curve) |> select(-finTol)"),
    Case(f"bp.tidy({LEAST_SQUARES}, terms=['k', 'b'], conf_int=True)", "wald(weighted)", 1e-6),
    Case(f"bp.glance({LEAST_SQUARES})", "glance(weighted) |> select(sigma, isConv, deviance:nobs)", only_r_columns=True),
    Case(f"bp.tidy({LMFIT}, conf_int=True)", "wald(weighted)", 1e-6),
    Case(f"bp.glance({LMFIT}).drop(columns='finTol')", "glance(weighted) |> select(-finTol)"),
    Case(f"bp.augment({LMFIT}, mtcars)", "augment(weighted, mtcars) |> select(.fitted, .resid)", 1e-6, True),
    Case(f"bp.augment({LMFIT}, newdata=mtcars[['wt']] + 1)", "augment(weighted, newdata = mtcars['wt'] + 1)", 1e-6),
    # R bins the data before it smooths it.
    Case("bp.tidy(stats.gaussian_kde(trial.x, 0.5 / trial.x.std()), n=16)", "tidy(density(trial$x, bw = 0.5, n = 16))", 1e-3),
]  # fmt: skip
