"""Clusterings and Gaussian mixtures. Clusters are numbered from 1, as in R, and noise is 0."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from broompy.foreign.columns import likelihood_columns
from broompy.foreign.sklearn.features import apply, columns_for, earlier_steps, gaps_in, has_inputs
from broompy.foreign.sklearn.library import SKLEARN
from broompy.foreign.sklearn.names import feature_names
from broompy.foreign.sklearn.row_order import is_in_order, kept_points
from broompy.foreign.sklearn.training import (
    in_some_columns,
    other_values,
    rescalings,
    sample_of_size,
    sample_with_moments,
    spare_numbers,
    tolerance,
    total_variance,
)
from broompy.frames.align import RowsToPredict, TrainingRows, at_rows, augmented, given_frame
from broompy.frames.tables import row, table
from broompy.frames.typing import Floats, FrameLike, Integers

_WITH_NOISE = ("DBSCAN", "HDBSCAN")


@SKLEARN.register("tidy", "KMeans")
def tidy_kmeans(x: Any, *, data: FrameLike | None = None) -> pd.DataFrame:
    """A row per cluster: its centre and size. `withinss` is NaN without the training `data`."""
    count = len(x.cluster_centers_)
    within = np.full(count, np.nan)
    if data is not None:
        sample = _kmeans_sample(x, given_frame(x, data))
        within = np.bincount(sample.labels, sample.squares, count)
    summary = {
        "size": np.bincount(x.labels_, minlength=count),
        "withinss": within,
        "cluster": _clusters(np.arange(count), count),
    }
    names = feature_names(x)
    if taken := summary.keys() & set(names):
        taken |= {f"mean.{name}" for name in taken}
        names = [f"mean.{name}" if name in taken else name for name in names]
    centres = pd.DataFrame(x.cluster_centers_, columns=names, dtype=float, copy=True)
    return pd.concat([centres, table(summary)], axis=1)


@SKLEARN.register("glance", "KMeans")
def glance_kmeans(x: Any, *, data: FrameLike | None = None) -> pd.DataFrame:
    """The sums of squares. The total is NaN unless the fit or `data` shows it had no weights."""
    within = float(x.inertia_)
    if data is None:
        total = _stored_total(x)
    else:
        total = len(x.labels_) * total_variance(_kmeans_sample(x, given_frame(x, data)).inputs)
    return row(
        {"totss": total, "tot.withinss": within, "betweenss": total - within, "iter": x.n_iter_}
    )


@SKLEARN.register("augment", "KMeans", "MiniBatchKMeans")
def augment_kmeans(
    x: Any, data: FrameLike | None = None, newdata: RowsToPredict | None = None
) -> pd.DataFrame:
    """Add `.cluster`: the one fitted for `data`, and that of the nearest centre for `newdata`."""
    frame = given_frame(x, data, newdata)
    if newdata is not None:
        rows, labels = apply(x, frame, "predict")
    elif not hasattr(x, "labels_"):
        raise ValueError("This fit kept no clusters for its rows. Use `newdata=` to predict.")
    else:
        rows, labels = _kmeans_labels(x, frame)
    return augmented(frame, rows, {".cluster": _clusters(labels, len(x.cluster_centers_))})


@SKLEARN.register("tidy", "AgglomerativeClustering", *_WITH_NOISE)
def tidy_clusters(x: Any) -> pd.DataFrame:
    """A row per cluster, after one for the noise if the method can leave points out."""
    clusters, has_noise = _fitted_clusters(x)
    levels = clusters.categories
    columns = {
        "cluster": pd.Categorical(levels),
        "size": np.bincount(clusters.codes, minlength=len(levels)),
    }
    return table(columns | ({"noise": levels == 0} if has_noise else {}))


@SKLEARN.register("glance", "AgglomerativeClustering", *_WITH_NOISE)
def glance_clusters(x: Any) -> pd.DataFrame:
    """The numbers of rows and clusters, and of the points that are noise."""
    clusters, has_noise = _fitted_clusters(x)
    counts = {"nobs": len(clusters), "n.clusters": len(clusters.categories) - has_noise}
    return row(counts | ({"nexcluded": (clusters == 0).sum()} if has_noise else {}))


@SKLEARN.register("augment", "AgglomerativeClustering", *_WITH_NOISE)
def augment_clusters(x: Any, data: FrameLike | None = None) -> pd.DataFrame:
    """Add the fitted `.cluster`, and `.noise`. These methods can't place new rows."""
    frame = given_frame(x, data)
    rows = _rows_by_position(x, frame, can_predict=False)
    clusters, has_noise = _fitted_clusters(x)
    noise = {".noise": pd.array(clusters == 0)} if has_noise else {}
    return augmented(frame, rows, {".cluster": clusters, **noise})


