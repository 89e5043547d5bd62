"""R's random numbers: the draws that follow `set.seed`, from R 3.6 on.

NumPy's `MT19937` is R's generator. What differs is how it is seeded, and how its 32-bit words
become positions and normal numbers. Every draw takes exactly the words that R's takes.
"""

from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from broompy.arguments import check_count, strict
from broompy.frames.typing import Floats, Integers

STATE_WORDS = 624
LARGEST_SEED = 2**31 - 1
WORDS_AT_ONCE = 2**16
# A draw below this takes one word of the stream.
ONE_WORD = 2**15
# From a population above this, R draws up to half by drawing again after each repeat.
LARGEST_SHUFFLE = 10**7


class RStream:
    """The random numbers that follow R's `set.seed(seed)`.

    Pass one stream as the `seed=` of several calls, and each goes on where the last one stopped,
    as the lines of an R script do. Positions count from 0, so they are R's minus 1.

    Examples
    --------
    >>> stream = RStream(123)
    >>> stream.sample(10, 4)
    array([2, 9, 1, 7])
    >>> stream.runif(2).round(4)
    array([0.8924, 0.5514])
    """

    _bits: np.random.MT19937

    def __init__(self, seed: int) -> None:
        if isinstance(seed, bool) or not isinstance(seed, Integral):
            raise TypeError(f"`seed` must be a whole number, not {seed!r}.")
        if abs(word := int(seed)) > LARGEST_SEED:
            raise ValueError(
                f"R's seeds go up to {LARGEST_SEED:,} either side of 0, and {seed} is beyond "
                "that. Use a smaller one, or pass a NumPy `Generator` as `seed=`."
            )
        # R discards 50 steps of this congruence, and the next gives way to a counter.
        words = [word := (69069 * word + 1) % 2**32 for _ in range(51 + STATE_WORDS)]
        self._bits = _twister(np.array(words[51:], np.uint32), STATE_WORDS)

    @strict
    def sample(
        self, x: int | ArrayLike, size: int | None = None, *, replace: bool = False
    ) -> NDArray[Any]:
        """Draw `size` of the values of `x`, or of the positions below it if it is a number.

        Without `size`, as many are drawn as there are.
        """
        values = None if np.ndim(x) == 0 else np.asarray(x)  # type: ignore[arg-type]
        count = check_count("x", x, 0) if values is None else len(values)
        size = count if size is None else check_count("size", size, 0)
        if size > count and not (replace and count):
            advice = " Pass `replace=True` to let values repeat." if count else ""
            raise ValueError(f"Can't draw {size:,} values from {count:,}.{advice}")
        drawn = self._with_replacement(count, size) if replace else self._distinct(count, size)
        return drawn if values is None else values[drawn]

    @strict
    def runif(self, n: int, min: float = 0.0, max: float = 1.0) -> Floats:
        """Draw `n` numbers evenly from between `min` and `max`."""
        n = check_count("n", n, 0)
        if not -np.inf < min <= max < np.inf:
            raise ValueError(f"`min` and `max` must be finite and in order, not {min} and {max}.")
        return min + (max - min) * (self._uniform(n) if min < max else np.zeros(n))

    @strict
    def rnorm(self, n: int, mean: ArrayLike = 0.0, sd: ArrayLike = 1.0) -> Floats:
        """Draw `n` normal numbers. `mean` and `sd` are one number, or one for each."""
        n = check_count("n", n, 0)
        means, spreads = (np.broadcast_to(np.asarray(value, float), n) for value in (mean, sd))
        if (spreads < 0).any():
            raise ValueError("`sd` can't be negative.")
        # R draws nothing where chance can't change the result.
        varies = np.isfinite(means) & np.isfinite(spreads) & (spreads > 0)
        coarse, fine = self._uniform(2 * int(varies.sum())).reshape(-1, 2).T
        normal = np.where(np.isfinite(spreads), 0.0, np.nan)
        normal[varies] = ndtri((np.floor(coarse * 2**27) + fine) / 2**27)
        return means + spreads * normal

    def bookmark(self) -> tuple[NDArray[np.uint32], int]:
        """The stream's place, from which `RStream.at` gives the same draws again."""
        state = self._bits.state["state"]
        return state["key"], state["pos"]

    @classmethod
    def at(cls, bookmark: tuple[NDArray[np.uint32], int]) -> Self:
        """A new stream that goes on from a `bookmark`."""
        stream = cls.__new__(cls)
        stream._bits = _twister(*bookmark)
        return stream

    def __repr__(self) -> str:
        return "<RStream: R's random numbers>"

    def _uniform(self, size: int) -> Floats:
        return np.maximum(self._bits.random_raw(size) / 2**32, 0.5 / (2**32 - 1))

    def _candidates(self, below: int, size: int) -> Integers:
        """Numbers under the first power of two from `below` up, from each word's upper half."""
        bits = (below - 1).bit_length()
        halves = self._bits.random_raw((size, bits // 16 + 1)).view(np.int64)
        halves >>= 16
        numbers = halves[:, 0]
        for half in halves.T[1:]:
            numbers = numbers << 16 | half
        numbers &= 2**bits - 1
        return numbers

    def _with_replacement(self, count: int, size: int) -> Integers:
        drawn, done = np.empty(size, np.intp), 0
        while done < size:
            candidates = self._candidates(count, min(size - done, WORDS_AT_ONCE))
            accepted = candidates.compress(candidates < count)
            drawn[done : done + len(accepted)] = accepted
            done += len(accepted)
        return drawn

    def _distinct(self, count: int, size: int) -> Integers:
        if count > LARGEST_SHUFFLE and size <= count / 2:
            seen: dict[int, None] = {}
            while len(seen) < size:
                seen |= dict.fromkeys(self._with_replacement(count, size - len(seen)).tolist())
            return np.fromiter(seen, np.intp)
        # Each draw changes places with the last of those left, so the draws gather at the end.
        order = np.arange(count, dtype=np.min_scalar_type(count))
        pool, left, last = order.data, count, count - size
        while left > max(last, ONE_WORD):
            left -= _swap_with_last(order[:left], self._some_choices(left, last))
        while left > last:
            mask = 2 ** (left - 1).bit_length() - 1
            for candidate in self._candidates(left, left - last).tolist():
                if (chosen := candidate & mask) < left:
                    left -= 1
                    pool[chosen], pool[left] = pool[left], pool[chosen]
                    if left == (mask >> 1) + 1:
                        mask >>= 1
        return order[last:][::-1].astype(np.intp)

    def _some_choices(self, left: int, last: int) -> Integers:
        """Draw below `left`, then below one less, and so on, while that takes as many bits."""
        stop = max(last, 2 ** ((left - 1).bit_length() - 1))
        candidates = self._candidates(left, min(left - stop, left // 32, WORDS_AT_ONCE))
        # Each verdict depends on how many were accepted before, so they settle from the front.
        accepted, earlier = candidates < left, None
        while earlier is None or (accepted != earlier).any():
            accepted, earlier = candidates < left + accepted - accepted.cumsum(), accepted
        return candidates[accepted]


def _swap_with_last(pool: Integers, chosen: Integers) -> int:
    """Swap each chosen place in turn with the last, the last but one and so on. Return how many."""
    ends = len(pool) - 1 - np.arange(len(chosen))
    # Swaps that share no place with another can all be made at once.
    places = np.array([chosen, ends])
    ordered = np.sort(places, axis=None)
    shared = np.isin(places, ordered[1:][np.diff(ordered) == 0], kind="table").any(axis=0)
    one, other = chosen[~shared], ends[~shared]
    pool[one], pool[other] = pool[other], pool[one]
    values = pool.data
    for place, end in zip(chosen[shared].tolist(), ends[shared].tolist(), strict=True):
        values[place], values[end] = values[end], values[place]
    return len(chosen)


Seed: TypeAlias = int | RStream | np.random.Generator | None


def as_stream(seed: Seed) -> RStream:
    """The stream that a `seed=` stands for. A `Generator` starts a new one, and moves on."""
    if isinstance(seed, RStream):
        return seed
    is_beyond_r = isinstance(seed, Integral) and seed > LARGEST_SEED
    if seed is None or isinstance(seed, np.random.Generator) or is_beyond_r:
        words = np.random.default_rng(seed).integers(2**32, size=STATE_WORDS, dtype=np.uint32)
        return RStream.at((words, STATE_WORDS))
    return RStream(seed)


def _twister(words: NDArray[np.uint32], position: int) -> np.random.MT19937:
    bits = np.random.MT19937(0)
    bits.state = {"bit_generator": "MT19937", "state": {"key": words, "pos": position}}
    return bits
