"""Principal components, factor analysis, and linear discriminants as in MASS's `lda`."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from broompy.arguments import check_choice
from broompy.foreign.sklearn.features import apply, numbered
from broompy.foreign.sklearn.library import SKLEARN
from broompy.foreign.sklearn.names import feature_names
from broompy.foreign.sklearn.predictors import ClassPrediction, class_columns
from broompy.foreign.sklearn.training import sample_with_moments
from broompy.frames.align import RowsToPredict, at_rows, augmented, given_frame
from broompy.frames.levels import level_label
from broompy.frames.tables import row, table
from broompy.frames.typing import Floats, FrameLike, Integers

_MATRICES = {
    **dict.fromkeys(["u", "samples", "scores", "x"], "scores"),
    **dict.fromkeys(["v", "rotation", "loadings", "variables"], "loadings"),
    **dict.fromkeys(["d", "eigenvalues", "pcs"], "eigenvalues"),
}

SKLEARN.refuse("glance", "PCA", reason='Use `tidy(x, matrix="eigenvalues")` for its variances.')


@SKLEARN.register("tidy", "PCA")
def tidy_pca(x: Any, *, matrix: str | None = None, data: FrameLike | None = None) -> pd.DataFrame:
    """One of broom's three matrices: scores by default if there is `data`, or else loadings."""
    if matrix is None:
        matrix = "loadings" if data is None else "scores"
    matrix = _MATRICES[check_choice("matrix", matrix, _MATRICES)]
    if matrix == "scores":
        frame = given_frame(x, data)
        labels = frame.index + 1 if frame.index.equals(pd.RangeIndex(len(frame))) else frame.index
        rows, scores = _training_scores(x, frame, can_predict=False)
        return _long("row", at_rows(labels.to_flat_index(), rows), scores)
    if matrix == "loadings":
        return _long("column", pd.Index(feature_names(x)), x.components_.T)
    shares = x.explained_variance_ratio_.astype(float)
    return table(
        {
            "PC": np.arange(1, len(shares) + 1),
            "std.dev": np.sqrt(x.explained_variance_, dtype=float),
            # broom takes these from R's summary, which keeps five decimals.
            "percent": shares.round(5),
            "cumulative": shares.cumsum().round(5),
        }
    )


@SKLEARN.register("augment", "PCA")
def augment_pca(
    x: Any, data: FrameLike | None = None, newdata: RowsToPredict | None = None
) -> pd.DataFrame:
    """Add the scores as `.fittedPC1`, `.fittedPC2`, ..."""
    frame = given_frame(x, data, newdata)
    rows, scores = _training_scores(x, frame) if newdata is None else apply(x, frame, "transform")
    return augmented(frame, rows, numbered(".fittedPC", scores))


@SKLEARN.register("tidy", "FactorAnalysis")
def tidy_factors(x: Any) -> pd.DataFrame:
    """A row per variable, on the scale of correlations as in R's `factanal`."""
    loadings, uniqueness = _standardised(x)
    columns = {"variable": feature_names(x), "uniqueness": uniqueness}
    return table(columns | numbered("fl", loadings))


@SKLEARN.register("glance", "FactorAnalysis")
def glance_factors(x: Any) -> pd.DataFrame:
    """The share of variance that the factors explain, and the state of the fit."""
    loadings, _ = _standardised(x)
    variables, factors = loadings.shape
    return row(
        {
            "n.factors": factors,
            "total.variance": (loadings**2).sum() / variables,
            "df": ((variables - factors) ** 2 - variables - factors) // 2,
            "logLik": x.loglike_[-1],
            "converged": x.n_iter_ < x.max_iter,
        }
    )


@SKLEARN.register("augment", "FactorAnalysis")
def augment_factors(
    x: Any, data: FrameLike | None = None, newdata: RowsToPredict | None = None
) -> pd.DataFrame:
    """Add the regression scores as `.fs1`, `.fs2`, ..."""
    frame = given_frame(x, data, newdata)
    if newdata is None:

        def is_as_fitted(inputs: Any) -> bool:
            return abs(x.score_samples(inputs).sum() - x.loglike_[-1]) < 1e-3

        # The fit reaches the data's variances only in the limit.
        variance = (x.components_**2).sum() + x.noise_variance_.sum()
        inputs, rows = sample_with_moments(x, frame, x.mean_, variance, is_as_fitted, slack=0.2)
        scores = x.transform(inputs)
    else:
        rows, scores = apply(x, frame, "transform")
    return augmented(frame, rows, numbered(".fs", scores))


def _training_scores(
    x: Any, frame: pd.DataFrame, *, can_predict: bool = True
) -> tuple[Integers | None, Floats]:
    """Score the training rows, on the scale that gives the components their fitted variances."""
    variances, size = x.explained_variance_, x.n_samples_

    def is_as_fitted(inputs: Any) -> bool:
        found = np.var(x.transform(inputs), axis=0, ddof=1) * (variances if x.whiten else 1)
        # A randomised solver finds the variances only roughly.
        slack = 1e-2 if x._fit_svd_solver == "randomized" else 1e-4
        return np.allclose(found, variances, rtol=0, atol=slack * variances[0])

    total = variances[0] / x.explained_variance_ratio_[0] * (size - 1) / size
    inputs, rows = sample_with_moments(
        x, frame, x.mean_, total, is_as_fitted, can_predict=can_predict
    )
    return rows, np.asarray(x.transform(inputs))


def _long(name: str, labels: pd.Index, matrix: NDArray[Any]) -> pd.DataFrame:
    components = matrix.shape[1]
    return table(
        {
            name: labels.repeat(components),
            "PC": np.tile(np.arange(1, components + 1), len(matrix)),
            "value": matrix.astype(float, order="C").ravel(),
        }
    )


def _standardised(x: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return loadings and uniquenesses for variables scaled to unit variance."""
    variance = (x.components_**2).sum(axis=0) + x.noise_variance_
    return (x.components_ / np.sqrt(variance)).T, x.noise_variance_ / variance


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
        scalings = x.scalings_[:, : len(shares)].copy()
        return table({"term": feature_names(x)} | numbered("LD", scalings))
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
