"""The same data gives the same fit however it is stored, and neither side can edit the other."""

import datetime
import io
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import broompy as bp
from broompy.parallel import ROWS_WORTH_THREADS
from tests.oracle.data import trial as make_trial

FORMULA = "y ~ x * a + v + log(k) + factor(k > 2) + gappy"


def stored(dtype):
    return lambda values: pd.Series(pd.array(values, dtype=dtype))


def in_arrow(arrow_type):
    return lambda values: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values, arrow_type)))


def as_objects(convert=lambda value: value, missing=None):
    return lambda values: pd.Series(
        [missing if v is None else convert(v) for v in values], dtype=object
    )


def assert_same_fit(data, reference, formula):
    ours, expected = bp.lm(formula, data), bp.lm(formula, reference)
    assert_frame_equal(ours.tidy(), expected.tidy(), rtol=1e-9)
    assert_allclose(ours.predict(reference), expected.predict(reference))
    assert_allclose(expected.predict(data), expected.predict(reference))
    assert_allclose(expected.augment(data=data)[".hat"], ours.augment(data=data)[".hat"])


def check_storage(trial, values, store, reference, formula):
    values = [None, *values[1:]]
    assert_same_fit(trial.assign(u=store(values)), trial.assign(u=reference(values)), formula)


NUMBERS = {
    **{
        dtype: stored(dtype)
        for dtype in ["Int8", "UInt64", "Float32", "Float64", "float16", "Sparse[float64]"]
    },
    **{str(t): in_arrow(t) for t in [pa.int16(), pa.float32(), pa.float64(), pa.decimal128(9, 2)]},
    "arrow NaN": lambda values: in_arrow(pa.float64())([np.nan, *values[1:]]),
    "objects": as_objects(),
    "objects with NA": as_objects(float, pd.NA),
    "objects with NaT": as_objects(np.int32, pd.NaT),
    "Decimal": as_objects(Decimal, Decimal("NaN")),
    "Fraction": as_objects(Fraction),
    "Decimal and float": as_objects(lambda value: Decimal(value) if value % 2 else float(value)),
}


@pytest.mark.parametrize("formula", ["y ~ u + I(u^5) + I(u > 2)", "y ~ factor(u)"])
@pytest.mark.parametrize("store", NUMBERS.values(), ids=list(NUMBERS))
def test_numbers(trial, store, formula):
    check_storage(trial, trial["k"].tolist(), store, stored("float64"), formula)


TEXT = {
    **{dtype: stored(dtype) for dtype in ["string[python]", "string[pyarrow]", "category"]},
    **{str(t): in_arrow(t) for t in [pa.string(), pa.large_string()]},
    "inferred": pd.Series,
    "dictionary": lambda values: pd.Series(
        pd.arrays.ArrowExtensionArray(pa.array(pd.Categorical(values)))
    ),
    "unused levels": stored(pd.CategoricalDtype(["first", "p", "q", "between", "r"])),
    "objects with NA": as_objects(missing=pd.NA),
    "objects with NaN": as_objects(missing=np.nan),
}


@pytest.mark.parametrize("formula", ["y ~ u * x", "y ~ I(u == 'q')"])
@pytest.mark.parametrize("store", TEXT.values(), ids=list(TEXT))
def test_text(trial, store, formula):
    check_storage(trial, trial["a"].tolist(), store, as_objects(), formula)


@pytest.mark.parametrize("formula", ["y ~ u", "u ~ x", "y ~ I(!u | x > 2)"])
@pytest.mark.parametrize("store", [in_arrow(pa.bool_()), as_objects(), as_objects(np.bool_, pd.NA)])
def test_logicals(trial, store, formula):
    check_storage(trial, trial["v"].tolist(), store, stored("boolean"), formula)


DATES = {
    **{unit: stored(f"datetime64[{unit}]") for unit in ["s", "ms", "us", "ns"]},
    **{
        str(t): in_arrow(t)
        for t in [pa.date32(), pa.date64(), pa.timestamp("us"), pa.timestamp("s", "Asia/Tokyo")]
    },
    "Tokyo": lambda values: pd.Series(pd.to_datetime(values, utc=True).tz_convert("Asia/Tokyo")),
    "datetime objects": as_objects(),
    "date objects": as_objects(datetime.datetime.date, pd.NaT),
    "periods": stored("period[D]"),
}


