"""Different routes to a metric give the same number."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from broompy import metrics
from broompy.metrics.engine import accumulation, ranking
from broompy.metrics.engine.scored_rows import ScoredRows
from tests.metrics.catalogue import (
    CLASSES,
    CURVES,
    FAIRNESS,
    METRICS,
    assert_same,
    calls,
    label,
    predictions,
)

pytestmark = pytest.mark.filterwarnings("ignore::broompy.conditions.UndefinedMetricWarning")


def each(chosen):
    return pytest.mark.parametrize(("metric", "columns"), calls(chosen), ids=label)


# yardstick gives these reliability weights, interpolated quantiles or an unweighted baseline.
NOT_FREQUENCIES = [metrics.ccc, metrics.rpd, metrics.rpiq, metrics.mase]


@each([m for m in [*METRICS, *FAIRNESS, *CURVES[:2]] if m not in NOT_FREQUENCIES])
def test_integer_weights_equal_repeated_rows(metric, columns):
    options = (
        {"estimator": "hand_till"} if (metric, columns[0]) == (metrics.roc_auc, "grade") else {}
    )
    for seed in range(2):
        data = predictions(seed=seed)
        weighted = metric(data, *columns, case_weights="w", **options)
        assert_same(weighted, metric(data.loc[data.index.repeat(data["w"])], *columns))


@each([*METRICS, *FAIRNESS, *CURVES])
def test_grouped_equals_a_loop(metric, columns):
    data = predictions()
    data.loc[:1, "g"] = ["alone", None]
    # One group's weights dwarf the others', and one group has no complete row.
    data["w"] = np.where(data["g"] == "a", 1e15, 0.1) * data["w"]
    data.loc[data["g"] == "b", ["guess", "won", "grade"]] = np.nan
    for options in [{}, {"case_weights": "w"}]:
        parts = {key: metric(part, *columns, **options) for key, part in data.groupby("g")}
        looped = pd.concat(parts, names=["g"]).reset_index(level=0).reset_index(drop=True)
        assert_same(metric(data.groupby("g"), *columns, **options), looped)


@each([*METRICS, *FAIRNESS, *CURVES])
def test_the_ways_for_large_data_change_nothing(metric, columns, monkeypatch):
    data = predictions()
    inputs = [(data, {}), (data.groupby("g"), {"case_weights": "w"})]
    expected = [metric(given, *columns, **options) for given, options in inputs]
    monkeypatch.setattr(accumulation, "BLOCK_ROWS", 9)
    monkeypatch.setattr(accumulation, "THREADED_ROWS", 50)
    for (given, options), table in zip(inputs, expected, strict=True):
        assert_same(metric(given, *columns, **options), table)


@each(METRICS)
def test_every_form_of_the_call_agrees(metric, columns):
    data = predictions()
    before, (truth, estimate) = data.copy(), columns
    expected = metric(data, truth, estimate)
    assert not np.isnan(expected[".estimate"].item())
    assert_same(metric(data[truth], data[estimate]), expected)
    bare = data[estimate] if estimate == CLASSES else data[estimate].to_numpy()
    assert_same(metric(truth=data[truth], estimate=bare), expected)
    assert_same(metric(pa.table(data), truth=truth, estimate=estimate), expected)
    assert_same(metric(data.convert_dtypes(), truth, estimate), expected)
    assert_same(pickle.loads(pickle.dumps(metric))(data, truth, estimate), expected)
    vector = getattr(metrics, f"{metric.name}_vec")
    assert vector(data[truth], data[estimate]) == expected[".estimate"].item()
    assert np.isnan(vector(data[truth], data[estimate], na_rm=False))
    pd.testing.assert_frame_equal(data, before)


@each([*METRICS, *FAIRNESS])
def test_no_rows_give_nan_and_no_groups_no_rows(metric, columns):
    data = predictions().iloc[:0]
    assert metric(data, *columns)[".estimate"].isna().tolist() == [True]
    assert metric(data.groupby("g"), *columns).empty


@pytest.mark.parametrize("library", ["polars", "duckdb", "arrow dtypes", "stream"])
def test_other_libraries_tables(library):
    data = predictions().astype({"won": object, "called": object})
    scorer = metrics.metric_set(metrics.f_meas, metrics.roc_auc)
    arrow = pa.table(data)
    convert = {
        "arrow dtypes": lambda: arrow.to_pandas(types_mapper=pd.ArrowDtype),
        "stream": arrow.to_reader,
    }.get(library, lambda: pytest.importorskip(library).from_arrow(arrow))
    for call in [
        lambda d: metrics.metrics(d, "count", "guess"),
        lambda d: scorer(d, "won", "chance", estimate="called", event="no"),
        lambda d: scorer(d, "grade", CLASSES, estimate="graded", case_weights="w"),
    ]:
        assert_same(call(convert()), call(data))


@pytest.mark.parametrize("dtype", [bool, "boolean", "int8", "uint64", "Int64", "float32", object, "bool[pyarrow]"])  # fmt: skip
def test_every_dtype_of_zeros_and_ones(dtype):
    truth, estimate = pd.Series([True, True, True, False]), pd.Series([True, False, False, False])
    assert metrics.recall_vec(truth.astype(dtype), estimate) == pytest.approx(1 / 3)
    assert metrics.recall_vec(truth, estimate.astype(dtype)) == pytest.approx(1 / 3)


@pytest.mark.parametrize("labels", [[-1, 1, 5], [100, 227, 228], [-128, 0, 127], [0, 10**12, 7]])
def test_labels_of_any_size(labels):
    truth, estimate = np.take(labels, [0, 0, 1, 2, 2]), np.take(labels, [0, 1, 1, 2, 0])
    recalls = metrics.recall_vec([*truth, np.nan], [*estimate, labels[0]], estimator="per_class")
    assert recalls.to_dict() == dict(zip(labels, [0.5, 1, 0.5], strict=True))


@pytest.mark.parametrize("seed", range(5))
def test_packed_sorting_is_exact_and_stable(seed):
    random = np.random.RandomState(seed)
    close = 1 + random.randint(50, size=3000) * 2.0**-52
    awkward = random.choice([0.0, -0.0, np.inf, -np.inf, 1e-310, -1e300], 500)
    values = random.permutation(np.concatenate([close, awkward, random.normal(size=500)]))
    groups = random.randint(10**seed, size=len(values))
    order, ordered = ranking.falling_order(
        values, ScoredRows(values, groups=groups, n_groups=10**seed)
    )
    np.testing.assert_array_equal(order, np.lexsort([-values, groups]))
    np.testing.assert_array_equal(ordered, values[order])


@pytest.mark.parametrize(
    "name", ["rmse", "mae", "rsq", "rsq_trad", "ccc", "rpd", "iic", "gini_coef"]
)
def test_values_far_from_zero_lose_nothing(name, monkeypatch):
    monkeypatch.setattr(accumulation, "BLOCK_ROWS", 16)
    data, metric = predictions(), getattr(metrics, name)
    far = data.assign(count=data["count"] + 2.0**45, guess=data["guess"] + 2.0**45)
    assert_same(metric(far, "count", "guess"), metric(data, "count", "guess"))
    assert_same(
        metric(far.groupby("g"), "count", "guess"), metric(data.groupby("g"), "count", "guess")
    )


def test_a_constant_stays_constant_across_blocks(monkeypatch):
    monkeypatch.setattr(accumulation, "BLOCK_ROWS", 16)
    assert np.isnan(
        metrics.rsq_vec(np.arange(99), np.full(99, 0.1), case_weights=np.arange(99) / 7)
    )
