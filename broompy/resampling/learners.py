"""Fit any kind of model to a fold's training rows, and predict its test rows."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing
from broompy.dispatch import takes_option
from broompy.formula.recipe import OFFSET, SUBSET, WEIGHTS
from broompy.frames.columns import kind_of
from broompy.frames.snapshots import same_values
from broompy.frames.sources import column
from broompy.frames.tables import spread_rows, table
from broompy.frames.typing import Integers
from broompy.generics import augment
from broompy.models.fit import Fit
from broompy.models.responses import PREDICTED, probability_names
from broompy.models.sample import MemorySample
from broompy.resampling.truth import Truth
from broompy.results import Collection

# The prediction of a number. Classes have `PREDICTED`, and a probability each.
PREDICTION = ".pred"
Predictions = dict[str, Any]


class Learner(ABC):
    """A model, and the data that the folds' positions count in.

    `truth` and `labels`, the predictors that are read as levels, may await the first fit.
    """

    frame: pd.DataFrame
    truth: Truth | None = None
    predictors: list[str]
    labels: list[str]

    @abstractmethod
    def predict(self, train: Integers, test: Integers) -> Predictions: ...

    def _learn_of(self, fit: Fit[Any]) -> None:
        model, recipe = fit._model, fit._model.design.recipe
        if self.truth is None:
            self.truth, self.predictors, self.labels = Truth.of_model(model, self.frame), [], []
        elif self.truth.name != recipe.response.column_name:
            raise ValueError(f"Its response isn't `{self.truth.name}`, as in the first fold.")
        groups = recipe.columns_of(recipe.extras)
        read = [*model.inputs, *recipe.columns_of(recipe.offsets), *groups]
        self.predictors = list(dict.fromkeys([*self.predictors, *read]))
        self.labels = [
            *{*self.labels, *(name for name, is_level in model.inputs.items() if is_level)}
        ]

    def _predict_with(self, fit: Fit[Any], test: Integers) -> Predictions:
        assert self.truth is not None
        read = [name for name in fit._model.design.recipe.columns if name in self.frame]
        options: dict[str, Any] = {"type_predict": "prob" if self.truth.has_classes else "response"}
        if takes_option(augment, fit, "allow_new_levels"):
            options["allow_new_levels"] = True
        added = fit.augment(newdata=self.frame[read].take(test), new_levels="nan", **options)
        if not self.truth.has_classes:
            return {PREDICTION: added[".fitted"].to_numpy()}
        return {name: added[name].array for name in added.columns.difference(read, sort=False)}


class Updater(Learner):
    """A fit of ours. Arguments that it was given as values are columns of `frame`."""

    def __init__(self, fit: Fit[Any], data: pd.DataFrame) -> None:
        recipe = fit._model.design.recipe
        # With only the fit's own columns, a dot in the formula keeps its meaning.
        columns = {n: column(data, n).array for n in recipe.columns if n not in recipe.supplied}
        self.fit = fit
        self.frame = table(columns | _values_for(fit, table(columns, data.index)), data.index)
        self._learn_of(fit)

    def on_all_rows(self) -> Fit[Any]:
        """Return the fit to the folds' data, which is most often the one given."""
        sample = self.fit._model.sample
        if isinstance(sample, MemorySample) and all(
            _is_same(sample.binding.frame[name], values) for name, values in self.frame.items()
        ):
            return self.fit
        return refit_to(self.fit, self.frame)

    def predict(self, train: Integers, test: Integers) -> Predictions:
        return self._predict_with(refit_to(self.fit, self.frame.take(train)), test)


