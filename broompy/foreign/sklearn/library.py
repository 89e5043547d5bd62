"""How the verbs recognise the objects of scikit-learn."""

from typing import Any

import numpy as np

from broompy.dispatch import Library, has_fit_method

# These reach `max_iter` only by failing. For boosting or LARS it is a planned number of steps.
_ITERATIVE = {
    *["ElasticNet", "ElasticNetCV", "Lasso", "LassoCV", "MultiTaskElasticNet", "MultiTaskLasso"],
    *["MultiTaskElasticNetCV", "MultiTaskLassoCV", "Ridge", "RidgeClassifier", "HuberRegressor"],
    *["LogisticRegression", "PoissonRegressor", "GammaRegressor", "TweedieRegressor", "Perceptron"],
    *["SGDClassifier", "SGDRegressor", "LinearSVC", "LinearSVR", "SVC", "SVR", "NuSVC", "NuSVR"],
    *["MLPClassifier", "MLPRegressor", "BayesianRidge", "ARDRegression", "TheilSenRegressor"],
    *["KMeans", "FactorAnalysis"],
}


def _has_learned_nothing(x: Any) -> bool:
    """scikit-learn's rule: ask the estimator, or look for a name that ends in an underscore."""
    if hasattr(x, "__sklearn_is_fitted__"):
        return not x.__sklearn_is_fitted__()
    return has_fit_method(x) and not any(
        name.endswith("_") and not name.startswith("__") for name in vars(x)
    )


def _ran_out_of_iterations(x: Any) -> bool:
    if hasattr(x, "converged_"):
        return not x.converged_
    if SKLEARN.ancestry(x)[0] not in _ITERATIVE or x.tol is None:
        return False
    taken = getattr(x, "n_iter_", None)
    return taken is not None and 0 < (x.max_iter or 0) <= np.max(taken)


SKLEARN = Library(
    "sklearn",
    is_unfitted=_has_learned_nothing,
    is_unconverged=_ran_out_of_iterations,
    oldest="1.4",
)
