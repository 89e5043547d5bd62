"""A statsmodels fit gives the picture that our fit of the same model gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from broompy import augment, glm, lm, plots
from tests.plots.drawn import band, points, words

sm = pytest.importorskip("statsmodels.api")
smf = pytest.importorskip("statsmodels.formula.api")

PAIRS = {
    "ols": lambda d: (
        smf.ols("y ~ np.log(z) + gappy + C(k)", d),
        lm("y ~ log(z) + gappy + factor(k)", d),
    ),
    "wls": lambda d: (smf.wls("y ~ x * a", d, weights=d["w"]), lm("y ~ x * a", d, weights="w")),
    "arrays": lambda d: (sm.OLS(d["y"], sm.add_constant(d[["x", "z"]])), lm("y ~ x + z", d)),
    "logit": lambda d: (smf.logit("won ~ x + a", d), glm("won ~ x + a", d, family="binomial")),
    "poisson": lambda d: (
        smf.glm("count ~ x", d, family=sm.families.Poisson()),
        glm("count ~ x", d, family="poisson"),
    ),
    "exposure": lambda d: (
        smf.glm("count ~ x", d, family=sm.families.Poisson(), exposure=d["z"]),
        glm("count ~ x", d, family="poisson", offset="log(z)"),
    ),
    "trials": lambda d: (
        smf.glm("hits + I(trials - hits) ~ x", d, family=sm.families.Binomial()),
        glm("cbind(hits, trials - hits) ~ x", d, family="binomial"),
    ),
}


def assert_same_picture(first, second):
    for ours, theirs in zip(first.figure.axes, second.figure.axes, strict=True):
        assert words(ours.texts) == words(theirs.texts)
        assert ours.get_ylabel() == theirs.get_ylabel()
        if ours.collections:
            assert_allclose(points(ours), points(theirs), atol=1e-3)
        for line, other in zip(ours.lines, theirs.lines, strict=True):
            assert_allclose(line.get_data(), other.get_data(), atol=1e-3)


@pytest.mark.parametrize("kind", PAIRS)
def test_the_same_model_gives_the_same_pictures(kind, trial):
    model, ours = PAIRS[kind](trial.set_axis([f"row {n // 2}" for n in trial.index]))
    theirs = model.fit()
    drawing = [plots.diagnostics, plots.fit_line, plots.observed_predicted]
    drawing += [plots.added_variables, plots.binned_residuals]
    for plot in drawing + [plots.roc_curve] * (kind in ("logit", "trials")):
        assert_same_picture(plot(ours), plot(theirs))
    assert_allclose(band(plots.fit_line(ours)), band(plots.fit_line(theirs)), atol=1e-3)
    dots = plots.coefficients([ours, theirs]).lines
    assert_allclose(dots[1].get_xdata(), dots[2].get_xdata(), atol=1e-4)


def test_a_log_response_is_undone(trial):
    ours, theirs = lm("log(cost) ~ x", trial), smf.ols("np.log(cost) ~ x", trial).fit()
    assert_same_picture(*(plots.fit_line(fit, type="response") for fit in (ours, theirs)))


def test_a_model_without_intervals_gets_a_line_alone(trial):
    fit = smf.quantreg("y ~ x", trial).fit()
    ax = plots.fit_line(fit)
    assert_allclose(np.polyfit(*ax.lines[0].get_data(), 1)[::-1], fit.params)
    assert len(ax.collections) == 1


def test_a_mixed_model_has_every_panel(penguins):
    fit = smf.mixedlm("body_mass_g ~ flipper_length_mm", penguins.dropna(), groups="species").fit()
    assert len(plots.diagnostics(fit).axes) == 4
    assert_allclose(np.polyfit(*plots.fit_line(fit).lines[0].get_data(), 1)[::-1], fit.fe_params)
    assert words(plots.coefficients(fit).get_yticklabels()) == ["flipper_length_mm"]
    assert_allclose(points(plots.observed_predicted(fit)), augment(fit)[[".fitted", "body_mass_g"]])
