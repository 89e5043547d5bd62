"""Rewriting formulas. Expected texts are R 4.5's, with parentheses that its printing omits."""

import pytest

from broompy.conditions import FormulaError, FormulaWarning
from broompy.formula.update import split_bars, update_formula


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("y ~ 0 + x", "~ . - x", "y ~ 1 - 1"),
        ("y ~ x - 1", "~ . + 1", "y ~ x"),
        ("y ~ x - 1", "~ . + z", "y ~ x + z - 1"),
        ("y ~ x", ". ~ . - x", "y ~ 1"),
        ("y ~ a*b + (1|g)", "~ . - a:b + (x||h)", "y ~ a + b + (1 | g) + (x || h)"),
        ("y ~ a + (1|g) + (1|h)", "~ . - (1 | g)", "y ~ a + (1 | h)"),
        ("y ~ a*b + Error(s/a)", "~ . + z", "y ~ a + b + Error(s/a) + z + a:b"),
        ("~ a", "~ . + b", "~ a + b"),
        ("~ a", "y ~ .", "y ~ a"),
        ("y ~ a + (x > 1):b", "~ .", "y ~ a + (x > 1):b"),
        ("y ~ a + b", "log(.) ~ .^2", "log(y) ~ a + b + a:b"),
        ("y + z ~ a", ".^2 ~ .", "(y + z)^2 ~ a"),
        ("y ~ a + b", "~ I(.^2)", "y ~ I((a + b)^2)"),
        ("y ~ offset(z) + a", "~ . - 1", "y ~ a + offset(z) - 1"),
        ("y ~ b:a", "~ a + .", "y ~ a + a:b"),
        ("y ~ .", "~ . - a", "y ~ `b c`"),
    ],
)
def test_update(old, new, expected):
    assert update_formula(old, new, ["y", "a", "b c"]) == expected


def test_an_offset_survives_subtraction_with_a_warning():
    with pytest.warns(FormulaWarning, match="offset"):
        assert update_formula("y ~ x + offset(z)", "~ . - offset(z)") == "y ~ x + offset(z)"


@pytest.mark.parametrize(
    ("new", "right"),
    [("~ . + c", "a + x^0.5 + c"), ("~ c - .", "c - (a + x^0.5)"), ("~ -.", "-(a + x^0.5)")],
)
def test_arithmetic_is_only_substituted(new, right):
    assert update_formula("y ~ a + x^0.5", new, simplify=False) == f"y ~ {right}"


@pytest.mark.parametrize(
    ("formula", "fixed", "bars"),
    [
        ("y ~ (1 | g)", "y ~ 1", [("1", "g", False)]),
        ("y ~ (1 | g) - 1 + x", "y ~ -1 + x", [("1", "g", False)]),
        ("y ~ I(a | b) + (0 + x || g:h)", "y ~ I(a | b)", [("0 + x", "g:h", True)]),
        ("y ~ a * b", "y ~ a * b", []),
    ],
)
def test_split_bars(formula, fixed, bars):
    assert split_bars(formula) == (fixed, bars)


@pytest.mark.parametrize("formula", ["y ~ x * (1 | g)", "y ~ x + (1 | g | h)"])
def test_a_bar_inside_another_term_is_refused(formula):
    with pytest.raises(FormulaError, match="of its own"):
        split_bars(formula)
