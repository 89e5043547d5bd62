"""The rows of a statsmodels model, as a sample for our own core."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from broompy.foreign.statsmodels.adopted.design import AdoptedDesign, marked_levels
from broompy.foreign.statsmodels.adopted.new_rows import NewRows, checked_inputs
from broompy.foreign.statsmodels.adopted.observations import Observations
from broompy.foreign.term_names import factor_column
from broompy.formula.design import Design
from broompy.formula.learning import Scope
from broompy.formula.model_frame import OFFSET, ModelFrame
from broompy.formula.values import Numbers
from broompy.frames.align import at_rows, augmented
from broompy.frames.columns import unsorted_factor
from broompy.frames.tables import as_frame, column, table
from broompy.frames.typing import Floats, Integers
from broompy.models.binding import Binding, NewLevels
from broompy.models.responses import numeric_response
from broompy.models.sample import Finish, MemorySample
from broompy.numerics.tiles import Layout, Tiles, multiply, through

T = TypeVar("T")

# Frequency weights are written out as rows, where that is needed, up to this many.
MOST_REPEATED_ROWS = 20_000_000
FREQUENCY = "frequency"


@dataclass(frozen=True)
class ChosenColumns:
    """The columns of `matrix` at `order`. `places` has its row for each row of the frame."""

    matrix: Floats
    order: Sequence[int]
    has_intercept: bool
    places: Integers | None
    arrays: "Ranks | None" = None

    @property
    def width(self) -> int:
        return len(self.order)

    def fill(self, rows: slice | Integers, out: Floats) -> None:
        rows = through(self.places, rows)
        for target, position in zip(out, self.order, strict=True):
            target[...] = self.matrix[rows, position]


@dataclass(frozen=True)
class Ranks:
    """The number of each row's level, by the label of a factor."""

    observations: Observations

    def __getitem__(self, label: str) -> Integers:
        rows, columns = self.observations, self.observations.columns
        code = next(code for code, own in columns.variables.items() if own == label)
        levels, own = columns.levels[code], columns.of_term(code)
        if marked := marked_levels((c.parts[0] for c in own), levels):
            baseline = min(set(range(len(levels))) - set(marked), default=0)
            shifts = np.array(marked) - baseline
            ranks = rows.model.exog[:, [c.position for c in own]] @ shifts + baseline
            return at_rows(ranks.astype(np.intp), rows.places)
        if rows.frame is None or (name := factor_column(code)) not in rows.frame.columns:
            raise ValueError(f"The levels of `{label}` are not in the data. Make it a column.")
        checked_inputs(rows)
        return np.maximum(unsorted_factor(column(rows.frame, name)).with_levels(levels).codes, 0)


@dataclass(frozen=True, kw_only=True)
class AdoptedModelFrame(ModelFrame):
    observations: Observations
    weights: Floats | None

    def shown(self) -> dict[str, Any]:
        columns = self.observations.model_columns(self.weights)
        places = self.observations.places
        return {name: at_rows(values, places) for name, values in columns.items()}


class AdoptedBinding(Binding):
    model_frame: AdoptedModelFrame

    def used(self, names: Sequence[str]) -> pd.DataFrame:
        recipe, observations = self.model_frame.recipe, self.model_frame.observations
        if observations.columns.engine and set(names) & set(recipe.columns_of(recipe.predictors)):
            checked_inputs(observations)
        return super().used(names)


def _training_frame(observations: Observations) -> pd.DataFrame:
    """Return the formula's data, or else the model's own columns, with any offset."""
    if observations.frame is None:
        frame = table(observations.own_columns(), observations.index)
    else:
        frame = observations.frame.copy(deep=False)
    if observations.offset is not None:
        frame[OFFSET] = at_rows(observations.offset, observations.places)
    return frame


def _tiles(predictors: ChosenColumns, vectors: dict[str, Any], rows: ModelFrame) -> Tiles:
    spread = {n: at_rows(v, predictors.places) for n, v in vectors.items() if v is not None}
    return Tiles(predictors, spread, Layout.of(len(rows), rows.kept, None, 1))


def _model_frame(design: Design, frame: pd.DataFrame, kept: Integers | None) -> ModelFrame:
    complete = None if kept is None else np.bincount(kept, minlength=len(frame)) > 0
    return ModelFrame(design, Scope(frame), {}, complete, kept)


