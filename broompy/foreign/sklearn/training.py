"""Find an unsupervised fit's training rows in `data`, which may hold them on another scale."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations, islice
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from broompy.foreign.sklearn.features import earlier_steps, gaps_in, inputs_for, take, within
from broompy.frames.align import TrainingRows
from broompy.frames.typing import Floats, Integers

T = TypeVar("T")
# The search among a frame's columns tries this many sets at most, and reads this many rows in all.
_MOST_SETS, _MOST_ROWS = 200, 1_000_000


def spare_numbers(x: Any, frame: pd.DataFrame) -> pd.DataFrame | None:
    """Return the numeric columns, if a model without names could have had some of them."""
    first = [*earlier_steps(x), x][0]
    count = getattr(first, "n_features_in_", frame.shape[1])
    if hasattr(first, "feature_names_in_") or count == frame.shape[1]:
        return None
    numbers = frame.select_dtypes(["number", "bool"])
    return numbers if numbers.shape[1] >= count else None


def in_some_columns(x: Any, frame: pd.DataFrame, find: Callable[[pd.DataFrame], T]) -> T:
    """Call `find`, which refuses all but the training data, on each set of columns that may be it.

    A scaler hands on an array, so the model often knows no names to pick its columns by.
    """
    if (numbers := spare_numbers(x, frame)) is not None:
        sets = combinations(range(numbers.shape[1]), [*earlier_steps(x), x][0].n_features_in_)
        for chosen in islice(sets, min(_MOST_SETS, _MOST_ROWS // (len(frame) + 1) + 1)):
            with suppress(ValueError):
                return find(numbers.iloc[:, list(chosen)].astype(float))
    return find(frame)


def samples_in(x: Any, frame: pd.DataFrame) -> Iterator[tuple[Any, Integers | None]]:
    """Yield the inputs and rows that a fit may have had: after a `dropna` of them, or of all."""
    inputs, rows = inputs_for(x, frame)
    gaps = gaps_in(inputs)
    complete = np.flatnonzero(~gaps.any(axis=1)) if gaps.any() else None
    inputs, rows = take(inputs, complete), within(rows, complete)
    yield inputs, rows
    whole = take(~gaps_in(frame).any(axis=1), rows)
    if not whole.all():
        yield take(inputs, np.flatnonzero(whole)), within(rows, np.flatnonzero(whole))


def sample_of_size(
    x: Any, frame: pd.DataFrame, size: int, *, can_predict: bool = True
) -> tuple[Any, Integers | None]:
    """Return the inputs and the rows of a fit that was given `size` rows."""
    for inputs, rows in samples_in(x, frame):
        if inputs.shape[0] == size:
            return inputs, rows
    raise TrainingRows(size, can_predict=can_predict).refusal(
        f"has {inputs.shape[0]:,} complete rows but the model was given {size:,}"
    )


def sample_with_means(
    x: Any, frame: pd.DataFrame, means: Floats, *, can_predict: bool = True
) -> tuple[Any, Integers | None]:
    """Return the inputs and the rows of a fit that kept their means."""

    def find(columns: pd.DataFrame) -> tuple[Any, Integers | None]:
        for inputs, rows in samples_in(x, columns):
            if has_means(inputs, means):
                return inputs, rows
        raise other_values(can_predict)

    return in_some_columns(x, frame, find)


def has_means(inputs: Any, means: Floats) -> bool:
    """Whether the columns have these means, to the precision in which they were computed."""
    if not inputs.shape[0]:
        return False
    matrix = inputs if hasattr(inputs, "toarray") else np.asarray(inputs, dtype=float)
    size = np.asarray(abs(matrix[:1000]).mean(axis=0)).ravel() + np.abs(means)
    found = np.ones(matrix.shape[0]) @ matrix / matrix.shape[0]
    return bool((np.abs(found - means) <= tolerance(means) * np.where(size, size, 1)).all())


def tolerance(learned: Floats) -> float:
    """How closely a sum over the rows repeats. In single precision, errors pile up."""
    return 1e-2 if learned.dtype == np.float32 else 1e-7


def rescalings(x: Any, inputs: Any) -> Iterator[Any]:
    """Yield the inputs as `StandardScaler`, pandas' `std` and `MinMaxScaler` would scale them."""
    if earlier_steps(x) or hasattr(inputs, "toarray"):
        return
    matrix = np.asarray(inputs, dtype=float)
    mean = matrix.mean(axis=0)
    for centre, spread in (
        (mean, matrix.std(axis=0)),
        (mean, matrix.std(axis=0, ddof=1)),
        (matrix.min(axis=0), np.ptp(matrix, axis=0)),
    ):
        scaled = (matrix - centre) / np.where(spread, spread, 1)
        is_frame = isinstance(inputs, pd.DataFrame)
        yield pd.DataFrame(scaled, columns=inputs.columns) if is_frame else scaled


def other_values(can_predict: bool) -> ValueError:
    """Say that `data` has the right columns, but not the values that the model saw."""
    error = TrainingRows(0, can_predict=can_predict).refusal(
        "holds other values than the model was fitted on"
    )
    return ValueError(f"{error} If you transformed the columns first, pass them as transformed.")
