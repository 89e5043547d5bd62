"""Which random effects meet which, and the cross-products that stand in for the rows.

The terms are split in two. In the *chain*, each grouping factor is nested in the next, so its
levels can be eliminated side by side. The other terms are *crossed*, and form one dense block.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from broompy.frames.typing import Floats, Integers
from broompy.numerics.mixed.nesting import (
    Fold,
    NestedTerms,
    RandomColumns,
    find_folds,
    longest_chain,
)

# The dense block takes memory by the square of this, and time by its cube.
MOST_CROSSED_EFFECTS = 8_000
_CELLS_AT_ONCE = 1 << 18

# An array for each term, of shape (width, problems, levels).
Effects = list[Floats]


def totals(codes: Integers, size: int, values: Floats) -> Floats:
    """Sum the last axis of `values` by code."""
    sums = [np.bincount(codes, row, size) for row in values.reshape(-1, len(codes))]
    return np.array(sums, float).reshape(*values.shape[:-1], size)


def product_totals(codes: Integers, size: int, left: Floats, right: Floats) -> Floats:
    """Sum by code the product of each left column with each right column."""
    sums = [np.bincount(codes, one * other, size) for one in left for other in right]
    return np.array(sums, float).reshape(len(left), len(right), size)


class Meetings:
    """The pairs of a level in the chain and a crossed effect that share a row."""

    def __init__(self, levels: Integers, effects: Integers, shape: tuple[int, int]) -> None:
        pairs, of_source = np.unique((levels * shape[1] + effects).ravel(), return_inverse=True)
        self.of_source = of_source.reshape(effects.shape)
        self.levels, self.effects = np.divmod(pairs, shape[1])
        self.size, self.shape = len(pairs), shape
        # Dense products are so much faster that they win even when most cells are zero.
        self._is_dense = shape[0] * shape[1] <= max(12 * self.size, 20_000)

    def matrix(self, values: Floats) -> Any:
        """Spread (width, meetings) into a matrix of width * levels rows, dense or sparse."""
        width, (levels, effects) = len(values), self.shape
        if self._is_dense:
            cells = np.zeros((width, levels, effects))
            cells[:, self.levels, self.effects] = values
            return cells.reshape(-1, effects)
        ends = np.cumsum(np.tile(np.bincount(self.levels), width))
        parts = values.ravel(), np.tile(self.effects, width), np.append(0, ends)
        return scipy.sparse.csr_array(parts, shape=(width * levels, effects))

    def gram(self, matrix: Any) -> Floats:
        product = matrix.T @ matrix
        return product if self._is_dense else product.toarray()

    def sample(self, matrix: Any, right: Floats) -> Floats:
        """Return `matrix @ right` at the meetings only, without holding all of a sparse one's."""
        if self._is_dense:
            return (matrix @ right).reshape(-1, *self.shape)[:, self.levels, self.effects]
        step, pieces = max(_CELLS_AT_ONCE // len(right), 1), []
        for start in range(0, matrix.shape[0], step):
            part = matrix[start : start + step]
            rows = np.repeat(np.arange(part.shape[0]), np.diff(part.indptr))
            pieces.append((part @ right)[rows, part.indices])
        return np.concatenate(pieces).reshape(-1, self.size)


@dataclass(frozen=True)
class Stage:
    """A term of the chain, with the level of the next term that holds each of its levels."""

    term: int
    width: int
    parents: Integers
    parent_count: int
    meetings: Meetings | None

    def to_parents(self, values: Floats) -> Floats:
        return totals(self.parents, self.parent_count, values)

    def from_parents(self, values: Floats) -> Floats:
        return values.take(self.parents, axis=-1)


class Structure:
    """The random terms of a model, and the order in which they are eliminated."""

    def __init__(self, terms: Sequence[RandomColumns]) -> None:
        self.terms = terms
        chain = longest_chain(terms)
        self._folds = find_folds(terms, chain)
        if self._folds:
            terms = [self._folds[i].folded if i in self._folds else t for i, t in enumerate(terms)]
            chain = longest_chain(terms)
        # The slice of the dense block that each crossed term takes, column by column.
        self.crossed: dict[int, slice] = {}
        self.crossed_size = 0
        for index, term in enumerate(terms):
            if index not in chain.terms:
                start = self.crossed_size
                self.crossed_size += term.width * term.size
                self.crossed[index] = slice(start, self.crossed_size)
        _check_size(self.crossed_size)
        self.finest = terms[chain.terms[0]]
        self.chain_columns = np.concatenate([terms[index].columns for index in chain.terms])
        self.stages = self._plan(terms, chain)

    def _plan(self, terms: Sequence[RandomColumns], chain: NestedTerms) -> list[Stage]:
        meetings, stages = None, []
        if self.crossed:
            self.crossed_columns = np.concatenate([terms[i].columns for i in self.crossed])
            self.crossed_codes = np.array(
                [
                    terms[index].codes + start
                    for index, span in self.crossed.items()
                    for start in range(span.start, span.stop, terms[index].size)
                ]
            )
            shape = self.finest.size, self.crossed_size
            meetings = Meetings(self.finest.codes, self.crossed_codes, shape)
        for index, above in zip(chain.terms, chain.parents, strict=True):
            count = int(above.max()) + 1
            stages.append(Stage(index, terms[index].width, above, count, meetings))
            if meetings and index != chain.terms[-1]:
                shape = count, self.crossed_size
                meetings = Meetings(above[meetings.levels], meetings.effects, shape)
        return stages

    def through_folds(
        self, change: Callable[[Fold, Floats], Floats], arrays: Sequence[Floats] | dict[int, Floats]
    ) -> list[Floats]:
        """List an array for each term, with those of the folded terms changed."""
        folds = self._folds
        return [
            change(folds[i], arrays[i]) if i in folds else arrays[i] for i in range(len(self.terms))
        ]

    def collect(self, rows: Floats) -> Effects:
        """Return Z' times each of `rows`."""
        return [product_totals(t.codes, t.size, t.columns, rows) for t in self.terms]

    def on_rows(self, effects: Effects) -> Floats:
        """Return Z times `effects`."""
        first, *others = (t.on_rows(e) for t, e in zip(self.terms, effects, strict=True))
        return sum(others, first)

    def join(self, effects: Effects) -> Floats:
        """Return the crossed terms' effects as one matrix, with a column for each problem."""
        return np.concatenate([as_matrix(effects[index]) for index in self.crossed])

    def split(self, joined: Floats) -> dict[int, Floats]:
        """Undo `join`."""
        return {i: as_effects(joined[s], self.terms[i].width) for i, s in self.crossed.items()}


def as_matrix(effects: Floats) -> Floats:
    return effects.transpose(0, 2, 1).reshape(-1, effects.shape[1])


def as_effects(matrix: Floats, width: int) -> Floats:
    return matrix.reshape(width, -1, matrix.shape[1]).transpose(0, 2, 1)


def _check_size(crossed_effects: int) -> None:
    if crossed_effects > MOST_CROSSED_EFFECTS:
        raise ValueError(
            f"The model has {crossed_effects:,} random effects that are crossed with those of its "
            f"largest grouping factor, and the limit is {MOST_CROSSED_EFFECTS:,}. Drop a crossed "
            "term or its slopes, or merge its levels. Nested factors have no limit."
        )


class CrossProducts:
    """Z'WZ: within each level of the finest factor, at its meetings, and in the dense block."""

    def __init__(self, structure: Structure, weights: Floats | None) -> None:
        self.structure = structure
        finest, columns = structure.finest, structure.chain_columns
        weighted = columns if weights is None else columns * weights
        self.between: Floats = np.empty(0)
        self.crossed: Floats = np.empty(0)
        self.chain: Floats = np.empty((len(columns), len(columns), finest.size))
        for i, j in itertools.combinations_with_replacement(range(len(columns)), 2):
            sums = np.bincount(finest.codes, weighted[i] * columns[j], finest.size)
            self.chain[i, j] = self.chain[j, i] = sums
        if meetings := structure.stages[0].meetings:
            codes, crossed = structure.crossed_codes, structure.crossed_columns
            products = (weighted[:, None] * crossed).reshape(len(columns), -1)
            self.between = totals(meetings.of_source.ravel(), meetings.size, products)
            size, weighted = structure.crossed_size, crossed * (1 if weights is None else weights)
            cells = np.zeros(size * size)
            for code, column in zip(codes, weighted, strict=True):
                np.add.at(cells, (code * size + codes).ravel(), (column * crossed).ravel())
            self.crossed = cells.reshape(size, size)

    def times(self, effects: Effects) -> Effects:
        """Return Z'WZ times `effects`."""
        structure, found = self.structure, {}
        effects = structure.through_folds(Fold.fold, effects)
        path = np.empty((0, effects[0].shape[1], 1))
        for stage in reversed(structure.stages):
            path = np.concatenate([effects[stage.term], stage.from_parents(path)])
        product = np.einsum("ijm,jcm->icm", self.chain, path)
        if meetings := structure.stages[0].meetings:
            between, crossed = meetings.matrix(self.between), structure.join(effects)
            product += as_effects(between @ crossed, len(path))
            found = structure.split(between.T @ as_matrix(path) + self.crossed @ crossed)
        for stage in structure.stages:
            found[stage.term] = product[: stage.width]
            product = stage.to_parents(product[stage.width :])
        return structure.through_folds(Fold.unfold, found)
