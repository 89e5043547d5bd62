"""Find a fit's rows in a frame. linearmodels keeps its design matrices, but not the variables."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.foreign.levels import factor_column
from broompy.foreign.term_names import split_name
from broompy.frames.align import TrainingRows, at_rows, rows_holding
from broompy.frames.columns import as_numbers
from broompy.frames.tables import column
from broompy.frames.typing import Floats, Integers

_WRAPPERS = re.compile(r"\b(np|numpy)\.|\bI(?=\()")
# Names, numbers, operators, and the functions that `pd.eval` knows.
_ARITHMETIC = re.compile(
    r"(\b(log|log1p|log10|exp|sqrt|abs|sin|cos)\(|\w++(?![(.])|\d++\.|[-+*/() ])+"
)


class _Source(NamedTuple):
    """The variables behind a column of the design, and the arithmetic that makes it of them."""

    variables: list[str]
    code: str | None = None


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
        variable = factor_column(parts[0].code)
        return _Source([variable]) if "," not in parts[0].code and variable in frame else None
    if any(part.level is not None for part in parts) or not re.search("[(:]", str(name)):
        return None
    code = "*".join(f"({_WRAPPERS.sub('', part.code)})" for part in parts)
    variables = list(dict.fromkeys(re.findall(r"\b[^\W\d]\w*\b(?!\()", code)))
    if not (_ARITHMETIC.fullmatch(code) and variables and set(variables) <= set(frame.columns)):
        return None
    is_numeric = all(column(frame, variable).dtype.kind in "fiu" for variable in variables)
    return _Source(variables, code) if is_numeric else None


def _gives(frame: pd.DataFrame, rows: Integers | None, source: _Source, values: Floats) -> bool:
    """Whether `values` is what the arithmetic gives or, without any, marks one level."""
    columns = {name: at_rows(column(frame, name), rows) for name in source.variables}
    if source.code is None:
        (variable,), marked = columns.values(), values == 1
        if not marked.any():
            return True
        return np.array_equal(variable.isin(variable.iloc[[marked.argmax()]]), marked)
    numbers = {name: as_numbers(own, name) for name, own in columns.items()}
    with np.errstate(all="ignore"):
        found: Any = pd.eval(source.code, engine="python", resolvers=[numbers])
    return np.allclose(found, values, rtol=1e-6, atol=1e-9 * np.abs(values).max())