@SKLEARN.register("tidy", "GaussianMixture")
def tidy_mixture(x: Any, *, data: FrameLike | None = None) -> pd.DataFrame:
    """A row per component. `size` counts the rows of `data` that it is the likeliest for."""
    count = x.n_components
    size: Any = np.full(count, np.nan)
    if data is not None:
        size = np.bincount(x.predict(_mixture_sample(x, given_frame(x, data))[0]), minlength=count)
    columns = {"component": np.arange(1, count + 1), "size": size, "proportion": x.weights_.copy()}
    if x.covariance_type == "spherical" or x.n_features_in_ == 1:
        columns["variance"] = np.broadcast_to(np.ravel(x.covariances_), count).copy()
    names = [f"mean.{name}" for name in feature_names(x)] if x.n_features_in_ > 1 else ["mean"]
    return table(columns | dict(zip(names, x.means_.T.copy(), strict=True)))


@SKLEARN.register("glance", "GaussianMixture")
def glance_mixture(x: Any, *, data: FrameLike | None = None) -> pd.DataFrame:
    """The model's size, and its fit to `data`. `BIC` has R's sign, the opposite of mclust's."""
    log_likelihood = nobs = np.nan
    if data is not None:
        densities = x.score_samples(_mixture_sample(x, given_frame(x, data))[0])
        log_likelihood, nobs = densities.sum(), len(densities)
    parameters = x._n_parameters()
    fit = likelihood_columns(log_likelihood, parameters, nobs)
    return row(
        {
            "model": x.covariance_type,
            "G": x.n_components,
            "BIC": fit["BIC"],
            "logLik": fit["logLik"],
            "df": parameters,
            "converged": bool(x.converged_),
            "nobs": nobs,
        }
    )


@SKLEARN.register("augment", "GaussianMixture")
def augment_mixture(
    x: Any, data: FrameLike | None = None, newdata: RowsToPredict | None = None
) -> pd.DataFrame:
    """Add `.class`, the likeliest component, and `.uncertainty`, the chance of another."""
    frame = given_frame(x, data, newdata)
    if newdata is None:
        inputs, rows = _mixture_sample(x, frame, can_predict=True)
        chances = x.predict_proba(inputs)
    else:
        rows, chances = apply(x, frame, "predict_proba")
    likeliest = chances.argmax(axis=1)
    uncertainty = 1 - chances[np.arange(len(chances)), likeliest]
    added = {".class": _clusters(likeliest, x.n_components), ".uncertainty": uncertainty}
    return augmented(frame, rows, added)


def _clusters(labels: Integers, count: int) -> pd.Categorical:
    return pd.Categorical.from_codes(labels, np.arange(1, count + 1))


def _fitted_clusters(x: Any) -> tuple[pd.Categorical, bool]:
    """Also say whether the method has noise, which scikit-learn labels below zero."""
    count = x.labels_.max() + 1
    if SKLEARN.ancestry(x)[0] not in _WITH_NOISE:
        return _clusters(x.labels_, count), False
    return pd.Categorical.from_codes(np.maximum(x.labels_ + 1, 0), range(max(count, 0) + 1)), True


def _mixture_sample(
    x: Any, frame: pd.DataFrame, *, can_predict: bool = False
) -> tuple[Any, Integers | None]:
    # Each step of the EM algorithm leaves the mixture with the moments of the data.
    means = (x.weights_ @ x.means_).astype(x.means_.dtype)
    own, is_matrix = x.covariances_, x.covariance_type in ("full", "tied")
    own = np.diagonal(own, axis1=-2, axis2=-1) if is_matrix else own.reshape(len(own), -1)
    variance = x.weights_ @ (own - x.reg_covar + (x.means_ - means) ** 2).sum(axis=1)

    def is_as_fitted(inputs: Any) -> bool:
        """The fit kept its likelihood from before the last step, which gained little."""
        return bool(-1e-5 < x.score(inputs) - x.lower_bound_ < 2 * x.tol)

    return sample_with_moments(x, frame, means, variance, is_as_fitted, can_predict=can_predict)


