"""Fit a model to a fold's training rows, and predict its test rows."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing
from broompy.dispatch import takes_option
from broompy.formula.model_frame import OFFSET, SUBSET, WEIGHTS
from broompy.frames.snapshots import same_values
from broompy.frames.tables import column, table
from broompy.frames.typing import Integers
from broompy.generics import augment
from broompy.models.base import Model
from broompy.models.fit import Fit
from broompy.models.sample import MemorySample
from broompy.resampling.truth import Truth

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
    # Columns in which a gap or an unseen level has not stopped a prediction.
    harmless: frozenset[str] = frozenset()

    @abstractmethod
    def predict(self, train: Integers, test: Integers) -> Predictions: ...

    def _learn_of(self, fit: Fit[Any]) -> None:
        model, design = fit._model, fit._model.design
        if self.truth is None:
            self.truth, self.predictors, self.labels = Truth.of_model(model, self.frame), [], []
        elif self.truth.name != design.response.column_name:
            raise ValueError(f"Its response isn't `{self.truth.name}`, as in the first fold.")
        self.predictors = list(dict.fromkeys([*self.predictors, *predictors_of(model)]))
        self.labels = [
            *{*self.labels, *(name for name, is_level in model.inputs.items() if is_level)}
        ]

    def _predict_with(self, fit: Fit[Any], test: Integers) -> Predictions:
        assert self.truth is not None
        read = [name for name in fit._model.design.data_columns if name in self.frame]
        options: dict[str, Any] = {"type_predict": "prob" if self.truth.has_classes else "response"}
        if takes_option(augment, fit, "allow_new_levels"):
            options["allow_new_levels"] = True
        added = fit.augment(newdata=self.frame[read].take(test), new_levels="nan", **options)
        if not self.truth.has_classes:
            return {PREDICTION: added[".fitted"].to_numpy()}
        return {name: added[name].array for name in added.columns.difference(read, sort=False)}


def predictors_of(model: Model) -> list[str]:
    """The columns that a prediction reads."""
    design = model.design
    return [*model.inputs, *design.columns_of(design.offsets), *design.columns_of(design.extras)]


class Updater(Learner):
    """A fit of ours. Arguments that it was given as values are columns of `frame`."""

    def __init__(self, fit: Fit[Any], data: pd.DataFrame) -> None:
        design = fit._model.design
        # With only the fit's own columns, a dot in the formula keeps its meaning.
        columns = {
            n: column(data, n).array for n in design.data_columns if n not in design.supplied
        }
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
    given = {name: frame[name] for name in fit._model.design.supplied}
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
    design = fit._model.design
    if design.positions is not None and (
        SUBSET not in design.supplied or np.bincount(design.positions).max() > 1
    ):
        raise ValueError(
            "This fit is of a resample, or its `subset` repeats rows. Fit to a frame of those "
            "rows, and make the folds from that."
        )
    if not design.supplied:
        return {}
    own = fit._model.sample.in_memory("This").frame
    if own.index.equals(data.index):
        rows = np.arange(len(own))
    else:
        rows = own.index.get_indexer(data.index) if own.index.is_unique else np.array([-1])
    if (rows < 0).any() or not all(same_values(own[n].take(rows), v) for n, v in data.items()):
        raise ValueError(
            f"The fit was given {listing(name.strip('()') for name in design.supplied)} as values "
            "for its own rows, and the folds have other rows. Put the values in a column of the "
            "data, and fit with that column's name."
        )
    return {name: own[name].array.take(rows) for name in design.supplied}
