"""Tidiers for linearmodels, with the columns that broom gives R's `plm` and `ivreg`."""

from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import check_level
from broompy.dispatch import Library, has_fit_method
from broompy.foreign.linearmodels.training import locate
from broompy.foreign.term_names import r_terms
from broompy.frames.align import TrainingRows, augmented, given_frame
from broompy.frames.tables import row, table
from broompy.frames.typing import Booleans, FrameLike
from broompy.models.coefficients import coefficient_columns

LINEARMODELS = Library("linearmodels", is_unfitted=has_fit_method, oldest="6.1")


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
def augment_panel(x: Any, data: FrameLike | None = None) -> pd.DataFrame:
    """Add `.fitted`, which includes fixed but not random effects, and `.resid`."""
    fitted = x.fitted_values.iloc[:, 0]
    if "PanelEffectsResults" in LINEARMODELS.ancestry(x):
        fitted = fitted + x.estimated_effects.iloc[:, 0].to_numpy()
    used = [x.model.dependent.dataframe, x.model.exog.dataframe]
    return _augment(x, data, np.asarray(x.model.not_null), used, fitted)


@LINEARMODELS.register("augment", *_SINGLE)
def augment_single(x: Any, data: FrameLike | None = None) -> pd.DataFrame:
    """Add `.fitted` and `.resid`, from the regressors themselves and any absorbed effects."""
    parts = ("dependent", "exog", "endog", "instruments")
    used = [getattr(x.model, part).pandas for part in parts if hasattr(x.model, part)]
    return _augment(x, data, ~np.asarray(x.model._drop_locs), used, x.fitted_values.iloc[:, 0])


def _augment(
    x: Any, data: FrameLike | None, is_kept: Booleans, used: list[pd.DataFrame], fitted: pd.Series
) -> pd.DataFrame:
    """`used` holds the model's response, and then its regressors."""
    values = fitted.to_numpy(copy=True)
    added = {".fitted": values, ".resid": used[0].to_numpy(dtype=float)[:, 0] - values}
    if data is None:
        return augmented(used[0].copy(), None, added)
    frame, kept = given_frame(x, data), None if is_kept.all() else np.flatnonzero(is_kept)
    training = TrainingRows(len(is_kept), kept, index=fitted.index, can_predict=False)
    return augmented(frame, locate(training, frame, used), added)


def _test(suffix: str, test: Any) -> dict[str, float]:
    return {f"statistic{suffix}": test.stat, f"p.value{suffix}": test.pval}
