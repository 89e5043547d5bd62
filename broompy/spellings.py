"""What R and statsmodels spell in another way. Errors and the manual's phrase book share it."""

from typing import NamedTuple


class Phrase(NamedTuple):
    """The `names` that someone may try, a call of R's, and ours."""

    names: str
    theirs: str
    ours: str


# The manual's tables, by heading. The names are tried as functions of the package, or as
# attributes of a result.
FUNCTIONS = {
    "Fitting": [
        Phrase("", "lm(d$y ~ d$x)", 'lm("y ~ x", d)'),
        Phrase(
            "", "lm(y ~ x, d, x > 1, weights = w)", 'lm("y ~ x", d, subset="x > 1", weights="w")'
        ),
        Phrase("ols linear_reg", "fit(linear_reg(), y ~ x, d)", 'lm("y ~ x", d)'),
        Phrase(
            "logit logistic_reg", "glm(y ~ x, binomial, d)", 'glm("y ~ x", d, family="binomial")'
        ),
        Phrase(
            "probit",
            'glm(y ~ x, binomial("probit"), d)',
            'glm("y ~ x", d, family="binomial", link="probit")',
        ),
        Phrase("glm_nb", "MASS::glm.nb(y ~ x, d)", 'glm("y ~ x", d, family="negative_binomial")'),
        Phrase(
            "negative_binomial",
            "glm(y ~ x, negative.binomial(2), d)",
            'glm("y ~ x", d, family="negative_binomial", theta=2)',
        ),
        Phrase("", "nls(y ~ z^p, d, list(p = -1))", 'nls("y ~ z^p", d, start={"p": -1})'),
        Phrase("relevel", 'relevel(d$a, "q")', 'fct_relevel(d["a"], "q")'),
        Phrase(
            "contrasts", "contrasts(d$a) <- contr.sum(3)", 'lm("y ~ a", d, contrasts={"a": "sum"})'
        ),
        Phrase("update", "update(fit, . ~ . - x)", 'fit.update(". ~ . - x")'),
        Phrase("stepAIC", "MASS::stepAIC(fit)", "step(fit)"),
        Phrase("lmList", "lmList(y ~ x | g, d)", 'lm("y ~ x", d.groupby("g"))'),
    ],
    "Reading a fit": [
        Phrase("summary", "summary(fit)", "fit.summary()"),
        Phrase("coef coefficients coef_ fixef", "coef(fit)", "fit.params"),
        Phrase("confint", "confint(fit)", "fit.conf_int()"),
        Phrase("vcov", "vcov(fit)", "fit.cov_params()"),
        Phrase("fitted fitted_values", "fitted(fit)", "fit.fittedvalues"),
        Phrase("resid residuals", "resid(fit)", "fit.resid"),
        Phrase("", 'resid(fit, "pearson")', 'fit.residuals(type="pearson")'),
        Phrase("predict", "predict(fit, new)", "fit.predict(new)"),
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
        Phrase(
            "rstudent dffits covratio dfbetas get_influence", "rstudent(fit)", "fit.influence()"
        ),
        Phrase("ranef", "ranef(fit)", 'fit.tidy(effects="ran_vals")'),
        Phrase("VarCorr", "VarCorr(fit)", 'fit.tidy(effects="ran_pars")'),
        Phrase("", "tidy(fit) %>% knitr::kable(digits = 2)", "tidy(fit).pipe(kable, digits=2)"),
        Phrase("plot autoplot", "plot(fit)", "plots.diagnostics(fit)"),
    ],
    "Tests": [
        Phrase("", "t.test(x ~ b, d)", 't_test("x ~ b", d)'),
        Phrase("", "chisq.test(d$a, d$b)", 'chisq_test(d["a"], d["b"])'),
        Phrase("coeftest vcovHC vcovCL NeweyWest", "coeftest(fit, vcovHC)", 'fit.tidy(vcov="HC3")'),
        Phrase("anova_lm", "car::Anova(fit)", "anova(fit, type=2)"),
        Phrase("waldtest", "waldtest(small, big, vcov = vcovHC)", 'anova(small, big, vcov="HC3")'),
        Phrase("lrtest", "lrtest(small, big)", 'anova(small, big, test="Chisq")'),
        Phrase("dropterm", "MASS::dropterm(fit)", "drop1(fit)"),
        Phrase("addterm", "MASS::addterm(fit, ~ . + z)", 'add1(fit, "~ . + z")'),
        Phrase(
            "linearHypothesis", 'linearHypothesis(fit, "x = 0")', 'linear_hypothesis(fit, "x = 0")'
        ),
        Phrase("TukeyHSD", "TukeyHSD(fit)", "tukey_hsd(fit)"),
        Phrase("pairs contrast", "pairs(emmeans(fit, ~ a))", 'emmeans(fit, "~ a").pairs()'),
    ],
    "Metrics and resampling": [
        Phrase("", "rmse(d, y, .fitted)", 'metrics.rmse(d, "y", ".fitted")'),
        Phrase(
            "",
            "group_by(d, g) %>% mae(y, .fitted)",
            'd.groupby("g").pipe(metrics.mae, "y", ".fitted")',
        ),
        Phrase("", "metric_set(rsq, mae)", "metrics.metric_set(metrics.rsq, metrics.mae)"),
        Phrase(
            "",
            'autoplot(roc_curve(d, y, x, event_level = "second"))',
            'plots.roc_curve(metrics.roc_curve(d, "y", "x", event_level="second"))',
        ),
        Phrase("set_seed", "set.seed(1); initial_split(d)", "initial_split(d, seed=1)"),
        Phrase("training testing", "training(split)", "split.train"),
        Phrase("group_vfold_cv", "group_vfold_cv(d, g, v = 3)", 'vfold_cv(d, group="g", v=3)'),
        Phrase(
            "collect_metrics",
            "collect_metrics(fit_resamples(...))",
            "fit_resamples(fit, vfold_cv(d)).collect_metrics()",
        ),
        Phrase(
            "generate get_p_value", 'generate(type = "permute") %>% ...', "permute(small).p_value()"
        ),
        Phrase("boot bootstraps", "bootstraps(d, times = 200)", "bootstrap(fit, times=200)"),
    ],
}
# Tried as a keyword. One applies where the function has the option that `ours` starts with.
OPTIONS = [
    Phrase(
        "family",
        "lmer(f, d, family = binomial)",
        "glmer(f, d, family=...) or glm(f, d, family=...)",
    ),
    Phrase("new_data exog", "new_data = new", "newdata=new"),
    Phrase("level alpha", "level = 0.9", "conf_level=0.9"),
    Phrase("se", "se.fit = TRUE", "se_fit=True"),
    Phrase("type", 'type.predict = "response"', 'type_predict="response"'),
    Phrase("", 'type = "II"', "type=2"),
    Phrase("test_statistic", 'test.statistic = "F"', 'test="F"'),
    Phrase("cov_type white_adjust vcov_", 'white.adjust = "hc1"', 'vcov="HC1"'),
    Phrase("control", "control = glm.control(maxit = 50)", "maxit=50"),
    Phrase("control", "control = nls.control(maxiter = 5000)", "maxiter=5000"),
    Phrase("REML", "REML = FALSE", "reml=False"),
    Phrase("nAGQ", "nAGQ = 9", "n_agq=9"),
    Phrase("random_state", "set.seed(1)", "seed=1"),
    Phrase("R reps", "R = 200", "times=200"),
    Phrase("na_action missing", "na.action = na.exclude", "fit.augment(data=d)"),
    Phrase("trace", "step(fit)$anova", "step(fit).path"),
]
# What isn't here. Both sides are Markdown.
LACKING = [
    Phrase("loess lowess gam", "`loess`, `mgcv::gam`", "a spline term, such as `ns(x, df = 4)`"),
    Phrase(
        "rlm rq polr",
        "`rlm`, `rq`, `polr`",
        "statsmodels' `RLM`, `QuantReg` or `OrderedModel`, then `tidy`",
    ),
    Phrase("coxph survfit survreg", "`coxph`, `survfit`, `survreg`", "lifelines, then `tidy`"),
    Phrase("plm feols ivreg", "`plm`, `feols`, `ivreg`", "linearmodels or pyfixest, then `tidy`"),
    Phrase("glmnet kmeans prcomp", "`glmnet`, `kmeans`, `prcomp`", "scikit-learn, then `tidy`"),
    Phrase(
        "recipe workflow tune_grid",
        "recipes, workflows, tuning",
        "a formula, which learns its transformations, or a scikit-learn pipeline",
    ),
    Phrase("manova", "`manova`", "statsmodels' `MANOVA`"),
    Phrase("model_tables", "`model.tables`", "`emmeans`"),
    Phrase(
        "quasi",
        "`quasi(variance = )`",
        'the family with that variance, such as `"quasipoisson"` or `"gamma"`',
    ),
    Phrase("", '`test = "Rao"` or `"Cp"`; `anova(dispersion = )`', '`test="Chisq"` or `"F"`'),
    Phrase("", "`etastart`, `mustart`", "`start=`"),
    Phrase(
        "",
        '`predict(type = "terms")`',
        '`fit.residuals(type="partial")`, less the working residuals',
    ),
    Phrase("", "`terms(keep.order = TRUE)`", "`anova` of nested fits"),
    Phrase(
        "", "`Error()` with `emmeans` or several responses", "`lmer`, or a fit for each response"
    ),
    Phrase(
        "selfStart",
        "`selfStart`; `nls` without `start`",
        "`start=`, or a self-starting curve such as `SSlogis`",
    ),
    Phrase("", "`x[1:10]` or `c(1, 5, 2)` as a variable", "a column of the data, and `subset=`"),
]


def no_such_attribute(owner: str, name: str) -> str:
    """Say that `owner` lacks `name`, with our spelling of it or what serves instead."""
    advice = [(p, f" Write `{p.ours}`.") for phrases in FUNCTIONS.values() for p in phrases]
    advice += [(p, f" Use {p.ours}.") for p in LACKING]
    if owner != "broompy":  # A result that lacks `nobs` isn't helped by `fit.nobs`.
        advice = [(p, text) for p, text in advice if p.ours.partition("(")[0] != f"fit.{name}"]
    ours = (text for phrase, text in advice if name in phrase.names.split())
    return f"{owner} has no attribute `{name}`.{next(ours, '')}"


def our_option(name: str, options: list[str]) -> str:
    """Return " Write `...`." if `name` is another spelling of one of these options, or else ""."""
    for phrase in OPTIONS:
        keyword = phrase.ours.partition("=")[0]
        if name in phrase.names.split() and (keyword in options or not keyword.isidentifier()):
            return f" Write `{phrase.ours}`."
    return ""
