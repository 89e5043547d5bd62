"""Tidiers for the classical tests, with the columns of broom's for `htest`."""

from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import strict
from broompy.classical.result import HypothesisTest
from broompy.frames.tables import row, table
from broompy.generics import augment, glance, tidy


@tidy.register(HypothesisTest)
@strict
def tidy_test(
    x: HypothesisTest, *, conf_int: bool | None = None, conf_level: float | None = None
) -> pd.DataFrame:
    """One row. The interval is the test's own, so the options can only confirm or drop it."""
    if conf_int and not x.conf_int:
        raise ValueError(
            f"This {' '.join(x.method.split())} has no interval. "
            "`wilcox_test` computes one if it is called with `conf_int=True`."
        )
    if conf_level not in (None, x.conf_level):
        raise ValueError("A test fixes its interval when it runs. Pass `conf_level` to the test.")
    estimates = list(x.estimate.values())
    columns: dict[str, Any] = {}
    if len(estimates) == 1:
        columns["estimate"] = estimates[0]
    else:
        if x.method.endswith("Two Sample t-test"):
            columns["estimate"] = estimates[0] - estimates[1]
        columns |= {f"estimate{number}": value for number, value in enumerate(estimates, 1)}
    columns |= {"statistic": x.statistic, "p.value": x.p_value, "parameter": x.parameter}
    if x.conf_int and conf_int is not False:
        columns["conf.low"], columns["conf.high"] = x.conf_int
    columns |= {"method": x.method, "alternative": x.alternative}
    return row({name: value for name, value in columns.items() if value is not None})


@glance.register(HypothesisTest)
@strict
def glance_test(x: HypothesisTest) -> pd.DataFrame:
    """The same row as `tidy` gives."""
    return tidy_test(x)


@augment.register(HypothesisTest)
@strict
def augment_test(x: HypothesisTest) -> pd.DataFrame:
    """A row for each cell of a chi-squared test's table, going down its columns."""
    if x.counts is None:
        raise TypeError("`augment` applies only to `chisq_test`. Use `tidy` for other tests.")
    observed = x.counts.observed
    cells = {".observed": observed, ".prop": observed / observed.sum()}
    if observed.ndim == 2:
        with np.errstate(invalid="ignore"):
            cells[".row.prop"] = observed / observed.sum(axis=1, keepdims=True)
            cells[".col.prop"] = observed / observed.sum(axis=0)
    cells[".expected"] = x.counts.expected
    cells[".resid"] = x.counts.residuals()
    cells[".std.resid"] = x.counts.standardised_residuals()
    labels = {}
    for axis, positions in zip(x.counts.axes(), np.indices(observed.shape), strict=True):
        codes, levels = axis.factorize()
        labels[axis.name] = pd.Categorical.from_codes(codes[positions.ravel("F")], levels)
    return table(labels | {name: values.flatten("F") for name, values in cells.items()})
