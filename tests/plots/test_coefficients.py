import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit

from broompy import (
    AliasedTermWarning,
    aov,
    avg_slopes,
    bootstrap,
    emmeans,
    emtrends,
    glm,
    linear_hypothesis,
    lm,
    lmer,
    plots,
    tidy,
    tukey_hsd,
)
from tests.plots.drawn import legend, segments, words

VALUES = ["conf.low", "estimate", "conf.high"]


def rows(ax):
    """Each dot with its interval, under the name of the tick that it is nearest."""
    dots = np.concatenate(
        [line.get_xydata() for line in ax.lines if line.get_linestyle() == "None"]
    )
    ends = np.array(segments(ax))[: len(dots)]
    assert_allclose(ends[:, 0, 1], dots[:, 1])
    names = np.array(words(tick.label1 for tick in ax.yaxis.get_major_ticks()))[
        dots[:, 1].round().astype(int)
    ]
    return names.tolist(), np.column_stack([ends[:, 0, 0], dots[:, 0], ends[:, 1, 0]])


def assert_shows(ax, expected):
    names, values = rows(ax)
    assert names == expected["term"].tolist()
    assert_allclose(values, expected[VALUES])


def test_one_fit_without_its_intercept(mtcars):
    fit = lm("mpg ~ wt + hp", mtcars)
    ax = plots.coefficients(fit, conf_level=0.9)
    assert_shows(ax, tidy(fit, conf_int=True, conf_level=0.9)[1:])
    assert "90%" in ax.get_xlabel()
    assert ax.yaxis_inverted()


def test_models_with_different_terms(mtcars):
    fits = {"z": lm("mpg ~ wt + hp", mtcars), "a": lm("mpg ~ am + wt", mtcars)}
    expected = tidy(fits, conf_int=True)
    for given in (fits, expected):
        ax = plots.coefficients(given, intercept=True)
        assert_shows(ax, expected)
        assert legend(ax) == ["z", "a"]
        assert len({segment[0, 1] for segment in segments(ax)}) == 6


def test_groups_and_chosen_terms(penguins):
    fits = lm("body_mass_g ~ sex + bill_length_mm", penguins.groupby("species", observed=True))
    ax = plots.coefficients(fits, terms="sexmale")
    assert_shows(ax, tidy(fits, conf_int=True).query("term == 'sexmale'"))
    assert legend(ax) == ["Adelie", "Chinstrap", "Gentoo"]


def test_ratios_are_on_a_log_scale_around_one(mtcars):
    fit = glm("am ~ wt + hp", mtcars, family="binomial")
    expected = tidy(fit, conf_int=True, exponentiate=True)
    for ax in (
        plots.coefficients(fit, exponentiate=True),
        plots.coefficients(expected),
        plots.coefficients(expected[["term", "estimate", "conf.low", "conf.high"]], ratios=True),
    ):
        assert_shows(ax, expected[1:])
        assert (ax.get_xscale(), ax.lines[0].get_xdata()[0]) == ("log", 1)


def test_a_bootstrap_shows_its_percentile_limits(mtcars):
    fits = bootstrap(lm("mpg ~ wt", mtcars), times=50, seed=1)
    assert_shows(plots.coefficients(fits), fits.conf_int()[1:])
    groups = bootstrap(lm("mpg ~ wt", mtcars.groupby("am")), times=50, seed=1)
    assert_shows(plots.coefficients(groups), groups.conf_int()[1::2])


def test_contrasts_are_named_and_keep_their_own_intervals(trial):
    result = tukey_hsd(lm("y ~ a", trial), conf_level=0.8)
    ax = plots.coefficients(result)
    assert_shows(ax, tidy(result).assign(term=["a: q-p", "a: r-p", "a: r-q"]))
    assert ax.get_xlabel() == "Estimate and interval"


def test_a_model_without_intervals_gets_dots(mtcars):
    fit = (
        pytest.importorskip("sklearn.linear_model").Ridge().fit(mtcars[["wt", "hp"]], mtcars["mpg"])
    )
    ax = plots.coefficients(fit)
    assert_allclose(ax.lines[1].get_xdata(), fit.coef_)
    assert ax.get_xlabel() == "Estimate"


def test_an_aliased_term_keeps_its_row(mtcars):
    with pytest.warns(AliasedTermWarning):
        ax = plots.coefficients(lm("mpg ~ wt + I(2 * wt)", mtcars))
    assert [(text.get_text(), text.get_position()[1]) for text in ax.texts] == [
        ("not estimable", 1)
    ]


def test_an_interval_with_one_limit_runs_off_the_panel():
    ax = plots.coefficients(
        pd.DataFrame([["x", 1, 2, np.inf]], columns=["term", "conf.low", "estimate", "conf.high"])[
            ["term", "estimate", "conf.low", "conf.high"]
        ]
    )
    assert [segment[:, 0].tolist() for segment in segments(ax)] == [[1, 2], [2, ax.get_xlim()[1]]]


