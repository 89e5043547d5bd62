"""Tidiers for scikit-learn. Its estimators keep no data, so `augment` always needs a frame."""

from broompy.foreign.sklearn import (  # noqa: F401
    clusters,
    composite,
    decompositions,
    discriminants,
    linear,
    predictors,
    scores,
)
