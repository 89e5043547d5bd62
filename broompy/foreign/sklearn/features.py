"""Feed a frame to an estimator, through the steps that come before it in a pipeline."""

import copy
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from broompy.arguments import plural
from broompy.dispatch import by_name, generic
from broompy.frames.align import at_rows
from broompy.frames.tables import column
from broompy.frames.typing import Booleans, Integers


def after_steps(steps: list[Any], x: Any) -> Any:
    """Return a shallow copy of an estimator that remembers the steps which feed it."""
    x = copy.copy(x)
    x._broompy_earlier_steps = steps
    return x


def earlier_steps(x: Any) -> list[Any]:
    """Return the steps that `after_steps` recorded."""
    return getattr(x, "_broompy_earlier_steps", [])


def first_step(x: Any) -> Any:
    """Return the estimator that reads the caller's frame."""
    return [*earlier_steps(x), x][0]


def flattened(steps: list[Any]) -> list[Any]:
    """Return the steps that do something, with those of any pipeline among them in its place."""
    flat = []
    for step in steps:
        if hasattr(step, "steps"):
            flat += flattened([inner for _, inner in step.steps])
        elif step is not None and step != "passthrough":
            flat.append(step)
    return flat


def named_columns(frame: pd.DataFrame, names: Iterable[Hashable]) -> pd.DataFrame:
    """Return the columns named, each of which the frame must have once."""
    names = list(names)
    for name in names:
        if name not in frame.columns or not frame.columns.is_unique:
            column(frame, name)
    return frame if names == list(frame.columns) else frame[names]


