"""A test of a groupby is the test of each group."""

import pickle

import numpy as np
import pandas as pd
import pytest

import broompy as bp

pytestmark = pytest.mark.filterwarnings("ignore::broompy.BroompyWarning")
CALLS = [
    (bp.t_test, "y ~ a"),
    (bp.t_test, "Pair(y, x) ~ 1"),
    (bp.t_test, "I(x - median(x)) ~ 1"),
    (bp.wilcox_test, "y ~ a"),
    (bp.var_test, "y ~ a"),
    (bp.cor_test, "~ y + exp(x)"),
    (bp.shapiro_test, "~ y"),
    (bp.kruskal_test, "y ~ cut(x, 3)"),
    (bp.oneway_test, "y ~ k"),
    (bp.pairwise_t_test, "y ~ k"),
    (bp.chisq_test, "~ a + k"),
    (bp.fisher_test, "~ a + b"),
    (bp.mcnemar_test, "~ a + b"),
    (bp.prop_test, "~ b"),
    (bp.binom_test, "~ b"),
]


@pytest.fixture
def rows():
    random = np.random.default_rng(5)
    x, y = random.normal(size=(2, 300))
    a, b = random.random((2, 300)) < 0.5
    labels = {"g": random.choice([*"pqrs", None], 300), "k": random.choice(list("uvw"), 300)}
    y[::17] = np.nan
    return pd.DataFrame({"x": x, "y": y, "a": a, "b": b, **labels}, index=np.arange(300) % 50)


@pytest.mark.parametrize("subset", [None, "x > -1", "x > quantile(x, 0.2)", "mask"])
@pytest.mark.parametrize(("test", "formula"), CALLS)
def test_groups_match_a_loop(test, formula, subset, rows):
    def chosen(frame):
        return (frame.x < 1).to_numpy() if subset == "mask" else subset

    looped = {g: test(formula, part, subset=chosen(part)).tidy() for g, part in rows.groupby("g")}
    expected = pd.concat(looped, names=["g"]).reset_index("g").reset_index(drop=True)
    pd.testing.assert_frame_equal(
        test(formula, rows.groupby("g"), subset=chosen(rows)).tidy(), expected
    )


def test_the_collection(rows):
    groups = rows.groupby(["g", "b"])
    tests = groups.pipe(bp.t_test, "y ~ 1", mu=1)
    alone = bp.t_test(groups.get_group(("q", True)).y, mu=1)
    assert tests["q", True].p_value == alone.p_value
    assert [key for key, _ in tests] == list(groups.size().index)
    assert repr(tests).startswith("One Sample t-test, in 8 groups")
    for same in (bp.t_test("y ~ 1", data=groups, mu=1), pickle.loads(pickle.dumps(tests))):
        pd.testing.assert_frame_equal(bp.glance(same), bp.tidy(tests))
    assert "conf.low" not in tests.tidy(conf_int=False)
    cells = bp.chisq_test("~ a + k", rows.groupby("g")).augment()
    assert cells.groupby("g")[".observed"].sum().to_dict() == rows.g.value_counts().to_dict()


def test_a_group_that_fails_is_nan_and_named_once(rows):
    rows = rows.dropna(subset="g").assign(a=lambda d: d.a.mask(d.g == "p", True))
    with pytest.warns(bp.GroupFitWarning, match=r"\(g=p\).*exactly 2 groups") as heard:
        tests = bp.t_test("y ~ a", rows.groupby("g"))
    assert len(heard) == 1
    assert tests.tidy()["p.value"].isna().tolist() == [True, False, False, False]
    with pytest.raises(ValueError, match="exactly 2 groups"):
        tests["p"]


def test_a_mistake_in_the_call_raises(rows):
    with pytest.raises(ValueError, match="conf_level"):
        bp.t_test("y ~ a", rows.groupby("g"), conf_level=95)
    with pytest.raises(TypeError, match="one formula"):
        bp.t_test(rows.groupby("g"))
