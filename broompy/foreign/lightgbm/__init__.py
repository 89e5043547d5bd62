"""Tidiers for LightGBM, which respells the names of its features and then reads by position."""

from typing import Any

import numpy as np
import pandas as pd

from broompy.dispatch import Library
from broompy.foreign.sklearn.features import named_columns, unnamed_columns
from broompy.foreign.sklearn.library import SKLEARN
from broompy.foreign.sklearn.names import names_from_steps, numbered_names
from broompy.foreign.sklearn.predictors import augment_classifier, augment_regressor
from broompy.frames.align import given_frame
from broompy.frames.tables import table
from broompy.frames.typing import FrameLike

LIGHTGBM = Library(
    "lightgbm",
    is_unfitted=lambda x: hasattr(x, "__sklearn_is_fitted__") and SKLEARN.is_unfitted(x),
    oldest="4.6",
)
_REGRESSORS = ("LGBMRegressor", "LGBMRanker", "Booster")

LIGHTGBM.register("augment", *_REGRESSORS)(augment_regressor)
LIGHTGBM.register("augment", "LGBMClassifier")(augment_classifier)


@LIGHTGBM.register("tidy", *_REGRESSORS, "LGBMClassifier")
def tidy_importances(x: Any, *, data: FrameLike | None = None) -> pd.DataFrame:
    """A row per feature. LightGBM turns spaces into underscores, and `data` turns them back."""
    importances = x.feature_importance() if _booster(x) is x else x.feature_importances_
    terms = names_from_steps(x) or _names(x) or numbered_names(len(importances))
    if data is not None:
        spellings = {_spelt(label): str(label) for label in given_frame(x, data).columns}
        terms = [spellings.get(term, term) for term in terms]
    return table({"term": terms, "importance": np.array(importances, dtype=float)})


def _booster(x: Any) -> Any:
    return getattr(x, "booster_", x)


def _names(x: Any) -> list[str] | None:
    """Return the names of the features, unless they are LightGBM's own for an array."""
    names = _booster(x).feature_name()
    return None if names == [f"Column_{i}" for i in range(len(names))] else names


def _spelt(label: object) -> str:
    return str(label).replace(" ", "_")


@LIGHTGBM.register("columns_for", *_REGRESSORS, "LGBMClassifier")
def _columns_for(x: Any, frame: pd.DataFrame) -> Any:
    names = _names(x)
    if names is None:
        return unnamed_columns(frame, _booster(x).num_feature()).to_numpy()
    inputs = named_columns(frame.set_axis(list(map(_spelt, frame.columns)), axis=1), names)
    # It takes text only as categories, which it matches to those of the fit by their labels.
    text = [name for name, dtype in inputs.dtypes.items() if dtype.kind in "OU"]
    return inputs.astype(dict.fromkeys(text, "category")) if text else inputs
