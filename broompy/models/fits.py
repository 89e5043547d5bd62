"""The objects that `lm` and `glm` return for one data set."""

from dataclasses import dataclass
from functools import singledispatch
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from broompy.arguments import check_level, plural, strict
from broompy.conditions import quietly
from broompy.display import Display, Displayable
from broompy.frames.partitions import as_partitions
from broompy.frames.sources import as_frame
from broompy.frames.tables import table
from broompy.frames.typing import Floats
from broompy.generics import Chainable
from broompy.models.batch import Batch, Request
from broompy.models.generalized import GeneralizedBatch
from broompy.models.linear import LinearBatch
from broompy.models.responses import modelled_levels
from broompy.models.summaries import Summary, summarise_generalized, summarise_linear
from broompy.numerics.distributions import two_sided_p

B = TypeVar("B", bound=Batch)

_R_NAMES = {".fitted": "fit", ".lower": "lwr", ".upper": "upr", ".se.fit": "se.fit"}


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Chainable, Displayable, Generic[B]):
    """One fitted regression. Its attributes have statsmodels' names and R's values."""

    batch: B

    @property
    def formula(self) -> str:
        return self.batch.design.recipe.terms.formula

    @property
    def params(self) -> pd.Series:
        """The coefficients, with NaN for aliased terms."""
        return self._by_term(self.batch.estimates)

    @property
    def bse(self) -> pd.Series:
        return self._by_term(self.batch.std_errors)

    @property
    @quietly
    def tvalues(self) -> pd.Series:
        return self._by_term(self.batch.estimates / self.batch.std_errors)

    @property
    def pvalues(self) -> pd.Series:
        return self._by_term(two_sided_p(self.tvalues.to_numpy()[None], self.batch.df_test))

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted means of the rows that were used, on the scale of the response."""
        return self._per_row(Request(True, False, type_predict="response"), None)[".fitted"].rename(
            None
        )

    @property
    def resid(self) -> pd.Series:
        """As R's `resid`: observed minus fitted, or for a GLM the deviance residuals."""
        return self._per_row(Request(True), None)[".resid"].rename(None)

    @property
    def nobs(self) -> int:
        return int(self.batch.nobs[0])

    @property
    def df_resid(self) -> int:
        return int(self.batch.df_residual[0])

    @property
    def df_model(self) -> int:
        return int(self.batch.solution.rank[0]) - self.batch.design.has_intercept

    @property
    def deviance(self) -> float:
        return float(self.batch.deviance[0])

    @property
    def llf(self) -> float:
        return float(self.batch.log_likelihood[0])

    @property
    def aic(self) -> float:
        return float(self.batch.aic[0])

    @property
    def bic(self) -> float:
        return float(self.batch.bic[0])

    @strict
    def conf_int(self, *, conf_level: float = 0.95, conf_method: str | None = None) -> pd.DataFrame:
        """Return `conf.low` and `conf.high`, indexed by term."""
        low, high = self.batch.limits(check_level(conf_level), conf_method)
        return table({"conf.low": low[0], "conf.high": high[0]}, self._terms)

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance of the coefficients, as R's `vcov`."""
        root = np.where(self.batch.solution.kept[0][:, None], self.batch.solution.root[0], np.nan)
        return pd.DataFrame(root @ root.T * self.batch.dispersion[0], self._terms, self._terms)

    def model_matrix(self) -> pd.DataFrame:
        """Return the design matrix of the rows that were used."""
        binding = self.batch.sample.in_memory("`model_matrix`")
        rows = binding.model_frame.kept
        matrix = np.empty((self.batch.design.width, 1, len(binding.model_frame)))
        binding.tiles.predictors.fill(slice(0, None) if rows is None else rows[None], matrix)
        names = self.batch.design.names[0].tolist()
        return pd.DataFrame(matrix[:, 0].T, binding.index.view(), names, copy=False)

    @strict
    def predict(
        self,
        newdata: Any = None,
        *,
        type: str = "link",
        se_fit: bool = False,
        interval: str | None = None,
        conf_level: float = 0.95,
    ) -> pd.Series | pd.DataFrame:
        """Predict every row of `newdata`, or the rows that were used.

        As in R, a GLM predicts on the link scale unless `type="response"`. With `se_fit` or
        `interval` the result is a frame with `fit`, `lwr`, `upr` and `se.fit`.
        """
        request = Request(newdata is None, False, se_fit, interval, conf_level, type)
        predicted = self._per_row(request, newdata).rename(columns=_R_NAMES)
        return predicted if predicted.shape[1] > 1 else predicted["fit"].rename(None)

    def _per_row(self, request: Request, newdata: Any) -> pd.DataFrame:
        predict = self.batch.predictor(request)
        if newdata is None:
            binding = self.batch.sample.in_memory("This")
            return table(predict(binding), binding.index)
        if as_partitions(newdata):
            raise TypeError("`predict` takes rows in memory. `augment(newdata=...)` streams.")
        binding = self.batch.sample.binder.new(as_frame(newdata, argument="newdata"))
        return table(binding.on_all_rows(predict(binding)), binding.frame.index)

    @property
    def _terms(self) -> pd.Index:
        return pd.Index(self.batch.names[0].tolist())

    def _by_term(self, values: Floats) -> pd.Series:
        return pd.Series(values[0], self._terms)

    def _shown(self, kind: str, *notes: str) -> Display:
        used = f"{plural(self.nobs, 'row')} used"
        if dropped := self.batch.sample.dropped:
            used += f", {dropped:,} dropped for missing values"
        return Display(f"{kind}: {self.formula}", self.tidy(), [*filter(None, notes), f"{used}."])


