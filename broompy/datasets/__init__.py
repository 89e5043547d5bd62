"""Bundled data, so that every example runs offline. CREDITS.md gives sources and terms."""

from importlib.resources import files
from typing import Any

import pandas as pd

__all__ = ["mtcars", "penguins"]


def penguins() -> pd.DataFrame:
    """Return measurements of 344 penguins near Palmer Station, Antarctica.

    Collected by Kristen Gorman and the Palmer Station Long Term Ecological Research
    programme; from the R package palmerpenguins (Horst, Hill and Gorman), under CC0.

    Examples
    --------
    >>> penguins().shape
    (344, 8)
    """
    return _read("penguins.csv", dtype=dict.fromkeys(["species", "island", "sex"], "category"))


def mtcars() -> pd.DataFrame:
    """Return road tests of 32 cars, indexed by model.

    From Motor Trend (1974) by way of Henderson and Velleman (1981) and R's datasets package.

    Examples
    --------
    >>> mtcars().shape
    (32, 11)
    """
    return _read("mtcars.csv", index_col=0)


def _read(name: str, **options: Any) -> pd.DataFrame:
    with files(__name__).joinpath(name).open("rb") as file:
        return pd.read_csv(file, **options)
