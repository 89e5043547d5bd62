"""`lmer` and `glmer` against lme4, lmerTest, broom.mixed and car."""

import numpy as np
import pandas as pd

from tests.oracle import Case


def school():
    """Unbalanced pupils in classes in schools, crossed with raters."""
    random = np.random.RandomState(7)
    rows = 240
    schools, rooms, raters = (random.randint(count, size=rows) for count in (12, 3, 7))
    x, z = random.normal(size=(2, rows))
    arm, sex = random.randint(3, size=rows), random.randint(2, size=rows)

    def effect(codes, spread):
        return spread * random.normal(size=codes.max() + 1)[codes]

    eta = 0.5 * x + 0.3 * arm - 0.2 * arm * sex + effect(schools, 0.8) + effect(raters, 0.5)
    eta += x * effect(schools, 0.6) + effect(3 * schools + rooms, 0.5) + z * effect(raters, 0.5)
    eta += effect(2 * schools + sex, 0.5)
    w, trials = random.uniform(0.5, 3, rows), random.randint(1, 9, rows)
    chance = 1 / (1 + np.exp(-eta))
    return pd.DataFrame(
        {
            "y": 10 + eta + random.normal(size=rows) * 0.7,
            "passed": np.where(random.rand(rows) < chance, "yes", "no"),
            "wins": random.binomial(trials, chance),
            "trials": trials,
            "count": random.poisson(w * np.exp(eta / 2)),
            "x": x,
            "z": z,
            "gappy": np.where(random.rand(rows) < 0.1, np.nan, z),
            "w": w,
            "arm": np.array(["control", "low", "max"])[arm],
            "sex": np.array(["f", "m"])[sex],
            "school": 5 * schools + 1,
            "room": np.array(["a", "b", "c"])[rooms],
            "rater": pd.Categorical.from_codes(raters, list("gfedcba")),
            "noise": np.arange(rows) % 4,
            "id": np.arange(rows),
        }
    )


def visitors():
    return school().head(6).assign(school=[1, 6, 999, 11, 998, 1])


DATA = {"school": school, "visitors": visitors}
R_SETUP = """
suppressMessages({library(lmerTest); library(broom.mixed)})
fits <- list()
once <- function(call) {
  key <- deparse1(call)
  if (is.null(fits[[key]])) fits[[key]] <<- eval(call, globalenv())
  fits[[key]]
}
successes <- function(draws) lapply(draws, function(both) both[, 1])
L <- function(formula, ...) {
  call <- match.call()
  call[[1]] <- quote(lmerTest::lmer)
  call$data <- quote(school)
  call$control <- lmerControl("bobyqa", optCtrl = list(rhoend = 1e-11))
  once(call)
}
G <- function(formula, ...) {
  call <- match.call()
  call[[1]] <- quote(lme4::glmer)
  call$data <- quote(school)
  call$control <- glmerControl("bobyqa", tolPwrss = 1e-13, optCtrl = list(rhoend = 1e-10))
  once(call)
}
# lme4's inner search stops too early for the Hessian of a weighted fit, so this one is by hand.
weighted_errors <- function(fit) {
  deviance <- function(p) sum(sapply(split(school, school$school), function(g) {
    u <- 0
    for (step in 1:50) {
      mu <- exp(p[2] + p[3] * g$x + p[1] * u)
      bend <- 1 + p[1]^2 * sum(g$w * mu)
      u <- u + max(-0.5, min(0.5, (p[1] * sum(g$w * (g$count - mu)) - u) / bend))
    }
    u^2 + log(bend) - 2 * sum(g$w * dpois(g$count, mu, log = TRUE))
  }))
  hessian <- numDeriv::hessian(deviance, c(getME(fit, "theta"), fixef(fit)))
  tibble(estimate = unname(fixef(fit)), std.error = sqrt(2 * diag(solve(hessian)))[-1])
}
"""


def linear(formula, ours="", theirs=""):
    return f"bp.lmer('{formula}', school{ours})", f"L({formula}{theirs})"


def generalized(formula, family, link=None, ours="", theirs=""):
    chosen = f", link='{link}'" if link else ""
    return (
        f"bp.glmer('{formula}', school, family='{family}'{chosen}{ours})",
        f"G({formula}, family = {family}({repr(link) if link else ''}){theirs})",
    )


def case(fit, python, r, rtol=2e-5, only_r_columns=False):
    return Case(python.replace("FIT", fit[0]), r.replace("FIT", fit[1]), rtol, only_r_columns)