class LinearFit(Fit[LinearBatch]):
    """What `lm` returns."""

    @property
    def rsquared(self) -> float:
        return float(self.batch.goodness()["r.squared"][0])

    @property
    def rsquared_adj(self) -> float:
        return float(self.batch.goodness()["adj.r.squared"][0])

    @property
    def mse_resid(self) -> float:
        """The residual variance, which is the square of `glance`'s `sigma`."""
        return float(self.batch.dispersion[0])

    def summary(self) -> Summary:
        """Return the report that R's `summary` prints."""
        return summarise_linear(self.batch)

    def _display(self) -> Display:
        quality = (
            f"R-squared {self.rsquared:.4g}, residual standard error {self.mse_resid**0.5:.4g}."
        )
        return self._shown("Linear model", quality)


class GeneralizedFit(Fit[GeneralizedBatch]):
    """What `glm` returns."""

    @property
    def family(self) -> str:
        return self.batch.family.name

    @property
    def link(self) -> str:
        return self.batch.family.link.name

    @property
    def null_deviance(self) -> float:
        return float(self.batch.null_deviance[0])

    @property
    def scale(self) -> float:
        """The dispersion."""
        return float(self.batch.dispersion[0])

    @property
    def converged(self) -> bool:
        return bool(self.batch.estimate.converged[0])

    @property
    def theta(self) -> float:
        """The negative binomial's shape: the variance is mu + mu**2 / theta."""
        if self.batch.theta is None:
            raise AttributeError(f"A {self.family} model has no theta.")
        return float(self.batch.theta.value[0])

    def summary(self) -> Summary:
        """Return the report that R's `summary` prints."""
        return summarise_generalized(self.batch)

    def _display(self) -> Display:
        outcome = modelled_levels(self.batch.design)
        quality = f"Deviance {self.deviance:.5g} on {self.df_resid:,} degrees of freedom"
        quality += f", theta {self.theta:.4g}." if self.batch.theta else "."
        kind = f"Generalised linear model ({self.family}, {self.link} link)"
        return self._shown(kind, outcome and f"Models {outcome}.", quality)


@singledispatch
def as_fit(batch: Batch) -> Fit[Any]:
    """Wrap a batch of one."""
    if isinstance(batch, LinearBatch):
        return LinearFit(batch)
    assert isinstance(batch, GeneralizedBatch)
    return GeneralizedFit(batch)
