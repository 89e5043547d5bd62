"""Any regressor or classifier, including other packages' that follow scikit-learn's interface."""

from typing import Any

import numpy as np
import pandas as pd

from broompy.foreign.rows import given_frame
from broompy.foreign.sklearn.features import apply, feature_names, numbered
from broompy.foreign.sklearn.library import SKLEARN
from broompy.frames.columns import as_numbers
from broompy.frames.levels import level_label
from broompy.frames.sources import column_or_values
from broompy.frames.tables import table, with_columns


@SKLEARN.register("tidy", "RegressorMixin", "ClassifierMixin", inherited=True)
def tidy_importances(x: Any) -> pd.DataFrame:
    """A row per feature, with the importance that the estimator gives it."""
    importances = getattr(x, "feature_importances_", None)
    if importances is None:
        raise TypeError(
            f"`tidy` does not apply to this {type(x).__name__}. It is not one of the linear models "
            "and has no feature importances. Use `augment` for its predictions."
        )
    return table({"term": feature_names(x), "importance": np.array(importances, dtype=float)})


@SKLEARN.register("augment", "RegressorMixin", inherited=True)
def augment_regressor(
    x: Any, data: Any = None, newdata: Any = None, *, truth: Any = None
) -> pd.DataFrame:
    """Add `.fitted`, and `.resid` if `truth` gives the response, which estimators don't name."""
    frame = given_frame(x, data, newdata)
    fitted = apply(x, frame, "predict")[0].astype(float, copy=False)
    if fitted.ndim == 2 and fitted.shape[1] > 1:
        if truth is not None:
            raise ValueError(f"`truth` is one column, but the model predicts {fitted.shape[1]}.")
        return with_columns(frame, numbered(".fitted", fitted))
    added = {".fitted": fitted.ravel()}
    if truth is not None:
        observed = as_numbers(column_or_values(frame, truth, "truth"), "truth")
        added[".resid"] = observed - added[".fitted"]
    return with_columns(frame, added)


@SKLEARN.register("augment", "ClassifierMixin", inherited=True)
def augment_classifier(x: Any, data: Any = None, newdata: Any = None) -> pd.DataFrame:
    """Add `.pred_class`, and `.pred_<level>` if the classifier gives probabilities.

    The classes are plain labels. `classes_` is merely sorted, and as a Categorical that order
    would pass for a declared one, whose first level metrics take as the event.
    """
    frame = given_frame(x, data, newdata)
    several = "`augment` needs a classifier with one outcome, but this has several."
    if np.ndim(x.classes_[0]):
        raise TypeError(several)
    methods = ["predict", "predict_proba"] if hasattr(x, "predict_proba") else ["predict"]
    predicted, *probabilities = apply(x, frame, *methods)
    if predicted.ndim > 1:
        raise TypeError(several)
    is_gappy = predicted.dtype == object and np.asarray(x.classes_).dtype.kind in "biu"
    added = {".pred_class": pd.array(predicted.tolist()) if is_gappy else predicted}
    if probabilities:
        names = [f".pred_{level_label(level)}" for level in x.classes_]
        if ".pred_class" in names:
            raise ValueError("A class called `class` would overwrite `.pred_class`. Rename it.")
        added.update(zip(names, probabilities[0].T, strict=True))
    return with_columns(frame, added)