@pytest.mark.parametrize("store", DATES.values(), ids=list(DATES))
def test_dates_are_days_since_1970(trial, store):
    days = 19_000 + trial["count"]
    dates = [datetime.datetime(1970, 1, 1) + datetime.timedelta(day) for day in days]
    fit = bp.lm("y ~ u", trial.assign(u=store([None, *dates[1:]])))
    assert fit.model_matrix()["u"].tolist() == days[1:].tolist()


@pytest.mark.parametrize(
    "store", [as_objects(), in_arrow(pa.date32()), lambda v: np.array(v, "datetime64[s]")]
)
def test_dates_beyond_the_reach_of_nanoseconds(store):
    dates = [datetime.date(1500, 1, 1), datetime.date(1970, 1, 2), datetime.date(9999, 12, 31)]
    fit = bp.lm("y ~ u", pd.DataFrame({"y": [1, 3, 2], "u": store(dates)}))
    assert fit.model_matrix()["u"].tolist() == [-171_664, 1, 2_932_896]


@pytest.mark.parametrize(
    "store", [stored("timedelta64[s]"), in_arrow(pa.duration("ms")), as_objects()]
)
def test_durations_are_days(trial, store):
    spans = [datetime.timedelta(hours=6 * k) for k in trial["k"]]
    assert_allclose(
        bp.lm("y ~ u", trial.assign(u=store(spans))).model_matrix()["u"], trial["k"] / 4
    )


@pytest.mark.parametrize("arrow", [False, True])
def test_a_date_in_quotes_is_read_in_the_columns_time_zone(trial, arrow):
    times = pd.Series(pd.date_range("2024-01-01", periods=60, freq="h", tz="Asia/Tokyo"))
    times = times.astype(pd.ArrowDtype(pa.timestamp("us", "Asia/Tokyo"))) if arrow else times
    fit = bp.lm("y ~ I(u >= '2024-01-02')", trial.assign(u=times))
    assert fit.model_matrix().iloc[:, 1].tolist() == [0] * 24 + [1] * 36


def test_levels_are_spelt_as_they_were_typed(trial):
    data = trial.assign(
        u=(trial["k"] / 10).astype("float32"), t=pd.date_range("2024", periods=60, freq="h")
    )
    terms = bp.lm("y ~ factor(u) + factor(as.Date(t))", data).params.index
    assert terms[[1, -1]].tolist() == ["factor(u)0.2", "factor(as.Date(t))2024-01-03"]


@pytest.mark.parametrize(
    ("cells", "message"), [([[1]] * 60, "lists"), (np.arange(60) * 1j, "complex")]
)
def test_cells_that_are_no_value_are_refused(trial, cells, message):
    with pytest.raises(TypeError, match=f"`u` holds {message}"):
        bp.lm("y ~ u", trial.assign(u=cells))


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([0, 1, 2] * 20),
        pd.Index([None, "a"] * 30),
        pd.RangeIndex(59, -1, -1),
        pd.date_range("2020", periods=60, name="x"),
        pd.MultiIndex.from_arrays([[1, 2] * 30, ["a", "b", "c"] * 20], names=["one", "two"]),
    ],
    ids=["duplicates", "missing", "reversed", "named like a column", "MultiIndex"],
)
def test_rows_are_matched_by_position_and_keep_their_labels(trial, index):
    data, kept = trial.set_axis(index), trial["gappy"].notna().to_numpy()
    ours, plain = bp.lm(FORMULA, data, weights=data["w"]), bp.lm(FORMULA, trial, weights=trial["w"])
    assert_frame_equal(ours.augment(), plain.augment().set_axis(index[kept]))
    assert_frame_equal(ours.augment(data=data), plain.augment(data=trial).set_axis(index))
    assert_frame_equal(ours.augment(newdata=data), plain.augment(newdata=trial).set_axis(index))


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, -2)])
@pytest.mark.parametrize("order", "CF")
def test_columns_that_are_views_of_a_read_only_matrix(trial, order, rows):
    names = ["y", "x", "z", "gappy"]
    matrix = np.array(trial[names], order=order)
    matrix.flags.writeable = False
    views = pd.DataFrame(matrix[rows], columns=names, copy=False)
    assert_same_fit(
        views, pd.DataFrame({name: views[name].tolist() for name in names}), "y ~ x * z + gappy"
    )


def test_columns_outside_the_formula_may_be_anything(trial):
    odd = pd.concat([trial, trial["z"]], axis=1).assign(lists=[[1]] * 60)
    odd[0] = 1j
    assert_same_fit(odd, trial, FORMULA)


def to_polars(table):
    return pytest.importorskip("polars").from_arrow(table)