def _stored_total(x: Any) -> float:
    """Return the total sum of squares, if two ways to it agree, as they don't with weights.

    Nor do they if the fit stopped short of the clusters' means, which `tol` allows.
    """
    if not x.tol:
        return np.nan
    centres = x.cluster_centers_.astype(float)
    sizes = np.bincount(x.labels_, minlength=len(centres))
    between = sizes @ ((centres - sizes @ centres / sizes.sum()) ** 2).sum(axis=1)
    # The fit scales `tol` by the mean variance of the columns, whatever the weights.
    total = float(x._tol) / x.tol * len(x.labels_) * centres.shape[1]
    rounding = np.finfo(x.cluster_centers_.dtype).eps ** (2 / 3)
    return total if np.isclose(x.inertia_ + between, total, rtol=rounding, atol=0) else np.nan


class KMeansSample(NamedTuple):
    """The training rows in a frame: on the fit's scale, with their clusters and squared errors."""

    rows: Integers | None
    inputs: Any
    labels: Integers
    squares: Floats


def _kmeans_sample(x: Any, frame: pd.DataFrame) -> KMeansSample:
    """Find the columns and the scale on which the rows, in any order, have the fit's inertia."""
    rtol = min(tolerance(x.cluster_centers_), 1e-4)

    def find(columns: pd.DataFrame) -> KMeansSample:
        inputs, rows = sample_of_size(x, columns, len(x.labels_), can_predict=False)
        for scaled in rescalings(x, inputs):
            distances = np.asarray(x.transform(_as_fitted(x, scaled)), dtype=float)
            squares = distances.min(axis=1) ** 2
            if np.isclose(squares.sum(), x.inertia_, rtol=rtol, atol=1e-12 * distances.max() ** 2):
                return KMeansSample(rows, scaled, distances.argmin(axis=1), squares)
        raise ValueError(f"{other_values(False)} A fit with weights takes no `data`.")

    return in_some_columns(x, frame, find)


def _kmeans_labels(x: Any, frame: pd.DataFrame) -> tuple[Integers | None, Integers]:
    """Return the training rows and their clusters."""
    with suppress(ValueError):
        if has_inputs(x, frame):  # The usual case, which needs no distances.
            inputs, rows = sample_of_size(x, frame, len(x.labels_))
            if np.array_equal(x.predict(_as_fitted(x, inputs)), x.labels_):
                return rows, x.labels_
        sample = _kmeans_sample(x, frame)
        return sample.rows, sample.labels
    return _rows_by_position(x, frame, can_predict=True), x.labels_


def _rows_by_position(x: Any, frame: pd.DataFrame, *, can_predict: bool) -> Integers | None:
    """Return the rows that `labels_` describes, after checking their order as far as it shows."""
    size, inputs = len(x.labels_), None
    if has_inputs(x, frame):
        try:
            inputs, rows = sample_of_size(x, frame, size, can_predict=can_predict)
        except ValueError:
            if len(frame) != size:  # Or else its gaps were filled before the fit.
                raise
    if inputs is None:
        kept = None if len(frame) == size else np.flatnonzero(~gaps_in(frame).any(axis=1))
        is_complete = kept is not None and len(kept) == size
        rows = kept if is_complete else TrainingRows(size, can_predict=can_predict).locate(frame)
        inputs = _own_numbers(x, at_rows(frame, rows))
    if inputs is not None and not is_in_order(x, at_rows(frame, rows), inputs):
        raise other_values(can_predict, "is not the training data in its order")
    return rows


def _own_numbers(x: Any, frame: pd.DataFrame) -> Any:
    """Return what there is of the fit's columns, gaps and all, if that can show their order."""
    if not earlier_steps(x):
        if hasattr(x, "feature_names_in_") and kept_points(x) is not None:
            numbers = frame.loc[:, ~frame.columns.duplicated()].select_dtypes(["number", "bool"])
            return numbers.reindex(columns=x.feature_names_in_)
        if has_inputs(x, frame):
            return columns_for(x, frame)
    return spare_numbers(x, frame)


def _as_fitted(x: Any, inputs: Any) -> Any:
    """K-means takes only the precision in which it was fitted."""
    return inputs.astype(np.float32) if x.cluster_centers_.dtype == np.float32 else inputs
