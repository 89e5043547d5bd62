"""Which rows belong to which problem of a batch, and how to cut them into cache-sized blocks."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from broompy.frames.typing import Booleans, Integers
from broompy.numerics.products import SLAB
from broompy.parallel import in_threads

# Problems share a block if padding the shortest to the longest adds at most this share.
MOST_PADDING = 0.2
FEW_GROUPS, ROWS_SORTED_AT_ONCE = 2**8, 2**16
GOLDEN_RATIO = (1 + 5**0.5) / 2


class Block(NamedTuple):
    """For each of `items`, a run of `sizes` slots from `starts`."""

    items: Integers
    starts: Integers
    sizes: Integers


@dataclass(frozen=True)
class Resampling:
    """Rows drawn with replacement. A slot's draw follows from the seed, so none is stored."""

    seed: int
    population: Integers

    def draw(self, starts: Integers, width: int) -> Integers:
        bits = np.random.PCG64(self.seed)
        generator, position = np.random.Generator(bits), 0
        uniform = np.empty((len(starts), width))
        for start, line in zip(starts.tolist(), uniform, strict=True):
            bits.advance((start - position) % 2**128)
            generator.random(out=line)
            position = start + width
        return self.population.take((uniform * len(self.population)).astype(np.intp))


@dataclass(frozen=True)
class Layout:
    """Problem `i` owns `sizes[i]` slots from `starts[i]`, and `order` maps slots to rows.

    Problems may share slots, which is how one data set serves many submodels. `places` maps
    slots to positions in per-row results. None stands for the identity in both.
    """

    starts: Integers
    sizes: Integers
    order: Integers | Resampling | None = None
    places: Integers | None = None

    @classmethod
    def of(cls, size: int, kept: Integers | None, groups: Integers | None, count: int) -> "Layout":
        """Lay out `size` rows, those at `kept`, by their codes in `groups`."""
        if groups is None:
            return cls(np.zeros(1, int), np.array([size]), kept)
        codes = groups if kept is None else groups[kept]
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
        if isinstance(self.order, Resampling):
            return replace(self, sizes=sizes)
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
        shortest_stretch = most_rows if self.places is None else max(4 * SLAB, 4 * least_size)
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

    def slots(self, block: Block) -> slice | Integers:
        """A short problem's last slot is repeated to fill its line."""
        if len(block.items) == 1:
            return slice(int(block.starts[0]), int(block.starts[0] + block.sizes[0]))
        longest = block.sizes.max(initial=1)
        slots = block.starts[:, None] + np.arange(longest)
        tail = slots[:, block.sizes.min(initial=longest) :]
        np.minimum(tail, (block.starts + block.sizes - 1)[:, None], out=tail)
        return slots

    def rows(self, block: Block, slots: slice | Integers) -> slice | Integers:
        if isinstance(self.order, Resampling):
            return self.order.draw(block.starts, int(block.sizes.max(initial=1)))
        return through(self.order, slots)


def through(mapping: Integers | None, slots: slice | Integers) -> slice | Integers:
    if mapping is None:
        return slots
    return mapping[None, slots] if isinstance(slots, slice) else mapping.take(slots)


def _sort(codes: Integers, count: int) -> tuple[Integers, Integers]:
    """Return the stable order of the codes, and how many there are of each."""

    def by_code(start: int) -> list[Integers]:
        stretch = codes[start : start + ROWS_SORTED_AT_ONCE]
        order = _stable_order(stretch, count)
        order += start
        return np.split(order, np.bincount(stretch, minlength=count).cumsum()[:-1])

    if count > FEW_GROUPS or len(codes) <= ROWS_SORTED_AT_ONCE:
        return _stable_order(codes, count), np.bincount(codes, minlength=count)
    # Stretches are sorted in the cache and on every core, and then dealt out to their groups.
    stretches = in_threads(by_code, range(0, len(codes), ROWS_SORTED_AT_ONCE))
    groups = list(zip(*stretches, strict=True))
    sizes = np.array([sum(map(len, pieces)) for pieces in groups])
    return np.concatenate([piece for pieces in groups for piece in pieces]), sizes


def _stable_order(codes: Integers, count: int) -> Integers:
    """NumPy's stable sort is a quick radix sort only up to 16 bits."""
    if count <= 2**16:
        return np.argsort(codes.astype(np.min_scalar_type(count - 1)), kind="stable")
    return np.sort((codes.astype(np.int64) << 32) | np.arange(len(codes))) & (2**32 - 1)
