"""What the fits of `lm`, `glm` and `multinom` show besides the basics."""

from typing import Literal, TypeVar

import numpy as np
import pandas as pd

from broompy.arguments import strict
from broompy.frames.tables import table
from broompy.models.batch import Batch, MeanBatch
from broompy.models.fit import Fit

B = TypeVar("B", bound=Batch)
MB = TypeVar("MB", bound=MeanBatch)


class LikelihoodFit(Fit[B]):
    """A fit with a deviance and a likelihood."""

    @property
    def deviance(self) -> float:
        """The deviance; for a linear model, the residual sum of squares."""
        return float(self._statistic("deviance"))

    @property
    def llf(self) -> float:
        """The log-likelihood."""
        return float(self._statistic("logLik"))

    @property
    def aic(self) -> float:
        """R's AIC, which counts an estimated dispersion as a parameter."""
        return float(self._statistic("AIC"))

    @property
    def bic(self) -> float:
        """R's BIC."""
        return float(self._statistic("BIC"))

    def _statistic(self, name: str) -> float:
        return self._model.fit_statistics()[name][0]


class RegressionFit(LikelihoodFit[MB]):
    """A fit with one mean for each row."""

    @property
    def df_model(self) -> int:
        """The number of coefficients that were estimated, besides the intercept."""
        return int(self._model.df_null[0]) - self.df_resid

    @strict
    def residuals(
        self,
        *,
        type: Literal["deviance", "pearson", "working", "response", "partial"] | None = None,
    ) -> pd.Series | pd.DataFrame:
        """Return R's `residuals`: by default "response" for `lm`, and "deviance" for `glm`.

        "partial" adds each term's centred effect to the working residuals, in a column per term.
        """
        if type is None:
            return self.resid
        binding, kinds = self._model.sample.in_memory("`residuals`"), self._model.residuals()
        kind = "working" if type == "partial" else type
        residuals = binding.tiles.collect(lambda tile: {kind: kinds(tile)[kind]})[kind]
        if type != "partial":
            return pd.Series(residuals, binding.index.view())
        matrix, design = binding.matrix(), self._model.design
        effects = matrix - matrix.mean(axis=0) * design.has_intercept
        effects *= np.nan_to_num(self._model.estimates[0])
        terms = enumerate(design.term_labels, start=1)
        partial = {
            label: residuals + effects[:, design.assign == i].sum(axis=1) for i, label in terms
        }
        return table(partial, binding.index)

    def influence(self) -> pd.DataFrame:
        """Return what leaving out each row would change, in closed form.

        The columns are R's `rstudent`, `dffits`, `covratio` and `dfbetas`, as `.stud.resid`,
        `.dffits`, `.covratio` and a `.dfbetas_<term>` for each coefficient.
        """
        binding = self._model.sample.in_memory("`influence`")
        return table(binding.tiles.collect(self._model.influence()), binding.index)
