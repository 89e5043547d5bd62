"""Hand-picked formulas, and a sample of the random models that `tests.oracle.fuzz` compares."""

import pandas as pd

from tests.oracle import Case
from tests.oracle.data import trial
from tests.oracle.random_models import random_model

TERMS = [
    # Operators, the order of terms and R's coding rule
    "x * a + z", "x + b:x", "a:b", "x:z + x:a", "x:a + a:b", "0 + x + x:a", "0 + a:b + o", "0 + v + a",
    "z + (0 + x)", "(1 + x) * a", "-x + z", "(a + z * b)^3", "(x + z + k)^2 - x:z", "a/x", "(a + b)/x",
    "a + b %in% a", "(a + v) %in% (b + x)", "x - x + z + x", "1", "x + NULL", "o * x", "x > 2", "x + !v",
    "x + offset(log(z)) + offset(k)",
    # Expressions and their labels
    "I(k^2) + I(k**-1)", "I(-x^2) + I(2^-z^0.5)", "I(x*1e3) + I(z/1.0) + I(k * 100000)", "pmin(x, 3L)",
    "I(x %% -2) + I(x %/% 0.75)", "I(x > 2 & z < 3 | gappy > 0)", "I(v + (a == 'p'))", "I(k == '2')",
    "I(gappy %in% c(NA, 0))", "I(o >= 'mid')", "log(z, 2) + log(k, base = 3) + log1p(z)",
    "round(x, 1) + floor(z) + asin(z/5)", "pmax(gappy, 0, na.rm = TRUE)", "ifelse(gappy > 0, x, z)",
    "ifelse(v, a, 'none')", "I((x - mean(x))/sd(x))", "as.numeric(o) + as.numeric(factor(a))",
    # Factors
    "factor(k)", "ordered(k)", "factor(k * 1e5)", "factor(k, levels = 4:1, labels = 'L')",
    "factor(k, labels = c('lo', 'lo', 'hi', 'hi'))", "relevel(factor(a), ref = 'r')", "relevel(b, 2)",
    "interaction(a, b, sep = '_')", "C(factor(a), sum)", "cut(x, 3)", "cut(z, seq(0, 4.2, 0.3), right = FALSE)",
    "cut(x, c(-Inf, 2, Inf))", "cut(z, quantile(z), include.lowest = TRUE, dig.lab = 2)",
    # Bases
    "poly(x, 1)", "poly(x, 3, raw = TRUE)", "poly(x, z, degree = 2)", "scale(x, center = FALSE)",
    "bs(z, knots = c(1, 2), degree = 2)", "splines::ns(k, df = 3)", "cbind(x, root = sqrt(z))",
]  # fmt: skip
PREDICTED = [
    "poly(x, 2) * b",
    "scale(x) + factor(k)",
    "bs(x, df = 5)",
    "ns(x, 3) + o + offset(log(z))",
]
# Seeds whose models R fits and that have none of the differences that the manual lists.
SEEDS = [
    1, 3, 6, 9, 13, 14, 16, 17, 18, 21, 25, 32, 33, 34, 36, 39, 44, 45, 46, 47, 48, 49, 50, 51, 53,
    54, 55, 59, 60, 61, 62, 63, 64, 65, 68, 73, 77, 81, 82, 83, 84, 89, 92, 93, 98, 99, 100, 103,
    106, 109,
]  # fmt: skip
RANDOM = {f"random{seed}": random_model(seed) for seed in SEEDS}


def awkward():
    names = {
        "x": "my col",
        "z": "Sepal.Length",
        "k": "größe",
        "w": "lambda",
        "b": "class",
        "v": "C",
        "g": "if",
    }
    labels = ["b", "A", "a", "B", "é", "Z", "_x", "10", "9", "a b", "ab", "f"]
    return trial()[["y", *names]].rename(columns=names).assign(label=labels * 5)


def with_dates():
    return trial().assign(day=lambda frame: pd.to_datetime(19_000 + frame["count"], unit="D"))


DATA = {"awkward": awkward, "dated": with_dates} | {
    name: model.data.copy for name, model in RANDOM.items()
}
R_SETUP = """
for (name in ls(pattern = "^(random[0-9]+|dated)$")) {
  frame <- get(name)
  if (!is.null(frame$day)) assign(name, replace(frame, "day", list(as.Date(frame$day))))
}
"""


def coefficients(python, r):
    return Case(f"bp.tidy({python})", f"tidy({r})[1:3]", only_r_columns=True)


def of_formula(formula, data="trial"):
    return coefficients(f"bp.lm({formula!r}, {data})", f"lm({formula}, {data})")


CASES = [
    *[of_formula(f"y ~ {terms}") for terms in TERMS],
    *[of_formula(f"{left} ~ x") for left in ["y - z", "y/z", "-y", "v", "log(cost)"]],
    *[
        of_formula(f, "awkward")
        for f in ["y ~ .", "log(lambda) ~ . - label", "y ~ C(class, helmert) * C"]
    ],
    *[of_formula(f, "dated") for f in ["y ~ day", "y ~ I(day > '2022-01-12')"]],
    Case("bp.augment(bp.lm('y ~ 0', trial[:5]))", "augment(lm(y ~ 0, trial[1:5, ]))"),
    Case(
        "bp.augment(bp.lm('log(y) ~ pmin(x, 3L) + factor(v) + I(z > 2)', trial[:9], weights='w', offset='z'))",
        "augment(lm(log(y) ~ pmin(x, 3L) + factor(v) + I(z > 2), trial[1:9, ], weights = w, offset = z))",
    ),
    *[
        Case(
            f"bp.augment(bp.lm('y ~ {terms}', trial[:20]), newdata=later, se_fit=True)",
            f"augment(lm(y ~ {terms}, trial[1:20, ]), newdata = later, se_fit = TRUE)[c('.fitted', '.se.fit')]",
            only_r_columns=True,
        )
        for terms in PREDICTED
    ],
    *[
        coefficients(f"bp.lm({model.formula!r}, {name}, **{model.options})", model.r_call(name))
        for name, model in RANDOM.items()
    ],
]
