"""Curves. SciPy's `curve_fit` gives estimates and their covariance, but no table."""

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit

import broompy as bp
from tests.benchmarks.harness import Job

START = {"a": 1, "b": 1, "c": 0}


def decay(x, a, b, c):
    return a * np.exp(-b * x) + c


def decay_job(rows):
    random = np.random.default_rng(0)
    x = random.uniform(0, 5, rows)
    frame = pd.DataFrame({"x": x, "y": decay(x, 2.5, 1.3, 0.5) + random.normal(0, 0.2, rows)})
    return Job(
        f"nls and tidy, 3 parameters, {rows:,} rows",
        lambda: bp.nls("y ~ a * exp(-b * x) + c", frame, start=START).tidy(),
        {"curve_fit": lambda: curve_fit(decay, x, frame.y, list(START.values()))},
    )


def jobs():
    yield decay_job(300_000)


def wide_jobs():
    yield from map(decay_job, [100, 30_000, 3_000_000])
