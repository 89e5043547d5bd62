"""Each plot, from a finished fit to a saved PNG. The peers draw every row with matplotlib."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from broompy import augment, glm, lm, plots
from tests.benchmarks.harness import Job

plt.switch_backend("agg")


def frame(rows):
    random = np.random.default_rng(1)
    x, group = random.normal(size=rows), random.integers(0, 3, rows)
    y = x + group + random.standard_t(6, rows)
    shares = dict(zip("abc", random.dirichlet([1, 1, 1], rows).T, strict=True))
    return pd.DataFrame(
        {
            "x": x,
            "y": y,
            "g": pd.Categorical.from_codes(group, list("abc")),
            "won": (y > 1).astype(int),
            "guess": (x > 0).astype(int),
            "fold": random.integers(0, 10, rows),
            "shop": random.integers(0, max(rows // 100, 13), rows),
            **shares,
        }
    )


def saved(plot, *args, **options):
    def work():
        plot(*args, **options).figure.savefig(io.BytesIO(), format="png")
        plt.close("all")

    return work


def every_point(rows, *pairs):
    figure, axes = plt.subplots(1, len(pairs), squeeze=False)
    for ax, (x, y) in zip(axes.flat, pairs, strict=True):
        ax.plot(rows[x], rows[y], ".", alpha=0.3)
    return figure


def each_plot(data):
    size = f"{len(data):,} rows"
    linear, logistic = lm("y ~ x + g", data), glm("won ~ x + g", data, family="binomial")
    panels = [
        (".fitted", ".resid"),
        (".fitted", ".std.resid"),
        (".hat", ".std.resid"),
        (".hat", ".cooksd"),
    ]
    peers = (
        {"matplotlib": saved(every_point, augment(linear), *panels)} if len(data) == 10**6 else {}
    )
    yield Job(f"diagnostics, {size}", saved(plots.diagnostics, linear), peers)
    for plot in (
        plots.coefficients,
        plots.forest,
        plots.fit_line,
        plots.observed_predicted,
        plots.added_variables,
    ):
        yield Job(f"{plot.__name__}, {size}", saved(plot, linear))
    for plot in (plots.roc_curve, plots.pr_curve, plots.gain_curve, plots.lift_curve):
        yield Job(f"{plot.__name__}, {size}", saved(plot, logistic))
    for plot in (plots.calibration, plots.binned_residuals):
        yield Job(f"{plot.__name__}, {size}", saved(plot, logistic))
    yield Job(f"empirical_logits, {size}", saved(plots.empirical_logits, "won ~ x + g", data))
    yield Job(f"conf_mat, {size}", saved(plots.conf_mat, data, "won", "guess"))


def jobs():
    yield from each_plot(frame(1_000_000))


def wide_jobs():
    for rows in (300, 30_000, 3_000_000):
        yield from each_plot(frame(rows))
    data = frame(1_000_000)
    logistic = glm("won ~ x + g", data, family="binomial")
    for plot in (plots.diagnostics, plots.coefficients, plots.fit_line):
        yield Job(f"{plot.__name__} of a glm, 1,000,000 rows", saved(plot, logistic))
    for key, count in {"fold": "10", "shop": "10,000"}.items():
        fits, size = lm("y ~ x", data.groupby(key)), f"1,000,000 rows in {count} groups"
        for plot in (plots.diagnostics, plots.coefficients, plots.fit_line):
            yield Job(f"{plot.__name__}, {size}", saved(plot, fits))
        yield Job(
            f"roc_curve of 3 classes, {size}",
            saved(plots.roc_curve, data.groupby(key), "g", *"abc"),
        )
