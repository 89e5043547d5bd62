"""Stray, misspelt and lost labels come to light alike in memory and in partitions."""

# ruff: noqa: F811

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.dataset as ds
import pytest
from pandas.testing import assert_frame_equal

import broompy as bp
from broompy import metrics
from broompy.frames.tables import modelled_levels
from tests.models.test_dirty_data import heard, source  # noqa: F401

pytestmark = pytest.mark.filterwarnings("error::broompy.BroompyWarning")


@pytest.fixture
def votes(trial):
    """Sorted, so that a partition sees only one of the answers."""
    return trial[["x", "y"]].assign(vote=["no"] * 25 + ["yes"] * 35, won=[0] * 25 + [1] * 35)


def with_cells(frame, name, rows, value):
    return frame.assign(**{name: frame[name].mask(np.isin(np.arange(len(frame)), rows), value)})


@pytest.mark.parametrize(
    ("left", "dtype"), [("vote", str), ("factor(vote)", str), ("vote", "category")]
)
@pytest.mark.parametrize("stray", ["dk", "zz"])
def test_a_rare_third_label_is_named_with_its_count(source, votes, left, dtype, stray):
    dirty = with_cells(votes, "vote", [3, 59], stray).astype({"vote": dtype})
    with pytest.raises(ValueError, match=f"besides 'no' and 'yes', .* has '{stray}' in 2 rows"):
        bp.glm(f"{left} ~ x", source(dirty), family="binomial")
    assert len(bp.glm(f'I({left} == "yes") ~ x', source(dirty), family="binomial").tidy())


def test_a_code_for_missing_is_no_outcome(source, votes):
    with pytest.raises(ValueError, match="has '-9' in 1 row"):
        bp.glm("factor(won) ~ x", source(with_cells(votes, "won", [3], -9)), family="binomial")


def test_a_factor_of_three_real_levels_sets_the_first_against_the_rest(source, votes):
    data = source(with_cells(votes, "vote", range(50, 60), "maybe"))
    lefts = ["factor(vote)", 'I(vote != "maybe")']
    assert_frame_equal(*[bp.glm(f"{y} ~ x", data, family="binomial").tidy() for y in lefts])


@pytest.mark.parametrize(
    ("left", "name", "level"),
    [
        ('I(vote == "no")', "vote", "no"),
        ('relevel(factor(vote), "yes")', "vote", "no"),
        ("I(won == 0)", "won", "0"),
        ("cbind(1 - won, won)", "won", "0"),
        ("won", "won", "1"),
    ],
)
def test_the_modelled_level_is_known_from_any_source(source, votes, left, name, level):
    fit = bp.glm(f"{left} ~ x", source(votes), family="binomial")
    rows = votes.assign(half=np.arange(60) % 2)
    assert modelled_levels(fit.augment(newdata=rows))[name] == level


def test_a_linear_model_of_a_reversed_response_notes_its_level(votes):
    assert modelled_levels(bp.lm("I(1 - won) ~ x", votes).augment(votes)) == {"won": "0"}
    assert modelled_levels(bp.lm("log(y + 50) ~ x", votes).augment(votes)) == {}


def test_a_logical_response_predicts_logical_classes_from_partitions(votes):
    fit = bp.glm("I(won == 1) ~ x", dd.from_pandas(votes, npartitions=2), family="binomial")
    assert ".pred_TRUE" in fit.augment(newdata=votes, type_predict="prob")


def test_a_comparison_in_the_response_gets_the_spelling_checks(source, votes):
    data = source(with_cells(votes, "vote", [3], "Yes"))
    _, said = heard(lambda: bp.glm('I(vote == "yes") ~ x', data, family="binomial"))
    assert len(said) == 1 and "'yes' and 'Yes'" in said[0]
    bp.glm('I(tolower(vote) == "yes") ~ x', data, family="binomial")


@pytest.mark.parametrize("subset", [None, "x > 1"])
def test_a_lone_level_is_blamed_on_the_column_with_the_gaps(votes, tmp_path, subset):
    frame = votes.assign(dose=votes.y.where(votes.won == 1), z=votes.y.mask(votes.index == 40))
    frame.to_parquet(tmp_path / "0.parquet")
    for data in (frame, ds.dataset(tmp_path), dd.from_pandas(frame, npartitions=4)):
        with pytest.raises(ValueError, match=r"other levels lack a value for `dose`\."):
            bp.lm("x ~ vote + z + dose", data, subset=subset)


@pytest.mark.parametrize("wrap", [pd.DataFrame, lambda d: dd.from_pandas(d, npartitions=3)])
@pytest.mark.parametrize(
    "call",
    [
        lambda d: bp.lm("y ~ x", d.groupby("vote")),
        lambda d: metrics.rmse(d.groupby("vote"), "y", "x"),
        lambda d: metrics.accuracy(d, "vote", "vote"),
    ],
)
def test_a_lost_label_is_pointed_out_in_keys_and_classes(votes, wrap, call):
    _, said = heard(lambda: call(wrap(with_cells(votes, "vote", range(0, 60, 4), None))))
    assert len(said) == 1 and "`vote` is missing in 15 of 60" in said[0]
    call(wrap(with_cells(votes, "vote", [0, 59], None)))


@pytest.mark.parametrize("test", [bp.kruskal_test, bp.oneway_test])
def test_quantities_are_no_groups_in_a_test(votes, test):
    data = votes.assign(depth=[f"{n // 2}.5mm" for n in range(60)])
    with pytest.raises(ValueError, match="`depth` is text"):
        test("y ~ depth", data)
    assert test("y ~ factor(depth)", data).tidy()["p.value"].notna().all()


def test_long_ids_stay_apart_as_groups_in_a_test(votes):
    small = votes.assign(id=np.arange(60) % 6)
    large = small.assign(id=small["id"] * 500 + 2**62)
    assert_frame_equal(*[bp.kruskal_test("y ~ id", data).tidy() for data in (small, large)])


@pytest.mark.parametrize("test", [bp.prop_test, bp.binom_test])
def test_a_proportion_of_labels_asks_for_the_success(votes, test):
    with pytest.raises(TypeError, match='`~ I\\(vote == "yes"\\)`'):
        test("~ vote", votes)
    assert test('~ I(vote == "yes")', votes).tidy()["estimate"][0] == pytest.approx(35 / 60)


def test_a_metric_shows_the_offending_text_of_a_later_partition(votes):
    dirty = with_cells(votes.astype({"y": str}), "y", [55], "#DIV/0!")
    with pytest.raises(TypeError, match=r"`y` must be numeric.*such as '#DIV/0!'\."):
        metrics.rmse(dd.from_pandas(dirty, npartitions=3), "y", "x")


def test_a_level_past_the_first_large_row_group_is_found(tmp_path):
    rows = 2**16 + 10
    frame = pd.DataFrame({"y": np.arange(rows) % 7.0, "g": np.resize(["a", "b"], rows)})
    frame.loc[rows - 6 :, "g"] = ["c", "c", "c", "d", "d", "d"]
    frame.loc[rows - 3 :, "y"] = np.nan
    for data in (frame, frame[:-6]):
        data.to_parquet(tmp_path / "0.parquet", row_group_size=2**16)
        assert_frame_equal(*[bp.lm("y ~ g", d).tidy() for d in (data, ds.dataset(tmp_path))])
