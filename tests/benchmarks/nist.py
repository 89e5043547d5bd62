"""Count correct digits on NIST's linear regression sets: `python -m tests.benchmarks.nist FOLDER`.

FOLDER holds the eleven .dat files of the Statistical Reference Datasets.
"""

import re
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import broompy as bp


def read(path):
    """Return the formula, the data, and the certified estimates and standard errors."""
    text = path.read_text()
    certified = np.array(re.findall(r"^\s+B\d+\s+(\S+)\s+(\S+)", text, re.M), dtype=float)
    rows = [line.split() for line in text.splitlines()[60:] if line.strip()]
    data = pd.DataFrame(np.array(rows, dtype=float)).add_prefix("x").rename(columns={"x0": "y"})
    if data.shape[1] > 2:
        return "y ~ .", data, certified
    formula = (
        "y ~ 0 + x1" if len(certified) == 1 else f"y ~ poly(x1, {len(certified) - 1}, raw = TRUE)"
    )
    return formula, data, certified


def correct_digits(found, certified):
    error = np.abs(found - certified) / np.where(certified == 0, 1, np.abs(certified))
    return -np.log10(max(error.max(), 1e-15))


if __name__ == "__main__":
    warnings.simplefilter("ignore", bp.PerfectFitWarning)
    digits = {}
    for path in sorted(Path(sys.argv[1]).glob("*.dat")):
        formula, data, certified = read(path)
        found = bp.lm(formula, data, tol=1e-12).tidy()[["estimate", "std.error"]].to_numpy()
        digits[path.stem] = correct_digits(found, certified)
    print(pd.Series(digits | {"mean": np.mean([*digits.values()])}).round(1).to_string())
