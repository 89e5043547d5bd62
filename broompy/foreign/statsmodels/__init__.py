"""Tidiers for statsmodels. Importing a module registers its tidiers."""

from broompy.foreign.statsmodels import (  # noqa: F401
    choices,
    comparisons,
    cox,
    mixed,
    observed,
    penalised,
    regression,
    series,
    two_part,
    variants,
)
