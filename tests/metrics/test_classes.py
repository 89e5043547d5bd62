"""How labels, probability columns and the event are matched up."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

from broompy import metrics
from broompy.conditions import DataWarning
from tests.metrics.catalogue import CLASSES, assert_same, predictions

TEXT = pd.Series(["no", "yes", "yes", "no"])
FOR_YES = np.array([0.1, 0.9, 0.6, 0.3])


@pytest.mark.parametrize(
    ("truth", "name", "options", "event_is_yes"),
    [
        (TEXT, "p", {"event": "yes"}, True),
        (TEXT, "p", {"event_level": "first"}, False),
        (TEXT, "p", {"event_level": "second"}, True),
        (TEXT, ".pred_yes", {}, True),
        (TEXT, "no", {}, False),
        (TEXT.astype("category"), "yes", {}, True),
        (TEXT == "yes", ".pred_False", {}, False),
        (TEXT == "yes", "p", {}, True),
        ((TEXT == "yes") * 1.0, 0, {}, True),
        ((TEXT == "yes") * 1.0, ".pred_0", {}, False),
        (TEXT.astype("category"), "p", {}, False),
        (pd.Categorical(TEXT, ["yes", "no"]), "p", {}, True),
    ],
)
def test_the_event_rule(truth, name, options, event_is_yes):
    data = pd.DataFrame({"truth": truth, name: FOR_YES})
    assert metrics.roc_auc(data, "truth", name, **options)[".estimate"].item() == event_is_yes
    assert metrics.roc_auc_vec(data["truth"], data[name], **options) == event_is_yes


def test_a_chosen_event_outranks_the_column_name_with_a_warning():
    with pytest.warns(DataWarning, match="named for `yes`"):
        assert metrics.roc_auc_vec(TEXT, pd.Series(FOR_YES, name=".pred_yes"), event="no") == 0


@pytest.mark.parametrize("metric", [m for m in vars(metrics).values() if getattr(m, "kind", "") == "class"], ids=repr)  # fmt: skip
def test_text_needs_an_event_exactly_when_it_matters(metric):
    truth, estimate = list("aaaabbbbbbb"), list("aaabbbbbbaa")
    either = [metric(truth, estimate, event=event)[".estimate"].item() for event in "ab"]
    if either[0] == pytest.approx(either[1]):
        assert metric(truth, estimate)[".estimate"].item() == either[0]
    else:
        with pytest.raises(ValueError, match="`event='a'` or `event='b'`"):
            metric(truth, estimate)


def test_categories_in_another_order_are_matched_by_label():
    data = predictions()
    shuffled = data.assign(graded=data["graded"].cat.reorder_categories(["hi", "lo", "mid"]))
    assert_same(
        metrics.f_meas(shuffled, "grade", "graded"), metrics.f_meas(data, "grade", "graded")
    )


@pytest.mark.parametrize("prefix", ["", ".pred_", "prob_", "model.2 "])
@pytest.mark.parametrize("dtype", ["category", object])
def test_probability_columns_are_matched_by_name(prefix, dtype):
    data = predictions()
    named = data[["hi", "lo", "mid"]].add_prefix(prefix)
    got = metrics.mn_log_loss(data["grade"].astype(dtype), named)
    assert_same(
        got,
        metrics.mn_log_loss(data["grade"].cat.codes.replace(-1, np.nan), data[CLASSES].to_numpy()),
    )


def test_default_column_numbers_are_positions():
    chances = np.array([[0.7, 0.2, 0.1], [0.2, 0.5, 0.3], [0.1, 0.3, 0.6]])
    expected = -np.log([0.7, 0.5, 0.6]).mean()
    assert metrics.mn_log_loss_vec([1, 2, 3], pd.DataFrame(chances)) == pytest.approx(expected)


def test_both_columns_of_two_classes():
    both = pd.DataFrame({".pred_yes": FOR_YES, ".pred_no": 1 - FOR_YES})
    for metric in [metrics.roc_auc_vec, metrics.brier_class_vec, metrics.mn_log_loss_vec]:
        assert metric(TEXT, both) == pytest.approx(metric(TEXT, both[".pred_yes"]))
    assert metrics.pr_auc_vec(TEXT, both, event="no") == 1


def test_a_sample_that_lacks_a_class():
    chances = pd.DataFrame({"c": [0.1, 0.2], "a": [0.5, 0.55], "b": [0.4, 0.25]})
    assert metrics.mn_log_loss_vec(["a", "b"], chances) == pytest.approx(-np.log(0.125) / 2)
    assert metrics.brier_class_vec(["no"], pd.Series([0.2], name=".pred_yes")) == pytest.approx(
        0.04
    )
    assert metrics.spec_vec(["no", "no"], ["no", "no"], event="yes") == 1
    assert metrics.spec_vec([0, 0], [0, 0]) == 1
    assert metrics.accuracy_vec(["a", "a"], ["b", "b"]) == 0
    assert metrics.accuracy_vec(["a", "b"], ["a", "a"]) == 0.5
    assert metrics.accuracy_vec(pd.Categorical([1, 2], [0, 1, 2]), [1, 0]) == 0.5


def test_per_class_rows_follow_the_groups():
    data = predictions()
    table = metrics.roc_auc(data.groupby("g"), "grade", CLASSES, estimator="per_class")
    assert list(table) == ["g", ".level", ".metric", ".estimator", ".estimate"]
    for key, level, _, _, value in table.itertuples(index=False):
        part = data[data["g"] == key].dropna(subset="grade")
        assert value == pytest.approx(metrics.roc_auc_vec(part["grade"] == level, part[level]))
    assert len(table) == 9


def test_columns_match_their_classes_after_names_are_tidied():
    truth = pd.Categorical(TEXT.map({"no": "Low Risk", "yes": "Very High"}))
    frame = pd.DataFrame({"y": truth, ".pred_very_high": FOR_YES, ".pred_low_risk": 1 - FOR_YES})
    for columns in ([".pred_very_high"], [".pred_very_high", ".pred_low_risk"]):
        assert metrics.roc_auc(frame, "y", columns)[".estimate"].item() == 1


def test_fitted_follows_the_truth_whatever_the_order_of_the_estimate():
    frame = pd.DataFrame({"y": TEXT, ".fitted": FOR_YES, "p": pd.Categorical(TEXT, ["yes", "no"])})
    scorer = metrics.metric_set(metrics.accuracy, metrics.roc_auc)
    assert scorer(pd.concat([frame] * 9), "y", ".fitted", estimate="p")[".estimate"].tolist() == [
        1,
        1,
    ]


def test_naming_the_event_says_that_numbers_are_classes():
    assert metrics.metrics([0, 1], [0, 1], event=1)[".metric"].tolist() == ["accuracy", "kap"]


@pytest.mark.parametrize("late", [2, 300, -1])
def test_a_label_that_first_appears_in_a_late_block_is_a_class(late):
    truth = np.append(np.arange(300_000) % 2, late)
    assert metrics.conf_mat(truth, truth).table.loc[late, late] == 1


def test_a_bare_name_in_another_case_names_no_class():
    frame = pd.DataFrame({"y": pd.Categorical(["N", "P"]), "p": [0.9, 0.1]})
    assert metrics.roc_auc(frame, "y", "p")[".estimate"].item() == 1


@pytest.mark.parametrize("labels", [[0, 1], [False, True], [0.0, 1.0], ["0", "1"]])
def test_categories_of_zero_and_one_need_an_event_where_it_matters(labels):
    truth, guess = (
        pd.Categorical.from_codes(c, labels) for c in ([0, 0, 0, 1, 1], [0, 0, 0, 0, 1])
    )
    for call in [
        lambda **event: metrics.sens_vec(truth, guess, **event),
        lambda **event: metrics.conf_mat(truth, guess).summary(**event)[".estimate"][2],
        lambda **event: metrics.roc_curve(truth, guess.codes, **event)["sensitivity"][2],
    ]:
        with pytest.raises(ValueError, match=f"R would take.*event={labels[1]!r}"):
            call()
        assert call(event=labels[1]) == call(event_level="second") == 0.5
    assert metrics.accuracy_vec(truth, guess) == 0.8
    assert metrics.bal_accuracy_vec(truth, guess) == 0.75
    assert metrics.sens_vec(truth.reorder_categories(labels[::-1]), guess) == 0.5


@pytest.mark.parametrize("labels", [list("cab"), [2, 0, 1]])
def test_unnamed_columns_need_categories_in_sorted_order(labels):
    truth = pd.Categorical(sorted(labels), labels)
    chances = np.eye(3) * 0.7 + 0.1
    for unnamed in [chances, pd.DataFrame(chances), pd.DataFrame(chances, columns=list("xyz"))]:
        with pytest.raises(ValueError, match="order of the probability columns"):
            metrics.roc_auc(truth, unnamed)
    assert metrics.roc_auc_vec(truth, pd.DataFrame(chances, columns=np.sort(labels))) == 1


def test_a_number_and_its_text_are_one_label():
    assert metrics.accuracy_vec([7, "7", 8, "8"], ["7", 7, 7, 8]) == 0.75
    assert metrics.sens_vec([7, 7, 8], ["7", "8", "8"], event="7") == 0.5


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table, lambda d: ds.dataset(pa.table(d))])
def test_mistyped_labels_are_pointed_out_once(convert):
    data = convert({"y": ["no", "yes", "Yes "], "p": ["no", "yes", "yes"]})
    with pytest.warns(DataWarning, match="`y` has levels that differ") as caught:
        metrics.accuracy(data, "y", "p")
    assert len(caught) == 1


def test_thousands_of_classes_must_be_declared():
    labels = pd.Series(np.arange(3000)).astype(str)
    for call in (metrics.accuracy, metrics.conf_mat):
        with pytest.raises(ValueError, match="3,000 different labels"):
            call(labels, labels)
    declared = labels.astype("category")
    assert metrics.accuracy_vec(declared, declared) == 1
    with pytest.raises(ValueError, match="table of every pair"):
        metrics.conf_mat(declared, declared)


@pytest.mark.filterwarnings("ignore::broompy.DataWarning")
@pytest.mark.parametrize(
    "labels",
    [["no", "yes"], ["", "é", "twelve bytes", "twelve bytez"], ["a", "thirteen byte"], list("abcdefghij")],
)  # fmt: skip
def test_polars_text_is_read_as_pandas_text_is(labels, monkeypatch):
    pl = pytest.importorskip("polars")
    monkeypatch.setattr("broompy.metrics.engine.class_labels._CACHED_ROWS", 7)
    random = np.random.RandomState(0)
    columns = {name: random.choice(np.array([*labels, None]), 200).tolist() for name in "yp"}
    table = pl.DataFrame(columns)
    table = pl.concat([table[3:90], table[95:]], rechunk=False)
    expected = pd.DataFrame(table.to_dict(as_series=False))
    assert_same(*(metrics.conf_mat(data, "y", "p").table for data in (table, expected)))
    assert_same(*(metrics.accuracy(data, "y", "y") for data in (table, expected)))
