"""anova, drop1, tukey_hsd, vif and robust errors."""

import numpy as np

from tests.oracle import Case, data

DATA = {
    "firms": lambda: data.trial().assign(
        firm=np.arange(60) % 9, twice=lambda d: 2 * d.x, sparse=lambda d: d.w * (d.k > 1)
    )
}
R_SETUP = """
sum_coded <- function(table) {
  old <- options(contrasts = c("contr.sum", "contr.poly"))
  on.exit(options(old))
  table
}
robust <- function(fit, vcov, ...) tidy(lmtest::coeftest(fit, vcov(fit, ...)), conf.int = TRUE)
inflation <- function(fit) {
  v <- car::vif(fit)
  if (!is.matrix(v)) v <- cbind(v, 1, sqrt(v))
  data.frame(term = rownames(v), vif = v[, 1], df = v[, 2], adj.vif = v[, 3])
}
"""


def model(formula, family=None, weights=None):
    """Return the Python call, the R call and the tolerance."""
    ours, theirs = (f", weights='{weights}'", f", weights = {weights}") if weights else ("", "")
    if family is None:
        return f"bp.lm('{formula}', firms{ours})", f"lm({formula}, firms{theirs})", 1e-8
    in_r = f"glm({formula}, {family}, firms{theirs})"
    if family == "negative_binomial":
        in_r = f"MASS::glm.nb({formula}, firms{theirs})"
    return f"bp.glm('{formula}', firms, family='{family}'{ours})", in_r, 1e-6


def cases(python, r, *models):
    return [Case(python.format(ours), r.format(theirs), rtol) for ours, theirs, rtol in models]


def nested(*models, test=None):
    ours, theirs, rtol = zip(*models, strict=True)
    option = [f"test='{test}'"] if test else []
    python, r = (", ".join([*calls, *option]) for calls in (ours, theirs))
    return Case(f"bp.anova({python}).tidy()", f"tidy(anova({r}))", rtol[0])


LINEAR = [
    model("y ~ x * a + gappy", weights="w"),
    model("y ~ a * b * x"),
    model("y ~ 0 + a + poly(x, 2) + offset(z)"),
]
ALIASED = [model("y ~ x + twice + a"), model("count ~ x + twice + a", "poisson")]
LOGISTIC = model("cbind(hits, trials - hits) ~ a * x + gappy", "binomial")
GENERALISED = [
    LOGISTIC,
    model("count ~ a * b + x + offset(log(z))", "quasipoisson", "k"),
    model("cost ~ x + o", "Gamma"),
    model("y ~ 0 + x + a", "gaussian", "w"),
    model("count ~ x + a", "negative_binomial"),
]
EVERY = [*LINEAR, *GENERALISED]
ROBUST = [model("y ~ x + a"), LINEAR[0], *ALIASED, *GENERALISED[:2]]
ESTIMATED = ", conf_int=True).dropna(subset='estimate')"
WITH_ZEROS, WITHOUT = "bp.lm('y ~ x + a', firms, weights='sparse')", "subset(firms, sparse > 0)"
POSITIVE = (WITH_ZEROS, f"lm(y ~ x + a, {WITHOUT}, weights = sparse)", 1e-8)
BY_RATIO = "with({}, data.frame(term = paste('count ~', Model), theta, df.residual = `Resid. df`, logLik = `   2 x log-lik.` / 2, df = `   df`, statistic = `LR stat.`, p.value = `Pr(Chi)`))"
LARGE, SMALL = (model(f"count ~ {terms}", "negative_binomial") for terms in ("x + a", "x"))

