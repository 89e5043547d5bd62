"""Counted rows, fixed scales, and the models of statsmodels that other R packages fit."""

import numpy as np
import pandas as pd

from tests.oracle import Case
from tests.oracle.data import trial

MODULES = {"lib": "tests.foreign.optional", "own": __name__}
R_SETUP = """
added <- function(table) select(table, starts_with("."))
exact <- function(...) { call <- match.call(); call[[1]] <- quote(glm); call$epsilon <- 1e-15
  call$maxit <- 200; eval.parent(call) }
long <- counted[rep(seq_len(nrow(counted)), counted$k), ]
firsts <- cumsum(counted$k)
tests <- function(table) setNames(data.frame(table[, 1:4]), c("estimate", "std.error", "statistic", "p.value"))
inflated <- function(...) pscl::zeroinfl(count ~ x + a | z, zeros, ..., reltol = 1e-15)
# The same penalised basis as statsmodels', which doubles its penalty.
spline <- function(formula, ...) mgcv::gam(formula, data = list(y = smooth$y, count = smooth$count, x = smooth$x,
  B = as.matrix(smooth[paste0("b", 0:4)])), paraPen = list(B = list(unname(as.matrix(penalty) + t(penalty)), sp = 1)), ...)
steps <- as.data.frame(embed(as.matrix(waves[c("y", "x")]), 3)) |> setNames(c("y", "x", "y.l1", "x.l1", "y.l2", "x.l2"))
whitened <- with(waves, tibble(y = y[-1] - 0.4 * y[-40], one = 0.6, x = x[-1] - 0.4 * x[-40]))
winters <- HoltWinters(ts(waves$y), 0.4, 0.2, FALSE, l.start = 20, b.start = 0.1)
"""


def counted():
    frame = trial(30)
    return frame.assign(misses=frame["trials"] - frame["hits"])


def zeros():
    frame = trial(150)
    return frame.assign(count=frame["count"] * (frame["z"] + frame["k"] < 5.5))


def waves():
    noise = np.random.RandomState(4).normal(size=41)
    return pd.DataFrame({"y": 20 + noise[1:] + 0.6 * noise[:-1], "x": trial(40)["x"]})


def visits():
    cells = pd.MultiIndex.from_product(
        [range(8), ["p", "q", "r"], ["m", "n"]], names=["id", "a", "b"]
    )
    return trial(48)[["y", "x", "count", "won", "w"]].join(cells.to_frame(index=False))


def smoother():
    from tests.foreign import optional as lib

    return lib.gam.BSplines(trial()[["z"]], df=[6], degree=[3])


def smooth():
    return trial()[["y", "count", "x", "z"]].join(pd.DataFrame(smoother().basis).add_prefix("b"))


def penalty():
    return pd.DataFrame(smoother().penalty_matrices[0]).add_prefix("b")


DATA = {f.__name__: f for f in (counted, zeros, waves, visits, smooth, penalty)}
FAMILY = "family=lib.sm.families."


def pairs(python, r, calls, rtol=1e-6, only_r_columns=False):
    return [Case(a.format(python), b.format(r), rtol, only_r_columns) for a, b in calls]


TIDY, GLANCE = ("bp.tidy({})", "tidy({})"), ("bp.glance({})", "glance({})")
AS_ROWS = [
    GLANCE,
    (r"bp.augment({}, se_fit=True).filter(regex='^\\.')", "added(augment({}, se_fit = TRUE))[firsts, ]"),
    ("bp.tidy(bp.anova({}))", "tidy(anova({}))"),
    ("bp.tidy(bp.drop1({}, test='F'))", "tidy(drop1({}, test = 'F'))"),
    ("bp.tidy({}, vcov='HC3')", "tidy(lmtest::coeftest({}, sandwich::vcovHC, type = 'HC3'))"),
    ("bp.tidy({}, cluster='trials')", "tidy(lmtest::coeftest({}, sandwich::vcovCL, cluster = long$trials))"),
]  # fmt: skip
COUNTED = [
    ("y ~ x + a", "Gaussian(), var_weights=counted.w", "y ~ x + a, gaussian, weights = w"),
    ("count ~ x + a", "Poisson()", "count ~ x + a, poisson"),
    ("won ~ x + a", "Binomial()", "won ~ x + a, binomial"),
    ("hits + misses ~ x + a", "Binomial()", "cbind(hits, misses) ~ x + a, binomial"),
    ("cost ~ x + a", "Gamma()", "cost ~ x + a, Gamma"),
]
SCALED = [
    ("bp.tidy(bp.anova({}))", "tidy(anova({}, dispersion = 2.5, test = 'Chisq'))"),
    ("bp.tidy(bp.drop1({}, test='Chisq')).iloc[:, [0, 1, 2, 3, 5]]", "tidy(drop1({}, scale = 2.5, test = 'Chisq'))[-5]"),
]  # fmt: skip
ZIP = "lib.sm.ZeroInflatedPoisson.from_formula('count ~ x + a', zeros, exog_infl=lib.sm.add_constant(zeros[['z']]), inflation={!r}).fit(disp=0, maxiter=500, gtol=1e-8{})"
ROBUST = ", cov_type='HC0'"
BETA = "lib.betareg.BetaModel.from_formula('I(z / 5) ~ x + a', trial).fit(disp=0, gtol=1e-10)"
GEE = "lib.smf.gee({!r}, 'id', visits, cov_struct=lib.sm.cov_struct.Exchangeable(), family=lib.sm.families.{}()).fit(ddof_scale=0, ctol=1e-10)"
GEEGLM = "geepack::geeglm({}, {}, visits, id = id, corstr = 'exchangeable', control = geepack::geese.control(1e-12, 100))"
GAM = "lib.gam.GLMGam.from_formula('{} ~ x', trial, smoother=own.smoother(), alpha=[1.0], family=lib.sm.families.{}()).fit()"
MANOVA = "lib.sm.MANOVA.from_formula('y + cost + z ~ x * a + b', trial)"
VAR = "lib.sm.tsa.VAR(waves).fit(2)"
HOLT = "lib.sm.tsa.Holt(waves.y[2:].to_numpy(), initialization_method='known', initial_level=20, initial_trend=0.1).fit(0.4, 0.2, optimized=False)"
OLS = "lib.smf.ols('y ~ x + C(k)', trial).fit()"

