"""Tidiers for statsmodels. Importing a module registers its tidiers."""

from broompy.foreign.statsmodels import (  # noqa: F401
    additive,
    analyses,
    autoregressions,
    choices,
    comparisons,
    cox,
    forecasts,
    gee,
    mixed,
    observed,
    penalised,
    regression,
    series,
    two_part,
    variants,
)
