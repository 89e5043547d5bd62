"""Results that only their contents identify. Each is named for the function that returns it."""

import numpy as np

from broompy.dispatch import SHAPES, Shape


def _is_curve_fit(x: object) -> bool:
    """Estimates and their covariance, and three more items with `full_output=True`."""
    if type(x) is not tuple or len(x) not in (2, 5):
        return False
    estimates, covariance = x[:2]
    return (
        isinstance(estimates, np.ndarray)
        and isinstance(covariance, np.ndarray)
        and estimates.dtype.kind == covariance.dtype.kind == "f"
        and estimates.ndim == 1
        and covariance.shape == estimates.shape * 2
        and (len(x) == 2 or (isinstance(x[2], dict) and "fvec" in x[2]))
        # `eigh` returns a pair of the same sizes.
        and np.allclose(covariance, covariance.T, rtol=1e-3, equal_nan=True)
        and not (np.diag(covariance) < 0).any()
    )


def _with_arrays(package: str, name: str, *keys: str) -> Shape:
    def matches(x: object) -> bool:
        return isinstance(x, dict) and all(isinstance(x.get(key), np.ndarray) for key in keys)

    return Shape(package, name, matches)


SHAPES += [
    Shape("scipy", "curve_fit", _is_curve_fit),
    _with_arrays("scipy", "least_squares", "x", "fun", "grad", "active_mask"),
    _with_arrays("sklearn", "cross_validate", "fit_time", "score_time"),
    _with_arrays("sklearn", "permutation_importance", "importances", "importances_mean"),
]
