"""Find an unsupervised fit's training rows in `data`, which may hold them on another scale."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import combinations, islice
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from broompy.foreign.sklearn.features import (
    dense,
    earlier_steps,
    first_step,
    gaps_in,
    inputs_for,
    take,
    without_gaps,
)
from broompy.frames.align import TrainingRows
from broompy.frames.typing import Floats, Integers

T = TypeVar("T")
# The search among a frame's columns tries this many sets at most, and reads this many rows in all.
_MOST_SETS, _MOST_ROWS = 200, 1_000_000
_QUARTILES = np.linspace(0, 1, 5)


def spare_numbers(x: Any, frame: pd.DataFrame) -> pd.DataFrame | None:
    """Return the numeric columns, if a model without names could have had some of them."""
    first = first_step(x)
    count = getattr(first, "n_features_in_", frame.shape[1])
    if hasattr(first, "feature_names_in_") or count == frame.shape[1]:
        return None
    numbers = frame.select_dtypes(["number", "bool"])
    return numbers if numbers.shape[1] >= count else None


def column_sets(x: Any, frame: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield each choice among the spare numbers that may be the training data.

    A scaler hands on an array, so the model often knows no names to pick its columns by.
    """
    if (numbers := spare_numbers(x, frame)) is None:
        return
    sets = combinations(range(numbers.shape[1]), first_step(x).n_features_in_)
    is_gappy = gaps_in(frame).any(axis=1)
    for chosen in islice(sets, min(_MOST_SETS, _MOST_ROWS // (len(frame) + 1) + 1)):
        yield (columns := numbers.iloc[:, list(chosen)].astype(float))
        if is_gappy.any():  # The fit may have followed a `dropna` of the whole frame.
            columns = columns.copy()
            columns.loc[is_gappy] = np.nan
            yield columns


def in_some_columns(x: Any, frame: pd.DataFrame, find: Callable[[pd.DataFrame], T]) -> T:
    """Call `find`, which refuses all but the training data, on each frame that may be it."""
    for columns in column_sets(x, frame):
        with suppress(ValueError):
            return find(columns)
    return find(frame)


def samples_in(x: Any, frame: pd.DataFrame) -> Iterator[tuple[Any, Integers | None]]:
    """Yield the inputs and rows that a fit may have had: after a `dropna` of them, or of all."""
    inputs, rows = inputs_for(x, frame)
    inputs, rows = without_gaps(inputs, rows, gaps_in(inputs))
    yield inputs, rows
    if (gaps := take(gaps_in(frame), rows)).any():
        yield without_gaps(inputs, rows, gaps)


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


def sample_with_moments(
    x: Any,
    frame: pd.DataFrame,
    means: Floats,
    variance: float,
    is_as_fitted: Callable[[Any], bool],
    *,
    slack: float = 0,
    can_predict: bool = True,
) -> tuple[Any, Integers | None]:
    """Return the inputs, on the fit's scale, and the rows of a fit that kept their moments.

    `variance` is summed over the columns, with n for a divisor, and known to within `slack`. Any
    standardised columns have the same moments, so `is_as_fitted` must confirm those that we chose
    or scaled ourselves.
    """
    rtol = tolerance(means)
    is_centred = np.abs(means).max() <= rtol * np.sqrt(variance)

    def find(columns: pd.DataFrame) -> tuple[Any, Integers | None]:
        for inputs, rows in samples_in(x, columns):
            for scaled in rescalings(x, inputs) if inputs.shape[0] else ():
                is_guess = scaled is not inputs or columns is not frame
                if not _has_means(scaled, means):
                    continue
                if scaled is inputs and not is_centred:  # Such means are proof enough.
                    return scaled, rows
                near = slack + (min(10 * rtol, 1e-4) if is_guess else max(rtol, 1e-4))
                has_variance = np.isclose(total_variance(scaled), variance, rtol=near, atol=0)
                if has_variance and (not is_guess or is_as_fitted(scaled)):
                    return scaled, rows
        raise other_values(can_predict)

    return in_some_columns(x, frame, find)


def total_variance(inputs: Any) -> float:
    """Sum the columns' variances, with n for a divisor."""
    return float(np.asarray(dense(inputs), dtype=float).var(axis=0).sum())


def _has_means(inputs: Any, means: Floats) -> bool:
    """Whether the columns have these means, to the precision in which they were computed."""
    matrix = inputs if hasattr(inputs, "toarray") else np.asarray(inputs, dtype=float)
    size = np.asarray(abs(matrix[:1000]).mean(axis=0)).ravel() + np.abs(means)
    found = np.ones(matrix.shape[0]) @ matrix / matrix.shape[0]
    return bool((np.abs(found - means) <= tolerance(means) * np.where(size, size, 1)).all())


def tolerance(learned: Floats) -> float:
    """How closely a sum over the rows repeats. In single precision, errors pile up."""
    return 1e-2 if learned.dtype == np.float32 else 1e-7


def rescalings(x: Any, inputs: Any) -> Iterator[Any]:
    """Yield the inputs as they are, and then as pandas or scikit-learn would scale them."""
    yield inputs
    if earlier_steps(x) or hasattr(inputs, "toarray"):
        return
    matrix = np.asarray(inputs, dtype=float)
    mean, (least, low, median, high, most) = matrix.mean(0), np.quantile(matrix, _QUARTILES, 0)
    for centre, spread in (
        (mean, matrix.std(axis=0)),
        (mean, matrix.std(axis=0, ddof=1)),
        (least, most - least),
        (median, high - low),
        (mean, 1),
    ):
        scaled = (matrix - centre) / np.where(spread, spread, 1)
        is_frame = isinstance(inputs, pd.DataFrame)
        yield pd.DataFrame(scaled, columns=inputs.columns) if is_frame else scaled


def other_values(
    can_predict: bool, difference: str = "holds other values than the model was fitted on"
) -> ValueError:
    """Say that `data` has the right columns, but not the values that the model saw."""
    error = TrainingRows(0, can_predict=can_predict).refusal(difference)
    return ValueError(f"{error} If you transformed the columns first, pass them as transformed.")
