import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from broompy import PerfectFitWarning, augment, empirical_logits, glance, glm, lm, lmer, nls, plots
from broompy.plots.smoothing import lowess
from tests.plots.drawn import intervals, legend, points, words


def named(ax):
    return [text for text in ax.texts if not text.get_text().startswith(" D =")]


def test_rows_are_labelled_by_residual_and_then_by_influence(mtcars):
    fit = lm("mpg ~ wt + hp", mtcars)
    rows, axes = augment(fit), plots.diagnostics(fit, id_n=4).axes
    for ax, name in zip(axes, [".resid", ".std.resid", ".std.resid", ".cooksd"], strict=True):
        assert words(named(ax)) == rows[name].abs().nlargest(4).index.tolist()
    for text in named(axes[3]):
        assert_allclose(text.xy, rows.loc[text.get_text(), [".hat", ".std.resid"]])


def test_labels_do_not_cover_each_other(mtcars):
    figure = plots.diagnostics(lm("mpg ~ wt + hp", mtcars))
    figure.draw_without_rendering()
    for ax in figure.axes:
        boxes = [text.get_bbox_patch().get_window_extent().padded(-2) for text in named(ax)]
        assert [box.count_overlaps(boxes) for box in boxes] == [1, 1, 1]


def test_contours_have_the_cooks_distance_they_are_labelled_with(mtcars):
    ax = plots.diagnostics(lm("mpg ~ wt + hp", mtcars), smooth=False).axes[3]
    contours, labels = ax.lines[1:], words(ax.texts)[3:]
    assert labels == [" D = 0.5", " D = 0.5", " D = 1"]
    for line, label in zip(contours, labels, strict=True):
        leverage, residual = line.get_data()
        assert_allclose(residual**2 * leverage / (1 - leverage) / 3, float(label[5:]))


def test_a_frame_from_augment_gives_the_same_panels(mtcars):
    fit = lm("mpg ~ wt", mtcars)
    for ours, theirs in zip(
        plots.diagnostics(fit).axes, plots.diagnostics(augment(fit)).axes, strict=True
    ):
        assert_allclose(points(ours), points(theirs))


def test_each_group_is_drawn_as_its_own_fit_would_be(penguins):
    fits = lm("body_mass_g ~ bill_length_mm", penguins.groupby("species", observed=True))
    together, alone = plots.diagnostics(fits), plots.diagnostics(fits["Gentoo"])
    assert legend(together) == ["Adelie", "Chinstrap", "Gentoo"]
    assert_allclose(
        together.axes[0].lines[2].get_data(), alone.axes[0].lines[0].get_data(), atol=1e-6
    )
    for ours, theirs in zip(together.axes, alone.axes, strict=True):
        sorted_points = np.sort(ours.collections[2].get_offsets(), axis=0)
        assert_allclose(sorted_points, np.sort(points(theirs), axis=0), atol=1e-8)


def test_a_balanced_design_shows_levels_in_place_of_leverage(trial):
    fit = lm("y ~ a", trial.assign(a=list("pqr") * 20))
    ax = plots.diagnostics(fit).axes[3]
    assert words(ax.get_xticklabels()) == ["p", "q", "r"]
    assert_allclose(points(ax).T, [[0, 1, 2] * 20, augment(fit)[".std.resid"]])


def test_rows_of_leverage_one_are_named(mtcars):
    note = plots.diagnostics(lm("mpg ~ factor(carb)", mtcars)).get_supxlabel()
    assert "Ferrari Dino and Maserati Bora" in note


def test_many_rows_are_thinned_without_losing_an_outlier():
    random = np.random.default_rng(1)
    data = pd.DataFrame({"x": random.normal(size=60_000), "y": random.normal(size=60_000)})
    data.loc[:9, "y"] = np.arange(10, 20)
    fit = lm("y ~ x", data)
    heights = points(plots.diagnostics(fit).axes[0])[:, 1]
    assert len(heights) < 10_000
    assert np.isin(heights, fit.resid).all()
    assert np.isin(fit.resid[:10], heights).all()


