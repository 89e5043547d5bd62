"""Find the regression behind whatever a caller passes as a fit."""

from typing import Any

from broompy.conditions import DataWarning, warn
from broompy.models.batch import Batch
from broompy.models.collections import FitCollection
from broompy.models.fits import Fit


def batch_of(fit: Any, function: str) -> Batch:
    """Return the batch that `function`, such as "anova", should work on."""
    if isinstance(fit, Fit | FitCollection):
        return fit.batch
    # Most programs never get here, so `import broompy` doesn't load the adapter.
    from broompy.foreign.statsmodels.adopted.regression import (
        GENERALIZED,
        LINEAR,
        Regression,
        class_name,
    )

    kind = class_name(getattr(fit, "model", None))
    if kind not in (*LINEAR, *GENERALIZED) or not hasattr(fit, "cov_params"):
        raise TypeError(
            f"`{function}` needs a fit from `lm` or `glm`, or a fitted OLS, WLS or GLM from "
            f"statsmodels, not {f'a fit of {kind}' if kind else type(fit).__name__}."
        )
    if function == "tukey_hsd":
        raise TypeError(
            "`tukey_hsd` needs the factors, which statsmodels has turned into columns. Fit with "
            "`broompy.lm`, or tidy the result of statsmodels' `pairwise_tukeyhsd`."
        )
    regression = Regression(fit)
    if fit.cov_type != "nonrobust":
        warn(
            f"`{function}` works from the model's sums of squares, so it doesn't use this fit's "
            f"{fit.cov_type} covariance. For robust tests, tidy the fit or its `f_test`.",
            DataWarning,
        )
    return regression.linear if kind in LINEAR else regression.generalized
