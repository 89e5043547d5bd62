"""What is built on other estimators: pipelines, searches, and scores by fold or by feature."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from broompy.foreign.columns import given_terms
from broompy.foreign.sklearn.features import after_steps, earlier_steps, flattened
from broompy.foreign.sklearn.library import SKLEARN
from broompy.foreign.sklearn.names import numbered_names
from broompy.frames.align import RowsToPredict
from broompy.frames.tables import row, table, with_columns
from broompy.frames.typing import FrameLike
from broompy.generics import augment, glance, tidy

_SEARCHES = ("GridSearchCV", "RandomizedSearchCV")


@SKLEARN.register("tidy", "Pipeline")
def tidy_pipeline(x: Any, **options: Any) -> pd.DataFrame:
    """Tidy the last step, under the names that the earlier steps give its inputs."""
    return tidy(_last_step(x), **options)


@SKLEARN.register("glance", "Pipeline")
def glance_pipeline(x: Any, **options: Any) -> pd.DataFrame:
    """Glance at the last step."""
    return glance(_last_step(x), **options)


@SKLEARN.register("augment", "Pipeline")
def augment_pipeline(
    x: Any, data: FrameLike | None = None, newdata: RowsToPredict | None = None, **options: Any
) -> pd.DataFrame:
    """Add what the last step makes of the transformed rows to the rows as they were given."""
    return _augment(_last_step(x), data, newdata, options)


@SKLEARN.register("tidy", *_SEARCHES)
def tidy_search(x: Any) -> pd.DataFrame:
    """A row per candidate and metric: its parameters, and its mean score over the folds."""
    results = x.cv_results_
    candidates = pd.DataFrame([_settings(candidate) for candidate in results["params"]])
    parts = []
    for key in (key.removeprefix("rank_test_") for key in results if key.startswith("rank_test_")):
        scores = {
            ".metric": [x.scoring if isinstance(x.scoring, str) else key] * len(candidates),
            "estimate": results[f"mean_test_{key}"],
            # scikit-learn's standard deviation divides by the number of folds.
            "std.error": results[f"std_test_{key}"] / np.sqrt(x.n_splits_ - 1 or np.nan),
            "rank": results[f"rank_test_{key}"],
        }
        parts.append(with_columns(candidates, scores))
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True).copy()


@SKLEARN.register("glance", *_SEARCHES)
def glance_search(x: Any) -> pd.DataFrame:
    """The best candidate's row of `tidy`, with the size of the search."""
    if not hasattr(x, "best_index_"):
        raise ValueError("The search has several metrics and so no best one. Name one in `refit=`.")
    candidates = tidy_search(x).drop(columns="rank")
    count = len(x.cv_results_["params"])
    metrics = len(candidates) // count
    best = candidates.iloc[x.best_index_ * metrics : (x.best_index_ + 1) * metrics]
    if metrics > 1 and isinstance(x.refit, str):
        best = best[best[".metric"] == x.refit]
    size = table({"n.candidates": [count], "n.folds": [x.n_splits_]})
    return pd.concat([best.iloc[:1].reset_index(drop=True), size], axis=1)


@SKLEARN.register("augment", *_SEARCHES)
def augment_search(
    x: Any, data: FrameLike | None = None, newdata: RowsToPredict | None = None, **options: Any
) -> pd.DataFrame:
    """Augment with the best estimator."""
    if not x.refit:
        raise ValueError("The search kept no estimator to predict with. Fit it with `refit=True`.")
    return _augment(after_steps(earlier_steps(x), x.best_estimator_), data, newdata, options)


def _augment(
    x: Any, data: FrameLike | None, newdata: RowsToPredict | None, options: dict[str, Any]
) -> pd.DataFrame:
    """Not every tidier takes `newdata`."""
    return augment(x, data, **({} if newdata is None else {"newdata": newdata}), **options)


def _last_step(x: Any) -> Any:
    """The last step goes back through the verbs, so a user's tidier serves in a pipeline too."""
    *earlier, last = flattened([x])
    return after_steps([*earlier_steps(x), *earlier], last)


def _settings(candidate: dict[str, Any]) -> dict[str, Any]:
    """Show a parameter that is itself an estimator or a container as text, under a free name."""
    shown = {n: v if v is None or np.isscalar(v) else repr(v) for n, v in candidate.items()}
    return {f"param_{n}" if n in ("estimate", "rank") else n: v for n, v in shown.items()}


@SKLEARN.register("tidy", "cross_validate")
def tidy_folds(x: Any, *, summarize: bool = True) -> pd.DataFrame:
    """A row per metric, as `collect_metrics` gives, or one per fold and metric.

    Training scores add the column `sample`. A fold that failed doesn't count in `n`.
    """
    keys = [key for key in x if key.startswith(("test_", "train_"))]
    labels = pd.DataFrame([key.split("_", 1) for key in keys], columns=["sample", ".metric"])
    labels = labels[[".metric", "sample"] if (labels["sample"] == "train").any() else [".metric"]]
    scores = pd.DataFrame([x[key] for key in keys], dtype=float)
    if summarize:
        return labels.assign(
            mean=scores.mean(axis=1), n=scores.count(axis=1), std_err=scores.sem(axis=1)
        )
    folds = scores.shape[1]
    ids = np.repeat([f"Fold{i + 1:0{len(str(folds))}}" for i in range(folds)], len(keys))
    long = pd.concat([labels] * folds, ignore_index=True)
    return table({"id": ids, **long, ".estimate": scores.to_numpy().T.flatten()})


@SKLEARN.register("glance", "cross_validate")
def glance_folds(x: Any) -> pd.DataFrame:
    """The mean test score of each metric, and the number of folds."""
    means = {
        f"mean.{key.removeprefix('test_')}": pd.Series(scores).mean()
        for key, scores in x.items()
        if key.startswith("test_")
    }
    return row(means | {"n.folds": len(x["fit_time"])})


@SKLEARN.register("tidy", "permutation_importance")
def tidy_permuted(x: Any, *, terms: Sequence[str] | pd.Index | None = None) -> pd.DataFrame:
    """A row per feature: the mean fall in the score when it is shuffled, and the spread of that."""
    falls = pd.DataFrame(x["importances"])
    return table(
        {
            "term": given_terms(terms, numbered_names(len(falls))),
            "importance": falls.mean(axis=1),
            "std.dev": falls.std(axis=1),
        }
    )
