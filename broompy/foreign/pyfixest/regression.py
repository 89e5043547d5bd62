"""Tidiers for pyfixest, with the columns that broom gives R's fixest.

pyfixest keeps its statistics in attributes whose names start with an underscore.
"""

import copy
import re
from typing import Any

import numpy as np
import pandas as pd
import scipy

from broompy.arguments import check_choice
from broompy.foreign.columns import likelihood_columns, wald_columns
from broompy.foreign.pyfixest.library import PYFIXEST
from broompy.foreign.rows import (
    augmented,
    check_levels,
    differing_column,
    given_frame,
    other_data,
)
from broompy.foreign.term_names import r_terms
from broompy.frames.tables import row, table, with_columns
from broompy.frames.typing import Integers
from broompy.generics import tidy

_LEAST_SQUARES = ("Feols", "Feiv")
_GLMS = ("Fepois", "Felogit", "Feprobit", "Fegaussian")

_SEVERAL = "It holds several fits: take them from `.to_list()`."
PYFIXEST.refuse("glance", "FixestMulti", reason=_SEVERAL)
PYFIXEST.refuse("augment", "FixestMulti", reason=_SEVERAL)


@PYFIXEST.register("tidy", *_LEAST_SQUARES, *_GLMS, "Quantreg")
def tidy_fit(
    x: Any, *, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    """A row per coefficient, with the covariance and the degrees of freedom that the fit chose."""
    if not x._coefnames:  # fixed effects alone
        return table(wald_columns([], [], [], None, conf_int, conf_level))
    df = None if PYFIXEST.ancestry(x)[0] in _GLMS else x._df_t
    terms = r_terms(x._coefnames, data=getattr(x, "_data", None))
    return table(wald_columns(terms, x._beta_hat, x._se, df, conf_int, conf_level, exponentiate))


@PYFIXEST.register("tidy", "FixestMulti")
def tidy_fits(x: Any, **options: Any) -> pd.DataFrame:
    """Each fit's rows in turn, named in `model`."""
    tables = {name: tidy(fit, **options) for name, fit in x.all_fitted_models.items()}
    return pd.concat(tables, names=["model"]).reset_index(level=0).reset_index(drop=True)


@PYFIXEST.register("glance", *_LEAST_SQUARES, *_GLMS)
def glance_fit(x: Any) -> pd.DataFrame:
    """`sigma` and the criteria are those of R's `lm` or `glm` with dummies for fixed effects."""
    _check_kept(x, "_Y_untransformed")
    kind, nobs = PYFIXEST.ancestry(x)[0], x._N
    parameters = x._k + (int((x._k_fe - 1).sum()) + 1 if x._has_fixef else 0)
    sigma = pseudo = log_likelihood = np.nan
    if kind == "Fepois":
        log_likelihood, pseudo = x._loglik, getattr(x, "_pseudo_r2", None) or np.nan
    elif kind in ("Felogit", "Feprobit"):
        share = x._Y_untransformed.to_numpy().mean()
        log_likelihood = -x.deviance / 2
        pseudo = 1 + log_likelihood / (nobs * scipy.special.entr([share, 1 - share]).sum())
    else:
        squares = x.deviance if kind == "Fegaussian" else np.sum(x._u_hat**2)
        sigma = np.sqrt(squares / (nobs - parameters))
        parameters += 1
        if kind != "Feiv":
            log_likelihood = -nobs / 2 * (np.log(2 * np.pi * squares / nobs) + 1)
            if x._has_weights and x._weights_type == "aweights":
                log_likelihood += np.log(x._weights).sum() / 2
    fit = likelihood_columns(log_likelihood, parameters, nobs)
    return row(
        {
            "r.squared": x._r2,
            "adj.r.squared": x._adj_r2,
            "within.r.squared": x._r2_within,
            "pseudo.r.squared": pseudo,
            "sigma": sigma,
            "nobs": nobs,
            **{name: fit[name] for name in ("AIC", "BIC", "logLik")},
        }
    )


@PYFIXEST.register("augment", *_LEAST_SQUARES, *_GLMS, "Quantreg")
def augment_fit(
    x: Any, data: Any = None, newdata: Any = None, *, type_predict: str = "link"
) -> pd.DataFrame:
    """Add `.fitted`, with the fixed effects, and for `data` the response residual `.resid`."""
    check_choice("type_predict", type_predict, ["link", "response"])
    _check_kept(x, "_data")
    frame = given_frame(x, data, newdata)
    if newdata is not None:
        check_levels(x._model_spec.second_stage.rhs, frame)
        # `predict` stores the fixed effects that it solves for, by default to just six digits.
        solver = copy.copy(x)
        solver._sumFE = None
        plain = frame.reset_index(drop=True)
        fitted = solver.predict(plain, type=type_predict, atol=1e-12, btol=1e-12)
        return with_columns(frame, {".fitted": fitted})
    sample = _sample_rows(x, frame)
    used = x._data.index.to_numpy()  # pyfixest numbers its sample's rows before it drops any
    if not used.max() < len(sample) <= len(used) + len(x._na_index) + x.n_separation_na:
        raise other_data(f"it has {len(sample):,} rows")
    rows = sample[used]
    variables = x._data.columns.intersection(re.findall(r"[\w.]+", x._fml))
    if name := differing_column(frame, rows, x._data[variables]):
        raise other_data(f"`{name}` holds other values, or the rows are in another order")
    fitted = x._Y_hat_link if type_predict == "link" else x._Y_hat_response
    residuals = x._Y_untransformed.loc[used].to_numpy(dtype=float)[:, 0] - x._Y_hat_response
    return augmented(frame, rows, {".fitted": fitted, ".resid": residuals})


def _sample_rows(x: Any, frame: pd.DataFrame) -> Integers:
    """A fit made with `split` has only the rows of one level, and `fsplit` adds one with all."""
    name, level = x._sample_split_var, x._sample_split_value
    if name in frame.columns and pd.api.types.is_scalar(level):
        return np.flatnonzero(frame[name].isin([level]))
    return np.arange(len(frame))


def _check_kept(x: Any, attribute: str) -> None:
    if not hasattr(x, attribute):
        raise ValueError(
            "This fit has discarded its data. Fit it with `lean=False` and `store_data=True`."
        )
