"""Data that is read a partition at a time: Arrow datasets and Dask frames.

pyarrow and Dask do the reading and the scheduling. This package gives them one interface, and
makes sure that every pass sees the same, whole data.
"""

import sys
from typing import Any

from broompy.frames.partitions.base import Partitions
from broompy.frames.partitions.in_arrow import ArrowPartitions
from broompy.frames.partitions.in_dask import DaskPartitions

__all__ = ["Partitions", "as_partitions"]


def as_partitions(data: Any) -> Partitions | None:
    """Wrap a dataset, a Dask frame or a Dask groupby. Return None for data in memory."""
    datasets = sys.modules.get("pyarrow.dataset")
    if datasets and isinstance(data, datasets.Dataset):
        return ArrowPartitions(data)
    if type(data).__module__.startswith("dask"):
        if type(data).__name__ == "GroupBy":
            return DaskPartitions(data.obj, data)
        if hasattr(data, "columns") and hasattr(data, "to_delayed"):
            return DaskPartitions(data)
    return None
