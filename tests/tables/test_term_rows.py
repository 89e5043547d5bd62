"""Which coefficients share a row, what it is called, and what differs by model."""

import numpy as np
import pandas as pd
import pytest

import broompy as bp
from broompy.tables.estimates import is_exponentiated, read_estimates
from tests.tables.test_model_table import rows

LIMITS = "{estimate} ({conf.low}, {conf.high})"


def estimates(models, **options):
    return rows(
        bp.model_table(models, **{"cell": "{estimate}", "digits": 1, "glance": []} | options)
    )


def labels(models, **options):
    return (
        bp.model_table(models, cell="{estimate}", glance=[], **options)
        .to_frame()
        .iloc[:, 0]
        .tolist()
    )


@pytest.fixture
def cars(mtcars):
    return mtcars.assign(g=mtcars["cyl"].map({4: "a", 6: "b", 8: "c"}), gb=mtcars["qsec"])


def test_an_interaction_has_one_row_in_any_order(cars):
    models = [bp.lm("mpg ~ wt * g", cars), bp.lm("mpg ~ g * wt", cars)]
    names, *columns = zip(*estimates([*models, models[1].tidy()]), strict=True)
    assert names == ("(Intercept)", "wt", "gb", "gc", "wt:gb", "wt:gc")
    assert columns[0] == columns[1] == columns[2]
    assert labels([fit.tidy() for fit in models], terms="gc:wt") == ["wt:gc"]


def test_a_column_is_not_a_level_of_the_same_name(cars):
    models = [bp.lm(f"mpg ~ {right}", cars) for right in ("gb", "g", "g + gb")]
    both = [f"{value:.1f}" for value in models[2].params]
    assert estimates(models, intercept=False) == [
        ("gb", "1.4", "", both[3]), ("gb (g = b)", "", "-6.9", both[1]), ("gc", "", "-11.6", both[2]),
    ]  # fmt: skip


def test_other_reference_levels_are_shown(cars):
    fits = [bp.lm("mpg ~ g", data) for data in (cars.query("g != 'a'"), cars)]
    assert estimates(fits, intercept=False) == [
        ("g", "", ""), ("a", "", "Ref."), ("b", "Ref.", "-6.9"), ("c", "-4.6", "-11.6"),
    ]  # fmt: skip


def test_the_reference_need_not_be_the_first_level(cars):
    fit = bp.lm("mpg ~ g", cars, contrasts={"g": "SAS"})
    assert estimates(fit, reference_rows=True, terms="g") == [
        ("g", ""),
        ("a", "11.6"),
        ("b", "4.6"),
        ("c", "Ref."),
    ]


def test_a_numbered_contrast_is_not_a_level(cars):
    fits = [bp.lm("mpg ~ factor(am)", cars, contrasts=c) for c in (None, {"am": "sum"})]
    assert estimates(fits, intercept=False) == [
        ("factor(am)1 (factor(am) = 1)", "7.2", ""),
        ("factor(am)1", "", "-3.6"),
    ]


def test_labels(cars):
    fit = bp.lm(
        "mpg ~ factor(cyl) * manual + log(wt) + poly(hp, 2)", cars.assign(manual=cars.am > 0)
    )
    given = {
        "cyl": "Cylinders",
        "factor(cyl)4": "Four",
        "wt": "Weight",
        "manual": "Manual",
        "other": "?",
    }
    assert labels(fit, labels=given, intercept=False) == [
        "Cylinders", "  Four", "  6", "  8", "Manual", "log(Weight)", "poly(hp, 2)", "  1", "  2",
        "Cylinders × Manual", "  6", "  8",
    ]  # fmt: skip
    assert labels(fit, labels=given, reference_rows=False, terms="cyl") == [
        "Cylinders: 6",
        "Cylinders: 8",
    ]


def test_terms_keep_the_order_asked_for(cars):
    fit = bp.lm("mpg ~ g + wt", cars)
    for order in (["gc", "wt", "gb"], ["gc", "gb"]):
        assert labels(fit, terms=order) == order


def test_groups_that_lack_levels(cars):
    with pytest.warns(bp.GroupFitWarning):
        fits = cars.assign(big=cars.cyl == 8).groupby("big").pipe(bp.lm, "mpg ~ wt + g")
    assert [(name, bool(a), bool(b)) for name, a, b in estimates(fits, intercept=False)] == [
        ("wt", True, True), ("gb", True, False),
    ]  # fmt: skip


