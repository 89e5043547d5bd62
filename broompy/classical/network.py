"""Fisher's p-value for a table of any shape, by the network of Mehta and Patel (1983).

Given the margins, a table's probability falls as its cost rises: the sum of the log factorials
of its cells. Tables are built a column at a time. A node is what the rows still have to place,
and a path is one way of getting there, with its cost and its chance. A path is settled as soon
as bounds show that every way of finishing it costs as much as the observed table, or none does.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from broompy.conditions import quietly
from broompy.frames.typing import Floats, Integers

# Work is counted in cells visited. A path that is kept and sorted costs more than one.
_USUAL_WORK = 80_000_000
_MOST_HELD = 30_000_000
_WORK_PER_PATH = 10
_WORK_PER_STEP = 5_000
# Large batches unite more paths. The last ones keep no paths, and are quicker inside the cache.
_EDGES_AT_A_TIME, _LAST_EDGES_AT_A_TIME = 60_000, 15_000
_EQUAL_COST = 1e-7


class _Paths(NamedTuple):
    """The unsettled paths, sorted by node and then by cost."""

    nodes: Integers  # a row for each row of the table, and a column for each node
    node: Integers
    cost: Floats
    chance: Floats


class _Allowance:
    """The work that is left. It is spent before it is done, which bounds time and memory."""

    def __init__(self, work: float) -> None:
        self.left = work

    def spend(self, work: float, held: float = 0) -> None:
        self.require(work, held)
        self.left -= work

    def require(self, work: float, held: float = 0) -> None:
        if not (work <= self.left and held <= _MOST_HELD):
            longer = " A larger `workspace` allows more time." if held <= _MOST_HELD else ""
            raise ValueError(
                "This table has too many arrangements for an exact test. "
                f"Use `simulate_p_value=True`, or `chisq_test`.{longer}"
            )


def table_p_value(table: Integers, effort: float) -> float:
    """The chance of a table with these margins that is no likelier than this one."""
    rows, columns = sorted((np.sort(m[m > 0]) for m in (table.sum(1), table.sum(0))), key=len)
    if len(rows) < 2:
        return 1.0
    allowance = _Allowance(effort * _USUAL_WORK)
    bounds = len(columns) * rows[-1]
    allowance.spend(len(columns) * (2 * bounds + len(rows) * _WORK_PER_STEP), 4 * bounds)
    log_factorial = scipy.special.gammaln(np.arange(1.0, rows.sum() + 2))
    threshold = float(log_factorial[table].sum()) - _EQUAL_COST
    paths = _Paths(rows[:, None], np.zeros(1, dtype=np.intp), np.zeros(1), np.ones(1))
    p_value = 0.0
    for position, total in enumerate(columns[:-1].tolist()):
        before = allowance.left
        allowance.spend(paths.nodes.size * (total + 1), paths.nodes.shape[1] * (total + 1))
        edges = _count_edges(paths.nodes, total)
        # One node's edges are all held at once.
        allowance.spend((edges.sum() + 4 * edges.max()) * len(rows), edges.max() * len(rows))
        stage = _Stage(paths, total, columns[position + 1 :], threshold, log_factorial)
        unsettled = []
        size = _EDGES_AT_A_TIME if len(stage.later) > 1 else _LAST_EDGES_AT_A_TIME
        for first, last in _batches(edges, size):
            settled, more = stage.advance(first, last, allowance)
            p_value += settled
            if more:
                unsettled.append(more)
        if not unsettled:
            break
        # Give up early if the columns to come can't be afforded at half of this one's work.
        allowance.require((before - allowance.left) * (len(columns) - position - 3) / 2)
        paths = _merged(unsettled)
    return min(p_value, 1.0)


class _Stage:
    """Fills one more column, whose cells sum to `total`."""

    def __init__(
        self, paths: _Paths, total: int, later: Integers, threshold: float, log_factorial: Floats
    ) -> None:
        self.paths, self.total, self.later = paths, total, later
        self.threshold, self.log_factorial, self.held = threshold, log_factorial, 0
        left = int(later.sum())
        ways = log_factorial[total] + log_factorial[left] - log_factorial[total + left]
        self.log_scale = log_factorial[paths.nodes].sum(axis=0) + ways
        self.edges = paths.node.searchsorted(np.arange(paths.nodes.shape[1] + 1))
        self.keys = paths.node + 1j * paths.cost  # complex numbers sort by their real part first
        self.chance_from = _chance_from_here_on(paths)
        self.least, self.most = _row_bounds(later, int(paths.nodes.max()), log_factorial)

    def advance(self, first: int, last: int, allowance: _Allowance) -> tuple[float, _Paths | None]:
        """From these nodes, return the chance now known to count, and the paths still open."""
        paths, log_factorial = self.paths, self.log_factorial
        node, cells = _columns(paths.nodes[:, first:last], self.total)
        node += first
        left = [had.take(node) - cell for had, cell in zip(paths.nodes, cells, strict=True)]
        cost, left_cost = _total(log_factorial, cells), _total(log_factorial, left)
        chance = np.exp(self.log_scale.take(node) - cost - left_cost)
        finished = len(self.later) == 1
        least = left_cost if finished else _total(self.least, left)
        counted = self._first_costing(node, self.threshold - cost - least)
        settled = float((chance * self.chance_from.take(counted + node)).sum())
        if finished:
            return settled, None
        start = self._first_costing(node, self.threshold - cost - _total(self.most, left))
        lengths = np.maximum(counted - start, 0)
        live = lengths.nonzero()[0]
        allowance.spend(
            _WORK_PER_PATH * lengths.sum() + 4 * len(live) * len(left),
            self.held + 3 * lengths.sum(),
        )
        if not live.size:
            return settled, None
        edge, path = _ranges(start[live], lengths[live])
        nodes = np.sort([values[live] for values in left], axis=0)
        cost, chance = cost[live][edge] + paths.cost[path], chance[live][edge] * paths.chance[path]
        still_open = _merged([_Paths(nodes, edge, cost, chance)])
        self.held += 3 * len(still_open.cost) + still_open.nodes.size
        return settled, still_open

    def _first_costing(self, node: Integers, cost: Floats) -> Integers:
        """The position of each node's first path that costs at least this much."""
        if len(self.keys) == len(self.edges) - 1:
            return node + (self.paths.cost.take(node) < cost)
        return self.keys.searchsorted(node + 1j * cost)


