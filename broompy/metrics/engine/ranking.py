"""Order rows within every group at once, and accumulate along that order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from broompy.frames.typing import Floats, Integers
from broompy.metrics.engine.scored_rows import ScoredRows


@dataclass(frozen=True)
class Runs:
    """Consecutive stretches of an array, one per group. A stretch may be empty."""

    sizes: Integers
    starts: Integers

    @classmethod
    def of(cls, sizes: Any) -> "Runs":
        """Lay stretches of the given sizes end to end."""
        sizes = np.asarray(sizes, dtype=np.intp)
        return cls(sizes, sizes.cumsum() - sizes)

    @classmethod
    def of_groups(cls, rows: ScoredRows) -> "Runs":
        """Return the stretches that `rows` fill once they are in order of group."""
        if rows.groups is None:
            return cls.of([len(rows)])
        return cls.of(np.bincount(rows.groups, minlength=rows.n_groups))

    def spread(self, per_run: NDArray[Any]) -> NDArray[Any]:
        """Give each entry its run's value, in a form that broadcasts against the entries."""
        return per_run if len(per_run) == 1 else per_run.repeat(self.sizes)

    def total(self, values: NDArray[Any]) -> Floats:
        """Return each run's sum."""
        totals, filled = np.zeros(len(self.sizes)), self.sizes > 0
        totals[filled] = np.add.reduceat(values, self.starts[filled])
        return totals

    def ends(self) -> Integers:
        """Return the position of the last entry of each run that has one."""
        return (self.starts + self.sizes - 1)[self.sizes > 0]

    def last(self, values: NDArray[Any]) -> Floats:
        """Return each run's last value, or 0 for an empty run."""
        last = np.zeros(len(self.sizes))
        last[self.sizes > 0] = values[self.ends()]
        return last

    def previous(self, values: NDArray[Any], first: float = 0) -> NDArray[Any]:
        """Return the value before each one in its run, which for a run's first is `first`."""
        shifted = np.empty_like(values)
        shifted[1:] = values[:-1]
        shifted[self.starts[self.sizes > 0]] = first
        return shifted

    def running_total(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return cumulative sums that start afresh in each run."""
        if len(self.sizes) == 1 or not len(values):
            return values.cumsum()
        if values.dtype.kind != "f":
            return self._restarted(values.cumsum())
        # One sum goes through all the runs, so a run of large values would swamp the next.
        # Powers of two bring them to one scale and round nothing.
        scale = self.spread(np.ldexp(1.0, np.frexp(self.total(np.abs(values)))[1]))
        return self._restarted((values / scale).cumsum()) * scale

    def _restarted(self, sums: NDArray[Any]) -> NDArray[Any]:
        sums -= self.spread(np.where(self.starts > 0, sums[self.starts - 1], 0))
        return sums

    def tie_ends(self, ordered: NDArray[Any]) -> tuple[Any, "Runs"]:
        """Return an index of the last entry of each set of ties, and the runs that those form."""
        is_end = np.ones(len(ordered), dtype=bool)
        np.not_equal(ordered[1:], ordered[:-1], out=is_end[:-1])
        is_end[self.ends()] = True
        if is_end.all():
            return slice(None), self
        ends = np.flatnonzero(is_end)
        return ends, Runs.of(
            ends.searchsorted(self.starts + self.sizes) - ends.searchsorted(self.starts)
        )


def group_order(rows: ScoredRows) -> Integers:
    """Return the positions that bring each group's rows together, in their own order."""
    if rows.groups is None:
        return np.arange(len(rows))
    # NumPy sorts narrow integers by radix.
    return rows.groups.astype(np.min_scalar_type(rows.n_groups)).argsort(kind="stable")


def falling_order(values: Floats, rows: ScoredRows) -> tuple[Integers, Floats]:
    """Order by group, then from the highest value down, keeping the order of ties.

    Returns the positions, and the values in that order. NumPy sorts values several times faster
    than it finds their order, so this sorts integers made of the group, the leading bits of the
    value, and the position. The few rows whose leading bits agree are put right afterwards.
    """
    if not len(values):
        return np.arange(0), values
    bits = (values + 0.0).view(np.int64)  # Adding zero turns -0.0 into 0.0.
    if bits.min() < 0:
        bits ^= (bits >> 63) & np.iinfo(np.int64).max
    low, high = int(bits.min()), int(bits.max())
    row_bits, group_bits = len(values).bit_length(), (rows.n_groups - 1).bit_length()
    keys = np.subtract(high, bits, out=bits).view(np.uint64)
    keys >>= np.uint64(max((high - low).bit_length() + row_bits + group_bits - 64, 0))
    keys <<= np.uint64(row_bits)
    keys |= np.arange(len(values), dtype=np.uint64)
    if rows.groups is not None and group_bits:
        keys |= rows.groups.astype(np.uint64) << np.uint64(64 - group_bits)
    keys.sort()
    order = (keys.view(np.int64) & (2**row_bits - 1)).astype(np.intp, copy=False)
    ordered = values.take(order)
    keys >>= np.uint64(row_bits)
    rises = np.flatnonzero(ordered[1:] > ordered[:-1])
    unsettled = np.unique(keys[rises][keys[rises] == keys[rises + 1]])
    if unsettled.size:
        firsts = keys.searchsorted(unsettled)
        runs = Runs.of(keys.searchsorted(unsettled, "right") - firsts)
        places = np.arange(runs.sizes.sum()) + runs.spread(firsts - runs.starts)
        settled = places[np.lexsort([-ordered[places], keys[places]])]
        order[places], ordered[places] = order[settled], ordered[settled]
    return order, ordered


@dataclass(frozen=True)
class Steps:
    """Each group's distinct scores from the highest down, with the weight at or above each."""

    threshold: Floats
    events: NDArray[Any]
    others: NDArray[Any]
    runs: Runs

    def precision(self) -> Floats:
        """Return the share of events among the rows at or above each threshold."""
        return self.events / (self.events + self.others)

    def area(self, x: NDArray[Any], y: NDArray[Any], y_start: float = 0) -> Floats:
        """Return the area under each group's line from (0, `y_start`) through (x, y)."""
        width, height = self.runs.previous(x), self.runs.previous(y, y_start)
        np.subtract(x, width, out=width)
        height += y
        return self.runs.total(width * height) / 2


def steps_of(rows: ScoredRows, scores: Floats, is_event: NDArray[Any]) -> Steps:
    """Lower a threshold through `scores`, counting the events and the other rows that pass it."""
    order, ordered = falling_order(scores, rows)
    runs = Runs.of_groups(rows)
    ends, step_runs = runs.tie_ends(ordered)
    is_event = is_event.take(order)
    if rows.weights is None:
        events, others = is_event, ~is_event
    else:
        weights = rows.weights.take(order)
        events = weights * is_event
        others = weights - events
    events, others = runs.running_total(events)[ends], runs.running_total(others)[ends]
    return Steps(ordered[ends], events, others, step_runs)


def quantiles(rows: ScoredRows, values: Floats, shares: list[float]) -> Floats:
    """Return R's default quantiles by share and group, or with weights yardstick's own kind."""
    if not len(rows):
        return np.full((len(shares), rows.n_groups), np.nan)
    runs = Runs.of_groups(rows)
    if rows.groups is None and rows.weights is None:
        rising = np.sort(values)
    else:
        order, falling = falling_order(-values, rows)
        rising = -falling
    share = np.array(shares)[:, None]
    if rows.weights is None:
        place = share * (runs.sizes - 1)
    else:
        rising, runs, place = _weighted_places(rising, rows.weights.take(order), runs, shares)
    below = rising.take(runs.starts + np.floor(place).astype(np.intp), mode="clip")
    above = rising.take(runs.starts + np.ceil(place).astype(np.intp), mode="clip")
    between = np.where(above == below, below, below + (above - below) * (place % 1))
    return np.where(runs.sizes > 0, between, np.nan)


def _weighted_places(
    rising: Floats, weights: Floats, runs: Runs, shares: list[float]
) -> tuple[Floats, Runs, Floats]:
    """Interpolate in cumulative weight, averaging the values that zero weights leave level."""
    reached = runs.running_total(weights)
    ends, runs = runs.tie_ends(reached)
    level = Runs.of(np.diff(np.arange(len(rising))[ends], prepend=-1))
    rising, reached = level.total(rising) / level.sizes, reached[ends]
    places = []
    for share in shares:
        target = share * runs.last(reached)
        passed = runs.total(reached < runs.spread(target)).astype(np.intp)
        low, high = (reached.take(runs.starts + passed - back, mode="clip") for back in (1, 0))
        places.append(np.where(passed > 0, passed - 1 + (target - low) / (high - low), 0))
    return rising, runs, np.array(places)
