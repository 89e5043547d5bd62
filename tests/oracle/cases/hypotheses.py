"""linear_hypothesis, emmeans, emtrends and avg_slopes."""

import numpy as np

from tests.oracle import Case, data

DATA = {
    "study": lambda: data.trial(120).assign(
        firm=np.arange(120) % 9,
        band=lambda d: d.a.map({"p": "0-9", "q": "10-19", "r": "20 up"}),
        chain=lambda d: d.firm.map(dict(enumerate("PQPPQRQPP"))),
        cell=lambda d: d.a + d.b.astype(str) + d.won.astype(str),
        dose=lambda d: d.k.map({1: "0.5", 2: "1", 3: "2", 4: "10"}),
    ),
    "holed": lambda: data.trial(120).query("not (a == 'r' and g == 'g3')").reset_index(drop=True),
}
R_SETUP = "suppressMessages({library(emmeans); library(marginaleffects); library(sandwich)})"

MORE_FITS = {
    "mixed": ("bp.lmer('y ~ a + x + (1 | firm)', study)", "lme4::lmer(y ~ a + x + (1 | firm), study)"),
    "curve": ("bp.nls('cost ~ top * exp(rate * x)', study, start={'top': 2, 'rate': 0})", "nls(cost ~ top * exp(rate * x), study, list(top = 2, rate = 0), control = list(tol = 1e-7))"),
}  # fmt: skip
FITS = {
    "lm": ("bp.lm('y ~ a * b + x + v + won', study)", "lm(y ~ a * b + x + v + won, study)"),
    "curved": ("bp.lm('y ~ a * poly(x, 2) + factor(k) + log(z) + o', study, weights='w')", "lm(y ~ a * poly(x, 2) + factor(k) + log(z) + o, study, weights = w)"),
    "named": ("bp.lm('y ~ band + factor(dose) + v', study)", "lm(y ~ band + factor(dose) + v, study)"),
    "holed": ("bp.lm('y ~ a * g + x', holed)", "lm(y ~ a * g + x, holed)"),
    "nested": ("bp.lm('y ~ b + chain + factor(firm) + x', study)", "lm(y ~ b + chain + factor(firm) + x, study)"),
    "within": ("bp.lm('y ~ a / g + b', holed, weights='w')", "lm(y ~ a / g + b, holed, weights = w)"),
    "cells": ("bp.lm('y ~ a * b + cell', study)", "lm(y ~ a * b + cell, study)"),
    "matrix": ("bp.lm('y ~ a + M', study, env={'M': study[['x', 'z']].to_numpy()})", "lm(y ~ a + M, mutate(study, M = cbind(x, z)))"),
    "log": ("bp.lm('log(cost) ~ a + x + b', study)", "lm(log(cost) ~ a + x + b, study)"),
    "log10": ("bp.lm('log10(cost) ~ a + x', study)", "lm(log10(cost) ~ a + x, study)"),
    "log1p": ("bp.lm('log(count + 1) ~ a + x', study)", "lm(log(count + 1) ~ a + x, study)"),
    "sqrt": ("bp.lm('sqrt(cost) ~ a + x', study)", "lm(sqrt(cost) ~ a + x, study)"),
    "logit": ("bp.glm('won ~ a * x + b + z', study, family='binomial')", "glm(won ~ a * x + b + z, binomial, study)"),
    "probit": ("bp.glm('cbind(hits, trials - hits) ~ a + x + b', study, family='quasibinomial', link='probit')", "glm(cbind(hits, trials - hits) ~ a + x + b, quasibinomial('probit'), study)"),
    "rate": ("bp.glm('count ~ a + x + offset(log(z))', study, family='poisson')", "glm(count ~ a + x + offset(log(z)), poisson, study)"),
    "offset": ("bp.glm('count ~ a + x', study, family='poisson', offset='log(z)')", "glm(count ~ a + x, poisson, study, offset = log(z))"),
    "gamma": ("bp.glm('cost ~ a + x', study, family='gamma')", "glm(cost ~ a + x, Gamma, study)"),
    "negbin": ("bp.glm('count ~ a + x', study, family='negative_binomial')", "MASS::glm.nb(count ~ a + x, study)"),
    "multinom": ("bp.multinom('g ~ b + x', study)", "nnet::multinom(g ~ b + x, study, trace = FALSE, reltol = 1e-16, maxit = 1000, Hess = TRUE)"),
}  # fmt: skip


