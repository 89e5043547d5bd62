"""The rows of a batch of regressions, visited in dense tiles on every core."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from broompy.conditions import quietly
from broompy.frames.typing import Booleans, Floats, Integers
from broompy.numerics.layout import Block, Layout, through
from broompy.numerics.products import NARROW, SLAB, product
from broompy.parallel import in_threads

T = TypeVar("T")

# Smaller tiles fit the cache better, but their threads then mostly wait for the interpreter lock.
CELLS_PER_TILE = 2**19
# Several tiles reuse each other's memory. One as large as the data is fresh in every pass, and
# that doubles the time of a fit to 30,000 rows.
FEWEST_TILES, SMALLEST_TILE = 4, 2**16


class Predictors(Protocol):
    """A design matrix that writes any of its rows on request."""

    @property
    def width(self) -> int: ...
    @property
    def has_intercept(self) -> bool:
        """Whether the first column is all ones."""

    def fill(self, rows: slice | Integers, out: Floats) -> None: ...


class OneHot(NamedTuple):
    """Many dummy `columns` kept as a code per row: 0 for no column, and 1 for the first.

    Sums over them are then counts by code, where dense products would mostly multiply zeros.
    """

    columns: slice
    codes: Any

    @property
    def width(self) -> int:
        return self.columns.stop - self.columns.start


@dataclass(frozen=True)
class Tile:
    """Some rows of some problems. Per-row arrays are shaped (items, rows).

    `dense` holds the predictors that aren't `one_hot`, shaped (items, columns, rows), and one
    spare column. Where problems differ in size, `real` is 0 on the padding.
    """

    items: Integers
    slots: slice | Integers
    dense: Floats
    one_hot: OneHot | None
    real: Floats | None
    y: Floats
    weights: Floats | None = None
    offset: Floats | None = None
    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def buffer(self) -> Floats:
        """All the predictors, and one spare column."""
        if self.one_hot is None:
            return self.dense
        dummies = self.one_hot.codes[:, None] == np.arange(1, self.one_hot.width + 1)[:, None]
        before, after = np.split(self.dense, [self.one_hot.columns.start], axis=1)
        return np.concatenate([before, dummies, after], axis=1)

    @property
    def x(self) -> Floats:
        return self.buffer[:, :-1]

    def times(self, matrix: Floats) -> Floats:
        """Return `matrix @ x`, for one matrix per item."""
        if self.one_hot is None:
            return product(matrix, self.x)
        columns, codes = self.one_hot
        result = product(np.delete(matrix, columns, axis=2), self.dense[:, :-1])
        by_code = np.insert(matrix[:, :, columns], 0, 0, axis=2)
        for item, table in enumerate(by_code):
            result[item] += table.take(codes[item], axis=1)
        return result

    @cached_property
    def mass(self) -> Floats | None:
        """The weights to use in sums over rows. None stands for all ones."""
        return multiply(self.weights, self.real)

    def total(self, values: Floats) -> Floats:
        """Return each problem's weighted sum."""
        return values.sum(axis=1) if self.mass is None else np.einsum("gm,gm->g", values, self.mass)

    def count(self) -> Floats:
        """Return each problem's number of rows with any weight."""
        if self.mass is None:
            return np.full(len(self.items), float(self.y.shape[1]))
        return np.count_nonzero(self.mass, axis=1).astype(float)

    def each(self, per_problem: Any) -> Any:
        """Line up one value per problem of the batch against this tile's rows."""
        return per_problem[self.items, None]

    def linear_predictor(self, coefficients: Floats) -> Floats:
        combined = self.times(coefficients[self.items, None])[:, 0]
        return combined if self.offset is None else combined + self.offset


def multiply(first: Floats | None, second: Floats | None) -> Any:
    """Multiply weights, where None stands for all ones."""
    return first if second is None else second if first is None else first * second


class Rows(ABC):
    """A batch's rows, in memory or in partitions. Every call of `reduce` is a pass over them."""

    count: int
    width: int
    has_intercept: bool

    @abstractmethod
    def reduce(self, summarise: Callable[["Tiles"], T], merge: Callable[[T, T], T]) -> T: ...

    @abstractmethod
    def take(self, items: Integers) -> Self:
        """Renumber: the new problem `i` has the rows of problem `items[i]`. Items may repeat."""

    @abstractmethod
    def only(self, chosen: Booleans) -> Self:
        """Keep the numbering, but visit only the chosen problems."""

    def sum(self, per_tile: Callable[[Tile], Floats]) -> Floats:
        """Add up, for each problem, what `per_tile` returns with its items on the first axis."""

        def summarise(tiles: Tiles) -> Floats:
            total = None
            for items, part in tiles.map(lambda tile: (tile.items, per_tile(tile))):
                if total is None:
                    total = np.zeros((tiles.count, *part.shape[1:]))
                total[items] += part
            assert total is not None
            return total

        return self.reduce(summarise, np.add)