CASES = [
    *cases("bp.anova({}).tidy()", "tidy(anova({}))", *EVERY, *ALIASED, model("y ~ 1"), POSITIVE),
    *cases("bp.anova({}, test='F').tidy()", "tidy(anova({}, test = 'F'))", LOGISTIC),
    *cases("bp.anova({}, test='LRT').tidy()", "tidy(anova({}, test = 'LRT'))", GENERALISED[2]),
    *cases("bp.anova({}, test='none').tidy()", "tidy(anova({}, test = FALSE))", LOGISTIC),
    *cases("bp.anova({}, type=2).tidy()", "tidy(car::Anova({}))", *EVERY, *ALIASED),
    *cases("bp.anova({}, type=3).tidy()", "sum_coded(tidy(car::Anova({}, type = 3)))", *EVERY),
    *cases("bp.anova({}, type=2, test='F').tidy()", "tidy(car::Anova({}, test = 'F'))", *GENERALISED[:3]),
    *(
        nested(*(model(f"{y} ~ {terms}", family, "k") for terms in ("x", "x * a", "x + a", "z + a")), test=test)
        for y, family in [("y", None), ("count", "poisson"), ("cost", "Gamma")]
        for test in (None, "Chisq", "F")
    ),
    Case(f"bp.anova({LARGE[0]}, {SMALL[0]}).tidy()", BY_RATIO.format(f"anova({LARGE[1]}, {SMALL[1]})"), 1e-6),
    Case(
        "bp.anova(bp.lm('y ~ x', firms), bp.lm('y ~ x + a', firms)).glance()",
        "glance(anova(lm(y ~ x, firms), lm(y ~ x + a, firms)))",
    ),
    *cases("bp.drop1({}).tidy()", "tidy(drop1({}))", LINEAR[0], LOGISTIC),
    *cases("bp.drop1({}, test='F').tidy()", "tidy(drop1({}, test = 'F'))", *EVERY, *ALIASED),
    *cases("bp.drop1({}, test='Chisq').tidy()", "tidy(drop1({}, test = 'Chisq'))", *EVERY, POSITIVE),
    *cases("bp.drop1({}, '~ .', k=4).tidy()", "tidy(drop1({}, ~ ., k = 4))", LINEAR[0], LOGISTIC),
    *cases("bp.drop1({}, ['x:a', 'a']).tidy()", "tidy(drop1({}, c('a:x', 'a')))", LOGISTIC),
    *cases("bp.vif({}).tidy()", "inflation({})", *EVERY, model("y ~ x + z + k")),
    # R finds the quantile of the range to about four digits.
    *(
        Case(f"bp.tukey_hsd(bp.lm('{formula}', {frame}){ours}).tidy()", f"tidy(TukeyHSD(aov({formula}, {frame}){theirs}))", 1e-4)
        for formula, frame, ours, theirs in [
            ("y ~ factor(k) + o + b", "firms", ", conf_level=0.9", ", conf.level = 0.9"),
            ("y ~ a * b", "firms", ", ordered=True", ", ordered = TRUE"),
            ("y ~ 0 + b / a", "firms", "", ""),
            ("y ~ gappy + a", "firms", "", ", which = 'a'"),
            ("y ~ a * b * g", "firms", ", 'b:g'", ", 'b:g'"),
            ("qsec ~ factor(cyl) * factor(vs)", "mtcars", "", ""),
        ]
    ),
    *(
        case
        for kind in ("HC0", "HC1", "HC2", "HC3")
        for case in [
            *cases(f"{{}}.tidy(vcov='{kind}'{ESTIMATED}", f"robust({{}}, sandwich::vcovHC, type = '{kind}')", *ROBUST[1:], POSITIVE),
            *cases(f"{{}}.tidy(cluster='firm', vcov='{kind}'{ESTIMATED}", f"robust({{}}, sandwich::vcovCL, firms$firm, '{kind}')", *ROBUST[:2], LOGISTIC),
        ]
    ),
    *cases(f"{{}}.tidy(cluster=firms.g{ESTIMATED}", "robust({}, sandwich::vcovCL, firms$g)", *ROBUST),
    *cases(f"{{}}.tidy(cluster='k'{ESTIMATED}", f"robust({{}}, sandwich::vcovCL, {WITHOUT}$k)", POSITIVE),
    *cases(f"{{}}.tidy(cluster=['firm', 'trials']{ESTIMATED}", "robust({}, sandwich::vcovCL, firms[c('firm', 'trials')])", *ROBUST[:2]),
]  # fmt: skip
