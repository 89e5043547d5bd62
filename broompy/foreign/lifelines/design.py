"""What the regression models share: their terms, and their design matrix for a frame."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from broompy.foreign.term_names import r_terms
from broompy.foreign.variables import formula_levels, with_known_levels
from broompy.frames.align import TrainingRows, at_rows
from broompy.frames.columns import as_numbers
from broompy.frames.tables import column
from broompy.frames.typing import Floats, Integers


def terms(x: Any, parameter: str, names: Iterable[object]) -> list[str]:
    """Return R's names for the coefficients of one parameter of the distribution."""
    is_formula = not isinstance(x.regressors.mappings[parameter], list)
    # The row of typical values has the dtypes of the training data.
    return r_terms(names, formula=is_formula, data=getattr(x, "_central_values", None))


def design(
    x: Any, parameter: str, names: pd.Index, frame: pd.DataFrame, needed: Iterable[Any] = ()
) -> tuple[Floats, Integers | None]:
    """Return the design matrix and the positions of its rows, which lack nothing `needed`."""
    mapping = x.regressors.mappings[parameter]
    is_formula = not isinstance(mapping, list)
    variables = mapping.variables_by_source.get("data", ()) if is_formula else mapping
    read = list({*variables} - {"Intercept"})
    complete = np.ones(len(frame), dtype=bool)
    for name in {*read, *needed} - {None}:
        complete &= column(frame, name).notna().to_numpy()
    rows = None if complete.all() else np.flatnonzero(complete)
    if not is_formula:
        columns = [training_column(frame, rows, None if n == "Intercept" else n) for n in names]
        return np.array(columns).reshape(len(names), complete.sum()).T, rows
    usable = at_rows(frame[read].set_axis(pd.RangeIndex(len(frame))), rows)
    matrix = mapping.get_model_matrix(with_known_levels(usable, formula_levels(mapping)))
    rows = None if len(matrix) == len(frame) else matrix.index.to_numpy()
    return matrix[list(names)].to_numpy(dtype=float, copy=True), rows


def training_column(frame: pd.DataFrame, rows: Integers | None, name: Any) -> Floats:
    """Return a column that the fit used, or ones for the weights or events it went without."""
    values = np.ones(len(frame)) if name is None else as_numbers(column(frame, name), name)
    return at_rows(values, rows)


def check_times(times: Floats, fitted: pd.Series, name: object) -> None:
    """Refuse other data than the model's. Its order doesn't matter, as rows are recomputed."""
    training = TrainingRows(len(fitted))
    if len(times) != len(fitted):
        raise training.refusal(
            f"has {len(times):,} complete rows but the model was given {len(fitted):,}"
        )
    if not np.allclose(np.sort(times), np.sort(np.asarray(fitted, dtype=float))):
        raise training.refusal(f"is not the training data: `{name}` differs")