def side_by_side(*parts: Floats) -> Floats:
    """Flatten several sums, so that one pass collects them all."""
    return np.hstack([part.reshape(len(part), math.prod(part.shape[1:])) for part in parts])


def apart(sums: Floats, *shapes: tuple[int, ...]) -> list[Floats]:
    """Undo `side_by_side`, given the shapes of all parts but the last."""
    *parts, last = np.split(sums, np.cumsum([math.prod(shape) for shape in shapes]), axis=1)
    return [
        *(p.reshape(len(p), *shape) for p, shape in zip(parts, shapes, strict=True)),
        last.copy(),
    ]


class Tiles(Rows):
    """Rows in memory. `vectors` holds `y`, and any of `weights`, `offset` and extras, by row.

    `split` gives the same predictors as a `OneHot` and the other columns, where that is quicker.
    """

    def __init__(
        self,
        predictors: Predictors,
        vectors: dict[str, Any],
        layout: Layout,
        split: tuple[OneHot, Predictors] | None = None,
    ) -> None:
        self.predictors, self.layout, self.split = predictors, layout, split
        self.vectors = {n: np.ascontiguousarray(v) for n, v in vectors.items() if v is not None}
        self.count, self.width = len(layout.sizes), predictors.width
        self.has_intercept = predictors.has_intercept
        self._stored: list[Tile] | None = None

    @property
    def cells(self) -> int:
        return int(self.layout.sizes.sum()) * (self.width + 1)

    def with_layout(self, layout: Layout) -> Self:
        return type(self)(self.predictors, self.vectors, layout, self.split)

    def take(self, items: Integers) -> Self:
        return self.with_layout(self.layout.take(items))

    def only(self, chosen: Booleans) -> Self:
        return self if chosen.all() else self.with_layout(self.layout.only(chosen))

    def reduce(self, summarise: Callable[["Tiles"], T], merge: Callable[[T, T], T]) -> T:
        return summarise(self)

    def map(self, work: Callable[[Tile], T]) -> Iterator[T]:
        """Yield `work(tile)` for at least one tile. Undefined arithmetic quietly gives NaN."""

        def visit(part: Block | Tile) -> T:
            with np.errstate(all="ignore"):
                return work(part if isinstance(part, Tile) else self._tile(part))

        if self._stored is None and len(self.blocks) == 1:  # Small data is coded only once.
            self._stored = [_read_only(quietly(self._tile)(self.blocks[0]))]
        parts: Sequence[Block | Tile] = self._stored or self.blocks
        # On wide tiles BLAS uses every core by itself.
        return (in_threads if self.width < NARROW and len(parts) > 1 else map)(visit, parts)

    def stored(self, recode: Callable[[Tile], Tile]) -> Self:
        """Return the same rows with their tiles recoded once, and held for every later pass.

        `take` and `only` go back to the tiles as they were.
        """
        copy = self.with_layout(self.layout)
        copy._stored = list(self.map(lambda tile: _read_only(recode(tile))))
        return copy

    def collect(self, work: Callable[[Tile], dict[str, Any]]) -> dict[str, Any]:
        """Gather per-row results into whole columns, in the order of the data."""
        size = int(self.layout.sizes.sum())
        columns: dict[str, Any] = {}

        def store(tile: Tile) -> None:
            places = through(self.layout.places, tile.slots)
            for name, values in work(tile).items():
                if name not in columns:  # Should two threads race here, the first one wins.
                    columns.setdefault(name, np.empty(size, values.dtype))
                columns[name][places] = values

        list(self.map(store))
        return columns

    @cached_property
    def blocks(self) -> list[Block]:
        columns = self.width + 1
        most = CELLS_PER_TILE // max(columns, 6)
        share = max(self.cells // FEWEST_TILES, SMALLEST_TILE) // columns + 2 * SLAB
        rows = max(min(most, share), 4 * columns, 4096) // SLAB * SLAB
        return self.layout.blocks(rows, columns)

    def _tile(self, block: Block) -> Tile:
        slots = self.layout.slots(block)
        rows = self.layout.rows(block, slots)
        longest = int(block.sizes.max(initial=1))
        one_hot, predictors = self.split or (None, self.predictors)
        one_hot = one_hot and one_hot._replace(codes=through(one_hot.codes, rows))
        dense = np.empty((predictors.width + 1, len(block.items), longest))
        predictors.fill(rows, dense[:-1])
        real = None
        if block.sizes.min(initial=longest) < longest:
            real = (np.arange(longest) < block.sizes[:, None]).astype(float)
        vectors: dict[str, Any] = {name: through(v, rows) for name, v in self.vectors.items()}
        known = {name: vectors.pop(name) for name in ("y", "weights", "offset") if name in vectors}
        return Tile(
            block.items, slots, dense.transpose(1, 0, 2), one_hot, real, **known, extra=vectors
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_stored": None}


def _read_only(tile: Tile) -> Tile:
    tile.dense.flags.writeable = False
    return tile


def without_offset(tile: Tile) -> Floats:
    return tile.y if tile.offset is None else tile.y - tile.offset
