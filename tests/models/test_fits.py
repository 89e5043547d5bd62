"""The fit object, and `augment`'s rules for `data` and `newdata`."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest

import broompy as bp

FORMULA = "body_mass_g ~ flipper_length_mm + species + bill_length_mm"


@pytest.fixture
def fit(penguins):
    return penguins.pipe(bp.lm, FORMULA)


def test_attributes_agree_with_the_tables(fit):
    tidied, glanced, augmented = fit.tidy().set_index("term"), fit.glance().iloc[0], fit.augment()
    for attribute, name in {"params": "estimate", "bse": "std.error", "pvalues": "p.value"}.items():
        assert getattr(fit, attribute).to_dict() == tidied[name].to_dict()
    for attribute, name in {
        "rsquared": "r.squared",
        "aic": "AIC",
        "bic": "BIC",
        "df_resid": "df.residual",
    }.items():
        assert getattr(fit, attribute) == glanced[name]
    assert fit.mse_resid == pytest.approx(glanced["sigma"] ** 2)
    pd.testing.assert_series_equal(fit.resid, augmented[".resid"], check_names=False)
    pd.testing.assert_series_equal(fit.fittedvalues, augmented[".fitted"], check_names=False)


def test_prints_how_many_rows_were_dropped(fit):
    assert "342 rows used, 2 dropped" in repr(fit)
    assert "speciesGentoo" in fit._repr_html_()


def test_summary_is_laid_out_as_in_r(fit):
    lines = fit.summary().splitlines()
    assert lines[4:6] == [
        "    Min      1Q  Median      3Q     Max",
        "-808.83 -230.35  -26.16  223.18 1050.37",
    ]
    assert "speciesChinstrap   -748.562     81.534  -9.181  < 2e-16 ***" in lines
    assert lines[-1] == "F-statistic: 389.7 on 4 and 337 DF,  p-value: < 2.2e-16"


def test_is_immutable(fit):
    before = fit.tidy(), fit.glance(), fit.augment()
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.batch = None
    for result in (fit.params, fit.resid, fit.glance(), fit.augment().select_dtypes("number")):
        result.iloc[:] = 0
    for old, new in zip(before, (fit.tidy(), fit.glance(), fit.augment()), strict=True):
        pd.testing.assert_frame_equal(old, new)


@pytest.mark.parametrize("family", ["gaussian", "negative_binomial"])
def test_predicts_after_pickling(trial, family):
    fit = bp.glm("count ~ ns(x, df = 3) + a", trial, family=family)
    pd.testing.assert_frame_equal(
        pickle.loads(pickle.dumps(fit)).augment(newdata=trial), fit.augment(newdata=trial)
    )


def test_data_keeps_every_row_and_column(fit, penguins):
    augmented = fit.augment(penguins)
    pd.testing.assert_frame_equal(augmented[penguins.columns], penguins)
    assert augmented.index[augmented[".hat"].isna()].tolist() == [3, 271]
    pd.testing.assert_series_equal(augmented[".hat"].dropna(), fit.augment()[".hat"])


def test_data_may_be_just_the_rows_used(fit, penguins):
    used = penguins.dropna(subset="body_mass_g").reset_index(drop=True).convert_dtypes()
    np.testing.assert_array_equal(fit.augment(used)[".resid"], fit.resid)


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.head(100),
        lambda d: d.iloc[::-1].reset_index(drop=True),
        lambda d: d.assign(bill_length_mm=d.bill_length_mm + 1),
        lambda d: d[["year"]].iloc[::-1],
    ],
)
def test_other_data_is_pointed_to_newdata(fit, penguins, change):
    with pytest.raises(ValueError, match="newdata="):
        fit.augment(change(penguins))


def test_newdata_gets_residuals_only_with_the_whole_response(trial):
    fit = bp.lm("y - z ~ x", trial)
    np.testing.assert_allclose(fit.augment(newdata=trial)[".resid"], fit.resid)
    assert ".resid" not in fit.augment(newdata=trial.drop(columns="z"))


def test_newdata_of_no_rows_or_only_gaps(fit, penguins):
    assert fit.augment(newdata=penguins.head(0), interval="prediction").shape == (0, 12)
    assert fit.predict(penguins.iloc[[3]]).isna().all()


def test_offset_values_do_not_carry_over(trial):
    with pytest.raises(ValueError, match="offset was given as values"):
        bp.lm("y ~ x", trial, offset=trial.z).predict(trial)


def test_arbitrary_predictions_warn(trial):
    with pytest.warns(bp.AliasedTermWarning):
        fit = bp.lm("y ~ x + z", trial.assign(z=2 * trial.x))
    with pytest.warns(bp.AliasedTermWarning, match="for 1 of the new rows"):
        fit.predict(pd.DataFrame({"x": [1, 1], "z": [2, 3]}))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda fit: fit.tidy(confint=True), TypeError, "Did you mean `conf_int`"),
        (lambda fit: fit.tidy(conf_level=95), ValueError, "Did you mean 0.95"),
        (lambda fit: fit.glance(conf_int=True), TypeError, "not an option"),
        (lambda fit: fit.augment(interval="predict"), ValueError, "Did you mean `prediction`"),
        (lambda fit: fit.augment(type_residuals="pearson"), TypeError, "only a GLM"),
        (
            lambda fit: fit.predict(pd.DataFrame({"species": ["Adelie"]})),
            ValueError,
            "flipper_length_mm",
        ),
    ],
)
def test_bad_options(fit, call, error, message):
    with pytest.raises(error, match=message):
        call(fit)


@pytest.mark.parametrize("container", [dict, pd.Series, lambda models: list(models.values())])
def test_several_models_stack(trial, container):
    models = {0: bp.lm("y ~ x", trial), 1: bp.lm("y ~ x + gappy", trial)}
    for verb in (bp.tidy, bp.glance, bp.augment):
        stacked = verb(container(models))
        assert stacked.columns[0] == "model"
        second = stacked[stacked.model == 1]
        np.testing.assert_array_equal(second[verb(models[1]).columns], verb(models[1]))


def test_earlier_residuals_do_not_survive_in_newdata(trial):
    fit = bp.lm("y ~ x", trial)
    assert ".resid" not in fit.augment(newdata=fit.augment().drop(columns="y"))
