"""Monte Carlo p-values for tables of counts."""

import sys
from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from broompy.classical.counts import Counts, whole_counts
from broompy.frames.typing import Integers

_CELLS_AT_A_TIME = 2_000_000


def simulated_p(
    counts: Counts, statistic: Callable[[Any], Any], replicates: Any, seed: Any
) -> tuple[float, str]:
    """Return how often a random table's statistic reaches ours, and R's words for the method.

    `statistic` gives a term for each cell of a stack of tables.
    """
    if isinstance(replicates, float) and replicates.is_integer():
        replicates = int(replicates)
    if not isinstance(replicates, Integral) or int(replicates) < 1:
        raise ValueError(f"`B` must be a positive number of replicates, not {replicates!r}.")
    replicates, random = int(replicates), np.random.default_rng(seed)
    table = whole_counts(counts.observed).astype(np.int64)
    threshold = statistic(table).sum() * (1 - 64 * sys.float_info.epsilon)
    reached, step = 0, max(_CELLS_AT_A_TIME // table.size, 1)
    for start in range(0, replicates, step):
        size = min(step, replicates - start)
        if counts.shares is None:
            tables = _with_same_margins(table, size, random)
        else:
            tables = random.multinomial(table.sum(), counts.shares / counts.shares.sum(), size)
        reached += int((statistic(tables).reshape(size, -1).sum(axis=1) >= threshold).sum())
    words = f" with simulated p-value\n\t (based on {replicates} replicates)"
    return (1 + reached) / (replicates + 1), words


def _with_same_margins(table: Integers, size: int, random: np.random.Generator) -> Integers:
    """Each cell in turn is a hypergeometric draw from what its row and column have left."""
    tables = np.empty((*table.shape, size), dtype=np.int64)
    in_columns = np.repeat(table.sum(axis=0)[:, None], size, axis=1)
    for row, total in enumerate(table.sum(axis=1)[:-1]):
        in_row, further = np.full(size, total), in_columns.sum(axis=0)
        for column, available in enumerate(in_columns[:-1]):
            further -= available
            tables[row, column] = random.hypergeometric(available, further, in_row)
            in_row -= tables[row, column]
        tables[row, -1] = in_row
        in_columns -= tables[row]
    tables[-1] = in_columns
    return np.moveaxis(tables, -1, 0)
