"""`tidy` for statsmodels' `anova_lm` tables, which are plain frames known only by their columns."""

from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing, strict
from broompy.foreign.term_names import r_terms
from broompy.frames.tables import table
from broompy.generics import tidy

_TESTS = {"F": "statistic", "PR(>F)": "p.value"}
_SEQUENTIAL = {"df": "df", "sum_sq": "sumsq", "mean_sq": "meansq", **_TESTS}
_MARGINAL = {"sum_sq": "sumsq", "df": "df", **_TESTS}
_NESTED = {"df_resid": "df.residual", "ssr": "rss", "df_diff": "df", "ss_diff": "sumsq"}
_NESTED |= {"F": "statistic", "Pr(>F)": "p.value"}


@tidy.register(pd.DataFrame)
@strict
def tidy_anova_frame(x: pd.DataFrame, *, total: bool = False) -> pd.DataFrame:
    """R's names for statsmodels' rows and numbers. `anova(fit)` gives R's order and numbers."""
    names = next((n for n in (_SEQUENTIAL, _MARGINAL, _NESTED) if list(n) == list(x.columns)), None)
    if names is None:
        raise TypeError(
            "The only DataFrames that `tidy` takes are the tables of statsmodels' `anova_lm`, and "
            f"this one has {listing(x.columns) or 'no columns'}. Pass a fitted model or a test."
        )
    columns: dict[str, Any] = {ours: np.array(x[theirs], float) for theirs, ours in names.items()}
    if names is _NESTED:
        terms, columns["df"][:1] = [f"Model {i + 1}" for i in range(len(x))], np.nan
    else:
        terms = r_terms("Residuals" if label == "Residual" else label for label in x.index)
    if total:
        if names is not _SEQUENTIAL:
            raise ValueError("`total` needs rows that add up, which only those of `typ=1` do.")
        terms.append("Total")
        for name, values in columns.items():
            columns[name] = np.append(values, values.sum() if name in ("df", "sumsq") else np.nan)
    return table({"term": terms, **columns})