def test_the_smoother_follows_a_line_through_ties_and_a_sample():
    x = np.random.default_rng(1).integers(0, 30, 5000).astype(float)
    corners, heights = lowess(x, 3 - 2 * x, 0, most_rows=500)
    assert_allclose(heights, 3 - 2 * corners)


def test_a_curve_has_three_panels_and_a_mixed_model_four(trial):
    curve = nls("y ~ k * x + c", trial, start={"k": 1, "c": 0}, weights="w")
    axes = plots.diagnostics(curve).axes
    scaled = curve.resid * trial["w"] ** 0.5 / glance(curve)["sigma"][0]
    assert len(axes) == 3
    assert_allclose(points(axes[1])[:, 1], scaled)
    mixed = lmer("y ~ x + (1 | a)", trial)
    rows = augment(mixed)
    leverage, scaled = points(plots.diagnostics(mixed).axes[3]).T
    assert_allclose(scaled**2 * leverage / (1 - leverage) / 2, rows[".cooksd"])


def test_an_added_variable_has_the_coefficient_as_its_slope(trial):
    data = trial.assign(twice=2 * trial["x"], w=trial["w"].where(trial.index > 4, 0))
    with pytest.warns(match="twice"):
        fit = lm("y ~ x + twice + a", data, weights="w", offset="z")
    axes = plots.added_variables(fit).axes
    slopes = [np.polyfit(*ax.lines[1].get_data(), 1)[0] for ax in axes]
    assert_allclose(slopes, fit.params[["x", "aq", "ar"]])
    assert_allclose(points(axes[0])[:, 0], lm("x ~ a", data, weights="w").resid[5:])
    assert [ax.get_xlabel() for ax in plots.added_variables(fit, terms="a").axes] == [
        "aq | others",
        "ar | others",
    ]


def test_binned_residuals_of_a_frame_may_be_along_any_column(trial):
    fit = glm("b ~ x", trial, family="binomial")
    rows = augment(fit, data=trial, type_predict="response")
    expected = ((rows["b"] == "m") - rows[".fitted"]).groupby(trial["k"]).mean().reset_index()
    assert_allclose(points(plots.binned_residuals(rows, "k", truth="b", bins=60)), expected)
    with pytest.raises(ValueError, match="not a probability"):
        plots.binned_residuals(augment(fit), truth="b")
    with pytest.raises(ValueError, match="no predictor `k`"):
        plots.binned_residuals(fit, "k")


def test_empirical_logits_are_drawn_from_a_formula_or_their_table(trial):
    table = empirical_logits("won ~ x", trial.groupby("b", observed=True), bins=3)
    for ax in (plots.empirical_logits(table), plots.empirical_logits(trial, "won ~ x + b", bins=3)):
        assert_allclose(intervals(ax), table[["x", "estimate", "conf.low", "conf.high"]])
        assert_allclose(
            np.polyfit(*ax.lines[-1].get_data(), 1),
            np.polyfit(table["x"][3:], table["estimate"][3:], 1),
        )
    levels = empirical_logits("won ~ a", trial)
    assert levels["n.event"].tolist() == trial.groupby("a")["won"].sum().tolist()
    assert words(plots.empirical_logits(levels).get_xticklabels()) == ["p", "q", "r"]
    with pytest.raises(ValueError, match="cover"):
        empirical_logits("won ~ x", trial, bins=[1, 2])
    with pytest.raises(ValueError, match="whole numbers"):
        empirical_logits("I(hits / trials) ~ x", trial)


def test_refusals(mtcars):
    fit = lm("mpg ~ wt", mtcars)
    with pytest.raises(ValueError, match="separately"):
        plots.diagnostics([fit, glm("am ~ wt", mtcars, family="binomial")])
    with pytest.raises(ValueError, match=r"`\.hat`.*observed_predicted"):
        plots.diagnostics(augment(fit, newdata=mtcars))
    with pytest.raises(ValueError, match="id_n"):
        plots.diagnostics(fit, id_n=-1)
    with pytest.warns(PerfectFitWarning), pytest.raises(ValueError, match="exact"):
        plots.diagnostics(lm("mpg ~ wt", mtcars.head(2)))
