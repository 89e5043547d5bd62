"""Datasets and Dask frames give the answers of the same rows in memory."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from broompy import metrics
from tests.metrics.catalogue import CLASSES, FAIRNESS, METRICS, assert_same, predictions

pytestmark = pytest.mark.filterwarnings("ignore::broompy.conditions.UndefinedMetricWarning")

IN_MEMORY_ONLY = {"mase", "rpiq", "gini_coef", "roc_auc", "roc_aunu", "roc_aunp", "pr_auc", "average_precision", "gain_capture"}  # fmt: skip
STREAMED = [metric for metric in METRICS if metric.name not in IN_MEMORY_ONLY]
FOR_NUMBERS = metrics.metric_set(
    *(m for m in STREAMED if m.kind == "numeric"),
    metrics.metric_tweak("mase", metrics.mase, mae_train=2),
)
FOR_CLASSES = metrics.metric_set(*(m for m in STREAMED if m.kind != "numeric"), *FAIRNESS)
CALLS = [
    lambda data: FOR_NUMBERS(data, "count", "guess", case_weights="w"),
    lambda data: FOR_CLASSES(data, "grade", CLASSES, estimate="graded", case_weights="w"),
    lambda data: FOR_CLASSES(data, "won", "chance", estimate="called", event="yes"),
    lambda data: metrics.metrics(data, "count", "guess", na_rm=False),
]


def pieces(seed):
    """Sorted by a text class, so that pieces lack classes. One is empty and one all missing."""
    data = predictions(seed=seed).astype({"won": "string", "called": "string", "g": "string"})
    data = data.sort_values("won", ignore_index=True)
    data.loc[:4, ["guess", "called", "graded"]] = None
    data.loc[10:14, "g"] = None
    cuts = [0, 0, 5, *sorted(np.random.RandomState(seed).randint(5, len(data), 3)), len(data)]
    return data, [data.iloc[start:stop] for start, stop in itertools.pairwise(cuts)]


def as_dask(parts):
    dask, dd = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    return dd.from_delayed([dask.delayed(part) for part in parts], meta=parts[0])


def assert_same_everywhere(source, data, calls=CALLS):
    for call in calls:
        pd.testing.assert_frame_equal(call(source), call(data), rtol=1e-10, check_dtype=False)


@pytest.mark.parametrize("seed", range(3))
def test_parquet(seed, tmp_path):
    data, parts = pieces(seed)
    for number, part in enumerate(parts):
        pq.write_table(
            pa.Table.from_pandas(part, preserve_index=False), tmp_path / f"{number}.parquet"
        )
    dataset = ds.dataset(tmp_path)
    assert_same_everywhere(dataset, data)
    assert_same(*(metrics.conf_mat(d, "won", "called").table for d in (dataset, data)))


@pytest.mark.parametrize(
    ("by", "dropna"), [(None, True), ("g", True), (["g", "w"], False), ("graded", False)]
)
def test_dask(by, dropna):
    data, parts = pieces(1)
    frame = as_dask(parts)
    if by:
        frame, data = (d.groupby(by, dropna=dropna, observed=True) for d in (frame, data))
    assert_same_everywhere(frame, data)


def test_grouped_conf_mat_on_dask():
    data, parts = pieces(2)
    tables = [metrics.conf_mat(d.groupby("g"), "won", "called") for d in (as_dask(parts), data)]
    for ours, expected in zip(*(table["conf_mat"] for table in tables), strict=True):
        assert_same(ours.table, expected.table)


def test_a_cluster_of_processes():
    distributed = pytest.importorskip("distributed")
    data, parts = pieces(0)
    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        assert_same_everywhere(as_dask(parts).groupby("g"), data.groupby("g"), CALLS[:2])


@pytest.mark.parametrize("name", [*sorted(IN_MEMORY_ONLY), "roc_curve"])
def test_the_others_need_memory(name):
    with pytest.raises(TypeError, match=f"`{name}`, the columns must be in memory"):
        getattr(metrics, name)(ds.dataset(pa.table(predictions())), "w", "chance")


def test_mistakes_on_a_dataset():
    dataset = ds.dataset(pa.table(predictions()))
    with pytest.raises(ValueError, match="Did you mean `guess`"):
        metrics.rmse(dataset, "count", "gues")
    with pytest.raises(TypeError, match="by its name"):
        metrics.rmse(dataset, "count", np.zeros(120))
    with pytest.raises(ValueError, match="must hold classes"):
        metrics.accuracy(dataset, "won", "chance")
