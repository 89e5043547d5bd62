import numpy as np  # noqa: F401 (the formulas use it)
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from broompy.foreign.term_names import r_expression, r_terms
from tests.foreign import optional as lib


@pytest.mark.parametrize(
    ("engine", "formula", "expected"),
    [
        ("both", "C(k)", "factor(k)2;factor(k)3;factor(k)4"),
        ("both", "C(w * 2)", "factor(w * 2)2;factor(w * 2)3;factor(w * 2)4;factor(w * 2)5"),
        ("both", "x + a:x", "x;aq:x;ar:x"),
        ("both", "C(v) + I(x ** 2) + np.log(z)", "factor(v)TRUE;I(x^2);log(z)"),
        ("both", "I((x + 1) / 2.0) + I(x * 1e3)", "I((x + 1)/2);I(x * 1000)"),
        ("both", "bs(x, df=3)", "bs(x, df = 3)1;bs(x, df = 3)2;bs(x, df = 3)3"),
        ("both", "Q('a: [b]') + x:Q('a: [b]')", "`a: [b]`;x:`a: [b]`"),
        ("both", "band + band:x + x", "band(2, 9];x;band(2, 9]:x"),
        ("patsy", "v + I(a == 'p')", 'vTRUE;I(a == "p")TRUE'),
        ("patsy", "C(a, Treatment('q'))", "factor(a)p;factor(a)r"),
        ("patsy", "C(a, Sum)", "factor(a)1;factor(a)2"),
        ("patsy", "C(a, Helmert)", "factor(a)1;factor(a)2"),
        ("patsy", "C(k, Poly)", "factor(k).L;factor(k).Q;factor(k).C"),
        ("formulaic", "C(a, contr.sum)", "factor(a)1;factor(a)2"),
        ("formulaic", "C(a, contr.poly)", "factor(a).L;factor(a).Q"),
        ("formulaic", "poly(x, 2) + poly(z, 1)", "poly(x, 2)1;poly(x, 2)2;poly(z, 1)"),
        ("formulaic", "`z z` + log(`z z`) + {x * 2}", "`z z`;log(`z z`);I(x * 2)"),
    ],
)
def test_real_column_names_become_rs(engine, formula, expected, trial):
    frame = trial.assign(
        **{"a: [b]": trial["z"], "z z": trial["z"]}, band=pd.cut(trial["x"], [-5, 2, 9])
    )
    if engine != "formulaic":
        names = lib.patsy.dmatrix("1 + " + formula, frame).design_info.column_names
        assert r_terms(names) == ["(Intercept)", *expected.split(";")]
    if engine != "patsy":
        names = lib.formulaic.model_matrix(formula, frame).columns
        assert r_terms(names) == ["(Intercept)", *expected.split(";")]


def test_names_that_come_from_no_formula_are_kept():
    names = ["const", "weight (kg)", "a[T.q]", 3]
    assert r_terms(names, formula=False) == ["(Intercept)", "weight (kg)", "a[T.q]", "3"]


def test_the_data_tells_text_levels_from_numbers_and_bools():
    names = ["s[T.1.0]", "s[T.True]", "s[T.T.x]"]
    assert r_terms(names) == ["s1", "sTRUE", "sT.x"]
    data = pd.DataFrame({"s": ["1.0", "True", "T.x"]})
    assert r_terms(names, data=data) == ["s1.0", "sTrue", "sT.x"]
    assert r_terms(["v", "v:x"], data=pd.DataFrame({"v": [True], "x": [1]})) == ["vTRUE", "vTRUE:x"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("I(x - (z - 1))", "I(x - (z - 1))"),
        ("I((-x) ** 2 + x ** -1)", "I((-x)^2 + x^-1)"),
        ("I((x > 2) & (z <= 0))", "I(x > 2 & z <= 0)"),
        ("Q('Sepal.Length')", "Sepal.Length"),
        ("Q('2020')", "`2020`"),
        ("np.arctan(x % 2)", "atan(x%%2)"),
    ],
)
def test_expressions_are_printed_as_in_r(code, expected):
    assert r_expression(code) == expected


@given(st.lists(st.text("aC()[]:`'.T1 ,", max_size=12), max_size=4))
def test_any_names_give_one_term_each(names):
    assert len(r_terms(names)) == len(names)
