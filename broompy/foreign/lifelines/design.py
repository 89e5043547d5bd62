"""What the regression models share: their terms, and their design matrix for a frame."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from broompy.foreign.rows import check_levels, other_data
from broompy.foreign.term_names import r_terms
from broompy.frames.columns import as_numbers
from broompy.frames.sources import column
from broompy.frames.typing import Floats


def terms(x: Any, parameter: str, names: Iterable[object]) -> list[str]:
    """Return R's names for the coefficients of one parameter of the distribution."""
    is_formula = not isinstance(x.regressors.mappings[parameter], list)
    # The row of typical values has the dtypes of the training data.
    return r_terms(names, formula=is_formula, data=x._central_values)


def design(
    x: Any, parameter: str, names: pd.Index, frame: pd.DataFrame, needed: Iterable[Any] = ()
) -> tuple[Floats, NDArray[np.intp]]:
    """Return the design matrix and the positions of its rows, which lack nothing `needed`."""
    mapping = x.regressors.mappings[parameter]
    is_formula = not isinstance(mapping, list)
    variables = mapping.variables_by_source.get("data", ()) if is_formula else mapping
    complete = np.ones(len(frame), dtype=bool)
    for name in {*variables, *needed} - {"Intercept", None}:
        complete &= column(frame, name).notna().to_numpy()
    usable = frame.reset_index(drop=True)[complete]
    if not is_formula:
        columns = [
            np.ones(len(usable)) if name == "Intercept" else as_numbers(usable[name], name)
            for name in names
        ]
        return np.array(columns).reshape(len(names), len(usable)).T, np.flatnonzero(complete)
    check_levels(mapping, usable)
    matrix = mapping.get_model_matrix(usable)
    return matrix[list(names)].to_numpy(dtype=float, copy=True), matrix.index.to_numpy()


def training_column(frame: pd.DataFrame, rows: NDArray[np.intp], name: Any) -> Floats:
    """Return a column that the fit used, or ones for the weights or events it went without."""
    return np.ones(len(rows)) if name is None else as_numbers(column(frame, name), name)[rows]


def check_times(x: Any, times: Floats) -> None:
    """Refuse other data than the model's. Its order doesn't matter, as rows are recomputed."""
    if len(times) != len(x.durations):
        raise other_data(f"it has {len(times):,} complete rows, not {len(x.durations):,}")
    if not np.allclose(np.sort(times), np.sort(np.asarray(x.durations, dtype=float))):
        raise other_data(f"`{x.duration_col}` holds other times")
