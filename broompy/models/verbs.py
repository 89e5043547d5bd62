"""The three verbs and `update`, written once for any model and any number of groups."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, NamedTuple, Self, TypeVar, Unpack

import numpy as np
import pandas as pd

from broompy.arguments import check_level, strict
from broompy.dispatch import by_name, generic
from broompy.formula.syntax import names_in
from broompy.formula.terms import read_terms
from broompy.formula.update import update_formula
from broompy.frames.align import at_rows
from broompy.frames.groups import check_key_names, keyed_table
from broompy.frames.partitions import as_partitions
from broompy.frames.tables import as_frame, table, with_columns, with_modelled
from broompy.frames.typing import Data
from broompy.models.base import ConfMethod, Interval, Model, Predict, Request
from broompy.models.binding import Binding, NewData, NewLevels
from broompy.models.coefficients import tidy_model
from broompy.models.covariance import CovarianceOptions
from broompy.results import Collection, Result

M = TypeVar("M", bound=Model, covariant=True)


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
        if data is not None and newdata is not None:
            raise ValueError("Pass `data` for the training rows or `newdata` to predict, not both.")
        options = se_fit, interval, conf_level, type_predict, type_residuals
        model = self._model.with_covariance(**covariance)
        if newdata is None:
            return _on_training_rows(model, Request(True, True, *options), _ungrouped(data))
        return _on_new_rows(model, Request(False, True, *options), _ungrouped(newdata), new_levels)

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
        design = self._model.design
        named = {name for variable in design.terms.variables for name in names_in(variable.node)}
        return update_formula(self.formula, change, [c for c in design.data_columns if c in named])


def _on_training_rows(model: Model, request: Request, data: Any) -> Any:
    """Add the model's columns to its model frame, or to all of `data`."""
    keys, levels, predict = model.sample.keys, model.successes(), model.predictor(request)
    if keys is not None:
        predict = functools.partial(_apart_from_keys, keys, predict)

    def with_model_frame(binding: Binding) -> pd.DataFrame:
        leading = {}
        if keys is not None and binding.codes is not None:
            owners = at_rows(binding.codes, binding.kept)
            leading = {name: key.array.take(owners) for name, key in keys.items()}
        columns = leading | binding.model_columns() | predict(binding)
        return with_modelled(table(columns, binding.index), levels)

    if data is None:
        return model.sample.map(with_model_frame)
    return model.sample.augment(data, predict, functools.partial(with_modelled, levels=levels))


def _apart_from_keys(keys: pd.DataFrame, predict: Predict, binding: Binding) -> dict[str, Any]:
    columns = predict(binding)
    check_key_names(keys, columns)
    return columns


def _on_new_rows(model: Model, request: Request, newdata: Any, new_levels: NewLevels) -> Any:
    # As in broom, new rows get residuals from least squares only, if they have the response.
    partitions, with_response = as_partitions(newdata), model.is_least_squares
    levels = model.successes()
    bind = model.sample.new_rows(
        with_response=with_response, new_levels=new_levels, is_partition=partitions is not None
    )
    predictors = {
        flag: model.predictor(replace(request, residuals=flag)) for flag in {False, with_response}
    }

    def predicted(frame: pd.DataFrame) -> pd.DataFrame:
        binding = bind(frame)
        added = binding.on_all_rows(predictors[binding.has_response](binding))
        # Residuals left by an earlier `augment` don't belong to these predictions.
        fresh = frame.drop(columns=".resid") if ".resid" in frame.columns else frame
        return with_modelled(with_columns(fresh, added), levels)

    if partitions:
        return partitions.map(partitions.template.columns, predicted)
    return predicted(as_frame(newdata, argument="newdata"))


def _ungrouped(data: Any) -> Any:
    return data.obj if isinstance(data, pd.api.typing.DataFrameGroupBy) else data


def _contrasts_in(formula: str, contrasts: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the contrasts of factors that a formula doesn't have."""
    terms = read_terms(formula, [], allow_bars=True)
    variables = [terms.variables[position] for term in terms.terms for position in term.variables]
    names = {name for v in variables for name in (v.label, v.column_name, *names_in(v.node))}
    return {name: contrast for name, contrast in contrasts.items() if name in names}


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
