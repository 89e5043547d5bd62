"""Cross-validate a function of a frame, or a scikit-learn estimator."""

import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from broompy.arguments import listing
from broompy.frames.columns import kind_of
from broompy.frames.levels import Factor
from broompy.frames.snapshots import same_values
from broompy.frames.tables import column
from broompy.frames.typing import Integers
from broompy.models.fit import Fit
from broompy.models.responses import PREDICTED, probability_names
from broompy.resampling.learners import PREDICTION, Learner, Predictions, Updater, predictors_of
from broompy.resampling.truth import Truth
from broompy.results import Collection

# The models and families of statsmodels that predict the chance of a 1.
_BINARY = {"Logit", "Probit", "Binomial"}
_RETURN_A_FUNCTION = "return a function from test rows to predictions, and name the `response=`"


class Trainer(Learner):
    """A function from training rows to a fit: ours, another library's, or a function to predict."""

    def __init__(
        self, train: Callable[[pd.DataFrame], Any], data: pd.DataFrame, response: str | None
    ) -> None:
        self._train, self.frame, self._response = train, data, response

    def predict(self, train: Integers, test: Integers) -> Predictions:
        fit = self._train(self.frame.take(train))
        if isinstance(fit, Fit):
            design, seen = fit._model.design, fit._model.sample.in_memory("This").frame
            read = [*design.columns_of([design.response.label]), *predictors_of(fit._model)]
            self._check_unchanged(
                seen[[n for n in seen if n in {*read} - {*design.supplied}]], train
            )
            self._learn_of(fit)
            return self._predict_with(fit, test)
        if isinstance(fit, Collection) or not (hasattr(fit, "predict") or callable(fit)):
            raise TypeError(
                "The function must return one fit with `.predict`, or a function from rows to "
                f"predictions, not {type(fit).__name__}."
            )
        model, rows = getattr(fit, "model", None), self.frame.take(test)
        name = self._response_of(model)
        if hasattr(model, "endog_names"):
            rows = self._for_statsmodels(model, name, rows, train)
        else:
            rows = self._features(fit, rows.drop(columns=name))
        if self.truth is None:
            kinds = {type(own).__name__ for own in (model, getattr(model, "family", None))}
            is_binary = bool(kinds & _BINARY) and self.frame[name].dropna().isin([0, 1]).all()
            self.truth = Truth.of_column(self.frame, name, is_binary or hasattr(fit, "classes_"))
            self.predictors = [own for own in rows if own in self.frame]
            self.labels = [own for own in self.predictors if _may_be_levels(rows[own])]
        try:
            return self._predictions(fit, rows)
        except Exception:  # Libraries refuse a gap or an unseen level with errors of their own.
            if not (columns := self._by_flaws(fit, rows, train)):
                raise
        return columns

    def _check_present(self, read: Iterable[Any]) -> None:
        if made := [name for name in read if name not in self.frame]:
            raise ValueError(
                f"The function made {listing(made)}, which the test rows lack. Compute it in the "
                f"formula or before making the folds, or {_RETURN_A_FUNCTION}."
            )

    def _check_unchanged(self, seen: pd.DataFrame, train: Integers) -> None:
        """The test rows are predicted as they are, so the fit must have `seen` such rows."""
        self._check_present(seen)
        if len(seen) == len(self.frame) and all(
            same_values(self.frame[name], values) for name, values in seen.items()
        ):
            raise ValueError(
                "The function fitted all of the data, the test rows too. Fit the rows that it is "
                'given, as in `lambda rows: lm("y ~ x", rows)`.'
            )
        for name, fitted in seen.items():
            own = self.frame[name].take(train)
            if not kind_of(fitted) == kind_of(own) == "number" or same_values(fitted, own):
                continue
            # Rows may be dropped or repeated, and gaps filled.
            if (~fitted.dropna().isin(own)).sum() > own.isna().sum():
                raise ValueError(
                    f"The function changed `{name}` before fitting, or fitted other rows than it "
                    "was given, so the test rows would be on another scale. Transform it in the "
                    f"formula or before making the folds, or {_RETURN_A_FUNCTION}."
                )

    def _response_of(self, model: Any) -> str:
        """statsmodels says what it predicts, and that may be a transformation of the column."""
        name = getattr(model, "endog_names", self._response)
        if name is None:
            raise ValueError('Name the column that the model predicts, as in `response="y"`.')
        if (
            not isinstance(name, str)
            or name not in self.frame
            or self._response not in (None, name)
        ):
            wanted = f"`response={self._response!r}`" if self._response else "a column of the data"
            raise ValueError(
                f"The fit predicts `{name}`, not {wanted}. Make what it predicts a column of "
                "numbers before making the folds, or fit it with broompy."
            )
        return name

    def _for_statsmodels(
        self, model: Any, response: str, rows: pd.DataFrame, train: Integers
    ) -> pd.DataFrame:
        """Without a formula, statsmodels takes columns by their position, whatever their names."""
        if any(np.any(getattr(model, name, None)) for name in ("offset", "exposure")):
            raise ValueError(
                "statsmodels would predict the test rows without the offset or exposure. "
                "Return a function that passes it, as in `lambda test: fit.predict(test, "
                'exposure=test["years"])`, and name the `response=`.'
            )
        if formula := str(getattr(model, "formula", None) or ""):
            given = pd.DataFrame(model.data.frame)
            read = [n for n in given if re.search(rf"(?<!\w){re.escape(str(n))}(?![\w(])", formula)]
            self._check_unchanged(given[read], train)
            return rows.drop(columns=response)
        names = model.exog_names[: model.exog.shape[1]]
        seen = pd.DataFrame(model.exog, columns=names).assign(**{response: model.endog})
        constant = {} if "const" in rows else {"const": 1.0}
        self._check_unchanged(seen.drop(columns=list(constant), errors="ignore"), train)
        return rows.assign(**constant)[names]

    def _features(self, fit: Any, rows: pd.DataFrame) -> pd.DataFrame:
        if hasattr(fit, "feature_names_in_"):
            self._check_present(fit.feature_names_in_)
            return rows[list(fit.feature_names_in_)]
        if hasattr(fit, "n_features_in_") and rows.shape[1] > 1:
            raise ValueError(
                "The estimator was fitted to an array, so which columns it reads is unknown. Fit "
                f"it to a frame, or {_RETURN_A_FUNCTION}."
            )
        return rows

    def _by_flaws(self, fit: Any, rows: pd.DataFrame, train: Integers) -> Predictions:
        """Try rows with the same gaps and unseen levels together: the fit may not read those."""
        flaws = rows[self.predictors].isna()
        for name in self.labels:
            flaws[name] |= ~rows[name].isin(self.frame[name].take(train)).to_numpy()
        patterns, owners = np.unique(flaws.to_numpy(bool), axis=0, return_inverse=True)
        parts = []
        for position, pattern in enumerate(patterns):
            at = np.flatnonzero(owners.ravel() == position)
            with suppress(*[Exception] * bool(pattern.any())):
                parts.append(pd.DataFrame(self._predictions(fit, rows.take(at)), at))
                self.harmless |= {*flaws.columns[pattern]}
        return dict(pd.concat(parts).reindex(range(len(rows))).items()) if parts else {}

    def _predictions(self, fit: Any, rows: pd.DataFrame) -> Predictions:
        assert self.truth is not None
        predicted, classes = getattr(fit, "predict", fit)(rows), self.truth.values
        if isinstance(predicted, pd.Series) and rows.index.is_unique:
            is_reordered = predicted.index.is_unique and predicted.index.isin(rows.index).all()
            predicted = predicted.reindex(rows.index) if is_reordered else predicted
        if np.shape(predicted) not in ((len(rows),), (len(rows), 1)):
            raise ValueError(
                f"The predictions for {len(rows):,} rows have the shape {np.shape(predicted)}. "
                "There must be one for each row."
            )
        if not isinstance(classes, Factor):
            return {PREDICTION: np.asarray(predicted, float).ravel()}
        # By value, because scikit-learn may give back True as 1.0.
        names = dict(zip(classes.levels, probability_names(classes.levels), strict=True))
        if hasattr(getattr(fit, "model", None), "endog_names"):
            chance = np.asarray(predicted, float).ravel()
            likelier = np.where(np.isnan(chance), np.nan, chance > 0.5)
            return {PREDICTED: likelier, names[0]: 1 - chance, names[1]: chance}
        columns = {PREDICTED: np.asarray(predicted, object).ravel()}
        if hasattr(fit, "predict_proba"):
            known = np.asarray(fit.classes_).tolist()
            if strangers := [own for own in known if own not in names]:
                raise ValueError(
                    f"The model predicts {listing(strangers)}, but the response's classes are "
                    f"{listing(classes.levels)}."
                )
            chances = np.asarray(fit.predict_proba(rows)).T
            columns |= {names[own]: chance for own, chance in zip(known, chances, strict=True)}
        return columns


