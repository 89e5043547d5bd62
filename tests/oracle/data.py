"""Frames that every area's cases may name. RandomState gives the same draws in every NumPy."""

import numpy as np
import pandas as pd

from broompy import datasets


def trial(rows=60, seed=1):
    """Predictors of every kind, and a response for each family."""
    random = np.random.RandomState(seed)
    x, z = random.normal(2, 1, rows).round(3), random.uniform(0.5, 4, rows).round(3)
    a = random.choice(["p", "q", "r"], rows)
    signal = 0.4 * x - 0.3 * z + 0.5 * (a == "q")
    chance = 1 / (1 + np.exp(-signal))
    trials = random.randint(3, 12, rows)
    return pd.DataFrame(
        {
            "y": (3 + signal + random.normal(0, 0.7, rows)).round(3),
            "x": x,
            "z": z,
            "k": random.randint(1, 5, rows),
            "a": a,
            "b": pd.Categorical(random.choice(["m", "n"], rows), ["n", "m"]),
            "o": pd.Categorical(
                random.choice(["lo", "mid", "hi"], rows), ["lo", "mid", "hi"], True
            ),
            "v": random.rand(rows) < 0.4,
            "w": random.randint(1, 6, rows) / 2,
            "g": random.choice(["g1", "g2", "g3"], rows),
            "gappy": np.where(random.rand(rows) < 0.12, np.nan, random.normal(0, 1, rows).round(3)),
            "won": (random.rand(rows) < chance).astype(int),
            "trials": trials,
            "hits": random.binomial(trials, chance),
            "count": random.negative_binomial(4, 4 / (4 + np.exp(1.5 + signal / 2))),
            "cost": random.gamma(12, np.exp(1 + signal / 3) / 12).round(3),
        }
    )


DATA = {
    "penguins": datasets.penguins,
    "mtcars": lambda: datasets.mtcars().reset_index(drop=True),
    "trial": trial,
    "later": lambda: trial(8, seed=2),
}
