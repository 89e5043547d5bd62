"""What `cross_validate` and `permutation_importance` return."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from broompy.foreign.columns import given_terms
from broompy.foreign.sklearn.library import SKLEARN
from broompy.foreign.sklearn.names import numbered_names
from broompy.frames.tables import row, table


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
