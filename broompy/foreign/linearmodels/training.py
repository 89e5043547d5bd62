"""Find a fit's rows in a frame. linearmodels keeps its design matrices, but not the variables."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from broompy.conditions import collected_warnings
from broompy.foreign.term_names import factor_column, names_read, r_expression, split_name
from broompy.foreign.variables import recomputed
from broompy.frames.align import TrainingRows, at_rows, rows_holding
from broompy.frames.tables import column
from broompy.frames.typing import Floats, Integers


class _Source(NamedTuple):
    """The variables behind a column of the design, and what they give, or None for a dummy."""

    variables: list[str]
    values: Floats | None = None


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
    derived: dict[str, _Source],
) -> Integers | None:
    rows = replace(training, index=None).locate(frame)
    for name, source in derived.items():
        if not _gives(frame, rows, source, design[name].to_numpy()):
            names = " or ".join(f"`{variable}`" for variable in source.variables)
            raise training.refusal(f"is not the training data in its order: {names} differs")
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


def _source(name: object, frame: pd.DataFrame) -> _Source | None:
    """Read arithmetic such as `np.log(x):I(z / 2)`, or the variable of the dummy `C(a)[T.q]`."""
    parts = split_name(str(name))
    if len(parts) == 1 and parts[0].level is not None:
        variable = factor_column(parts[0].code) or parts[0].code
        return _Source([variable]) if "," not in parts[0].code and variable in frame else None
    if any(part.level is not None for part in parts) or not re.search("[(:]", str(name)):
        return None
    with collected_warnings(), np.errstate(all="ignore"):  # The fit dropped undefined rows.
        factors = [recomputed(r_expression(part.code), frame) for part in parts]
    if any(values is None for values in factors):
        return None
    variables = dict.fromkeys(n for part in parts for n in names_read(part.code) if n in frame)
    return _Source(list(variables), np.prod(np.array(factors), axis=0))


def _gives(frame: pd.DataFrame, rows: Integers | None, source: _Source, values: Floats) -> bool:
    """Whether `values` is what the arithmetic gives or, without any, marks one level."""
    if source.values is not None:
        slack = 1e-9 * np.abs(values).max()
        return np.allclose(at_rows(source.values, rows), values, rtol=1e-6, atol=slack)
    variable, marked = at_rows(column(frame, source.variables[0]), rows), values == 1
    return not marked.any() or np.array_equal(variable.isin(variable[marked].iloc[:1]), marked)
