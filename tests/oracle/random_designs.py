"""Compare emmeans and linear_hypothesis with live R: `python -m tests.oracle.random_designs [COUNT]`."""

import sys
import warnings

import numpy as np
import pandas as pd

import broompy as bp
from tests.oracle import assert_equals_r
from tests.oracle.record import ask_r

RIGHT_SIDES = ["a + b + x", "a * b + x", "a * b * c", "a / b + c", "a * x + b + c", "a * b + poly(x, 2) + c", "(a + b + c)^2 + log(z)"]  # fmt: skip
SPECS = ["~ a", "~ a | b", "~ a * b", "~ b | a"]


def unbalanced(random):
    rows = int(random.integers(50, 160))
    frame = pd.DataFrame({"x": random.normal(3, 2, rows), "z": random.uniform(1, 9, rows)})
    for name, count in zip("abc", random.integers(2, [6, 4, 3]), strict=True):
        shares = random.dirichlet(np.full(count, 3.0))
        codes = np.r_[:count, random.choice(count, rows - count, p=shares)]
        frame[name] = [f"{name.upper()}{code}" for code in random.permutation(codes)]
    signal = 0.2 * frame.x + 0.5 * (frame.a == "A1") * (frame.b == "B1")
    return frame.assign(
        y=signal + random.normal(0, 1, rows), n=random.poisson(np.exp(2 + signal / 3)), w=random.integers(1, 4, rows)
    )  # fmt: skip


def questions(name, random):
    """Yield a Python call, R's, and a tolerance. R's `qtukey` has four digits."""
    right, specs = random.choice(RIGHT_SIDES), random.choice(SPECS)
    ours, theirs = [
        (f"bp.lm('y ~ {right}', {name})", f"lm(y ~ {right}, {name})"),
        (f"bp.lm('log(n + 1) ~ {right}', {name}, weights='w')", f"lm(log(n + 1) ~ {right}, {name}, weights = w)"),
        (f"bp.glm('n ~ {right}', {name}, family='poisson')", f"glm(n ~ {right}, poisson, {name})"),
    ][kind := random.integers(3)]  # fmt: skip
    options = f"weights='{random.choice(['equal', 'proportional'])}'" + ", type='response'" * int(
        kind > 0
    )
    # Where nests are of one size, R's Tukey method counts the means of them all in each.
    is_crossed = "/" in right and "|" in specs
    grid = f"emmeans::emmeans({theirs}, {specs}, {options}{', nesting = NULL' * is_crossed})"
    means = f"bp.emmeans({ours}, '{specs}', {options}{', nesting=None' * is_crossed})"
    adjust = f"adjust='{random.choice(['tukey', 'holm', 'bonferroni', 'sidak', 'fdr'])}'"
    yield f"{means}.tidy(conf_int=True)", f"tidy({grid}, conf.int = TRUE)", 1e-7
    yield f"{means}.pairs({adjust}).tidy(conf_int=True)", f"tidy(pairs({grid}, {adjust}), conf.int = TRUE)", 1e-4  # fmt: skip
    text, robust = f"'aA1 - 2 * bB1 = {random.integers(3)}', 'aA1 = 0'", random.random() < 0.5
    yield (
        f"bp.linear_hypothesis({ours}, [{text}]{', vcov=`HC1`' * robust}).tidy()".replace("`", "'"),
        f"tidy(car::linearHypothesis({theirs}, c({text}){f', vcov. = sandwich::vcovHC({theirs}, `HC1`)' * robust}))".replace("`", "'"),
        1e-7,
    )  # fmt: skip


def main(count):
    random = np.random.default_rng(18)
    frames = {f"d{i}": unbalanced(random) for i in range(count)}
    asked = [question for name in frames for question in questions(name, random)]
    _, tables = ask_r([r for _, r, _ in asked], frames)
    warnings.simplefilter("ignore")
    compared = differing = 0
    for (python, _, rtol), table in zip(asked, tables, strict=True):
        if "error" not in table:  # car refuses every model with an empty cell.
            compared += 1
            try:
                assert_equals_r(eval(python, {"bp": bp, **frames}), table, rtol)
            except (AssertionError, ValueError) as error:
                differing += 1
                print(python, str(error)[:400], sep="\n")
    print(f"{compared - differing} of the {compared} tables that R gave are equal")
    return differing


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 200) > 0)