@dataclass(frozen=True, eq=False, kw_only=True)
class AdoptedSample(MemorySample):
    """`new_offset` is the offset of new rows, if the caller gave one."""

    design: AdoptedDesign
    observations: Observations
    new_offset: Any = None

    @classmethod
    def of(cls, observations: Observations, vectors: dict[str, Any], **more: Any) -> Self:
        """`vectors` holds `y`, and any of `weights` and a family's extras, for the rows used."""
        design, places = AdoptedDesign.of(observations), observations.places
        frame = _training_frame(observations)
        rows = _model_frame(design, frame, None if places is None else observations.kept)
        matrix, order = design.matrix_from(observations.model.exog)
        predictors = ChosenColumns(matrix, order, design.has_intercept, places, Ranks(observations))
        tiles = _tiles(predictors, vectors | {"offset": observations.offset}, rows)
        if "trials" not in vectors:
            label = design.response.label
            is_logical = label in frame.columns and frame[label].dtypes == "bool"
            rows.values[label] = Numbers(tiles.vectors["y"], is_logical)
        weights = None if "trials" in vectors else vectors.get("weights")
        shown = AdoptedModelFrame(**vars(rows), observations=observations, weights=weights)
        binding, added = AdoptedBinding(frame, None, shown, tiles), design.supplied
        own = {"design": design, "observations": observations, **more}
        return cls(numeric_response, None, binding, added, **own)

    def with_design(self, design: Design) -> Self:
        assert isinstance(design, AdoptedDesign)
        old: Any = self.binding.tiles
        matrix, order = design.matrix_from(self.observations.model.exog)
        tiles = Tiles(replace(old.predictors, matrix=matrix, order=order), old.vectors, old.layout)
        return replace(self, design=design, binding=replace(self.binding, tiles=tiles))

    def new_rows(self, **options: Any) -> Callable[[pd.DataFrame], Binding]:
        return partial(self._bind_new, **options)

    def _bind_new(
        self,
        frame: pd.DataFrame,
        with_response: bool = False,
        new_levels: NewLevels = "error",
        is_partition: bool = False,
    ) -> Binding:
        new, design = NewRows.of(self.observations, frame, self.new_offset, new_levels), self.design
        y = new.response(self.observations) if with_response else None
        vectors = {"y": np.zeros(len(new.matrix)) if y is None else y, "offset": new.offset}
        rows, places = _model_frame(design, frame, new.kept), None
        if rows.complete is not None:  # A row of zeros stands in if none is complete.
            places = rows.complete.cumsum() - 1
            vectors = {name: np.append(v, 0) for name, v in vectors.items() if v is not None}
        predictors = ChosenColumns(*design.matrix_from(new.matrix), design.has_intercept, places)
        return Binding(frame, None, rows, _tiles(predictors, vectors, rows), y is not None)

    def augment(self, data: Any, added: Callable[[Binding], dict[str, Any]], finish: Finish) -> Any:
        frame = as_frame(data)
        return finish(augmented(frame, self.observations.locate(frame), added(self.binding)))


@dataclass(frozen=True, eq=False, kw_only=True)
class CountedSample(AdoptedSample):
    """Each row stands for `counts` alike.

    Sums weight it so, `augment` describes one of them, and all else gets them one by one.
    """

    counts: Floats

    @classmethod
    def counting(cls, observations: Observations, vectors: dict[str, Any], counts: Floats) -> Self:
        if not counts.all():
            vectors = vectors | {"weights": multiply(vectors["weights"], np.sign(counts))}
        return cls.of(observations, vectors, counts=at_rows(counts, observations.places))

    @cached_property
    def rows(self) -> Tiles:
        tiles = self.binding.tiles
        weights = tiles.vectors.get("weights")
        # Without trials of its own, a binomial would take the counts for them.
        trials = {"trials": np.ones_like(self.counts) if weights is None else weights}
        counted = {"weights": multiply(weights, self.counts), FREQUENCY: self.counts}
        return Tiles(tiles.predictors, trials | tiles.vectors | counted, tiles.layout)

    @property
    def sizes(self) -> Integers:
        return self.total(1)

    def total(self, values: Any) -> Any:
        """Add up a value for each row used, as an integer if the sum is whole."""
        total = (self.binding.model_frame.on_kept_rows(self.counts) * values).sum()
        return np.array([int(total) if total.is_integer() else total])

    @cached_property
    def _repeated(self) -> Binding:
        rows, tiles = self.binding.model_frame, self.binding.tiles
        counts = rows.on_kept_rows(self.counts)
        if (counts % 1).any() or counts.sum() > MOST_REPEATED_ROWS:
            raise ValueError(
                "This takes a row for each count, so `freq_weights` must be whole numbers that add "
                f"up to {MOST_REPEATED_ROWS:,} at most. Other weights belong in `var_weights`."
            )
        kept = np.repeat(rows.on_kept_rows(np.arange(len(self.counts))), counts.astype(np.intp))
        tiles = tiles.with_layout(Layout.of(len(kept), kept, None, 1))
        return replace(self.binding, model_frame=replace(rows, kept=kept), tiles=tiles)

    def in_memory(self, wanted: str) -> Binding:
        return self._repeated

    def reduce(
        self,
        summarise: Callable[[Binding], T],
        merge: Callable[[T, T], T],
        also: Sequence[str] = (),
    ) -> T:
        return summarise(self._repeated)
