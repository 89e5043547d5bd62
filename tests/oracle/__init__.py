"""R's stored answers.

A module in `cases/` lists `CASES`, each a Python call and the R call that it ports. It may
add frames of its own in `DATA` (name to function), modules in `MODULES` (alias to module name)
and R code to run first in `R_SETUP`. `python -m tests.oracle.record AREA` stores R's tables.
"""

import importlib
import json
import pkgutil
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from broompy import BroompyWarning
from tests.oracle import cases, data

ANSWERS = Path(__file__).with_name("answers")
WARNINGS = Path(__file__).with_name("warnings.json")
AREAS = [module.name for module in pkgutil.iter_modules(cases.__path__)]
MODULES = {"bp": "broompy", "metrics": "broompy.metrics", "np": "numpy", "pd": "pandas"}


@dataclass(frozen=True)
class Case:
    python: str
    r: str
    rtol: float = 1e-8
    only_r_columns: bool = False  # ours may have more columns than the R call selects


class Area(dict):
    """The names that an area's calls may use: modules, and a fresh copy of each frame."""

    def __init__(self, name):
        self.module = importlib.import_module(f"{cases.__name__}.{name}")
        self.frames = data.DATA | getattr(self.module, "DATA", {})
        self.modules = MODULES | getattr(self.module, "MODULES", {})
        self.path = ANSWERS / f"{name}.json"

    def __missing__(self, name):
        if name in self.modules:
            return importlib.import_module(self.modules[name])
        return self.frames[name]()

    def answers(self):
        return json.loads(self.path.read_text(encoding="utf-8"))["tables"]

    def run(self, case):
        """Return our table, and the kinds of warning that we gave."""
        with warnings.catch_warnings(record=True) as given:
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", BroompyWarning)
            warnings.filterwarnings("error", category=RuntimeWarning, module="broompy")
            table = eval(case.python, {}, self)
        return table, {w.category.__name__ for w in given if issubclass(w.category, BroompyWarning)}


def assert_equals_r(ours, theirs, rtol=1e-8, only_r_columns=False):
    """Compare a whole table with R's: columns, their order, labels and numbers."""
    assert isinstance(ours, pd.DataFrame)
    assert [c for c in ours.columns if c in theirs or not only_r_columns] == list(theirs)
    for name, column in theirs.items():
        assert len(ours) == len(*column.values()), name
        if "text" in column:
            assert [None if pd.isna(v) else str(v) for v in ours[name]] == column["text"], name
            continue
        assert pd.api.types.is_numeric_dtype(ours[name]), name
        expected = np.array([np.nan if v is None else float(v) for v in column["number"]])
        finite = np.abs(expected[np.isfinite(expected)])
        # A value that is zero but for rounding is judged on the scale of its column. A p-value
        # is judged however tiny it is, and magnifies the error of its statistic.
        tolerance = {
            "rtol": rtol,
            "atol": 1e-13 + rtol * np.median(finite) / 10 if finite.size else 0,
        }
        if "p.value" in name:
            tolerance = {"rtol": 100 * rtol, "atol": 1e-12 if name == "adj.p.value" else 1e-300}
        got = ours[name].to_numpy(dtype=float, na_value=np.nan)
        np.testing.assert_allclose(got, expected, err_msg=name, **tolerance)
