import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from broompy import (
    augment,
    bootstrap,
    emmeans,
    emtrends,
    fit_resamples,
    glm,
    lm,
    lmer,
    multinom,
    nls,
    plots,
    tidy,
    vfold_cv,
)
from tests.plots.drawn import band, intervals, legend, points, segments, words


def assert_predicts(ax, position, fit, name, options=None, **held):
    """The line and its band are the fit's predictions at the line's own x values."""
    x, y = ax.lines[position].get_data()
    options = {"interval": "confidence", "type_predict": "response"} | (options or {})
    expected = augment(fit, newdata=pd.DataFrame({name: x, **held}), **options)
    assert_allclose(y, expected[".fitted"])
    assert_allclose(band(ax, position), expected[[".lower", ".upper"]].T)


def test_a_transformed_predictor_is_drawn_on_its_own_scale(trial):
    fit, used = lm("log(cost) ~ log(z) + gappy", trial), trial.dropna()
    options = {"interval": "prediction", "conf_level": 0.8}
    ax = plots.fit_line(fit, **options)
    median = used["gappy"].quantile(0.5, interpolation="lower")
    assert_predicts(ax, 0, fit, "z", options, gappy=median)
    assert_allclose(points(ax).T, [used["z"], np.log(used["cost"])])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("z", "log(cost)")
    assert ax.get_title("left") == f"At gappy = {median}"


def test_a_lone_factor_gets_a_line_per_level_over_its_own_range(trial):
    fit = lm("y ~ x * a + z", trial)
    ax = plots.fit_line(fit, "x", at={"z": 1})
    assert legend(ax) == ["p", "q", "r"]
    for position, (level, rows) in enumerate(trial.groupby("a")):
        assert_predicts(ax, position, fit, "x", a=level, z=1)
        assert ax.lines[position].get_xdata()[[0, -1]].tolist() == [
            rows["x"].min(),
            rows["x"].max(),
        ]
        assert_allclose(ax.collections[position].get_offsets(), rows[["x", "y"]])
    assert_predicts(
        plots.fit_line(fit, by=[], at={"z": 1}), 0, fit, "x", a=trial["a"].mode()[0], z=1
    )


def test_each_group_is_held_at_its_own_median(trial):
    fits = lm("y ~ x + gappy", trial.groupby("g", sort=False))
    ax = plots.fit_line(fits)
    for position, (key, rows) in enumerate(trial.groupby("g")):
        assert legend(ax)[position] == key
        assert_predicts(
            ax, position, fits[key], "x", gappy=rows["gappy"].quantile(0.5, interpolation="lower")
        )


@pytest.mark.parametrize(
    ("response", "label", "values"),
    [
        ("b", "P(b = m)", lambda rows: rows["b"] == "m"),
        (
            "cbind(hits, trials - hits)",
            "Proportion of hits",
            lambda rows: rows["hits"] / rows["trials"],
        ),
    ],
)
def test_a_glm_is_drawn_on_the_scale_of_its_response(trial, response, label, values):
    fit = glm(f"{response} ~ x", trial, family="binomial")
    ax = plots.fit_line(fit)
    assert_predicts(ax, 0, fit, "x")
    assert_allclose(points(ax)[:, 1], values(trial))
    assert ax.get_ylabel() == label
    assert_allclose(points(plots.observed_predicted(fit)).T, [fit.fittedvalues, values(trial)])


def test_an_offset_is_held_like_a_predictor(trial):
    fit = glm("count ~ x", trial, family="poisson", offset="log(z)")
    assert_predicts(plots.fit_line(fit, at={"z": 2}), 0, fit, "x", z=2)


def test_a_factor_gets_dots_and_intervals(mtcars):
    ax = plots.fit_line(lm("mpg ~ factor(cyl)", mtcars))
    assert words(ax.get_xticklabels()) == ["4", "6", "8"]
    x, y = ax.lines[0].get_data()
    assert_allclose(y[x.argsort()], mtcars.groupby("cyl")["mpg"].mean())
    assert_allclose(np.array(segments(ax))[:, :, 1].mean(axis=1), y)
    assert_allclose(points(ax)[:, 0].round(), mtcars["cyl"] / 2 - 2)


def test_dates_are_placed_where_matplotlib_puts_them(trial):
    from matplotlib.dates import date2num

    data = trial.assign(day=pd.date_range("2020-01-01", periods=60, tz="Asia/Tokyo"))
    fit = lm("y ~ day", data)
    ax = plots.fit_line(fit)
    assert_allclose(points(ax)[:, 0], date2num(data["day"].tolist()))
    assert_allclose(np.interp(points(ax)[:, 0], *ax.lines[0].get_data()), fit.fittedvalues)


def test_models_of_the_same_data_share_its_points(mtcars):
    fits = {"line": lm("mpg ~ hp", mtcars), "curve": lm("mpg ~ poly(hp, 2)", mtcars)}
    ax = plots.fit_line(fits)
    assert_allclose(points(ax), mtcars[["hp", "mpg"]])
    for position, fit in enumerate(fits.values()):
        assert_predicts(ax, position, fit, "hp")


