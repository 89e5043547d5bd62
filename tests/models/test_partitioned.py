"""Parquet and Dask give the in-memory answer, however the rows are split."""

import itertools
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import broompy as bp
from broompy.frames.partitions import in_arrow
from tests.oracle import data

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")

pytestmark = pytest.mark.filterwarnings("ignore::broompy.BroompyWarning")

# Sorted, so that partitions lack levels, and with a run of rows that are all incomplete.
FRAME = data.trial(150).sort_values(["a", "k"], ignore_index=True)
FRAME.loc[20:39, ["x", "g"]] = None
MODELS = [
    lambda d: bp.lm("y ~ x * a + gappy + v", d),
    lambda d: bp.lm("y ~ scale(x) + poly(z, 3) + o + factor(k)", d, weights="w"),
    lambda d: bp.lm("y ~ ns(z, knots = 2) + cut(x, 3) + relevel(factor(g), 'g2') + I(x + 1e6)", d),
    lambda d: bp.glm("b ~ x + a", d, family="binomial"),
    lambda d: bp.glm("count ~ x + offset(log(z))", d, family="quasipoisson"),
]
CUTS = st.lists(st.sampled_from([0, 1, 20, 40, 41, 77, 110, 150]), max_size=4)


def pieces(cuts, frame=FRAME):
    return [frame.iloc[a:b] for a, b in itertools.pairwise([0, *sorted(cuts), len(frame)])]


def parquet(parts, folder):
    for number, part in enumerate(parts):
        pq.write_table(
            pa.Table.from_pandas(part, preserve_index=False), Path(folder, f"{number}.parquet")
        )
    return ds.dataset(folder)


def in_dask(parts):
    return dd.from_delayed([dask.delayed(part) for part in parts], meta=parts[0].iloc[:0])


def assert_same(ours, theirs):
    ours, theirs = (
        t.reset_index(drop=True).convert_dtypes(convert_integer=False) for t in (ours, theirs)
    )
    pd.testing.assert_frame_equal(
        ours, theirs, rtol=1e-8, atol=1e-10, check_dtype=False, check_categorical=False
    )


def assert_same_fit(fit, expected, collect):
    assert_same(fit.tidy(), expected.tidy())
    assert_same(fit.glance(), expected.glance())
    assert_same(collect(fit.augment(se_fit=True)), expected.augment(se_fit=True))


@settings(max_examples=25)
@given(st.sampled_from(MODELS), CUTS)
def test_parquet_equals_memory(model, cuts):
    with tempfile.TemporaryDirectory() as folder:
        assert_same_fit(
            model(parquet(pieces(cuts), folder)), model(FRAME), lambda r: r.read_pandas()
        )


@settings(max_examples=15)
@given(st.sampled_from(MODELS), CUTS)
def test_dask_equals_memory(model, cuts):
    assert_same_fit(model(in_dask(pieces(cuts))), model(FRAME), lambda lazy: lazy.compute())


@pytest.mark.parametrize("model", [MODELS[0], MODELS[1], MODELS[4]])
def test_groups_spread_over_partitions(model):
    fits, expected = model(in_dask(pieces([20, 40, 99])).groupby("g")), model(FRAME.groupby("g"))
    assert_same_fit(fits, expected, lambda lazy: lazy.compute())
    assert_same(fits["g2"].glance(), expected["g2"].glance())


def test_profile_intervals_and_printing(tmp_path):
    fit, expected = MODELS[3](parquet(pieces([70]), tmp_path)), MODELS[3](FRAME)
    assert_same(fit.conf_int(), expected.conf_int())
    assert repr(fit) == repr(expected)
    assert fit.summary() == expected.summary()


def test_augment_can_be_written_and_predicts(tmp_path):
    (tmp_path / "in").mkdir()
    source = parquet(pieces([20, 40]), tmp_path / "in")
    fit, expected = MODELS[0](source), MODELS[0](FRAME)
    ds.write_dataset(fit.augment(source), tmp_path / "out", format="parquet", preserve_order=True)
    assert_same(pd.read_parquet(tmp_path / "out"), expected.augment(FRAME))
    assert_same(expected.augment(newdata=source).read_pandas(), fit.augment(newdata=FRAME))


def test_only_the_formulas_columns_are_read(tmp_path):
    source = parquet([FRAME, FRAME.assign(z="not read")], tmp_path)
    assert bp.lm("y ~ k", source).nobs == 300


