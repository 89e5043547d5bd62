"""Sets, tweaks and metrics made from plain functions."""

import inspect
import pickle
import pydoc

import numpy as np
import pandas as pd
import pytest

from broompy import metrics
from broompy.metrics.engine import mergeable
from tests.metrics.catalogue import CLASSES, assert_same, predictions

data = predictions()


def test_a_set_stacks_its_metrics_each_on_its_own():
    complete = data.dropna().groupby("g")
    scorer = metrics.metric_set(metrics.brier_class, metrics.kap, metrics.f_meas, metrics.pr_auc)
    separately = [
        metrics.kap(complete, "won", "called"),
        metrics.f_meas(complete, "won", "called", beta=2),
        metrics.brier_class(complete, "won", "chance"),
        metrics.pr_auc(complete, "won", "chance"),
    ]
    expected = pd.concat(separately, ignore_index=True)
    assert_same(scorer(complete, "won", "chance", estimate="called", beta=2), expected)
    assert_same(scorer(complete, "won", "called", "chance", beta=2), expected)


def test_a_metric_in_a_set_loses_only_its_own_missing_rows():
    scorer = metrics.metric_set(
        metrics.accuracy, metrics.equal_opportunity("site"), metrics.roc_auc
    )
    frame = data.dropna(subset="won").copy()
    frame.loc[frame.index[:30], "chance"] = np.nan
    expected = [
        metrics.accuracy_vec(frame["won"], frame["called"]),
        metrics.equal_opportunity("site")(frame, "won", "called")[".estimate"].item(),
        metrics.roc_auc_vec(frame["won"], frame["chance"]),
    ]
    assert scorer(frame, "won", "chance", estimate="called")[".estimate"].tolist() == expected
    strict = scorer(frame.dropna(subset="called"), "won", "chance", estimate="called", na_rm=False)
    assert strict[".estimate"].isna().tolist() == [False, False, True]


def test_a_set_counts_the_classes_once(monkeypatch):
    counted, count = [], mergeable.confusion_table
    monkeypatch.setattr(mergeable, "confusion_table", lambda rows: counted.append(1) or count(rows))
    metrics.metric_set(metrics.sens, metrics.spec, metrics.mcc)(data, "won", "called")
    assert len(counted) == 1


def test_per_class_beside_a_pooled_metric():
    scorer = metrics.metric_set(metrics.accuracy, metrics.recall)
    table = scorer([1, 2, 3], [1, 2, 2], estimator="per_class")
    assert table[".level"].tolist() == [pd.NA, 1, 2, 3]
    assert table[".estimate"].tolist() == [2 / 3, 1, 1, 0]


def test_a_tweak_keeps_its_options_in_a_set_and_a_pickle():
    for_no = metrics.metric_tweak("sens_no", metrics.sens, event="no")
    scorer = pickle.loads(pickle.dumps(metrics.metric_set(for_no, metrics.spec)))
    table = scorer(data, "won", "called", event_level="first")
    assert table[".metric"].tolist() == ["sens_no", "spec"]
    assert table[".estimate"].nunique() == 1


def test_changing_a_result_does_not_change_the_next():
    for given in (data, data.groupby("g")):
        table = metrics.rmse(given, "count", "guess")
        table.loc[0, ".metric"] = "changed"
        assert metrics.rmse(given, "count", "guess").loc[0, ".metric"] == "rmse"


def test_metrics_describe_themselves():
    assert metrics.rmse.direction == "minimize"
    assert inspect.signature(metrics.f_meas).parameters["beta"].default == 1
    assert list(inspect.signature(metrics.mae_vec).parameters)[:2] == ["truth", "estimate"]
    for shown in (metrics.kap, metrics.kap_vec, metrics.metric_set(metrics.kap)):
        assert "Literal['none', 'linear', 'quadratic']" in pydoc.render_doc(shown)


def test_a_plain_numeric_function():
    def power_loss(truth, estimate, power=1, case_weights=None):
        truth -= estimate
        return np.average(np.abs(truth) ** power, weights=case_weights)

    loss = metrics.new_numeric_metric(power_loss, direction="minimize")
    before = data.copy()
    for given in (data, data.dropna(), data.groupby("g")):
        table = metrics.metric_set(loss, metrics.mse)(
            given, "count", "guess", power=2, case_weights="w"
        )
        ours, builtin = table[".estimate"].to_numpy().reshape(2, -1)
        np.testing.assert_allclose(ours, builtin)
    assert table[".metric"][0] == "power_loss"
    pd.testing.assert_frame_equal(data, before)


def test_plain_class_and_probability_functions():
    def found(truth, estimate, event):
        return (estimate[truth == event] == event).mean()

    def surprise(truth, chance):
        chance = np.where(truth, chance, 1 - chance) if chance.ndim == 1 else chance[np.arange(len(truth)), truth]  # fmt: skip
        return -np.log(chance.clip(2.0**-52)).mean()

    recall = metrics.new_class_metric(found, direction="maximize", name="recall")
    assert_same(
        recall(data, "won", "called", event="no"), metrics.recall(data, "won", "called", event="no")
    )
    loss = metrics.new_prob_metric(surprise, direction="minimize", name="mn_log_loss")
    for columns in [("won", "chance"), ("grade", CLASSES)]:
        assert_same(
            loss(data.groupby("g"), *columns), metrics.mn_log_loss(data.groupby("g"), *columns)
        )
    with pytest.raises(TypeError, match="`case_weights` parameter"):
        recall(data, "won", "called", case_weights="w")
