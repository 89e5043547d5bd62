"""A model's columns made orthonormal, so that no search depends on their units or origins."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from broompy.frames.typing import Booleans, Floats
from broompy.numerics.least_squares import solve
from broompy.numerics.mixed.elimination import Elimination
from broompy.numerics.mixed.structure import RandomColumns, Structure
from broompy.numerics.triangle import upper_factor

# R's tolerance for a column that is a combination of earlier ones.
_ALIASED = 1e-7


def orthonormal_basis(columns: Floats, weights: Floats | None) -> tuple[Floats, Booleans]:
    """Return the combinations of the columns with mean square 1, and which columns they use."""
    width, count = columns.shape
    factor = np.eye(width + 1)
    factor[:width, :width] = upper_factor((columns * (1 if weights is None else weights**0.5)).T)
    solution = solve(factor[None], _ALIASED)
    return solution.root[0][:, solution.kept[0]] * count**0.5, solution.kept[0]


class CollinearEffectsError(ValueError):
    """The columns of one random term are collinear. The arguments are it, and which are kept."""


class StandardRows:
    """Coefficients are `basis` times standard ones, and a term's effects `term_bases` times its."""

    def __init__(self, x: Floats, terms: Sequence[RandomColumns], weights: Floats | None) -> None:
        self.basis, self.kept = orthonormal_basis(x, weights)
        self.x = self.basis.T @ x
        self.term_bases, standard = [], []
        for index, term in enumerate(terms):
            basis, kept = orthonormal_basis(term.columns, weights)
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
