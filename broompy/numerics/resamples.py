"""The rows of many resamples, drawn as R draws them without holding them all."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from broompy.frames.typing import Integers
from broompy.numerics.random_stream import RStream
from broompy.numerics.tiles import Layout
from broompy.parallel import with_progress

DRAWS_AT_ONCE, MOST_BYTES_HELD, RECENT_CHUNKS = 2**16, 2**24, 4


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

    def layout(self) -> Layout:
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
