"""Compare random linear models with live R: `python -m tests.oracle.fuzz [COUNT] [FIRST_SEED]`.

Counts the deliberate differences by reason, prints any other, and then exits with 1.
"""

import re
import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd

import broompy as bp
from tests.oracle import assert_equals_r
from tests.oracle.random_models import random_model
from tests.oracle.record import ask_r

MODELS_PER_CALL = 250
R_SETUP = """
for (name in ls(pattern = "^(data|new)[0-9]+$")) {
  frame <- get(name)
  if (!is.null(frame$day)) assign(name, replace(frame, "day", list(as.Date(frame$day))))
}
plain <- function(table) {
  table <- as.data.frame(table)
  table[] <- lapply(table, function(v) if (inherits(v, "Date")) format(v) else v)
  wide <- vapply(table, is.matrix, NA)
  if (any(wide)) table <- table[grepl("^[.]", names(table))]
  table[] <- lapply(table, function(v) if (is.matrix(v)) v[, 1] else v)
  table
}
predictors <- function(fit) setdiff(labels(terms(fit)), rownames(attr(terms(fit), "factors"))[1])
predicted <- function(fit, new) {
  table <- plain(augment(fit, newdata = new, se_fit = TRUE)[c(".fitted", ".se.fit")])
  # R still predicts a row whose missing value meets only aliased columns.
  rest <- delete.response(terms(fit))
  x <- model.matrix(rest, model.frame(rest, new, na.action = na.pass, xlev = fit$xlevels))
  table[!complete.cases(x) | is.na(table$.fitted), ] <- NA
  table
}
# How far rounding can be magnified, and whether the fit is perfect or an alias is a close call.
health <- function(fit) {
  w <- if (is.null(weights(fit))) 1 else sqrt(weights(fit))
  x <- model.matrix(fit) * w
  kept <- x[, !is.na(coef(fit)), drop = FALSE]
  scaled <- sweep(kept, 2, sqrt(colSums(kept^2)), "/")
  gap <- 1 - rowSums(qr.Q(qr(kept))^2)
  data.frame(
    condition = if (ncol(kept)) kappa(scaled, exact = TRUE) else 1,
    perfect = deviance(fit) <= 1e-22 * sum((fitted(fit) * w)^2),
    df = df.residual(fit),
    leverage_near_1 = any(gap > 1e-14 & gap < 1e-5),
    response_on_right = length(labels(terms(fit))) > 0 && any(attr(terms(fit), "factors")[1, ] > 0),
    lost_contrasts = any(startsWith(names(fit$model), "C(") & !lengths(lapply(fit$model, attr, "contrasts"))),
    close_call = qr(x, tol = 1e-6)$rank != qr(x, tol = 1e-9)$rank
  )
}
"""
# Each table as R makes it from `fit`, and as we do.
TABLES = {
    "tidy": ("tidy(fit, conf.int = TRUE)", lambda fit, new: bp.tidy(fit, conf_int=True)),
    "glance": ("glance(fit)", lambda fit, new: bp.glance(fit)),
    "augment": ("plain(augment(fit))", lambda fit, new: bp.augment(fit)),
    "newdata": (
        "predicted(fit, {new})",
        lambda fit, new: bp.augment(fit, newdata=new, se_fit=True)[[".fitted", ".se.fit"]],
    ),
    "anova": ("tidy(anova(fit))", lambda fit, new: bp.tidy(bp.anova(fit))),
    "labels": (
        "data.frame(text = c(gsub(' +', ' ', deparse1(formula(fit))), predictors(fit)))",
        lambda fit, new: pd.DataFrame({"text": [re.sub(" +", " ", fit.formula), *fit._model.design.term_labels]}),
    ),
}  # fmt: skip
ONE_ROW_POLY = "on one row, R takes the second variable of `poly` for its degree"
# R's errors on what we do on purpose, and ours on what R does.
R_REFUSALS = {
    "missing values are not allowed in 'poly'": "`poly` skips missing values",
    "'relevel' only for": "`relevel` accepts text",
    "unused arguments (1, 2)": "R can't predict from `scale` with unnamed arguments",
    "length of 'derivs' is larger": "R can't predict from `bs` on only missing values",
    "'degree' must be at least 1": ONE_ROW_POLY,
    "'fstatistic' not found": "a model with no coefficients has a `glance`",
    "`pred_obj[[se_idx]]` must be": "a model with no coefficients has `.se.fit`",
    "'ref' must be an existing level": "new data keeps what was learned",
    'but type "logical" was supplied': "new data may have only missing values",
    "need at least one non-NA value": "new data may have only missing values",
}
OUR_REFUSALS = {"must lie strictly between": "knots must lie inside the boundary"}
# R learns these afresh from new data.
RELEARNED = re.compile(
    r"\b(mean|sd|var|min|max|median|sum|quantile)\(|cut\(.*, (breaks = )?[23][,)]"
    r"|as\.(numeric|integer)\(factor|labels = c\('no'|relevel\(.*[23]\)"
)
# These are all that a perfect fit defines. The rest is R's rounding error.
EXACT = {"term", "estimate", "df", ".fitted", "nobs", "df.residual", "text"}


