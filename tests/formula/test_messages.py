"""Errors and warnings say what is wrong, where, and the way out."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest

import broompy as bp


def pattern(*fragments):
    return "(?s)" + ".*".join(map(re.escape, fragments))


def test_an_error_points_at_its_place_and_suggests_the_nearest_column(penguins):
    with pytest.raises(bp.FormulaError) as error:
        bp.lm("body_mass_g ~ sex + log(Bill_length)", penguins)
    assert str(error.value).splitlines() == [
        "The data has no column `Bill_length`. Did you mean `bill_length_mm`?",
        "    body_mass_g ~ sex + log(Bill_length)",
        "                            ^^^^^^^^^^^",
    ]


@pytest.mark.parametrize(
    ("formula", "fragments"),
    [
        ("y", ["needs `~`"]),
        ("~ x", ["needs a response"]),
        ("y ~ x +", ["ends too early"]),
        ("y ~ log(x", ["never closed"]),
        ("y = x", ["`~` after the response"]),
        ("y ~ x ~ z", ["one `~`"]),
        ("y ~ x, z", ["Join terms with `+`"]),
        ("y ~ my col", ["backticks"]),
        ("y ~ d$x", ["as `x`", "`data`"]),
        ("y ~ x[1]", ["Filter the frame"]),
        ("y \u223c x", ["only looks like `~`"]),
        ("y ~ I(a == \u201cp\u201d)", ['only looks like `"`']),
        ("y ~ x/2", ["`2` is not a term", "I(x/2)"]),
        ("y ~ x^0.5", ["`I(x^0.5)`"]),
        ("y ~ 'x'", ["backticks"]),
        ("y ~ x + (1 | g)", ["`1 | g` is a random effect", "lmer"]),
        ("y ~ x | g", ["factor(group)", "I(a | b)"]),
        ("y ~ log(.)", ["only as a term"]),
        ("y ~ I(x // 2)", ["`%/%`"]),
        ("y ~ I(x > 1 and v)", ["`&`"]),
        ("y ~ I(1 < x < 2)", ["a < x & x < b"]),
        ("y ~ I(a == p)", ["no column `p`", "Text needs quotes", "env="]),
        ("y ~ Log(x)", ["Did you mean `log`?"]),
        ("y ~ I(x - x.mean())", ["Write `mean(x)`"]),
        ("y ~ poly(x, degre2 = 2)", ["Did you mean `degree`?"]),
        ("y ~ poly(x, degree = 2, degree = 3)", ["`degree` is given twice"]),
        ("y ~ poly(k, 4)", ["less than the number of distinct values"]),
        ("y ~ log(a)", ["In `log(a)`", "not text", "pd.to_numeric"]),
        ("y ~ I(a > 9)", ["can't compare text with numbers"]),
        ("y ~ I(b > 'm')", ["isn't ordered"]),
        ("y ~ relevel(a, 'Q')", ["`p`, `q` and `r`, not `Q`"]),
        ("y ~ relevel(k, 2)", ["relevel(factor(x)"]),
        ("y ~ C(a, Simple)", ["'treatment', 'sum', 'helmert', 'poly'"]),
        ("y ~ C(a, contr.sum(4))", ["for 4 levels", "have 3: `p`, `q` and `r`"]),
        ("y ~ C(a, c(1, 1, 1))", ["singular"]),
        ("y ~ C(a, base = 4)", ["from 1 to 3"]),
        ("y ~ C(o, base = 2)", ["C(x, treatment, base = 2)"]),
        ("y ~ C(a, Treatment('z'))", ["`z` is none of the levels"]),
        ("y ~ fct_lump(a, 0.1)", ["use `prop`"]),
        ("y ~ cr(x)", ["either `df` or `knots`"]),
        ("y ~ lag(x)", ["`.shift()`"]),
        ("y ~ ploy(x, 2)", ["Did you mean `poly`?"]),
        ("y ~ x + (v | k)", ["lmer"]),
        ("y ~ bs(x, knots = 100)", ["strictly between"]),
        ("a ~ x", ["`a` must be numeric", "glm"]),
        ("y ~ log(k - 1)", ["`log(k - 1)` is infinite in", "first at index", "log1p"]),
        ("log(k - 1) ~ x", ["`log(k - 1)` is infinite"]),
        ("y ~ x + offset(1/(k - 1))", ["`offset(1/(k - 1))` is infinite"]),
        *[
            (
                f"y ~ {function}(log(k - 1), 2)",
                [f"In `{function}(log(k - 1), 2)`", "is infinite in"],
            )
            for function in ["scale", "poly", "ns", "bs", "cut"]
        ],
    ],
)
def test_formula_errors(trial, formula, fragments):
    with pytest.raises(bp.FormulaError, match=pattern(*fragments)):
        bp.lm(formula, trial)


@pytest.mark.parametrize(
    ("formula", "change", "fragments"),
    [
        (
            "y ~ x",
            lambda d: d.assign(x=d.x.mask(d.index == 7, np.inf)),
            ["`x` is infinite in 1 row, first at index 7"],
        ),
        ("y ~ a", lambda d: d[d.a == "p"], ["`a` has only the level `p`", "Leave it out"]),
        (
            "y ~ x + b",
            lambda d: d.assign(x=d.x.where(d.b == "m")),
            ["`b` has only the level `m` in the complete rows", "lack a value for `x`."],
        ),
        (
            "y ~ x",
            lambda d: pd.concat([d, d.x], axis=1),
            ["2 columns under the label `x`", "Rename"],
        ),
        ("y ~ .", lambda d: d[["y", "x", "x"]], ["2 columns under the label `x`"]),
        ("y ~ x", lambda d: d[:0], ["no rows"]),
        ("y ~ x + z", lambda d: d.assign(z=None), ["No complete rows are left of 60", "`z` in 60"]),
        ("y ~ x + z", lambda d: d.assign(x=d.x[:20], z=d.z[20:]), ["`x` in 40 and `z` in 20"]),
        ("y ~ I(gappy - mean(gappy))", lambda d: d, ["na.rm = TRUE"]),
        ("y ~ factor(k, levels = 7:8)", lambda d: d, ["The data has values there"]),
        ("y ~ x", lambda d: d.set_index("x"), ["reset_index"]),
        ("y ~ x", lambda d: d.rename(columns={"x": "x "}), ["'x ', which differs in spaces"]),
        ("y ~ é", lambda d: d.rename(columns={"x": "e\u0301"}), ["hidden marks"]),
        ("y ~ `0`", lambda d: d.rename(columns={"x": 0}), ["rename(columns=str)"]),
        ("y ~ x", lambda d: pd.DataFrame({"y;x": ["1;2"]}), ["`sep=`"]),
        ("y ~ x", lambda d: pd.concat({"top": d}, axis=1), ["Flatten"]),
        (
            "y ~ cut(x, 3)",
            lambda d: d.assign(x=pd.date_range("2020", periods=60)),
            ["Dates can't be cut"],
        ),
    ],
)
def test_data_errors(trial, formula, change, fragments):
    with pytest.raises(ValueError, match=pattern(*fragments)):
        bp.lm(formula, change(trial))


@pytest.mark.parametrize(
    ("options", "fragments"),
    [
        ({"weights": "x"}, ["can't be negative", "`x`"]),
        ({"weights": -np.ones(60)}, ["can't be negative", "`weights`", "60 rows"]),
        ({"weights": np.full(60, np.inf)}, ["`weights=` is infinite"]),
        ({"weights": "W"}, ["Did you mean `w`?"]),
        ({"weights": "a"}, ["`a` must be numeric"]),
        ({"weights": [1, 2]}, ["2 values but the data has 60 rows"]),
        ({"weights": pd.Series(1, range(1, 61))}, ["index of `weights` differs"]),
        ({"contrasts": {"A": "sum"}}, ["Did you mean `a`?"]),
        ({"contrasts": {"a": "sums"}}, ["Did you mean `sum`?"]),
    ],
)
def test_option_errors(trial, options, fragments):
    with pytest.raises(ValueError, match=pattern(*fragments)):
        bp.lm("y ~ x + a", trial, **options)


def test_a_misspelt_option_names_the_nearest(trial):
    with pytest.raises(TypeError, match="Did you mean `weights`"):
        bp.lm("y ~ x", trial, weight="w")
    with pytest.raises(TypeError, match="Did you mean `conf_int`"):
        bp.tidy(bp.lm("y ~ x", trial), confint=True)


@pytest.mark.parametrize(
    ("change", "fragments"),
    [
        (
            lambda d: d.assign(a="Q"),
            ["In `a`", "level `Q` was not in the data", "Did you mean `q`?"],
        ),
        (lambda d: d.assign(k=9), ["In `factor(k)`", "level `9`", "The fit knows `1`, `2`"]),
        (lambda d: d.drop(columns="x"), ["`newdata` needs every predictor", "`x`"]),
        (lambda d: d.assign(x="1,5"), ["`x` was numeric in the fit"]),
    ],
)
def test_new_data_errors(trial, change, fragments):
    fit = bp.lm("y ~ x + a + factor(k)", trial)
    with pytest.raises(ValueError, match=pattern(*fragments)):
        fit.predict(change(trial))


PRICES = np.arange(60) * 111.25 + 1000
AS_TEXT = {
    "decimal commas": ([f"{p:.2f}".replace(".", ",") for p in PRICES], "'1000,00'"),
    "dollars": ([f"${p:.2f}" for p in PRICES], "'$1000.00'"),
    "thousands": ([f"{p:,.2f}" for p in PRICES], "'1,000.00'"),
    "thin spaces": ([f"{p:,.2f}".replace(",", "\u202f") for p in PRICES], "000.00'"),
    "percent": ([f"{p:.0f}%" for p in PRICES], "'1000%'"),
    "units": ([f"{p:.0f} kg" for p in PRICES], "'1000 kg'"),
    "a stray n/a": ([*map(str, PRICES[1:]), "n/a"], "'n/a'"),
    "among real numbers": ([*PRICES[1:], "#DIV/0!"], "'#DIV/0!'"),
    "only quoted": (list(map(str, PRICES)), "stored as text"),
}


@pytest.mark.parametrize("formula", ["y ~ price", "y ~ I(price)", "y ~ x:price", "price ~ x"])
@pytest.mark.parametrize(("values", "shown"), AS_TEXT.values(), ids=list(AS_TEXT))
def test_numbers_as_text_are_refused(trial, formula, values, shown):
    with pytest.raises(bp.FormulaError, match=pattern("price", shown, "pd.to_numeric", "factor(")):
        bp.lm(formula, trial.assign(price=values))


def test_one_stray_value_is_found_among_many():
    data = pd.DataFrame({"y": 1.0, "price": [*map(str, range(9000)), "oops"]})
    with pytest.raises(bp.FormulaError, match="'oops'"):
        bp.lm("y ~ price", data)


def test_codes_are_levels_up_to_20_or_on_request(trial):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert (
            len(bp.lm("y ~ code", trial.assign(code=(trial.index % 20).astype(str))).params) == 20
        )
        many = trial.assign(code=(trial.index % 21).astype(str))
        assert len(bp.lm("y ~ factor(code)", many).params) == 21
    with pytest.raises(bp.FormulaError, match="mostly numbers"):
        bp.lm("y ~ code", many)


@pytest.mark.parametrize(
    ("levels", "fragments"),
    [
        (["Male", "male", "x"], ["`u`", "'male' and 'Male'"]),
        (["no", "no ", "yes"], ["'no' and 'no '"]),
        (["no", "no\u200b", "yes"], ["'no' and 'no\\u200b'"]),
        (["Süd", "Su\u0308d", "Ost"], ["hidden marks", "\\u0308"]),
        (["yes", "no", "n/a"], ["'n/a'", "missing value"]),
        (["1,5", "2,5", "3"], ["mostly numbers", "'1,5'"]),
        (["01/02/2024", "02/02/2024", "03/02/2024"], ["looks like dates", "pd.to_datetime"]),
    ],
)
def test_doubtful_levels_warn(trial, levels, fragments):
    with pytest.warns(bp.DataWarning, match=pattern(*fragments)):
        assert len(bp.lm("y ~ u", trial.assign(u=levels * 20)).params) == 3


@pytest.mark.parametrize("power", ["^", "**"])
def test_a_bare_power_warns(trial, power):
    with pytest.warns(bp.FormulaWarning, match=pattern("means just `x`", "`I(x^2)`")) as caught:
        assert bp.lm(f"y ~ x{power}2", trial).params.index.tolist() == ["(Intercept)", "x"]
    assert caught[0].filename == __file__


def test_the_response_among_the_predictors_warns(trial):
    with pytest.warns(bp.FormulaWarning, match="`y` is also among the predictors"):
        assert len(bp.lm("y ~ y + x", trial).params) == 2


@pytest.mark.parametrize(
    "term", ["sqrt(k - 2)", "cut(k, 1:4)", "factor(k, levels = 2:4)", "as.numeric(u)"]
)
def test_rows_lost_to_an_expression_warn(trial, term):
    lost = trial["k"] == 1
    data = trial.assign(u=trial["k"].astype(str).mask(lost, "$1"))
    with pytest.warns(bp.DataWarning, match=pattern(f"`{term}` is undefined in {lost.sum()} rows")):
        assert bp.lm(f"y ~ {term}", data).nobs == (~lost).sum()


@pytest.mark.parametrize("term", ["abs(gappy)", "ifelse(k == 1, NA, x)", "poly(gappy, 2)"])
def test_rows_that_were_missing_or_made_so_do_not_warn(trial, term):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert bp.lm(f"y ~ {term}", trial).nobs < len(trial)


@pytest.mark.parametrize(
    ("call", "misleading"),
    [
        (lambda d: bp.lm("y ~ lug(x)", d), "`log`"),
        (lambda d: bp.lm("y ~ log(size)", d), "env="),
        (lambda d: bp.cor_test("~ y + I(x^power)", d), "env="),
        (lambda d: bp.cor_test("~ y + own(x)", d), "env="),
        (lambda d: bp.lm("y ~ `a b`", d.assign(**{"a b": "p"})), "``"),
    ],
)
def test_advice_does_not_mislead(trial, call, misleading):
    with pytest.raises(bp.FormulaError) as error:
        call(trial)
    assert misleading not in str(error.value)


def test_a_response_gets_the_spelling_checks(trial):
    with pytest.warns(bp.DataWarning, match="'yes' and 'Yes'"):
        bp.multinom("u ~ x", trial.assign(u=["yes", "Yes", "no"] * 20))


def test_the_cell_that_is_no_number_is_shown(trial):
    frame = trial.assign(z=trial.z.astype(str).mask(trial.index == 40, "#DIV/0!"))
    with pytest.raises(bp.FormulaError, match="#DIV/0!"):
        bp.lm("y ~ log(z)", frame)


def test_a_subtracted_expression_is_not_called_a_column(trial):
    with pytest.warns(bp.DataWarning, match=r"data.drop\(columns=\['gappy'\]\)"):
        bp.lm("y ~ x - I(gappy * x)", trial)


def test_a_subset_of_the_other_labels_warns_of_a_lost_one(trial):
    with pytest.warns(bp.DataWarning, match="23 of 46 rows.*keep_default_na"):
        bp.lm("y ~ x", trial.assign(a=trial.a.mask(trial.a == "p")), subset="a != 'q'")
