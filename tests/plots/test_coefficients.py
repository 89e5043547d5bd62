import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from broompy import AliasedTermWarning, bootstrap, glm, lm, plots, tidy, tukey_hsd
from tests.plots.drawn import legend, segments, words

VALUES = ["conf.low", "estimate", "conf.high"]


def rows(ax):
    """Each dot with its interval, under the name of the tick that it is nearest."""
    dots = np.concatenate([line.get_xydata() for line in ax.lines[1:]])
    ends = np.array(segments(ax))[: len(dots)]
    assert_allclose(ends[:, 0, 1], dots[:, 1])
    names = np.array(words(ax.get_yticklabels()))[dots[:, 1].round().astype(int)]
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
        plots.coefficients(expected, ratios=True),
    ):
        assert_shows(ax, expected[1:])
        assert (ax.get_xscale(), ax.lines[0].get_xdata()[0]) == ("log", 1)


def test_a_bootstrap_shows_its_percentile_limits(mtcars):
    fits = bootstrap(lm("mpg ~ wt", mtcars), times=50, seed=1)
    assert_shows(plots.coefficients(fits), fits.conf_int()[1:])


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


def test_refusals(mtcars):
    fit = lm("mpg ~ wt", mtcars)
    with pytest.raises(ValueError, match="Did you mean `wt`"):
        plots.coefficients(fit, terms=["wtt"])
    with pytest.raises(TypeError, match="ratios=True"):
        plots.coefficients(tidy(fit), exponentiate=True)
    with pytest.raises(ValueError, match="not ratios"):
        plots.coefficients(tidy(fit), ratios=True)
    with pytest.raises(ValueError, match="151 terms"):
        plots.coefficients(pd.DataFrame({"term": range(151), "estimate": 1}))
