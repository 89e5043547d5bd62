"""subset, update, residuals, influence, and one covariance option everywhere."""

import numpy as np

from tests.oracle import Case, data

DATA = {"firms": lambda: data.trial().assign(firm=np.arange(60) % 9, year=np.arange(60) // 9)}
R_SETUP = """
library(sandwich)
influence_table <- function(m) {
  betas <- dfbetas(m)
  colnames(betas) <- paste0(".dfbetas_", colnames(betas))
  cbind(.stud.resid = rstudent(m), .dffits = dffits(m), .covratio = covratio(m), betas)
}
robust_band <- function(m, new, V, q) {
  X <- model.matrix(delete.response(terms(m)), new, xlev = m$xlevels)
  fit <- drop(X %*% coef(m)); se <- sqrt(rowSums(X %*% V * X))
  data.frame(fit, lwr = fit - q * se, upr = fit + q * se, se.fit = se)
}
sum_coded <- function(table) {
  old <- options(contrasts = c("contr.sum", "contr.poly"))
  on.exit(options(old))
  table
}
mcfadden <- function(m, null) data.frame(r = 1 - as.numeric(logLik(m) / logLik(null)))
"""

MODELS = {
    "bp.lm('y ~ x * a + z', firms)": "lm(y ~ x * a + z, firms)",
    "bp.lm('y ~ gappy + b', firms, weights='w')": "lm(y ~ gappy + b, firms, weights = w)",
    "bp.glm('won ~ x * b + a', firms, family='binomial')": "glm(won ~ x * b + a, binomial, firms)",
    "bp.glm('cost ~ x + a', firms, family='gamma', weights='w')": "glm(cost ~ x + a, Gamma, firms, weights = w)",
    "bp.glm('count ~ x + offset(log(z))', firms, family='poisson')": "glm(count ~ x + offset(log(z)), poisson, firms)",
}
LM, _, LOGIT, *_ = MODELS
SUBSETS = {
    "'x > 1.5 & a != \"p\"'": 'x > 1.5 & a != "p"',
    "'gappy > -1'": "gappy > -1",
    "trial.k.to_numpy() > 1": "k > 1",
    "[*range(50, 9, -1), 20, 20]": "c(51:11, 21, 21)",
}
UPDATES = [". ~ . - z", "log(.) ~ . + o", "~ . - x:a + b", ". ~ 1", ". ~ (.)^2 - 1"]

CASES = [
    *(
        Case(f"bp.lm('y ~ poly(x, 2) + ns(z, 2) + a', trial, subset={ours}).{verb}()", f"{verb}(lm(y ~ poly(x, 2) + ns(z, 2) + a, trial, subset = {theirs}))")
        for ours, theirs in SUBSETS.items()
        for verb in ("tidy", "glance")
    ),
    *(
        Case(f"bp.glm('won ~ x + a', trial, family='binomial', subset={ours}).augment()", f"augment(glm(won ~ x + a, binomial, trial, subset = {theirs}))")
        for ours, theirs in SUBSETS.items()
    ),
    *(
        Case(f"bp.lm('y ~ x * a + z', trial, weights='w', subset='k > 1').update({change!r}).tidy()", f"tidy(update(lm(y ~ x * a + z, trial, weights = w, subset = k > 1), {change}))")
        for change in UPDATES
    ),
    Case("bp.lm('y ~ . - z', trial[['y', 'x', 'z', 'b']]).update('. ~ . - x').tidy()", "tidy(update(lm(y ~ . - z, trial[c('y', 'x', 'z', 'b')]), . ~ . - x))"),
    Case("bp.lm('y ~ gappy + x', trial).update('. ~ . - gappy').glance()", "glance(update(lm(y ~ gappy + x, trial), . ~ . - gappy))"),
    Case(f"{LOGIT}.update(link='probit', data=firms.tail(50)).tidy()", f"tidy(update({MODELS[LOGIT]}, family = binomial('probit'), data = tail(firms, 50)))"),
    *(
        Case(f"bp.glm('count ~ x + a', trial, family='negative_binomial', theta=3).{verb}()", f"{verb}(glm(count ~ x + a, MASS::negative.binomial(3), trial))")
        for verb in ("tidy", "glance", "augment")
    ),
    *(Case(f"{ours}.influence()", f"influence_table({theirs})") for ours, theirs in MODELS.items()),
    *(
        Case(f"{ours}.residuals(type={kind!r}).to_frame('r')", f"data.frame(r = residuals({theirs}, {kind!r}))")
        for ours, theirs in MODELS.items()
        for kind in ("deviance", "pearson", "working", "response")
    ),
    *(Case(f"{ours}.residuals(type='partial')", f"residuals({MODELS[ours]}, 'partial')") for ours in (LM, LOGIT)),
    Case(f"{LM}.model_matrix(later)", f"model.matrix(~ x * a + z, later, xlev = {MODELS[LM]}$xlevels)"),
    *(
        Case(f"pd.DataFrame({{'r': [{ours}.prsquared]}})", f"mcfadden({theirs}, update({theirs}, . ~ {'offset(log(z))' if 'offset' in ours else 1}))", 1e-7)
        for ours, theirs in MODELS.items()
        if "glm" in ours
    ),
    Case(f"bp.vif({LM}, per='column').tidy()[['vif']]", f"data.frame(vif = diag(solve(cov2cor(vcov({MODELS[LM]})[-1, -1]))))"),
    *(
        Case(f"{ours}.tidy(vcov='HAC', lag={lag}, adjust={adjust})", f"tidy(lmtest::coeftest({theirs}, NeweyWest({theirs}, lag = {lag}, prewhite = FALSE, adjust = {str(adjust).upper()})))")
        for ours, theirs in MODELS.items()
        for lag, adjust in [(0, False), (4, True)]
    ),
    Case(f"{LM}.cov_params(cluster='~ firm + year')", f"vcovCL({MODELS[LM]}, ~ firm + year)"),
    Case(f"{LOGIT}.cov_params(vcov='HC3')", f"vcovHC({MODELS[LOGIT]})"),
    Case(f"{LM}.tidy(vcov=2 * {LM}.cov_params().iloc[::-1])", f"tidy(lmtest::coeftest({MODELS[LM]}, 2 * vcov({MODELS[LM]})))"),
    Case(f"{LM}.conf_int(cluster='firm')", f"setNames(data.frame(lmtest::coefci({MODELS[LM]}, vcov. = vcovCL({MODELS[LM]}, ~ firm))), c('conf.low', 'conf.high'))"),
    Case(f"{LM}.predict(later, se_fit=True, interval='confidence', vcov='HC2')", f"robust_band({MODELS[LM]}, later, vcovHC({MODELS[LM]}, 'HC2'), qt(0.975, 53))"),
    Case(f"{LOGIT}.predict(later, se_fit=True, interval='confidence', cluster='firm')", f"robust_band({MODELS[LOGIT]}, later, vcovCL({MODELS[LOGIT]}, ~ firm), qnorm(0.975))"),
    Case(f"{LM}.glance(vcov='HC1')[['statistic', 'p.value']]", f"tidy(lmtest::waldtest({MODELS[LM]}, lm(y ~ 1, firms), vcov = vcovHC({MODELS[LM]}, 'HC1')))[2, c('statistic', 'p.value')]"),
    *(
        Case(f"bp.anova({LM}, type={kind}, {ours}).tidy()", f"sum_coded(tidy(car::Anova({MODELS[LM]}, type = {kind}, vcov. = {theirs})))")
        for kind in (2, 3)
        for ours, theirs in {"vcov='HC3'": f"vcovHC({MODELS[LM]})", "cluster='firm'": f"vcovCL({MODELS[LM]}, ~ firm)"}.items()
    ),
    *(
        Case(f"bp.anova({LOGIT}, type={kind}, vcov='HC0').tidy()", f"sum_coded(tidy(car::Anova({MODELS[LOGIT]}, type = {kind}, test.statistic = 'Wald', vcov. = sandwich({MODELS[LOGIT]}))))")
        for kind in (2, 3)
    ),
    *(
        Case(
            f"bp.anova({ours}.update('. ~ x'), {ours}, vcov='HC1'{test}).tidy().iloc[:, 1:]",
            f"tidy(lmtest::waldtest(update({MODELS[ours]}, . ~ x), {MODELS[ours]}, vcov = \\(m) vcovHC(m, 'HC1'){test}))[-1]",
        )
        for ours in (LM, LOGIT)
        for test in ("", ", test='Chisq'")
    ),
]  # fmt: skip
