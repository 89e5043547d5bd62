import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from broompy import augment, glm, lm, metrics, multinom, plots
from tests.plots.drawn import intervals, legend, segments, words

AXES = {
    "roc_curve": lambda curve: [1 - curve["specificity"], curve["sensitivity"]],
    "pr_curve": lambda curve: [curve["recall"], curve["precision"]],
    "gain_curve": lambda curve: [curve[".percent_tested"], curve[".percent_found"]],
    "lift_curve": lambda curve: [curve[".percent_tested"], curve[".lift"]],
}


@pytest.fixture
def scored(trial):
    shares = np.random.default_rng(1).dirichlet([1, 1, 1], len(trial))
    return trial.assign(**dict(zip("pqr", shares.T, strict=True)))


@pytest.mark.parametrize("name", AXES)
def test_data_values_a_curve_and_a_fit_give_one_picture(trial, name):
    fit = glm("b ~ x + gappy", trial, family="binomial")
    rows, plot = augment(fit), getattr(plots, name)
    curve = getattr(metrics, name)(rows, "b", ".fitted")
    calls = [
        (rows, "b", ".fitted"),
        ((rows["b"] == "m").tolist(), rows[".fitted"].tolist()),
        (curve,),
        (fit,),
    ]
    for call in calls:
        assert_allclose(plot(*call).lines[0].get_data(), AXES[name](curve))


@pytest.mark.parametrize("name", AXES)
def test_classes_get_lines_and_with_groups_get_panels(scored, name):
    plot, compute = getattr(plots, name), getattr(metrics, name)
    curves = compute(scored, "a", *"pqr").groupby(".level", observed=True)
    for line, (_, curve) in zip(plot(scored, "a", *"pqr").lines[:3], curves, strict=True):
        assert_allclose(line.get_data(), AXES[name](curve))
    figure = plot(scored.groupby("v"), "a", *"pqr")
    assert ([ax.get_title() for ax in figure.axes], legend(figure)) == (
        list("pqr"),
        ["False", "True"],
    )
    curve = compute(scored.query("v"), "a", *"pqr").query("`.level` == 'r'")
    assert_allclose(figure.axes[2].lines[1].get_data(), AXES[name](curve))


@pytest.mark.parametrize(
    ("name", "area"), [("roc_curve", metrics.roc_auc), ("pr_curve", metrics.pr_auc)]
)
def test_the_legend_gives_each_area(trial, name, area):
    fits = glm("won ~ x", trial.groupby("g"), family="binomial")
    areas = area(augment(fits).groupby("g"), "won", ".fitted").set_index("g")[".estimate"]
    expected = [f"{key} (AUC {value:.3f})" for key, value in areas.items()]
    assert legend(getattr(plots, name)(fits)) == expected
    assert legend(getattr(plots, name)(dict(fits.items()))) == expected


def test_the_event_is_passed_on_and_sets_the_level_of_chance(trial):
    ax = plots.pr_curve(trial, "won", "x", event=0)
    assert ax.lines[1].get_ydata()[0] == pytest.approx(1 - trial["won"].mean())


def test_a_row_of_several_trials_counts_as_that_many(trial):
    fit = glm("cbind(hits, trials - hits) ~ x", trial, family="binomial")
    rows = trial.loc[trial.index.repeat(trial["trials"])]
    curve = metrics.roc_curve(rows.groupby(level=0).cumcount() < rows["hits"], rows["x"])
    assert_allclose(plots.roc_curve(fit).lines[0].get_data(), AXES["roc_curve"](curve), atol=1e-12)


def test_a_multinomial_fit_has_a_curve_per_class(trial):
    fit = multinom("a ~ x + gappy", trial)
    curves = metrics.roc_curve(augment(fit), "a", ".pred_p", ".pred_q", ".pred_r")
    ax = plots.roc_curve(fit)
    assert [label[0] for label in legend(ax)] == ["p", "q", "r"]
    assert_allclose(ax.lines[1].get_data(), AXES["roc_curve"](curves[curves[".level"] == "q"]))
    assert legend(plots.coefficients(fit)) == ["q", "r"]