SLOPES = linear("y ~ x + arm + (x | school)")
NESTED = linear("y ~ x + (1 | school/room)")
MANY = linear("y ~ x + z + (1 | school:room) + (x | school) + (z | rater)")
APART = linear("y ~ x + (x || school) + (1 | school:room)", ", reml=False", ", REML = FALSE")
WEIGHTED = linear(
    "y ~ poly(x, 2) + gappy + offset(z) + (1 | rater) + (1 | school)",
    ", weights='w', subset='trials > 1'",
    ", weights = w, subset = trials > 1",
)
BY_SEX = linear("y ~ arm * sex + I(x^2) + (0 + sex | school)")
FACTORIAL = linear("y ~ arm * sex * x + (1 | school) + (1 | rater)")
SUMMED = linear(
    "y ~ arm * sex + (1 | school)",
    ", contrasts={'arm': 'sum'}",
    ", contrasts = list(arm = 'contr.sum')",
)
CURVED = linear("y ~ arm * sex * poly(x, 2) + sex * scale(z) + (1 | school)")
ALIASED = linear("y ~ x + I(2 * x) + arm + (1 | school)")
SINGULAR = linear("y ~ x + (1 | school) + (1 | noise)")
BINARY = generalized("factor(passed) ~ x + arm + (1 | school) + (1 | rater)", "binomial")
WINS = generalized("cbind(wins, trials - wins) ~ x + arm * sex + (x | school)", "binomial")
COUNTS = generalized("count ~ x + offset(log(w)) + (1 | school)", "poisson")
OTHERS = [
    generalized("cbind(wins, trials - wins) ~ x + (1 | school/room)", "binomial", "probit"),
    generalized(
        "wins/trials ~ x + (1 | school)",
        "binomial",
        "cloglog",
        ", weights='trials'",
        ", weights = trials",
    ),
    generalized("count ~ x + (1 | id) + (1 | school)", "poisson"),
]
QUADRATURE = [
    generalized("count ~ x + (1 | school)", "poisson", None, ", n_agq=7", ", nAGQ = 7"),
    generalized(
        "factor(passed) ~ x + (1 | school:room)", "binomial", "probit", ", n_agq=4", ", nAGQ = 4"
    ),
    generalized("count ~ x + (1 | school:room)", "poisson", "sqrt", ", n_agq=15", ", nAGQ = 15"),
]
TIDY = "FIT.tidy(conf_int=True)", "tidy(FIT, conf.int = TRUE)"
GLANCE = "FIT.glance()", "glance(FIT)"
PROFILE = (
    "FIT.tidy(conf_int=True, conf_method='profile')",
    "tidy(FIT, conf.int = TRUE, conf.method = 'profile')",
)
LINEAR = [SLOPES, NESTED, MANY, APART, WEIGHTED, BY_SEX]
GENERALIZED = [BINARY, WINS, COUNTS, *OTHERS]