def means(fit, ours, theirs=None, then="", r_then="{}", rtol=1e-7, function="emmeans"):
    python, r = FITS[fit]
    grid = r_then.format(f"{function}({r}, {theirs or ours.strip(chr(39))})")
    call = f"bp.{function}({python}, {ours}){then}.tidy(conf_int=True)"
    return Case(call, f"tidy({grid}, conf.int = TRUE)", 1e-5 if fit == "multinom" else rtol)


def pairs(fit, ours, theirs=None):
    """R's `qtukey` has four digits."""
    return means(fit, ours, theirs, ".pairs()", "pairs({})", 1e-4)


def contrast(fit, specs, ours, theirs=None, rtol=1e-7):
    r = (theirs or ours).replace("{", "{{").replace("}", "}}")
    return means(fit, specs, None, f".contrast({ours})", f"contrast({{}}, {r})", rtol)


def slopes(fit, ours="", theirs=None):
    """marginaleffects takes its errors from a numerical Jacobian, here a precise one."""
    python, r = FITS[fit]
    options = ours if theirs is None else theirs
    return Case(
        f"bp.avg_slopes({python}{ours}).tidy().drop(columns=['p.value', 's.value'])",
        f"select(tidy(avg_slopes({r}{options}, numderiv = list('fdcenter', eps = 1e-4))), -p.value, -s.value)",
        1e-4,
    )


def hypothesis(fit, ours, theirs=None):
    python, r = (FITS | MORE_FITS)[fit]
    theirs = (theirs or ours).replace("[", "c(").replace("]", ")")
    return Case(f"bp.linear_hypothesis({python}, {ours}).tidy()", f"tidy(car::linearHypothesis({r}, {theirs}))", 1e-5 if fit in (*MORE_FITS, "multinom") else 1e-8)  # fmt: skip


