"""Tidiers for statsmodels. Importing a module registers its tidiers."""

from broompy.foreign.statsmodels import (  # noqa: F401
    additive,
    analyses,
    choices,
    comparisons,
    cox,
    mixed,
    regression,
    series,
    two_part,
    variants,
)
