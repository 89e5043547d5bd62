"""glum's tidiers against what its regressors report."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from broompy import augment, glance, tidy
from tests.foreign import optional as lib


def poisson(**settings):
    return lib.glum.GeneralizedLinearRegressor(family="poisson", drop_first=True, **settings)


def test_columns_are_found_by_name_and_rows_with_gaps_get_nan(trial):
    inputs = trial.dropna()[["x", "b", "gappy"]]
    fit = poisson().fit(inputs, trial.dropna()["count"], store_covariance_matrix=True)
    assert list(tidy(fit)["term"]) == ["(Intercept)", "x", "bm", "gappy"]
    assert_allclose(tidy(fit, conf_int=True).iloc[:, 1:], fit.coef_table(), atol=1e-15)
    fitted = augment(fit, trial.iloc[:, ::-1].astype({"b": str}))[".fitted"]
    assert_allclose(fitted.dropna(), fit.predict(inputs))
    assert fitted.isna().equals(trial["gappy"].isna())
    with pytest.raises(ValueError, match="`s`"):
        augment(fit, newdata=trial.assign(b="s"))


def test_a_formula_gives_r_names_and_the_response(trial):
    fit = poisson(formula="count ~ np.log(z) + C(k) + x:b").fit(trial, context={"np": np})
    assert list(tidy(fit)["term"][:3]) == ["(Intercept)", "log(z)", "factor(k)2"]
    expected = trial["count"] - fit.predict(trial, context={"np": np})
    assert_allclose(augment(fit, trial)[".resid"], expected)
    with pytest.raises(ValueError, match="store_covariance_matrix=True"):
        tidy(fit, conf_int=True)


def test_an_array_takes_its_names_from_a_pipeline(trial):
    steps = lib.pipeline.make_pipeline(lib.preprocessing.StandardScaler(), poisson(alpha=0.1))
    fit = steps.fit(trial[["x", "z"]], trial["count"])
    assert list(tidy(fit)["term"][1:]) == ["x", "z"]
    assert list(tidy(fit[-1])["term"][1:]) == ["x0", "x1"]
    assert_allclose(augment(fit, trial)[".fitted"], fit.predict(trial[["x", "z"]]))
    assert glance(fit).iloc[0][["penalty", "alpha", "nobs"]].tolist() == ["l2", 0.1, 60]


@pytest.mark.parametrize("truth", [None, "count"])
def test_an_offset_is_never_left_out_in_silence(trial, truth):
    inputs, offset = trial[["x", "z"]], np.log(trial["w"])
    fit = poisson().fit(inputs, trial["count"], offset=offset)
    with pytest.raises(ValueError, match="Pass it as `offset=`"):
        augment(fit, trial, truth=truth)
    assert_allclose(
        augment(fit, trial, offset=offset)[".fitted"], fit.predict(inputs, offset=offset)
    )
    assert_allclose(augment(fit, trial, offset=0)[".fitted"], fit.predict(inputs))


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("truth", [None, "hits"])
@pytest.mark.parametrize("family", ["normal", "poisson", "tweedie (1.5)"])
def test_a_fit_without_an_offset_needs_none(trial, family, truth, weights):
    fit = lib.glum.GeneralizedLinearRegressor(family=family, alpha=0.01, l1_ratio=0.5)
    fit.fit(trial[["x", "z"]], trial["hits"], sample_weight=trial.get(weights))
    assert_allclose(augment(fit, trial, truth=truth)[".fitted"], fit.predict(trial[["x", "z"]]))