def test_options_differ_by_model_and_ratios_have_their_own_panel(mtcars):
    fits = {"mpg": lm("mpg ~ wt", mtcars), "am": glm("am ~ wt", mtcars, family="binomial")}
    for flags in ([False, True], {"am": True}):
        plain, ratios = plots.coefficients(fits, exponentiate=flags, vcov={"mpg": "HC3"}).axes
        assert_shows(plain, tidy(fits["mpg"], conf_int=True, vcov="HC3")[1:])
        assert_shows(ratios, tidy(fits["am"], conf_int=True, exponentiate=True)[1:])
        assert (plain.get_xscale(), ratios.get_xscale()) == ("linear", "log")
    assert_allclose(np.ptp(rows(plots.coefficients(fits, conf_int=[False, True]))[1][0]), 0)


def test_terms_are_matched_by_structure(mtcars):
    ax = plots.coefficients(
        [lm("mpg ~ wt * hp", mtcars), lm("mpg ~ hp * wt", mtcars)], labels={"wt": "Weight"}
    )
    assert words(ax.get_yticklabels()) == ["Weight", "hp", "Weight × hp"]


def test_many_groups_each_have_a_named_row(penguins, plt):
    sites = penguins.assign(site=[f"site {i % 24:02}" for i in range(len(penguins))])
    fits = lm("body_mass_g ~ flipper_length_mm + bill_depth_mm", sites.groupby("site"))
    expected = tidy(fits, conf_int=True).query("term != '(Intercept)'")
    figure = plots.coefficients(fits)
    assert [ax.get_title() for ax in figure.axes] == ["flipper_length_mm", "bill_depth_mm"]
    assert_shows(figure.axes[0], expected[::2].assign(term=expected["site"]))
    assert_allclose(figure.axes[1].lines[1].get_xdata(), expected["estimate"][1::2])
    named = expected.assign(term=expected["term"] + ": " + expected["site"])
    assert_shows(plots.coefficients(fits, ax=plt.subplots()[1]), named)


def test_marginal_means_have_no_null_and_their_ratios_are_around_one(trial):
    fit = glm("won ~ a * b + x", trial, family="binomial")
    means = emmeans(fit, "~ a | b", type="response")
    expected = tidy(means, conf_int=True).rename(columns={"prob": "estimate"})
    ax = plots.coefficients(means)
    assert_shows(ax, expected.assign(term="a = " + expected["a"]))
    assert (legend(ax), len(ax.lines), ax.get_xlabel()) == (
        ["n", "m"],
        2,
        "Probability and 95% interval",
    )
    table = tidy(means.pairs(), conf_int=True)
    for given in (means.pairs(), table):
        ax = plots.coefficients(given)
        assert_shows(ax, table.assign(term="a: " + table["contrast"], estimate=table["odds.ratio"]))
        assert (ax.get_xscale(), ax.lines[0].get_xdata()[0]) == ("log", 1)


def test_trends_slopes_and_hypotheses(mtcars):
    fit = lm("mpg ~ wt * factor(am)", mtcars)
    trends = tidy(result := emtrends(fit, "~ am", var="wt"), conf_int=True, conf_level=0.9)
    ax = plots.coefficients(result, conf_level=0.9)
    assert_shows(ax, trends.assign(term=["am = 0", "am = 1"], estimate=trends["wt.trend"]))
    assert (ax.get_xlabel(), ax.lines[0].get_xdata()[0]) == ("Slope of wt and 90% interval", 0)
    slopes = avg_slopes(fit)
    assert_shows(
        plots.coefficients(slopes, conf_level=0.5),
        tidy(slopes, conf_level=0.5).assign(term=["am: 1 - 0", "wt: dY/dX"]),
    )
    ax = plots.coefficients(linear_hypothesis(fit, ["wt = -3", "factor(am)1 = 0"]), conf_level=0.9)
    expected = tidy(fit, conf_int=True, conf_level=0.9)[1:3][VALUES] + np.array([[3], [0]])
    assert_shows(ax, expected.assign(term=["wt = -3", "factor(am)1 = 0"]))


def test_an_equation_has_the_limits_that_its_model_would_give(trial):
    for fit in (glm("won ~ x + z", trial, family="binomial"), lmer("y ~ x + z + (1 | a)", trial)):
        expected = fit.tidy(conf_int=True, conf_method="wald")[1:3].assign(term=["x = 0", "z = 0"])
        assert_shows(plots.coefficients(test := linear_hypothesis(fit, ["x", "z"])), expected)
        assert words(plots.forest(test, p_value=True).texts)[-2:] == ["", ""]