def test_partition_columns_and_filters(tmp_path):
    FRAME.to_parquet(tmp_path, partition_cols=["a"])
    source = ds.dataset(tmp_path, partitioning="hive").filter(ds.field("k") > 1)
    assert_same(bp.lm("y ~ a + z", source).tidy(), bp.lm("y ~ a + z", FRAME[FRAME.k > 1]).tidy())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ ns(x, df = 3)", {}, "knots = c"),
        ("y ~ I(z > median(z))", {}, "Quantiles"),
        ("y ~ centred(z)", {"env": {"centred": lambda z: z - z.mean()}}, "depends on other rows"),
        ("y ~ z", {"weights": np.ones(150)}, "column name"),
    ],
)
def test_what_cannot_be_exact_is_refused(tmp_path, formula, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bp.lm(formula, parquet(pieces([70]), tmp_path), **options)


@pytest.mark.parametrize("read", [ds.dataset, dd.read_parquet])
class TestFaults:
    @pytest.mark.parametrize(
        "damage", [lambda b: b[: len(b) // 2], lambda b: b[:4] + bytes(400) + b[404:]]
    )
    def test_corrupt_file(self, tmp_path, read, damage):
        parquet(pieces([50, 100]), tmp_path)
        (tmp_path / "1.parquet").write_bytes(damage((tmp_path / "1.parquet").read_bytes()))
        with pytest.raises(bp.DataSourceError, match="corrupt"):
            bp.lm("y ~ z", read(tmp_path))

    @pytest.mark.parametrize(
        "change", [lambda d: d.drop(columns="z"), lambda d: d.assign(z="text")]
    )
    def test_differing_schema(self, tmp_path, read, change):
        parquet([FRAME, change(FRAME), FRAME], tmp_path)
        with pytest.raises(bp.DataSourceError, match="schema"):
            bp.lm("y ~ z", read(tmp_path))

    def test_data_that_changes_between_passes(self, tmp_path, read):
        parquet(pieces([70]), tmp_path)
        fit = bp.glm("count ~ z", read(tmp_path), family="poisson")
        parquet(pieces([70], FRAME.assign(z=FRAME.z[::-1].to_numpy())), tmp_path)
        with pytest.raises(bp.DataSourceError, match="changed between passes"):
            fit.tidy(conf_int=True)

    def test_data_that_changes_before_augment(self, tmp_path, read):
        parquet(pieces([70]), tmp_path)
        fit = bp.lm("y ~ z", read(tmp_path))
        parquet(pieces([70], FRAME.assign(z=FRAME.z + 1)), tmp_path)
        with pytest.raises(bp.DataSourceError, match="changed between passes"):
            augmented = fit.augment()
            augmented.read_all() if read is ds.dataset else augmented.compute()


def test_a_cluster_of_processes_that_loses_a_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    parquet(pieces([20, 40, 99]), tmp_path)
    marker = tmp_path / "_killed"

    def die_once(part):
        if len(part) == 59 and not marker.exists():
            marker.touch()
            os._exit(1)
        return part

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster):
        frame = dd.read_parquet(tmp_path)
        frame = frame.map_partitions(die_once, meta=frame._meta)
        for model in MODELS[1], MODELS[3]:
            assert_same_fit(model(frame), model(FRAME), lambda lazy: lazy.compute())
    assert marker.exists()


@pytest.mark.parametrize("cuts", [[], [75]])
def test_a_level_with_no_complete_row_is_dropped(tmp_path, cuts):
    frame = data.trial(150).assign(x=lambda d: d.x.mask(d.a == "p"))
    assert_same(
        bp.lm("y ~ x + a", parquet(pieces(cuts, frame), tmp_path)).tidy(),
        bp.lm("y ~ x + a", frame).tidy(),
    )


@pytest.mark.parametrize("read", [ds.dataset, dd.read_parquet])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "odd", [lambda d: d.assign(a=None), lambda d: d.head(0).astype({"a": object})]
)
def test_a_file_with_no_text_values_changes_nothing(tmp_path, read, order, odd):
    parquet([FRAME, odd(FRAME)][::order], tmp_path)
    assert_same(bp.lm("y ~ z + a", read(tmp_path)).tidy(), bp.lm("y ~ z + a", FRAME).tidy())


@pytest.mark.parametrize("narrow", ["int8", "int64", "float32"])
def test_types_widen_across_files(tmp_path, narrow):
    parts = [FRAME.astype({"k": narrow}), FRAME.assign(k=FRAME.k + 0.1)]
    expected = bp.lm("y ~ k", pd.concat([FRAME, parts[1]])).tidy()
    assert_same(bp.lm("y ~ k", parquet(parts, tmp_path)).tidy(), expected)


@pytest.mark.parametrize("read", [ds.dataset, dd.read_parquet])
def test_a_file_whose_categories_lack_the_first(tmp_path, read):
    parts = [
        FRAME[FRAME.o != "lo"].assign(o=lambda d: d.o.cat.remove_unused_categories()),
        FRAME[FRAME.o == "lo"],
    ]
    parquet(parts, tmp_path)
    assert_same(bp.lm("y ~ o", read(tmp_path)).tidy(), bp.lm("y ~ o", FRAME).tidy())


def test_a_union_is_checked_like_its_parts(tmp_path):
    union = ds.dataset([parquet([FRAME], tmp_path), ds.dataset(pa.table(FRAME[["y", "k"]]))])
    with pytest.raises(bp.DataSourceError, match="`z`"):
        bp.lm("y ~ z", union)
    fit = bp.lm("y ~ k", union)
    parquet([FRAME.head(9)], tmp_path)
    with pytest.raises(bp.DataSourceError, match="changed"):
        fit.tidy(vcov="HC1")


def test_datasets_on_the_same_files_can_be_compared(tmp_path):
    parquet(pieces([70]), tmp_path)
    compared = bp.anova(
        bp.lm("y ~ z", ds.dataset(tmp_path)), bp.lm("y ~ z + a", ds.dataset(tmp_path))
    )
    assert_same(compared.tidy(), bp.anova(bp.lm("y ~ z", FRAME), bp.lm("y ~ z + a", FRAME)).tidy())


def labelled(labels, categories=None, gaps=()):
    x, y = np.random.default_rng(len(labels)).normal(size=(2, 3 * len(labels)))
    x[[label in gaps for label in labels * 3]] = np.nan
    g = pd.Categorical([*labels] * 3, [*categories]) if categories else [*labels] * 3
    return pd.DataFrame({"y": y, "x": x, "g": g})


@pytest.mark.parametrize(
    ("parts", "terms", "passes"),
    [
        ([labelled("bca"), labelled("cb")], "bc", 1),
        ([labelled("bca", "cbaz"), labelled("cb", "cbaz")], "ba", 1),
        ([labelled("bc"), labelled("cab")], "bc", 4),
        ([labelled("bb"), labelled("cab")], "bc", 3),
        ([labelled("abc", gaps="a"), labelled("cb")], "c", 4),
        ([labelled("abc", gaps="a"), labelled("cab")], "bc", 1),
        ([labelled("abc", "cba"), labelled("cb", "bca")], "bc", 3),
    ],
    ids=["text", "declared", "late level", "one level", "only with gaps", "gaps first", "orders"],
)
def test_lm_takes_levels_from_the_first_rows_only_if_all_rows_bear_them_out(
    parts, terms, passes, tmp_path, monkeypatch
):
    monkeypatch.setattr(in_arrow.ArrowPartitions, "peek", lambda _, names, f: f(parts[0][names]))
    made, reduce = [], in_arrow.ArrowPartitions.reduce
    monkeypatch.setattr(
        in_arrow.ArrowPartitions, "reduce", lambda *a: made.append(a[1]) or reduce(*a)
    )
    source = parquet(parts, tmp_path)
    fit = bp.lm("y ~ x + g", source)
    assert list(fit.params.index[2:]) == [f"g{level}" for level in terms]
    assert len(made) == passes
    assert_same(fit.tidy(), bp.glm("y ~ x + g", source).tidy())


@pytest.mark.parametrize("source", ["parquet", "dask"])
def test_a_wrong_guess_at_the_levels_repeats_no_warning(source, tmp_path):
    parts = [labelled(["male", "Male", "female"]), labelled(["other", "male"])]
    parts = [part.astype({"g": "string"}) for part in parts]
    with pytest.warns(bp.DataWarning, match="Male") as said:
        fit = bp.lm("y ~ x + g", in_dask(parts) if source == "dask" else parquet(parts, tmp_path))
    assert len(said) == 1
    assert_same(fit.tidy(), bp.lm("y ~ x + g", pd.concat(parts)).tidy())


TYPED = labelled(["Yes", "No", "Yes", "Maybe"] * 2 + ["Yes ", "No"]).astype({"g": "string"})


@pytest.mark.parametrize(
    "call",
    [
        lambda d: bp.lm("y ~ x", d, subset='g == "Yes"'),
        lambda d: bp.lm('y ~ x + I("Yes" != g)', d),
        lambda d: bp.glm('ifelse(g == "Yes", 1, 0) ~ x', d, family="binomial"),
        lambda d: bp.lm('I(g == "Yes" & y > 0) ~ x', d),
        lambda d: bp.glm('y ~ scale(x) + ifelse(g %in% c("Yes", "Maybe"), "a", "b")', d),
    ],
)
@pytest.mark.parametrize("source", ["memory", "parquet", "dask"])
def test_a_label_that_a_comparison_just_misses_is_named_once(call, source, tmp_path):
    parts = pieces([10, 20], TYPED)
    rows = {"memory": TYPED, "parquet": parquet(parts, tmp_path), "dask": in_dask(parts)}[source]
    with pytest.warns(bp.DataWarning, match="'Yes ' doesn't count as 'Yes'") as said:
        call(rows).glance()
    assert len(said) == 1


@pytest.mark.filterwarnings("error")
def test_a_near_miss_is_named_in_tests_and_not_where_the_expression_allows_for_it():
    for subset in ['g == "Yes" | g == "Yes "', 'g %in% c("Yes", "Yes ")', 'g == "No"']:
        assert bp.lm("y ~ x", TYPED, subset=subset).nobs == (9 if "No" in subset else 15)
    with pytest.warns(bp.DataWarning, match="'Yes '"):
        bp.t_test("y ~ 1", TYPED, subset='g == "Yes"')
    with pytest.warns(bp.DataWarning, match="'Yes '"):
        bp.t_test('y ~ I(g == "Yes")', TYPED)
