"""What every fitter does first and last: from its arguments to a sample, and a model to a fit."""

from collections.abc import Mapping
from typing import Any, TypedDict

import pandas as pd
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from broompy.conditions import FormulaError
from broompy.formula import Contrast
from broompy.formula.model_frame import formula_and_data, make_recipe
from broompy.frames.groups import split_groupby
from broompy.frames.partitions import Partitions, as_partitions
from broompy.frames.tables import as_frame
from broompy.frames.typing import ColumnLike
from broompy.models.base import Model
from broompy.models.fit import Fit
from broompy.models.many import FitCollection
from broompy.models.responses import ReadResponse
from broompy.models.sample import GroupedFrame, MemorySample, Sample
from broompy.models.streaming import StreamedSample
from broompy.models.verbs import Fitter


class SampleOptions(TypedDict, total=False):
    """The arguments that every fitter shares. `lm` describes them."""

    weights: str | ColumnLike | None
    offset: str | ColumnLike | None
    subset: str | ColumnLike | None
    contrasts: Mapping[str, Contrast] | None
    env: Mapping[str, object] | None


def read_data(first: Any, second: Any) -> tuple[str, pd.DataFrame | GroupedFrame | Partitions]:
    """Take a formula and data of any kind, in either order."""
    formula, data = formula_and_data(first, second)
    if isinstance(data, pd.DataFrame | GroupedFrame | Partitions):
        return formula, data
    if isinstance(data, DataFrameGroupBy | SeriesGroupBy):
        frame, groups = split_groupby(data)
        # Selecting columns after `groupby` leaves out the keys, which `newdata` is checked by.
        if left_out := [key for key in groups.keys if key in data.obj and key not in frame]:
            frame = pd.concat([frame, data.obj[left_out]], axis=1)
        return formula, GroupedFrame(frame, groups)
    return formula, as_partitions(data) or as_frame(data)


def make_sample(
    first: Any, second: Any, read_response: ReadResponse, may_guess: bool = False, **options: Any
) -> Sample:
    """`first` and `second` are the formula and the data. `options` go to `make_recipe`.

    A fitter that `may_guess` the levels of partitioned data must handle `WrongGuess`.
    """
    formula, data = read_data(first, second)
    if isinstance(data, Partitions):
        frame, groups, keys = data.template, None, data.keys
        for name in ("weights", "offset", "subset"):
            if not isinstance(options.get(name), str | None):
                raise TypeError(
                    f"On partitioned data, `{name}` must be a column name or an expression, "
                    "not values."
                )
    else:
        frame, groups = data if isinstance(data, GroupedFrame) else (data, None)
        keys = () if groups is None else tuple(groups.keys.columns)
    if isinstance(frame.columns, pd.MultiIndex):
        raise ValueError(
            "The data's columns have several levels, which a formula can't name. Flatten them: "
            '`df.columns = ["_".join(parts) for parts in df.columns]`.'
        )
    recipe, supplied = make_recipe(formula, frame, keys=keys, **options)
    if not recipe.terms.has_response:
        raise FormulaError(f"The formula `{formula[:80]}` needs a response on the left of `~`.")
    if isinstance(data, Partitions):
        return StreamedSample.learn(recipe, data, read_response, may_guess)
    return MemorySample.learn(recipe, supplied, frame, groups, read_response)


def finish(
    model: Model, fit_class: type[Fit[Any]], fitter: Fitter, many: Any = FitCollection
) -> Any:
    """Give the warnings, and return one fit or a collection of them."""
    model.sample.report()
    model.report()
    if model.sample.keys is None:
        return fit_class(model, fitter)
    return many(model, fitter, _fit_class=fit_class)
