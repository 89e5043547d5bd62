import numpy as np
import pandas as pd

from tests.oracle import Case
from tests.oracle.data import trial

MODULES = {"lib": "tests.foreign.optional", "by": "tests.foreign.engines"}
R_SETUP = """
library(survival)
library(broom.mixed)
added <- function(table) select(table, starts_with("."))
exact <- function(...) { call <- match.call(); call[[1]] <- quote(glm); call$epsilon <- 1e-15
  call$maxit <- 200; eval.parent(call) }
wald <- function(fit) bind_cols(tidy(fit), setNames(as.data.frame(confint.default(fit)), c("conf.low", "conf.high")))
robust <- function(fit, ...) lmtest::coeftest(fit, sandwich::vcovHC(fit, "HC3"), ...)
"""


def small():
    frame = trial(30)
    return frame.assign(
        w0=frame["w"].where(np.arange(30) % 7 != 2, 0),
        twice=2 * frame["x"] - frame["z"],
        misses=frame["trials"] - frame["hits"],
        share=frame["hits"] / frame["trials"],
        time=(frame["cost"] * 2).round() + 2,
        spare=pd.Categorical(frame["a"], ["none", "p", "q", "never", "r"]),
    )


def panel():
    random, unit = np.random.RandomState(3), np.arange(48) // 6
    frame = trial(48).assign(unit=[f"u{i}" for i in unit], half=["s", "t"] * 24)
    slopes, inner = random.normal(size=(2, 8)), random.normal(size=16)
    return frame.assign(
        y=frame["y"] + 2 * slopes[0, unit] + slopes[1, unit] * frame["x"],
        nested=frame["y"] + 2 * slopes[0, unit] + inner[2 * unit + np.arange(48) % 2],
    )


def seasons():
    noise = np.random.RandomState(4).normal(size=41)
    wave = np.tile([2.0, 0, -1, -1], 10)
    return pd.DataFrame({"y": 20 + wave + noise[1:] + 0.6 * noise[:-1], "x": trial(40)["x"]})


DATA = {"small": small, "panel": panel, "seasons": seasons}
ENGINES = ("by.patsy", "by.formulaic")
CALLS = {
    "tidy": ("bp.tidy({})", "tidy({})"),
    "limits": ("bp.tidy({}, conf_int=True, conf_level=0.9)", "tidy({}, conf.int = TRUE, conf.level = 0.9)"),
    "wald": ("bp.tidy({}, conf_int=True)", "wald({})"),
    "estimates": ("bp.tidy({})[['term', 'estimate']]", "tidy({})[c('term', 'estimate')]"),
    "glance": ("bp.glance({})", "glance({})"),
    "augment": ("bp.augment({})", "augment({})"),
    "added": (r"bp.augment({}).filter(regex='^\\.')", "added(augment({}))"),
    "se": (r"bp.augment({}, se_fit=True).filter(regex='^\\.')", "added(augment({}, se_fit = TRUE))"),
    "new": (r"bp.augment({}, newdata=later, se_fit=True).filter(regex='^\\.')", "added(augment({}, newdata = later, se_fit = TRUE))"),
    "predict": (r"bp.augment({}, newdata=later).filter(regex='^\\.')", "added(augment({}, newdata = later))"),
    "bands": (r"bp.augment({}, newdata=later, interval='prediction').filter(regex='^\\.')", "added(augment({}, newdata = later, interval = 'prediction'))"),
    "response": (r"bp.augment({}, se_fit=True, type_predict='response', type_residuals='pearson').filter(regex='^\\.')", "added(augment({}, se_fit = TRUE, type.predict = 'response', type.residuals = 'pearson'))"),
    "anova": ("bp.tidy(bp.anova({}))", "tidy(anova({}))"),
    "type2": ("bp.tidy(bp.anova({}, type=2))", "tidy(car::Anova({}))"),
}  # fmt: skip


def cases(python, r, calls, rtol=1e-8):
    """A fit that starts with `smf` is made under each engine."""
    fits = [e + python[3:] for e in ENGINES] if python.startswith("smf.") else [python]
    return [
        Case(CALLS[call][0].format(fit), CALLS[call][1].format(r), rtol)
        for fit in fits
        for call in calls.split()
    ]


