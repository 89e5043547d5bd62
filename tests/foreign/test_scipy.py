"""SciPy's tidiers against what its results hold."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, stats

from broompy import glance, tidy
from tests.foreign.examples.scipy import PLAIN_TESTS, decay


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("example", PLAIN_TESTS, ids=lambda e: e.name)
def test_a_test_reports_what_it_holds_and_no_method(example, trial):
    result = example.fit(trial)
    held = {"statistic": result.statistic, "p.value": result.pvalue}
    assert tidy(result).drop(columns="parameter", errors="ignore").to_dict("records") == [held]


@pytest.mark.parametrize("test", [stats.spearmanr, stats.somersd, stats.pointbiserialr])
def test_a_correlation_is_an_estimate(test, trial):
    result = test(trial["won"], trial["x"])
    assert tidy(result).to_dict("records") == [
        {"estimate": result.statistic, "p.value": result.pvalue}
    ]


def test_tests_along_an_axis_get_a_row_each(trial):
    result = tidy(stats.ttest_1samp(trial[["x", "gappy", "z"]], 2))
    assert_allclose(result["estimate"], trial[["x", "gappy", "z"]].mean(skipna=False))
    with pytest.raises(ValueError, match="holds 2 tests"):
        glance(stats.ttest_1samp(trial[["x", "z"]], 2))


def test_tukeys_result_prints_as_it_did(trial):
    result = stats.tukey_hsd(trial["x"], trial["z"])
    tidy(result, conf_level=0.5)
    assert "95.0%" in str(result)


@given(st.integers(3, 5000), st.floats(1e-6, 1e6), st.integers(0, 99))
def test_a_lines_size_is_recovered(n, noise, seed):
    x, error = np.random.default_rng(seed).normal(size=(2, n))
    assert glance(stats.linregress(x, x + noise * error))["nobs"].item() == n


def test_a_perfect_line_has_estimates_but_no_size():
    result = stats.linregress([1, 2, 3], [3, 5, 7])
    assert list(tidy(result)["estimate"]) == [1, 2]
    assert glance(result)["nobs"].isna().all()


def test_a_bootstrap_has_a_row_per_statistic(trial):
    result = stats.bootstrap((trial[["x", "z"]].to_numpy(),), np.mean, n_resamples=99)
    means = result.bootstrap_distribution.mean(axis=1)
    assert_allclose(tidy(result).T, [means, result.standard_error, *result.confidence_interval])


def test_a_fitted_distribution(trial):
    result = stats.fit(stats.norm, trial["x"], [(0, 5), (0.1, 5)])
    assert dict(tidy(result).to_numpy()) == result.params._asdict()
    assert_allclose(glance(result)["logLik"], stats.norm.logpdf(trial["x"], *result.params).sum())


def test_a_density_in_two_dimensions_has_a_row_per_coordinate(trial):
    density = stats.gaussian_kde(trial[["x", "z"]].T)
    result = tidy(density, n=5)
    points = result.pivot(index="variable", columns="obs", values="value")
    assert_allclose(result["estimate"], np.tile(density(points.to_numpy()), 2))
    with pytest.raises(ValueError, match="at most 1,000,000 points"):
        tidy(density, n=2000)


@pytest.mark.parametrize(
    ("result", "solution", "value"),
    [
        (optimize.minimize(lambda p: ((p - [1, 2]) ** 2).sum() + 3, [0, 0]), [1, 2], 3),
        (optimize.minimize_scalar(lambda p: (p - 1) ** 2 + 3), [1], 3),
        (optimize.root(lambda p: p - [1, 2], [0, 0]), [1, 2], np.nan),
    ],
)
def test_an_optimum(result, solution, value):
    assert_allclose(tidy(result)["value"], solution, rtol=1e-6)
    assert_allclose(
        glance(result)[["value", "function.count", "convergence"]], [[value, result.nfev, 0]]
    )


@pytest.mark.parametrize("test", [stats.ttest_ind, stats.pearsonr])
def test_an_interval_can_be_asked_for_or_dropped(test, trial):
    result = test(trial["x"], trial["z"])
    assert_allclose(
        tidy(result, conf_int=True).filter(like="conf."), [result.confidence_interval()]
    )
    assert list(tidy(result, conf_int=False))[-2:] == ["parameter", "alternative"]


def test_dunnett_compares_each_sample_with_the_control(trial):
    result = stats.dunnett(trial["x"], trial["y"], control=trial["z"], random_state=1)
    table = tidy(result, conf_level=0.9, levels=["x", "y"])
    assert "95.0%" in str(copy.deepcopy(result))
    assert list(table["contrast"]) == ["x-control", "y-control"]
    differences = trial[["x", "y"]].mean() - trial["z"].mean()
    expected = [differences, *result.confidence_interval(0.9), result.statistic, result.pvalue]
    assert_allclose(table.iloc[:, 2:].T, expected)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_anderson_has_a_row_per_critical_value(trial):
    result = stats.anderson(trial["x"])
    levels = [0.15, 0.1, 0.05, 0.025, 0.01]
    assert_allclose(tidy(result).T, [[result.statistic] * 5, levels, result.critical_values])


def test_a_result_that_is_a_tuple_is_not_said_to_have_verbs():
    with pytest.raises(TypeError, match=r"has no method for .*TheilslopesResult"):
        tidy(stats.theilslopes([1, 2, 4]))


def test_a_bare_pair_has_no_tests_and_says_what_they_need(trial):
    pair = optimize.curve_fit(decay, trial["x"], trial["cost"])
    assert_allclose(tidy(pair)[["estimate", "std.error"]].T, [pair[0], np.sqrt(np.diag(pair[1]))])
    assert tidy(pair)["p.value"].isna().all()
    assert list(tidy({"a": pair, "b": pair})["model"]) == ["a", "a", "b", "b"]
    with pytest.raises(ValueError, match="Pass `nobs=`"):
        tidy(pair, conf_int=True)
    with pytest.raises(ValueError, match="full_output=True"):
        glance(pair)
    with pytest.raises(ValueError, match="1 name for 2 rows"):
        tidy(pair, terms=["top"])


def test_least_squares_gives_no_errors_that_do_not_hold(trial):
    x, y = trial["x"].to_numpy(), trial["cost"].to_numpy()
    robust = optimize.least_squares(lambda p: decay(x, *p) - y, [1, 0], loss="soft_l1")
    singular = optimize.least_squares(lambda p: (p[0] + p[1]) * x - y, [1, 1])
    assert tidy([robust, singular])["std.error"].isna().all()
    assert glance(robust)["AIC"].isna().all()
