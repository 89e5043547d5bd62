"""The rows of a batch of regressions, visited in dense tiles on every core."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from broompy.frames.typing import Booleans, Floats, Integers
from broompy.numerics.products import NARROW, SLAB, product
from broompy.parallel import in_threads

T = TypeVar("T")

# Smaller tiles fit the cache better, but their threads then mostly wait for the interpreter lock.
CELLS_PER_TILE, CELLS_WORTH_THREADS = 2**19, 2**20
# Several tiles reuse each other's memory. One as large as the data is fresh in every pass, and
# that doubles the time of a fit to 30,000 rows.
FEWEST_TILES, SMALLEST_TILE = 4, 2**16
# Problems share a block if padding the shortest to the longest adds at most this share.
MOST_PADDING = 0.2
FEW_GROUPS, ROWS_SORTED_AT_ONCE = 2**9, 2**17
ROWS_WORTH_READING_AHEAD = 10_000
GOLDEN_RATIO = (1 + 5**0.5) / 2


class Block(NamedTuple):
    """For each of `items`, a run of `sizes` slots from `starts`."""

    items: Integers
    starts: Integers
    sizes: Integers

    @property
    def longest(self) -> int:
        return int(self.sizes.max(initial=1))

    def look_up(self, mapping: Integers | None) -> slice | Integers:
        """Return a line per item of what its slots map to. A short one repeats its last slot."""
        if len(self.items) == 1:
            return through(mapping, slice(int(self.starts[0]), int(self.starts[0] + self.sizes[0])))
        shortest = self.sizes.min(initial=self.longest)
        if mapping is not None and len(self.items) and shortest == self.longest:
            return sliding_window_view(mapping, shortest)[self.starts]
        slots = self.starts[:, None] + np.arange(self.longest)
        tail = slots[:, shortest:]
        np.minimum(tail, (self.starts + self.sizes - 1)[:, None], out=tail)
        return through(mapping, slots)


class Draws(Protocol):
    """An order that is drawn at random from a `population` of rows, when it is needed."""

    population: Integers

    def draw(self, starts: Integers, width: int) -> Integers: ...


@dataclass(frozen=True)
class Layout:
    """Problem `i` owns `sizes[i]` slots from `starts[i]`, and `order` maps slots to rows.

    Problems may share slots, which is how one data set serves many submodels. `places` maps
    slots to positions in per-row results. None stands for the identity in both.
    """

    starts: Integers
    sizes: Integers
    order: Integers | Draws | None = None
    places: Integers | None = None

    @classmethod
    def of(cls, size: int, kept: Integers | None, groups: Integers | None, count: int) -> "Layout":
        """Lay out `size` rows, those at `kept`, by their codes in `groups`."""
        if groups is None:
            return cls(np.zeros(1, int), np.array([size]), kept)
        codes = groups.astype(np.min_scalar_type(count - 1))
        codes = codes if kept is None else codes[kept]
        is_sorted = (codes[1:] >= codes[:-1]).all()
        places, sizes = (
            (None, np.bincount(codes, minlength=count)) if is_sorted else _sort(codes, count)
        )
        order = kept if places is None else places if kept is None else kept[places]
        return cls(sizes.cumsum() - sizes, sizes, order, places)

    def take(self, items: Integers) -> "Layout":
        """Renumber: the new problem `i` has the rows of problem `items[i]`."""
        return replace(self, starts=self.starts[items], sizes=self.sizes[items])

    def only(self, chosen: Booleans) -> "Layout":
        """Keep the numbering, and leave the other problems without rows."""
        return replace(self, sizes=self.sizes * chosen)

    def sample(self, size: int) -> "Layout":
        """Keep up to `size` rows of each problem, spread so that no order or cycle is favoured."""
        sizes = np.minimum(self.sizes, size)
        if not isinstance(self.order, np.ndarray | None):
            # The population stands for its draws, which need not be made.
            return Layout(0 * self.starts, self.sizes, self.order.population).sample(size)
        shares = np.arange(size) * GOLDEN_RATIO % 1
        slots = (self.starts[:, None] + np.outer(self.sizes, shares).astype(np.intp)).ravel()
        rows = slots if self.order is None else self.order.take(slots, mode="clip")
        return Layout(size * np.arange(len(sizes)), sizes, rows)

    def blocks(self, most_rows: int, least_size: int) -> list[Block]:
        """Put problems of about equal size side by side, and cut long ones into stretches.

        Each problem counts as `least_size` rows or more, for the results that it will need.
        """
        if len(self.sizes) == 1 and 0 < self.sizes[0] <= most_rows:
            return [Block(np.zeros(1, int), self.starts, self.sizes)]
        by_size = np.argsort(self.sizes, kind="stable")
        ordered = self.sizes[by_size]
        # The same stretch of interleaved groups comes from one region of the data, so taking
        # it from many of them at once reads that region while it is in the cache.
        shortest_stretch = most_rows if self.places is None else max(SLAB, 4 * least_size)
        first, blocks = int(np.searchsorted(ordered, 1)), []
        while first < len(ordered):
            widest = int(ordered[first] * (1 + MOST_PADDING)) + 2
            room = max(most_rows // max(min(widest, shortest_stretch), least_size), 1)
            last = min(int(np.searchsorted(ordered, widest, side="right")), first + room)
            items, sizes, longest = by_size[first:last], ordered[first:last], ordered[last - 1]
            stretch = most_rows // len(items)
            stretch = longest if longest <= stretch else stretch // SLAB * SLAB
            for done in range(0, longest, stretch):
                left = sizes > done
                lengths = np.minimum(sizes[left] - done, stretch)
                blocks.append(Block(items[left], self.starts[items[left]] + done, lengths))
            first = last
        return blocks or [Block(*[np.zeros(0, int)] * 3)]

    def rows(self, block: Block) -> slice | Integers:
        """Return where the block's rows are in the data."""
        if isinstance(self.order, np.ndarray | None):
            return block.look_up(self.order)
        return self.order.draw(block.starts, block.longest)