def r_tables(models):
    """Return each model's tables by name. `health` holds R's error if it refuses the fit."""
    calls, frames = [], {}
    for i, model in enumerate(models):
        frames |= {f"data{i}": model.data, f"new{i}": model.newdata}
        calls.append(f"{{fit <- NULL; fit <- {model.r_call(f'data{i}')}; health(fit)}}")
        calls += [call.replace("{new}", f"new{i}") for call, _ in TABLES.values()]
    tables = iter(ask_r(calls, frames, R_SETUP)[1])
    return [{name: next(tables) for name in ["health", *TABLES]} for _ in models]


def attempt(function, *args, **options):
    """Return the result, or the error if it is one that we raise on purpose."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", bp.BroompyWarning)
        try:
            return function(*args, **options)
        except ValueError as error:
            return error


def compare(model, theirs):
    """Yield an outcome for each table. One that starts with "DIFFERS" is a fault."""
    fit = attempt(bp.lm, model.formula, model.data, **model.options)
    if isinstance(fit, ValueError) or "error" in theirs["health"]:
        yield _compare_refusals("the model", fit, theirs["health"], model)
        return
    health = {name: float(column["number"][0]) for name, column in theirs["health"].items()}
    if health["lost_contrasts"]:
        yield "`C` keeps its coding when a level is unused"
        return
    for name, (_, make) in TABLES.items():
        ours = attempt(make, fit, model.newdata)
        if name == "newdata" and (RELEARNED.search(model.formula) or health["response_on_right"]):
            yield _compare_with_training(fit, model)
        elif name == "newdata" and len(model.newdata) == 1 and "poly(x, z" in model.formula:
            yield ONE_ROW_POLY
        elif isinstance(ours, ValueError) or "error" in theirs[name]:
            yield _compare_refusals(name, ours, theirs[name], model)
        elif name != "labels" and (health["close_call"] or health["condition"] > 1e6):
            yield "too ill-conditioned for R to be the judge"
        else:
            yield _compare_tables(name, ours, theirs[name], model, health)


def _compare_refusals(name, ours, theirs, model):
    if isinstance(ours, ValueError):
        if "error" in theirs:
            return f"both refuse {name}"
        reasons = (reason for text, reason in OUR_REFUSALS.items() if text in str(ours))
        return next(reasons, f"DIFFERS: only we refuse {name}: {ours}")
    error = theirs["error"]
    if "2 or more levels" in error and name == "the model" and _has_unused_variable(ours):
        return "a factor that no term uses may have one level"
    if "2 or more levels" in error and name == "newdata" and "C(" in model.formula:
        return "new data keeps what was learned"
    if unseen := re.match("factor (.*) has new level", error):
        fit = attempt(bp.lm, model.formula, model.data, **model.options)
        if ours[".fitted"].isna().any() or unseen[1] not in fit._model.design.levels:
            return "an unseen level that no prediction needs is no error"
    reasons = (reason for text, reason in R_REFUSALS.items() if text in error)
    return next(reasons, f"DIFFERS: only R refuses {name}: {error}")


def _has_unused_variable(fit):
    design = fit._model.design
    return bool(
        {v.label for v in design.terms.variables[1:]} - {*design.predictors, *design.offsets}
    )


def _compare_with_training(fit, model):
    """What was learned is kept if a few training rows, as new data, get their fitted values."""
    fitted = fit.fittedvalues.iloc[:3]
    predicted = attempt(fit.predict, model.data.loc[fitted.index])
    if isinstance(predicted, ValueError) or not np.allclose(predicted, fitted, rtol=1e-7):
        return f"DIFFERS: training rows as new data give {predicted}"
    return "new data keeps what was learned"


def _compare_tables(name, ours, theirs, model, health):
    skipped = {*ours, *theirs} - EXACT if health["perfect"] else set()
    if name == "augment":
        ours = ours.apply(lambda v: v.dt.strftime("%F") if v.dtype.kind == "M" else v)
        skipped |= _differences_in_augment(ours, theirs, model, health)
    ours = ours.drop(columns=skipped, errors="ignore")
    theirs = {column: values for column, values in theirs.items() if column not in skipped}
    rtol = max(1e-8, 1e-13 * health["condition"] ** 2)
    try:
        assert_equals_r(_without_rounding_noise(ours, theirs, health), theirs, rtol)
    except AssertionError as error:
        return f"DIFFERS in {name}: {error} Columns: {list(ours)} and {list(theirs)}"
    return f"equal: {name}"


def _differences_in_augment(ours, theirs, model, health):
    skipped = set()
    if next(iter(theirs)) == ".fitted":  # R's model frame has a matrix.
        skipped |= {column for column in ours if not column.startswith(".")}
    if model.formula.startswith(("passed ~", "I(y > 3)")):  # R has none for a logical response.
        skipped.add(".resid")
    if model.options.get("weights") == "w0" or health["df"] < 2:  # R has 0, or divides by 0.
        skipped.add(".sigma")
    if health["leverage_near_1"]:  # Dividing by 1 - .hat leaves neither side eight digits.
        skipped |= {".sigma", ".cooksd", ".std.resid"}
    return skipped


def _without_rounding_noise(ours, theirs, health):
    """Differences that cancel, like the residual at leverage 1, keep only absolute accuracy."""
    if ".fitted" not in ours:
        return ours
    noise = 1e-14 * health["condition"] * (1 + ours[".fitted"].abs().max())
    for column, power in {".fitted": 1, ".resid": 1, ".sigma": 2}.items():
        if column in ours and column in theirs:
            expected = np.array(theirs[column]["number"], dtype=float)
            is_noise = np.abs(ours[column] ** power - expected**power) < noise
            if column == ".sigma":  # If rounding takes its square below 0, R gives the fit's sigma.
                is_noise |= ours[column] ** 2 < noise
            ours = ours.assign(**{column: ours[column].mask(is_noise, expected)})
    return ours


def main(count=2000, first_seed=0):
    outcomes = Counter()
    for start in range(first_seed, first_seed + count, MODELS_PER_CALL):
        seeds = range(start, min(start + MODELS_PER_CALL, first_seed + count))
        models = list(map(random_model, seeds))
        for seed, model, theirs in zip(seeds, models, r_tables(models), strict=True):
            for outcome in compare(model, theirs):
                if outcome.startswith("DIFFERS"):
                    print(
                        f"seed {seed}: {model.r_call(f'<{len(model.data)} rows>')}\n    {outcome}"
                    )
                outcomes["DIFFERS" if outcome.startswith("DIFFERS") else outcome] += 1
    for outcome, times in outcomes.most_common():
        print(f"{times:6,}  {outcome}")
    return int("DIFFERS" in outcomes)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
