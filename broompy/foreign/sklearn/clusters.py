"""K-means and Gaussian mixtures. Clusters are numbered from 1, as in R."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from broompy.foreign.columns import likelihood_columns
from broompy.foreign.rows import given_frame, other_data
from broompy.foreign.sklearn.features import apply, complete_inputs, feature_names
from broompy.foreign.sklearn.library import SKLEARN
from broompy.frames.tables import row, table, with_columns


@SKLEARN.register("tidy", "KMeans")
def tidy_kmeans(x: Any, *, data: Any = None) -> pd.DataFrame:
    """A row per cluster: its centre and size. `withinss` is NaN without the training `data`."""
    count = len(x.cluster_centers_)
    within = np.full(count, np.nan)
    if data is not None:
        inputs = complete_inputs(x, given_frame(x, data))
        distances = np.asarray(x.transform(inputs), dtype=float)
        within = np.bincount(distances.argmin(axis=1), distances.min(axis=1) ** 2, count)
        if len(distances) != len(x.labels_) or not np.isclose(within.sum(), x.inertia_, rtol=1e-4):
            raise other_data(
                "its sum of squares differs, or the fit had weights", can_predict=False
            )
    centres = pd.DataFrame(x.cluster_centers_, columns=feature_names(x), dtype=float, copy=True)
    summary = {
        "size": np.bincount(x.labels_, minlength=count),
        "withinss": within,
        "cluster": _clusters(np.arange(count), count),
    }
    return pd.concat([centres, table(summary)], axis=1)


@SKLEARN.register("glance", "KMeans")
def glance_kmeans(x: Any) -> pd.DataFrame:
    """The sums of squares. The weights of a weighted fit are gone, so its total is NaN."""
    centres, within = x.cluster_centers_.astype(float), float(x.inertia_)
    sizes = np.bincount(x.labels_, minlength=len(centres))
    total = within + sizes @ ((centres - sizes @ centres / sizes.sum()) ** 2).sum(axis=1)
    if x.tol:
        # The fit scales `tol` by the mean variance of the columns, which gives the unweighted
        # total exactly. The sum above is only as close as the centres are to converging.
        exact = float(x._tol) / x.tol * len(x.labels_) * centres.shape[1]
        total = exact if np.isclose(total, exact, rtol=0.01) else np.nan
    return row(
        {"totss": total, "tot.withinss": within, "betweenss": total - within, "iter": x.n_iter_}
    )


@SKLEARN.register("augment", "KMeans", "MiniBatchKMeans")
def augment_kmeans(x: Any, data: Any = None, newdata: Any = None) -> pd.DataFrame:
    """Add `.cluster`, the nearest centre."""
    frame = given_frame(x, data, newdata)
    (nearest,) = apply(x, frame, "predict")
    return with_columns(frame, {".cluster": _clusters(nearest, len(x.cluster_centers_))})


@SKLEARN.register("tidy", "GaussianMixture")
def tidy_mixture(x: Any, *, data: Any = None) -> pd.DataFrame:
    """A row per component. `size` counts the rows of `data` that it is the likeliest for."""
    count = x.n_components
    size: Any = np.full(count, np.nan)
    if data is not None:
        size = np.bincount(x.predict(complete_inputs(x, given_frame(x, data))), minlength=count)
    columns = {"component": np.arange(1, count + 1), "size": size, "proportion": x.weights_.copy()}
    if x.covariance_type == "spherical" or x.n_features_in_ == 1:
        columns["variance"] = np.broadcast_to(np.ravel(x.covariances_), count).copy()
    names = [f"mean.{name}" for name in feature_names(x)] if x.n_features_in_ > 1 else ["mean"]
    return table(columns | dict(zip(names, x.means_.T.copy(), strict=True)))


@SKLEARN.register("glance", "GaussianMixture")
def glance_mixture(x: Any, *, data: Any = None) -> pd.DataFrame:
    """The model's size, and its fit to `data`. `BIC` has R's sign, the opposite of mclust's."""
    log_likelihood = nobs = np.nan
    if data is not None:
        densities = x.score_samples(complete_inputs(x, given_frame(x, data)))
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
def augment_mixture(x: Any, data: Any = None, newdata: Any = None) -> pd.DataFrame:
    """Add `.class`, the likeliest component, and `.uncertainty`, the chance of another."""
    frame = given_frame(x, data, newdata)
    (chances,) = apply(x, frame, "predict_proba")
    best = chances.max(axis=1)
    likeliest = np.where(np.isnan(best), np.nan, chances.argmax(axis=1))
    added = {".class": _clusters(likeliest, x.n_components), ".uncertainty": 1 - best}
    return with_columns(frame, added)


def _clusters(labels: NDArray[Any], count: int) -> pd.Categorical:
    codes = np.nan_to_num(labels.astype(float), nan=-1).astype(int)
    return pd.Categorical.from_codes(codes, np.arange(1, count + 1))
