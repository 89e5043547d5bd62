"""Mistakes give errors that say what to do, and undefined metrics give one warning."""

import warnings

import numpy as np
import pandas as pd
import pytest

from broompy import metrics
from broompy.conditions import UndefinedMetricWarning
from tests.metrics.catalogue import predictions

data = predictions()
THIRDS = np.full((3, 3), 1 / 3)

MISTAKES = [
    (lambda: metrics.sens([0, 1], [0, 1], event=[1]), TypeError, "must be one class"),
    (lambda: metrics.roc_auc([0, 1], [[0.1, 0.9], [0.2]]), ValueError, "one for each class in every row"),
    (lambda: metrics.roc_auc([0, 1], np.full((2, 2), "a")), ValueError, "must be numbers"),
    (lambda: metrics.roc_auc(data["grade"], data[["lo", "mid", "g"]]), TypeError, "`g` must be numeric"),
    (lambda: metrics.roc_auc([1, 2], pd.DataFrame({".pred_class": [1, 2], ".pred_1": 0.5, ".pred_2": 0.5})), ValueError, "Leave it out"),
    (lambda: metrics.rmse(data, "count", "gues"), ValueError, "Did you mean `guess`"),
    (lambda: metrics.rmse([1, 2], [1, 2, 3]), ValueError, "2 values but `estimate` has 3"),
    (lambda: metrics.rmse(data, "count", [1, 2]), ValueError, "2 values but the data has 120"),
    (lambda: metrics.rmse(data["count"], data["guess"][::-1]), ValueError, "indexes of `truth` and `estimate`"),
    (lambda: metrics.roc_auc(data["grade"], data[["lo", "mid", "hi"]][::-1]), ValueError, "indexes"),
    (lambda: metrics.rmse(data, "g", "guess"), TypeError, "`g` must be numeric"),
    (lambda: metrics.rmse({"a": [1]}, "a", "a"), TypeError, "must be a pandas DataFrame"),
    (lambda: metrics.rmse_vec("count", "guess"), TypeError, "no data to look in"),
    (lambda: metrics.rmse(data, "count"), TypeError, "Give `truth` and `estimate`"),
    (lambda: metrics.rmse(data, "count", "guess", False), TypeError, "options must be named"),
    (lambda: metrics.rmse(data, "count", "guess", case_weight="w"), TypeError, "Did you mean `case_weights`"),
    (lambda: metrics.rmse([1], [1], case_weights=[-1]), ValueError, "not negative"),
    (lambda: metrics.rmse([1], [1], case_weights=[np.inf]), ValueError, "finite"),
    (lambda: metrics.rmse([1], [1], na_rm="no"), ValueError, "`na_rm` must be"),
    (lambda: metrics.huber_loss([1], [1], delta=-1), ValueError, "`delta` must be at least 0"),
    (lambda: metrics.mase([1], [1], m=1.5), ValueError, "whole number"),
    (lambda: metrics.accuracy(data, "won", "chance"), ValueError, "`chance` must hold classes"),
    (lambda: metrics.accuracy(data, "won", "g"), ValueError, "`estimate` has `a`, `b` and `c`"),
    (lambda: metrics.accuracy(["no", "yes"], [0, 1]), ValueError, "Recode one"),
    (lambda: metrics.accuracy(["no", "yes"], ["no", "Yes"]), ValueError, "Recode one"),
    (lambda: metrics.accuracy([1, 2, 2], [0, 1, 1]), ValueError, "`1` and `2` but `estimate` has `0` and `1`"),
    (lambda: metrics.accuracy([1, 2, 3], [0, 1, 2]), ValueError, "`estimate` has `0`, `1` and `2`"),
    (lambda: metrics.roc_auc([0, 1], [[0.1, 0.9], [0.2, "n/a"]]), ValueError, "n/a"),
    (lambda: metrics.ccc([1], [1], bias="FALSE"), ValueError, "`bias` must be True or False"),
    (lambda: metrics.metric_set(metrics.sens)([0, 1], [0, 1], estimator="hand_till"), ValueError, "`estimator` must be one of"),
    (lambda: metrics.sens([0, 1], [0, 1], event_level="last"), ValueError, "`event_level` must be one of"),
    (lambda: metrics.accuracy(data), TypeError, "Give `truth` and `estimate`"),
    (lambda: metrics.accuracy(np.ones((2, 3))), ValueError, "must be square"),
    (lambda: metrics.accuracy([[1, -2], [3, 4]]), ValueError, "the table has -2"),
    (lambda: metrics.accuracy(pd.crosstab(data["called"], data["won"], margins=True)), ValueError, "`All` holds totals"),
    (lambda: metrics.sens(pd.crosstab(data["won"].rename("y_true"), data["called"])), ValueError, "Transpose it"),
    (lambda: metrics.sens(pd.DataFrame(np.eye(2))), ValueError, "`event=0` or `event=1`"),
    (lambda: metrics.rmse(metrics.conf_mat(np.eye(2))), TypeError, "only counts"),
    (lambda: metrics.accuracy([0, 1], [0, 1], estimator="macro"), TypeError, "not an option"),
    (lambda: metrics.conf_mat(np.arange(20_000), np.arange(20_000)), ValueError, "identifiers"),
    (lambda: metrics.sens([1, 2], [1, 2]), ValueError, "`event=1` or `event=2`"),
    (lambda: metrics.sens(data, "won", "called", event="Yes"), ValueError, "Did you mean `yes`"),
    (lambda: metrics.sens(data, "won", "called", event="no", event_level="first"), TypeError, "not both"),
    (lambda: metrics.sens(["a"], ["a"], event_level="first"), ValueError, "Only the class `a`"),
    (lambda: metrics.sens(data, "grade", "graded", event="lo"), ValueError, "per_class"),
    (lambda: metrics.sens(data, "grade", "graded", estimator="binary"), ValueError, "needs two classes"),
    (lambda: metrics.sens(data, "grade", "graded", estimator="weighted"), ValueError, "`macro_weighted`"),
    (lambda: metrics.ppv(data, "won", "called", prevalence=5), ValueError, "between 0 and 1"),
    (lambda: metrics.kap(list("abc"), list("abc"), weighting="linear"), ValueError, "in order"),
    (lambda: metrics.ranked_prob_score(list("abc"), THIRDS), ValueError, "ordered classes"),
    (lambda: metrics.mn_log_loss([0, 1], [-1.2, 0.5]), ValueError, 'type_predict="response"'),
    (lambda: metrics.brier_class([0, 1], [0.2, 2.5]), ValueError, 'type_predict="response"'),
    (lambda: metrics.classification_cost([0, 1], [0.2, 2.5]), ValueError, 'type_predict="response"'),
    (lambda: metrics.roc_auc(data, "grade", "lo"), ValueError, "has 3 classes"),
    (lambda: metrics.roc_auc(data, "grade", ["lo", "mid"]), ValueError, "2 probability columns"),
    (lambda: metrics.roc_auc(data, "grade", ["mid", "chance", "hi"]), ValueError, "one for one"),
    (lambda: metrics.roc_auc(["a", "B", "c"], THIRDS), ValueError, "order of the probability columns"),
    (lambda: metrics.roc_auc(data, "won", "called"), TypeError, "`called` must be numeric"),
    (lambda: metrics.roc_aunu(data, "won", "chance"), ValueError, "for each class"),
    (lambda: metrics.roc_curve(data, "won", "chance", na_rm=False), ValueError, "missing values"),
    (lambda: metrics.classification_cost([0, 1], [0, 1], costs=pd.DataFrame({"truth": [2], "estimate": 1, "cost": 1})), ValueError, "names the class `2`"),
    (lambda: metrics.metric_set(metrics.rmse, metrics.sens), TypeError, "can't mix"),
    (lambda: metrics.metric_set(metrics.rmse_vec), TypeError, "not `rmse_vec`"),
    (lambda: metrics.metric_set(metrics.sens, metrics.roc_auc)(data, "won", "called"), TypeError, "probability columns after"),
    (lambda: metrics.metric_tweak("f2", metrics.f_meas, bet=2), TypeError, "Did you mean `beta`"),
    (lambda: metrics.demographic_parity(data), TypeError, "takes a column name"),
    (lambda: metrics.demographic_parity("g")(data.groupby("g"), "won", "called"), ValueError, "also group by"),
]  # fmt: skip


