"""Linear discriminant analysis, with the parts of MASS's `lda`."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from broompy.foreign.sklearn.features import apply, numbered
from broompy.foreign.sklearn.library import SKLEARN
from broompy.foreign.sklearn.names import feature_names
from broompy.foreign.sklearn.predictors import ClassPrediction, class_columns
from broompy.frames.align import RowsToPredict, augmented, given_frame
from broompy.frames.levels import level_label
from broompy.frames.tables import row, table
from broompy.frames.typing import FrameLike


@SKLEARN.register("tidy", "LinearDiscriminantAnalysis")
def tidy_discriminants(
    x: Any, *, matrix: Literal["scaling", "means", "eigenvalues"] = "scaling"
) -> pd.DataFrame:
    """Each variable's coefficients, each class's prior and means, or each discriminant's share."""
    if matrix == "means":
        classes = {"y.level": list(map(level_label, x.classes_)), "prior": np.array(x.priors_)}
        names = [f"mean.{name}" for name in feature_names(x)]
        return table(classes | dict(zip(names, x.means_.T.copy(), strict=True)))
    if x.solver == "lsqr":
        raise ValueError('The solver "lsqr" finds no discriminants. Use `matrix="means"`.')
    shares = np.array(x.explained_variance_ratio_, dtype=float)
    if matrix == "scaling":
        return table(
            {"term": feature_names(x)} | numbered("LD", x.scalings_[:, : len(shares)].copy())
        )
    numbers = np.arange(1, len(shares) + 1)
    return table({"LD": numbers, "percent": shares, "cumulative": shares.cumsum()})


@SKLEARN.register("glance", "LinearDiscriminantAnalysis")
def glance_discriminants(x: Any) -> pd.DataFrame:
    """The model's size. It keeps no count of its rows."""
    return row({"n.features": x.n_features_in_, "n.classes": len(x.classes_)})


@SKLEARN.register("augment", "LinearDiscriminantAnalysis")
def augment_discriminants(
    x: Any,
    data: FrameLike | None = None,
    newdata: RowsToPredict | None = None,
    *,
    type_predict: ClassPrediction | None = None,
) -> pd.DataFrame:
    """Add a classifier's columns, and by default the scores `.fittedLD1`, `.fittedLD2`, ..."""
    frame = given_frame(x, data, newdata)
    rows, added = class_columns(x, frame, type_predict)
    if type_predict is None and x.solver != "lsqr":
        added |= numbered(".fittedLD", apply(x, frame, "transform")[1])
    return augmented(frame, rows, added)