BACK = "'~ a', type='response'", "~ a, type = 'response'"
CASES = [
    *(means("lm", specs) for specs in ["'~ a'", "'~ b | a'", "'~ won * v'", "'~ 1'", "'~ x'"]),
    *(pairs("lm", specs) for specs in ["'~ a | b'", "'~ a * b'", "'~ won'", "'~ v | won'"]),
    *(f(fit, "'~ a', weights='proportional'", "~ a, weights = 'proportional'") for f in (means, pairs) for fit in ("lm", "curved", "probit")),
    means("lm", "'~ a', at={'won': [0.2, 0.4], 'x': [1, 2]}, weights='proportional'", "~ a, at = list(won = c(0.2, 0.4), x = 1:2), weights = 'proportional'"),
    means("lm", "'a', by='b', vcov='HC3'", f"'a', by = 'b', vcov. = vcovHC({FITS['lm'][1]})"),
    means("lm", "'~ a | x', at={'x': [3, 1.5], 'b': 'm', 'a': ['r', 'p']}", "~ a | x, at = list(x = c(3, 1.5), b = 'm', a = c('r', 'p'))"),
    pairs("lm", "'~ x', at={'x': [-1, 2.5]}", "~ x, at = list(x = c(-1, 2.5))"),
    *(f("curved", specs) for f in (means, pairs) for specs in ["'~ k'", "'~ o | a'"]),
    *(pairs("named", specs) for specs in ["'~ band'", "'~ dose'", "'~ band * v'"]),
    *(f("holed", specs) for f in (means, pairs) for specs in ["'~ a'", "'~ a | g'", "'~ a * g'"]),
    *(f(fit, *BACK) for f in (means, pairs) for fit in list(FITS)[list(FITS).index("log") : -1]),
    *(f("nested", specs) for f in (means, pairs) for specs in ["'~ chain'", "'~ firm | chain'", "'~ b | firm'", "'~ firm * b | chain'"]),
    *(f("within", specs) for f in (means, pairs) for specs in ["'~ a'", "'~ g'", "'~ b'"]),
    *(means(fit, f"'~ {name}', weights='proportional'", f"~ {name}, weights = 'proportional'") for fit, name in [("nested", "chain"), ("nested", "b"), ("within", "a"), ("cells", "a")]),
    means("cells", "'~ a'"),
    means("within", "'~ g', nesting=None", "~ g, nesting = NULL"),
    contrast("nested", "'~ firm | chain'", "'eff'"),
    means("matrix", "'~ a'"),
    means("lm", "'~ a', at={'a': ['r', 'p']}, weights='proportional'", "~ a, at = list(a = c('r', 'p')), weights = 'proportional'"),
    means("curved", "'~ a', var='log(z)'", "~ a, var = 'log(z)'", function="emtrends"),
    Case("bp.emtrends(bp.lm('y ~ a * x + offset(x)', study), 'a', var='x').tidy()", "tidy(emtrends(lm(y ~ a * x + offset(x), study), 'a', var = 'x'))"),
    means("logit", "'~ a'"),
    means("multinom", "'~ g | b'"),
    pairs("multinom", "'~ b | g'"),
    *(contrast("curved", "'~ k | a'", f"'{method}'") for method in ["poly", "eff"]),
    *(contrast("curved", "'~ k'", f"'{method}'", rtol=1e-4) for method in ["trt.vs.ctrl", "trt.vs.ctrlk", "revpairwise"]),
    contrast("curved", "'~ k'", "'trt.vs.ctrl', ref=3, adjust='holm'"),
    contrast("lm", "'~ a'", "'trt.vs.ctrl', ref='q', adjust='none'"),
    *(contrast("lm", "'~ a * b'", f"'consec', adjust='{method}'") for method in ["tukey", "holm", "bonferroni", "sidak", "fdr", "scheffe"]),
    contrast("lm", "'~ a * b'", "'poly'"),
    contrast("lm", "'~ a'", "'consec'", rtol=2e-3),  # R integrates with random numbers, to 1e-3.
    contrast("lm", "'~ a | b'", "{'ends': [-1, 0, 1], 'sum': [1, 1, 0]}", "list(ends = c(-1, 0, 1), sum = c(1, 1, 0))"),
    *(means(fit, "'~ a', var='x'", "~ a, var = 'x'", function="emtrends") for fit in ("curved", "logit", "offset")),
    means("curved", "'~ a | x', var='x', at={'x': [1, 3]}", "~ a | x, var = 'x', at = list(x = c(1, 3))", ".pairs()", "pairs({})", 1e-4, "emtrends"),
    *(slopes(fit) for fit in ("lm", "curved", "named", "log", "logit", "probit", "rate", "gamma", "multinom")),
    *(slopes(fit, ", by='b'") for fit in ("logit", "multinom")),
    slopes("offset"),
    slopes("logit", ", by=['v', 'g'], variables='x'", ", by = c('v', 'g'), variables = 'x'"),
    slopes("logit", ", cluster='firm'", f", vcov = vcovCL({FITS['logit'][1]}, ~ firm)"),
    hypothesis("lm", "['aq - 2*bm = 3', 'won = x', '(Intercept) - 0.5 vTRUE']"),
    hypothesis("lm", "['aq:bm', 'ar:bm'], test='Chisq'"),
    hypothesis("lm", "[0, 1, -1, 0, 0, 0, 0, 0, 0], rhs=0.25"),
    hypothesis("lm", "['aq', 'ar'], cluster='firm'", f"['aq', 'ar'], vcov. = vcovCL({FITS['lm'][1]}, ~ firm)"),
    hypothesis("multinom", "['g2.x = g3.x', 'g3.bm']"),
    hypothesis("mixed", "['aq = ar', 'x']"),
    *(hypothesis("curve", f"['top = 2', 'rate']{test}") for test in ("", ", test='F'")),
    Case(f"{MORE_FITS['curve'][0]}.tidy(cluster='firm')", f"tidy(lmtest::coeftest({MORE_FITS['curve'][1]}, vcovCL, cluster = study$firm))", 1e-5),
    hypothesis("curved", "['poly(x, 2)2 = 0', 'factor(k)2 = factor(k)3', 'log(z) + o.L = 1']"),
    *(hypothesis(fit, f"['aq = ar', 'x = 0.1']{test}") for fit in ("logit", "gamma") for test in ("", ", test='F'")),
]  # fmt: skip
