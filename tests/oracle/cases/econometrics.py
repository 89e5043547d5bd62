"""linearmodels against plm and AER, and pyfixest against fixest."""

from tests.oracle import Case
from tests.oracle.data import trial

MODULES = {"lib": "tests.foreign.optional"}
R_SETUP = """
suppressMessages({library(plm); library(fixest); library(AER)})
added <- function(table) select(table, starts_with("."))
panel <- function(formula, ...) plm(formula, firms, index = c("firm", "year"), ...)
"""


def firms():
    """Ten firms over six years, in the order into which plm sorts them."""
    frame = trial()
    frame = frame.assign(firm=frame.index // 6, year=frame.index % 6)
    return frame.assign(y=frame["y"] + frame["firm"] % 3)


DATA = {"firms": firms}
PANEL = "firms.set_index(['firm', 'year'])"


def panel(name, terms, r):
    python = f"lib.linearmodels.{name}.from_formula('y ~ x + np.log(z) {terms}', {PANEL}).fit()"
    return python, f"panel(y ~ x + log(z), {r})"


WITHIN = panel("PanelOLS", "+ EntityEffects", "model = 'within'")
PANELS = [
    WITHIN,
    panel("PanelOLS", "+ EntityEffects + TimeEffects", "model = 'within', effect = 'twoways'"),
    panel("PooledOLS", "+ 1", "model = 'pooling'"),
    panel("BetweenOLS", "+ 1", "model = 'between'"),
]
DIFFERENCED = panel("FirstDifferenceOLS", "", "")[0], "panel(y ~ x + log(z) - 1, model = 'fd')"
RANDOM = panel("RandomEffects", "+ 1", "model = 'random'")
TWO_STAGE = (
    "lib.linearmodels.IV2SLS.from_formula('y ~ 1 + a + [cost ~ x + z]', trial).fit(cov_type='unadjusted', debiased=True)",
    "ivreg(y ~ a + cost | a + x + z, data = trial)",
)
WEIGHTED = (
    "lib.linearmodels.IV2SLS.from_formula('y ~ 1 + a + [cost ~ x + z]', trial, weights=trial.w).fit(cov_type='unadjusted', debiased=True)",
    "ivreg(y ~ a + cost | a + x + z, data = trial, weights = w / mean(w))",
)
ROBUST = "lib.linearmodels.IV2SLS.from_formula('y ~ 1 + x + a', trial).fit(debiased=True)"

FEOLS = [
    ("lib.pyfixest.feols('y ~ x + a', trial, vcov='iid')", "feols(y ~ x + a, trial, vcov = 'iid')"),
    ("lib.pyfixest.feols('y ~ x + C(k) | g', trial, vcov='iid', weights='w')", "feols(y ~ x + factor(k) | g, trial, vcov = 'iid', weights = ~w)"),
    ("lib.pyfixest.feols('y ~ x | firm + year', firms, vcov={'CRV1': 'firm'})", "feols(y ~ x | firm + year, firms, vcov = ~firm)"),
]  # fmt: skip
GLMS = [
    ("lib.pyfixest.fepois('count ~ x | g', trial, vcov='iid', iwls_tol=1e-12)", "feglm(count ~ x | g, trial, poisson, vcov = 'iid', glm.tol = 1e-12)"),
    *(
        (f"lib.pyfixest.feglm('won ~ x + z', trial, family='{link}', vcov='iid', iwls_tol=1e-14)", f"feglm(won ~ x + z, trial, binomial('{link}'), vcov = 'iid', glm.tol = 1e-12)")
        for link in ("logit", "probit")
    ),
]  # fmt: skip
GAUSSIAN = (
    "lib.pyfixest.feglm('y ~ x + z', trial, family='gaussian')",
    "feglm(y ~ x + z, trial, gaussian)",
)
INSTRUMENTED = (
    "lib.pyfixest.feols('y ~ z | g | cost ~ x', trial, vcov='iid')",
    "feols(y ~ z | g | cost ~ x, trial, vcov = 'iid')",
)
WEIGHTED_IV = "lib.pyfixest.feols('y ~ z | cost ~ x + k', trial, weights='w')"

CASES = [
    *(Case(f"bp.{verb}({py})", f"{verb}({r})") for py, r in [*PANELS, TWO_STAGE, WEIGHTED] for verb in ("tidy", "glance")),
    Case(f"bp.tidy({DIFFERENCED[0]})", f"tidy({DIFFERENCED[1]})"),
    # Without an intercept, plm's R squared is a squared correlation.
    Case(f"bp.glance({DIFFERENCED[0]})", f"glance({DIFFERENCED[1]}) |> select(statistic:nobs)", only_r_columns=True),
    Case(f"bp.tidy({RANDOM[0]})[['term', 'estimate', 'std.error']]", f"tidy({RANDOM[1]})[1:3]"),
    Case(f"bp.glance({RANDOM[0]})", f"glance({RANDOM[1]}) |> select(-statistic, -p.value)", only_r_columns=True),
    *(Case(f"bp.augment({py}, {PANEL})", f"added(augment({r}))", only_r_columns=True) for py, r in PANELS[:3]),
    Case(f"bp.tidy({TWO_STAGE[0]}, conf_int=True, conf_level=0.9)", f"tidy(coeftest({TWO_STAGE[1]}), conf.int = TRUE, conf.level = 0.9)"),
    Case(f"bp.glance({TWO_STAGE[0]}, diagnostics=True)", f"glance({TWO_STAGE[1]}, diagnostics = TRUE)"),
    *(Case(f"bp.augment({py}, trial)", f"added(augment({r}, trial))", only_r_columns=True) for py, r in (TWO_STAGE, WEIGHTED)),
    Case(f"bp.tidy({ROBUST})", "tidy(lmtest::coeftest(lm(y ~ x + a, trial), sandwich::vcovHC, type = 'HC1'))"),
    *(Case(f"bp.tidy({py}, conf_int=True)", f"tidy({r}, conf.int = TRUE)") for py, r in FEOLS),
    # Each takes its covariance from the weights of its own last step.
    *(Case(f"bp.tidy({py}, conf_int=True)", f"tidy({r}, conf.int = TRUE)", 1e-5) for py, r in GLMS),
    *(Case(f"bp.glance({py})", f"glance({r})", 1e-6) for py, r in [*FEOLS[::2], *GLMS, INSTRUMENTED]),
    # fixest's likelihood ignores weights, and that of its Gaussian GLM is too low by 1.
    Case(f"bp.glance({FEOLS[1][0]})", f"glance({FEOLS[1][1]}) |> select(r.squared:nobs)", only_r_columns=True),
    Case(f"bp.glance({FEOLS[1][0]})", "glance(lm(y ~ x + factor(k) + g, trial, weights = w))['logLik']", only_r_columns=True),
    Case(f"bp.glance({GAUSSIAN[0]})", f"glance({GAUSSIAN[1]}) |> select(nobs, AIC)", only_r_columns=True),
    # With weights, fixest's R squared for an IV fit compares an unweighted sum with a weighted one.
    Case(f"bp.glance({WEIGHTED_IV})", "glance(lm(y ~ z + fitted(lm(cost ~ z + x + k, trial, weights = w)), trial, weights = w))[1:2]", only_r_columns=True),
    Case(f"bp.augment({INSTRUMENTED[0]}, trial)", f"augment({INSTRUMENTED[1]}, trial) |> transmute(.fitted = y - .resid, .resid)", 1e-6, True),
    *(Case(f"bp.augment({py}, trial)", f"added(augment({r}, trial))", 1e-6, True) for py, r in [*FEOLS[:2], *GLMS, GAUSSIAN]),
    *(Case(f"bp.augment({py}, newdata=later, type_predict='response')", f"added(augment({r}, newdata = later, type.predict = 'response'))", 1e-6, True) for py, r in FEOLS[:2] + GLMS),
    Case(f"bp.augment({GLMS[1][0]}, trial, type_predict='prob')", f"tibble(.pred_class = 1 * (fitted({GLMS[1][1]}) > 0.5), .pred_0 = 1 - fitted({GLMS[1][1]}), .pred_1 = 1 - .pred_0)", 1e-6, True),
]  # fmt: skip
