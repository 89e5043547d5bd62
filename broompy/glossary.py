"""Every column that broompy adds to a table, and what it means.

`<...>` in a name stands for a number or a label. Columns named after the caller's own
variables, such as group keys, are not listed.
"""

GLOSSARY: dict[str, str] = {
    # Coefficients
    "term": "The name of a coefficient, or of a term of the formula.",
    "y.level": "The level of the response that the row describes.",
    "estimate": "The estimated value.",
    "std.error": "The standard error of the estimate.",
    "statistic": "The test statistic.",
    "p.value": "The p-value of the statistic.",
    "conf.low": "The lower confidence limit.",
    "conf.high": "The upper confidence limit.",
    # Whole models
    "r.squared": "The share of the response's variation that the model explains.",
    "adj.r.squared": "R squared, adjusted for the degrees of freedom used.",
    "sigma": "The residual standard error.",
    "df": "The degrees of freedom of the model, term or test.",
    "logLik": "The log-likelihood.",
    "AIC": "Akaike's information criterion; smaller is better.",
    "BIC": "The Bayesian information criterion; smaller is better.",
    "deviance": "The deviance; for a linear model, the residual sum of squares.",
    "df.residual": "The residual degrees of freedom.",
    "null.deviance": "The deviance of the model without predictors.",
    "df.null": "The residual degrees of freedom of the model without predictors.",
    "nobs": "The number of observations used.",
    # Observations
    ".fitted": "The fitted or predicted value.",
    ".lower": "The lower limit of the interval around the fitted value.",
    ".upper": "The upper limit of the interval around the fitted value.",
    ".se.fit": "The standard error of the fitted value.",
    ".resid": "The residual.",
    ".hat": "The leverage: the row's entry on the diagonal of the hat matrix.",
    ".sigma": "The residual standard error with this row left out.",
    ".cooksd": "Cook's distance.",
    ".std.resid": "The residual divided by its standard error.",
    ".pred_class": "The predicted class.",
    ".pred_<level>": "The predicted probability of that class.",
    "(weights)": "The weight that the row had in the fit.",
    "(offset)": "The offset that the row had in the fit.",
    # Analysis of variance
    "sumsq": "The sum of squares.",
    "meansq": "The sum of squares per degree of freedom.",
    "rss": "The residual sum of squares.",
    "residual.deviance": "The deviance left once this term or model is fitted.",
    "contrast": "The levels being compared.",
    "null.value": "The value of the estimate under the null hypothesis.",
    "adj.p.value": "The p-value, adjusted for multiple comparisons.",
    # Hypothesis tests
    "estimate<n>": "The estimate in the nth sample.",
    "parameter": "A test's degrees of freedom or number of trials; an optimiser's argument.",
    "method": "The name of the test or method.",
    "alternative": "The alternative hypothesis.",
    # Metrics
    ".metric": "The name of the metric.",
    ".estimator": "The form of the metric: standard, binary, or how classes are averaged.",
    ".estimate": "The value of the metric.",
    ".threshold": "The probability at or above which the event is predicted.",
    ".level": "The class that is treated as the event.",
    "sensitivity": "The share of events that are predicted as events.",
    "specificity": "The share of non-events that are predicted as non-events.",
    "recall": "The same as sensitivity.",
    "precision": "The share of predicted events that are events.",
    ".by": "The column whose subgroups a fairness metric compares.",
    ".n": "The number of rows tested, from the highest score down.",
    ".n_events": "The number of events among the rows tested.",
    ".percent_tested": "The rows tested, in percent of all rows.",
    ".percent_found": "The events found, in percent of all events.",
    ".lift": "How many times more events are found than by chance.",
    "conf_mat": "The group's confusion matrix.",
}
