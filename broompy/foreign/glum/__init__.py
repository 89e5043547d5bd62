"""Tidiers for glum's generalised linear models."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from broompy.dispatch import Library
from broompy.foreign.columns import binary_columns, modelled_level, penalty_columns, wald_columns
from broompy.foreign.sklearn.features import (
    gaps_in,
    inputs_for,
    named_columns,
    unnamed_columns,
    without_gaps,
)
from broompy.foreign.sklearn.names import names_from_steps, numbered_names
from broompy.foreign.sklearn.predictors import numbers_at
from broompy.foreign.term_names import INTERCEPT, r_terms
from broompy.foreign.variables import formula_levels, with_known_levels
from broompy.frames.align import RowsToPredict, augmented, given_frame
from broompy.frames.tables import row, table, with_modelled
from broompy.frames.typing import ColumnLike, Floats, FrameLike, Integers
from broompy.models.coefficients import coefficient_columns

_REGRESSORS = ("GeneralizedLinearRegressor", "GeneralizedLinearRegressorCV")


def _is_unfitted(x: Any) -> bool:
    return hasattr(x, "fit") and not hasattr(x, "coef_")


def _ran_out_of_iterations(x: Any) -> bool:
    return hasattr(x, "n_iter_") and x._solver != "closed-form" and x.n_iter_ >= x.max_iter


GLUM = Library(
    "glum", is_unfitted=_is_unfitted, is_unconverged=_ran_out_of_iterations, oldest="3.1"
)


@GLUM.register("tidy", *_REGRESSORS)
def tidy_regressor(
    x: Any, *, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False
) -> pd.DataFrame:
    """A row per coefficient, with glum's z tests if the fit stored its covariance."""
    terms, estimate = _terms(x), x.coef_
    if x.fit_intercept:
        terms, estimate = [INTERCEPT, *terms], np.append(x.intercept_, estimate)
    if x.covariance_matrix_ is not None:
        errors = np.sqrt(np.diag(x.covariance_matrix_))
        tests = wald_columns(terms, estimate, errors, None, conf_int, conf_level, exponentiate)
        return table(tests)
    if conf_int:
        raise ValueError("This fit has no covariance. Fit it with `store_covariance_matrix=True`.")
    return table(coefficient_columns(terms, estimate, None, None, None, exponentiate=exponentiate))


@GLUM.register("glance", *_REGRESSORS)
def glance_regressor(x: Any) -> pd.DataFrame:
    """The penalty in force, as chosen by cross-validation if any, and the model's size."""
    alpha = x._alphas[-1] if getattr(x, "alpha_search", False) else getattr(x, "alpha", None)
    alpha, share = getattr(x, "alpha_", alpha), getattr(x, "l1_ratio_", x.l1_ratio)
    penalty = penalty_columns(float(alpha or 0), np.nan, float(share), x.coef_)
    return row(penalty | {"nobs": x._num_obs})


@GLUM.register("augment", *_REGRESSORS)
def augment_regressor(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    truth: str | ColumnLike | None = None,
    offset: str | float | ColumnLike | None = None,
    type_predict: Literal["response", "link", "prob"] = "response",
) -> pd.DataFrame:
    """Add `.fitted`, and the response less its mean as `.resid` if `truth` or the formula names it.

    glum doesn't keep an offset, so a fit that had one needs it again.
    """
    frame = given_frame(x, data, newdata)
    is_binomial = type(x.family_instance).__name__ == "BinomialDistribution"
    if type_predict == "prob" and not is_binomial:
        raise ValueError('`type_predict="prob"` needs a binomial fit. Use "response".')
    if truth is None and hasattr(x, "y_model_spec_"):
        truth = next((name for name in x.y_model_spec_.column_names if name in frame), None)
    linear, rows = _linear_predictor(x, frame)
    observed = None if truth is None else numbers_at(frame, rows, truth, "truth")
    if offset is None:
        _check_no_offset(x, linear, observed)
    elif isinstance(offset, int | float):
        linear += offset
    else:
        linear += numbers_at(frame, rows, offset, "offset")
    mean = x.link_instance.inverse(linear)
    if type_predict == "prob":
        return augmented(frame, rows, binary_columns(mean, frame, truth))
    added = {".fitted": linear if type_predict == "link" else mean}
    added |= {} if observed is None else {".resid": observed - mean}
    result = augmented(frame, rows, added)
    return with_modelled(result, modelled_level(frame, truth) if is_binomial else {})


