"""R's broom and yardstick for pandas."""

from broompy import datasets, metrics
from broompy.generics import augment, glance, tidy

__version__ = "0.1.0"

__all__ = [
    "augment",
    "datasets",
    "glance",
    "metrics",
    "tidy",
]
