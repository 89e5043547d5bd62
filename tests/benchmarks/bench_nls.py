"""Curves. SciPy's `curve_fit` gives estimates and their covariance, but no table."""

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

import broompy as bp
from tests.benchmarks.harness import Job

# The right side, the same as a function, the true parameters and a start.
CURVES = {
    "decay": (
        "a * exp(-b * x) + c",
        lambda x, a, b, c: a * np.exp(-b * x) + c,
        [2.5, 1.3, 0.5],
        [1, 1, 0],
    ),
    "logistic": (
        "a / (1 + exp((b - x) / c))",
        lambda x, a, b, c: a / (1 + np.exp((b - x) / c)),
        [4, 2.5, 0.6],
        [3, 2, 1],
    ),
    "Michaelis-Menten": ("a * x / (b + x)", lambda x, a, b: a * x / (b + x), [4, 0.7], [1, 1]),
    "two exponentials": (
        "a * exp(-b * x) + c * exp(-d * x)",
        lambda x, a, b, c, d: a * np.exp(-b * x) + c * np.exp(-d * x),
        [5, 3, 2, 0.4],
        [3, 2, 1, 0.2],
    ),
}


def curve_job(name, rows):
    right, function, truth, start = CURVES[name]
    random = np.random.default_rng(0)
    x = random.uniform(0, 5, rows)
    frame = pd.DataFrame({"x": x, "y": function(x, *truth) + random.normal(0, 0.2, rows)})
    return Job(
        f"nls and tidy, {name}, {len(start)} parameters, {rows:,} rows",
        lambda: bp.nls(f"y ~ {right}", frame, start=dict(zip("abcd", start, strict=False))).tidy(),
        {"curve_fit": lambda: curve_fit(function, x, frame.y, start)},
    )


def jobs():
    yield curve_job("decay", 300_000)


def wide_jobs():
    yield curve_job("decay", 100)
    for rows in (30_000, 3_000_000):
        yield curve_job("decay", rows)
    for name in [*CURVES][1:]:
        yield from (curve_job(name, rows) for rows in (30_000, 300_000, 3_000_000))
