"""Tidiers for lifelines, with the columns that broom gives R's survival package."""

from broompy.foreign.lifelines import curves, regression  # noqa: F401
