"""Groups equal a loop, partitions equal memory, and large tiles equal small ones."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import broompy as bp
from broompy.glossary import GLOSSARY
from tests.oracle import data

pytestmark = pytest.mark.filterwarnings("ignore::broompy.BroompyWarning")


def logistic(formula, d):
    return bp.glm(formula, d, family="binomial")


def counts(formula, d):
    return bp.glm(formula, d, family="negative_binomial")


TABLES = {
    "sequential": lambda d: bp.anova(bp.lm("y ~ x * a + gappy", d, weights="w")).tidy(total=True),
    "type 2": lambda d: bp.anova(bp.lm("y ~ a * b + x", d), type=2).tidy(),
    "type 3": lambda d: bp.anova(bp.lm("y ~ a * b + x", d), type=3).tidy(),
    "nested": lambda d: bp.anova(bp.lm("y ~ gappy", d), bp.lm("y ~ gappy + a", d)).tidy(),
    "glance": lambda d: bp.anova(bp.lm("y ~ x", d), bp.lm("y ~ x + a", d)).glance(),
    "deviance": lambda d: bp.anova(logistic("won ~ x + a", d)).tidy(),
    "glm type 3": lambda d: bp.anova(counts("count ~ x * a", d), type=3, test="F").tidy(),
    "nested theta": lambda d: bp.anova(counts("count ~ x + a", d), counts("count ~ x", d)).tidy(),
    "drop1": lambda d: bp.drop1(logistic("won ~ x + a", d), test="LRT").tidy(),
    "tukey": lambda d: bp.tukey_hsd(bp.lm("y ~ gappy + a * b", d, weights="w")).tidy(),
    "ordered tukey": lambda d: bp.tukey_hsd(bp.lm("y ~ a", d), ordered=True).tidy(),
    "vif": lambda d: bp.vif(bp.lm("y ~ x * a + z", d)).tidy(),
    "HC3": lambda d: bp.lm("y ~ gappy + a", d, weights="w").tidy(vcov="HC3", conf_int=True),
    "clusters": lambda d: logistic("won ~ gappy + a", d).tidy(cluster="trials"),
    "text clusters": lambda d: bp.lm("y ~ gappy + a", d).tidy(cluster="firm", vcov="HC2"),
    "two ways": lambda d: bp.lm("y ~ gappy", d).tidy(cluster=["firm", "o"]),
    "multinom": lambda d: bp.multinom("a ~ x + gappy + b", d, weights="w").tidy(conf_int=True),
    "multinom of codes": lambda d: bp.multinom("k ~ x + a", d).glance(),
    "multinom anova": lambda d: bp.anova(bp.multinom("a ~ x + b", d)).tidy(),
}
each_table = pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)


@pytest.fixture
def ragged():
    """Groups of different sizes, of which one lacks the first level of `a`."""
    frame = data.trial(330, seed=5).assign(firm=lambda d: "f" + (d.index % 11).astype(str))
    return frame[(frame.g != "g2") | (frame.a != "p")]


def assert_same(ours, theirs):
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-6, atol=1e-9, check_dtype=False)


@each_table
def test_groups_equal_a_loop(table, ragged):
    looped = pd.concat({key: table(part) for key, part in ragged.groupby("g")}, names=["g"])
    assert_same(table(ragged.groupby("g")), looped.reset_index("g").reset_index(drop=True))


@each_table
def test_groups_that_cannot_be_fitted_leave_the_others_alone(table, ragged):
    odd = [
        ragged[:1].assign(g="lone"),
        ragged[:3].assign(g="void", x=np.nan, gappy=np.nan, y=np.nan),
    ]
    stacked = table(pd.concat([ragged, *odd]).groupby("g"))
    assert_same(stacked[~stacked.g.isin(["lone", "void"])], table(ragged.groupby("g")))


@each_table
def test_partitions_equal_memory(table, ragged):
    ragged = ragged.sort_values("a")
    whole = pa.Table.from_pandas(ragged, preserve_index=False)
    source = ds.dataset([whole[:0], whole[:1], whole[1:90], whole[90:]])
    assert_same(table(source), table(ragged))


@pytest.mark.parametrize("name", ["type 3", "nested", "tukey", "text clusters", "multinom"])
def test_groups_spread_over_dask_partitions(name, ragged):
    dd = pytest.importorskip("dask.dataframe")
    spread = dd.from_pandas(ragged.sort_values("a", ignore_index=True), npartitions=3)
    assert_same(TABLES[name](spread.groupby("g")), TABLES[name](ragged.groupby("g")))


@each_table
def test_columns_are_in_the_glossary(table, ragged):
    assert set(table(ragged)) <= set(GLOSSARY)


@pytest.mark.parametrize("name", ["tukey", "HC3", "text clusters", "two ways", "multinom"])
def test_many_tiles_equal_one(name, monkeypatch):
    frame = data.trial(14_000).assign(firm=lambda d: d.index % 700)
    expected = TABLES[name](frame)
    monkeypatch.setattr("broompy.numerics.tiles.CELLS_PER_TILE", 1)
    assert_same(TABLES[name](frame), expected)


def test_resamples_equal_their_fits(trial):
    small, large = (bp.bootstrap(bp.lm(f, trial), 3, seed=1) for f in ("y ~ x", "y ~ x * a"))
    for table in [
        lambda _, fit: bp.anova(fit, type=3).tidy(),
        lambda *fits: bp.anova(*fits).tidy(),
        lambda _, fit: bp.tukey_hsd(fit).tidy(),
        lambda _, fit: fit.tidy(vcov="HC1"),
    ]:
        second = table(small, large).query("replicate == 2").reset_index(drop=True)
        assert_same(second.drop(columns="replicate"), table(small[2], large[2]))


def test_results_pickle_and_keep_their_numbers(trial):
    fit = bp.lm("y ~ x + a", trial)
    for result in (bp.anova(fit), bp.drop1(fit), bp.tukey_hsd(fit), bp.vif(fit)):
        copy, edited = pickle.loads(pickle.dumps(result)), result.tidy()
        edited.iloc[:, -1] = 0.0
        assert_same(result.pipe(bp.tidy), copy.tidy())
