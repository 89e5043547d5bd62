"""`augment` for any model: on the training rows or new ones, in memory or streamed."""

import functools
from dataclasses import replace
from typing import Any

import pandas as pd

from broompy.frames.groups import check_key_names
from broompy.frames.partitions import as_partitions
from broompy.frames.sources import as_frame
from broompy.frames.tables import table, with_columns, with_modelled
from broompy.models.base import Model, Request
from broompy.models.binding import Binding, NewLevels


def augment_model(
    model: Model, request: Request, data: Any, newdata: Any, new_levels: NewLevels = "error"
) -> Any:
    """Add the model's columns to its model frame, to all of `data`, or to all of `newdata`."""
    if data is not None and newdata is not None:
        raise ValueError("Pass `data` for the training rows or `newdata` to predict, not both.")
    sample, keys = model.sample, model.sample.keys
    finish = functools.partial(with_modelled, levels=model.successes())
    if newdata is not None:
        return _on_new_rows(model, request, _ungrouped(newdata), new_levels, finish)
    predict = model.predictor(request)

    def added(binding: Binding) -> dict[str, Any]:
        columns = predict(binding)
        check_key_names(keys, columns)
        return columns

    def with_model_frame(binding: Binding) -> pd.DataFrame:
        leading = {}
        if keys is not None and binding.codes is not None:
            owners = binding.codes if binding.kept is None else binding.codes[binding.kept]
            leading = {name: key.array.take(owners) for name, key in keys.items()}
        return finish(table(leading | binding.model_columns() | added(binding), binding.index))

    if data is None:
        return sample.map(with_model_frame)
    return sample.augment(_ungrouped(data), added, finish)


def _on_new_rows(
    model: Model, request: Request, newdata: Any, new_levels: NewLevels, finish: Any
) -> Any:
    # As in broom, new rows get residuals from least squares only, if they have the response.
    partitions, with_response = as_partitions(newdata), model.is_least_squares
    bind = model.sample.new_rows(
        with_response=with_response, new_levels=new_levels, is_partition=partitions is not None
    )
    predictors = {
        flag: model.predictor(replace(request, residuals=flag)) for flag in {False, with_response}
    }

    def predicted(frame: pd.DataFrame) -> pd.DataFrame:
        binding = bind(frame)
        added = binding.on_all_rows(predictors[binding.has_response](binding))
        # Residuals left by an earlier `augment` don't belong to these predictions.
        fresh = frame.drop(columns=".resid") if ".resid" in frame.columns else frame
        return finish(with_columns(fresh, added))

    if partitions:
        return partitions.map(partitions.template.columns, predicted)
    return predicted(as_frame(newdata, argument="newdata"))


def _ungrouped(data: Any) -> Any:
    return data.obj if isinstance(data, pd.api.typing.DataFrameGroupBy) else data
