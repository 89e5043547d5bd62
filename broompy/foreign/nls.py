"""What R's `nls` reports of a fit, whichever library made it."""

from typing import Any

import numpy as np

from broompy.foreign.columns import likelihood_columns
from broompy.frames.typing import Floats


def nls_summary(
    residuals: Floats, parameters: int, converged: bool, weights: Floats | None = None
) -> dict[str, Any]:
    """Return the columns of `glance`, from residuals that `weights` have already multiplied."""
    nobs = len(residuals) if weights is None else int(np.count_nonzero(weights))
    deviance, df = float(residuals @ residuals), nobs - parameters
    with np.errstate(divide="ignore"):
        log_likelihood = -nobs / 2 * (np.log(2 * np.pi * deviance / nobs) + 1)
    if weights is not None:
        log_likelihood += np.log(np.abs(weights[weights != 0])).sum()
    return {
        "sigma": np.sqrt(deviance / df) if df > 0 else np.nan,
        "isConv": converged,
        "finTol": np.nan,
        **likelihood_columns(log_likelihood, parameters + 1, nobs),
        "deviance": deviance,
        "df.residual": df,
        "nobs": nobs,
    }