def refit_to(fit: Fit[Any], frame: pd.DataFrame) -> Fit[Any]:
    """Fit to `frame`, in which the arguments that `fit` was given as values are columns."""
    given = {name: frame[name] for name in fit._model.design.recipe.supplied}
    data = frame.drop(columns=list(given)) if given else frame
    arguments = {n.strip("()"): given.pop(n) for n in (WEIGHTS, OFFSET, SUBSET) if n in given}
    if given:
        own = fit._fitter.arguments.get("env", {}) if fit._fitter else {}
        arguments["env"] = own | fit._model.sample.arguments()["env"] | given
    return fit.update(data=data, **arguments)


def _is_same(first: pd.Series, second: pd.Series) -> bool:
    """Unlike `equals`, this minds the order of categories and not the index."""
    if first.dtype == second.dtype == float and np.array_equal(first, second):
        return True
    levels = [getattr(values.dtype, "categories", pd.Index([])) for values in (first, second)]
    return levels[0].equals(levels[1]) and first.array.equals(second.array)


def _values_for(fit: Fit[Any], data: pd.DataFrame) -> dict[str, Any]:
    """Find, by the index, the values that the fit was given for each row of `data`."""
    recipe = fit._model.design.recipe
    if recipe.positions is not None and (
        SUBSET not in recipe.supplied or np.bincount(recipe.positions).max() > 1
    ):
        raise ValueError(
            "This fit is of a resample, or its `subset` repeats rows. Fit to a frame of those "
            "rows, and make the folds from that."
        )
    if not recipe.supplied:
        return {}
    own = fit._model.sample.in_memory("This").frame
    if own.index.equals(data.index):
        rows = np.arange(len(own))
    else:
        rows = own.index.get_indexer(data.index) if own.index.is_unique else np.array([-1])
    if (rows < 0).any() or not all(same_values(own[n].take(rows), v) for n, v in data.items()):
        raise ValueError(
            f"The fit was given {listing(name.strip('()') for name in recipe.supplied)} as values "
            "for its own rows, and the folds have other rows. Put the values in a column of the "
            "data, and fit with that column's name."
        )
    return {name: own[name].array.take(rows) for name in recipe.supplied}


