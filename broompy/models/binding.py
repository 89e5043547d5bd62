"""Apply a learned design to a frame in memory: the training data, a partition or new data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from broompy.arguments import listing, plural
from broompy.conditions import collected_warnings
from broompy.formula.design import Design, DesignMatrix
from broompy.formula.model_frame import (
    OFFSET,
    WEIGHTS,
    ModelFrame,
    Recipe,
    evaluate_frame,
    scope_for,
)
from broompy.formula.syntax import names_in
from broompy.formula.values import Numbers, to_labels
from broompy.frames.align import at_rows
from broompy.frames.groups import find_groups, name_groups
from broompy.frames.snapshots import own_columns
from broompy.frames.tables import column, no_such_column, spread_rows, table
from broompy.frames.typing import Data, Floats, Integers
from broompy.models.responses import ReadResponse, SeenOutcomes, reads_source_as_typed
from broompy.numerics.tiles import Layout, OneHot, Tiles

# From this many dummies of one factor, counting by level beats dense products.
MANY_DUMMIES = 24

NewLevels = Literal["error", "nan"]
# Rows to predict: any data, a dict of columns or of values, or one row.
NewData: TypeAlias = Data | Mapping[str, Any] | pd.Series


@dataclass(frozen=True)
class Binding:
    """A frame's usable rows as tiles. `codes` has each row's group, or -1 for none.

    `doubts` are warnings about the values, which a sample gives once for all its partitions.
    """

    frame: pd.DataFrame
    codes: Integers | None
    model_frame: ModelFrame
    tiles: Tiles
    has_response: bool = True
    doubts: Sequence[str] = ()

    @cached_property
    def kept(self) -> Integers | None:
        """The positions in `frame` of the rows in the tiles, or None for all."""
        complete = self.model_frame.kept
        if self.codes is None or len(self.model_frame.scope.frame) == len(self.frame):
            return complete
        grouped = np.flatnonzero(self.codes >= 0)
        return grouped if complete is None else grouped[complete]

    @property
    def index(self) -> pd.Index:
        return self.frame.index if self.kept is None else self.frame.index.take(self.kept)

    def keeps_rows_of(self, other: "Binding") -> bool:
        """Whether both use the same positions of their frames."""
        return np.array_equal(np.asarray(self.kept), np.asarray(other.kept))

    def model_columns(self) -> dict[str, Any]:
        """Return the model frame's columns on the kept rows."""
        kept = self.model_frame.kept
        columns = own_columns(self.model_frame.shown(), kept)
        if self.kept is not kept:  # A Series would bring the index of fewer rows than the frame's.
            return {name: getattr(values, "array", values) for name, values in columns.items()}
        return columns

    def used(self, names: Sequence[str]) -> pd.DataFrame:
        """Return some of the data's own columns on the kept rows."""
        return table(
            {n: at_rows(column(self.frame, n).array, self.kept) for n in names}, self.index
        )

    def vector(self, name: str) -> Any:
        """Return `y`, `weights` or `offset` on the kept rows, or None if there is none."""
        values = self.tiles.vectors.get(name)
        return None if values is None else self.model_frame.on_kept_rows(values)

    def matrix(self) -> Floats:
        """Return the design matrix of one model, with a row for each kept row."""
        rows = self.model_frame.kept
        matrix = np.empty((self.tiles.width, 1, len(self.model_frame)))
        self.tiles.predictors.fill(slice(0, None) if rows is None else rows[None], matrix)
        return matrix[:, 0].T

    def outcomes(self, design: Design) -> SeenOutcomes:
        return SeenOutcomes.of(design, self.model_frame, self.tiles.vectors["y"])

    def on_all_rows(self, columns: dict[str, Any]) -> dict[str, Any]:
        """Spread results for the kept rows over the whole frame, with NaN on the others."""
        return columns if self.kept is None else spread_rows(columns, self.kept, len(self.frame))


