"""Contrasts, matrix terms, pooled levels and R's smaller functions in formulas."""

from tests.oracle import Case
from tests.oracle.data import trial

MODULES = {"patsy": "patsy"}
DATA = {
    "rare": lambda: trial().assign(u=lambda d: "L" + (d["count"] // 2).astype(str)),
}
R_SETUP = "library(forcats); between <- dplyr::between"

TERMS = [
    "C(factor(k), contr.sum(4))", "C(factor(k), contr.treatment(4, base = 2))", "C(factor(a), SAS)",
    "C(factor(a), contr.SAS) * x", "C(factor(a), contr.SAS(3))", "C(factor(a), base = 2)",
    "C(factor(a), contr.treatment, base = 3):b", "C(factor(k), poly, 2)", "C(o, how.many = 1) * b",
    "C(factor(k), contr.poly(4, scores = c(1, 2, 4, 8)))", "C(factor(k), contr.helmert(4), 2)",
    "C(factor(k), MASS::contr.sdif)", "C(factor(a), 'contr.helmert')", "C(factor(k), c(1, 0, 0, -1))",
    "C(factor(k), cbind(ends = c(1, 0, 0, -1), mid = c(0, 2, -1, 0)))", "0 + C(factor(a), base = 2)",
    "C(factor(a), matrix(c(1, 0, 0, 0, 1, 3), nrow = 3))", "C(factor(a), c(1, 5, 2), how.many = 1)",
    "log(cbind(z, k))", "I(cbind(x, z)^2 / w)", "scale(cbind(x, z))", "cbind(poly(x, 2), z)",
    "cbind(x^2, z^2)", "rowSums(cbind(x, z)) + rowMeans(cbind(k, w))", "polym(x, z, degree = 2)",
    "qnorm(z/5) + pnorm(x) + lgamma(z) + factorial(k)", "gamma(z) + lfactorial(k) + sinpi(x) + cospi(z)",
    "xor(v, x > 2) + between(z, 1, 3) + is.finite(gappy)", "I(x/IQR(x)) + I(z/mad(z)) + I(k/length(k))",
    "unclass(o) + as.double(b)", "droplevels(o)", "paste(a, b)", "paste0(toupper(a), k > 2)",
    "paste(gappy > 0, b, sep = '_')", "substr(as.character(o), 2, 2)",
]  # fmt: skip
LUMPED = [
    "3",
    "n = -4",
    "prop = 0.1",
    "prop = -0.05, other_level = 'A'",
    "other_level = 'L2'",
    "99",
]
CONTRASTS = {
    "'contr.SAS'": "'contr.SAS'",
    "patsy.Sum": "contr.sum",
    "patsy.Helmert()": "contr.helmert",
    "patsy.Diff": "MASS::contr.sdif",
    "patsy.Poly([1, 2, 7])": "contr.poly(3, c(1, 2, 7))",
    "patsy.Treatment('q')": "contr.treatment(c('p', 'q', 'r'), 2)",
    "patsy.ContrastMatrix([[1], [0], [-2]], ['.ends'])": "cbind(.ends = c(1, 0, -2))",
    "[1, 0, -2]": "c(1, 0, -2)",
    "np.array([[1], [0], [-2]])": "cbind(c(1, 0, -2))",
    "[[1, 0], [0, 2], [-1, 5]]": "cbind(c(1, 0, -1), c(0, 2, 5))",
    "np.eye(3)": "diag(3)",
    "pd.DataFrame({'u': [3, 1, 2], 'v': [0, 0, 1]}, list('rpq'))": "cbind(u = 1:3, v = c(0, 1, 0))",
}


def alike(python, r):
    return Case(f"bp.tidy({python})", f"tidy({r})[1:3]", 1e-7, only_r_columns=True)


def of_terms(terms, data="trial"):
    return alike(f'bp.lm("y ~ {terms}", {data})', f"lm(y ~ {terms}, {data})")


CASES = [
    *map(of_terms, TERMS),
    *[of_terms(f"fct_lump(u, {arguments})", "rare") for arguments in LUMPED],
    *[
        alike(
            f"bp.lm('y ~ a * x', trial, contrasts={{'a': {python}}})",
            f"lm(y ~ a * x, trial, contrasts = list(a = {r}))",
        )
        for python, r in CONTRASTS.items()
    ],
    alike(
        "bp.lm('y ~ C(factor(k), M)', trial, env={'M': pd.DataFrame({'u': [1, -1, 0, 0]})})",
        "{M <- cbind(u = c(1, -1, 0, 0)); lm(y ~ C(factor(k), M), trial)}",
    ),
    alike(
        "bp.lm('y ~ X * b', trial, env={'X': trial[['x', 'gappy']].to_numpy()})",
        "{X <- cbind(trial$x, trial$gappy); lm(y ~ X * b, trial)}",
    ),
    alike(
        "bp.lm('y ~ sqrt(X)', trial, env={'X': trial[['z', 'k']]}, subset='x > 1')",
        "{X <- as.matrix(trial[c('z', 'k')]); lm(y ~ sqrt(X), trial, subset = x > 1)}",
    ),
    alike(
        "bp.glm('Y ~ x', trial, family='binomial', env={'Y': trial[['hits', 'trials']].to_numpy()})",
        "{Y <- cbind(trial$hits, trial$trials); glm(Y ~ x, binomial, trial)}",
    ),
    alike(
        "bp.lm('y ~ band', trial.assign(band=pd.cut(trial['z'], [0, 1, 3, 4])))",
        "lm(y ~ band, transform(trial, band = cut(z, c(0, 1, 3, 4), c('(0, 1]', '(1, 3]', '(3, 4]'))))",
    ),
    Case(
        "bp.anova(bp.lm('y ~ a * b', trial, contrasts={'a': [[1, 0], [0, 2], [4, 5]]}), type=3).tidy()",
        "tidy(car::Anova(lm(y ~ a * b, trial, contrasts = list(a = contr.sum, b = contr.sum)), type = 3))",
    ),
]
