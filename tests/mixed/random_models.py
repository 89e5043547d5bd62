"""Compare likelihoods with lme4's on seeded models: unbalanced, near-singular and badly scaled.

`python -m tests.mixed.random_models` fits all of them. With `--record` it first asks lme4, which
needs Rscript, and stores the answers.
"""

import json
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import broompy as bp
from tests.oracle.record import ask_r

COUNT = 300
SHORTFALL = 1e-4
ANSWERS = Path(__file__).with_name("lme4_likelihoods.json")
RANDOM_PARTS = [
    "(1 | g)",
    "(x | g)",
    "(x || g)",
    "(0 + f | g)",
    "(1 | g/part)",
    "(1 | g) + (1 | h)",
    "(x | g) + (z | h)",
    "(x + z | g)",
    "(1 | g:part) + (x | g) + (1 | h)",
]
# lme4 gets two optimisers, and its better answer counts.
R_SETUP = """
best <- function(fit) {
  attempt <- function(...) tryCatch(
    as.numeric(logLik(suppressMessages(suppressWarnings(fit(...))))), error = function(e) -Inf)
  data.frame(logLik = max(attempt("bobyqa"), attempt("nloptwrap")))
}
linear <- function(f, d, reml) best(function(o) lme4::lmer(
  f, d, REML = reml, weights = w, control = lme4::lmerControl(o, calc.derivs = FALSE)))
generalized <- function(f, d, family) best(function(o) lme4::glmer(
  f, d, family, control = lme4::glmerControl(o, calc.derivs = FALSE, tolPwrss = 1e-12)))
"""


@dataclass(frozen=True)
class RandomModel:
    formula: str
    data: pd.DataFrame
    family: str | None
    reml: bool

    def fit(self):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", bp.BroompyWarning)
            if self.family:
                return bp.glmer(self.formula, self.data, family=self.family)
            return bp.lmer(self.formula, self.data, reml=self.reml, weights="w")

    def in_r(self, name):
        if self.family:
            return f"generalized({self.formula}, {name}, {self.family})"
        return f"linear({self.formula}, {name}, {str(self.reml).upper()})"


def random_model(seed):
    random = np.random.RandomState(seed)
    family = random.choice([None, None, None, None, "binomial", "poisson"])
    random_part = random.choice(RANDOM_PARTS)
    levels = random.choice([3, 5, 8, 15, 25])
    rows = levels * random.choice([4, 6, 10]) + 8
    g = random.choice(levels, rows, p=random.dirichlet(np.full(levels, random.choice([0.4, 3]))))
    g[:3] = range(3)
    h, part, f = (random.randint(count, size=rows) for count in (random.randint(3, 9), 3, 2))
    x, z = random.normal(size=(2, rows))
    x += random.choice([0, 2]) * random.normal(size=levels)[g]
    eta = 0.3 + 0.4 * x
    for codes, column in [(g, 1), (g, x), (g, f), (g, z), (h, 1), (h, z), (3 * g + part, 1)]:
        spread = random.choice([0, 0, 0.05, 0.3, 1, 1 if family else 10])
        eta = eta + spread * column * random.normal(size=codes.max() + 1)[codes]
    w = random.uniform(0.2, 5, rows) if random.rand() < 0.3 else np.ones(rows)
    if family == "binomial":
        y = random.binomial(4, 1 / (1 + np.exp(-eta)))
    elif family:
        y = random.poisson(np.exp(np.minimum(eta, 6)))
    else:
        y = (eta + random.standard_t(4, rows) / np.sqrt(w)) * random.choice([1e-3, 1, 1e4])
    x = x * random.choice([1, 1, 5]) + random.choice([0, 0, 2000])
    z = z * random.choice([1, 1, 1e-3, 3e4])
    data = pd.DataFrame(
        {"y": y, "x": x, "z": z, "w": w, "f": np.array(["a", "b"])[f], "g": g, "h": h, "part": part}
    )
    response = "cbind(y, 4 - y)" if family == "binomial" else "y"
    return RandomModel(f"{response} ~ x + z + {random_part}", data, family, bool(seed % 2))


def record():
    models = {f"d{seed}": random_model(seed) for seed in range(COUNT)}
    calls = [model.in_r(name) for name, model in models.items()]
    versions, tables = ask_r(calls, {name: m.data for name, m in models.items()}, R_SETUP)
    values = [float(table["logLik"]["number"][0]) for table in tables]
    ANSWERS.write_text(json.dumps({"made_with": versions, "logLik": values}) + "\n")


def lme4_likelihoods():
    """lme4's log likelihood for each seed, which is -inf where it failed."""
    return json.loads(ANSWERS.read_text())["logLik"]


def compare():
    theirs = np.array(lme4_likelihoods())
    gains = np.array([random_model(s).fit().glance().logLik.item() for s in range(COUNT)]) - theirs
    print(
        f"Of {COUNT} models, lme4 failed on {np.isinf(theirs).sum()}. By more than {SHORTFALL}, "
        f"ours is better on {(np.isfinite(gains) & (gains > SHORTFALL)).sum()} and worse on "
        f"{np.flatnonzero(gains < -SHORTFALL).tolist() or 'none'}. The worst is {gains.min():.1e}."
    )
    return int(gains.min() < -SHORTFALL)


if __name__ == "__main__":
    if "--record" in sys.argv:
        record()
    sys.exit(compare())
