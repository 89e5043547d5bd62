"""A user's script passes mypy, and each mistake planted in it is caught."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import broompy

SCRIPT = """
from typing import assert_type

import pandas as pd
import polars as pl

import broompy as bp
from broompy import metrics

cars = bp.datasets.mtcars()
fit = bp.lm("mpg ~ wt", cars, weights="hp", subset="am == 1")
logistic = bp.glm("am ~ wt", data=cars, family="binomial")
fits = bp.lm("mpg ~ wt", cars.groupby("cyl"))

assert_type(fit, bp.LinearFit)
assert_type(bp.lm(cars, "mpg ~ wt"), bp.LinearFit)
assert_type(bp.lm("mpg ~ wt", pl.from_pandas(cars)), bp.LinearFit)
assert_type(logistic.update(". ~ . + hp"), bp.GeneralizedFit)
assert_type(fits, bp.FitCollection[bp.LinearFit])
assert_type(fits[4].rsquared, float)
assert_type(bp.step(fit), bp.LinearFit)
assert_type(bp.nls("mpg ~ k / wt", cars, start={"k": 1}), bp.NonlinearFit)
assert_type(bp.lmer("mpg ~ wt + (1 | cyl)", cars), bp.MixedFit)
assert_type(fit.tidy(conf_int=True, vcov="HC3"), pd.DataFrame)
assert_type(bp.glance(fit), pd.DataFrame)
assert_type(bp.anova(fit, type=2), bp.Anova)
assert_type(bp.emmeans(fit, "~ wt").pairs(), bp.MarginalMeans)
assert_type(bp.t_test("mpg ~ am", cars).p_value, float)
assert_type(metrics.rmse(fit.augment(), "mpg", ".fitted"), pd.DataFrame)
assert_type(metrics.rmse_vec(cars["mpg"], cars["wt"]), float)
assert_type(bp.glossary.GLOSSARY, dict[str, str])


@bp.tidy.register("statsmodels.RegressionResults", model="RollingOLS")
def _(x: object) -> pd.DataFrame:
    return pd.DataFrame()


bp.lmm("mpg ~ wt", cars)  # wrong
bp.lm("mpg ~ wt", cars, weight="hp")  # wrong
bp.glm("am ~ wt", cars, family="binomal")  # wrong
bp.glm("am ~ wt", cars, link="logistic")  # wrong
fit.rsquare  # wrong
fit.tidy(confint=True)  # wrong
fit.tidy(conf_int="yes")  # wrong
fit.tidy(vcov="HC9")  # wrong
fit.augment(interval="predict")  # wrong
fit.rsquared.upper()  # wrong
logistic.rsquared  # wrong
fits.params  # wrong
bp.anova(fit, type=4)  # wrong
bp.emmeans(fit, "~ wt").pairs(adjust="tuckey")  # wrong
bp.t_test("mpg ~ am", cars, alternative="bigger")  # wrong
bp.vfold_cv(cars, folds=5)  # wrong
bp.kable(cars, format="docx")  # wrong
metrics.rsme(cars, "mpg", "wt")  # wrong
metrics.rmse(cars, "mpg", "wt", narm=True)  # wrong
metrics.f_meas(cars, "am", "vs", estimator="average")  # wrong
"""


def test_mypy_finds_every_planted_mistake_and_nothing_else(tmp_path):
    pytest.importorskip("mypy")
    pytest.importorskip("pandas-stubs")
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "--ignore-missing-imports", "script.py"]  # fmt: skip
    env = os.environ | {"MYPYPATH": str(Path(broompy.__file__).parents[1]), "PYTHONPATH": ""}
    report = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout
    found = {int(line) for line in re.findall(r"^script.py:(\d+): error", report, re.M)}
    planted = {n for n, line in enumerate(SCRIPT.splitlines(), 1) if line.endswith("# wrong")}
    assert found == planted, report


def test_help_shows_the_true_options():
    for function in (broompy.Fit.tidy, broompy.Fit.augment, broompy.anova, broompy.emmeans):
        assert {"vcov", "cluster", "lag"} < set(inspect.signature(function).parameters)
    assert "subset" in inspect.signature(broompy.glm).parameters
    assert "beta" in inspect.signature(broompy.metrics.f_meas).parameters


def test_every_public_name_loads():
    assert all(getattr(broompy, name) is not None for name in broompy.__all__)
    assert broompy.glossary.GLOSSARY["estimate"]
