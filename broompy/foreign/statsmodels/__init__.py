"""Tidiers for statsmodels. Importing a module registers its tidiers."""

from broompy.foreign.statsmodels import (  # noqa: F401
    additive,
    choices,
    cox,
    hypotheses,
    mixed,
    regression,
    series,
    two_part,
    variants,
)
