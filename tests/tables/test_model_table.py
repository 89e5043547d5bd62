from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import broompy as bp


def rows(table):
    return list(zip(*(column.joined() for column in table.grid.columns), strict=True))


@pytest.fixture
def fits(mtcars):
    return {"A": bp.lm("mpg ~ wt", mtcars), "B": bp.lm("mpg ~ hp + wt", mtcars)}


def test_estimates_errors_stars_and_statistics(fits):
    table = bp.model_table(fits, stars=True, digits=2)
    assert rows(table) == [
        ("(Intercept)", "37.29***", "37.23***"),
        ("", "(1.88)", "(1.60)"),
        ("wt", "-5.34***", "-3.88***"),
        ("", "(0.56)", "(0.63)"),
        ("hp", "", "-0.03**"),
        ("", "", "(0.01)"),
        ("nobs", "32", "32"),
        ("r.squared", "0.75", "0.83"),
        ("adj.r.squared", "0.74", "0.81"),
        ("AIC", "166.03", "156.65"),
        ("BIC", "170.43", "162.52"),
    ]
    assert table.grid.notes == [
        "Standard errors in parentheses. * p < 0.05, ** p < 0.01, *** p < 0.001."
    ]


def test_choosing_and_renaming_rows(fits):
    table = bp.model_table(
        fits, terms={"wt": "Weight"}, glance={"p.value": "F test"}, conf_level=0.9
    )
    assert rows(table) == [
        ("Weight", "-5.344", "-3.878"),
        ("", "[-6.293, -4.396]", "[-4.953, -2.803]"),
        ("F test", "<0.001", "<0.001"),
    ]
    assert table.grid.notes == ["90% confidence intervals in brackets."]


def test_odds_ratios_come_with_intervals(mtcars):
    fit = bp.glm("am ~ wt", mtcars, family="binomial")
    wt = bp.tidy(fit, conf_int=True, exponentiate=True).iloc[1]
    assert rows(bp.model_table(fit, exponentiate=True, terms="wt", glance=[])) == [
        ("wt", f"{wt['estimate']:.3f}"),
        ("", f"[{wt['conf.low']:.5f}, {wt['conf.high']:.3f}]"),
    ]
    assert "log scale" in str(bp.model_table(fit, exponentiate=True, conf_int=False))


def test_a_users_type_with_repeated_terms_no_errors_and_no_glance():
    @dataclass
    class Mine:
        scale: float = 1

    @bp.tidy.register(Mine)
    def _(x, *, scale=1):
        return pd.DataFrame({"term": ["a", "a", "b"], "estimate": np.array([1, 2, np.nan]) * scale})

    assert [
        row[1] for row in rows(bp.model_table(pd.DataFrame({"estimate": [3, 1, 2]}), digits=0))
    ] == [*"312"]
    table = bp.model_table([Mine(), Mine()], digits=0, stars=True, tidy_options={"scale": 2})
    assert rows(table) == [("a", "2", "2"), ("a", "4", "4"), ("b", "", "")]


def test_levels_of_the_response_label_rows():
    small = pd.DataFrame({"y.level": ["u", "v"], "term": "x", "estimate": [1, 2]})
    large = pd.DataFrame(
        {"y.level": ["u", "u", "v", "v"], "term": ["x", "z"] * 2, "estimate": [3, 4, 5, 6]}
    )
    assert rows(bp.model_table([small, large], digits=0)) == [
        ("u", "x", "1", "3"), ("", "z", "", "4"), ("v", "x", "2", "5"), ("", "z", "", "6"),
    ]  # fmt: skip


def test_grouped_fits_go_side_by_side(mtcars):
    table = bp.model_table(
        mtcars.groupby("am").pipe(bp.lm, "mpg ~ wt"), terms="wt", glance="nobs", digits=1
    )
    assert table.to_frame().columns.tolist() == ["", "am = 0", "am = 1"]
    assert rows(table) == [("wt", "-3.8", "-9.1"), ("", "(0.8)", "(1.3)"), ("nobs", "19", "13")]


def test_a_tests_interval_is_not_given_a_level_it_lacks(mtcars):
    table = bp.model_table(bp.t_test("mpg ~ am", mtcars, conf_level=0.8), conf_int=True, digits=1)
    assert rows(table) == [("estimate", "-7.2"), ("", "[-9.8, -4.7]")]
    assert table.grid.notes == ["Confidence intervals in brackets."]


def test_other_libraries(fits, mtcars):
    linear = pytest.importorskip("sklearn.linear_model")
    models = [
        fits["A"],
        stats.linregress(mtcars.wt, mtcars.mpg),
        linear.LinearRegression().fit(mtcars[["wt"]], mtcars.mpg),
    ]
    assert rows(bp.model_table(models, terms="(Intercept)", glance="AIC", conf_int=True)) == [
        ("(Intercept)", "37.285", "37.285", "37.285"),
        ("", "[33.450, 41.120]", "[33.450, 41.120]", ""),
        ("AIC", "166.029", "", ""),
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fits: bp.model_table({}), "empty"),
        (lambda fits: bp.model_table(fits, glance=["r_squared"]), "Did you mean `r.squared`"),
        (lambda fits: bp.model_table(fits, terms=["Intercept"]), r"Did you mean `\(Intercept\)`"),
        (lambda fits: bp.model_table(fits, stars=[0.05]), "`stars` must be"),
        (
            lambda fits: bp.model_table({"table": bp.anova(fits["A"])}),
            "(?s)no `estimate`.*model `table`",
        ),
    ],
)
def test_bad_input_is_explained(call, message, fits):
    with pytest.raises((TypeError, ValueError), match=message):
        call(fits)


