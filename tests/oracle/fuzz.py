"""Compare random linear models with live R: `python -m tests.oracle.fuzz [COUNT] [FIRST_SEED]`.

Prints every difference that the manual doesn't list, and exits with 1 if there is one.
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
# How far rounding can be magnified, and whether the fit is perfect or an alias is a close call.
health <- function(fit) {
  w <- if (is.null(weights(fit))) 1 else sqrt(weights(fit))
  x <- model.matrix(fit) * w
  kept <- x[, !is.na(coef(fit)), drop = FALSE]
  scaled <- sweep(kept, 2, sqrt(colSums(kept^2)), "/")
  data.frame(
    condition = if (ncol(kept)) kappa(scaled, exact = TRUE) else 1,
    perfect = deviance(fit) <= 1e-22 * sum((fitted(fit) * w)^2),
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
        "plain(augment(fit, newdata = {new}, se_fit = TRUE)[c('.fitted', '.se.fit')])",
        lambda fit, new: bp.augment(fit, newdata=new, se_fit=True)[[".fitted", ".se.fit"]],
    ),
    "anova": ("tidy(anova(fit))", lambda fit, new: bp.tidy(bp.anova(fit))),
    "labels": (
        "data.frame(text = c(gsub(' +', ' ', deparse1(formula(fit))), labels(terms(fit))))",
        lambda fit, new: pd.DataFrame({"text": [re.sub(" +", " ", fit.formula), *fit.batch.design.term_labels]}),
    ),
}  # fmt: skip
# R's errors on models that we fit on purpose.
R_REFUSALS = {
    "missing values are not allowed in 'poly'": "`poly` skips missing values",
    "'relevel' only for (unordered) factors": "`relevel` accepts text",
}
# R learns these afresh from new data, unless one of the last four is a whole variable.
RELEARNED = re.compile(r"\b(mean|sd|var|min|max|median|sum|quantile)\(|cut\(.*, (breaks = )?[23][,)]|as\.(numeric|integer)\(factor|labels = c\('no'|relevel\(.*[23]\)")  # fmt: skip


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
    refusal = theirs["health"].get("error")
    if isinstance(fit, ValueError):
        yield "both refuse the model" if refusal else f"DIFFERS: only we refuse: {fit}"
        return
    if refusal:
        reasons = (reason for text, reason in R_REFUSALS.items() if text in refusal)
        yield next(reasons, f"DIFFERS: only R refuses: {refusal}")
        return
    health = {name: float(column["number"][0]) for name, column in theirs["health"].items()}
    for name, (_, make) in TABLES.items():
        if name == "anova" and not hasattr(bp, "anova"):
            continue
        yield _compare_table(name, attempt(make, fit, model.newdata), theirs[name], model, health)


def _compare_table(name, ours, theirs, model, health):
    if name == "newdata" and RELEARNED.search(model.formula):
        return "new data keeps what was learned"
    if "error" in theirs:
        if isinstance(ours, ValueError):
            return "both refuse a table"
        return f"DIFFERS: only R refuses {name}: {theirs['error']}"
    if isinstance(ours, ValueError):
        return f"DIFFERS: only we refuse {name}: {ours}"
    if name != "labels" and (health["close_call"] or health["condition"] > 1e6):
        return "too ill-conditioned for R to be the judge"
    if health["perfect"] and name != "labels":
        theirs = {c: v for c, v in theirs.items() if c in ("term", "estimate", ".fitted", "nobs", "df.residual")}  # fmt: skip
    if name == "augment":
        ours = ours.apply(lambda v: v.dt.strftime("%F") if v.dtype.kind == "M" else v)
        if model.options.get("weights") == "w0":
            theirs.pop(".sigma", None)
    is_partial = health["perfect"] or name == "augment" and (next(iter(theirs)).startswith(".") or ".sigma" not in theirs)
    try:
        assert_equals_r(ours, theirs, max(1e-8, 1e-13 * health["condition"] ** 2), is_partial)
    except AssertionError as error:
        return f"DIFFERS in {name}: {str(error)[:500]} {list(ours)} {list(theirs)}"
    return f"equal: {name}"


def main(count=2000, first_seed=0):
    outcomes = Counter()
    for start in range(first_seed, first_seed + count, MODELS_PER_CALL):
        seeds = range(start, min(start + MODELS_PER_CALL, first_seed + count))
        models = list(map(random_model, seeds))
        for seed, model, theirs in zip(seeds, models, r_tables(models), strict=True):
            for outcome in compare(model, theirs):
                if outcome.startswith("DIFFERS"):
                    print(f"seed {seed}: {model.r_call(f'<{len(model.data)} rows>')}\n    {outcome}")
                outcomes["DIFFERS" if outcome.startswith("DIFFERS") else outcome] += 1
    for outcome, times in outcomes.most_common():
        print(f"{times:6,}  {outcome}")
    return int("DIFFERS" in outcomes)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
