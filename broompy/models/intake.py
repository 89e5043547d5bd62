"""From a model call's arguments to a sample, for every kind of data."""

from typing import Any

import pandas as pd
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from broompy.conditions import FormulaError
from broompy.formula.recipe import formula_and_data, make_recipe
from broompy.frames.groups import split_groupby
from broompy.frames.partitions import as_partitions
from broompy.frames.sources import as_frame
from broompy.models.responses import ReadResponse
from broompy.models.sample import MemorySample, Sample
from broompy.models.streaming import StreamedSample


def make_sample(first: Any, second: Any, read_response: ReadResponse, **options: Any) -> Sample:
    """`first` and `second` are the formula and the data. `options` go to `make_recipe`."""
    formula, data = formula_and_data(first, second)
    partitions, groups = as_partitions(data), None
    if partitions:
        frame, keys = partitions.template, partitions.keys
        for name in ("weights", "offset"):
            if not isinstance(options.get(name), str | None):
                raise TypeError(f"On partitioned data, `{name}` must be a column name, not values.")
    elif isinstance(data, DataFrameGroupBy | SeriesGroupBy):
        frame, groups = split_groupby(data)
        keys = tuple(groups.keys.columns)
        # Selecting columns after `groupby` leaves out the keys, which `newdata` is checked by.
        if left_out := [key for key in keys if key in data.obj and key not in frame]:
            frame = pd.concat([frame, data.obj[left_out]], axis=1)
    else:
        frame, keys = as_frame(data), ()
    if isinstance(frame.columns, pd.MultiIndex):
        raise ValueError(
            "The data's columns have several levels, which a formula can't name. Flatten them: "
            '`df.columns = ["_".join(parts) for parts in df.columns]`.'
        )
    recipe, supplied = make_recipe(formula, frame, keys=keys, **options)
    if not recipe.terms.has_response:
        raise FormulaError(f"The formula `{formula[:80]}` needs a response on the left of `~`.")
    if partitions:
        return StreamedSample.learn(recipe, partitions, read_response)
    return MemorySample.learn(recipe, supplied, frame, groups, read_response)
