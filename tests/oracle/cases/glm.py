from tests.oracle import Case, data

DATA = {"some": lambda: data.trial(36, seed=11)}

R_FAMILIES = {"gamma": "Gamma", "inverse_gaussian": "inverse.gaussian"}
LINKS = {
    ("gaussian", "cost"): ["identity", "log", "inverse", "sqrt"],
    ("binomial", "cbind(hits, trials - hits)"): [
        "logit",
        "probit",
        "cloglog",
        "cauchit",
        "log",
        "identity",
    ],
    ("quasibinomial", "cbind(hits, trials - hits)"): [
        "logit",
        "probit",
        "cloglog",
        "cauchit",
        "log",
        "identity",
    ],
    ("poisson", "count"): ["log", "identity", "sqrt"],
    ("quasipoisson", "count"): ["log", "identity", "sqrt"],
    ("gamma", "cost"): ["inverse", "log", "identity", "sqrt"],
    ("inverse_gaussian", "cost"): ["1/mu^2", "inverse", "log", "identity"],
    ("negative_binomial", "count"): ["log", "sqrt", "identity"],
}
# Weights, an offset, missing rows and an aliased term at once.
AWKWARD = "gappy + b + I(-gappy) + offset(z / 500)"


def calls(formula, family, link=None, weights=None):
    ours = f"bp.glm({formula!r}, some, family={family!r}, link={link!r}, weights={weights!r})"
    weighted = f", weights = {weights}" if weights else ""
    if family == "negative_binomial":
        return ours, f"MASS::glm.nb({formula}, some{weighted}, link = {link or 'log'})"
    chosen = f"{R_FAMILIES.get(family, family)}({repr(link) if link else ''})"
    return ours, f"glm({formula}, {chosen}, some{weighted})"


def three_verbs(fit, r, aliased=False):
    # broom's tidier for glm.nb leaves out aliased terms; we keep their rows, as for any glm.
    rows = ".dropna(subset='estimate')" if aliased and "glm.nb" in r else ""
    return [
        Case(f"bp.tidy({fit}){rows}", f"tidy({r})", 1e-7),
        Case(f"bp.glance({fit})", f"glance({r}) |> mutate(logLik = as.numeric(logLik))", 1e-7),
        Case(
            f"bp.augment({fit}, se_fit=True).filter(regex='^[.]').head(12)",
            f"broom:::augment.glm({r}, se_fit = TRUE) |> select(starts_with('.')) |> head(12)",
            1e-7,
        ),
    ]


def profiled(fit, r, level=0.95):
    # R's refits start from elsewhere than ours, and both stop within 1e-8 of the deviance.
    return Case(
        f"{fit}.conf_int(conf_level={level})",
        f"setNames(as.data.frame(rbind(confint({r}, level = {level}))), c('conf.low', 'conf.high'))",
        1e-5,
    )


CASES = []
for (family, response), links in LINKS.items():
    for link in links:
        CASES += three_verbs(*calls(f"{response} ~ {AWKWARD}", family, link, "k"), aliased=True)
    CASES += [
        *three_verbs(*calls(f"{response} ~ x + a", family)),
        profiled(*calls(f"{response} ~ x + a", family)),
    ]
    CASES.append(profiled(*calls(f"{response} ~ {AWKWARD}", family, links[1], "k"), level=0.8))

for response in ["won", "v", "b", "o", "I(y > 3)"]:
    CASES += three_verbs(*calls(f"{response} ~ x + z", "binomial"))
CASES += three_verbs(*calls("I(hits / trials) ~ x", "binomial", weights="trials"))
CASES += three_verbs(*calls("count ~ 0 + x + offset(log(z))", "poisson"))
CASES += three_verbs(*calls("won ~ 0 + a", "binomial"))
CASES += three_verbs(*calls("cost ~ x", "poisson"))

fit, r = calls("count ~ x + a + offset(log(z))", "quasipoisson")
CASES += [
    profiled(*calls("won ~ 1", "binomial")),
    Case(
        f"bp.tidy({fit}, conf_int=True, exponentiate=True)",
        f"tidy({r}, conf.int = TRUE, exponentiate = TRUE)",
        1e-5,
    ),
    Case(
        f"{fit}.conf_int(conf_method='wald')",
        f"setNames(as.data.frame(confint.default({r})), c('conf.low', 'conf.high'))",
    ),
    Case(
        f"bp.augment({fit}, newdata=later, type_predict='response', se_fit=True)",
        f"augment({r}, newdata = later, type.predict = 'response', se_fit = TRUE)",
    ),
    Case(
        f"bp.augment({fit}, type_residuals='pearson')", f"augment({r}, type.residuals = 'pearson')"
    ),
    Case(
        f"{fit}.predict(later, type='response', interval='confidence')",
        f"with(predict({r}, later, se.fit = TRUE), exp(data.frame(fit, lwr = fit - qnorm(.975) * se.fit, upr = fit + qnorm(.975) * se.fit)))",
    ),
    Case(
        "bp.glm('count ~ x', some, family='poisson', offset='log(z)').augment(newdata=later)",
        "augment(glm(count ~ x, poisson, some, offset = log(z)), newdata = later)",
    ),
    Case(
        "bp.glm('won ~ x', some, family='binomial', weights='k - 1').glance()",
        "glance(glm(won ~ x, binomial, some, weights = k - 1))",
    ),
    Case(
        "bp.glm('factor(a) ~ x', some, family='binomial').tidy()",
        "tidy(glm(factor(a) ~ x, binomial, some))",
    ),
    Case(
        "bp.glm('won ~ x + z', some, family='binomial', link='log', start=[-1, 0, 0]).tidy()",
        "tidy(glm(won ~ x + z, binomial('log'), some, start = c(-1, 0, 0)))",
        1e-7,
    ),
]
