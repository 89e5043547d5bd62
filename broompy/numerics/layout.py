"""Which rows belong to which problem of a batch, and how to cut them into cache-sized blocks."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from broompy.frames.typing import Booleans, Integers
from broompy.numerics.products import SLAB
from broompy.numerics.random_stream import RStream
from broompy.parallel import in_threads, with_progress

# Problems share a block if padding the shortest to the longest adds at most this share.
MOST_PADDING = 0.2
FEW_GROUPS, ROWS_SORTED_AT_ONCE = 2**8, 2**16
DRAWS_AT_ONCE, MOST_BYTES_HELD, RECENT_CHUNKS = 2**16, 2**24, 4
GOLDEN_RATIO = (1 + 5**0.5) / 2


class Block(NamedTuple):
    """For each of `items`, a run of `sizes` slots from `starts`."""

    items: Integers
    starts: Integers
    sizes: Integers


class Resampling:
    """`times` resamples of `population`, or without `replace` permutations, one after another.

    They are drawn in chunks. The first chunks are held, and the others drawn again when they
    are needed, from the place in the stream where each began.
    """

    def __init__(self, stream: RStream, population: Integers, times: int, replace: bool) -> None:
        self.population, self.times, self.replace = population, times, replace
        self._per_chunk = max(DRAWS_AT_ONCE // len(population), 1)
        self._bookmarks = []
        self._held: list[Integers] = []
        self._recent: dict[int, Integers] = {}
        count = -(-times // self._per_chunk)
        for number in with_progress(range(count), "Drawing", count):
            self._bookmarks.append(stream.bookmark())
            chunk = self._draw_chunk(stream, number)
            if number == len(self._held) and (number + 1) * chunk.nbytes <= MOST_BYTES_HELD:
                self._held.append(chunk)

    @property
    def origin(self) -> tuple[bytes, int, bool]:
        """What, with the population, decides every draw."""
        words, position = self._bookmarks[0]
        return words.tobytes(), position, self.replace

    def layout(self) -> "Layout":
        """Make each resample a problem."""
        size = len(self.population)
        return Layout(np.arange(self.times) * size, np.full(self.times, size), self)

    def resample(self, item: int) -> Integers:
        size = len(self.population)
        return self.draw(np.array([item * size]), size)[0]

    def draw(self, starts: Integers, width: int) -> Integers:
        """Return a line of `width` rows from each slot in `starts`, all within one resample."""
        numbers, places = np.divmod(starts, self._per_chunk * len(self.population))
        lines = np.empty((len(starts), width), np.intp)
        for number in np.unique(numbers).tolist():
            own = numbers == number
            lines[own] = sliding_window_view(self._chunk(number), width)[places[own]]
        return lines

    def _chunk(self, number: int) -> Integers:
        if number < len(self._held):
            return self._held[number]
        if (chunk := self._recent.get(number)) is None:
            chunk = self._draw_chunk(RStream.at(self._bookmarks[number]), number)
            # Threads may be reading the old dict, so it is replaced and never changed.
            self._recent = dict([*self._recent.items(), (number, chunk)][-RECENT_CHUNKS:])
        return chunk

    def _draw_chunk(self, stream: RStream, number: int) -> Integers:
        size, count = (
            len(self.population),
            min(self._per_chunk, self.times - number * self._per_chunk),
        )
        if self.replace:
            drawn = stream.sample(size, size * count, replace=True)
        else:
            drawn = np.concatenate([stream.sample(size) for _ in range(count)])
        return self.population.astype(np.min_scalar_type(self.population.max())).take(drawn)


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
        if isinstance(self.order, Resampling):  # Their population stands for them, undrawn.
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
