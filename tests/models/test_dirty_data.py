"""Stray labels, lost rows, subsets and flags, in memory, groups and partitions."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.dataset as ds
import pytest
from pandas.testing import assert_frame_equal

import broompy as bp
from broompy.frames.tables import modelled_levels


@pytest.fixture(params=["memory", "groups", "parquet", "dask"])
def source(request, tmp_path):
    def parquet(frame):
        for number, rows in enumerate(np.array_split(np.arange(len(frame)), 3)):
            frame.iloc[rows].to_parquet(tmp_path / f"{number}.parquet", index=False)
        return ds.dataset(tmp_path)

    return {
        "memory": lambda frame: frame,
        "groups": lambda frame: frame.assign(half=np.arange(len(frame)) % 2).groupby("half"),
        "parquet": parquet,
        "dask": lambda frame: dd.from_pandas(frame, npartitions=3),
    }[request.param]


def heard(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = call()
    return result, [str(w.message) for w in caught if issubclass(w.category, bp.BroompyWarning)]


@pytest.mark.parametrize(("stray", "dtype"), [(".", object), (".", "category"), ("unsure", object)])
def test_a_third_label_in_a_binomial_response_is_refused(source, trial, stray, dtype):
    dirty = trial.assign(b=trial.b.astype(object).mask(trial.index == 5, stray).astype(dtype))
    with pytest.raises(ValueError, match=f"`b` has '{stray}'"):
        heard(lambda: bp.glm("b ~ x", source(dirty), family="binomial"))


def test_each_kind_of_loss_is_reported_once_with_its_count(source, trial):
    frame = trial[["y", "x", "a", "gappy"]].assign(a=trial.a.mask(trial.index % 4 == 0))
    fit, said = heard(lambda: bp.lm("y ~ . - gappy - x + log(x - 1)", source(frame)))
    undefined, unused = (trial.x < 1).sum(), trial.gappy.isna().sum()
    assert len(said) == 3
    for words in (f"undefined in {undefined} rows", f"drop {unused} rows", "in 15 of 60 rows"):
        assert sum(words in message for message in said) == 1
    assert "`a` in 15" in repr(fit).splitlines()[-1]


def test_fractional_counts_are_reported_once(source, trial):
    _, said = heard(lambda: bp.glm("cost ~ x", source(trial), family="poisson").tidy(vcov="HC0"))
    assert len(said) == 1 and "aren't whole" in said[0]


def test_rows_outside_a_subset_cause_no_warning_and_are_not_counted(source, trial):
    fit, said = heard(lambda: bp.lm("y ~ log(x - 1)", source(trial), subset="x > 1"))
    assert said == []
    assert repr(fit).splitlines()[-1] == f"{(trial.x > 1).sum()} rows used."


def test_an_update_is_the_fit_of_its_formula(source, trial):
    data = source(trial)
    updated = bp.lm("y ~ x + a", data, weights="w", contrasts={"a": "sum"}).update(". ~ . - a + z")
    assert_frame_equal(updated.tidy(), bp.lm("y ~ x + z", data, weights="w").tidy())


def test_an_update_keeps_values_that_were_passed_and_later_edited(trial):
    weights, extra = trial.w.to_numpy().copy(), trial.z.to_numpy().copy()
    fit = bp.lm("y ~ x + e", trial, weights=weights, env={"e": extra}, subset=range(10, 60))
    wanted = bp.lm("y ~ x + e + k", trial.assign(e=trial.z).iloc[10:], weights="w").tidy()
    weights[:], extra[:] = 1, 0
    assert_frame_equal(fit.update("~ . + k").tidy(), wanted)


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        ("k", "true or false"),
        ("x > 100", "No row"),
        ([-1, 2], "position -1"),
        ([0, 1] * 30, "subset == 1"),
        ([True, False], "2 values"),
        (pd.Index([101, 102]), "labels aren't positions"),
        (["a"], "holds"),
    ],
)
def test_an_unclear_subset_is_refused(trial, subset, message):
    with pytest.raises(ValueError, match=message):
        bp.lm("y ~ x", trial.set_axis(trial.index + 100), subset=subset)


@pytest.mark.parametrize(
    ("left", "levels"),
    [
        ("b", {"b": "m"}),
        ("v", {"v": "TRUE"}),
        ("I(b == 'n')", {'I(b == "n")': "TRUE", "b": "n"}),
        ("relevel(b, 'm')", {'relevel(b, "m")': "n", "b": "n"}),
        ("I(y > 3)", {"I(y > 3)": "TRUE"}),
        ("o", {}),
    ],
)
def test_augment_notes_the_level_that_was_modelled(trial, left, levels):
    fit = bp.glm(f"{left} ~ x", trial, family="binomial")
    for table in (fit.augment(), fit.augment(trial), fit.augment(newdata=trial)):
        assert modelled_levels(table) == levels


@pytest.mark.parametrize(("left", "names"), [("b", "nm"), ("won", "01"), ("v", ["FALSE", "TRUE"])])
def test_a_binomial_fit_predicts_classes(trial, left, names):
    fit = bp.glm(f"{left} ~ x + gappy", trial, family="binomial")
    table, chance = (
        fit.augment(newdata=trial, type_predict="prob"),
        fit.predict(trial, type="response"),
    )
    assert list(table)[-3:] == [".pred_class", *(f".pred_{name}" for name in names)]
    np.testing.assert_allclose(table.iloc[:, -2:], np.column_stack([1 - chance, chance]))
    success = {"b": "m", "won": 1, "v": True}[left]
    assert (table[".pred_class"].dropna() == success).tolist() == (chance.dropna() >= 0.5).tolist()


@pytest.mark.parametrize("term", ["a", "a:x", "relevel(factor(a), 'q')"])
def test_unseen_levels_and_groups_are_nan_on_request(trial, term):
    seen = trial[(trial.a != "r") & (trial.g != "g3")]
    fits = bp.lm(f"y ~ {term}", seen.groupby("g"))
    fitted = fits.augment(newdata=trial, new_levels="nan")[".fitted"]
    pd.testing.assert_series_equal(fitted.dropna(), fits.augment()[".fitted"])
    with pytest.raises(ValueError, match='new_levels="nan"'):
        fits["g1"].predict(trial)


def test_a_perfect_glm_warns():
    line = pd.DataFrame({"x": [1.0, 2, 3, 4]}).assign(y=lambda d: 0.1 + 0.7 * d.x)
    for family in ("gaussian", "gamma"):
        with pytest.warns(bp.PerfectFitWarning):
            bp.glm("y ~ x", line, family=family, link="identity")


def test_the_printed_fit_says_that_an_ordered_factor_is_polynomial(trial):
    assert "Polynomial contrasts code the ordered `o`" in repr(bp.lm("y ~ o", trial))


@pytest.mark.parametrize("option", ["conf_int", "exponentiate", "split_terms"])
def test_one_rule_for_flags(trial, option):
    fit = bp.lm("y ~ x", trial)
    assert_frame_equal(fit.tidy(**{option: np.True_}), bp.tidy(fit, **{option: True}))
    for value in ("FALSE", [False], 0, None):
        with pytest.raises(ValueError, match=f"`{option}` must be True or False"):
            fit.tidy(**{option: value})


def test_a_new_family_brings_its_own_link(trial):
    probit = bp.glm("won ~ x", trial, family="binomial", link="probit")
    assert probit.update(family="quasibinomial").link == "logit"
    assert probit.update("~ . + z").link == "probit"
