"""The blocked Cholesky factor of I + Λ'Z'WZΛ, and what its inverse gives.

ΛΛ' = Σ is the covariance of the random effects, and V = 1/W + ZΣZ' that of the rows. Only the
entries of the inverse where Z'Z has one are computed, by Takahashi's recurrences.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from broompy.frames.typing import Floats
from broompy.numerics.mixed.nesting import Fold
from broompy.numerics.mixed.structure import (
    CrossProducts,
    Effects,
    as_effects,
    as_matrix,
    product_totals,
    totals,
)

# Stands in for a standard deviation of zero. It changes no sum, and it can be divided out again
# without loss, which gives exact derivatives on the boundary.
_NEARLY_ZERO = 1e-30


@dataclass(frozen=True)
class SolvedEffects:
    """For right-hand sides Z'Wr: the `effects` ΣZ'V⁻¹r and the `scores` Z'V⁻¹r.

    `explained` is r'Wr - r'V⁻¹r.
    """

    effects: Effects
    scores: Effects
    explained: Floats


@dataclass(frozen=True)
class Inverse:
    """The conditional covariance of the effects, laid out like `CrossProducts`.

    For each term, `variances` has its blocks by level, and `information` the sum of the same
    blocks of Z'V⁻¹Z, which is the derivative of the log determinant by the term's Σ.
    """

    chain: Floats
    between: Floats
    crossed: Floats
    variances: list[Floats]
    information: list[Floats]


@dataclass(frozen=True)
class _Pivot:
    """One stage's rows of the factor. With L its diagonal blocks, `whiten` is L⁻¹Λ'."""

    own: Floats
    whiten: Floats
    to_scores: Floats  # L⁻¹Λ⁻¹
    above: Floats
    between: Floats
    between_matrix: Any


def _times(left: Floats, right: Floats) -> Floats:
    return np.einsum("ijm,jkm->ikm", left, right)


def _inner(left: Floats, right: Floats) -> Floats:
    return np.einsum("jim,jkm->ikm", left, right)


def _outer(left: Floats, right: Floats) -> Floats:
    return np.einsum("ijm,kjm->ikm", left, right)


def _inverse_factors(blocks: Floats) -> tuple[Floats, float]:
    """Return L⁻¹, where LL' is I plus each block, and the sum of their log determinants."""
    width = len(blocks)
    identity = np.eye(width)[:, :, None]
    rows = np.empty((width, 2 * width, blocks.shape[2]))
    rows[:, :width], rows[:, width:] = blocks + identity, identity
    log_determinant = 0.0
    for j in range(width):
        log_determinant += np.log(rows[j, j]).sum()
        rows[j] /= np.sqrt(rows[j, j])
        if j + 1 < width:
            rows[j + 1 :] -= rows[j, j + 1 : width, None] * rows[j]
    if not np.isfinite(log_determinant):
        raise np.linalg.LinAlgError("A block is not positive definite.")
    return rows[:, width:], log_determinant


