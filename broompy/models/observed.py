"""What no verb gives: a fit's untransformed predictors, and its response as it was modelled."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import pandas as pd

from broompy.dispatch import by_name, generic
from broompy.frames.align import at_rows
from broompy.frames.typing import Floats
from broompy.models.base import Model
from broompy.models.responses import describe_success
from broompy.models.verbs import Fitted, model_of

_FEW_VALUES = 20


@dataclass(frozen=True)
class ObservedRows:
    """The rows that a fit used. `frame` has any group keys and all that prediction needs.

    `factors` are the predictors whose values the formula reads as levels. `conditions` are columns
    that a prediction may do without.
    """

    frame: pd.DataFrame
    predictors: Sequence[Hashable]
    factors: Sequence[Hashable]
    response: Floats
    response_name: str
    weights: Floats | None = None
    conditions: Sequence[Hashable] = ()


@generic
def observed_rows(x: object, purpose: str) -> ObservedRows:
    """Return the rows of a fit of ours, or of another library's regression."""
    if method := by_name(observed_rows, x):
        return method(x)
    if not isinstance(x, Fitted):
        raise TypeError(
            f"`{purpose}` needs a fitted regression, not {type(x).__name__}. For another model, "
            "pass the frame that `augment` returns and name its columns."
        )
    model = model_of(x, purpose)
    binding, design = model.sample.in_memory(f"`{purpose}`"), model.design
    frame = binding.used([*model.inputs, *design.columns_of(design.offsets), *model.conditions])
    if model.sample.keys is not None:
        owners = at_rows(binding.codes, binding.kept)
        for name, key in model.sample.keys.items():
            frame[name] = key.array.take(owners)
    name = describe_success(model.design) or design.response.column_name
    if binding.vector("trials") is not None:
        name = f"Proportion of {name.removeprefix('cbind(').split(',')[0]}"
    return ObservedRows(
        frame,
        list(model.inputs),
        _read_as_levels(model, frame),
        binding.vector("y"),
        name,
        binding.vector("weights"),
        model.conditions,
    )


def _read_as_levels(model: Model, frame: pd.DataFrame) -> list[str]:
    """A measurement that is cut has far more values than levels."""
    design, factors = model.design, []
    for variable in design.levels.keys() & design.predictors:
        most = max(len(design.levels[variable].levels), _FEW_VALUES)
        read = design.columns_of([variable])
        factors += [name for name in read if model.inputs[name] and frame[name].nunique() <= most]
    return factors
