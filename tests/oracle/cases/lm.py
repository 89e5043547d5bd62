from tests.oracle import Case, data

DATA = {"small": lambda: data.trial(24, seed=5)}

MODELS = [
    ("body_mass_g ~ flipper_length_mm + species + bill_length_mm", "penguins", "", ""),
    ("body_mass_g ~ species * bill_length_mm + sex", "penguins", "", ""),
    ("y ~ x * a + b + v + gappy", "small", "", ""),
    ("y ~ x + a", "small", ", weights='w'", ", weights = w"),
    ("y ~ 0 + x + z", "small", ", weights='1 / z'", ", weights = 1 / z"),
    ("y ~ 0 + a + x", "small", "", ""),
    ("y ~ 1", "small", "", ""),
    ("y ~ x + offset(z)", "small", "", ""),
    ("y ~ x", "small", ", offset='log(z)', weights='w'", ", offset = log(z), weights = w"),
    ("log(cost) ~ x + I(2 * x) + o + factor(k)", "small", "", ""),
]

CASES = []
for formula, frame, ours, theirs in MODELS:
    fit, r = f"bp.lm({formula!r}, {frame}{ours})", f"lm({formula}, {frame}{theirs})"
    CASES += [
        Case(
            f"bp.tidy({fit}, conf_int=True, conf_level=0.9)",
            f"tidy({r}, conf.int = TRUE, conf.level = 0.9)",
        ),
        Case(f"bp.glance({fit})", f"glance({r})"),
    ]
    if frame == "small":
        CASES.append(
            Case(
                f"bp.augment({fit}, se_fit=True, interval='prediction')",
                f"augment({r}, se_fit = TRUE, interval = 'prediction')",
            )
        )
    if frame == "small" and "log(cost)" not in formula:
        CASES.append(
            Case(
                f"bp.augment({fit}, newdata=later, interval='confidence', conf_level=0.8)",
                f"augment({r}, newdata = later, interval = 'confidence', conf.level = 0.8)",
            )
        )

CASES += [
    Case("bp.augment(bp.lm('y ~ x', small), small)", "augment(lm(y ~ x, small), small)"),
    Case(
        "bp.augment(bp.lm('y ~ x', small), newdata=later[['x']])",
        "augment(lm(y ~ x, small), newdata = later['x'])",
    ),
    Case(
        "bp.glance(bp.lm('y ~ x', small, weights='k - 1'))",
        "glance(lm(y ~ x, small, weights = k - 1))",
    ),
    Case(
        "bp.lm('y ~ x', small).predict(later, interval='prediction')",
        "predict(lm(y ~ x, small), later, interval = 'prediction')",
    ),
    Case("bp.lm('y ~ x * a + o', small).model_matrix()", "model.matrix(lm(y ~ x * a + o, small))"),
    Case("bp.lm('y ~ x + I(-x) + a', small).cov_params()", "vcov(lm(y ~ x + I(-x) + a, small))"),
    Case(
        "bp.tidy(bp.lm('log(cost) ~ x', small), conf_int=True, exponentiate=True)",
        "tidy(lm(log(cost) ~ x, small), conf.int = TRUE, exponentiate = TRUE)",
    ),
    Case(
        "bp.augment(bp.lm('mpg ~ wt + factor(carb)', mtcars))",
        "augment(lm(mpg ~ wt + factor(carb), mtcars))",
    ),
]
CASES.append(
    Case(
        "bp.lm('y ~ x', small, weights='w').predict(interval='prediction')",
        "predict(lm(y ~ x, small, weights = w), interval = 'prediction')",
    )
)