def test_many_groups_are_named_and_a_crowd_is_drawn_in_full():
    data = pd.DataFrame(
        {"fold": np.arange(120) // 4, "y": [0, 1] * 60, "p": np.linspace(0, 1, 120)}
    )
    ax = plots.roc_curve(data[:96].groupby("fold"), "y", "p")
    assert legend(ax)[23] == "23 (AUC 0.750)"
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines[:24]}) == 24
    ax = plots.roc_curve(data.groupby("fold"), "y", "p")
    assert (len(segments(ax)), legend(ax)) == (30, ["30 shown"])


def test_calibration_is_the_same_from_a_fit_its_trials_or_a_frame(trial):
    fit = glm("cbind(hits, trials - hits) ~ x", trial, family="binomial")
    rows = trial.assign(p=fit.fittedvalues).loc[trial.index.repeat(trial["trials"])]
    won = rows.groupby(level=0).cumcount() < rows["hits"]
    assert_allclose(intervals(plots.calibration(fit)), intervals(plots.calibration(won, rows["p"])))


def test_calibration_follows_the_event_groups_and_classes(scored):
    fit = glm("b ~ x", scored, family="binomial")
    rows = augment(fit, type_predict="prob")
    first, second = (
        intervals(plots.calibration(rows, "b", f".pred_{level}", event=level, bins=2))
        for level in "nm"
    )
    assert_allclose(first[["x", "y"]], 1 - second[["x", "y"]][::-1])
    figure = plots.calibration(scored.groupby("v"), "a", *"pqr", bins=3)
    own = scored.query("v")
    alone = plots.calibration(own["a"] == "r", own["r"], bins=3)
    assert_allclose(intervals(figure.axes[2])[3:], intervals(alone))
    with pytest.raises(ValueError, match='type_predict="response"'):
        plots.calibration(augment(fit), "b", ".fitted")


def test_weights_that_are_not_counts_give_no_calibration_intervals(scored):
    dots = intervals(plots.calibration(scored, "won", "p", case_weights="z", bins=1))
    assert_allclose(dots[["x", "y"]], [np.average(scored[["p", "won"]], 0, scored["z"])])
    assert dots["low"].isna().all()


def test_the_heat_map_has_the_truth_in_columns(trial):
    matrix = metrics.conf_mat(trial, "won", trial["v"].astype(int))
    for ax in (plots.conf_mat(matrix), plots.conf_mat(trial["won"], trial["v"].astype(int))):
        assert_allclose(ax.images[0].get_array(), pd.crosstab(trial["v"], trial["won"]))
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("Truth", "Prediction")
        assert words(ax.get_xticklabels()) == words(ax.get_yticklabels()) == ["0", "1"]
        for text in ax.texts:
            assert int(text.get_text()) == matrix.table.iat[text.get_position()[::-1]]


def test_groups_share_a_colour_scale(trial):
    grouped = trial.assign(guess=trial["v"].astype(int)).groupby("g")
    matrices = metrics.conf_mat(grouped, "won", "guess")
    axes = plots.conf_mat(matrices).axes
    assert [ax.get_title() for ax in axes] == ["g: g1", "g: g2", "g: g3"]
    assert len({ax.images[0].get_clim() for ax in axes}) == 1
    assert_allclose(axes[1].images[0].get_array(), matrices["conf_mat"][1].table)


def test_many_classes_get_a_colour_bar():
    ax = plots.conf_mat(np.arange(40), np.arange(40))
    assert (len(ax.texts), ax.images[0].colorbar.ax.get_ylabel()) == (0, "Count")


def test_refusals(scored, plt):
    with pytest.raises(ValueError, match="two classes"):
        plots.roc_curve(lm("p ~ x", scored))
    with pytest.raises(ValueError, match="not such a curve"):
        plots.roc_curve(metrics.pr_curve(scored, "won", "p"))
    with pytest.raises(ValueError, match="3 panels"):
        plots.roc_curve(scored.groupby("v"), "a", *"pqr", ax=plt.gca())
    with pytest.raises(ValueError, match="16 is the most"):
        plots.conf_mat(scored.groupby("x"), "won", "won")
