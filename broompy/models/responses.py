"""Read a formula's left side as each kind of model needs it."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing
from broompy.conditions import DataWarning, warn
from broompy.formula.design import Design
from broompy.formula.matrix import encode
from broompy.formula.model_frame import ModelFrame
from broompy.formula.values import Labels, Matrix, describe
from broompy.frames.levels import level_label
from broompy.frames.text_checks import check_numbers_as_text
from broompy.frames.typing import Booleans, Floats
from broompy.numerics.families import Binomial, Family, Gaussian, NegativeBinomial, Poisson
from broompy.numerics.tiles import multiply

PREDICTED = ".pred_class"

# Takes the prior weights, and returns the vectors `y`, `weights` and any extras.
ReadResponse = Callable[[Design, ModelFrame, Floats | None], dict[str, Any]]


def numeric_response(design: Design, frame: ModelFrame, weights: Floats | None) -> dict[str, Any]:
    response = design.recipe.response
    value = frame.values[response.label]
    if isinstance(value, Matrix):
        raise response.error(
            "The response must be one column. Fit each in turn, or for successes and failures "
            'use `glm` with `family="binomial"`.'
        )
    if isinstance(value, Labels):
        if value.is_text:
            check_numbers_as_text(response.label, value.levels, most=0, error=response.error)
        raise response.error(
            f"The response `{response.label}` must be numeric, not {describe(value)}. For two "
            'classes use `glm` with `family="binomial"`, and for more use `multinom`.'
        )
    return {"y": value.values, "weights": weights}


def column_response(
    position: int, design: Design, frame: ModelFrame, weights: Floats | None
) -> dict[str, Any]:
    """Read a numeric response, or one column of several."""
    value = frame.values[design.recipe.response.label]
    if isinstance(value, Matrix):
        return {"y": value.values[position], "weights": weights}
    return numeric_response(design, frame, weights)


def family_response(
    family: Family, design: Design, frame: ModelFrame, weights: Floats | None
) -> dict[str, Any]:
    if isinstance(family, Binomial):
        vectors = _binomial_response(design, frame, weights)
        if family.name == "binomial":
            successes = multiply(vectors["y"], vectors.get("trials", vectors["weights"]))
            way_out = 'A proportion needs its trials as `weights=`; else use "quasibinomial".'
            _warn_of_fractions(frame, successes, "numbers of successes", way_out)
        return vectors
    vectors = numeric_response(design, frame, weights)
    y = vectors["y"]
    if isinstance(family, Poisson | NegativeBinomial):
        _refuse(
            frame, y, y < 0, f"can't be negative in a {family.name} model", "It must be a count."
        )
        if family.name == "poisson":
            _warn_of_fractions(frame, y, "counts", 'AIC is infinite; use "quasipoisson".')
    elif not isinstance(family, Gaussian):
        way_out = 'Drop those rows, or use `family="quasipoisson"`, which allows zeros.'
        _refuse(frame, y, y <= 0, f"must be positive in a {family.name} model", way_out)
    return vectors


def _binomial_response(design: Design, frame: ModelFrame, weights: Floats | None) -> dict[str, Any]:
    response = design.recipe.response
    name, value = response.label, frame.values[response.label]
    if isinstance(value, Labels):
        return {"y": _any_but_first_level(design, frame, value), "weights": weights}
    if isinstance(value, Matrix):
        if len(value.values) != 2:
            raise response.error(
                "A binomial response has two columns: `cbind(successes, failures)`."
            )
        fewest = value.values.min(axis=0)
        way_out = "The columns are successes and failures, not successes and trials."
        _refuse(frame, fewest, fewest < 0, "can't have negative counts", way_out)
        trials = value.values.sum(axis=0)
        y = value.values[0] / np.where(trials > 0, trials, 1)
        return {"y": y, "weights": multiply(weights, trials), "trials": trials}
    y = value.values if weights is None else np.where(weights == 0, 0, value.values)
    if (outside := (y < 0) | (y > 1)).any():
        way_out = "For counts write `cbind(successes, failures)`; for classes, `factor(y)`."
        if set(np.unique(frame.on_kept_rows(y))) <= {1, 2}:
            way_out = f"It is coded 1/2: write `I({name} == 2)` or `factor({name})` to model 2."
        _refuse(frame, y, outside, "must be between 0 and 1 in a binomial model", way_out)
    return {"y": y, "weights": weights}


def _any_but_first_level(design: Design, frame: ModelFrame, value: Labels) -> Floats:
    response = design.recipe.response
    table, groups = design.levels[response.label], frame.scope.groups
    if len(table.levels) == 1 and groups is None:
        raise response.error(
            f"The response has only the level {listing(table.levels)} in the complete rows, "
            "and a binomial model needs both outcomes."
        )
    ranks = encode(design, frame, response.label)
    if groups is not None and (table.counts == 1).any():
        # A group that has only successes must not count them as its first level.
        overall = value.with_levels(table.levels).codes
        ranks = np.where(table.counts[groups] == 1, overall, ranks)
    return (ranks > 0).astype(float)


def success_labels(sample: Any, only_logical: bool = False) -> dict[str, str]:
    """Return the label of a success for each column that `.fitted` may be scored against."""
    return sample.outcomes.successes(sample.design, only_logical)


def with_classes(sample: Any, means: Callable[[Any], dict[str, Any]]) -> Any:
    """Turn a function that predicts a success's chance into one that predicts both classes."""
    design, label = sample.design, sample.design.recipe.response.label
    if label not in design.levels:
        classes = pd.array([False, True] if sample.outcomes.kind == "logical" else [0, 1])
    elif len(levels := design.levels[label].levels) == 2:
        classes = pd.Categorical(levels, levels)
    else:
        raise ValueError(
            f"`{label}` has {len(levels)} levels, and the model only sets the first against the "
            'rest. Use `type_predict="response"`, or `multinom`.'
        )
    failure, success = probability_names(classes)

    def predict(binding: Any) -> dict[str, Any]:
        chance = means(binding)[".fitted"]
        predicted = classes.take(np.where(np.isnan(chance), -1, chance >= 0.5), allow_fill=True)
        return {PREDICTED: predicted, failure: 1 - chance, success: chance}

    return predict


def probability_names(classes: Iterable[object]) -> list[str]:
    names = [f".pred_{level_label(level)}" for level in classes]
    if PREDICTED in names:
        raise ValueError(f"A class called `class` clashes with `{PREDICTED}`. Rename that level.")
    return names


def describe_success(design: Design) -> str:
    """Say which outcome a binomial model gives the probability of, if the response has levels."""
    name = design.recipe.response.label
    if name not in design.levels or not design.levels[name].levels:
        return ""
    first, *others = map(level_label, design.levels[name].levels)
    return f"P({name} = {others[0]})" if len(others) == 1 else f"P({name} is not {first})"


def _warn_of_fractions(frame: ModelFrame, counts: Floats, what: str, way_out: str) -> None:
    whole = np.rint(counts)
    if (whole != counts).any() and frame.on_kept_rows(np.abs(counts - whole) > 1e-3).any():
        label = frame.recipe.response.label
        warn(f"The response `{label}` gives {what} that aren't whole. {way_out}", DataWarning)


def _refuse(frame: ModelFrame, values: Floats, bad: Booleans, rule: str, way_out: str) -> None:
    if (bad := frame.on_kept_rows(bad)).any():
        response = frame.recipe.response
        examples = listing(np.unique(frame.on_kept_rows(values)[bad])[:3], form="{:g}")
        raise response.error(
            f"The response `{response.label}` {rule}, but has {examples}. {way_out}"
        )
