from tests.oracle import Case

MODULES = {"stats": "scipy.stats"}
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
    # R bins the data before it smooths it.
    Case("bp.tidy(stats.gaussian_kde(trial.x, 0.5 / trial.x.std()), n=16)", "tidy(density(trial$x, bw = 0.5, n = 16))", 1e-3),
]  # fmt: skip
