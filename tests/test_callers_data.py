"""A fit owns or guards what it reads later, and hands other columns back as they came."""

import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import broompy as bp
from broompy.frames.partitions import as_partitions
from broompy.frames.snapshots import snapshot
from broompy.frames.tables import as_frame, column, modelled_levels, with_modelled
from broompy.parallel import ROWS_WORTH_THREADS

SHARING = {
    "pandas": lambda arrays: pd.DataFrame(arrays, copy=False),
    "Arrow": pa.table,
    "Arrow dtypes": lambda arrays: pa.table(arrays).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": lambda arrays: pytest.importorskip("polars").DataFrame(arrays),
}


def arrays_of(rows):
    x, y = np.random.default_rng(0).normal(size=(2, rows))
    return {"x": x, "y": y, "firm": np.arange(rows) % (rows // 3) + 0.5}


@pytest.mark.parametrize("rows", [60, ROWS_WORTH_THREADS])
@pytest.mark.parametrize("share", SHARING.values(), ids=list(SHARING))
def test_edits_to_shared_arrays_never_change_a_fit(share, rows):
    arrays = arrays_of(rows)
    fit = bp.lm("y ~ x", share(arrays))
    expected = bp.lm("y ~ x", pd.DataFrame(arrays)).tidy(cluster=arrays["firm"])
    arrays["y"] *= 100
    arrays["x"][3] = 9
    assert_frame_equal(fit.tidy(cluster="firm"), expected)
    arrays["firm"][7] += 1
    if share is SHARING["Arrow dtypes"]:
        assert_frame_equal(fit.tidy(cluster="firm"), expected)
    else:
        with pytest.raises(ValueError, match="`firm` was changed"):
            fit.tidy(cluster="firm")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "edit", [np.ndarray.sort, lambda v: np.negative(v, out=v), lambda v: v.put(5000, np.nan)]
)
def test_an_edit_is_noticed_in_its_own_column_wherever_the_rows_go(edit, order):
    matrix = np.array(np.random.default_rng(1).normal(size=(2 * 4093, 4)), order=order)
    kept = snapshot(pd.DataFrame(matrix, columns=list("abcd"), copy=False), ["b"])
    before, saved = matrix.copy(), pickle.dumps(kept)
    edit(matrix[:, 2])
    assert_allclose(column(pickle.loads(saved), "c"), before[:, 2])
    for frame in [kept, kept.take([1, 0]), pickle.loads(pickle.dumps(kept)), snapshot(kept, "a")]:
        assert_allclose(column(frame, "d"), before[frame.index, 3])
        with pytest.raises(ValueError, match="`c` was changed"):
            column(frame, "c")
    with pytest.raises(ValueError, match="`c` was changed"):
        snapshot(kept, ["c"])


def test_a_snapshot_shows_in_neither_the_data_nor_the_results(trial):
    fit = bp.lm("y ~ x", trial)
    assert trial.attrs == fit.augment().attrs == fit.augment(data=trial).attrs == {}


ODD = {
    "id": pa.array([2**62 + 1, None, 3, 4, 2**62 + 3]),
    "unsigned": pa.array([2**64 - 1, None, 3, 4, 5], pa.uint64()),
    "lists": pa.array([[2**62 + 1, None], None, [], [1], [2]]),
    "tags": pa.array([["a", "b"], None, [], ["c"], ["d"]]),
    "struct": pa.array([{"a": 2**62 + 1, "b": "x"}, None, *[{"a": None, "b": "y"}] * 3]),
    "time": pa.array([1, None, 3, 4, 5], pa.time64("ns")),
    "bytes": pa.array([b"\xff", None, b"", b"a", b"b"]),
    "money": pa.array([Decimal("1.10"), None, *[Decimal(2)] * 3]),
    "nothing": pa.nulls(5),
}
TABLE = pa.table({"x": [1, 2, None, 5, 6.0], "y": [1, 3, 2, 7, 6.0], **ODD})


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_other_columns_come_back_unchanged(library):
    data = TABLE if library == "pyarrow" else pytest.importorskip(library).from_arrow(TABLE)
    back = bp.lm("y ~ x", data).augment(data=data).take([4, 3, 2, 1, 0])[::-1]
    for name, values in ODD.items():
        assert pa.array(back[name]).cast(values.type) == values, name


def test_other_columns_are_streamed_unchanged(tmp_path):
    ds.write_dataset(TABLE, tmp_path, format="parquet", max_rows_per_group=2)
    source = ds.dataset(tmp_path)
    fit = bp.lm("y ~ x", source)
    for stream in [fit.augment(data=source), fit.augment(newdata=source)]:
        assert stream.read_all().select(TABLE.column_names) == source.to_table()


def test_types_of_polars_and_duckdb_do_not_break_a_fit():
    pl, duckdb = pytest.importorskip("polars"), pytest.importorskip("duckdb")
    plain = TABLE.select(["x", "y"])
    in_polars = pl.from_arrow(plain).with_columns(
        wide=pl.lit(2**100, pl.Int128),
        pair=pl.lit("a b").str.split(" ").list.to_array(2),
        kinds=pl.lit("a b").str.split(" ").cast(pl.List(pl.Categorical)),
        things=pl.Series([object()] * 5, dtype=pl.Object),
    )
    in_duckdb = duckdb.from_arrow(plain).project(
        "*, uuid() a, map{'k': 1} b, union_value(n := 2) c, interval 1 month d, '101'::bit e, "
        "2::hugeint f, 'infinity'::date g, '10:00:00+02'::timetz h, 'infinity'::timestamp i"
    )
    for data in [in_polars, in_duckdb]:
        fit = bp.lm("y ~ x", data)
        assert_frame_equal(fit.tidy(), bp.lm("y ~ x", plain).tidy())
        assert list(fit.augment(data=data))[: len(data.columns)] == data.columns
    assert fit.augment(newdata=in_polars)["things"].tolist() == in_polars["things"].to_list()


def test_duckdb_intervals_are_durations():
    duckdb = pytest.importorskip("duckdb")
    data = duckdb.from_arrow(TABLE.select(["x", "y"])).project(
        "y, to_days(x::int) + to_hours(6) span, to_months(x::int) age"
    )
    assert bp.lm("y ~ span", data).model_matrix()["span"].tolist() == [1.25, 2.25, 5.25, 6.25]
    assert as_frame(data)["span"][0] == datetime.timedelta(hours=30)
    with pytest.raises(TypeError, match="`age` holds intervals in months"):
        bp.lm("y ~ age", data)


@pytest.mark.parametrize("convert", [pa.table, lambda frame: ds.dataset(pa.table(frame))])
def test_intervals_pass_through_arrow(trial, convert):
    data = trial[["y"]].assign(band=pd.cut(trial["x"], 3))
    assert_frame_equal(bp.lm("y ~ band", convert(data)).tidy(), bp.lm("y ~ band", data).tidy())


def test_intervals_and_periods_are_read_from_parquet(tmp_path):
    data = pd.DataFrame(
        {"band": pd.interval_range(0, 3), "month": pd.period_range("2024", periods=3, freq="M")}
    )
    data.to_parquet(tmp_path / "data")
    assert_frame_equal(as_partitions(ds.dataset(tmp_path)).peek(data, pd.DataFrame.copy), data)


def test_a_saved_index_is_a_column_if_it_has_a_name(trial, tmp_path):
    trial.set_index("a")[["y", "x"]].to_parquet(tmp_path / "named")
    assert_frame_equal(
        bp.lm("y ~ x + a", ds.dataset(tmp_path / "named")).tidy(), bp.lm("y ~ x + a", trial).tidy()
    )
    trial[["y", "x"]].set_axis(trial["k"].tolist()).to_parquet(tmp_path / "unnamed")
    source = ds.dataset(tmp_path / "unnamed")
    fit = bp.lm("y ~ .", source)
    assert list(fit.params.index) == ["(Intercept)", "x"]
    assert as_frame(fit.augment(data=source)).index.tolist() == trial["k"].tolist()


@pytest.mark.parametrize(
    "newdata", [{"x": 2, "a": "q"}, {"x": [2], "a": "q"}, pd.Series({"x": 2, "a": "q"})]
)
def test_new_rows_may_be_typed_in(trial, newdata):
    fit = bp.lm("y ~ x + a", trial)
    assert_allclose(fit.predict(newdata), fit.predict(pd.DataFrame({"x": [2], "a": ["q"]})))


def test_new_rows_that_make_no_table_are_refused(trial):
    with pytest.raises(ValueError, match="`x` has 2 and `a` has 1"):
        as_frame({"x": [1, 2], "a": ["q"]}, argument="newdata")
    with pytest.raises(TypeError, match="to_frame"):
        as_frame(trial["x"], argument="newdata")


def noted(frame):
    return with_modelled(frame.copy(), {"sex": "male"})


def test_the_modelled_level_travels_with_an_arrow_stream(trial, tmp_path):
    source = as_partitions(ds.dataset(pa.table(trial)))
    assert modelled_levels(as_frame(source.map(["y"], noted))) == {"sex": "male"}
    ds.write_dataset(source.map(["y"], noted), tmp_path, format="parquet")
    again = as_partitions(ds.dataset(tmp_path))
    assert modelled_levels(again.template) == again.peek(["y"], modelled_levels) == {"sex": "male"}


def test_the_modelled_level_travels_with_a_dask_frame(trial):
    frame = pytest.importorskip("dask.dataframe").from_pandas(trial, npartitions=3)
    mapped = as_partitions(frame).map(["y"], noted)
    again = as_partitions(mapped)
    assert modelled_levels(again.template) == again.peek(["y"], modelled_levels) == {"sex": "male"}
    assert modelled_levels(mapped.compute()) == {"sex": "male"}


@pytest.mark.parametrize("x", [[1.0, 2, 3, 4], [1, 2, 3, 4], [0.0, 1, 0, 1], list("abab")])
def test_dask_notices_values_that_change_partners_but_not_rows_that_move(x):
    dask, dd = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    first = pd.DataFrame({"x": x, "y": [0.0, 0, 2, 4]})
    versions = iter([first, first[::-1], first.assign(x=x[::-1])])
    with dask.config.set(scheduler="synchronous"):
        parts = as_partitions(
            dd.from_delayed([dask.delayed(lambda: next(versions))()], first[:0], verify_meta=False)
        )
        assert [parts.reduce(["x", "y"], len, max) for _ in range(2)] == [4, 4]
        with pytest.raises(bp.DataSourceError, match="the pairing of"):
            parts.reduce(["x", "y"], len, max)


def test_a_dict_of_new_rows_may_hold_a_matrix(trial):
    matrix = trial[["x", "z"]].to_numpy()
    fit = bp.lm("y ~ M", trial, env={"M": matrix})
    assert_allclose(fit.predict({"M": matrix[:3]}), fit.predict()[:3])


@pytest.mark.parametrize("width", [1, 200])
def test_augment_copies_other_columns_as_they_are(trial, width):
    days = pd.Series([datetime.datetime(2024, 1, 1)] * 60, trial.index, object)
    others = pd.DataFrame(np.ones((60, width)), trial.index)
    data = pd.concat([trial.assign(day=days), others, others[0]], axis=1).set_axis([2, 1] * 30)
    before, table = data.copy(), bp.lm("y ~ x", data).augment(data)
    assert_frame_equal(table.iloc[:, : data.shape[1]], data)
    table.iloc[:, table.columns.get_loc("x")] = 0.0
    assert_frame_equal(data, before)


def test_a_polars_series_of_objects_is_read_by_its_values():
    pl = pytest.importorskip("polars")
    labels, other = ["".join(v) for v in (["Y", "es"], ["N", "o"], ["N", "o"]) * 20], [0, 1] * 30
    ours = bp.chisq_test(pl.Series(labels, dtype=pl.Object), pl.Series(other))
    assert ours.p_value == bp.chisq_test(labels, other).p_value
    assert ours.tidy()["parameter"].item() == 1


@pytest.mark.parametrize("argument", ["data", "newdata"])
def test_rows_that_came_from_arrow_can_be_edited_and_the_table_stays(argument):
    arrays = arrays_of(30) | {"day": np.arange(30).astype("M8[s]"), "n": np.arange(30)}
    table = pa.table(arrays)
    rows = bp.lm("y ~ x", table).augment(**{argument: table})
    for name in arrays:
        rows.loc[1, name] = rows.loc[20, name]
        assert rows.loc[1, name] == rows.loc[20, name] and table[name][1] != table[name][20]