def test_statsmodels_fits_share_rows_with_ours(mtcars):
    smf = pytest.importorskip("statsmodels.formula.api")
    models = [smf.ols("mpg ~ wt + C(cyl)", mtcars).fit(), bp.lm("mpg ~ wt + factor(cyl)", mtcars)]
    _, theirs, ours = zip(*rows(bp.model_table(models, stars=True)), strict=True)
    assert theirs == ours
    assert theirs[:2] == ("33.991***", "(1.888)")


def test_a_mixed_model_shares_its_fixed_rows(mtcars):
    smf = pytest.importorskip("statsmodels.formula.api")
    models = [smf.mixedlm("mpg ~ wt", mtcars, groups="cyl").fit(), bp.lm("mpg ~ wt", mtcars)]
    (slopes,) = [row[-2:] for row in rows(bp.model_table(models, digits=1)) if "wt" in row]
    assert slopes == ("-3.5", "-5.3")


def test_exponentiating_through_tidy_options_is_the_same(mtcars):
    fit = bp.glm("am ~ wt", mtcars, family="binomial")
    for conf_int in (None, False):
        table = bp.model_table(fit, conf_int=conf_int, tidy_options={"exponentiate": True})
        assert table == bp.model_table(fit, conf_int=conf_int, exponentiate=True)


@pytest.mark.parametrize("option", ["conf_int", "exponentiate"])
def test_a_tidy_table_is_not_recomputed(mtcars, option):
    with pytest.raises(ValueError, match="Pass the model itself"):
        bp.model_table(bp.lm("mpg ~ wt", mtcars).tidy(), **{option: True})


def test_marginal_means_slopes_and_hypotheses(mtcars):
    fit = bp.lm("mpg ~ wt + factor(am)", mtcars)
    pairs = bp.emmeans(fit, "~ am").pairs()
    for result in (pairs, bp.avg_slopes(fit), bp.linear_hypothesis(fit, "wt = 0")):
        assert bp.kable(result) == bp.kable(result.tidy())
    assert ("wt: dY/dX", "-5.353") in rows(bp.model_table(bp.avg_slopes(fit)))


def test_a_mixed_model_keeps_its_random_effects_in_the_crude_fits(penguins):
    fit = bp.lmer("body_mass_g ~ sex + bill_depth_mm + (1 | species)", penguins)
    alone = bp.lmer("body_mass_g ~ bill_depth_mm + (1 | species)", penguins.dropna())
    table = bp.model_table(fit, crude=True, cell="{estimate}", digits=0)
    own = [f"{value:.0f}" for value in fit.tidy()["estimate"]]
    assert rows(table)[3:] == [
        ("bill_depth_mm", f"{alone.params['bill_depth_mm']:.0f}", own[2]),
        ("species: SD (Intercept)", "", own[3]),
        ("Residual SD", "", own[4]),
        ("nobs", "333", "333"),
    ]
    assert table.grid.rules == [4, 6]


def test_levels_and_templates_may_differ_by_model(fits):
    table = bp.model_table(fits, conf_int=True, conf_level={"B": 0.9}, terms="wt", glance=[])
    assert rows(table)[1] == ("", "[-6.486, -4.203]", "[-4.953, -2.803]")
    assert table.grid.notes == ["Confidence intervals in brackets: 95% in A; 90% in B."]
    table = bp.model_table(fits, cell=["{estimate} ({p.value})", None], terms="wt", glance=[])
    assert rows(table) == [("wt", "-5.344 (<0.001)", "-3.878"), ("", "", "(0.633)")]


def test_a_function_highlights_the_terms_that_it_marks_in_any_model(fits):
    table = bp.model_table(fits, highlight=lambda table: table["estimate"].between(-1, 0))
    assert [rows(table)[at][0] for at in table.grid.highlighted] == ["hp", ""]


def test_a_bootstrap_gets_no_crude_column_of_other_limits(fits):
    with pytest.raises(ValueError, match="would not resample"):
        bp.model_table(bp.bootstrap(fits["B"], times=20, seed=1), crude=True)


def test_crude_takes_one_response(mtcars):
    with pytest.raises(ValueError, match="one response at a time"):
        bp.model_table(bp.lm("cbind(mpg, hp) ~ wt + qsec", mtcars), crude=True)


def test_a_result_that_is_a_tuple_or_a_dict_is_one_model(mtcars):
    x, y = mtcars["wt"].to_numpy(), mtcars["mpg"].to_numpy()
    pair = optimize.curve_fit(lambda x, a, b: a + b * x, x, y, full_output=True)
    for fit in (pair, optimize.least_squares(lambda p: p[0] + p[1] * x - y, [1, 1])):
        assert rows(bp.model_table(fit))[2:4] == [("parameter2", "-5.344"), ("", "(0.559)")]
        assert rows(bp.kable(fit))[1][:3] == ("parameter2", "-5.344", "0.559")


@pytest.mark.parametrize("formula", ["carb ~ wt + hp", "carb ~ hp + disp - 1", "am ~ wt"])
@pytest.mark.parametrize("is_ratio", [False, True])
def test_ratios_without_a_statistic_are_known_by_their_p_values(mtcars, formula, is_ratio):
    fit = bp.glm(formula, mtcars, family="poisson" if "carb" in formula else "binomial")
    frame = fit.tidy(conf_int=True, exponentiate=is_ratio).drop(columns="statistic")
    assert ("log scale" in str(bp.kable(frame))) == is_ratio
    assert (
        "Ratio" in str(bp.model_table(frame.drop(columns="std.error"), p_value=True))
    ) == is_ratio


def test_a_summary_is_sent_back_to_its_fit(fits):
    with pytest.raises(TypeError, match="Pass the fit itself"):
        bp.kable(fits["A"].summary())
