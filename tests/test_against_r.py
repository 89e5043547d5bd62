"""Every call in `oracle/cases` gives the table that R gave."""

import functools

import pytest

from tests.oracle import AREAS, Area, assert_equals_r


@functools.cache
def answers(area):
    return Area(area).answers()


@pytest.mark.parametrize(
    ("area", "case"),
    [pytest.param(a, c, id=f"{a}: {c.python}") for a in AREAS for c in Area(a).module.CASES],
)
def test_equals_r(area, case):
    assert_equals_r(Area(area).run(case), answers(area)[case.r], case.rtol, case.only_r_columns)
