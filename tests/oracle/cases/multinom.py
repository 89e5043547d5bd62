"""nnet is run to convergence, and even so has only about five digits."""

from tests.oracle import Case

R_SETUP = """
exact <- function(...) {
  call <- match.call(nnet::multinom)
  call[[1]] <- quote(nnet::multinom)
  call[c("trace", "reltol", "maxit", "Hess")] <- list(FALSE, 1e-16, 5000, TRUE)
  eval(call, globalenv())
}
"""
MODELS = [
    ("g ~ x + a + gappy", "", ""),
    ("k ~ x * b", ", weights='w'", ", weights = w"),
    ("o ~ 0 + a + poly(z, 2)", "", ""),
    ("cbind(hits, k, count) ~ a + z", ", contrasts={'a': 'sum'}", ", contrasts = list(a = 'contr.sum')"),
    ("g ~ 1", "", ""),
]  # fmt: skip
OURS, THEIRS = "bp.multinom('g ~ x + a', trial)", "exact(g ~ x + a, trial)"

CASES = [
    *(
        Case(f"bp.multinom('{formula}', trial{ours}).{verb}", f"{in_r}(exact({formula}, trial{theirs}){options})", rtol)
        for formula, ours, theirs in MODELS
        for verb, in_r, options, rtol in [("tidy()", "tidy", "", 2e-5), ("glance()", "glance", "", 1e-10)]
    ),
    Case(f"{OURS}.tidy(conf_int=True, conf_level=0.9, exponentiate=True)", f"tidy({THEIRS}, TRUE, 0.9, TRUE)", 2e-5),
    Case(f"{OURS}.predict(later, type='probs')", f"predict({THEIRS}, later, 'probs')", 2e-5),
    Case(f"{OURS}.predict(later).to_frame('class')", f"data.frame(class = predict({THEIRS}, later))"),
    Case(f"{OURS}.resid.head(5)", f"head(resid({THEIRS}), 5)", 2e-5),
    Case(
        "pd.DataFrame({'BIC': [bp.multinom('g ~ x', trial, weights='k').bic]})",
        "data.frame(BIC = BIC(exact(g ~ x, trial, weights = k)))",
    ),
    Case(
        "bp.multinom('b ~ x + offset(z)', trial).glance()",
        "glance(nnet::multinom(b ~ x + offset(z), trial, trace = FALSE, reltol = 1e-16))",
    ),
    # car refits with nnet's default stopping rule, so its table is made here from exact fits.
    Case(
        f"bp.anova({OURS}, type=2).tidy()",
        f"tibble(term = c('x', 'a'), statistic = c(deviance(exact(g ~ a, trial)), deviance(exact(g ~ x, trial))) - deviance({THEIRS}), df = c(2, 4), p.value = pchisq(statistic, df, lower.tail = FALSE))",
    ),
    Case(
        f"bp.anova({OURS}, bp.multinom('g ~ x', trial)).tidy()",
        f"with(anova({THEIRS}, exact(g ~ x, trial)), data.frame(term = paste('g ~', Model), df.residual = `Resid. df`, residual.deviance = `Resid. Dev`, df = `   Df`, statistic = `LR stat.`, p.value = `Pr(Chi)`))",
    ),
]  # fmt: skip
