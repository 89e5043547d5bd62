"""Whatever the text, the outcome is a fit or our own error."""

import random
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import broompy as bp
from broompy.formula.functions import FUNCTIONS
from tests.oracle.data import trial
from tests.oracle.random_models import random_model

DATA = trial(12).assign(day=lambda frame: frame["k"].astype("datetime64[s]"), nothing=None)
ATOMS = [
    *"yxzkabov.",
    "gappy",
    "day",
    "nothing",
    "0",
    "1",
    "2",
    "3",
    "-1",
    "0.5",
    "1e308",
    "1e9",
    "2L",
]
ATOMS += [
    "NA",
    "Inf",
    "TRUE",
    "FALSE",
    "NULL",
    "'p'",
    "''",
    "'2020-01-01'",
    "c(1, 2)",
    "c('p', 'q')",
]
OPERATORS = [*"+-*/:^<>&|", "**", "==", "!=", "%in%", "%%", "%/%"]
KEYWORDS = [
    "degree",
    "df",
    "knots",
    "levels",
    "labels",
    "ref",
    "raw",
    "breaks",
    "na.rm",
    "Boundary.knots",
]
KEYWORDS += ["center", "scale", "probs", "by", "length.out", "ordered", "intercept", "sep", "contr"]
LEARNERS = [
    "poly",
    "bs",
    "ns",
    "cut",
    "factor",
    "relevel",
    "scale",
    "C",
    "ifelse",
    "quantile",
    "seq",
    "c",
    "I",
]
TOKENS = [*ATOMS, *OPERATORS, *"()()[],=~!`'\"\\#$ ", *(f"{name}(" for name in LEARNERS)]
# The two refusals that are about the data as a whole, and so have no place in the formula.
ABOUT_THE_DATA = ("No complete rows", "Some values or products are so large")


def outcome(formula, data=DATA, newdata=DATA):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", bp.BroompyWarning)
        try:
            fit = bp.lm(formula, data)
            fit.tidy(), fit.glance(), fit.augment(), fit.augment(newdata=newdata)
        except bp.FormulaError:
            return "refused"
        except Exception as error:
            if not str(error).startswith(ABOUT_THE_DATA):
                raise AssertionError(f"{formula!r} raised {error!r}") from error
            return "refused"
    return "fitted"


def expression(draw, depth):
    """Valid syntax with no regard for types or argument counts."""
    chance = draw.random()
    if depth == 0 or chance < 0.2:
        return draw.choice(ATOMS)
    if chance < 0.4:
        return f"({expression(draw, depth - 1)} {draw.choice(OPERATORS)} {expression(draw, depth - 1)})"
    arguments = [draw.choice("xzkabo") if draw.random() < 0.6 else expression(draw, depth - 1)]
    for _ in range(draw.choice([0, 0, 1, 1, 2])):
        keyword = f"{draw.choice(KEYWORDS)} = " if draw.random() < 0.2 else ""
        arguments.append(keyword + expression(draw, draw.randrange(depth)))
    return f"{draw.choice(draw.choice([LEARNERS, sorted(FUNCTIONS)]))}({', '.join(arguments)})"


@pytest.mark.parametrize("data", [DATA, DATA.groupby("g")], ids=["frame", "groups"])
def test_calls_with_any_arguments(data):
    draw = random.Random(1)
    formulas = [f"y ~ {expression(draw, 3)}" for _ in range(800)]
    assert {outcome(formula, data) for formula in formulas} == {"fitted", "refused"}


def test_token_soup():
    draw = random.Random(2)
    soups = [
        draw.choice(["", " "]).join(draw.choices(TOKENS, k=draw.randint(1, 7))) for _ in range(3000)
    ]
    assert {outcome(draw.choice(["y ~ ", "y ~ ", ""]) + soup) for soup in soups} == {
        "fitted",
        "refused",
    }


def test_real_formulas_with_a_slip_of_the_finger():
    draw, outcomes = random.Random(3), set()
    for seed in range(60):
        model = random_model(seed)
        place = draw.randrange(len(model.formula))
        slipped = model.formula[:place] + draw.choice(["", *TOKENS]) + model.formula[place + 1 :]
        outcomes.add(outcome(slipped, model.data, model.data))
    assert outcomes == {"fitted", "refused"}


@settings(max_examples=300)
@given(
    st.sampled_from(["{}", "y ~ {}", "y ~ x + `{}`", "y ~ I(a < '{}')"]), st.text(st.characters())
)
def test_any_unicode(frame, text):
    assert outcome(frame.format(text)) in ("fitted", "refused")


@pytest.mark.parametrize(
    "code",
    [
        "__import__('os')",
        "x.__class__",
        "eval('1')",
        "np.load('x')",
        "(lambda: x)()",
        "x.sum()",
        "base::system('true')",
    ],
)
def test_code_is_not_run(code):
    with pytest.raises(bp.FormulaError):
        bp.lm(f"y ~ I({code})", DATA)