def ols(formula, calls, r=None):
    return cases(f"smf.ols({formula!r}, small).fit()", f"lm({r or formula}, small)", calls)


def glm(formula, family, r, calls, options="", rtol=1e-6):
    python = f"smf.glm({formula!r}, small, family=lib.sm.families.{family}{options}).fit(tol=1e-13)"
    return cases(python, f"exact({r}, data = small)", calls, rtol)


def coxph(options, r, calls=("tidy", "glance", "augment")):
    python, r = (
        f"lib.smf.phreg('time ~ x + a', small, status='won', {options})",
        f"coxph({r}, small",
    )
    python += ".fit(groups=small.trials)" if "cluster" in r else ".fit()"
    r += ")" if "efron" in options else ", ties = 'breslow')"
    pairs = {
        "tidy": (f"bp.tidy({python}, conf_int=True, exponentiate=True)", f"tidy({r}, conf.int = TRUE, exponentiate = TRUE)"),
        "glance": (f"bp.glance({python})", f"select(glance({r}), -contains('concordance'), -contains('robust')) |> mutate(statistic.wald = {r}$wald.test)"),
        "augment": (f"bp.augment({python}, small)", f"added(augment({r}, small))"),
        "new": (f"bp.augment({python}, newdata=later, type_predict='risk')", f"added(augment({r}, newdata = later, type.predict = 'risk'))"),
    }  # fmt: skip
    return [Case(*pairs[call], 1e-6, only_r_columns=True) for call in calls]


LINKS = "lib.sm.families.links"
NB = "smf.negativebinomial('count ~ x + a', small).fit(disp=0, method='bfgs', gtol=1e-9, maxiter=500)"
MNLOGIT = "lib.smf.mnlogit('k ~ x + b', trial).fit(disp=0)"
MULTINOM = "nnet::multinom(factor(k) ~ x + b, trial, trace = FALSE, reltol = 1e-15, maxit = 1000)"
ORDERED = "by.{}.make(lib.ordinal.OrderedModel.from_formula, 'o ~ x + a', small, distr='logit').fit(method='bfgs', gtol=1e-8, disp=0)"
POLR = "MASS::polr(o ~ x + a, small, Hess = TRUE, control = list(reltol = 1e-15))"
RLM = "smf.rlm('y ~ x + a', small).fit(tol=1e-12)"
MIXED = [
    ("'y ~ x + a', panel, groups='unit'", "", "y ~ x + a + (1 | unit), panel"),
    ("'y ~ x', panel, groups='unit', re_formula='~x'", "reml=False, ", "y ~ x + (x | unit), panel, REML = FALSE"),
]  # fmt: skip
NESTED = "lib.smf.mixedlm('nested ~ x', panel, groups='unit', re_formula='1', vc_formula={'half': '0 + half'}).fit(method='bfgs', gtol=1e-9)"
ARIMAS = [
    ("ARIMA(seasons.y, seasons[['x']], order=(1, 0, 1), seasonal_order=(1, 0, 0, 4)).fit(cov_type='approx', method_kwargs={'pgtol': 1e-9, 'factr': 10, 'maxiter': 500})", "arima(seasons$y, c(1, 0, 1), list(order = c(1, 0, 0), period = 4), seasons['x'], method = 'ML', optim.control = list(reltol = 1e-14))"),
    ("SARIMAX(seasons.y, order=(1, 1, 0)).fit(cov_type='approx', disp=0)", "arima(seasons$y, c(1, 1, 0), method = 'ML')"),
]  # fmt: skip

