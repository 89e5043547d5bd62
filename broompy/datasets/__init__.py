"""Bundled data, so that every example runs offline. CREDITS.md gives sources and terms."""

from importlib.resources import files
from typing import Any

import pandas as pd

__all__ = ["ames", "mtcars", "penguins"]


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


def ames() -> pd.DataFrame:
    """Return eight columns on 2,930 house sales in Ames, Iowa, from 2006 to 2010.

    From De Cock (2011) by way of the R package modeldata, under the MIT licence. Prices are in
    dollars, areas in square feet and frontages in feet. A `Lot_Frontage` of 0 was not recorded.

    Examples
    --------
    >>> ames().shape
    (2930, 8)
    """
    return _read("ames.csv.gz", compression="gzip")


def _read(name: str, **options: Any) -> pd.DataFrame:
    with files(__name__).joinpath(name).open("rb") as file:
        return pd.read_csv(file, **options)
