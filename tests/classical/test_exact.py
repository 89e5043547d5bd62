"""The exact distributions and the counting behind them, against enumeration and SciPy."""

import itertools
import math
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from scipy import stats

import broompy as bp
from broompy.classical import exact, network

pytestmark = pytest.mark.filterwarnings("ignore::broompy.ApproximationWarning")


def assert_distribution(distribution, values):
    counts = Counter(values)
    for value in range(-1, distribution.top + 2):
        lower = sum(n for v, n in counts.items() if v <= value) / len(values)
        upper = sum(n for v, n in counts.items() if v >= value) / len(values)
        assert distribution.tails(value) == pytest.approx((lower, upper), rel=1e-12)


@pytest.mark.parametrize("n", [2, 3, 6, 7])
def test_distributions_match_enumeration(n):
    orders = list(itertools.permutations(range(n)))
    assert_distribution(
        exact.spearman(n), [sum((i - r) ** 2 for i, r in enumerate(o)) for o in orders]
    )
    signs = itertools.product([0, 1], repeat=n)
    assert_distribution(
        exact.signed_rank(n), [sum(i * s for i, s in enumerate(each, 1)) for each in signs]
    )
    assert_distribution(
        exact.rank_sum(4, n), [sum(c) - 6 for c in itertools.combinations(range(n + 4), 4)]
    )


@pytest.mark.parametrize(("m", "n"), [(50, 50), (50, 51), (49, 130), (50, 900)])
def test_rank_sums_in_doubles_match_exact_integers(m, n, monkeypatch):
    quick = exact.rank_sum(m, n).lower_half
    monkeypatch.setattr(exact, "_MOST_IN_DOUBLES", 0)
    np.testing.assert_allclose(quick, exact.rank_sum(m, n).lower_half, rtol=1e-10)


def test_kendalls_upper_tail_keeps_a_tiny_p_value():
    result = bp.cor_test(range(30), range(30), method="kendall", alternative="greater")
    assert result.p_value == pytest.approx(1 / math.factorial(30), rel=1e-10, abs=0)


@pytest.mark.parametrize("decimals", [1, 12])
def test_large_samples_match_scipy(decimals):
    x, y = np.random.default_rng(0).normal(size=(2, 70_000)).round(decimals)
    pairs = [
        (bp.t_test(x, y), stats.ttest_ind(x, y, equal_var=False)),
        (bp.cor_test(x, y), stats.pearsonr(x, y)),
        (bp.cor_test(x, y, method="kendall"), stats.kendalltau(x, y)),
        (bp.cor_test(x, y, method="spearman"), stats.spearmanr(x, y)),
        (bp.wilcox_test(x, y), stats.mannwhitneyu(x, y)),
        (bp.wilcox_test(x, y, paired=True), stats.wilcoxon(x, y, correction=True)),
        (bp.kruskal_test([x, y, x[:99]]), stats.kruskal(x, y, x[:99])),
    ]
    for ours, theirs in pairs:
        assert ours.p_value == pytest.approx(theirs.pvalue, rel=1e-8)


def tables_with(rows, columns):
    if len(rows) == 1:
        yield list(columns)
        return
    for row in itertools.product(*(range(min(total, rows[0]) + 1) for total in columns)):
        if sum(row) == rows[0]:
            left = [total - cell for total, cell in zip(columns, row, strict=True)]
            yield from ([*row, *rest] for rest in tables_with(rows[1:], left))


@pytest.mark.parametrize("seed", range(25))
def test_larger_fisher_tables_match_enumeration(seed, monkeypatch):
    monkeypatch.setattr(network, "_EDGES_AT_A_TIME", 7)
    random = np.random.default_rng(seed)
    table = random.poisson(1.3, [(2, 6), (3, 3), (3, 4), (4, 3), (5, 2)][seed % 5])
    margins = table.sum(axis=1).tolist(), table.sum(axis=0).tolist()
    costs = [math.prod(map(math.factorial, cells)) for cells in tables_with(*margins)]
    seen = math.prod(map(math.factorial, table.ravel().tolist()))
    expected = sum(1 / cost for cost in costs if cost >= seen) / sum(1 / cost for cost in costs)
    assert bp.fisher_test(table).p_value == pytest.approx(expected, rel=1e-10)


def test_an_extreme_odds_ratio_is_found_in_full():
    table = [[2000, 3], [2, 1900]]
    theirs, ours = stats.contingency.odds_ratio(table), bp.fisher_test(table)
    assert ours.estimate["odds ratio"] == pytest.approx(theirs.statistic, rel=1e-6)
    assert ours.conf_int == pytest.approx(tuple(theirs.confidence_interval()), rel=1e-6)


@pytest.mark.parametrize("test", [bp.fisher_test, bp.chisq_test])
def test_simulation_approaches_the_exact_p_value(test):
    # With equal margins and only two rows, both statistics order these tables alike.
    table = [[3, 1, 0], [0, 2, 3]]
    result = test(table, simulate_p_value=True, B=40_000, seed=1)
    assert result.p_value == pytest.approx(bp.fisher_test(table).p_value, abs=0.006)
    assert result.method.endswith("with simulated p-value\n\t (based on 40000 replicates)")
    assert result.p_value == test(table, simulate_p_value=True, B=40_000, seed=1).p_value


def test_simulated_goodness_of_fit_approaches_the_binomial():
    result = bp.chisq_test([7, 13], simulate_p_value=True, B=40_000, seed=1)
    assert result.p_value == pytest.approx(bp.binom_test(7, 20).p_value, abs=0.008)
    assert math.isnan(result.parameter)


@pytest.mark.parametrize("shape", [(2, 400), (5, 5), (55, 80), (300, 300)])
def test_a_hopeless_table_is_refused_in_little_memory(shape):
    table = np.random.default_rng(0).poisson(
        max(400 / math.prod(shape), 0.05) + (shape[0] < 9), shape
    )
    tracemalloc.start()
    with pytest.raises(ValueError, match="simulate_p_value"):
        bp.fisher_test(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6
    assert 0 < bp.fisher_test(table, simulate_p_value=True, B=20, seed=1).p_value <= 1


def test_workspace_bounds_the_work_and_not_the_answer():
    table = [[1, 3, 10, 6], [2, 3, 10, 7], [1, 6, 14, 12], [0, 1, 9, 11]]
    with pytest.raises(ValueError, match="workspace"):
        bp.fisher_test(table, workspace=100)
    assert bp.fisher_test(table, workspace=2e7).p_value == bp.fisher_test(table).p_value


def test_simulation_allows_empty_rows_and_columns():
    table = [[3, 0, 1, 0], [0, 0, 0, 0], [0, 0, 2, 3]]
    result = bp.fisher_test(np.array(table), simulate_p_value=True, B=20_000, seed=2)
    assert result.p_value == pytest.approx(bp.fisher_test(table).p_value, abs=0.008)


def test_work_past_the_limits_is_refused():
    with pytest.raises(ValueError, match="simulate_p_value"):
        bp.fisher_test(np.full((8, 8), 40))
    with pytest.raises(ValueError, match="exact=False"):
        bp.wilcox_test(np.arange(1.0, 2000), exact=True)
    with pytest.raises(ValueError, match="exact=False"):
        bp.wilcox_test(np.arange(900) + 0.5, np.arange(900), exact=True)
