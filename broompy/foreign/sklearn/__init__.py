"""Tidiers for scikit-learn. Its estimators keep no data, so `augment` always needs a frame."""

from broompy.foreign.sklearn import clusters, composite, decompositions, linear, predictors  # noqa: F401
