"""What yardstick 1.3 can't vouch for: values worked by hand, and scikit-learn's."""

import math

import numpy as np
import pandas as pd
import pytest

from broompy import metrics
from broompy.conditions import DataWarning

# 3 true positives, 1 false negative, 2 false positives and 4 true negatives.
TRUTH, ESTIMATE = [1] * 4 + [0] * 6, [1, 1, 1, 0, 1, 1, 0, 0, 0, 0]
HIT, ALARM = 3 / 4, 1 / 3
LOGS = [math.log(rate) for rate in (ALARM, HIT, 1 - ALARM, 1 - HIT)]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (metrics.fall_out_vec, 1 / 3),
        (metrics.miss_rate_vec, 1 / 4),
        (metrics.markedness_vec, 3 / 5 + 4 / 5 - 1),
        (metrics.roc_dist_vec, 5 / 12),
        (metrics.sedi_vec, (LOGS[0] - LOGS[1] - LOGS[2] + LOGS[3]) / sum(LOGS)),
    ],
)
def test_newer_class_metrics(metric, expected):
    assert metric(TRUTH, ESTIMATE) == pytest.approx(expected, rel=1e-14)


def test_sedi_of_a_perfect_and_a_perverse_classifier():
    assert metrics.sedi_vec([1, 0], [1, 0]) == pytest.approx(1)
    assert metrics.sedi_vec([1, 0], [0, 1]) == pytest.approx(-1)


def test_newer_numeric_metrics():
    truth, estimate = [1, 2, 3, 10], [2, 1, 5, 7]
    assert metrics.mse_vec(truth, estimate) == 15 / 4
    assert metrics.rmse_relative_vec(truth, estimate) == pytest.approx(math.sqrt(15 / 4) / 9)
    # The Lorenz curves pass through 10, 13, 14, 16 and through 10, 13, 15, 16 sixteenths.
    assert metrics.gini_coef_vec(truth, estimate) == pytest.approx((45 - 32) / (46 - 32))
    assert metrics.gini_coef_vec(truth, [4, 3, 2, 1]) == pytest.approx(-1)
    assert metrics.gini_coef_vec(truth, [5, 5, 5, 5]) == 0


def test_ranked_prob_score():
    truth = pd.Categorical(["mid", "hi"], ["lo", "mid", "hi"], ordered=True)
    by_row = [(0.2**2 + 0.3**2) / 2, (0.1**2 + 0.4**2) / 2]
    chances = pd.DataFrame([[0.2, 0.5, 0.3], [0.1, 0.3, 0.6]], columns=truth.categories)
    assert metrics.ranked_prob_score_vec(truth, chances) == pytest.approx(np.mean(by_row))


def test_brier_honours_the_event_and_weighs_plainly():
    truth = pd.Categorical(["no", "yes"])
    score = metrics.brier_class_vec(truth, [0.1, 0.7], event_level="second", case_weights=[3, 1])
    assert score == pytest.approx((3 * 0.01 + 0.09) / 4)


def test_two_class_costs():
    costs = pd.DataFrame({"truth": [1, 0], "estimate": [0, 1], "cost": [10, 1]})
    assert metrics.classification_cost_vec([1, 0], [0.8, 0.4], costs=costs) == pytest.approx(1.2)


def test_poisson_loss_at_the_edges():
    # From -dpois(k, mean, log = TRUE) in R.
    assert metrics.poisson_log_loss_vec([1e12], [1e12 + 1e6]) == pytest.approx(
        15.23444875783595, rel=1e-10
    )
    assert metrics.poisson_log_loss_vec([1024], [1e-20]) == pytest.approx(
        53235.15458926811, rel=1e-12
    )
    assert metrics.poisson_log_loss_vec([0], [0]) == 0
    assert metrics.poisson_log_loss_vec([1], [0]) == np.inf
    with pytest.warns(DataWarning, match="fractions"):
        assert metrics.poisson_log_loss_vec([1.5], [1]) == pytest.approx(1)


def test_tiny_infinite_and_unweighed_errors():
    assert metrics.huber_loss_pseudo_vec([1e-10], [0]) == pytest.approx(5e-21, rel=1e-12, abs=0)
    assert metrics.huber_loss_pseudo_vec([np.inf], [0]) == np.inf
    assert metrics.rmse_vec([np.inf, 3], [0, 1], case_weights=[0, 1]) == 2


@pytest.mark.parametrize("classes", [3, 40, 150])
def test_many_classes_against_scikit_learn(classes):
    sk = pytest.importorskip("sklearn.metrics")
    random = np.random.RandomState(classes)
    rows = 1500 if classes > 3 else 20_500
    truth = random.permutation(rows) % classes
    estimate = np.where(random.rand(rows) < 0.6, truth, random.randint(classes, size=rows))
    chances, weights = random.dirichlet(np.ones(classes), rows), random.rand(rows)
    pairs = [
        (metrics.mcc_vec(truth, estimate, case_weights=weights), sk.matthews_corrcoef(truth, estimate, sample_weight=weights)),
        (metrics.kap_vec(truth, estimate, weighting="linear"), sk.cohen_kappa_score(truth, estimate, weights="linear")),
        (metrics.f_meas_vec(truth, estimate, estimator="per_class"), sk.f1_score(truth, estimate, average=None)),
        (metrics.miss_rate_vec(truth, estimate), 1 - sk.recall_score(truth, estimate, average="macro")),
        (metrics.conf_mat(truth, estimate).table, sk.confusion_matrix(truth, estimate).T),
        (metrics.mn_log_loss_vec(truth, chances), sk.log_loss(truth, chances)),
        (metrics.mse_vec(weights, truth), sk.mean_squared_error(weights, truth)),
    ]  # fmt: skip
    if classes == 3:
        pairs.append(
            (
                metrics.roc_auc_vec(truth, chances),
                sk.roc_auc_score(truth, chances, multi_class="ovo"),
            )
        )
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs, rtol=1e-11)


@pytest.mark.parametrize("n", [2**14, 2**18 + 77])
def test_long_sums_are_exact_on_whole_numbers(n):
    truth = np.arange(n, dtype=np.float64)
    assert metrics.mae_vec(truth, np.zeros(n)) == (n - 1) / 2
    assert metrics.mse_vec(truth, np.zeros(n)) == (n - 1) * (2 * n - 1) / 6
    assert metrics.mase_vec(truth, truth + 6, m=3) == 2
