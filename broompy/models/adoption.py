"""Find the regression behind whatever a caller passes as a fit."""

from typing import Any

from broompy.models.batch import Batch
from broompy.models.collections import FitCollection
from broompy.models.fits import Fit


def batch_of(fit: Any, function: str) -> Batch:
    """Return the batch that `function`, such as "anova", should work on."""
    if isinstance(fit, Fit | FitCollection):
        return fit.batch
    raise TypeError(f"`{function}` needs a fit from `lm` or `glm`, not {type(fit).__name__}.")