CASES = [
    *(
        case
        for formula, family, r in COUNTED
        for case in pairs(f"lib.smf.glm({formula!r}, counted, {FAMILY}{family}, freq_weights=counted.k).fit(tol=1e-13)", f"exact({r}, data = long)", AS_ROWS)
    ),
    *pairs(f"lib.smf.glm('count ~ x + a', counted, {FAMILY}Poisson()).fit(scale=2.5, tol=1e-13)", "exact(count ~ x + a, poisson, counted)", SCALED),
    *pairs("lib.smf.glm('y ~ x + a', counted).fit(scale=2.5)", "exact(y ~ x + a, gaussian, counted)", SCALED),
    *(
        case
        for link in ("logit", "probit")
        for case in pairs(ZIP.format(link, ""), f"inflated(link = {link!r})", [
            ("bp.tidy({}).iloc[:, 2:]", "tests(do.call(rbind, coef(summary({}))))"),
            ("bp.glance({})[['logLik', 'AIC', 'df.residual']]", "with(list(m = {}), tibble(logLik = c(logLik(m)), AIC = AIC(m), df.residual = m$df.residual))"),
            ("bp.augment({}).iloc[:, -2:]", "with(list(m = {}), tibble(.fitted = fitted(m), .resid = resid(m, 'response')))"),
        ], 1e-4)
    ),
    Case(f"bp.tidy({ZIP.format('logit', ROBUST)}).iloc[:, 2:]", "tests(lmtest::coeftest(inflated(), sandwich::sandwich, df = Inf))", 1e-4),
    # betareg's errors come from the expected information, and statsmodels' from the observed.
    *pairs(BETA, "betareg::betareg(I(z/5) ~ x + a | 1, trial)", [
        ("bp.tidy({})", "tidy({})[1:3]"), GLANCE, ("bp.augment({})", "added(augment({}))"),
        ("bp.augment({}, type_residuals='pearson')", "added(augment({}, type.residuals = 'pearson'))"),
    ], 1e-5, True),
    *(
        case
        for formula, family in [("count ~ x + a", "Poisson"), ("y ~ x + a", "Gaussian"), ("won ~ x", "Binomial")]
        for case in pairs(GEE.format(formula, family), GEEGLM.format(formula, family.lower()), [GLANCE, ("bp.tidy({}).iloc[:, :3]", "tidy({})[1:3]")])
    ),
    *(
        case
        for response, family in [("y", "Gaussian"), ("count", "Poisson")]
        for case in pairs(GAM.format(response, family), f"spline({response} ~ x + B, family = {family.lower()})", [
            ("bp.tidy({}, parametric=True).iloc[:, :4]", "tidy({}, parametric = TRUE)[1:2, 1:4]"),
            ("bp.tidy({})", "tibble(edf = sum({}$edf[-(1:2)]))"),
            GLANCE,
            ("bp.augment({})", "with(list(m = {}), tibble(.fitted = c(predict(m)), .se.fit = c(predict(m, se.fit = TRUE)$se.fit), .resid = resid(m), .hat = m$hat, .cooksd = cooks.distance(m)))"),
        ], 1e-6, True)
    ),
    Case("bp.glance(lib.smf.gee('count ~ x', 'id', visits, weights=visits.w, family=lib.sm.families.Poisson()).fit())", "with(geepack::geeglm(count ~ x, poisson, visits, weights = w, id = id), tibble(gamma = geese$gamma))", 1e-6, True),
    Case("bp.tidy(lib.sm.stats.AnovaRM(visits, 'y', 'id', ['a', 'b']).fit())", "tidy(aov(y ~ a * b + Error(factor(id) / (a * b)), visits)) |> mutate(num.df = df, den.df = lead(df)) |> filter(term != 'Residuals') |> select(term, num.df, den.df, statistic, p.value)"),
    *(
        Case(f"bp.tidy({MANOVA}, test={test!r})", f"tidy(manova(cbind(y, cost, z) ~ x * a + b, trial), test = {test!r})")
        for test in ("Pillai", "Wilks", "Hotelling-Lawley", "Roy")
    ),
    Case("bp.tidy(lib.sm.MANOVA.from_formula('y + cost ~ C(k)', trial).mv_test(), test='Wilks')[1:]", "tidy(manova(cbind(y, cost) ~ factor(k), trial), test = 'Wilks')[1, ]"),
    Case(f"bp.tidy({OLS}.wald_test_terms(scalar=True)).drop(columns='df.residual')", "tidy(car::Anova(lm(y ~ factor(k) + x, trial), type = 3))[1:3, -2]"),
    Case(f"bp.tidy({OLS}.t_test_pairwise('C(k)', 'holm'))", "tidy(emmeans::contrast(emmeans::emmeans(lm(y ~ x + factor(k), trial), 'k'), 'revpairwise', adjust = 'holm'))[c(1, 2, 4, 3, 5, 6), ] |> transmute(contrast = gsub('[k ]', '', contrast), null.value, estimate, std.error, statistic, adj.p.value)", 1e-8, True),
    Case("bp.tidy(lib.smf.glsar('y ~ x', waves, rho=[0.4]).fit()).iloc[:, 1:]", "tidy(lm(y ~ 0 + one + x, whitened))[-1]"),
    Case("bp.glance(lib.smf.glsar('y ~ x', waves, rho=[0.4]).fit())", "select(glance(lm(y ~ 0 + one + x, whitened)), sigma, df:BIC, df.residual, nobs)"),
    Case("bp.tidy(lib.sm.tsa.AutoReg(waves.y, 2).fit()).iloc[:, 1:3]", "with(ar.ols(waves$y, FALSE, 2, demean = FALSE, intercept = TRUE), tibble(estimate = c(ar, x.intercept), std.error = c(asy.se.coef$ar, asy.se.coef$x.mean)))"),
    Case("bp.glance(lib.sm.tsa.AutoReg(waves.y, 2).fit())", "select(glance(lm(y ~ y.l1 + y.l2, steps)), logLik:BIC, nobs)", 1e-8, True),
    Case("bp.augment(lib.sm.tsa.AutoReg(waves.y, 2).fit())", "tibble(.resid = c(ar.ols(waves$y, FALSE, 2, demean = FALSE, intercept = TRUE)$resid))", 1e-8, True),
    # The vars package fits each equation with `lm`, and its constant comes last.
    Case(f"bp.tidy({VAR})", "tidy(lm(cbind(y, x) ~ 0 + ., mutate(steps, const = 1))) |> rename(group = response)"),
    Case(f"bp.augment({VAR})[2:]", "as_tibble(resid(lm(cbind(y, x) ~ ., steps))) |> rename_with(~ paste0('.resid_', .x))", 1e-8, True),
    Case(f"bp.glance({HOLT})", "tibble(deviance = winters$SSE, nobs = nrow(fitted(winters)))", 1e-8, True),
    Case(f"bp.augment({HOLT})", "tibble(.fitted = c(fitted(winters)[, 1]), .resid = c(resid(winters)))", 1e-8, True),
    Case(f"bp.tidy({HOLT})[:2]", "tibble(term = c('alpha', 'beta'), estimate = c(winters$alpha, winters$beta))"),
    Case("bp.tidy(lib.sm.tsa.ARIMA(waves.y, order=(1, 0, 0)).fit().get_forecast(3), conf_level=0.8)", "with(forecast::forecast(arima(waves$y, c(1, 0, 0), method = 'ML'), 3, 80), tibble(time = 40:42, estimate = c(mean), std.error = c(upper - mean) / qnorm(0.9), conf.low = c(lower), conf.high = c(upper)))", 1e-3),
    Case(f"bp.tidy({OLS}.get_prediction(later), interval='prediction')", "augment(lm(y ~ x + factor(k), trial), newdata = later, interval = 'prediction') |> select(estimate = .fitted, conf.low = .lower, conf.high = .upper)", 1e-8, True),
    Case("bp.tidy(lib.smf.logit('won ~ x', trial).fit(disp=0).get_prediction(later))", "augment(exact(won ~ x, binomial, trial), newdata = later, se_fit = TRUE, type.predict = 'response') |> select(estimate = .fitted, std.error = .se.fit)", 1e-6, True),
]  # fmt: skip
