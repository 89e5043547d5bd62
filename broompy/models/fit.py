"""What a caller holds: a model behind the three verbs, and for one fit its numbers by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, Self, TypeVar, Unpack

import numpy as np
import pandas as pd

from broompy.arguments import check_level, listing, plural, strict
from broompy.conditions import quietly
from broompy.dispatch import by_name, generic
from broompy.display import Display
from broompy.formula.syntax import names_in
from broompy.formula.terms import read_terms
from broompy.formula.update import update_formula
from broompy.frames.groups import keyed_table
from broompy.frames.partitions import as_partitions
from broompy.frames.sources import as_frame
from broompy.frames.tables import table
from broompy.frames.typing import Data, Floats
from broompy.models.augment import augment_model
from broompy.models.base import ConfMethod, Interval, Model, Request
from broompy.models.binding import Binding, NewData, NewLevels
from broompy.models.coefficients import tidy_model
from broompy.models.covariance import CovarianceOptions
from broompy.numerics.distributions import two_sided_p
from broompy.results import Collection, Result

M = TypeVar("M", bound=Model, covariant=True)

_R_NAMES = {".fitted": "fit", ".lower": "lwr", ".upper": "upr", ".se.fit": "se.fit"}


class Fitter(NamedTuple):
    """The function that made a fit, with those of its arguments that aren't the sample's.

    `tied` maps "formula" or an argument to those that no longer hold when it changes.
    """

    function: Callable[..., Any]
    arguments: Mapping[str, Any]
    tied: Mapping[str, tuple[str, ...]] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Result, Generic[M]):
    """What one fit and a collection of fits share. A collection's tables have its keys first."""

    _model: M
    _fitter: Fitter | None = None

    @property
    def formula(self) -> str:
        """The formula as it was written."""
        return self._model.formula

    @strict
    def tidy(
        self,
        *,
        conf_int: bool = False,
        conf_level: float = 0.95,
        conf_method: ConfMethod | None = None,
        exponentiate: bool = False,
        split_terms: bool = False,
        **covariance: Unpack[CovarianceOptions],
    ) -> pd.DataFrame:
        """Return a row per coefficient. An aliased one keeps its row, with NaN.

        Parameters
        ----------
        conf_int, conf_level
            Add `conf.low` and `conf.high`.
        conf_method
            By default R's: the profile for a GLM, and Wald's with a robust covariance.
        exponentiate
            Exponentiate the estimates and limits, as for odds ratios, but not the errors.
        split_terms
            Add each term's `variable` and `level`.
        vcov, cluster, lag, adjust
            A robust covariance: "HC0" to "HC3", "HAC" with its `lag`, or a matrix. `cluster` is
            a column's name, a list of names, a formula or values.
        """
        model, level = self._model.with_covariance(**covariance), check_level(conf_level)
        limits = model.limits(level, conf_method) if conf_int else None
        return tidy_model(model, limits, exponentiate, split_terms)

    @strict
    def glance(self, **covariance: Unpack[CovarianceOptions]) -> pd.DataFrame:
        """Return one row for the model. With a robust covariance, an overall test is Wald's."""
        model = self._model.with_covariance(**covariance)
        columns = {name: np.array(values) for name, values in model.statistics().items()}
        return keyed_table(model.sample.keys, np.arange(len(model.nobs)), columns)

    @strict
    def augment(
        self,
        data: Data | None = None,
        newdata: NewData | None = None,
        *,
        se_fit: bool = False,
        interval: Interval | None = None,
        conf_level: float = 0.95,
        type_predict: Literal["link", "response", "prob"] | None = None,
        type_residuals: Literal["deviance", "pearson"] | None = None,
        new_levels: NewLevels = "error",
        **covariance: Unpack[CovarianceOptions],
    ) -> pd.DataFrame:
        """Return a row per observation, in the order and with the index of the data.

        Partitioned data gives a stream of its own kind.

        Parameters
        ----------
        data
            The training data, to keep all its rows and columns.
        newdata
            Other rows to predict.
        se_fit, interval, conf_level
            Add `.se.fit`, and `.lower` and `.upper`.
        type_predict, type_residuals
            The scales of a GLM, by default "link" and "deviance". For classes, "prob" gives
            `.pred_class` and a `.pred_<level>` for each.
        new_levels
            "nan" predicts NaN for a level or a group that the fit didn't see.
        vcov, cluster, lag, adjust
            The covariance behind `.se.fit` and the intervals, as for `tidy`.
        """
        options = se_fit, interval, conf_level, type_predict, type_residuals
        model = self._model.with_covariance(**covariance)
        return augment_model(
            model, Request(newdata is None, True, *options), data, newdata, new_levels
        )

    def update(self, formula: str | None = None, **arguments: Any) -> Self:
        """Fit again with another formula, `data` or any other argument, as R's `update`.

        In the formula a dot stands for what was there, as in `". ~ . - x"` and `"log(.) ~ ."`.
        """
        if self._fitter is None:
            raise TypeError(
                "This refits the model with other terms or rows, which only a fit that broompy "
                "made can do. Fit it with `broompy.lm` or `broompy.glm`."
            )
        function, own, tied = self._fitter
        changed = [*arguments, *(["formula"] if formula else [])]
        lapsed = {name for argument in changed for name in tied.get(argument, ())}
        kept = self._model.sample.arguments() | {n: v for n, v in own.items() if n not in lapsed}
        if formula is not None:
            formula = self._updated_formula(formula)
            if "contrasts" in kept:
                kept["contrasts"] = _contrasts_in(formula, kept["contrasts"])
        data = arguments.pop("data") if "data" in arguments else self._model.sample.data
        return function(formula or self.formula, data, **kept | arguments)

    def _updated_formula(self, change: str) -> str:
        recipe = self._model.design.recipe
        named = {name for variable in recipe.terms.variables for name in names_in(variable.node)}
        return update_formula(self.formula, change, [c for c in recipe.columns if c in named])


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


def _contrasts_in(formula: str, contrasts: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the contrasts of factors that a formula doesn't have."""
    terms = read_terms(formula, [], allow_bars=True)
    variables = [terms.variables[position] for term in terms.terms for position in term.variables]
    names = {name for v in variables for name in (v.label, v.column_name, *names_in(v.node))}
    return {name: contrast for name, contrast in contrasts.items() if name in names}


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
        where = dropped.by_variable(model.design.recipe)
        used += f", {dropped.count:,} dropped for missing values" + (where and f": {where}")
    return [*notes, f"{used}."]


@generic
def as_fit(x: object, purpose: str) -> Fitted[Model]:
    """Return a fit of ours as it is, or another library's regression as one of ours."""
    if isinstance(x, Fitted):
        return x
    if adopt := by_name(as_fit, x):
        return adopt(x)
    if isinstance(x, Collection):
        raise TypeError(
            f"`{purpose}` takes these fits one at a time, as in `{purpose}(fits[key])`."
        )
    given = f"a fit of {type(x.model).__name__}" if hasattr(x, "model") else type(x).__name__
    raise TypeError(
        f"`{purpose}` needs a fit from broompy, such as `lm`'s or `glm`'s, or a fitted OLS, WLS or "
        f"GLM from statsmodels, not {given}."
    )


def model_of(x: object, purpose: str) -> Model:
    """Return the model that a function, such as "anova", should work on."""
    return as_fit(x, purpose)._model