def _total(table: Floats, counts: list[Integers]) -> Floats:
    total = table.take(counts[0])
    for values in counts[1:]:
        total += table.take(values)
    return total


def _row_bounds(columns: Integers, most: int, log_factorial: Floats) -> tuple[Floats, Floats]:
    """Shares of a lower and an upper bound on the cost of these columns, by a row's total."""
    totals = np.arange(min(most, int(columns.sum())) + 1)
    # No Poisson count is likelier than its mode, so no table beats the expected one rounded down.
    expected = totals[:, None] * columns / columns.sum()
    modes = expected.astype(np.intp)
    least = log_factorial[modes] + scipy.special.xlogy(expected - modes, expected)
    # A row costs most when it fills the largest columns first.
    falling = columns[::-1]
    packed = np.clip(totals[:, None] - (falling.cumsum() - falling), 0, falling)
    return least.sum(axis=1), log_factorial[packed].sum(axis=1)


def _ranges(starts: Integers, lengths: Integers) -> tuple[Integers, Integers]:
    """Lay ranges end to end, and say which range each value is from."""
    owner = np.arange(len(starts)).repeat(lengths)
    return owner, np.arange(len(owner)) + (starts - lengths.cumsum() + lengths).repeat(lengths)


def _columns(nodes: Integers, total: int) -> tuple[Integers, list[Integers]]:
    """Every column with this total that each node allows: the nodes, and each row's cells."""
    node, needed = np.arange(nodes.shape[1]), np.full(nodes.shape[1], total)
    cells: list[Integers] = []
    for row, available in enumerate(nodes[:-1]):
        low = np.maximum(needed - nodes[row + 1 :].sum(axis=0).take(node), 0)
        owner, cell = _ranges(low, np.minimum(available.take(node), needed) - low + 1)
        node, needed = node.take(owner), needed.take(owner) - cell
        cells = [*(earlier.take(owner) for earlier in cells), cell]
    return node, [*cells, needed]


@quietly
def _count_edges(nodes: Integers, total: int) -> Floats:
    """How many columns `_columns` would give for each node."""
    sums = np.arange(total + 1)
    ways = (sums <= nodes[0][:, None]).astype(np.float64)
    for available in nodes[1:]:
        running = np.concatenate([np.zeros((len(ways), 1)), ways.cumsum(axis=1)], axis=1)
        too_few = np.take_along_axis(running, np.maximum(sums - available[:, None], 0), axis=1)
        ways = running[:, 1:] - too_few
    return ways[:, -1]


def _batches(edges: Floats, size: int) -> Iterator[tuple[int, int]]:
    breaks = np.diff(edges.cumsum() // size).nonzero()[0] + 1
    return itertools.pairwise([0, *breaks.tolist(), len(edges)])


def _chance_from_here_on(paths: _Paths) -> Floats:
    """Each path's chance plus its node's costlier paths', with a 0 after each node's last.

    One running total over all nodes would lose the tiny chances that a small p-value is made of.
    """
    chance, gap = paths.chance.copy(), 1
    while (same := paths.node[gap:] == paths.node[:-gap]).any():
        chance[:-gap] += chance[gap:] * same
        gap *= 2
    spaced = np.zeros(len(chance) + paths.nodes.shape[1])
    spaced[np.arange(len(chance)) + paths.node] = chance
    return spaced


def _merged(parts: list[_Paths]) -> _Paths:
    """Unite equal nodes, and then a node's paths of equal cost."""
    nodes = np.concatenate([part.nodes for part in parts], axis=1)
    order = np.lexsort(nodes)
    new = np.append(True, np.diff(nodes[:, order], axis=1).any(axis=0))
    number = np.empty(len(order), dtype=np.min_scalar_type(new.sum()))
    number[order] = new.cumsum() - 1
    offsets = itertools.accumulate((part.nodes.shape[1] for part in parts), initial=0)
    node = number[np.concatenate([p.node + o for p, o in zip(parts, offsets, strict=False)])]
    cost = np.concatenate([part.cost for part in parts])
    by_cost = cost.argsort()
    ranked = by_cost[node[by_cost].argsort(kind="stable")]
    node, cost = node[ranked].astype(np.intp), cost[ranked]
    starts = np.append(True, (np.diff(node) > 0) | (np.diff(cost) > _EQUAL_COST / 100)).nonzero()[0]
    chance = np.add.reduceat(np.concatenate([part.chance for part in parts])[ranked], starts)
    return _Paths(nodes[:, order[new]], node[starts], cost[starts], chance)
