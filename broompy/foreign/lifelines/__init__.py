"""Tidiers for lifelines, with the columns that broom gives R's survival package."""

from broompy.foreign.lifelines import aft, cox, curves

__all__ = ["aft", "cox", "curves"]
