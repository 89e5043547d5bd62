"""`augment` for `lm` and `glm`: on the training rows or new ones, in memory or streamed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from broompy.arguments import strict
from broompy.frames.groups import check_key_names
from broompy.frames.partitions import as_partitions
from broompy.frames.sources import as_frame
from broompy.frames.tables import table, with_columns
from broompy.generics import augment
from broompy.models.batch import Request
from broompy.models.binding import Binding
from broompy.models.collections import FitCollection
from broompy.models.fits import Fit
from broompy.models.generalized import GeneralizedBatch
from broompy.models.linear import LinearBatch
from broompy.models.sample import MemorySample, Sample
from broompy.models.streaming import StreamedSample

Predict = Callable[[Binding], dict[str, Any]]


@augment.register(Fit)
@augment.register(FitCollection)
@strict
def augment_regression(
    x: Fit[Any] | FitCollection,
    data: Any = None,
    newdata: Any = None,
    *,
    se_fit: bool = False,
    interval: str | None = None,
    conf_level: float = 0.95,
    type_predict: str | None = None,
    type_residuals: str | None = None,
) -> Any:
    """One row per observation, in the order and with the index of the data."""
    batch, is_linear = x.batch, isinstance(x.batch, LinearBatch)
    has_one_scale = not isinstance(batch, GeneralizedBatch)
    if has_one_scale and (type_residuals or type_predict not in (None, "response")):
        raise TypeError("`type_predict` and `type_residuals` choose scales that only a GLM has.")
    scales = type_predict or "link", type_residuals or "deviance"
    request = Request(newdata is None, True, se_fit, interval, conf_level, *scales)
    if newdata is None:
        return augment_training(batch.sample, batch.predictor(request), data)
    # As in broom, new rows get residuals from a linear model only, if they have the response.
    predictors = {
        flag: batch.predictor(replace(request, residuals=flag)) for flag in {False, is_linear}
    }
    return augment_new(
        batch.sample, lambda b: predictors[b.has_response](b), data, newdata, is_linear
    )


def augment_training(sample: Sample, predict: Predict, data: Any) -> Any:
    """Add `predict`'s columns to the model frame, or to all rows and columns of `data`."""
    keys = sample.keys

    def added(binding: Binding) -> dict[str, Any]:
        columns = predict(binding)
        check_key_names(keys, columns)
        return columns

    def with_model_frame(binding: Binding) -> pd.DataFrame:
        leading = {}
        if keys is not None and binding.codes is not None:
            owners = binding.codes if binding.kept is None else binding.codes[binding.kept]
            leading = {name: key.array.take(owners) for name, key in keys.items()}
        return table(leading | binding.model_columns() | added(binding), binding.index)

    if data is None:
        return sample.map(with_model_frame)
    if isinstance(sample, StreamedSample):
        return sample.map(lambda b: with_columns(b.frame, b.on_all_rows(added(b))), data)
    assert isinstance(sample, MemorySample)
    frame, binding = as_frame(_ungrouped(data)), sample.binding
    is_whole = sample.locate(frame)
    return with_columns(frame, binding.on_all_rows(added(binding)) if is_whole else added(binding))


def augment_new(
    sample: Sample, predict: Predict, data: Any, newdata: Any, with_response: bool = False
) -> Any:
    """Add `predict`'s columns to every row of `newdata`."""
    if data is not None:
        raise ValueError("Pass `data` for the training rows or `newdata` to predict, not both.")
    if not sample.keys_are_columns:
        raise ValueError(
            "The groups' keys were computed, so `newdata` doesn't say which model a row takes. "
            "`assign` the key as a column, and group by its name."
        )
    partitions = as_partitions(newdata)
    binder = replace(sample.binder, for_partitions=partitions is not None)

    def predicted(frame: pd.DataFrame) -> pd.DataFrame:
        binding = binder.new(frame, with_response)
        # Residuals left by an earlier `augment` don't belong to these predictions.
        fresh = frame.drop(columns=".resid") if ".resid" in frame.columns else frame
        return with_columns(fresh, binding.on_all_rows(predict(binding)))

    if partitions:
        return partitions.map(partitions.template.columns, predicted)
    return predicted(as_frame(_ungrouped(newdata), argument="newdata"))


def _ungrouped(data: Any) -> Any:
    return data.obj if isinstance(data, pd.api.typing.DataFrameGroupBy) else data
