"""Feed a frame to an estimator, through the steps that come before it in a pipeline."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from broompy.arguments import plural
from broompy.foreign.rows import spread
from broompy.frames.sources import no_such_column

Positions = NDArray[np.intp]


def after_steps(steps: list[Any], x: Any) -> Any:
    """Return a shallow copy of an estimator that remembers the steps which feed it."""
    x = copy.copy(x)
    x._broompy_earlier_steps = steps
    return x


def earlier_steps(x: Any) -> list[Any]:
    """Return the steps that `after_steps` recorded."""
    return getattr(x, "_broompy_earlier_steps", [])


def feature_names(x: Any) -> list[str]:
    """Name the estimator's inputs. Those that have no names get scikit-learn's: x0, x1, ..."""
    names = None
    for step in earlier_steps(x):
        names = getattr(step, "feature_names_in_", names)
        try:
            names = step.get_feature_names_out(names)
        except AttributeError:  # the step, or a transformer inside it, can't name its output
            names = None
    names = getattr(x, "feature_names_in_", names)
    return [f"x{i}" for i in range(x.n_features_in_)] if names is None else list(map(str, names))


def apply(x: Any, frame: pd.DataFrame, *methods: str) -> list[NDArray[Any]]:
    """Return what each method gives for each row, or NaN where the row can't be used."""
    inputs, rows = _inputs(x, frame)
    results = []
    for method in methods:
        values, used = _on_usable_rows(getattr(x, method), inputs, may_be_none=True)
        if len(used) < len(rows):
            inputs, rows = _take(inputs, used), rows[used]
        results.append(spread(values, rows, len(frame)))
    return results


def complete_inputs(x: Any, frame: pd.DataFrame) -> Any:
    """Return what the estimator receives for the rows that have no missing value."""
    inputs, _ = _inputs(x, frame)
    return _take(inputs, _complete_rows(inputs))


def numbered(prefix: str, matrix: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Name a matrix's columns from 1."""
    return {f"{prefix}{i}": values for i, values in enumerate(matrix.T.copy(), start=1)}


def _inputs(x: Any, frame: pd.DataFrame) -> tuple[Any, Positions]:
    """Return what the estimator receives, and the rows of `frame` that get that far."""
    steps = earlier_steps(x)
    inputs, rows = _columns_for([*steps, x][0], frame), np.arange(len(frame))
    for step in steps:
        # A sampler, as in imbalanced-learn, has no `transform` and acts only in `fit`.
        if hasattr(step, "transform"):
            inputs, used = _on_usable_rows(step.transform, inputs)
            rows = rows[used]
    return inputs, rows


def _columns_for(x: Any, frame: pd.DataFrame) -> Any:
    """Pick an estimator's columns: by name if it knows names, or else all of them in order."""
    if hasattr(x, "feature_names_in_"):
        absent = [name for name in x.feature_names_in_ if name not in frame.columns]
        # A ColumnTransformer does without the columns it drops, and reports any others itself.
        if absent and not hasattr(x, "transformers_"):
            raise ValueError(no_such_column(absent[0], frame))
        return frame[[name for name in x.feature_names_in_ if name not in absent]]
    # A text vectoriser takes one column rather than a table, and so counts no features.
    is_text = hasattr(x, "build_analyzer")
    count = 1 if is_text else getattr(x, "n_features_in_", frame.shape[1])
    if count != frame.shape[1]:
        raise ValueError(
            f"The model was fitted on {plural(count, 'column')} without names, but the data "
            f"has {frame.shape[1]}. Pass just those columns, in their order."
        )
    return frame.iloc[:, 0].to_numpy() if is_text else frame.to_numpy()


def _on_usable_rows(
    method: Callable[[Any], Any], inputs: Any, *, may_be_none: bool = False
) -> tuple[Any, Positions]:
    """Call `method`, without the incomplete rows if it rejects them. Also return the rows used.

    Trying is the only sure test: an estimator's tags don't cover the estimators inside it.
    """
    try:
        return method(inputs), np.arange(inputs.shape[0])
    except (ValueError, TypeError):
        complete = _complete_rows(inputs)
        if may_be_none and not len(complete):
            # Estimators refuse an empty table, so a row of zeros shows what they would return.
            zeros = np.zeros((1, inputs.shape[1]))
            is_frame = isinstance(inputs, pd.DataFrame)
            probe = pd.DataFrame(zeros, columns=inputs.columns) if is_frame else zeros
            return np.asarray(method(probe))[:0], complete
        if len(complete) in (0, inputs.shape[0]):
            raise
    return method(_take(inputs, complete)), complete


def _complete_rows(inputs: Any) -> Positions:
    if hasattr(inputs, "toarray"):
        return np.flatnonzero(~np.isnan(inputs @ np.ones(inputs.shape[1])))
    missing = np.asarray(
        pd.isna(inputs if isinstance(inputs, pd.DataFrame) else np.asarray(inputs))
    )
    return np.flatnonzero(~(missing.any(axis=1) if missing.ndim > 1 else missing))


def _take(inputs: Any, rows: Positions) -> Any:
    return inputs.iloc[rows] if isinstance(inputs, pd.DataFrame) else inputs[rows]
