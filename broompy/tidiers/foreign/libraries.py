"""The libraries that have tidiers, and how each one shows that a model is not yet fitted."""

from typing import Any

from broompy.tidiers.foreign.registry import Library, package_of


def _has_fit_method(x: object) -> bool:
    """Where fitting returns a separate results object, only the model has `fit`."""
    return callable(getattr(type(x), "fit", None))


def _wrapped_results(x: Any) -> Any:
    """statsmodels shares its wrappers among models, so only their content says what was fitted."""
    return x._results if "ResultsWrapper" in STATSMODELS.ancestry(x) else x


def _has_learned_nothing(x: Any) -> bool:
    """scikit-learn's rule: ask the estimator, or look for a name that ends in an underscore."""
    if hasattr(x, "__sklearn_is_fitted__"):
        return not x.__sklearn_is_fitted__()
    return _has_fit_method(x) and not any(
        name.endswith("_") and not name.startswith("__") for name in vars(x)
    )


def _has_seen_no_events(x: object) -> bool:
    return _has_fit_method(x) and not hasattr(x, "event_observed")


STATSMODELS = Library("statsmodels", is_unfitted=_has_fit_method, unwrap=_wrapped_results)
SKLEARN = Library("sklearn", is_unfitted=_has_learned_nothing)
SCIPY = Library("scipy")
LIFELINES = Library("lifelines", is_unfitted=_has_seen_no_events)
LINEARMODELS = Library("linearmodels", is_unfitted=_has_fit_method)
PYFIXEST = Library("pyfixest")

LIBRARIES = {
    library.name: library
    for library in (STATSMODELS, SKLEARN, SCIPY, LIFELINES, LINEARMODELS, PYFIXEST)
}


def library_of(x: object) -> Library | None:
    """Return the library of the nearest class in the ancestry of `x` that has one."""
    return next((LIBRARIES[p] for p in map(package_of, type(x).__mro__) if p in LIBRARIES), None)