CASES = [
    *ols("y ~ x + a + gappy", "limits glance augment se new bands anova"),
    *ols("y ~ x * a + z", "tidy anova type2"),
    *ols("y ~ x + a + b + b:x + b:a", "tidy anova"),
    *ols("y ~ (a + b):x + x", "glance"),
    *ols("y ~ (z + a + b)**2", "tidy", "y ~ (z + a + b)^2"),
    *ols("y ~ g * a", "tidy"),
    *ols("y ~ a / x", "tidy anova"),
    *ols("np.log(y) ~ I(x ** 2) + C(k) + v", "tidy augment new anova", "log(y) ~ I(x^2) + factor(k) + v"),
    *ols("y ~ a + a:np.log(z)", "tidy augment", "y ~ a + a:log(z)"),
    *cases("smf.ols('y ~ x * C(a, Sum)', small).fit()", "lm(y ~ x * factor(a), small, contrasts = list(`factor(a)` = contr.sum))", "tidy new"),
    *ols("y ~ 0 + x", "tidy glance added"),
    *ols("y ~ 0 + a + x", "tidy glance anova"),
    *ols("y ~ 1", "tidy glance augment"),
    *ols("y ~ x + z + twice + a", "limits glance added anova"),
    *ols("y ~ x * spare", "tidy glance added anova"),
    *ols("y ~ x + bs(z, df=4)", "tidy anova", "y ~ x + bs(z, df = 4)"),
    *cases("smf.wls('y ~ x + a + gappy', small, weights=small.w).fit()", "lm(y ~ x + a + gappy, small, weights = w)", "limits glance augment new anova"),
    *cases("smf.wls('y ~ x + a', small, weights=small.w0).fit()", "lm(y ~ x + a, small, weights = w0)", "limits glance anova"),
    *cases("lib.sm.OLS(small.y, lib.sm.add_constant(small[['x', 'gappy']], prepend=False), missing='drop').fit()", "lm(y ~ x + gappy, small)", "limits glance augment new anova"),
    *cases("lib.sm.OLS(small.y.to_numpy(), small[['x', 'z']].to_numpy()).fit()", "lm(y ~ 0 + x1 + x2, transmute(small, y, x1 = x, x2 = z))", "tidy glance augment"),
    *cases("smf.ols('y ~ x + a', small).fit(cov_type='HC3', use_t=True)", "robust(lm(y ~ x + a, small))", "limits"),
    *cases("lib.smf.ols('y ~ x + a', small).fit(cov_type='HC3')", "robust(lm(y ~ x + a, small), df = Inf)", "limits"),
    *cases("lib.smf.ols('y ~ x + a', small).fit(cov_type='HC3')", "lm(y ~ x + a, small)", "added"),
    *(
        Case(f"bp.tidy(bp.anova({engine}.ols('y ~ x * a * v', trial).fit(), type=3))", "tidy(car::Anova(lm(y ~ x * a * v, trial, contrasts = list(a = contr.sum, v = contr.sum)), type = 3))")
        for engine in ENGINES
    ),
    *(
        Case(f"bp.tidy(bp.anova({first}, lib.smf.ols('y ~ x + C(k) * z', small).fit()))", "tidy(anova(lm(y ~ x, small), lm(y ~ x + factor(k) * z, small)))")
        for first in ("lib.smf.ols('y ~ x', small).fit()", "bp.lm('y ~ x', small)")
    ),
    Case("bp.tidy(lib.sm.stats.anova_lm(lib.smf.ols('y ~ C(k) + x', small).fit()))", "tidy(anova(lm(y ~ factor(k) + x, small)))"),
    Case("bp.tidy(lib.sm.stats.anova_lm(lib.smf.ols('y ~ a * x', small).fit(), typ=2))", "tidy(car::Anova(lm(y ~ a * x, small)))"),
    Case("bp.tidy(lib.sm.stats.anova_lm(lib.smf.ols('y ~ x', small).fit(), lib.smf.ols('y ~ x + a', small).fit())).iloc[:, 1:]", "tidy(anova(lm(y ~ x, small), lm(y ~ x + a, small)))[-1]"),
    # Generalised linear models
    *cases("smf.logit('won ~ x + a + gappy', small).fit(disp=0)", "exact(won ~ x + a + gappy, binomial, small)", "wald glance augment response new anova", 1e-6),
    *cases("smf.probit('won ~ x + a', small).fit(disp=0)", "exact(won ~ x + a, binomial('probit'), small)", "estimates glance added", 1e-6),
    *cases("smf.poisson('count ~ x + a', small, exposure=small.z).fit(disp=0)", "exact(count ~ x + a, poisson, small, offset = log(z))", "wald glance augment new anova", 1e-6),
    *glm("count ~ 0 + x", "Poisson()", "count ~ 0 + x, poisson", "tidy glance"),
    *glm("count ~ x + z + twice", "Poisson()", "count ~ x + z, poisson", "glance added"),
    *glm("count ~ x", "Poisson()", "count ~ x, poisson, weights = k", "tidy glance augment", ", var_weights=small.k"),
    *glm("hits + misses ~ x", "Binomial()", "cbind(hits, misses) ~ x, binomial", "tidy glance se"),
    *glm("share ~ x", f"Binomial({LINKS}.CLogLog())", "share ~ x, binomial('cloglog'), weights = trials", "tidy glance se", ", var_weights=small.trials"),
    *glm("cost ~ x + a", "Gamma()", "cost ~ x + a, Gamma", "estimates glance se anova"),
    *glm("cost ~ x", f"Gamma({LINKS}.Log())", "cost ~ x, Gamma('log'), weights = w", "glance response", ", var_weights=small.w"),
    *glm("cost ~ x", "InverseGaussian()", "cost ~ x, inverse.gaussian", "glance added"),
    *glm("y ~ x", "Gaussian()", "y ~ x, gaussian", "glance added"),
    *glm("cost ~ x", f"Tweedie({LINKS}.Power(0.25), var_power=2)", "cost ~ x, quasi(power(0.25), 'mu^2')", "glance se"),
    *glm("count ~ x", "NegativeBinomial(alpha=0.5)", "count ~ x, MASS::negative.binomial(2)", "estimates glance"),
    *cases("smf.glm('count ~ x', small, family=lib.sm.families.Poisson()).fit(scale='X2', use_t=True, tol=1e-13)", "exact(count ~ x, quasipoisson, small)", "tidy glance se", 1e-6),
    Case(f"bp.tidy(lib.{NB})[['term', 'estimate']]", "tidy(MASS::glm.nb(count ~ x + a, small))[1:2]", 1e-5),
    *cases(NB, "MASS::glm.nb(count ~ x + a, small)", "glance", 1e-5),
    Case(f"bp.augment(lib.{NB})", "broom:::augment.glm(MASS::glm.nb(count ~ x + a, small, control = glm.control(1e-13, 100)))", 1e-5),
    *cases("smf.negativebinomial('count ~ x', small, loglike_method='geometric').fit(disp=0, method='newton')", "exact(count ~ x, MASS::negative.binomial(1), small)", "estimates glance", 1e-6),
    # Other regressions
    Case("bp.tidy(lib.smf.gls('y ~ x + a', small, sigma=0.5 ** abs(np.subtract.outer(range(30), range(30)))).fit()).iloc[:, 1:]", "setNames(data.frame(coef(summary(nlme::gls(y ~ x + a, small, nlme::corAR1(0.5, fixed = TRUE))))), c('estimate', 'std.error', 'statistic', 'p.value'))"),
    Case("bp.glance(lib.smf.gls('y ~ x + a', small, sigma=0.5 ** abs(np.subtract.outer(range(30), range(30)))).fit())", "{fit <- nlme::gls(y ~ x + a, small, nlme::corAR1(0.5, fixed = TRUE), method = 'ML'); tibble(sigma = sigma(update(fit, method = 'REML')), df = 4, logLik = c(logLik(fit)), AIC = AIC(fit), BIC = BIC(fit), df.residual = 26, nobs = nobs(fit))}"),
    *cases(RLM, "MASS::rlm(y ~ x + a, small, acc = 1e-12, maxit = 100)", "estimates glance augment", 1e-3),
    *cases("smf.quantreg('y ~ x + a', small).fit(0.31, p_tol=1e-10)", "quantreg::rq(y ~ x + a, 0.31, small)", "glance augment predict", 1e-4),
    Case(f"bp.tidy({MNLOGIT}, conf_int=True, exponentiate=True)", f"tidy({MULTINOM}, conf.int = TRUE, exponentiate = TRUE)", 1e-5),
    Case(f"bp.glance({MNLOGIT})", f"glance({MULTINOM})"),
    Case(f"bp.augment({MNLOGIT}, newdata=later)", f"tibble(.pred_class = predict({MULTINOM}, later), as_tibble(predict({MULTINOM}, later, 'probs')) |> rename_with(~ paste0('.pred_', .x)))", 1e-5, True),
    *(case for engine in ("patsy", "formulaic") for case in cases(ORDERED.format(engine), POLR, "tidy glance", 1e-4)),
    Case(f"bp.augment({ORDERED.format('patsy')})", f"bind_cols(augment({POLR}), as_tibble(fitted({POLR})) |> rename_with(~ paste0('.pred_', .x)))", 1e-4),
    *(
        Case(python.format(f"lib.smf.mixedlm({model}).fit({how}method='bfgs', gtol=1e-9)"), r.format(f"lme4::lmer({lmer})"), 1e-3, is_part)
        for model, how, lmer in MIXED
        for python, r, is_part in [
            # statsmodels' errors of the fixed effects allow for the estimated variances.
            ("bp.tidy({})", "tidy({})[1:4]", True),
            ("bp.tidy({}, effects='ran_pars', scales='vcov')", "tidy({}, effects = 'ran_pars', scales = 'vcov')", False),
            ("bp.tidy({}, effects='ran_vals', conf_int=True)", "tidy({}, effects = 'ran_vals', conf.int = TRUE)", False),
            ("bp.glance({})", "glance({})", False),
            ("bp.augment({})", "select(augment({}), 1:.fixed)", False),
        ]
    ),
    Case(f"bp.tidy({NESTED})", "tidy(lme4::lmer(nested ~ x + (1 | unit/half), panel))[1:4]", 1e-3, True),
    Case(f"bp.augment({NESTED})", "select(augment(lme4::lmer(nested ~ x + (1 | unit/half), panel)), .fitted:.fixed)", 1e-3, True),
    *coxph("ties='breslow'", "Surv(time, won) ~ x + a", ["tidy", "glance", "augment", "new"]),
    *coxph("ties='efron', offset='z'", "Surv(time, won) ~ x + a + offset(z)", ["tidy", "augment", "new"]),
    *coxph("strata='b'", "Surv(time, won) ~ x + a + strata(b)"),
    *coxph("entry=small.time - small.k", "Surv(time - k - 0.5, time, won) ~ x + a"),
    *coxph("ties='breslow'", "Surv(time, won) ~ x + a + cluster(trials)", ["tidy"]),
    # Time series and comparisons
    *(case for python, r in ARIMAS for case in cases(f"lib.sm.tsa.{python}", r, "tidy glance", 5e-3)),
    *(
        Case(f"bp.augment(lib.sm.tsa.seasonal_decompose(seasons.y, {model!r}, period=4))", f"augment(decompose(ts(seasons$y, frequency = 4), {model!r}))")
        for model in ("additive", "multiplicative")
    ),
    Case("bp.augment(lib.sm.tsa.STL(seasons.y, period=4, seasonal=7, trend=9, low_pass=5).fit(inner_iter=2))", "augment(stl(ts(seasons$y, frequency = 4), 7, 1, 9, 1, 5, 1, 1, 1, 1))"),
    Case("bp.tidy(lib.sm.stats.multicomp.pairwise_tukeyhsd(trial.y, trial.k, 0.1))", "tidy(TukeyHSD(aov(y ~ factor(k), trial), conf.level = 0.9))[-1]", 1e-5),
    Case("bp.tidy(lib.smf.ols('y ~ x + z', small).fit().f_test('x = 1, z = 0'))", "with(car::linearHypothesis(lm(y ~ x + z, small), c('x = 1', 'z = 0'))[2, ], tibble(statistic = F, p.value = `Pr(>F)`, df = Df, df.residual = Res.Df))"),
]  # fmt: skip
