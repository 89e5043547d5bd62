"""A formula's left side: read as each model needs it, with the outcome that is a success."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from broompy.arguments import listing, plural
from broompy.conditions import DataWarning, collected_warnings, warn
from broompy.formula.design import Design, encode
from broompy.formula.model_frame import ModelFrame
from broompy.formula.syntax import Call, Name, walk
from broompy.formula.values import Labels, Matrix, Numbers, describe
from broompy.frames.align import at_rows
from broompy.frames.columns import unsorted_factor
from broompy.frames.levels import Levels, level_label, sort_key
from broompy.frames.tables import column
from broompy.frames.text_checks import check_numbers_as_text, check_spellings
from broompy.frames.typing import Booleans, Floats
from broompy.numerics.families import Binomial, Family, Gaussian, NegativeBinomial, Poisson
from broompy.numerics.tiles import multiply

PREDICTED = ".pred_class"

# Takes the prior weights, and returns the vectors `y`, `weights` and any extras.
ReadResponse = Callable[[Design, ModelFrame, Floats | None], dict[str, Any]]

ResponseKind = Literal["logical", "number", "text", "factor", "other"]

# A factor may set its first level against the rest, unless all but two are as rare as typos.
STRAY_SHARE = 0.04
_MOST_SOURCES, _FIRST_ROWS = 50, 1000


def numeric_response(design: Design, frame: ModelFrame, weights: Floats | None) -> dict[str, Any]:
    response = design.response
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
    value = frame.values[design.response.label]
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
    response = design.response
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
    response = design.response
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
    design, label = sample.design, sample.design.response.label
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
    name = design.response.label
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


class SeenOutcomes(NamedTuple):
    """What some rows show of the response. Those of partitions merge.

    `counts` has the rows at each level, if there are over two. A 0/1 response computed from one
    column has `sources`: that column's labels, each with whether it makes a success.
    """

    kind: ResponseKind
    counts: Counter[Any]
    sources: frozenset[tuple[str, bool]] | None

    @classmethod
    def of(cls, design: Design, frame: ModelFrame, y: Floats) -> "SeenOutcomes":
        value, counts = frame.values.get(design.response.label), Counter[Any]()
        kind: ResponseKind = "other"
        if isinstance(value, Labels):
            kind = "text" if value.is_text else "factor"
        elif isinstance(value, Numbers):
            kind = "logical" if value.logical else "number"
        if isinstance(value, Labels) and (levels := surplus_levels(design)):
            codes = frame.on_kept_rows(value.with_levels(levels).codes)
            counts.update(dict(zip(levels, np.bincount(codes).tolist(), strict=False)))
        return cls(kind, counts, _sources(design, frame, y))

    def merge(self, later: "SeenOutcomes") -> "SeenOutcomes":
        ours, theirs = self.sources, later.sources
        sources = None if ours is None or theirs is None else ours | theirs
        return SeenOutcomes(self.kind, self.counts + later.counts, sources)

    def successes(self, design: Design, only_logical: bool) -> dict[str, str]:
        """Map a two-valued response, and the one column that it reads, to a success's label."""
        response, labels = design.response, {}
        if response.label in design.levels:
            if len(levels := design.levels[response.label].levels) == 2:
                labels[response.column_name] = level_label(levels[1])
        elif self.kind == "logical" or (self.kind == "number" and not only_logical):
            labels[response.column_name] = "TRUE" if self.kind == "logical" else "1"
        if len(found := [label for label, is_success in self.sources or () if is_success]) == 1:
            labels[source_column(design)] = found[0]
        return labels

    def refuse_strays(self, design: Design) -> None:
        """A stray label that sorts first would become the failure, and every real one a success."""
        response, levels = design.response, surplus_levels(design)
        rare = dict(self.counts.most_common()[2:])
        with collected_warnings() as misspellings:
            check_spellings("", levels)
        are_few = sum(rare.values()) <= STRAY_SHARE * self.counts.total()
        if self.kind == "text" or misspellings or are_few:
            first, second = (level_label(level) for level in levels if level not in rare)
            strays = [f"{level_label(level)!r} in {plural(n, 'row')}" for level, n in rare.items()]
            raise response.error(
                f"A binomial response has two values, but besides {first!r} and {second!r}, "
                f"`{response.label}` has {listing(strays, form='{}')}. Correct those values or "
                "make them missing. If they are real outcomes, name the success, as in "
                f'`I({response.label} == "{second}")`, or use `multinom`.'
            )

    def check_source_spellings(self, design: Design) -> None:
        """`I(sex == "male")` takes "Male" and "." for failures."""
        if self.sources and reads_source_as_typed(design):
            labels = sorted({label for label, _ in self.sources}, key=sort_key)
            check_spellings(source_column(design), labels)


def surplus_levels(design: Design) -> Levels:
    """Return the response's levels, if it has over two and the model is not for many classes."""
    table = design.levels.get(design.response.label)
    return table.levels if table and len(table.levels) > 2 and not design.classifies else ()


def source_column(design: Design) -> str:
    """Return the column that the response is computed from, or "" unless there is just one."""
    response = design.response
    read = design.columns_of([response.label])
    return read[0] if len(read) == 1 and not isinstance(response.node, Name) else ""


def reads_source_as_typed(design: Design) -> bool:
    """Whether the response comes from one column, and no call like `tolower` may have tidied it."""
    calls = {node.function for node in walk(design.response.node) if isinstance(node, Call)}
    return bool(source_column(design)) and calls <= {"I"}


def _sources(design: Design, frame: ModelFrame, y: Floats) -> frozenset[tuple[str, bool]] | None:
    if design.classifies or not (name := source_column(design)):
        return None
    values, y = column(frame.scope.frame, name), frame.on_kept_rows(y)
    # The first rows rule out most measurements, which would be slow to code.
    for rows in (slice(_FIRST_ROWS), slice(None)):
        if not ((y[rows] == 0) | (y[rows] == 1)).all():
            return None
        labels = unsorted_factor(values.iloc[rows])
        if len(labels.levels) > _MOST_SOURCES:
            return None
    names = [*map(level_label, labels.levels), "(missing)"]
    cells = 2 * (at_rows(labels.codes, frame.kept).astype(np.intp) % len(names)) + (y == 1)
    return frozenset((names[c // 2], bool(c % 2)) for c in np.flatnonzero(np.bincount(cells)))