def unnamed_columns(frame: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return a frame that must have just the columns of a model which knows no names."""
    if count != frame.shape[1]:
        raise ValueError(
            f"The model was fitted on {plural(count, 'column')} without names, but the data "
            f"has {frame.shape[1]}. Pass just those columns, in their order."
        )
    return frame


@generic
def columns_for(x: Any, frame: pd.DataFrame) -> Any:
    """Pick an estimator's columns: by name if it knows names, or else all of them in order."""
    if method := by_name(columns_for, x):  # Another library's estimator has its own rules.
        return method(x, frame)
    if hasattr(x, "feature_names_in_"):
        # A ColumnTransformer does without the columns it drops, and reports any others itself.
        is_lenient = hasattr(x, "transformers_")
        names = (name for name in x.feature_names_in_ if name in frame or not is_lenient)
        return named_columns(frame, names)
    if hasattr(x, "build_analyzer"):  # A text vectoriser takes one column rather than a table.
        return unnamed_columns(frame, 1).iloc[:, 0].to_numpy()
    return unnamed_columns(frame, getattr(x, "n_features_in_", frame.shape[1])).to_numpy()


def has_inputs(x: Any, frame: pd.DataFrame) -> bool:
    """Whether the frame has what `columns_for` would look for."""
    first = first_step(x)
    if hasattr(first, "feature_names_in_"):
        return set(first.feature_names_in_) <= set(frame.columns)
    is_numeric = all(dtype.kind in "fiub" for dtype in frame.dtypes)
    return is_numeric and frame.shape[1] == getattr(first, "n_features_in_", None)


def inputs_for(x: Any, frame: pd.DataFrame) -> tuple[Any, Integers | None]:
    """Return what the estimator receives, and the rows of `frame` that get that far."""
    steps, rows = earlier_steps(x), None
    # A step may work in place, as a scaler with `copy=False` does.
    inputs = columns_for(steps[0], frame).copy() if steps else columns_for(x, frame)
    for step in steps:
        # A sampler, as in imbalanced-learn, has no `transform` and acts only in `fit`.
        if hasattr(step, "transform"):
            inputs, used = on_usable_rows(step.transform, inputs)
            rows = within(rows, used)
    return inputs, rows


def apply(x: Any, frame: pd.DataFrame, *methods: str) -> tuple[Any, ...]:
    """Return the rows of `frame` that can be used, and then what each method gives for them."""
    inputs, rows = inputs_for(x, frame)
    results, used = on_usable_rows(lambda v: tuple(getattr(x, m)(v) for m in methods), inputs)
    return within(rows, used), *results


def numbered(prefix: str, matrix: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Name a matrix's columns from 1."""
    return {f"{prefix}{i}": values for i, values in enumerate(np.asarray(matrix).T, start=1)}


def within(rows: Integers | None, used: Integers | None) -> Integers | None:
    """Return the entries `used` of `rows`, where None stands for all."""
    return used if rows is None else at_rows(rows, used)


def take(inputs: Any, rows: Integers | slice | None) -> Any:
    """Return the chosen rows of a frame, an array or a sparse matrix."""
    if rows is None:
        return inputs
    return inputs.iloc[rows] if isinstance(inputs, pd.DataFrame) else inputs[rows]


def without_gaps(inputs: Any, rows: Integers | None, gaps: Booleans) -> tuple[Any, Integers | None]:
    """Drop from `inputs`, which stand for the `rows` of a frame, those that have `gaps`."""
    kept = np.flatnonzero(~gaps.any(axis=1)) if gaps.any() else None
    return take(inputs, kept), within(rows, kept)


def dense(matrix: Any) -> NDArray[Any]:
    """Return a frame, an array or a sparse matrix as an array."""
    return matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix)


def gaps_in(inputs: Any) -> Booleans:
    """Mark the missing cells. A sparse matrix counts as one column."""
    if hasattr(inputs, "toarray"):
        return np.isnan(inputs @ np.ones((inputs.shape[1], 1)))
    gaps = np.asarray(pd.isna(inputs if isinstance(inputs, pd.DataFrame) else np.asarray(inputs)))
    return gaps if gaps.ndim > 1 else gaps[:, None]


def on_usable_rows(method: Callable[[Any], Any], inputs: Any) -> tuple[Any, Integers | None]:
    """Call `method`, without the rows whose gaps it rejects. Also return the rows used.

    Trying is the only sure test: an estimator's tags don't cover the estimators inside it.
    """
    try:
        return method(inputs), None
    except (ValueError, TypeError):
        gaps = gaps_in(inputs)
        if len(gaps) and not gaps.any():
            raise
        typical = _typical_row(method, inputs, gaps)
        if typical is None:
            raise
    if gaps.shape[1] > 1:
        gappy = np.flatnonzero(gaps.any(axis=0))
        probes = (_with_cell(typical, j, inputs, gaps[:, j].argmax()) for j in gappy)
        gaps = gaps[:, gappy[np.array([not _accepts(method, probe) for probe in probes], bool)]]
    usable = np.flatnonzero(~gaps.any(axis=1))
    if len(usable):
        return method(take(inputs, usable)), usable
    # Estimators refuse an empty table, so one row shows the form of what they would return.
    shown = method(typical)
    is_several = isinstance(shown, tuple)
    return tuple(take(v, usable) for v in shown) if is_several else take(shown, usable), usable


def _typical_row(method: Callable[[Any], Any], inputs: Any, gaps: Booleans) -> Any:
    """Make a row that `method` accepts, with as few gaps as the data allows. None if it can't."""
    complete = np.flatnonzero(~gaps.any(axis=1))[:1]
    if len(complete):
        return take(inputs, complete)
    if len(inputs.shape) == 1:
        return None
    zeros: Any = np.zeros((1, inputs.shape[1]))
    if isinstance(inputs, pd.DataFrame):
        zeros = pd.DataFrame(zeros, columns=inputs.columns)
    rows = [zeros]
    if len(gaps) and not hasattr(inputs, "toarray"):
        rows.insert(0, take(inputs, slice(1)))
        for j in np.flatnonzero(~gaps.all(axis=0)):
            rows = [_with_cell(row, j, inputs, gaps[:, j].argmin()) for row in rows]
    return next((row for row in rows if _accepts(method, row)), None)


def _with_cell(row: Any, position: np.intp, inputs: Any, source: np.intp) -> Any:
    """Copy a row, with the cell at `position` taken from the row `source` of `inputs`."""
    if isinstance(row, pd.DataFrame):
        row = row.copy()
        row.isetitem(position, inputs.iloc[source : source + 1, position].array)
        return row
    row = row.astype(inputs.dtype)
    row[0, position] = inputs[source, position]
    return row


def _accepts(method: Callable[[Any], Any], row: Any) -> bool:
    try:
        method(row)
    except (ValueError, TypeError):
        return False
    return True
