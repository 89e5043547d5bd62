"""Every metric, with columns of a random frame to try it on."""

import numpy as np
import pandas as pd

from broompy import metrics

CLASSES = ["lo", "mid", "hi"]
COLUMNS = {
    "numeric": [("count", "guess")],
    "class": [("won", "called"), ("grade", "graded")],
    "probability": [("won", "chance"), ("grade", CLASSES)],
}
METRICS = [m for m in vars(metrics).values() if isinstance(m, metrics.Metric)]
FAIRNESS = [metrics.demographic_parity("site"), metrics.equalized_odds("site")]
CURVES = [metrics.roc_curve, metrics.pr_curve, metrics.gain_curve, metrics.lift_curve]


def calls(chosen=METRICS):
    """Pair each metric with each set of columns that it takes."""
    return [
        (metric, columns)
        for metric in chosen
        for columns in COLUMNS[getattr(metric, "kind", "probability")]
        if not (metric in (metrics.roc_aunu, metrics.roc_aunp) and columns[0] == "won")
    ]


def label(value):
    return value[0] if isinstance(value, tuple) else getattr(value, "__name__", None)


def predictions(rows=120, seed=0):
    """Scores are rounded so that they tie, and a few values are missing."""
    random = np.random.RandomState(seed)

    def classes(labels):
        codes = random.randint(len(labels), size=rows)
        codes[random.rand(rows) < 0.02] = -1
        return pd.Categorical.from_codes(codes, labels, ordered=True)

    count = random.poisson(5, rows) + 1.0
    columns = {
        "count": count,
        "guess": np.where(
            random.rand(rows) < 0.04, np.nan, count + random.randint(-1, 3, rows) / 2
        ),
        "won": classes(["yes", "no"]),
        "called": classes(["yes", "no"]),
        "chance": random.rand(rows).round(1),
        "grade": classes(CLASSES),
        "graded": classes(CLASSES),
        **dict(zip(CLASSES, random.dirichlet([1, 1, 1], rows).round(2).T, strict=True)),
        "w": random.randint(0, 4, rows),
        "g": random.choice(["a", "b", "c"], rows),
        "site": random.choice(["u", "v"], rows),
    }
    return pd.DataFrame(columns)


def assert_same(got, expected):
    pd.testing.assert_frame_equal(got, expected, rtol=1e-10, atol=1e-12)
