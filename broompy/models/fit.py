"""One fit as a caller holds it, with its numbers by name."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, Unpack

import numpy as np
import pandas as pd

from broompy.arguments import check_level, listing, plural, strict
from broompy.conditions import quietly
from broompy.display import Display
from broompy.frames.partitions import as_partitions
from broompy.frames.tables import as_frame, table
from broompy.frames.typing import Floats
from broompy.models.base import ConfMethod, Interval, Model, Request
from broompy.models.batch import Batch, MeanBatch
from broompy.models.binding import Binding, NewData, NewLevels
from broompy.models.covariance import CovarianceOptions
from broompy.models.verbs import Fitted
from broompy.numerics.distributions import two_sided_p

M = TypeVar("M", bound=Model, covariant=True)
B = TypeVar("B", bound=Batch)
MB = TypeVar("MB", bound=MeanBatch)

_R_NAMES = {".fitted": "fit", ".lower": "lwr", ".upper": "upr", ".se.fit": "se.fit"}


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Fitted[M]):
    """One fitted model. Its attributes have statsmodels' names and R's values."""

    _path: pd.DataFrame | None = field(default=None, kw_only=True)

    @property
    def path(self) -> pd.DataFrame:
        """The changes by which `step` came to this model, with the AIC after each."""
        if self._path is None:
            raise AttributeError("Only a fit that `step` chose has a `path`.")
        return self._path.copy()

    @property
    def params(self) -> pd.Series:
        """The coefficients, with NaN for aliased terms."""
        return self._by_term(self._model.estimates)

    @property
    def bse(self) -> pd.Series:
        """The standard errors."""
        return self._by_term(self._model.std_errors)

    @property
    @quietly
    def tvalues(self) -> pd.Series:
        """The t or z statistics."""
        return self._by_term(self._model.estimates / self._model.std_errors)

    @property
    def pvalues(self) -> pd.Series:
        """The two-sided p-values."""
        return self._by_term(two_sided_p(self.tvalues.to_numpy()[None], self._model.df_tests))

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted means of the rows that were used, on the scale of the response."""
        return self._per_row(Request(True, False, type_predict="response"))[".fitted"].rename(None)

    @property
    def resid(self) -> pd.Series:
        """As R's `resid`: observed minus fitted, or for a GLM the deviance residuals."""
        return self._per_row(Request(True))[".resid"].rename(None)

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return int(self._model.nobs[0])

    @property
    def df_resid(self) -> int:
        """The residual degrees of freedom."""
        return int(self._model.df_residual[0])

    @strict
    def conf_int(
        self,
        *,
        conf_level: float = 0.95,
        conf_method: ConfMethod | None = None,
        **covariance: Unpack[CovarianceOptions],
    ) -> pd.DataFrame:
        """Return `conf.low` and `conf.high`, indexed by term."""
        model = self._model.with_covariance(**covariance)
        low, high = model.limits(check_level(conf_level), conf_method)
        return table({"conf.low": low[0].copy(), "conf.high": high[0].copy()}, self._terms)

    @strict
    def cov_params(self, **covariance: Unpack[CovarianceOptions]) -> pd.DataFrame:
        """Return the covariance of the coefficients, as R's `vcov` and sandwich's."""
        model = self._model.with_covariance(**covariance)
        aliased = np.isnan(model.estimates[0])
        matrix = np.where(aliased | aliased[:, None], np.nan, model.covariance.matrix()[0])
        return pd.DataFrame(matrix, self._terms, self._terms)

    @strict
    def model_matrix(self, newdata: NewData | None = None) -> pd.DataFrame:
        """Return the design matrix of the rows that were used, or of every row of `newdata`."""
        binding, names = self._bound(newdata, "`model_matrix`"), self._model.design.names[0]
        matrix = pd.DataFrame(binding.matrix(), binding.kept, names.tolist(), copy=False)
        if newdata is None:
            return matrix.set_axis(binding.index.view())
        return matrix.reindex(range(len(binding.frame))).set_axis(binding.frame.index.view())

    @strict
    def predict(
        self,
        newdata: NewData | None = None,
        *,
        type: Literal["link", "response"] | None = None,
        se_fit: bool = False,
        interval: Interval | None = None,
        conf_level: float = 0.95,
        new_levels: NewLevels = "error",
        **covariance: Unpack[CovarianceOptions],
    ) -> pd.Series | pd.DataFrame:
        """Predict every row of `newdata`, or the rows that were used.

        As in R, a GLM predicts on the link scale unless `type="response"`. With `se_fit` or
        `interval` the result is a frame with `fit`, `lwr`, `upr` and `se.fit`. The other options
        are those of `augment`.
        """
        request = Request(newdata is None, False, se_fit, interval, conf_level, type)
        predicted = self._per_row(request, newdata, new_levels, **covariance)
        predicted = predicted.rename(columns=_R_NAMES)
        return predicted if predicted.shape[1] > 1 else predicted["fit"].rename(None)

    def _bound(self, newdata: Any, wanted: str, new_levels: NewLevels = "error") -> Binding:
        sample = self._model.sample
        if newdata is None:
            return sample.in_memory(wanted)
        if as_partitions(newdata):
            raise TypeError(f"{wanted} takes rows in memory. `augment(newdata=...)` streams.")
        return sample.new_rows(new_levels=new_levels)(as_frame(newdata, argument="newdata"))

    def _per_row(
        self, request: Request, newdata: Any = None, new_levels: NewLevels = "error", **options: Any
    ) -> pd.DataFrame:
        predict = self._model.with_covariance(**options).predictor(request)
        binding = self._bound(newdata, "This" if newdata is None else "`predict`", new_levels)
        if newdata is None:
            return table(predict(binding), binding.index)
        return table(binding.on_all_rows(predict(binding)), binding.frame.index)

    @property
    def _terms(self) -> pd.Index:
        labels = self._model.labels | {"term": self._model.names}
        levels = [values[0].tolist() for values in labels.values()]
        return (
            pd.MultiIndex.from_arrays(levels, names=[*labels]) if levels[1:] else pd.Index(*levels)
        )

    def _by_term(self, values: Floats) -> pd.Series:
        return pd.Series(values[0], self._terms, copy=True)

    def _shown(self, kind: str, *notes: str) -> Display:
        notes = (*filter(None, notes), *notes_on_data(self._model))
        if self._path is not None:
            notes = (
                f"Chosen by `step`: {' '.join(self._path['step']).strip() or 'no change'}.",
                *notes,
            )
        return Display(f"{kind}: {self.formula}", self.tidy(), notes)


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


def notes_on_data(model: Model) -> list[str]:
    """Say how ordered factors were coded, and which rows were used."""
    dropped, notes = model.sample.dropped, []
    if ordered := model.design.polynomial_factors:
        notes.append(
            f"Polynomial contrasts code the ordered {listing(ordered)}. To compare each level with "
            f"the first, pass `contrasts={{{ordered[0]!r}: 'treatment'}}`."
        )
    used = f"{plural(int(model.nobs.sum()), 'row')} used"
    if dropped.count:
        where = dropped.by_variable(model.design)
        used += f", {dropped.count:,} dropped for missing values" + (where and f": {where}")
    return [*notes, f"{used}."]