def test_options_by_model(cars):
    fits = {"a": bp.lm("mpg ~ wt", cars), "b": bp.glm("am ~ wt", cars, family="binomial")}
    table = bp.model_table(fits, exponentiate=[False, True], terms="wt", glance=[])
    assert rows(table) == [("wt", "-5.344", "0.018"), ("", "(0.559)", "[0.00045, 0.160]")]
    assert table.grid.notes[0].startswith("Estimates are exponentiated in b.")
    assert table == bp.model_table(fits, exponentiate={"b": True}, terms="wt", glance=[])
    by_name = {"b": {"exponentiate": True}}
    assert table == bp.model_table(fits, tidy_options=by_name, terms="wt", glance=[])


def test_covariances_by_model(cars):
    fit = bp.lm("mpg ~ wt", cars)
    asked = [
        {},
        {"vcov": "HC3"},
        {"cluster": ["carb", "gear"]},
        {"vcov": 4 * fit.cov_params().to_numpy()},
    ]
    options = {name: [own.get(name) for own in asked] for name in ("vcov", "cluster")}
    shown = estimates(
        [fit] * 4, **options, cell="{std.error}", terms="wt", glance="statistic", digits=4
    )
    assert shown == [
        ("wt", *(f"{fit.tidy(**own)['std.error'][1]:.4f}" for own in asked)),
        ("statistic", *(f"{fit.glance(**own)['statistic'][0]:.4f}" for own in asked)),
        ("Std. errors", "", "HC3", "by carb and gear", "given"),
    ]


def test_templates(cars):
    fit = bp.glm("am ~ wt", cars, family="binomial")
    low, high = np.exp(fit.conf_int(conf_level=0.9).loc["wt"])
    table = bp.model_table(
        fit, exponentiate=True, conf_level=0.9, terms="wt",
        cell="{estimate:.2f}{stars} {{n = {nobs}}}\n({conf.low} to {conf.high})", p_value=True, glance=[],
    )  # fmt: skip
    assert table.to_frame().columns.tolist() == ["", "OR {n = N} (90% CI)", "p"]
    assert rows(table) == [
        ("wt", "0.02** {n = 32}", "0.005"),
        ("", f"({low:.5f} to {high:.3f})", ""),
    ]


def test_a_template_with_gaps():
    table = pd.DataFrame(
        {"term": [*"abc"], "estimate": [1, 2, np.nan], "conf.low": [0, np.nan, np.nan], "conf.high": np.nan}
    )  # fmt: skip
    assert estimates(table, cell=LIMITS) == [("a", "1.0 (0.0, NA)"), ("b", "2.0"), ("c", "")]


def test_small_errors_give_their_estimates_more_decimals():
    table = pd.DataFrame(
        {"term": [*"abc"], "estimate": [0.00055, 1.23456, 2.0], "std.error": [1.08e-5, 4e-4, 3e-16]}
    )
    assert [cell for _, cell in estimates(table, cell="{estimate} {std.error}", digits=None)] == [
        "0.000550 0.000011", "1.23456 0.00040", "2.000 3.0e-16",
    ]  # fmt: skip


def test_formats_by_statistic(cars):
    fit = bp.lm("I(1000 * mpg) ~ wt", cars)
    table = bp.model_table(
        fit, terms="wt", glance=["nobs", "r.squared", "AIC"], labels={"nobs": "N"}, big_mark=",",
        digits={"estimate": -1, "AIC": 0}, formatters={"r.squared": ".0%"},
    )  # fmt: skip
    assert rows(table) == [
        ("wt", "-5,340"),
        ("", "(560)"),
        ("N", "32"),
        ("r.squared", "75%"),
        ("AIC", "608"),
    ]


@pytest.mark.parametrize("decimals", [2, 12])
@pytest.mark.parametrize("formula", ["am ~ wt + hp", "vs ~ disp", "am ~ 1"])
def test_ratios_are_recognised(cars, formula, decimals):
    fit = bp.glm(formula, cars, family="binomial")
    ratios = fit.tidy(exponentiate=True).round(decimals)
    assert is_exponentiated(ratios) and not is_exponentiated(fit.tidy().round(decimals))
    assert "log scale" in str(bp.model_table(ratios)) and "log scale" in str(bp.kable(ratios))
    assert bp.model_table(ratios, exponentiate=True) == bp.model_table(ratios)