CASES = [
    *(case(fit, *verb) for fit in [*LINEAR, SINGULAR] for verb in (TIDY, GLANCE)),
    *(case(fit, *verb, 2e-4) for fit in GENERALIZED for verb in (TIDY, GLANCE)),
    *(case(fit, *TIDY, 2e-4) for fit in QUADRATURE),
    case(
        generalized("count ~ x + (1 | school)", "poisson", None, ", weights='w'", ", weights = w"),
        "FIT.tidy(effects='fixed')[['estimate', 'std.error']]",
        "weighted_errors(FIT)",
        1e-5,
    ),
    *(
        case(
            fit,
            "FIT.tidy(effects='ran_vals', conf_int=True)",
            "tidy(FIT, 'ran_vals', conf.int = TRUE)",
        )
        for fit in (MANY, APART, NESTED, BINARY)
    ),
    *(
        case(fit, "FIT.tidy(effects='ran_coefs')", "tidy(FIT, 'ran_coefs')")
        for fit in (SLOPES, BY_SEX)
    ),
    case(MANY, "FIT.tidy(effects='ran_pars', scales='vcov')", "tidy(FIT, 'ran_pars', 'vcov')"),
    case(
        WINS,
        "FIT.tidy(effects='fixed', conf_int=True, conf_level=0.9, exponentiate=True)",
        "tidy(FIT, 'fixed', conf.int = TRUE, conf.level = 0.9, exponentiate = TRUE)",
        2e-4,
    ),
    # R reads its limits off a spline through the profile. tests/mixed checks ours exactly.
    *(case(fit, *PROFILE, 5e-3) for fit in (SLOPES, NESTED, COUNTS)),
    case(
        SLOPES,
        "FIT.conf_int(conf_method='profile')",
        "setNames(as.data.frame(confint(FIT, 'beta_')), c('conf.low', 'conf.high'))",
        2e-4,
    ),
    *(
        case(fit, "FIT.augment()", "select(augment(FIT), .fitted:.fixed)", only_r_columns=True)
        for fit in (MANY, APART)
    ),
    case(
        WEIGHTED,
        "FIT.augment()",
        "(\\(m) tibble(.fitted = fitted(m), .resid = resid(m), .hat = hatvalues(m), "
        ".cooksd = cooks.distance(m)))(FIT)",
        only_r_columns=True,
    ),
    *(
        case(
            WINS, f"FIT.residuals(type='{kind}').to_frame('r')", f"tibble(r = resid(FIT, '{kind}'))"
        )
        for kind in ("deviance", "pearson")
    ),
    *(
        case(
            fit,
            f"FIT.predict(visitors, {ours}).to_frame('p')",
            f"tibble(p = predict(FIT, visitors, {r}))",
        )
        for fit, ours, r in [
            (MANY, "allow_new_levels=True", "allow.new.levels = TRUE"),
            (MANY, "re_form='~0'", "re.form = NA"),
            (MANY, "re_form='~ (z | rater)'", "re.form = ~ (z | rater)"),
            (BY_SEX, "allow_new_levels=True", "allow.new.levels = TRUE"),
            (COUNTS, "re_form='~0', type='response'", "re.form = NA, type = 'response'"),
        ]
    ),
    *(
        case(fit, f"bp.anova(FIT, type={kind}).tidy()", f"tidy(anova(FIT, type = {kind}))")
        for fit in (FACTORIAL, SUMMED, WEIGHTED, CURVED, ALIASED)
        for kind in (1, 2, 3)
    ),
    case(linear("y ~ arm + (sex | school)"), "bp.anova(FIT).tidy()", "tidy(anova(FIT))"),
    case(
        linear(
            "y ~ arm * sex + (1 | school)",
            ', subset=\'arm != "low" | sex == "f"\'',
            ", subset = arm != 'low' | sex == 'f'",
        ),
        "bp.anova(FIT).tidy()",
        "tidy(anova(FIT))",
    ),
    *(
        case(fit, "FIT.simulate(2, seed=3)", f"{answer}(simulate(FIT, 2, seed = 3))")
        for fit, answer in [(MANY, ""), (APART, ""), (QUADRATURE[0], ""), (WINS, "successes")]
    ),
    case(
        NESTED,
        "FIT.tidy(conf_int=True, conf_method='boot', nsim=60, seed=1).filter(like='conf')",
        "{set.seed(1); limits <- confint(FIT, method = 'boot', nsim = 60)[c(4, 5, 1:3), ]; "
        "tibble(conf.low = limits[, 1], conf.high = limits[, 2])}",
        2e-4,
    ),
    case(
        FACTORIAL,
        "bp.emmeans(FIT, '~ arm | sex').tidy()",
        "tidy(emmeans::emmeans(FIT, ~ arm | sex, lmer.df = 'satterthwaite'))",
    ),
    *(
        case(
            fit,
            "bp.avg_slopes(FIT).tidy().query('term == \"x\"')",
            "tidy(marginaleffects::avg_slopes(FIT, variables = 'x'))[c('estimate', 'std.error')]",
            2e-4,
            only_r_columns=True,
        )
        for fit in (SLOPES, BINARY)
    ),
    case(WINS, "bp.anova(FIT).tidy()", "tidy(anova(FIT))"),
    case(WINS, "bp.anova(FIT, type=2).tidy()", "tidy(car::Anova(FIT))", 2e-4),
    *(
        Case(
            f"bp.anova({large[0]}, {small[0]}).tidy().drop(columns='term')",
            f"{{a <- {large[1]}; b <- {small[1]}; select(tidy(anova(a, b)), -term)}}",
            1e-6,
        )
        for large, small in [
            (MANY, NESTED),
            (NESTED, ("bp.lm('y ~ x', school)", "lm(y ~ x, school)")),
            (
                OTHERS[2],
                (
                    "bp.glm('count ~ x', school, family='poisson')",
                    "glm(count ~ x, poisson, school)",
                ),
            ),
        ]
    ),
]
