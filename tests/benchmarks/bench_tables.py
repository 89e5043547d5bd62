"""`kable` and `model_table`, from a frame or fits to the finished text."""

import numpy as np
import pandas as pd
from tabulate import tabulate

import broompy as bp
from tests.benchmarks.harness import Job


def coefficients(rows, seed=0):
    random = np.random.default_rng(seed)
    numbers = {name: random.normal(size=rows) for name in ("estimate", "std.error", "statistic")}
    terms = [f"term_{i}" for i in range(rows)]
    return pd.DataFrame({"term": terms, **numbers, "p.value": random.random(rows) ** 4})


def kable_jobs(frame, label):
    rounded = {"index": False, "float_format": "{:.3f}".format}
    peers = {
        "text": ("simple", lambda: frame.to_string(**rounded)),
        "markdown": ("pipe", lambda: frame.to_markdown(index=False, floatfmt=".3f")),
        "html": ("html", lambda: frame.to_html(**rounded)),
        "latex": ("latex_booktabs", lambda: frame.to_latex(escape=True, **rounded)),
    }
    for form, (style, by_pandas) in peers.items():
        yield Job(
            f"kable, {form}, {label}",
            lambda form=form: str(bp.kable(frame, format=form)),
            {
                "pandas": by_pandas,
                "tabulate": lambda style=style: tabulate(
                    frame, "keys", style, ".3f", showindex=False
                ),
            },
        )


class Estimates:
    """What `summary_col` reads from a fit, so that 10,000 terms need no fitting."""

    def __init__(self, table):
        terms = table.set_index("term")
        self.params, self.bse = terms["estimate"], terms["std.error"]
        self.tvalues, self.pvalues = terms["statistic"], terms["p.value"]
        self.model, self.endog_names, self.exog_names = self, "y", terms.index.tolist()

    def conf_int(self, alpha):
        return np.column_stack([self.params - 2 * self.bse, self.params + 2 * self.bse])


def model_table_jobs():
    from statsmodels.formula.api import ols
    from statsmodels.iolib.summary2 import summary_col

    cars = bp.datasets.mtcars()
    formulas = ["mpg ~ " + " + ".join(cars.columns[1:stop]) for stop in (4, 7, 10)]
    ours, theirs = [bp.lm(f, cars) for f in formulas], [ols(f, cars).fit() for f in formulas]
    yield Job(
        "model_table, 3 fits, 10 terms",
        lambda: str(bp.model_table(ours, stars=True)),
        {"summary_col": lambda: str(summary_col(theirs, stars=True))},
    )
    penguins = bp.datasets.penguins().dropna()
    birds = penguins.assign(male=(penguins["sex"] == "male").astype(int))
    predictors = ["bill_length_mm", "flipper_length_mm", "island"]
    rights = [*predictors, " + ".join(predictors)]
    yield Job(
        "model_table, crude and adjusted, with the fits",
        lambda: str(bp.model_table(bp.lm(f"male ~ {rights[-1]}", birds), crude=True)),
        {
            "summary_col": lambda: str(
                summary_col([ols(f"male ~ {r}", birds).fit() for r in rights])
            )
        },
    )
    tables = [coefficients(10_000, seed) for seed in range(3)]
    stand_ins = list(map(Estimates, tables))
    yield Job(
        "model_table, 3 tidy tables, 10,000 terms",
        lambda: str(bp.model_table(tables, stars=True)),
        {"summary_col": lambda: str(summary_col(stand_ins, stars=True))},
    )


def jobs():
    yield from kable_jobs(coefficients(10), "10 rows")
    yield from kable_jobs(coefficients(10_000), "10,000 rows")
    yield from model_table_jobs()


def wide_jobs():
    penguins = bp.datasets.penguins()
    yield from kable_jobs(penguins, "344 rows of mixed types")
    yield from kable_jobs(penguins.convert_dtypes(), "344 rows of nullable types")
    yield from kable_jobs(pd.DataFrame(np.random.default_rng(0).random((10, 300))), "300 columns")
