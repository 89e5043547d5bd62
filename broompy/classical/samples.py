"""Arrange a test's variables as samples of numbers, and summarise a sample."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from broompy.arguments import listing, plural
from broompy.classical.variables import TestVariable, check_paired, formula_call, matched, variable
from broompy.conditions import quietly
from broompy.frames.levels import level_label
from broompy.frames.typing import Floats, Integers


class Samples(NamedTuple):
    """One sample, several, or the differences within pairs. `groups` has their labels, if any."""

    values: list[Floats]
    names: list[str]
    data_name: str
    groups: tuple[str, ...] = ()
    paired: bool = False
    sources: tuple[TestVariable, ...] = ()

    def present(self) -> "Samples":
        """Drop the missing values."""
        gaps = zip(self.values, map(np.isnan, self.values), strict=True)
        return self._replace(values=[each[~gap] if gap.any() else each for each, gap in gaps])

    def sizes(self, least: int) -> Floats:
        for values, name in zip(self.values, self.names, strict=True):
            check_size(values, name, least)
        return np.array(list(map(len, self.values)), dtype=np.float64)

    def moments(self, least: int) -> tuple[Floats, Floats, Floats]:
        """Each sample's size, which must be at least `least`, its mean and its norm about that."""
        sizes = self.sizes(least)
        means, norms = np.array([each[:2] for each in map(centred, self.values, self.names)]).T
        return sizes, means, norms


def read_samples(x: Any, y: Any, data: Any, subset: Any, paired: bool = False) -> Samples:
    """Read the arguments of a one-sample, two-sample or paired test, without missing values."""
    call = formula_call(x, y, data, subset)
    if call is None:
        if paired and y is None:
            raise ValueError("A paired test needs `y`, the second value of each pair.")
        given = [variable(x, "x")] + ([] if y is None else [variable(y, "y")])
        return differences_of(*given) if paired else _as_given(given).present()
    if call.paired and len(call.variables) == 2:
        return differences_of(*call.variables)
    if paired:
        raise ValueError(
            "`y ~ group` doesn't say which rows are pairs. With a column for each member of a "
            "pair, write `Pair(before, after) ~ 1`, or pass the two columns with `paired=True`."
        )
    response, *groups = call.shaped("`y ~ group` or `y ~ 1`", 1, 2, response=True)
    samples = _by_group(response, groups).present()
    if groups and len(samples.groups) != 2:
        problem = f"`{groups[0].name}` must have exactly 2 groups, but it has "
        problem += f"{listing(samples.groups) or 'none'}."
        if len(samples.groups) > 2:
            size, rarest = min(zip(map(len, samples.values), samples.groups, strict=True))
            problem += f" The rarest is `{rarest}`, in {plural(size, 'row')}."
            problem += " Keep two with `subset=`, or use `oneway_test` or `kruskal_test`."
        raise ValueError(problem)
    return samples


def read_groups(x: Any, g: Any, data: Any, subset: Any, by_rank: bool = False) -> Samples:
    """Read two or more groups, keeping missing values. Only ranks can use an ordered factor."""
    call = formula_call(x, g, data, subset)
    if call or g is not None:
        given = call.shaped("`y ~ group`", response=True) if call else matched(x, g, ("x", "g"))
        name, held, _ = given[0]
        if by_rank and getattr(getattr(held, "dtype", held), "ordered", False):
            steps = given[0].factor().codes
            held = np.where(steps < 0, np.nan, steps)
        samples = _by_group(TestVariable(name, held), given[1:])
    elif isinstance(x, Mapping | pd.DataFrame):
        samples = _as_given([_named(values, level_label(name)) for name, values in x.items()])
    elif isinstance(x, list | tuple) and all(map(pd.api.types.is_list_like, x)):
        samples = _as_given([_named(values, f"x[{i}]") for i, values in enumerate(x)])
    else:
        raise TypeError('Pass the groups as `g`, a list of samples, or `("y ~ group", df)`.')
    if len(samples.values) < 2:
        raise ValueError(f"The data ({samples.data_name}) must have values in at least 2 groups.")
    return samples


def _named(values: Any, name: str) -> TestVariable:
    return variable(values, name)._replace(name=name)


def _as_given(given: list[TestVariable]) -> Samples:
    names = [each.name for each in given]
    values = [each.numbers() for each in given]
    return Samples(values, names, listing(names, form="{}"), sources=tuple(given))


@quietly
def differences_of(first: TestVariable, second: TestVariable) -> Samples:
    check_paired(first, second)
    values, name = first.numbers() - second.numbers(), f"{first.name} - {second.name}"
    return Samples([values], [name], f"{first.name} and {second.name}", paired=True).present()


def _by_group(response: TestVariable, groups: list[TestVariable]) -> Samples:
    """Split by each combination of the groups' levels that has a value, the first fastest."""
    if not groups:
        return _as_given([response])
    values, first = response.numbers(), groups[0].factor()
    codes, labels = first.codes, list(map(level_label, first.levels))
    for factor in (group.factor() for group in groups[1:]):
        pairs = factor.codes * np.int64(len(labels)) + codes
        seen = np.unique(pairs[(codes >= 0) & (factor.codes >= 0)])
        codes = np.where(codes < 0, -1, pd.Index(seen).get_indexer(pairs))
        cells = zip(*np.divmod(seen, len(labels)), strict=True)
        labels = [f"{labels[old]}.{level_label(factor.levels[new])}" for new, old in cells]
    parts = split(values, codes, len(labels))
    kept = [i for i, part in enumerate(parts) if not np.isnan(part).all()]
    names = [f"{response.name} in group {labels[i]}" for i in kept]
    data_name = f"{response.name} by {' and '.join(group.name for group in groups)}"
    return Samples([parts[i] for i in kept], names, data_name, tuple(labels[i] for i in kept))


def split(values: Any, codes: Integers, count: int) -> list[Any]:
    """Return the values that have each code from 0 up, in their order."""
    if count < 4:
        return [values.compress(codes == code) for code in range(count)]
    order = codes.argsort(kind="stable")
    return np.split(values[order], codes[order].searchsorted(np.arange(count)))[1:]


def check_size(values: Floats, name: str, least: int) -> None:
    if len(values) < least:
        raise ValueError(
            f"`{name}` has {plural(len(values), 'value')} once missing ones are dropped, "
            f"and this test needs at least {least}."
        )


def check_finite(values: Floats, name: str) -> None:
    if not np.isfinite(values).all():
        raise ValueError(f"`{name}` has infinite values. Drop them, or make them missing.")


@quietly
def centred(values: Floats, name: str) -> tuple[float, float, Floats]:
    """Return the mean, the root of the sum of squared deviations from it, and the deviations."""
    mean = float(values.sum()) / len(values)
    if not math.isfinite(mean):
        check_finite(values, name)
        raise ValueError(f"`{name}` is too large to sum. Divide it by a power of ten.")
    deviations = values - mean
    return mean, float(scipy.linalg.norm(deviations, check_finite=False)), deviations


def rankable(values: Floats) -> Floats:
    """Finite values in the same order, since SciPy can mistake Inf and -Inf for a gap."""
    return values if np.isfinite(values).all() else np.unique(values, return_inverse=True)[1] * 1.0


def tie_sizes(values: Floats) -> Floats:
    """The size of each group of two or more equal values."""
    ordered = np.sort(values)
    return np.unique(ordered[1:][ordered[1:] == ordered[:-1]], return_counts=True)[1] + 1.0