class Elimination:
    """Each term's Σ is given by its principal `axes` and the `spreads` along them."""

    def __init__(
        self, products: CrossProducts, axes: Sequence[Floats], spreads: Sequence[Floats]
    ) -> None:
        self.products, self.structure = products, products.structure
        spreads = [np.maximum(spread, _NEARLY_ZERO) for spread in spreads]
        pairs = list(zip(axes, spreads, strict=True))
        self._roots = self.structure.through_folds(Fold.repeat, [u * s for u, s in pairs])
        self._duals = self.structure.through_folds(Fold.repeat, [u / s for u, s in pairs])
        self.log_determinant = 0.0
        self._pivots: list[_Pivot] = []
        chain, between, crossed = products.chain, products.between, products.crossed
        for stage in self.structure.stages:
            k, root, matrix, met = stage.width, self._roots[stage.term], None, np.empty(0)
            own = chain[:k, :k]
            half = (root.T @ own.reshape(k, -1)).reshape(own.shape)
            inverse, log_determinant = _inverse_factors(root.T @ half)
            self.log_determinant += log_determinant
            whiten = root @ inverse
            above = _times(whiten, chain[:k, k:])
            if meetings := stage.meetings:
                if self._pivots:
                    between = totals(meetings.of_source, meetings.size, between)
                met = np.einsum("ije,je->ie", whiten.take(meetings.levels, -1), between[:k])
                between = between[k:] - np.einsum("jie,je->ie", above[..., meetings.levels], met)
                matrix = meetings.matrix(met)
                crossed = crossed - meetings.gram(matrix)
            chain = stage.to_parents(chain[k:, k:] - _inner(above, above))
            to_scores = self._duals[stage.term] @ inverse
            self._pivots.append(_Pivot(own, whiten, to_scores, above, met, matrix))
        if self.structure.crossed:
            self._factor_crossed(crossed)

    def _factor_crossed(self, crossed: Floats) -> None:
        transposed = [root.T for root in self._roots]
        self._half = np.ascontiguousarray(self._by_term(transposed, crossed).T)
        block = self._by_term(transposed, self._half)
        block.flat[:: len(block) + 1] += 1
        self._factor = scipy.linalg.cholesky(
            block.T, lower=True, overwrite_a=True, check_finite=False
        )
        self.log_determinant += 2 * np.log(self._factor.diagonal()).sum()

    def _by_term(self, matrices: Sequence[Floats], rows: Floats) -> Floats:
        """Multiply the dense block's `rows` by one small matrix for all levels of each term."""
        product = np.empty(rows.shape)
        for index, span in self.structure.crossed.items():
            width = len(matrices[index])
            out = product[span].reshape(width, -1)
            np.dot(matrices[index], rows[span].reshape(width, -1), out=out)
        return product

    def solve(self, sides: Effects) -> SolvedEffects:
        structure, problems = self.structure, sides[0].shape[1]
        sides = structure.through_folds(Fold.fold, sides)
        explained = np.zeros((problems, problems))
        crossed = structure.join(sides) if structure.crossed else np.empty(0)
        owed, whitened = None, []
        for stage, pivot in zip(structure.stages, self._pivots, strict=True):
            side, k = sides[stage.term], stage.width
            white = _times(pivot.whiten, side if owed is None else side - owed[:k])
            passed = _inner(pivot.above, white)
            owed = stage.to_parents(passed if owed is None else passed + owed[k:])
            if stage.meetings:
                crossed = crossed - pivot.between_matrix.T @ as_matrix(white)
            explained += (white @ white.transpose(0, 2, 1)).sum(axis=0)
            whitened.append(white)

        effects, scores = {}, {}
        if structure.crossed:
            side = self._by_term([root.T for root in self._roots], crossed)
            spherical = scipy.linalg.lapack.dpotrs(self._factor, side, lower=True)[0]
            explained += side.T @ spherical
            crossed = self._by_term(self._roots, spherical)
            effects = structure.split(crossed)
            scores = structure.split(self._by_term(self._duals, spherical))
        path = None
        for stage, pivot, white in zip(
            structure.stages[::-1], self._pivots[::-1], whitened[::-1], strict=True
        ):
            if path is not None:
                path = stage.from_parents(path)
                white -= _times(pivot.above, path)
            if stage.meetings:
                white -= as_effects(pivot.between_matrix @ crossed, stage.width)
            own = effects[stage.term] = _inner(pivot.whiten, white)
            scores[stage.term] = _inner(pivot.to_scores, white)
            path = own if path is None else np.concatenate([own, path])
        return SolvedEffects(
            structure.through_folds(Fold.unfold, effects),
            structure.through_folds(Fold.unfold, scores),
            explained,
        )

    @cached_property
    def inverse(self) -> Inverse:
        structure = self.structure
        crossed, variances, information = self._invert_crossed()
        chain: Floats = np.empty((0, 0, 1))
        between, outer_meetings = np.empty(0), None
        for stage, pivot in zip(structure.stages[::-1], self._pivots[::-1], strict=True):
            # `reach` and `met` are the stage's rows of the factor times the rest's inverse.
            chain = stage.from_parents(chain)
            reach = _times(pivot.above, chain)
            spread: Floats | float = 0.0
            if meetings := stage.meetings:
                by_level = meetings.levels, meetings.shape[0]
                met = meetings.sample(pivot.between_matrix, crossed)
                if outer_meetings:
                    between = between[:, outer_meetings.of_source]
                    reach += product_totals(*by_level, pivot.between, between)
                    met += np.einsum("ije,je->ie", pivot.above[..., meetings.levels], between)
                spread = product_totals(*by_level, pivot.between, met)
                met = -np.einsum("jie,je->ie", pivot.whiten.take(meetings.levels, -1), met)
                between = np.concatenate([met, between]) if outer_meetings else met
                outer_meetings = meetings
            spread = spread + _outer(pivot.above, reach)
            left = _times(pivot.whiten, pivot.own) - _times(spread, pivot.to_scores)
            information[stage.term] = np.einsum("jim,jkm->ik", pivot.to_scores, left)
            own = _inner(pivot.whiten, pivot.whiten + _times(spread, pivot.whiten))
            variances[stage.term] = own
            k, above = stage.width, chain
            chain = np.empty((k + len(above), k + len(above), own.shape[2]))
            chain[:k, :k], chain[k:, k:], chain[:k, k:] = own, above, -_inner(pivot.whiten, reach)
            chain[k:, :k] = chain[:k, k:].transpose(1, 0, 2)
        return Inverse(
            chain,
            between,
            crossed,
            structure.through_folds(Fold.own_blocks, variances),
            structure.through_folds(Fold.sum_of_blocks, information),
        )

    def _invert_crossed(self) -> tuple[Floats, dict[int, Floats], dict[int, Floats]]:
        if not self.structure.crossed:
            return np.empty(0), {}, {}
        lower = scipy.linalg.lapack.dpotri(self._factor, lower=True)[0]
        inverse = np.add(lower, lower.T, order="C")
        np.fill_diagonal(inverse, lower.diagonal())
        del lower
        variances, information = {}, {}
        for index, span in self.structure.crossed.items():
            k = self.structure.terms[index].width
            rows = inverse[span].reshape(k, -1) @ self._half[span].reshape(k, -1).T
            information[index] = self._duals[index] @ rows
        inverse = self._by_term(self._roots, inverse).T
        inverse = self._by_term(self._roots, inverse)
        for index, span in self.structure.crossed.items():
            term = self.structure.terms[index]
            blocks = inverse[span, span].reshape(term.width, term.size, term.width, term.size)
            variances[index] = blocks.diagonal(axis1=1, axis2=3).copy()
        return inverse, variances, information

    def row_variances(self) -> Floats:
        """Return the conditional variance of each row's random part."""
        structure, inverse = self.structure, self.inverse
        columns, codes = structure.chain_columns, structure.finest.codes
        total = np.zeros(len(codes))
        for column, blocks in zip(columns, inverse.chain, strict=True):
            total += column * np.einsum("kn,kn->n", blocks.take(codes, -1), columns)
        if meetings := structure.stages[0].meetings:
            crossed, effects = structure.crossed_columns, structure.crossed_codes
            for column, effect, met in zip(crossed, effects, meetings.of_source, strict=True):
                with_chain = np.einsum("kn,kn->n", inverse.between.take(met, -1), columns)
                cells = inverse.crossed.take(effect * structure.crossed_size + effects)
                total += column * (2 * with_chain + np.einsum("kn,kn->n", cells, crossed))
        return total