def bind_training(
    design: Design,
    read_response: ReadResponse,
    frame: pd.DataFrame,
    codes: Integers | None,
    evaluated: ModelFrame | None = None,
    *,
    is_partition: bool = False,
) -> Binding:
    """Bind rows with everything that fitting needs."""
    if evaluated is None:
        scope = scope_for(design, frame, codes, design.group_count, design.facts, is_partition)
        evaluated = evaluate_frame(design, scope, design.variables)
    weights = _checked_weights(evaluated) if WEIGHTS in design.variables else None
    with collected_warnings() as doubts:
        vectors = read_response(design, evaluated, weights)
        # Such a response has a fuller check, over the labels of all partitions together.
        excused = design.response.label if reads_source_as_typed(design) else ""
        evaluated.scope.check_comparisons(excused)
    return Binding(frame, codes, evaluated, _tiles(design, evaluated, vectors), doubts=doubts)


def bind_new(
    design: Design,
    keys: pd.DataFrame | None,
    frame: pd.DataFrame,
    *,
    with_response: bool = False,
    new_levels: NewLevels = "error",
    is_partition: bool = False,
) -> Binding:
    """Bind rows to predict. A numeric response comes along if all its columns are there."""
    needed = [*design.predictors, *design.offsets]
    for name in design.columns_of(needed):
        if name not in frame.columns:
            raise ValueError(_lacking(name, frame, design))
    codes = None if keys is None else find_groups(keys, frame)
    if keys is not None and codes is not None and new_levels == "error":
        refuse_unknown_groups(keys, frame.iloc[np.flatnonzero(codes < 0)])
    scope = scope_for(design, frame, codes, design.group_count, design.facts, is_partition)
    scope.allows_unseen = new_levels == "nan"
    evaluated, y = evaluate_frame(design, scope, needed), None
    if new_levels == "nan":
        for name in design.levels.keys() & needed:
            labels = to_labels(evaluated.values[name])  # type: ignore[arg-type]
            evaluated = evaluated.only(design.levels[name].ranks(labels, scope.groups) >= 0)
    label = design.response.label
    if with_response and set(design.columns_of([label])) <= set(frame.columns):
        response = evaluate_frame(design, scope, [label], finite=False).values[label]
        y = response.values if isinstance(response, Numbers) else None
    vectors = {"y": np.zeros(len(scope.frame)) if y is None else y}
    return Binding(frame, codes, evaluated, _tiles(design, evaluated, vectors), y is not None)


def _tiles(design: Design, evaluated: ModelFrame, vectors: dict[str, Any]) -> Tiles:
    offsets = [evaluated.numbers(name) for name in design.offsets]
    offset = sum(offsets[1:], offsets[0]) if offsets else None
    scope = evaluated.scope
    layout = Layout.of(len(evaluated), evaluated.kept, scope.groups, scope.group_count)
    matrix = DesignMatrix.of(design, evaluated)
    wide = matrix.split_dummies(MANY_DUMMIES) if design.width > MANY_DUMMIES else None
    split = wide and (OneHot(*wide[:2]), wide[2])
    return Tiles(matrix, {**vectors, "offset": offset}, layout, split)


def _checked_weights(evaluated: ModelFrame) -> Any:
    weights = evaluated.numbers(WEIGHTS)
    if (negative := evaluated.on_kept_rows(weights < 0)).any():
        label = evaluated.recipe.variables[WEIGHTS].column_name.strip("()")
        raise ValueError(
            f"Weights can't be negative, but `{label}` is in {plural(negative.sum(), 'row')}. "
            "Correct them, or give those rows the weight 0 to leave them out."
        )
    return weights


def _lacking(name: str, frame: pd.DataFrame, recipe: Recipe) -> str:
    if name == OFFSET and name in names_in(recipe.variables[OFFSET].node):
        return (
            "The offset was given as values, which don't apply to new rows. Fit with a column "
            'name or an expression instead, such as `offset="log(exposure)"`.'
        )
    return f"`newdata` needs every predictor of the model. {no_such_column(name, frame)}"


def refuse_unknown_groups(keys: pd.DataFrame, rows: pd.DataFrame) -> None:
    """A missing key gives no prediction, and like an unseen level an unknown key is an error."""
    if not len(rows):
        return
    found = rows.reset_index([name for name in keys if name not in rows.columns])[list(keys)]
    if len(unknown := found.dropna().drop_duplicates()):
        raise ValueError(
            f"There is no model for {name_groups(unknown, np.arange(len(unknown)))}. Drop the rows "
            f'of `newdata` whose {listing(keys)} the fit didn\'t see, or pass `new_levels="nan"`.'
        )
