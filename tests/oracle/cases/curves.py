"""nls, aov, several responses and bptest."""

import numpy as np
import pandas as pd

from tests.oracle import Case, data


def growth():
    random = np.random.RandomState(3)
    year = np.tile(np.arange(1990, 2020), 2)
    site = np.repeat(["east", "west"], 30)
    size = (5e4 + 1e4 * (site == "west")) / (1 + np.exp((2004 - year) / 3.5))
    frame = pd.DataFrame({"year": year, "site": site, "w": random.randint(1, 4, 60)})
    frame["size"] = (size + random.normal(0, 2000, 60)).round()
    return frame.assign(t=frame.year - 1989.0, gappy=frame["size"].mask(frame.index % 13 == 2))


def plots():
    cells = pd.MultiIndex.from_product([list("ABCDE"), list("pqr"), ["lo", "mid", "hi", "top"]])
    frame = cells.to_frame(index=False, name=["block", "variety", "dose"])
    random = np.random.RandomState(4)
    noise = random.normal(0, 1, 60) + random.normal(0, 1, 15).repeat(4)
    return frame.assign(y=(noise + (frame.dose == "hi")).round(2), x=random.rand(60).round(2))


def assay():
    """A response for each self-starting curve."""
    random, x = np.random.RandomState(5), np.repeat([0.25, 0.5, 1, 2, 3, 5, 8, 12, 18, 24], 3)
    means = {
        "rise": 2 + 30 * (1 - np.exp(-x / 4)),
        "decay": 40 * np.exp(-1.1 * x) + 20 * np.exp(-0.08 * x),
        "level": 25 * (np.exp(-0.1 * x) - np.exp(-1.4 * x)),
        "ogive": 1 + 30 / (1 + np.exp((7 - x) / 2)),
    }
    noisy = {name: (mean + random.normal(0, 0.6, 30)).round(2) for name, mean in means.items()}
    return pd.DataFrame({"x": x, "dose": 4.0, "lot": [3, 7, 5] * 10, **noisy})


DATA = {"assay": assay, "growth": growth, "plots": plots, "ragged": lambda: plots().drop([3, 17, 18, 40]), "firms": data.trial}  # fmt: skip
R_SETUP = "tight <- nls.control(tol = 5e-7, nDcentral = TRUE, maxiter = 200)"


def curve(formula, start, ours="", theirs=None):
    listed = ", ".join(f"{name} = {value}" for name, value in start.items())
    return (
        f'bp.nls("{formula}", growth, start={start}{ours})',
        f"nls({formula}, growth, list({listed}), tight{ours if theirs is None else theirs})",
    )


LOGISTIC = {"top": 50000, "middle": 2000, "scale": 3}
PLAIN = curve("size ~ top / (1 + exp((middle - year) / scale))", LOGISTIC)
BY_SITE = curve("size ~ (top + more * (site == 'west')) / (1 + exp((middle - year) / scale))", LOGISTIC | {"more": 0})  # fmt: skip
CURVES = [
    PLAIN,
    BY_SITE,
    curve("gappy ~ top * plogis((year - middle) / scale)", LOGISTIC, ", weights='w'", ", weights = w"),
    curve("log(size) ~ a - b * exp(-k * t)", {"a": 11, "b": 4, "k": 0.1}, ", subset='t > 8'", ", subset = t > 8"),
    curve("size ~ k * t", {"k": 1}),
]  # fmt: skip
BOUNDED = curve("size ~ top / (1 + exp((middle - year) / scale))", LOGISTIC, ", upper={'scale': 3.2}", ", algorithm = 'port', upper = c(Inf, Inf, 3.2)")  # fmt: skip
SELF_STARTING = [
    (f'bp.nls("{formula}", assay)', f"nls({formula}, assay, control = tight)")
    for formula in [
        "rise ~ SSasymp(x, top, first, rate)",
        "decay ~ SSasymp(x, top, first, rate)",
        "rise ~ SSasympOff(x, top, rate, lag)",
        "rise ~ SSasympOrig(x, top, rate)",
        "decay ~ SSbiexp(x, a, fast, b, slow)",
        "level ~ SSfol(dose, x, lKe, lKa, lCl)",
        "ogive ~ SSfpl(x, low, high, middle, width)",
        "decay ~ SSfpl(log(x), low, high, middle, width)",
        "ogive ~ SSgompertz(x, top, b, c)",
        "ogive ~ SSlogis(x, top, middle, width)",
        "decay ~ SSlogis(log(x), scal = width, top, middle)",
        "rise ~ SSmicmen(x, top, half)",
        "ogive ~ SSweibull(x, top, drop, rate, power)",
    ]
]
UNUSUAL = [
    (
        f'bp.nls("{formula}", assay, start={start}, algorithm="{algorithm}")',
        f"nls({formula}, assay, list({listed}), tight, '{algorithm}')",
    )
    for formula, start, algorithm in [
        ("rise ~ top[factor(lot)] * x / (half + x)", {"half": 3, "top": [30] * 3}, "default"),
        ("rise ~ b[1] * x / (b[2] + x)", {"b": [30, 3]}, "default"),
        ("~ (rise - top * x / (half + x)) / sqrt(top * x / (half + x))", {"top": 30, "half": 3}, "default"),
        ("rise ~ x / (half + x)", {"half": 1}, "plinear"),
        ("decay ~ cbind(1, x, exp(-k * x))", {"k": 3}, "plinear"),
    ]
    for listed in [", ".join(f"{k} = {v}" for k, v in start.items()).replace("[", "c(").replace("]", ")")]
]  # fmt: skip
STRATA = ["y ~ variety * dose + Error(block / variety)", "y ~ dose + x + Error(block)", "y ~ variety * dose + Error(block / (variety * dose))", "y ~ 0 + variety + Error(block:variety)"]  # fmt: skip