def to_duckdb(table):
    return pytest.importorskip("duckdb").from_arrow(table)


def in_chunks(table):
    return pa.concat_tables([table[:7], table[7:7], table[7:]])


@pytest.mark.parametrize(
    "convert", [lambda table: table, in_chunks, lambda t: t.to_batches()[0], to_polars, to_duckdb]
)
def test_arrow_tables_as_data_newdata_and_for_metrics(trial, convert):
    frame = trial.drop(columns="o").assign(
        day=pd.date_range("2020", periods=60).date, a=trial["a"].mask(trial.index == 5)
    )
    table = convert(pa.Table.from_pandas(frame.drop(columns="b")).combine_chunks())
    assert_same_fit(table, frame, f"{FORMULA} + day")
    fit = bp.lm(FORMULA, frame)
    assert_allclose(fit.augment(newdata=table)[".resid"], fit.augment(newdata=frame)[".resid"])
    assert_frame_equal(bp.metrics.rmse(table, "y", "gappy"), bp.metrics.rmse(frame, "y", "gappy"))


def test_arrow_dictionaries_keep_their_order(trial):
    assert_same_fit(pa.Table.from_pandas(trial), trial, "y ~ b + o")


def test_polars_enums_have_an_order_and_categoricals_do_not(trial):
    pl = pytest.importorskip("polars")
    data = pl.from_pandas(trial[["y", "a", "g"]]).cast(
        {"a": pl.Categorical, "g": pl.Enum(["g3", "g1", "g2"])}
    )
    assert bp.lm("y ~ a + g", data).params.index[1:].tolist() == ["aq", "ar", "gg1", "gg2"]
    with pytest.raises(TypeError, match="collect"):
        bp.lm("y ~ a", data.lazy())


@pytest.mark.parametrize(
    "options", [{}, {"dtype_backend": "numpy_nullable"}, {"dtype_backend": "pyarrow"}]
)
def test_every_way_to_read_a_csv(trial, options):
    assert_same_fit(pd.read_csv(io.StringIO(trial.to_csv()), **options), trial, FORMULA)


def results(fit, newdata):
    tables = [
        fit.tidy(),
        fit.glance(),
        fit.augment(),
        fit.augment(newdata=newdata),
        fit.model_matrix(),
    ]
    return [*tables, fit.conf_int(), fit.cov_params(), fit.params, fit.resid, fit.fittedvalues]


def overwrite(table):
    """Edit in place, where an edit that replaced a column would prove nothing."""
    if isinstance(table, pd.Series):
        table.iloc[:] = table.iloc[-1]
        return
    for position in range(table.shape[1]):
        table.iloc[: len(table) // 2 + 1, position] = table.iloc[-1, position]
    table.index.name = table.columns.name = "edited"


@pytest.fixture(params=[60, ROWS_WORTH_THREADS], ids=["small", "long"])
def data(request):
    return make_trial(request.param)[["y", "x", "k", "a", "b", "v", "w", "gappy"]].copy()


@pytest.mark.parametrize("formula", ["y ~ x + a + b + v", "y ~ I(x) + factor(b) + gappy"])
def test_neither_side_can_edit_the_other(data, formula):
    original, weights = data.copy(), data["w"].to_numpy().copy()
    fit = bp.lm(formula, data, weights=weights)
    expected = pickle.loads(pickle.dumps(results(fit, original[:9])))
    for table in [*results(fit, data), fit.augment(data=data)]:
        overwrite(table)
    assert_frame_equal(data, original)
    overwrite(data)
    weights[:30] = 7
    for ours, before in zip(results(fit, original[:9]), expected, strict=True):
        assert_frame_equal(pd.DataFrame(ours), pd.DataFrame(before), check_exact=True)


def test_edits_to_the_array_under_a_frame_do_not_reach_the_fit(trial):
    matrix = np.array(trial[["y", "x"]])
    fit = bp.lm("y ~ x", pd.DataFrame(matrix, columns=["y", "x"]))
    matrix[:] = 0
    assert_frame_equal(fit.augment(), bp.lm("y ~ x", trial).augment())


def test_a_pickled_fit_gives_every_result(trial):
    fit = bp.lm(
        "y ~ cbrt(x) + a + o", trial, weights="w", contrasts={"a": "sum"}, env={"cbrt": np.cbrt}
    )
    for ours, before in zip(
        results(pickle.loads(pickle.dumps(fit)), trial), results(fit, trial), strict=True
    ):
        assert_frame_equal(pd.DataFrame(ours), pd.DataFrame(before))
