"""How the verbs recognise the objects of statsmodels."""

from typing import Any

from broompy.dispatch import Library, has_fit_method


def _wrapped_results(x: Any) -> Any:
    """statsmodels shares its wrappers among models, so only their content says what was fitted."""
    return x._results if "ResultsWrapper" in STATSMODELS.ancestry(x) else x


STATSMODELS = Library("statsmodels", is_unfitted=has_fit_method, unwrap=_wrapped_results)