def test_a_bootstrap_has_a_line_per_resample(mtcars):
    fits = bootstrap(lm("mpg ~ wt", mtcars), times=20, seed=1)
    lines = segments(plots.fit_line(fits))
    assert_allclose(
        [np.polyfit(*line.T, 1)[::-1] for line in lines], [fit.params for fit in fits.values()]
    )


def test_each_value_in_at_gets_a_line(trial):
    fit = lm("y ~ x * z + b", trial)
    ax = plots.fit_line(fit, by="b", at={"z": np.array([1, 3])})
    assert (legend(ax), len(points(ax))) == (["n, 1", "n, 3", "m, 1", "m, 3"], 60)
    for position, (b, z) in enumerate([("n", 1), ("n", 3), ("m", 1), ("m", 3)]):
        assert_predicts(ax, position, fit, "x", b=b, z=z)
    ax = plots.fit_line(fit, at={"b": ["m", "n"], "z": 2})
    assert_predicts(ax, legend(ax).index("m"), fit, "x", b="m", z=2)


def test_a_numeric_by_is_drawn_at_three_round_values(mtcars):
    fit = lm("mpg ~ wt * hp", mtcars)
    ax = plots.fit_line(fit, by="hp", points=False)
    assert legend(ax) == ["70", "120", "240"]
    assert_predicts(ax, 2, fit, "wt", hp=240)
    assert not len(points(ax))


@pytest.mark.parametrize(
    ("response", "undo"), [("log(cost)", np.exp), ("log10(cost + 1)", lambda v: 10**v - 1)]
)
def test_a_log_response_is_undone(trial, response, undo):
    fit = lm(f"{response} ~ x", trial)
    logged, ax = plots.fit_line(fit), plots.fit_line(fit, type="response")
    assert_allclose(ax.lines[0].get_ydata(), undo(logged.lines[0].get_ydata()))
    assert_allclose(band(ax), undo(band(logged)))
    assert_allclose(points(ax), trial[["x", "cost"]])
    assert ax.get_ylabel() == "cost"
    assert_allclose(
        points(plots.fit_line([fit, lm("cost ~ x", trial)], type="response")), points(ax)
    )
    drawn = points(plots.observed_predicted(fit, type="response"))
    assert_allclose(drawn.T, [undo(fit.fittedvalues), trial["cost"]])


def test_a_measurement_that_is_cut_stays_a_scale(trial):
    ax = plots.fit_line(lm("y ~ cut(x, 3)", trial))
    assert_allclose(points(ax), trial[["x", "y"]])
    assert len(np.unique(ax.lines[0].get_ydata().round(8))) == 3


def test_many_lines_are_named_at_their_ends(penguins):
    sites = penguins.assign(site=[f"site {i % 30}" for i in range(len(penguins))])
    fits = lm("body_mass_g ~ flipper_length_mm", sites.groupby("site"))
    names = plots.fit_line(fits).texts
    assert sorted(words(names)) == fits.keys()
    for name in names:
        assert name.xy[1] == pytest.approx(fits[name.get_text()].params @ [1, name.xy[0]])


def test_a_mixed_model_has_random_effects_only_for_named_groups(trial):
    fit = lmer("y ~ x + (1 | a)", trial)
    assert_predicts(plots.fit_line(fit), 0, fit, "x", {"re_form": "~0"})
    x, y = plots.fit_line(fit, by="a").lines[1].get_data()
    assert_allclose(y, fit.predict({"x": x, "a": ["q"] * len(x)}))


def test_curves_fitted_by_group_each_have_a_line(mtcars):
    fits = nls("mpg ~ k / wt + b", mtcars.groupby("am"), start={"k": 1, "b": 0})
    ax = plots.fit_line(fits)
    assert (legend(ax), ax.get_legend().get_title().get_text()) == (["0", "1"], "am")
    assert_predicts(ax, 1, fits[1], "wt")


def test_marginal_means_are_drawn_along_any_of_their_variables(trial):
    means = emmeans(lm("log(cost) ~ a * x", trial), "~ a | x", at={"x": [1, 3]}, type="response")
    table = tidy(means, conf_int=True)
    ax = plots.marginal_means(means)
    assert_allclose(intervals(ax).iloc[:, 1:], table[["response", "conf.low", "conf.high"]])
    assert (words(ax.get_xticklabels()), legend(ax), ax.get_ylabel()) == (
        ["p", "q", "r"],
        ["1", "3"],
        "Mean cost",
    )
    assert_allclose(
        intervals(plots.marginal_means(means, "x"))[2:4][["x", "y"]],
        table.query("a == 'q'")[["x", "response"]],
    )
    with pytest.raises(TypeError, match="use `coefficients`"):
        plots.marginal_means(means.pairs())


