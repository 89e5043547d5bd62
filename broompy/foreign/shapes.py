"""Results that only their contents identify: plain tuples, dicts and frames."""

from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing, strict
from broompy.dispatch import SHAPES, Shape
from broompy.foreign.term_names import r_terms
from broompy.frames.tables import table
from broompy.generics import tidy

_TESTS = {"F": "statistic", "PR(>F)": "p.value"}
_SEQUENTIAL = {"df": "df", "sum_sq": "sumsq", "mean_sq": "meansq", **_TESTS}
_MARGINAL = {"sum_sq": "sumsq", "df": "df", **_TESTS}
_NESTED = {"df_resid": "df.residual", "ssr": "rss", "df_diff": "df", "ss_diff": "sumsq"}
_NESTED |= {"F": "statistic", "Pr(>F)": "p.value"}


def _is_curve_fit(x: object) -> bool:
    """Estimates and their covariance, and three more items with `full_output=True`."""
    if type(x) is not tuple or len(x) not in (2, 5):
        return False
    estimates, covariance = x[:2]
    return (
        isinstance(estimates, np.ndarray)
        and isinstance(covariance, np.ndarray)
        and estimates.dtype.kind == covariance.dtype.kind == "f"
        and estimates.ndim == 1
        and covariance.shape == estimates.shape * 2
        and (len(x) == 2 or (isinstance(x[2], dict) and "fvec" in x[2]))
        # `eigh` returns a pair of the same sizes.
        and np.allclose(covariance, covariance.T, rtol=1e-3, equal_nan=True)
        and not (np.diag(covariance) < 0).any()
    )


def _with_arrays(package: str, name: str, *keys: str) -> Shape:
    def matches(x: object) -> bool:
        return isinstance(x, dict) and all(isinstance(x.get(key), np.ndarray) for key in keys)

    return Shape(package, name, matches)


# Each is named for the function that returns it.
SHAPES += [
    Shape("scipy", "curve_fit", _is_curve_fit),
    _with_arrays("scipy", "least_squares", "x", "fun", "grad", "active_mask"),
    _with_arrays("sklearn", "cross_validate", "fit_time", "score_time"),
    _with_arrays("sklearn", "permutation_importance", "importances", "importances_mean"),
]


@tidy.register(pd.DataFrame)
@strict
def tidy_anova_frame(x: pd.DataFrame, *, total: bool = False) -> pd.DataFrame:
    """R's names for the table of statsmodels' `anova_lm`. `anova(fit)` gives R's numbers too."""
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