def test_an_analysis_of_variance_and_a_mixed_model_show_their_coefficients(trial):
    assert_shows(
        plots.coefficients(aov("y ~ a", trial)), tidy(lm("y ~ a", trial), conf_int=True)[1:]
    )
    fit = lmer("y ~ x + (1 | a)", trial)
    assert_shows(plots.coefficients(fit), tidy(fit, conf_int=True)[1:2])


def test_a_forest_has_the_rows_and_numbers_of_the_table(trial):
    fit = glm("won ~ x + a", trial, family="binomial")
    ax = plots.forest(fit, exponentiate=True, p_value=True, labels={"a": "Arm", "x": "Dose"})
    assert [name.strip() for name in words(ax.get_yticklabels())] == ["Dose", "Arm", "p", "q", "r"]
    table = tidy(fit, conf_int=True, exponentiate=True)[1:]
    cells = [f"{mid:.2f} ({low:.2f}, {high:.2f})" for low, mid, high in table[VALUES].to_numpy()]
    assert words(ax.texts)[:5] == ["Odds ratio (95% interval)", cells[0], "Reference", *cells[1:]]
    assert words(ax.texts)[-1] == f"{table['p.value'].iloc[-1]:.3f}"
    assert_allclose(ax.lines[1].get_xydata().T, [table["estimate"], ax.get_yticks()[[0, 3, 4]]])
    assert_allclose(ax.lines[2].get_xydata(), [[1, ax.get_yticks()[2]]])
    assert_allclose([text.xy[1] for text in ax.texts[1:5]], ax.get_yticks()[[0, 2, 3, 4]])


def test_a_forest_separates_thousands_unless_told_not_to():
    table = pd.DataFrame(
        [["x", 12345.0, 900.0, 23790.0]], columns=["term", "estimate", *VALUES[::2]]
    )
    assert words(plots.forest(table).texts)[1] == "12,345.00 (900.00 to 23,790.00)"
    assert words(plots.forest(table, big_mark="").texts)[1] == "12345.00 (900.00, 23790.00)"


def test_a_forest_sets_crude_beside_adjusted_and_fits_its_figure(trial):
    ax = plots.forest(lm("y ~ I(1e5 * x) + b", trial), crude=True)
    assert legend(ax) == ["Crude", "Adjusted"]
    assert ax.lines[1].get_xdata()[1] == pytest.approx(lm("y ~ b", trial).params["bm"])
    assert words(ax.texts).count("Reference") == 1
    assert float(words(ax.texts)[1].split()[0]) > 0
    ax.figure.draw_without_rendering()
    for text in [*ax.texts, *ax.get_yticklabels()]:
        box = text.get_window_extent()
        assert 0 <= box.x0 < box.x1 <= ax.figure.bbox.x1
        assert box.x1 < ax.bbox.x0 or box.x0 > ax.bbox.x1


@pytest.mark.filterwarnings("ignore:The fit is singular")
def test_a_caterpillar_has_a_panel_for_each_term_in_one_order(penguins):
    fit = lmer("body_mass_g ~ sex + (1 | year) + (bill_depth_mm || island)", penguins)
    effects = tidy(fit, effects="ran_vals", conf_int=True)
    assert len(plots.caterpillar(effects).axes) == 3
    ax = plots.caterpillar(fit, group="year")
    expected = effects.query("group == 'year'")
    assert_shows(ax, expected.assign(term=expected["level"]))
    with pytest.raises(TypeError, match="`lmer` or `glmer`"):
        plots.caterpillar(lm("body_mass_g ~ sex", penguins))


def test_refusals(mtcars):
    fit = lm("mpg ~ wt", mtcars)
    with pytest.raises(ValueError, match="Did you mean `wt`"):
        plots.coefficients(fit, terms=["wtt"])
    with pytest.raises(ValueError, match="give the option to `tidy`"):
        plots.coefficients(tidy(fit), exponentiate=True)
    with pytest.raises(ValueError, match="not ratios"):
        plots.coefficients(tidy(fit), ratios=True)
    with pytest.raises(ValueError, match="151 rows"):
        plots.coefficients(pd.DataFrame({"term": range(151), "estimate": 1}))


def test_a_result_that_is_a_tuple_is_one_model(trial):
    fit = curve_fit(lambda x, a, b: a + b * x, trial["x"], trial["y"], full_output=True)
    assert_shows(plots.coefficients(fit), tidy(fit, conf_int=True))


def test_a_missing_matplotlib_is_reported_with_its_extra(trial, monkeypatch):
    for module in ("pyplot", "font_manager", "textpath"):
        monkeypatch.setitem(sys.modules, f"matplotlib.{module}", None)
    for plot in (plots.coefficients, plots.forest):
        with pytest.raises(ImportError, match="extra `plot`"):
            plot(lm("y ~ x", trial))
