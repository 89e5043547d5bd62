"""What R and statsmodels spell in another way. Errors and the manual's phrase book share it."""

from typing import NamedTuple


class Phrase(NamedTuple):
    """The `names` that someone may try, a call of R's, and ours."""

    names: str
    theirs: str
    ours: str


# Tried as a function of the package or as an attribute of a result.
FUNCTIONS = [
    Phrase("coef coefficients coef_ fixef", "coef(fit)", "fit.params"),
    Phrase("confint", "confint(fit)", "fit.conf_int()"),
    Phrase("vcov", "vcov(fit)", "fit.cov_params()"),
    Phrase("fitted fitted_values", "fitted(fit)", "fit.fittedvalues"),
    Phrase("resid residuals", "resid(fit)", "fit.resid"),
    Phrase("predict", "predict(fit, new)", "fit.predict(new)"),
    Phrase("summary", "summary(fit)", "fit.summary()"),
    Phrase("update", "update(fit, . ~ . - x)", 'fit.update(". ~ . - x")'),
    Phrase("model_matrix", "model.matrix(fit)", "fit.model_matrix()"),
    Phrase("AIC aic", "AIC(fit)", "fit.aic"),
    Phrase("BIC bic", "BIC(fit)", "fit.bic"),
    Phrase("logLik loglik", "logLik(fit)", "fit.llf"),
    Phrase("nobs", "nobs(fit)", "fit.nobs"),
    Phrase("deviance", "deviance(fit)", "fit.deviance"),
    Phrase("df_residual", "df.residual(fit)", "fit.df_resid"),
    Phrase("r_squared r2", "summary(fit)$r.squared", "fit.rsquared"),
    Phrase("adj_r_squared", "summary(fit)$adj.r.squared", "fit.rsquared_adj"),
    Phrase("sigma", "sigma(fit)", 'fit.glance()["sigma"]'),
    Phrase("hatvalues", "hatvalues(fit)", 'fit.augment()[".hat"]'),
    Phrase("cooks_distance", "cooks.distance(fit)", 'fit.augment()[".cooksd"]'),
    Phrase("rstandard", "rstandard(fit)", 'fit.augment()[".std.resid"]'),
    Phrase("rstudent dffits covratio dfbetas get_influence", "rstudent(fit)", "fit.influence()"),
    Phrase("ranef", "ranef(fit)", 'fit.tidy(effects="ran_vals")'),
    Phrase("VarCorr", "VarCorr(fit)", 'fit.tidy(effects="ran_pars")'),
    Phrase("coeftest vcovHC vcovCL NeweyWest", "coeftest(fit, vcovHC)", 'fit.tidy(vcov="HC3")'),
    Phrase("anova_lm", "car::Anova(fit)", "anova(fit, type=2)"),
    Phrase("waldtest", "waldtest(small, big, vcov = vcovHC)", 'anova(small, big, vcov="HC3")'),
    Phrase("lrtest", "lrtest(small, big)", 'anova(small, big, test="Chisq")'),
    Phrase("linearHypothesis", 'linearHypothesis(fit, "x = 0")', 'linear_hypothesis(fit, "x = 0")'),
    Phrase("TukeyHSD", "TukeyHSD(fit)", "tukey_hsd(fit)"),
    Phrase("stepAIC", "MASS::stepAIC(fit)", "step(fit)"),
    Phrase("pairs contrast", "pairs(emmeans(fit, ~ a))", 'emmeans(fit, "~ a").pairs()'),
    Phrase("glm_nb", "MASS::glm.nb(y ~ x, d)", 'glm("y ~ x", d, family="negative_binomial")'),
    Phrase("ols linear_reg", "linear_reg() |> fit(y ~ x, d)", 'lm("y ~ x", d)'),
    Phrase("logit logistic_reg", "glm(y ~ x, binomial, d)", 'glm("y ~ x", d, family="binomial")'),
    Phrase("set_seed", "set.seed(1)", "seed=1, or seed=RStream(1) in several calls"),
    Phrase("training testing", "training(split)", "split.train"),
    Phrase("boot bootstraps", "bootstraps(d, times = 200)", "bootstrap(fit, times=200)"),
    Phrase("plot autoplot", "plot(fit)", "plots.diagnostics(fit)"),
    Phrase("", "yardstick::rmse(d, y, .fitted)", 'metrics.rmse(d, "y", ".fitted")'),
    Phrase("", "lm(d$y ~ d$x)", 'lm("y ~ x", d)'),
]
# Tried as a keyword. One applies where the function has the option that `ours` starts with.
OPTIONS = [
    Phrase("new_data exog", "new_data = new", "newdata=new"),
    Phrase("level alpha", "level = 0.9", "conf_level=0.9"),
    Phrase("se", "se.fit = TRUE", "se_fit=True"),
    Phrase("type", 'augment(fit, type.predict = "response")', 'type_predict="response"'),
    Phrase("typ", "anova_lm(fit, typ=2)", "type=2"),
    Phrase("test_statistic", 'Anova(fit, test.statistic = "F")', 'test="F"'),
    Phrase("cov_type white_adjust vcov_", 'white.adjust = "hc1"', 'vcov="HC1"'),
    Phrase("control", "control = glm.control(maxit = 50)", "maxit=50"),
    Phrase("REML", "REML = FALSE", "reml=False"),
    Phrase("nAGQ", "nAGQ = 9", "n_agq=9"),
    Phrase("random_state", "set.seed(1)", "seed=1"),
    Phrase("R reps", "boot(d, f, R = 200)", "times=200"),
    Phrase(
        "na_action missing", "na.action = na.exclude", "fit.augment(data=d), which keeps all rows"
    ),
    Phrase("trace", "step(fit, trace = 1)", "step(fit).path"),
    Phrase("algorithm", 'nls(..., algorithm = "port", lower = 0)', "lower=0"),
]


def no_such_attribute(owner: str, name: str) -> str:
    """Say that `owner` lacks `name`, with our spelling of it if there is one."""
    ours = (f" Write `{p.ours}`." for p in FUNCTIONS if name in p.names.split())
    return f"{owner} has no attribute `{name}`.{next(ours, '')}"


def our_option(name: str, options: list[str]) -> str:
    """Return " Write `...`." if `name` is another spelling of one of these options, or else ""."""
    for phrase in OPTIONS:
        keyword = phrase.ours.partition("=")[0]
        if name in phrase.names.split() and (keyword in options or not keyword.isidentifier()):
            return f" Write `{phrase.ours}`."
    return ""
