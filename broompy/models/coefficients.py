"""The columns of a table of coefficients, for every kind of model."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def coefficient_columns(
    terms: Iterable[str],
    estimate: ArrayLike,
    std_error: ArrayLike | None,
    statistic: ArrayLike | None,
    p_value: ArrayLike | None,
    limits: tuple[ArrayLike, ArrayLike] | None = None,
    exponentiate: bool = False,
) -> dict[str, Any]:
    """Return broom's columns in order, leaving out those given as None.

    `limits` is a (low, high) pair. As in broom, `exponentiate` changes the estimate and the
    limits only. The numbers are copied, so editing the table can't reach into a fit.
    """
    low, high = (None, None) if limits is None else limits
    given = {
        "estimate": estimate,
        "std.error": std_error,
        "statistic": statistic,
        "p.value": p_value,
        "conf.low": low,
        "conf.high": high,
    }
    numbers = {name: np.array(v, dtype=float).ravel() for name, v in given.items() if v is not None}
    if exponentiate:
        with np.errstate(over="ignore"):
            for name in numbers.keys() & {"estimate", "conf.low", "conf.high"}:
                numbers[name] = np.exp(numbers[name])
    return {"term": terms if isinstance(terms, np.ndarray) else list(terms), **numbers}