def through(values: Any, places: slice | Integers, out: Floats | None = None) -> Any:
    """Return the `values` at each line of `places`. None stands for the identity."""
    if values is None:
        return places
    if isinstance(places, slice):
        return values[None, places]
    if len(places) > 1 and places.size > ROWS_WORTH_READING_AHEAD:
        region = values[places[:, 0].min() : places[:, -1].max()]
        if 0 < len(region) < 4 * places.size:
            region.max()  # Read in order, memory reaches the cache much faster than at random.
    # Without "wrap", NumPy checks the bounds and buffers the result.
    return values.take(places, out=out, mode="wrap")


def _sort(codes: Integers, count: int) -> tuple[Integers, Integers]:
    """Return the stable order of the codes, and how many there are of each."""
    if count > FEW_GROUPS or len(codes) <= ROWS_SORTED_AT_ONCE:
        return _stable_order(codes, count), np.bincount(codes, minlength=count)

    def by_code(start: int) -> list[Integers]:
        stretch = codes[start : start + ROWS_SORTED_AT_ONCE]
        order = _stable_order(stretch, count)
        ends = np.searchsorted(stretch, np.arange(1, count, dtype=codes.dtype), sorter=order)
        order += start
        return np.split(order, ends)

    # Stretches are sorted in the cache and on every core, and then dealt out to their groups.
    stretches = in_threads(by_code, range(0, len(codes), ROWS_SORTED_AT_ONCE))
    groups = list(zip(*stretches, strict=True))
    sizes = np.array([sum(map(len, pieces)) for pieces in groups])
    return np.concatenate([piece for pieces in groups for piece in pieces]), sizes


def _stable_order(codes: Integers, count: int) -> Integers:
    """NumPy's stable sort is a quick radix sort only up to 16 bits."""
    if count <= 2**16:
        return np.argsort(codes, kind="stable")
    return np.sort((codes.astype(np.int64) << 32) | np.arange(len(codes))) & (2**32 - 1)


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

    block: Block
    dense: Floats
    one_hot: OneHot | None
    real: Floats | None
    y: Floats
    weights: Floats | None = None
    offset: Floats | None = None
    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def items(self) -> Integers:
        return self.block.items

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
            with np.errstate(all="ignore"):
                self._stored = [_read_only(self._tile(self.blocks[0]))]
        parts: Sequence[Block | Tile] = self._stored or self.blocks
        # On wide tiles BLAS uses every core by itself. Several are stored only for heavy work.
        is_heavy = self.cells >= CELLS_WORTH_THREADS or len(self._stored or ()) > 1
        is_shared = self.width < NARROW and is_heavy
        return (in_threads if is_shared else map)(visit, parts)

    def stored(self, recode: Callable[[Tile], Tile]) -> Self:
        """Return the same rows with their tiles recoded once, and held for every later pass.

        `take` and `only` go back to the tiles as they were.
        """
        copy = self.with_layout(self.layout)
        if self.width >= NARROW:  # Our threads don't share these, so fewer of them are quicker.
            copy.blocks = self.layout.blocks(4 * self.blocks[0].longest + SLAB, self.width + 1)
        copy._stored = list(copy.map(lambda tile: _read_only(recode(tile))))
        return copy

    def collect(self, work: Callable[[Tile], dict[str, Any]]) -> dict[str, Any]:
        """Gather per-row results into whole columns, in the order of the data."""
        size = int(self.layout.sizes.sum())
        columns: dict[str, Any] = {}

        def store(tile: Tile) -> None:
            places = tile.block.look_up(self.layout.places)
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
        rows, longest = self.layout.rows(block), block.longest
        one_hot, predictors = self.split or (None, self.predictors)
        one_hot = one_hot and one_hot._replace(codes=through(one_hot.codes, rows))
        dense = np.empty((predictors.width + 1, len(block.items), longest))
        predictors.fill(rows, dense[:-1])
        real = None
        if block.sizes.min(initial=longest) < longest:
            real = (np.arange(longest) < block.sizes[:, None]).astype(float)
        vectors: dict[str, Any] = {name: through(v, rows) for name, v in self.vectors.items()}
        known = {name: vectors.pop(name) for name in ("y", "weights", "offset") if name in vectors}
        return Tile(block, dense.transpose(1, 0, 2), one_hot, real, **known, extra=vectors)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_stored": None}


def _read_only(tile: Tile) -> Tile:
    tile.dense.flags.writeable = False
    return tile


def without_offset(tile: Tile) -> Floats:
    return tile.y if tile.offset is None else tile.y - tile.offset