def test_a_mixed_models_errors_are_on_the_scale_of_its_ratios(penguins):
    fit = bp.glmer("sex ~ bill_length_mm + (1 | species)", penguins, family="binomial")
    ratios = fit.tidy(exponentiate=True)
    assert is_exponentiated(ratios) and not is_exponentiated(fit.tidy())
    for table in (bp.kable(ratios), bp.model_table(fit, exponentiate=True, conf_int=False)):
        assert "log scale" not in str(table)


def test_no_plain_estimate_is_taken_for_a_ratio():
    for estimate in [np.e, 1.0, 0.0, *np.random.default_rng(0).normal(0, 3, 100)]:
        table = pd.DataFrame({"estimate": [estimate], "std.error": 0.5, "statistic": 2 * estimate})
        assert not is_exponentiated(table)


@pytest.fixture
def gappy(penguins):
    return penguins.assign(heavy=penguins["body_mass_g"] > 4000, w=np.arange(344) % 3 + 1)


@pytest.mark.parametrize("crude_rows", ["same", "available"])
def test_crude_estimates_are_those_of_each_predictor_alone(gappy, crude_rows):
    rest = {"family": "poisson", "weights": "w", "subset": "year > 2007"}
    predictors = ["island", "sex", "bill_depth_mm + I(bill_depth_mm^2)"]
    start = "flipper_length_mm ~ offset(log(w)) + "
    fit = bp.glm(start + " + ".join([*predictors, "island:sex"]), gappy, **rest)
    data = gappy.dropna() if crude_rows == "same" else gappy
    alone = [bp.glm(start + right, data, **rest).tidy(vcov="HC1")[1:] for right in predictors]
    crude, _ = read_estimates(fit, crude=True, crude_rows=crude_rows, vcov="HC1")
    pd.testing.assert_frame_equal(
        crude.table.drop(columns="nobs"), pd.concat(alone, ignore_index=True)
    )
    counts = rows(bp.model_table(fit, crude=True, crude_rows=crude_rows))[-1]
    assert counts == ("nobs", "230" if crude_rows == "same" else "230 to 233", "230")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exponentiate": [True]}, "1 value but the table has 2 models"),
        ({"exponentiate": {"c": True}}, "`c`, which is no model"),
        ({"exponentiate": "no"}, "True or False"),
        ({"cluster": ["cyl", "gear"]}, r"Pass `\[\['cyl'\], \['gear'\]\]`"),
        ({"cell": "{estimat}"}, "Did you mean `estimate`"),
        ({"cell": "{estimate"}, "in braces"),
        ({"cell": "{estimate}", "conf_int": True}, "Leave `conf_int` out"),
        ({"digits": {"AICc": 1}}, "Did you mean `AIC`"),
        ({"highlight": "wtt"}, "Did you mean `wt`"),
        ({"labels": ["Weight"]}, "must be a dict"),
        ({"crude": True}, "(?s)has an intercept.*model `b`"),
    ],
)
def test_bad_options(cars, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bp.model_table({"a": bp.lm("mpg ~ wt", cars), "b": bp.lm("mpg ~ 0 + wt", cars)}, **options)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("keys", [[], ["site"]])
def test_tables_of_plain_terms_are_matched_alike_without_blocks(monkeypatch, keys, intercept):
    def table(sites, terms):
        numbers = {"estimate": np.arange(4.0), "std.error": [1, np.nan, 1, 1]}
        return pd.DataFrame({"site": sites, "term": terms} | numbers)[[*keys, "term", *numbers]]

    tables = [
        table(["b", "a", "b", "a"], ["(Intercept)", "x:z", "I(a:b)", "w"]),
        table(["a", "c", "a", "b"], ["z:x", "w", "v:f(x):u", "(Intercept)"]),
    ]
    with monkeypatch.context() as patch:
        patch.setattr("broompy.tables.term_rows._Block", None)
        quick = str(bp.model_table(tables, intercept=intercept))
    monkeypatch.setattr("broompy.tables.term_rows._by_name_alone", lambda *given: None)
    assert quick == str(bp.model_table(tables, intercept=intercept))
