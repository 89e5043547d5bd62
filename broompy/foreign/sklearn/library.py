"""How the verbs recognise the objects of scikit-learn."""

from typing import Any

from broompy.dispatch import Library, has_fit_method


def _has_learned_nothing(x: Any) -> bool:
    """scikit-learn's rule: ask the estimator, or look for a name that ends in an underscore."""
    if hasattr(x, "__sklearn_is_fitted__"):
        return not x.__sklearn_is_fitted__()
    return has_fit_method(x) and not any(
        name.endswith("_") and not name.startswith("__") for name in vars(x)
    )


SKLEARN = Library("sklearn", is_unfitted=_has_learned_nothing)