class EstimatorTrainer(Trainer):
    """A clone of a scikit-learn estimator predicts the response from all the other columns."""

    def __init__(self, estimator: Any, data: pd.DataFrame, response: str) -> None:
        super().__init__(self._fit_clone, data, response)
        self._estimator = estimator

    def _fit_clone(self, rows: pd.DataFrame) -> Any:
        truth = column(rows, str(self._response))
        known = truth.notna().to_numpy()
        features = rows.drop(columns=self._response)[known]
        try:
            fresh = sys.modules["sklearn.base"].clone(self._estimator)
            return fresh.fit(features, truth[known].infer_objects())
        except ValueError as error:
            text = [name for name, own in features.items() if kind_of(own) in ("text", "factor")]
            found = {"text": text, "gaps": features.columns[features.isna().any()].tolist()}
            if flaws := [f"{what} in {listing(names)}" for what, names in found.items() if names]:
                error.add_note(
                    f"The estimator gets every column but `{self._response}`, with "
                    f"{', and '.join(flaws)}. Make the folds from the columns and rows that it "
                    "can take, or use a pipeline that encodes and imputes."
                )
            raise

    def _features(self, fit: Any, rows: pd.DataFrame) -> pd.DataFrame:
        return rows


def _may_be_levels(values: pd.Series) -> bool:
    return kind_of(values) in ("text", "factor") or pd.api.types.is_integer_dtype(values)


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
        return EstimatorTrainer(model, data, response)
    if callable(model) and not isinstance(model, type):
        return Trainer(model, data, response)
    raise TypeError(
        "`fit_resamples` takes a fit from broompy, a scikit-learn estimator, a function of a frame "
        f"or a dict of these, not {type(model).__name__}. For another library's model, pass a "
        'function that fits it, such as `lambda d: smf.ols("y ~ x", d).fit()`.'
    )
