"""A model's columns made orthonormal, so that no search depends on their units or origins."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from broompy.frames.typing import Booleans, Floats
from broompy.numerics.least_squares import aliases, solve
from broompy.numerics.mixed.elimination import Elimination
from broompy.numerics.mixed.nesting import RandomColumns
from broompy.numerics.mixed.structure import Structure
from broompy.numerics.triangle import upper_factor

# R's tolerance for a column that is a combination of earlier ones.
_ALIASED = 1e-7


class Orthonormal(NamedTuple):
    """The combinations of the `kept` columns that are orthogonal and have mean square 1.

    `aliases` has the combinations that are zero, if there are any.
    """

    basis: Floats
    kept: Booleans
    aliases: Floats | None


def orthonormal(columns: Floats, weights: Floats | None = None) -> Orthonormal:
    width, count = columns.shape
    factor = np.eye(width + 1)
    factor[:width, :width] = upper_factor((columns * (1 if weights is None else weights**0.5)).T)
    solution = solve(factor[None], _ALIASED)
    kept = solution.kept[0]
    zeros = None if kept.all() else aliases(factor[None], solution)
    return Orthonormal(solution.root[0][:, kept] * count**0.5, kept, zeros)


class CollinearEffectsError(ValueError):
    """The columns of one random term are collinear. The arguments are it, and which are kept."""


class StandardRows:
    """Coefficients are `basis` times standard ones, and a term's effects `term_bases` times its."""

    def __init__(self, x: Floats, terms: Sequence[RandomColumns], weights: Floats | None) -> None:
        self.basis, self.kept, self.aliases = orthonormal(x, weights)
        self.x = self.basis.T @ x
        self.term_bases, standard = [], []
        for index, term in enumerate(terms):
            basis, kept, _ = orthonormal(term.columns, weights)
            if not kept.all():
                raise CollinearEffectsError(index, kept)
            self.term_bases.append(basis)
            standard.append(replace(term, columns=np.dot(basis.T, term.columns)))
        self.structure = Structure(standard)

    def leverages(self, elimination: Elimination, weights: Floats | None) -> Floats:
        """Return the diagonal of the hat matrix, for the weights that were eliminated."""
        leverages = elimination.row_variances()
        if len(self.x):
            weighted = self.x if weights is None else self.x * weights
            solution = elimination.solve(self.structure.collect(weighted))
            factor = np.linalg.cholesky(weighted @ self.x.T - solution.explained)
            white = np.linalg.inv(factor) @ (self.x - self.structure.on_rows(solution.effects))
            leverages += np.einsum("pn,pn->n", white, white)
        return leverages if weights is None else leverages * weights
