"""Seeded data for the model benchmarks."""

import numpy as np
import pandas as pd

SIZES = [300, 30_000, 3_000_000]


def regression_frame(rows, numeric=8, levels=5, seed=0):
    """Predictors x0... and a factor g, with a continuous response y, a 0/1 won and a count."""
    random = np.random.default_rng(seed)
    columns = {f"x{i}": random.normal(i, 1 + i / 4, rows) for i in range(numeric)}
    signal = sum((x - i) / (2 + i) for i, x in enumerate(columns.values()))
    if levels:
        codes = random.integers(0, levels, rows)
        columns["g"] = pd.Categorical.from_codes(codes, [f"level_{i}" for i in range(levels)])
        signal = signal + codes / levels
    columns["y"] = signal + random.normal(size=rows)
    columns["won"] = (random.random(rows) < 1 / (1 + np.exp(-signal))).astype(float)
    columns["count"] = random.poisson(np.exp(signal / 3)).astype(float)
    return pd.DataFrame(columns)


def formula_for(frame, response="y"):
    return f"{response} ~ " + " + ".join(name for name in frame if name[0] == "x" or name == "g")


def with_gaps(frame, share):
    """Blank one predictor in `share` of the rows."""
    return frame.assign(x0=frame.x0.mask(np.random.default_rng(1).random(len(frame)) < share))


def with_dummies(frame):
    """The predictors as plain floats, for peers that take no formula."""
    predictors = frame[[name for name in frame if name[0] == "x" or name == "g"]]
    return pd.get_dummies(predictors, drop_first=True, dtype=float)