class Trainer(Learner):
    """A function from training rows to a fit: ours, another library's, or a function to predict."""

    def __init__(
        self, train: Callable[[pd.DataFrame], Any], data: pd.DataFrame, response: str | None
    ) -> None:
        self._train, self.frame, self._response = train, data, response

    def predict(self, train: Integers, test: Integers) -> Predictions:
        fit = self._train(self.frame.take(train))
        if isinstance(fit, Fit):
            self._learn_of(fit)
            recipe, seen = fit._model.design.recipe, fit._model.sample.in_memory("This").frame
            for name in recipe.columns_of([recipe.response.label]):
                self._check_unchanged(name, seen[name], train)
            return self._predict_with(fit, test)
        if isinstance(fit, Collection) or not (hasattr(fit, "predict") or callable(fit)):
            raise TypeError(
                "The function must return one fit with `.predict`, or a function from rows to "
                f"predictions, not {type(fit).__name__}."
            )
        name = self._response_of(fit)
        if hasattr(model := getattr(fit, "model", fit), "endog_names"):
            self._check_unchanged(name, pd.Series(np.ravel(model.endog)), train)
            if any(np.any(getattr(model, n, None)) for n in ("offset", "exposure")):
                raise ValueError(
                    "statsmodels would predict the test rows without the offset or exposure. "
                    "Return a function that passes it, as in `lambda test: fit.predict(test, "
                    'exposure=test["years"])`, and name the `response=`.'
                )
        rows = self.frame.take(test).drop(columns=name)
        rows = rows[list(fit.feature_names_in_)] if hasattr(fit, "feature_names_in_") else rows
        if self.truth is None:
            self.truth = Truth.of_column(self.frame, name, hasattr(fit, "classes_"))
            self.predictors = list(rows.columns)
            self.labels = [n for n, values in rows.items() if kind_of(values) in ("text", "factor")]
        try:
            return self._foreign_predictions(fit, rows)
        except Exception:  # Libraries refuse a gap or an unseen level with errors of their own.
            usable = rows.notna().all(axis=1).to_numpy()
            for label in self.labels:
                usable = usable & rows[label].isin(self.frame[label].take(train)).to_numpy()
            if usable.all() or not usable.any():
                raise
        kept = np.flatnonzero(usable)
        return spread_rows(self._foreign_predictions(fit, rows.take(kept)), kept, len(rows))

    def _check_unchanged(self, name: str, fitted: pd.Series, train: Integers) -> None:
        own = self.frame[name].take(train)
        if kind_of(fitted) == kind_of(own) == "number" and not fitted.dropna().isin(own).all():
            raise ValueError(
                f"The function changed `{name}` before fitting, so its predictions would be on "
                "another scale than the test rows. Transform it in the formula or before making "
                f"the folds, or return a function that predicts `response={name!r}` as it is."
            )

    def _response_of(self, fit: Any) -> str:
        """statsmodels says what it predicts, and that may be a transformation of the column."""
        modelled = getattr(getattr(fit, "model", None), "endog_names", None)
        if modelled is not None and modelled != (self._response or modelled):
            raise ValueError(
                f"The fit predicts `{modelled}`, not `response={self._response!r}`. Make what it "
                "predicts a column of the data, and name that."
            )
        if not isinstance(name := self._response or modelled, str) or name not in self.frame:
            raise ValueError(
                'Name the column that the model predicts, as in `response="y"`. If it predicts a '
                "transformed one, make that a column of the data first."
            )
        return name

    def _foreign_predictions(self, fit: Any, rows: pd.DataFrame) -> Predictions:
        assert self.truth is not None
        predicted = getattr(fit, "predict", fit)(rows)
        if isinstance(predicted, pd.Series) and rows.index.is_unique:
            is_reordered = predicted.index.is_unique and predicted.index.isin(rows.index).all()
            predicted = predicted.reindex(rows.index) if is_reordered else predicted
        if np.shape(predicted) not in ((len(rows),), (len(rows), 1)):
            raise ValueError(
                f"The predictions for {len(rows):,} rows have the shape {np.shape(predicted)}. "
                "There must be one for each row."
            )
        if not self.truth.has_classes:
            return {PREDICTION: np.asarray(predicted, float).ravel()}
        columns = {PREDICTED: np.asarray(predicted, object).ravel()}
        if hasattr(fit, "predict_proba"):
            names = probability_names(np.asarray(fit.classes_).tolist())
            columns |= dict(zip(names, np.asarray(fit.predict_proba(rows)).T, strict=True))
        return columns


def learner_for(model: Any, data: pd.DataFrame, response: str | None) -> Learner:
    if isinstance(model, Fit) and model._fitter is not None:
        return Updater(model, data)
    if isinstance(model, Collection):
        raise TypeError(
            "`fit_resamples` takes one fit, or a dict of fits, not a collection. Call it for each "
            "group or response, or put the groups in the formula."
        )
    is_estimator = hasattr(model, "get_params") and "sklearn.base" in sys.modules
    if is_estimator and not isinstance(model, type):
        if response is None:
            raise TypeError(
                'An estimator needs `response="y"`, the column to predict from all the others.'
            )
        known = column(data, response).notna()

        def train(rows: pd.DataFrame) -> Any:
            rows = rows if known.all() else rows[rows[response].notna().to_numpy()]
            fresh = sys.modules["sklearn.base"].clone(model)
            return fresh.fit(rows.drop(columns=response), rows[response])

        return Trainer(train, data, response)
    if callable(model) and not isinstance(model, type):
        return Trainer(model, data, response)
    raise TypeError(
        "`fit_resamples` takes a fit from broompy, a scikit-learn estimator, a function of a frame "
        f"or a dict of these, not {type(model).__name__}. For another library's model, pass a "
        'function that fits it, such as `lambda d: smf.ols("y ~ x", d).fit()`.'
    )
