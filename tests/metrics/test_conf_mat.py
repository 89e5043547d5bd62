"""The confusion matrix as a table, as text and as HTML."""

import pickle

import pandas as pd
import pytest

from broompy import metrics
from tests.metrics.catalogue import assert_same, predictions


def test_predictions_are_in_rows():
    matrix = metrics.conf_mat(["cat", "cat", "cat", "dog"], ["cat", "dog", "dog", "dog"])
    assert matrix.table.loc["dog", "cat"] == 2
    assert repr(matrix).splitlines() == [
        "            Truth",
        "Prediction    cat  dog",
        "----------  -----  ---",
        "cat             1    0",
        "dog             2    1",
    ]
    assert matrix.tidy()["value"].tolist() == [1, 2, 0, 1]


def test_labels_stay_text_in_html():
    html = metrics.conf_mat(["<b>", "a&b"], ["<b>", "<b>"], dnn=("<i>", "Real"))._repr_html_()
    assert "&lt;b&gt;" in html and "a&amp;b" in html and "&lt;i&gt;" in html
    assert "<b>" not in html and "<i>" not in html


def test_a_large_matrix_shows_a_corner():
    assert "30 of 100 classes shown" in repr(metrics.conf_mat(range(100), range(100)))


def test_class_metrics_take_a_matrix():
    data = predictions()
    matrix = pickle.loads(pickle.dumps(metrics.conf_mat(data, "grade", "graded", case_weights="w")))
    expected = metrics.kap(data, "grade", "graded", weighting="linear", case_weights="w")
    assert_same(matrix.pipe(metrics.kap, weighting="linear"), expected)


def test_groups_give_a_matrix_each():
    data = predictions()
    table = metrics.conf_mat(data.groupby("g"), "won", "called")
    assert list(table) == ["g", "conf_mat"]
    assert "<conf_mat 2 x 2>" in repr(table)
    for key, matrix in table.itertuples(index=False):
        alone = metrics.conf_mat(data[data["g"] == key], "won", "called")
        pd.testing.assert_frame_equal(matrix.table, alone.table)


@pytest.mark.parametrize("dtype", ["category", object])
def test_a_crosstab_is_matched_by_label_even_if_a_class_is_never_predicted(dtype):
    data = predictions().query("graded != 'mid'").astype({"grade": dtype, "graded": dtype})
    counts = pd.crosstab(data["graded"], data["grade"], dropna=False)[::-1]
    scorer = metrics.metric_set(metrics.accuracy, metrics.recall, metrics.mcc)
    assert_same(scorer(counts), scorer(data, "grade", "graded"))
    assert_same(metrics.conf_mat(counts).table, metrics.conf_mat(data, "grade", "graded").table)


def test_a_matrix_cannot_be_edited():
    counts = pd.DataFrame([[3, 1], [2, 4]], list("ba"), list("ba"))
    matrix = metrics.conf_mat(counts)
    counts.iloc[0, 0] = 99
    table = matrix.table
    table.iloc[0, 0] = 99
    assert matrix.tidy()["value"].tolist() == [3, 2, 1, 4]
    with pytest.raises(AttributeError):
        matrix._counts = None