@pytest.mark.parametrize(("call", "error", "message"), MISTAKES, ids=[m[2] for m in MISTAKES])
def test_mistakes_are_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_log_odds_are_fine_for_ranking():
    assert metrics.roc_auc_vec([0, 1, 1], [-3.0, -1.0, 2.0]) == 1


def test_one_warning_names_the_metrics_classes_and_groups():
    frame = pd.DataFrame({"g": list("xxyy"), "y": [1, 0, 1, 0], "p": [1, 0, 0, 0]})
    scorer = metrics.metric_set(metrics.accuracy, metrics.precision, metrics.mcc)
    with pytest.warns(UndefinedMetricWarning) as caught:
        table = scorer(frame.groupby("g"), "y", "p")
    (warning,) = caught
    assert warning.filename == __file__
    assert "`precision` is undefined for class `1` in (g=y)" in str(warning.message)
    assert "`mcc` is undefined in (g=y)" in str(warning.message)
    np.testing.assert_array_equal(table[".estimate"], [1, 0.5, 1, np.nan, 1, np.nan])


def test_an_average_says_which_class_it_left_out():
    with pytest.warns(UndefinedMetricWarning, match="class `c`.*left out of the average"):
        assert metrics.precision_vec(list("abc"), list("abb")) == 0.75


def test_a_class_without_events_has_no_gain_and_no_curve():
    with pytest.warns(UndefinedMetricWarning, match="class `1`"):
        assert np.isnan(metrics.gain_capture_vec([0, 0], [0.1, 0.2]))
    with pytest.warns(UndefinedMetricWarning, match="`roc_curve` is undefined for class `1`"):
        assert metrics.roc_curve([0, 0], [0.1, 0.2])["sensitivity"][1:-1].isna().all()


def test_missing_values_that_were_asked_for_give_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert np.isnan(metrics.rsq_vec([1, np.nan], [1, 2], na_rm=False))
