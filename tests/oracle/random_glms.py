"""Small, awkward GLMs set beside live R: `python -m tests.oracle.random_glms FIRST LAST`.

R often stops short of the optimum here, so it is also asked for its best from the true values.
"""

import sys
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import optimize

import broompy as bp
from broompy.numerics.families import FAMILIES
from broompy.numerics.links import LINKS
from tests.oracle.record import ask_r

R_FAMILIES = {"gamma": "Gamma", "inverse_gaussian": "inverse.gaussian"}
KINDS = ["binomial"] * 3 + ["gamma"] * 3 + ["poisson", "poisson", "gaussian", "inverse_gaussian"]
R_SETUP = """
attempt <- function(fit, otherwise = NULL) tryCatch(fit, error = function(e) otherwise)
report <- function(fit, careful) {
  best <- attempt(deviance(careful), NA)
  if (is.null(attempt(fit))) return(data.frame(best = best))
  smooth <- TRUE
  limits <- withCallingHandlers(
    attempt(confint(fit), matrix(NA, 1, 2)),
    warning = function(w) smooth <<- smooth && !grepl("converge|boundary|0 or 1", w$message)
  )
  data.frame(
    best = best, smooth = smooth, deviance = deviance(fit), settled = fit$converged && !fit$boundary,
    estimate = coef(fit), error = sqrt(diag(vcov(fit))), low = limits[, 1], high = limits[, 2]
  )
}"""


@dataclass(frozen=True)
class RandomGlm:
    formula: str
    family: str
    link: str
    start: list | None
    truth: list
    data: pd.DataFrame

    def fit(self):
        return bp.glm(self.formula, self.data, family=self.family, link=self.link, start=self.start)

    def r_call(self, data, start, maxit=25):
        family = f"{R_FAMILIES.get(self.family, self.family)}('{self.link}')"
        given = f"c({str(start)[1:-1]})" if start else "NULL"
        return f"glm({self.formula}, {family}, {data}, start = {given}, maxit = {maxit})"


def random_glm(seed):
    """The same model for the same seed, with every version of NumPy."""
    random = np.random.RandomState(seed)
    family, rows = str(random.choice(KINDS)), random.choice([12, 12, 20, 40, 100])
    links = FAMILIES[family].links
    link = LINKS[links[random.randint(len(links)) * (random.rand() < 0.7)]]
    x, z, o = random.uniform(size=(3, rows)).round(3)
    columns = {"x": 10 * x, "z": z, "v": 1.0 * (np.arange(rows) % 4 == 0)}
    columns = dict(list(columns.items())[: random.randint(1, 4)])
    bounds = (0.03, 0.97) if family == "binomial" else (0.3, 8)
    low, high = link.apply(random.uniform(*bounds, 2))
    share, has_offset = random.dirichlet(np.ones(len(columns) + 1)), random.rand() < 0.3
    slopes = (high - low) * share[1:] / [10, 1, 1][: len(columns)]
    offset = ((high - low) * share[0] * o * has_offset).round(4)
    mu = link.inverse(low + slopes @ np.array([*columns.values()]) + offset)[0]
    shape = random.choice([0.7, 2, 10])
    y = {
        "binomial": lambda: 1.0 * (random.rand(rows) < mu),
        "poisson": lambda: 1.0 * random.poisson(mu),
        "gaussian": lambda: random.normal(mu, mu.mean() / (1 + shape)),
        "gamma": lambda: random.gamma(shape, mu / shape) + 1e-3,
        "inverse_gaussian": lambda: random.wald(mu, 3 * shape) + 1e-3,
    }[family]()
    truth = np.append(low, slopes)
    start = truth + random.normal(size=len(truth)) * random.choice([0.1, 1, 1, 10])
    start = np.abs(start) if link.is_valid or link.name == "identity" else start
    return RandomGlm(
        "y ~ " + " + ".join([*columns, *["offset(o)"] * has_offset]),
        family,
        link.name,
        start.round(2).tolist() if random.rand() < 0.4 else None,
        truth.tolist(),
        pd.DataFrame({"y": y.round(3), **columns, "o": offset}),
    )


def is_separated(model):
    """Whether some direction moves means towards their outcomes' bounds, and no others."""
    y, x = model.data["y"].to_numpy(), model.data.drop(columns=["y", "o"]).assign(one=1).to_numpy()
    if model.family not in ("binomial", "poisson") or model.link in ("identity", "sqrt"):
        return False
    side = np.where(y == 0, -1, 0 if model.link == "log" else 1)
    towards, fixed = x * side[:, None], x[side == 0]
    zeros = np.zeros(len(x)), np.zeros(len(fixed))
    best = optimize.linprog(-towards.sum(axis=0), -towards, zeros[0], fixed, zeros[1], (-1, 1))
    return best.fun < -1e-7


def faults(model, table):
    """Yield what is wrong with our fit, given R's report."""
    r = {name: np.array(column["number"], float) for name, column in table.items()}
    best = np.nanmin([r["best"][0], r.get("deviance", [np.inf])[0], np.inf])
    is_right = "settled" in r and r["settled"][0] and r["deviance"][0] <= best * (1 + 1e-5)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            fit = model.fit()
        except ValueError as error:
            if "deviance" in r and model.data["y"].nunique() > 1:
                yield f"refused: {error}"
            return
        said = {type(warning.message) for warning in caught}
        ours = fit.tidy(conf_int=True)
    if (separated := is_separated(model)) != (bp.SeparationWarning in said):
        yield "separation missed" if separated else "false separation"
    if fit.deviance > best * (1 + 1e-4) + 1e-4 and (model.start or not said):
        yield f"{'flagged' if said else 'silent'} deviance of {fit.deviance} for {best}"
    if separated or not is_right or fit.deviance < best * (1 - 1e-4):
        return
    if said:
        yield f"false warning: {said}"
    names = {"estimate": "estimate", "std.error": "error", "conf.low": "low", "conf.high": "high"}
    for name, theirs in names.items():
        gap = np.abs(ours[name].to_numpy() - r[theirs]) / r["error"]
        # Where R's own refits failed, its limits show only that there are some.
        allowed = 1e-6 if "conf" not in name else 5e-3 if r["smooth"][0] else np.inf
        if (~(gap < allowed) & ~np.isnan(r[theirs])).any():
            yield f"{name} is {ours[name].to_numpy()} for {r[theirs]}"


if __name__ == "__main__":
    models = {f"d{seed}": random_glm(seed) for seed in range(*map(int, sys.argv[1:]))}
    calls = [
        f"report({m.r_call(name, m.start)}, {m.r_call(name, m.truth, 200)})"
        for name, m in models.items()
    ]
    _, tables = ask_r(calls, {name: m.data for name, m in models.items()}, R_SETUP)
    for (name, model), table in zip(models.items(), tables, strict=True):
        for fault in faults(model, table):
            print(name, model.family, model.link, model.start, fault)
