"""Find a fit's rows in a frame. linearmodels keeps its design matrices, but not the variables."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from broompy.foreign.levels import factor_column
from broompy.foreign.term_names import split_name
from broompy.frames.align import TrainingRows, at_rows, rows_holding
from broompy.frames.columns import as_numbers
from broompy.frames.sources import column
from broompy.frames.typing import Floats, Integers

_NUMPY_CALL = re.compile(r"(?:np\.|numpy\.)?(\w+)\((\w+)\)")


def locate(
    training: TrainingRows, frame: pd.DataFrame, used: list[pd.DataFrame]
) -> Integers | None:
    """Return the rows of `frame` that hold the columns `used`, by label or else by position."""
    design = {name: values for part in used for name, values in part.items()}
    plain = {name: values for name, values in design.items() if name in frame.columns}
    derived = {name: source for name in design.keys() - plain if (source := _source(name, frame))}
    if not plain and not derived:
        return _without_names(training, frame, list(design.values()))
    # The values vouch for the rows, so other labels are no obstacle.
    training = replace(training, columns=plain)
    try:
        return _checked(training.following(frame), frame, design, derived)
    except ValueError:
        return _checked(training, frame, design, derived)


def _checked(
    training: TrainingRows,
    frame: pd.DataFrame,
    design: dict[str, pd.Series],
    derived: dict[str, tuple[str, np.ufunc | None]],
) -> Integers | None:
    rows = replace(training, index=None).locate(frame)
    for name, (variable, function) in derived.items():
        if not _gives(at_rows(column(frame, variable), rows), function, design[name].to_numpy()):
            raise training.refusal(f"is not the training data in its order: `{variable}` differs")
    return rows


def _without_names(
    training: TrainingRows, frame: pd.DataFrame, design: list[pd.Series]
) -> Integers | None:
    """A fit to arrays has only positions for labels, so one of its columns must show the order."""
    if len(frame) == training.size:
        sample = at_rows(frame, training.kept)
        varying = (values.to_numpy() for values in design if values.nunique() > 2)
        if any(rows_holding(sample, values) is not None for values in varying):
            return training.kept
    is_positional = training.index is not None and training.index.equals(
        at_rows(pd.RangeIndex(training.size), training.kept)
    )
    return (training if is_positional else training.following(frame)).locate(frame)


def _source(name: object, frame: pd.DataFrame) -> tuple[str, np.ufunc | None] | None:
    """Read the variable and function of `np.log(x)`, or the variable of the dummy `C(a)[T.q]`."""
    call = _NUMPY_CALL.fullmatch(str(name))
    if call and call[2] in frame.columns:
        function = getattr(np, call[1], None)
        return (call[2], function) if isinstance(function, np.ufunc) else None
    parts = split_name(str(name))
    if len(parts) != 1 or parts[0].level is None or "," in parts[0].code:
        return None
    variable = factor_column(parts[0].code)
    return (variable, None) if variable in frame.columns else None


def _gives(variable: pd.Series, function: np.ufunc | None, values: Floats) -> bool:
    """Whether `values` is `function` of the variable or, for None, marks one of its levels."""
    if function is None:
        marked = values == 1
        if not marked.any():
            return True
        is_level = variable.isin(variable.iloc[[marked.argmax()]])
        return np.array_equal(is_level, marked)
    with np.errstate(all="ignore"):
        return np.allclose(function(as_numbers(variable, variable.name)), values, rtol=1e-6, atol=0)
