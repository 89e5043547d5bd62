"""Linear models. They have no standard errors, so the tables have no tests or intervals."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from broompy.foreign.columns import penalty_columns
from broompy.foreign.sklearn.features import dense
from broompy.foreign.sklearn.library import SKLEARN
from broompy.foreign.sklearn.names import feature_names
from broompy.foreign.term_names import INTERCEPT
from broompy.frames.levels import level_label
from broompy.frames.tables import row, table
from broompy.models.coefficients import coefficient_columns

# The share of each model's penalty that is L1, where its class settles that.
_L1_SHARE = {
    **dict.fromkeys(["Ridge", "RidgeCV", "RidgeClassifier", "RidgeClassifierCV"], 0.0),
    **dict.fromkeys(["PoissonRegressor", "GammaRegressor", "TweedieRegressor"], 0.0),
    "HuberRegressor": 0.0,
    **dict.fromkeys(["Lasso", "LassoCV", "LassoLars", "LassoLarsCV", "LassoLarsIC"], 1.0),
    **dict.fromkeys(["MultiTaskLasso", "MultiTaskLassoCV", "QuantileRegressor"], 1.0),
}
_PENALISED = [
    *_L1_SHARE,
    *["ElasticNet", "ElasticNetCV", "MultiTaskElasticNet", "MultiTaskElasticNetCV"],
    *["LogisticRegression", "LogisticRegressionCV", "SGDRegressor", "SGDClassifier", "Perceptron"],
]
_UNPENALISED = ["LinearRegression", "TheilSenRegressor"]
# These shrink or select by other means than one penalty, so `glance` has nothing to show.
_OTHERS = [
    *["BayesianRidge", "ARDRegression", "Lars", "LarsCV", "LinearSVC", "LinearSVR"],
    *["OrthogonalMatchingPursuit", "OrthogonalMatchingPursuitCV"],
]
_WITH_PATH = ["LassoCV", "ElasticNetCV"]


@SKLEARN.register("tidy", *(n for n in _UNPENALISED + _PENALISED + _OTHERS if n not in _WITH_PATH))
def tidy_linear(x: Any, *, exponentiate: bool = False) -> pd.DataFrame:
    """A row per coefficient, with the class (`y.level`) or outcome (`response`) modelled."""
    estimates = _slopes(x)
    terms = feature_names(x)
    if x.fit_intercept:
        estimates = np.column_stack([np.broadcast_to(x.intercept_, len(estimates)), estimates])
        terms = [INTERCEPT, *terms]
    columns = coefficient_columns(
        terms * len(estimates), estimates, None, None, None, exponentiate=exponentiate
    )
    classes = list(getattr(x, "classes_", ()))
    # Of two labels the later in sorted order is modelled, which may not be R's second level.
    if len(estimates) == 1 and classes in ([], [0, 1]):
        return table(columns)
    if classes:
        name, labels = "y.level", [level_label(level) for level in classes[-len(estimates) :]]
    else:
        name, labels = "response", [f"Y{i + 1}" for i in range(len(estimates))]
    return table({name: [label for label in labels for _ in terms], **columns})


@SKLEARN.register("tidy", *_WITH_PATH)
def tidy_cross_validated(
    x: Any,
    *,
    component: Literal["coefficients", "path"] = "coefficients",
    exponentiate: bool = False,
) -> pd.DataFrame:
    """The chosen coefficients or, for `component="path"`, each penalty's mean squared error."""
    if component == "coefficients":
        return tidy_linear(x, exponentiate=exponentiate)
    if exponentiate:
        raise ValueError('`exponentiate` applies to coefficients, not to `component="path"`.')
    shares = np.atleast_1d(getattr(x, "l1_ratio", 1.0)).astype(float)
    errors = x.mse_path_.reshape(len(shares), np.shape(x.alphas_)[-1], -1)
    mean = errors.mean(axis=2).ravel()
    std_error = errors.std(axis=2, ddof=1).ravel() / np.sqrt(errors.shape[2])
    return table(
        {
            "alpha": np.broadcast_to(x.alphas_, errors.shape[:2]).flatten(),
            "l1.ratio": shares.repeat(errors.shape[1]),
            "estimate": mean,
            "std.error": std_error,
            "conf.low": mean - std_error,
            "conf.high": mean + std_error,
        }
    )


@SKLEARN.register("glance", *_UNPENALISED, *_PENALISED)
def glance_linear(x: Any) -> pd.DataFrame:
    """The penalty in force, as chosen by cross-validation if any, and the model's size."""
    summary = penalty_columns(*_strength(x), _l1_share(x), _slopes(x))
    if hasattr(x, "classes_"):
        summary["y.level"] = level_label(x.classes_[1]) if len(x.classes_) == 2 else None
    return row(summary)


def _strength(x: Any) -> tuple[float, float]:
    """Return `alpha` and `C`, of which a model has one.

    From scikit-learn 1.10 a logistic regression takes `alpha`, which is 1 / C, unless C is set.
    """
    if not SKLEARN.ancestry(x)[0].startswith("Logistic"):
        return _setting(x, "alpha"), np.nan
    if hasattr(x, "alpha_") or getattr(x, "C", "") == "deprecated":
        alpha = _setting(x, "alpha")
        return np.nan, 1 / alpha if alpha else np.inf
    return np.nan, _setting(x, "C")


def _setting(x: Any, name: str) -> float:
    """Return what cross-validation chose or else what was set; NaN if it varies by outcome."""
    values = np.unique(np.array(getattr(x, f"{name}_", getattr(x, name, None)), dtype=float))
    return float(values[0]) if len(values) == 1 else np.nan


def _l1_share(x: Any) -> float | None:
    """Return the share of the penalty that is L1, or None without a penalty."""
    name = SKLEARN.ancestry(x)[0]
    penalty = getattr(x, "penalty", "unnamed")
    if name in _UNPENALISED or penalty is None:
        return None
    if name in _L1_SHARE:
        return _L1_SHARE[name]
    if penalty in ("l1", "l2"):
        return float(penalty == "l1")
    # Logistic regression leaves the ratio at None for its default, which is L2.
    is_unset = None in np.ravel(x.l1_ratio_ if hasattr(x, "l1_ratio_") else x.l1_ratio)
    return 0.0 if is_unset else _setting(x, "l1_ratio")


def _slopes(x: Any) -> np.ndarray:
    """Return a row of coefficients per outcome, also after `sparsify()`."""
    return np.atleast_2d(dense(x.coef_))