CASES = [
    *(Case(f"{ours}.tidy()", f"tidy({theirs})", 1e-5) for ours, theirs in SELF_STARTING + UNUSUAL),
    *(Case(f"{ours}.tidy(conf_int=True)", f"tidy({theirs}, conf.int = TRUE)", 1e-4) for ours, theirs in (SELF_STARTING[0], UNUSUAL[0])),
    Case(f"{UNUSUAL[0][0]}.augment(newdata=assay.tail(2))", f"tail(augment({UNUSUAL[0][1]}, assay)['.fitted'], 2)", 1e-6, True),
    Case("bp.aov('y ~ block * variety * dose', plots).tidy()", "tidy(aov(y ~ block * variety * dose, plots))"),
    Case("bp.aov('cbind(y, x) ~ block + dose', plots)['x'].tidy()", "tidy(aov(x ~ block + dose, plots))"),
    Case("bp.lm('y ~ C(o, , 1) + x', firms).tidy()", "tidy(lm(y ~ C(o, , 1) + x, firms))"),
    *(Case(f"{ours}.tidy(conf_int=True)", f"tidy({theirs}, conf.int = TRUE)", 1e-5) for ours, theirs in CURVES),
    *(Case(f"{ours}.glance().drop(columns='finTol')", f"select(glance({theirs}), -finTol)") for ours, theirs in CURVES),
    *(Case(f"{ours}.augment()", f"select(augment({theirs}), .fitted, .resid)", 1e-5, True) for ours, theirs in (PLAIN, BY_SITE, CURVES[-1])),
    Case(f"{BY_SITE[0]}.augment(newdata=growth.tail(5))", f"augment({BY_SITE[1]}, newdata = tail(growth, 5))", 1e-6),
    Case(f"{BOUNDED[0]}.tidy()", f"tidy({BOUNDED[1]})", 1e-5),
    Case(f"{PLAIN[0]}.tidy(vcov='HC0')", f"tidy(lmtest::coeftest({PLAIN[1]}, sandwich::sandwich))", 1e-5),
    *(Case(f"bp.anova({a[0]}, {b[0]}).tidy().iloc[:, 1:]", f"tidy(anova({a[1]}, {b[1]}))[-1]", 1e-7) for a, b in [(PLAIN, BY_SITE), (BY_SITE, PLAIN)]),
    Case(f"bp.linear_hypothesis({BY_SITE[0]}, ['more', 'scale = 3']).tidy()[['statistic']][:1]", f"data.frame(statistic = car::linearHypothesis({BY_SITE[1]}, c('more', 'scale = 3'))$Chisq[2])", 1e-5),
    *(Case(f"bp.aov('{formula}', {frame}).tidy()", f"tidy(aov({formula}, {frame}))") for formula in [*STRATA, "y ~ variety * dose + x"] for frame in ("plots", "ragged")),
    Case("bp.aov('y ~ a + x', firms, weights='w').glance()", "glance(aov(y ~ a + x, firms, weights = w))"),
    Case("bp.tukey_hsd(bp.aov('y ~ a + b', firms)).tidy()", "tidy(TukeyHSD(aov(y ~ a + b, firms)))", 1e-4),
    *(Case(f"bp.lm('{formula}', firms).tidy(conf_int=True)", f"tidy(lm({formula}, firms), conf.int = TRUE)") for formula in ["cbind(y, gappy, cost) ~ x + a", "cbind(y, log(cost)) ~ x", "cbind(first = y, second = z) ~ b"]),
    Case("bp.lm('cbind(y, z) ~ x + a', firms).predict(later)", "predict(lm(cbind(y, z) ~ x + a, firms), later)"),
    *(
        Case(f"bp.bptest(bp.lm('y ~ x + a + gappy', firms{w}){ours}).tidy()", f"tidy(lmtest::bptest(lm(y ~ x + a + gappy, firms{w.replace(chr(39), '')}){theirs}))")
        for w in ("", ", weights='w'")
        for ours, theirs in {"": "", ", studentize=False": ", studentize = FALSE", ", '~ z + I(z^2)'": ", ~ z + I(z^2), data = firms"}.items()
    ),
]  # fmt: skip
