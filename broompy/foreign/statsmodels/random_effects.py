"""A MixedLM's random effects and leverage, as lme4 finds them: also where a variance is zero."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy

from broompy.frames.typing import Floats


class RandomEffects:
    """`loadings` turn independent effects, as variable as the residuals, into each row's share.

    Its columns go group by group, so that `inverse`, of their penalised products, has blocks.
    """

    def __init__(self, results: Any) -> None:
        self.results, self.model = results, results.model
        sizes, directions = np.linalg.eigh(np.asarray(results.cov_re) / results.scale)
        self.root = directions * np.sqrt(np.maximum(sizes, 0))
        self.loadings, self.inverse = self._by_loop() if self.model.k_vc else self._at_once()

    @property
    def _members(self) -> list[Any]:
        return [self.model.row_indices[group] for group in self.model.group_labels]

    def _at_once(self) -> tuple[Any, Any]:
        """Without variance components, every group has the same number of effects."""
        members, rows = self._members, self.model.exog_re @ self.root
        (size, width), count = rows.shape, len(members)
        codes = np.empty(size, np.intp)
        codes[np.concatenate(members)] = np.repeat(np.arange(count), list(map(len, members)))
        products = np.array([[np.bincount(codes, a * b) for a in rows.T] for b in rows.T]).T
        blocks = np.linalg.inv(products + np.eye(width)), np.arange(count), np.arange(count + 1)
        loadings = scipy.sparse.bsr_array((rows[:, None], codes, np.arange(size + 1)))
        return loadings.tocsr(), scipy.sparse.bsr_array(blocks).tocsr()

    def _by_loop(self) -> tuple[Any, Any]:
        model, members, blocks = self.model, self._members, []
        sizes = np.sqrt(np.asarray(self.results.vcomp) / self.results.scale)
        for group, rows in enumerate(members):
            parts = [model.exog_re[rows] @ self.root] if model.k_re else []
            parts += [
                size * own[group] for size, own in zip(sizes, model.exog_vc.mats, strict=True)
            ]
            blocks.append(
                np.hstack([p.toarray() if scipy.sparse.issparse(p) else p for p in parts])
            )
        inverses = [np.linalg.inv(block.T @ block + np.eye(block.shape[1])) for block in blocks]
        loadings, inverse = (
            scipy.sparse.csr_array(scipy.sparse.block_diag(b)) for b in (blocks, inverses)
        )
        loadings.eliminate_zeros()
        return loadings[np.argsort(np.concatenate(members))], inverse

    @cached_property
    def _modes(self) -> Floats:
        left = self.model.endog - self.model.exog @ np.asarray(self.results.fe_params)
        return self.inverse @ (self.loadings.T @ left)

    def on_rows(self) -> Floats:
        """Return the random part of each row's prediction."""
        return self.loadings @ self._modes

    def by_group(self) -> tuple[Floats, Floats]:
        """Return the effects and their conditional deviations, shaped (groups, effects)."""
        width = len(self.root)
        spread = self.root @ self.inverse.tobsr((width, width)).data @ self.root.T
        errors = np.sqrt(np.einsum("gii->gi", spread) * self.results.scale)
        return self._modes.reshape(-1, width) @ self.root.T, errors

    def leverage(self) -> Floats:
        """Return that of the random effects, plus that of what they leave of the predictors."""
        shrunk, x = self.loadings @ self.inverse, self.model.exog
        left = x - shrunk @ (self.loadings.T @ x)
        fixed = np.einsum("ij,ij->i", left @ np.linalg.inv(x.T @ left), left)
        return (shrunk * self.loadings).sum(axis=1) + fixed
