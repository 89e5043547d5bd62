"""R's `lm` and `glm` fit the same models as the fixed-effects estimators, with dummies."""

from tests.oracle import Case

MODULES = {"lib": "tests.foreign.optional"}
R_SETUP = """
slopes <- function(fit, ...) tidy(fit, ...) |> filter(!grepl("Intercept|^gg", term))
criteria <- function(fit) glance(fit) |> select(any_of(c("r.squared", "adj.r.squared", "sigma")), nobs, AIC, BIC, logLik)
responses <- function(fit) tibble(.fitted = predict(fit), .resid = residuals(fit, "response"))
"""
PANEL = "trial.assign(t=trial.groupby('g').cumcount()).set_index(['g', 't'])"
WITHIN = (
    f"lib.linearmodels.PanelOLS.from_formula('y ~ x + np.log(z) + EntityEffects', {PANEL}).fit()"
)
POOLED = f"lib.linearmodels.PooledOLS.from_formula('y ~ 1 + x + C(k)', {PANEL}).fit()"
WEIGHTED = "lib.linearmodels.IV2SLS.from_formula('y ~ 1 + x + a', trial, weights=trial.w).fit(cov_type='unadjusted', debiased=True)"
ROBUST = "lib.linearmodels.IV2SLS.from_formula('y ~ 1 + x + a', trial).fit(debiased=True)"
FEOLS = "lib.pyfixest.feols('y ~ x + C(k) + gappy | g', trial, vcov='iid', weights='w')"
DUMMIES = "lm(y ~ x + factor(k) + gappy + g, trial, weights = w, na.action = na.exclude)"
POISSON = (
    "lib.pyfixest.fepois('count ~ x | g', trial, iwls_tol=1e-12)",
    "glm(count ~ x + g, poisson, trial)",
)
LOGIT = (
    "lib.pyfixest.feglm('won ~ x + z', trial, family='logit')",
    "glm(won ~ x + z, binomial, trial)",
)
GAUSSIAN = (
    "lib.pyfixest.feglm('y ~ x + z', trial, family='gaussian')",
    "glm(y ~ x + z, gaussian, trial)",
)

CASES = [
    Case(f"bp.tidy({WITHIN}, conf_int=True)", "slopes(lm(y ~ x + log(z) + g, trial), conf.int = TRUE)"),
    Case(f"bp.augment({WITHIN}, {PANEL})", "responses(lm(y ~ x + log(z) + g, trial))", only_r_columns=True),
    Case(f"bp.tidy({POOLED}, conf_int=True, conf_level=0.9)", "tidy(lm(y ~ x + factor(k), trial), conf.int = TRUE, conf.level = 0.9)"),
    Case(f"bp.glance({POOLED})", "glance(lm(y ~ x + factor(k), trial)) |> select(r.squared, adj.r.squared, statistic, p.value, deviance, df.residual, nobs)"),
    Case(f"bp.glance({WEIGHTED})", "glance(lm(y ~ x + a, trial, weights = w / mean(w))) |> mutate(df = df + 1) |> select(r.squared:df, df.residual, nobs)"),
    Case(f"bp.augment({WEIGHTED}, trial)", "responses(lm(y ~ x + a, trial, weights = w))", only_r_columns=True),
    Case(f"bp.tidy({ROBUST})", "tidy(lmtest::coeftest(lm(y ~ x + a, trial), sandwich::vcovHC, type = 'HC1'))"),
    Case(f"bp.tidy({FEOLS}, conf_int=True)", f"slopes({DUMMIES}, conf.int = TRUE)"),
    Case(f"bp.glance({FEOLS})", f"criteria({DUMMIES})", only_r_columns=True),
    Case(f"bp.augment({FEOLS}, trial)", f"responses({DUMMIES})", only_r_columns=True),
    Case(f"bp.augment({FEOLS}, newdata=later)", f"tibble(.fitted = predict({DUMMIES}, later))", only_r_columns=True),
    *(Case(f"bp.glance({py})", f"criteria({r})", 1e-6, True) for py, r in (POISSON, LOGIT, GAUSSIAN)),
    *(Case(f"bp.augment({py}, trial)", f"responses({r})", 1e-6, True) for py, r in (POISSON, LOGIT, GAUSSIAN)),
    Case(f"bp.glance({LOGIT[0]})", f"with({LOGIT[1]}, tibble(pseudo.r.squared = 1 - deviance / null.deviance))", 1e-6, True),
]  # fmt: skip
