"""Where `lm` differs from R on purpose, and where a result is undefined."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import broompy as bp

ADDED = [".fitted", ".resid", ".hat", ".sigma", ".cooksd", ".std.resid"]


def test_the_index_is_kept_instead_of_rownames(mtcars):
    augmented = bp.lm("mpg ~ wt", mtcars).augment()
    assert augmented.columns.tolist() == ["mpg", "wt", *ADDED]
    pd.testing.assert_index_equal(augmented.index, mtcars.index)


def test_a_matrix_term_shows_as_its_variables(trial):
    augmented = bp.lm("y ~ poly(x, 2) + ns(log(z), 2) + cbind(k, w) + sqrt(z)", trial).augment()
    assert augmented.columns.tolist() == ["y", "x", "z", "k", "w", "sqrt(z)", *ADDED]


def test_the_full_frame_gets_nan_on_dropped_rows(trial):
    fit = bp.lm("y ~ gappy", trial)
    augmented = fit.augment(data=trial)
    pd.testing.assert_frame_equal(augmented[trial.columns], trial)
    pd.testing.assert_frame_equal(augmented[ADDED], fit.augment()[ADDED].reindex(trial.index))


@pytest.mark.parametrize("change", [lambda d: d[::-1], lambda d: d[:9], lambda d: d.assign(x=d.z)])
def test_other_data_is_pointed_to_newdata(trial, change):
    with pytest.raises(ValueError, match="newdata="):
        bp.lm("y ~ x", trial).augment(data=change(trial))


def test_new_rows_get_residuals_only_with_the_whole_response(trial):
    fit = bp.lm("log(y / z) ~ x", trial)
    assert_allclose(fit.augment(newdata=trial)[".resid"], fit.resid)
    assert ".resid" not in fit.augment(newdata=trial.drop(columns="z"))


def test_aliased_terms_keep_their_rows_and_are_named(trial):
    with pytest.warns(bp.AliasedTermWarning, match=r"`I\(x \* 1e-12\)`"):
        table = bp.lm("y ~ x + I(x * 1e-12) + z", trial).tidy()
    assert table.iloc[2, 1:].isna().all()
    assert_allclose(table["estimate"].dropna(), bp.lm("y ~ x + z", trial).params)


def test_sparse_aliased_columns_lose_no_information():
    """Exact zeros, which dummies have, take a path of their own through the elimination."""
    random = np.random.RandomState(0)
    for _ in range(60):
        x = random.randint(1, 4, (7, 9)) * (random.rand(7, 9) < 0.25)
        x[:, 2], x[:, 3] = x[:, 0], 2 * x[:, 0]
        data = pd.DataFrame(x, columns=list("abcdefghi")).assign(y=random.normal(size=7))
        with pytest.warns(bp.BroompyWarning):
            fit = bp.lm("y ~ 0 + .", data)
        assert fit.params.notna().sum() == np.linalg.matrix_rank(x)
        assert_allclose(fit.fittedvalues, x @ np.linalg.pinv(x) @ data["y"], atol=1e-10)


def test_a_row_of_zero_weight_is_kept_but_not_counted(trial):
    fit = bp.lm("y ~ x", trial, weights=(trial.index > 0) * 1.0)
    first = fit.augment().iloc[0]
    assert fit.nobs == 59
    assert_allclose(fit.glance(), bp.lm("y ~ x", trial[1:]).glance())
    assert_allclose(first[ADDED[2:]], [0, fit.glance()["sigma"].item(), 0, np.nan])


def test_a_new_row_with_a_missing_predictor_is_nan(trial):
    predicted = bp.lm("y ~ x + a", trial).predict(
        pd.DataFrame({"x": [1, None, 1], "a": ["p", "p", None]})
    )
    assert predicted.isna().tolist() == [False, True, True]


def test_a_perfect_fit_is_exactly_perfect(trial):
    with pytest.warns(bp.PerfectFitWarning):
        fit = bp.lm("I(0.1 + 3 * x) ~ x", trial)
    assert (fit.deviance, fit.rsquared, *fit.bse) == (0, 1, 0, 0)
    assert fit.augment()[[".cooksd", ".std.resid"]].isna().all(axis=None)


def test_a_saturated_fit_has_no_errors(trial):
    with pytest.warns(bp.PerfectFitWarning):
        fit = bp.lm("y ~ x", trial[:2])
    assert fit.tidy(conf_int=True).iloc[:, 2:].isna().all(axis=None)
    assert fit.augment()[".hat"].tolist() == [1, 1]


def test_a_model_without_terms_has_no_test(trial):
    fit = bp.lm("y ~ 0", trial)
    assert fit.tidy().empty
    assert fit.glance()[["statistic", "p.value", "df"]].isna().all(axis=None)
    assert_allclose(fit.deviance, (trial["y"] ** 2).sum())
