"""Line up another library's numbers with the rows of the caller's frame."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from broompy.frames.columns import as_numbers, kind_of
from broompy.frames.sources import as_frame
from broompy.frames.tables import with_columns

Rows = NDArray[np.intp] | NDArray[np.bool_]


def given_frame(x: object, data: Any, newdata: Any = None) -> pd.DataFrame:
    """Return the one frame passed to `augment`, for a model that keeps no data of its own."""
    if data is None and newdata is None:
        raise ValueError(
            f"A {type(x).__name__} doesn't keep the frame it was fitted on. Pass it as `data=`."
        )
    if data is not None and newdata is not None:
        raise ValueError("Pass `data` or `newdata`, not both.")
    given, argument = (data, "data") if newdata is None else (newdata, "newdata")
    if isinstance(given, np.ndarray) and given.ndim == 2:
        return pd.DataFrame(given, columns=[f"x{i}" for i in range(given.shape[1])], copy=True)
    return as_frame(given, argument=argument)


def spread(values: ArrayLike, rows: Rows, length: int) -> NDArray[Any]:
    """Place `values` at `rows` of a new array, which is missing elsewhere."""
    values = np.asarray(values)
    dtype = values.dtype if values.dtype.kind == "f" or len(values) == length else object
    result = np.empty((length, *values.shape[1:]), dtype)
    if len(values) < length:
        result[:] = np.nan
    result[rows] = values
    return result


def augmented(frame: pd.DataFrame, rows: Rows, added: Mapping[str, ArrayLike]) -> pd.DataFrame:
    """Add columns that have values only at `rows`."""
    return with_columns(frame, {name: spread(v, rows, len(frame)) for name, v in added.items()})


def other_data(difference: str, *, can_predict: bool = True) -> ValueError:
    """Say that `data` is not what the model was fitted on."""
    return ValueError(
        f"`data` is not the frame that the model was fitted on: {difference}. Pass the original "
        f"frame{', or use `newdata=` to predict' if can_predict else ''}."
    )


def differing_column(frame: pd.DataFrame, rows: Rows, used: pd.DataFrame) -> str | None:
    """Name a numeric column whose values at `rows` are not those that the model `used`."""
    for name in used.columns.intersection(frame.columns):
        if kind_of(frame[name]) == kind_of(used[name]) == "number":
            ours, theirs = as_numbers(frame[name], name)[rows], as_numbers(used[name], name)
            if not np.allclose(ours, theirs, rtol=1e-7, atol=0, equal_nan=True):
                return str(name)
    return None


def check_levels(spec: Any, frame: pd.DataFrame) -> None:
    """Refuse a level that a formulaic `spec` has never seen, and would code as the baseline."""
    for code, (_, state) in spec.encoder_state.items():
        name = code.removeprefix("C(").removesuffix(")").partition(",")[0]
        if "categories" in state and name in frame.columns:
            unseen = frame[name][~frame[name].isin(state["categories"])].dropna()
            if len(unseen):
                raise ValueError(f"`{name}` has the level `{unseen.iloc[0]}`, unseen in the fit.")
