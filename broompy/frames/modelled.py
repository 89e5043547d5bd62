"""Which outcome a frame's `.fitted` is about. It travels with the frame, in `attrs`."""

from collections.abc import Mapping

import pandas as pd

# Parquet files store `attrs` as JSON, so the levels are kept as their labels.
KEY = "broompy.modelled"


def with_modelled(frame: pd.DataFrame, levels: Mapping[str, str]) -> pd.DataFrame:
    """Note, on a frame of our own making, the level of each column that `.fitted` rises with."""
    frame.attrs.pop(KEY, None)
    if levels:
        frame.attrs[KEY] = dict(levels)
    return frame


def modelled_levels(frame: pd.DataFrame | pd.Series) -> Mapping[str, str]:
    """Return what `with_modelled` noted, which a frame hands on to its columns."""
    return frame.attrs.get(KEY, {})
