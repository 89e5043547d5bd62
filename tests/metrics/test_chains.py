"""What `augment` returns goes straight into a metric."""

import numpy as np
import pandas as pd
import pytest

import broompy as bp
from broompy import metrics

sk = pytest.importorskip("sklearn.metrics")
linear_model = pytest.importorskip("sklearn.linear_model")
birds = bp.datasets.penguins().dropna()
IS_MALE = birds["sex"] == "male"
CODINGS = {
    "text": birds["sex"].astype(str),
    "male first": pd.Categorical(birds["sex"].astype(str), ["male", "female"]),
    "bool": IS_MALE,
    "one first": pd.Categorical(IS_MALE.astype(int), [1, 0]),
}


@pytest.mark.parametrize("coding", CODINGS)
def test_the_area_of_a_logistic_fit_is_the_same_in_any_coding(coding):
    data = birds.assign(y=CODINGS[coding])
    ours = bp.glm("y ~ bill_depth_mm", data, family="binomial").augment(type_predict="response")
    model = linear_model.LogisticRegression().fit(data[["bill_depth_mm"]], data["y"])
    theirs = bp.augment(model, newdata=data)
    expected = pytest.approx(sk.roc_auc_score(IS_MALE, birds["bill_depth_mm"]), rel=1e-12)
    assert ours.pipe(metrics.roc_auc, "y", ".fitted")[".estimate"].item() == expected
    for name in theirs.columns[-2:]:
        assert theirs.pipe(metrics.roc_auc, "y", name)[".estimate"].item() == expected


def test_a_multinomial_fit_is_scored_with_its_columns_in_any_order():
    scored = bp.multinom("species ~ bill_depth_mm", birds).augment()
    names = [".pred_Adelie", ".pred_Chinstrap", ".pred_Gentoo"]
    truth, guess = scored["species"], scored[".pred_class"]
    expected = [
        sk.accuracy_score(truth, guess),
        sk.cohen_kappa_score(truth, guess),
        sk.log_loss(truth, scored[names]),
        sk.roc_auc_score(truth, scored[names], multi_class="ovo"),
    ]
    found = metrics.metrics(scored, "species", ".pred_class", names[::-1])
    np.testing.assert_allclose(found[".estimate"], expected, rtol=1e-12)


@pytest.mark.parametrize("response", ["sex", "I(sex == 'female')", "relevel(sex, 'male')"])
def test_fitted_is_scored_as_the_level_that_was_modelled(response):
    fit = bp.glm(f"{response} ~ body_mass_g + bill_depth_mm", birds, family="binomial")
    scored = fit.augment(data=birds)
    assert metrics.roc_auc_vec(scored["sex"], scored[".fitted"]) == pytest.approx(0.9627886)
