"""add1 and step."""

from tests.oracle import Case, data

DATA = {"wide": lambda: data.trial(90).assign(twice=lambda d: 2 * d.x)}
R_SETUP = """
path <- function(m) setNames(m$anova, c("step", "df", "deviance", "df.residual", "residual.deviance", "AIC"))
"""
FITS = {
    "bp.lm('{}', wide, weights='w')": "lm({}, wide, weights = w)",
    "bp.glm('{}', wide, family='poisson')": "glm({}, poisson, wide)",
    "bp.glm('{}', wide, family='gaussian')": "glm({}, gaussian, wide)",
    "bp.glm('{}', wide.assign(count=wide.cost), family='gamma')": "glm({}, Gamma, transform(wide, count = cost))",
}
SEARCHES = [
    ("count ~ (x + z + a + b)^2", "", ""),
    ("count ~ x + twice + z + k + v", ", direction='both', k=4", ", direction = 'both', k = 4"),
    ("count ~ 1", ", '~ x * a + z * b + o + twice', direction='forward'", ", ~ x * a + z * b + o + twice, direction = 'forward'"),
    ("count ~ k + b", ", {'lower': '~ k', 'upper': '~ .^2 + x * z + poly(w, 2)'}", ", list(lower = ~ k, upper = ~ .^2 + x * z + poly(w, 2))"),
    ("count ~ 0 + b + a + x + x:g", ", '~ . + z', steps=2", ", ~ . + z, steps = 2"),
]  # fmt: skip

COUNTS = "bp.glm('count ~ z', wide, family='negative_binomial')", "MASS::glm.nb(count ~ z, wide)"

CASES = [
    *(
        Case(f"bp.add1({COUNTS[0]}, '{scope}', test='Chisq').tidy()", f"tidy(add1({COUNTS[1]}, {scope}, test = 'Chisq'))", 1e-6)
        for scope in ("~ . + x", "~ . + x + a + k")
    ),
    Case(f"bp.step({COUNTS[0]}, '~ . + x * a + k').path", f"path(stats::step({COUNTS[1]}, ~ . + x * a + k, trace = 0))", 1e-5),
    Case("bp.step(bp.multinom('a ~ y + k + v', wide)).path", "path(stats::step(nnet::multinom(a ~ y + k + v, wide, trace = FALSE, reltol = 1e-14), trace = 0))", 1e-6),
    *(
        Case(f"bp.step({ours.format(formula)}{python}){verb}", wrap.format(f"stats::step({theirs.format(formula)}{r}, trace = 0)"), 1e-7)
        for ours, theirs in FITS.items()
        for formula, python, r in SEARCHES
        for verb, wrap in {".tidy()": "tidy({})", ".path": "path({})"}.items()
    ),
    *(
        Case(f"bp.add1({ours.format('count ~ x + a')}, '~ .^2 + z * b + twice'{test}).tidy()", f"tidy(add1({theirs.format('count ~ x + a')}, ~ .^2 + z * b + twice{test}))", 1e-7)
        for ours, theirs in FITS.items()
        for test in ("", ", test='F'", ", test='Chisq', k=3")
    ),
    Case("bp.add1(bp.lm('y ~ x', wide), ['a', 'x:z']).tidy()", "tidy(add1(lm(y ~ x, wide), c('a', 'x:z')))"),
    Case("bp.add1(bp.lm('y ~ x', wide), '~ . + gappy + a').tidy()", "tidy(add1(lm(y ~ x, wide), ~ . + gappy + a))"),
]  # fmt: skip
