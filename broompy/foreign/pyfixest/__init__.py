"""Tidiers for pyfixest, with the columns that broom gives R's fixest.

pyfixest keeps its statistics in attributes whose names start with an underscore.
"""

import copy
import re
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy

from broompy.dispatch import Library
from broompy.foreign.columns import binary_columns, likelihood_columns, modelled_level, wald_columns
from broompy.foreign.term_names import r_terms
from broompy.foreign.variables import formula_levels, with_known_levels
from broompy.frames.align import RowsToPredict, TrainingRows, augmented, given_frame
from broompy.frames.tables import row, table, with_modelled
from broompy.frames.typing import Floats, FrameLike, Integers
from broompy.generics import tidy
from broompy.numerics.distributions import normal_log_likelihood


def _has_not_converged(x: object) -> bool:
    """GLMs and quantile regressions each have their own flag."""
    return not (getattr(x, "convergence", True) and getattr(x, "_has_converged", True))


PYFIXEST = Library("pyfixest", is_unconverged=_has_not_converged, oldest="0.50")


_LEAST_SQUARES = ("Feols", "Feiv")
_BINARY = ("Felogit", "Feprobit")
_GLMS = ("Fepois", *_BINARY, "Fegaussian")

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
    """The criteria of least squares don't count `sigma` as a parameter, as in fixest."""
    _check_kept(x, "_Y_untransformed")
    kind, nobs = PYFIXEST.ancestry(x)[0], x._N
    parameters = x._k + (int((x._k_fe - 1).sum()) + 1 if x._has_fixef else 0)
    explained = x._r2, x._adj_r2, x._r2_within
    sigma = pseudo = np.nan
    if kind == "Fepois":
        log_likelihood, pseudo = x._loglik, getattr(x, "_pseudo_r2", None) or np.nan
    elif kind in _BINARY:
        share = x._Y_untransformed.to_numpy().mean()
        log_likelihood = -x.deviance / 2
        pseudo = 1 + log_likelihood / (nobs * scipy.special.entr([share, 1 - share]).sum())
    else:
        squares = x.deviance if kind == "Fegaussian" else np.sum(x._u_hat**2)
        sigma = np.sqrt(squares / (nobs - parameters))
        log_likelihood = normal_log_likelihood(squares, nobs)
        if x._has_weights and x._weights_type == "aweights":
            log_likelihood += np.log(x._weights).sum() / 2
        if kind == "Feiv":
            explained = _second_stage(x, parameters)
    fit = likelihood_columns(log_likelihood, parameters + (kind == "Fegaussian"), nobs)
    return row(
        {
            **dict(zip(("r.squared", "adj.r.squared", "within.r.squared"), explained, strict=True)),
            "pseudo.r.squared": pseudo,
            "sigma": sigma,
            "nobs": nobs,
            **{name: fit[name] for name in ("AIC", "BIC", "logLik")},
        }
    )


def _second_stage(x: Any, parameters: int) -> tuple[float, float, float]:
    """Return fixest's three R squared for an IV fit: those of the regression on fitted values."""
    within, weights = np.ravel(x._Y), np.ravel(x._weights)  # Demeaned, and times root weights.
    fitted = x._Z @ np.linalg.lstsq(x._Z, x._X @ x._beta_hat, rcond=None)[0]
    left, response = np.sum((within - fitted) ** 2), x._Y_untransformed.to_numpy().ravel()
    share = left / (weights @ (response - np.average(response, weights=weights)) ** 2)
    adjusted = 1 - share * (x._N - 1) / (x._N - parameters)
    return 1 - share, adjusted, 1 - left / (within @ within) if x._has_fixef else np.nan


@PYFIXEST.register("augment", *_LEAST_SQUARES, *_GLMS, "Quantreg")
def augment_fit(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    type_predict: Literal["link", "response", "prob"] = "link",
) -> pd.DataFrame:
    """Add `.fitted`, with the fixed effects, and for `data` the response residual `.resid`."""
    _check_kept(x, "_data")
    frame, is_binary = given_frame(x, data, newdata), PYFIXEST.ancestry(x)[0] in _BINARY
    if type_predict == "prob" and not is_binary:
        raise ValueError('`type_predict="prob"` needs a logit or probit fit. Use "response".')
    if newdata is None:
        rows = _training_rows(x, frame).locate(frame)
        observed = x._Y_untransformed.loc[x._data.index].to_numpy(dtype=float)[:, 0]
        fitted = np.array(x._Y_hat_link if type_predict == "link" else x._Y_hat_response)
        added = {".fitted": fitted, ".resid": observed - x._Y_hat_response}
    else:
        rows, added = None, {".fitted": _predict(x, frame, type_predict == "link")}
    if type_predict == "prob":
        return augmented(frame, rows, binary_columns(added[".fitted"], frame, x._depvar))
    result = augmented(frame, rows, added)
    return with_modelled(result, modelled_level(frame, x._depvar) if is_binary else {})


def _predict(x: Any, frame: pd.DataFrame, is_link: bool) -> Floats:
    levels = formula_levels(x._model_spec.second_stage.rhs)
    plain = with_known_levels(frame.reset_index(drop=True), levels)
    # `predict` stores the fixed effects that it solves for, by default to just six digits.
    solver = copy.copy(x)
    solver._sumFE = None
    return solver.predict(plain, type="link" if is_link else "response", atol=1e-12, btol=1e-12)


def _training_rows(x: Any, frame: pd.DataFrame) -> TrainingRows:
    """pyfixest keeps the rows that it used, under their positions in its sample."""
    sample, used = _sample_rows(x, frame), x._data.index.to_numpy()
    names = [n for n in x._data if re.search(rf"(?<![\w.]){re.escape(str(n))}(?![\w.])", x._fml)]
    if not any(name in frame.columns for name in names):
        raise TrainingRows(len(used)).refusal("lacks the variables of the model")
    columns = {name: x._data[name] for name in names}
    # Rows that it dropped may be counted twice, as incomplete and as separated.
    most = len(used) + len(x._na_index) + x.n_separation_na
    size = min(max(len(sample), used[-1] + 1), most)
    if size != len(sample):
        return TrainingRows(size, used, columns)
    return TrainingRows(len(frame), None if len(used) == len(frame) else sample[used], columns)


def _sample_rows(x: Any, frame: pd.DataFrame) -> Integers:
    """A fit made with `split` has only the rows of one level, and `fsplit` adds one with all."""
    name, level = x._sample_split_var, x._sample_split_value
    if name not in frame.columns:
        return np.arange(len(frame))
    is_one = pd.api.types.is_scalar(level)
    return np.flatnonzero(frame[name].isin([level]) if is_one else frame[name].notna())


def _check_kept(x: Any, attribute: str) -> None:
    if not hasattr(x, attribute):
        raise ValueError(
            "This fit has discarded its data. Fit it with `lean=False` and `store_data=True`."
        )
