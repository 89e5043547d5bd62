"""`tidy` and `glance` for the results of `anova`, `drop1`, `tukey_hsd` and `vif`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from broompy.arguments import check_choice, strict
from broompy.generics import glance, tidy
from broompy.inference.results import Anova, Result, labels, with_last


@tidy.register(Result)
@strict
def tidy_result(x: Result) -> pd.DataFrame:
    """One row per term or contrast."""
    return x.frame()


@tidy.register(Anova)
@strict
def tidy_anova(x: Anova, *, total: bool = False) -> pd.DataFrame:
    """One row per term or model. `total` adds a row with the total `df` and `sumsq`."""
    if not check_choice("total", total, (True, False)):
        return x.frame()
    if not x.adds_up:
        raise ValueError(
            "`total` needs rows that add up, and only those of `anova(fit)` for one linear model "
            "with `type=1` do."
        )
    columns = {"term": labels(*x.columns["term"], "Total")} | {
        name: with_last(values, values.sum(axis=1) if name in ("df", "sumsq") else np.nan)
        for name, values in x.columns.items()
        if name != "term"
    }
    return replace(x, columns=columns, shown=with_last(x.shown, True)).frame()


@glance.register(Anova)
@strict
def glance_anova(x: Anova) -> pd.DataFrame:
    """The `deviance` and `df.residual` of the model, or of each that is tested against another."""
    assert x.models is not None
    return x.models.frame()
