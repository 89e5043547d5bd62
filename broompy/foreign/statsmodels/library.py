"""How the verbs recognise the objects of statsmodels, and those that didn't converge."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.dispatch import Library, has_fit_method
from broompy.foreign.hazards import cox_centre, martingale
from broompy.frames.typing import Floats


def unwrapped(x: Any) -> Any:
    """Return the results that hold plain arrays. Wrappers are shared among models."""
    return x._results if "ResultsWrapper" in STATSMODELS.ancestry(x) else x


def class_name(x: object) -> str | None:
    """Name the nearest of statsmodels' own classes that `x` is an instance of."""
    return next(iter(STATSMODELS.ancestry(x)), None)


def is_restricted(results: Any) -> bool:
    """Whether the coefficients were constrained or penalised."""
    is_penalised = hasattr(results, "regularized") or hasattr(results.model, "penal")
    return is_penalised or hasattr(results, "constraints")


def _is_unfitted(x: Any) -> bool:
    """A MANOVA is fitted when it is made, and its `fit` only raises."""
    return has_fit_method(x) and class_name(x) != "MANOVA"


def is_unconverged(x: Any) -> bool:
    """Take the optimiser's word where the result has it, and otherwise the size of a step."""
    fit = x.results if class_name(x) in ("DiscreteMargins", "GEEMargins") else x
    fit = getattr(fit, "results_constrained", None) or fit
    if (step := _step(results := unwrapped(fit))) is not None:
        return bool((np.abs(step) > 1e-3 * np.sqrt(np.diag(results.cov_params())) + 1e-6).any())
    report = getattr(fit, "mle_retvals", None)  # Some fits put it on the wrapper.
    report = report if isinstance(report, Mapping) else {}
    verdict = report.get("converged", report.get("success", getattr(fit, "converged", True)))
    return str(verdict) not in ("True", "1")  # An L1 fit may give it as text.


def _step(results: Any) -> Any:
    """Return the last step of a fit that records no verdict, or for a Cox model the next."""
    kind = class_name(results)
    if kind in ("RLMResults", "QuantRegResults"):
        path = (results.fit_history if kind == "RLMResults" else results.history)["params"]
        return np.asarray(path[-1]) - (np.asarray(path[-2]) if len(path) > 1 else np.inf)
    if kind == "PHRegResults" and results.model.endog is not None and not is_restricted(results):
        rows = RiskSets.of(results)
        return results.cov_params() @ (rows.residuals @ rows.centred)
    return None


class RiskSets(NamedTuple):
    """A Cox model's rows as R has them: `centred`, their `linear` predictor and `residuals`."""

    centred: Floats
    linear: Floats
    residuals: Floats

    @classmethod
    def of(cls, results: Any) -> "RiskSets":
        model = results.model
        size, is_stratified = len(model.endog), model.strata is not None
        matrix, (linear, residuals, ones) = np.array(model.exog, float), np.ones((3, size))
        shift = np.zeros(size) if model.offset is None else model.offset - np.mean(model.offset)
        # statsmodels counts a row as at risk at the very time that it enters.
        entry = -np.inf * ones if model.entry is None else np.nextafter(model.entry * 1.0, -np.inf)
        strata = pd.Series(ones).groupby(model.strata).indices.values() if is_stratified else ()
        for at in strata or [slice(None)]:
            matrix[at] -= cox_centre(matrix[at], ones[at], is_stratified)
            linear[at] = matrix[at] @ results.params + shift[at]
            spell = entry[at], model.endog[at], model.status[at] != 0
            residuals[at] = martingale(*spell, np.exp(linear[at]), ones[at], model.ties == "efron")
        return cls(matrix, linear, residuals)


STATSMODELS = Library(
    "statsmodels",
    is_unfitted=_is_unfitted,
    unwrap=unwrapped,
    is_unconverged=is_unconverged,
    oldest="0.14",
)
