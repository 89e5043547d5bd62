"""Every call in `oracle/cases` gives the table that R gave, and no false warning."""

import functools
import json

import pytest

from tests.oracle import AREAS, WARNINGS, Area, assert_equals_r

TRUE_WARNINGS = json.loads(WARNINGS.read_text())


@functools.cache
def answers(area):
    return Area(area).answers()


@pytest.mark.parametrize(
    ("area", "case"),
    [pytest.param(a, c, id=f"{a}: {c.python}") for a in AREAS for c in Area(a).module.CASES],
)
def test_equals_r(area, case):
    table, warned = Area(area).run(case)
    assert_equals_r(table, answers(area)[case.r], case.rtol, case.only_r_columns)
    if area.startswith("statsmodels"):  # Whether it meets a tolerance near rounding is chance.
        warned -= {"ConvergenceWarning"}
    assert warned <= set(TRUE_WARNINGS.get(f"{area}: {case.python}", []))
