"""Turn a pandas groupby into one integer code per row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.typing import DataFrameGroupBy

from broompy.arguments import listing
from broompy.frames.tables import table


@dataclass(frozen=True)
class Groups:
    """`keys` has a row per group, in the groupby's order, and a column per key.

    `codes` gives each data row's position in `keys`, or -1 if its key was dropped as missing.
    """

    codes: NDArray[np.intp]
    keys: pd.DataFrame

    def __len__(self) -> int:
        return len(self.keys)


def split_groupby(grouped: DataFrameGroupBy) -> tuple[pd.DataFrame, Groups]:
    """Return the whole frame and its groups, honouring `sort`, `dropna` and `observed`."""
    grouper = grouped._grouper
    return grouped.obj, Groups(grouper.ids, grouper.result_index.to_frame(index=False))


def with_keys(
    keys: pd.DataFrame, owners: NDArray[np.intp], columns: Mapping[str, Any]
) -> pd.DataFrame:
    """Make a table whose row `i` starts with the keys of group `owners[i]`."""
    if clashing := [name for name in keys.columns if name in columns]:
        raise ValueError(
            f"The group key {listing(clashing)} has the name of an output column. "
            "Rename it before grouping."
        )
    return table({**{name: key.array.take(owners) for name, key in keys.items()}, **columns})


def name_groups(keys: pd.DataFrame, chosen: NDArray[np.intp]) -> str:
    """Name some groups for a message, as in "g=a, g=b and 3 more"."""
    named = [
        ", ".join(f"{name}={value}" for name, value in zip(keys.columns, key, strict=True))
        for key in keys.iloc[chosen[:5]].itertuples(index=False)
    ]
    return listing([*named, *chosen[5:]], form="({})")
