"""Tidiers for linearmodels, with the columns that broom gives R's `plm` and `ivreg`."""

from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import check_level
from broompy.foreign.linearmodels.library import LINEARMODELS
from broompy.foreign.rows import Rows, augmented, differing_column, given_frame, other_data
from broompy.foreign.term_names import r_terms
from broompy.frames.tables import row, table
from broompy.models.coefficients import coefficient_columns

_PANELS = ("PanelResults", "PanelEffectsResults", "RandomEffectsResults", "FamaMacBethResults")
_SINGLE = ("OLSResults", "IVResults", "IVGMMResults", "AbsorbingLSResults")

LINEARMODELS.refuse(
    "augment",
    "PanelResults",
    model=["BetweenOLS", "FirstDifferenceOLS"],
    reason="It is fitted to means or differences, not to the rows of the data.",
)


@LINEARMODELS.register("tidy", *_PANELS, *_SINGLE)
def tidy_regression(x: Any, *, conf_int: bool = False, conf_level: float = 0.95) -> pd.DataFrame:
    """A row per coefficient, with the covariance and the distribution that the fit chose."""
    terms = r_terms(x.params.index, formula=bool(getattr(x.model, "formula", None)))
    limits = x.conf_int(check_level(conf_level)).to_numpy().T
    columns = coefficient_columns(
        terms, x.params, x.std_errors, x.tstats, x.pvalues, tuple(limits) if conf_int else None
    )
    return table(columns)


@LINEARMODELS.register("glance", *_PANELS)
def glance_panel(x: Any) -> pd.DataFrame:
    """R squared is that of the transformed model, as in `plm`: within, for fixed effects."""
    is_centred = bool(x.model.has_constant or getattr(x, "included_effects", ()))
    # Fama-MacBeth's `df_resid` counts periods, but its R squared is that of all the rows.
    by_period = "FamaMacBethResults" in LINEARMODELS.ancestry(x)
    df = x.nobs - len(x.params) if by_period else x.df_resid
    return row(
        {
            "r.squared": x.rsquared,
            "adj.r.squared": 1 - (1 - x.rsquared) * (x.nobs - is_centred) / df,
            **_test("", x.f_statistic_robust),
            "deviance": x.resid_ss,
            "df.residual": x.df_resid,
            "nobs": x.nobs,
        }
    )


@LINEARMODELS.register("glance", *_SINGLE)
def glance_single(x: Any, *, diagnostics: bool = False) -> pd.DataFrame:
    """`statistic` is the fit's Wald test: chi-squared, or F if it was fitted with `debiased`.

    linearmodels scales weights to a mean of 1, and `sigma` is on that scale.
    """
    summary = {
        "r.squared": x.rsquared,
        "adj.r.squared": x.rsquared_adj,
        "sigma": np.sqrt(x.resid_ss / x.df_resid),
        **_test("", x.f_statistic),
        "df": x.df_model,
        "df.residual": x.df_resid,
        "nobs": x.nobs,
    }
    if diagnostics:
        if not hasattr(x, "sargan"):
            raise ValueError("`diagnostics` needs a 2SLS or LIML fit with instruments.")
        summary |= _test(".Sargan", x.sargan) | _test(".Wu.Hausman", x.wu_hausman())
    return row(summary)


@LINEARMODELS.register("augment", *_PANELS)
def augment_panel(x: Any, data: Any = None) -> pd.DataFrame:
    """Add `.fitted`, which includes fixed but not random effects, and `.resid`."""
    fitted = x.fitted_values.iloc[:, 0]
    if "PanelEffectsResults" in LINEARMODELS.ancestry(x):
        fitted = fitted + x.estimated_effects.iloc[:, 0].to_numpy()
    response = x.model.dependent.dataframe
    frame = response.copy() if data is None else given_frame(x, data)
    return _augment(
        frame, _rows_by_label(frame, fitted.index), [response, x.model.exog.dataframe], fitted
    )


@LINEARMODELS.register("augment", *_SINGLE)
def augment_single(x: Any, data: Any = None) -> pd.DataFrame:
    """Add `.fitted` and `.resid`, from the regressors themselves and any absorbed effects."""
    response, fitted = x.model.dependent.pandas, x.fitted_values.iloc[:, 0]
    frame = response.copy() if data is None else given_frame(x, data)
    # Labels can repeat here, unlike in a panel, and a fit to arrays has none but positions.
    labels = x.model._original_index
    is_whole = labels.equals(frame.index) or labels.equals(pd.RangeIndex(len(frame)))
    rows = ~np.asarray(x.model._drop_locs) if is_whole else _rows_by_label(frame, fitted.index)
    parts = [getattr(x.model, name).pandas for name in ("exog", "endog") if hasattr(x.model, name)]
    return _augment(frame, rows, [response, *parts], fitted)


def _augment(
    frame: pd.DataFrame, rows: Rows, used: list[pd.DataFrame], fitted: pd.Series
) -> pd.DataFrame:
    """`used` holds the model's response, and then its regressors."""
    for columns in used:
        if name := differing_column(frame, rows, columns):
            raise other_data(f"`{name}` holds other values", can_predict=False)
    residuals = used[0].to_numpy(dtype=float)[:, 0] - fitted.to_numpy()
    return augmented(frame, rows, {".fitted": fitted.to_numpy(), ".resid": residuals})


def _rows_by_label(frame: pd.DataFrame, labels: pd.Index) -> Rows:
    if frame.index.equals(labels):
        return np.arange(len(frame))
    if frame.index.is_unique and frame.index.nlevels == labels.nlevels:
        rows = frame.index.get_indexer(labels)
        if (rows >= 0).all():
            return rows
    raise other_data("its index doesn't identify the model's rows", can_predict=False)


def _test(suffix: str, test: Any) -> dict[str, float]:
    return {f"statistic{suffix}": test.stat, f"p.value{suffix}": test.pval}