def _terms(x: Any) -> list[str]:
    names = list(x.feature_names_)
    if hasattr(x, "X_model_spec_"):
        return r_terms(names)
    if _is_nameless(x):
        return names_from_steps(x) or numbered_names(len(names))
    # A categorical column `a` gives `a[q]`, which is R's `aq`.
    return [
        term + name[len(term) + 1 : -1] if name.startswith(f"{term}[") else name
        for name, term in zip(names, map(str, x.term_names_), strict=True)
    ]


def _is_nameless(x: Any) -> bool:
    return all(str(name).startswith("_col_") for name in x.feature_names_)


@GLUM.register("columns_for", *_REGRESSORS)
def _columns_for(x: Any, frame: pd.DataFrame) -> Any:
    """glum reads a frame by position, whatever its names."""
    if hasattr(x, "X_model_spec_"):
        return named_columns(frame, sorted(x.X_model_spec_.variables_by_source.get("data", ())))
    if _is_nameless(x):
        return unnamed_columns(frame, x.n_features_in_).to_numpy(dtype=float, na_value=np.nan)
    return named_columns(frame, dict.fromkeys(x.term_names_))


def _linear_predictor(x: Any, frame: pd.DataFrame) -> tuple[Floats, Integers | None]:
    """Predict, without an offset, for the rows that lack nothing which the model needs."""
    inputs, rows = inputs_for(x, frame)
    gaps = gaps_in(inputs)
    if isinstance(inputs, pd.DataFrame) and x.cat_missing_method != "fail":
        gaps = gaps[:, [dtype.kind not in "OU" for dtype in inputs.dtypes]]
    inputs, rows = without_gaps(inputs, rows, gaps)
    if not inputs.shape[0]:
        return np.empty(0), rows
    if hasattr(x, "X_model_spec_"):
        inputs = with_known_levels(inputs, formula_levels(x.X_model_spec_))
    elif isinstance(inputs, pd.DataFrame):
        inputs = with_known_levels(inputs, getattr(x, "categorical_levels_", {}))
    return np.asarray(x.linear_predictor(inputs, context={"np": np}), dtype=float), rows


def _check_no_offset(x: Any, linear: Floats, observed: Floats | None) -> None:
    """Refuse the training rows if their residuals don't balance, as the intercept makes them."""
    if not x.fit_intercept or len(linear) != x._num_obs or GLUM.is_unconverged(x):
        return
    # The fit keeps its columns' weighted means. With other means, or weights, nothing follows.
    if not np.isclose(linear.mean(), x.intercept_ + x.col_means_ @ x.coef_, rtol=1e-6, atol=1e-9):
        return
    mean = x.link_instance.inverse(linear)
    slope = x.link_instance.inverse_derivative(linear) / x.family_instance.unit_variance(mean)
    if observed is None:
        is_from_start = x.start_params is None and not (x.warm_start or hasattr(x, "coef_path_"))
        if not (is_from_start and getattr(x, "diagnostics_", None) and np.allclose(slope[:100], 1)):
            return
        # With a canonical link only the mean response counts, and the solver starts from it.
        observed = x.link_instance.inverse(np.array([float(x.diagnostics_[0]["first_coef"])]))
    imbalance = abs(slope @ (observed - mean)) / len(mean)
    if imbalance > 1e-3 * np.abs(slope[:1000] * mean[:1000]).mean() + 10 * x._gradient_tol:
        raise ValueError(
            "This model seems to have been fitted with an offset, which glum doesn't keep. "
            "Pass it as `offset=`, or pass `offset=0` to predict without one."
        )
