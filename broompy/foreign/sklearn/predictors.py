"""Any regressor or classifier, including other packages' that follow scikit-learn's interface."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from broompy.foreign.sklearn.features import apply, numbered
from broompy.foreign.sklearn.library import SKLEARN
from broompy.foreign.sklearn.names import feature_names
from broompy.frames.align import RowsToPredict, at_rows, augmented, given_frame
from broompy.frames.columns import as_numbers
from broompy.frames.tables import column_or_values, table
from broompy.frames.typing import ColumnLike, Floats, FrameLike, Integers
from broompy.models.responses import PREDICTED, probability_names

ClassPrediction = Literal["prob", "class"]


@SKLEARN.register("tidy", "RegressorMixin", "ClassifierMixin", inherited=True)
def tidy_importances(x: Any) -> pd.DataFrame:
    """A row per feature, with the importance that the estimator gives it."""
    importances = getattr(x, "feature_importances_", None)
    if importances is None:
        raise TypeError(
            f"`tidy` does not apply to this {type(x).__name__}. It is not one of the linear models "
            "and has no feature importances. Use `augment` for its predictions, or tidy what "
            "`permutation_importance` returns."
        )
    return table({"term": feature_names(x), "importance": np.array(importances, dtype=float)})


@SKLEARN.register("augment", "RegressorMixin", inherited=True)
def augment_regressor(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    truth: str | ColumnLike | None = None,
) -> pd.DataFrame:
    """Add `.fitted`, and `.resid` if `truth` gives the response, which estimators don't name."""
    frame = given_frame(x, data, newdata)
    rows, fitted = apply(x, frame, "predict")
    fitted = np.asarray(fitted, dtype=float)
    if fitted.ndim == 2 and fitted.shape[1] > 1:
        if truth is not None:
            raise ValueError(f"`truth` is one column, but the model predicts {fitted.shape[1]}.")
        return augmented(frame, rows, numbered(".fitted", fitted))
    added = {".fitted": fitted.ravel()}
    if truth is not None:
        added[".resid"] = numbers_at(frame, rows, truth, "truth") - added[".fitted"]
    return augmented(frame, rows, added)


@SKLEARN.register("augment", "ClassifierMixin", inherited=True)
def augment_classifier(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    type_predict: ClassPrediction | None = None,
) -> pd.DataFrame:
    """Add `.pred_class`, and `.pred_<level>` if the classifier gives probabilities."""
    frame = given_frame(x, data, newdata)
    return augmented(frame, *class_columns(x, frame, type_predict))


def numbers_at(
    frame: pd.DataFrame, rows: Integers | None, given: str | ColumnLike, option: str
) -> Floats:
    """Read an option that is a column's name or its values, on the rows that were predicted."""
    return at_rows(as_numbers(column_or_values(frame, given, option), option), rows)


def class_columns(
    x: Any, frame: pd.DataFrame, type_predict: ClassPrediction | None
) -> tuple[Integers | None, dict[str, Any]]:
    """Return the rows that a classifier can use, and its columns for them.

    The classes are plain labels. `classes_` is merely sorted, and as a Categorical that order
    would pass for a declared one, whose first level metrics take as the event.
    """
    several = "`augment` needs a classifier with one outcome, but this has several."
    if np.ndim(x.classes_[0]):
        raise TypeError(several)
    has_chances = hasattr(x, "predict_proba") and type_predict != "class"
    if type_predict == "prob" and not has_chances:
        raise ValueError(
            f"This {type(x).__name__} gives no probabilities. Leave out `type_predict`, or wrap "
            "it in `CalibratedClassifierCV` before fitting."
        )
    methods = ["predict", "predict_proba"] if has_chances else ["predict"]
    rows, predicted, *chances = apply(x, frame, *methods)
    if predicted.ndim > 1:
        raise TypeError(several)
    if predicted.dtype.kind == "U":
        predicted = predicted.astype(object)
    is_gappy = rows is not None and predicted.dtype.kind in "biu"
    added = {PREDICTED: pd.array(predicted) if is_gappy else predicted}
    if chances:
        added.update(zip(probability_names(x.classes_), chances[0].T, strict=True))
    return rows, added
