"""Exact null distributions of rank statistics, for data without ties."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from broompy.frames.typing import Floats

MOST_SIGNED_RANKS = 1000
MOST_RANK_SUM_STEPS = 30_000_000
# Past this many values in each sample, the rank sum's recurrence needs exact integers.
_MOST_IN_DOUBLES = 50


@dataclass(frozen=True)
class Symmetric:
    """A symmetric distribution on 0 to `top`, held as the running total of its lower half."""

    top: int
    lower_half: Floats

    def at_most(self, value: float) -> float:
        value = round(value)
        if value < 0:
            return 0.0
        if value < len(self.lower_half):
            return float(self.lower_half[value])
        return 1 - self.at_most(self.top - value - 1)

    def tails(self, value: float) -> tuple[float, float]:
        """The chances of at most, and of at least, `value`. Neither loses a tiny one."""
        return self.at_most(value), self.at_most(self.top - value)

    def quantile(self, chance: float) -> int:
        """The least value whose lower tail reaches `chance`, allowing for rounding as R does."""
        fuzz = 10 * math.ulp(1.0)
        if chance <= 0.5:
            return int(self.lower_half.searchsorted(chance - fuzz))
        return self.top - int(self.lower_half.searchsorted(1 - chance + fuzz, "right"))


def signed_rank(n: int) -> Symmetric:
    """The sum of the ranks of the positive values among `n`."""
    check_work(n <= MOST_SIGNED_RANKS, f"more than {MOST_SIGNED_RANKS:,} values")
    top = n * (n + 1) // 2
    ways = np.zeros(top // 2 + 1)
    ways[0] = 1
    for rank in range(1, n + 1):
        ways[rank:] = ways[rank:] + ways[:-rank]
    return Symmetric(top, ways.cumsum() / 2.0**n)


def rank_sum(m: int, n: int) -> Symmetric:
    """Mann and Whitney's count, whose frequencies are a Gaussian binomial's coefficients."""
    m, n = sorted((m, n))
    size = m * n // 2 + 1
    check_work(m * size <= MOST_RANK_SUM_STEPS, f"samples of {m:,} and {n:,}")
    ways = np.zeros(size + m, dtype=float if m <= _MOST_IN_DOUBLES else object)
    ways[0] = 1
    for i in range(1, m + 1):
        # Multiply by 1 - z^(n + i), then divide by 1 - z^i.
        ways[n + i :] = ways[n + i :] - ways[: -(n + i)]
        strides = ways[: len(ways) // i * i].reshape(-1, i)
        strides.cumsum(axis=0, out=strides)
    total = ways.dtype.type(math.comb(m + n, m))
    return Symmetric(m * n, (ways[:size].cumsum() / total).astype(np.float64))


@functools.cache
def spearman(n: int) -> Symmetric:
    """The sum of squared differences between two rankings of a small `n`."""
    top = (n**3 - n) // 3
    # A row for each set of ranks that the first few positions may have taken.
    ways = np.zeros((2**n, top // 2 + 1))
    ways[0, 0] = 1
    for taken in range(2**n - 1):
        for rank in range(n):
            if not taken >> rank & 1:
                target = ways[taken | 1 << rank, (rank - taken.bit_count()) ** 2 :]
                target += ways[taken, : len(target)]
    return Symmetric(top, ways[-1].cumsum() / math.factorial(n))


def check_work(feasible: bool, what: str) -> None:
    if not feasible:
        raise ValueError(
            f"An exact test of {what} would take too long. "
            "Use `exact=False`: at this size the normal approximation is close."
        )
