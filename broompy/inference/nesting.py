"""Factors whose levels belong to those of others, and what each cell counts for in an average."""

import itertools
from collections.abc import Collection, Iterable

import numpy as np

from broompy.formula.design import Design
from broompy.formula.syntax import Name
from broompy.frames.typing import Floats
from broompy.inference.reference_grid import Grid

# Each nested variable, with those that it is nested in.
Nests = dict[str, list[str]]


def find_nests(grid: Grid, counts: Floats, design: Design) -> Nests:
    """As in emmeans, the data may show a nest, or the formula may state one, as `a / b` does."""
    names = [name for name, values in grid.axes.items() if len(values) > 1]
    nests: Nests = {name: [] for name in names}
    seen = np.flatnonzero(counts)
    codes = {name: grid.places([name], seen) for name in names}
    for inner, outer in itertools.permutations(names if len(seen) else (), 2):
        owners = np.empty(len(grid.axes[inner]), np.intp)
        owners[codes[inner]] = codes[outer]
        if inner not in nests[outer] and (owners[codes[inner]] == codes[outer]).all():
            nests[inner].append(outer)
    for inner, outers in _stated_nests(design, names).items():
        nests[inner] += outers
    for inner, outers in nests.items():
        nests[inner] = list(
            dict.fromkeys([*(n for outer in outers for n in nests[outer]), *outers])
        )
    return {inner: outers for inner, outers in nests.items() if outers and inner not in outers}


def _stated_nests(design: Design, names: list[str]) -> Nests:
    """A variable with no term of its own is nested in those that get a column for every level."""
    columns = {}
    for position, variable in enumerate(design.terms.variables):
        read = design.columns_of([variable.label])
        is_itself = isinstance(variable.node, Name) or variable.label in design.levels
        if is_itself and len(read) == 1 and read[0] in names:
            columns[position] = read[0]
    terms = [
        {
            columns[i]: flag
            for i, flag in zip(t.variables, t.contrasted, strict=True)
            if i in columns
        }
        for t in design.terms.terms
    ]
    alone = {columns.get(t.variables[0]) for t in design.terms.terms if len(t.variables) == 1}
    nests = {}
    for name in (name for name in names if name not in alone):
        own = [term for term in terms if term.get(name)] or [term for term in terms if name in term]
        outers = [{n for n, flag in term.items() if not flag and n != name} for term in own]
        least = [each for each in outers if not any(other < each for other in outers)]
        nests[name] = [n for n in names if any(n in each for each in least)]
    return nests


def cell_shares(
    grid: Grid, counts: Floats, nests: Nests, kept: Collection[str], is_proportional: bool
) -> Floats:
    """Return each cell's share in the mean for its levels of `kept`.

    A nested factor is averaged over the levels that it has in each nest, and the nests after that.
    """
    cells, counts = np.arange(len(grid)), counts if counts.any() else counts + 1

    def total(values: Floats, names: Iterable[str]) -> Floats:
        places = grid.places(dict.fromkeys(names), cells)
        return np.bincount(places, values).astype(float)[places]

    exists = {name: np.sign(total(counts, [name, *outers])) for name, outers in nests.items()}
    over = [name for name in grid.axes if name not in kept]
    shares = np.ones(len(grid))
    if is_proportional:
        outers = [outer for name in over for outer in nests.get(name, ())]
        tops = [name for name in outers if name in over and name not in nests]
        given = [*tops, *(name for name in outers if name in kept)]
        shares = total(counts, tops) * total(counts, [*over, *given]) / total(counts, given)
    else:
        for name in nests.keys() & over:
            # A nest with no data takes every level, which then makes its mean inestimable.
            own = exists[name] + (total(counts, nests[name]) == 0)
            shares *= own / total(own, nests[name])
    shares /= total(shares, kept)
    for name in nests.keys() & kept:
        shares[exists[name] == 0] = 0
    return shares
