"""Promises that all plots keep."""

import io
import itertools
import pickle
import subprocess
import sys

import pytest
from pandas.testing import assert_frame_equal

from broompy import (
    aov,
    bootstrap,
    emmeans,
    fit_resamples,
    glm,
    glmer,
    lm,
    lmer,
    metrics,
    multinom,
    nls,
    plots,
    vfold_cv,
)
from tests.plots.drawn import legend

# Each would be an error, or vanish, if matplotlib read it in its usual way.
AWKWARD = {"p": r"$\frac{$", "q": "_hidden", "r": "$5 to $10"}


@pytest.fixture
def data(trial):
    data = trial.assign(a=trial["a"].map(AWKWARD)).rename(columns={"x": "$x^$", "y": "$y_$"})
    return data.set_axis([f"$^{row}^$" for row in data.index])


def arguments(name, data):
    if name == "conf_mat":
        return data, "a", "a"
    if name == "empirical_logits":
        return "won ~ `$x^$` + a", data
    if name == "cross_validation":
        fits = dict.fromkeys(AWKWARD.values(), lm("`$y_$` ~ z", data))
        return (fit_resamples(fits, vfold_cv(data, v=3, seed=1), metrics=metrics.rmse),)
    if name == "marginal_means":
        return (emmeans(lm("`$y_$` ~ a", data), "a"),)
    if name == "caterpillar":
        return (lmer("`$y_$` ~ z + (1 | a)", data),)
    if name.endswith("curve") or name == "calibration":
        return (glm("won ~ z", data.groupby("a"), family="binomial"),)
    return (lm("`$y_$` ~ `$x^$`", data.groupby("a")),)


@pytest.mark.parametrize("name", plots.__all__)
def test_labels_stay_text_and_nothing_else_is_changed(name, data, plt):
    style, before = dict(plt.rcParams), data.copy()
    figure = getattr(plots, name)(*arguments(name, data)).figure
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(picture := io.StringIO(), format="svg")
    assert all(f"{label}" in picture.getvalue() for label in AWKWARD.values())
    assert all(ax.get_xlabel() and (ax.get_ylabel() or name == "forest") for ax in figure.axes)
    assert dict(plt.rcParams) == style
    assert_frame_equal(data, before)


@pytest.mark.parametrize("name", sorted(set(plots.__all__) - {"diagnostics"}))
def test_a_given_panel_is_used_and_returned(name, data, plt):
    _, (left, right) = plt.subplots(1, 2)
    assert getattr(plots, name)(*arguments(name, data), ax=left) is left
    assert (left.has_data(), right.has_data(), len(plt.get_fignums())) == (True, False, 1)


@pytest.mark.parametrize("name", plots.__all__)
def test_a_misspelt_option_raises(name):
    with pytest.raises(TypeError, match="`colour` is not an option"):
        getattr(plots, name)(None, colour="red")


MODELS = {
    "aov": lambda d: aov("y ~ x + a", d),
    "nls": lambda d: nls("y ~ k * exp(r * x)", d, start={"k": 1, "r": 0.1}),
    "lmer": lambda d: lmer("y ~ x + (1 | a)", d),
    "glmer": lambda d: glmer("won ~ x + (1 | g)", d, family="binomial"),
    "glm": lambda d: glm("won ~ x", d, family="binomial"),
    "multinom": lambda d: multinom("a ~ x", d),
}
FOR_ALL = ["coefficients", "forest"]
FOR_MEANS = [*FOR_ALL, "fit_line", "observed_predicted", "diagnostics", "binned_residuals"]
FOR_CLASSES = ["calibration", "roc_curve"]
APPLIES = {
    "aov": [*FOR_MEANS, "added_variables"],
    "nls": FOR_MEANS,
    "lmer": [*FOR_MEANS, "caterpillar"],
    "glmer": [*FOR_MEANS, *FOR_CLASSES, "caterpillar"],
    "glm": [*FOR_MEANS, *FOR_CLASSES, "added_variables"],
    "multinom": [*FOR_ALL, *FOR_CLASSES],
}


@pytest.mark.filterwarnings("ignore::broompy.BroompyWarning")
@pytest.mark.parametrize(
    ("kind", "many"),
    [*itertools.product(MODELS, ["one", "groups"]), ("glm", "resamples"), ("nls", "resamples")],
)
def test_each_model_is_drawn_or_refused_with_a_way_out(kind, many, trial, plt):
    fit = MODELS[kind](trial.groupby("b", observed=True) if many == "groups" else trial)
    fit = bootstrap(fit, times=5, seed=1) if many == "resamples" else fit
    for name in [*FOR_MEANS, *FOR_CLASSES, "added_variables", "caterpillar"]:
        if name in APPLIES[kind]:
            assert all(ax.has_data() for ax in getattr(plots, name)(fit).figure.axes), name
        else:
            with pytest.raises((TypeError, ValueError), match=r"([Tt]ry|use) `\w+`"):
                getattr(plots, name)(fit)
        plt.close("all")


def test_several_responses_each_have_a_series(mtcars):
    fits = lm("cbind(mpg, qsec) ~ wt", mtcars)
    assert legend(plots.coefficients(fits)) == legend(plots.fit_line(fits)) == ["mpg", "qsec"]


@pytest.mark.parametrize("size", [1e-7, 1e-4, 1, 1e5, 1e7, 1e12])
@pytest.mark.parametrize("inches", [2.5, 7])
def test_tick_labels_never_run_together(mtcars, size, inches, plt):
    fit = lm("y ~ wt", mtcars.assign(y=mtcars["mpg"] * size))
    ratios = fit.tidy(conf_int=True).assign(estimate=[1 / size, 3 * size])[["term", "estimate"]]
    _, (first, second) = plt.subplots(2, figsize=(inches, 5))
    plots.observed_predicted(fit, ax=first)
    plots.coefficients(ratios, ratios=True, intercept=True, ax=second)
    first.figure.draw_without_rendering()
    for ax in (first, second):
        boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
        assert boxes
        assert all(a.x1 + 2 < b.x0 for a, b in itertools.pairwise(boxes))


def test_a_dark_style_is_followed(mtcars, plt):
    with plt.style.context("dark_background"):
        ax = plots.diagnostics(lm("mpg ~ wt", mtcars)).axes[0]
    assert (ax.get_facecolor(), ax.texts[0].get_color()) == ((0, 0, 0, 1), "white")


def test_a_figure_pickles(data):
    figure = plots.diagnostics(*arguments("diagnostics", data))
    assert legend(pickle.loads(pickle.dumps(figure))) == legend(figure)


def test_a_missing_matplotlib_names_the_extra(mtcars, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match="extra `plot`"):
        plots.fit_line(lm("mpg ~ wt", mtcars))


def test_matplotlib_is_imported_only_to_draw():
    code = "import sys, broompy.plots; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