def test_cross_validation_shows_each_fold_and_the_summary(trial):
    fits = {"both": lm("y ~ x + z", trial), "one": lm("y ~ x", trial)}
    results = fit_resamples(fits, vfold_cv(trial, v=3, repeats=2, seed=1))
    ax = plots.cross_validation(results).axes[0]
    folds, summary = (
        results.collect_metrics(summarize=flag).query("`.metric` == 'rmse'")
        for flag in (False, True)
    )
    assert (words(ax.get_yticklabels()), ax.get_xlabel()) == (["both", "one"], "rmse")
    assert_allclose(points(ax).T, [folds[".estimate"], folds["model"] == "one"])
    ends = np.array(segments(ax))[:, :, 0]
    assert_allclose(ends[:6].T.ravel(), folds[".estimate"])
    assert_allclose(ends[6:].T, [summary["mean"] + side * summary["std_err"] for side in (-1, 1)])
    with pytest.raises(TypeError, match="summarize=False"):
        plots.cross_validation(results.collect_metrics())


def test_a_frame_is_drawn_as_it_stands(trial):
    fit = lm("y ~ gappy + b", trial)
    ax = plots.fit_line(augment(fit, data=trial, interval="confidence"), "gappy", y="y", by="b")
    assert legend(ax) == ["n", "m"]
    assert_predicts(ax, 1, fit, "gappy", b="m")
    assert (np.diff(ax.lines[1].get_xdata()) > 0).all()


def test_observed_and_predicted_share_their_scale(trial):
    ax = plots.observed_predicted(trial.groupby("b", observed=True), "y", "x")
    assert legend(ax) == ["n", "m"]
    assert_allclose(ax.collections[1].get_offsets(), trial.query("b == 'm'")[["x", "y"]])
    assert ax.get_xlim() == ax.get_ylim()
    assert ax.get_xlim()[0] < trial["x"].min() < trial["y"].max() < ax.get_xlim()[1]


def test_observed_and_predicted_stay_paired_when_rows_and_keys_are_missing(penguins):
    data = penguins.set_axis([0] * len(penguins))
    fits = lm("body_mass_g ~ bill_length_mm", data.groupby("sex", observed=True))
    expected = augment(fits).sort_values("sex", kind="stable")[[".fitted", "body_mass_g"]]
    assert_allclose(points(plots.observed_predicted(fits)), expected)


def test_refusals(mtcars):
    fit = lm("mpg ~ wt + hp", mtcars)
    with pytest.raises(ValueError, match=r"no predictor `cyl`\. It has `wt` and `hp`"):
        plots.fit_line(fit, by="cyl")
    with pytest.raises(ValueError, match="only one of"):
        plots.fit_line(fit, at={"wt": 3})
    with pytest.raises(ValueError, match="one value or more for `hp`"):
        plots.fit_line(fit, at={"hp": [100, None]})
    with pytest.raises(ValueError, match="the level `5`"):
        plots.fit_line(lm("mpg ~ wt + factor(cyl)", mtcars), at={"cyl": [4, 5]})
    with pytest.raises(TypeError, match="several classes"):
        plots.fit_line(multinom("gear ~ mpg", mtcars))
    with pytest.raises(ValueError, match="different responses"):
        plots.fit_line([fit, lm("log(mpg) ~ wt", mtcars)])
    with pytest.raises(ValueError, match="no predictor to draw"):
        plots.fit_line(lm("mpg ~ 1", mtcars))
    with pytest.raises(TypeError, match="name both columns"):
        plots.fit_line(augment(fit), "wt")
    with pytest.raises(TypeError, match="`truth`"):
        plots.observed_predicted(augment(fit))
    with pytest.raises(TypeError, match="frame that `augment` returns"):
        plots.observed_predicted(object())


def test_a_legend_separates_the_thousands_of_amounts_but_not_of_years_or_codes(trial):
    rows = np.arange(len(trial))
    frame = trial.assign(pay=1000 * rows, year=2000 + rows % 2, code=10_001 + rows % 3)
    fit = lm("y ~ x + pay + year + factor(code)", frame)
    ax = plots.fit_line(fit, at={"pay": [9000, 25_000.5]})
    assert legend(ax) == ["9,000", "25,000.5"]
    assert "pay = 25,000.1" in plots.fit_line(fit, at={"pay": 25_000.123456}).get_title("left")
    assert legend(plots.fit_line(fit, by="year")) == ["2000", "2001"]
    assert legend(plots.fit_line(fit, by="code")) == ["10001", "10002", "10003"]


def test_marginal_means_go_along_their_first_variable_as_levels_or_as_numbers(trial):
    frame = trial.assign(dose=np.resize([1, 2, 8], len(trial)))
    ax = plots.marginal_means(emmeans(lm("y ~ factor(dose) + b", frame), "~ dose | b"))
    assert (ax.get_xlabel(), words(ax.get_xticklabels())) == ("dose", ["1", "2", "8"])
    ax = plots.marginal_means(
        emtrends(lm("y ~ x * dose", frame), "dose", var="x", at={"dose": [1, 8]})
    )
    assert (ax.get_ylabel(), intervals(ax)["x"].tolist()) == ("Slope of x", [1, 8])
    named = trial.rename(columns={"a": "contrast"})
    assert (
        plots.marginal_means(emmeans(lm("y ~ contrast", named), "contrast")).get_xlabel()
        == "contrast"
    )
