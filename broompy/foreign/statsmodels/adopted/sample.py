"""A design matrix that statsmodels built, as a sample for our own core."""

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from broompy.foreign.statsmodels.adopted.columns import Column, Columns
from broompy.foreign.statsmodels.adopted.observations import Observations
from broompy.foreign.term_names import Part
from broompy.formula.contrasts import NumericCoding
from broompy.formula.design import Design
from broompy.formula.learning import Scope
from broompy.formula.model_frame import ModelFrame
from broompy.formula.recipe import OFFSET, Recipe
from broompy.formula.syntax import Name
from broompy.formula.terms import Term, Terms, Variable
from broompy.frames.typing import Floats, Integers
from broompy.models.binding import Binding
from broompy.models.responses import numeric_response
from broompy.models.sample import MemorySample
from broompy.numerics.layout import Layout
from broompy.numerics.tiles import Tiles


@dataclass(frozen=True)
class ChosenColumns:
    """The columns of `matrix` at `order`."""

    matrix: Floats
    order: Integers
    has_intercept: bool

    @property
    def width(self) -> int:
        return len(self.order)

    def fill(self, rows: slice | Integers, out: Floats) -> None:
        for target, position in zip(out, self.order, strict=True):
            target[...] = self.matrix[rows, position]


@dataclass(frozen=True, kw_only=True)
class AdoptedDesign(Design):
    """Each term is one block of ready-made columns."""

    columns: Columns

    @classmethod
    def of(cls, columns: Columns, response: str, has_offset: bool) -> "AdoptedDesign":
        codes, terms, parts = list(columns.variables), [], []
        for term, own in itertools.groupby(columns.members, lambda column: column.term):
            if term:
                label = ":".join(columns.variables[code] for code in term)
                positions = tuple(codes.index(code) + 1 for code in term)
                terms.append(Term(label, positions, (True,) * len(term)))
                parts.append(((label, NumericCoding(tuple(column.name for column in own))),))
        labels = [response, *columns.variables.values()]
        variables = tuple(map(_variable, labels))
        formula = f"{response} ~ {columns.right_side}"
        read = Terms(formula, variables, tuple(terms), True, columns.has_intercept)
        named = {name: _variable(name) for name in labels + [OFFSET] * has_offset}
        recipe = Recipe(read, named, ())
        return cls(recipe, {}, {}, tuple(parts), columns=columns)

    @cached_property
    def names(self) -> Any:
        return np.array([self.columns.names], dtype=object)

    def has_treatment_contrasts(self, least_degree: int) -> bool:
        terms = (column for column in self.columns.members if len(column.term) >= least_degree)
        return any(_is_treatment(part) for column in terms for part in column.parts)


class AdoptedSample(MemorySample):
    """`vectors` holds `y` and any of `weights`, `offset` and a family's extras."""

    @classmethod
    def of(cls, observations: Observations, vectors: dict[str, Any]) -> "AdoptedSample":
        design = AdoptedDesign.of(
            observations.columns, observations.response_label, observations.offset is not None
        )
        binding = bind(design, observations.model.exog, vectors, observations.index)
        return cls(design, numeric_response, None, binding)

    def with_design(self, design: Design) -> "AdoptedSample":
        """The one recoding ever asked for is to contrasts that sum to zero."""
        assert isinstance(design, AdoptedDesign)
        chosen: Any = self.rows.predictors
        matrix = _sum_coded(design.columns, chosen.matrix)
        predictors = replace(chosen, matrix=matrix, order=np.arange(design.width))
        tiles = Tiles(predictors, self.rows.vectors, self.rows.layout)
        return replace(self, binding=replace(self.binding, tiles=tiles))


def bind(
    design: AdoptedDesign, matrix: Floats, vectors: dict[str, Any], index: pd.Index | None = None
) -> Binding:
    """Bind complete rows, which have statsmodels' columns in its order."""
    frame = pd.DataFrame(index=pd.RangeIndex(len(matrix)) if index is None else index)
    predictors = ChosenColumns(matrix, design.columns.order, design.has_intercept)
    tiles = Tiles(predictors, vectors, Layout.of(len(matrix), None, None, 1))
    return Binding(frame, None, ModelFrame(design.recipe, Scope(frame), {}, None), tiles)


def _variable(label: str) -> Variable:
    return Variable(Name(label, start=0, end=len(label)), label, label)


def _is_treatment(part: Part) -> bool:
    return str(part.level).startswith("T.")


def _sum_coded(columns: Columns, matrix: Floats) -> Floats:
    """A dummy less 1/k, for k levels, sums to zero. Multiplied out, that needs the lower terms."""

    def key(parts: Any) -> frozenset[tuple[str, str]]:
        return frozenset((code, str(level).removeprefix("T.")) for code, level in parts)

    def centred(column: Column) -> Floats:
        total, dummies = np.zeros(len(matrix)), list(filter(_is_treatment, column.parts))
        for count in range(len(dummies) + 1):
            for left_out in itertools.combinations(dummies, count):
                if (rest := key(set(column.parts) - set(left_out))) not in lower:
                    raise ValueError(
                        "Type 3 tests are undefined, because this model changes with its "
                        "contrasts. Add the lower terms of its interactions, or use `type=2`."
                    )
                total += lower[rest] * math.prod(-1 / levels[part.code] for part in left_out)
        return total

    lower = {key(()): 1.0} | {key(c.parts): matrix[:, c.position] for c in columns.members}
    contrasts = {part for own in columns.members for part in own.parts if _is_treatment(part)}
    levels = {code: 1 + sum(part.code == code for part in contrasts) for code, _ in contrasts}
    return np.array([centred(column) for column in columns.members]).T
